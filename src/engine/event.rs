//! Everything that can happen in a run. `store::records` says how each event is spelled in the journal and to clients.

use std::sync::Arc;

use jiff::Timestamp;

use crate::model::plan::{Draft, Task, TaskId};
use crate::model::{
    Assignment, AttemptResult, BranchMove, Cause, CheckResult, CommitId, Destination, Integrated, Note, OutageCause,
    Reach, Rejection, RunSpec, RunState, Settings, Usage, Work,
};

/// Numbers batches and check runs alike. A batch's check run has the batch's number.
pub type CheckRunId = u64;

#[derive(Clone, Debug, PartialEq)]
pub enum Event {
    Run(RunEvent),
    Task(TaskId, TaskEvent),
}

#[derive(Clone, Debug, PartialEq)]
pub enum RunEvent {
    Started {
        branch: String,
        base: CommitId,
        tasks: usize,
        verified: bool,
        spec: Box<RunSpec>,
    },
    /// A new runner has taken over. Whatever the last one was checking is forgotten.
    Resumed {
        tasks: usize,
    },
    /// A pause that had not yet taken hold is called off, and every backoff ends.
    Continued {},
    ShutdownBegan(Shutdown),
    Finished {
        state: RunState,
        cause: Option<Cause>,
        verified: bool,
    },
    Reconfigured {
        changed: Vec<String>,
        settings: Arc<Settings>,
    },
    /// Only these tasks start, until the run is next resumed.
    Focused {
        tasks: Vec<TaskId>,
    },
    Warning {
        note: Note,
    },
    BudgetWarning {
        note: Note,
    },
    /// The time since the last such event counts against the time budgets.
    Clocked {
        at: Timestamp,
    },

    /// With no `until`, the agent is left alone until the run is resumed.
    AgentBackedOff {
        agent: String,
        outage: OutageCause,
        reach: Reach,
        until: Option<Timestamp>,
        cause: Cause,
    },
    QueueBackedOff {
        repo: Option<String>,
        until: Timestamp,
        cause: Cause,
    },
    /// The tip passes again. The failure that came with that news may be the outage's last, so nobody is blamed for it.
    QueueRecovered {
        repo: Option<String>,
    },
    /// The tasks that wait for a green tip get one try together, since together they may turn it green.
    QueuePooled {},

    CheckStarted {
        id: CheckRunId,
        repo: Option<String>,
        subject: Subject,
        commit: CommitId,
    },
    /// With no results, the check run was cut short.
    CheckFinished {
        id: CheckRunId,
        results: Option<Vec<CheckResult>>,
    },
    BaseRed {
        repo: Option<String>,
        checks: Vec<String>,
        cause: Cause,
    },

    BatchFormed {
        batch: CheckRunId,
        repo: Option<String>,
        tasks: Vec<TaskId>,
        onto: CommitId,
    },
    BatchMerged {
        batch: CheckRunId,
        commits: Vec<TaskCommit>,
    },
    /// This batch and those behind it are given up. Their tasks keep their places in the queue.
    BatchDropped {
        batch: CheckRunId,
    },
    BatchSplit {
        suspects: Vec<TaskId>,
    },
    /// This is journalled before the branch moves, so that a landing cut off by a crash is finished and not repeated.
    BatchLanding {
        batch: CheckRunId,
    },
    BatchLanded {
        batch: CheckRunId,
        commit: CommitId,
    },

    /// A planner's changes wait for a decision.
    Suggested {
        suggestion: u32,
        draft: Draft,
    },
    SuggestionDecided {
        suggestion: u32,
        approved: bool,
    },

    /// A worker has taken an attempt or a check run.
    JobPlaced {
        job: RemoteJob,
        queue: String,
        worker: String,
    },
    JobWaiting {
        job: RemoteJob,
        queue: String,
        reason: String,
    },

    IntegrationStarted {
        destination: Destination,
    },
    FinalChecksStarted {},
    /// The final checks failed, and are run again once this task has landed.
    IntegrationPostponed {
        task: TaskId,
        is_merged: bool,
    },
    /// The branches move once these reviews, if there are any, have found nothing.
    FinalChecksPassed {
        moves: Vec<BranchMove>,
        reviews: Vec<TaskId>,
    },
    BranchesMoving {},
    IntegrationFailed {
        cause: Cause,
    },
    Integrated(Integrated),
    /// The run's branches are fit to be pushed.
    Verified {
        notes: Vec<Note>,
    },
    /// A pull request was opened or updated.
    Delivered {
        url: String,
    },
}

#[derive(Clone, Debug, PartialEq)]
pub enum TaskEvent {
    Added {
        task: Arc<Task>,
    },
    /// The task gets work that no agent of this run did, and may change `paths` whatever they are.
    Imported {
        work: Work,
        paths: Vec<String>,
    },
    ApprovalRequested {},
    Approved {},

    Started(Assignment),
    ReviewStarted(Assignment),
    /// All that the running assignment has used so far.
    Used(Usage),
    Steered {
        text: String,
    },
    SteerDelivered {
        text: String,
    },
    AttemptFinished(Box<AttemptResult>),
    Asked {
        question: String,
    },
    Answered {
        answer: String,
    },
    ScopeAmended {
        paths: Vec<String>,
    },
    Warning {
        note: Note,
    },

    /// The task's own tree is checked before a reviewer is paid to read it.
    Checking {},
    ReviewRequested {},
    Queued {},
    Rejected(Rejection),
    /// A repair changed nothing, but the tip has moved since the failure, so the work is checked once more.
    Rechecked {},
    Accepted {
        reason: String,
    },
    Conflicted {
        paths: Vec<String>,
        batch: CheckRunId,
    },
    /// The task's turn has come to resolve its conflict.
    Released {},
    Waiting {
        cause: Cause,
    },

    /// A task that this one builds on did not land as it was. Its work is kept, and its attempts are not counted.
    Recalled {
        by: TaskId,
    },
    /// All that the task had a head start on has landed.
    CaughtUp {},
    /// The task has failed on top of unlanded work, which may yet prove to be the cause.
    Stalled {
        cause: Cause,
    },

    /// The task's work has landed in another repository, and its done mark has yet to land in the plan's.
    Arrived {
        commit: CommitId,
    },
    Landed {
        commit: CommitId,
        mark: Option<CommitId>,
    },
    /// The task's commit fails these checks in a clean worktree. Its repair will land as a further commit.
    SentBack {
        checks: Vec<String>,
    },
    /// The task is to be done again, once these tasks have undone it.
    Reopened {
        after: Vec<TaskId>,
        note: String,
    },
    /// A planner, a judge or a final reviewer is done.
    Advised {},
    /// The task now needs these tasks, and lands only its done mark.
    Superseded {
        by: Vec<TaskId>,
    },
    /// Another run has taken the task over.
    Moved {
        to: String,
    },
    Failed {
        cause: Cause,
    },
    Blocked {
        by: TaskId,
    },
    Unblocked {},
    Retried(Retry),
    Skipped {},
}

/// A run's winding down, and the state in which it will end.
#[derive(Clone, Debug, PartialEq)]
pub struct Shutdown {
    pub mode: ShutdownMode,
    pub state: RunState,
    pub cause: Cause,
}

/// No agent starts in any of these modes.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum ShutdownMode {
    /// Running work finishes and lands.
    Drain,
    /// Running work finishes, and the queue stands still.
    Hold,
    /// Running work is ended and saved.
    Cancel,
}

impl ShutdownMode {
    pub fn overrides(self, earlier: Self) -> bool {
        matches!((earlier, self), (Self::Drain, Self::Hold | Self::Cancel) | (Self::Hold, Self::Cancel))
    }
}

/// What a check run judges.
#[derive(Clone, Debug, PartialEq)]
pub enum Subject {
    Base,
    Batch {
        tasks: Vec<TaskId>,
    },
    /// One task's work by itself, ahead of its review.
    Preview {
        task: TaskId,
    },
}

impl Subject {
    pub fn tasks(&self) -> &[TaskId] {
        match self {
            Self::Base => &[],
            Self::Batch { tasks } => tasks,
            Self::Preview { task } => std::slice::from_ref(task),
        }
    }
}

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum RemoteJob {
    Attempt(TaskId),
    CheckRun(CheckRunId),
}

#[derive(Clone, Debug, PartialEq)]
pub struct TaskCommit {
    pub task: TaskId,
    pub commit: CommitId,
}

#[derive(Clone, Debug, Default, PartialEq, serde::Serialize, serde::Deserialize)]
pub struct Retry {
    pub note: Option<String>,
    /// What the user made of the task's work by hand.
    pub work: Option<Work>,
    /// The task as it now reads, if that has changed.
    pub reworded: Option<Arc<Task>>,
}
