//! Pushes an attempt's checkpoints from a thread of its own, and tries again when a push fails.

use std::io;
use std::sync::mpsc::{self, Receiver, RecvTimeoutError, Sender};
use std::thread;
use std::time::Duration;

use crate::job::{RepoContext, Result};
use crate::model::CommitId;
use crate::model::plan::Task;
use crate::process::{Cancel, Canceller};

const FIRST_RETRY_DELAY: Duration = Duration::from_secs(1);
const MAX_RETRY_DELAY: Duration = Duration::from_secs(30);

/// Pushes checkpoints to one ref on a remote.
pub struct CheckpointPusher<'a> {
    pub context: RepoContext<'a>,
    pub task: &'a Task,
    pub remote: &'a str,
    pub destination: String,
}

impl CheckpointPusher<'_> {
    /// Calls `work` with a sender for its checkpoints, which it must drop before it returns.
    pub fn run_beside<T>(&self, work: impl FnOnce(Sender<CommitId>) -> T) -> io::Result<T> {
        let (sender, receiver) = mpsc::channel();
        let (mut canceller, cancel) = Canceller::new()?;
        Ok(thread::scope(|scope| {
            scope.spawn(move || self.push_all(&receiver, &cancel));
            let result = work(sender);
            // The finished work supersedes every checkpoint, so a push that hangs is not waited for.
            canceller.cancel();
            result
        }))
    }

    fn push_all(&self, checkpoints: &Receiver<CommitId>, cancel: &Cancel) {
        while let Ok(commit) = checkpoints.recv() {
            self.push_until_it_works(commit, checkpoints, cancel);
        }
    }

    /// A newer checkpoint takes the place of one that is still waiting, since it holds all of that one's work.
    fn push_until_it_works(&self, mut commit: CommitId, checkpoints: &Receiver<CommitId>, cancel: &Cancel) {
        let mut delay = FIRST_RETRY_DELAY;
        loop {
            commit = checkpoints.try_iter().last().unwrap_or(commit);
            let Err(error) = self.push(&commit, cancel) else { return };
            if cancel.is_cancelled() {
                return;
            }
            tracing::warn!("a snapshot was not pushed, and is tried again in {} s: {error}", delay.as_secs());
            match checkpoints.recv_timeout(delay) {
                Ok(newer) => commit = newer,
                Err(RecvTimeoutError::Timeout) => {}
                Err(RecvTimeoutError::Disconnected) => return,
            }
            delay = MAX_RETRY_DELAY.min(delay * 2);
        }
    }

    fn push(&self, commit: &str, cancel: &Cancel) -> Result<()> {
        let masked = self.context.without_secrets(self.task, commit)?;
        Ok(self.context.repo.push_internal(self.remote, [format!("+{masked}:{}", self.destination)], cancel)?)
    }
}
