//! Finds what is wrong with settings, and under which key.

use std::collections::BTreeMap;
use std::path::{Component, Path};
use std::time::Duration;

use super::files::SettingsFiles;
use crate::model::plan::Scope;
use crate::model::{Agent, Check, Cluster, MAX_COUNT, Problem, ProblemKind, Settings};
use crate::plugin::Plugins;
use crate::text::list;

/// Something that is wrong with the settings.
pub struct SettingsError {
    /// The path of TOML keys that leads to the wrong value.
    pub keys: Vec<String>,
    pub cause: String,
}

impl SettingsError {
    pub fn new(keys: &[&str], cause: impl ToString) -> Self {
        Self { keys: keys.iter().map(|key| (*key).to_owned()).collect(), cause: cause.to_string() }
    }
}

/// Returns the merged settings of the files, if they are valid.
pub fn parse(files: &SettingsFiles, plugins: &Plugins) -> Result<Settings, Problem> {
    let mut settings = files.merged()?;
    for (name, agent) in settings.agents.iter_mut().filter(|(_, agent)| agent.harness.is_empty()) {
        let is_plain_command = plugins.harness(name).is_none() && !agent.command.is_empty();
        agent.harness = if is_plain_command { "command".into() } else { name.clone() };
    }
    let error = if settings.prompts.is_empty() {
        validate_all(&settings, plugins).err()
    } else {
        Some(SettingsError::new(&["prompts"], "prompts are files in .laneway/prompts/, not settings"))
    };
    match error {
        Some(error) => Err(files.problem(&error)),
        None => Ok(settings),
    }
}

impl Settings {
    /// Validates settings that options or commands have changed since they were parsed, so errors have no line.
    pub fn validate(&self, plugins: &Plugins) -> Result<(), Problem> {
        validate_all(self, plugins).map_err(|error| Problem::new(ProblemKind::Settings, error.cause))
    }
}

/// Refuses relative paths in the user's own file, where they would name another file in each project.
pub fn require_absolute_paths(settings: &Settings) -> Result<(), SettingsError> {
    for (name, agent) in &settings.agents {
        require_absolute_program(&["agents", name, "program"], agent.program.as_ref())?;
        require_absolute_program(&["agents", name, "command"], agent.command.first())?;
        for (server_name, server) in &agent.mcp {
            require_absolute_program(&["agents", name, "mcp", server_name, "command"], server.command.first())?;
        }
    }
    for (name, pin) in &settings.plugins {
        require_absolute(&["plugins", name, "path"], &pin.path)?;
    }
    for (name, repo) in &settings.repos {
        require_absolute(&["repos", name, "path"], &repo.path)?;
    }
    if let Some(cluster) = &settings.cluster {
        let files = [("ca_file", &cluster.ca_file), ("cert_file", &cluster.cert_file), ("key_file", &cluster.key_file)];
        for (key, path) in files {
            if let Some(path) = path {
                require_absolute(&["cluster", key], path)?;
            }
        }
    }
    // `notify` runs in the checkout with no sandbox, so `./notify` would run a file of whichever project is at hand.
    if let Some(command) = &settings.notify
        && (command.starts_with("./") || command.starts_with("../"))
    {
        require_absolute(&["notify"], command)?;
    }
    Ok(())
}

/// A bare name is allowed too, since it is looked up on `PATH`.
fn require_absolute_program(keys: &[&str], program: Option<&String>) -> Result<(), SettingsError> {
    match program {
        Some(path) if path.contains('/') => require_absolute(keys, path),
        _ => Ok(()),
    }
}

fn require_absolute(keys: &[&str], path: &str) -> Result<(), SettingsError> {
    if Path::new(path).is_absolute() {
        return Ok(());
    }
    let cause = format!("`{path}` must be a full path that begins with `/`, since this file applies to every project");
    Err(SettingsError::new(keys, cause))
}

fn validate_all(settings: &Settings, plugins: &Plugins) -> Result<(), SettingsError> {
    validate_counts(settings)?;
    if let Err(cause) = Scope::new(&settings.regenerate.keys().collect::<Vec<_>>()) {
        return Err(SettingsError::new(&["regenerate"], cause));
    }
    validate_cluster(settings)?;
    if settings.review.whole_run && settings.reviewer.is_empty() {
        return Err(SettingsError::new(&["review", "final"], "a final review needs a `reviewer`"));
    }
    validate_escalation(settings)?;
    validate_budgets(settings)?;
    for (name, agent) in &settings.agents {
        if let Some((key, cause)) = agent_error(agent, plugins) {
            return Err(SettingsError::new(&["agents", name, key], format!("agent `{name}` {cause}")));
        }
    }
    validate_roles(settings, plugins)?;
    validate_repo(settings, None)?;
    for name in settings.repos.keys() {
        validate_repo(settings, Some(name))?;
    }
    Ok(())
}

fn validate_counts(settings: &Settings) -> Result<(), SettingsError> {
    let counts = [
        ("jobs", settings.jobs),
        ("check_jobs", settings.check_jobs),
        ("check_parallel", settings.check_parallel),
        ("attempts", settings.attempts as usize),
        ("max_rounds", settings.max_rounds.unwrap_or(1)),
    ];
    for (key, count) in counts {
        if !(1..=MAX_COUNT).contains(&count) {
            return Err(SettingsError::new(&[key], format!("`{key}` must be from 1 to {MAX_COUNT}")));
        }
    }
    Ok(())
}

fn validate_cluster(settings: &Settings) -> Result<(), SettingsError> {
    let Some(cluster) = &settings.cluster else { return Ok(()) };
    if let Some((key, cause)) = cluster_error(cluster) {
        return Err(SettingsError::new(&["cluster", key], format!("the cluster's `{key}` {cause}")));
    }
    for (name, repo) in &settings.repos {
        if repo.remote.is_none() {
            let cause = format!("in a cluster, the repository `{name}` needs a `remote` of its own");
            return Err(SettingsError::new(&["repos", name], cause));
        }
    }
    Ok(())
}

fn validate_escalation(settings: &Settings) -> Result<(), SettingsError> {
    let routing = &settings.routing;
    let says_when = routing.escalate_after.is_some_and(|after| after > 0);
    let says_how = !routing.escalate_to.is_empty() || routing.escalate_effort.is_some();
    if says_when != says_how {
        let cause = "escalation needs an `escalate_after` of 1 or more, and `escalate_to` or `escalate_effort`";
        return Err(SettingsError::new(&["routing"], cause));
    }
    Ok(())
}

fn validate_budgets(settings: &Settings) -> Result<(), SettingsError> {
    let budgets = [(vec!["budget"], settings.budget.of_run()), (vec!["budget", "task"], settings.budget.task)];
    for (mut keys, limits) in budgets {
        let verdicts = [
            ("usd", limits.usd.is_none_or(|usd| usd.is_finite() && usd > 0.0)),
            ("tokens", limits.tokens != Some(0)),
            ("time", limits.time.is_none_or(|time| !time.is_zero())),
        ];
        if let Some((key, _)) = verdicts.into_iter().find(|(_, is_positive)| !is_positive) {
            keys.push(key);
            return Err(SettingsError::new(&keys, "a budget must be above zero"));
        }
    }
    Ok(())
}

/// Checks that each agent that is given a role exists.
fn validate_roles(settings: &Settings, plugins: &Plugins) -> Result<(), SettingsError> {
    let routing = &settings.routing;
    let roles = [
        (vec!["agent"], &settings.agent),
        (vec!["reviewer"], &settings.reviewer),
        (vec!["planner"], &settings.planner),
        (vec!["routing", "s"], &routing.s),
        (vec!["routing", "m"], &routing.m),
        (vec!["routing", "l"], &routing.l),
        (vec!["routing", "escalate_to"], &routing.escalate_to),
    ];
    for (keys, names) in roles {
        for name in names {
            // A harness that has a usual program is an agent even without a table.
            let is_harness = plugins.harness(name).is_some_and(|(_, manifest)| manifest.program.is_some());
            if !settings.agents.contains_key(name) && !is_harness {
                let cause = format!("there is no agent `{name}`; describe it in an [agents.{name}] table");
                return Err(SettingsError::new(&keys, cause));
            }
        }
    }
    Ok(())
}

/// Validates the name, the worktree and the checks of one repository. The plan's own repository has no name.
fn validate_repo(settings: &Settings, name: Option<&String>) -> Result<(), SettingsError> {
    let mut prefix: Vec<&str> = Vec::new();
    if let Some(name) = name {
        prefix = vec!["repos", name.as_str()];
        if !is_plain_name(name) {
            let cause = format!("the repository `{name}` needs a name of letters, digits, `_` and `-`");
            return Err(SettingsError::new(&prefix, cause));
        }
    }
    let (checks, worktree) = settings.of_repo(name);
    let pattern_lists =
        [("copy", &worktree.copy), ("caches", &worktree.caches), ("setup_inputs", &worktree.setup_inputs)];
    for (key, patterns) in pattern_lists {
        if let Err(cause) = Scope::new(patterns) {
            prefix.extend(["worktree", key]);
            return Err(SettingsError::new(&prefix, cause));
        }
    }
    for (name, check) in checks {
        if let Some((key, cause)) = check_error(name, check, checks) {
            prefix.extend(["checks", name.as_str(), key]);
            return Err(SettingsError::new(&prefix, format!("check `{name}` {cause}")));
        }
    }
    Ok(())
}

fn is_plain_name(name: &str) -> bool {
    !name.is_empty() && name.chars().all(|c| c.is_ascii_alphanumeric() || matches!(c, '_' | '-'))
}

/// Returns the key of an agent's table that is wrong, and how.
fn agent_error(agent: &Agent, plugins: &Plugins) -> Option<(&'static str, String)> {
    let harness = &agent.harness;
    let Some((_, manifest)) = plugins.harness(harness) else {
        let harnesses = list(plugins.harnesses().map(|(plugin, _)| &plugin.manifest.name));
        return Some(("harness", format!("has the unknown harness `{harness}`; the harnesses are: {harnesses}")));
    };
    if agent.program_name(plugins).is_none() {
        Some(("command", "needs a `command`, such as [\"./my-agent\"]".into()))
    } else if agent.program.is_some() && !agent.command.is_empty() {
        Some(("program", "has both `program` and `command`; keep one".into()))
    } else if !agent.mcp.is_empty() && !manifest.mcp {
        Some(("mcp", format!("has MCP servers, which the harness `{harness}` cannot pass on; `acp` can")))
    } else if agent.mcp.iter().any(|(name, server)| !is_plain_name(name) || server.command.is_empty()) {
        Some(("mcp", "needs for each MCP server a `command`, and a name of letters, digits, `_` and `-`".into()))
    } else if agent.max_jobs == Some(0) {
        Some(("max_jobs", "needs a `max_jobs` of 1 or more".into()))
    } else if agent.timeout.is_zero() || agent.idle_timeout.is_some_and(|limit| limit.is_zero()) {
        Some(("timeout", "needs a timeout above zero".into()))
    } else {
        None
    }
}

/// Returns the key of a check's table that is wrong, and how.
fn check_error(name: &str, check: &Check, all: &BTreeMap<String, Check>) -> Option<(&'static str, String)> {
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
        if let Some(path) = path
            && !is_inside_repository(path)
        {
            return Some((key, format!("needs a `{key}` inside the repository, relative to its root")));
        }
    }
    if check.baseline.is_some() && check.reports.is_none() {
        return Some(("baseline", "has a `baseline` but no `reports` to compare it with".into()));
    }
    for (other_name, other) in all {
        if other_name != name && may_read_reports_of(check, other) {
            let hint = "give each its own path, or put them in one `group`";
            return Some(("reports", format!("would read the reports of `{other_name}`; {hint}")));
        }
    }
    None
}

fn is_inside_repository(path: &str) -> bool {
    Path::new(path).components().all(|part| matches!(part, Component::Normal(_) | Component::CurDir))
}

/// Returns whether `other` may write reports where `check` reads its own, while both are running.
fn may_read_reports_of(check: &Check, other: &Check) -> bool {
    let Some(own_reports) = &check.reports else { return false };
    let Some(other_reports) = &other.reports else { return false };
    let share_group = check.group.is_some() && check.group == other.group;
    let take_turns = check.first != other.first || share_group;
    !take_turns && Path::new(other_reports).starts_with(own_reports)
}

/// Returns the key of `[cluster]` that is wrong, and how.
fn cluster_error(cluster: &Cluster) -> Option<(&'static str, &'static str)> {
    if cluster.temporal.is_empty() {
        Some(("temporal", "must be the server's address, such as \"127.0.0.1:7233\""))
    } else if cluster.remote.is_empty() {
        Some(("remote", "must be a git remote that the workers can reach too"))
    } else if cluster.heartbeat_timeout < Duration::from_secs(1) {
        Some(("heartbeat_timeout", "must be a second or more"))
    } else if cluster.snapshot_interval.is_zero() {
        Some(("snapshot_interval", "must be above zero"))
    } else {
        None
    }
}
