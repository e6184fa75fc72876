//! What users can tell a run to do, and the one rule for whether it may. `control` then carries a command out.

use std::sync::Arc;

use serde::{Deserialize, Serialize};

use super::Retry;
use super::state::*;
use crate::model::plan::{Task, TaskId, TaskKind};
use crate::model::{Destination, FailureKind, ImportedChange, Rejection, Settings, Work};

/// A command that names what it was offered for, such as a question's number, is refused once that has changed.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub enum Command {
    Pause,
    Stop,
    /// Calls off a pause that has not yet taken hold, and ends every backoff.
    Continue,
    Reconfigure(Arc<Settings>),
    /// Lets only these tasks start.
    Focus(Vec<TaskId>),
    Warn(String),
    /// Prerequisites come before the tasks that need them.
    Add(Vec<Arc<Task>>),
    Retry(TaskId, Retry),
    Skip(TaskId),
    Steer {
        task: TaskId,
        text: String,
    },
    Answer {
        task: TaskId,
        answer: String,
        question: Option<u32>,
    },
    /// Lets a task start that asks for approval.
    Approve {
        task: TaskId,
        revision: Option<u32>,
    },
    /// Overrides the rejection of a task's work.
    Accept {
        task: TaskId,
        reason: String,
        work: Option<String>,
    },
    /// Approves or declines a planner's suggestion.
    Decide {
        suggestion: u32,
        approved: bool,
    },
    Import(Vec<ImportedChange>),
    /// `tasks` are the one to revert and its landed dependents, in the order that they landed.
    Revert {
        tasks: Vec<TaskId>,
        #[serde(rename = "undoings")]
        reverting_changes: Vec<ImportedChange>,
        note: String,
    },
    /// Gives a task the work that it had in another run.
    Inherit {
        task: TaskId,
        work: Work,
        recalled_by: Option<TaskId>,
    },
    /// Records that these tasks have moved to the run `to`.
    HandOver {
        tasks: Vec<TaskId>,
        to: String,
    },
    Integrate {
        destination: Destination,
        allow_unverified: bool,
    },
    /// Records a pull request.
    Delivered(String),
}

#[derive(Clone, Debug, PartialEq)]
pub enum Refusal {
    UnknownTask(TaskId),
    DuplicateTask(TaskId),
    Landed(TaskId),
    NotLanded(TaskId),
    UnderWay(TaskId),
    Blocked {
        task: TaskId,
        by: TaskId,
    },
    PlanError(TaskId),
    NothingToAccept(TaskId),
    NobodyToSteer(TaskId),
    NoQuestion(TaskId),
    NothingToApprove(TaskId),
    /// The task has asked another question since the one that is being answered.
    OtherQuestion(TaskId),
    /// The task reads differently from the text that is being approved.
    Reworded(TaskId),
    /// The task has other work than the work that is being accepted.
    OtherWork(TaskId),
    NoSuggestion(u32),
    OutdatedSuggestion {
        problems: Vec<String>,
    },
    Stopping,
    Running,
    Integrating,
    Unverified,
    NothingLanded,
    /// The branch still holds the work that this task is to take out.
    PendingRevert(TaskId),
}

impl State {
    /// Decides whether a command is accepted. The actions that clients are offered come from this too.
    pub fn permit(&self, command: &Command) -> Result<(), Refusal> {
        match command {
            Command::Pause | Command::Stop | Command::Reconfigure(_) | Command::Focus(_) => Ok(()),
            Command::Warn(_) | Command::Delivered(_) => Ok(()),
            Command::Continue if self.is_stopping() => Err(Refusal::Stopping),
            Command::Continue => Ok(()),
            Command::Add(tasks) => self.permit_new(tasks.iter()),
            Command::Import(changes) => self.permit_new(changes.iter().map(|change| &change.task)),
            Command::Retry(task, _) => self.permit_retry(self.find(task)?),
            Command::Skip(task) => self.permit_setting_aside(self.find(task)?),
            Command::Steer { task, .. } => self.permit_steer(self.find(task)?),
            Command::Answer { task, question, .. } => self.permit_answer(self.find(task)?, *question),
            Command::Approve { task, revision } => self.permit_approval(self.find(task)?, *revision),
            Command::Accept { task, work, .. } => self.permit_accept(self.find(task)?, work.as_deref()),
            Command::Decide { suggestion, approved } => {
                let draft = self.suggestions.get(suggestion).ok_or(Refusal::NoSuggestion(*suggestion))?;
                let problems = if *approved { draft.problems(&self.outline()) } else { Vec::new() };
                if problems.is_empty() { Ok(()) } else { Err(Refusal::OutdatedSuggestion { problems }) }
            }
            Command::Revert { tasks, reverting_changes, .. } => {
                self.permit_new(reverting_changes.iter().map(|change| &change.task))?;
                self.permit_revert_of(tasks)
            }
            Command::Inherit { task, .. } => self.find(task).map(drop),
            Command::HandOver { tasks, .. } => {
                tasks.iter().try_for_each(|task| self.permit_setting_aside(self.find(task)?))
            }
            Command::Integrate { allow_unverified, .. } => self.permit_integration(*allow_unverified),
        }
    }

    pub fn find(&self, task: &str) -> Result<usize, Refusal> {
        self.position(task).ok_or_else(|| Refusal::UnknownTask(task.into()))
    }

    fn permit_new<'a>(&self, mut tasks: impl Iterator<Item = &'a Arc<Task>>) -> Result<(), Refusal> {
        match tasks.find(|task| self.position(&task.id).is_some()) {
            Some(clash) => Err(Refusal::DuplicateTask(clash.id.clone())),
            None => Ok(()),
        }
    }

    fn permit_retry(&self, at: usize) -> Result<(), Refusal> {
        let task = self.id(at);
        let entry = &self.tasks[at];
        if entry.task.plan_error.is_some() {
            return Err(Refusal::PlanError(task));
        }
        if let Some(blocker) = self.blocker_of(at) {
            return Err(Refusal::Blocked { task, by: self.id(blocker) });
        }
        match entry.phase {
            Phase::Landed | Phase::Advised => Err(Refusal::Landed(task)),
            Phase::Working | Phase::Checking | Phase::AwaitingReview | Phase::Reviewing => Err(Refusal::UnderWay(task)),
            Phase::Queued | Phase::Conflicted => Err(Refusal::UnderWay(task)),
            _ if entry.attempts.running.is_some() => Err(Refusal::UnderWay(task)),
            _ => Ok(()),
        }
    }

    fn permit_setting_aside(&self, at: usize) -> Result<(), Refusal> {
        if self.is_landed_or_landing(at) {
            Err(Refusal::Landed(self.id(at)))
        } else if self.tasks[at].task.kind == TaskKind::FinalReview && self.integration.is_some() {
            Err(Refusal::Integrating)
        } else {
            Ok(())
        }
    }

    /// An agent that is not at work yet gets the message in its prompt.
    fn permit_steer(&self, at: usize) -> Result<(), Refusal> {
        let entry = &self.tasks[at];
        let may_get_an_agent =
            entry.phase.is_pending() || entry.phase.blocks() || entry.phase.kind() == PhaseKind::Asking;
        if entry.task.uses_agent() && (entry.phase == Phase::Working || may_get_an_agent) {
            Ok(())
        } else {
            Err(Refusal::NobodyToSteer(self.id(at)))
        }
    }

    fn permit_answer(&self, at: usize, question: Option<u32>) -> Result<(), Refusal> {
        let entry = &self.tasks[at];
        if entry.phase.kind() != PhaseKind::Asking {
            Err(Refusal::NoQuestion(self.id(at)))
        } else if question.is_some_and(|number| number != entry.conversation.questions) {
            Err(Refusal::OtherQuestion(self.id(at)))
        } else {
            Ok(())
        }
    }

    fn permit_approval(&self, at: usize, revision: Option<u32>) -> Result<(), Refusal> {
        let entry = &self.tasks[at];
        if !entry.lacks_approval() {
            Err(Refusal::NothingToApprove(self.id(at)))
        } else if revision.is_some_and(|number| number != entry.conversation.revision) {
            Err(Refusal::Reworded(self.id(at)))
        } else {
            Ok(())
        }
    }

    fn permit_accept(&self, at: usize, work: Option<&str>) -> Result<(), Refusal> {
        let task = self.id(at);
        let entry = &self.tasks[at];
        match entry.phase {
            Phase::Landed => return Err(Refusal::Landed(task)),
            Phase::Working => return Err(Refusal::UnderWay(task)),
            Phase::Failed { .. } | Phase::Ready
                if entry.attempts.running.is_none() && !entry.task.kind.is_advisory() => {}
            _ => return Err(Refusal::NothingToAccept(task)),
        }
        let Some(Rejected { rejection, work: Some(rejected_work), .. }) = &entry.verdicts.rejected else {
            return Err(Refusal::NothingToAccept(task));
        };
        let is_a_matter_of_judgement = match rejection {
            Rejection::Scope { .. }
            | Rejection::Additions { .. }
            | Rejection::Review { .. }
            | Rejection::Unreviewed { .. } => true,
            Rejection::Checks { failures } => failures.iter().all(|result| !result.is(FailureKind::Check)),
            _ => false,
        };
        if !is_a_matter_of_judgement {
            Err(Refusal::NothingToAccept(task))
        } else if work.is_some_and(|reference| reference != rejected_work.reference) {
            Err(Refusal::OtherWork(task))
        } else {
            Ok(())
        }
    }

    /// Whether this task could be reverted now. [`Self::tasks_to_revert`] then says which go with it.
    pub fn permit_revert(&self, at: usize) -> Result<(), Refusal> {
        if self.tasks[at].phase != Phase::Landed || self.tasks[at].task.kind != TaskKind::Work {
            return Err(Refusal::NotLanded(self.id(at)));
        }
        if self.integration.is_some() {
            return Err(Refusal::Integrating);
        }
        // Finding the dependents takes time, which a status would spend for every landed task.
        if self.partly_landed_tasks().next().is_none() {
            return Ok(());
        }
        let affected = self.undone_with(at);
        match self.partly_landed_tasks().find(|other| affected.contains(other)) {
            Some(other) => Err(Refusal::UnderWay(self.id(other))),
            None => Ok(()),
        }
    }

    /// Returns the tasks whose work a branch has, or is about to have, and that do not count as landed yet.
    fn partly_landed_tasks(&self) -> impl Iterator<Item = usize> + '_ {
        let landing = self.queues.iter().filter_map(Queue::landing).flat_map(|batch| &batch.tasks);
        self.index.half_landed.iter().chain(landing).copied()
    }

    /// The reverting changes were prepared from an earlier state, so they must still cover the same tasks.
    fn permit_revert_of(&self, tasks: &[TaskId]) -> Result<(), Refusal> {
        let positions = tasks.iter().map(|task| self.find(task)).collect::<Result<Vec<_>, _>>()?;
        let Some(&first) = positions.first() else { return Err(Refusal::NothingLanded) };
        let affected = self.with_dependents(positions.iter().copied());
        if self.integration.is_some() {
            Err(Refusal::Integrating)
        } else if let Some(at) = self.partly_landed_tasks().find(|at| affected.contains(at)) {
            Err(Refusal::UnderWay(self.id(at)))
        } else if self.landed_among(&affected) != positions {
            Err(Refusal::UnderWay(self.id(first)))
        } else {
            Ok(())
        }
    }

    fn permit_integration(&self, allow_unverified: bool) -> Result<(), Refusal> {
        self.require_rest()?;
        if !self.verified() && !allow_unverified {
            Err(Refusal::Unverified)
        } else if self.home().tip == self.home().base {
            Err(Refusal::NothingLanded)
        } else {
            Ok(())
        }
    }

    /// Whether the run's branches stand still, and hold only the work that the run counts.
    pub fn require_rest(&self) -> Result<(), Refusal> {
        if self.has_work_in_flight() {
            return Err(Refusal::Running);
        }
        match self.tasks.iter().find(|entry| entry.task.kind == TaskKind::Revert && !entry.phase.is_met()) {
            Some(revert) => Err(Refusal::PendingRevert(revert.task.id.clone())),
            None => Ok(()),
        }
    }
}
