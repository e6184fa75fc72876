//! What follows when an agent, a command or a reviewer is done: a review, the queue, a repair, or the task's failure.

use super::state::*;
use super::{JobId, RemoteJob, RunEvent, Shutdown, ShutdownMode, Step, TaskEvent};
use crate::model::plan::TaskKind;
use crate::model::{
    Assignment, AttemptResult, Blame, Cause, FailurePolicy, Finding, Note, Outage, Outcome, Placement, Rejection,
    RepairEnding, Role, RunState, Usage,
};

/// How many resolutions in a row may fail before a conflict is left to the user.
const MAX_FAILED_RESOLUTIONS: u32 = 2;

/// Each of these outages was paid for, and one that always strikes the same task is likely no outage.
const MAX_COSTLY_OUTAGES: u32 = 5;

impl Step<'_> {
    pub(super) fn on_usage(&mut self, task: &str, usage: Usage) {
        if let Some(at) = self.state.position(task)
            && self.state.tasks[at].attempts.running_usage() != Some(usage)
        {
            self.emit_for(at, TaskEvent::Used(usage));
        }
    }

    pub(super) fn on_placed(&mut self, job: JobId, queue: String, placement: Placement) {
        let job = match job {
            JobId::Attempt(task) => RemoteJob::Attempt(task),
            JobId::Check(id) if self.state.check_runs.contains_key(&id) => RemoteJob::CheckRun(id),
            _ => return,
        };
        if self.state.placements.get(&(job.clone(), queue.clone())) == Some(&placement) {
            return;
        }
        match placement {
            Placement::Taken { worker } => self.emit(RunEvent::JobPlaced { job, queue, worker }),
            Placement::Waiting { reason } => self.emit(RunEvent::JobWaiting { job, queue, reason }),
        }
    }

    pub(super) fn on_steered(&mut self, task: &str, count: usize) {
        let Some(at) = self.state.position(task) else { return };
        let entry = &self.state.tasks[at];
        if entry.phase != Phase::Working {
            return;
        }
        let newly_delivered = entry.conversation.steers.get(entry.conversation.steers_delivered..count);
        for text in newly_delivered.unwrap_or_default().to_vec() {
            self.emit_for(at, TaskEvent::SteerDelivered { text });
        }
    }

    pub(super) fn on_attempted(&mut self, task: &str, mut result: AttemptResult) {
        let Some(at) = self.state.position(task) else { return };
        let entry = &self.state.tasks[at];
        let Some(Running { assignment, .. }) = entry.attempts.running.clone() else { return };
        let is_still_wanted = matches!(entry.phase, Phase::Working | Phase::Reviewing);
        // Work that was finished before the user's message reached it goes back to hear it, at no cost.
        let has_unheard_message = entry.conversation.steers_delivered < entry.conversation.steers.len();
        let was_recalled = entry.head_start == HeadStart::Recalled && !assignment.ahead.is_empty();
        if (result.outcome == Outcome::Completed && has_unheard_message) || was_recalled {
            result.outcome = Outcome::Interrupted;
        }

        for warning in std::mem::take(&mut result.warnings) {
            self.emit_for(at, TaskEvent::Warning { note: warning.into() });
        }
        if self.escapes_the_money_budget(&assignment, &result) {
            self.emit_for(at, TaskEvent::Warning { note: Note::UnknownCost });
        }
        let amended_paths = std::mem::take(&mut result.amended);
        self.emit_for(at, TaskEvent::AttemptFinished(Box::new(result.clone())));
        if !is_still_wanted {
            return;
        }
        if result.outcome == Outcome::Completed && !amended_paths.is_empty() {
            self.emit_for(at, TaskEvent::ScopeAmended { paths: amended_paths });
        }
        self.follow_outcome(at, assignment, result);
    }

    fn escapes_the_money_budget(&self, assignment: &Assignment, result: &AttemptResult) -> bool {
        let budget = &self.state.settings.budget;
        let has_worked =
            assignment.agent.is_some() && !matches!(result.outcome, Outcome::Outage(_) | Outcome::Lost { .. });
        budget.usd.or(budget.task.usd).is_some()
            && has_worked
            && result.usage.is_none_or(|usage| usage.counted_usd().is_none())
    }

    fn follow_outcome(&mut self, at: usize, assignment: Assignment, result: AttemptResult) {
        let costly_outages = self.state.tasks[at].attempts.costly_outages;
        match result.outcome {
            Outcome::Completed => self.send_to_review_or_queue(at),
            Outcome::Drafted { draft } => self.on_drafted(at, draft),
            Outcome::Reviewed { findings } => self.on_reviewed(at, findings),
            Outcome::Rejected { rejection } => self.reject(at, rejection),
            Outcome::Unchanged if assignment.role == Role::Resolve => self.give_up_resolving(at),
            Outcome::Unchanged => self.on_unchanged_repair(at),
            Outcome::Asked { question } => self.emit_for(at, TaskEvent::Asked { question }),
            Outcome::OverBudget => {
                let has_spent = result.usage.and_then(|usage| usage.counted_usd()).is_some_and(|cost| cost > 0.0);
                self.on_share_of_budget_spent(at, has_spent);
            }
            Outcome::Outage(Outage { message, .. }) | Outcome::Lost { cause: message }
                if costly_outages >= MAX_COSTLY_OUTAGES =>
            {
                self.hold(Cause::CutOffRepeatedly { task: self.state.id(at), times: costly_outages, message });
            }
            Outcome::Outage(outage) => {
                if let Some(agent) = assignment.agent {
                    self.back_off_agent(agent, outage);
                }
            }
            Outcome::Premature => match assignment.ahead.last().and_then(|id| self.state.position(id)) {
                Some(prerequisite) => self.recall(at, prerequisite),
                None => self.hold(Cause::NoBase { task: self.state.id(at) }),
            },
            Outcome::Interrupted | Outcome::Lost { .. } => {}
            Outcome::Unworkable { cause } => self.fail(at, Cause::Unworkable { message: cause }),
            Outcome::Fault { cause } => self.hold(Cause::Fault { message: cause }),
        }
    }

    /// An agent's work on a task of the plan is checked by itself and reviewed, if there is a reviewer.
    pub(super) fn send_to_review_or_queue(&mut self, at: usize) {
        let entry = &self.state.tasks[at];
        let is_reviewable = entry.task.uses_agent() && !entry.task.is_read_only() && entry.task.kind == TaskKind::Work;
        let event = if self.state.settings.reviewer.is_empty() || !is_reviewable {
            TaskEvent::Queued {}
        } else if self.state.planned_checks(entry.repo, &[at]).is_empty() {
            TaskEvent::ReviewRequested {}
        } else {
            TaskEvent::Checking {}
        };
        self.emit_for(at, event);
    }

    fn on_reviewed(&mut self, at: usize, mut findings: Vec<Finding>) {
        findings.retain(|finding| self.state.settings.review.objects_to(finding));
        if self.state.tasks[at].task.kind.is_advisory() {
            self.emit_for(at, TaskEvent::Advised {});
        } else if findings.is_empty() {
            self.emit_for(at, TaskEvent::Queued {});
        } else {
            self.reject(at, Rejection::Review { findings });
        }
    }

    /// Work that failed a check may pass it on a tip that has moved since.
    fn on_unchanged_repair(&mut self, at: usize) {
        let entry = &self.state.tasks[at];
        let tip = &self.state.queues[entry.queue()].tip;
        match &entry.verdicts.rejected {
            Some(Rejected { rejection: Rejection::Checks { .. }, tip: judged_on, .. }) if judged_on != tip => {
                self.emit_for(at, TaskEvent::Rechecked {});
                self.send_to_review_or_queue(at);
            }
            _ => {
                let rejection = Box::new(entry.rejection().cloned().unwrap_or(Rejection::NoChange));
                self.fail(at, Cause::Rejected { rejection, ending: RepairEnding::ChangedNothing });
            }
        }
    }

    /// Sends work back to its agent, or fails the task when no attempt could help or none is left.
    pub(super) fn reject(&mut self, at: usize, rejection: Rejection) {
        let is_hopeless = match &rejection {
            Rejection::Unreviewed { .. } => true,
            Rejection::Checks { failures } => failures.iter().any(|failure| failure.blames(Blame::Settings)),
            _ => false,
        };
        self.emit_for(at, TaskEvent::Rejected(rejection.clone()));
        let entry = &self.state.tasks[at];
        let attempts = entry.attempts.since_retry();
        let ending = if is_hopeless || entry.needs_no_agent() {
            RepairEnding::Hopeless
        } else if entry.verdicts.is_last_recheck {
            RepairEnding::ChangedNothing
        } else if entry.output.merging.needs_resolving() {
            if entry.attempts.failed_resolutions >= MAX_FAILED_RESOLUTIONS {
                self.give_up_resolving(at);
            }
            return;
        } else if attempts >= self.state.settings.attempts {
            RepairEnding::AttemptsSpent { attempts }
        } else {
            return;
        };
        self.fail(at, Cause::Rejected { rejection: Box::new(rejection), ending });
    }

    fn give_up_resolving(&mut self, at: usize) {
        let entry = &self.state.tasks[at];
        let paths = entry.output.merging.conflicting_paths().into();
        self.fail(at, Cause::UnresolvedConflict { paths, rejection: entry.rejection().cloned().map(Box::new) });
    }

    pub(super) fn fail(&mut self, at: usize, cause: Cause) {
        if self.state.index.head_starts.contains_key(&at) {
            return self.emit_for(at, TaskEvent::Stalled { cause });
        }
        match self.state.tasks[at].task.kind {
            // The run is no worse off than if it had not asked.
            TaskKind::Replan => {
                self.emit(RunEvent::Warning { note: Note::NoAdvice { cause: Box::new(cause) } });
                return self.emit_for(at, TaskEvent::Advised {});
            }
            TaskKind::FinalReview => {
                self.emit_for(at, TaskEvent::Advised {});
                return self.fail_integration(cause);
            }
            _ => {}
        }
        self.emit_for(at, TaskEvent::Failed { cause: cause.clone() });
        self.block_dependents(at);
        if self.state.integration.is_some() {
            return;
        }
        if self.state.settings.on_failure == FailurePolicy::Stop {
            let cause = Cause::StoppedOnFailure { task: self.state.id(at) };
            self.shut_down(Shutdown { mode: ShutdownMode::Cancel, state: RunState::Failed, cause });
        } else {
            self.replan_after_failure(at, cause);
        }
    }

    pub(super) fn block_if_a_prerequisite_failed(&mut self, at: usize) {
        if let Some(blocker) = self.state.blocker_of(at) {
            self.emit_for(at, TaskEvent::Blocked { by: self.state.id(blocker) });
            self.block_dependents(at);
        }
    }

    pub(super) fn block_dependents(&mut self, at: usize) {
        let mut frontier = vec![at];
        while let Some(blocker) = frontier.pop() {
            for next in self.state.index.graph.dependents[blocker].clone() {
                if self.state.tasks[next].phase == Phase::Unready {
                    self.emit_for(next, TaskEvent::Blocked { by: self.state.id(blocker) });
                    frontier.push(next);
                }
            }
        }
    }

    pub(super) fn unblock_dependents(&mut self, at: usize) {
        let mut frontier = vec![at];
        while let Some(freed) = frontier.pop() {
            for next in self.state.index.graph.dependents[freed].clone() {
                let Phase::Blocked { by } = &self.state.tasks[next].phase else { continue };
                let was_blocked_by_this = *by == self.state.tasks[freed].task.id;
                match self.state.blocker_of(next) {
                    Some(other) if was_blocked_by_this && other != freed => {
                        self.emit_for(next, TaskEvent::Blocked { by: self.state.id(other) });
                    }
                    Some(_) => {}
                    None => {
                        self.emit_for(next, TaskEvent::Unblocked {});
                        frontier.push(next);
                    }
                }
            }
        }
    }
}

impl State {
    pub(super) fn blocker_of(&self, at: usize) -> Option<usize> {
        self.index.graph.needs[at].iter().copied().find(|&need| self.tasks[need].phase.blocks())
    }
}
