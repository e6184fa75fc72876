//! Shows a run as it happens: a line for each event and, on a terminal, a live row for each task at work.

use std::collections::{HashMap, HashSet};
use std::time::Duration;

use console::style;
use indicatif::{MultiProgress, ProgressBar, ProgressDrawTarget, ProgressStyle};

use super::render::padded;
use super::terminal::{OutputMode, Terminal};
use crate::protocol::{Event, Output, Status, TaskState};
use crate::service::Notification;
use crate::text::one_line;

pub struct Progress<'a> {
    terminal: &'a Terminal,
    id_width: usize,
    live_rows: Option<LiveRows>,
    is_finished: bool,
}

struct LiveRows {
    all: MultiProgress,
    total: ProgressBar,
    tasks: HashMap<String, ProgressBar>,
    queued: HashSet<String>,
    landed: HashSet<String>,
}

impl<'a> Progress<'a> {
    pub fn new(terminal: &'a Terminal, status: &Status) -> Self {
        let longest_id = status.tasks.iter().map(|task| console::measure_text_width(&task.id)).max().unwrap_or(0);
        let live_rows = if terminal.mode == OutputMode::Live { Some(LiveRows::new(status)) } else { None };
        Self { terminal, id_width: longest_id.clamp(3, 24), live_rows, is_finished: false }
    }

    pub fn show(&mut self, notification: Notification) {
        // What another command adds after the run's end is not part of this stream.
        if self.is_finished {
            return;
        }
        match notification {
            Notification::Event(event) => self.show_event(&event),
            Notification::Output(output) => self.show_output(&output),
            Notification::Changed(_) => {}
        }
    }

    fn show_event(&mut self, event: &Event) {
        self.is_finished = event.kind == "run.finished";
        let print = || self.terminal.show(event, |event, _| event_line(event, self.id_width));
        match &mut self.live_rows {
            Some(rows) => {
                rows.update(event, self.id_width);
                rows.all.suspend(print);
            }
            None => print(),
        }
    }

    /// Puts an agent's last line in its task's row. What checks print is not shown.
    fn show_output(&self, output: &Output) {
        let Some(rows) = &self.live_rows else { return };
        if output.check.is_some() {
            return;
        }
        let last_line = one_line(output.text.trim_end().rsplit('\n').next().unwrap_or_default());
        for task in &output.tasks {
            if let Some(row) = rows.tasks.get(task) {
                row.set_message(last_line.clone());
            }
        }
    }
}

impl LiveRows {
    fn new(status: &Status) -> Self {
        let all = MultiProgress::with_draw_target(ProgressDrawTarget::stdout());
        let total = all.add(bar("{bar:24.green/dim} {pos}/{len} landed{msg}  {elapsed}"));
        total.set_length(status.tasks.len() as u64);
        let landed = status.tasks.iter().filter(|task| task.state == TaskState::Landed).map(|task| task.id.clone());
        Self { all, total, tasks: HashMap::new(), queued: HashSet::new(), landed: landed.collect() }
    }

    /// Only tasks at work have a row. The rest are counted, since there may be thousands.
    fn update(&mut self, event: &Event, id_width: usize) {
        let Some(task) = &event.task else { return };
        match event.kind.as_str() {
            "task.started" | "review.started" => {
                let row = bar("{spinner:.cyan} {prefix:.bold} {elapsed:>4.dim} {wide_msg}");
                let row = self.all.insert_before(&self.total, row);
                row.set_prefix(padded(task, id_width));
                row.set_message(event.summary.clone().unwrap_or_default());
                self.tasks.insert(task.clone(), row);
            }
            "attempt.finished" => {
                if let Some(row) = self.tasks.remove(task) {
                    self.all.remove(&row);
                }
            }
            "task.queued" => {
                self.queued.insert(task.clone());
            }
            "task.rejected" | "task.conflicted" | "task.waiting" | "task.skipped" | "task.recalled" => {
                self.queued.remove(task);
            }
            "task.landed" => {
                self.queued.remove(task);
                self.landed.insert(task.clone());
            }
            "task.added" => self.total.inc_length(1),
            "task.advised" => self.total.dec_length(1),
            "task.reopened" => {
                self.landed.remove(task);
            }
            _ => return,
        }
        self.total.set_position(self.landed.len() as u64);
        self.total.set_message(if self.queued.is_empty() {
            String::new()
        } else {
            format!(", {} in the merge queue", self.queued.len())
        });
    }
}

impl Drop for LiveRows {
    fn drop(&mut self) {
        for row in self.tasks.values() {
            row.finish_and_clear();
        }
        self.total.finish_and_clear();
    }
}

fn bar(template: &str) -> ProgressBar {
    let bar = ProgressBar::hidden()
        .with_style(ProgressStyle::with_template(template).unwrap_or_else(|_| ProgressStyle::default_spinner()));
    bar.enable_steady_tick(Duration::from_millis(250));
    bar
}

/// Returns the event's line, which is empty if the event is not shown.
fn event_line(event: &Event, id_width: usize) -> String {
    // The final summary lists the blocked tasks together.
    if event.kind == "task.blocked" {
        return String::new();
    }
    let Some(summary) = event.summary.as_deref().map(one_line).map(style) else { return String::new() };
    let summary = match event.kind.as_str() {
        "task.landed" | "run.integrated" => summary.green(),
        "task.failed" | "base.red" | "integration.failed" => summary.red(),
        "task.rejected" | "task.conflicted" | "task.warning" | "run.warning" | "task.waiting" | "task.asked"
        | "approval.requested" | "suggestion.made" | "job.waiting" | "budget.warning" => summary.yellow(),
        _ => summary,
    };
    format!("{}  {summary}", style(padded(event.task.as_deref().unwrap_or("run"), id_width)).bold())
}
