//! Reads the user's and the project's settings files, and merges them.

use std::io;
use std::path::{Path, PathBuf};

use etcetera::BaseStrategy;
use serde::Deserialize;
use serde::de::DeserializeOwned;
use toml::de::DeTable;
use toml::{Table, Value};

use super::validate::{self, SettingsError};
use super::{FILE, sandbox};
use crate::model::{Diagnostic, Problem, ProblemKind, Sandbox, Settings};
use crate::{dirs, text};

/// The file that marks a checkout as the project of `laneway demo`. No commit can hold this path.
pub const DEMO_MARKER: &str = ".git/laneway-demo";
/// The keys of the user's file that apply to the demo. Others could call a paid reviewer, or send jobs to a cluster.
const DEMO_KEYS: [&str; 3] = ["agents", "plugins", "sandbox"];

/// Returns the path of the user's own settings file, which need not exist.
pub fn user_file() -> io::Result<PathBuf> {
    let base = etcetera::choose_base_strategy().map_err(io::Error::other)?;
    Ok(base.config_dir().join("laneway").join(FILE))
}

/// One settings file, which is known to be valid TOML.
pub struct SettingsFile {
    /// What messages call the file.
    name: String,
    text: String,
    table: Table,
}

impl SettingsFile {
    pub fn of_project(root: &Path) -> Result<Option<Self>, Problem> {
        Self::read(&root.join(FILE), FILE.into())
    }

    pub fn of_user() -> Result<Option<Self>, Problem> {
        // An account with no home folder has no settings.
        let Ok(path) = user_file() else { return Ok(None) };
        Self::read(&path, path.display().to_string())
    }

    /// Returns `None` if there is no such file.
    pub fn read(path: &Path, name: String) -> Result<Option<Self>, Problem> {
        let found = dirs::if_found(text::read(path)).map_err(|error| invalid(&name, None, error))?;
        let Some(text) = found else { return Ok(None) };
        // Multi-line strings keep the file's line ends, and a shell would take a CR as part of a word.
        let mut file = Self { name, text: text.replace("\r\n", "\n"), table: Table::new() };
        file.table = file.parse()?;
        Ok(Some(file))
    }

    /// Parses the keys that `T` has.
    pub fn parse<T: DeserializeOwned>(&self) -> Result<T, Problem> {
        toml::from_str(&self.text).map_err(|error| {
            let line = error.span().map(|span| text::line_at(self.text.as_bytes(), span.start));
            let written = line.and_then(|line| self.text.lines().nth(line as usize - 1)).unwrap_or_default().trim();
            let cause = format!("{}, in `{}`", error.message(), &written[..written.floor_char_boundary(80)]);
            invalid(&self.name, line, cause)
        })
    }

    /// Returns what this file says by itself.
    pub fn settings(&self) -> Result<Settings, Problem> {
        self.refuse_allow_lists()?;
        self.parse()
    }

    /// Returns the `[sandbox]` table alone, so that a mistake in another table does not matter.
    pub fn sandbox(&self) -> Result<Sandbox, Problem> {
        #[derive(Deserialize)]
        struct OnlySandbox {
            #[serde(default)]
            sandbox: Sandbox,
        }
        let only: OnlySandbox = self.parse()?;
        sandbox::validate(&only.sandbox).map_err(|error| self.problem(&error))?;
        Ok(only.sandbox)
    }

    /// Returns the value at a path of keys.
    pub fn get(&self, keys: &[&str]) -> Option<&Value> {
        let (first, rest) = keys.split_first()?;
        let mut value = self.table.get(*first)?;
        for key in rest {
            value = value.as_table()?.get(*key)?;
        }
        Some(value)
    }

    fn refuse_allow_lists(&self) -> Result<(), Problem> {
        let Some(agents) = self.get(&["agents"]).and_then(Value::as_table) else { return Ok(()) };
        for name in agents.keys() {
            let keys = ["agents", name.as_str(), "allow"];
            if self.get(&keys).is_some() {
                let error = SettingsError::new(&keys, format!("agent `{name}` has `allow`, which no longer exists"));
                let hint = "delete it: an agent may now run any command, because the sandbox limits what it can reach";
                return Err(self.problem(&error).hint(hint));
            }
        }
        Ok(())
    }

    fn problem(&self, error: &SettingsError) -> Problem {
        invalid(&self.name, self.line_of(&error.keys), &error.cause)
    }

    /// Returns the line of the deepest of these keys that the file has.
    fn line_of(&self, keys: &[String]) -> Option<u32> {
        let document = DeTable::parse(&self.text).ok()?;
        let mut table = document.get_ref();
        let mut offset = None;
        for key in keys {
            let Some((found, value)) = table.get_key_value(key.as_str()) else { break };
            offset = Some(found.span().start);
            let Some(inner) = value.get_ref().as_table() else { break };
            table = inner;
        }
        offset.map(|offset| text::line_at(self.text.as_bytes(), offset))
    }
}

/// The two files that apply to one checkout.
pub struct SettingsFiles {
    pub user: Option<SettingsFile>,
    pub project: Option<SettingsFile>,
}

impl SettingsFiles {
    pub fn read(root: &Path) -> Result<Self, Problem> {
        let mut user = SettingsFile::of_user()?;
        if let Some(user) = &mut user
            && root.join(DEMO_MARKER).exists()
        {
            user.table.retain(|key, _| DEMO_KEYS.contains(&key));
        }
        Ok(Self { user, project: SettingsFile::of_project(root)? })
    }

    /// Returns the project's settings laid over the user's.
    pub fn merged(&self) -> Result<Settings, Problem> {
        // Each file is first parsed by itself, since a merged table has no lines to name in an error.
        let mut table = Table::new();
        if let Some(user) = &self.user {
            validate::require_absolute_paths(&user.settings()?).map_err(|error| user.problem(&error))?;
            table = user.table.clone();
        }
        if let Some(project) = &self.project {
            project.settings()?;
            merge(&mut table, &project.table, &[]);
        }
        let mut settings = Settings::deserialize(table).map_err(|error| invalid(FILE, None, error.message()))?;
        settings.sandbox = self.sandbox()?;
        Ok(settings)
    }

    /// Returns the lists of both `[sandbox]` tables, with the project's `enabled` or else the user's.
    pub fn sandbox(&self) -> Result<Sandbox, Problem> {
        let mut merged = Sandbox::default();
        for file in self.user.iter().chain(&self.project) {
            merged = sandbox::overlay(merged, file)?;
        }
        Ok(merged)
    }

    pub fn project_value(&self, keys: &[&str]) -> Option<&Value> {
        self.project.as_ref()?.get(keys)
    }

    /// Reports an error in the merged settings at the file and line from which the wrong value came.
    pub fn problem(&self, error: &SettingsError) -> Problem {
        let keys: Vec<&str> = error.keys.iter().map(String::as_str).collect();
        // All that lies in a table which is replaced whole comes from the file that gave the table.
        let depth = (1..keys.len()).find(|&depth| is_replaced_whole(&keys[..depth])).unwrap_or(keys.len());
        for depth in (1..=depth).rev() {
            if let Some(file) = self.project.iter().chain(&self.user).find(|file| file.get(&keys[..depth]).is_some()) {
                return file.problem(error);
            }
        }
        invalid(FILE, None, &error.cause)
    }
}

/// Lays the project's table over the user's, key by key. `parents` are the keys that lead to these tables.
fn merge(merged: &mut Table, project: &Table, parents: &[&str]) {
    for (key, value) in project.iter() {
        let mut keys: Vec<&str> = parents.to_vec();
        keys.push(key.as_str());
        if !is_replaced_whole(&keys)
            && let Value::Table(project_table) = value
            && let Some(Value::Table(merged_table)) = merged.get_mut(key.as_str())
        {
            merge(merged_table, project_table, &keys);
            continue;
        }
        merged.insert(key.clone(), value.clone());
    }
}

/// An agent or a check is replaced whole, since the keys of two different commands make no sense together.
fn is_replaced_whole(keys: &[&str]) -> bool {
    matches!(keys, ["agents" | "checks", _] | ["repos", _, "checks", _])
}

fn invalid(file: &str, line: Option<u32>, cause: impl ToString) -> Problem {
    let error = Diagnostic::error("invalid-settings", cause.to_string()).at(Some(file.into()), line);
    Problem::diagnosed(ProblemKind::Settings, vec![error])
}
