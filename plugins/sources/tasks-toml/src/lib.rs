//! Laneway's own plan format.

mod format;
mod mark;
mod workflow;

use laneway_sdk::source::{Diagnostic, Edit, Lines, Plan, Request, Source, Task, files, read};

pub struct TasksToml;

impl Source for TasksToml {
    fn recognises(path: String) -> bool {
        files::read(&path).is_ok_and(|text| {
            path.to_lowercase().ends_with(".toml") || text.lines().any(|line| line.trim() == "[[task]]")
        })
    }

    fn read(Request { path, goal, .. }: Request) -> Plan {
        let mut plan = Plan::build(|plan| parse(plan, &path, &read(&path)?));
        workflow::fill_in(&mut plan, goal.as_deref());
        plan
    }

    fn mark_done(Request { path, .. }: Request, task: String) -> Result<Edit, String> {
        Ok(Edit { text: mark::done(&files::read(&path)?, &task)?, path })
    }
}

fn parse(plan: &mut Plan, path: &str, text: &str) -> Result<(), Diagnostic> {
    let lines = Lines::of(text);
    let file: format::File = toml::from_str(text).map_err(|error| {
        let line = error.span().map(|span| lines.at(span.start));
        let written = line.and_then(|line| text.lines().nth(line as usize - 1)).unwrap_or_default().trim();
        let advice = if written == "[task]" { "; each task opens with [[task]]" } else { "" };
        let message = format!("{}, in `{}`{advice}", error.message(), &written[..written.floor_char_boundary(80)]);
        Diagnostic::error("invalid-toml", message, path, line)
    })?;
    plan.goal = file.goal.map(format::unix_line_ends);
    for entry in file.task {
        let line = lines.at(entry.id.span().start);
        match entry.into_task(path, line) {
            Ok(task) => plan.tasks.push(Task { attachments: [&file.attach[..], &task.attachments].concat(), ..task }),
            Err(diagnostic) => plan.diagnostics.push(diagnostic),
        }
    }
    Ok(())
}

laneway_sdk::export_source!(TasksToml);
