//! Tasks, the graph that they form, and scope patterns.

mod graph;
mod scope;
mod select;

use serde::{Deserialize, Serialize};

pub use graph::{Graph, validate};
pub use scope::Scope;
pub use select::select;

use crate::protocol::{Diagnostic, Enforcement, Problem, ProblemKind, Size};

pub type TaskId = String;

/// Escaped, an id must fit a file name.
pub const MAX_ID_BYTES: usize = 80;
pub const MAX_TASKS: usize = 100_000;

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Task {
    pub id: TaskId,
    pub title: String,
    pub action: Action,
    pub needs: Vec<TaskId>,
    pub scope: Vec<String>,
    pub enforcement: Option<Enforcement>,
    pub checks: Vec<String>,
    pub size: Size,
    pub agent: Option<String>,
    pub read_only: bool,
    pub done: bool,
    /// Absent for a task that was given inline.
    pub origin: Option<Origin>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub enum Action {
    Prompt(String),
    Run(String),
}

/// Where a task is written down.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Origin {
    pub source: Source,
    /// The id that the source knows, which lacks any qualifier.
    pub id: String,
    pub path: String,
    pub line: Option<u32>,
    pub marking: Marking,
}

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct Source {
    pub format: String,
    /// Relative to the repository's root, or absolute when it lies outside.
    pub path: String,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub enum Marking {
    /// In the commit that lands the task.
    Commit,
    /// In the user's own file, by `integrate`, because that file is not the one in the run's base.
    Checkout,
}

#[derive(Clone, Debug, Default)]
pub struct Plan {
    pub goal: Option<String>,
    pub tasks: Vec<Task>,
    pub diagnostics: Vec<Diagnostic>,
}

impl Plan {
    /// Fails if any diagnostic is an error.
    pub fn sound(self) -> Result<Self, Problem> {
        if self.diagnostics.iter().any(Diagnostic::is_error) {
            return Err(Problem::diagnosed(ProblemKind::Plan, self.diagnostics));
        }
        Ok(self)
    }
}

impl Action {
    pub fn text(&self) -> &str {
        let (Self::Prompt(text) | Self::Run(text)) = self;
        text
    }
}

impl Task {
    pub fn new(id: &str, action: Action) -> Self {
        Self {
            id: id.into(),
            title: id.into(),
            action,
            needs: Vec::new(),
            scope: Vec::new(),
            enforcement: None,
            checks: Vec::new(),
            size: Size::M,
            agent: None,
            read_only: false,
            done: false,
            origin: None,
        }
    }

    pub fn uses_agent(&self) -> bool {
        matches!(self.action, Action::Prompt(_))
    }

    pub fn error(&self, code: &str, message: String) -> Diagnostic {
        let origin = self.origin.as_ref();
        Diagnostic::error(code, message).at(origin.map(|origin| origin.path.clone()), origin.and_then(|o| o.line))
    }

    /// This task with the wording of a later edit. Its place in the graph stays as the run pinned it.
    pub fn reworded(&self, edited: &Task) -> Task {
        Task {
            id: self.id.clone(),
            needs: self.needs.clone(),
            done: self.done,
            origin: self.origin.clone(),
            agent: edited.agent.clone().or(self.agent.clone()),
            ..edited.clone()
        }
    }
}

#[cfg(test)]
pub fn task(id: &str, needs: &[&str]) -> Task {
    Task { needs: needs.iter().map(|&need| need.into()).collect(), ..Task::new(id, Action::Prompt(id.into())) }
}
