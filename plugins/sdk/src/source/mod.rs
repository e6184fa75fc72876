//! The trait and helpers for sources, the plugins that read a format of task files.

mod json;

#[doc(hidden)]
pub mod bindings {
    wit_bindgen::generate!({
        path: "../wit",
        world: "source-plugin",
        pub_export_macro: true,
        export_macro_name: "export_source_bindings",
        default_bindings_module: "laneway_sdk::source::bindings",
    });
}

pub use bindings::exports::laneway::plugin::source::{
    Action, Changes, Diagnostic, Edit, Enforcement, Guest as Source, Plan, Request, Severity, Size, State, Task, Unit,
};
pub use bindings::laneway::plugin::files;
pub use json::Json;

/// Exports a type that implements [`Source`].
#[macro_export]
macro_rules! export_source {
    ($source:ident) => {
        #[cfg(target_arch = "wasm32")]
        const _: () = {
            $crate::embed_manifest!();
            $crate::source::bindings::export_source_bindings!($source);
        };
    };
}

impl Diagnostic {
    pub fn error(code: &str, message: impl Into<String>, path: &str, line: Option<u32>) -> Self {
        Self {
            severity: Severity::Error,
            code: code.into(),
            message: message.into(),
            path: Some(path.into()),
            line,
            task: None,
        }
    }

    pub fn warning(code: &str, message: impl Into<String>, path: &str, line: Option<u32>) -> Self {
        Self { severity: Severity::Warning, ..Self::error(code, message, path, line) }
    }
}

impl Task {
    /// Creates an open task for an agent, whose done mark goes in the file at `path`.
    ///
    /// A blank title falls back to the id, and a blank prompt falls back to the title.
    pub fn new(id: &str, title: &str, prompt: String, path: &str, line: Option<u32>) -> Self {
        let title = if title.trim().is_empty() { id } else { title.trim() };
        let prompt = if prompt.trim().is_empty() { title.to_owned() } else { prompt.trim().replace("\r\n", "\n") };
        Self {
            id: id.into(),
            title: title.into(),
            action: Action::Prompt(prompt),
            needs: Vec::new(),
            inferred_needs: Vec::new(),
            scope: Vec::new(),
            enforcement: None,
            mutex: None,
            checks: Vec::new(),
            size: Size::Medium,
            agent: None,
            repo: None,
            changes: Changes::Required,
            state: State::Open,
            context: Vec::new(),
            attachments: Vec::new(),
            approval: false,
            parts: Vec::new(),
            path: path.into(),
            line,
            mark: Some(path.into()),
        }
    }

    /// Creates an error that stops only this task and its dependents. `cause` completes "task `ID` …".
    pub fn error(&self, code: &str, cause: &str) -> Diagnostic {
        let message = format!("task `{}` {cause}", self.id);
        Diagnostic { task: Some(self.id.clone()), ..Diagnostic::error(code, message, &self.path, self.line) }
    }

    /// Creates a warning about this task. `cause` completes "task `ID` …".
    pub fn warning(&self, code: &str, cause: &str) -> Diagnostic {
        Diagnostic { severity: Severity::Warning, ..self.error(code, cause) }
    }
}

impl Plan {
    /// Calls `fill` with an empty plan. If `fill` fails, the plan keeps what it has so far, and gains the error.
    pub fn build(fill: impl FnOnce(&mut Plan) -> Result<(), Diagnostic>) -> Self {
        let mut plan = Self {
            goal: None,
            tasks: Vec::new(),
            checks: Vec::new(),
            repos: Vec::new(),
            workflow: false,
            diagnostics: Vec::new(),
        };
        if let Err(error) = fill(&mut plan) {
            plan.diagnostics.push(error);
        }
        plan
    }

    /// Adds a placeholder task for a record that could not be read, so that the run cannot seem complete without it.
    pub fn add_unreadable(&mut self, id: &str, cause: &str, path: &str, line: Option<u32>) {
        let task = Task::new(id, "", String::new(), path, line);
        self.diagnostics.push(task.error("unreadable-task", &format!("cannot be read: {cause}")));
        self.tasks.push(task);
    }

    /// Sets `inferred_needs` so that each step waits for the one before, as if one agent went from top to bottom.
    pub fn infer_needs(&mut self, steps: Vec<Step>) {
        let mut previous_ids: Vec<String> = Vec::new();
        let mut previous_open_ids: Vec<String> = Vec::new();
        for step in steps {
            // The step also needs the last open tasks, so that a finished step in between does not break the order.
            let mut needs = previous_ids.clone();
            for id in &previous_open_ids {
                if !previous_ids.contains(id) {
                    needs.push(id.clone());
                }
            }

            let mut ids = Vec::new();
            let mut open_ids = Vec::new();
            for index in step {
                let task = &mut self.tasks[index];
                task.inferred_needs = needs.clone();
                if task.state != State::Optional {
                    ids.push(task.id.clone());
                }
                if task.state == State::Open {
                    open_ids.push(task.id.clone());
                }
            }

            if !ids.is_empty() {
                previous_ids = ids;
            }
            if !open_ids.is_empty() {
                previous_open_ids = open_ids;
            }
        }
    }
}

/// The indices in [`Plan::tasks`] of tasks that may run at the same time.
pub type Step = Vec<usize>;

/// Returns one step for each task, so that the tasks run in order.
pub fn sequential_steps(task_count: usize) -> Vec<Step> {
    (0..task_count).map(|index| vec![index]).collect()
}

/// Reads a file that must exist, keeping its byte order mark and its line ends.
pub fn read_required(path: &str) -> Result<String, Diagnostic> {
    let unreadable = |cause: String| Diagnostic::error("unreadable", cause, path, None);
    let text = files::read(path).map_err(unreadable)?;
    // A file with bare carriage returns would be read as one line, and would silently lose its tasks.
    if text.trim_end().contains('\r') && !text.trim_end().contains('\n') {
        return Err(unreadable("its lines end in a bare carriage return; save it with LF or CRLF line ends".into()));
    }
    Ok(text)
}

/// Reads a file without its byte order mark. Returns `None` if the file cannot be read.
pub fn read_optional(path: &str) -> Option<String> {
    let text = files::read(path).ok()?;
    Some(text.trim_start_matches('\u{feff}').to_owned())
}

/// Lists the names of a folder's entries of one kind. The list is empty if the folder cannot be read.
pub fn names_in(folder: &str, kind: files::EntryKind) -> Vec<String> {
    let entries = files::entries(folder).unwrap_or_default();
    entries.into_iter().filter(|entry| entry.kind == kind).map(|entry| entry.name).collect()
}

/// Returns the paths of the files in `folder` that have one of `names`, ignoring case.
pub fn find_files(folder: &str, names: &[&str]) -> Vec<String> {
    let mut paths = Vec::new();
    for name in names_in(folder, files::EntryKind::File) {
        if names.iter().any(|wanted| wanted.eq_ignore_ascii_case(&name)) {
            paths.push(join(folder, &name));
        }
    }
    paths
}

/// Returns whether `folder` has a file with one of `names`, ignoring case.
pub fn has_file(folder: &str, names: &[&str]) -> bool {
    !find_files(folder, names).is_empty()
}

pub fn parent(path: &str) -> &str {
    path.rsplit_once('/').map_or("", |(folder, _)| folder)
}

pub fn file_name(path: &str) -> &str {
    path.rsplit('/').next().unwrap_or(path)
}

pub fn join(folder: &str, name: &str) -> String {
    if folder.is_empty() { name.into() } else { format!("{folder}/{name}") }
}

/// Joins `(heading, text)` pairs into Markdown. Blank texts are left out, and so are empty headings.
pub fn join_sections(sections: &[(&str, String)]) -> String {
    let mut parts: Vec<String> = Vec::new();
    for (heading, text) in sections {
        let text = text.trim();
        if text.is_empty() {
            continue;
        }
        if heading.is_empty() {
            parts.push(text.to_owned());
        } else {
            parts.push(format!("## {heading}\n\n{text}"));
        }
    }
    parts.join("\n\n")
}

/// Formats the items as a Markdown list.
pub fn bullets(items: impl IntoIterator<Item = String>) -> String {
    items.into_iter().map(|item| format!("- {item}\n")).collect()
}

/// Quotes the text so that a shell reads it as one word.
pub fn shell_quote(text: &str) -> String {
    format!("'{}'", text.replace('\'', r"'\''"))
}

/// Finds the line of a byte offset without scanning the text each time.
pub struct LineIndex {
    newline_offsets: Vec<usize>,
}

impl LineIndex {
    pub fn new(text: &str) -> Self {
        Self { newline_offsets: text.match_indices('\n').map(|(offset, _)| offset).collect() }
    }

    /// Returns the number of the line that holds `offset`, counting from 1.
    pub fn line_at(&self, offset: usize) -> u32 {
        self.newline_offsets.partition_point(|&newline| newline < offset) as u32 + 1
    }
}
