//! Reads taskplane's tasks. Each is a folder with a `PROMPT.md`, and with a `.DONE` once it is finished.

mod config;
mod folders;
mod prompt_md;
mod workspace;

use std::collections::{HashMap, HashSet};

use config::Config;
use folders::{DONE_FILE, PROMPT_FILE, TaskFolder};
use laneway_markdown::parse_lines;
use laneway_sdk::source::files::EntryKind;
use laneway_sdk::source::{
    Diagnostic, Edit, Enforcement, Plan, Request, Source, State, Task, file_name, files, has_file, join, names_in,
    read_required,
};
use workspace::{RepoHints, Workspace};

pub struct Taskplane;

impl Source for Taskplane {
    fn recognises(path: String) -> bool {
        config::is_config_file(&path)
            || is_task_folder(folders::named_folder(&path))
            || folders::task_paths_in(&path).iter().any(|folder| is_task_folder(folder))
    }

    fn read(request: Request) -> Plan {
        Plan::build(|plan| read_plan(plan, &request.path))
    }

    fn mark_done(request: Request, task: String) -> Result<Edit, String> {
        let source = request.path.as_str();
        let config = Config::load(source).map_err(|error| error.message)?;
        let workspace = Workspace::find(source).map_err(|error| error.message)?;
        let mut task_folders = folders::find_all(source, &config.areas, workspace.as_ref());

        // Folders that are named after the id are tried first, so that usually only one is read.
        let name_prefix = format!("{task}-");
        task_folders.sort_by_key(|folder| !file_name(&folder.path).starts_with(&name_prefix));
        let Some(folder) = task_folders.iter().find(|folder| read_task(folder).task.id == task) else {
            return Err(format!("there is no task `{task}`"));
        };
        Ok(Edit { path: join(&folder.path, DONE_FILE), text: format!("Task: {task}\n") })
    }
}

fn is_task_folder(folder: &str) -> bool {
    has_file(folder, &[PROMPT_FILE]) && prompt_md::leading_id(file_name(folder)).is_some()
}

fn read_plan(plan: &mut Plan, source: &str) -> Result<(), Diagnostic> {
    let Config { checks, areas } = Config::load(source)?;
    plan.checks = checks;
    let workspace = Workspace::find(source)?;
    if let Some(workspace) = &workspace {
        plan.repos = workspace.repo_paths();
    }

    let mut unselected: Vec<Task> = Vec::new();
    for folder in folders::find_all(source, &areas, workspace.as_ref()) {
        let parsed = read_task(&folder);
        if folder.is_selected {
            add_task(plan, parsed, workspace.as_ref());
        } else {
            unselected.push(Task { repo: None, ..parsed.task });
        }
    }
    for area in areas.keys() {
        if files::entries(area).is_err() {
            let message = format!("the task area {area} cannot be read");
            plan.diagnostics.push(Diagnostic::warning("missing-area", message, source, None));
        }
    }
    resolve_needs(plan, &unselected);
    add_needed_tasks(plan, unselected);
    Ok(())
}

fn add_task(plan: &mut Plan, parsed: ParsedTask, workspace: Option<&Workspace>) {
    let ParsedTask { task, hints, mut diagnostics } = parsed;
    let is_done = task.state == State::Done;
    match workspace {
        Some(workspace) => plan.tasks.extend(workspace.route(task, hints, &mut diagnostics)),
        None => plan.tasks.push(Task { repo: None, ..task }),
    }
    // The problems of a finished task are not reported, because it will not run.
    if !is_done {
        plan.diagnostics.extend(diagnostics);
    }
}

/// A task as its folder describes it, before it is assigned to repositories.
struct ParsedTask {
    task: Task,
    hints: RepoHints,
    diagnostics: Vec<Diagnostic>,
}

fn read_task(folder: &TaskFolder) -> ParsedTask {
    let file_names = names_in(&folder.path, EntryKind::File);
    let find_file = |wanted: &str| -> Option<String> {
        let name = file_names.iter().rfind(|name| name.eq_ignore_ascii_case(wanted))?;
        Some(join(&folder.path, name))
    };

    let path = find_file(PROMPT_FILE).unwrap_or_else(|| join(&folder.path, PROMPT_FILE));
    let contents = read_required(&path).map_err(|error| error.message);
    let text = contents.as_deref().unwrap_or_default().trim_start_matches('\u{feff}');
    let lines = parse_lines(text);
    let dependencies = prompt_md::dependencies(&lines);
    let scope = prompt_md::file_scope(&lines);

    let folder_name = file_name(&folder.path);
    let (heading_id, title) = prompt_md::id_and_title(&lines).unwrap_or((None, folder_name));
    // The folder's id comes first, because taskplane knows a finished task by its folder alone.
    let id = match prompt_md::leading_id(folder_name).or(heading_id) {
        Some(id) => id.to_owned(),
        None => folder_name.replace(' ', "-"),
    };
    let state = if find_file(DONE_FILE).is_some() {
        State::Done
    } else if folder.is_archived() {
        State::Optional
    } else {
        State::Open
    };
    let mut context = Vec::from_iter(find_file("STATUS.md"));
    context.extend_from_slice(&folder.area_context);

    let mut task = Task {
        needs: dependencies.values,
        enforcement: Some(Enforcement::Warn),
        size: prompt_md::size(&lines),
        repo: prompt_md::repo(&lines),
        state,
        context,
        mark: Some(join(&folder.path, DONE_FILE)),
        ..Task::new(&id, title, text.into(), &path, Some(1))
    };

    let mut diagnostics = Vec::new();
    if let Err(cause) = &contents {
        diagnostics.push(task.error("unreadable-task", &format!("cannot be read: {cause}")));
    } else if text.trim().is_empty() {
        diagnostics.push(task.error("no-prompt", &format!("has an empty {PROMPT_FILE}")));
    }
    if let Some(heading_id) = heading_id
        && !heading_id.eq_ignore_ascii_case(&id)
    {
        diagnostics.push(task.warning("id-mismatch", &format!("is called `{heading_id}` in its heading")));
    }
    for line in dependencies.unclear_lines {
        let warning = task.warning("unclear-dependency", "mentions an id here, which is not read as a dependency");
        diagnostics.push(Diagnostic { line: Some(line), ..warning });
    }
    for line in scope.unclear_lines {
        let warning = task.warning("unclear-scope", "names no path in this entry of its file scope");
        diagnostics.push(Diagnostic { line: Some(line), ..warning });
    }
    for entry in scope.values {
        if is_outside_repository(&entry) {
            let cause = format!("has `{entry}` in its file scope, which is outside the repository");
            diagnostics.push(task.warning("invalid-scope", &cause));
        } else {
            task.scope.push(entry);
        }
    }

    let hints = RepoHints {
        area_repo: folder.area_repo.clone(),
        dag: prompt_md::segment_dag(&lines),
        segment_repos: prompt_md::segment_repos(&lines),
    };
    ParsedTask { task, hints, diagnostics }
}

fn is_outside_repository(path: &str) -> bool {
    path.starts_with(['/', '~']) || path.split('/').any(|component| component == "..")
}

/// Rewrites each need, which was read in upper case, as the exact id of the task that it refers to.
fn resolve_needs(plan: &mut Plan, unselected: &[Task]) {
    let mut exact_ids: HashMap<String, String> = HashMap::new();
    for task in unselected.iter().chain(&plan.tasks) {
        exact_ids.insert(task.id.to_uppercase(), task.id.clone());
    }
    for task in &mut plan.tasks {
        for need in &mut task.needs {
            if let Some(id) = exact_ids.get(need.as_str()) {
                *need = id.clone();
            }
        }
    }
}

/// Adds the tasks from outside the named source that the plan needs. Each of them must be done already.
fn add_needed_tasks(plan: &mut Plan, unselected: Vec<Task>) {
    let needed: HashSet<String> = plan.tasks.iter().flat_map(|task| task.needs.clone()).collect();
    for task in unselected {
        if !needed.contains(&task.id) {
            continue;
        }
        if task.state != State::Done {
            let cause = "is needed and not done, but is not in the source that was named";
            plan.diagnostics.push(task.error("pending-elsewhere", cause));
        }
        plan.tasks.push(Task { needs: Vec::new(), ..task });
    }
}

laneway_sdk::export_source!(Taskplane);
