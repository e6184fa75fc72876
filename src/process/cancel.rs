//! Cancellation that a thread can wait for in `poll`, beside its pipes.

use std::io::{self, PipeReader, PipeWriter};
use std::os::fd::{AsFd, BorrowedFd};
use std::sync::Arc;
use std::time::Duration;

use rustix::event::{PollFd, PollFlags, Timespec, poll};

const MAX_POLL_TIMEOUT: Duration = Duration::from_secs(86_400);

/// The sending side of a cancellation. A canceller signals by closing pipes, so dropping it signals too.
#[derive(Debug)]
pub struct Canceller {
    cancel: Option<PipeWriter>,
    kill: Option<PipeWriter>,
}

/// The receiving side of a cancellation.
#[derive(Clone, Debug, Default)]
pub struct Cancel(Option<Readers>);

#[derive(Clone, Debug)]
struct Readers {
    cancel: Arc<PipeReader>,
    kill: Arc<PipeReader>,
}

impl Canceller {
    pub fn new() -> io::Result<(Self, Cancel)> {
        let (cancel_reader, cancel_writer) = io::pipe()?;
        let (kill_reader, kill_writer) = io::pipe()?;
        let canceller = Self { cancel: Some(cancel_writer), kill: Some(kill_writer) };
        let readers = Readers { cancel: Arc::new(cancel_reader), kill: Arc::new(kill_reader) };
        Ok((canceller, Cancel(Some(readers))))
    }

    /// Cancels the work, and leaves it time to clean up.
    pub fn cancel(&mut self) {
        self.cancel = None;
    }

    /// Cancels the work, and leaves it no time to clean up.
    pub fn kill(&mut self) {
        self.cancel = None;
        self.kill = None;
    }
}

impl Cancel {
    pub const NEVER: Self = Self(None);

    /// Returns a descriptor that becomes readable on a cancel or a kill.
    pub fn fd(&self) -> Option<BorrowedFd<'_>> {
        self.0.as_ref().map(|readers| readers.cancel.as_fd())
    }

    /// Returns a descriptor that becomes readable only on a kill.
    pub fn kill_fd(&self) -> Option<BorrowedFd<'_>> {
        self.0.as_ref().map(|readers| readers.kill.as_fd())
    }

    /// Returns a `Cancel` that only a kill triggers, for the clean-up that follows a cancellation.
    #[cfg(feature = "cluster")]
    pub fn only_if_killed(&self) -> Self {
        let Some(readers) = &self.0 else { return Self::NEVER };
        Self(Some(Readers { cancel: readers.kill.clone(), kill: readers.kill.clone() }))
    }

    pub fn is_cancelled(&self) -> bool {
        wait_readable([self.fd()], Some(Duration::ZERO)).is_ok_and(|[cancelled]| cancelled)
    }
}

/// Returns, for each descriptor, whether it is readable or closed. All are `false` after a timeout or a signal.
pub fn wait_readable<const N: usize>(fds: [Option<BorrowedFd>; N], timeout: Option<Duration>) -> io::Result<[bool; N]> {
    let mut polled: Vec<PollFd> = fds.iter().flatten().map(|&fd| PollFd::from_borrowed_fd(fd, PollFlags::IN)).collect();
    let timeout = timeout.and_then(|timeout| Timespec::try_from(timeout.min(MAX_POLL_TIMEOUT)).ok());
    match poll(&mut polled, timeout.as_ref()) {
        Err(rustix::io::Errno::INTR) => return Ok([false; N]),
        result => result?,
    };
    // `polled` has an entry only for each descriptor that was given.
    let mut ready = polled.iter().map(|fd| !fd.revents().is_empty());
    Ok(fds.map(|fd| fd.is_some() && ready.next() == Some(true)))
}
