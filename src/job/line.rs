//! How a working job and its runner talk.

use std::io::{self, PipeReader, PipeWriter, Read, Write};
use std::os::fd::{AsFd, BorrowedFd};
use std::sync::Mutex;
use std::sync::mpsc::{self, Receiver, Sender};

use crate::protocol::{CommitId, Usage};

const MAX_OUTPUT_BYTES: usize = 16 << 10;

pub enum News {
    /// Whole lines from the agent, or from the check of this name.
    Output { check: Option<String>, text: String },
    /// All that the attempt has used so far.
    Used(Usage),
    /// The agent has now had this many of the user's messages to its task.
    Steered(usize),
    /// How it stands in a cluster.
    Placed { queue: String, placement: Placement },
    /// A commit with what the agent has written so far.
    Glimpsed(CommitId),
}

#[derive(Clone, Debug, PartialEq)]
pub enum Placement {
    Waiting { reason: String },
    Taken { worker: String },
}

impl News {
    pub(super) fn output(check: Option<&str>, text: &str) -> Self {
        Self::Output { check: check.map(String::from), text: crate::text::abridge(text, MAX_OUTPUT_BYTES).into() }
    }
}

/// The job's end.
pub struct Line {
    listener: Box<dyn Fn(News) + Send + Sync>,
    bell: PipeReader,
    messages: Mutex<Receiver<String>>,
}

/// The runner's end.
pub struct Handset {
    bell: PipeWriter,
    messages: Sender<String>,
}

impl Line {
    pub fn open(listener: impl Fn(News) + Send + Sync + 'static) -> io::Result<(Self, Handset)> {
        let ((bell, ringer), (sender, messages)) = (io::pipe()?, mpsc::channel());
        Ok((
            Self { listener: Box::new(listener), bell, messages: Mutex::new(messages) },
            Handset { bell: ringer, messages: sender },
        ))
    }

    pub(super) fn tell(&self, news: News) {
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

impl Handset {
    /// An attempt that has ended misses it, and the engine then gives it to the next.
    pub fn say(&self, message: String) {
        let _ = self.messages.send(message).is_ok() && (&self.bell).write_all(&[0]).is_ok();
    }
}
