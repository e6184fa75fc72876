//! The runner's side: starts a keeper, reads the command's output, and owns its deadlines.

use std::io::{self, PipeReader, Read};
use std::os::fd::AsFd;
use std::os::unix::net::UnixStream;
use std::time::{Duration, Instant};

use super::family::{self, Family};
use super::orders::{Brief, Order, Report};
use super::staff::Hire;
use super::{Activity, Cancel, Channel, Ended, Exit, Input, Leftovers, Partner, Process, wait_readable};

/// How long a program may stay alive after it has given its result.
const LINGER: Duration = Duration::from_secs(5);
/// More than the pipes hold, yet an end to the output of a helper that was spared.
const LAST_READS: usize = 64;

pub fn run(process: Process, cancel: &Cancel, partner: &mut dyn Partner) -> io::Result<Ended> {
    tracing::debug!("running {:?} in {}", process.program, process.folder.display());
    if cancel.is_cancelled() {
        return Ok(Ended { exit: Exit::Cancelled, leftovers: Vec::new() });
    }
    let (keeper, stdout, stderr) = (Hire::new()?, io::pipe()?, io::pipe()?);
    let mark = family::new_mark(process.roll.as_deref());
    let brief = Brief {
        program: process.program.clone(),
        arguments: process.arguments.clone(),
        folder: process.folder.clone().into(),
        environment: process.environment.clone(),
        mark: mark.clone(),
        leftovers: process.leftovers,
        // Git keeps its environment, so its mark is enough to find it by.
        roll: process.roll.clone().filter(|_| process.leftovers == Leftovers::End),
    };
    Order::Begin(brief).send(&keeper.socket, &[], &[stdout.1.as_fd(), stderr.1.as_fd()])?;
    drop((stdout.1, stderr.1));

    let stream = |channel, pipe| Stream { channel, pipe: Some(pipe), held: Vec::new() };
    let streams = [stream(Channel::Stdout, stdout.0), stream(Channel::Stderr, stderr.0)];
    let (buffer, clock) = (vec![0; 64 << 10], Clock::new(&process));
    match (Watch { process: &process, socket: &keeper.socket, streams, partner, buffer, clock }).run(cancel) {
        Ok(Report { exit, leftovers, is_free }) => {
            is_free.then(|| keeper.release());
            Ok(Ended { exit, leftovers })
        }
        Err(error) => {
            drop(keeper);
            Family::new([], &mark).end_patiently().and(Err(error))
        }
    }
}

struct Watch<'a> {
    process: &'a Process,
    socket: &'a UnixStream,
    streams: [Stream; 2],
    partner: &'a mut dyn Partner,
    buffer: Vec<u8>,
    clock: Clock,
}

struct Stream {
    channel: Channel,
    pipe: Option<PipeReader>,
    /// What may be the start of a secret.
    held: Vec<u8>,
}

impl Watch<'_> {
    fn run(mut self, cancel: &Cancel) -> io::Result<Report> {
        let verdict = self.attend(cancel)?;
        let mut reports = serde_json::Deserializer::from_reader(io::BufReader::new(self.socket)).into_iter::<Report>();
        let report = reports.next().and_then(Result::ok).ok_or_else(|| {
            io::Error::other(format!(
                "the process that supervised `{}` was killed",
                self.process.program.to_string_lossy()
            ))
        })?;
        // The exit is what counts: a process that was spared may hold the pipes open for ever.
        for _ in 0..LAST_READS {
            match wait_readable([self.fd(0), self.fd(1)], Some(Duration::ZERO))? {
                [false, false] => break,
                ready => self.read(ready)?,
            }
        }
        self.streams.iter().for_each(|stream| self.partner.hear(stream.channel, &stream.held));
        Ok(Report { exit: verdict.filter(|_| report.exit == Exit::Cancelled).unwrap_or(report.exit), ..report })
    }

    /// Runs until the keeper reports. Gives the reason, if the keeper was told to stop the command.
    fn attend(&mut self, cancel: &Cancel) -> io::Result<Option<Exit>> {
        let (mut verdict, mut hurried) = (None, false);
        loop {
            for input in self.partner.take_input() {
                match input {
                    Input::Bytes(bytes) => self.send(&Order::Input(bytes.len()), &bytes),
                    Input::Close => self.send(&Order::CloseInput, &[]),
                }
            }
            let signal = if verdict.is_none() { cancel.fd() } else { cancel.hurry_fd().filter(|_| !hurried) };
            let slice = verdict.is_none().then(|| self.clock.slice());
            let fds = [self.fd(0), self.fd(1), Some(self.socket.as_fd()), signal, self.partner.bell()];
            let [out, err, reported, signalled, rung] = wait_readable(fds, slice)?;
            self.clock.charge(slice.unwrap_or_default());
            self.read([out, err])?;
            if rung {
                self.partner.answer_bell();
            }
            if out || err || rung {
                self.clock.heard(self.partner.activity());
            }
            if reported {
                return Ok(verdict);
            } else if verdict.is_none() {
                verdict = signalled.then_some(Exit::Cancelled).or_else(|| self.clock.verdict());
                verdict.iter().for_each(|_| self.send(&Order::Stop, &[]));
            } else if signalled {
                hurried = true;
                self.send(&Order::Hurry, &[]);
            }
        }
    }

    /// A keeper that is gone needs no order, and its report or the lack of one tells why.
    fn send(&self, order: &Order, payload: &[u8]) {
        let _ = order.send(self.socket, payload, &[]);
    }

    fn fd(&self, index: usize) -> Option<std::os::fd::BorrowedFd<'_>> {
        self.streams[index].pipe.as_ref().map(AsFd::as_fd)
    }

    fn read(&mut self, ready: [bool; 2]) -> io::Result<()> {
        for (stream, ready) in self.streams.iter_mut().zip(ready) {
            let Some(pipe) = stream.pipe.as_mut().filter(|_| ready) else { continue };
            match (pipe.read(&mut self.buffer)?, &self.process.secrets) {
                (0, _) => stream.pipe = None,
                (length, None) => self.partner.hear(stream.channel, &self.buffer[..length]),
                (length, Some(secrets)) => {
                    self.partner.hear(stream.channel, &secrets.mask_stream(&mut stream.held, &self.buffer[..length]))
                }
            }
        }
        Ok(())
    }
}

/// Counts time in slices and never charges more than a slice for one, so that a suspended machine times nothing out.
struct Clock {
    timeout: Duration,
    idle_timeout: Option<Duration>,
    activity: Activity,
    total: Duration,
    silent: Duration,
    last: Instant,
}

impl Clock {
    fn new(process: &Process) -> Self {
        let (timeout, idle_timeout) = (process.timeout, process.idle_timeout);
        Self {
            timeout,
            idle_timeout,
            activity: Activity::Talking,
            total: Duration::ZERO,
            silent: Duration::ZERO,
            last: Instant::now(),
        }
    }

    fn silence_limit(&self) -> Option<Duration> {
        match self.activity {
            Activity::Talking => self.idle_timeout,
            Activity::Busy => None,
            Activity::Concluded => Some(LINGER),
            Activity::Unwanted => Some(Duration::ZERO),
        }
    }

    fn slice(&self) -> Duration {
        self.silence_limit().map_or(self.timeout, |limit| limit.min(self.timeout)) / 16
    }

    fn charge(&mut self, slice: Duration) {
        let elapsed = std::mem::replace(&mut self.last, Instant::now()).elapsed().min(slice);
        self.total += elapsed;
        self.silent += elapsed;
    }

    fn heard(&mut self, activity: Activity) {
        // Chatter after the result earns no more time.
        if (self.activity, activity) != (Activity::Concluded, Activity::Concluded) {
            (self.activity, self.silent) = (activity, Duration::ZERO);
        }
    }

    fn verdict(&self) -> Option<Exit> {
        match self.silence_limit().filter(|&limit| self.silent >= limit) {
            Some(limit) if self.activity == Activity::Talking => Some(Exit::Idle(limit)),
            Some(_) => Some(Exit::Lingered),
            None => (self.total >= self.timeout).then_some(Exit::TimedOut(self.timeout)),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn clock() -> Clock {
        let process = Process::new("agent", "/".as_ref(), Duration::from_secs(3600));
        Clock::new(&Process { idle_timeout: Some(Duration::from_secs(16)), ..process })
    }

    fn pass(clock: &mut Clock, slices: u32) {
        for _ in 0..slices {
            clock.last -= clock.slice();
            clock.charge(clock.slice());
        }
    }

    #[test]
    fn a_suspended_machine_is_not_an_idle_agent() {
        let mut clock = clock();
        clock.last -= Duration::from_secs(30);
        clock.charge(clock.slice());
        assert_eq!(clock.verdict(), None);
        pass(&mut clock, 15);
        assert_eq!(clock.verdict(), Some(Exit::Idle(Duration::from_secs(16))));
    }
}
