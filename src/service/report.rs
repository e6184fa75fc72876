//! What became of each task of a run, and where its time went.

use std::collections::HashMap;
use std::time::Duration;

use serde_json::json;

use super::{Caller, Result, Run, Service};
use crate::job::work_ref;
use crate::model::Usage;
use crate::protocol::{OfRun, Report, SpanKind, TaskReport, TaskStatus, TimeSpent};
use crate::store::time_spent;
use crate::text::{self, abridge, one_line, short};

const TEMPLATE: &str = include_str!("report.md.jinja");
const MAX_QUOTED_BYTES: usize = 1000;

impl Service {
    pub fn report(&self, params: OfRun, _: &Caller) -> Result<Report> {
        self.run(params.run.as_deref())?.report()
    }
}

impl Run {
    pub(super) fn report(&self) -> Result<Report> {
        let ((timeline, state), mut status) = (self.timeline()?, self.status()?);
        let mut times: HashMap<&String, [u64; 2]> = HashMap::new();
        for (span, task) in timeline.spans.iter().flat_map(|span| span.tasks.iter().map(move |task| (span, task))) {
            times.entry(task).or_default()[usize::from(span.kind == SpanKind::Check)] += span.end_ms - span.start_ms;
        }
        let mut refs: HashMap<String, Vec<String>> = HashMap::new();
        for at in state.repos() {
            for name in self.repo(&state, at)?.refs_in(&format!("refs/laneway/{}", self.id))? {
                refs.entry(name.trim_end_matches(|c| c != '/').into()).or_default().push(name);
            }
        }
        let describe = |task: TaskStatus| {
            let [agent_ms, check_ms] = times.get(&task.id).copied().unwrap_or_default();
            let scope_changes =
                state.task(&task.id).map(|entry| entry.verdicts.amended_paths.clone()).unwrap_or_default();
            TaskReport {
                agent_ms,
                check_ms,
                scope_changes,
                refs: refs.remove(&work_ref(&self.id, &task.id, "")).unwrap_or_default(),
                task,
            }
        };
        let tasks = std::mem::take(&mut status.tasks).into_iter().map(describe).collect();
        let mut report = Report {
            run: status.run,
            goal: status
                .goal
                .map(|goal| self.context(&state).map(|context| context.secrets().mask(&goal)).unwrap_or_default()),
            state: status.state,
            reason: status.reason,
            branch: status.branch,
            verified: status.verified,
            usage: status.usage,
            time: time_spent(&timeline.spans),
            critical_path: timeline.critical_path,
            tasks,
            warnings: status.warnings,
            markdown: String::new(),
        };
        report.markdown = markdown(&report)?;
        Ok(report)
    }
}

fn markdown(report: &Report) -> Result<String> {
    let time = |ms| text::duration(Duration::from_millis(ms));
    let spent =
        |usage: Option<Usage>| usage.map_or(["".into(), "".into()], |usage| [usage.tokens().to_string(), usage.cost()]);
    let describe = |TaskReport { task, agent_ms, scope_changes, refs, .. }: &TaskReport| {
        let checks = task.checks.iter().map(|check| {
            let tests = if check.tests.is_empty() { String::new() } else { format!(" ({})", text::list(&check.tests)) };
            format!("{} {}{tests}", check.name, check.outcome.phrase())
        });
        let notes = [
            ("Why", Vec::from_iter(task.reason.clone())),
            ("Superseded by", task.superseded_by.clone()),
            ("Its agent said", Vec::from_iter(task.message.clone())),
            ("Check", checks.collect()),
            ("Finding", task.findings.iter().map(ToString::to_string).collect()),
            ("Scope widened to", scope_changes.clone()),
            ("Note", task.warnings.clone()),
            ("Saved as", refs.clone()),
        ];
        let notes = notes.iter().flat_map(|(label, texts)| texts.iter().map(move |text| (label, code(text))));
        json!({
            "id": code(&task.id), "title": code(&task.title), "state": task.state, "superseded": !task.superseded_by.is_empty(), "attempts": task.attempts,
            "time": time(*agent_ms), "spent": spent(task.usage), "commit": task.commit.as_deref().map(short),
            "notes": notes.collect::<Vec<_>>(),
        })
    };
    let TimeSpent { wall_ms, idle_ms, agent_ms, review_ms, check_ms, critical_agent_ms } = report.time;
    let times = [wall_ms, agent_ms, review_ms, check_ms, idle_ms, critical_agent_ms].map(time);
    let values = json!({
        "run": report.run, "state": report.state, "branch": report.branch, "verified": report.verified,
        "goal": report.goal.as_deref().map(code), "reason": report.reason.as_deref().map(code),
        "spent": spent(report.usage), "tasks": report.tasks.iter().map(describe).collect::<Vec<_>>(),
        "time": times,
        "path": code(&report.critical_path.join(" -> ")),
        "warnings": report.warnings.iter().map(|warning| code(warning)).collect::<Vec<_>>(),
    });
    Ok(text::render(TEMPLATE, values)?)
}

/// Only in a code span is text safe from a forge, which finds mentions and "fixes #1" even in escaped prose.
fn code(text: &str) -> String {
    let text = one_line(&abridge(text, MAX_QUOTED_BYTES));
    let fence = "`".repeat(text.split(|c| c != '`').map(str::len).max().unwrap_or(0) + 1);
    let pad = if fence.len() > 1 || text.is_empty() { " " } else { "" };
    format!("{fence}{pad}{text}{pad}{fence}")
}
