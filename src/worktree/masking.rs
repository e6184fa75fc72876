//! Masks the secrets in a snapshot before any ref names it.
//!
//! Any command may have to save a dead runner's work, so this uses only what the worktree's record knows. The run's own
//! gates mask the work again, with all the values that the run has seen.

use super::Lease;
use super::pending::PendingSnapshot;
use crate::git::{GitError, LeakFinder};
use crate::model::CommitId;
use crate::secrets::Secrets;

impl Lease {
    /// Work that cannot be masked gets no ref, and stays in its worktree.
    pub(super) fn without_secrets(&self, pending: &PendingSnapshot, commit: &str) -> Result<CommitId, GitError> {
        let secrets = Secrets::gather(self.record.copies.iter().map(|path| self.repo.root().join(path)));
        secrets.watch_copies(self.record.copies.iter().map(|path| self.path.join(path)));

        let mut trusted_commits = vec![pending.base.clone()];
        trusted_commits.extend(self.repo.start(None).ok().map(|head| head.commit));
        // The task's other refs include the commit that it was asked to merge.
        if let Some((task_folder, _)) = pending.reference.rsplit_once('/') {
            for reference in self.repo.refs_in(task_folder)? {
                trusted_commits.extend(self.repo.resolve(&reference)?);
            }
        }
        // A ref that a crash left without its objects must not keep later work from being saved.
        trusted_commits.retain(|trusted| self.repo.tree_of(trusted).is_ok());
        // The commit's first parent is not to be trusted, since it may be one that the agent made.
        LeakFinder::new(&self.repo, &secrets, trusted_commits).mask_commit(commit, &pending.base)
    }
}
