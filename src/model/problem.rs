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
        Self { kind, message: cause.to_string(), hint: None, diagnostics: Vec::new() }
    }

    pub fn hint(self, hint: impl Into<String>) -> Self {
        Self { hint: Some(hint.into()), ..self }
    }

    /// Its message holds the errors among these, one a line.
    pub fn diagnosed(kind: ProblemKind, diagnostics: Vec<Diagnostic>) -> Self {
        let errors = diagnostics.iter().filter(|diagnostic| diagnostic.is_error());
        let message = errors.take(20).map(Diagnostic::to_string).collect::<Vec<_>>().join("\n");
        Self { kind, message, hint: None, diagnostics }
    }

    pub fn within(self, opening: &str) -> Self {
        Self { message: format!("{opening}{}", self.message), ..self }
    }

    /// With a general hint, where it has none of its own.
    pub fn advised(self) -> Self {
        let general = match self.kind {
            ProblemKind::Repository | ProblemKind::System => "`laneway doctor` says what would stop a run",
            ProblemKind::Settings => "correct laneway.toml, or the option that was given",
            ProblemKind::Plan => "correct the plan; `laneway tasks` lists its errors",
            ProblemKind::NotFound | ProblemKind::Refused => "`laneway status` says how the run stands",
            ProblemKind::NotAccepted => "add a task that mends it, with `laneway add`",
        };
        Self { hint: self.hint.or(Some(general.into())), ..self }
    }

    pub fn with_hint(&self) -> String {
        self.hint.as_ref().map_or(self.message.clone(), |hint| format!("{}; {hint}", self.message))
    }
}

impl From<std::io::Error> for Problem {
    fn from(error: std::io::Error) -> Self {
        Self::new(ProblemKind::System, error)
    }
}
