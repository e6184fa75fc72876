//! ralph's `prd.json`: stories by their `dependsOn` or, if none has that, one at a time by priority.

use laneway_sdk::source::*;

pub struct Ralph;

impl Source for Ralph {
    fn recognises(path: String) -> bool {
        files::read(&path)
            .is_ok_and(|text| Json::parse(&text, &path).is_ok_and(|file| file.get("userStories").is_array()))
    }

    fn read(Request { path, .. }: Request) -> Plan {
        Plan::build(|plan| {
            let text = read(&path)?;
            let (lines, file) = (Lines::of(&text), Json::parse(&text, &path)?);
            if !file.get("userStories").is_array() {
                return Err(Diagnostic::error("no-tasks", "it has no `userStories` list", &path, None));
            }
            plan.goal = Some(file.get("description").text()).filter(|goal| !goal.is_empty());
            let mut stories = file.get("userStories").items();
            let priority = |story: &Json| story.word("priority").parse().unwrap_or(f64::INFINITY);
            stories.sort_by(|one, other| priority(one).total_cmp(&priority(other)));
            for story in &stories {
                let (id, line) = (story.get("id").text(), lines.at(story.offset()));
                if id.is_empty() {
                    plan.add_unreadable(&format!("line-{line}"), "it has no id", &path, Some(line));
                    continue;
                }
                let text = prompt(&[
                    ("", story.get("description").text()),
                    ("Acceptance criteria", bullets(story.texts("acceptanceCriteria"))),
                    ("Notes", story.get("notes").text()),
                ]);
                let mut task = Task {
                    needs: story.texts("dependsOn"),
                    ..Task::new(&id, &story.get("title").text(), text, &path, Some(line))
                };
                match story.word("passes").as_str() {
                    "true" => task.state = State::Done,
                    "false" | "" => {}
                    other => plan.diagnostics.push(
                        task.flaw("unknown-status", &format!("has `passes` set to `{other}`, not true or false")),
                    ),
                }
                plan.tasks.push(task);
            }
            if !stories.iter().any(|story| story.get("dependsOn").exists()) {
                plan.chain((0..plan.tasks.len()).map(|at| vec![at]).collect::<Vec<_>>());
            }
            Ok(())
        })
    }

    fn mark_done(Request { path, .. }: Request, task: String) -> Result<Edit, String> {
        let text = files::read(&path)?;
        let stories = Json::parse(&text, &path).map_err(|error| error.message)?.get("userStories").items();
        let story =
            stories.iter().find(|story| story.get("id").text() == task).ok_or(format!("there is no story `{task}`"))?;
        Ok(Edit { text: story.set("passes", "true"), path })
    }
}

laneway_sdk::export_source!(Ralph);
