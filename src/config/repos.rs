//! Completes the settings of the repositories other than the plan's own.

use std::collections::BTreeMap;
use std::path::Path;

use super::files::SettingsFile;
use super::{FILE, forge, implied};
use crate::model::{Problem, Repository, Settings, Worktree};

/// Adds the repositories that the plan names. A repository with no checks gets the checks that its own runs would have.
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
    let written = SettingsFile::read(&path, path.display().to_string())?;
    let mut settings = match &written {
        Some(file) => file.settings()?,
        None => implied(root),
    };
    if settings.checks.is_empty() || written.is_none() {
        settings.checks = forge::checks(root)?.unwrap_or(settings.checks);
    }
    Ok(settings)
}

impl Repository {
    /// Returns whether this entry is only another name for the plan's repository, which is at `root`.
    pub fn is(&self, root: &Path) -> bool {
        root.join(&self.path).canonicalize().is_ok_and(|path| path == root)
    }
}
