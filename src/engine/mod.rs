//! Every decision about a run. It is synchronous and pure: no I/O, and no clock but the time that it is given.
//!
//! A decision is a list of events and a list of effects. Each event is applied as it is decided, so one decision can
//! build on its own first steps. The caller journals the events before it starts any effect.

mod advice;
mod apply;
mod attempts;
mod budget;
mod control;
mod describe;
mod event;
mod head_start;
mod life;
mod queue;
mod regraft;
mod routing;
mod schedule;
#[cfg(test)]
mod simulation;
mod state;
mod trials;

use std::time::Duration;

use jiff::Timestamp;

pub use control::{Command, Refusal};
pub use event::{CheckRunId, Event, RemoteJob, Retry, RunEvent, TaskEvent};
pub use regraft::ImportedChange;
pub use state::{HOME, Integration, Life, Phase, Stage, State, TaskState};

use crate::model::plan::TaskId;
use crate::model::{
    AttemptRequest, AttemptResult, CheckRequest, CheckResult, IntegrateRequest, Integrated, JobAbort, LandRequest,
    MergeRequest, Merged, Placement, Problem, RunSpec, Usage,
};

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
    Integrate(IntegrateRequest),
    Steer(TaskId, String),
    Cancel(JobId),
}

#[derive(Clone, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub enum JobId {
    Attempt(TaskId),
    Merge(CheckRunId),
    Check(CheckRunId),
    Land(CheckRunId),
    Integrate,
}

#[derive(Debug, Default)]
pub struct Decision {
    pub events: Vec<Event>,
    pub effects: Vec<Effect>,
}

/// A new run, and the events that open its journal.
pub fn start(spec: RunSpec) -> (State, Decision) {
    let mut state = State::new(spec.clone());
    let started = RunEvent::Started {
        branch: state.branch(),
        base: spec.base.clone(),
        tasks: spec.tasks.len(),
        verified: state.verified(),
        pinned: Box::new(spec),
    };
    let mut step = Step::new(&mut state, Timestamp::MIN);
    step.emit(started);
    for at in 0..step.state.tasks.len() {
        if let Some(reason) = step.state.tasks[at].task.plan_error.clone() {
            step.emit_for(at, TaskEvent::Failed { reason });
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
        Input::Used(task, usage) => step.used(&task, usage),
        Input::Steered(task, count) => step.steered(&task, count),
        Input::Resume { then } => step.resume(then.map(|command| *command)),
        Input::Placed(job, queue, placement) => step.placed(job, queue, placement),
        Input::Advance => {}
        Input::Attempted(task, result) => step.attempted(&task, *result),
        Input::Merged(batch, result) => step.merged(batch, result),
        Input::Checked(trial, result) => step.checked(trial, result),
        Input::Landed(batch, result) => step.landed(batch, result),
        Input::Integrated(result) => step.integrated(result),
    }
    step.advance();
    step.decision
}

/// Applies a user's command. It starts nothing, so it serves a run that has no runner too.
pub fn obey(state: &mut State, command: Command) -> Result<Decision, Refusal> {
    let mut step = Step::new(state, Timestamp::MIN);
    step.obey(command)?;
    step.settle_head_starts();
    Ok(step.decision)
}

/// A decision in the making.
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

    /// When to try again after `strikes` outages in a row.
    fn backoff(&self, strikes: u32) -> Timestamp {
        let delay = Duration::from_secs(1 << strikes.min(16)).min(Duration::from_secs(300));
        self.now.checked_add(delay).unwrap_or(Timestamp::MAX)
    }
}
