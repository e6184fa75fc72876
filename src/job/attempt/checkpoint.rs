//! Takes checkpoints of a running agent's work, since a cluster's worker may be lost with its worktree.

use std::sync::mpsc::{self, RecvTimeoutError};
use std::thread;

use serde::{Deserialize, Serialize};

use super::Attempt;
use crate::job::{JobChannel, JobEvent, Result};
use crate::worktree::Lease;

/// The JSON message of a checkpoint's commit, which holds what its tree cannot.
#[derive(Default, Serialize, Deserialize)]
pub struct Checkpoint {
    pub unresolved: Vec<String>,
    pub regenerate: Vec<String>,
}

impl Attempt<'_> {
    /// Calls `work`, while another thread reports a checkpoint at each interval in which the worktree changed.
    pub(super) fn with_checkpoints<T>(
        &mut self,
        lease: &Lease,
        base: &str,
        channel: &JobChannel,
        work: impl FnOnce(&mut Self) -> T,
    ) -> T {
        let Some(interval) = self.context.run_context.checkpoint_interval else { return work(self) };
        let message =
            Checkpoint { unresolved: self.progress.conflicts.clone(), regenerate: self.progress.regenerate.clone() };
        let message = serde_json::json!(message).to_string();
        let repo = self.context.repo;
        let mut last_tree = self.progress.start.clone();
        let mut take_checkpoint = move || -> Result<()> {
            if let Some(tree) = lease.checkpoint(base)?
                && last_tree.as_ref() != Some(&tree)
            {
                last_tree = Some(tree.clone());
                let commit = repo.commit_internal(&tree, &[base], &message)?;
                channel.send(JobEvent::Checkpointed(commit));
            }
            Ok(())
        };
        thread::scope(|scope| {
            // Dropping the sender ends the thread, even if `work` panics.
            let (_sender, receiver) = mpsc::channel::<()>();
            scope.spawn(move || {
                while receiver.recv_timeout(interval) == Err(RecvTimeoutError::Timeout) {
                    // The agent may have removed a file just as it was read.
                    if let Err(error) = take_checkpoint() {
                        tracing::debug!("no snapshot this time: {error}");
                    }
                }
            });
            work(self)
        })
    }
}
