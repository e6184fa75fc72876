//! Carries out a command that [`State::permit`] has accepted.

use std::sync::Arc;

use super::state::*;
use super::{Command, Effect, Event, RunEvent, Shutdown, ShutdownMode, Step, TaskEvent};
use crate::model::plan::Task;
use crate::model::{Cause, Rejection, RunState, Settings};

impl Step<'_> {
    pub(super) fn perform(&mut self, command: Command) {
        match command {
            Command::Pause => {
                self.shut_down(Shutdown {
                    mode: ShutdownMode::Drain,
                    state: RunState::Paused,
                    cause: Cause::PausedByUser,
                });
            }
            Command::Stop => self.stop(),
            Command::Continue => {
                self.emit(RunEvent::Continued {});
                self.requeue_waiting();
            }
            Command::Reconfigure(settings) => self.reconfigure(settings),
            Command::Focus(tasks) => self.emit(RunEvent::Focused { tasks }),
            Command::Warn(text) => self.emit(RunEvent::Warning { note: text.into() }),
            Command::Add(tasks) => self.add(tasks),
            Command::Retry(task, retry) => self.on_task(&task, |step, at| {
                step.emit_for(at, TaskEvent::Retried(retry));
                step.unblock_dependents(at);
            }),
            Command::Skip(task) => self.on_task(&task, |step, at| {
                if !step.state.tasks[at].phase.is_met() {
                    step.set_aside(at, TaskEvent::Skipped {});
                }
            }),
            Command::Steer { task, text } => {
                self.record(Event::Task(task.clone(), TaskEvent::Steered { text: text.clone() }));
                self.effect(Effect::Steer(task, text));
            }
            Command::Answer { task, answer, .. } => self.record(Event::Task(task, TaskEvent::Answered { answer })),
            Command::Approve { task, .. } => self.record(Event::Task(task, TaskEvent::Approved {})),
            Command::Accept { task, reason, .. } => self.on_task(&task, |step, at| step.accept(at, reason)),
            Command::Decide { suggestion, approved } => self.decide_on_suggestion(suggestion, approved),
            Command::Import(changes) => self.import(changes),
            Command::Revert { tasks, reverting_changes, note } => self.revert(&tasks, reverting_changes, note),
            Command::Inherit { task, work, recalled_by } => {
                self.record(Event::Task(task.clone(), TaskEvent::Imported { work, paths: Vec::new() }));
                if let Some(by) = recalled_by {
                    self.record(Event::Task(task, TaskEvent::Recalled { by }));
                }
            }
            Command::HandOver { tasks, to } => {
                for at in self.state.positions_of::<Vec<_>>(&tasks) {
                    self.set_aside(at, TaskEvent::Moved { to: to.clone() });
                }
            }
            Command::Integrate { destination, .. } => self.emit(RunEvent::IntegrationStarted { destination }),
            Command::Delivered(url) => self.emit(RunEvent::Delivered { url }),
        }
    }

    fn on_task(&mut self, task: &str, action: impl FnOnce(&mut Self, usize)) {
        if let Some(at) = self.state.position(task) {
            action(self, at);
        }
    }

    fn stop(&mut self) {
        if let RunPhase::Over(End { state: RunState::Paused, .. }) = self.state.phase {
            let verified = self.state.verified();
            self.emit(RunEvent::Finished { state: RunState::Stopped, cause: Some(Cause::StoppedByUser), verified });
        } else {
            self.shut_down(Shutdown {
                mode: ShutdownMode::Cancel,
                state: RunState::Stopped,
                cause: Cause::StoppedByUser,
            });
        }
    }

    /// Ends the task's own work, for the reason that `event` gives.
    pub(super) fn set_aside(&mut self, at: usize, event: TaskEvent) {
        match self.state.index.head_starts.get(&at).and_then(|prerequisites| prerequisites.last()) {
            Some(&prerequisite) => self.recall(at, prerequisite),
            None => self.cancel_jobs_of(at),
        }
        self.emit_for(at, event);
        self.unblock_dependents(at);
        if self.state.tasks[at].phase == Phase::Unready {
            self.block_if_a_prerequisite_failed(at);
        }
    }

    fn accept(&mut self, at: usize, reason: String) {
        let rejection = self.state.tasks[at].rejection();
        let has_been_reviewed = matches!(rejection, Some(Rejection::Review { .. } | Rejection::Unreviewed { .. }));
        self.emit_for(at, TaskEvent::Accepted { reason });
        if has_been_reviewed {
            self.emit_for(at, TaskEvent::Queued {});
        } else {
            self.send_to_review_or_queue(at);
        }
        self.unblock_dependents(at);
    }

    pub(super) fn add(&mut self, tasks: Vec<Arc<Task>>) {
        for task in tasks {
            self.record(Event::Task(task.id.clone(), TaskEvent::Added { task }));
            self.block_if_a_prerequisite_failed(self.state.tasks.len() - 1);
        }
    }

    fn reconfigure(&mut self, settings: Arc<Settings>) {
        let changed = self.state.settings.differences(&settings);
        if changed.is_empty() {
            return;
        }
        let mut repos = self.state.queues.iter().map(|queue| queue.repo.as_ref());
        let has_other_sandbox = self.state.settings.sandbox != settings.sandbox;
        if has_other_sandbox || repos.any(|repo| self.state.settings.of_repo(repo) != settings.of_repo(repo)) {
            // The results of what is in flight would speak of the old checks.
            self.drop_batches_from(|batch| !matches!(batch.stage, BatchStage::Landing { .. }));
            self.cancel_check_runs(|_| true);
            for id in self.state.check_runs.keys().copied().collect::<Vec<_>>() {
                self.emit(RunEvent::CheckFinished { id, results: None });
            }
        }
        self.emit(RunEvent::Reconfigured { changed, settings });
        if self.state.settings.reviewer.is_empty() {
            self.close_final_reviews();
            for at in self.state.in_phase(PhaseKind::AwaitingReview).collect::<Vec<_>>() {
                self.emit_for(at, TaskEvent::Queued {});
            }
        }
    }
}
