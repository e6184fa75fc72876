//! Everything that can happen in a run. The journal stores these, so a change here is a change of format.
//!
//! A member named `pinned` stays in the journal: clients are not sent it.

use std::sync::Arc;

use jiff::Timestamp;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::model::plan::{Draft, Task, TaskId};
use crate::model::{
    Assignment, AttemptResult, CheckResult, CommitId, Integrated, OutageCause, Reach, Rejection, RunSpec, RunState,
    Settings, Usage, Work,
};

/// Numbers batches and check runs alike. A batch's check run has the batch's number.
pub type CheckRunId = u64;

#[derive(Clone, Debug, PartialEq)]
pub enum Event {
    Run(RunEvent),
    Task(TaskId, TaskEvent),
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(tag = "type", content = "data", rename_all_fields = "camelCase")]
pub enum RunEvent {
    #[serde(rename = "run.started")]
    Started {
        branch: String,
        base: CommitId,
        tasks: usize,
        verified: bool,
        #[schemars(skip)]
        pinned: Box<RunSpec>,
    },
    /// A new runner has taken over. Whatever the last one was checking is forgotten.
    #[serde(rename = "run.resumed")]
    Resumed { tasks: usize },
    #[serde(rename = "run.continued")]
    Continued {},
    #[serde(rename = "run.ending")]
    Ending(Ending),
    #[serde(rename = "run.finished")]
    Finished {
        state: RunState,
        #[serde(default, skip_serializing_if = "Option::is_none")]
        reason: Option<String>,
        verified: bool,
    },
    #[serde(rename = "run.reconfigured")]
    Reconfigured {
        changed: Vec<String>,
        #[schemars(skip)]
        pinned: Arc<Settings>,
    },
    #[serde(rename = "run.warning")]
    Warning { message: String },
    #[serde(rename = "integration.started")]
    IntegrationStarted {},
    #[serde(rename = "integration.failed")]
    IntegrationFailed { reason: String },
    #[serde(rename = "run.integrated")]
    Integrated(Integrated),
    /// With no `until`, it rests until the run is resumed.
    #[serde(rename = "agent.resting")]
    AgentResting {
        agent: String,
        cause: OutageCause,
        reach: Reach,
        #[serde(default, skip_serializing_if = "Option::is_none")]
        #[schemars(with = "Option<String>")]
        until: Option<Timestamp>,
        reason: String,
    },
    #[serde(rename = "queue.resting")]
    QueueResting {
        #[serde(default, skip_serializing_if = "Option::is_none")]
        repo: Option<String>,
        #[schemars(with = "String")]
        until: Timestamp,
        reason: String,
    },
    /// The tip passes again. The failure that came with that news may be the outage's last, so it is not held against anyone.
    #[serde(rename = "queue.recovered")]
    QueueRecovered {
        #[serde(default, skip_serializing_if = "Option::is_none")]
        repo: Option<String>,
    },
    #[serde(rename = "run.clocked")]
    Clocked {
        #[schemars(with = "String")]
        at: Timestamp,
    },
    #[serde(rename = "budget.warning")]
    BudgetWarning { message: String },
    #[serde(rename = "check.started")]
    CheckStarted {
        trial: CheckRunId,
        #[serde(default, skip_serializing_if = "Option::is_none")]
        repo: Option<String>,
        subject: Subject,
        commit: CommitId,
    },
    /// With no results, it was cut short.
    #[serde(rename = "check.finished")]
    CheckFinished {
        trial: CheckRunId,
        #[serde(default, skip_serializing_if = "Option::is_none")]
        results: Option<Vec<CheckResult>>,
    },
    #[serde(rename = "base.red")]
    BaseRed {
        #[serde(default, skip_serializing_if = "Option::is_none")]
        repo: Option<String>,
        checks: Vec<String>,
        reason: String,
    },
    #[serde(rename = "batch.formed")]
    BatchFormed {
        batch: CheckRunId,
        #[serde(default, skip_serializing_if = "Option::is_none")]
        repo: Option<String>,
        tasks: Vec<TaskId>,
        onto: CommitId,
    },
    #[serde(rename = "batch.merged")]
    BatchMerged { batch: CheckRunId, commits: Vec<TaskCommit> },
    /// This batch and those behind it are given up. Their tasks keep their places in the queue.
    #[serde(rename = "batch.dropped")]
    BatchDropped { batch: CheckRunId },
    #[serde(rename = "batch.split")]
    BatchSplit { suspects: Vec<TaskId> },
    /// Journalled before the branch moves, so that a crash in between is finished rather than repeated.
    #[serde(rename = "batch.landing")]
    BatchLanding { batch: CheckRunId },
    #[serde(rename = "batch.landed")]
    BatchLanded { batch: CheckRunId, commit: CommitId },
    /// Tasks that wait for a green tip get one try together, since they may be what turns it green.
    #[serde(rename = "queue.pooled")]
    QueuePooled {},
    /// A planner's changes wait for a decision.
    #[serde(rename = "suggestion.made")]
    Suggested { suggestion: u32, draft: Draft },
    #[serde(rename = "suggestion.decided")]
    SuggestionDecided { suggestion: u32, approved: bool },
    /// Only these tasks start, until the run is next resumed.
    #[serde(rename = "run.focused")]
    Focused { tasks: Vec<TaskId> },
    /// A worker has taken an attempt or a check.
    #[serde(rename = "job.placed")]
    JobPlaced { job: RemoteJob, queue: String, worker: String },
    #[serde(rename = "job.waiting")]
    JobWaiting { job: RemoteJob, queue: String, reason: String },
    /// A pull request was opened or updated.
    #[serde(rename = "run.delivered")]
    Delivered { url: String },
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(tag = "type", content = "data", rename_all_fields = "camelCase")]
pub enum TaskEvent {
    #[serde(rename = "task.added")]
    Added {
        #[schemars(skip)]
        pinned: Arc<Task>,
    },
    #[serde(rename = "task.started")]
    Started(Assignment),
    #[serde(rename = "review.started")]
    ReviewStarted(Assignment),
    #[serde(rename = "attempt.finished")]
    AttemptFinished(Box<AttemptResult>),
    /// All that the assignment in flight has used so far.
    #[serde(rename = "task.usage")]
    Used(Usage),
    #[serde(rename = "task.steered")]
    Steered { text: String },
    #[serde(rename = "steer.delivered")]
    SteerDelivered { text: String },
    #[serde(rename = "task.asked")]
    Asked { question: String },
    #[serde(rename = "task.answered")]
    Answered { answer: String },
    /// A repair changed nothing, but the tip has moved since the failure.
    #[serde(rename = "task.reprieved")]
    Reprieved {},
    /// A task that it builds on did not land as it was. Its work is kept, and its attempts are not counted.
    #[serde(rename = "task.recalled")]
    Recalled { by: TaskId },
    /// All that it had a head start on has landed.
    #[serde(rename = "task.caughtUp")]
    CaughtUp {},
    /// It has failed on top of work that may yet prove to be the cause.
    #[serde(rename = "task.stalled")]
    Stalled { reason: String },
    #[serde(rename = "scope.amended")]
    ScopeAmended { paths: Vec<String> },
    #[serde(rename = "task.warning")]
    Warning { message: String },
    /// Its own tree is checked before a reviewer is paid to read it.
    #[serde(rename = "task.checking")]
    Checking {},
    #[serde(rename = "review.requested")]
    ReviewRequested {},
    #[serde(rename = "task.queued")]
    Queued {},
    #[serde(rename = "task.rejected")]
    Rejected(Rejection),
    #[serde(rename = "task.conflicted")]
    Conflicted { paths: Vec<String>, batch: CheckRunId },
    /// Its turn has come to resolve its conflict.
    #[serde(rename = "task.released")]
    Released {},
    #[serde(rename = "task.waiting")]
    Waiting { reason: String },
    /// Its work has landed in another repository, and its mark has yet to in the plan's.
    #[serde(rename = "task.arrived")]
    Arrived { commit: CommitId },
    #[serde(rename = "task.landed")]
    Landed {
        commit: CommitId,
        #[serde(default, skip_serializing_if = "Option::is_none")]
        mark: Option<CommitId>,
    },
    #[serde(rename = "approval.requested")]
    ApprovalRequested {},
    #[serde(rename = "task.approved")]
    Approved {},
    /// A planner or a judge is done.
    #[serde(rename = "task.advised")]
    Advised {},
    /// It now needs these tasks, and lands only its mark.
    #[serde(rename = "task.superseded")]
    Superseded { by: Vec<TaskId> },
    /// It has work that no agent of this run did, and may change the pinned paths whatever they are.
    #[serde(rename = "task.seeded")]
    Seeded {
        work: Work,
        #[schemars(skip)]
        pinned: Vec<String>,
    },
    /// It is to be done again, once these tasks have undone it.
    #[serde(rename = "task.reopened")]
    Reopened { after: Vec<TaskId>, note: String },
    /// Another run has taken it over.
    #[serde(rename = "task.moved")]
    Moved { to: String },
    #[serde(rename = "task.failed")]
    Failed { reason: String },
    #[serde(rename = "task.blocked")]
    Blocked { by: TaskId },
    #[serde(rename = "task.unblocked")]
    Unblocked {},
    #[serde(rename = "task.retried")]
    Retried(Retry),
    #[serde(rename = "task.skipped")]
    Skipped {},
    #[serde(rename = "task.accepted")]
    Accepted { reason: String },
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Ending {
    pub manner: Manner,
    pub state: RunState,
    pub reason: String,
}

/// From gentlest to harshest. No agent starts under any of them.
#[derive(Clone, Copy, Debug, PartialEq, PartialOrd, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub enum Manner {
    /// Running work finishes and lands.
    Drain,
    /// Running work finishes, and the queue stands still.
    Hold,
    /// Running work is ended and saved.
    Cancel,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(tag = "kind", rename_all = "camelCase")]
pub enum Subject {
    Base,
    Batch { tasks: Vec<TaskId> },
    Preview { task: TaskId },
}

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub enum RemoteJob {
    Task(TaskId),
    Trial(CheckRunId),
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

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct TaskCommit {
    pub task: TaskId,
    pub commit: CommitId,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default)]
pub struct Retry {
    #[serde(skip_serializing_if = "Option::is_none")]
    pub note: Option<String>,
    /// What the user made of the task's work by hand.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub work: Option<Work>,
    /// The task as it now reads.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schemars(skip)]
    pub pinned: Option<Arc<Task>>,
}
