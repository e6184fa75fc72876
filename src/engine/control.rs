//! What users can tell a run to do. A command that is refused changes nothing.

use std::sync::Arc;

use serde::{Deserialize, Serialize};

use super::event::{Ending, Event, Manner, Retry, RunEvent, TaskEvent};
use super::state::{Life, Phase, Stage};
use super::{Effect, ImportedChange, Step};
use crate::model::plan::{Task, TaskId};
use crate::model::{Integrated, Problem, ProblemKind, Rejection, RunState, Settings, Work};

#[derive(Clone, Debug, Serialize, Deserialize)]
pub enum Command {
    Pause,
    Stop,
    /// Calls off a pause that has not yet taken hold, and ends every rest.
    Continue,
    Retry(TaskId, Retry),
    Skip(TaskId),
    Accept(TaskId, String),
    Steer(TaskId, String),
    Answer(TaskId, String),
    /// Prerequisites come before the tasks that need them.
    Add(Vec<Arc<Task>>),
    Reconfigure(Arc<Settings>),
    Warn(String),
    Integrated(Integrated),
    Delivered(String),
    Approve(TaskId),
    Decide {
        suggestion: u32,
        approved: bool,
    },
    ImportedChange(Vec<ImportedChange>),
    /// The tasks are the one to revert and its landed dependents, in the order that they landed.
    Revert {
        tasks: Vec<TaskId>,
        grafts: Vec<ImportedChange>,
        note: String,
    },
    /// Gives a task the work that it had in another run.
    Seed {
        task: TaskId,
        work: Work,
        recalled_by: Option<TaskId>,
    },
    HandOver {
        tasks: Vec<TaskId>,
        to: String,
    },
    Focus(Vec<TaskId>),
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, thiserror::Error)]
pub enum Refusal {
    #[error("the run has no task `{0}`")]
    UnknownTask(TaskId),
    #[error("the run already has a task `{0}`")]
    DuplicateTask(TaskId),
    #[error("task `{0}` has landed")]
    Landed(TaskId),
    #[error("task `{0}` is still under way")]
    UnderWay(TaskId),
    #[error("task `{task}` is blocked by `{by}`")]
    Blocked { task: TaskId, by: TaskId },
    #[error("task `{0}` was not held back by its scope or a review, and nothing else can be accepted")]
    NothingToAccept(TaskId),
    #[error("task `{0}` has no agent at work or yet to come")]
    NobodyToSteer(TaskId),
    #[error("task `{0}` has asked nothing")]
    NoQuestion(TaskId),
    #[error("task `{0}` cannot run as its plan has it; mend the plan, and start a new run")]
    Flawed(TaskId),
    #[error("task `{0}` needs no approval")]
    NothingToApprove(TaskId),
    #[error("there is no open suggestion {0}")]
    NoSuggestion(u32),
    #[error("the planner's changes no longer fit the run: {0}")]
    Outdated(String),
    #[error("the run is stopping")]
    Stopping,
}

impl From<Refusal> for Problem {
    fn from(refusal: Refusal) -> Self {
        let (kind, hint) = match refusal {
            Refusal::UnknownTask(_) => (ProblemKind::NotFound, Some("`laneway status` lists its tasks")),
            Refusal::NoSuggestion(_) => (ProblemKind::NotFound, Some("`laneway status` lists them")),
            Refusal::UnderWay(_) => (ProblemKind::Refused, Some("wait for it, or end it with `laneway stop`")),
            Refusal::Blocked { .. } => (ProblemKind::Refused, Some("retry or skip that task")),
            _ => (ProblemKind::Refused, None),
        };
        Self { hint: hint.map(String::from), ..Self::new(kind, refusal) }
    }
}

impl Step<'_> {
    pub(super) fn obey(&mut self, command: Command) -> Result<(), Refusal> {
        let by_user = |manner, state, verb| Ending { manner, state, reason: format!("{verb} by the user") };
        match command {
            Command::Pause => self.begin_ending(by_user(Manner::Drain, RunState::Paused, "paused")),
            Command::Stop => self.stop(by_user(Manner::Cancel, RunState::Stopped, "stopped")),
            Command::Continue => self.go_on()?,
            Command::Retry(task, retry) => self.retry(self.find(&task)?, retry)?,
            Command::Skip(task) => self.skip(self.find(&task)?)?,
            Command::Accept(task, reason) => self.accept(self.find(&task)?, reason)?,
            Command::Steer(task, text) => self.steer(self.find(&task)?, text)?,
            Command::Answer(task, answer) => self.answer(self.find(&task)?, answer)?,
            Command::Add(tasks) => self.add(tasks)?,
            Command::Reconfigure(settings) => self.reconfigure(settings),
            Command::Warn(message) => self.emit(RunEvent::Warning { message }),
            Command::Integrated(done) => self.emit(RunEvent::Integrated(done)),
            Command::Delivered(url) => self.emit(RunEvent::Delivered { url }),
            Command::Approve(task) => self.approve(self.find(&task)?)?,
            Command::Decide { suggestion, approved } => self.decide_on(suggestion, approved)?,
            Command::ImportedChange(grafts) => self.graft(grafts)?,
            Command::Revert { tasks, grafts, note } => self.revert(tasks, grafts, note)?,
            Command::Seed { task, work, recalled_by } => {
                let at = self.find(&task)?;
                self.emit_for(at, TaskEvent::Seeded { work, pinned: Vec::new() });
                recalled_by.into_iter().for_each(|by| self.emit_for(at, TaskEvent::Recalled { by }));
            }
            Command::HandOver { tasks, to } => self.hand_over(tasks, to)?,
            Command::Focus(tasks) => self.emit(RunEvent::Focused { tasks }),
        }
        Ok(())
    }

    pub(super) fn find(&self, task: &str) -> Result<usize, Refusal> {
        self.state.position(task).ok_or_else(|| Refusal::UnknownTask(task.into()))
    }

    fn stop(&mut self, ending: Ending) {
        if let Life::Over { state: RunState::Paused, .. } = self.state.life {
            let verified = self.state.verified();
            self.emit(RunEvent::Finished { state: ending.state, reason: Some(ending.reason), verified });
        } else {
            self.begin_ending(ending);
        }
    }

    fn go_on(&mut self) -> Result<(), Refusal> {
        if matches!(&self.state.life, Life::Ending(ending) if ending.manner == Manner::Cancel) {
            return Err(Refusal::Stopping);
        }
        self.emit(RunEvent::Continued {});
        self.requeue_waiting();
        Ok(())
    }

    fn retry(&mut self, at: usize, retry: Retry) -> Result<(), Refusal> {
        let task = self.state.id(at);
        if self.state.tasks[at].task.plan_error.is_some() {
            return Err(Refusal::Flawed(task));
        }
        if let Some(blocker) = self.blocker_of(at) {
            return Err(Refusal::Blocked { task, by: self.state.id(blocker) });
        }
        match self.state.tasks[at].phase {
            Phase::Landed | Phase::Advised => return Err(Refusal::Landed(task)),
            Phase::Failed
            | Phase::Skipped
            | Phase::Unapproved
            | Phase::Waiting
            | Phase::Asking
            | Phase::Ready
            | Phase::Unready
                if !self.state.busy.contains(&at) => {}
            _ => return Err(Refusal::UnderWay(task)),
        }
        self.emit_for(at, TaskEvent::Retried(retry));
        self.unblock_dependents(at);
        Ok(())
    }

    fn skip(&mut self, at: usize) -> Result<(), Refusal> {
        match self.state.tasks[at].phase {
            Phase::Skipped | Phase::Advised => {}
            _ if self.state.is_past_recall(at) => return Err(Refusal::Landed(self.state.id(at))),
            _ => self.set_aside(at, TaskEvent::Skipped {}),
        }
        Ok(())
    }

    /// Ends the task's own work, for the reason that `event` gives.
    pub(super) fn set_aside(&mut self, at: usize, event: TaskEvent) {
        match self.state.ahead.get(&at).and_then(|ancestors| ancestors.last()) {
            Some(&cause) => self.recall(at, cause),
            None => self.withdraw(at),
        }
        self.emit_for(at, event);
        self.unblock_dependents(at);
        if self.state.tasks[at].phase == Phase::Unready {
            self.block_if_need_be(at);
        }
    }

    fn approve(&mut self, at: usize) -> Result<(), Refusal> {
        if !self.state.tasks[at].lacks_approval() {
            return Err(Refusal::NothingToApprove(self.state.id(at)));
        }
        self.emit_for(at, TaskEvent::Approved {});
        Ok(())
    }

    fn accept(&mut self, at: usize, reason: String) -> Result<(), Refusal> {
        let (task, held) = (self.state.id(at), &self.state.tasks[at]);
        let reviewed = match (held.phase, &held.history.setback) {
            (Phase::Landed, _) => return Err(Refusal::Landed(task)),
            (Phase::Working, _) => return Err(Refusal::UnderWay(task)),
            (Phase::Failed | Phase::Ready, Some(Rejection::Scope { .. })) => false,
            (Phase::Failed | Phase::Ready, Some(Rejection::Checks { failures }))
                if failures.iter().all(|result| !result.is(crate::model::FailureKind::Check)) =>
            {
                false
            }
            (Phase::Failed | Phase::Ready, Some(Rejection::Review { .. } | Rejection::Unreviewed { .. })) => true,
            _ => return Err(Refusal::NothingToAccept(task)),
        };
        if self.state.busy.contains(&at) || held.history.rejected.is_none() || held.task.kind.is_advisory() {
            return Err(Refusal::NothingToAccept(task));
        }
        self.emit_for(at, TaskEvent::Accepted { reason });
        if reviewed {
            self.emit_for(at, TaskEvent::Queued {});
        } else {
            self.pass_to_review(at);
        }
        self.unblock_dependents(at);
        Ok(())
    }

    /// An agent that is not at work yet gets the message in its prompt.
    fn steer(&mut self, at: usize, text: String) -> Result<(), Refusal> {
        let (task, phase) = (self.state.id(at), self.state.tasks[at].phase);
        let is_reachable = phase <= Phase::Asking || matches!(phase, Phase::Failed | Phase::Blocked);
        if !is_reachable || !self.state.tasks[at].task.uses_agent() {
            return Err(Refusal::NobodyToSteer(task));
        }
        self.emit_for(at, TaskEvent::Steered { text: text.clone() });
        self.effect(Effect::Steer(task, text));
        Ok(())
    }

    fn answer(&mut self, at: usize, answer: String) -> Result<(), Refusal> {
        if self.state.tasks[at].phase != Phase::Asking {
            return Err(Refusal::NoQuestion(self.state.id(at)));
        }
        self.emit_for(at, TaskEvent::Answered { answer });
        Ok(())
    }

    pub(super) fn add(&mut self, tasks: Vec<Arc<Task>>) -> Result<(), Refusal> {
        if let Some(clash) = tasks.iter().find(|task| self.state.position(&task.id).is_some()) {
            return Err(Refusal::DuplicateTask(clash.id.clone()));
        }
        for task in tasks {
            self.record(Event::Task(task.id.clone(), TaskEvent::Added { pinned: task }));
            self.block_if_need_be(self.state.tasks.len() - 1);
        }
        Ok(())
    }

    fn reconfigure(&mut self, settings: Arc<Settings>) {
        let changed = self.state.settings.differences(&settings);
        if changed.is_empty() {
            return;
        }
        let mut repos = self.state.queues.iter().map(|queue| queue.repo.as_ref());
        if repos.any(|repo| self.state.settings.of_repo(repo) != settings.of_repo(repo)) {
            self.drop_batches_from(|batch| batch.stage != Stage::Landing);
            self.cancel_trials(|_| true);
            // Their results would speak of the old checks.
            for trial in self.state.trials.keys().copied().collect::<Vec<_>>() {
                self.emit(RunEvent::CheckFinished { trial, results: None });
            }
        }
        self.emit(RunEvent::Reconfigured { changed, pinned: settings });
        if self.state.settings.reviewer.is_empty() {
            for at in self.state.line(Phase::AwaitingReview).collect::<Vec<_>>() {
                self.emit_for(at, TaskEvent::Queued {});
            }
        }
    }
}
