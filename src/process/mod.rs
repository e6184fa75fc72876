//! Runs a command as a whole tree of processes, none of which outlives it or the runner.
//!
//! Each command runs under a supervisor: a second copy of this program, which holds one end of a socket. The kernel
//! closes the other end when the runner dies, however it dies, and the supervisor then ends the tree.

mod cancel;
mod lines;
mod log;
mod message;
mod monitor;
mod platform;
mod pool;
mod port;
pub mod supervisor;
mod suspend;
mod tree;

use std::ffi::OsString;
use std::os::fd::BorrowedFd;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::Duration;
use std::{fmt, io};

pub use cancel::{Cancel, Canceller, wait_readable};
pub use lines::Lines;
pub use log::Log;
pub use platform::{become_daemon, own_command, raise_file_limit};
#[cfg(feature = "cluster")]
pub use pool::API_KEY_VARIABLE;
pub use pool::shut_down_supervisors;
pub use port::Port;
use serde::{Deserialize, Serialize};
pub use suspend::{is_suspended, suspend_with_commands, wake};
pub use tree::end_leftovers;

use crate::sandbox::Confinement;
use crate::secrets::Secrets;

/// A command to run, with its limits.
pub struct Process {
    pub program: OsString,
    pub arguments: Vec<OsString>,
    pub folder: PathBuf,
    pub environment: Vec<(OsString, OsString)>,
    /// The input for [`Self::run`]. With [`Self::run_with`], the handler gives the input instead.
    pub stdin: Vec<u8>,
    pub timeout: Duration,
    pub idle_timeout: Option<Duration>,
    pub leftovers: Leftovers,
    /// The file that lists the processes started in a worktree, for [`end_leftovers`].
    pub pid_file: Option<PathBuf>,
    /// These values are masked in the output before anything else sees it.
    pub secrets: Option<Arc<Secrets>>,
    pub confinement: Option<Confinement>,
}

/// What becomes of processes that the command leaves behind when it exits by itself.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub enum Leftovers {
    End,
    /// The processes keep running. Git needs this, since helpers such as `gpg-agent` belong to the user.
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
            pid_file: None,
            secrets: None,
            confinement: None,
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

    /// Sets a variable unless the user's environment already has it.
    pub fn env_default(self, name: &str, value: impl Into<OsString>) -> Self {
        if std::env::var_os(name).is_some() { self } else { self.env(name, value) }
    }

    pub fn stdin(self, bytes: impl Into<Vec<u8>>) -> Self {
        Self { stdin: bytes.into(), ..self }
    }

    /// Runs the command with `handler` on its input and output. Returns once the whole tree is gone.
    pub fn run_with(self, cancel: &Cancel, handler: &mut dyn IoHandler) -> io::Result<Ended> {
        monitor::run(self, cancel, handler)
    }

    /// Runs the command with `stdin` as its whole input.
    pub fn run(mut self, cancel: &Cancel, on_output: impl FnMut(Channel, &[u8])) -> io::Result<Ended> {
        let input = vec![Input::Bytes(std::mem::take(&mut self.stdin)), Input::Close];
        self.run_with(cancel, &mut OutputSink { on_output, input })
    }
}

/// Receives a running command's output, and supplies its input.
pub trait IoHandler {
    fn on_output(&mut self, channel: Channel, bytes: &[u8]);

    /// Returns the input that has become ready since the last call.
    fn take_input(&mut self) -> Vec<Input>;

    fn activity(&self) -> Activity {
        Activity::Working
    }

    /// Returns a descriptor to poll. When it becomes readable, [`Self::on_wake`] is called.
    fn wake_fd(&self) -> Option<BorrowedFd<'_>> {
        None
    }

    fn on_wake(&mut self) {}
}

pub enum Input {
    Bytes(Vec<u8>),
    Close,
}

/// A handler that gives a fixed input, and passes all output to a closure.
struct OutputSink<F> {
    on_output: F,
    input: Vec<Input>,
}

impl<F: FnMut(Channel, &[u8])> IoHandler for OutputSink<F> {
    fn on_output(&mut self, channel: Channel, bytes: &[u8]) {
        (self.on_output)(channel, bytes);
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

/// What a command is doing, judged by its output. The activity decides how long it may stay silent.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Activity {
    /// The idle timeout applies.
    Working,
    /// The command is waiting for a tool, so silence is no sign of trouble.
    InToolCall,
    /// The command has given its result, and gets a moment to exit.
    Finished,
    /// The command's output is of no further use, so it is stopped at once.
    Abandoned,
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
    /// The command was stopped because it kept running when it was finished or abandoned.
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
