//! Puts a run's status into words: what landed, what did not and why, and what to type next.

use std::collections::HashSet;

use console::style;

use super::render::table;
use super::terminal::Terminal;
use crate::present::has_unknown_usage;
use crate::protocol::{
    Action, CheckOutcome, JobStatus, RunState, SpanKind, Status, SuggestedTask, Suggestion, TaskState, TaskStatus,
};
use crate::text::{abridge, count, list, one_line, printable, short, visible};

const MAX_REASON_BYTES: usize = 600;

/// Tasks in these states are listed together, one line for each state, unless they have a reason of their own.
const GROUPED_STATES: [TaskState; 6] = [
    TaskState::Landed,
    TaskState::Approval,
    TaskState::Waiting,
    TaskState::Blocked,
    TaskState::Skipped,
    TaskState::Pending,
];

/// Returns a table of the tasks, followed by the overview.
pub fn status(status: &Status, terminal: &Terminal) -> String {
    let rows = status.tasks.iter().map(|task| {
        let commit = task.commit.as_deref().map_or(String::new(), |commit| short(commit).into());
        [task.state.to_string(), task.id.clone(), commit, attempts(task), task.title.clone()]
    });
    let warnings: String = status.warnings.iter().map(|warning| format!("warning: {}\n", one_line(warning))).collect();
    format!("{}\n{warnings}{}", table(rows), overview(status, terminal))
}

/// Returns the headline, all that a person should know of the tasks, and the next steps. A foreground run ends with it.
pub fn overview(status: &Status, terminal: &Terminal) -> String {
    let mut lines = vec![String::new(), headline(status)];
    lines.extend(GROUPED_STATES.into_iter().filter_map(|state| group_line(status, state)));
    for task in &status.tasks {
        lines.extend(task_lines(status, task));
    }
    lines.extend(read_only_results(status));
    lines.extend(pending_decisions(status));
    lines.extend(status.jobs.iter().map(job_line));
    lines.extend(status.requests.iter().map(|url| format!("  delivered as {}", one_line(url))));
    if let Some(usage) = status.usage {
        lines.push(format!("  {} tokens in, {} out, {}", usage.input_tokens, usage.output_tokens, usage.cost()));
    } else if status.tasks.iter().any(has_unknown_usage) {
        lines.push("  tokens and cost unknown".into());
    }
    lines.extend(next_steps(status, terminal));
    lines.join("\n")
}

/// Returns the task's reason if that deserves a line of its own: it is not the run's, nor the effect of another task.
fn own_reason<'a>(status: &Status, task: &'a TaskStatus) -> Option<&'a str> {
    if task.reason == status.reason || task.state == TaskState::Blocked {
        return None;
    }
    task.reason.as_deref()
}

/// Lists the tasks in one state that have no reason of their own. For blocked tasks, the first one's reason is added.
fn group_line(status: &Status, state: TaskState) -> Option<String> {
    let tasks: Vec<&TaskStatus> =
        status.tasks.iter().filter(|task| task.state == state && own_reason(status, task).is_none()).collect();
    let ids = one_line(&list(tasks.iter().map(|task| &task.id)));
    if ids.is_empty() {
        return None;
    }
    if state == TaskState::Blocked {
        for task in tasks {
            if let Some(reason) = &task.reason {
                let example = one_line(&format!("({}: {reason})", task.id));
                return Some(format!("  {state}: {ids} {example}"));
            }
        }
    }
    Some(format!("  {state}: {ids}"))
}

/// Returns a line for the task's own reason, and one for each note on it.
fn task_lines(status: &Status, task: &TaskStatus) -> Vec<String> {
    let id = one_line(&task.id);
    let mut lines = Vec::new();
    if let Some(reason) = own_reason(status, task) {
        lines.push(format!("  {} {id}: {}", style(task.state).red(), one_line(&abridge(reason, MAX_REASON_BYTES))));
    }
    for note in task_notes(task) {
        lines.push(format!("  note on {id}: {}", one_line(&note)));
    }
    lines
}

fn task_notes(task: &TaskStatus) -> Vec<String> {
    let mut notes = Vec::new();
    for check in &task.checks {
        if matches!(check.outcome, CheckOutcome::Flaky | CheckOutcome::Known | CheckOutcome::Skipped) {
            notes.push(format!("check `{}` {}", check.name, check.outcome.phrase()));
        }
    }
    if !task.superseded_by.is_empty() {
        notes.push(format!("superseded by {}", list(&task.superseded_by)));
    }
    notes.extend(task.findings.iter().map(ToString::to_string));
    notes.extend(task.warnings.iter().cloned());
    notes
}

/// Quotes the message of each read-only task that no other task needs, since that message is a result of the run.
fn read_only_results(status: &Status) -> Vec<String> {
    let needed: HashSet<&String> = status.tasks.iter().flat_map(|task| &task.needs).collect();
    let mut lines = Vec::new();
    for task in &status.tasks {
        if task.read_only
            && !needed.contains(&task.id)
            && let Some(message) = &task.message
        {
            lines.push(format!("  {} says:", one_line(&task.id)));
            lines.extend(printable(message).lines().map(|line| format!("    {line}")));
        }
    }
    lines
}

/// Describes the suggestions and the tasks that wait for a person's approval.
fn pending_decisions(status: &Status) -> Vec<String> {
    let mut lines = Vec::new();
    for Suggestion { id, reason, add, supersede } in &status.suggestions {
        lines.push(format!("  suggestion {id}: {}", one_line(reason)));
        lines.extend(supersede.iter().map(|old| format!("    supersede {}", one_line(old))));
        lines.extend(add.iter().map(|task| format!("    add {}", describe_proposal(task))));
    }
    for task in &status.tasks {
        if let Some(proposal) = &task.proposal {
            lines.push(format!("  to approve {}", describe_proposal(proposal)));
        }
    }
    lines
}

pub fn after_sync(status: &Status, terminal: &Terminal) -> String {
    let base = status.base_branch.as_deref().unwrap_or("its base");
    format!("{} has all that {base} has.{}", status.branch, overview(status, terminal))
}

pub fn after_command(status: &Status, terminal: &Terminal) -> String {
    let next = match (status.pid, status.state) {
        (Some(_), RunState::Paused) => {
            format!("Running work is finishing. Wait for it with {}", terminal.command("wait"))
        }
        (Some(_), _) => format!("Follow it with {}", terminal.command("events --follow")),
        (None, _) => next_steps(status, terminal).join("\n"),
    };
    format!("{}\n{next}", headline(status))
}

fn headline(status: &Status) -> String {
    let landed = status.tasks.iter().filter(|task| task.state == TaskState::Landed).count();
    let verdict = if status.verified { "" } else { ", unverified" };
    let place = if status.integrated {
        format!("integrated into {}", status.base_branch.as_deref().unwrap_or("HEAD"))
    } else {
        format!("on {}", status.branch)
    };
    let reason = status.reason.as_deref().map(|reason| format!("\n  {}", printable(reason))).unwrap_or_default();
    let title = style(format!("Run {} {}", status.run, status.state)).bold();
    format!("{title}: {landed} of {} landed{verdict}, {place}{reason}", count(status.tasks.len(), "task"))
}

fn describe_proposal(task: &SuggestedTask) -> String {
    let commands: String = task.commands.iter().map(|command| format!("; runs `{}`", visible(command))).collect();
    one_line(&format!("{}: {}", task.id, task.title)) + &commands.replace('\n', "\n      ")
}

fn job_line(job: &JobStatus) -> String {
    let tasks = list(&job.tasks);
    let subject = match job.kind {
        SpanKind::Check if tasks.is_empty() => "the check of the base".to_owned(),
        SpanKind::Check => format!("the check of {tasks}"),
        _ => tasks,
    };
    let place = match &job.worker {
        Some(worker) => format!("is on worker {worker}"),
        None => format!("waits on the queue {}", job.queue),
    };
    format!("  {}", one_line(&format!("{subject} {place}")))
}

fn attempts(task: &TaskStatus) -> String {
    if task.attempts > 1 { count(task.attempts as usize, "attempt") } else { String::new() }
}

/// Returns a line for each action that is worth a person's while: those of the first task of each kind that waits for
/// a person, and then the run's.
fn next_steps(status: &Status, terminal: &Terminal) -> Vec<String> {
    let mut actions: Vec<&Action> = Vec::new();
    for state in [TaskState::Asking, TaskState::Approval, TaskState::Failed] {
        let Some(task) = status.tasks.iter().find(|task| task.state == state) else { continue };
        actions.extend(task.actions.first());
        actions.extend(task.actions.iter().filter(|action| action.method == "task/accept"));
    }
    actions.extend(status.actions.iter().filter(|action| !matches!(&*action.method, "run/pause" | "run/stop")));
    let step = |label: &str, arguments: &str| format!("{label}: {}", terminal.command(arguments));
    let mut steps: Vec<String> = actions.iter().map(|action| step(&action.label, &action.command_line())).collect();
    if status.pid.is_some() {
        steps.push(step("Wait for it", &format!("wait {}", status.run)));
    }
    steps
}
