//! The channel between a running job and its runner: events go out, and the user's messages come in.

use std::io::{self, PipeReader, PipeWriter, Read, Write};
use std::os::fd::{AsFd, BorrowedFd};
use std::sync::Mutex;
use std::sync::mpsc::{self, Receiver, Sender};

use crate::model::{CommitId, Placement, Usage};

const MAX_OUTPUT_BYTES: usize = 16 << 10;

#[cfg_attr(not(feature = "cluster"), allow(dead_code))]
pub enum JobEvent {
    /// Whole lines from the agent, or from the check of this name.
    Output { check: Option<String>, text: String },
    /// The attempt's total usage so far.
    Used(Usage),
    /// The agent has now had this many of the user's messages to its task.
    Steered(usize),
    /// The job is waiting on one of a cluster's queues, or a worker has taken it.
    Placed { queue: String, placement: Placement },
    /// A commit with what the agent has written so far.
    Checkpointed(CommitId),
}

impl JobEvent {
    pub(super) fn output(check: Option<&str>, text: &str) -> Self {
        Self::Output { check: check.map(String::from), text: crate::text::abridge(text, MAX_OUTPUT_BYTES).into() }
    }
}

/// The job's end of the channel.
pub struct JobChannel {
    listener: Box<dyn Fn(JobEvent) + Send + Sync>,
    /// This pipe holds a byte for each waiting message, so that a job can wait for one in `poll`.
    wake: PipeReader,
    messages: Mutex<Receiver<String>>,
}

/// The runner's end of the channel.
pub struct SteerSender {
    wake: PipeWriter,
    messages: Sender<String>,
}

impl JobChannel {
    pub fn open(listener: impl Fn(JobEvent) + Send + Sync + 'static) -> io::Result<(Self, SteerSender)> {
        let (wake_reader, wake_writer) = io::pipe()?;
        let (sender, receiver) = mpsc::channel();
        let channel = Self { listener: Box::new(listener), wake: wake_reader, messages: Mutex::new(receiver) };
        Ok((channel, SteerSender { wake: wake_writer, messages: sender }))
    }

    pub fn send(&self, event: JobEvent) {
        (self.listener)(event);
    }

    /// Returns a descriptor that is readable while a message waits. The [`SteerSender`] must outlive the attempt,
    /// since a closed pipe is readable too.
    pub fn fd(&self) -> BorrowedFd<'_> {
        self.wake.as_fd()
    }

    #[cfg(feature = "cluster")]
    pub fn has_message(&self) -> bool {
        let polled = crate::process::wait_readable([Some(self.fd())], Some(std::time::Duration::ZERO));
        polled.is_ok_and(|[is_readable]| is_readable)
    }

    pub(super) fn take_message(&self) -> Option<String> {
        (&self.wake).read_exact(&mut [0]).ok()?;
        self.messages.lock().ok()?.try_recv().ok()
    }
}

impl SteerSender {
    /// An attempt that has ended misses the message, and the engine then gives it to the next attempt.
    pub fn say(&self, message: String) {
        if self.messages.send(message).is_ok() {
            let _ = (&self.wake).write_all(&[0]);
        }
    }
}
