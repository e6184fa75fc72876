//! Finds a rebase, a bisection or a merge that the user has under way, during which a branch must not move.

use std::path::Path;

use git2::RepositoryState;

use super::checkout::branch_of_head;
use super::{Repo, Result, if_found, short_name};
use crate::dirs;

#[derive(Clone, Copy, Debug, PartialEq, strum::Display)]
pub enum Operation {
    #[strum(to_string = "a rebase")]
    Rebase,
    #[strum(to_string = "a bisection")]
    Bisect,
    #[strum(to_string = "a merge")]
    Merge,
    #[strum(to_string = "a cherry-pick")]
    CherryPick,
    #[strum(to_string = "a revert")]
    Revert,
    #[strum(to_string = "`git am`")]
    ApplyMailbox,
}

impl Repo {
    /// Returns what is under way on a branch, in any of the user's working trees. `HEAD` stands for this working tree.
    pub fn operation_on(&self, branch: &str, pool: &Path) -> Result<Option<Operation>> {
        if branch == "HEAD" {
            return operation_in(&self.git_dir);
        }
        for git_dir in self.users_git_dirs(pool)? {
            if let Some(operation) = detached_operation_on(branch, &git_dir)? {
                return Ok(Some(operation));
            }
            if branch_of_head(&git_dir)?.as_deref() == Some(branch)
                && let Some(operation) = operation_in(&git_dir)?
            {
                return Ok(Some(operation));
            }
        }
        Ok(None)
    }
}

/// A rebase and a bisection detach `HEAD`, and keep the names of their branches in these files, one on a line.
fn detached_operation_on(branch: &str, git_dir: &Path) -> Result<Option<Operation>> {
    let records = [
        ("rebase-merge/head-name", Operation::Rebase),
        ("rebase-merge/update-refs", Operation::Rebase),
        ("rebase-apply/head-name", Operation::Rebase),
        ("BISECT_START", Operation::Bisect),
    ];
    for (file, operation) in records {
        let Some(bytes) = dirs::if_found(fs_err::read(git_dir.join(file)))? else { continue };
        if String::from_utf8_lossy(&bytes).lines().any(|name| short_name(name) == short_name(branch)) {
            return Ok(Some(operation));
        }
    }
    Ok(None)
}

fn operation_in(git_dir: &Path) -> Result<Option<Operation>> {
    let repo = git2::Repository::open(git_dir)?;
    let operation = match repo.state() {
        RepositoryState::Merge => Some(Operation::Merge),
        RepositoryState::Bisect => Some(Operation::Bisect),
        RepositoryState::Revert | RepositoryState::RevertSequence => Some(Operation::Revert),
        RepositoryState::CherryPick | RepositoryState::CherryPickSequence => Some(Operation::CherryPick),
        RepositoryState::ApplyMailbox => Some(Operation::ApplyMailbox),
        // With reftable, these two are refs rather than files.
        RepositoryState::Clean if if_found(repo.refname_to_id("CHERRY_PICK_HEAD"))?.is_some() => {
            Some(Operation::CherryPick)
        }
        RepositoryState::Clean if if_found(repo.refname_to_id("REVERT_HEAD"))?.is_some() => Some(Operation::Revert),
        RepositoryState::Clean => None,
        _ => Some(Operation::Rebase),
    };
    Ok(operation)
}
