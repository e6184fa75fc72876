//! How a working job and its runner talk.

use std::io::{self, PipeReader, PipeWriter, Read, Write};
use std::os::fd::{AsFd, BorrowedFd};
use std::sync::Mutex;
use std::sync::mpsc::{self, Receiver, Sender};

use crate::model::{CommitId, Placement, Usage};

const MAX_OUTPUT_BYTES: usize = 16 << 10;

pub enum JobEvent {
    /// Whole lines from the agent, or from the check of this name.
    Output { check: Option<String>, text: String },
    /// All that the attempt has used so far.
    Used(Usage),
    /// The agent has now had this many of the user's messages to its task.
    Steered(usize),
    /// How it stands in a cluster.
    Placed { queue: String, placement: Placement },
    /// A commit with what the agent has written so far.
    Checkpointed(CommitId),
}

impl JobEvent {
    pub(super) fn output(check: Option<&str>, text: &str) -> Self {
        Self::Output { check: check.map(String::from), text: crate::text::abridge(text, MAX_OUTPUT_BYTES).into() }
    }
}

/// The job's end.
pub struct JobChannel {
    listener: Box<dyn Fn(JobEvent) + Send + Sync>,
    bell: PipeReader,
    messages: Mutex<Receiver<String>>,
}

/// The runner's end.
pub struct SteerSender {
    bell: PipeWriter,
    messages: Sender<String>,
}

impl JobChannel {
    pub fn open(listener: impl Fn(JobEvent) + Send + Sync + 'static) -> io::Result<(Self, SteerSender)> {
        let ((bell, ringer), (sender, messages)) = (io::pipe()?, mpsc::channel());
        Ok((
            Self { listener: Box::new(listener), bell, messages: Mutex::new(messages) },
            SteerSender { bell: ringer, messages: sender },
        ))
    }

    pub(super) fn tell(&self, news: JobEvent) {
        (self.listener)(news);
    }

    /// Readable when a message waits. The handset must outlive the attempt.
    pub(super) fn fd(&self) -> BorrowedFd<'_> {
        self.bell.as_fd()
    }

    pub(super) fn has_message(&self) -> bool {
        crate::process::wait_readable([Some(self.fd())], Some(std::time::Duration::ZERO)).is_ok_and(|[rung]| rung)
    }

    pub(super) fn take_message(&self) -> Option<String> {
        (&self.bell).read_exact(&mut [0]).ok()?;
        self.messages.lock().ok()?.try_recv().ok()
    }
}

impl SteerSender {
    /// An attempt that has ended misses it, and the engine then gives it to the next.
    pub fn say(&self, message: String) {
        let _ = self.messages.send(message).is_ok() && (&self.bell).write_all(&[0]).is_ok();
    }
}
