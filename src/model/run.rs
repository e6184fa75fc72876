//! What a run is given when it starts.

use std::collections::BTreeMap;
use std::path::PathBuf;
use std::sync::Arc;

use serde::{Deserialize, Serialize};
use serde_with::skip_serializing_none;

use super::plan::{Attachment, Task, TaskId};
use super::{CommitId, Limits, Settings};

/// What a run pins when it starts.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct RunSpec {
    pub id: String,
    pub kind: RunKind,
    pub base: CommitId,
    /// The full ref of the branch that the run started from, unless that was a bare commit.
    pub base_branch: Option<String>,
    /// The other repositories, by name.
    pub repos: BTreeMap<String, RepoSpec>,
    /// Earlier runs whose work its branch holds.
    pub includes: Vec<String>,
    /// For every task, those that are added later too.
    pub attachments: Vec<Attachment>,
    pub goal: Option<String>,
    pub tasks: Vec<Arc<Task>>,
    /// Tasks of the plan that were done already, which an added task may name.
    pub done: Vec<TaskId>,
    /// The text of the tasks' context files, by path.
    pub context: Arc<BTreeMap<String, String>>,
    pub settings: Arc<Settings>,
    /// The two halves of `settings`, kept so that a reload can tell which options still apply.
    pub written: Settings,
    pub options: RunOptions,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
pub enum RunKind {
    #[default]
    Work,
    /// The run only gives `laneway plan` its planner. It has no branch, and is in no list of runs.
    Drafting,
}

/// A repository other than the plan's, as a run found it.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct RepoSpec {
    /// Relative to the root of the plan's repository.
    pub path: PathBuf,
    pub base: CommitId,
    pub base_branch: Option<String>,
}

/// What a run was asked for, over and above the settings file.
#[skip_serializing_none]
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct RunOptions {
    pub jobs: Option<usize>,
    pub agent: Option<String>,
    pub model: Option<String>,
    pub checks: Vec<String>,
    /// The plan's own checks, for a project that has none.
    pub plan_checks: std::collections::BTreeMap<String, String>,
    /// The plan's own repositories, for names that the settings lack.
    pub plan_repos: std::collections::BTreeMap<String, String>,
    pub until: Option<String>,
    pub max_rounds: Option<usize>,
    pub budget: Limits,
    pub integrate: bool,
    pub unverified: bool,
}

pub fn branch_of(run: &str) -> String {
    format!("laneway/{run}")
}

pub fn branch_ref(run: &str) -> String {
    format!("refs/heads/{}", branch_of(run))
}
