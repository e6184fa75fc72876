//! Why a request could not be carried out.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_with::skip_serializing_none;

use super::Diagnostic;

#[skip_serializing_none]
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema, thiserror::Error)]
#[error("{message}")]
pub struct Problem {
    pub kind: ProblemKind,
    pub message: String,
    /// What to do about it.
    pub hint: Option<String>,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub diagnostics: Vec<Diagnostic>,
    /// What can be done instead. The hint says the same in words.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub actions: Vec<Action>,
}

/// A request that would be accepted now. A client calls `method` with `params`.
#[skip_serializing_none]
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Action {
    pub method: String,
    /// They name what the action was offered for, so that it is refused once that has changed.
    pub params: serde_json::Map<String, serde_json::Value>,
    pub label: String,
    pub input: Option<ActionInput>,
}

/// The parameter of an action that takes the person's own text.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct ActionInput {
    pub name: String,
    pub required: bool,
}

/// The numbers are the JSON-RPC error codes.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize, JsonSchema, strum::VariantArray)]
#[serde(rename_all = "camelCase")]
pub enum ProblemKind {
    Repository = 1001,
    Settings = 1002,
    Plan = 1003,
    NotFound = 1004,
    /// The run or the task is in no state for this.
    Refused = 1005,
    /// A check or the final review turned the work down.
    NotAccepted = 1006,
    /// A disk, a process or a plugin failed.
    System = 1007,
}

impl Problem {
    pub fn new(kind: ProblemKind, cause: impl ToString) -> Self {
        Self { kind, message: cause.to_string(), hint: None, diagnostics: Vec::new(), actions: Vec::new() }
    }

    pub fn hint(self, hint: impl Into<String>) -> Self {
        Self { hint: Some(hint.into()), ..self }
    }

    /// Returns a problem whose message lists the errors among these diagnostics, one a line.
    pub fn diagnosed(kind: ProblemKind, diagnostics: Vec<Diagnostic>) -> Self {
        let errors = diagnostics.iter().filter(|diagnostic| diagnostic.is_error());
        let message = errors.take(20).map(Diagnostic::to_string).collect::<Vec<_>>().join("\n");
        Self { diagnostics, ..Self::new(kind, message) }
    }

    /// Puts a prefix before the message, to say where the problem arose.
    pub fn within(self, prefix: &str) -> Self {
        Self { message: format!("{prefix}{}", self.message), ..self }
    }

    /// Returns the message and the hint as one text.
    pub fn with_hint(&self) -> String {
        self.hint.as_ref().map_or(self.message.clone(), |hint| format!("{}; {hint}", self.message))
    }
}

impl From<std::io::Error> for Problem {
    fn from(error: std::io::Error) -> Self {
        Self::new(ProblemKind::System, error)
    }
}
