//! Finds what is wrong with settings, and on which line.

use std::collections::BTreeMap;
use std::path::{Component, Path};

use toml::de::DeTable;

use super::invalid;
use crate::model::plan::Scope;
use crate::model::{Check, Problem, ProblemKind, Settings};
use crate::plugin::Plugins;
use crate::text::{line_at, list};

const MAX_JOBS: usize = 256;

/// A cause, and the keys that lead to it.
type Flaw<'a> = (Vec<&'a str>, String);

pub fn parse(text: &str, plugins: &Plugins) -> Result<Settings, Problem> {
    // Multi-line strings keep the file's line ends, and a shell would take a CR as part of a word.
    let text = &text.replace("\r\n", "\n");
    let line = |offset| line_at(text.as_bytes(), offset);
    let mut settings: Settings = toml::from_str(text).map_err(|error| {
        let line = error.span().map(|span| line(span.start));
        let written = line.and_then(|line| text.lines().nth(line as usize - 1)).unwrap_or_default().trim();
        invalid(format!("{}, in `{}`", error.message(), &written[..written.floor_char_boundary(80)]), line)
    })?;
    for (name, agent) in settings.agents.iter_mut().filter(|(_, agent)| agent.harness.is_empty()) {
        agent.harness =
            if plugins.harness(name).is_none() && !agent.command.is_empty() { "command" } else { name }.into();
    }
    if !settings.prompts.is_empty() {
        return Err(invalid(
            "prompts are files in .laneway/prompts/, not settings",
            offset_of(text, &["prompts"]).map(line),
        ));
    }
    match flaw(&settings, plugins) {
        Some((keys, cause)) => Err(invalid(cause, offset_of(text, &keys).map(line))),
        None => Ok(settings),
    }
}

impl Settings {
    /// For settings that options or commands have changed since they were read.
    pub fn validate(&self, plugins: &Plugins) -> Result<(), Problem> {
        flaw(self, plugins).map_or(Ok(()), |(_, cause)| Err(Problem::new(ProblemKind::Settings, cause)))
    }
}

/// Where the deepest of these keys is written.
fn offset_of(text: &str, keys: &[&str]) -> Option<usize> {
    let document = DeTable::parse(text).ok()?;
    let (mut table, mut offset) = (Some(document.get_ref()), None);
    for key in keys {
        let Some((found, value)) = table.and_then(|table| table.get_key_value(*key)) else { break };
        (table, offset) = (value.get_ref().as_table(), Some(found.span().start));
    }
    offset
}

fn flaw<'a>(settings: &'a Settings, plugins: &Plugins) -> Option<Flaw<'a>> {
    let Settings { jobs, check_jobs, check_parallel, attempts, .. } = settings;
    for (key, number) in [
        ("jobs", *jobs),
        ("check_jobs", *check_jobs),
        ("check_parallel", *check_parallel),
        ("attempts", *attempts as usize),
        ("max_rounds", settings.max_rounds.unwrap_or(1)),
    ] {
        if !(1..=MAX_JOBS).contains(&number) {
            return Some((vec![key], format!("`{key}` must be from 1 to {MAX_JOBS}")));
        }
    }
    if let Err(cause) = Scope::new(&settings.regenerate.keys().collect::<Vec<_>>()) {
        return Some((vec!["regenerate"], cause.to_string()));
    }
    if let Some((key, cause)) = settings.cluster.as_ref().and_then(cluster_error) {
        return Some((vec!["cluster", key], format!("the cluster's `{key}` {cause}")));
    }
    if let Some((name, _)) = settings.repos.iter().find(|(_, repo)| settings.cluster.is_some() && repo.remote.is_none())
    {
        return Some((
            vec!["repos", name],
            format!("in a cluster, the repository `{name}` needs a `remote` of its own"),
        ));
    }
    if settings.review.whole_run && settings.reviewer.is_empty() {
        return Some((vec!["review", "final"], "a final review needs a `reviewer`".into()));
    }
    let routing = &settings.routing;
    if routing.escalate_after.is_some_and(|after| after > 0)
        != (!routing.escalate_to.is_empty() || routing.escalate_effort.is_some())
    {
        return Some((
            vec!["routing"],
            "escalation needs an `escalate_after` of 1 or more, and `escalate_to` or `escalate_effort`".into(),
        ));
    }
    for (keys, limits) in [(vec!["budget"], settings.budget.of_run()), (vec!["budget", "task"], settings.budget.task)] {
        if !(limits.usd.is_none_or(|usd| usd.is_finite() && usd > 0.0)
            && limits.tokens != Some(0)
            && limits.time.is_none_or(|time| !time.is_zero()))
        {
            return Some((keys, "a budget must be above zero".into()));
        }
    }
    let mut repos = [None].into_iter().chain(settings.repos.keys().map(Some));
    agent_flaw(settings, plugins).or_else(|| repos.find_map(|name| repo_flaw(settings, name)))
}

fn repo_flaw<'a>(settings: &'a Settings, name: Option<&'a String>) -> Option<Flaw<'a>> {
    let (checks, worktree) = settings.of_repo(name);
    let within = |keys: &[&'a str]| name.iter().flat_map(|name| ["repos", name]).chain(keys.iter().copied()).collect();
    if let Some(name) = name.filter(|name| !is_plain_name(name)) {
        return Some((within(&[]), format!("the repository `{name}` needs a name of letters, digits, `_` and `-`")));
    }
    let patterns = [("copy", &worktree.copy), ("caches", &worktree.caches), ("setup_inputs", &worktree.setup_inputs)];
    let bad_pattern = |(key, patterns): (&'a str, &Vec<String>)| {
        Some((within(&["worktree", key]), Scope::new(patterns).err()?.to_string()))
    };
    patterns.into_iter().find_map(bad_pattern).or_else(|| {
        checks.iter().find_map(|(name, check)| {
            let (key, cause) = check_flaw(name, check, checks)?;
            Some((within(&["checks", name, key]), format!("check `{name}` {cause}")))
        })
    })
}

fn is_plain_name(name: &str) -> bool {
    !name.is_empty() && name.chars().all(|c| c.is_ascii_alphanumeric() || matches!(c, '_' | '-'))
}

fn agent_flaw<'a>(settings: &'a Settings, plugins: &Plugins) -> Option<Flaw<'a>> {
    for (name, agent) in &settings.agents {
        let (key, cause) = if plugins.harness(&agent.harness).is_none() {
            let harnesses = list(plugins.harnesses().map(|(plugin, _)| &plugin.manifest.name));
            ("harness", format!("has the unknown harness `{}`; the harnesses are: {harnesses}", agent.harness))
        } else if agent.program_name(plugins).is_none() {
            ("command", "needs a `command`, such as [\"./my-agent\"]".into())
        } else if agent.program.is_some() && !agent.command.is_empty() {
            ("program", "has both `program` and `command`; keep one".into())
        } else if !agent.mcp.is_empty() && plugins.harness(&agent.harness).is_some_and(|(_, manifest)| !manifest.mcp) {
            ("mcp", format!("has MCP servers, which the harness `{}` cannot pass on; `acp` can", agent.harness))
        } else if agent.mcp.iter().any(|(name, server)| !is_plain_name(name) || server.command.is_empty()) {
            ("mcp", "needs for each MCP server a `command`, and a name of letters, digits, `_` and `-`".into())
        } else if agent.max_jobs == Some(0) {
            ("max_jobs", "needs a `max_jobs` of 1 or more".into())
        } else if agent.timeout.is_zero() || agent.idle_timeout.is_some_and(|limit| limit.is_zero()) {
            ("timeout", "needs a timeout above zero".into())
        } else {
            continue;
        };
        return Some((vec!["agents", name, key], format!("agent `{name}` {cause}")));
    }
    let exists = |name: &String| {
        settings.agents.contains_key(name)
            || plugins.harness(name).is_some_and(|(_, manifest)| manifest.program.is_some())
    };
    let routing = &settings.routing;
    let routes = [("s", &routing.s), ("m", &routing.m), ("l", &routing.l), ("escalate_to", &routing.escalate_to)];
    let roles = [
        (vec!["agent"], &settings.agent),
        (vec!["reviewer"], &settings.reviewer),
        (vec!["planner"], &settings.planner),
    ];
    roles.into_iter().chain(routes.map(|(key, names)| (vec!["routing", key], names))).find_map(|(keys, names)| {
        let unknown = names.iter().find(|name| !exists(name))?;
        Some((keys, format!("there is no agent `{unknown}`; describe it in an [agents.{unknown}] table")))
    })
}

fn check_flaw(name: &str, check: &Check, all: &BTreeMap<String, Check>) -> Option<(&'static str, String)> {
    if check.run.trim().is_empty() {
        return Some(("run", "needs a `run` command".into()));
    }
    if check.timeout.is_zero() {
        return Some(("timeout", "needs a timeout above zero".into()));
    }
    if let Err(cause) = Scope::new(&check.paths) {
        return Some(("paths", format!("has bad paths: {cause}")));
    }
    for (key, path) in [("reports", &check.reports), ("baseline", &check.baseline)] {
        let stays_inside = |path: &String| {
            Path::new(path).components().all(|part| matches!(part, Component::Normal(_) | Component::CurDir))
        };
        if !path.iter().all(stays_inside) {
            return Some((key, format!("needs a `{key}` inside the repository, relative to its root")));
        }
    }
    let Some(reports) = &check.reports else {
        return check
            .baseline
            .as_ref()
            .map(|_| ("baseline", "has a `baseline` but no `reports` to compare it with".into()));
    };
    let takes_turns_with =
        |other: &Check| check.first != other.first || (check.group.is_some() && check.group == other.group);
    let (rival, _) = all.iter().find(|&(other_name, other)| {
        other_name != name
            && !takes_turns_with(other)
            && other.reports.as_ref().is_some_and(|theirs| Path::new(theirs).starts_with(reports))
    })?;
    Some((
        "reports",
        format!("would read the reports of `{rival}`; give each its own path, or put them in one `group`"),
    ))
}

/// Returns the key of `[cluster]` that is wrong, and how.
fn cluster_error(cluster: &crate::model::Cluster) -> Option<(&'static str, &'static str)> {
    if cluster.temporal.is_empty() {
        Some(("temporal", "must be the server's address, such as \"127.0.0.1:7233\""))
    } else if cluster.remote.is_empty() {
        Some(("remote", "must be a git remote that the workers can reach too"))
    } else if cluster.heartbeat_timeout < std::time::Duration::from_secs(1) {
        Some(("heartbeat_timeout", "must be a second or more"))
    } else if cluster.snapshot_interval.is_zero() {
        Some(("snapshot_interval", "must be above zero"))
    } else {
        None
    }
}
