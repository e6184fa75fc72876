//! Where output goes, and in which form.

use std::io::{self, IsTerminal, Write};
use std::path::Path;
use std::sync::atomic::{AtomicBool, Ordering};

use console::style;
use serde::Serialize;
use serde_json::json;

use crate::protocol::{Problem, RunState, Severity, Status};
use crate::text::{printable, quoted, visible};

static READER_HAS_LEFT: AtomicBool = AtomicBool::new(false);

#[derive(Clone, Copy, PartialEq)]
pub enum Form {
    Json,
    Plain,
    Live,
}

#[derive(Clone)]
pub struct Terminal {
    pub form: Form,
    /// How to call Laneway on the same repository.
    program: String,
}

impl Terminal {
    pub fn new(json: bool, folder: Option<&Path>) -> Self {
        let is_live = io::stdout().is_terminal() && std::env::var_os("TERM").is_some_and(|name| name != "dumb");
        let terminal = Self {
            form: if json {
                Form::Json
            } else if is_live {
                Form::Live
            } else {
                Form::Plain
            },
            program: "laneway".into(),
        };
        folder.map_or(terminal.clone(), |folder| terminal.elsewhere(folder))
    }

    pub fn elsewhere(&self, folder: &Path) -> Self {
        Self { form: self.form, program: format!("laneway -C {}", quoted(&folder.to_string_lossy())) }
    }

    pub fn reader_has_left(&self) -> bool {
        READER_HAS_LEFT.load(Ordering::Relaxed)
    }

    /// A command for the user to type.
    pub fn command(&self, arguments: &str) -> String {
        style(format!("{} {arguments}", self.program)).cyan().to_string()
    }

    pub fn show<T: Serialize>(&self, result: &T, for_people: impl FnOnce(&T, &Terminal) -> String) {
        let text = if self.form == Form::Json { visible(&json!(result).to_string()) } else { for_people(result, self) };
        if !text.is_empty() {
            out(format!("{}\n", text.trim_end()));
        }
    }

    /// Exactly as it is when piped, so that a patch still applies.
    pub fn show_verbatim<T: Serialize>(&self, result: &T, bytes: &[u8]) {
        if self.form == Form::Json || io::stdout().is_terminal() {
            self.show(result, |_, _| visible(&String::from_utf8_lossy(bytes).replace("\r\n", "\n")))
        } else {
            out(bytes)
        }
    }

    /// Words for people, which stay off a JSON stdout.
    pub fn remark(&self, text: &str) {
        if self.form == Form::Json { err(text) } else { out(format!("{text}\n")) }
    }

    pub fn conclude(&self, status: &Status, for_people: impl FnOnce(&Status, &Terminal) -> String) {
        if self.form != Form::Json || status.state != RunState::Completed || status.cause.is_some() {
            self.remark(&for_people(status, self));
        }
    }

    pub fn complain(&self, severity: Severity, message: &str) {
        let label = style(severity).for_stderr().bold();
        err(&format!(
            "{}: {}",
            if severity == Severity::Error { label.red() } else { label.yellow() },
            printable(message)
        ));
    }

    pub fn fail(&self, problem: &Problem) {
        self.complain(Severity::Error, &problem.message);
        problem.hint.iter().for_each(|hint| err(&format!("hint: {}", printable(hint))));
        self.show(&json!({"error": problem}), |_, _| String::new());
    }
}

// A reader that has left, as `head` does, must not end a run.
fn out(text: impl AsRef<[u8]>) {
    READER_HAS_LEFT.fetch_or(io::stdout().write_all(text.as_ref()).is_err(), Ordering::Relaxed);
}

fn err(text: &str) {
    let _ = writeln!(io::stderr(), "{text}");
}
