//! Reads ralph's `prd.json`.
//!
//! The stories are ordered by their `dependsOn`. If none has that key, they run one at a time by priority.

use laneway_sdk::source::{
    Diagnostic, Edit, Json, LineIndex, Plan, Request, Source, State, Task, bullets, files, join_sections,
    read_required, sequential_steps,
};

pub struct Ralph;

impl Source for Ralph {
    fn recognises(path: String) -> bool {
        let Ok(text) = files::read(&path) else { return false };
        let Ok(file) = Json::parse(&text, &path) else { return false };
        file.get("userStories").is_array()
    }

    fn read(request: Request) -> Plan {
        Plan::build(|plan| read_plan(plan, &request.path))
    }

    fn mark_done(Request { path, .. }: Request, task: String) -> Result<Edit, String> {
        let text = files::read(&path)?;
        let file = Json::parse(&text, &path).map_err(|error| error.message)?;
        let stories = file.get("userStories").items();
        let Some(story) = stories.iter().find(|story| story.get("id").text() == task) else {
            return Err(format!("there is no story `{task}`"));
        };
        Ok(Edit { text: story.document_with("passes", "true"), path })
    }
}

fn read_plan(plan: &mut Plan, path: &str) -> Result<(), Diagnostic> {
    let text = read_required(path)?;
    let file = Json::parse(&text, path)?;
    if !file.get("userStories").is_array() {
        return Err(Diagnostic::error("no-tasks", "it has no `userStories` list", path, None));
    }

    let goal = file.get("description").text();
    if !goal.is_empty() {
        plan.goal = Some(goal);
    }

    let mut stories = file.get("userStories").items();
    stories.sort_by(|one, other| priority_of(one).total_cmp(&priority_of(other)));
    let line_index = LineIndex::new(&text);
    for story in &stories {
        add_task(plan, story, path, line_index.line_at(story.offset()));
    }

    let has_dependencies = stories.iter().any(|story| story.get("dependsOn").exists());
    if !has_dependencies {
        let steps = sequential_steps(plan.tasks.len());
        plan.infer_needs(steps);
    }
    Ok(())
}

/// A lower number runs first, and a story with no priority runs last.
fn priority_of(story: &Json) -> f64 {
    story.keyword("priority").parse().unwrap_or(f64::INFINITY)
}

fn add_task(plan: &mut Plan, story: &Json, path: &str, line: u32) {
    let id = story.get("id").text();
    if id.is_empty() {
        plan.add_unreadable(&format!("line-{line}"), "it has no id", path, Some(line));
        return;
    }
    let prompt = join_sections(&[
        ("", story.get("description").text()),
        ("Acceptance criteria", bullets(story.texts("acceptanceCriteria"))),
        ("Notes", story.get("notes").text()),
    ]);
    let mut task = Task::new(&id, &story.get("title").text(), prompt, path, Some(line));
    task.needs = story.texts("dependsOn");
    match story.keyword("passes").as_str() {
        "true" => task.state = State::Done,
        "false" | "" => {}
        other => {
            let cause = format!("has `passes` set to `{other}`, not true or false");
            plan.diagnostics.push(task.error("unknown-status", &cause));
        }
    }
    plan.tasks.push(task);
}

laneway_sdk::export_source!(Ralph);
