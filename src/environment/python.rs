//! Finds the Python that the user's commands would run, and asks it where it keeps its packages.

use std::io::Read;
use std::path::{Path, PathBuf};
use std::time::Duration;

use serde::Deserialize;

use super::is_virtualenv;
use crate::process::{Cancel, Channel, Process};

const PROBE: &str = include_str!("probe.py");
const PROBE_TIMEOUT: Duration = Duration::from_secs(60);
/// A script names its interpreter in its first line or, where that path is long or has spaces, in its second.
const SCRIPT_HEAD_BYTES: u64 = 1024;

#[derive(Debug, Deserialize)]
pub struct Python {
    /// The interpreter that is no part of any virtualenv.
    pub base_interpreter: PathBuf,
    pub version: String,
    pub prefix: PathBuf,
    /// Where a new virtualenv keeps its packages, relative to its root.
    pub site_layout: PathBuf,
    /// In the order of `sys.path`.
    pub site_folders: Vec<PathBuf>,
    script_folders: Vec<PathBuf>,
    /// The program that was asked, which may be a version manager's shim.
    #[serde(skip)]
    program: PathBuf,
}

impl Python {
    /// Returns `None` if there is no Python 3 that works, since no command can then import the checkout with it.
    pub fn find(virtualenv: Option<&Path>) -> Option<Self> {
        let program = match virtualenv {
            Some(folder) => folder.join("bin/python"),
            None => which::which("python3").or_else(|_| which::which("python")).ok()?,
        };
        let mut stdout = Vec::new();
        let probe = Process::new(&program, Path::new("/"), PROBE_TIMEOUT).args(["-B", "-c", PROBE]);
        let collect = |channel, bytes: &[u8]| {
            if channel == Channel::Stdout {
                stdout.extend(bytes);
            }
        };
        probe.run(&Cancel::NEVER, collect).ok()?;
        let python: Self = serde_json::from_str(String::from_utf8_lossy(&stdout).lines().last()?).ok()?;
        Some(Self { program, ..python })
    }

    /// The scripts, such as `pytest`, that this interpreter runs and that a command would find.
    pub fn scripts(&self) -> Vec<PathBuf> {
        let is_what_path_finds = |script: &Path| {
            let found = script.file_name().and_then(|name| which::which(name).ok());
            found.is_none_or(|found| found == script || found.parent() == self.program.parent())
        };
        let mut scripts = Vec::new();
        for folder in &self.script_folders {
            for entry in std::fs::read_dir(folder).into_iter().flatten().flatten() {
                let script = entry.path();
                if self.runs(&script) && (is_virtualenv(&self.prefix) || is_what_path_finds(&script)) {
                    scripts.push(script);
                }
            }
        }
        scripts.sort();
        scripts.dedup_by(|later, earlier| later.file_name() == earlier.file_name());
        scripts
    }

    fn runs(&self, script: &Path) -> bool {
        let mut head = Vec::new();
        let read = std::fs::File::open(script).and_then(|file| file.take(SCRIPT_HEAD_BYTES).read_to_end(&mut head));
        if read.is_err() || !head.starts_with(b"#!") {
            return false;
        }
        let own_interpreter = self.prefix.join("bin/python").display().to_string();
        String::from_utf8_lossy(&head).lines().take(2).any(|line| line.contains(&own_interpreter))
    }
}

/// The virtualenv that a command names by an absolute path, or else the one that is active.
pub fn virtualenv_in_use(commands: &[&String]) -> Option<PathBuf> {
    let words = commands.iter().flat_map(|command| shlex::split(command).unwrap_or_default());
    let named = words.filter(|word| word.starts_with('/')).filter_map(|word| Some(word.rsplit_once("/bin/")?.0.into()));
    let active = std::env::var_os("VIRTUAL_ENV").map(PathBuf::from);
    named.chain(active).find(|folder: &PathBuf| is_virtualenv(folder))
}
