//! The keeper's side. Its stdin is the socket to the runner, and the command inherits its stdout and stderr.

use std::io::{self, BufRead, BufReader, Read, Write};
use std::os::fd::AsFd;
use std::os::unix::net::UnixStream;
use std::os::unix::process::CommandExt;
use std::path::PathBuf;
use std::process::{Command, Stdio};
use std::sync::mpsc::{self, Receiver, Sender};
use std::time::Duration;
use std::{env, thread};

use rustix::process::{WaitOptions, wait};
use serde::{Deserialize, Serialize};

use super::family::{Family, Identity, MARK};
use super::{Exit, Leftovers, platform};

pub const SUBCOMMAND: &str = "__keep";
/// Sent to the keeper after its brief. The socket's closing means the same as `STOP`.
pub(super) const STOP: u8 = b'S';
pub(super) const HURRY: u8 = b'H';
/// Time for a pipeline's last stages to flush before they count as leftovers.
const SETTLING: Duration = Duration::from_millis(100);

/// One line of JSON, followed by the command's input.
#[derive(Serialize, Deserialize)]
pub(super) struct Brief {
    pub stdin_bytes: usize,
    pub leftovers: Leftovers,
    pub roll: Option<PathBuf>,
}

#[derive(Serialize, Deserialize)]
pub(super) struct Report {
    pub exit: Exit,
    pub leftovers: Vec<String>,
}

enum News {
    Exited(Exit),
    Childless,
    Stop,
    Hurry,
}

/// Runs the command in this process's arguments, and reports how it ended.
pub fn keep() -> io::Result<()> {
    // Out of the terminal's reach: Ctrl-C is for the runner to act on.
    rustix::process::setsid()?;
    let mut socket = UnixStream::from(io::stdin().as_fd().try_clone_to_owned()?);
    let report = supervise(BufReader::new(socket.try_clone()?))?;
    socket.write_all(&serde_json::to_vec(&report)?)
}

fn supervise(mut orders: BufReader<UnixStream>) -> io::Result<Report> {
    let mut line = String::new();
    orders.read_line(&mut line)?;
    let brief: Brief = serde_json::from_str(&line)?;
    let mut input = vec![0; brief.stdin_bytes];
    orders.read_exact(&mut input)?;

    let sees_all_descendants = platform::adopt_orphans();
    let mut arguments = env::args_os().skip(2);
    let mut command = Command::new(arguments.next().unwrap_or_default());
    let mut child = match command.args(arguments).stdin(Stdio::piped()).process_group(0).spawn() {
        Ok(child) => child,
        Err(error) => return Ok(Report { exit: Exit::NotStarted(error.to_string()), leftovers: Vec::new() }),
    };
    if let Some((roll, identity)) = brief.roll.and_then(|roll| Some((roll, Identity::of(child.id())?))) {
        // On a full disk the mark alone has to do.
        let _ = identity.enrol(&roll);
    }
    let (sender, news) = mpsc::channel();
    let (stdin, pid, reaped) = (child.stdin.take(), child.id(), sender.clone());
    // The command need not read its input.
    thread::spawn(move || stdin.map(|mut stdin| stdin.write_all(&input)));
    thread::spawn(move || reap(pid, &reaped));
    thread::spawn(move || relay(orders, &sender));

    let exit = match news.recv() {
        Ok(News::Exited(exit)) => exit,
        _ => Exit::Cancelled,
    };
    let nothing_to_end = exit != Exit::Cancelled
        && (brief.leftovers == Leftovers::Spare
            || matches!(news.recv_timeout(SETTLING), Ok(News::Childless)) && sees_all_descendants);
    let found = if nothing_to_end { Vec::new() } else { end_family(&news)? };
    Ok(Report { leftovers: if exit == Exit::Cancelled { Vec::new() } else { found }, exit })
}

fn end_family(news: &Receiver<News>) -> io::Result<Vec<String>> {
    let mark = env::var(MARK).map_err(io::Error::other)?;
    Family::new(Identity::of(std::process::id()), &mark)
        .end(|pause| !matches!(news.recv_timeout(pause), Ok(News::Hurry)))
}

fn reap(command: u32, news: &Sender<News>) -> Result<(), mpsc::SendError<News>> {
    loop {
        match wait(WaitOptions::empty()) {
            Ok(Some((pid, status))) if pid.as_raw_pid() as u32 == command => {
                let signal = status.terminating_signal().map(Exit::Signal);
                news.send(News::Exited(signal.unwrap_or(Exit::Code(status.exit_status().unwrap_or(-1)))))?;
            }
            Ok(_) | Err(rustix::io::Errno::INTR) => {}
            Err(_) => return news.send(News::Childless),
        }
    }
}

fn relay(orders: BufReader<UnixStream>, news: &Sender<News>) -> Result<(), mpsc::SendError<News>> {
    for order in orders.bytes().map_while(Result::ok) {
        news.send(if order == HURRY { News::Hurry } else { News::Stop })?;
    }
    news.send(News::Stop)
}
