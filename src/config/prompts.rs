//! Reads a project's own prompt templates, which take the place of Laneway's.

use std::collections::BTreeMap;
use std::path::Path;

use crate::model::{Diagnostic, Problem, ProblemKind};
use crate::{dirs, text};

const FOLDER: &str = ".laneway/prompts";
const NAMES: [&str; 5] = ["task", "review", "plan", "judge", "steer"];

pub fn read(root: &Path) -> Result<BTreeMap<String, String>, Problem> {
    let mut prompts = BTreeMap::new();
    let Some(entries) = dirs::if_found(fs_err::read_dir(root.join(FOLDER)))? else { return Ok(prompts) };
    for entry in entries {
        let file = entry?.file_name().to_string_lossy().into_owned();
        let Some(name) = file.strip_suffix(".md").filter(|name| !name.starts_with('.')) else { continue };
        let path = format!("{FOLDER}/{file}");
        let invalid = |cause: String, line: Option<usize>| {
            let error = Diagnostic::error("invalid-prompt", cause).at(Some(path.clone()), line.map(|line| line as u32));
            Problem::diagnosed(ProblemKind::Settings, vec![error])
        };
        if !NAMES.contains(&name) {
            return Err(invalid(format!("there is no such prompt; the prompts are: {}", text::list(NAMES)), None));
        }
        let template = text::read(&root.join(&path)).map_err(|error| invalid(error.to_string(), None))?;
        let template = template.trim_start_matches('\u{feff}').replace("\r\n", "\n");
        if template.trim().is_empty() {
            return Err(invalid("it is empty, so the agent would be told nothing".into(), None));
        }
        minijinja::Environment::new()
            .template_from_str(&template)
            .map_err(|error| invalid(error.to_string(), error.line()))?;
        prompts.insert(name.into(), template);
    }
    Ok(prompts)
}
