//! What one command may reach, as plain data that travels to its supervisor.

use std::ffi::{OsStr, OsString};
use std::io;
use std::path::{Path, PathBuf};
use std::process::{Child, Command};

use serde::{Deserialize, Serialize};

use super::{Backend, platform};

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Confinement {
    pub(super) backend: Backend,
    /// A folder's rule comes before the rules for what it holds. Whatever no rule covers can only be read.
    pub(super) rules: Vec<Rule>,
    pub(super) variables: Vec<(OsString, OsString)>,
    pub(super) removed_variables: Vec<String>,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Rule {
    /// The path exists, and has no link in it.
    pub path: PathBuf,
    pub access: Access,
}

/// Of two rules for one path, the one with the later variant holds.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub enum Access {
    /// The command gets an empty, writable folder in place of this one. That takes mounts.
    Private,
    Hidden,
    Read,
    Write,
}

impl Confinement {
    pub fn new(backend: Backend, mut rules: Vec<Rule>) -> Self {
        rules.sort_by(|a, b| a.path.cmp(&b.path).then(b.access.cmp(&a.access)));
        rules.dedup_by(|later, earlier| later.path == earlier.path);
        let mut confinement = Self { backend, rules: Vec::new(), variables: Vec::new(), removed_variables: Vec::new() };
        for rule in rules {
            // A rule that changes nothing would still cost a mount, across which no file can be renamed.
            if confinement.access_to(&rule.path) != rule.access {
                confinement.rules.push(rule);
            }
        }
        confinement
    }

    /// Returns the access that the innermost rule gives.
    pub(super) fn access_to(&self, path: &Path) -> Access {
        self.rules.iter().rev().find(|rule| path.starts_with(&rule.path)).map_or(Access::Read, |rule| rule.access)
    }

    /// Returns whether a path exists and, once its links are resolved, cannot be read.
    pub(super) fn hides(&self, path: &Path) -> bool {
        path.canonicalize().is_ok_and(|real| self.access_to(&real) == Access::Hidden)
    }

    /// Returns whether the process that calls [`Self::spawn`] must have entered a user namespace.
    pub fn needs_user_namespace(&self) -> bool {
        self.backend.has_mounts() && !platform::may_mount()
    }

    /// Starts `program` in the sandbox. `configure` supplies its arguments, variables and streams.
    pub fn spawn(&self, program: &OsStr, configure: impl FnOnce(&mut Command)) -> io::Result<Child> {
        let mut command = platform::command(self, program);
        configure(&mut command);
        command.envs(self.variables.iter().cloned());
        for name in &self.removed_variables {
            command.env_remove(name);
        }
        platform::spawn(self, command)
    }
}
