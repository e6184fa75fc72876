//! How a run goes on, winds down and ends.

use super::event::{Ending, Manner, RunEvent, TaskEvent};
use super::state::{Integration, Life, Phase, Queue, Stage, State};
use super::{Command, Effect, JobId, Step};
use crate::model::plan::TaskKind;
use crate::model::{FailurePolicy, IntegrateRequest, Integrated, Problem, RepoBranch, RunState};
use crate::text::count;

impl Step<'_> {
    pub(super) fn resume(&mut self, then: Option<Command>) {
        self.emit(RunEvent::Resumed { tasks: self.state.open() });
        self.count_time();
        for at in self.state.busy.clone() {
            if let Some(request) = self.state.attempt_request(at) {
                self.effect(Effect::Recover(request));
            }
        }
        self.state.repos().for_each(|repo| self.land(repo));
        self.requeue_waiting();
        if let Some(Err(refusal)) = then.map(|command| self.obey(command)) {
            self.hold(refusal.to_string());
        }
    }

    pub(super) fn advance(&mut self) {
        if self.runs_at_most(Manner::Hold) {
            self.enforce_budgets();
        }
        // Each part can unblock another, so they take turns until none has anything to add.
        loop {
            let decided = self.decision.events.len();
            self.settle_head_starts();
            if self.runs_at_most(Manner::Drain) {
                self.state.repos().for_each(|repo| self.judge_first_batch(repo));
                self.settle_head_starts();
            }
            if self.runs_at_most(Manner::Drain) {
                self.release_conflicts();
                self.fill_check_slots();
            }
            if self.state.life == Life::Going {
                self.ask_for_approvals();
                self.fill_agent_slots();
            }
            if self.decision.events.len() == decided {
                self.end_if_idle();
            }
            if self.decision.events.len() == decided {
                return;
            }
        }
    }

    /// Whether the run is going, or ending no more harshly than this.
    fn runs_at_most(&self, manner: Manner) -> bool {
        match &self.state.life {
            Life::Going => true,
            Life::Ending(ending) => ending.manner <= manner,
            Life::Over { .. } => false,
        }
    }

    pub(super) fn hold(&mut self, reason: String) {
        self.begin_ending(Ending { manner: Manner::Hold, state: RunState::Paused, reason });
    }

    pub(super) fn begin_ending(&mut self, ending: Ending) {
        let manner = ending.manner;
        match &self.state.life {
            Life::Going => {}
            Life::Ending(earlier) if earlier.manner < manner => {}
            _ => return,
        }
        self.emit(RunEvent::Ending(ending));
        if manner == Manner::Cancel {
            for at in self.state.busy.clone() {
                self.effect(Effect::Cancel(JobId::Attempt(self.state.id(at))));
            }
            self.drop_batches_from(|batch| !matches!(batch.stage, Stage::Passed | Stage::Landing));
            self.cancel_trials(|_| true);
            self.effect(Effect::Cancel(JobId::Integrate));
        }
    }

    pub(super) fn fail(&mut self, at: usize, reason: String) {
        if self.state.ahead.contains_key(&at) {
            return self.emit_for(at, TaskEvent::Stalled { reason });
        }
        // The run is no worse off than if it had not asked.
        if self.state.tasks[at].task.kind == TaskKind::Replan {
            self.emit(RunEvent::Warning { message: format!("the planner gave no advice: {reason}") });
            return self.emit_for(at, TaskEvent::Advised {});
        }
        self.emit_for(at, TaskEvent::Failed { reason: reason.clone() });
        self.block_dependents(at);
        if self.state.settings.on_failure == FailurePolicy::Stop {
            let reason = format!("`{}` failed, and on_failure is \"stop\"", self.state.id(at));
            self.begin_ending(Ending { manner: Manner::Cancel, state: RunState::Failed, reason });
        } else {
            self.consider_failure(at, &reason);
        }
    }

    pub(super) fn block_if_need_be(&mut self, at: usize) {
        if let Some(blocker) = self.blocker_of(at) {
            self.emit_for(at, TaskEvent::Blocked { by: self.state.id(blocker) });
            self.block_dependents(at);
        }
    }

    pub(super) fn block_dependents(&mut self, at: usize) {
        let mut frontier = vec![at];
        while let Some(cause) = frontier.pop() {
            for next in self.state.graph.dependents[cause].clone() {
                if self.state.tasks[next].phase == Phase::Unready {
                    self.emit_for(next, TaskEvent::Blocked { by: self.state.id(cause) });
                    frontier.push(next);
                }
            }
        }
    }

    pub(super) fn unblock_dependents(&mut self, at: usize) {
        let mut frontier = vec![at];
        while let Some(cause) = frontier.pop() {
            for next in self.state.graph.dependents[cause].clone() {
                if self.state.tasks[next].phase == Phase::Blocked && self.blocker_of(next).is_none() {
                    self.emit_for(next, TaskEvent::Unblocked {});
                    frontier.push(next);
                }
            }
        }
    }

    pub(super) fn blocker_of(&self, at: usize) -> Option<usize> {
        let blocks = |&need: &usize| matches!(self.state.tasks[need].phase, Phase::Failed | Phase::Blocked);
        self.state.graph.needs[at].iter().copied().find(blocks)
    }

    fn end_if_idle(&mut self) {
        let state = &*self.state;
        let in_flight = |stage| matches!(stage, Stage::Merging | Stage::Landing);
        if !state.busy.is_empty()
            || state.integration == Integration::Running
            || state.batches().any(|(_, batch)| in_flight(batch.stage))
        {
            return;
        }
        if !state.trials.is_empty() {
            if state.open() == 0 && state.spec.options.until.is_none() {
                self.cancel_trials(|_| true);
            }
            return;
        }
        if state.life == Life::Going
            && (state.open() == 0 || state.waits_for_green())
            && state.focus.is_empty()
            && self.pursue()
        {
            return;
        }
        let state = &*self.state;
        let (end, reason) = match &state.life {
            Life::Over { .. } => return,
            Life::Going if state.is_due_to_integrate() => {
                self.decision.effects.push(Effect::Integrate(state.integrate_request()));
                return self.emit(RunEvent::IntegrationStarted {});
            }
            _ if state.is_complete() => (RunState::Completed, None),
            Life::Ending(ending) if state.spec.options.until.is_some() => (ending.state, Some(ending.reason.clone())),
            _ if state.open() == 0 && state.suggestions.is_empty() => (RunState::Failed, state.why_unmet()),
            Life::Ending(ending) => (ending.state, Some(ending.reason.clone())),
            Life::Going if self.waits_for_a_rest() => return,
            Life::Going if state.count(&[Phase::Waiting]) > 1 && !state.pooled => {
                self.emit(RunEvent::QueuePooled {});
                return self.requeue_waiting();
            }
            Life::Going => self.why_stuck(),
        };
        self.emit(RunEvent::Finished { state: end, reason, verified: self.state.verified() });
    }

    pub(super) fn integrated(&mut self, result: Result<Integrated, Problem>) {
        self.emit(match result {
            Ok(done) => RunEvent::Integrated(done),
            Err(problem) => RunEvent::IntegrationFailed { reason: problem.with_hint() },
        });
    }

    fn waits_for_a_rest(&self) -> bool {
        let state = &*self.state;
        let could_start = state
            .line(Phase::Ready)
            .chain(state.line(Phase::AwaitingReview))
            .any(|at| state.spent_budget(at).is_none() && state.is_in_focus(at));
        state.next_rest_end(self.now).is_some() && (could_start || state.count(&[Phase::Queued]) > 0)
    }

    fn why_stuck(&self) -> (RunState, Option<String>) {
        let state = &*self.state;
        let waiting = state.line(Phase::Waiting).next().and_then(|at| state.tasks[at].history.reason.clone());
        let logged_out = state.rests.values().find(|rest| rest.until.is_none()).map(|rest| rest.reason.clone());
        let mut unstarted = state.line(Phase::Ready).chain(state.line(Phase::AwaitingReview)).peekable();
        let logged_out = logged_out.filter(|_| unstarted.peek().is_some());
        let first = |phase, needs| state.line(phase).next().map(|at| format!("task `{}` needs {needs}", state.id(at)));
        let suggestion = state.suggestions.keys().next().map(|number| format!("suggestion {number} needs a decision"));
        let person = first(Phase::Asking, "an answer").or(first(Phase::Unapproved, "approval")).or(suggestion);
        let no_agent = first(Phase::Ready, "an agent, and none is set")
            .filter(|_| state.settings.agent.is_empty() && !state.failed_since_resume);
        let unfocused = (!state.focus.is_empty()).then(|| "its other tasks wait for `laneway resume`".into());
        match unstarted
            .find_map(|at| state.spent_budget(at))
            .or(logged_out)
            .or(person)
            .or(waiting)
            .or(unfocused)
            .or(no_agent)
        {
            Some(reason) => (RunState::Paused, Some(reason)),
            None => (
                RunState::Failed,
                Some(format!("{} did not start, as on_failure is \"finish\"", count(state.open(), "task"))),
            ),
        }
    }
}

impl State {
    /// All that is open waits on a red branch, and has had its try.
    fn waits_for_green(&self) -> bool {
        let waiting = self.count(&[Phase::Waiting]);
        (waiting == 1 || self.pooled) && waiting > 0 && self.open() == waiting + self.count(&[Phase::Unready])
    }

    fn is_due_to_integrate(&self) -> bool {
        let has_news = self.integrated < self.landed.len();
        self.spec.options.integrate && self.is_complete() && has_news && self.integration == Integration::Idle
    }

    pub fn integrate_request(&self) -> IntegrateRequest {
        let part = |repo: usize| {
            let Queue { repo: name, base, base_branch: into, tip, .. } = self.queues[repo].clone();
            RepoBranch {
                repo: name,
                into,
                base,
                is_inherited: !self.spec.includes.is_empty(),
                tip,
                checks: self.planned_checks(repo, &[]),
                has_changed_tests: !self.spec.includes.is_empty()
                    || self.landed.iter().map(|&at| &self.tasks[at]).any(|held| {
                        held.task.kind != TaskKind::Work
                            || held.history.checks.iter().any(|result| !result.changed_tests.is_empty())
                    }),
            }
        };
        IntegrateRequest {
            // The marks come last, so that no task reads as done while its work is missing.
            parts: self.repos().rev().map(part).collect(),
            tasks: self.landed.iter().map(|&at| self.tasks[at].task.clone()).collect(),
            findings: self.landed.iter().flat_map(|&at| self.tasks[at].history.findings.clone()).collect(),
            concerns: self.landed.iter().flat_map(|&at| self.tasks[at].concerns()).collect(),
        }
    }
}
