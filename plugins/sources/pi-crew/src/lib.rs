//! A pi-crew workflow, with the team and the agent files that give its roles their instructions. A workflow is used
//! again and again, so its steps are never marked.

use std::collections::HashMap;

use laneway_markdown::{Kind, Line, front_matter, lines};
use laneway_sdk::source::files::EntryKind;
use laneway_sdk::source::*;

const USED_KEYS: [&str; 3] = ["role", "dependsOn", "task"];
/// These only advise, or say what Laneway does anyway.
const HARMLESS_KEYS: [&str; 6] = ["parallelGroup", "output", "reads", "verify", "worktree", "progress"];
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
const WRITERS: [&str; 6] = ["executor", "test-engineer", "writer", "agent", "worker", "chain-executor"];
const VERIFIERS: [&str; 2] = ["verifier", "cold-verifier"];

pub struct PiCrew;

impl Source for PiCrew {
    fn recognises(path: String) -> bool {
        path.to_lowercase().ends_with(".workflow.md")
    }

    fn read(Request { path, goal, .. }: Request) -> Plan {
        Plan::build(|plan| {
            plan.workflow = true;
            let text = read(&path)?;
            let (lines, root) = (lines(&text), parent(parent(&path)));
            let name = fields(&text).remove("name").unwrap_or(file_name(&path).trim_end_matches(".workflow.md").into());
            let team = team(root, &name);
            let starts = step_starts(&lines);
            if starts.is_empty() {
                return Err(Diagnostic::error("no-tasks", "no steps found: a step opens with `## id`", &path, None));
            }
            for (&start, &end) in starts.iter().zip(starts.iter().skip(1).chain([&lines.len()])) {
                let (id, body) = (lines[start].title().replace(' ', "-"), &lines[start + 1..end]);
                let body = &body[body.iter().take_while(|line| line.text.trim().is_empty()).count()..];
                let settings: HashMap<&str, &str> = body.iter().map_while(|line| setting(line.text)).collect();
                let words: Vec<&str> =
                    body.iter().skip_while(|line| setting(line.text).is_some()).map(|line| line.text).collect();
                let asked = Some(words.join("\n"))
                    .filter(|words| !words.trim().is_empty())
                    .unwrap_or(settings.get("task").unwrap_or(&"{goal}").to_string());
                let role = settings.get("role").copied().unwrap_or(&id);
                let text = prompt(&[
                    ("", asked.replace("{goal}", goal.as_deref().unwrap_or("{goal}"))),
                    (&format!("Your role: {role}"), instructions(root, role, team.as_deref())),
                ]);
                let task = Task {
                    needs: settings
                        .get("dependsOn")
                        .into_iter()
                        .flat_map(|list| list.split(','))
                        .map(|need| need.trim_matches([' ', '"', '[', ']']).to_owned())
                        .filter(|need| !need.is_empty())
                        .collect(),
                    changes: if WRITERS.contains(&role) {
                        Changes::Required
                    } else if VERIFIERS.contains(&role) {
                        Changes::Allowed
                    } else {
                        Changes::Forbidden
                    },
                    mark: None,
                    ..Task::new(&id, "", text, &path, Some(lines[start].number))
                };
                if team.as_deref().is_some_and(|team| member(team, role).is_none()) {
                    plan.diagnostics
                        .push(task.flaw("unknown-role", &format!("has the role `{role}`, which its team lacks")));
                }
                for key in UNUSED_KEYS.iter().filter(|key| settings.contains_key(**key)) {
                    plan.diagnostics
                        .push(task.remark("unused-setting", &format!("sets `{key}`, which Laneway does not use")));
                }
                plan.tasks.push(task);
            }
            Ok(())
        })
    }

    fn mark_done(_: Request, _: String) -> Result<Edit, String> {
        Err("a workflow has no marks".into())
    }
}

/// Only known keys count, so a prompt that opens with "Note: …" keeps that line.
fn setting(line: &str) -> Option<(&'static str, &str)> {
    let (key, value) = line.split_once(':')?;
    Some((
        USED_KEYS
            .iter()
            .chain(&HARMLESS_KEYS)
            .chain(&UNUSED_KEYS)
            .find(|known| known.eq_ignore_ascii_case(key.trim()))?,
        value.trim(),
    ))
}

/// Where any heading has settings under it, a heading in ordinary words is part of the prompt above.
fn step_starts(lines: &[Line]) -> Vec<usize> {
    let headings: Vec<usize> = (0..lines.len()).filter(|&at| lines[at].kind == Kind::Heading(2)).collect();
    let has_settings = |at: usize| {
        lines[at + 1..]
            .iter()
            .find(|line| !line.text.trim().is_empty())
            .is_some_and(|line| setting(line.text).is_some())
    };
    let is_id = |title: &str| {
        title.starts_with(|c: char| c.is_ascii_lowercase())
            && title.chars().all(|c| matches!(c, 'a'..='z' | '0'..='9' | '-'))
    };
    let any_has_settings = headings.iter().any(|&at| has_settings(at));
    headings.into_iter().filter(|&at| !any_has_settings || has_settings(at) || is_id(lines[at].title())).collect()
}

/// Its front matter looks like YAML, and is only lines cut at their first colon.
fn fields(text: &str) -> HashMap<String, String> {
    let front = front_matter(text).map_or("", |(front, _)| front);
    front
        .lines()
        .filter_map(|line| line.split_once(':'))
        .map(|(key, value)| (key.trim().into(), value.trim().into()))
        .collect()
}

fn body(text: &str) -> &str {
    front_matter(text).map_or(text, |(_, body)| body)
}

fn files_in(folder: &str) -> impl Iterator<Item = (String, String)> {
    names_in(folder, EntryKind::File)
        .into_iter()
        .filter_map(move |name| Some((read_optional(&join(folder, &name))?, name)))
}

/// The body of the team that names this workflow, or else of the only team, if that names none.
fn team(root: &str, workflow: &str) -> Option<String> {
    let teams: Vec<String> =
        files_in(&join(root, "teams")).filter(|(_, name)| name.ends_with(".team.md")).map(|(text, _)| text).collect();
    let named = |team: &String| ["defaultWorkflow", "workflow"].iter().find_map(|key| fields(team).remove(*key));
    teams
        .iter()
        .find(|team| named(team).map_or(teams.len() == 1, |name| name == workflow))
        .map(|team| body(team).into())
}

/// What the team's line for this role says.
fn member<'a>(team: &'a str, role: &str) -> Option<&'a str> {
    let entries = team.lines().filter_map(|line| line.trim_start().strip_prefix('-'));
    entries
        .map(|entry| entry.split_once(':').unwrap_or((entry, "")))
        .find(|(name, _)| name.trim() == role)
        .map(|(_, rest)| rest)
}

fn instructions(root: &str, role: &str, team: Option<&str>) -> String {
    let (options, description): (Vec<&str>, Vec<&str>) = team
        .and_then(|team| member(team, role))
        .unwrap_or_default()
        .split_whitespace()
        .partition(|word| word.contains('='));
    let agent = options.iter().find_map(|option| option.strip_prefix("agent=")).unwrap_or(role);
    let is_it = |(text, name): &(String, String)| {
        fields(text).get("name").map_or(name.trim_end_matches(".md"), String::as_str).eq_ignore_ascii_case(agent)
    };
    let file = files_in(&join(root, "agents")).chain(files_in(".pi/agents")).find(is_it);
    prompt(&[("", description.join(" ")), ("", file.map(|(text, _)| body(&text).into()).unwrap_or_default())])
}

laneway_sdk::export_source!(PiCrew);
