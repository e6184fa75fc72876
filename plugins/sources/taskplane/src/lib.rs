//! taskplane: a folder for each task, with a `PROMPT.md`, and a `.DONE` once it is finished.

mod prompt_md;
mod workspace;

use std::collections::{BTreeMap, BTreeSet, HashMap};

use laneway_sdk::source::files::EntryKind;
use laneway_sdk::source::*;
use serde_json::Value;
use workspace::{Hints, Workspace};

const PROMPT: &str = "PROMPT.md";
const DONE: &str = ".DONE";
const CONFIGS: [&str; 4] =
    [".pi/taskplane-config.json", "taskplane-config.json", ".pi/task-runner.yaml", "task-runner.yaml"];

pub struct Taskplane;

/// A task's folder, and whether the source includes it. Others are read only for being done.
struct Folder {
    path: String,
    area: String,
    /// The area's own file for agents to read.
    area_context: Vec<String>,
    selected: bool,
}

impl Source for Taskplane {
    fn recognises(path: String) -> bool {
        let is_task =
            |folder: &str| !context(folder, &[PROMPT]).is_empty() && prompt_md::leading_id(file_name(folder)).is_some();
        is_config(&path) || is_task(task_folder(&path)) || folders_of(&path).iter().any(|(folder, _)| is_task(folder))
    }

    fn read(Request { path, .. }: Request) -> Plan {
        Plan::build(|plan| {
            let config = config(&path)?;
            let commands = config["testing"]["commands"].as_object().into_iter().flatten();
            plan.checks =
                commands.filter_map(|(name, command)| Some((name.clone(), command.as_str()?.into()))).collect();
            let (workspace, areas, mut elsewhere) = (Workspace::find(&path)?, areas(&config), Vec::new());
            plan.repos = workspace.iter().flat_map(Workspace::repos).collect();
            for folder in folders(&path, &areas, workspace.as_ref()) {
                let known = plan.diagnostics.len();
                let (task, mut hints) = read_task(&folder, &mut plan.diagnostics);
                let is_quiet = !folder.selected || task.state == State::Done;
                hints.area_repo = areas.get(&folder.area).cloned().flatten();
                let tasks = match workspace.as_ref().filter(|_| folder.selected) {
                    Some(workspace) => workspace.route(task, hints, &mut plan.diagnostics),
                    None => vec![Task { repo: None, ..task }],
                };
                if is_quiet {
                    plan.diagnostics.truncate(known);
                }
                if folder.selected { &mut plan.tasks } else { &mut elsewhere }.extend(tasks);
            }
            for area in areas.keys().filter(|area| files::entries(area).is_err()) {
                plan.diagnostics.push(Diagnostic::warning(
                    "missing-area",
                    format!("the task area {area} cannot be read"),
                    &path,
                    None,
                ));
            }
            link(plan, elsewhere);
            Ok(())
        })
    }

    fn mark_done(Request { path, .. }: Request, task: String) -> Result<Edit, String> {
        let found =
            config(&path).and_then(|config| Ok(folders(&path, &areas(&config), Workspace::find(&path)?.as_ref())));
        let mut folders = found.map_err(|error| error.message)?;
        folders.sort_by_key(|folder| !file_name(&folder.path).starts_with(&format!("{task}-")));
        let folder = folders
            .iter()
            .find(|folder| read_task(folder, &mut Vec::new()).0.id == task)
            .ok_or(format!("there is no task `{task}`"))?;
        Ok(Edit { path: join(&folder.path, DONE), text: format!("Task: {task}\n") })
    }
}

fn is_config(path: &str) -> bool {
    CONFIGS.contains(&file_name(path)) || path.ends_with(workspace::FILE)
}

fn task_folder(path: &str) -> &str {
    if file_name(path).eq_ignore_ascii_case(PROMPT) { parent(path) } else { path }
}

/// The task runner's settings.
fn config(source: &str) -> Result<Value, Diagnostic> {
    let candidates = if CONFIGS.contains(&file_name(source)) { &[source][..] } else { &CONFIGS };
    let Some((path, text)) = candidates.iter().find_map(|path| Some((*path, read_optional(path)?))) else {
        return Ok(Value::Null);
    };
    if !path.ends_with(".json") {
        return from_yaml(&text, path);
    }
    let invalid = |error: serde_json::Error| {
        Diagnostic::error("invalid-config", error.to_string(), path, Some(error.line() as u32))
    };
    Ok(serde_json::from_str::<Value>(&text).map_err(invalid)?.get("taskRunner").cloned().unwrap_or_default())
}

fn from_yaml<T: serde::de::DeserializeOwned>(text: &str, path: &str) -> Result<T, Diagnostic> {
    serde_yaml_ng::from_str(text).map_err(|error| {
        Diagnostic::error("invalid-config", error.to_string(), path, error.location().map(|place| place.line() as u32))
    })
}

/// Each task folder of an area, and whether it is in the archive.
fn folders_of(area: &str) -> Vec<(String, bool)> {
    let children =
        |folder: &str| names_in(folder, EntryKind::Folder).iter().map(|name| join(folder, name)).collect::<Vec<_>>();
    let expand = |folder: String| match file_name(&folder).eq_ignore_ascii_case("archive") {
        true => children(&folder).into_iter().map(|folder| (folder, true)).collect(),
        false => vec![(folder, false)],
    };
    children(area)
        .into_iter()
        .flat_map(expand)
        .filter(|(folder, _)| !context(folder, &[PROMPT, DONE]).is_empty())
        .collect()
}

/// By path, each with its repository.
type Areas = BTreeMap<String, Option<String>>;

fn areas(config: &Value) -> Areas {
    let stated = config["taskAreas"].as_object().or(config["task_areas"].as_object()).into_iter().flatten();
    let entry = |(_, area): (_, &Value)| {
        let path = area["path"].as_str()?.trim_start_matches("./").trim_end_matches('/');
        Some((path.into(), area["repoId"].as_str().or(area["repo_id"].as_str()).map(String::from)))
    };
    stated.filter_map(entry).collect()
}

fn folders(source: &str, stated: &Areas, workspace: Option<&Workspace>) -> Vec<Folder> {
    let (mut areas, named) = (BTreeSet::from_iter(stated.keys().cloned()), task_folder(source));
    if !is_config(source) {
        areas.insert(if context(named, &[PROMPT]).is_empty() { named } else { parent(named) }.into());
    } else if areas.is_empty() {
        let root = workspace.map_or("taskplane-tasks".into(), Workspace::tasks_root);
        // A workspace's areas lie in its root for tasks, though the file that lists them may be out of reach.
        let inner = names_in(&root, EntryKind::Folder).into_iter().filter(|name| {
            workspace.is_some() && prompt_md::leading_id(name).is_none() && !name.eq_ignore_ascii_case("archive")
        });
        areas.extend(inner.map(|name| join(&root, &name)).chain([root.clone()]));
    }
    let in_area = |area: &String| {
        let area_context = context(area, &["CONTEXT.md"]);
        let folder = |(path, _): (String, bool)| Folder {
            selected: is_config(source) || *area == named || path == named,
            area: area.clone(),
            area_context: area_context.clone(),
            path,
        };
        folders_of(area).into_iter().map(folder).collect::<Vec<_>>()
    };
    areas.iter().flat_map(in_area).collect()
}

fn read_task(folder: &Folder, diagnostics: &mut Vec<Diagnostic>) -> (Task, Hints) {
    let names = names_in(&folder.path, EntryKind::File);
    let file = |wanted: &str| Some(join(&folder.path, names.iter().rfind(|name| name.eq_ignore_ascii_case(wanted))?));
    let path = file(PROMPT).unwrap_or(join(&folder.path, PROMPT));
    let (read, name) = (read(&path).map_err(|problem| problem.message), file_name(&folder.path));
    let text = read.as_deref().unwrap_or_default().trim_start_matches('\u{feff}');
    let lines = laneway_markdown::lines(text);
    let (stated_id, title) = prompt_md::heading(&lines).unwrap_or((None, name));
    // Once a task is done, taskplane knows it by its folder alone.
    let id = prompt_md::leading_id(name).or(stated_id).map_or(name.replace(' ', "-"), String::from);
    let (needs, unclear) = prompt_md::dependencies(&lines);
    let (scope, unclear_scope) = prompt_md::file_scope(&lines);
    let is_archived = parent(&folder.path) != folder.area;
    let mut task = Task {
        needs,
        scope,
        enforcement: Some(Enforcement::Warn),
        size: prompt_md::size(&lines),
        repo: prompt_md::repo(&lines),
        state: if file(DONE).is_some() {
            State::Done
        } else if is_archived {
            State::Optional
        } else {
            State::Open
        },
        context: file("STATUS.md").into_iter().chain(folder.area_context.clone()).collect(),
        mark: Some(join(&folder.path, DONE)),
        ..Task::new(&id, title, text.into(), &path, Some(1))
    };
    diagnostics
        .extend(read.as_ref().err().map(|cause| task.flaw("unreadable-task", &format!("cannot be read: {cause}"))));
    if read.is_ok() && text.trim().is_empty() {
        diagnostics.push(task.flaw("no-prompt", &format!("has an empty {PROMPT}")));
    }
    diagnostics.extend(
        stated_id
            .filter(|stated| !stated.eq_ignore_ascii_case(&id))
            .map(|stated| task.remark("id-mismatch", &format!("is called `{stated}` in its heading"))),
    );
    diagnostics.extend(unclear.into_iter().map(|line| Diagnostic {
        line: Some(line),
        ..task.remark("unclear-dependency", "mentions an id here, which is not read as a dependency")
    }));
    diagnostics.extend(unclear_scope.into_iter().map(|line| Diagnostic {
        line: Some(line),
        ..task.remark("unclear-scope", "names no path in this entry of its file scope")
    }));
    for outside in task
        .scope
        .extract_if(.., |path| path.starts_with(['/', '~']) || path.split('/').any(|part| part == ".."))
        .collect::<Vec<_>>()
    {
        diagnostics.push(
            task.remark(
                "invalid-scope",
                &format!("has `{outside}` in its file scope, which is outside the repository"),
            ),
        );
    }
    (task, Hints { area_repo: None, dag: prompt_md::segment_dag(&lines), marked: prompt_md::segments(&lines) })
}

/// Matches ids in any case, and adds the prerequisites that lie outside the source.
fn link(plan: &mut Plan, elsewhere: Vec<Task>) {
    let ids: HashMap<String, String> =
        elsewhere.iter().chain(&plan.tasks).map(|task| (task.id.to_uppercase(), task.id.clone())).collect();
    for need in plan.tasks.iter_mut().flat_map(|task| &mut task.needs) {
        ids.get(need).into_iter().for_each(|id| *need = id.clone());
    }
    let needed: std::collections::HashSet<String> = plan.tasks.iter().flat_map(|task| task.needs.clone()).collect();
    for task in elsewhere.into_iter().filter(|task| needed.contains(&task.id)) {
        if task.state != State::Done {
            plan.diagnostics.push(
                task.flaw("pending-elsewhere", "is needed and not done, but is not in the source that was named"),
            );
        }
        plan.tasks.push(Task { needs: Vec::new(), ..task });
    }
}

laneway_sdk::export_source!(Taskplane);
