//! Runs a command as a whole tree of processes, none of which outlives it or the runner.
//!
//! Each command runs under a keeper: this program again, which holds one end of a socket. The kernel closes the other
//! end when the runner dies, however it dies, and the keeper then ends the tree.

mod cancel;
mod family;
pub mod keeper;
mod lines;
mod log;
mod orders;
mod platform;
mod port;
mod staff;
mod supervise;

use std::ffi::OsString;
use std::os::fd::BorrowedFd;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::Duration;
use std::{fmt, io};

pub use cancel::{Cancel, Canceller, wait_readable};
pub use family::evict;
pub use lines::Lines;
pub use log::Log;
pub use platform::{become_daemon, own_command, raise_file_limit};
pub use port::Port;
use serde::{Deserialize, Serialize};
#[cfg(feature = "cluster")]
pub use staff::API_KEY_VARIABLE;
pub use staff::dismiss_keepers;

use crate::secrets::Secrets;

pub struct Process {
    pub program: OsString,
    pub arguments: Vec<OsString>,
    pub folder: PathBuf,
    pub environment: Vec<(OsString, OsString)>,
    /// For [`Self::run`]. In a conversation, the partner gives the input.
    pub stdin: Vec<u8>,
    pub timeout: Duration,
    pub idle_timeout: Option<Duration>,
    pub leftovers: Leftovers,
    /// The file that lists a worktree's occupants, for [`evict`].
    pub roll: Option<PathBuf>,
    /// Masked in its output before anything else sees that.
    pub secrets: Option<Arc<Secrets>>,
}

/// What becomes of processes that the command leaves behind when it exits by itself.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub enum Leftovers {
    End,
    /// For git, whose helpers, such as `gpg-agent`, belong to the user.
    Spare,
}

impl Process {
    pub fn new(program: impl Into<OsString>, folder: &Path, timeout: Duration) -> Self {
        Self {
            program: program.into(),
            arguments: Vec::new(),
            folder: folder.into(),
            environment: Vec::new(),
            stdin: Vec::new(),
            timeout,
            idle_timeout: None,
            leftovers: Leftovers::End,
            roll: None,
            secrets: None,
        }
    }

    pub fn shell(script: &str, folder: &Path, timeout: Duration) -> Self {
        Self::new("sh", folder, timeout).args(["-c", script])
    }

    pub fn args(mut self, arguments: impl IntoIterator<Item = impl Into<OsString>>) -> Self {
        self.arguments.extend(arguments.into_iter().map(Into::into));
        self
    }

    pub fn env(mut self, name: impl Into<OsString>, value: impl Into<OsString>) -> Self {
        self.environment.push((name.into(), value.into()));
        self
    }

    /// Leaves the user's own value alone.
    pub fn env_default(self, name: &str, value: impl Into<OsString>) -> Self {
        if std::env::var_os(name).is_some() { self } else { self.env(name, value) }
    }

    pub fn stdin(self, bytes: impl Into<Vec<u8>>) -> Self {
        Self { stdin: bytes.into(), ..self }
    }

    /// Returns once the whole tree is gone.
    pub fn converse(self, cancel: &Cancel, partner: &mut dyn Partner) -> io::Result<Ended> {
        supervise::run(self, cancel, partner)
    }

    /// Gives it `stdin`, then EOF.
    pub fn run(mut self, cancel: &Cancel, hear: impl FnMut(Channel, &[u8])) -> io::Result<Ended> {
        let input = vec![Input::Bytes(std::mem::take(&mut self.stdin)), Input::Close];
        self.converse(cancel, &mut Audience { hear, input })
    }

    pub fn run_logged(self, cancel: &Cancel, log: &mut Log) -> io::Result<Ended> {
        self.run(cancel, |_, bytes| log.write(bytes))
    }
}

/// The other side of a conversation with a process.
pub trait Partner {
    fn hear(&mut self, channel: Channel, bytes: &[u8]);

    fn take_input(&mut self) -> Vec<Input>;

    fn activity(&self) -> Activity {
        Activity::Talking
    }

    /// When this becomes readable, [`Self::answer_bell`] is called.
    fn bell(&self) -> Option<BorrowedFd<'_>> {
        None
    }

    fn answer_bell(&mut self) {}
}

pub enum Input {
    Bytes(Vec<u8>),
    Close,
}

struct Audience<F> {
    hear: F,
    input: Vec<Input>,
}

impl<F: FnMut(Channel, &[u8])> Partner for Audience<F> {
    fn hear(&mut self, channel: Channel, bytes: &[u8]) {
        (self.hear)(channel, bytes);
    }

    fn take_input(&mut self) -> Vec<Input> {
        std::mem::take(&mut self.input)
    }
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Channel {
    Stdout,
    Stderr,
}

/// What a command's output says about it.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Activity {
    Talking,
    /// It is in a tool call, where silence is no sign of trouble.
    Busy,
    /// It has given its result, and gets a moment to exit.
    Concluded,
    /// Its output is of no further use.
    Unwanted,
}

#[derive(Debug)]
pub struct Ended {
    pub exit: Exit,
    /// The names of processes that were still alive after the command itself had exited.
    pub leftovers: Vec<String>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub enum Exit {
    Code(i32),
    Signal(i32),
    NotStarted(String),
    TimedOut(Duration),
    Idle(Duration),
    Lingered,
    Cancelled,
}

impl Exit {
    pub fn succeeded(&self) -> bool {
        *self == Self::Code(0)
    }
}

impl fmt::Display for Exit {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        match self {
            Self::Code(code) => write!(f, "exited with status {code}"),
            Self::Signal(signal) => write!(f, "was killed by signal {signal}"),
            Self::NotStarted(cause) => write!(f, "could not start: {cause}"),
            Self::TimedOut(limit) => write!(f, "timed out after {}", humantime::format_duration(*limit)),
            Self::Idle(limit) => write!(f, "timed out after {} of idle silence", humantime::format_duration(*limit)),
            Self::Lingered => f.write_str("did not exit"),
            Self::Cancelled => f.write_str("was cancelled"),
        }
    }
}
