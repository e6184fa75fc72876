//! Follows a run's events and output. A watcher owns nothing, so it may leave at any moment.

use std::ops::ControlFlow;
use std::time::{Duration, Instant};

use super::{Caller, Result, Run, Service};
use crate::present;
use crate::process::{Cancel, wait_readable};
use crate::protocol::*;
use crate::runner::client::{ANY_RUN, ChangeSocket, Interest, Notice, SUSPENSION_CHECK_INTERVAL, Watch, WatchEvent};

const EVENTS_PER_READ: u32 = 1000;
/// How often to read the journal of a runner whose socket cannot be reached.
const POLL_INTERVAL: Duration = Duration::from_millis(50);

pub enum Notification {
    Event(Event),
    Output(Output),
    Changed(Changed),
}

/// How long to follow a run.
#[derive(Clone, Copy, PartialEq)]
pub enum Following {
    /// Only what has happened already is sent.
    Past,
    WhileRunning,
    /// The run is followed through later resumes too, until the caller cancels.
    Always,
}

/// What a listener does when the runner is suspended, and so may stay silent for ever.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum OnSuspension {
    Fail,
    KeepListening,
}

impl Service {
    pub fn events(&self, params: ReadEvents, _: &Caller) -> Result<Events> {
        let run = self.run(params.run.as_deref())?;
        Ok(Events { events: run.store.events(&run.id, params.after, u32::MAX)? })
    }

    pub fn subscribe(&self, params: Subscribe, caller: &Caller) -> Result<Subscription> {
        let run = self.run(params.run.as_deref())?;
        let id = run.id.clone();
        let after = params.after;
        let interest = interest_of(&params);
        let subscription =
            caller.subscribe(move |cancel, send| run.follow(after, Following::Always, interest, cancel, send))?;
        Ok(Subscription { run: Some(id), subscription })
    }

    pub fn watch(&self, _: NoParams, caller: &Caller) -> Result<Subscription> {
        let changes = ChangeSocket::bind(self.project()?.repo.common_dir(), ANY_RUN)?;
        let subscription = caller.subscribe(move |cancel, send| {
            while !cancel.is_cancelled() {
                if let Some(run) = changes.wait(cancel)? {
                    send(Notification::Changed(Changed { run }));
                }
            }
            Ok(())
        })?;
        Ok(Subscription { run: None, subscription })
    }

    pub fn unsubscribe(&self, params: Unsubscribe, caller: &Caller) -> Result<Nothing> {
        caller.subscriptions.end(params.subscription);
        Ok(Nothing {})
    }

    pub fn follow(&self, params: Subscribe, following: Following, send: &mut dyn FnMut(Notification)) -> Result<()> {
        let run = self.run(params.run.as_deref())?;
        run.follow(params.after, following, interest_of(&params), &Cancel::NEVER, send)
    }
}

fn interest_of(params: &Subscribe) -> Interest {
    if params.output { Interest::OutputToo } else { Interest::Journal }
}

impl Run {
    fn follow(
        &self,
        mut after: u64,
        following: Following,
        interest: Interest,
        cancel: &Cancel,
        send: &mut dyn FnMut(Notification),
    ) -> Result<()> {
        let changes = match following {
            Following::Past => return self.read_new_events(&mut after, |event| send(Notification::Event(event))),
            Following::WhileRunning => None,
            Following::Always => Some(ChangeSocket::bind(self.common_dir(), &self.id)?),
        };
        loop {
            let had_runner = self.listen(interest, cancel, None, OnSuspension::KeepListening, |notice| {
                match notice {
                    Notice::Output(output) => send(Notification::Output(output)),
                    Notice::Journal => self.read_new_events(&mut after, |event| send(Notification::Event(event)))?,
                }
                Ok(ControlFlow::Continue(()))
            })?;
            // The flag is read before the journal, so that a cancelled subscriber still gets all that happened before.
            let is_cancelled = cancel.is_cancelled();
            self.read_new_events(&mut after, |event| send(Notification::Event(event)))?;
            if is_cancelled {
                return Ok(());
            }
            let Some(changes) = &changes else { return Ok(()) };
            if had_runner {
                send(Notification::Changed(Changed { run: self.id.clone() }));
            }
            changes.wait(cancel)?;
        }
    }

    /// Passes on each event that follows `after`, and moves `after` to the last of them.
    pub(super) fn read_new_events(&self, after: &mut u64, mut on_event: impl FnMut(Event)) -> Result<()> {
        loop {
            let events = self.store.events(&self.id, *after, EVENTS_PER_READ)?;
            let Some(last) = events.last() else { return Ok(()) };
            *after = last.seq;
            for event in events {
                on_event(event);
            }
        }
    }

    /// Passes on the runner's notices until it exits or `on_notice` breaks. Returns whether there was a runner.
    pub(super) fn listen(
        &self,
        interest: Interest,
        cancel: &Cancel,
        deadline: Option<Instant>,
        on_suspension: OnSuspension,
        mut on_notice: impl FnMut(Notice) -> Result<ControlFlow<()>>,
    ) -> Result<bool> {
        let time_left = || deadline.map(|deadline| deadline.saturating_duration_since(Instant::now()));
        let mut watch: Option<Watch> = None;
        let mut had_runner = false;
        while !cancel.is_cancelled() && time_left() != Some(Duration::ZERO) {
            if watch.is_none() {
                if !self.liveness()?.is_alive() {
                    break;
                }
                had_runner = true;
                watch = Watch::open(self.common_dir(), &self.id, interest)?;
            }
            let event = match &mut watch {
                Some(watch) if on_suspension == OnSuspension::KeepListening => watch.next(cancel, time_left())?,
                Some(watch) => {
                    let timeout = time_left().unwrap_or(Duration::MAX).min(SUSPENSION_CHECK_INTERVAL);
                    watch.next(cancel, Some(timeout))?
                }
                // The runner is about to exit, or its socket is beyond this process's sandbox.
                None => {
                    wait_readable([cancel.fd()], Some(POLL_INTERVAL))?;
                    WatchEvent::Notice(Notice::Journal)
                }
            };
            match event {
                WatchEvent::Notice(notice) => {
                    if on_notice(notice)?.is_break() {
                        break;
                    }
                }
                WatchEvent::TimedOut => {
                    if on_suspension == OnSuspension::Fail && self.liveness()?.suspended_pid().is_some() {
                        return Err(present::runner_suspended(&self.id));
                    }
                }
                WatchEvent::RunnerGone => watch = None,
            }
        }
        Ok(had_runner)
    }
}
