//! Reads and marks `tasks.toml`, Laneway's own plan format.

mod format;
mod mark;
mod workflow;

use laneway_sdk::source::{Diagnostic, Edit, LineIndex, Plan, Request, Source, files, read_required};

/// A syntax error quotes at most this much of its line.
const MAX_QUOTE_BYTES: usize = 80;

pub struct TasksToml;

impl Source for TasksToml {
    fn recognises(path: String) -> bool {
        let Ok(text) = files::read(&path) else { return false };
        path.to_lowercase().ends_with(".toml") || text.lines().any(|line| line.trim() == "[[task]]")
    }

    fn read(request: Request) -> Plan {
        let mut plan = Plan::build(|plan| read_plan(plan, &request.path));
        workflow::substitute_goal(&mut plan, request.goal.as_deref());
        plan
    }

    fn mark_done(Request { path, .. }: Request, task: String) -> Result<Edit, String> {
        let text = files::read(&path)?;
        let marked = mark::set_done(&text, &task)?;
        Ok(Edit { path, text: marked })
    }
}

fn read_plan(plan: &mut Plan, path: &str) -> Result<(), Diagnostic> {
    let text = read_required(path)?;
    let file: format::File = toml::from_str(&text).map_err(|error| describe_error(&error, &text, path))?;
    plan.goal = file.goal.map(format::unix_line_ends);

    let line_index = LineIndex::new(&text);
    for entry in file.task {
        let line = line_index.line_at(entry.id.span().start);
        match entry.into_task(path, line) {
            Ok(mut task) => {
                task.attachments = [file.attach.as_slice(), task.attachments.as_slice()].concat();
                plan.tasks.push(task);
            }
            Err(diagnostic) => plan.diagnostics.push(diagnostic),
        }
    }
    Ok(())
}

/// Turns the parser's error into a diagnostic that quotes the line at fault.
fn describe_error(error: &toml::de::Error, text: &str, path: &str) -> Diagnostic {
    let line = error.span().map(|span| LineIndex::new(text).line_at(span.start));
    let line_text = line.and_then(|line| text.lines().nth(line as usize - 1)).unwrap_or_default().trim();
    let quote = &line_text[..line_text.floor_char_boundary(MAX_QUOTE_BYTES)];
    let hint = if line_text == "[task]" { "; each task opens with [[task]]" } else { "" };
    let message = format!("{}, in `{quote}`{hint}", error.message());
    Diagnostic::error("invalid-toml", message, path, line)
}

laneway_sdk::export_source!(TasksToml);
