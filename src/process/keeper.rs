//! The keeper's side. Its stdin is the socket to the runner, for which it keeps one command after another.

use std::io::{self, Write};
use std::os::fd::{AsFd, OwnedFd};
use std::os::unix::net::UnixStream;
use std::os::unix::process::CommandExt;
use std::process::{ChildStdin, Command, Stdio};
use std::sync::mpsc::{self, Receiver, Sender};
use std::thread;
use std::time::{Duration, Instant};

use rustix::process::{WaitOptions, wait};
use signal_hook::consts::{SIGCHLD, SIGHUP, SIGINT, SIGTERM};
use signal_hook::iterator::Signals;

use super::family::{Family, Identity, MARK};
use super::orders::{Brief, Order, Orders, Report};
use super::{Exit, Leftovers, platform};

pub const SUBCOMMAND: &str = "__keep";
/// Time for a pipeline's last stages to flush before they count as leftovers.
const SETTLING: Duration = Duration::from_millis(100);

enum News {
    Order(Order, Vec<u8>, Vec<OwnedFd>),
    ChildEnded,
    /// The runner is gone, or this keeper was asked to die. It first ends what it keeps.
    Dismissed,
}

struct Keeper {
    news: Receiver<News>,
    sees_all_descendants: bool,
    is_dismissed: bool,
}

pub fn keep() -> io::Result<()> {
    // Out of the terminal's reach: Ctrl-C is for the runner to act on.
    rustix::process::setsid()?;
    let mut socket = UnixStream::from(io::stdin().as_fd().try_clone_to_owned()?);
    let mut keeper = Keeper {
        news: listen(socket.try_clone()?)?,
        sees_all_descendants: platform::adopt_orphans(),
        is_dismissed: false,
    };
    while !keeper.is_dismissed {
        // Any other order came too late for the last command.
        if let Some(News::Order(Order::Begin(brief), _, streams)) = keeper.next(Duration::MAX) {
            let (exit, leftovers) = keeper.supervise(&brief, streams)?;
            // What was spared must not be ended along with a later command.
            keeper.is_dismissed |= reap(None).has_children;
            socket.write_all(&serde_json::to_vec(&Report { exit, leftovers, is_free: !keeper.is_dismissed })?)?;
        }
    }
    Ok(())
}

fn listen(socket: UnixStream) -> io::Result<Receiver<News>> {
    let ((sender, news), mut signals) = (mpsc::channel(), Signals::new([SIGCHLD, SIGTERM, SIGHUP, SIGINT])?);
    let (signalled, mut orders) = (sender.clone(), Orders::new(socket));
    let meaning = |signal| if signal == SIGCHLD { News::ChildEnded } else { News::Dismissed };
    thread::spawn(move || signals.forever().all(|signal| signalled.send(meaning(signal)).is_ok()));
    thread::spawn(move || {
        while orders.next().is_ok_and(|(order, bytes, fds)| sender.send(News::Order(order, bytes, fds)).is_ok()) {}
        sender.send(News::Dismissed).is_ok()
    });
    Ok(news)
}

impl Keeper {
    fn next(&mut self, timeout: Duration) -> Option<News> {
        self.news.recv_timeout(timeout).ok().inspect(|news| self.is_dismissed |= matches!(news, News::Dismissed))
    }

    /// How the command ended, and what it left behind.
    fn supervise(&mut self, brief: &Brief, streams: Vec<OwnedFd>) -> io::Result<(Exit, Vec<String>)> {
        let [stdout, stderr] = streams.try_into().map_err(|_| io::Error::other("the command's pipes were lost"))?;
        let spawned = (Command::new(&brief.program).args(&brief.arguments).current_dir(&brief.folder))
            .env("PWD", &brief.folder)
            .envs(brief.environment.iter().cloned())
            .env(MARK, &brief.mark)
            .stdin(Stdio::piped())
            .stdout(stdout)
            .stderr(stderr)
            .process_group(0)
            .spawn();
        let mut child = match spawned {
            Ok(child) => child,
            Err(error) => return Ok((Exit::NotStarted(error.to_string()), Vec::new())),
        };
        if let Some((roll, identity)) = brief.roll.as_ref().and_then(|roll| Some((roll, Identity::of(child.id())?))) {
            // On a full disk the mark alone has to do.
            let _ = identity.enrol(roll);
        }
        let exit = self.attend(child.id(), Feeder { stdin: child.stdin.take(), queue: None });
        if exit != Exit::Cancelled
            && (brief.leftovers == Leftovers::Spare || self.settles() && self.sees_all_descendants)
        {
            return Ok((exit, Vec::new()));
        }
        let found = Family::new(Identity::of(std::process::id()), &brief.mark)
            .end(|pause| !matches!(self.next(pause), Some(News::Order(Order::Hurry, ..))))?;
        Ok(if exit == Exit::Cancelled { (exit, Vec::new()) } else { (exit, found) })
    }

    fn attend(&mut self, command: u32, mut feeder: Feeder) -> Exit {
        loop {
            match self.next(Duration::MAX) {
                Some(News::Order(Order::Input(_), bytes, _)) => feeder.feed(bytes),
                Some(News::Order(Order::CloseInput, ..)) => feeder = Feeder::default(),
                Some(News::ChildEnded) => match reap(Some(command)).exit {
                    Some(exit) => return exit,
                    None => continue,
                },
                _ => return Exit::Cancelled,
            }
        }
    }

    /// Whether every child is gone after a moment.
    fn settles(&mut self) -> bool {
        let deadline = Instant::now() + SETTLING;
        while reap(None).has_children {
            if self.next(deadline.saturating_duration_since(Instant::now())).is_none() {
                return false;
            }
        }
        true
    }
}

/// The command need not read its input, so writing it must hold nothing else up.
#[derive(Default)]
struct Feeder {
    stdin: Option<ChildStdin>,
    queue: Option<Sender<Vec<u8>>>,
}

impl Feeder {
    fn feed(&mut self, bytes: Vec<u8>) {
        if let Some(mut stdin) = self.stdin.take_if(|_| !bytes.is_empty()) {
            let (queue, input) = mpsc::channel::<Vec<u8>>();
            thread::spawn(move || input.iter().try_for_each(|bytes| stdin.write_all(&bytes)));
            self.queue = Some(queue);
        }
        self.queue.take_if(|queue| queue.send(bytes).is_err());
    }
}

struct Reaped {
    /// That of the command, if it was among them.
    exit: Option<Exit>,
    has_children: bool,
}

fn reap(command: Option<u32>) -> Reaped {
    let mut exit = None;
    loop {
        match wait(WaitOptions::NOHANG) {
            Ok(Some((pid, status))) if Some(pid.as_raw_pid() as u32) == command => {
                let signal = status.terminating_signal().map(Exit::Signal);
                exit = signal.or(Some(Exit::Code(status.exit_status().unwrap_or(-1))));
            }
            Ok(Some(_)) | Err(rustix::io::Errno::INTR) => {}
            other => return Reaped { exit, has_children: other.is_ok() },
        }
    }
}
