//! The client's side of a runner's socket: one line of JSON each way for a command, or a stream of notices.

use std::io::{self, BufRead, BufReader, Write};
use std::os::fd::AsFd;
use std::os::unix::ffi::OsStrExt;
use std::os::unix::net::{UnixDatagram, UnixStream};
use std::path::{Path, PathBuf};
use std::time::{Duration, Instant};

use serde::{Deserialize, Serialize};

use super::Liveness;
use super::permit::Permit;
use crate::engine::Command;
use crate::model::{Problem, ProblemKind};
use crate::process::{self, Cancel, wait_readable};
use crate::protocol::Output;
use crate::{dirs, present};

const REPLY_TIMEOUT: Duration = Duration::from_secs(60);
/// Only a process's parent is told when it is suspended, so a client that waits has to look.
pub const SUSPENSION_CHECK_INTERVAL: Duration = Duration::from_secs(2);

#[derive(Serialize, Deserialize)]
pub enum Request {
    /// The commands are applied in order, up to the first that is refused.
    Commands(Vec<Submission>),
    Watch(Interest),
}

/// A command with an id, which the journal keeps. A client that gets no reply sends it again, and it applies only once.
#[derive(Clone, Serialize, Deserialize)]
pub struct Submission {
    pub(super) id: i64,
    pub(super) command: Command,
}

impl From<Command> for Submission {
    fn from(command: Command) -> Self {
        Self { id: fastrand::i64(..), command }
    }
}

pub type Reply = Result<(), Problem>;

#[derive(Clone, Copy, PartialEq, Serialize, Deserialize)]
pub enum Interest {
    Journal,
    OutputToo,
}

#[derive(Clone, Serialize, Deserialize)]
pub enum Notice {
    /// The journal has new events.
    Journal,
    Output(Output),
}

/// Stands in place of a run's id, for a [`ChangeSocket`] that is told of every run.
pub const ANY_RUN: &str = "";

pub fn address(common_dir: &Path, run: &str) -> io::Result<PathBuf> {
    Ok(dirs::sockets()?.join(dirs::digest([common_dir.as_os_str().as_bytes(), run.as_bytes()])))
}

pub fn encode(message: &impl Serialize) -> io::Result<Vec<u8>> {
    Ok((serde_json::to_string(message)? + "\n").into_bytes())
}

fn call(common_dir: &Path, run: &str, request: &Request) -> io::Result<Option<BufReader<UnixStream>>> {
    let address = address(common_dir, run)?;
    let request = encode(request)?;
    let connected = UnixStream::connect(address).and_then(|mut stream| stream.write_all(&request).map(|()| stream));
    Ok(connected.ok().map(BufReader::new))
}

fn receive<T: serde::de::DeserializeOwned>(stream: &mut BufReader<UnixStream>) -> Option<T> {
    let mut line = String::new();
    stream.read_line(&mut line).ok()?;
    serde_json::from_str(&line).ok()
}

/// Returns `None` if there is no runner, or it died before it answered.
pub fn send(common_dir: &Path, run: &str, submissions: &[Submission]) -> Result<Option<Reply>, Problem> {
    let may_wake = submissions.iter().any(|submission| matches!(submission.command, Command::Stop | Command::Continue));
    let require_awake = || match Liveness::of(common_dir, run)?.suspended_pid() {
        Some(pid) if may_wake => Ok(process::wake(pid)?),
        Some(_) => Err(present::runner_suspended(run)),
        None => Ok(()),
    };
    require_awake()?;
    let _permit = Permit::issue(common_dir, submissions)?;
    let Some(mut stream) = call(common_dir, run, &Request::Commands(submissions.to_vec()))? else { return Ok(None) };
    let began = Instant::now();
    while began.elapsed() < REPLY_TIMEOUT {
        let [has_reply] = wait_readable([Some(stream.get_ref().as_fd())], Some(SUSPENSION_CHECK_INTERVAL))?;
        if has_reply {
            return Ok(receive(&mut stream));
        }
        require_awake().map_err(|problem| problem.within("the command takes effect later, since "))?;
    }
    let message = format!("the runner of run {run} does not answer, and may yet carry the command out");
    Err(Problem::new(ProblemKind::System, message)
        .hint("`laneway status --json` has its `pid`; killing it loses nothing, and `laneway resume` then goes on"))
}

pub struct Watch(BufReader<UnixStream>);

pub enum WatchEvent {
    Notice(Notice),
    /// The time ran out, or the wait was cancelled.
    TimedOut,
    RunnerGone,
}

impl Watch {
    /// The first notice is always [`Notice::Journal`], so nothing is missed between reading and watching.
    pub fn open(common_dir: &Path, run: &str, interest: Interest) -> io::Result<Option<Self>> {
        Ok(call(common_dir, run, &Request::Watch(interest))?.map(Self))
    }

    pub fn next(&mut self, cancel: &Cancel, timeout: Option<Duration>) -> io::Result<WatchEvent> {
        if self.0.buffer().is_empty() && !wait_readable([Some(self.0.get_ref().as_fd()), cancel.fd()], timeout)?[0] {
            return Ok(WatchEvent::TimedOut);
        }
        Ok(receive(&mut self.0).map_or(WatchEvent::RunnerGone, WatchEvent::Notice))
    }
}

/// How a subscriber learns that a run with no runner has changed, or has got one.
pub struct ChangeSocket {
    socket: UnixDatagram,
    path: PathBuf,
}

impl ChangeSocket {
    pub fn bind(common_dir: &Path, run: &str) -> io::Result<Self> {
        let path = address(common_dir, run)?.with_extension(format!("{:016x}", fastrand::u64(..)));
        Ok(Self { socket: UnixDatagram::bind(&path)?, path })
    }

    /// Returns the id of a run that has changed, or `None` if the wait was cancelled.
    pub fn wait(&self, cancel: &Cancel) -> io::Result<Option<String>> {
        let [has_message, _] = wait_readable([Some(self.socket.as_fd()), cancel.fd()], None)?;
        if !has_message {
            return Ok(None);
        }
        let mut run = [0; 256];
        let length = self.socket.recv(&mut run)?;
        Ok(Some(String::from_utf8_lossy(&run[..length]).into()))
    }
}

impl Drop for ChangeSocket {
    fn drop(&mut self) {
        let _ = std::fs::remove_file(&self.path);
    }
}

/// Tells every [`ChangeSocket`] that listens for this run, and removes those whose owner has died.
pub fn announce_change(common_dir: &Path, run: &str) -> io::Result<()> {
    let addresses = [address(common_dir, run)?, address(common_dir, ANY_RUN)?];
    let sender = UnixDatagram::unbound()?;
    sender.set_nonblocking(true)?;
    for path in fs_err::read_dir(dirs::sockets()?)?.flatten().map(|entry| entry.path()) {
        let listens_for_this_run = path.extension().is_some() && addresses.contains(&path.with_extension(""));
        if listens_for_this_run
            && let Err(error) = sender.send_to(run.as_bytes(), &path)
            && error.kind() == io::ErrorKind::ConnectionRefused
        {
            let _ = std::fs::remove_file(path);
        }
    }
    Ok(())
}
