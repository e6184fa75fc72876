//! A small real project to run Laneway on. It is written in `sh`, so that its tests need nothing installed.

use std::path::PathBuf;

use super::{Result, Service};
use crate::config;
use crate::git::Git;

macro_rules! files {
    ($($path:literal),*) => { [$(($path, include_str!($path))),*] };
}

const FILES: [(&str, &str); 7] = files![
    "agent.sh",
    "project/README.md",
    "project/laneway.toml",
    "project/lib/trim.sh",
    "project/tasks.toml",
    "project/test.sh",
    "project/tests/trim.sh"
];

impl Service {
    /// Makes the project in a new scratch folder, and returns its path.
    pub fn create_demo() -> Result<PathBuf> {
        let scratch = tempfile::Builder::new().prefix("laneway-demo-").tempdir()?.keep();
        // A JSON string is also a valid TOML string.
        let quoted_agent_path = serde_json::json!(scratch.join("agent.sh").to_string_lossy()).to_string();
        for (path, text) in FILES {
            let path = scratch.join(path);
            if let Some(folder) = path.parent() {
                fs_err::create_dir_all(folder)?;
            }
            fs_err::write(path, text.replace("@AGENT@", &quoted_agent_path))?;
        }
        let project = scratch.join("project");
        let git_commands: [&[&str]; 6] = [
            &["init", "--quiet", "--initial-branch=main"],
            &["config", "user.name", "Laneway demo"],
            &["config", "user.email", "laneway@localhost"],
            &["config", "commit.gpgSign", "false"],
            &["add", "--all", "--force"],
            &["commit", "--quiet", "--message", "Start the text kit"],
        ];
        for arguments in git_commands {
            Git::new(&project, arguments).run()?;
        }
        fs_err::write(project.join(config::DEMO_MARKER), "")?;
        Ok(project)
    }
}
