//! What a run knows of one task.

use std::collections::BTreeSet;
use std::sync::Arc;

use super::HOME;
use crate::engine::CheckRunId;
use crate::engine::budget::Spend;
use crate::model::plan::{Claim, Draft, Task, TaskId, TaskKind};
use crate::model::{
    Assignment, Cause, CheckResult, CommitId, EarlierFailure, Finding, Note, Rejection, Session, TestsReason, Usage,
    Work,
};

#[derive(Clone, Debug, PartialEq)]
pub struct TaskState {
    pub task: Arc<Task>,
    /// The position, among the run's queues, of the repository that the task works in.
    pub repo: usize,
    pub phase: Phase,
    pub attempts: Attempts,
    pub output: Output,
    pub verdicts: Verdicts,
    pub conversation: Conversation,
    pub commits: Commits,
    pub head_start: HeadStart,
    pub warnings: Vec<Note>,
    pub(in crate::engine) claim: Claim,
    /// How many of its prerequisites are not yet met.
    pub(in crate::engine) unmet: usize,
    /// Tasks in one phase are served in this order.
    pub(in crate::engine) queue_order: u64,
}

#[derive(Clone, Debug, PartialEq, strum::EnumDiscriminants)]
#[strum_discriminants(name(PhaseKind), derive(Hash, strum::Display), strum(serialize_all = "lowercase"))]
pub enum Phase {
    /// A prerequisite has yet to land.
    Unready,
    /// The task may not start until a person has approved its text.
    Unapproved,
    Ready,
    Working,
    /// The task waits for the user's answer, and holds no slot.
    Asking {
        question: String,
    },
    /// The task's own tree is being checked, ahead of its review.
    Checking,
    AwaitingReview,
    Reviewing,
    Queued,
    /// The task waits for its turn to resolve a conflict.
    Conflicted,
    /// The task waits, unblamed, for a green tip.
    Waiting {
        cause: Cause,
    },
    Landed,
    Failed {
        cause: Cause,
    },
    Blocked {
        by: TaskId,
    },
    Skipped {
        moved_to: Option<String>,
    },
    /// A planner, a judge or a final reviewer has given its advice.
    Advised,
}

impl Phase {
    pub fn kind(&self) -> PhaseKind {
        self.into()
    }

    /// Whether the task has yet to be given a slot.
    pub fn is_pending(&self) -> bool {
        matches!(self, Self::Unready | Self::Unapproved | Self::Ready)
    }

    /// Whether the task's dependents may start.
    pub fn is_met(&self) -> bool {
        matches!(self, Self::Landed | Self::Skipped { .. } | Self::Advised)
    }

    /// Whether the task keeps its dependents from ever starting.
    pub fn blocks(&self) -> bool {
        matches!(self, Self::Failed { .. } | Self::Blocked { .. })
    }

    pub fn is_final(&self) -> bool {
        self.is_met() || self.blocks()
    }
}

/// The runs of a task's agents, and what they have cost.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Attempts {
    pub running: Option<Running>,
    /// Counts every assignment, reviews and resolutions included.
    pub started: u32,
    /// Counts the assignments that use up an attempt.
    pub spent: u32,
    /// The attempts spent before the last `retry`, which no longer count against the limit.
    pub spent_before_retry: u32,
    pub failed_resolutions: u32,
    /// Outages in a row that came after the agent had begun to work, and named no time for their end.
    pub costly_outages: u32,
    pub last_agent: Option<String>,
    pub last_worker: Option<String>,
    /// The total of the assignments that have ended.
    pub usage: Option<Usage>,
    /// Whether an agent has worked on the task and reported no usage.
    pub(in crate::engine) has_unreported_usage: bool,
    pub(in crate::engine) spend: Spend,
}

#[derive(Clone, Debug, PartialEq)]
pub struct Running {
    pub assignment: Assignment,
    pub usage: Option<Usage>,
}

impl Attempts {
    pub fn since_retry(&self) -> u32 {
        self.spent - self.spent_before_retry
    }

    pub fn running_usage(&self) -> Option<Usage> {
        self.running.as_ref()?.usage
    }

    pub fn total_usage(&self) -> Option<Usage> {
        let total = self.usage.into_iter().chain(self.running_usage()).reduce(|earlier, more| earlier + more)?;
        Some(Usage { partial: self.has_unreported_usage, ..total })
    }
}

/// What a task's agents have produced.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Output {
    pub work: Option<Work>,
    /// The tip when `work` was begun.
    pub begun_on: Option<CommitId>,
    pub merging: Merging,
    pub session: Option<Session>,
    pub message: String,
    /// The reason that was given for changing existing tests.
    pub tests_changed: Option<String>,
    pub learnings: Vec<String>,
    pub follow_ups: Vec<String>,
    /// What a planner came up with.
    pub draft: Option<Draft>,
}

/// How a task's work stands to the tip.
#[derive(Clone, Debug, Default, PartialEq)]
pub enum Merging {
    #[default]
    Untried,
    /// The work was imported, and goes to the queue without an agent.
    Imported,
    /// The user's own work is to be carried onto the tip. It needs an agent only if it conflicts.
    ByHand,
    /// The work did not fit this batch.
    Conflicted {
        paths: Vec<String>,
        batch: CheckRunId,
    },
    Resolved {
        paths: Vec<String>,
    },
}

impl Merging {
    pub fn needs_resolving(&self) -> bool {
        matches!(self, Self::ByHand | Self::Conflicted { .. })
    }

    pub fn conflicting_paths(&self) -> &[String] {
        match self {
            Self::Conflicted { paths, .. } | Self::Resolved { paths } => paths,
            Self::Untried | Self::Imported | Self::ByHand => &[],
        }
    }

    pub(in crate::engine) fn resolve(&mut self) {
        *self = Self::Resolved { paths: self.conflicting_paths().into() };
    }
}

/// What the gates, the checks and the reviewer have made of a task's work.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Verdicts {
    pub rejected: Option<Rejected>,
    pub checks: Vec<CheckResult>,
    pub findings: Vec<Finding>,
    pub concerns: Vec<Note>,
    /// Paths outside the scope that the gates let through.
    pub amended_paths: Vec<String>,
    /// Paths that a person has accepted.
    pub accepted_paths: Vec<String>,
    pub earlier_failures: Vec<EarlierFailure>,
    /// The checks that were seen to fail with the work in the tree, for which one pass is no longer enough.
    pub suspect_checks: BTreeSet<String>,
    /// Whether the work is being checked again unchanged, for the last time.
    pub is_last_recheck: bool,
}

/// Why work was last turned down.
#[derive(Clone, Debug, PartialEq)]
pub struct Rejected {
    pub rejection: Rejection,
    /// The work that was judged. A `retry` clears it, to give the same work another chance.
    pub work: Option<Work>,
    pub tip: CommitId,
}

/// What has passed between a task and the user.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Conversation {
    pub approval: Approval,
    /// Counts the rewordings of the task, so that an approval can name the text that it is for.
    pub revision: u32,
    /// Counts the questions, so that an answer can name the one that it is for.
    pub questions: u32,
    pub answers: Vec<(String, String)>,
    pub note: Option<String>,
    pub steers: Vec<String>,
    pub steers_delivered: usize,
}

#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub enum Approval {
    #[default]
    Unasked,
    Asked,
    Given,
}

/// What a task has landed.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Commits {
    /// The commit in the repository of its work.
    pub work: Option<CommitId>,
    /// The commit in the plan's repository, where that is another.
    pub mark: Option<CommitId>,
    /// The commits of the times that it landed and was then sent back, each with its repository's position.
    pub earlier: Vec<(usize, CommitId)>,
}

#[derive(Clone, Debug, Default, PartialEq)]
pub enum HeadStart {
    #[default]
    Allowed,
    /// The task has failed on unlanded work. It fails for good, with this cause, once that work lands.
    Stalled { cause: Cause },
    /// The task's work has yet to be carried off the code that was withdrawn.
    Recalled,
    /// The task waits for its prerequisites from now on.
    Forfeited,
}

impl TaskState {
    pub(in crate::engine) fn new(task: Arc<Task>, repo: usize) -> Self {
        Self {
            claim: task.claim(),
            task,
            repo,
            phase: Phase::Unready,
            attempts: Attempts::default(),
            output: Output::default(),
            verdicts: Verdicts::default(),
            conversation: Conversation::default(),
            commits: Commits::default(),
            head_start: HeadStart::default(),
            warnings: Vec::new(),
            unmet: 0,
            queue_order: 0,
        }
    }

    /// Why the task is stuck, waiting or failed.
    pub fn cause(&self) -> Option<Cause> {
        let task = self.task.id.clone();
        match &self.phase {
            Phase::Waiting { cause } | Phase::Failed { cause } => Some(cause.clone()),
            Phase::Asking { .. } => Some(Cause::Question { task }),
            Phase::Unapproved => Some(Cause::Approval { task }),
            Phase::Blocked { by } => Some(Cause::Blocked { by: by.clone() }),
            Phase::Skipped { moved_to } => moved_to.clone().map(|to| Cause::Moved { to }),
            _ => None,
        }
    }

    pub fn rejection(&self) -> Option<&Rejection> {
        self.verdicts.rejected.as_ref().map(|rejected| &rejected.rejection)
    }

    /// What a reviewer should look at closely.
    pub fn concerns(&self) -> Vec<Note> {
        let mut concerns = self.verdicts.concerns.clone();
        for change in self.verdicts.checks.iter().flat_map(|result| &result.changed_tests) {
            if change.task == self.task.id {
                concerns.push(Note::ChangedTests { change: change.clone() });
            }
        }
        concerns
    }

    pub(in crate::engine) fn tests_reason(&self) -> Option<TestsReason> {
        if let Some(reason) = &self.output.tests_changed {
            Some(TestsReason::Given(reason.clone()))
        } else if self.output.work.as_ref().is_some_and(Work::is_by_hand) {
            Some(TestsReason::EditedByUser)
        } else if !self.task.uses_agent() {
            Some(TestsReason::Command)
        } else if self.task.kind != TaskKind::Work && self.verdicts.earlier_failures.is_empty() {
            Some(TestsReason::Imported)
        } else {
            None
        }
    }

    /// Whether the task has no work to land, or has landed that in another repository.
    pub fn lands_only_its_mark(&self) -> bool {
        self.task.is_read_only() || self.needs_no_agent()
    }

    pub(in crate::engine) fn needs_no_agent(&self) -> bool {
        self.commits.work.is_some() || !self.task.superseded_by.is_empty()
    }

    pub(in crate::engine) fn lacks_approval(&self) -> bool {
        self.task.approval && self.conversation.approval != Approval::Given
    }

    /// The commit that the task last landed in the repository at this position.
    pub fn commit_in(&self, repo: usize) -> Option<&CommitId> {
        // A landed task with no separate mark has only one commit, which is in the plan's repository.
        let work_repo = if self.commits.mark.is_none() && self.phase == Phase::Landed { HOME } else { self.repo };
        match &self.commits.mark {
            Some(mark) if repo == HOME => Some(mark),
            _ if repo == work_repo => self.commits.work.as_ref(),
            _ => None,
        }
    }

    /// Every commit that the task has in the repository at this position, the oldest first.
    pub fn all_commits_in(&self, repo: usize) -> Vec<&CommitId> {
        let earlier = self.commits.earlier.iter().filter(|(place, _)| *place == repo).map(|(_, commit)| commit);
        earlier.chain(self.commit_in(repo)).collect()
    }

    /// The position of the queue that the task goes through next. Done marks land where the plan is.
    pub(in crate::engine) fn queue(&self) -> usize {
        if self.lands_only_its_mark() { HOME } else { self.repo }
    }
}
