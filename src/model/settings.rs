//! The keys of `laneway.toml`. A run pins these when it starts.

use std::collections::BTreeMap;
use std::time::Duration;

use schemars::JsonSchema;
use serde::{Deserialize, Deserializer, Serialize};

use super::Cluster;
use crate::model::plan::{Task, TaskKind};
use crate::model::{Enforcement, Finding, Limits, Priority, Size};

/// The most that `jobs`, `max_rounds` and the other counts may be.
pub const MAX_COUNT: usize = 256;

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct Settings {
    /// Agents at once.
    #[schemars(range(min = 1, max = 256))]
    pub jobs: usize,
    /// Candidates checked at once.
    #[schemars(range(min = 1, max = 256))]
    pub check_jobs: usize,
    /// One candidate's checks at once.
    #[schemars(range(min = 1, max = 256))]
    pub check_parallel: usize,
    /// Agent runs that a task may use: the first, and repairs.
    #[schemars(range(min = 1, max = 256))]
    pub attempts: u32,
    pub on_failure: FailurePolicy,
    pub enforcement: Enforcement,
    pub fresh_check: bool,
    /// Start dependents while their prerequisites are being checked.
    pub head_start: bool,
    pub wait_on_outage: bool,
    pub notify: Option<String>,
    #[serde(deserialize_with = "one_or_many")]
    #[schemars(with = "Names")]
    pub agent: Vec<String>,
    #[serde(deserialize_with = "one_or_many")]
    #[schemars(with = "Names")]
    pub reviewer: Vec<String>,
    #[serde(deserialize_with = "one_or_many")]
    #[schemars(with = "Names")]
    pub planner: Vec<String>,
    pub replan: Replan,
    /// How often one run may ask its planner to replan.
    pub max_replans: usize,
    /// How often `run --until` may plan.
    pub max_rounds: Option<usize>,
    /// Where `integrate --pr` opens its request, if the remote's address does not say.
    pub forge: Option<Forge>,
    pub review: Review,
    pub routing: Routing,
    pub budget: Budget,
    pub agents: BTreeMap<String, Agent>,
    pub checks: BTreeMap<String, Check>,
    pub worktree: Worktree,
    pub sandbox: Sandbox,
    pub repos: BTreeMap<String, Repository>,
    pub cluster: Option<Cluster>,
    /// The project's own templates by name, as read from their files.
    #[schemars(skip)]
    pub prompts: BTreeMap<String, String>,
    pub plugins: BTreeMap<String, Pin>,
    /// For a pattern of lock files, the command that writes them anew after a conflict.
    pub regenerate: BTreeMap<String, String>,
}

impl Default for Settings {
    fn default() -> Self {
        Self {
            jobs: 4,
            check_jobs: 2,
            check_parallel: 3,
            attempts: 3,
            on_failure: FailurePolicy::Block,
            enforcement: Enforcement::Strict,
            fresh_check: true,
            head_start: true,
            wait_on_outage: true,
            notify: None,
            agent: Vec::new(),
            reviewer: Vec::new(),
            planner: Vec::new(),
            replan: Replan::Off,
            max_replans: 5,
            max_rounds: None,
            forge: None,
            review: Review::default(),
            repos: BTreeMap::new(),
            cluster: None,
            prompts: BTreeMap::new(),
            routing: Routing::default(),
            budget: Budget::default(),
            agents: BTreeMap::new(),
            checks: BTreeMap::new(),
            worktree: Worktree::default(),
            sandbox: Sandbox::default(),
            plugins: BTreeMap::new(),
            regenerate: BTreeMap::new(),
        }
    }
}

impl Settings {
    /// Returns the top-level keys whose values differ.
    pub fn differences(&self, other: &Self) -> Vec<String> {
        let to_map = |settings: &Self| match serde_json::to_value(settings) {
            Ok(serde_json::Value::Object(map)) => map,
            _ => serde_json::Map::new(),
        };
        let theirs = to_map(other);
        let mut keys = Vec::new();
        for (key, value) in to_map(self) {
            if theirs.get(&key) != Some(&value) {
                keys.push(key);
            }
        }
        keys
    }

    /// Returns the agents for a task's first attempt, in order of preference.
    pub fn agents_for<'a>(&'a self, task: &'a Task) -> &'a [String] {
        let by_size = match task.size {
            Size::S => &self.routing.s,
            Size::M => &self.routing.m,
            Size::L => &self.routing.l,
        };
        let choices: [&[String]; 2] = match &task.kind {
            TaskKind::FinalReview => [&self.reviewer, &[]],
            TaskKind::Judge => [&self.reviewer, &self.planner],
            kind if kind.is_advisory() => [task.agent.as_slice(), &self.planner],
            _ => [task.agent.as_slice(), by_size],
        };
        choices.into_iter().find(|names| !names.is_empty()).unwrap_or(&self.agent)
    }

    /// Returns the checks of all repositories. Those of another repository are named `REPO/NAME`.
    pub fn all_checks(&self) -> impl Iterator<Item = (String, &Check)> {
        let others = self
            .repos
            .iter()
            .flat_map(|(repo, other)| other.checks.iter().map(move |(name, check)| (format!("{repo}/{name}"), check)));
        self.checks.iter().map(|(name, check)| (name.clone(), check)).chain(others)
    }

    /// Returns the checks and the worktree settings of the named repository, or else of the plan's own.
    pub fn of_repo(&self, name: Option<&String>) -> (&BTreeMap<String, Check>, &Worktree) {
        match name.and_then(|name| self.repos.get(name)) {
            Some(other) => (&other.checks, &other.worktree),
            None => (&self.checks, &self.worktree),
        }
    }

    /// Returns the checks of the named repository, or else of the plan's own.
    pub fn checks_of(&self, name: Option<&String>) -> &BTreeMap<String, Check> {
        let (checks, _) = self.of_repo(name);
        checks
    }

    /// Returns the worktree settings of the named repository, or else of the plan's own.
    pub fn worktree_of(&self, name: Option<&String>) -> &Worktree {
        let (_, worktree) = self.of_repo(name);
        worktree
    }
}

/// What the planner may do when a task fails for good, or an agent reports more to do.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
pub enum Replan {
    Off,
    Suggest,
    Apply,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
pub enum Forge {
    GitHub,
    GitLab,
}

/// Another repository that tasks may work in.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields, expecting = "a [repos.NAME] table with a `path` key")]
pub struct Repository {
    /// Relative to the root of the plan's repository.
    pub path: String,
    /// The branch or commit to start from. The default is its `HEAD`.
    pub base: Option<String>,
    /// In a cluster, the git remote through which its code travels.
    pub remote: Option<String>,
    #[serde(default)]
    pub checks: BTreeMap<String, Check>,
    #[serde(default)]
    pub worktree: Worktree,
}

/// An MCP server on stdio.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct McpServer {
    /// The program and its arguments.
    pub command: Vec<String>,
    // A run pins only the names, since the values may be secret. A job reads the values from the settings file.
    #[serde(default)]
    #[schemars(with = "BTreeMap<String, String>")]
    pub env: BTreeMap<String, Option<String>>,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct Routing {
    #[serde(deserialize_with = "one_or_many")]
    #[schemars(with = "Names")]
    pub s: Vec<String>,
    #[serde(deserialize_with = "one_or_many")]
    #[schemars(with = "Names")]
    pub m: Vec<String>,
    #[serde(deserialize_with = "one_or_many")]
    #[schemars(with = "Names")]
    pub l: Vec<String>,
    /// The number of failed attempts after which the next two apply.
    pub escalate_after: Option<u32>,
    #[serde(deserialize_with = "one_or_many")]
    #[schemars(with = "Names")]
    pub escalate_to: Vec<String>,
    pub escalate_effort: Option<String>,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct Budget {
    pub usd: Option<f64>,
    pub tokens: Option<u64>,
    #[serde(with = "humantime_serde")]
    #[schemars(with = "Option<String>")]
    pub time: Option<Duration>,
    pub task: Limits,
}

impl Budget {
    pub fn of_run(&self) -> Limits {
        Limits { usd: self.usd, tokens: self.tokens, time: self.time }
    }

    pub fn limits_time(&self) -> bool {
        self.time.is_some() || self.task.time.is_some()
    }

    /// Returns this budget, with each limit that is given in place of its own.
    pub fn with(&self, run: Limits, task: Limits) -> Self {
        let Limits { usd, tokens, time } = run.or(self.of_run());
        Self { usd, tokens, time, task: task.or(self.task) }
    }
}

/// What the rest of the run does when a task has failed for good.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
pub enum FailurePolicy {
    /// Only its dependents stop.
    Block,
    /// Tasks that have begun go on, and no other begins.
    Finish,
    Stop,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct Review {
    /// The least severe finding that sends work back.
    pub threshold: Priority,
    #[serde(rename = "final")]
    pub whole_run: bool,
}

impl Review {
    /// Whether the finding is severe enough to send work back.
    pub fn objects_to(&self, finding: &Finding) -> bool {
        finding.severity <= self.threshold
    }
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields, expecting = "an [agents.NAME] table")]
pub struct Agent {
    pub harness: String,
    pub model: Option<String>,
    pub effort: Option<String>,
    pub program: Option<String>,
    /// The program and its first arguments.
    pub command: Vec<String>,
    pub args: Vec<String>,
    /// Put at the top of every prompt that this agent gets.
    pub instructions: Option<String>,
    pub mcp: BTreeMap<String, McpServer>,
    /// In a cluster, the task queue for its jobs.
    pub queue: Option<String>,
    pub max_jobs: Option<usize>,
    #[serde(with = "humantime_serde")]
    #[schemars(with = "Option<String>")]
    pub timeout: Duration,
    #[serde(with = "humantime_serde")]
    #[schemars(with = "Option<String>")]
    pub idle_timeout: Option<Duration>,
}

impl Default for Agent {
    fn default() -> Self {
        Self {
            harness: String::new(),
            model: None,
            effort: None,
            program: None,
            command: Vec::new(),
            args: Vec::new(),
            instructions: None,
            mcp: BTreeMap::new(),
            queue: None,
            max_jobs: None,
            timeout: Duration::from_mins(60),
            idle_timeout: None,
        }
    }
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields, expecting = "a [checks.NAME] table with a `run` key")]
#[schemars(extend("required" = ["run"]))]
pub struct Check {
    pub run: String,
    pub first: bool,
    pub group: Option<String>,
    pub retries: u8,
    #[serde(with = "humantime_serde")]
    #[schemars(with = "Option<String>")]
    pub timeout: Duration,
    pub paths: Vec<String>,
    /// The file or folder where the command writes JUnit or TAP reports.
    pub reports: Option<String>,
    /// A file of test names whose failure is tolerated.
    pub baseline: Option<String>,
    /// In a cluster, the task queue that it runs on.
    pub queue: Option<String>,
}

impl Default for Check {
    fn default() -> Self {
        Self {
            run: String::new(),
            first: false,
            group: None,
            retries: 1,
            timeout: Duration::from_mins(30),
            paths: Vec::new(),
            reports: None,
            baseline: None,
            queue: None,
        }
    }
}

impl Check {
    pub fn running(command: impl Into<String>) -> Self {
        Self { run: command.into(), ..Self::default() }
    }
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct Worktree {
    pub setup: Option<String>,
    /// Patterns of the files whose change calls for `setup` again. Empty means the usual manifests and lock files.
    pub setup_inputs: Vec<String>,
    #[serde(with = "humantime_serde")]
    #[schemars(with = "Option<String>")]
    pub setup_timeout: Duration,
    pub copy: Vec<String>,
    /// Patterns of ignored folders that stay between checks, besides those that hold a `CACHEDIR.TAG`.
    pub caches: Vec<String>,
    pub min_free_mb: u64,
}

impl Default for Worktree {
    fn default() -> Self {
        Self {
            setup: None,
            setup_inputs: Vec::new(),
            setup_timeout: Duration::from_mins(30),
            copy: Vec::new(),
            caches: Vec::new(),
            min_free_mb: 500,
        }
    }
}

/// What agents, checks and set-up may reach. A path is absolute, or begins with `~` or a variable.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct Sandbox {
    pub enabled: bool,
    /// Paths that commands may write, with all that they hold, and sockets that they may connect to.
    pub write: Vec<String>,
    /// Paths that commands may read, although they are hidden by default.
    pub read: Vec<String>,
    /// More paths that commands may not read.
    pub hide: Vec<String>,
    /// Variables that commands keep, although they are removed by default.
    pub env: Vec<String>,
}

impl Default for Sandbox {
    fn default() -> Self {
        Self { enabled: true, write: Vec::new(), read: Vec::new(), hide: Vec::new(), env: Vec::new() }
    }
}

#[derive(Deserialize, JsonSchema)]
#[serde(untagged, expecting = "expected a name, or a list of names")]
enum Names {
    One(String),
    Many(Vec<String>),
}

fn one_or_many<'de, D: Deserializer<'de>>(deserializer: D) -> Result<Vec<String>, D::Error> {
    Ok(match Names::deserialize(deserializer)? {
        Names::One(name) => vec![name],
        Names::Many(names) => names,
    })
}

/// A plugin file, and the digest that it must have.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Pin {
    /// Relative to the repository's root.
    pub path: String,
    pub sha256: String,
}
