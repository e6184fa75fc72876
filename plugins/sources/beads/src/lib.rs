//! Reads Beads' `issues.jsonl`.
//!
//! The file is only an export of a database, so issues are closed through `bd` and not by an edit.

use std::collections::{BTreeSet, HashMap};

use laneway_sdk::source::{
    Diagnostic, Edit, Json, Plan, Request, Source, State, Task, files, join_sections, read_required,
};

/// Issues of these types only group other issues, so they do not become tasks.
const GROUP_TYPES: [&str; 3] = ["epic", "milestone", "molecule"];
/// Issues of these types are not work for an agent, so they become optional tasks.
const NON_WORK_TYPES: [&str; 2] = ["message", "gate"];
const DEFAULT_PRIORITY: i64 = 2;
const LINES_TO_RECOGNISE: usize = 50;

pub struct Beads;

struct Issue<'a> {
    id: String,
    line: u32,
    record: Json<'a>,
    dependencies: Vec<Dependency>,
}

struct Dependency {
    kind: String,
    target: String,
}

impl<'a> Issue<'a> {
    fn new(record: Json<'a>, line: u32) -> Self {
        let mut dependencies = Vec::new();
        for item in record.get("dependencies").items() {
            dependencies.push(Dependency { kind: item.keyword("type"), target: item.get("depends_on_id").text() });
        }
        Self { id: record.get("id").text(), line, record, dependencies }
    }

    fn is_group(&self) -> bool {
        GROUP_TYPES.contains(&self.record.keyword("issue_type").as_str())
    }

    fn is_work(&self) -> bool {
        let has_work_type = !NON_WORK_TYPES.contains(&self.record.keyword("issue_type").as_str());
        has_work_type && self.record.keyword("is_template") != "true"
    }

    fn is_closed(&self) -> bool {
        self.record.keyword("status") == "closed"
    }

    /// Returns the ids that this issue's dependencies of one kind point to.
    fn targets(&self, kind: &str) -> Vec<&str> {
        let of_kind = self.dependencies.iter().filter(|dependency| dependency.kind == kind);
        of_kind.map(|dependency| dependency.target.as_str()).collect()
    }
}

impl Source for Beads {
    fn recognises(path: String) -> bool {
        let Ok(text) = files::read(&path) else { return false };
        let is_issue = |line: &str| Json::parse(line, &path).is_ok_and(|record| record.get("issue_type").exists());
        text.lines().take(LINES_TO_RECOGNISE).any(is_issue)
    }

    fn read(request: Request) -> Plan {
        Plan::build(|plan| read_plan(plan, &request.path))
    }

    fn mark_done(_: Request, _: String) -> Result<Edit, String> {
        Err("issues are closed with `bd close`".into())
    }
}

fn read_plan(plan: &mut Plan, path: &str) -> Result<(), Diagnostic> {
    let text = read_required(path)?;
    let mut issues = parse_issues(plan, &text, path);
    issues.sort_by_key(|issue| issue.record.keyword("priority").parse().unwrap_or(DEFAULT_PRIORITY));
    let graph = IssueGraph::new(&issues);
    for issue in &issues {
        if !issue.is_group() {
            add_task(plan, issue, graph.needs_of(issue), path);
        }
    }
    Ok(())
}

/// Parses one issue from each line, and adds a placeholder task to the plan for each line that cannot be read.
fn parse_issues<'a>(plan: &mut Plan, text: &'a str, path: &str) -> Vec<Issue<'a>> {
    let mut issues = Vec::new();
    for (json, line) in text.trim_start_matches('\u{feff}').lines().zip(1..) {
        if json.trim().is_empty() {
            continue;
        }
        match Json::parse(json, path) {
            Ok(record) if !is_live_issue(&record) => {}
            Ok(record) if record.get("id").exists() => issues.push(Issue::new(record, line)),
            Ok(_) => plan.add_unreadable(&format!("line-{line}"), "it has no id", path, Some(line)),
            Err(error) => plan.add_unreadable(&format!("line-{line}"), &error.message, path, Some(line)),
        }
    }
    issues
}

/// Returns `false` for the export's other kinds of record, and for deleted issues.
fn is_live_issue(record: &Json) -> bool {
    matches!(record.keyword("_type").as_str(), "" | "issue") && record.keyword("status") != "tombstone"
}

fn add_task(plan: &mut Plan, issue: &Issue, needs: Vec<String>, path: &str) {
    let record = &issue.record;
    let prompt = join_sections(&[
        ("", record.get("description").text()),
        ("Design", record.get("design").text()),
        ("Acceptance criteria", record.get("acceptance_criteria").text()),
        ("Notes", record.get("notes").text()),
    ]);
    let mut task = Task::new(&issue.id, &record.get("title").text(), prompt, path, Some(issue.line));
    task.needs = needs;
    task.mark = None;
    match record.keyword("status").as_str() {
        "closed" => task.state = State::Done,
        _ if !issue.is_work() => task.state = State::Optional,
        "deferred" | "pinned" | "hooked" => task.state = State::Optional,
        // A blocked issue with no needs waits for something outside the plan.
        "blocked" if task.needs.is_empty() => task.state = State::Optional,
        "" | "open" | "in_progress" | "blocked" => {}
        other => plan.diagnostics.push(task.error("unknown-status", &format!("has the unknown status `{other}`"))),
    }
    if let Some(target) = issue.targets("conditional-blocks").first() {
        let cause = format!("is to run only if `{target}` fails, which Laneway cannot judge");
        plan.diagnostics.push(task.error("conditional-edge", &cause));
    }
    plan.tasks.push(task);
}

struct IssueGraph<'a> {
    by_id: HashMap<&'a str, &'a Issue<'a>>,
    children: HashMap<&'a str, Vec<&'a str>>,
}

impl<'a> IssueGraph<'a> {
    fn new(issues: &'a [Issue<'a>]) -> Self {
        let mut graph = Self { by_id: HashMap::new(), children: HashMap::new() };
        for issue in issues {
            graph.by_id.insert(issue.id.as_str(), issue);
            for parent in issue.targets("parent-child") {
                graph.children.entry(parent).or_default().push(issue.id.as_str());
            }
        }
        graph
    }

    fn children_of(&self, id: &str) -> Vec<&'a str> {
        self.children.get(id).cloned().unwrap_or_default()
    }

    /// Returns the ids that an issue waits for. A child never waits for its parent, only for what blocks that parent.
    fn needs_of(&self, issue: &'a Issue<'a>) -> Vec<String> {
        let lineage = self.with_ancestors(issue);
        let mut blockers: Vec<&'a str> = Vec::new();
        for &member in &lineage {
            blockers.extend(member.targets("blocks"));
            for target in member.targets("waits-for") {
                blockers.extend(self.children_of(target));
            }
        }

        // An epic may be listed as blocked by its own issues. That must not make those issues wait for each other.
        let lineage_ids: BTreeSet<&str> = lineage.iter().map(|member| member.id.as_str()).collect();
        let own_blockers = issue.targets("blocks");
        let mut needs = Vec::new();
        for id in self.expand_groups(blockers) {
            if own_blockers.contains(&id) || !self.has_parent_among(id, &lineage_ids) {
                needs.push(id.to_owned());
            }
        }
        needs
    }

    fn with_ancestors(&self, issue: &'a Issue<'a>) -> Vec<&'a Issue<'a>> {
        let mut lineage = Vec::new();
        let mut seen: BTreeSet<&str> = BTreeSet::new();
        let mut stack = vec![issue];
        while let Some(member) = stack.pop() {
            if !seen.insert(member.id.as_str()) {
                continue;
            }
            lineage.push(member);
            for parent_id in member.targets("parent-child") {
                if let Some(&parent) = self.by_id.get(parent_id) {
                    stack.push(parent);
                }
            }
        }
        lineage
    }

    /// Replaces each open group with its issues, and drops each closed group.
    fn expand_groups(&self, mut stack: Vec<&'a str>) -> BTreeSet<&'a str> {
        let mut seen = BTreeSet::new();
        let mut expanded = BTreeSet::new();
        while let Some(id) = stack.pop() {
            if !seen.insert(id) {
                continue;
            }
            let group = self.by_id.get(id).filter(|issue| issue.is_group());
            match group {
                Some(group) if group.is_closed() => {}
                Some(_) if self.children.contains_key(id) => stack.extend(self.children_of(id)),
                // An open group with no issues is kept too, as a need that nothing meets.
                _ => {
                    expanded.insert(id);
                }
            }
        }
        expanded
    }

    fn has_parent_among(&self, id: &str, candidates: &BTreeSet<&str>) -> bool {
        let Some(issue) = self.by_id.get(id) else { return false };
        issue.targets("parent-child").into_iter().any(|parent| candidates.contains(parent))
    }
}

laneway_sdk::export_source!(Beads);
