//! The repositories other than the plan's own.

use std::collections::BTreeMap;
use std::path::Path;

use super::settings::Repository;
use super::{Settings, implied};

/// Adds those that the plan brings. One with no checks of its own gets those that its files imply.
pub fn complete(settings: &mut Settings, root: &Path, from_plan: &BTreeMap<String, String>) {
    for (name, path) in from_plan {
        settings.repos.entry(name.clone()).or_insert(Repository { path: path.clone(), ..Repository::default() });
    }
    for repo in settings.repos.values_mut().filter(|repo| repo.checks.is_empty()) {
        let found = implied(&root.join(&repo.path));
        (repo.checks, repo.worktree.setup) = (found.checks, repo.worktree.setup.take().or(found.worktree.setup));
    }
}
