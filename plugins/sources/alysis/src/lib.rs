//! Reads alysis's `plan.json`, which the user names or which `.alysis/current_run.json` points to.

use std::collections::HashSet;

use laneway_sdk::source::{
    Changes, Diagnostic, Edit, Json, LineIndex, Plan, Request, Source, State, Task, bullets, file_name, files, join,
    join_sections, read_optional, read_required,
};

const POINTER_FILE: &str = "current_run.json";
/// A task with one of these keys tells alysis's plans from other JSON files with a `tasks` list.
const DISTINCTIVE_KEYS: [&str; 3] = ["write_scope", "estimated_files", "acceptance_criteria"];
const READ_ONLY_KINDS: [&str; 6] = ["analysis_only", "analysis", "discovery", "read_only", "readonly", "report_only"];
const OPEN_STATUSES: [&str; 13] = [
    "",
    "planned",
    "todo",
    "pending",
    "in_progress",
    "interrupted",
    "cancelled",
    "failed",
    "verify_failed",
    "candidate_rejected",
    "changes_requested",
    "merge_conflict",
    "ready_for_merge",
];

pub struct Alysis;

impl Source for Alysis {
    fn recognises(path: String) -> bool {
        if read_optional(&join(&path, POINTER_FILE)).is_some() {
            return true;
        }
        let Ok(text) = files::read(&path) else { return false };
        let Ok(file) = Json::parse(&text, &path) else { return false };
        file.get("project_goal").exists() || file.get("tasks").items().iter().any(has_distinctive_key)
    }

    fn read(request: Request) -> Plan {
        Plan::build(|plan| read_plan(plan, &request.path))
    }

    fn mark_done(request: Request, task: String) -> Result<Edit, String> {
        let path = plan_path(&request.path).map_err(|error| error.message)?;
        let text = files::read(&path)?;
        let file = Json::parse(&text, &path).map_err(|error| error.message)?;
        let records = file.get("tasks").items();
        let Some(record) = records.iter().find(|record| record.get("id").text() == task) else {
            return Err(format!("there is no task `{task}`"));
        };
        Ok(Edit { text: record.document_with("status", "\"done\""), path })
    }
}

fn has_distinctive_key(record: &Json) -> bool {
    DISTINCTIVE_KEYS.iter().any(|key| record.get(key).exists())
}

fn read_plan(plan: &mut Plan, source: &str) -> Result<(), Diagnostic> {
    let path = plan_path(source)?;
    let text = read_required(&path)?;
    let file = Json::parse(&text, &path)?;
    if !file.get("tasks").is_array() {
        return Err(Diagnostic::error("no-tasks", "it has no `tasks` list", &path, None));
    }

    let goal = goal_of(&file);
    if !goal.is_empty() {
        plan.goal = Some(goal);
    }
    let line_index = LineIndex::new(&text);
    for record in file.get("tasks").items() {
        add_task(plan, &record, &path, line_index.line_at(record.offset()));
    }
    Ok(())
}

/// Returns the current run's `plan.json` if `source` is a folder with a pointer file, and otherwise `source` itself.
fn plan_path(source: &str) -> Result<String, Diagnostic> {
    let pointer_path = join(source, POINTER_FILE);
    let Some(text) = read_optional(&pointer_path) else { return Ok(source.into()) };
    let pointer = Json::parse(&text, &pointer_path)?;

    let run_id = pointer.get("run_id").text();
    let run_path = pointer.get("run_path").text().replace('\\', "/");
    let run_path = run_path.trim_start_matches("./").trim_end_matches('/');
    let folder = file_name(source);
    if run_id.is_empty() || run_path != format!("{folder}/runs/{run_id}") {
        let message = format!("`run_path` must be {folder}/runs/ and the `run_id`");
        return Err(Diagnostic::error("invalid-pointer", message, &pointer_path, None));
    }
    Ok(join(source, &format!("runs/{run_id}/plan/plan.json")))
}

fn goal_of(file: &Json) -> String {
    let requirements = file.get("requirements").items();
    join_sections(&[
        ("", file.get("project_goal").text()),
        ("", file.get("summary").text()),
        ("", bullets(requirements.iter().filter_map(requirement_text))),
    ])
}

/// A requirement is either a string, or an object that has its text under one of several keys.
fn requirement_text(requirement: &Json) -> Option<String> {
    for key in ["text", "requirement", "title", "description", "content"] {
        let text = requirement.get(key).text();
        if !text.trim().is_empty() {
            return Some(text);
        }
    }
    let text = requirement.text();
    if text.trim().is_empty() { None } else { Some(text) }
}

fn add_task(plan: &mut Plan, record: &Json, path: &str, line: u32) {
    let id = record.get("id").text();
    if id.is_empty() {
        plan.add_unreadable(&format!("line-{line}"), "it has no id", path, Some(line));
        return;
    }
    let prompt = join_sections(&[
        ("", record.get("description").text()),
        ("Acceptance criteria", bullets(record.texts("acceptance_criteria"))),
    ]);
    let mut task = Task {
        needs: record.texts("dependencies"),
        scope: scope_of(record),
        checks: [record.texts("verification_commands"), record.texts("verify_commands")].concat(),
        changes: changes_of(record),
        ..Task::new(&id, &record.get("title").text(), prompt, path, Some(line))
    };
    let group = record.get("parallel_group").text();
    if !group.trim().is_empty() {
        task.mutex = Some(group);
    }
    match record.keyword("status").as_str() {
        "done" | "already_satisfied" | "completed" => task.state = State::Done,
        // `completed_unverified` is not done, because the work is on a branch of alysis's and not in the project.
        "superseded" | "invalidated" | "blocked" | "blocked_integration" | "completed_unverified" => {
            task.state = State::Optional
        }
        status if OPEN_STATUSES.contains(&status) => {}
        other => plan.diagnostics.push(task.error("unknown-status", &format!("has the unknown status `{other}`"))),
    }
    plan.tasks.push(task);
}

fn changes_of(record: &Json) -> Changes {
    let kind = record.keyword("task_kind").replace('-', "_");
    if record.keyword("analysis_only") == "true" || READ_ONLY_KINDS.contains(&kind.as_str()) {
        Changes::Forbidden
    } else if kind == "verification_only" || kind == "verification" {
        Changes::Allowed
    } else {
        Changes::Required
    }
}

fn scope_of(record: &Json) -> Vec<String> {
    let mut scope: Vec<String> = Vec::new();
    for key in ["write_scope", "estimated_files"] {
        for pattern in record.texts(key) {
            scope.extend(translate_glob(&pattern));
        }
    }
    let mut seen: HashSet<String> = HashSet::new();
    scope.retain(|glob| seen.insert(glob.clone()));
    scope
}

/// Translates one of alysis's patterns, in which `*` also matches `/`, into Laneway's, in which it does not.
fn translate_glob(pattern: &str) -> Vec<String> {
    let pattern = pattern.replace('\\', "/");
    let mut components: Vec<String> = Vec::new();
    for component in pattern.split('/') {
        if component.starts_with('*') && component != "**" {
            components.push(format!("**/{component}"));
        } else {
            components.push(component.to_owned());
        }
    }
    let glob = components.join("/");

    // A pattern such as `src/api*` also matches everything in the folders that it matches.
    let ends_with_partial_name = glob.ends_with('*') && !glob.ends_with("**") && !glob.ends_with("/*");
    if ends_with_partial_name { vec![format!("{glob}/**"), glob] } else { vec![glob] }
}

laneway_sdk::export_source!(Alysis);
