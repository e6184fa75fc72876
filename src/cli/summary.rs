//! How a run stands, in words: what landed, what did not and why, and what to type next.

use std::collections::HashSet;

use console::style;

use super::render::table;
use super::terminal::Terminal;
use crate::protocol::{
    Action, CheckOutcome, JobStatus, RunState, SpanKind, Status, SuggestedTask, Suggestion, TaskState, TaskStatus,
};
use crate::text::{abridge, count, list, one_line, printable, short, visible};

pub fn status(status: &Status, terminal: &Terminal) -> String {
    let rows = status.tasks.iter().map(|task| {
        let detail = task.commit.as_deref().map_or(String::new(), |commit| short(commit).into());
        [task.state.to_string(), task.id.clone(), detail, attempts(task), task.title.clone()]
    });
    let warnings: String = status.warnings.iter().map(|warning| format!("warning: {}\n", one_line(warning))).collect();
    format!("{}\n{warnings}{}", table(rows), ending(status, terminal))
}

pub fn ending(status: &Status, terminal: &Terminal) -> String {
    let mut lines = vec![String::new(), headline(status)];
    let in_state = |state| status.tasks.iter().filter(move |task| task.state == state);
    let is_shared =
        |task: &TaskStatus| task.reason.is_none() || task.reason == status.reason || task.state == TaskState::Blocked;
    for state in [
        TaskState::Landed,
        TaskState::Approval,
        TaskState::Waiting,
        TaskState::Blocked,
        TaskState::Skipped,
        TaskState::Pending,
    ] {
        let ids = one_line(&list(in_state(state).filter(|task| is_shared(task)).map(|task| &task.id)));
        let cause = in_state(state).find_map(|task| {
            task.reason
                .as_ref()
                .filter(|_| state == TaskState::Blocked)
                .map(|reason| format!(" ({}: {reason})", task.id))
        });
        lines.extend(
            (!ids.is_empty())
                .then(|| format!("  {state}: {ids} {}", one_line(&cause.unwrap_or_default())).trim_end().into()),
        );
    }
    for task in &status.tasks {
        let id = one_line(&task.id);
        if let Some(reason) = task.reason.as_ref().filter(|_| !is_shared(task)) {
            lines.push(format!("  {} {id}: {}", style(task.state).red(), one_line(&abridge(reason, 600))));
        }
        let is_worth_knowing =
            |outcome| matches!(outcome, CheckOutcome::Flaky | CheckOutcome::Known | CheckOutcome::Skipped);
        let checks = task.checks.iter().filter(|check| is_worth_knowing(check.outcome));
        let notes = checks.map(|check| format!("check `{}` {}", check.name, check.outcome.phrase()));
        let notes = notes
            .chain((!task.superseded_by.is_empty()).then(|| format!("superseded by {}", list(&task.superseded_by))));
        let notes = notes.chain(task.findings.iter().map(ToString::to_string)).chain(task.warnings.iter().cloned());
        lines.extend(notes.map(|note| format!("  note on {id}: {}", one_line(&note))));
    }
    let needed: HashSet<&String> = status.tasks.iter().flat_map(|task| &task.needs).collect();
    for task in status.tasks.iter().filter(|task| task.read_only && !needed.contains(&task.id)) {
        let result = task
            .message
            .iter()
            .flat_map(|message| printable(message).lines().map(|line| format!("    {line}")).collect::<Vec<_>>());
        lines.extend(task.message.iter().map(|_| format!("  {} says:", one_line(&task.id))).chain(result));
    }
    for Suggestion { id, reason, add, supersede } in &status.suggestions {
        lines.push(format!("  suggestion {id}: {}", one_line(reason)));
        lines.extend(supersede.iter().map(|old| format!("    supersede {}", one_line(old))));
        lines.extend(add.iter().map(|task| format!("    add {}", proposal(task))));
    }
    lines.extend(
        status.tasks.iter().flat_map(|task| &task.proposal).map(|task| format!("  to approve {}", proposal(task))),
    );
    lines.extend(status.jobs.iter().map(job));
    lines.extend(status.requests.iter().map(|url| format!("  delivered as {}", one_line(url))));
    if let Some(usage) = status.usage {
        lines.push(format!("  {} tokens in, {} out, {}", usage.input_tokens, usage.output_tokens, usage.cost()));
    }
    lines.extend(next_steps(status, terminal));
    lines.join("\n")
}

pub fn after_sync(status: &Status, terminal: &Terminal) -> String {
    let base = status.base_branch.as_deref().unwrap_or("its base");
    format!("{} has all that {base} has.{}", status.branch, ending(status, terminal))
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
    let opening = style(format!("Run {} {}", status.run, status.state)).bold();
    format!("{opening}: {landed} of {} landed{verdict}, {place}{reason}", count(status.tasks.len(), "task"))
}

fn proposal(task: &SuggestedTask) -> String {
    let commands: String = task.commands.iter().map(|command| format!("; runs `{}`", visible(command))).collect();
    one_line(&format!("{}: {}", task.id, task.title)) + &commands.replace('\n', "\n      ")
}

fn job(job: &JobStatus) -> String {
    let subject = match (job.kind, list(&job.tasks)) {
        (SpanKind::Check, tasks) if tasks.is_empty() => "the check of the base".into(),
        (SpanKind::Check, tasks) => format!("the check of {tasks}"),
        (_, tasks) => tasks,
    };
    let place = job
        .worker
        .as_ref()
        .map_or(format!("waits on the queue {}", job.queue), |worker| format!("is on worker {worker}"));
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
