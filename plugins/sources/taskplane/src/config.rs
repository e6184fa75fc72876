//! Reads the settings of taskplane's task runner, from JSON or from YAML.

use std::collections::BTreeMap;

use laneway_sdk::source::{Diagnostic, file_name, read_optional};
use serde_json::Value;

use crate::workspace::WORKSPACE_FILE;

/// The first of these files that exists is used, unless the user names one.
const CONFIG_FILES: [&str; 4] =
    [".pi/taskplane-config.json", "taskplane-config.json", ".pi/task-runner.yaml", "task-runner.yaml"];

/// Maps the path of each area, which is a folder of task folders, to the repository that the area names.
pub type Areas = BTreeMap<String, Option<String>>;

pub struct Config {
    /// The name and command of each check.
    pub checks: Vec<(String, String)>,
    pub areas: Areas,
}

impl Config {
    /// Reads the settings for a source. With no config file, the settings are empty.
    pub fn load(source: &str) -> Result<Self, Diagnostic> {
        let settings = read_settings(source)?;
        Ok(Self { checks: checks_in(&settings), areas: areas_in(&settings) })
    }
}

/// Returns whether the path is the task runner's config or the workspace's.
pub fn is_config_file(path: &str) -> bool {
    CONFIG_FILES.contains(&file_name(path)) || path.ends_with(WORKSPACE_FILE)
}

fn read_settings(source: &str) -> Result<Value, Diagnostic> {
    let candidates = if CONFIG_FILES.contains(&file_name(source)) { vec![source] } else { CONFIG_FILES.to_vec() };
    for path in candidates {
        if let Some(text) = read_optional(path) {
            return if path.ends_with(".json") { parse_json_settings(&text, path) } else { parse_yaml(&text, path) };
        }
    }
    Ok(Value::Null)
}

fn parse_json_settings(text: &str, path: &str) -> Result<Value, Diagnostic> {
    match serde_json::from_str::<Value>(text) {
        Ok(file) => Ok(file["taskRunner"].clone()),
        Err(error) => Err(Diagnostic::error("invalid-config", error.to_string(), path, Some(error.line() as u32))),
    }
}

pub fn parse_yaml<T: serde::de::DeserializeOwned>(text: &str, path: &str) -> Result<T, Diagnostic> {
    serde_yaml_ng::from_str(text).map_err(|error| {
        let line = error.location().map(|location| location.line() as u32);
        Diagnostic::error("invalid-config", error.to_string(), path, line)
    })
}

fn checks_in(settings: &Value) -> Vec<(String, String)> {
    let Some(commands) = settings["testing"]["commands"].as_object() else { return Vec::new() };
    let mut checks = Vec::new();
    for (name, command) in commands {
        if let Some(command) = command.as_str() {
            checks.push((name.clone(), command.to_owned()));
        }
    }
    checks
}

/// The JSON config spells its keys in camel case, and the YAML config in snake case.
fn areas_in(settings: &Value) -> Areas {
    let mut areas = Areas::new();
    let Some(entries) = settings["taskAreas"].as_object().or(settings["task_areas"].as_object()) else { return areas };
    for entry in entries.values() {
        let Some(path) = entry["path"].as_str() else { continue };
        let path = path.trim_start_matches("./").trim_end_matches('/');
        let repo = entry["repoId"].as_str().or(entry["repo_id"].as_str());
        areas.insert(path.to_owned(), repo.map(String::from));
    }
    areas
}
