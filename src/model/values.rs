//! Small values that settings, the journal and the protocol all spell alike. Their serialised names are fixed.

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

#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
pub enum Size {
    S,
    #[default]
    M,
    L,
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
    /// In place of `costUsd`: the cost that was reported, plus an estimate for the other tokens.
    pub estimated_usd: Option<f64>,
    /// Some of the work reported no usage at all, and is not counted here.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub partial: bool,
}

impl Usage {
    pub const fn new(input_tokens: u64, output_tokens: u64, cost_usd: Option<f64>) -> Self {
        Self { input_tokens, output_tokens, cost_usd, estimated_usd: None, partial: false }
    }

    pub fn tokens(&self) -> u64 {
        self.input_tokens.saturating_add(self.output_tokens)
    }

    /// Returns what counts towards a budget: the reported cost, or else the estimate.
    pub fn counted_usd(&self) -> Option<f64> {
        self.cost_usd.or(self.estimated_usd)
    }

    pub fn cost(&self) -> String {
        let Some(usd) = self.counted_usd() else { return "cost unknown".into() };
        let mut words = if usd > 0.0 && usd < 0.01 { "under $0.01".to_owned() } else { format!("${usd:.2}") };
        if self.cost_usd.is_none() {
            words += " (estimated)";
        }
        if self.partial {
            words += ", plus usage that is unknown";
        }
        words
    }
}

impl std::ops::Add for Usage {
    type Output = Self;

    fn add(self, other: Self) -> Self {
        let cost_usd = self.cost_usd.zip(other.cost_usd).map(|(ours, theirs)| ours + theirs);
        let counted_usd = self.counted_usd().zip(other.counted_usd()).map(|(ours, theirs)| ours + theirs);
        Self {
            input_tokens: self.input_tokens.saturating_add(other.input_tokens),
            output_tokens: self.output_tokens.saturating_add(other.output_tokens),
            cost_usd,
            estimated_usd: if cost_usd.is_some() { None } else { counted_usd },
            partial: self.partial || other.partial,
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

impl Limits {
    /// Takes each limit that is missing here from `other`.
    pub fn or(self, other: Self) -> Self {
        Self { usd: self.usd.or(other.usd), tokens: self.tokens.or(other.tokens), time: self.time.or(other.time) }
    }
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

/// A task in the fields of `tasks.toml`.
#[skip_serializing_none]
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
pub struct InlineTask {
    /// Letters, digits, `.`, `_` and `-`.
    #[schemars(length(min = 1, max = 80), regex(pattern = r"^[-.0-9A-Z_a-z\u00AA-\uFFFF]+$"))]
    pub id: String,
    pub title: Option<String>,
    /// The ids of tasks that must land first.
    #[serde(default, skip_serializing_if = "is_default")]
    pub needs: Vec<String>,
    /// Glob patterns for the files that it may change.
    #[serde(default, skip_serializing_if = "is_default")]
    pub scope: Vec<String>,
    pub enforcement: Option<Enforcement>,
    #[serde(default)]
    pub size: Size,
    pub agent: Option<String>,
    /// The name of the repository that it works in, unless that is the plan's.
    pub repo: Option<String>,
    /// Shell commands that must pass for this task, besides the project's checks.
    #[serde(default, skip_serializing_if = "is_default")]
    pub checks: Vec<String>,
    /// Files and images for its agent, relative to the repository's root.
    #[serde(default, skip_serializing_if = "is_default")]
    pub attach: Vec<String>,
    /// It starts only once a person has approved it.
    #[serde(default, skip_serializing_if = "is_default")]
    pub approval: bool,
    /// Its result is its message, which its dependents get.
    #[serde(default, alias = "read_only", skip_serializing_if = "is_default")]
    pub read_only: bool,
    /// What the agent is to do.
    pub prompt: Option<String>,
    /// A shell command, in place of a prompt and an agent.
    pub run: Option<String>,
    #[serde(default, skip_serializing_if = "is_default")]
    pub done: bool,
}

fn is_default<T: Default + PartialEq>(value: &T) -> bool {
    *value == T::default()
}

#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
pub struct Learning {
    pub id: String,
    pub text: String,
    /// The task whose agent reported it.
    pub task: String,
    /// Some of the files that the task changed, and its scope.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub paths: Vec<String>,
    /// No task that reported it has landed.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub unlanded: bool,
}
