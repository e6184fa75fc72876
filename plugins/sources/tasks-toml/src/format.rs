//! Defines the keys of `tasks.toml`, and converts its entries to tasks.

use laneway_sdk::source as api;
use serde::Deserialize;
use toml::Spanned;

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct File {
    pub goal: Option<String>,
    #[serde(default)]
    pub attach: Vec<String>,
    #[serde(default)]
    pub task: Vec<Entry>,
}

/// One `[[task]]` table.
#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Entry {
    pub id: Spanned<String>,
    title: Option<String>,
    prompt: Option<String>,
    run: Option<String>,
    #[serde(default)]
    needs: Vec<String>,
    #[serde(default)]
    scope: Vec<String>,
    enforcement: Option<Enforcement>,
    #[serde(default)]
    checks: Vec<String>,
    size: Option<Size>,
    agent: Option<String>,
    repo: Option<String>,
    #[serde(default)]
    attach: Vec<String>,
    #[serde(default)]
    approval: bool,
    #[serde(default)]
    read_only: bool,
    #[serde(default)]
    done: bool,
}

#[derive(Deserialize)]
#[serde(rename_all = "lowercase")]
enum Size {
    S,
    M,
    L,
}

#[derive(Deserialize)]
#[serde(rename_all = "lowercase")]
enum Enforcement {
    Strict,
    Warn,
    Off,
}

impl Entry {
    pub fn into_task(self, path: &str, line: u32) -> Result<api::Task, api::Diagnostic> {
        let id = self.id.into_inner();
        let invalid =
            |code, cause: &str| api::Diagnostic::error(code, format!("task `{id}` {cause}"), path, Some(line));
        if !is_valid_id(&id) {
            return Err(invalid("invalid-id", "needs an id made of letters, digits, `.`, `_` and `-`"));
        }
        let action = match (self.prompt, self.run, &self.title) {
            (Some(_), Some(_), _) => return Err(invalid("two-actions", "has both `prompt` and `run`; keep one")),
            (Some(prompt), None, _) => api::Action::Prompt(unix_line_ends(prompt)),
            (None, Some(command), _) => api::Action::Run(unix_line_ends(command)),
            (None, None, Some(title)) => api::Action::Prompt(title.clone()),
            (None, None, None) => return Err(invalid("no-action", "needs a `prompt`, a `run` or a `title`")),
        };
        let enforcement = self.enforcement.map(|enforcement| match enforcement {
            Enforcement::Strict => api::Enforcement::Strict,
            Enforcement::Warn => api::Enforcement::Warn,
            Enforcement::Off => api::Enforcement::Off,
        });
        let size = match self.size {
            Some(Size::S) => api::Size::Small,
            Some(Size::M) | None => api::Size::Medium,
            Some(Size::L) => api::Size::Large,
        };
        Ok(api::Task {
            action,
            needs: self.needs,
            scope: self.scope,
            enforcement,
            checks: self.checks.into_iter().map(unix_line_ends).collect(),
            size,
            agent: self.agent,
            repo: self.repo,
            attachments: self.attach,
            approval: self.approval,
            changes: if self.read_only { api::Changes::Forbidden } else { api::Changes::Required },
            state: if self.done { api::State::Done } else { api::State::Open },
            ..api::Task::new(&id, &self.title.unwrap_or_default(), String::new(), path, Some(line))
        })
    }
}

fn is_valid_id(id: &str) -> bool {
    !id.is_empty() && id.chars().all(|c| c.is_alphanumeric() || "._-".contains(c))
}

/// Replaces CRLF with LF. Multi-line strings keep the file's line ends, and a shell would take a CR as part of a word.
pub fn unix_line_ends(text: String) -> String {
    text.replace("\r\n", "\n")
}
