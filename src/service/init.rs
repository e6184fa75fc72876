//! `laneway init`: writes the settings that the project's files imply.

use std::collections::BTreeMap;
use std::io::Write;

use serde_json::json;

use super::{Caller, Result, Service};
use crate::model::{Problem, ProblemKind, RunOptions};
use crate::protocol::{Initialised, NoParams};
use crate::{config, text};

const TEMPLATE: &str = include_str!("laneway.toml.jinja");

impl Service {
    pub fn init(&self, _: NoParams, _: &Caller) -> Result<Initialised> {
        let project = self.project()?;
        let path = project.repo.root().join(config::FILE);
        if path.symlink_metadata().is_ok() {
            return Err(Problem::new(ProblemKind::Refused, format!("{} exists already", config::FILE))
                .hint("edit it, or remove it to start afresh"));
        }
        let settings = config::load(project.repo.root(), &project.plugins, &RunOptions::default())?;
        let sources = project.sources().locate(&self.folder()?, &[], Default::default(), None).unwrap_or_default();
        let found = Initialised {
            path: path.display().to_string(),
            sources: sources.into_iter().map(|source| source.path).collect(),
            agent: settings.agent.first().cloned(),
            checks: settings.checks.iter().map(|(name, check)| (name.clone(), check.run.clone())).collect(),
        };

        // The new file gets only what the project implies, and nothing from the user's own settings.
        let implied = config::implied(project.repo.root());
        let checks: BTreeMap<&String, &String> =
            implied.checks.iter().map(|(name, check)| (name, &check.run)).collect();
        // Checks in the new file would displace forge's lanes, and the lanes' options with them.
        let uses_forge = config::has_forge_checks(project.repo.root())?;
        let values =
            json!({"agent": found.agent, "checks": checks, "setup": implied.worktree.setup, "uses_forge": uses_forge});
        fs_err::File::create_new(&path)?.write_all(text::render(TEMPLATE, values)?.as_bytes())?;
        Ok(found)
    }
}
