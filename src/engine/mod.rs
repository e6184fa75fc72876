//! Every decision about a run. The engine is synchronous and pure: it does no I/O, and has no clock but the time given.
//!
//! A decision is a list of events and a list of effects. Each event is applied as it is decided, so one decision can
//! build on its own first steps. The caller journals the events before it starts any effect.

mod apply;
mod attempts;
mod briefing;
mod budget;
mod check_runs;
mod command;
mod control;
mod event;
mod head_start;
mod import;
mod integration;
mod lifecycle;
mod offers;
mod planner;
mod queue;
mod routing;
mod schedule;
mod state;
#[cfg(test)]
mod tests;

use std::time::Duration;

pub use command::{Command, Refusal};
pub use event::*;
use jiff::Timestamp;
pub use offers::Offer;
pub use state::*;

use crate::model::plan::TaskId;
use crate::model::{
    AttemptRequest, AttemptResult, BranchMove, Cause, CheckRequest, CheckResult, FinalChecks, IntegrateRequest,
    Integrated, JobAbort, LandRequest, MergeRequest, Merged, Placement, Problem, RunSpec, Usage,
};

const MAX_BACKOFF: Duration = Duration::from_secs(300);

#[derive(Debug)]
pub enum Input {
    /// A runner has taken over a run that had none. `then` is a pause, a stop or a focus, applied before anything starts.
    Resume {
        then: Option<Box<Command>>,
    },
    /// Time has passed, or a command was applied.
    Advance,
    /// All that a task's assignment has used so far.
    Used(TaskId, Usage),
    /// A task's agent has now had this many of the user's messages.
    Steered(TaskId, usize),
    /// How a job stands on one of a cluster's queues.
    Placed(JobId, String, Placement),
    Attempted(TaskId, Box<AttemptResult>),
    Merged(CheckRunId, Result<Vec<Merged>, JobAbort>),
    Checked(CheckRunId, Result<Vec<CheckResult>, JobAbort>),
    Landed(CheckRunId, Result<(), JobAbort>),
    FinallyChecked(Result<FinalChecks, Problem>),
    Integrated(Result<Integrated, Problem>),
}

#[derive(Debug)]
pub enum Effect {
    Attempt(Box<AttemptRequest>),
    /// Saves what an attempt left behind when its runner died.
    Recover(Box<AttemptRequest>),
    Merge(CheckRunId, MergeRequest),
    Check(CheckRunId, CheckRequest),
    Land(CheckRunId, LandRequest),
    FinalChecks(IntegrateRequest),
    Integrate(IntegrateRequest, Vec<BranchMove>),
    Steer(TaskId, String),
    Cancel(JobId),
}

#[derive(Clone, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub enum JobId {
    Attempt(TaskId),
    Merge(CheckRunId),
    Check(CheckRunId),
    Land(CheckRunId),
    FinalChecks,
    Integrate,
}

#[derive(Debug, Default)]
pub struct Decision {
    pub events: Vec<Event>,
    pub effects: Vec<Effect>,
}

/// Returns a new run, and the events that open its journal.
pub fn start(spec: RunSpec) -> (State, Decision) {
    let mut state = State::new(spec.clone());
    let started = RunEvent::Started {
        branch: state.branch(),
        base: spec.base.clone(),
        tasks: spec.tasks.len(),
        verified: state.verified(),
        spec: Box::new(spec),
    };
    let mut step = Step::new(&mut state, Timestamp::MIN);
    step.emit(started);
    for at in 0..step.state.tasks.len() {
        if let Some(message) = step.state.tasks[at].task.plan_error.clone() {
            step.emit_for(at, TaskEvent::Failed { cause: Cause::PlanError { message } });
            step.block_dependents(at);
        }
    }
    let decision = step.decision;
    (state, decision)
}

/// Takes in what happened, and starts whatever can now start.
pub fn decide(state: &mut State, input: Input, now: Timestamp) -> Decision {
    let mut step = Step::new(state, now);
    if !matches!(input, Input::Resume { .. }) {
        step.count_time();
    }
    match input {
        Input::Resume { then } => step.resume(then.map(|command| *command)),
        Input::Advance => {}
        Input::Used(task, usage) => step.on_usage(&task, usage),
        Input::Steered(task, count) => step.on_steered(&task, count),
        Input::Placed(job, queue, placement) => step.on_placed(job, queue, placement),
        Input::Attempted(task, result) => step.on_attempted(&task, *result),
        Input::Merged(batch, result) => step.on_merged(batch, result),
        Input::Checked(check_run, result) => step.on_checked(check_run, result),
        Input::Landed(batch, result) => step.on_landed(batch, result),
        Input::FinallyChecked(result) => step.on_final_checks(result),
        Input::Integrated(result) => step.on_integrated(result),
    }
    step.advance();
    step.decision
}

/// Applies a user's command, or changes nothing. It starts no job, so it also serves a run that has no runner.
pub fn handle_command(state: &mut State, command: Command) -> Result<Decision, Refusal> {
    state.permit(&command)?;
    let mut step = Step::new(state, Timestamp::MIN);
    step.perform(command);
    step.settle_head_starts();
    Ok(step.decision)
}

/// A decision in the making. Throughout the engine, `at` is a task's position in [`State::tasks`].
struct Step<'a> {
    state: &'a mut State,
    now: Timestamp,
    decision: Decision,
}

impl<'a> Step<'a> {
    fn new(state: &'a mut State, now: Timestamp) -> Self {
        Self { state, now, decision: Decision::default() }
    }

    fn emit(&mut self, event: RunEvent) {
        self.record(Event::Run(event));
    }

    fn emit_for(&mut self, at: usize, event: TaskEvent) {
        self.record(Event::Task(self.state.id(at), event));
    }

    fn record(&mut self, event: Event) {
        self.state.apply(&event);
        self.decision.events.push(event);
    }

    fn effect(&mut self, effect: Effect) {
        self.decision.effects.push(effect);
    }

    /// Returns when to try again after this many outages in a row.
    fn retry_time(&self, outages: u32) -> Timestamp {
        let delay = Duration::from_secs(1 << outages.min(16)).min(MAX_BACKOFF);
        self.now.checked_add(delay).unwrap_or(Timestamp::MAX)
    }
}
