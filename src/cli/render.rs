//! Results in words. Text from plans and agents is made printable before it is shown.

use std::path::Path;

use console::{measure_text_width, style};

use super::progress::padded;
use super::terminal::Terminal;
use crate::protocol::*;
use crate::text::quoted;
use crate::text::{count, one_line, printable, short};

pub fn table<const N: usize>(rows: impl IntoIterator<Item = [String; N]>) -> String {
    let rows: Vec<_> = rows.into_iter().map(|row| row.map(|cell| one_line(&cell))).collect();
    let widths: [usize; N] = std::array::from_fn(|column| {
        rows.iter().map(|row| measure_text_width(&row[column])).max().unwrap_or(0).min(40)
    });
    let line = |row: &[String; N]| {
        let cells: Vec<String> =
            row.iter().zip(widths).filter(|(_, width)| *width > 0).map(|(cell, width)| padded(cell, width)).collect();
        cells.join("  ").trim_end().to_owned()
    };
    rows.iter().map(line).collect::<Vec<_>>().join("\n")
}

pub fn tasks(list: &TaskList, _: &Terminal) -> String {
    task_table(&list.tasks)
}

fn task_table(tasks: &[ListedTask]) -> String {
    table(tasks.iter().map(|task| {
        let need = |id: &String| if task.inferred_needs.contains(id) { format!("{id} (inferred)") } else { id.clone() };
        let needs = if task.needs.is_empty() {
            String::new()
        } else {
            format!("needs {}", crate::text::list(task.needs.iter().map(need)))
        };
        let standing = if task.done {
            "done"
        } else if task.optional {
            "optional"
        } else {
            "open"
        };
        [standing.into(), task.id.clone(), task.title.clone(), needs]
    }))
}

pub fn drafted(plan: &Drafted, terminal: &Terminal) -> String {
    let mut lines = vec![String::new(), plan.diff.clone().unwrap_or_else(|| task_table(&plan.tasks) + "\n")];
    lines.push(format!("Wrote {} to {}", count(plan.tasks.len(), "open task"), plan.path));
    lines.extend(plan.previous.as_ref().map(|copy| format!("The earlier file is kept as {copy}")));
    lines.push(format!("Critical path: {}", plan.critical_path.join(" -> ")));
    lines.push(format!("Parallelism: up to {} at once", count(plan.parallelism, "task")));
    lines.extend(plan.overlaps.iter().map(|pair| format!("Scopes overlap, so these take turns: {}", pair.join(", "))));
    let source = if plan.path.ends_with("/tasks.toml") { String::new() } else { format!(" {}", quoted(&plan.path)) };
    format!("{}\nRead it, then: {}", printable(&lines.join("\n")), terminal.command(&format!("run{source}")))
}

pub fn outline(outline: &Outline, terminal: &Terminal) -> String {
    let mut lines: Vec<String> = outline.warnings.iter().map(|warning| format!("warning: {warning}")).collect();
    if outline.order.is_empty() && outline.agents.is_empty() {
        return "There are no open tasks.".into();
    }
    let work = if outline.order.is_empty() { "the planner's tasks".into() } else { count(outline.order.len(), "task") };
    if let Some(run) = &outline.run {
        let next = terminal.command(&format!("wait {run}"));
        lines.push(format!("Run {run} is working on {work} in the background."));
        return format!("{}\nWait for it: {next}", printable(&lines.join("\n")));
    }
    lines.push(format!("Would run {work} from {}, up to {} at once", short(&outline.base), outline.jobs));
    if !outline.order.is_empty() {
        lines.push(format!("Order: {}", outline.order.join(", ")));
        lines.push(format!("Critical path: {}", outline.critical_path.join(" -> ")));
    }
    lines.extend(outline.agents.iter().map(|agent| {
        let model = agent.model.as_ref().map(|model| format!(", model {model}")).unwrap_or_default();
        format!("Agent: {} ({} harness, {}{model})", agent.name, agent.harness, agent.program)
    }));
    lines.extend(outline.checks.iter().map(|(name, command)| format!("Check {name}: {command}")));
    printable(&lines.join("\n"))
}

pub fn event(event: &Event, _: &Terminal) -> String {
    let details =
        [&event.task, &event.summary].into_iter().flatten().map(|text| one_line(text)).collect::<Vec<_>>().join(": ");
    format!("{:>4} {} {} {details}", event.seq, event.ts, event.kind)
}

pub fn runs(list: &RunList, terminal: &Terminal) -> String {
    for unreadable in &list.unreadable {
        terminal.complain(Severity::Warning, &unreadable.reason);
    }
    if list.runs.is_empty() && list.unreadable.is_empty() {
        return "There are no runs yet.".into();
    }
    let flag = |applies: bool, word: &str| if applies { word.into() } else { String::new() };
    let row = |run: &RunSummary| {
        [
            run.run.clone(),
            run.state.to_string(),
            format!("{}/{} landed", run.landed, run.tasks),
            flag(run.failed > 0, &format!("{} failed", run.failed)),
            count(run.attempts as usize, "attempt"),
            crate::text::duration(std::time::Duration::from_millis(run.time.wall_ms)),
            run.usage.map(|usage| format!("{} tokens, {}", usage.tokens(), usage.cost())).unwrap_or_default(),
            flag(!run.verified, "unverified"),
            flag(run.integrated, "integrated"),
            run.goal.as_deref().map(|goal| console::truncate_str(&one_line(goal), 50, "…").into()).unwrap_or_default(),
        ]
    };
    table(list.runs.iter().map(row))
}

pub fn plugins(list: &PluginList, _: &Terminal) -> String {
    let origin =
        |plugin: &ListedPlugin| if plugin.built_in { "built in".into() } else { format!("pinned {}", plugin.sha256) };
    table(list.plugins.iter().map(|plugin| [plugin.name.clone(), plugin.kind.to_string(), origin(plugin)]))
}

pub fn plugin_path(plugin: &PluginPath, _: &Terminal) -> String {
    printable(&plugin.path)
}

pub fn learnings(list: &Learnings, _: &Terminal) -> String {
    match &list.learnings[..] {
        [] => "There are no learnings.".into(),
        learnings => {
            table(learnings.iter().map(|learning| [learning.id.clone(), learning.task.clone(), learning.text.clone()]))
        }
    }
}

pub fn resumed(resumed: &Resumed, terminal: &Terminal) -> String {
    let next = terminal.command(&format!("wait {}", resumed.run));
    format!("Run {} has {} put back to work.\nWait for it: {next}", resumed.run, count(resumed.tasks, "task"))
}

pub fn integration(done: &Integration, _: &Terminal) -> String {
    let verdict = if done.verified { "" } else { ", unverified" };
    let notes: String = done.notes.iter().map(|note| format!("\n  note: {}", one_line(note))).collect();
    let tasks = count(done.tasks.len(), "task");
    if !done.requests.is_empty() {
        return printable(&format!("Proposed {tasks} for {}{verdict}: {}{notes}", done.into, done.requests.join(" ")));
    }
    let other = |other: &Arrival| {
        format!("\n  {}: {} is now at {}", other.repo.as_deref().unwrap_or_default(), other.into, short(&other.commit))
    };
    let others: String = done.repos.iter().map(other).collect();
    format!("Integrated {tasks} into {}, now at {}{verdict}.{others}{notes}", done.into, short(&done.commit))
}

/// Only the path goes to stdout, so that `cd "$(laneway checkout TASK)"` works.
pub fn checkout(checkout: &TaskCheckout, terminal: &Terminal) -> String {
    if !checkout.conflicts.is_empty() {
        let advice = format!(
            "resolve the conflicts in {}, then run `laneway retry {}`",
            checkout.conflicts.join(", "),
            quoted(&checkout.task)
        );
        terminal.complain(Severity::Warning, &advice);
    }
    printable(&checkout.path)
}

pub fn initialised(done: &Initialised, terminal: &Terminal) -> String {
    let or = |found: String, instead: &str| if found.is_empty() { instead.into() } else { found };
    let found = table([
        [
            "Tasks:".into(),
            or(done.sources.join(", "), "none yet; write tasks.toml, or draft it with `laneway plan GOAL`"),
        ],
        ["Agent:".into(), or(done.agent.clone().unwrap_or_default(), "none found")],
        [
            "Checks:".into(),
            or(done.checks.values().cloned().collect::<Vec<_>>().join("; "), "none found, so runs are unverified"),
        ],
    ]);
    format!("Wrote {}\n{found}\nSee what would stop a run: {}", printable(&done.path), terminal.command("doctor"))
}

pub fn health(health: &Health, _: &Terminal) -> String {
    let line = |finding: &HealthFinding| {
        let label = match finding.severity {
            None => style("ok     ").green(),
            Some(Severity::Warning) => style("warning").yellow(),
            Some(Severity::Error) => style("error  ").red(),
        };
        let hint = finding.hint.as_ref().map(|hint| format!("\n        hint: {hint}")).unwrap_or_default();
        format!("{label} {}", printable(&format!("{}: {}{hint}", finding.subject, finding.message)))
    };
    health.findings.iter().map(line).collect::<Vec<_>>().join("\n")
}

pub fn collected(collected: &Collected, _: &Terminal) -> String {
    let kept: String = collected.kept.iter().map(|kept| format!("\nKept {}", one_line(kept))).collect();
    format!("Removed {}.{kept}", count(collected.removed.len(), "folder"))
}

pub fn demo_opening(project: &Path, agent: Option<&str>) -> String {
    let cast = match agent {
        Some(agent) => format!("The agent is {agent}, on your own account."),
        None => "The agent is scripted, not an AI, and makes mistakes on purpose. Git, the tests and the rest are real.\n\
                 Watch for a bug that the tests stop (slug), a conflict (upper, words), and two changes that pass alone\n\
                 and fail together (rename, greet)."
            .into(),
    };
    printable(&format!("Made a small project with six tasks in {}\n{cast}\n", project.display()))
}

pub fn demo_closing(terminal: &Terminal) -> String {
    let (logs, diff) = (terminal.command("logs slug"), terminal.command("diff greet"));
    format!("\nLook around:\n  {logs}\n  {diff}\nThen, in a project of your own: {}", style("laneway init").cyan())
}
