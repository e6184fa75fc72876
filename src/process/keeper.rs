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
use signal_hook::consts::{SIGHUP, SIGINT, SIGTERM};
use signal_hook::iterator::Signals;

use super::family::{Family, Identity, MARK};
use super::{Exit, Leftovers, platform};

pub const SUBCOMMAND: &str = "__keep";
/// Time for a pipeline's last stages to flush before they count as leftovers.
const SETTLING: Duration = Duration::from_millis(100);

/// What the runner sends after the brief, each as a line of JSON. The socket's closing means the same as `Stop`.
#[derive(Serialize, Deserialize)]
pub(super) enum Order {
    /// This many bytes for the command's stdin follow the line.
    Input(usize),
    CloseInput,
    Stop,
    Hurry,
}

/// The first line.
#[derive(Serialize, Deserialize)]
pub(super) struct Brief {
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
    let brief: Brief = read_line(&mut orders)?;
    // Asked to die, a keeper first ends what it keeps.
    let mut signals = Signals::new([SIGTERM, SIGHUP, SIGINT])?;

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
    let (stdin, pid, reaped, signalled) = (child.stdin.take(), child.id(), sender.clone(), sender.clone());
    let (feeder, input) = mpsc::channel::<Vec<u8>>();
    // The command need not read its input, so writing it must hold nothing else up.
    thread::spawn(move || stdin.map(|mut stdin| input.iter().try_for_each(|bytes| stdin.write_all(&bytes))));
    thread::spawn(move || reap(pid, &reaped));
    thread::spawn(move || signals.forever().try_for_each(|_| signalled.send(News::Stop)));
    thread::spawn(move || {
        let _ = relay(orders, Some(feeder), &sender);
        sender.send(News::Stop)
    });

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

/// Returns when the runner is gone.
fn relay(
    mut orders: BufReader<UnixStream>,
    mut feeder: Option<Sender<Vec<u8>>>,
    news: &Sender<News>,
) -> io::Result<()> {
    loop {
        match read_line(&mut orders)? {
            Order::Input(length) => {
                let mut bytes = vec![0; length];
                orders.read_exact(&mut bytes)?;
                feeder.take_if(|feeder| feeder.send(bytes).is_err());
            }
            Order::CloseInput => feeder = None,
            Order::Stop => news.send(News::Stop).map_err(io::Error::other)?,
            Order::Hurry => news.send(News::Hurry).map_err(io::Error::other)?,
        }
    }
}

fn read_line<T: serde::de::DeserializeOwned>(orders: &mut BufReader<UnixStream>) -> io::Result<T> {
    let mut line = String::new();
    orders.read_line(&mut line)?;
    Ok(serde_json::from_str(&line)?)
}
