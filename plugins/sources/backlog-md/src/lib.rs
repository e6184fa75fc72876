//! Reads a Backlog.md folder, which has one Markdown file with YAML front matter for each task.

use std::collections::HashMap;

use laneway_markdown::front_matter;
use laneway_sdk::source::files::EntryKind;
use laneway_sdk::source::{
    Changes, Diagnostic, Edit, Plan, Request, Source, State, Task, file_name, files, find_files, has_file, join,
    names_in, parent, read_optional, read_required,
};
use serde_json::{Map, Value};

/// The name of a config file that lies outside the backlog folder and names that folder.
const ROOT_CONFIG: &str = "backlog.config.yml";
/// The names that a config file inside the backlog folder may have.
const FOLDER_CONFIGS: [&str; 2] = ["config.yml", "config.yaml"];
const TASKS_FOLDER: &str = "tasks";
const COMPLETED_FOLDER: &str = "completed";
const DEFAULT_STATUSES: [&str; 3] = ["To Do", "In Progress", "Done"];

pub struct BacklogMd;

struct Backlog {
    folder: String,
    /// The configured statuses, in which the first means open and the last means done.
    statuses: Vec<String>,
    id_prefix: String,
}

struct TaskFile {
    task: Task,
    parent_id: Option<String>,
}

struct Subtask {
    id: String,
    parent_id: String,
}

impl Source for BacklogMd {
    fn recognises(path: String) -> bool {
        if file_name(&path) == ROOT_CONFIG {
            return true;
        }
        for name in names_in(&join(&path, TASKS_FOLDER), EntryKind::File) {
            let text = read_optional(&format!("{path}/{TASKS_FOLDER}/{name}")).unwrap_or_default();
            if front_matter(&text).is_some() {
                return true;
            }
        }
        file_name(&path).ends_with("backlog") && has_file(&path, &FOLDER_CONFIGS)
    }

    fn read(request: Request) -> Plan {
        Plan::build(|plan| read_plan(plan, &request.path))
    }

    fn mark_done(request: Request, task: String) -> Result<Edit, String> {
        let backlog = Backlog::load(&request.path).map_err(|error| error.message)?;
        let Some(path) = backlog.find_task_path(&task) else {
            return Err(format!("there is no task `{task}`"));
        };
        let text = files::read(&path)?;
        let marked = with_status(&text, backlog.done_status())?;
        Ok(Edit { path, text: marked })
    }
}

fn read_plan(plan: &mut Plan, source: &str) -> Result<(), Diagnostic> {
    let backlog = Backlog::load(source)?;
    let mut subtasks = Vec::new();
    for subfolder in [TASKS_FOLDER, COMPLETED_FOLDER] {
        for path in backlog.task_paths(subfolder) {
            match backlog.read_task(&path, subfolder) {
                Ok(TaskFile { task, parent_id }) => {
                    if task.state != State::Optional
                        && let Some(parent_id) = parent_id
                    {
                        subtasks.push(Subtask { id: task.id.clone(), parent_id });
                    }
                    plan.tasks.push(task);
                }
                Err(cause) if subfolder == TASKS_FOLDER => {
                    let id = first_word(file_name(&path)).trim_end_matches(".md");
                    plan.add_unreadable(id, &cause, &path, Some(1));
                }
                Err(cause) => plan.diagnostics.push(Diagnostic::warning("unreadable-task", cause, &path, Some(1))),
            }
        }
    }
    backlog.resolve_needs(plan);
    backlog.order_parents_last(plan, subtasks);
    Ok(())
}

impl Backlog {
    /// Reads the config. `source` is either the root config file or the backlog folder.
    fn load(source: &str) -> Result<Self, Diagnostic> {
        let is_root_config = file_name(source) == ROOT_CONFIG;
        let config_path =
            if is_root_config { Some(source.to_owned()) } else { find_files(source, &FOLDER_CONFIGS).pop() };
        let config = match config_path {
            Some(path) => read_config(&path)?,
            None => Value::Null,
        };

        let folder = if is_root_config {
            let name = config["backlog_directory"].as_str().unwrap_or("backlog");
            join(parent(source), name.trim_matches('/'))
        } else {
            source.to_owned()
        };
        let mut statuses = texts(&config["statuses"]);
        if statuses.is_empty() {
            statuses = DEFAULT_STATUSES.map(String::from).to_vec();
        }
        let id_prefix = config["task_prefix"].as_str().unwrap_or("task").to_lowercase();
        Ok(Self { folder, statuses, id_prefix })
    }

    /// Lists the task files in a subfolder, ordered by the numbers in their ids.
    fn task_paths(&self, subfolder: &str) -> Vec<String> {
        let folder = join(&self.folder, subfolder);
        let mut names = names_in(&folder, EntryKind::File);
        names.retain(|name| is_task_file(name));
        names.sort_by_cached_key(|name| id_numbers(name));
        names.iter().map(|name| join(&folder, name)).collect()
    }

    fn find_task_path(&self, id: &str) -> Option<String> {
        let mut paths = self.task_paths(TASKS_FOLDER);
        // Files that are named after the id are tried first, so that usually only one is read.
        let name_prefix = format!("{} ", id.to_lowercase());
        paths.sort_by_key(|path| !file_name(path).to_lowercase().starts_with(&name_prefix));
        paths.into_iter().find(|path| self.read_task(path, TASKS_FOLDER).is_ok_and(|file| file.task.id == id))
    }

    fn read_task(&self, path: &str, subfolder: &str) -> Result<TaskFile, String> {
        let text = files::read(path)?;
        let (front, body) = front_matter(&text).ok_or("it has no front matter")?;
        let fields = parse_yaml(front)?;
        let field = |key: &str| texts(&fields[key]).pop();

        let status = field("status").unwrap_or_default().to_lowercase();
        let state = if subfolder == COMPLETED_FOLDER { State::Done } else { self.state_of(&status)? };
        let id = field("id").ok_or("it has no id")?;
        let title = field("title").unwrap_or_default();

        let mut task = Task::new(&id, &title, body.into(), path, Some(1));
        task.state = state;
        task.needs = texts(&fields["dependencies"]);
        Ok(TaskFile { task, parent_id: field("parent_task_id") })
    }

    /// Maps a status in lower case to a state. A custom status between the first and the last is optional.
    fn state_of(&self, status: &str) -> Result<State, String> {
        let is_status = |listed: &String| listed.to_lowercase() == status;
        if matches!(status, "done" | "completed" | "complete") || self.statuses.last().is_some_and(is_status) {
            Ok(State::Done)
        } else if matches!(status, "" | "to do" | "in progress") || self.statuses.first().is_some_and(is_status) {
            Ok(State::Open)
        } else if self.statuses.iter().any(is_status) {
            Ok(State::Optional)
        } else {
            Err(format!("its status `{status}` is not among those in the config"))
        }
    }

    /// Returns the status that marks a task as done, spelled as in the config.
    fn done_status(&self) -> &str {
        let named_done = self.statuses.iter().find(|status| status.eq_ignore_ascii_case("done"));
        named_done.or(self.statuses.last()).map_or("Done", String::as_str)
    }

    /// Rewrites each need as the exact id of the task that it refers to.
    fn resolve_needs(&self, plan: &mut Plan) {
        let mut exact_ids: HashMap<String, String> = HashMap::new();
        for task in &plan.tasks {
            exact_ids.insert(self.normalise_id(&task.id), task.id.clone());
        }
        for task in &mut plan.tasks {
            for need in &mut task.needs {
                if let Some(id) = exact_ids.get(&self.normalise_id(need)) {
                    *need = id.clone();
                }
            }
        }
    }

    /// Makes each parent wait for its subtasks, except for those that say they need the parent.
    fn order_parents_last(&self, plan: &mut Plan, subtasks: Vec<Subtask>) {
        let mut index_by_id: HashMap<String, usize> = HashMap::new();
        for (index, task) in plan.tasks.iter().enumerate() {
            index_by_id.insert(self.normalise_id(&task.id), index);
        }
        for subtask in subtasks {
            let Some(&parent_index) = index_by_id.get(&self.normalise_id(&subtask.parent_id)) else { continue };
            let Some(&subtask_index) = index_by_id.get(&self.normalise_id(&subtask.id)) else { continue };
            if plan.tasks[subtask_index].needs.contains(&plan.tasks[parent_index].id) {
                continue;
            }
            let parent_task = &mut plan.tasks[parent_index];
            parent_task.inferred_needs.push(subtask.id);
            // The subtasks may leave nothing for the parent to change.
            parent_task.changes = Changes::Allowed;
        }
    }

    /// Removes what does not matter in a reference to a task: case, the prefix and leading zeros.
    fn normalise_id(&self, id: &str) -> String {
        let id = id.trim().to_lowercase();
        let prefix = format!("{}-", self.id_prefix);
        let number = id.strip_prefix(prefix.as_str()).unwrap_or(&id);
        let parts: Vec<&str> = number.split('.').map(|part| part.trim_start_matches('0')).collect();
        parts.join(".")
    }
}

fn read_config(path: &str) -> Result<Value, Diagnostic> {
    let text = read_required(path)?;
    parse_yaml(&text).map_err(|cause| Diagnostic::error("invalid-yaml", cause, path, None))
}

fn is_task_file(name: &str) -> bool {
    name.to_lowercase().ends_with(".md") && !name.eq_ignore_ascii_case("readme.md") && !name.starts_with("doc-")
}

/// Returns the sort key for a file name such as `task-4.10 - Title.md`.
fn id_numbers(name: &str) -> Vec<Option<u64>> {
    first_word(name).split(['-', '.']).map(|part| part.parse().ok()).collect()
}

fn first_word(text: &str) -> &str {
    text.split(' ').next().unwrap_or_default()
}

/// Returns a task file's text with its `status` set, and every other byte unchanged.
fn with_status(text: &str, status: &str) -> Result<String, String> {
    let (front, _) = front_matter(text).ok_or("it has no front matter")?;
    let offset_of = |slice: &str| slice.as_ptr() as usize - text.as_ptr() as usize;
    let mut edited = text.to_owned();
    match front.lines().find_map(status_value) {
        Some("") => return Err("its `status` is empty".into()),
        Some(old) => {
            let start = offset_of(old);
            edited.replace_range(start..start + old.len(), status);
        }
        None => {
            let newline = if text.contains("\r\n") { "\r\n" } else { "\n" };
            edited.insert_str(offset_of(front), &format!("status: {status}{newline}"));
        }
    }
    Ok(edited)
}

/// Returns the value of a `status:` line without its quotes and comment, or `None` for any other line.
fn status_value(line: &str) -> Option<&str> {
    let (key, value) = line.split_once(':')?;
    if !key.eq_ignore_ascii_case("status") {
        return None;
    }
    let before_comment = value.split(" #").next().unwrap_or(value);
    Some(before_comment.trim().trim_matches(['"', '\'']))
}

/// Parses a YAML mapping, and puts its keys in lower case.
fn parse_yaml(text: &str) -> Result<Value, String> {
    let lines: Vec<String> = text.trim_start_matches('\u{feff}').lines().map(without_at_signs).collect();
    let fields: Option<Map<String, Value>> =
        serde_yaml_ng::from_str(&lines.join("\n")).map_err(|error| error.to_string())?;
    let fields = fields.unwrap_or_default();
    Ok(fields.into_iter().map(|(key, value)| (key.to_lowercase(), value)).collect())
}

/// Removes `@` from a line that names people, because Backlog.md writes `@name` unquoted and YAML forbids that.
fn without_at_signs(line: &str) -> String {
    let names_people = ["assignee:", "reporter:", "- @"].iter().any(|start| line.trim_start().starts_with(start));
    if names_people { line.replace('@', "") } else { line.to_owned() }
}

/// Returns the strings and numbers in a value, which may be one scalar or a list.
fn texts(value: &Value) -> Vec<String> {
    match value {
        Value::Array(items) => items.iter().flat_map(texts).collect(),
        Value::String(text) if !text.trim().is_empty() => vec![text.trim().into()],
        Value::Number(number) => vec![number.to_string()],
        _ => Vec::new(),
    }
}

laneway_sdk::export_source!(BacklogMd);
