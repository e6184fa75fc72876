//! The supervisor process, which runs one command after another for the runner and ends each one's process tree.
//!
//! The supervisor's stdin is its socket to the runner.

use std::io::{self, Write};
use std::os::fd::{AsFd, OwnedFd};
use std::os::unix::net::UnixStream;
use std::os::unix::process::CommandExt;
use std::process::{Child, ChildStdin, Command, Stdio};
use std::sync::mpsc::{self, Receiver, Sender};
use std::thread;
use std::time::{Duration, Instant};

use rustix::process::{WaitOptions, wait};
use signal_hook::consts::{SIGCHLD, SIGHUP, SIGINT, SIGTERM};
use signal_hook::iterator::Signals;

use super::message::{ExitReport, Received, Request, RequestReader, SpawnSpec};
use super::tree::{ProcessId, ProcessTree, TAG_VARIABLE};
use super::{Ended, Exit, Leftovers, platform};

pub const SUBCOMMAND: &str = "__supervise";
pub(super) const USER_NAMESPACE_OPTION: &str = "--user-namespace";
/// The last stages of a pipeline get this long to flush before they count as leftovers.
const FLUSH_TIMEOUT: Duration = Duration::from_millis(100);

enum Event {
    Request(Received),
    ChildExited,
    /// The runner is gone, or a signal asked the supervisor to exit. The supervisor first ends its command.
    Shutdown,
}

struct Supervisor {
    events: Receiver<Event>,
    /// Orphaned descendants become the supervisor's children, so having no children means having no descendants.
    is_subreaper: bool,
    should_exit: bool,
}

pub fn main() -> io::Result<()> {
    // A new session is out of the terminal's reach, which leaves Ctrl-C for the runner to act on.
    rustix::process::setsid()?;
    if std::env::args_os().any(|argument| argument == USER_NAMESPACE_OPTION) {
        crate::sandbox::enter_user_namespace()?;
    }
    let mut socket = UnixStream::from(io::stdin().as_fd().try_clone_to_owned()?);
    let events = listen(socket.try_clone()?)?;
    let mut supervisor = Supervisor { events, is_subreaper: platform::become_subreaper(), should_exit: false };
    while !supervisor.should_exit {
        let event = supervisor.next_event(Duration::MAX);
        // Any other request was meant for the last command, and came too late.
        let Some(Event::Request(Received { request: Request::Spawn(spec), pipes, .. })) = event else { continue };
        let Ended { exit, leftovers } = supervisor.supervise(&spec, pipes)?;
        // A process that was spared must not be ended along with a later command.
        if reap(None).has_children {
            supervisor.should_exit = true;
        }
        let report = ExitReport { exit, leftovers, is_reusable: !supervisor.should_exit };
        socket.write_all(&serde_json::to_vec(&report)?)?;
    }
    Ok(())
}

/// Merges signals and the runner's requests into one channel.
fn listen(socket: UnixStream) -> io::Result<Receiver<Event>> {
    let (sender, events) = mpsc::channel();
    let signals = Signals::new([SIGCHLD, SIGTERM, SIGHUP, SIGINT])?;
    let signal_sender = sender.clone();
    thread::spawn(move || forward_signals(signals, signal_sender));
    thread::spawn(move || forward_requests(socket, sender));
    Ok(events)
}

fn forward_signals(mut signals: Signals, sender: Sender<Event>) {
    for signal in signals.forever() {
        let event = if signal == SIGCHLD { Event::ChildExited } else { Event::Shutdown };
        if sender.send(event).is_err() {
            break;
        }
    }
}

fn forward_requests(socket: UnixStream, sender: Sender<Event>) {
    let mut requests = RequestReader::new(socket);
    while let Ok(received) = requests.receive() {
        if sender.send(Event::Request(received)).is_err() {
            break;
        }
    }
    let _ = sender.send(Event::Shutdown);
}

impl Supervisor {
    /// Returns `None` on a timeout.
    fn next_event(&mut self, timeout: Duration) -> Option<Event> {
        let event = self.events.recv_timeout(timeout).ok()?;
        if matches!(event, Event::Shutdown) {
            self.should_exit = true;
        }
        Some(event)
    }

    /// Runs one command, and then ends whatever is left of its process tree.
    fn supervise(&mut self, spec: &SpawnSpec, pipes: Vec<OwnedFd>) -> io::Result<Ended> {
        let [stdout, stderr] = pipes.try_into().map_err(|_| io::Error::other("the command's pipes were lost"))?;
        let mut child = match spawn(spec, stdout, stderr) {
            Ok(child) => child,
            Err(error) => return Ok(Ended { exit: Exit::NotStarted(error.to_string()), leftovers: Vec::new() }),
        };
        if let Some(pid_file) = &spec.pid_file
            && let Some(id) = ProcessId::of(child.id())
        {
            // On a full disk, the tag alone has to identify the process.
            let _ = id.append_to(pid_file);
        }
        let stdin = StdinWriter { stdin: child.stdin.take(), queue: None };
        let exit = self.wait_for_exit(child.id(), stdin);
        if exit == Exit::Cancelled {
            self.end_tree(spec, child.id())?;
            return Ok(Ended { exit, leftovers: Vec::new() });
        }
        if spec.leftovers == Leftovers::Spare {
            return Ok(Ended { exit, leftovers: Vec::new() });
        }
        let is_tree_gone = self.wait_for_children() && self.is_subreaper;
        let leftovers = if is_tree_gone { Vec::new() } else { self.end_tree(spec, child.id())? };
        Ok(Ended { exit, leftovers })
    }

    /// Passes input to the command until the command exits or is to be stopped.
    fn wait_for_exit(&mut self, command_pid: u32, mut stdin: StdinWriter) -> Exit {
        loop {
            match self.next_event(Duration::MAX) {
                Some(Event::Request(Received { request: Request::Input(_), payload, .. })) => stdin.write(payload),
                Some(Event::Request(Received { request: Request::CloseInput, .. })) => stdin.close(),
                Some(Event::ChildExited) => {
                    let reaped = reap(Some(command_pid));
                    if let Some(exit) = reaped.command_exit {
                        return exit;
                    }
                }
                _ => return Exit::Cancelled,
            }
        }
    }

    /// Returns whether every child exits within [`FLUSH_TIMEOUT`].
    fn wait_for_children(&mut self) -> bool {
        let deadline = Instant::now() + FLUSH_TIMEOUT;
        while reap(None).has_children {
            let remaining = deadline.saturating_duration_since(Instant::now());
            if self.next_event(remaining).is_none() {
                return false;
            }
        }
        true
    }

    /// Returns the names of the processes that were ended. A `Kill` request cuts their grace period short.
    fn end_tree(&mut self, spec: &SpawnSpec, group: u32) -> io::Result<Vec<String>> {
        let tree = ProcessTree::new(ProcessId::of(std::process::id()), &spec.tag).with_group(group);
        tree.end_with(|pause| {
            let event = self.next_event(pause);
            !matches!(event, Some(Event::Request(Received { request: Request::Kill, .. })))
        })
    }
}

fn spawn(spec: &SpawnSpec, stdout: OwnedFd, stderr: OwnedFd) -> io::Result<Child> {
    let configure = |command: &mut Command| {
        command
            .args(&spec.arguments)
            .current_dir(&spec.folder)
            .env("PWD", &spec.folder)
            .envs(spec.environment.iter().cloned())
            .env(TAG_VARIABLE, &spec.tag)
            .stdin(Stdio::piped())
            .stdout(stdout)
            .stderr(stderr)
            .process_group(0);
    };
    if let Some(confinement) = &spec.confinement {
        return confinement.spawn(&spec.program, configure);
    }
    let mut command = Command::new(&spec.program);
    configure(&mut command);
    command.spawn()
}

/// Writes a command's stdin on a separate thread, because the command may never read it.
struct StdinWriter {
    /// The pipe stays here until the first input starts the thread.
    stdin: Option<ChildStdin>,
    queue: Option<Sender<Vec<u8>>>,
}

impl StdinWriter {
    fn write(&mut self, bytes: Vec<u8>) {
        if !bytes.is_empty()
            && let Some(mut stdin) = self.stdin.take()
        {
            let (queue, input) = mpsc::channel::<Vec<u8>>();
            thread::spawn(move || input.iter().try_for_each(|bytes| stdin.write_all(&bytes)));
            self.queue = Some(queue);
        }
        let Some(queue) = &self.queue else { return };
        if queue.send(bytes).is_err() {
            self.queue = None;
        }
    }

    /// Closes the pipe once the queued input has been written.
    fn close(&mut self) {
        self.stdin = None;
        self.queue = None;
    }
}

struct Reaped {
    /// How the command exited, if it was among the reaped children.
    command_exit: Option<Exit>,
    has_children: bool,
}

/// Collects every child that has exited, without blocking.
fn reap(command_pid: Option<u32>) -> Reaped {
    let mut command_exit = None;
    loop {
        match wait(WaitOptions::NOHANG) {
            Ok(Some((pid, status))) if Some(pid.as_raw_pid() as u32) == command_pid => {
                command_exit = match status.terminating_signal() {
                    Some(signal) => Some(Exit::Signal(signal)),
                    None => Some(Exit::Code(status.exit_status().unwrap_or(-1))),
                };
            }
            Ok(Some(_)) | Err(rustix::io::Errno::INTR) => {}
            Ok(None) => return Reaped { command_exit, has_children: true },
            Err(_) => return Reaped { command_exit, has_children: false },
        }
    }
}
