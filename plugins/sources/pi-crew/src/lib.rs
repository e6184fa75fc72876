//! Reads a pi-crew workflow. A workflow is run again for each goal, so its steps are never marked as done.

mod team;

use std::collections::HashMap;

use laneway_markdown::{Line, LineKind, front_matter, parse_lines};
use laneway_sdk::source::{
    Changes, Diagnostic, Edit, Plan, Request, Source, Task, file_name, join_sections, parent, read_required,
};
use team::Team;

const USED_KEYS: [&str; 3] = ["role", "dependsOn", "task"];
/// These settings are ignored without a warning, because they only advise, or ask for what Laneway does anyway.
const HARMLESS_KEYS: [&str; 6] = ["parallelGroup", "output", "reads", "verify", "worktree", "progress"];
/// These settings are ignored with a warning.
const UNUSED_KEYS: [&str; 9] = [
    "model",
    "skills",
    "seedPaths",
    "specRefs",
    "specStrict",
    "preStepScript",
    "preStepArgs",
    "preStepTimeout",
    "preStepOptional",
];
const WRITER_ROLES: [&str; 6] = ["executor", "test-engineer", "writer", "agent", "worker", "chain-executor"];
const VERIFIER_ROLES: [&str; 2] = ["verifier", "cold-verifier"];
const GOAL_PLACEHOLDER: &str = "{goal}";

pub struct PiCrew;

impl Source for PiCrew {
    fn recognises(path: String) -> bool {
        path.to_lowercase().ends_with(".workflow.md")
    }

    fn read(request: Request) -> Plan {
        Plan::build(|plan| read_plan(plan, &request))
    }

    fn mark_done(_: Request, _: String) -> Result<Edit, String> {
        Err("a workflow has no marks".into())
    }
}

fn read_plan(plan: &mut Plan, request: &Request) -> Result<(), Diagnostic> {
    plan.workflow = true;
    let path = request.path.as_str();
    let text = read_required(path)?;
    let name = front_matter_field(&text, "name").unwrap_or(file_name(path).trim_end_matches(".workflow.md"));
    let team = Team::find(parent(parent(path)), name);

    let lines = parse_lines(&text);
    let starts = step_starts(&lines);
    if starts.is_empty() {
        return Err(Diagnostic::error("no-tasks", "no steps found: a step opens with `## id`", path, None));
    }
    for (index, &start) in starts.iter().enumerate() {
        let end = starts.get(index + 1).copied().unwrap_or(lines.len());
        let step = Step::parse(&lines[start], &lines[start + 1..end]);
        add_task(plan, request, &team, &step);
    }
    Ok(())
}

/// A step of the workflow: a heading, then `key: value` settings, then free text.
struct Step<'a> {
    id: String,
    line: u32,
    settings: HashMap<&'static str, &'a str>,
    text: String,
}

impl<'a> Step<'a> {
    fn parse(heading: &Line, body: &[Line<'a>]) -> Self {
        let mut settings = HashMap::new();
        let mut text_lines: Vec<&str> = Vec::new();
        for line in body.iter().skip_while(|line| line.is_blank()) {
            if text_lines.is_empty()
                && let Some((key, value)) = parse_setting(line.text)
            {
                settings.insert(key, value);
            } else {
                text_lines.push(line.text);
            }
        }
        Self { id: heading.title().replace(' ', "-"), line: heading.number, settings, text: text_lines.join("\n") }
    }

    fn setting(&self, key: &str) -> Option<&str> {
        self.settings.get(key).copied()
    }

    fn role(&self) -> &str {
        self.setting("role").unwrap_or(&self.id)
    }

    /// Returns what the step asks for: its text, or else its `task` setting, or else just the goal.
    fn instructions(&self) -> &str {
        if self.text.trim().is_empty() { self.setting("task").unwrap_or(GOAL_PLACEHOLDER) } else { &self.text }
    }

    fn needs(&self) -> Vec<String> {
        let mut needs = Vec::new();
        for item in self.setting("dependsOn").unwrap_or_default().split(',') {
            let id = item.trim_matches([' ', '"', '[', ']']);
            if !id.is_empty() {
                needs.push(id.to_owned());
            }
        }
        needs
    }
}

fn add_task(plan: &mut Plan, request: &Request, team: &Team, step: &Step) {
    let role = step.role();
    let goal = request.goal.as_deref().unwrap_or(GOAL_PLACEHOLDER);
    let role_heading = format!("Your role: {role}");
    let prompt = join_sections(&[
        ("", step.instructions().replace(GOAL_PLACEHOLDER, goal)),
        (role_heading.as_str(), team.instructions_for(role)),
    ]);
    let task = Task {
        needs: step.needs(),
        changes: changes_for(role),
        mark: None,
        ..Task::new(&step.id, "", prompt, &request.path, Some(step.line))
    };

    if team.lacks(role) {
        plan.diagnostics.push(task.error("unknown-role", &format!("has the role `{role}`, which its team lacks")));
    }
    for key in UNUSED_KEYS {
        if step.setting(key).is_some() {
            plan.diagnostics.push(task.warning("unused-setting", &format!("sets `{key}`, which Laneway does not use")));
        }
    }
    plan.tasks.push(task);
}

fn changes_for(role: &str) -> Changes {
    if WRITER_ROLES.contains(&role) {
        Changes::Required
    } else if VERIFIER_ROLES.contains(&role) {
        Changes::Allowed
    } else {
        Changes::Forbidden
    }
}

/// Parses a `key: value` line. Only known keys count, so that a prompt that opens with "Note: …" keeps that line.
fn parse_setting(line: &str) -> Option<(&'static str, &str)> {
    let (key, value) = line.split_once(':')?;
    let mut known_keys = USED_KEYS.into_iter().chain(HARMLESS_KEYS).chain(UNUSED_KEYS);
    let known_key = known_keys.find(|known| known.eq_ignore_ascii_case(key.trim()))?;
    Some((known_key, value.trim()))
}

/// Returns the indices of the headings that open steps.
fn step_starts(lines: &[Line]) -> Vec<usize> {
    let mut starts: Vec<usize> = (0..lines.len()).filter(|&index| lines[index].kind == LineKind::Heading(2)).collect();
    let has_settings = |index: usize| opens_with_setting(&lines[index + 1..]);
    // If any step has settings, a heading in ordinary words with none is part of the prompt above it.
    if starts.iter().any(|&index| has_settings(index)) {
        starts.retain(|&index| has_settings(index) || looks_like_id(lines[index].title()));
    }
    starts
}

fn opens_with_setting(lines: &[Line]) -> bool {
    let first = lines.iter().find(|line| !line.is_blank());
    first.is_some_and(|line| parse_setting(line.text).is_some())
}

fn looks_like_id(title: &str) -> bool {
    title.starts_with(|c: char| c.is_ascii_lowercase())
        && title.chars().all(|c| matches!(c, 'a'..='z' | '0'..='9' | '-'))
}

/// Returns the last value of a key in a file's front matter.
///
/// pi-crew's front matter looks like YAML, but is only lines that are split at their first colon.
fn front_matter_field<'a>(text: &'a str, key: &str) -> Option<&'a str> {
    let (front, _) = front_matter(text)?;
    for line in front.lines().rev() {
        if let Some((name, value)) = line.split_once(':')
            && name.trim() == key
        {
            return Some(value.trim());
        }
    }
    None
}

laneway_sdk::export_source!(PiCrew);
