//! Laneway's own plan format.

mod format;
mod mark;

use laneway_sdk::source::{Diagnostic, Edit, Lines, Plan, Source, files};

pub struct TasksToml;

impl Source for TasksToml {
    fn read(path: String) -> Plan {
        match files::read(&path) {
            Ok(text) => parse(&path, &text),
            Err(cause) => Diagnostic::error("unreadable", cause, &path, None).into(),
        }
    }

    fn mark_done(path: String, task: String) -> Result<Vec<Edit>, String> {
        let text = mark::done(&files::read(&path)?, &task)?;
        Ok(vec![Edit { path, text }])
    }
}

fn parse(path: &str, text: &str) -> Plan {
    let lines = Lines::of(text);
    let file: format::File = match toml::from_str(text) {
        Ok(file) => file,
        Err(error) => {
            let line = error.span().map(|span| lines.at(span.start));
            let written = line.and_then(|line| text.lines().nth(line as usize - 1)).unwrap_or_default().trim();
            let advice = if written == "[task]" { "; each task opens with [[task]]" } else { "" };
            let message = format!("{}, in `{}`{advice}", error.message(), &written[..written.floor_char_boundary(80)]);
            return Diagnostic::error("invalid-toml", message, path, line).into();
        }
    };
    let mut plan = Plan { goal: file.goal.map(format::unix_line_ends), tasks: Vec::new(), diagnostics: Vec::new() };
    for entry in file.task {
        let line = lines.at(entry.id.span().start);
        match entry.into_task(path, line) {
            Ok(task) => plan.tasks.push(task),
            Err(diagnostic) => plan.diagnostics.push(diagnostic),
        }
    }
    plan
}

laneway_sdk::export_source!(TasksToml);
