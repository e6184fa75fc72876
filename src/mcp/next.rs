//! Tells a supervising agent what to do next, from a run's cause and actions.

use serde_json::Value;

use super::tools;
use crate::protocol::{Action, CauseKind, RunState, Status};

/// The text names the actions of no more tasks than this.
const MAX_TASKS: usize = 5;

pub fn next_steps(status: &Status) -> String {
    let mut sentences = vec![situation(status)];
    let mut actions: Vec<&Action> = Vec::new();
    let needs_a_decision = |kind| !matches!(kind, CauseKind::Blocked | CauseKind::Moved);
    let stuck =
        status.tasks.iter().filter(|task| task.cause.as_ref().is_some_and(|cause| needs_a_decision(cause.kind)));
    for task in stuck.take(MAX_TASKS) {
        actions.extend(task.actions.iter().filter(|action| !matches!(&*action.method, "task/steer" | "task/skip")));
    }
    if status.pid.is_none() {
        actions.extend(&status.actions);
    }
    if actions.iter().any(|action| matches!(&*action.method, "task/approve" | "suggestion/approve")) {
        sentences.push(
            "Only the user can approve, with `laneway approve`. Tell them what waits, and do not skip it for them."
                .into(),
        );
    }
    sentences.extend(actions.into_iter().filter_map(tool_call));
    sentences.join(" ")
}

fn situation(status: &Status) -> String {
    if status.pid.is_some() {
        let after = status.seq;
        return format!(
            "The run goes on. See to any task that is asking or failed, then call run_wait with after={after}."
        );
    }
    match (status.cause.as_ref().map(|cause| cause.kind), status.state) {
        (Some(CauseKind::PausedByUser | CauseKind::StoppedByUser | CauseKind::BudgetSpent), _) => {
            "The run was halted, or has spent its budget. Go on only if you halted it, or the user says so.".into()
        }
        (None, RunState::Completed) if status.integrated => "The run is complete, and integrated.".into(),
        (None, RunState::Completed) => "The run is complete.".into(),
        _ => "The run is not going, and `reason` says why. After you mend a task, call run_resume.".into(),
    }
}

/// Returns the action as a sentence, unless it has no tool.
fn tool_call(action: &Action) -> Option<String> {
    let tool = tools::name(&action.method)?;
    let params = Value::Object(action.params.clone());
    let input = action.input.as_ref().map(|input| format!(" and your `{}`", input.name)).unwrap_or_default();
    Some(format!("{}: call {tool} with {params}{input}.", action.label))
}
