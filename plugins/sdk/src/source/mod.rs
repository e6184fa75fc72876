//! Sources: plugins that read a format of task files.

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
    /// An open task for an agent, marked done in the file that holds it.
    pub fn new(id: &str, title: &str, prompt: String, path: &str, line: Option<u32>) -> Self {
        let title = if title.trim().is_empty() { id } else { title.trim() };
        Self {
            id: id.into(),
            title: title.into(),
            action: Action::Prompt(if prompt.trim().is_empty() {
                title.into()
            } else {
                prompt.trim().replace("\r\n", "\n")
            }),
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

    /// An error that stops only this task and its dependents.
    pub fn flaw(&self, code: &str, cause: &str) -> Diagnostic {
        Diagnostic {
            task: Some(self.id.clone()),
            ..Diagnostic::error(code, format!("task `{}` {cause}", self.id), &self.path, self.line)
        }
    }

    pub fn remark(&self, code: &str, cause: &str) -> Diagnostic {
        Diagnostic { severity: Severity::Warning, ..self.flaw(code, cause) }
    }
}

impl Plan {
    /// Gives `fill` an empty plan. An error that it returns is added to what it has found so far.
    pub fn build(fill: impl FnOnce(&mut Plan) -> Result<(), Diagnostic>) -> Self {
        let (tasks, checks, repos, diagnostics) = Default::default();
        let mut plan = Self { goal: None, tasks, checks, repos, workflow: false, diagnostics };
        let error = fill(&mut plan).err();
        plan.diagnostics.extend(error);
        plan
    }

    /// Stands in for a record that could not be read, so that the run cannot seem complete without it.
    pub fn add_unreadable(&mut self, id: &str, cause: &str, path: &str, line: Option<u32>) {
        let task = Task::new(id, "", String::new(), path, line);
        self.diagnostics.push(task.flaw("unreadable-task", &format!("cannot be read: {cause}")));
        self.tasks.push(task);
    }

    /// Makes each step wait for the one before, as for one agent going from top to bottom. A step is the positions of
    /// tasks that may overlap.
    pub fn chain(&mut self, steps: impl IntoIterator<Item = Vec<usize>>) {
        let (mut last, mut last_open): (Vec<String>, Vec<String>) = Default::default();
        for step in steps {
            let ids = |wanted: &dyn Fn(State) -> bool, tasks: &[Task]| -> Vec<String> {
                step.iter()
                    .map(|&at| &tasks[at])
                    .filter(|task| wanted(task.state))
                    .map(|task| task.id.clone())
                    .collect()
            };
            for &at in &step {
                // A finished step in between must not cut the tie to open work before it.
                let task = &mut self.tasks[at];
                task.inferred_needs =
                    last.iter().chain(last_open.iter().filter(|id| !last.contains(id))).cloned().collect();
            }
            for (ids, latest) in [
                (ids(&|state| state != State::Optional, &self.tasks), &mut last),
                (ids(&|state| state == State::Open, &self.tasks), &mut last_open),
            ] {
                if !ids.is_empty() {
                    *latest = ids;
                }
            }
        }
    }
}

pub fn read(path: &str) -> Result<String, Diagnostic> {
    let unreadable = |cause: String| Diagnostic::error("unreadable", cause, path, None);
    let text = files::read(path).map_err(unreadable)?;
    // Read as one line, such a file would lose its tasks without a word.
    if text.trim_end().contains('\r') && !text.trim_end().contains('\n') {
        return Err(unreadable("its lines end in a bare carriage return; save it with LF or CRLF line ends".into()));
    }
    Ok(text)
}

/// A file that need not be there, without its byte order mark.
pub fn read_optional(path: &str) -> Option<String> {
    files::read(path).ok().map(|text| text.trim_start_matches('\u{feff}').into())
}

/// The names in a folder that need not be there.
pub fn names_in(folder: &str, kind: files::EntryKind) -> Vec<String> {
    files::entries(folder).into_iter().flatten().filter(|entry| entry.kind == kind).map(|entry| entry.name).collect()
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

/// Those of these files that exist in the folder.
pub fn context(folder: &str, names: &[&str]) -> Vec<String> {
    let present = names_in(folder, files::EntryKind::File);
    present
        .iter()
        .filter(|name| names.iter().any(|wanted| wanted.eq_ignore_ascii_case(name)))
        .map(|name| join(folder, name))
        .collect()
}

/// A prompt made of the parts that have any text, each under its heading if it has one.
pub fn prompt(parts: &[(&str, String)]) -> String {
    let part = |(heading, text): &(&str, String)| {
        if heading.is_empty() { text.trim().into() } else { format!("## {heading}\n\n{}", text.trim()) }
    };
    parts.iter().filter(|(_, text)| !text.trim().is_empty()).map(part).collect::<Vec<String>>().join("\n\n")
}

pub fn bullets(items: impl IntoIterator<Item = String>) -> String {
    items.into_iter().map(|item| format!("- {item}\n")).collect()
}

/// A word for a shell.
pub fn quoted(text: &str) -> String {
    format!("'{}'", text.replace('\'', r"'\''"))
}

/// Finds the line of a byte offset without scanning the text each time.
pub struct Lines {
    breaks: Vec<usize>,
}

impl Lines {
    pub fn of(text: &str) -> Self {
        Self { breaks: text.match_indices('\n').map(|(offset, _)| offset).collect() }
    }

    /// Counts from 1.
    pub fn at(&self, offset: usize) -> u32 {
        self.breaks.partition_point(|&line_break| line_break < offset) as u32 + 1
    }
}
