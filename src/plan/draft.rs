//! Tasks that a client or a planner gives as data, and what a planner may do to a plan with them.

use std::collections::{BTreeMap, HashSet};

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::{Action, Attachment, Changes, Plan, Standing, Task, TaskId, validate};
use crate::protocol::{Diagnostic, InlineTask};

const MAX_DRAFTED_TASKS: usize = 200;

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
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
pub struct Present {
    pub id: TaskId,
    pub title: String,
    pub needs: Vec<TaskId>,
    pub state: String,
    pub may_give_way: bool,
}

/// What a draft must fit.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Frame {
    pub present: Vec<Present>,
    pub agents: Vec<String>,
    pub repos: Vec<String>,
}

impl Draft {
    pub fn problems(&self, frame: &Frame) -> Vec<String> {
        if self.tasks.len() > MAX_DRAFTED_TASKS {
            return vec![format!("a draft may hold at most {MAX_DRAFTED_TASKS} tasks")];
        }
        let Plan { tasks: new, mut diagnostics, .. } = inline(self.tasks.clone());
        let mut problems = Vec::new();
        for task in &new {
            let strangers = [("agent", &task.agent, &frame.agents), ("repository", &task.repo, &frame.repos)];
            problems.extend(strangers.into_iter().filter_map(|(kind, name, known)| {
                let unknown = name.as_ref().filter(|name| !known.contains(name))?;
                Some(format!("task `{}` names the {kind} `{unknown}`, which does not exist", task.id))
            }));
        }
        let claimed = new.iter().filter(|task| task.standing == Standing::Done && !frame.present.is_empty());
        problems.extend(claimed.map(|task| format!("task `{}` is new, and so cannot be done", task.id)));
        let new_ids: HashSet<&TaskId> = new.iter().map(|task| &task.id).collect();
        for (old, heirs) in &self.supersede {
            if !frame.present.iter().any(|task| task.id == *old && task.may_give_way) {
                problems.push(format!(
                    "`{old}` cannot be superseded: it has landed, waits for approval, or is no task of this run"
                ));
            }
            let strangers = heirs.iter().filter(|heir| !new_ids.contains(heir));
            problems.extend(strangers.map(|heir| format!("`{heir}` supersedes `{old}`, and is not a new task")));
        }
        let stand_in = |task: &Present| {
            let needs = task.needs.iter().chain(self.supersede.get(&task.id).into_iter().flatten()).cloned().collect();
            Task { needs, ..Task::new(&task.id, Action::Run(task.id.clone())) }
        };
        diagnostics.extend(validate(&frame.present.iter().map(stand_in).chain(new).collect::<Vec<_>>()));
        problems.into_iter().chain(diagnostics.iter().map(ToString::to_string)).collect()
    }
}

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
        let action =
            task.run.map_or(Action::Prompt(task.prompt.or(task.title.clone()).unwrap_or_default()), Action::Run);
        plan.tasks.push(Task {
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
            ..Task::new(&task.id, action)
        });
    }
    plan
}

/// Prerequisites come before the tasks that need them, and done tasks are left out.
pub fn open_in_order(tasks: &[Task]) -> Vec<std::sync::Arc<Task>> {
    let in_order = super::Graph::new(tasks.iter()).order().into_iter().map(|at| &tasks[at]);
    in_order.filter(|task| task.standing == Standing::Open).cloned().map(Into::into).collect()
}
