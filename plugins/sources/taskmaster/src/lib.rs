//! Reads Task Master's `tasks.json`.
//!
//! Each top-level task of the current tag becomes a task, with its subtasks in its prompt.

use std::collections::BTreeSet;

use laneway_sdk::source::{
    Diagnostic, Edit, Json, LineIndex, Plan, Request, Source, State, Task, bullets, files, join, join_sections, parent,
    read_optional, read_required,
};

const DEFAULT_TAG: &str = "master";

pub struct TaskMaster;

impl Source for TaskMaster {
    fn recognises(path: String) -> bool {
        let Ok(text) = files::read(&path) else { return false };
        let Ok(file) = Json::parse(&text, &path) else { return false };
        file.keys().any(|tag| has_numbered_tasks(&file.get(tag))) || has_numbered_tasks(&file)
    }

    fn read(request: Request) -> Plan {
        Plan::build(|plan| read_plan(plan, &request.path))
    }

    fn mark_done(Request { path, .. }: Request, task: String) -> Result<Edit, String> {
        let text = files::read(&path)?;
        let file = Json::parse(&text, &path).map_err(|error| error.message)?;
        let records = task_records(&file, &path).map_err(|error| error.message)?;
        let Some(record) = records.iter().find(|record| record.get("id").text() == task) else {
            return Err(format!("there is no task `{task}`"));
        };
        Ok(Edit { text: record.document_with("status", "\"done\""), path })
    }
}

fn has_numbered_tasks(object: &Json) -> bool {
    let tasks = object.get("tasks").items();
    tasks.first().is_some_and(|task| task.keyword("id").parse::<u64>().is_ok())
}

fn read_plan(plan: &mut Plan, path: &str) -> Result<(), Diagnostic> {
    let text = read_required(path)?;
    let file = Json::parse(&text, path)?;
    let mut records = task_records(&file, path)?;
    records.sort_by_key(priority_rank);
    let line_index = LineIndex::new(&text);
    for record in &records {
        add_task(plan, record, path, line_index.line_at(record.offset()));
    }
    Ok(())
}

/// A lower rank runs first. A missing or unknown priority counts as medium.
fn priority_rank(record: &Json) -> u8 {
    match record.keyword("priority").as_str() {
        "critical" => 0,
        "high" => 1,
        "low" => 3,
        _ => 2,
    }
}

/// Returns the top-level tasks, which are directly in the file or else under a tag.
fn task_records<'a>(file: &Json<'a>, path: &str) -> Result<Vec<Json<'a>>, Diagnostic> {
    if file.get("tasks").is_array() {
        return Ok(file.get("tasks").items());
    }
    let tag = choose_tag(file, path)?;
    Ok(file.get(&tag).get("tasks").items())
}

/// Chooses the current tag, or else the only tag, or else the default tag.
fn choose_tag(file: &Json, path: &str) -> Result<String, Diagnostic> {
    let tags: Vec<String> = file.keys().filter(|tag| file.get(tag).get("tasks").is_array()).cloned().collect();
    let state_path = join(parent(parent(path)), "state.json");
    let current = read_current_tag(&state_path)?;

    if tags.contains(&current) {
        return Ok(current);
    }
    if tags.len() == 1 {
        return Ok(tags[0].clone());
    }
    if tags.len() > 1 && !current.is_empty() {
        let message = format!("the current tag `{current}` has no tasks");
        return Err(Diagnostic::error("no-tag", message, &state_path, None));
    }
    if tags.iter().any(|tag| tag == DEFAULT_TAG) {
        return Ok(DEFAULT_TAG.to_owned());
    }
    let message = format!("no tag is in use; `task-master use-tag` chooses among: [{}]", tags.join(", "));
    Err(Diagnostic::error("no-tag", message, path, None))
}

/// Returns an empty string if there is no state file, or if it names no tag.
fn read_current_tag(state_path: &str) -> Result<String, Diagnostic> {
    let Some(text) = read_optional(state_path) else { return Ok(String::new()) };
    let state = Json::parse(&text, state_path)?;
    Ok(state.get("currentTag").text())
}

fn add_task(plan: &mut Plan, record: &Json, path: &str, line: u32) {
    let id = record.get("id").text();
    if id.is_empty() {
        plan.add_unreadable(&format!("line-{line}"), "it has no id", path, Some(line));
        return;
    }
    let mut task = Task::new(&id, &record.get("title").text(), prompt_of(record), path, Some(line));
    for dependency in record.texts("dependencies") {
        // A dependency on the subtask `3.2` becomes one on task `3`, because subtasks do not run on their own.
        let task_id = dependency.split('.').next().unwrap_or_default();
        task.needs.push(task_id.to_owned());
    }
    task.inferred_needs = needs_of_subtasks(record, &id);
    match record.keyword("status").as_str() {
        "done" | "completed" => task.state = State::Done,
        "cancelled" | "deferred" => task.state = State::Optional,
        "" | "pending" | "in-progress" | "review" | "blocked" => {}
        other => plan.diagnostics.push(task.error("unknown-status", &format!("has the unknown status `{other}`"))),
    }
    plan.tasks.push(task);
}

/// Returns the earlier tasks whose subtasks this task's subtasks depend on. Later tasks could form a cycle.
fn needs_of_subtasks(record: &Json, id: &str) -> Vec<String> {
    let Ok(own_number) = id.parse::<u64>() else { return Vec::new() };
    let mut numbers: BTreeSet<u64> = BTreeSet::new();
    for subtask in record.get("subtasks").items() {
        for dependency in subtask.texts("dependencies") {
            if let Some((task_id, _)) = dependency.split_once('.')
                && let Ok(number) = task_id.parse::<u64>()
                && number < own_number
            {
                numbers.insert(number);
            }
        }
    }
    numbers.iter().map(u64::to_string).collect()
}

fn prompt_of(record: &Json) -> String {
    let subtasks = record.get("subtasks").items();
    join_sections(&[
        ("", record.get("description").text()),
        ("Details", record.get("details").text()),
        ("Subtasks", bullets(subtasks.iter().map(describe_subtask))),
        ("How to test it", record.get("testStrategy").text()),
    ])
}

fn describe_subtask(subtask: &Json) -> String {
    let is_finished = matches!(subtask.keyword("status").as_str(), "done" | "completed" | "cancelled");
    let mark = if is_finished { 'x' } else { ' ' };
    let title = subtask.get("title").text();
    let description = subtask.get("description").text();
    let details = subtask.get("details").text();
    format!("[{mark}] {title}: {description} {details}").trim_end_matches([' ', ':']).to_owned()
}

laneway_sdk::export_source!(TaskMaster);
