//! The records of the events that concern one task.

use std::sync::Arc;

use schemars::JsonSchema;

use super::attempts::{Assignment, AttemptResult, Rejection, Work};
use super::convert::{Record, record};
use super::plan::Task;
use super::words::{Message, Reason};
use crate::engine::{self, CheckRunId};
use crate::model::plan::TaskId;
use crate::model::{CommitId, Usage};

record! {
    #[derive(JsonSchema)]
    #[serde(tag = "type", content = "data")]
    pub enum TaskEvent for engine::TaskEvent {
        #[serde(rename = "task.added")]
        Added {
            #[serde(rename = "pinned")]
            #[schemars(skip)]
            task: Arc<Task>,
        },
        /// The task gets work that no agent of this run did.
        #[serde(rename = "task.seeded")]
        Imported {
            work: Work,
            #[serde(rename = "pinned")]
            #[schemars(skip)]
            paths: Vec<String>,
        },
        #[serde(rename = "approval.requested")]
        ApprovalRequested {},
        #[serde(rename = "task.approved")]
        Approved {},

        #[serde(rename = "task.started")]
        Started(assignment: Assignment),
        #[serde(rename = "review.started")]
        ReviewStarted(assignment: Assignment),
        /// All that the running assignment has used so far.
        #[serde(rename = "task.usage")]
        Used(usage: Usage),
        #[serde(rename = "task.steered")]
        Steered { text: String },
        #[serde(rename = "steer.delivered")]
        SteerDelivered { text: String },
        #[serde(rename = "attempt.finished")]
        AttemptFinished(result: Box<AttemptResult>),
        #[serde(rename = "task.asked")]
        Asked { question: String },
        #[serde(rename = "task.answered")]
        Answered { answer: String },
        #[serde(rename = "scope.amended")]
        ScopeAmended { paths: Vec<String> },
        #[serde(rename = "task.warning")]
        Warning {
            #[serde(flatten)]
            note: Message,
        },

        /// The task's own tree is checked before a reviewer is paid to read it.
        #[serde(rename = "task.checking")]
        Checking {},
        #[serde(rename = "review.requested")]
        ReviewRequested {},
        #[serde(rename = "task.queued")]
        Queued {},
        #[serde(rename = "task.rejected")]
        Rejected(rejection: Rejection),
        /// A repair changed nothing, but the tip has moved since the failure, so the work is checked once more.
        #[serde(rename = "task.reprieved")]
        Rechecked {},
        #[serde(rename = "task.accepted")]
        Accepted { reason: String },
        #[serde(rename = "task.conflicted")]
        Conflicted { paths: Vec<String>, batch: CheckRunId },
        /// The task's turn has come to resolve its conflict.
        #[serde(rename = "task.released")]
        Released {},
        #[serde(rename = "task.waiting")]
        Waiting {
            #[serde(flatten)]
            cause: Reason,
        },

        /// A task that this one builds on did not land as it was. Its work is kept, and its attempts are not counted.
        #[serde(rename = "task.recalled")]
        Recalled { by: TaskId },
        /// All that the task had a head start on has landed.
        #[serde(rename = "task.caughtUp")]
        CaughtUp {},
        /// The task has failed on top of unlanded work, which may yet prove to be the cause.
        #[serde(rename = "task.stalled")]
        Stalled {
            #[serde(flatten)]
            cause: Reason,
        },

        /// The task's work has landed in another repository, and its done mark has yet to land in the plan's.
        #[serde(rename = "task.arrived")]
        Arrived { commit: CommitId },
        #[serde(rename = "task.landed")]
        Landed {
            commit: CommitId,
            #[serde(default, skip_serializing_if = "Option::is_none")]
            mark: Option<CommitId>,
        },
        /// The task's commit fails these checks in a clean worktree. Its repair will land as a further commit.
        #[serde(rename = "task.sentBack")]
        SentBack { checks: Vec<String> },
        /// The task is to be done again, once these tasks have undone it.
        #[serde(rename = "task.reopened")]
        Reopened { after: Vec<TaskId>, note: String },
        /// A planner, a judge or a final reviewer is done.
        #[serde(rename = "task.advised")]
        Advised {},
        /// The task now needs these tasks, and lands only its done mark.
        #[serde(rename = "task.superseded")]
        Superseded { by: Vec<TaskId> },
        /// Another run has taken the task over.
        #[serde(rename = "task.moved")]
        Moved { to: String },
        #[serde(rename = "task.failed")]
        Failed {
            #[serde(flatten)]
            cause: Reason,
        },
        #[serde(rename = "task.blocked")]
        Blocked { by: TaskId },
        #[serde(rename = "task.unblocked")]
        Unblocked {},
        #[serde(rename = "task.retried")]
        Retried(retry: Retry),
        #[serde(rename = "task.skipped")]
        Skipped {},
    }

    #[derive(JsonSchema)]
    pub struct Retry for engine::Retry {
        #[serde(default, skip_serializing_if = "Option::is_none")]
        note: Option<String>,
        /// What the user made of the task's work by hand.
        #[serde(default, skip_serializing_if = "Option::is_none")]
        work: Option<Work>,
        #[serde(rename = "pinned", default, skip_serializing_if = "Option::is_none")]
        #[schemars(skip)]
        reworded: Option<Arc<Task>>,
    }
}
