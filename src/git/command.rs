//! Runs the `git` program.

use std::ffi::{OsStr, OsString};
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};
use std::time::Duration;

use super::{GitError, Result};
use crate::process::{Cancel, Channel, Exit, Leftovers, Process};
use crate::text::abridge;

/// This is the first version with `merge-tree --write-tree`.
const OLDEST_VERSION: (u32, u32) = (2, 38);
const TIMEOUT: Duration = Duration::from_secs(30 * 60);
const MAX_STDERR_BYTES: usize = 1 << 20;

const NO_HOOKS: &str = "core.hooksPath=/dev/null";
/// These settings keep git from starting hooks, daemons or maintenance, from overlooking edits, and from leaving
/// objects, refs or an index unsynced.
const QUIET_CONFIG: [&str; 7] = [
    NO_HOOKS,
    "core.fsync=all",
    "core.fsmonitor=false",
    "core.ignoreStat=false",
    "gc.auto=0",
    "maintenance.auto=false",
    "submodule.recurse=false",
];

/// A builder for one run of the `git` program.
#[must_use]
pub struct Git {
    process: Process,
    subcommand: String,
    cancel: Cancel,
}

impl Git {
    pub fn new(folder: &Path, arguments: &[&str]) -> Self {
        let process = Process { leftovers: Leftovers::Spare, ..Process::new("git", folder, TIMEOUT) }
            .args(QUIET_CONFIG.iter().flat_map(|setting| ["-c", setting]))
            .args(arguments)
            .env("GIT_TERMINAL_PROMPT", "0")
            .env("GIT_OPTIONAL_LOCKS", "0");
        let subcommand = arguments.first().copied().unwrap_or_default().to_owned();
        Self { process, subcommand, cancel: Cancel::NEVER }
    }

    pub fn config(mut self, setting: impl Into<OsString>) -> Self {
        self.process.arguments.splice(..0, ["-c".into(), setting.into()]);
        self
    }

    pub fn with_hooks(mut self) -> Self {
        if let Some(at) = self.process.arguments.iter().position(|argument| argument == NO_HOOKS) {
            // The `-c` before the setting goes too.
            self.process.arguments.drain(at - 1..=at);
        }
        self
    }

    pub fn args(self, arguments: impl IntoIterator<Item = impl Into<OsString>>) -> Self {
        self.map(|process| process.args(arguments))
    }

    pub fn env(self, name: &str, value: impl Into<OsString>) -> Self {
        self.map(|process| process.env(name, value))
    }

    pub fn map(self, change: impl FnOnce(Process) -> Process) -> Self {
        Self { process: change(self.process), ..self }
    }

    /// Makes the command stop when `cancel` is triggered.
    pub fn until(self, cancel: &Cancel) -> Self {
        Self { cancel: cancel.clone(), ..self }
    }

    pub fn run(self) -> Result<Vec<u8>> {
        let (_, stdout) = self.run_allowing(&[])?;
        Ok(stdout)
    }

    pub fn text(self) -> Result<String> {
        Ok(String::from_utf8_lossy(&self.run()?).trim_end().into())
    }

    /// Returns the exit status and stdout. Fails unless the status is 0 or one of `allowed`.
    pub fn run_allowing(self, allowed: &[i32]) -> Result<(i32, Vec<u8>)> {
        let mut stdout = Vec::new();
        let mut stderr = Vec::new();
        let ended = self.process.run(&self.cancel, |channel, bytes| match channel {
            Channel::Stdout => stdout.extend(bytes),
            Channel::Stderr if stderr.len() < MAX_STDERR_BYTES => stderr.extend(bytes),
            Channel::Stderr => {}
        })?;
        match ended.exit {
            Exit::Code(code) if code == 0 || allowed.contains(&code) => Ok((code, stdout)),
            Exit::Cancelled => Err(GitError::Cancelled),
            exit => {
                let cause = format!("{exit}: {}", abridge(&String::from_utf8_lossy(&stderr), 2000));
                Err(GitError::Command {
                    command: self.subcommand,
                    cause: cause.trim_end_matches([':', ' ', '\n']).into(),
                })
            }
        }
    }
}

/// Splits the output of a command that was given `-z`.
pub fn paths(output: &[u8]) -> Vec<PathBuf> {
    output.split(|&byte| byte == 0).filter(|path| !path.is_empty()).map(|path| OsStr::from_bytes(path).into()).collect()
}

/// Returns a message if git is missing or too old.
pub fn version_problem(folder: &Path) -> Option<String> {
    let (major, minor) = OLDEST_VERSION;
    let found = match Git::new(folder, &["version"]).text() {
        Ok(found) => found,
        Err(error) => return Some(format!("Laneway needs git {major}.{minor} or later, but {error}")),
    };
    let mut numbers = found.split([' ', '.']).filter_map(|part| part.parse::<u32>().ok());
    let found_major = numbers.next()?;
    let found_minor = numbers.next()?;
    if (found_major, found_minor) >= OLDEST_VERSION {
        return None;
    }
    Some(format!("Laneway needs git {major}.{minor} or later, and found {found}"))
}
