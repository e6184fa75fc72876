//! Defines tasks and plans, the graph that tasks form, and their scopes.

mod draft;
mod graph;
mod scope;
mod select;
mod validate;

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

pub use draft::{Draft, ExistingTask, PlanOutline, inline, open_in_order};
pub use graph::{Graph, reach};
pub use scope::{Claim, Scope};
pub use select::{SelectError, Selection, select};
pub use validate::{validate, validate_leniently};

use crate::model::{CommitId, Diagnostic, Enforcement, Occasion, Problem, ProblemKind, Size, Unit};

pub type TaskId = String;

/// An id must still fit a file name once it is escaped.
pub const MAX_ID_BYTES: usize = 80;
pub const MAX_TASKS: usize = 100_000;

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Task {
    pub id: TaskId,
    pub title: String,
    pub instruction: Instruction,
    pub needs: Vec<TaskId>,
    /// The entries of `needs` that the plan implies but does not state.
    pub inferred_needs: Vec<TaskId>,
    pub scope: Vec<String>,
    pub enforcement: Option<Enforcement>,
    /// Tasks that name the same mutex never run together.
    pub mutex: Option<String>,
    pub checks: Vec<String>,
    pub size: Size,
    pub agent: Option<String>,
    pub repo: Option<String>,
    pub changes: Changes,
    pub standing: Standing,
    /// Files for the agent to read.
    pub context: Vec<String>,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub attachments: Vec<Attachment>,
    /// The task starts only once a person has approved it.
    #[serde(default)]
    pub approval: bool,
    pub kind: TaskKind,
    /// Why the run gave itself this task, which `present` turns into its text.
    pub occasion: Option<Occasion>,
    /// The tasks that do this task's work in its place, so that this task lands only its done mark.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub superseded_by: Vec<TaskId>,
    /// The error in the task's plan entry that keeps it from running.
    pub plan_error: Option<String>,
    /// A task that was given inline has no origin.
    pub origin: Option<Origin>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub enum Instruction {
    Prompt(String),
    Run(String),
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Attachment {
    pub path: String,
    /// The id under which the file's bytes are kept, once a run has pinned them.
    pub blob: Option<String>,
}

impl Attachment {
    pub fn of(path: String) -> Self {
        Self { path, blob: None }
    }
}

/// What a task is for.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub enum TaskKind {
    #[default]
    Work,
    /// The task merges this commit, which becomes the second parent of the task's commit.
    Merge(CommitId),
    Revert,
    /// The task drafts a plan for the user to keep.
    Draft,
    /// The task revises the plan after a failure, or after a report of more to do.
    Replan,
    /// The task plans the next round towards a goal.
    Round,
    Judge,
    /// Reviews the whole run before it is integrated.
    FinalReview,
}

impl TaskKind {
    pub fn is_advisory(&self) -> bool {
        matches!(self, Self::Draft | Self::Replan | Self::Round | Self::Judge | Self::FinalReview)
    }
}

/// What a task must do to the project's files in order to succeed.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub enum Changes {
    Required,
    Allowed,
    Forbidden,
}

/// A task's status as its plan file states it.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub enum Standing {
    Open,
    Done,
    /// The task runs only when the user names its id.
    Optional,
}

/// Where a task is written down.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Origin {
    pub source: Source,
    /// The id as the source has it, without the qualifier that tells sources apart.
    pub id: String,
    pub path: String,
    pub line: Option<u32>,
    /// The file that is written to mark the task done, if the format has one.
    pub mark: Option<String>,
    pub marking: Marking,
}

/// A file or folder that holds a plan, with its format.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct Source {
    pub format: String,
    /// The path is relative to the repository's root, or absolute if the source lies outside.
    pub path: String,
    pub unit: Unit,
    /// In a task's origin, only a workflow keeps the goal, because its step is a different task for each goal.
    pub goal: Option<String>,
}

/// Where a task is marked done.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub enum Marking {
    /// The mark is part of the commit that lands the task.
    Commit,
    /// `integrate` writes the mark to the user's own file, because that file differs from the one in the run's base.
    Checkout,
}

#[derive(Clone, Debug, Default)]
pub struct Plan {
    pub goal: Option<String>,
    pub tasks: Vec<Task>,
    /// Commands by name, for a project that has no checks of its own.
    pub checks: BTreeMap<String, String>,
    /// Paths by name, for repositories that the settings lack.
    pub repos: BTreeMap<String, String>,
    /// The path of a source that is a workflow, and so needs a goal.
    pub workflow: Option<String>,
    pub diagnostics: Vec<Diagnostic>,
}

impl Plan {
    /// Fails if the plan has an error that is not confined to one task.
    pub fn require_valid(self) -> Result<Self, Problem> {
        if self.diagnostics.iter().any(Diagnostic::is_fatal) {
            return Err(Problem::diagnosed(ProblemKind::Plan, self.diagnostics));
        }
        Ok(self)
    }
}

impl Instruction {
    pub fn text(&self) -> &str {
        let (Self::Prompt(text) | Self::Run(text)) = self;
        text
    }
}

impl Task {
    pub fn new(id: &str, instruction: Instruction) -> Self {
        Self {
            id: id.into(),
            title: id.into(),
            instruction,
            needs: Vec::new(),
            scope: Vec::new(),
            enforcement: None,
            checks: Vec::new(),
            size: Size::M,
            agent: None,
            inferred_needs: Vec::new(),
            mutex: None,
            repo: None,
            changes: Changes::Required,
            standing: Standing::Open,
            context: Vec::new(),
            attachments: Vec::new(),
            approval: false,
            kind: TaskKind::Work,
            occasion: None,
            superseded_by: Vec::new(),
            plan_error: None,
            origin: None,
        }
    }

    pub fn is_read_only(&self) -> bool {
        self.changes == Changes::Forbidden
    }

    pub fn claim(&self) -> Claim {
        let scope = if self.is_read_only() { Scope::default() } else { Scope::new(&self.scope).unwrap_or_default() };
        Claim { repo: self.repo.clone(), scope, mutex: self.mutex.clone() }
    }

    /// Returns whether the task is meant to change its repository, rather than only to land a done mark.
    pub fn brings_work(&self) -> bool {
        self.changes == Changes::Required || (self.uses_agent() && !self.is_read_only())
    }

    pub fn uses_agent(&self) -> bool {
        matches!(self.instruction, Instruction::Prompt(_))
    }

    pub fn error(&self, code: &str, message: String) -> Diagnostic {
        let path = self.origin.as_ref().map(|origin| origin.path.clone());
        let line = self.origin.as_ref().and_then(|origin| origin.line);
        Diagnostic::error(code, message).at(path, line)
    }

    /// Returns this task with the wording of a later edit. Its place in the graph stays as the run pinned it.
    pub fn reworded(&self, edited: &Task) -> Task {
        Task {
            id: self.id.clone(),
            needs: self.needs.clone(),
            inferred_needs: self.inferred_needs.clone(),
            standing: self.standing,
            plan_error: self.plan_error.clone(),
            context: self.context.clone(),
            attachments: self.attachments.clone(),
            repo: self.repo.clone(),
            superseded_by: self.superseded_by.clone(),
            origin: self.origin.clone(),
            agent: edited.agent.clone().or(self.agent.clone()),
            ..edited.clone()
        }
    }
}

#[cfg(test)]
pub fn task(id: &str, needs: &[&str]) -> Task {
    Task { needs: needs.iter().map(|&need| need.into()).collect(), ..Task::new(id, Instruction::Prompt(id.into())) }
}
