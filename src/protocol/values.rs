//! The small enums of requests and results.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema, strum::Display)]
#[serde(rename_all = "lowercase")]
#[strum(serialize_all = "lowercase")]
pub enum TaskState {
    Pending,
    /// Waits for a person to approve its start.
    Approval,
    Running,
    /// Its runner died while its agent was at work.
    Interrupted,
    /// Its agent has a question for the user.
    Asking,
    Reviewing,
    /// In the merge queue.
    Queued,
    Conflicted,
    /// Waits for the run's branch to turn green.
    Waiting,
    Landed,
    Failed,
    Blocked,
    Skipped,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub enum CauseKind {
    PausedByUser,
    StoppedByUser,
    RunnerDied,
    /// The runner and its agents are suspended, as by Ctrl-Z.
    RunnerSuspended,
    /// The run has work that no runner has been asked to do.
    NewWork,
    Question,
    Approval,
    Suggestion,
    BudgetSpent,
    /// An agent has no login, quota or network.
    AgentUnavailable,
    NoAgent,
    /// In a cluster, no worker has taken a job.
    NoWorker,
    /// The checks fail without the task's work.
    RedBranch,
    /// The checks fail on a tip that passed them before.
    CheckOutage,
    /// A check's command cannot start.
    BrokenCheck,
    /// Nothing can go on, as when the disk is full.
    Fault,
    TasksFailed,
    GoalNotMet,
    /// A gate, a check or a review turned the task's work down.
    Rejected,
    /// The task's conflict was not resolved.
    Conflict,
    /// The task cannot run, and no agent could mend that.
    Unworkable,
    PlanError,
    Blocked,
    /// Another run has taken the task over.
    Moved,
    /// The user's branch has moved, and conflicts with the run's.
    BranchConflict,
    /// The checks failed before integrating.
    FinalChecks,
    FinalReview,
    /// Something else kept the run from being integrated, such as the user's edits.
    NotIntegrated,
    /// Only `reason` says what happened.
    Other,
}

/// What ends a wait.
#[derive(Clone, Copy, Debug, Default, PartialEq, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
pub enum Until {
    /// The run has no runner.
    #[default]
    Over,
    /// That, or a task has failed, or something waits for an answer or an approval.
    Decision,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
pub enum QueueStage {
    Waiting,
    Merging,
    Checking,
    Passed,
    Failed,
    Landing,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
pub enum SpanKind {
    Agent,
    Review,
    Check,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
pub enum SpanOutcome {
    Ok,
    Failed,
    Interrupted,
}

/// What has a JSON Schema.
#[derive(Clone, Copy, clap::ValueEnum)]
pub enum Document {
    /// One event of a run
    Event,
    /// laneway.toml
    Laneway,
    /// tasks.toml
    Tasks,
}

#[derive(
    Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema, clap::ValueEnum, strum::Display,
)]
#[serde(rename_all = "lowercase")]
#[strum(serialize_all = "lowercase")]
pub enum PluginKind {
    /// Reads a format of task files
    #[default]
    Source,
    /// Drives an agent program
    Harness,
}
