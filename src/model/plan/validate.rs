//! Finds the errors that keep tasks from being run.

use std::collections::{HashMap, HashSet};

use super::{Graph, MAX_ID_BYTES, MAX_TASKS, Plan, Scope, Standing, Task};
use crate::model::Diagnostic;

/// Each round of validation finds only one cycle, so this limits the rounds.
const MAX_CYCLES: usize = 20;

/// Returns every error, with the position of its task.
fn errors(tasks: &[Task]) -> Vec<(usize, Diagnostic)> {
    let mut errors = Vec::new();
    let mut by_id: HashMap<&str, &Task> = HashMap::new();
    for (index, task) in tasks.iter().enumerate() {
        if let Some(earlier) = by_id.insert(&task.id, task) {
            let line = earlier.origin.as_ref().and_then(|origin| origin.line);
            let also = line.map(|line| format!(" (also on line {line})")).unwrap_or_default();
            errors.push((index, task.error("duplicate-id", format!("the id `{}` is repeated{also}", task.id))));
        }
    }
    for (index, task) in tasks.iter().enumerate() {
        let mut error = |code, cause: String| {
            errors.push((index, task.error(code, format!("task `{}` {cause}", cut(&task.id, 200)))))
        };
        if !is_valid_id(&task.id) {
            error("invalid-id", format!("needs an id of 1 to {MAX_ID_BYTES} bytes with no spaces"));
        }
        if task.instruction.text().trim().is_empty() {
            error("no-action", "has an empty prompt or command".into());
        }
        for need in task.needs.iter().filter(|need| !by_id.contains_key(need.as_str())) {
            error("unknown-id", format!("needs `{need}`, and no task has that id"));
        }
        if let Err(cause) = Scope::new(&task.scope) {
            error("invalid-scope", format!("has a bad scope: {cause}"));
        }
    }
    if let Some(cycle) = Graph::new(tasks.iter()).cycle() {
        let ids: Vec<&str> = cycle.iter().chain(&cycle[..1]).map(|&index| &*tasks[index].id).collect();
        let spelled = cut(&ids.join(" -> "), 1000);
        let error = tasks[cycle[0]].error("cycle", format!("the tasks need each other in a cycle: {spelled}"));
        errors.push((cycle[0], error));
    }
    errors
}

/// Shortens a text that is to be quoted in an error.
fn cut(text: &str, max_bytes: usize) -> String {
    if text.len() <= max_bytes { text.into() } else { format!("{}…", &text[..text.floor_char_boundary(max_bytes)]) }
}

fn is_valid_id(id: &str) -> bool {
    !id.is_empty() && id.len() <= MAX_ID_BYTES && !id.contains(|c: char| c.is_control() || c.is_whitespace())
}

pub fn validate(tasks: &[Task]) -> Vec<Diagnostic> {
    let mut plan = Plan { tasks: tasks.into(), ..Plan::default() };
    validate_leniently(&mut plan, |_| false);
    plan.diagnostics
}

/// Adds the errors to the plan. If `is_lenient` accepts a task, an error in that task stops only the task and its
/// dependents.
pub fn validate_leniently(plan: &mut Plan, is_lenient: impl Fn(&Task) -> bool) {
    if plan.tasks.len() > MAX_TASKS {
        plan.tasks.clear();
        let message = format!("a plan may hold at most {MAX_TASKS} tasks");
        plan.diagnostics.push(Diagnostic::error("too-many-tasks", message));
        return;
    }
    let mut reported = HashSet::new();
    for round in 0..=MAX_CYCLES {
        let mut cut_a_cycle = false;
        for (index, mut error) in errors(&plan.tasks) {
            let is_new = reported.insert((index, error.message.clone()));
            if !is_new {
                continue;
            }
            let task = &mut plan.tasks[index];
            if is_lenient(task) && round < MAX_CYCLES {
                match error.code.as_str() {
                    "cycle" => {
                        task.needs.clear();
                        task.inferred_needs.clear();
                        cut_a_cycle = true;
                    }
                    "duplicate-id" | "invalid-id" => task.id = format!("unusable-{}", index + 1),
                    _ => {}
                }
                error.task = Some(task.id.clone());
            }
            plan.diagnostics.push(error);
        }
        if !cut_a_cycle {
            break;
        }
    }
    assign_errors_to_tasks(plan);
}

/// Records on each task the first error that names it. An error that names no existing task becomes the whole plan's.
fn assign_errors_to_tasks(plan: &mut Plan) {
    let positions: HashMap<String, usize> = plan.tasks.iter().map(|task| task.id.clone()).zip(0..).collect();
    for error in plan.diagnostics.iter_mut().filter(|diagnostic| diagnostic.is_error()) {
        let Some(&index) = error.task.as_ref().and_then(|id| positions.get(id)) else {
            error.task = None;
            continue;
        };
        let task = &mut plan.tasks[index];
        if task.standing == Standing::Done {
            // An error in a finished task holds nothing up.
            error.severity = crate::model::Severity::Warning;
        } else if task.plan_error.is_none() {
            task.plan_error = Some(error.to_string());
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::model::plan::task;

    #[test]
    fn a_cycle_is_spelled_out_without_its_bystanders() {
        let errors = validate(&[task("late", &["a"]), task("a", &["b"]), task("b", &["ok", "a"]), task("ok", &[])]);
        assert_eq!(errors.len(), 1);
        assert!(errors[0].message.ends_with(": a -> b -> a"), "{errors:?}");
    }

    #[test]
    fn in_a_lenient_plan_each_error_is_one_tasks_flaw() {
        let tasks = vec![
            task("a", &["b"]),
            task("b", &["a"]),
            task("c", &["c"]),
            task("d", &["z"]),
            task("ok", &[]),
            task("ok", &[]),
        ];
        let mut plan = Plan { tasks, ..Plan::default() };
        validate_leniently(&mut plan, |_| true);
        let flawed: Vec<&str> =
            plan.tasks.iter().filter(|task| task.plan_error.is_some()).map(|task| &*task.id).collect();
        assert_eq!(flawed, ["a", "c", "d", "unusable-6"]);
        assert!(plan.require_valid().is_ok());
    }
}
