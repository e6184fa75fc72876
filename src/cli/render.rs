//! Puts the results of methods into words. Text from plans and agents is made printable before it is shown.

use std::path::Path;

use console::{Alignment, measure_text_width, pad_str, style};

use super::terminal::Terminal;
use crate::protocol::*;
use crate::text::{count, one_line, printable, quoted, short};

/// A longer cell is shown whole, but does not widen its column.
const MAX_COLUMN_WIDTH: usize = 40;

/// Aligns the cells in columns, and leaves out each column that is empty.
pub fn table<const N: usize>(rows: impl IntoIterator<Item = [String; N]>) -> String {
    let rows: Vec<_> = rows.into_iter().map(|row| row.map(|cell| one_line(&cell))).collect();
    let widths: [usize; N] = std::array::from_fn(|column| {
        rows.iter().map(|row| measure_text_width(&row[column])).max().unwrap_or(0).min(MAX_COLUMN_WIDTH)
    });
    let line = |row: &[String; N]| {
        let cells: Vec<String> =
            row.iter().zip(widths).filter(|(_, width)| *width > 0).map(|(cell, width)| padded(cell, width)).collect();
        cells.join("  ").trim_end().to_owned()
    };
    rows.iter().map(line).collect::<Vec<_>>().join("\n")
}

pub fn padded(text: &str, width: usize) -> String {
    pad_str(&one_line(text), width, Alignment::Left, None).into_owned()
}

pub fn tasks(list: &TaskList, _: &Terminal) -> String {
    task_table(&list.tasks)
}

fn task_table(tasks: &[ListedTask]) -> String {
    table(tasks.iter().map(task_row))
}

fn task_row(task: &ListedTask) -> [String; 4] {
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
}

pub fn drafted(plan: &Drafted, terminal: &Terminal) -> String {
    let mut lines = vec![String::new(), plan.diff.clone().unwrap_or_else(|| task_table(&plan.tasks) + "\n")];
    lines.push(format!("Wrote {} to {}", count(plan.tasks.len(), "open task"), plan.path));
    if let Some(copy) = &plan.previous {
        lines.push(format!("The earlier file is kept as {copy}"));
    }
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
    for agent in &outline.agents {
        let model = agent.model.as_ref().map(|model| format!(", model {model}")).unwrap_or_default();
        lines.push(format!("Agent: {} ({} harness, {}{model})", agent.name, agent.harness, agent.program));
    }
    lines.extend(outline.checks.iter().map(|(name, command)| format!("Check {name}: {command}")));
    printable(&lines.join("\n"))
}

pub fn event(event: &Event, _: &Terminal) -> String {
    let details =
        [&event.task, &event.summary].into_iter().flatten().map(|text| one_line(text)).collect::<Vec<_>>().join(": ");
    format!("{:>4} {} {} {details}", event.seq, event.ts, event.kind)
}

pub fn report(report: &Report, _: &Terminal) -> String {
    report.markdown.clone()
}

pub fn log(log: &TaskLog, _: &Terminal) -> String {
    log.log.clone()
}

pub fn runs(list: &RunList, terminal: &Terminal) -> String {
    for unreadable in &list.unreadable {
        terminal.print_diagnostic(Severity::Warning, &unreadable.reason);
    }
    if list.runs.is_empty() && list.unreadable.is_empty() {
        return "There are no runs yet.".into();
    }
    table(list.runs.iter().map(run_row))
}

fn run_row(run: &RunSummary) -> [String; 10] {
    let text_if = |applies: bool, text: &str| if applies { text.to_owned() } else { String::new() };
    [
        run.run.clone(),
        run.state.to_string(),
        format!("{}/{} landed", run.landed, run.tasks),
        text_if(run.failed > 0, &format!("{} failed", run.failed)),
        count(run.attempts as usize, "attempt"),
        crate::text::duration(std::time::Duration::from_millis(run.time.wall_ms)),
        run.usage.map(|usage| format!("{} tokens, {}", usage.tokens(), usage.cost())).unwrap_or_default(),
        text_if(!run.verified, "unverified"),
        text_if(run.integrated, "integrated"),
        run.goal
            .as_deref()
            .map(|goal| console::truncate_str(&one_line(goal), 50, "…").into_owned())
            .unwrap_or_default(),
    ]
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
    if list.learnings.is_empty() {
        return "There are no learnings.".into();
    }
    table(list.learnings.iter().map(|learning| [learning.id.clone(), learning.task.clone(), learning.text.clone()]))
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
        let hint = format!(
            "resolve the conflicts in {}, then run `laneway retry {}`",
            checkout.conflicts.join(", "),
            quoted(&checkout.task)
        );
        terminal.print_diagnostic(Severity::Warning, &hint);
    }
    printable(&checkout.path)
}

pub fn initialised(done: &Initialised, terminal: &Terminal) -> String {
    let row = |label: &str, found: String, fallback: &str| {
        [label.to_owned(), if found.is_empty() { fallback.to_owned() } else { found }]
    };
    let checks: Vec<String> = done.checks.values().cloned().collect();
    let found = table([
        row("Tasks:", done.sources.join(", "), "none yet; write tasks.toml, or draft it with `laneway plan GOAL`"),
        row("Agent:", done.agent.clone().unwrap_or_default(), "none found"),
        row("Checks:", checks.join("; "), "none found, so runs are unverified"),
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

pub fn forgotten(forgotten: &Forgotten, _: &Terminal) -> String {
    let kept: String = forgotten.kept.iter().map(|kept| format!("\nKept {}", one_line(kept))).collect();
    format!("Forgot {}.{kept}", count(forgotten.runs.len(), "run"))
}

pub fn collected(collected: &Collected, _: &Terminal) -> String {
    let kept: String = collected.kept.iter().map(|kept| format!("\nKept {}", one_line(kept))).collect();
    format!("Removed {}.{kept}", count(collected.removed.len(), "folder"))
}

pub fn demo_intro(project: &Path, agent: Option<&str>) -> String {
    let about_agent = match agent {
        Some(agent) => format!("The agent is {agent}, on your own account."),
        None => "The agent is scripted, not an AI, and makes mistakes on purpose. Git, the tests and the rest are real.\n\
                 Watch for a bug that the tests stop (slug), a conflict (upper, words), and two changes that pass alone\n\
                 and fail together (rename, greet)."
            .into(),
    };
    printable(&format!("Made a small project with six tasks in {}\n{about_agent}\n", project.display()))
}

pub fn demo_next_steps(terminal: &Terminal) -> String {
    let logs = terminal.command("logs slug");
    let diff = terminal.command("diff greet");
    format!("\nLook around:\n  {logs}\n  {diff}\nThen, in a project of your own: {}", style("laneway init").cyan())
}
