//! Finds the task folders of every area, and says which of them the user's source selects.

use std::collections::BTreeSet;

use laneway_sdk::source::files::EntryKind;
use laneway_sdk::source::{file_name, find_files, has_file, join, names_in, parent};

use crate::config::{Areas, is_config_file};
use crate::prompt_md::leading_id;
use crate::workspace::Workspace;

pub const PROMPT_FILE: &str = "PROMPT.md";
pub const DONE_FILE: &str = ".DONE";
const ARCHIVE_FOLDER: &str = "archive";
const DEFAULT_AREA: &str = "taskplane-tasks";

pub struct TaskFolder {
    pub path: String,
    area: String,
    /// The repository that the config names for the area.
    pub area_repo: Option<String>,
    /// The area's `CONTEXT.md`, if it has one, for agents to read.
    pub area_context: Vec<String>,
    /// The source includes this task. Other tasks are read only because a selected one may need them.
    pub is_selected: bool,
}

impl TaskFolder {
    pub fn is_archived(&self) -> bool {
        parent(&self.path) != self.area
    }
}

/// Returns the folder that a source stands for: a `PROMPT.md` stands for its task's folder.
pub fn named_folder(source: &str) -> &str {
    if file_name(source).eq_ignore_ascii_case(PROMPT_FILE) { parent(source) } else { source }
}

/// Lists the task folders of the configured areas and of the source's own area.
pub fn find_all(source: &str, configured: &Areas, workspace: Option<&Workspace>) -> Vec<TaskFolder> {
    let selects_all = is_config_file(source);
    let named = named_folder(source);

    let mut areas: BTreeSet<String> = configured.keys().cloned().collect();
    if !selects_all {
        let area = if has_file(named, &[PROMPT_FILE]) { parent(named) } else { named };
        areas.insert(area.to_owned());
    } else if areas.is_empty() {
        areas.extend(default_areas(workspace));
    }

    let mut folders = Vec::new();
    for area in areas {
        let area_repo = configured.get(&area).cloned().flatten();
        let area_context = find_files(&area, &["CONTEXT.md"]);
        for path in task_paths_in(&area) {
            let is_selected = selects_all || area == named || path == named;
            folders.push(TaskFolder {
                path,
                area: area.clone(),
                area_repo: area_repo.clone(),
                area_context: area_context.clone(),
                is_selected,
            });
        }
    }
    folders
}

/// Returns the areas to search if no config lists any.
fn default_areas(workspace: Option<&Workspace>) -> Vec<String> {
    let Some(workspace) = workspace else { return vec![DEFAULT_AREA.to_owned()] };
    // The config that lists a workspace's areas may be out of reach, but the areas all lie in the tasks root.
    let root = workspace.tasks_root();
    let mut areas = vec![root.clone()];
    for name in names_in(&root, EntryKind::Folder) {
        let is_task = leading_id(&name).is_some();
        if !is_task && !name.eq_ignore_ascii_case(ARCHIVE_FOLDER) {
            areas.push(join(&root, &name));
        }
    }
    areas
}

/// Lists the paths of an area's task folders, including those in its archive.
pub fn task_paths_in(area: &str) -> Vec<String> {
    let mut paths: Vec<String> = Vec::new();
    for folder in subfolders(area) {
        if file_name(&folder).eq_ignore_ascii_case(ARCHIVE_FOLDER) {
            paths.extend(subfolders(&folder));
        } else {
            paths.push(folder);
        }
    }
    paths.retain(|path| has_file(path, &[PROMPT_FILE, DONE_FILE]));
    paths
}

fn subfolders(folder: &str) -> Vec<String> {
    names_in(folder, EntryKind::Folder).iter().map(|name| join(folder, name)).collect()
}
