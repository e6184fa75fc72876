//! Beads' `issues.jsonl`. It is only an export of a database, so issues are closed through `bd` and not by an edit.

use std::collections::{BTreeSet, HashMap};

use laneway_sdk::source::*;

const GROUPS: [&str; 3] = ["epic", "milestone", "molecule"];
const NOT_WORK: [&str; 2] = ["message", "gate"];

pub struct Beads;

struct Issue<'a> {
    id: String,
    line: u32,
    record: Json<'a>,
    /// Each type and target.
    edges: Vec<(String, String)>,
}

impl Issue<'_> {
    fn is_group(&self) -> bool {
        GROUPS.contains(&&*self.record.word("issue_type"))
    }

    fn targets(&self, kind: &'static str) -> impl Iterator<Item = &str> {
        self.edges.iter().filter(move |(other, _)| other == kind).map(|(_, target)| target.as_str())
    }
}

impl Source for Beads {
    fn recognises(path: String) -> bool {
        let is_issue = |line: &str| Json::parse(line, &path).is_ok_and(|record| record.get("issue_type").exists());
        files::read(&path).is_ok_and(|text| text.lines().take(50).any(is_issue))
    }

    fn read(Request { path, .. }: Request) -> Plan {
        Plan::build(|plan| {
            let (text, mut issues) = (read(&path)?, Vec::new());
            for (written, line) in
                text.trim_start_matches('\u{feff}').lines().zip(1..).filter(|(written, _)| !written.trim().is_empty())
            {
                match Json::parse(written, &path) {
                    Ok(record)
                        if !matches!(&*record.word("_type"), "" | "issue") || record.word("status") == "tombstone" => {}
                    Ok(record) if record.get("id").exists() => {
                        let edge = |edge: &Json| (edge.word("type"), edge.get("depends_on_id").text());
                        issues.push(Issue {
                            id: record.get("id").text(),
                            line,
                            edges: record.get("dependencies").items().iter().map(edge).collect(),
                            record,
                        });
                    }
                    Ok(_) => plan.add_unreadable(&format!("line-{line}"), "it has no id", &path, Some(line)),
                    Err(error) => plan.add_unreadable(&format!("line-{line}"), &error.message, &path, Some(line)),
                }
            }
            issues.sort_by_key(|issue| issue.record.word("priority").parse().unwrap_or(2_i64));
            let family = Family::of(&issues);
            for issue in issues.iter().filter(|issue| !issue.is_group()) {
                add(plan, issue, &family, &path);
            }
            Ok(())
        })
    }

    fn mark_done(_: Request, _: String) -> Result<Edit, String> {
        Err("issues are closed with `bd close`".into())
    }
}

fn add(plan: &mut Plan, issue: &Issue, family: &Family, path: &str) {
    let record = &issue.record;
    let parts =
        [("", "description"), ("Design", "design"), ("Acceptance criteria", "acceptance_criteria"), ("Notes", "notes")];
    let text = prompt(&parts.map(|(heading, key)| (heading, record.get(key).text())));
    let mut task = Task {
        needs: family.needs(issue),
        mark: None,
        ..Task::new(&issue.id, &record.get("title").text(), text, path, Some(issue.line))
    };
    match record.word("status").as_str() {
        "closed" => task.state = State::Done,
        _ if NOT_WORK.contains(&&*record.word("issue_type")) || record.word("is_template") == "true" => {
            task.state = State::Optional
        }
        "deferred" | "pinned" | "hooked" => task.state = State::Optional,
        "blocked" if task.needs.is_empty() => task.state = State::Optional,
        "" | "open" | "in_progress" | "blocked" => {}
        other => plan.diagnostics.push(task.flaw("unknown-status", &format!("has the unknown status `{other}`"))),
    }
    if let Some(target) = issue.targets("conditional-blocks").next() {
        plan.diagnostics.push(
            task.flaw("conditional-edge", &format!("is to run only if `{target}` fails, which Laneway cannot judge")),
        );
    }
    plan.tasks.push(task);
}

struct Family<'a> {
    by_id: HashMap<&'a str, &'a Issue<'a>>,
    children: HashMap<&'a str, Vec<&'a str>>,
}

impl<'a> Family<'a> {
    fn of(issues: &'a [Issue<'a>]) -> Self {
        let mut children: HashMap<&str, Vec<&str>> = HashMap::new();
        for issue in issues {
            issue.targets("parent-child").for_each(|parent| children.entry(parent).or_default().push(&issue.id));
        }
        Self { by_id: issues.iter().map(|issue| (&*issue.id, issue)).collect(), children }
    }

    /// A child never waits for its parent, only for what blocks that parent. To wait for an epic is to wait for its issues.
    fn needs(&self, issue: &'a Issue) -> Vec<String> {
        let children = |id: &str| self.children.get(id).into_iter().flatten().copied();
        let (mut line, mut ancestors, mut targets) = (vec![issue], BTreeSet::new(), Vec::new());
        while let Some(member) = line.pop() {
            if ancestors.insert(&*member.id) {
                targets.extend(member.targets("blocks").chain(member.targets("waits-for").flat_map(children)));
                line.extend(member.targets("parent-child").filter_map(|parent| self.by_id.get(parent)));
            }
        }
        let (mut seen, mut needs) = (BTreeSet::new(), BTreeSet::new());
        while let Some(target) = targets.pop() {
            match self.by_id.get(target) {
                _ if !seen.insert(target) => {}
                // An open epic with no issues is left as a need that nothing meets.
                Some(group)
                    if group.is_group()
                        && (children(target).next().is_some() || group.record.word("status") == "closed") =>
                {
                    targets.extend(children(target).filter(|_| group.record.word("status") != "closed"))
                }
                _ => _ = needs.insert(target.to_owned()),
            }
        }
        // An epic may be listed as blocked by its own issues. They do not wait for each other on that account.
        let stated: Vec<&str> = issue.targets("blocks").collect();
        let is_kin = |id: &String| {
            self.by_id
                .get(&**id)
                .is_some_and(|other| other.targets("parent-child").any(|parent| ancestors.contains(parent)))
        };
        needs.into_iter().filter(|need| stated.contains(&&**need) || !is_kin(need)).collect()
    }
}

laneway_sdk::export_source!(Beads);
