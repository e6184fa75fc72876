//! Task Master's `tasks.json`: the top-level tasks of the tag in use, each with its subtasks in its prompt.

use laneway_sdk::source::*;

pub struct TaskMaster;

impl Source for TaskMaster {
    fn recognises(path: String) -> bool {
        let is_list =
            |tag: Json| tag.get("tasks").items().first().is_some_and(|task| task.word("id").parse::<u64>().is_ok());
        files::read(&path).is_ok_and(|text| {
            Json::parse(&text, &path).is_ok_and(|file| file.keys().any(|tag| is_list(file.get(tag))) || is_list(file))
        })
    }

    fn read(Request { path, .. }: Request) -> Plan {
        Plan::build(|plan| {
            let text = read(&path)?;
            let (lines, mut records) = (Lines::of(&text), records(&Json::parse(&text, &path)?, &path)?);
            records.sort_by_key(|record| {
                ["critical", "high", "medium", "low"]
                    .iter()
                    .position(|rank| *rank == record.word("priority"))
                    .unwrap_or(2)
            });
            for record in records {
                let (id, line) = (record.get("id").text(), lines.at(record.offset()));
                if id.is_empty() {
                    plan.add_unreadable(&format!("line-{line}"), "it has no id", &path, Some(line));
                    continue;
                }
                let mut task = Task::new(&id, &record.get("title").text(), describe(&record), &path, Some(line));
                // A subtask is part of its task here.
                task.needs = record
                    .texts("dependencies")
                    .iter()
                    .filter_map(|need| need.split('.').next())
                    .map(String::from)
                    .collect();
                let of_subtasks =
                    record.get("subtasks").items().into_iter().flat_map(|subtask| subtask.texts("dependencies"));
                let earlier = of_subtasks
                    .filter_map(|need| need.split_once('.')?.0.parse::<u64>().ok())
                    .filter(|&need| id.parse().is_ok_and(|own| need < own));
                task.inferred_needs =
                    earlier.collect::<std::collections::BTreeSet<_>>().iter().map(u64::to_string).collect();
                match record.word("status").as_str() {
                    "done" | "completed" => task.state = State::Done,
                    "cancelled" | "deferred" => task.state = State::Optional,
                    "" | "pending" | "in-progress" | "review" | "blocked" => {}
                    other => {
                        plan.diagnostics.push(task.flaw("unknown-status", &format!("has the unknown status `{other}`")))
                    }
                }
                plan.tasks.push(task);
            }
            Ok(())
        })
    }

    fn mark_done(Request { path, .. }: Request, task: String) -> Result<Edit, String> {
        let text = files::read(&path)?;
        let records =
            Json::parse(&text, &path).and_then(|file| records(&file, &path)).map_err(|error| error.message)?;
        let record = records
            .iter()
            .find(|record| record.get("id").text() == task)
            .ok_or(format!("there is no task `{task}`"))?;
        Ok(Edit { text: record.set("status", "\"done\""), path })
    }
}

/// The current tag's, or else the only tag's, or else those of `master`.
fn records<'a>(file: &Json<'a>, path: &str) -> Result<Vec<Json<'a>>, Diagnostic> {
    if file.get("tasks").is_array() {
        return Ok(file.get("tasks").items());
    }
    let tags: Vec<String> = file.keys().filter(|tag| file.get(tag).get("tasks").is_array()).cloned().collect();
    let state = join(parent(parent(path)), "state.json");
    let current = read_optional(&state)
        .map(|text| Json::parse(&text, &state).map(|state| state.get("currentTag").text()))
        .transpose()?
        .unwrap_or_default();
    if tags.len() > 1 && !current.is_empty() && !tags.contains(&current) {
        return Err(Diagnostic::error("no-tag", format!("the current tag `{current}` has no tasks"), &state, None));
    }
    let tag = [current, if tags.len() == 1 { tags[0].clone() } else { "master".into() }]
        .into_iter()
        .find(|tag| tags.contains(tag));
    let unknown = || {
        Diagnostic::error(
            "no-tag",
            format!("no tag is in use; `task-master use-tag` chooses among: [{}]", tags.join(", ")),
            path,
            None,
        )
    };
    Ok(file.get(&tag.ok_or_else(unknown)?).get("tasks").items())
}

fn describe(record: &Json) -> String {
    let subtask = |subtask: Json| {
        let mark = if matches!(&*subtask.word("status"), "done" | "completed" | "cancelled") { 'x' } else { ' ' };
        let [title, description, details] = ["title", "description", "details"].map(|key| subtask.get(key).text());
        format!("[{mark}] {title}: {description} {details}").trim_end_matches([' ', ':']).to_owned()
    };
    prompt(&[
        ("", record.get("description").text()),
        ("Details", record.get("details").text()),
        ("Subtasks", bullets(record.get("subtasks").items().into_iter().map(subtask))),
        ("How to test it", record.get("testStrategy").text()),
    ])
}

laneway_sdk::export_source!(TaskMaster);
