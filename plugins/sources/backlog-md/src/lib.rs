//! Backlog.md: one file for each task, with YAML front matter.

use std::collections::HashMap;

use laneway_markdown::front_matter;
use laneway_sdk::source::files::EntryKind;
use laneway_sdk::source::*;
use serde_json::Value;

const ROOT_CONFIG: &str = "backlog.config.yml";

pub struct BacklogMd;

struct Backlog {
    folder: String,
    statuses: Vec<String>,
    prefix: String,
}

impl Source for BacklogMd {
    fn recognises(path: String) -> bool {
        let has_front_matter = |name: &String| {
            read_optional(&format!("{path}/tasks/{name}")).is_some_and(|text| front_matter(&text).is_some())
        };
        file_name(&path) == ROOT_CONFIG
            || names_in(&join(&path, "tasks"), EntryKind::File).iter().any(has_front_matter)
            || (file_name(&path).ends_with("backlog") && !context(&path, &["config.yml", "config.yaml"]).is_empty())
    }

    fn read(request: Request) -> Plan {
        Plan::build(|plan| {
            let backlog = Backlog::at(&request.path)?;
            let mut parents = Vec::new();
            for place in ["tasks", "completed"] {
                for path in backlog.files(place) {
                    let stub: String =
                        file_name(&path).split(' ').next().unwrap_or_default().trim_end_matches(".md").into();
                    match backlog.task(&path, place) {
                        Ok((task, parent)) => {
                            parents.extend(parent.map(|parent| (parent, task.id.clone(), task.state)));
                            plan.tasks.push(task);
                        }
                        Err(cause) if place == "tasks" => plan.add_unreadable(&stub, &cause, &path, Some(1)),
                        Err(cause) => {
                            plan.diagnostics.push(Diagnostic::warning("unreadable-task", cause, &path, Some(1)))
                        }
                    }
                }
            }
            backlog.link(plan, parents);
            Ok(())
        })
    }

    fn mark_done(request: Request, task: String) -> Result<Edit, String> {
        let backlog = Backlog::at(&request.path).map_err(|error| error.message)?;
        let mut files = backlog.files("tasks");
        files.sort_by_key(|path| !file_name(path).to_lowercase().starts_with(&format!("{} ", task.to_lowercase())));
        let holds_it = |path: &String| backlog.task(path, "tasks").is_ok_and(|(found, _)| found.id == task);
        let path = files.into_iter().find(holds_it).ok_or(format!("there is no task `{task}`"))?;
        let text = files::read(&path)?;
        let (front, _) = front_matter(&text).ok_or("it has no front matter")?;
        let offset = |part: &str| part.as_ptr() as usize - text.as_ptr() as usize;
        let done = backlog
            .statuses
            .iter()
            .find(|status| status.eq_ignore_ascii_case("done"))
            .or(backlog.statuses.last())
            .map_or("Done", String::as_str);
        let mut marked = text.clone();
        match front
            .lines()
            .find_map(status_in)
            .map(|value| value.split(" #").next().unwrap_or(value).trim().trim_matches(['"', '\'']))
        {
            Some("") | None if front.lines().any(|line| status_in(line).is_some()) => {
                return Err("its `status` is empty".into());
            }
            Some(old) => marked.replace_range(offset(old)..offset(old) + old.len(), done),
            None => marked.insert_str(
                offset(front),
                &format!("status: {done}{}", if text.contains("\r\n") { "\r\n" } else { "\n" }),
            ),
        }
        Ok(Edit { path, text: marked })
    }
}

impl Backlog {
    fn at(source: &str) -> Result<Self, Diagnostic> {
        let is_config = file_name(source) == ROOT_CONFIG;
        let path =
            if is_config { Some(source.to_owned()) } else { context(source, &["config.yml", "config.yaml"]).pop() };
        let config = path
            .map(|path| yaml(&read(&path)?).map_err(|cause| Diagnostic::error("invalid-yaml", cause, &path, None)))
            .transpose()?
            .unwrap_or_default();
        let statuses = Some(texts(&config["statuses"])).filter(|listed| !listed.is_empty());
        Ok(Self {
            folder: if is_config {
                join(parent(source), config["backlog_directory"].as_str().unwrap_or("backlog").trim_matches('/'))
            } else {
                source.into()
            },
            statuses: statuses.unwrap_or(["To Do", "In Progress", "Done"].map(String::from).into()),
            prefix: config["task_prefix"].as_str().unwrap_or("task").to_lowercase(),
        })
    }

    fn files(&self, place: &str) -> Vec<String> {
        let folder = join(&self.folder, place);
        let mut names = names_in(&folder, EntryKind::File);
        names.retain(|name| {
            name.to_lowercase().ends_with(".md") && !name.eq_ignore_ascii_case("readme.md") && !name.starts_with("doc-")
        });
        names.sort_by_cached_key(|name| {
            name.split(' ')
                .next()
                .unwrap_or_default()
                .split(['-', '.'])
                .map(|part| part.parse::<u64>().ok())
                .collect::<Vec<_>>()
        });
        names.iter().map(|name| join(&folder, name)).collect()
    }

    /// With the id of its parent.
    fn task(&self, path: &str, place: &str) -> Result<(Task, Option<String>), String> {
        let text = files::read(path)?;
        let (front, body) = front_matter(&text).ok_or("it has no front matter")?;
        let fields = yaml(front)?;
        let field = |key: &str| texts(&fields[key]).pop();
        let status = field("status").unwrap_or_default().to_lowercase();
        let is = |listed: Option<&String>| listed.is_some_and(|listed| listed.to_lowercase() == status);
        let state = match &*status {
            "done" | "completed" | "complete" => State::Done,
            _ if place == "completed" || is(self.statuses.last()) => State::Done,
            "" | "to do" | "in progress" => State::Open,
            _ if is(self.statuses.first()) => State::Open,
            _ if self.statuses.iter().any(|listed| is(Some(listed))) => State::Optional,
            other => return Err(format!("its status `{other}` is not among those in the config")),
        };
        let task = Task::new(
            &field("id").ok_or("it has no id")?,
            &field("title").unwrap_or_default(),
            body.into(),
            path,
            Some(1),
        );
        Ok((Task { state, needs: texts(&fields["dependencies"]), ..task }, field("parent_task_id")))
    }

    /// Case, leading zeros and the prefix do not matter in a reference. A parent comes after its subtasks.
    fn link(&self, plan: &mut Plan, parents: Vec<(String, String, State)>) {
        let key = |id: &str| {
            let id = id.trim().to_lowercase();
            id.strip_prefix(&format!("{}-", self.prefix))
                .unwrap_or(&id)
                .split('.')
                .map(|part| part.trim_start_matches('0'))
                .collect::<Vec<_>>()
                .join(".")
        };
        let positions: HashMap<String, usize> = plan.tasks.iter().map(|task| key(&task.id)).zip(0..).collect();
        let ids: Vec<String> = plan.tasks.iter().map(|task| task.id.clone()).collect();
        for need in plan.tasks.iter_mut().flat_map(|task| &mut task.needs) {
            positions.get(&key(need)).into_iter().for_each(|&at| *need = ids[at].clone());
        }
        for (parent, child, _) in parents.into_iter().filter(|(.., state)| *state != State::Optional) {
            let Some((&at, &child_at)) = positions.get(&key(&parent)).zip(positions.get(&key(&child))) else {
                continue;
            };
            if !plan.tasks[child_at].needs.contains(&ids[at]) {
                plan.tasks[at].inferred_needs.push(child);
                plan.tasks[at].changes = Changes::Allowed;
            }
        }
    }
}

fn status_in(line: &str) -> Option<&str> {
    line.split_once(':').filter(|(key, _)| key.eq_ignore_ascii_case("status")).map(|(_, value)| value)
}

/// Backlog.md itself writes `@name` unquoted, which YAML forbids.
fn yaml(text: &str) -> Result<Value, String> {
    let is_about_people =
        |line: &&str| ["assignee:", "reporter:", "- @"].iter().any(|start| line.trim_start().starts_with(start));
    let repaired: Vec<String> = text
        .trim_start_matches('\u{feff}')
        .lines()
        .map(|line| if is_about_people(&line) { line.replace('@', "") } else { line.into() })
        .collect();
    let fields: Option<serde_json::Map<String, Value>> =
        serde_yaml_ng::from_str(&repaired.join("\n")).map_err(|error| error.to_string())?;
    Ok(fields.into_iter().flatten().map(|(key, value)| (key.to_lowercase(), value)).collect())
}

fn texts(value: &Value) -> Vec<String> {
    match value {
        Value::Array(items) => items.iter().flat_map(texts).collect(),
        Value::String(text) if !text.trim().is_empty() => vec![text.trim().into()],
        Value::Number(number) => vec![number.to_string()],
        _ => Vec::new(),
    }
}

laneway_sdk::export_source!(BacklogMd);
