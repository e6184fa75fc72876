//! Validates the `[sandbox]` table, and combines the tables of two files or two machines.

use std::sync::LazyLock;

use regex::Regex;

use super::files::SettingsFile;
use super::validate::SettingsError;
use crate::model::{Problem, Sandbox};
use crate::text;

/// This pattern matches the start of a path that does not depend on the working folder.
static PATH_START: LazyLock<Regex> =
    LazyLock::new(|| text::regex(r"^(/|~$|~/|\$[A-Za-z_]|\$\{[A-Za-z_]\w*(:-(~|~?/[^}]*|\$[^}]+))?\})"));
static VARIABLE_NAME: LazyLock<Regex> = LazyLock::new(|| text::regex(r"^[A-Za-z_]\w*$"));

pub fn validate(sandbox: &Sandbox) -> Result<(), SettingsError> {
    for (key, paths) in [("write", &sandbox.write), ("read", &sandbox.read), ("hide", &sandbox.hide)] {
        if let Some(path) = paths.iter().find(|path| !PATH_START.is_match(path) || path.contains('\0')) {
            let cause = format!(
                "`{path}` in `sandbox.{key}` must be absolute, or begin with `~/`, `$NAME` or `${{NAME:-/default}}`"
            );
            return Err(SettingsError::new(&["sandbox", key], cause));
        }
    }
    if let Some(name) = sandbox.env.iter().find(|name| !VARIABLE_NAME.is_match(name)) {
        let cause = format!("`{name}` in `sandbox.env` must be only a variable's name, such as `GH_TOKEN`");
        return Err(SettingsError::new(&["sandbox", "env"], cause));
    }
    Ok(())
}

/// Adds a file's lists to those of `sandbox`. The file's `enabled` wins, if it gives one.
pub fn overlay(mut sandbox: Sandbox, file: &SettingsFile) -> Result<Sandbox, Problem> {
    let added = file.sandbox()?;
    sandbox.enabled = enabled_in(file).unwrap_or(sandbox.enabled);
    add_missing(&mut sandbox.write, added.write);
    add_missing(&mut sandbox.read, added.read);
    add_missing(&mut sandbox.hide, added.hide);
    add_missing(&mut sandbox.env, added.env);
    Ok(sandbox)
}

/// Returns the sandbox for a run's job on this worker, which the worker's own settings file has the last word on.
#[cfg(feature = "cluster")]
pub fn on_worker(of_run: &Sandbox) -> Result<Sandbox, Problem> {
    let Some(file) = SettingsFile::of_user()? else { return Ok(of_run.clone()) };
    let accepted = match enabled_in(&file) {
        // A worker that insists on the sandbox takes from a run only what makes it stricter.
        Some(true) => Sandbox { hide: of_run.hide.clone(), ..Sandbox::default() },
        Some(false) | None => of_run.clone(),
    };
    overlay(accepted, &file)
}

fn enabled_in(file: &SettingsFile) -> Option<bool> {
    file.get(&["sandbox", "enabled"])?.as_bool()
}

fn add_missing(list: &mut Vec<String>, added: Vec<String>) {
    for entry in added {
        if !list.contains(&entry) {
            list.push(entry);
        }
    }
}
