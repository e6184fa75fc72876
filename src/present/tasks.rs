//! What a task asks for and how it stands, in words for people and for agents.

use std::borrow::Cow;
use std::fmt::Display;

use crate::engine::{Phase, TaskState};
use crate::model::plan::{ExistingTask, Task};
use crate::model::{Cause, Occasion, PrerequisiteOutcome};
use crate::protocol::TaskStatus;
use crate::text::abridge;

/// A planner is shown this much of a failed task's text.
const MAX_QUOTED_BYTES: usize = 4000;

/// Returns the task's instruction or, for a task that the run gave itself, its occasion in words.
pub fn task_text(task: &Task) -> Cow<'_, str> {
    match &task.occasion {
        Some(occasion) => Cow::Owned(describe_occasion(occasion)),
        None => Cow::Borrowed(task.instruction.text()),
    }
}

/// Returns the task's own title or, for a final review, what it reviews.
pub fn task_title(task: &Task) -> Cow<'_, str> {
    if task.occasion != Some(Occasion::FinalReview) {
        return Cow::Borrowed(&task.title);
    }
    match &task.repo {
        Some(repo) => Cow::Owned(format!("whole run in {repo}")),
        None => Cow::Borrowed("whole run"),
    }
}

/// Returns the `reason` in a task's status: its question, or why it waits, has failed, is blocked or has moved.
pub fn task_reason(entry: &TaskState) -> Option<String> {
    match &entry.phase {
        Phase::Asking { question } => Some(question.clone()),
        _ => reason_beside_state(&entry.cause()?),
    }
}

/// Returns whether an agent has worked on the task, and has not said what it used.
pub fn has_unknown_usage(task: &TaskStatus) -> bool {
    task.agent.is_some() && task.attempts > 0 && task.usage.is_none()
}

/// Returns how a task stands, for a planner or a judge: its state, and any reason for that.
pub fn outline_state(task: &ExistingTask) -> String {
    match task.cause.as_ref().and_then(reason_beside_state) {
        Some(reason) => format!("{}: {reason}", task.state),
        None => task.state.clone(),
    }
}

/// Returns what an agent is told of one of its task's prerequisites.
pub fn prerequisite_message(outcome: &PrerequisiteOutcome) -> String {
    match outcome {
        PrerequisiteOutcome::Done { message } => message.clone(),
        PrerequisiteOutcome::Superseded { by } => format!("These tasks were done in its place: {}", by.join(", ")),
        PrerequisiteOutcome::Skipped => "The user skipped this task. Its work is not here.".into(),
    }
}

/// A task that waits for approval gets no reason, since its state says as much.
fn reason_beside_state(cause: &Cause) -> Option<String> {
    match cause {
        Cause::Approval { .. } => None,
        other => Some(other.to_string()),
    }
}

fn describe_occasion(occasion: &Occasion) -> String {
    match occasion {
        Occasion::Failure { task, asked, cause } => {
            let asked = abridge(asked, MAX_QUOTED_BYTES);
            format!("Task `{task}` has failed for good: {cause}\n\nIt was asked:\n\n{asked}")
        }
        Occasion::FollowUps { task, items } => {
            format!("Task `{task}` has landed, and its agent reports more to do:\n\n{}", bullet_list(items))
        }
        Occasion::FirstRound { goal } => format!("Plan the work for this goal: {goal}"),
        Occasion::NextRound { goal, shortfalls } => {
            format!("This goal is not met yet: {goal}\n\nWhat is lacking:\n\n{}", bullet_list(shortfalls))
        }
        Occasion::FinalReview => "Review the whole run before it is integrated.".into(),
    }
}

fn bullet_list<T: Display>(items: &[T]) -> String {
    let lines: Vec<String> = items.iter().map(|item| format!("- {item}")).collect();
    lines.join("\n")
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::model::Shortfall;
    use crate::model::plan::Instruction;

    fn task_for(occasion: Occasion) -> Task {
        Task { occasion: Some(occasion), ..Task::new("own-1", Instruction::Prompt(String::new())) }
    }

    #[test]
    fn a_planner_is_told_each_thing_that_the_goal_lacks() {
        let shortfalls = vec![
            Shortfall::FailingCheck { name: "test".into() },
            Shortfall::FailedTask {
                task: "a".into(),
                cause: Box::new(Cause::Unworkable { message: "no disk".into() }),
            },
        ];
        assert_eq!(
            task_text(&task_for(Occasion::NextRound { goal: "Ship".into(), shortfalls })),
            "This goal is not met yet: Ship\n\nWhat is lacking:\n\n- check `test` fails\n- task `a` has failed: no disk"
        );
    }

    #[test]
    fn a_final_review_is_titled_by_what_it_reviews() {
        let review = task_for(Occasion::FinalReview);
        assert_eq!(task_title(&review), "whole run");
        assert_eq!(task_title(&Task { repo: Some("api".into()), ..review }), "whole run in api");
    }
}
