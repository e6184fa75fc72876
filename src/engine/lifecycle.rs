//! How a run goes on, winds down and ends.

use super::state::*;
use super::{Command, Effect, JobId, RunEvent, Shutdown, ShutdownMode, Step};
use crate::model::{Cause, Destination, RunState};

impl Step<'_> {
    pub(super) fn resume(&mut self, then: Option<Command>) {
        self.emit(RunEvent::Resumed { tasks: self.state.count_open() });
        self.count_time();
        for at in self.state.index.busy.clone() {
            if let Some(request) = self.state.attempt_request(at) {
                self.effect(Effect::Recover(request));
            }
        }
        self.close_final_reviews();
        for repo in self.state.repos() {
            self.land(repo);
        }
        self.requeue_waiting();
        if let Some(command) = then.filter(|command| self.state.permit(command).is_ok()) {
            self.perform(command);
        }
    }

    /// Starts whatever can start. Each part can unblock another, so they take turns until none has anything to add.
    pub(super) fn advance(&mut self) {
        if !self.state.is_over() && !self.state.is_stopping() {
            self.enforce_budgets();
        }
        loop {
            let decided = self.decision.events.len();
            self.settle_head_starts();
            for repo in self.state.repos() {
                if self.state.queue_moves() {
                    self.judge_first_batch(repo);
                }
            }
            self.settle_head_starts();
            if self.state.queue_moves() {
                self.release_conflicts();
                self.fill_check_slots();
            }
            if self.state.phase == RunPhase::Running {
                self.ask_for_approvals();
                self.fill_agent_slots();
            }
            if self.decision.events.len() == decided {
                self.finish_if_idle();
            }
            if self.decision.events.len() == decided {
                return;
            }
        }
    }

    /// Pauses the run for something that must be mended before anything more lands.
    pub(super) fn hold(&mut self, cause: Cause) {
        self.shut_down(Shutdown { mode: ShutdownMode::Hold, state: RunState::Paused, cause });
    }

    pub(super) fn shut_down(&mut self, shutdown: Shutdown) {
        let mode = shutdown.mode;
        let takes_effect = match &self.state.phase {
            RunPhase::Running => true,
            RunPhase::ShuttingDown(earlier) => mode.overrides(earlier.mode),
            RunPhase::Over(_) => false,
        };
        if !takes_effect {
            return;
        }
        self.emit(RunEvent::ShutdownBegan(shutdown));
        if mode == ShutdownMode::Cancel {
            for at in self.state.index.busy.clone() {
                self.effect(Effect::Cancel(JobId::Attempt(self.state.id(at))));
            }
            self.drop_batches_from(|batch| !batch.stage.is_cleared());
            self.cancel_check_runs(|_| true);
            self.effect(Effect::Cancel(JobId::FinalChecks));
        }
    }

    fn finish_if_idle(&mut self) {
        let state = &*self.state;
        if state.is_over() || state.has_job_to_wait_for() {
            return;
        }
        if !state.check_runs.is_empty() {
            // With nothing left to land, only a goal needs to know how the base fares.
            if state.count_open() == 0 && state.spec.options.until.is_none() {
                self.cancel_check_runs(|_| true);
            }
            return;
        }
        if state.integration.is_some() {
            return self.advance_integration();
        }
        if state.phase == RunPhase::Running && self.find_more_to_do() {
            return;
        }
        let End { state, cause } = self.state.end();
        self.emit(RunEvent::Finished { state, cause, verified: self.state.verified() });
    }

    /// Returns whether an idle run has a reason to stay alive.
    fn find_more_to_do(&mut self) -> bool {
        if matches!(self.state.activity, Activity::Integration(_)) {
            return false;
        }
        let has_run_dry = self.state.count_open() == 0 || self.state.waits_for_green();
        if has_run_dry && self.state.activity == Activity::Everything && self.pursue_goal() {
            return true;
        }
        if self.state.is_due_to_integrate() {
            self.emit(RunEvent::IntegrationStarted { destination: Destination::Branch });
            return true;
        }
        if self.state.count_open() > 0 && self.waits_for_a_backoff() {
            return true;
        }
        if self.state.count(&[PhaseKind::Waiting]) > 1 && !self.state.has_pooled {
            self.emit(RunEvent::QueuePooled {});
            self.requeue_waiting();
            return true;
        }
        false
    }

    pub(super) fn waits_for_a_backoff(&self) -> bool {
        let state = &*self.state;
        let could_start = state.awaiting_an_agent().any(|at| state.spent_budget(at).is_none() && state.may_start(at));
        let could_land = state.queue_moves() && state.count(&[PhaseKind::Queued]) > 0;
        state.next_backoff_end(self.now).is_some() && (could_start || could_land)
    }
}

impl State {
    /// Whether batches are formed, checked and landed.
    fn queue_moves(&self) -> bool {
        let may_land = match &self.phase {
            RunPhase::Running => true,
            RunPhase::ShuttingDown(shutdown) => shutdown.mode == ShutdownMode::Drain,
            RunPhase::Over(_) => false,
        };
        // The tip that is being integrated must stand still, unless it is being repaired.
        let is_wanted = match (&self.integration, &self.activity) {
            (Some(integration), _) => matches!(integration.stage, IntegrationStage::Repairing { .. }),
            (None, Activity::Integration(_)) => false,
            (None, Activity::Everything | Activity::Focus(_)) => true,
        };
        may_land && is_wanted
    }

    fn has_job_to_wait_for(&self) -> bool {
        let is_in_flight = |batch: &Batch| matches!(batch.stage, BatchStage::Merging | BatchStage::Landing { .. });
        let integration_stage = self.integration.as_ref().map(|integration| &integration.stage);
        !self.index.busy.is_empty()
            || self.batches().any(|(_, batch)| is_in_flight(batch))
            || matches!(integration_stage, Some(IntegrationStage::Checking | IntegrationStage::Moving { .. }))
    }

    /// Whether all that is open waits on a red branch, and has had its try.
    fn waits_for_green(&self) -> bool {
        let waiting = self.count(&[PhaseKind::Waiting]);
        let has_had_its_try = waiting == 1 || (waiting > 1 && self.has_pooled);
        has_had_its_try && self.count_open() == waiting + self.count(&[PhaseKind::Unready])
    }

    fn is_due_to_integrate(&self) -> bool {
        let has_failed_to = matches!(self.last_integration, Some(IntegrationOutcome::Failed(_)));
        self.spec.options.integrate && self.is_complete() && self.integrated < self.landed.len() && !has_failed_to
    }

    /// How an idle run ends.
    fn end(&self) -> End {
        if self.is_complete() {
            return End { state: RunState::Completed, cause: None };
        }
        // An integration leaves the run as it was, unless it has found a task to be broken.
        if let Activity::Integration(earlier) = &self.activity
            && earlier.state != RunState::Completed
        {
            return earlier.clone();
        }
        let has_nothing_left = self.count_open() == 0 && self.suggestions.is_empty();
        match &self.phase {
            RunPhase::ShuttingDown(shutdown) if !has_nothing_left || self.spec.options.until.is_some() => {
                End { state: shutdown.state, cause: Some(shutdown.cause.clone()) }
            }
            _ if has_nothing_left => End { state: RunState::Failed, cause: Some(self.why_failed()) },
            _ => match self.obstacle() {
                Some(cause) => End { state: RunState::Paused, cause: Some(cause) },
                None => End { state: RunState::Failed, cause: Some(Cause::NotStarted { tasks: self.count_open() }) },
            },
        }
    }

    fn why_failed(&self) -> Cause {
        if self.spec.options.until.is_some() {
            self.why_goal_is_unmet()
        } else {
            Cause::TasksFailed { tasks: self.in_phase(PhaseKind::Failed).map(|at| self.id(at)).collect() }
        }
    }

    /// The first thing that keeps open tasks from going on, and that a person could remove.
    pub(super) fn obstacle(&self) -> Option<Cause> {
        if let Some(budget) = self.awaiting_an_agent().find_map(|at| self.spent_budget(at)) {
            return Some(budget);
        }
        if self.awaiting_an_agent().next().is_some()
            && let Some(backoff) = self.agent_backoffs.values().find(|backoff| backoff.until.is_none())
        {
            return Some(backoff.cause.clone());
        }
        let cause_of_first = |phase| self.tasks[self.in_phase(phase).next()?].cause();
        if let Some(cause) = self.waits_for_a_person().or_else(|| cause_of_first(PhaseKind::Waiting)) {
            return Some(cause);
        }
        if self.activity != Activity::Everything {
            return Some(Cause::OtherTasksWait);
        }
        let ready = self.in_phase(PhaseKind::Ready).next()?;
        let lacks_an_agent = self.settings.agent.is_empty() && !self.has_failure_since_resume;
        lacks_an_agent.then(|| Cause::NoAgent { task: self.id(ready) })
    }

    fn waits_for_a_person(&self) -> Option<Cause> {
        match self.in_phase(PhaseKind::Asking).chain(self.in_phase(PhaseKind::Unapproved)).next() {
            Some(at) => self.tasks[at].cause(),
            None => self.suggestions.keys().next().map(|&suggestion| Cause::Suggestion { suggestion }),
        }
    }

    /// How the run stands, given that it has no runner.
    pub fn standing_at_rest(&self) -> End {
        match &self.phase {
            RunPhase::Over(end) => self.standing(end),
            RunPhase::Running | RunPhase::ShuttingDown(_) => {
                End { state: RunState::Interrupted, cause: Some(Cause::RunnerDied) }
            }
        }
    }

    /// How a run that has ended stands now, since commands may have changed it since.
    pub fn standing(&self, end: &End) -> End {
        let paused = |cause| End { state: RunState::Paused, cause: Some(cause) };
        let standing = match (end.state, &end.cause) {
            (RunState::Failed | RunState::Paused, _) if self.is_complete() => {
                End { state: RunState::Completed, cause: None }
            }
            (RunState::Completed, _) if !self.is_complete() => paused(Cause::NewWork),
            (RunState::Failed, _) if self.count_open() == 0 => End { state: end.state, cause: Some(self.why_failed()) },
            (RunState::Failed, None | Some(Cause::TasksFailed { .. })) => paused(Cause::NewWork),
            (_, Some(Cause::Question { .. } | Cause::Approval { .. } | Cause::Suggestion { .. })) => {
                paused(self.waits_for_a_person().unwrap_or(Cause::NewWork))
            }
            // A journal of format 1 has only words, but the state may tell the same cause.
            (RunState::Paused, Some(recorded @ Cause::Recorded { .. })) => {
                paused(self.obstacle().unwrap_or(recorded.clone()))
            }
            _ => end.clone(),
        };
        // A run that was asked to integrate has not done its job until it has.
        match &self.last_integration {
            Some(IntegrationOutcome::Failed(cause)) if standing.cause.is_none() && self.spec.options.integrate => {
                End { state: standing.state, cause: Some(cause.clone()) }
            }
            _ => standing,
        }
    }
}
