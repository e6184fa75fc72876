//! The requests and results of the two jobs that bring a run into the user's branch: the final checks, and the move.

use std::sync::Arc;

use serde::{Deserialize, Serialize};

use super::plan::{Task, TaskId};
use super::{Arrival, CheckResult, CommitId, Note, PlannedCheck, Work};

/// The id of a task that merges the user's branch into a run begins with this word.
pub const SYNC_STEM: &str = "sync";

/// Returns whether a merge is of the user's branch. A merge of another run is named by that run's dated id.
pub fn is_sync_id(merge_task: &str) -> bool {
    merge_task.starts_with(SYNC_STEM)
}

/// Where a run's work is to go.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
pub enum Destination {
    /// The branch that the run started from.
    #[default]
    Branch,
    /// The run's branch is only verified, and then pushed as it is.
    PullRequest,
}

#[derive(Clone, Debug)]
pub struct IntegrateRequest {
    pub destination: Destination,
    pub branches: Vec<RepoBranch>,
    /// The tasks that have landed.
    pub tasks: Vec<Arc<Task>>,
    /// The tasks that landed in the runs that this one includes. The runner fills these in from the journal.
    pub included_tasks: Vec<Arc<Task>>,
    /// The tasks that have been reverted since the last integration, and have not landed again.
    pub reverted: Vec<Arc<Task>>,
}

/// The run's branch in one repository.
#[derive(Clone, Debug)]
pub struct RepoBranch {
    pub repo: Option<String>,
    /// The branch that the run started from, if it started from one.
    pub into: Option<String>,
    pub base: CommitId,
    /// Whether `base` may hold the work of an earlier run.
    pub is_inherited: bool,
    /// The runs whose commits are the branch's own work: this one, and those that it includes.
    pub runs: Vec<String>,
    pub tip: CommitId,
    /// The tips that those runs had at each of their integrations. The engine knows only those of its own run.
    pub integrated_tips: Vec<CommitId>,
    pub checks: Vec<PlannedCheck>,
    /// Whether landed work has changed tests, with a reason.
    pub has_changed_tests: bool,
    /// The id for a task that merges the user's new commits, should one be needed.
    pub sync_id: TaskId,
}

/// A move of one of the user's branches that has passed the final checks.
#[derive(Clone, Debug, PartialEq)]
pub struct BranchMove {
    pub repo: Option<String>,
    /// A full ref, or `HEAD`.
    pub branch: String,
    pub from: CommitId,
    pub to: CommitId,
    pub results: Vec<CheckResult>,
}

/// What came of the final checks.
#[derive(Clone, Debug)]
pub enum FinalChecks {
    Passed(Vec<BranchMove>),
    Conflict { repo: Option<String>, branch: String, paths: Vec<String> },
    Failed { repo: Option<String>, failures: Vec<CheckResult>, culprit: Culprit },
}

/// What made the final checks fail.
#[derive(Clone, Debug)]
pub enum Culprit {
    /// The first commit on the run's branch that fails the final checks.
    Commit(CommitId),
    /// Each side passes alone. The change brings the user's new commits into the run.
    Merge(ImportedChange),
    /// The final checks fail without the run's work too.
    Branch { is_merged: bool },
}

/// A task whose work exists already: a base that has moved, another run, or the undoing of landed tasks.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct ImportedChange {
    pub task: Arc<Task>,
    pub work: Work,
    /// The paths that it changes, which no gate holds against it.
    pub paths: Vec<String>,
}

#[derive(Clone, Debug, PartialEq)]
pub struct Integrated {
    pub into: String,
    pub commit: CommitId,
    /// Where the work went in the repositories other than the plan's.
    pub others: Vec<Arrival>,
    /// How many of the landed tasks the branch now has.
    pub tasks: usize,
    pub notes: Vec<Note>,
}
