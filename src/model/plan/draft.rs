//! Turns the tasks that a client or a planner gives as data into a plan, and validates a planner's draft.

use std::collections::{BTreeMap, HashSet};
use std::sync::Arc;

use serde::{Deserialize, Serialize};

use super::{Attachment, Changes, Graph, Instruction, Plan, Standing, Task, TaskId, validate};
use crate::model::{Cause, Diagnostic, InlineTask};

const MAX_DRAFTED_TASKS: usize = 200;

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Draft {
    pub tasks: Vec<InlineTask>,
    /// Each task that is to give way, and the new ones that take its place. With none, it is dropped.
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    pub supersede: BTreeMap<TaskId, Vec<TaskId>>,
    #[serde(default, skip_serializing_if = "String::is_empty")]
    pub reason: String,
}

/// A task that the plan has already, as a planner is told of it.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct ExistingTask {
    pub id: TaskId,
    pub title: String,
    pub needs: Vec<TaskId>,
    pub state: String,
    pub cause: Option<Cause>,
    /// A draft may supersede this task.
    pub may_be_superseded: bool,
}

/// The existing tasks, agents and repositories that a draft is validated against.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct PlanOutline {
    pub present: Vec<ExistingTask>,
    pub agents: Vec<String>,
    pub repos: Vec<String>,
}

impl Draft {
    /// Returns a message for each reason why the draft cannot be applied.
    pub fn problems(&self, outline: &PlanOutline) -> Vec<String> {
        if self.tasks.len() > MAX_DRAFTED_TASKS {
            return vec![format!("a draft may hold at most {MAX_DRAFTED_TASKS} tasks")];
        }
        let Plan { tasks: new, mut diagnostics, .. } = inline(self.tasks.clone());
        let mut problems = unknown_names(&new, outline);
        for task in &new {
            if task.standing == Standing::Done && !outline.present.is_empty() {
                problems.push(format!("task `{}` is new, and so cannot be done", task.id));
            }
        }
        problems.extend(self.supersede_problems(&new, outline));

        let mut all_tasks: Vec<Task> = outline.present.iter().map(|task| self.placeholder(task)).collect();
        all_tasks.extend(new);
        diagnostics.extend(validate(&all_tasks));
        problems.extend(diagnostics.iter().map(ToString::to_string));
        problems
    }

    fn supersede_problems(&self, new: &[Task], outline: &PlanOutline) -> Vec<String> {
        let new_ids: HashSet<&TaskId> = new.iter().map(|task| &task.id).collect();
        let mut problems = Vec::new();
        for (old, replacements) in &self.supersede {
            if !outline.present.iter().any(|task| task.id == *old && task.may_be_superseded) {
                problems.push(format!(
                    "`{old}` cannot be superseded: it has landed, waits for approval, or is no task of this run"
                ));
            }
            for replacement in replacements {
                if !new_ids.contains(replacement) {
                    problems.push(format!("`{replacement}` supersedes `{old}`, and is not a new task"));
                }
            }
        }
        problems
    }

    /// Returns a task that stands for an existing one during validation. A superseded task needs its replacements.
    fn placeholder(&self, existing: &ExistingTask) -> Task {
        let mut needs = existing.needs.clone();
        if let Some(replacements) = self.supersede.get(&existing.id) {
            needs.extend_from_slice(replacements);
        }
        Task { needs, ..Task::new(&existing.id, Instruction::Run(existing.id.clone())) }
    }
}

/// Returns a message for each agent or repository that a task names and that does not exist.
fn unknown_names(tasks: &[Task], outline: &PlanOutline) -> Vec<String> {
    let mut problems = Vec::new();
    for task in tasks {
        if let Some(agent) = &task.agent
            && !outline.agents.contains(agent)
        {
            problems.push(format!("task `{}` names the agent `{agent}`, which does not exist", task.id));
        }
        if let Some(repo) = &task.repo
            && !outline.repos.contains(repo)
        {
            problems.push(format!("task `{}` names the repository `{repo}`, which does not exist", task.id));
        }
    }
    problems
}

/// Builds a plan from tasks that were given as data.
pub fn inline(tasks: Vec<InlineTask>) -> Plan {
    let mut plan = Plan::default();
    for task in tasks {
        let mut error =
            |code, cause| plan.diagnostics.push(Diagnostic::error(code, format!("task `{}` {cause}", task.id)));
        if !task.id.chars().all(|c| c.is_alphanumeric() || "._-".contains(c)) {
            error("invalid-id", "needs an id made of letters, digits, `.`, `_` and `-`");
        }
        if task.prompt.is_some() && task.run.is_some() {
            error("two-actions", "has both `prompt` and `run`; keep one");
        }
        plan.tasks.push(task_from_inline(task));
    }
    plan
}

fn task_from_inline(task: InlineTask) -> Task {
    let instruction = match task.run {
        Some(command) => Instruction::Run(command),
        None => Instruction::Prompt(task.prompt.or(task.title.clone()).unwrap_or_default()),
    };
    Task {
        title: task.title.unwrap_or(task.id.clone()),
        needs: task.needs,
        scope: task.scope,
        enforcement: task.enforcement,
        checks: task.checks,
        size: task.size,
        agent: task.agent,
        repo: task.repo,
        attachments: task.attach.into_iter().map(Attachment::of).collect(),
        approval: task.approval,
        changes: if task.read_only { Changes::Forbidden } else { Changes::Required },
        standing: if task.done { Standing::Done } else { Standing::Open },
        ..Task::new(&task.id, instruction)
    }
}

/// Returns the open tasks, with prerequisites before the tasks that need them.
pub fn open_in_order(tasks: &[Task]) -> Vec<Arc<Task>> {
    let mut open = Vec::new();
    for index in Graph::new(tasks.iter()).order() {
        if tasks[index].standing == Standing::Open {
            open.push(Arc::new(tasks[index].clone()));
        }
    }
    open
}
