//! Finds the commits that an agent made, and separates its own change from that of a HEAD that left the base.

use std::path::Path;

use super::pending::PendingSnapshot;
use super::{Lease, Result};
use crate::git::{Head, Repo, untrusted};
use crate::model::CommitId;
use crate::text::list;

const MAX_EXTRA_PARENTS: usize = 64;
/// Git keeps uncommitted work in these files during a rebase or a merge.
const AUTOSTASHES: [&str; 3] = ["rebase-merge/autostash", "rebase-apply/autostash", "MERGE_AUTOSTASH"];

/// What an agent did with git. All of these commits have been copied to the real repository.
#[derive(Default)]
pub struct History {
    pub head: Option<CommitId>,
    /// The commits and stashes that must stay reachable.
    pub commits: Vec<CommitId>,
    /// The commit that the files build on instead of the base, as after `git checkout main`.
    pub other_base: Option<CommitId>,
}

impl Lease {
    /// With git's state ruined the history is empty, and the files are still worth saving.
    pub(super) fn history(&self, pending: &PendingSnapshot, findings: &mut Vec<String>) -> Result<History> {
        if pending.had_private_git() {
            self.import_history(&pending.base, findings)
        } else {
            Ok(self.shared_history(pending, findings))
        }
    }

    fn import_history(&self, base: &str, findings: &mut Vec<String>) -> Result<History> {
        let folder = self.private_folder();
        let Some(private) = folder.open(&self.repo)? else { return Ok(History::default()) };
        let stashes = private.stashes();
        if !stashes.is_empty() {
            findings.push(format!("edits that were left in a stash do not land, and are saved as {}", list(&stashes)));
        }
        let mut commits = autostashes(&self.private_git_dir(), findings);
        commits.extend(stashes);
        commits.extend(private.visited());
        commits.extend(private.moved_branches());
        let head = private.head();
        if let Head::At(head) = &head {
            commits.insert(0, head.clone());
        }
        for commit in &commits {
            private.import(commit)?;
        }
        if commits.iter().any(|commit| commit != base) {
            private.import_lfs_files()?;
        }

        match head {
            Head::Unreadable => Ok(History { head: None, commits, other_base: None }),
            Head::Unborn => Ok(History { head: None, commits, other_base: Some(self.empty_commit()?) }),
            Head::At(head) => {
                // Only the reflog shows that a commit is the base itself, amended.
                let is_on_base = self.repo.contains(&head, base).unwrap_or(false)
                    || (private.visited().first() == Some(&head) && folder.head_builds_on(base));
                let other_base = if is_on_base {
                    None
                } else {
                    Some(private.foundation(&head, base)?.map_or_else(|| self.empty_commit(), Ok)?)
                };
                Ok(History { head: Some(head), commits, other_base })
            }
        }
    }

    /// Reads what an agent did under a release that let it use the real git folder.
    fn shared_history(&self, pending: &PendingSnapshot, findings: &mut Vec<String>) -> History {
        let Ok(worktree) = Repo::discover(&self.git_dir()) else { return History::default() };
        let head = worktree.start(None).ok().map(|head| head.commit);
        let mut commits: Vec<CommitId> = head.iter().cloned().collect();
        commits.extend(autostashes(&self.git_dir(), findings));
        let stash = self.repo.resolve("refs/stash").ok().flatten();
        commits.extend(stash.filter(|stash| pending.stash.as_ref() != Some(stash)));
        let mut visited = worktree.head_history().unwrap_or_default();
        visited.truncate(visited.len().saturating_sub(pending.earlier_heads.unwrap_or_default()));
        commits.extend(visited);
        // The agent's branches cannot be told from the user's, so all since the histories parted counts as its work.
        let ancestor = head.as_ref().and_then(|head| self.repo.common_ancestor(head, &pending.base).ok().flatten());
        History { head, commits, other_base: ancestor.filter(|ancestor| *ancestor != pending.base) }
    }

    /// Commits the files of the worktree. The first parent is the commit that the work is a change to, and the others
    /// keep the agent's commits reachable.
    pub(super) fn commit_work(
        &self,
        pending: &PendingSnapshot,
        history: &History,
        tree: &str,
        findings: &mut Vec<String>,
    ) -> Result<CommitId> {
        let mut tree = tree.to_owned();
        let mut parents = vec![pending.base.clone()];
        if let Some(other_base) = &history.other_base {
            let merge = self.repo.apply_change(other_base, &tree, &pending.base)?;
            if merge.conflicts.is_empty() {
                findings.push(format!("HEAD had left the task's base, so only the change since {other_base} counts"));
                tree = merge.tree;
            } else {
                // The queue then meets the same conflict, and sends the work back as it does with any other.
                findings.push(format!(
                    "HEAD had left the task's base, and the change since {other_base} conflicts with that base in {}",
                    list(&merge.conflicts)
                ));
                parents.insert(0, other_base.clone());
            }
        }
        for commit in &history.commits {
            // A commit that cannot be looked up cannot be a parent either.
            if parents.len() <= MAX_EXTRA_PARENTS
                && !parents.iter().any(|parent| self.repo.contains(parent, commit).unwrap_or(true))
            {
                parents.push(commit.clone());
            }
        }
        let parents: Vec<&str> = parents.iter().map(String::as_str).collect();
        Ok(self.repo.commit_internal(&tree, &parents, &format!("Work saved as {}", pending.reference))?)
    }

    /// Returns a commit with no files, on which a history with no parent counts as built.
    fn empty_commit(&self) -> Result<CommitId> {
        Ok(self.repo.commit_internal(&self.repo.empty_tree()?, &[], "No files")?)
    }
}

fn autostashes(git_dir: &Path, findings: &mut Vec<String>) -> Vec<CommitId> {
    let mut stashes = Vec::new();
    for text in AUTOSTASHES.iter().filter_map(|name| untrusted::read(git_dir, name)) {
        let id = text.trim_ascii();
        if matches!(id.len(), 40 | 64) && id.iter().all(u8::is_ascii_hexdigit) {
            let stash = String::from_utf8_lossy(id).into_owned();
            findings.push(format!(
                "an unfinished rebase or merge had put edits aside; they do not land, and are saved as {stash}"
            ));
            stashes.push(stash);
        }
    }
    stashes
}
