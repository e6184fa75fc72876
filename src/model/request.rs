//! What the engine asks of a job.

use std::collections::BTreeSet;
use std::path::PathBuf;
use std::sync::Arc;

use serde::{Deserialize, Serialize};

use super::{CheckResult, Note, Rejection};
use crate::model::plan::{PlanOutline, Task, TaskId};
use crate::model::{Check, CommitId, Finding, Usage};

/// What an attempt left in its worktree. The task's change is `commit` minus `base`, less `omitted`.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Work {
    #[serde(rename = "ref")]
    pub reference: String,
    pub commit: CommitId,
    pub base: CommitId,
    #[serde(default)]
    pub author: Author,
    /// Paths that are saved but never land.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub omitted: Vec<String>,
    /// Paths that may still hold conflict markers.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub unresolved: Vec<String>,
    /// Commands that must still run, to regenerate lock files whose conflicts were not merged.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub regenerate: Vec<String>,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
pub enum Author {
    /// An agent, a task's command, or Laneway itself.
    #[default]
    Agent,
    /// The user, in the worktree that `checkout` gave them.
    User,
}

impl Work {
    pub fn new(reference: String, commit: CommitId, base: CommitId) -> Self {
        Self {
            reference,
            commit,
            base,
            author: Author::Agent,
            omitted: Vec::new(),
            unresolved: Vec::new(),
            regenerate: Vec::new(),
        }
    }

    pub fn is_by_hand(&self) -> bool {
        self.author == Author::User
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, strum::Display)]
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
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Session {
    pub agent: String,
    pub id: String,
    pub worktree: PathBuf,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub usage: Option<Usage>,
}

/// One run of an agent, or of a task's command.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Assignment {
    /// This number counts every assignment of the task, and names the assignment's ref and log.
    pub number: u32,
    /// This number counts only the assignments that spend an attempt.
    pub attempt: u32,
    pub role: Role,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub agent: Option<String>,
    /// An effort level that overrides the agent's own.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub effort: Option<String>,
    /// Whether this assignment is the first to try an agent after an outage.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub probe: bool,
    pub base: CommitId,
    /// With a head start, the queued tasks whose work the agent finds on top of `base`.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub ahead: Vec<TaskId>,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct AttemptRequest {
    pub task: Arc<Task>,
    pub assignment: Assignment,
    /// Earlier work: to build on or, for a reviewer, to judge.
    pub work: Option<Work>,
    /// The work of the tasks in the assignment's `ahead`.
    pub ahead: Vec<Work>,
    pub session: Option<Session>,
    /// The tip of each other repository that the agent may read.
    pub references: Vec<(Option<String>, CommitId)>,
    /// Paths outside the scope that the user has accepted.
    pub accepted_paths: Vec<String>,
    pub budget_usd: Option<f64>,
    /// The usage for which this agent has reported a cost earlier in the run. It sets the rate for estimates.
    pub priced_usage: Option<Usage>,
    pub briefing: Briefing,
}

impl AttemptRequest {
    /// Returns every commit that the request names in the task's own repository.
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
    /// Some of the run's other tasks, in the plan's order.
    #[serde(default)]
    pub other_tasks: Vec<OtherTask>,
    /// The tasks that landed after the earlier work began or, for the final review, all that landed.
    pub landed_since: Vec<LandedTask>,
    /// Why the task's last work was rejected. Prompt templates get this as `setback`.
    #[serde(rename = "setback")]
    pub rejection: Option<Rejection>,
    /// The work that was rejected.
    pub rejected: Option<Work>,
    /// The plan so far, for a planner or a judge.
    pub outline: Option<PlanOutline>,
    /// Whether the earlier work was built on code that did not land.
    pub recalled: bool,
    pub note: Option<String>,
    /// What the user has said to the task's agents.
    pub steers: Vec<String>,
    pub steers_delivered: usize,
    /// Each question that the task's agents asked, with its answer.
    pub answers: Vec<(String, String)>,
    pub last_message: String,
    pub checks: Vec<CheckResult>,
    pub findings: Vec<Finding>,
    pub concerns: Vec<Note>,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct OtherTask {
    pub id: TaskId,
    pub title: String,
    pub state: OtherTaskState,
}

#[derive(Clone, Copy, Debug, Serialize, Deserialize, strum::Display)]
pub enum OtherTaskState {
    #[strum(serialize = "to do")]
    ToDo,
    #[strum(serialize = "in progress")]
    InProgress,
    #[strum(serialize = "landed")]
    Landed,
    #[strum(serialize = "failed")]
    Failed,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct PrerequisiteReport {
    pub id: TaskId,
    pub title: String,
    pub outcome: PrerequisiteOutcome,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub enum PrerequisiteOutcome {
    Done { message: String },
    Superseded { by: Vec<TaskId> },
    Skipped,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct LandedTask {
    pub task: Arc<Task>,
    pub commit: CommitId,
}

/// Asks for one commit for each task, in order, on top of `onto`.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct MergeRequest {
    pub repo: Option<String>,
    pub onto: CommitId,
    pub changes: Vec<Change>,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Change {
    pub task: Arc<Task>,
    /// A read-only task has no work, and lands only its mark.
    pub work: Option<Work>,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct CheckRequest {
    pub repo: Option<String>,
    /// The name of the folder for the logs.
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
    pub reason: Option<TestsReason>,
    /// Paths whose change a person has accepted.
    pub accepted_paths: Vec<String>,
    pub earlier_failures: Vec<EarlierFailure>,
    /// Whether this is the repair of landed work, so that the tip's failures are the task's own.
    pub broke_the_tip: bool,
}

/// Why a task's work may change existing tests.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub enum TestsReason {
    /// The agent gave these words, or the user did when accepting the work.
    Given(String),
    EditedByUser,
    /// The task is a command of the user's own.
    Command,
    /// The work was imported, as by `sync` or `revert`.
    Imported,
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

    /// Returns every commit that the request names, apart from ancestors of the revision.
    pub fn commits(&self) -> impl Iterator<Item = &CommitId> {
        let (Revision::Commit(commit) | Revision::Work(Work { commit, .. })) = &self.revision;
        let earlier_failures = self.candidates.iter().flat_map(|candidate| &candidate.earlier_failures);
        let earlier_work = earlier_failures.map(|failure| &failure.work.commit);
        let last_passes = self.checks.iter().flat_map(|check| &check.last_pass);
        last_passes.chain(earlier_work).chain(self.purpose.tip()).chain([commit])
    }

    /// Whether a check with known failures may lack tests that pass on the tip.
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
    /// The checks show what fails before any task has landed.
    Base,
    /// The checks judge the candidates' work, which was built on `parent`.
    Work { parent: CommitId },
    /// The checks run once more before the user's branch, now at the commit `branch`, is moved.
    Integration { branch: CommitId, has_changed_tests: bool },
}

impl Purpose {
    /// Returns the commit whose failures may be tolerated.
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
    /// Whether the tip is known to fail this check, in a way that no report explains.
    pub red_on_tip: bool,
    /// Whether this check has been seen to fail with a candidate's work in the tree.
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
    /// Each learning, with the task that reported it.
    pub learnings: Vec<(TaskId, String)>,
}
