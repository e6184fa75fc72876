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
    /// Work that cannot be masked is saved as it is, rather than lost. The gates then meet the same error and report it.
    pub(super) fn without_secrets(&self, pending: &PendingSnapshot, commit: CommitId) -> CommitId {
        self.mask_commit(pending, &commit).unwrap_or_else(|error| {
            tracing::warn!("secrets were not masked in {}: {error}", pending.reference);
            commit
        })
    }

    fn mask_commit(&self, pending: &PendingSnapshot, commit: &str) -> Result<CommitId, GitError> {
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
        LeakFinder::new(&self.repo, &secrets, trusted_commits).mask_commit(commit)
    }
}
