//! Waits for a run, and follows its events. Watching owns nothing: a watcher may leave at any moment.

use std::time::{Duration, Instant};

use super::{Caller, Result, Run, Service};
use crate::process::{Cancel, wait_readable};
use crate::protocol::{Event, Events, Output, ReadEvents, Status, Subscribe, Subscription, WaitForRun};
use crate::runner::Presence;
use crate::runner::link::{Doorbell, Heard, Notice, Watch};

const PAGE: u32 = 1000;

pub enum Notification {
    Event(Event),
    Output(Output),
}

/// How long to follow a run.
#[derive(Clone, Copy, PartialEq)]
pub enum Span {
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
        run.listen(&caller.cancel, deadline, |_| Ok(()))?;
        run.status()
    }

    pub fn events(&self, params: ReadEvents, _: &Caller) -> Result<Events> {
        let run = self.run(params.run.as_deref())?;
        Ok(Events { events: run.store.events(&run.id, params.after, u32::MAX)? })
    }

    pub fn subscribe(&self, Subscribe { run, after, output }: Subscribe, caller: &Caller) -> Result<Subscription> {
        let run = self.run(run.as_deref())?;
        let subscription = Subscription { run: run.id.clone() };
        caller.follow_with(Box::new(move |cancel, send| {
            run.follow(after, Span::Always, cancel, &mut |notification| {
                if output || matches!(notification, Notification::Event(_)) {
                    send(notification);
                }
            })
        }));
        Ok(subscription)
    }

    pub fn follow(&self, params: ReadEvents, span: Span, send: &mut dyn FnMut(Notification)) -> Result<()> {
        self.run(params.run.as_deref())?.follow(params.after, span, &Cancel::NEVER, send)
    }
}

impl Run {
    fn follow(&self, mut after: u64, span: Span, cancel: &Cancel, send: &mut dyn FnMut(Notification)) -> Result<()> {
        let mut relay = |notice| {
            if let Notice::Output { task, text } = notice {
                send(Notification::Output(Output { run: self.id.clone(), task, text }));
                return Ok(());
            }
            loop {
                let events = self.store.events(&self.id, after, PAGE)?;
                let Some(last) = events.last() else { return Ok(()) };
                after = last.seq;
                events.into_iter().for_each(|event| send(Notification::Event(event)));
            }
        };
        let doorbell = (span == Span::Always).then(|| Doorbell::hang(self.common_dir(), &self.id)).transpose()?;
        loop {
            if span != Span::Past {
                self.listen(cancel, None, &mut relay)?;
            }
            // Asked first, so that a cancelled subscriber still gets all that happened before.
            let cancelled = cancel.is_cancelled();
            relay(Notice::Journal)?;
            match &doorbell {
                Some(doorbell) if !cancelled => doorbell.wait(cancel)?,
                _ => return Ok(()),
            }
        }
    }

    /// Hears the runner out. Returns at once if there is none.
    pub(super) fn listen(
        &self,
        cancel: &Cancel,
        deadline: Option<Instant>,
        mut hear: impl FnMut(Notice) -> Result<()>,
    ) -> Result<()> {
        let left = || deadline.map(|deadline| deadline.saturating_duration_since(Instant::now()));
        let goes_on = || !cancel.is_cancelled() && left() != Some(Duration::ZERO);
        while goes_on() && Presence::of(self.common_dir(), &self.id)?.is_alive() {
            let Some(mut watch) = Watch::open(self.common_dir(), &self.id)? else {
                // It is on its way out, or its socket is beyond this process's sandbox.
                wait_readable([cancel.fd()], Some(Duration::from_millis(50)))?;
                hear(Notice::Journal)?;
                continue;
            };
            while goes_on() {
                match watch.next(cancel, left())? {
                    Heard::Notice(notice) => hear(notice)?,
                    Heard::Nothing => {}
                    Heard::RunnerGone => break,
                }
            }
        }
        Ok(())
    }
}
