//! The repositories other than the plan's own.

use std::collections::BTreeMap;
use std::path::Path;

use super::{FILE, forge, implied};
use crate::model::{Problem, ProblemKind, Repository, Settings, Worktree};
use crate::{dirs, text};

/// Adds those that the plan brings. One that is given no checks here has those that a run of its own would have.
pub fn complete(settings: &mut Settings, root: &Path, from_plan: &BTreeMap<String, String>) -> Result<(), Problem> {
    for (name, path) in from_plan {
        settings.repos.entry(name.clone()).or_insert(Repository { path: path.clone(), ..Repository::default() });
    }
    for repo in settings.repos.values_mut().filter(|repo| repo.checks.is_empty() && !repo.is(root)) {
        let own = own_settings(&root.join(&repo.path))?;
        repo.checks = own.checks;
        if repo.worktree == Worktree::default() {
            repo.worktree = own.worktree;
        }
    }
    Ok(())
}

fn own_settings(root: &Path) -> Result<Settings, Problem> {
    let path = root.join(FILE);
    let invalid = |cause: &dyn ToString| {
        Problem::new(ProblemKind::Settings, format!("{}: {}", path.display(), cause.to_string()))
    };
    let written = dirs::if_found(text::read(&path)).map_err(|error| invalid(&error))?;
    let parse = |text: &String| {
        toml::from_str::<Settings>(&text.replace("\r\n", "\n")).map_err(|error| invalid(&error.message()))
    };
    let mut settings = written.as_ref().map_or_else(|| Ok(implied(root)), parse)?;
    if settings.checks.is_empty() || written.is_none() {
        settings.checks = forge::checks(root)?.unwrap_or(settings.checks);
    }
    Ok(settings)
}

impl Repository {
    /// Whether it is only a name for the plan's repository, which has this root.
    pub fn is(&self, root: &Path) -> bool {
        root.join(&self.path).canonicalize().is_ok_and(|path| path == root)
    }
}
