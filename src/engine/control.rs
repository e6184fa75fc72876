//! What users can tell a run to do. A command that is refused changes nothing.

use std::sync::Arc;

use serde::{Deserialize, Serialize};

use super::event::{Ending, Event, Manner, Retry, RunEvent, TaskEvent};
use super::state::{Life, Phase, Stage};
use super::{Effect, Step};
use crate::config::Settings;
use crate::job::{Integrated, Setback};
use crate::plan::{Task, TaskId};
use crate::protocol::{Problem, ProblemKind, RunState};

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
    #[error("the run is stopping")]
    Stopping,
}

impl From<Refusal> for Problem {
    fn from(refusal: Refusal) -> Self {
        let (kind, hint) = match refusal {
            Refusal::UnknownTask(_) => (ProblemKind::NotFound, Some("`laneway status` lists its tasks")),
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
        }
        Ok(())
    }

    fn find(&self, task: &str) -> Result<usize, Refusal> {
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
        if self.state.tasks[at].task.flaw.is_some() {
            return Err(Refusal::Flawed(task));
        }
        if let Some(blocker) = self.blocker_of(at) {
            return Err(Refusal::Blocked { task, by: self.state.id(blocker) });
        }
        match self.state.tasks[at].phase {
            Phase::Landed => return Err(Refusal::Landed(task)),
            Phase::Failed | Phase::Skipped | Phase::Waiting | Phase::Asking | Phase::Ready | Phase::Unready
                if !self.state.busy.contains(&at) => {}
            _ => return Err(Refusal::UnderWay(task)),
        }
        self.emit_for(at, TaskEvent::Retried(retry));
        self.unblock_dependents(at);
        Ok(())
    }

    fn skip(&mut self, at: usize) -> Result<(), Refusal> {
        let task = self.state.id(at);
        let landing = self
            .state
            .queue
            .batches
            .front()
            .is_some_and(|first| first.stage == Stage::Landing && first.tasks.contains(&at));
        match self.state.tasks[at].phase {
            Phase::Skipped => return Ok(()),
            phase if phase == Phase::Landed || landing => return Err(Refusal::Landed(task)),
            _ => {}
        }
        match self.state.ahead.get(&at).and_then(|ancestors| ancestors.last()) {
            Some(&cause) => self.recall(at, cause),
            None => self.withdraw(at),
        }
        self.emit_for(at, TaskEvent::Skipped {});
        self.unblock_dependents(at);
        Ok(())
    }

    fn accept(&mut self, at: usize, reason: String) -> Result<(), Refusal> {
        let (task, held) = (self.state.id(at), &self.state.tasks[at]);
        let reviewed = match (held.phase, &held.history.setback) {
            (Phase::Landed, _) => return Err(Refusal::Landed(task)),
            (Phase::Working, _) => return Err(Refusal::UnderWay(task)),
            (Phase::Failed | Phase::Ready, Some(Setback::Scope { .. })) => false,
            (Phase::Failed | Phase::Ready, Some(Setback::Review { .. } | Setback::Unreviewed { .. })) => true,
            _ => return Err(Refusal::NothingToAccept(task)),
        };
        if self.state.busy.contains(&at) || held.history.rejected.is_none() {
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

    fn add(&mut self, tasks: Vec<Arc<Task>>) -> Result<(), Refusal> {
        if let Some(clash) = tasks.iter().find(|task| self.state.position(&task.id).is_some()) {
            return Err(Refusal::DuplicateTask(clash.id.clone()));
        }
        for task in tasks {
            self.record(Event::Task(task.id.clone(), TaskEvent::Added { pinned: task }));
            let at = self.state.tasks.len() - 1;
            if let Some(blocker) = self.blocker_of(at) {
                self.emit_for(at, TaskEvent::Blocked { by: self.state.id(blocker) });
            }
        }
        Ok(())
    }

    fn reconfigure(&mut self, settings: Arc<Settings>) {
        let changed = self.state.settings.differences(&settings);
        if changed.is_empty() {
            return;
        }
        if self.state.settings.checks != settings.checks || self.state.settings.worktree != settings.worktree {
            self.drop_batches_from(|batch| batch.stage != Stage::Landing);
            self.cancel_trials(|_| true);
            // Their results would speak of the old checks.
            for trial in self.state.queue.trials.keys().copied().collect::<Vec<_>>() {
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
