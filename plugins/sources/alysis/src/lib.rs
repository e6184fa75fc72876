//! alysis's `plan.json`, named outright or found through `.alysis/current_run.json`.

use laneway_sdk::source::*;

const POINTER: &str = "current_run.json";
const READ_ONLY_KINDS: [&str; 6] = ["analysis_only", "analysis", "discovery", "read_only", "readonly", "report_only"];
const OPEN: [&str; 13] = [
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
        let is_own = |task: &Json| {
            ["write_scope", "estimated_files", "acceptance_criteria"].iter().any(|key| task.get(key).exists())
        };
        let is_plan = |file: Json| file.get("project_goal").exists() || file.get("tasks").items().iter().any(is_own);
        read_optional(&join(&path, POINTER)).is_some()
            || files::read(&path).is_ok_and(|text| Json::parse(&text, &path).is_ok_and(is_plan))
    }

    fn read(request: Request) -> Plan {
        Plan::build(|plan| {
            let path = plan_file(&request.path)?;
            let text = read(&path)?;
            let (lines, file) = (Lines::of(&text), Json::parse(&text, &path)?);
            if !file.get("tasks").is_array() {
                return Err(Diagnostic::error("no-tasks", "it has no `tasks` list", &path, None));
            }
            let wording = |item: Json| {
                ["text", "requirement", "title", "description", "content"]
                    .iter()
                    .map(|key| item.get(key).text())
                    .chain([item.text()])
                    .find(|text| !text.trim().is_empty())
            };
            let requirements = bullets(file.get("requirements").items().into_iter().filter_map(wording));
            plan.goal = Some(prompt(&[
                ("", file.get("project_goal").text()),
                ("", file.get("summary").text()),
                ("", requirements),
            ]))
            .filter(|goal| !goal.is_empty());
            for record in file.get("tasks").items() {
                add(plan, &record, &path, lines.at(record.offset()));
            }
            Ok(())
        })
    }

    fn mark_done(request: Request, task: String) -> Result<Edit, String> {
        let path = plan_file(&request.path).map_err(|error| error.message)?;
        let text = files::read(&path)?;
        let records = Json::parse(&text, &path).map_err(|error| error.message)?.get("tasks").items();
        let record = records
            .iter()
            .find(|record| record.get("id").text() == task)
            .ok_or(format!("there is no task `{task}`"))?;
        Ok(Edit { text: record.set("status", "\"done\""), path })
    }
}

fn plan_file(source: &str) -> Result<String, Diagnostic> {
    let pointer = join(source, POINTER);
    let Some(text) = read_optional(&pointer) else { return Ok(source.into()) };
    let run = Json::parse(&text, &pointer)?;
    let (id, stated) = (run.get("run_id").text(), run.get("run_path").text().replace('\\', "/"));
    if id.is_empty()
        || stated.trim_start_matches("./").trim_end_matches('/') != format!("{}/runs/{id}", file_name(source))
    {
        return Err(Diagnostic::error(
            "invalid-pointer",
            format!("`run_path` must be {}/runs/ and the `run_id`", file_name(source)),
            &pointer,
            None,
        ));
    }
    Ok(join(source, &format!("runs/{id}/plan/plan.json")))
}

fn add(plan: &mut Plan, record: &Json, path: &str, line: u32) {
    let id = record.get("id").text();
    if id.is_empty() {
        return plan.add_unreadable(&format!("line-{line}"), "it has no id", path, Some(line));
    }
    let text = prompt(&[
        ("", record.get("description").text()),
        ("Acceptance criteria", bullets(record.texts("acceptance_criteria"))),
    ]);
    let kind = record.word("task_kind").replace('-', "_");
    let mut task = Task {
        needs: record.texts("dependencies"),
        scope: [record.texts("write_scope"), record.texts("estimated_files")]
            .concat()
            .iter()
            .flat_map(|pattern| globs(pattern))
            .collect(),
        mutex: Some(record.get("parallel_group").text()).filter(|group| !group.trim().is_empty()),
        checks: [record.texts("verification_commands"), record.texts("verify_commands")].concat(),
        changes: match &*kind {
            _ if record.word("analysis_only") == "true" || READ_ONLY_KINDS.contains(&&*kind) => Changes::Forbidden,
            "verification_only" | "verification" => Changes::Allowed,
            _ => Changes::Required,
        },
        ..Task::new(&id, &record.get("title").text(), text, path, Some(line))
    };
    let mut seen = std::collections::HashSet::new();
    task.scope.retain(|pattern| seen.insert(pattern.clone()));
    match record.word("status").as_str() {
        "done" | "already_satisfied" | "completed" => task.state = State::Done,
        // `completed_unverified` work is on a branch of alysis's, and not in the project.
        "superseded" | "invalidated" | "blocked" | "blocked_integration" | "completed_unverified" => {
            task.state = State::Optional
        }
        status if OPEN.contains(&status) => {}
        other => plan.diagnostics.push(task.flaw("unknown-status", &format!("has the unknown status `{other}`"))),
    }
    plan.tasks.push(task);
}

/// Its `*` crosses folders, and ours does not.
fn globs(pattern: &str) -> Vec<String> {
    let pattern = pattern.replace('\\', "/");
    let deep: Vec<String> = pattern
        .split('/')
        .map(|part| if part.starts_with('*') && part != "**" { format!("**/{part}") } else { part.into() })
        .collect();
    let deep = deep.join("/");
    if deep.ends_with('*') && !deep.ends_with("**") && !deep.ends_with("/*") {
        vec![format!("{deep}/**"), deep]
    } else {
        vec![deep]
    }
}

laneway_sdk::export_source!(Alysis);
