//! The records of what a run pins when it starts.

use std::collections::BTreeMap;
use std::path::PathBuf;
use std::sync::Arc;

use super::convert::{Record, default_from_model, record};
use super::plan::{Attachment, Task};
use super::settings::{Limits, Settings};
use crate::model::plan::TaskId;
use crate::model::{self, CommitId};

record! {
    pub struct RunSpec for model::RunSpec {
        id: String,
        #[serde(default)]
        kind: RunKind,
        base: CommitId,
        base_branch: Option<String>,
        #[serde(default)]
        repos: BTreeMap<String, RepoSpec>,
        #[serde(default)]
        includes: Vec<String>,
        #[serde(default)]
        attachments: Vec<Attachment>,
        goal: Option<String>,
        tasks: Vec<Arc<Task>>,
        done: Vec<TaskId>,
        context: Arc<BTreeMap<String, String>>,
        settings: Arc<Settings>,
        written: Settings,
        options: RunOptions,
    }

    #[serde(rename_all = "camelCase")]
    pub enum RunKind for model::RunKind {
        Work,
        Drafting,
    }

    pub struct RepoSpec for model::RepoSpec {
        path: PathBuf,
        base: CommitId,
        base_branch: Option<String>,
    }

    #[serde(default)]
    pub struct RunOptions for model::RunOptions {
        jobs: Option<usize>,
        agent: Option<String>,
        model: Option<String>,
        checks: Vec<String>,
        plan_checks: BTreeMap<String, String>,
        plan_repos: BTreeMap<String, String>,
        until: Option<String>,
        max_rounds: Option<usize>,
        budget: Limits,
        integrate: bool,
        unverified: bool,
    }
}

default_from_model!(RunKind, RunOptions);
