//! The runner's side of a command: hands it to a supervisor, relays its input and output, and enforces its timeouts.

use std::io::{self, PipeReader, Read};
use std::os::fd::{AsFd, BorrowedFd};
use std::os::unix::net::UnixStream;
use std::time::{Duration, Instant};

use super::message::{ExitReport, Request, SpawnSpec};
use super::pool::{SupervisorHandle, UserNamespace};
use super::tree::{self, ProcessTree};
use super::{Activity, Cancel, Channel, Ended, Exit, Input, IoHandler, Leftovers, Process, wait_readable};
use crate::sandbox::Confinement;

/// How long a program may stay alive after it has given its result.
const LINGER_TIMEOUT: Duration = Duration::from_secs(5);
/// This many reads after the exit empty the pipes, yet put an end to the output of a process that was spared.
const MAX_FINAL_READS: usize = 64;
const BUFFER_BYTES: usize = 64 << 10;
const SLICES_PER_TIMEOUT: u32 = 16;

pub fn run(process: Process, cancel: &Cancel, handler: &mut dyn IoHandler) -> io::Result<Ended> {
    tracing::debug!("running {:?} in {}", process.program, process.folder.display());
    if cancel.is_cancelled() {
        return Ok(Ended { exit: Exit::Cancelled, leftovers: Vec::new() });
    }
    let needs_namespace = process.confinement.as_ref().is_some_and(Confinement::needs_user_namespace);
    let supervisor =
        SupervisorHandle::acquire(if needs_namespace { UserNamespace::Own } else { UserNamespace::Inherited })?;
    let tag = tree::new_tag(process.pid_file.as_deref());
    let streams = spawn(&supervisor.socket, &process, &tag)?;
    let monitor = Monitor {
        process: &process,
        socket: &supervisor.socket,
        streams,
        handler,
        buffer: vec![0; BUFFER_BYTES],
        clock: Clock::new(&process),
    };
    match monitor.run(cancel) {
        Ok(ExitReport { exit, leftovers, is_reusable }) => {
            if is_reusable {
                supervisor.release();
            }
            Ok(Ended { exit, leftovers })
        }
        Err(error) => {
            // The supervisor may have been killed before it could end the tree.
            drop(supervisor);
            ProcessTree::new([], &tag).end()?;
            Err(error)
        }
    }
}

/// Asks the supervisor to start the command. Returns the command's stdout and stderr.
fn spawn(socket: &UnixStream, process: &Process, tag: &str) -> io::Result<[Stream; 2]> {
    let (stdout_reader, stdout_writer) = io::pipe()?;
    let (stderr_reader, stderr_writer) = io::pipe()?;
    let pid_file = match process.leftovers {
        Leftovers::End => process.pid_file.clone(),
        // Git keeps its environment, so its tag is enough to find it by.
        Leftovers::Spare => None,
    };
    let spec = SpawnSpec {
        program: process.program.clone(),
        arguments: process.arguments.clone(),
        folder: process.folder.clone().into(),
        environment: process.environment.clone(),
        tag: tag.to_owned(),
        leftovers: process.leftovers,
        pid_file,
        confinement: process.confinement.clone(),
    };
    Request::Spawn(Box::new(spec)).send(socket, &[], &[stdout_writer.as_fd(), stderr_writer.as_fd()])?;
    Ok([Stream::new(Channel::Stdout, stdout_reader), Stream::new(Channel::Stderr, stderr_reader)])
}

struct Stream {
    channel: Channel,
    /// The pipe is dropped at the end of the output.
    pipe: Option<PipeReader>,
    /// Output that is held back because it may be the start of a secret.
    held: Vec<u8>,
}

impl Stream {
    fn new(channel: Channel, pipe: PipeReader) -> Self {
        Self { channel, pipe: Some(pipe), held: Vec::new() }
    }
}

struct Monitor<'a> {
    process: &'a Process,
    socket: &'a UnixStream,
    streams: [Stream; 2],
    handler: &'a mut dyn IoHandler,
    buffer: Vec<u8>,
    clock: Clock,
}

impl Monitor<'_> {
    fn run(mut self, cancel: &Cancel) -> io::Result<ExitReport> {
        let stop_reason = self.relay_until_exit(cancel)?;
        let mut report = self.read_report()?;
        self.drain_output()?;
        // The supervisor knows only that it was told to stop the command, and not why.
        if report.exit == Exit::Cancelled
            && let Some(reason) = stop_reason
        {
            report.exit = reason;
        }
        Ok(report)
    }

    /// Runs until the supervisor reports. Returns the reason, if the supervisor was told to stop the command.
    fn relay_until_exit(&mut self, cancel: &Cancel) -> io::Result<Option<Exit>> {
        let mut stop_reason: Option<Exit> = None;
        let mut is_kill_sent = false;
        loop {
            self.send_input();

            let is_stopping = stop_reason.is_some();
            let cancel_fd = if !is_stopping {
                cancel.fd()
            } else if !is_kill_sent {
                cancel.kill_fd()
            } else {
                None
            };
            let slice = if is_stopping { None } else { Some(self.clock.slice()) };
            let fds = [self.fd(0), self.fd(1), Some(self.socket.as_fd()), cancel_fd, self.handler.wake_fd()];
            let [has_stdout, has_stderr, has_report, is_cancelled, is_woken] = wait_readable(fds, slice)?;

            self.clock.advance(slice.unwrap_or_default());
            self.read_output([has_stdout, has_stderr])?;
            if is_woken {
                self.handler.on_wake();
            }
            if has_stdout || has_stderr || is_woken {
                self.clock.record_activity(self.handler.activity());
            }

            if has_report {
                return Ok(stop_reason);
            }
            if !is_stopping {
                stop_reason = if is_cancelled { Some(Exit::Cancelled) } else { self.clock.expired() };
                if stop_reason.is_some() {
                    self.send(&Request::Stop, &[]);
                }
            } else if is_cancelled {
                is_kill_sent = true;
                self.send(&Request::Kill, &[]);
            }
        }
    }

    fn send_input(&mut self) {
        for input in self.handler.take_input() {
            match input {
                Input::Bytes(bytes) => self.send(&Request::Input(bytes.len()), &bytes),
                Input::Close => self.send(&Request::CloseInput, &[]),
            }
        }
    }

    /// Ignores errors, because the report, or the lack of one, tells why a supervisor is gone.
    fn send(&self, request: &Request, payload: &[u8]) {
        let _ = request.send(self.socket, payload, &[]);
    }

    fn read_report(&self) -> io::Result<ExitReport> {
        let reader = io::BufReader::new(self.socket);
        let mut reports = serde_json::Deserializer::from_reader(reader).into_iter::<ExitReport>();
        let Some(Ok(report)) = reports.next() else {
            let program = self.process.program.to_string_lossy();
            return Err(io::Error::other(format!("the process that supervised `{program}` was killed")));
        };
        Ok(report)
    }

    /// Reads what the pipes hold, without waiting for their end: a spared process may keep them open for ever.
    fn drain_output(&mut self) -> io::Result<()> {
        for _ in 0..MAX_FINAL_READS {
            let ready = wait_readable([self.fd(0), self.fd(1)], Some(Duration::ZERO))?;
            if ready == [false, false] {
                break;
            }
            self.read_output(ready)?;
        }
        if let Some(secrets) = &self.process.secrets {
            for stream in &self.streams {
                self.handler.on_output(stream.channel, &secrets.mask_bytes(&stream.held));
            }
        }
        Ok(())
    }

    fn fd(&self, stream_index: usize) -> Option<BorrowedFd<'_>> {
        self.streams[stream_index].pipe.as_ref().map(AsFd::as_fd)
    }

    /// Reads once from each stream that is ready, and passes the masked bytes to the handler.
    fn read_output(&mut self, ready: [bool; 2]) -> io::Result<()> {
        for (stream, is_ready) in self.streams.iter_mut().zip(ready) {
            if !is_ready {
                continue;
            }
            let Some(pipe) = &mut stream.pipe else { continue };
            let length = pipe.read(&mut self.buffer)?;
            let bytes = &self.buffer[..length];
            if bytes.is_empty() {
                stream.pipe = None;
            } else if let Some(secrets) = &self.process.secrets {
                let masked = secrets.mask_stream(&mut stream.held, bytes);
                self.handler.on_output(stream.channel, &masked);
            } else {
                self.handler.on_output(stream.channel, bytes);
            }
        }
        Ok(())
    }
}

/// Tracks a command's timeouts. Each wait counts as one slice at most, so a suspended machine times nothing out.
struct Clock {
    timeout: Duration,
    idle_timeout: Option<Duration>,
    activity: Activity,
    total: Duration,
    silence: Duration,
    last_tick: Instant,
}

impl Clock {
    fn new(process: &Process) -> Self {
        Self {
            timeout: process.timeout,
            idle_timeout: process.idle_timeout,
            activity: Activity::Working,
            total: Duration::ZERO,
            silence: Duration::ZERO,
            last_tick: Instant::now(),
        }
    }

    fn silence_limit(&self) -> Option<Duration> {
        match self.activity {
            Activity::Working => self.idle_timeout,
            Activity::InToolCall => None,
            Activity::Finished => Some(LINGER_TIMEOUT),
            Activity::Abandoned => Some(Duration::ZERO),
        }
    }

    /// Returns how long the next wait may take.
    fn slice(&self) -> Duration {
        let shortest_limit = match self.silence_limit() {
            Some(limit) => limit.min(self.timeout),
            None => self.timeout,
        };
        shortest_limit / SLICES_PER_TIMEOUT
    }

    /// Counts the time since the last call, up to `slice`.
    fn advance(&mut self, slice: Duration) {
        let elapsed = self.last_tick.elapsed().min(slice);
        self.last_tick = Instant::now();
        self.total += elapsed;
        self.silence += elapsed;
    }

    fn record_activity(&mut self, activity: Activity) {
        // Output after the result earns no more time.
        if self.activity == Activity::Finished && activity == Activity::Finished {
            return;
        }
        self.activity = activity;
        self.silence = Duration::ZERO;
    }

    /// Returns the exit for the limit that has run out, if one has.
    fn expired(&self) -> Option<Exit> {
        if let Some(limit) = self.silence_limit()
            && self.silence >= limit
        {
            let exit = if self.activity == Activity::Working { Exit::Idle(limit) } else { Exit::Lingered };
            return Some(exit);
        }
        if self.total >= self.timeout {
            return Some(Exit::TimedOut(self.timeout));
        }
        None
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn clock() -> Clock {
        let process = Process::new("agent", "/".as_ref(), Duration::from_secs(3600));
        Clock::new(&Process { idle_timeout: Some(Duration::from_secs(16)), ..process })
    }

    fn wait_slices(clock: &mut Clock, slices: u32) {
        for _ in 0..slices {
            clock.last_tick -= clock.slice();
            clock.advance(clock.slice());
        }
    }

    #[test]
    fn a_suspended_machine_is_not_an_idle_agent() {
        let mut clock = clock();
        clock.last_tick -= Duration::from_secs(30);
        clock.advance(clock.slice());
        assert_eq!(clock.expired(), None);
        wait_slices(&mut clock, 15);
        assert_eq!(clock.expired(), Some(Exit::Idle(Duration::from_secs(16))));
    }
}
