//! The vocabulary that requests, results and events share.

use std::fmt;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_with::skip_serializing_none;

pub type CommitId = String;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema, strum::Display)]
#[serde(rename_all = "lowercase")]
#[strum(serialize_all = "lowercase")]
pub enum RunState {
    Running,
    Paused,
    Stopped,
    /// Its runner died.
    Interrupted,
    Completed,
    Failed,
}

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

#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
pub enum Size {
    S,
    #[default]
    M,
    L,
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

/// What one task of a checklist is.
#[derive(
    Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, JsonSchema, clap::ValueEnum,
)]
#[serde(rename_all = "lowercase")]
pub enum Unit {
    /// A box with none under it
    #[default]
    Leaf,
    /// All the boxes under one heading
    Section,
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

/// What happens to a change that strays from its task's scope.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
pub enum Enforcement {
    Strict,
    Warn,
    Off,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
pub enum CheckOutcome {
    Passed,
    /// It passed on the same tree earlier in the run.
    Cached,
    /// It passed only on a rerun.
    Flaky,
    /// Only tests that were already failing failed.
    Known,
    Skipped,
    Failed,
}

impl CheckOutcome {
    pub fn phrase(self) -> &'static str {
        match self {
            Self::Passed | Self::Cached => "passed",
            Self::Flaky => "is flaky: it passed only on a rerun",
            Self::Known => "has known failures",
            Self::Skipped => "was skipped",
            Self::Failed => "failed",
        }
    }
}

/// P0 is the worst.
#[derive(Clone, Copy, Debug, Default, PartialEq, PartialOrd, Serialize, Deserialize, JsonSchema, strum::Display)]
pub enum Priority {
    P0,
    P1,
    #[default]
    P2,
    P3,
}

#[skip_serializing_none]
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Finding {
    pub severity: Priority,
    pub message: String,
    pub path: Option<String>,
    pub line: Option<u32>,
}

impl fmt::Display for Finding {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        write!(f, "[{}] {}{}", self.severity, place(self.path.as_deref(), self.line), self.message)
    }
}

#[skip_serializing_none]
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct Usage {
    /// Cached input included.
    pub input_tokens: u64,
    pub output_tokens: u64,
    /// Absent when any part of it is not known.
    pub cost_usd: Option<f64>,
}

impl Usage {
    pub fn tokens(&self) -> u64 {
        self.input_tokens.saturating_add(self.output_tokens)
    }

    pub fn cost(&self) -> String {
        self.cost_usd.map_or("cost unknown".into(), |cost| format!("${cost:.2}"))
    }
}

impl std::ops::Add for Usage {
    type Output = Self;

    fn add(self, other: Self) -> Self {
        Self {
            input_tokens: self.input_tokens.saturating_add(other.input_tokens),
            output_tokens: self.output_tokens.saturating_add(other.output_tokens),
            cost_usd: self.cost_usd.zip(other.cost_usd).map(|(ours, theirs)| ours + theirs),
        }
    }
}

/// Where a run's work went in one repository.
#[skip_serializing_none]
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Arrival {
    pub repo: Option<String>,
    pub into: String,
    pub commit: CommitId,
}

#[skip_serializing_none]
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct Limits {
    pub usd: Option<f64>,
    /// Input and output, cached input included.
    pub tokens: Option<u64>,
    /// Such as "90m".
    #[serde(with = "humantime_serde")]
    #[schemars(with = "Option<String>")]
    pub time: Option<std::time::Duration>,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize, JsonSchema, strum::Display)]
#[serde(rename_all = "lowercase")]
#[strum(serialize_all = "lowercase")]
pub enum Severity {
    Error,
    Warning,
}

#[skip_serializing_none]
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Diagnostic {
    pub severity: Severity,
    pub code: String,
    pub message: String,
    pub path: Option<String>,
    pub line: Option<u32>,
    /// An error that names a task stops only that task and its dependents.
    pub task: Option<String>,
}

impl Diagnostic {
    pub fn error(code: &str, message: impl Into<String>) -> Self {
        Self {
            severity: Severity::Error,
            code: code.into(),
            message: message.into(),
            path: None,
            line: None,
            task: None,
        }
    }

    pub fn at(self, path: Option<String>, line: Option<u32>) -> Self {
        Self { path, line, ..self }
    }

    pub fn is_fatal(&self) -> bool {
        self.is_error() && self.task.is_none()
    }

    pub fn is_error(&self) -> bool {
        self.severity == Severity::Error
    }
}

impl fmt::Display for Diagnostic {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        write!(f, "{}{}", place(self.path.as_deref(), self.line), self.message)
    }
}

fn place(path: Option<&str>, line: Option<u32>) -> String {
    match (path, line) {
        (Some(path), Some(line)) => format!("{path}:{line}: "),
        (Some(path), None) => format!("{path}: "),
        (None, _) => String::new(),
    }
}
