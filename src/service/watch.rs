//! Waits for a run, and follows its events. Watching owns nothing: a watcher may leave at any moment.

use std::ops::ControlFlow;
use std::time::{Duration, Instant};

use super::{Caller, Result, Run, Service};
use crate::engine::State;
use crate::process::{Cancel, wait_readable};
use crate::protocol::*;
use crate::runner::Liveness;
use crate::runner::client::{ANY_RUN, ChangeSocket, Interest, Notice, Watch, WatchEvent};

const PAGE: u32 = 1000;
const RETRY: Duration = Duration::from_millis(50);

pub enum Notification {
    Event(Event),
    Output(Output),
    Changed(Changed),
}

/// How long to follow a run.
#[derive(Clone, Copy, PartialEq)]
pub enum Following {
    /// Only what has happened already.
    Past,
    WhileRunning,
    /// Through later resumes too, until cancelled.
    Always,
}

impl Service {
    pub fn wait(&self, params: WaitForRun, caller: &Caller) -> Result<Status> {
        let run = self.run(params.run.as_deref())?;
        let deadline = params.timeout_ms.and_then(|limit| Instant::now().checked_add(Duration::from_millis(limit)));
        match params.until {
            Until::Over => run.wait_for_exit(&caller.cancel, deadline)?,
            Until::Decision => {
                let has_news = |event: &Event| event.calls_for_a_person() || event.kind == "task.failed";
                run.wait_for(params.after, has_news, State::needs_a_decision, &caller.cancel, deadline)?
            }
        }
        run.status()
    }

    pub fn events(&self, params: ReadEvents, _: &Caller) -> Result<Events> {
        let run = self.run(params.run.as_deref())?;
        Ok(Events { events: run.store.events(&run.id, params.after, u32::MAX)? })
    }

    pub fn subscribe(&self, Subscribe { run, after, output }: Subscribe, caller: &Caller) -> Result<Subscription> {
        let run = self.run(run.as_deref())?;
        let (id, interest) = (run.id.clone(), if output { Interest::OutputToo } else { Interest::Journal });
        let subscription =
            caller.subscribe(move |cancel, send| run.follow(after, Following::Always, interest, cancel, send))?;
        Ok(Subscription { run: Some(id), subscription })
    }

    pub fn watch(&self, _: NoParams, caller: &Caller) -> Result<Subscription> {
        let changes = ChangeSocket::bind(self.project()?.repo.common_dir(), ANY_RUN)?;
        let subscription = caller.subscribe(move |cancel, send| {
            while !cancel.is_cancelled() {
                changes.wait(cancel)?.into_iter().for_each(|run| send(Notification::Changed(Changed { run })));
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
        let interest = if params.output { Interest::OutputToo } else { Interest::Journal };
        self.run(params.run.as_deref())?.follow(params.after, following, interest, &Cancel::NEVER, send)
    }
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
        let changes =
            (following == Following::Always).then(|| ChangeSocket::bind(self.common_dir(), &self.id)).transpose()?;
        loop {
            let had_runner = following != Following::Past
                && self.listen(interest, cancel, None, |notice| {
                    match notice {
                        Notice::Output(output) => send(Notification::Output(output)),
                        Notice::Journal => self.read_on(&mut after, |event| send(Notification::Event(event)))?,
                    }
                    Ok(ControlFlow::Continue(()))
                })?;
            // Asked first, so that a cancelled subscriber still gets all that happened before.
            let cancelled = cancel.is_cancelled();
            self.read_on(&mut after, |event| send(Notification::Event(event)))?;
            let Some(changes) = changes.as_ref().filter(|_| !cancelled) else { return Ok(()) };
            if had_runner {
                send(Notification::Changed(Changed { run: self.id.clone() }));
            }
            changes.wait(cancel)?;
        }
    }

    fn read_on(&self, after: &mut u64, mut each: impl FnMut(Event)) -> Result<()> {
        loop {
            let events = self.store.events(&self.id, *after, PAGE)?;
            let Some(last) = events.last() else { return Ok(()) };
            *after = last.seq;
            events.into_iter().for_each(&mut each);
        }
    }

    /// Waits until the run has no runner.
    pub(super) fn wait_for_exit(&self, cancel: &Cancel, deadline: Option<Instant>) -> Result<()> {
        self.listen(Interest::Journal, cancel, deadline, |_| Ok(ControlFlow::Continue(()))).map(drop)
    }

    /// As [`Self::wait_for_exit`], or until `holds`. That takes a replay, so it is asked only after an event that `may_matter`.
    pub(super) fn wait_for(
        &self,
        mut after: u64,
        may_matter: impl Fn(&Event) -> bool,
        holds: impl Fn(&State) -> bool,
        cancel: &Cancel,
        deadline: Option<Instant>,
    ) -> Result<()> {
        let hear = |_| {
            let mut matters = false;
            self.read_on(&mut after, |event| matters |= may_matter(&event))?;
            Ok(if matters && holds(&self.state()?) { ControlFlow::Break(()) } else { ControlFlow::Continue(()) })
        };
        self.listen(Interest::Journal, cancel, deadline, hear).map(drop)
    }

    /// Hears the runner out, and says whether there was one.
    fn listen(
        &self,
        interest: Interest,
        cancel: &Cancel,
        deadline: Option<Instant>,
        mut hear: impl FnMut(Notice) -> Result<ControlFlow<()>>,
    ) -> Result<bool> {
        let left = || deadline.map(|deadline| deadline.saturating_duration_since(Instant::now()));
        let (mut watch, mut had_runner) = (None, false);
        while !cancel.is_cancelled() && left() != Some(Duration::ZERO) {
            if watch.is_none() {
                if !Liveness::of(self.common_dir(), &self.id)?.is_alive() {
                    break;
                }
                (watch, had_runner) = (Watch::open(self.common_dir(), &self.id, interest)?, true);
            }
            let heard = match &mut watch {
                Some(watch) => watch.next(cancel, left())?,
                // It is on its way out, or its socket is beyond this process's sandbox.
                None => wait_readable([cancel.fd()], Some(RETRY)).map(|_| WatchEvent::Notice(Notice::Journal))?,
            };
            match heard {
                WatchEvent::Notice(notice) => {
                    if hear(notice)?.is_break() {
                        break;
                    }
                }
                WatchEvent::TimedOut => {}
                WatchEvent::RunnerGone => watch = None,
            }
        }
        Ok(had_runner)
    }
}
