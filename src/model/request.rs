//! What the engine asks of a job.

use std::collections::BTreeSet;
use std::path::PathBuf;
use std::sync::Arc;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::{CheckResult, Rejection};
use crate::model::plan::{PlanOutline, Task, TaskId};
use crate::model::{Check, CommitId, Finding, Usage};

/// What an attempt left in its worktree. The task's change is `commit` minus `base`, less `omitted`.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Work {
    #[serde(rename = "ref")]
    pub reference: String,
    pub commit: CommitId,
    pub base: CommitId,
    /// Paths that are saved but never land.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub omitted: Vec<String>,
    /// Paths that may still hold conflict markers.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub unresolved: Vec<String>,
    /// Commands that have yet to write anew the files whose conflicts were set aside.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub regenerate: Vec<String>,
}

impl Work {
    pub fn new(reference: String, commit: CommitId, base: CommitId) -> Self {
        Self { reference, commit, base, omitted: Vec::new(), unresolved: Vec::new(), regenerate: Vec::new() }
    }

    /// How the last part of its ref begins, when a user made it.
    pub const BY_HAND: &str = "by-hand-";

    pub fn is_by_hand(&self) -> bool {
        self.reference.rsplit('/').next().is_some_and(|name| name.starts_with(Self::BY_HAND))
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema, strum::Display)]
#[serde(rename_all = "lowercase")]
#[strum(serialize_all = "lowercase")]
pub enum Role {
    Implement,
    Repair,
    Resolve,
    Review,
    Plan,
    Judge,
}

impl Role {
    pub fn spends_an_attempt(self) -> bool {
        matches!(self, Self::Implement | Self::Repair | Self::Plan)
    }
}

/// An agent's conversation. It remembers absolute paths, so it goes on only in the same worktree.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Session {
    pub agent: String,
    pub id: String,
    pub worktree: PathBuf,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub usage: Option<Usage>,
}

/// One run of an agent, or of a task's command.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Assignment {
    /// Counts every assignment of the task, and names its ref and its log.
    pub number: u32,
    /// Counts only those that are spent.
    pub attempt: u32,
    pub role: Role,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub agent: Option<String>,
    /// In place of the agent's own.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub effort: Option<String>,
    /// It is the first to try an agent after an outage.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub probe: bool,
    pub base: CommitId,
    /// With a head start, the queued tasks whose work it finds on top of `base`.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub ahead: Vec<TaskId>,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct AttemptRequest {
    pub task: Arc<Task>,
    pub assignment: Assignment,
    /// Earlier work: to build on or, for a reviewer, to judge.
    pub work: Option<Work>,
    /// That of the tasks in the assignment's `ahead`.
    pub ahead: Vec<Work>,
    pub session: Option<Session>,
    /// The tip of each other repository that it may read.
    pub references: Vec<(Option<String>, CommitId)>,
    /// Paths outside the scope that the user has accepted.
    pub accepted_paths: Vec<String>,
    pub budget_usd: Option<f64>,
    pub briefing: Briefing,
}

impl AttemptRequest {
    /// All that it names in its own repository.
    pub fn commits(&self) -> impl Iterator<Item = &CommitId> {
        let works = self
            .work
            .iter()
            .chain(&self.ahead)
            .chain(&self.briefing.rejected)
            .flat_map(|work| [&work.base, &work.commit]);
        works.chain([&self.assignment.base])
    }
}

/// What the agent is told besides its task.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Briefing {
    pub prerequisites: Vec<PrerequisiteReport>,
    /// Tasks that landed after the earlier work began.
    pub landed_since: Vec<LandedTask>,
    pub setback: Option<Rejection>,
    /// The work that met that setback.
    pub rejected: Option<Work>,
    /// For a planner or a judge.
    pub frame: Option<PlanOutline>,
    /// The earlier work was built on code that did not land.
    pub recalled: bool,
    pub note: Option<String>,
    /// What the user has said to the task's agents.
    pub steers: Vec<String>,
    pub steers_delivered: usize,
    /// Each question that they asked, with its answer.
    pub answers: Vec<(String, String)>,
    pub last_message: String,
    pub checks: Vec<CheckResult>,
    pub findings: Vec<Finding>,
    pub concerns: Vec<String>,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct PrerequisiteReport {
    pub id: TaskId,
    pub title: String,
    pub message: String,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct LandedTask {
    pub task: Arc<Task>,
    pub commit: CommitId,
}

/// Makes one commit for each task, in order, on top of `onto`.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct MergeRequest {
    pub repo: Option<String>,
    pub onto: CommitId,
    pub changes: Vec<Change>,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Change {
    pub task: Arc<Task>,
    /// Absent for a read-only task, which lands only its mark.
    pub work: Option<Work>,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct CheckRequest {
    pub repo: Option<String>,
    /// Names the folder of the logs.
    pub label: String,
    /// The tasks whose work is being judged, in the order of their commits.
    pub candidates: Vec<Candidate>,
    pub revision: Revision,
    pub checks: Vec<PlannedCheck>,
    pub purpose: Purpose,
    /// Whether to use a new worktree, with no cache and no earlier pass.
    pub clean: bool,
}

/// One task's part in a check run.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Candidate {
    pub task: TaskId,
    /// The task's own commit, unless that is the whole revision.
    pub commit: Option<CommitId>,
    /// Whether a task that it needs comes before it in the same batch.
    pub builds_on_batch: bool,
    /// Why it had to change existing tests.
    pub reason: Option<String>,
    /// Paths whose change a person has accepted.
    pub accepted_paths: Vec<String>,
    pub earlier_failures: Vec<EarlierFailure>,
    /// Whether this is the repair of landed work, so that the tip's failures are the task's own.
    pub broke_the_tip: bool,
}

/// A check that an earlier form of a task's work failed.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct EarlierFailure {
    pub work: Work,
    pub result: CheckResult,
}

impl CheckRequest {
    pub fn tasks(&self) -> Vec<TaskId> {
        self.candidates.iter().map(|candidate| candidate.task.clone()).collect()
    }

    /// Every commit that the request names, apart from ancestors of the revision.
    pub fn commits(&self) -> impl Iterator<Item = &CommitId> {
        let (Revision::Commit(commit) | Revision::Work(Work { commit, .. })) = &self.revision;
        let earlier_failures = self.candidates.iter().flat_map(|candidate| &candidate.earlier_failures);
        let earlier_work = earlier_failures.map(|failure| &failure.work.commit);
        let last_passes = self.checks.iter().flat_map(|check| &check.last_pass);
        last_passes.chain(earlier_work).chain(self.purpose.tip()).chain([commit])
    }

    /// Whether tests that pass on the tip may be gone, though known failures leave the exit status no say.
    pub fn excuses_missing_tests(&self) -> bool {
        match &self.purpose {
            Purpose::Integration { has_changed_tests, .. } => *has_changed_tests,
            Purpose::Base | Purpose::Work { .. } => self.candidates.iter().all(|candidate| candidate.reason.is_some()),
        }
    }
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub enum Revision {
    Commit(CommitId),
    Work(Work),
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub enum Purpose {
    /// Learns what fails already.
    Base,
    /// Judges the candidates' work, which was built on `parent`.
    Work { parent: CommitId },
    /// The last word before the user's branch, now at the commit `branch`, is moved.
    Integration { branch: CommitId, has_changed_tests: bool },
}

impl Purpose {
    /// The commit whose failures may be tolerated.
    pub fn tip(&self) -> Option<&CommitId> {
        match self {
            Self::Base => None,
            Self::Work { parent: tip } | Self::Integration { branch: tip, .. } => Some(tip),
        }
    }
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct PlannedCheck {
    pub name: String,
    pub definition: Check,
    /// The task whose own check this is.
    pub owner: Option<TaskId>,
    /// Tests that fail on the tip already.
    pub known: BTreeSet<String>,
    pub last_pass: Option<CommitId>,
    /// Whether the tip is known to fail it, in a way that no report explains.
    pub red_on_tip: bool,
    /// Whether it has been seen to fail with a candidate's work in the tree.
    pub failed_earlier: bool,
}

impl PlannedCheck {
    pub fn new(name: String, definition: Check) -> Self {
        Self {
            name,
            definition,
            owner: None,
            known: BTreeSet::new(),
            last_pass: None,
            red_on_tip: false,
            failed_earlier: false,
        }
    }
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct LandRequest {
    pub repo: Option<String>,
    pub from: CommitId,
    pub to: CommitId,
    /// Each with its task.
    pub learnings: Vec<(TaskId, String)>,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct IntegrateRequest {
    pub parts: Vec<RepoBranch>,
    /// Those that have landed.
    pub tasks: Vec<Arc<Task>>,
    /// What their own reviews and gates noted, for the final review.
    pub findings: Vec<Finding>,
    pub concerns: Vec<String>,
}

/// The run's branch in one repository.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct RepoBranch {
    pub repo: Option<String>,
    /// The branch that the run started from, if it started from one.
    pub into: Option<String>,
    pub base: CommitId,
    /// `base` may hold the work of an earlier run.
    pub is_inherited: bool,
    pub tip: CommitId,
    pub checks: Vec<PlannedCheck>,
    /// Whether landed work has changed tests, with a reason.
    pub has_changed_tests: bool,
}
