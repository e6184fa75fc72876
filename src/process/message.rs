//! The messages between a runner and a supervisor: JSON on a Unix socket, with input and pipes attached.

use std::ffi::OsString;
use std::io::{self, BufRead, BufReader, IoSlice, IoSliceMut, Read, Write};
use std::mem::MaybeUninit;
use std::os::fd::{BorrowedFd, OwnedFd};
use std::os::unix::net::UnixStream;
use std::path::PathBuf;

use rustix::io::{FdFlags, fcntl_setfd};
use rustix::net::{
    RecvAncillaryBuffer, RecvAncillaryMessage, RecvFlags, SendAncillaryBuffer, SendAncillaryMessage, SendFlags,
    recvmsg, sendmsg,
};
use serde::{Deserialize, Serialize};

use super::{Exit, Leftovers};
use crate::sandbox::Confinement;

/// The space needed to pass two descriptors: a command's stdout and stderr.
const ANCILLARY_BYTES: usize = rustix::cmsg_space!(ScmRights(2));

/// A message from the runner to a supervisor. Closing the socket stops the command too.
#[derive(Serialize, Deserialize)]
pub enum Request {
    Spawn(Box<SpawnSpec>),
    /// This many bytes for the command's stdin follow the line.
    Input(usize),
    CloseInput,
    /// Ends the command's process tree, with a grace period.
    Stop,
    /// Cuts short the grace period of an earlier `Stop`.
    Kill,
}

#[derive(Serialize, Deserialize)]
pub struct SpawnSpec {
    pub program: OsString,
    pub arguments: Vec<OsString>,
    pub folder: OsString,
    pub environment: Vec<(OsString, OsString)>,
    /// The value of `LANEWAY_PROCESS`, by which descendants are found.
    pub tag: String,
    pub leftovers: Leftovers,
    pub pid_file: Option<PathBuf>,
    pub confinement: Option<Confinement>,
}

/// A supervisor's only reply, which it sends once the command has ended.
#[derive(Serialize, Deserialize)]
pub struct ExitReport {
    pub exit: Exit,
    pub leftovers: Vec<String>,
    /// The supervisor stays alive for another command.
    pub is_reusable: bool,
}

impl Request {
    pub fn send(&self, mut socket: &UnixStream, payload: &[u8], pipes: &[BorrowedFd]) -> io::Result<()> {
        let message = [&serde_json::to_vec(self)?, &b"\n"[..], payload].concat();
        let mut space = [MaybeUninit::uninit(); ANCILLARY_BYTES];
        let mut ancillary = SendAncillaryBuffer::new(&mut space);
        if !pipes.is_empty() {
            ancillary.push(SendAncillaryMessage::ScmRights(pipes));
        }
        let sent = rustix::io::retry_on_intr(|| {
            sendmsg(socket, &[IoSlice::new(&message)], &mut ancillary, SendFlags::empty())
        })?;
        socket.write_all(&message[sent..])
    }
}

/// A request with its attachments.
pub struct Received {
    pub request: Request,
    /// The bytes that follow an `Input` request.
    pub payload: Vec<u8>,
    /// The stdout and stderr that come with a `Spawn` request.
    pub pipes: Vec<OwnedFd>,
}

pub struct RequestReader(BufReader<SocketReader>);

/// Reads bytes from a socket, and collects the descriptors that arrive with them.
struct SocketReader {
    socket: UnixStream,
    pipes: Vec<OwnedFd>,
}

impl RequestReader {
    pub fn new(socket: UnixStream) -> Self {
        Self(BufReader::new(SocketReader { socket, pipes: Vec::new() }))
    }

    pub fn receive(&mut self) -> io::Result<Received> {
        let mut line = String::new();
        self.0.read_line(&mut line)?;
        let request: Request = serde_json::from_str(&line)?;
        let mut payload = Vec::new();
        let mut pipes = Vec::new();
        match request {
            Request::Spawn(_) => pipes.append(&mut self.0.get_mut().pipes),
            Request::Input(length) => {
                (&mut self.0).take(length as u64).read_to_end(&mut payload)?;
            }
            Request::CloseInput | Request::Stop | Request::Kill => {}
        }
        Ok(Received { request, payload, pipes })
    }
}

impl Read for SocketReader {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let mut space = [MaybeUninit::uninit(); ANCILLARY_BYTES];
        let mut ancillary = RecvAncillaryBuffer::new(&mut space);
        let received = recvmsg(&self.socket, &mut [IoSliceMut::new(buffer)], &mut ancillary, RecvFlags::empty())?;
        for message in ancillary.drain() {
            if let RecvAncillaryMessage::ScmRights(pipes) = message {
                self.pipes.extend(pipes);
            }
        }
        for pipe in &self.pipes {
            fcntl_setfd(pipe, FdFlags::CLOEXEC)?;
        }
        Ok(received.bytes)
    }
}
