//! Reads a forge plan directory, which has a `tasks.tsv` and a folder under `tasks/` for each of its rows.

use laneway_sdk::source::files::EntryKind;
use laneway_sdk::source::{
    Action, Diagnostic, Edit, Enforcement, Plan, Request, Size, Source, State, Task, find_files, join, join_sections,
    names_in, read_optional, read_required, shell_quote,
};

const TABLE_FILE: &str = "tasks.tsv";

pub struct Forge;

/// The fields that Laneway uses from a row of the table.
struct Row<'a> {
    id: &'a str,
    needs: &'a str,
    difficulty: &'a str,
    files: &'a str,
    /// The worker is a model's name, a placeholder, or `script` for a task that needs no agent.
    worker: &'a str,
    title: &'a str,
}

impl Source for Forge {
    fn recognises(path: String) -> bool {
        read_optional(&join(&path, TABLE_FILE)).is_some()
    }

    fn read(request: Request) -> Plan {
        Plan::build(|plan| read_plan(plan, &request.path))
    }

    fn mark_done(request: Request, task: String) -> Result<Edit, String> {
        Ok(Edit { path: task_file(&request.path, &task, "merged"), text: String::new() })
    }
}

fn read_plan(plan: &mut Plan, folder: &str) -> Result<(), Diagnostic> {
    let table = join(folder, TABLE_FILE);
    let text = read_required(&table)?;
    plan.goal = read_optional(&join(folder, "goal.txt"));
    plan.checks = read_checks(folder);

    for (row, line) in text.trim_start_matches('\u{feff}').lines().zip(1..) {
        let is_header = row.to_lowercase().starts_with("id\tdeps\t");
        if row.trim().is_empty() || row.starts_with('#') || is_header {
            continue;
        }
        let fields: Vec<&str> = row.split('\t').map(str::trim).collect();
        if !is_folder_name(fields[0]) {
            let cause = "its id cannot name a folder, or its fields are not split by tabs";
            plan.add_unreadable(&format!("line-{line}"), cause, &table, Some(line));
        } else if let [id, needs, difficulty, files, worker, _, title, ..] = fields[..] {
            add_task(plan, folder, line, Row { id, needs, difficulty, files, worker, title });
        } else {
            let cause = format!("it has {} fields, not 7", fields.len());
            plan.add_unreadable(fields[0], &cause, &table, Some(line));
        }
    }
    Ok(())
}

fn is_folder_name(id: &str) -> bool {
    !id.is_empty() && !id.starts_with('.') && !id.contains(['/', ' '])
}

/// Returns the path of a file in a task's own folder.
fn task_file(folder: &str, id: &str, name: &str) -> String {
    join(folder, &format!("tasks/{id}/{name}"))
}

fn add_task(plan: &mut Plan, folder: &str, line: u32, row: Row) {
    let prompt_path = task_file(folder, row.id, "prompt.md");
    let instructions = read_optional(&prompt_path);
    let has_instructions = instructions.is_some();
    let approach = read_optional(&task_file(folder, row.id, "approach.md"));
    let prompt = join_sections(&[("", instructions.unwrap_or_default()), ("Approach", approach.unwrap_or_default())]);

    let mut task = Task {
        needs: split_list(row.needs),
        scope: split_list(row.files),
        enforcement: Some(Enforcement::Warn),
        state: if is_merged(folder, row.id) { State::Done } else { State::Open },
        context: find_files(folder, &["request.md"]),
        mark: Some(task_file(folder, row.id, "merged")),
        ..Task::new(row.id, row.title, prompt, &join(folder, TABLE_FILE), Some(line))
    };
    match row.difficulty.to_lowercase().as_str() {
        "low" => task.size = Size::Small,
        "medium" => task.size = Size::Medium,
        "high" => task.size = Size::Large,
        other => {
            let cause = format!("has the difficulty `{other}`, which is read as medium");
            plan.diagnostics.push(task.warning("unknown-difficulty", &cause));
        }
    }

    let names_model = !matches!(row.worker, "" | "-" | "UNASSIGNED");
    if row.worker == "script" {
        let prefix = if folder.starts_with('/') { "" } else { "./" };
        let script = shell_quote(&task_file(folder, row.id, "run"));
        task.action = Action::Run(format!("{prefix}{script}"));
    } else if !has_instructions {
        plan.diagnostics.push(task.error("no-prompt", &format!("has no readable {prompt_path}")));
    } else if names_model && !has_diagnostic(plan, "forge-agents") {
        let cause = format!("names the model `{}`; Laneway's own agents are used throughout", row.worker);
        plan.diagnostics.push(task.warning("forge-agents", &cause));
    }
    plan.tasks.push(task);
}

/// Splits a field that holds a list, in which `-` stands for no items.
fn split_list(field: &str) -> Vec<String> {
    field.split([',', ' ']).filter(|item| !matches!(*item, "" | "-")).map(String::from).collect()
}

fn is_merged(folder: &str, id: &str) -> bool {
    if read_optional(&task_file(folder, id, "merged")).is_some() {
        return true;
    }
    read_optional(&task_file(folder, id, "status")).is_some_and(|status| status.trim() == "MERGED")
}

fn has_diagnostic(plan: &Plan, code: &str) -> bool {
    plan.diagnostics.iter().any(|diagnostic| diagnostic.code == code)
}

/// Returns the name and script of each check: the files in `verify.d` or, if there are none, `verify_cmd`.
fn read_checks(folder: &str) -> Vec<(String, String)> {
    let scripts_folder = join(folder, "verify.d");
    let mut checks = Vec::new();
    for name in names_in(&scripts_folder, EntryKind::File) {
        if name.starts_with('.') || name.ends_with('~') {
            continue;
        }
        if let Some(script) = read_check_script(&join(&scripts_folder, &name)) {
            checks.push((name, script));
        }
    }
    if checks.is_empty()
        && let Some(script) = read_check_script(&join(folder, "verify_cmd"))
    {
        checks.push(("verify".to_owned(), script));
    }
    checks
}

/// Returns `None` if the script is missing or blank.
fn read_check_script(path: &str) -> Option<String> {
    let script = read_optional(path)?;
    if script.trim().is_empty() {
        return None;
    }
    // The host treats a script as one of forge's only if it has a `#forge:` header.
    if script.starts_with("#forge:") { Some(script) } else { Some(format!("#forge: retries=1\n{script}")) }
}

laneway_sdk::export_source!(Forge);
