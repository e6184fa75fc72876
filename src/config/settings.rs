//! The keys of `laneway.toml`. A run pins these when it starts.

use std::collections::BTreeMap;
use std::time::Duration;

use serde::{Deserialize, Deserializer, Serialize};

use crate::protocol::{Enforcement, Priority};

const MINUTE: Duration = Duration::from_secs(60);

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Settings {
    pub jobs: usize,
    pub check_jobs: usize,
    pub check_parallel: usize,
    pub attempts: u32,
    pub on_failure: FailurePolicy,
    pub enforcement: Enforcement,
    pub fresh_check: bool,
    pub notify: Option<String>,
    #[serde(deserialize_with = "one_or_many")]
    pub agent: Vec<String>,
    #[serde(deserialize_with = "one_or_many")]
    pub reviewer: Vec<String>,
    pub review: Review,
    pub agents: BTreeMap<String, Agent>,
    pub checks: BTreeMap<String, Check>,
    pub worktree: Worktree,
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
            notify: None,
            agent: Vec::new(),
            reviewer: Vec::new(),
            review: Review::default(),
            agents: BTreeMap::new(),
            checks: BTreeMap::new(),
            worktree: Worktree::default(),
            regenerate: BTreeMap::new(),
        }
    }
}

/// What the rest of the run does when a task has failed for good.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum FailurePolicy {
    /// Only its dependents stop.
    Block,
    /// Tasks that have begun go on, and no other begins.
    Finish,
    Stop,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Review {
    /// The least severe finding that sends work back.
    pub threshold: Priority,
    #[serde(rename = "final")]
    pub whole_run: bool,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Agent {
    pub harness: String,
    pub model: Option<String>,
    pub effort: Option<String>,
    pub program: Option<String>,
    /// The program and its first arguments.
    pub command: Vec<String>,
    pub args: Vec<String>,
    #[serde(with = "humantime_serde")]
    pub timeout: Duration,
    #[serde(with = "humantime_serde")]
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
            timeout: 60 * MINUTE,
            idle_timeout: None,
        }
    }
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Check {
    pub run: String,
    pub first: bool,
    pub group: Option<String>,
    pub retries: u8,
    #[serde(with = "humantime_serde")]
    pub timeout: Duration,
    pub paths: Vec<String>,
    /// The file or folder where the command writes JUnit or TAP reports.
    pub reports: Option<String>,
    /// A file of test names whose failure is tolerated.
    pub baseline: Option<String>,
}

impl Default for Check {
    fn default() -> Self {
        Self {
            run: String::new(),
            first: false,
            group: None,
            retries: 1,
            timeout: 30 * MINUTE,
            paths: Vec::new(),
            reports: None,
            baseline: None,
        }
    }
}

impl Check {
    pub fn running(command: impl Into<String>) -> Self {
        Self { run: command.into(), ..Self::default() }
    }
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Worktree {
    pub setup: Option<String>,
    /// Patterns of the files whose change calls for `setup` again. Empty means the usual manifests and lock files.
    pub setup_inputs: Vec<String>,
    #[serde(with = "humantime_serde")]
    pub setup_timeout: Duration,
    pub copy: Vec<String>,
    pub min_free_mb: u64,
}

impl Default for Worktree {
    fn default() -> Self {
        Self { setup: None, setup_inputs: Vec::new(), setup_timeout: 30 * MINUTE, copy: Vec::new(), min_free_mb: 500 }
    }
}

fn one_or_many<'de, D: Deserializer<'de>>(deserializer: D) -> Result<Vec<String>, D::Error> {
    #[derive(Deserialize)]
    #[serde(untagged, expecting = "expected a name, or a list of names")]
    enum Names {
        One(String),
        Many(Vec<String>),
    }
    Ok(match Names::deserialize(deserializer)? {
        Names::One(name) => vec![name],
        Names::Many(names) => names,
    })
}
