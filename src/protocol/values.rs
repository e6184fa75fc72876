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
