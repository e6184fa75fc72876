//! A run as it happens: events as lines and, on a terminal, a live row for each task at work.

use std::collections::{HashMap, HashSet};
use std::time::Duration;

use console::{pad_str, style};
use indicatif::{MultiProgress, ProgressBar, ProgressDrawTarget, ProgressStyle};

use super::terminal::{Form, Terminal};
use crate::protocol::{Event, Status, TaskState};
use crate::service::Notification;
use crate::text::one_line;

pub struct Progress<'a> {
    terminal: &'a Terminal,
    id_width: usize,
    live: Option<Rows>,
    finished: bool,
}

struct Rows {
    all: MultiProgress,
    total: ProgressBar,
    tasks: HashMap<String, ProgressBar>,
    queued: HashSet<String>,
    landed: HashSet<String>,
}

impl<'a> Progress<'a> {
    pub fn new(terminal: &'a Terminal, status: &Status) -> Self {
        let id_width =
            status.tasks.iter().map(|task| console::measure_text_width(&task.id)).max().unwrap_or(0).clamp(3, 24);
        let live = (terminal.form == Form::Live).then(|| {
            let all = MultiProgress::with_draw_target(ProgressDrawTarget::stdout());
            let total = all.add(bar("{bar:24.green/dim} {pos}/{len} landed{msg}  {elapsed}"));
            total.set_length(status.tasks.len() as u64);
            let landed = status.tasks.iter().filter(|task| task.state == TaskState::Landed).map(|task| task.id.clone());
            Rows { all, total, tasks: HashMap::new(), queued: HashSet::new(), landed: landed.collect() }
        });
        Self { terminal, id_width, live, finished: false }
    }

    pub fn show(&mut self, notification: Notification) {
        match (notification, &mut self.live) {
            // What another command adds afterwards is not part of this stream.
            _ if self.finished => {}
            (Notification::Output(output), Some(rows)) if output.check.is_none() => {
                let last = one_line(output.text.trim_end().rsplit('\n').next().unwrap_or_default());
                output
                    .tasks
                    .iter()
                    .filter_map(|task| rows.tasks.get(task))
                    .for_each(|row| row.set_message(last.clone()))
            }
            (Notification::Output(_) | Notification::Changed(_), _) => {}
            (Notification::Event(event), live) => {
                self.finished = event.kind == "run.finished";
                let print = || self.terminal.show(&event, |event, _| line(event, self.id_width));
                match live {
                    Some(rows) => {
                        rows.update(&event, self.id_width);
                        rows.all.suspend(print);
                    }
                    None => print(),
                }
            }
        }
    }
}

impl Rows {
    /// Only tasks at work have a row. The rest are counted, since there may be thousands.
    fn update(&mut self, event: &Event, id_width: usize) {
        let Some(task) = &event.task else { return };
        match event.kind.as_str() {
            "task.started" | "review.started" => {
                let row = self
                    .all
                    .insert_before(&self.total, bar("{spinner:.cyan} {prefix:.bold} {elapsed:>4.dim} {wide_msg}"));
                row.set_prefix(padded(task, id_width));
                row.set_message(event.summary.clone().unwrap_or_default());
                self.tasks.insert(task.clone(), row);
            }
            "attempt.finished" => _ = self.tasks.remove(task).inspect(|row| self.all.remove(row)),
            "task.queued" => _ = self.queued.insert(task.clone()),
            "task.rejected" | "task.conflicted" | "task.waiting" | "task.skipped" | "task.recalled" => {
                _ = self.queued.remove(task)
            }
            "task.landed" => {
                self.queued.remove(task);
                self.landed.insert(task.clone());
            }
            "task.added" => self.total.inc_length(1),
            "task.advised" => self.total.dec_length(1),
            "task.reopened" => _ = self.landed.remove(task),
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

impl Drop for Rows {
    fn drop(&mut self) {
        self.tasks.values().chain([&self.total]).for_each(ProgressBar::finish_and_clear);
    }
}

fn bar(template: &str) -> ProgressBar {
    let bar = ProgressBar::hidden()
        .with_style(ProgressStyle::with_template(template).unwrap_or_else(|_| ProgressStyle::default_spinner()));
    bar.enable_steady_tick(Duration::from_millis(250));
    bar
}

fn line(event: &Event, id_width: usize) -> String {
    // The ending sums these up.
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

pub fn padded(text: &str, width: usize) -> String {
    pad_str(&one_line(text), width, console::Alignment::Left, None).into_owned()
}
