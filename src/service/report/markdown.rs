//! Renders a report as Markdown, for people and for the body of a pull request.

use std::io;
use std::time::Duration;

use serde_json::{Value, json};

use crate::model::Usage;
use crate::present::has_unknown_usage;
use crate::protocol::{CheckStatus, Report, TaskReport, TimeSpent};
use crate::secrets::Secrets;
use crate::text::{self, abridge, one_line, short};

const TEMPLATE: &str = include_str!("report.md.jinja");
const MAX_QUOTED_BYTES: usize = 1000;

pub fn render(report: &Report, secrets: &Secrets) -> io::Result<String> {
    let TimeSpent { wall_ms, idle_ms, agent_ms, review_ms, check_ms, critical_agent_ms } = report.time;
    let times = [wall_ms, agent_ms, review_ms, check_ms, idle_ms, critical_agent_ms].map(duration);
    let tasks: Vec<Value> = report.tasks.iter().map(|task| task_values(task, secrets)).collect();
    let warnings: Vec<String> = report.warnings.iter().map(|warning| code_span(warning, secrets)).collect();
    let values = json!({
        "run": report.run,
        "state": report.state,
        "branch": report.branch,
        "verified": report.verified,
        "goal": report.goal.as_deref().map(|goal| code_span(goal, secrets)),
        "reason": report.reason.as_deref().map(|reason| code_span(reason, secrets)),
        "spent": tokens_and_cost(report.usage, &report.tasks),
        "tasks": tasks,
        "time": times,
        "path": code_span(&report.critical_path.join(" -> "), secrets),
        "warnings": warnings,
    });
    text::render(TEMPLATE, values)
}

fn task_values(report: &TaskReport, secrets: &Secrets) -> Value {
    let task = &report.task;
    json!({
        "id": code_span(&task.id, secrets),
        "title": code_span(&task.title, secrets),
        "state": task.state,
        "superseded": !task.superseded_by.is_empty(),
        "attempts": task.attempts,
        "time": duration(report.agent_ms),
        "spent": tokens_and_cost(task.usage, std::slice::from_ref(report)),
        "commit": task.commit.as_deref().map(short),
        "notes": task_notes(report, secrets),
    })
}

/// Returns the label and the text of each bullet in a task's section.
fn task_notes(report: &TaskReport, secrets: &Secrets) -> Vec<(&'static str, String)> {
    let task = &report.task;
    let checks: Vec<String> = task.checks.iter().map(describe_check).collect();
    let findings: Vec<String> = task.findings.iter().map(ToString::to_string).collect();
    let groups = [
        ("Why", task.reason.as_slice()),
        ("Superseded by", task.superseded_by.as_slice()),
        ("Its agent said", task.message.as_slice()),
        ("Check", checks.as_slice()),
        ("Finding", findings.as_slice()),
        ("Scope widened to", report.scope_changes.as_slice()),
        ("Note", task.warnings.as_slice()),
        ("Saved as", report.refs.as_slice()),
    ];
    let mut notes = Vec::new();
    for (label, texts) in groups {
        notes.extend(texts.iter().map(|text| (label, code_span(text, secrets))));
    }
    notes
}

fn describe_check(check: &CheckStatus) -> String {
    let tests = if check.tests.is_empty() { String::new() } else { format!(" ({})", text::list(&check.tests)) };
    format!("{} {}{tests}", check.name, check.outcome.phrase())
}

fn duration(milliseconds: u64) -> String {
    text::duration(Duration::from_millis(milliseconds))
}

/// The cells stay empty where no agent has worked on any of `tasks`.
fn tokens_and_cost(usage: Option<Usage>, tasks: &[TaskReport]) -> [String; 2] {
    match usage {
        Some(usage) => [usage.tokens().to_string(), usage.cost()],
        None if tasks.iter().any(|report| has_unknown_usage(&report.task)) => ["unknown".into(), "unknown".into()],
        None => [String::new(), String::new()],
    }
}

/// Only in a code span is text safe from a forge, which finds mentions and "fixes #1" even in escaped prose.
fn code_span(text: &str, secrets: &Secrets) -> String {
    // The text is masked before it is shortened, which could cut a secret in two.
    let text = one_line(&abridge(&secrets.mask(text), MAX_QUOTED_BYTES));
    let most_backticks_in_a_row = text.split(|c| c != '`').map(str::len).max().unwrap_or(0);
    let fence = "`".repeat(most_backticks_in_a_row + 1);
    let pad = if fence.len() > 1 || text.is_empty() { " " } else { "" };
    format!("{fence}{pad}{text}{pad}{fence}")
}
