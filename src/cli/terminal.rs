//! Decides where output goes, and in which form.

use std::io::{self, IsTerminal, Write};
use std::path::Path;
use std::sync::atomic::{AtomicBool, Ordering};

use console::style;
use serde::Serialize;
use serde_json::json;

use crate::protocol::{Problem, RunState, Severity, Status};
use crate::text::{printable, quoted, visible};

static STDOUT_IS_CLOSED: AtomicBool = AtomicBool::new(false);

#[derive(Clone, Copy, PartialEq)]
pub enum OutputMode {
    Json,
    Plain,
    /// Stdout is a terminal that can show progress bars.
    Live,
}

#[derive(Clone)]
pub struct Terminal {
    pub mode: OutputMode,
    /// How to call Laneway on the same repository.
    program: String,
}

impl Terminal {
    pub fn new(json: bool, folder: Option<&Path>) -> Self {
        let is_live = io::stdout().is_terminal() && std::env::var_os("TERM").is_some_and(|name| name != "dumb");
        let mode = if json {
            OutputMode::Json
        } else if is_live {
            OutputMode::Live
        } else {
            OutputMode::Plain
        };
        let terminal = Self { mode, program: "laneway".into() };
        match folder {
            Some(folder) => terminal.for_folder(folder),
            None => terminal,
        }
    }

    /// Returns a terminal whose suggested commands name `folder` with `-C`.
    pub fn for_folder(&self, folder: &Path) -> Self {
        Self { mode: self.mode, program: format!("laneway -C {}", quoted(&folder.to_string_lossy())) }
    }

    pub fn stdout_is_closed(&self) -> bool {
        STDOUT_IS_CLOSED.load(Ordering::Relaxed)
    }

    /// Formats a command for the user to type.
    pub fn command(&self, arguments: &str) -> String {
        style(format!("{} {arguments}", self.program)).cyan().to_string()
    }

    /// Prints a result on stdout, as JSON or through `for_people`.
    pub fn show<T: Serialize>(&self, result: &T, for_people: impl FnOnce(&T, &Terminal) -> String) {
        let text =
            if self.mode == OutputMode::Json { visible(&json!(result).to_string()) } else { for_people(result, self) };
        if !text.is_empty() {
            write_stdout(format!("{}\n", text.trim_end()));
        }
    }

    /// Works like [`Self::show`], but a pipe gets the exact bytes, so that a patch still applies.
    pub fn show_verbatim<T: Serialize>(&self, result: &T, bytes: &[u8]) {
        if self.mode == OutputMode::Json || io::stdout().is_terminal() {
            self.show(result, |_, _| visible(&String::from_utf8_lossy(bytes).replace("\r\n", "\n")))
        } else {
            write_stdout(bytes)
        }
    }

    /// Prints text for people. With `--json` it goes to stderr, so that stdout stays JSON.
    pub fn print_message(&self, text: &str) {
        if self.mode == OutputMode::Json { write_stderr_line(text) } else { write_stdout(format!("{text}\n")) }
    }

    /// Prints how a foreground run ended. With `--json`, a run that went well gets no summary.
    pub fn print_final_summary(&self, status: &Status, for_people: impl FnOnce(&Status, &Terminal) -> String) {
        let went_well = status.state == RunState::Completed && status.cause.is_none();
        if self.mode != OutputMode::Json || !went_well {
            self.print_message(&for_people(status, self));
        }
    }

    /// Prints an error or a warning on stderr.
    pub fn print_diagnostic(&self, severity: Severity, message: &str) {
        let label = style(severity).for_stderr().bold();
        let label = if severity == Severity::Error { label.red() } else { label.yellow() };
        write_stderr_line(&format!("{label}: {}", printable(message)));
    }

    /// Prints why a command failed. With `--json`, the problem is also the command's output.
    /// Asks a question on the terminal. Without a person to ask, the answer is no.
    pub fn confirm(&self, question: &str) -> bool {
        if self.mode == OutputMode::Json || !io::stdin().is_terminal() || !io::stderr().is_terminal() {
            return false;
        }
        let _ = write!(io::stderr(), "{} [y/N] ", printable(question));
        let mut answer = String::new();
        io::stdin().read_line(&mut answer).is_ok() && matches!(&*answer.trim().to_lowercase(), "y" | "yes")
    }

    pub fn print_problem(&self, problem: &Problem) {
        self.print_diagnostic(Severity::Error, &problem.message);
        if let Some(hint) = &problem.hint {
            write_stderr_line(&format!("hint: {}", printable(hint)));
        }
        self.show(&json!({"error": problem}), |_, _| String::new());
    }
}

/// A failure is only noted, since a reader that closes the pipe, as `head` does, must not end a run.
fn write_stdout(text: impl AsRef<[u8]>) {
    if io::stdout().write_all(text.as_ref()).is_err() {
        STDOUT_IS_CLOSED.store(true, Ordering::Relaxed);
    }
}

fn write_stderr_line(text: &str) {
    let _ = writeln!(io::stderr(), "{text}");
}
