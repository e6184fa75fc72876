//! Tasks, the graph that they form, and scope patterns.

mod draft;
mod graph;
mod scope;
mod select;
mod validate;

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

pub use draft::{Draft, Frame, Present, inline, open_in_order};
pub use graph::Graph;
pub use scope::Scope;
pub use select::{Selection, select};
pub use validate::{validate, validate_leniently};

use crate::protocol::{CommitId, Diagnostic, Enforcement, ListedTask, Problem, ProblemKind, Size, TaskSource, Unit};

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
    /// Those of `needs` that the plan only implies.
    pub inferred_needs: Vec<TaskId>,
    pub scope: Vec<String>,
    pub enforcement: Option<Enforcement>,
    /// Tasks with the same one never run together.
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
    /// It starts only once a person has approved it.
    #[serde(default)]
    pub approval: bool,
    #[serde(default)]
    pub duty: Duty,
    /// Tasks that do its work in its place, so that it lands only its mark.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub heirs: Vec<TaskId>,
    /// What is wrong with it in its plan, so that it cannot run.
    pub flaw: Option<String>,
    /// Absent for a task that was given inline.
    pub origin: Option<Origin>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub enum Action {
    Prompt(String),
    Run(String),
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Attachment {
    pub path: String,
    /// Its bytes in the plan's repository, once a run has pinned them.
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
pub enum Duty {
    #[default]
    Work,
    /// Brings in this commit, which becomes a second parent of its own.
    Merge(CommitId),
    Revert,
    /// Plans for the user to keep.
    Draft,
    /// Plans after a failure, or a report of more to do.
    Replan,
    /// Plans the next round towards a goal.
    Round,
    Judge,
}

impl Duty {
    pub fn advises(&self) -> bool {
        matches!(self, Self::Draft | Self::Replan | Self::Round | Self::Judge)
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

/// How a task stands in its plan.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub enum Standing {
    Open,
    Done,
    /// It runs only when asked for by its id.
    Optional,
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
    /// The file that marking it done writes, if its format has one.
    pub mark: Option<String>,
    pub marking: Marking,
}

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct Source {
    pub format: String,
    /// Relative to the repository's root, or absolute when it lies outside.
    pub path: String,
    pub unit: Unit,
    /// In a task's origin, only for a workflow, whose step is another task for each goal.
    pub goal: Option<String>,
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
    /// Commands by name, for a project that has no checks of its own.
    pub checks: BTreeMap<String, String>,
    /// Paths by name, for repositories that the settings lack.
    pub repos: BTreeMap<String, String>,
    /// A source that needs a goal, if there is one.
    pub workflow: Option<String>,
    pub diagnostics: Vec<Diagnostic>,
}

impl Plan {
    /// Fails on an error that is no one task's.
    pub fn sound(self) -> Result<Self, Problem> {
        if self.diagnostics.iter().any(Diagnostic::is_fatal) {
            return Err(Problem::diagnosed(ProblemKind::Plan, self.diagnostics));
        }
        Ok(self)
    }
}

impl From<&Origin> for TaskSource {
    fn from(origin: &Origin) -> Self {
        Self { format: origin.source.format.clone(), path: origin.path.clone(), line: origin.line }
    }
}

impl From<Task> for ListedTask {
    fn from(Task { id, title, needs, inferred_needs, scope, standing, repo, origin, .. }: Task) -> Self {
        let (done, optional) = (standing == Standing::Done, standing == Standing::Optional);
        Self { id, title, needs, inferred_needs, scope, done, optional, repo, source: origin.as_ref().map(Into::into) }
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
            inferred_needs: Vec::new(),
            mutex: None,
            repo: None,
            changes: Changes::Required,
            standing: Standing::Open,
            context: Vec::new(),
            attachments: Vec::new(),
            approval: false,
            duty: Duty::Work,
            heirs: Vec::new(),
            flaw: None,
            origin: None,
        }
    }

    pub fn is_read_only(&self) -> bool {
        self.changes == Changes::Forbidden
    }

    /// What no other task may hold while this one is under way. A mutex is held as a path that no project has.
    pub fn claim(&self) -> Scope {
        let mutex = self
            .mutex
            .iter()
            .map(|name| format!(".git/mutex-{}", name.bytes().map(|byte| format!("{byte:02x}")).collect::<String>()));
        let scope = self.scope.iter().filter(|_| !self.is_read_only()).cloned();
        Scope::new(&scope.chain(mutex).collect::<Vec<_>>()).unwrap_or_default()
    }

    /// Whether it is meant to change its repository, rather than only to land a mark.
    pub fn brings_work(&self) -> bool {
        self.changes == Changes::Required || (self.uses_agent() && !self.is_read_only())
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
            inferred_needs: self.inferred_needs.clone(),
            standing: self.standing,
            flaw: self.flaw.clone(),
            context: self.context.clone(),
            attachments: self.attachments.clone(),
            repo: self.repo.clone(),
            heirs: self.heirs.clone(),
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
