//! What a runner and its keeper say to each other: lines of JSON, with a command's input and pipes alongside.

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

/// For a command's stdout and stderr.
const ROOM_FOR_PIPES: usize = rustix::cmsg_space!(ScmRights(2));

/// The socket's closing means the same as `Stop`.
#[derive(Serialize, Deserialize)]
pub enum Order {
    Begin(Brief),
    /// This many bytes for the command's stdin follow the line.
    Input(usize),
    CloseInput,
    Stop,
    Hurry,
}

#[derive(Serialize, Deserialize)]
pub struct Brief {
    pub program: OsString,
    pub arguments: Vec<OsString>,
    pub folder: OsString,
    pub environment: Vec<(OsString, OsString)>,
    pub mark: String,
    pub leftovers: Leftovers,
    pub roll: Option<PathBuf>,
}

#[derive(Serialize, Deserialize)]
pub struct Report {
    pub exit: Exit,
    pub leftovers: Vec<String>,
    /// The keeper stays for another command.
    pub is_free: bool,
}

impl Order {
    pub fn send(&self, mut socket: &UnixStream, payload: &[u8], pipes: &[BorrowedFd]) -> io::Result<()> {
        let message = [&serde_json::to_vec(self)?, &b"\n"[..], payload].concat();
        let mut room = [MaybeUninit::uninit(); ROOM_FOR_PIPES];
        let mut alongside = SendAncillaryBuffer::new(&mut room);
        if !pipes.is_empty() {
            alongside.push(SendAncillaryMessage::ScmRights(pipes));
        }
        let sent = rustix::io::retry_on_intr(|| {
            sendmsg(socket, &[IoSlice::new(&message)], &mut alongside, SendFlags::empty())
        })?;
        socket.write_all(&message[sent..])
    }
}

pub struct Orders(BufReader<Inlet>);

struct Inlet {
    socket: UnixStream,
    pipes: Vec<OwnedFd>,
}

impl Orders {
    pub fn new(socket: UnixStream) -> Self {
        Self(BufReader::new(Inlet { socket, pipes: Vec::new() }))
    }

    /// With its payload and its pipes.
    pub fn next(&mut self) -> io::Result<(Order, Vec<u8>, Vec<OwnedFd>)> {
        let mut line = String::new();
        self.0.read_line(&mut line)?;
        let (order, mut payload, mut pipes) = (serde_json::from_str(&line)?, Vec::new(), Vec::new());
        match order {
            Order::Begin(_) => pipes.append(&mut self.0.get_mut().pipes),
            Order::Input(length) => _ = (&mut self.0).take(length as u64).read_to_end(&mut payload)?,
            Order::CloseInput | Order::Stop | Order::Hurry => {}
        }
        Ok((order, payload, pipes))
    }
}

impl Read for Inlet {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let mut room = [MaybeUninit::uninit(); ROOM_FOR_PIPES];
        let mut alongside = RecvAncillaryBuffer::new(&mut room);
        let received = recvmsg(&self.socket, &mut [IoSliceMut::new(buffer)], &mut alongside, RecvFlags::empty())?;
        for message in alongside.drain() {
            if let RecvAncillaryMessage::ScmRights(pipes) = message {
                self.pipes.extend(pipes);
            }
        }
        self.pipes.iter().try_for_each(|pipe| fcntl_setfd(pipe, FdFlags::CLOEXEC))?;
        Ok(received.bytes)
    }
}
