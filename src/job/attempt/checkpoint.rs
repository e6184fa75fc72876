//! Copies of an agent's work while it is still at it, for a worker that may be lost with its worktree.

use std::sync::mpsc::{self, RecvTimeoutError};
use std::thread;

use serde::{Deserialize, Serialize};

use super::Attempt;
use crate::job::{JobChannel, JobEvent, Result};
use crate::worktree::Lease;

/// The message of such a commit: what its tree does not tell.
#[derive(Default, Serialize, Deserialize)]
pub struct Checkpoint {
    pub unresolved: Vec<String>,
    pub regenerate: Vec<String>,
}

impl Attempt<'_> {
    pub(super) fn glimpsing<T>(
        &mut self,
        lease: &Lease,
        base: &str,
        channel: &JobChannel,
        work: impl FnOnce(&mut Self) -> T,
    ) -> T {
        let Some(interval) = self.jobs.run_context.checkpoint_interval else { return work(self) };
        let glimpse =
            Checkpoint { unresolved: self.progress.conflicts.clone(), regenerate: self.progress.regenerate.clone() };
        let (repo, mut last, (at_work, done)) = (self.jobs.repo, self.progress.start.clone(), mpsc::channel::<()>());
        let mut look = move || -> Result<()> {
            let tree = lease.glimpse()?;
            if last.replace(tree.clone()).as_ref() != Some(&tree) {
                channel.tell(JobEvent::Checkpointed(repo.commit_internal(
                    &tree,
                    &[base],
                    &serde_json::json!(glimpse).to_string(),
                )?));
            }
            Ok(())
        };
        thread::scope(|scope| {
            scope.spawn(move || {
                while done.recv_timeout(interval) == Err(RecvTimeoutError::Timeout) {
                    // The agent may have removed a file just as it was read.
                    look().unwrap_or_else(|error| tracing::debug!("no snapshot this time: {error}"));
                }
            });
            let _at_work = at_work;
            work(self)
        })
    }
}
