//! Waits until a run has no runner, or has reached some state.

use std::ops::ControlFlow;
use std::time::{Duration, Instant};

use super::watch::OnSuspension;
use super::{Caller, Result, Run, Service};
use crate::engine::State;
use crate::process::Cancel;
use crate::protocol::{Event, Status, Until, WaitForRun};
use crate::runner::client::Interest;

impl Service {
    pub fn wait(&self, params: WaitForRun, caller: &Caller) -> Result<Status> {
        let run = self.run(params.run.as_deref())?;
        let deadline = params.timeout_ms.and_then(|limit| Instant::now().checked_add(Duration::from_millis(limit)));
        match params.until {
            Until::Over => run.wait_for_exit(&caller.cancel, deadline)?,
            Until::Decision => {
                let is_relevant = |event: &Event| event.calls_for_a_person() || event.kind == "task.failed";
                run.wait_until(params.after, is_relevant, State::needs_a_decision, &caller.cancel, deadline)?
            }
        }
        run.status()
    }
}

impl Run {
    /// Waits until the run has no runner.
    pub(super) fn wait_for_exit(&self, cancel: &Cancel, deadline: Option<Instant>) -> Result<()> {
        self.listen(Interest::Journal, cancel, deadline, OnSuspension::Fail, |_| Ok(ControlFlow::Continue(())))?;
        Ok(())
    }

    /// Waits until `condition` holds, or the run has no runner. Testing the condition takes a replay, so that is done
    /// only after an event that `is_relevant`.
    pub(super) fn wait_until(
        &self,
        mut after: u64,
        is_relevant: impl Fn(&Event) -> bool,
        condition: impl Fn(&State) -> bool,
        cancel: &Cancel,
        deadline: Option<Instant>,
    ) -> Result<()> {
        self.listen(Interest::Journal, cancel, deadline, OnSuspension::Fail, |_| {
            let mut saw_relevant_event = false;
            self.read_new_events(&mut after, |event| saw_relevant_event |= is_relevant(&event))?;
            if saw_relevant_event && condition(&self.state()?) {
                return Ok(ControlFlow::Break(()));
            }
            Ok(ControlFlow::Continue(()))
        })?;
        Ok(())
    }
}
