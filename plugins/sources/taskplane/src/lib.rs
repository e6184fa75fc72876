//! taskplane: a folder for each task, with a `PROMPT.md`, and a `.DONE` once it is finished.

mod prompt_md;

use std::collections::HashMap;

use laneway_sdk::source::files::EntryKind;
use laneway_sdk::source::*;
use serde_json::Value;

const PROMPT: &str = "PROMPT.md";
const DONE: &str = ".DONE";
const CONFIGS: [&str; 4] =
    [".pi/taskplane-config.json", "taskplane-config.json", ".pi/task-runner.yaml", "task-runner.yaml"];
const WORKSPACE: &str = ".pi/taskplane-workspace.yaml";

pub struct Taskplane;

/// A task's folder, and whether the source includes it. Others are read only for being done.
struct Folder {
    path: String,
    area: String,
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
            let (in_workspace, mut elsewhere) = (read_optional(WORKSPACE).is_some(), Vec::new());
            for folder in folders(&path, &config) {
                let known = plan.diagnostics.len();
                let task = read_task(&folder, &mut plan.diagnostics);
                if !folder.selected || task.state == State::Done {
                    plan.diagnostics.truncate(known);
                }
                if let Some(repo) = task.repo.as_ref().filter(|_| in_workspace && folder.selected) {
                    plan.diagnostics.push(
                        task.flaw(
                            "other-repository",
                            &format!("is for the repository `{repo}`, and a run works in one"),
                        ),
                    );
                }
                if folder.selected { plan.tasks.push(task) } else { elsewhere.push(task) }
            }
            for area in areas(&config).iter().filter(|area| files::entries(area).is_err()) {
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
        let mut folders = folders(&path, &config(&path).map_err(|error| error.message)?);
        folders.sort_by_key(|folder| !file_name(&folder.path).starts_with(&format!("{task}-")));
        let folder = folders
            .iter()
            .find(|folder| read_task(folder, &mut Vec::new()).id == task)
            .ok_or(format!("there is no task `{task}`"))?;
        Ok(Edit { path: join(&folder.path, DONE), text: format!("Task: {task}\n") })
    }
}

fn is_config(path: &str) -> bool {
    CONFIGS.contains(&file_name(path))
}

fn task_folder(path: &str) -> &str {
    if file_name(path).eq_ignore_ascii_case(PROMPT) { parent(path) } else { path }
}

/// The task runner's settings.
fn config(source: &str) -> Result<Value, Diagnostic> {
    let candidates = if is_config(source) { &[source][..] } else { &CONFIGS };
    let Some((path, text)) = candidates.iter().find_map(|path| Some((*path, read_optional(path)?))) else {
        return Ok(Value::Null);
    };
    let invalid = |cause: String, line: Option<usize>| {
        Diagnostic::error("invalid-config", cause, path, line.map(|line| line as u32))
    };
    if path.ends_with(".json") {
        Ok(serde_json::from_str::<Value>(&text)
            .map_err(|error| invalid(error.to_string(), Some(error.line())))?
            .get("taskRunner")
            .cloned()
            .unwrap_or_default())
    } else {
        serde_yaml_ng::from_str(&text)
            .map_err(|error| invalid(error.to_string(), error.location().map(|place| place.line())))
    }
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

fn areas(config: &Value) -> Vec<String> {
    let stated = config["taskAreas"].as_object().or(config["task_areas"].as_object()).into_iter().flatten();
    stated
        .filter_map(|(_, area)| Some(area["path"].as_str()?.trim_start_matches("./").trim_end_matches('/').into()))
        .collect()
}

fn folders(source: &str, config: &Value) -> Vec<Folder> {
    let (mut areas, named) = (areas(config), task_folder(source));
    let own_area = match () {
        _ if is_config(source) => areas.is_empty().then_some("taskplane-tasks"),
        _ if context(named, &[PROMPT]).is_empty() => Some(named),
        _ => Some(parent(named)),
    };
    areas.extend(own_area.map(String::from));
    areas.sort();
    areas.dedup();
    let in_area = |area: &String| {
        let folder = |(path, _): (String, bool)| Folder {
            selected: is_config(source) || *area == named || path == named,
            area: area.clone(),
            path,
        };
        folders_of(area).into_iter().map(folder).collect::<Vec<_>>()
    };
    areas.iter().flat_map(in_area).collect()
}

fn read_task(folder: &Folder, diagnostics: &mut Vec<Diagnostic>) -> Task {
    let path = context(&folder.path, &[PROMPT]).pop().unwrap_or(join(&folder.path, PROMPT));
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
        state: if !context(&folder.path, &[DONE]).is_empty() {
            State::Done
        } else if is_archived {
            State::Optional
        } else {
            State::Open
        },
        context: [context(&folder.path, &["STATUS.md"]), context(&folder.area, &["CONTEXT.md"])].concat(),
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
    task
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
