//! Cancellation that a thread can wait for in `poll`, beside its pipes.

use std::io::{self, PipeReader, PipeWriter};
use std::os::fd::{AsFd, BorrowedFd};
use std::sync::Arc;
use std::time::Duration;

use rustix::event::{PollFd, PollFlags, Timespec, poll};

/// Cancels by closing pipes, so dropping it cancels too.
#[derive(Debug)]
pub struct Canceller {
    gentle: Option<PipeWriter>,
    hurried: Option<PipeWriter>,
}

#[derive(Clone, Debug, Default)]
pub struct Cancel(Option<[Arc<PipeReader>; 2]>);

impl Canceller {
    pub fn new() -> io::Result<(Self, Cancel)> {
        let (gentle, hurried) = (io::pipe()?, io::pipe()?);
        Ok((
            Self { gentle: Some(gentle.1), hurried: Some(hurried.1) },
            Cancel(Some([gentle.0, hurried.0].map(Arc::new))),
        ))
    }

    pub fn cancel(&mut self) {
        self.gentle = None;
    }

    /// Cancels with no time to tidy up.
    pub fn hurry(&mut self) {
        (self.gentle, self.hurried) = (None, None);
    }
}

impl Cancel {
    pub const NEVER: Self = Self(None);

    /// Becomes readable on cancellation.
    pub fn fd(&self) -> Option<BorrowedFd<'_>> {
        self.0.as_ref().map(|pipes| pipes[0].as_fd())
    }

    pub fn hurry_fd(&self) -> Option<BorrowedFd<'_>> {
        self.0.as_ref().map(|pipes| pipes[1].as_fd())
    }

    /// For the tidying up that follows a cancellation.
    pub fn only_if_hurried(&self) -> Self {
        Self(self.0.as_ref().map(|[_, hurried]| [hurried.clone(), hurried.clone()]))
    }

    pub fn is_cancelled(&self) -> bool {
        wait_readable([self.fd()], Some(Duration::ZERO)).is_ok_and(|[cancelled]| cancelled)
    }
}

/// Which of these can be read, or are closed. None is, when the time ran out or a signal came.
pub fn wait_readable<const N: usize>(fds: [Option<BorrowedFd>; N], timeout: Option<Duration>) -> io::Result<[bool; N]> {
    let mut polled: Vec<PollFd> = fds.iter().flatten().map(|&fd| PollFd::from_borrowed_fd(fd, PollFlags::IN)).collect();
    let timeout = timeout.and_then(|timeout| Timespec::try_from(timeout.min(Duration::from_secs(86_400))).ok());
    match poll(&mut polled, timeout.as_ref()) {
        Err(rustix::io::Errno::INTR) => return Ok([false; N]),
        result => result?,
    };
    let mut ready = polled.iter().map(|fd| !fd.revents().is_empty());
    Ok(fds.map(|fd| fd.is_some() && ready.next() == Some(true)))
}
