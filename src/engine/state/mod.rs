//! What a run knows. Only [`State::apply`] changes it.

mod queue;
mod task;

use std::collections::{BTreeMap, BTreeSet, HashMap};
use std::sync::Arc;

use jiff::Timestamp;
pub use queue::{Batch, BatchStage, CheckRun, Health, Queue};
pub use task::*;

use super::budget::{PriceKey, Spend};
use super::routing::BackoffKey;
use super::{CheckRunId, RemoteJob, Shutdown, ShutdownMode};
use crate::model::plan::{Draft, Graph, TaskId};
use crate::model::{
    BranchMove, Cause, Destination, Integrated, Note, Placement, RunSpec, RunState, Settings, Usage, branch_of,
};

/// The position, among the queues, of the repository that holds the plan.
pub const HOME: usize = 0;

#[derive(Clone, Debug, PartialEq)]
pub struct State {
    pub spec: RunSpec,
    pub settings: Arc<Settings>,
    pub phase: RunPhase,
    pub tasks: Vec<TaskState>,
    /// The positions of the landed tasks, in the order that they landed.
    pub landed: Vec<usize>,
    /// How many of `landed` the user's branch has.
    pub integrated: usize,
    /// One queue for each repository.
    pub queues: Vec<Queue>,
    pub check_runs: BTreeMap<CheckRunId, CheckRun>,
    pub integration: Option<Integration>,
    pub last_integration: Option<IntegrationOutcome>,
    /// The addresses of the run's pull requests.
    pub pull_requests: BTreeSet<String>,
    /// The planner's suggestions that wait for a decision, by number.
    pub suggestions: BTreeMap<u32, Draft>,
    /// In a cluster, how each job in flight stands on each of its queues.
    pub placements: BTreeMap<(RemoteJob, String), Placement>,
    pub warnings: Vec<Note>,
    pub(super) activity: Activity,
    pub(super) agent_backoffs: BTreeMap<BackoffKey, Backoff>,
    pub(super) last_check_run: CheckRunId,
    pub(super) last_suggestion: u32,
    pub(super) last_judgement: Option<Judgement>,
    /// Whether the tasks that wait for a green tip have had their try together.
    pub(super) has_pooled: bool,
    pub(super) has_failure_since_resume: bool,
    /// What the assignments that have ended have used.
    pub(super) spend: Spend,
    /// The usage that came with a cost, which sets the rate for estimates.
    pub(super) priced_usage: BTreeMap<PriceKey, Usage>,
    /// When time was last counted.
    pub(super) clock: Option<Timestamp>,
    pub(super) index: Index,
}

/// Lookups that follow from the tasks, kept so that no decision has to scan them all.
#[derive(Clone, Debug, Default, PartialEq)]
pub(super) struct Index {
    pub positions: HashMap<TaskId, usize>,
    pub graph: Graph,
    /// The tasks in each phase, as pairs of `queue_order` and position.
    pub by_phase: HashMap<PhaseKind, BTreeSet<(u64, usize)>>,
    pub last_queue_order: u64,
    /// The tasks with an assignment in flight.
    pub busy: BTreeSet<usize>,
    /// The tasks that hold their scope or their mutex.
    pub claim_holders: BTreeSet<usize>,
    /// The tasks that have the turn to resolve their conflict.
    pub resolvers: BTreeSet<usize>,
    /// The tasks that have a commit on a branch, and do not count as landed.
    pub half_landed: BTreeSet<usize>,
    /// Each task with a head start, and the tasks that it builds on, until all of those have landed.
    pub head_starts: BTreeMap<usize, Vec<usize>>,
}

#[derive(Clone, Debug, PartialEq)]
pub enum RunPhase {
    Running,
    ShuttingDown(Shutdown),
    Over(End),
}

#[derive(Clone, Debug, PartialEq)]
pub struct End {
    pub state: RunState,
    pub cause: Option<Cause>,
}

/// What the present runner is there to do.
#[derive(Clone, Debug, PartialEq)]
pub(super) enum Activity {
    Everything,
    /// Only these tasks start.
    Focus(BTreeSet<usize>),
    /// The run had ended in this way, and does only what its integration needs.
    Integration(End),
}

/// An integration that is under way.
#[derive(Clone, Debug, PartialEq)]
pub struct Integration {
    pub destination: Destination,
    pub stage: IntegrationStage,
}

#[derive(Clone, Debug, PartialEq)]
pub enum IntegrationStage {
    Requested,
    Checking,
    /// The final checks failed, with or without the user's new commits merged in, and this task is to mend that.
    Repairing {
        task: usize,
        is_merged: bool,
    },
    Reviewing {
        moves: Vec<BranchMove>,
        reviews: Vec<usize>,
    },
    Moving {
        notes: Vec<Note>,
    },
}

impl IntegrationStage {
    /// The tasks that the integration waits for.
    pub fn tasks(&self) -> &[usize] {
        match self {
            Self::Repairing { task, .. } => std::slice::from_ref(task),
            Self::Reviewing { reviews, .. } => reviews,
            Self::Requested | Self::Checking | Self::Moving { .. } => &[],
        }
    }
}

#[derive(Clone, Debug, PartialEq)]
pub enum IntegrationOutcome {
    Integrated(Integrated),
    Verified { notes: Vec<Note> },
    Failed(Cause),
}

/// The last verdict of a judge.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) struct Judgement {
    pub judge: usize,
    /// How many tasks had landed then.
    pub landed: usize,
}

/// A wait after outages.
#[derive(Clone, Debug, PartialEq)]
pub struct Backoff {
    /// With none, the wait lasts until the run is resumed.
    pub until: Option<Timestamp>,
    pub cause: Cause,
    /// How many outages there have been in a row.
    pub outages: u32,
}

impl Backoff {
    pub fn holds_at(&self, now: Timestamp) -> bool {
        self.until.is_none_or(|until| now < until)
    }
}

impl State {
    pub fn branch(&self) -> String {
        branch_of(&self.spec.id)
    }

    /// Whether checks judge all that lands. A repository that gets only done marks needs none.
    pub fn verified(&self) -> bool {
        let is_checked =
            |queue: &Queue| !self.settings.checks_of(queue.repo.as_ref()).is_empty() && !queue.tip_is_unchecked;
        let mut used = self.queues.iter().filter(|queue| queue.is_used).peekable();
        if used.peek().is_some() { used.all(is_checked) } else { is_checked(self.home()) }
    }

    pub fn home(&self) -> &Queue {
        &self.queues[HOME]
    }

    pub fn repos(&self) -> std::ops::Range<usize> {
        0..self.queues.len()
    }

    pub fn repo_named(&self, name: &Option<String>) -> usize {
        self.queues.iter().position(|queue| queue.repo == *name).unwrap_or(HOME)
    }

    /// Returns a batch with the position of its queue.
    pub(super) fn batch(&self, id: CheckRunId) -> Option<(usize, &Batch)> {
        self.batches().find(|(_, batch)| batch.id == id)
    }

    pub(super) fn batches(&self) -> impl Iterator<Item = (usize, &Batch)> {
        self.queues.iter().enumerate().flat_map(|(repo, queue)| queue.batches.iter().map(move |batch| (repo, batch)))
    }

    /// Whether a branch holds the task's work, or is about to.
    pub fn is_landed_or_landing(&self, at: usize) -> bool {
        self.tasks[at].commits.work.is_some()
            || self.queues.iter().filter_map(Queue::landing).any(|batch| batch.tasks.contains(&at))
    }

    pub fn position(&self, id: &str) -> Option<usize> {
        self.index.positions.get(id).copied()
    }

    pub(super) fn positions_of<T: FromIterator<usize>>(&self, ids: &[TaskId]) -> T {
        ids.iter().filter_map(|id| self.position(id)).collect()
    }

    pub fn task(&self, id: &str) -> Option<&TaskState> {
        self.position(id).map(|at| &self.tasks[at])
    }

    pub fn id(&self, at: usize) -> TaskId {
        self.tasks[at].task.id.clone()
    }

    pub fn ids(&self, positions: &[usize]) -> Vec<TaskId> {
        positions.iter().map(|&at| self.id(at)).collect()
    }

    /// Returns an id that no task of the run or its plan has.
    pub fn unused_id(&self, stem: &str) -> TaskId {
        let is_unused = |id: &TaskId| self.position(id).is_none() && !self.spec.done.contains(id);
        (1..).map(|number| format!("{stem}-{number}")).find(is_unused).unwrap_or_default()
    }

    /// Returns an unused id for a task that the run gives itself in one repository.
    pub fn unused_id_in(&self, stem: &str, repo: usize) -> TaskId {
        match &self.queues[repo].repo {
            Some(name) => self.unused_id(&format!("{stem}-{name}")),
            None => self.unused_id(stem),
        }
    }

    /// Returns the tasks in a phase, in the order that they are served.
    pub fn in_phase(&self, phase: PhaseKind) -> impl Iterator<Item = usize> + '_ {
        self.index.by_phase.get(&phase).into_iter().flatten().map(|&(_, at)| at)
    }

    pub fn count(&self, phases: &[PhaseKind]) -> usize {
        phases.iter().filter_map(|phase| self.index.by_phase.get(phase)).map(BTreeSet::len).sum()
    }

    /// Returns the queued tasks that no batch has taken. Batches hold the front of the queue.
    pub fn unbatched(&self, repo: usize) -> impl Iterator<Item = usize> + '_ {
        let batched = self.queues[repo].batches.iter().map(|batch| batch.tasks.len()).sum();
        self.in_phase(PhaseKind::Queued).filter(move |&at| self.tasks[at].queue() == repo).skip(batched)
    }

    fn count_met(&self) -> usize {
        self.count(&[PhaseKind::Landed, PhaseKind::Skipped, PhaseKind::Advised])
    }

    /// Returns how many tasks may still land without being retried.
    pub fn count_open(&self) -> usize {
        self.tasks.len() - self.count_met() - self.count(&[PhaseKind::Failed, PhaseKind::Blocked])
    }

    pub fn is_complete(&self) -> bool {
        self.count_met() == self.tasks.len() && self.has_met_its_goal()
    }

    /// Returns the landed tasks that are integrated, and those that are not yet. A run that only reads, such as a
    /// review, has neither, and so can be repeated.
    pub fn claims(&self) -> (&[usize], &[usize]) {
        let only_reads = self.tasks.iter().all(|entry| entry.task.is_read_only() || entry.task.kind.is_advisory());
        if only_reads { (&[], &[]) } else { self.landed.split_at(self.integrated.min(self.landed.len())) }
    }

    pub fn needs_a_decision(&self) -> bool {
        self.count(&[PhaseKind::Asking, PhaseKind::Unapproved, PhaseKind::Failed]) + self.suggestions.len() > 0
    }

    pub fn is_integrated(&self) -> bool {
        self.integrated > 0 && self.integrated == self.landed.len()
    }

    pub fn is_landing(&self) -> bool {
        self.queues.iter().any(|queue| queue.landing().is_some())
    }

    pub fn is_over(&self) -> bool {
        matches!(self.phase, RunPhase::Over(_))
    }

    pub fn is_stopping(&self) -> bool {
        matches!(&self.phase, RunPhase::ShuttingDown(shutdown) if shutdown.mode == ShutdownMode::Cancel)
    }

    /// Whether the run has not ended, or has work to save or a landing to finish. With no runner, it was cut off.
    pub fn has_work_in_flight(&self) -> bool {
        !self.is_over() || !self.index.busy.is_empty() || self.is_landing()
    }

    /// Returns when the engine next needs to be told the time.
    pub fn next_wake(&self, now: Timestamp) -> Option<Timestamp> {
        self.next_backoff_end(now).into_iter().chain(self.next_budget_alarm()).min()
    }

    pub fn backoffs(&self) -> impl Iterator<Item = &Backoff> {
        self.agent_backoffs.values().chain(self.queues.iter().filter_map(|queue| queue.backoff.as_ref()))
    }

    pub fn next_backoff_end(&self, now: Timestamp) -> Option<Timestamp> {
        self.backoffs().filter_map(|backoff| backoff.until).filter(|&until| until > now).min()
    }
}
