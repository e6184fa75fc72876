//! The records of the events that concern a whole run.

use std::sync::Arc;

use jiff::Timestamp;
use schemars::JsonSchema;

use super::attempts::{OutageCause, Reach};
use super::checks::CheckResult;
use super::convert::{Record, default_from_model, record};
use super::plan::Draft;
use super::run::RunSpec;
use super::settings::Settings;
use super::words::{Message, Notes, OptionalReason, Reason};
use crate::engine::{self, CheckRunId};
use crate::model::plan::TaskId;
use crate::model::{self, Arrival, CommitId, RunState};

record! {
    #[derive(JsonSchema)]
    #[serde(tag = "type", content = "data")]
    pub enum RunEvent for engine::RunEvent {
        #[serde(rename = "run.started")]
        Started {
            branch: String,
            base: CommitId,
            tasks: usize,
            verified: bool,
            #[serde(rename = "pinned")]
            #[schemars(skip)]
            spec: Box<RunSpec>,
        },
        /// A new runner has taken over. Whatever the last one was checking is forgotten.
        #[serde(rename = "run.resumed")]
        Resumed { tasks: usize },
        /// A pause that had not yet taken hold is called off, and every wait after an outage ends.
        #[serde(rename = "run.continued")]
        Continued {},
        #[serde(rename = "run.ending")]
        ShutdownBegan(shutdown: Shutdown),
        #[serde(rename = "run.finished")]
        Finished {
            state: RunState,
            #[serde(flatten)]
            cause: OptionalReason,
            verified: bool,
        },
        #[serde(rename = "run.reconfigured")]
        Reconfigured {
            changed: Vec<String>,
            #[serde(rename = "pinned")]
            #[schemars(skip)]
            settings: Arc<Settings>,
        },
        /// Only these tasks start, until the run is next resumed.
        #[serde(rename = "run.focused")]
        Focused { tasks: Vec<TaskId> },
        #[serde(rename = "run.warning")]
        Warning {
            #[serde(flatten)]
            note: Message,
        },
        #[serde(rename = "budget.warning")]
        BudgetWarning {
            #[serde(flatten)]
            note: Message,
        },
        /// The time since the last such event counts against the time budgets.
        #[serde(rename = "run.clocked")]
        Clocked {
            #[schemars(with = "String")]
            at: Timestamp,
        },

        /// With no `until`, the agent is left alone until the run is resumed.
        #[serde(rename = "agent.resting")]
        AgentBackedOff {
            agent: String,
            #[serde(rename = "cause")]
            outage: OutageCause,
            reach: Reach,
            #[serde(default, skip_serializing_if = "Option::is_none")]
            #[schemars(with = "Option<String>")]
            until: Option<Timestamp>,
            #[serde(flatten)]
            cause: Reason,
        },
        #[serde(rename = "queue.resting")]
        QueueBackedOff {
            #[serde(default, skip_serializing_if = "Option::is_none")]
            repo: Option<String>,
            #[schemars(with = "String")]
            until: Timestamp,
            #[serde(flatten)]
            cause: Reason,
        },
        /// The tip passes again. The failure that came with that news may be the outage's last, so nobody is blamed.
        #[serde(rename = "queue.recovered")]
        QueueRecovered {
            #[serde(default, skip_serializing_if = "Option::is_none")]
            repo: Option<String>,
        },
        /// The tasks that wait for a green tip get one try together, since together they may turn it green.
        #[serde(rename = "queue.pooled")]
        QueuePooled {},

        #[serde(rename = "check.started")]
        CheckStarted {
            #[serde(rename = "trial")]
            id: CheckRunId,
            #[serde(default, skip_serializing_if = "Option::is_none")]
            repo: Option<String>,
            subject: Subject,
            commit: CommitId,
        },
        /// With no results, the check run was cut short.
        #[serde(rename = "check.finished")]
        CheckFinished {
            #[serde(rename = "trial")]
            id: CheckRunId,
            #[serde(default, skip_serializing_if = "Option::is_none")]
            results: Option<Vec<CheckResult>>,
        },
        #[serde(rename = "base.red")]
        BaseRed {
            #[serde(default, skip_serializing_if = "Option::is_none")]
            repo: Option<String>,
            checks: Vec<String>,
            #[serde(flatten)]
            cause: Reason,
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
        /// This is journalled before the branch moves, so that a landing cut off by a crash is not repeated.
        #[serde(rename = "batch.landing")]
        BatchLanding { batch: CheckRunId },
        #[serde(rename = "batch.landed")]
        BatchLanded { batch: CheckRunId, commit: CommitId },

        /// A planner's changes wait for a decision.
        #[serde(rename = "suggestion.made")]
        Suggested { suggestion: u32, draft: Draft },
        #[serde(rename = "suggestion.decided")]
        SuggestionDecided { suggestion: u32, approved: bool },

        /// A worker has taken an attempt or a check run.
        #[serde(rename = "job.placed")]
        JobPlaced { job: RemoteJob, queue: String, worker: String },
        #[serde(rename = "job.waiting")]
        JobWaiting { job: RemoteJob, queue: String, reason: String },

        #[serde(rename = "integration.started")]
        IntegrationStarted {
            #[serde(default)]
            destination: Destination,
        },
        /// The final checks have started.
        #[serde(rename = "integration.checking")]
        FinalChecksStarted {},
        /// The final checks failed, and are run again once this task has landed.
        #[serde(rename = "integration.postponed")]
        IntegrationPostponed {
            task: TaskId,
            /// Whether the checks fail only with the user's new commits merged in.
            #[serde(rename = "merged")]
            is_merged: bool,
        },
        /// The final checks passed. The branches move once these reviews, if there are any, have found nothing.
        #[serde(rename = "integration.checked")]
        FinalChecksPassed { moves: Vec<BranchMove>, reviews: Vec<TaskId> },
        /// The user's branches are about to move.
        #[serde(rename = "integration.moving")]
        BranchesMoving {},
        #[serde(rename = "integration.failed")]
        IntegrationFailed {
            #[serde(flatten)]
            cause: Reason,
        },
        #[serde(rename = "run.integrated")]
        Integrated(integrated: Integrated),
        /// The run's branches are fit to be pushed.
        #[serde(rename = "run.verified")]
        Verified {
            #[serde(flatten)]
            notes: Notes,
        },
        /// A pull request was opened or updated.
        #[serde(rename = "run.delivered")]
        Delivered { url: String },
    }

    #[derive(JsonSchema)]
    #[schemars(rename = "Ending")]
    pub struct Shutdown for engine::Shutdown {
        #[serde(rename = "manner")]
        mode: ShutdownMode,
        state: RunState,
        #[serde(flatten)]
        cause: Reason,
    }

    /// How a run winds down. No agent starts in any of these modes.
    #[derive(JsonSchema)]
    #[serde(rename_all = "camelCase")]
    #[schemars(rename = "Manner")]
    pub enum ShutdownMode for engine::ShutdownMode {
        /// Running work finishes and lands.
        Drain,
        /// Running work finishes, and the queue stands still.
        Hold,
        /// Running work is ended and saved.
        Cancel,
    }

    /// What a check run judges.
    #[derive(JsonSchema)]
    #[serde(tag = "kind", rename_all = "camelCase")]
    pub enum Subject for engine::Subject {
        Base,
        Batch { tasks: Vec<TaskId> },
        /// One task's work by itself, ahead of its review.
        Preview { task: TaskId },
    }

    #[derive(JsonSchema)]
    pub enum RemoteJob for engine::RemoteJob {
        #[serde(rename = "task")]
        Attempt(task: TaskId),
        #[serde(rename = "trial")]
        CheckRun(id: CheckRunId),
    }

    #[derive(JsonSchema)]
    pub struct TaskCommit for engine::TaskCommit {
        task: TaskId,
        commit: CommitId,
    }

    /// Where a run's work is to go.
    #[derive(JsonSchema)]
    #[serde(rename_all = "camelCase")]
    pub enum Destination for model::Destination {
        /// The branch that the run started from.
        Branch,
        /// The run's branch is only verified, and then pushed as it is.
        PullRequest,
    }

    /// A move of one of the user's branches that has passed the final checks.
    #[derive(JsonSchema)]
    pub struct BranchMove for model::BranchMove {
        #[serde(default, skip_serializing_if = "Option::is_none")]
        repo: Option<String>,
        /// A full ref, or `HEAD`.
        branch: String,
        from: CommitId,
        to: CommitId,
        results: Vec<CheckResult>,
    }

    #[derive(JsonSchema)]
    pub struct Integrated for model::Integrated {
        into: String,
        commit: CommitId,
        /// Where the work went in the repositories other than the plan's.
        #[serde(default, skip_serializing_if = "Vec::is_empty")]
        others: Vec<Arrival>,
        /// How many of the landed tasks the branch now has.
        tasks: usize,
        #[serde(flatten)]
        notes: Notes,
    }
}

default_from_model!(Destination);
