//! What follows when an agent, a command or a reviewer is done.

use super::event::{RemoteJob, RunEvent, TaskEvent};
use super::state::{HeadStart, Phase};
use super::{JobId, Step};
use crate::model::plan::TaskKind;
use crate::model::{AttemptResult, Outage, Outcome, Placement, Rejection, Role, Usage};
use crate::text::{count, list};

/// Resolutions in a row that may fail before a conflict is left to the user.
const MAX_FAILED_RESOLUTIONS: u32 = 2;

/// Each of these was paid for, and an outage that always strikes the same task is likely not one.
const MAX_COSTLY_OUTAGES: u32 = 5;

impl Step<'_> {
    pub(super) fn used(&mut self, task: &str, usage: Usage) {
        if let Some(at) = self.state.position(task).filter(|&at| self.state.tasks[at].history.live_usage != Some(usage))
        {
            self.emit_for(at, TaskEvent::Used(usage));
        }
    }

    pub(super) fn placed(&mut self, job: JobId, queue: String, placement: Placement) {
        let job = match job {
            JobId::Attempt(task) => RemoteJob::Task(task),
            JobId::Check(trial) if self.state.trials.contains_key(&trial) => RemoteJob::Trial(trial),
            _ => return,
        };
        match placement {
            _ if self.state.placements.get(&(job.clone(), queue.clone())) == Some(&placement) => {}
            Placement::Taken { worker } => self.emit(RunEvent::JobPlaced { job, queue, worker }),
            Placement::Waiting { reason } => self.emit(RunEvent::JobWaiting { job, queue, reason }),
        }
    }

    pub(super) fn steered(&mut self, task: &str, count: usize) {
        let Some(at) = self.state.position(task).filter(|&at| self.state.tasks[at].phase == Phase::Working) else {
            return;
        };
        let history = &self.state.tasks[at].history;
        for text in history.steers.get(history.steers_delivered..count).unwrap_or_default().to_vec() {
            self.emit_for(at, TaskEvent::SteerDelivered { text });
        }
    }

    pub(super) fn attempted(&mut self, task: &str, mut result: AttemptResult) {
        let Some(at) = self.state.position(task) else { return };
        let Some(assignment) = self.state.tasks[at].history.assignment.clone() else { return };
        let still_wanted = matches!(self.state.tasks[at].phase, Phase::Working | Phase::Reviewing);
        let (history, budget) = (&self.state.tasks[at].history, &self.state.settings.budget);
        // Work that was finished before the user's message reached it goes back to hear it, at no cost.
        let is_unheard = result.outcome == Outcome::Completed && history.steers_delivered < history.steers.len();
        if is_unheard || (history.head_start == HeadStart::Recalled && !assignment.ahead.is_empty()) {
            result.outcome = Outcome::Interrupted;
        }
        if budget.usd.or(budget.task.usd).is_some()
            && !matches!(result.outcome, Outcome::Outage(_) | Outcome::Lost { .. })
            && assignment.agent.is_some()
            && result.usage.is_none_or(|usage| usage.cost_usd.is_none())
        {
            result.warnings.push("its cost is not known, so the budget in money does not count it".into());
        }
        let has_spent = result.usage.and_then(|usage| usage.cost_usd).is_some_and(|cost| cost > 0.0);
        let (outcome, amended) = (result.outcome.clone(), std::mem::take(&mut result.amended));
        for message in std::mem::take(&mut result.warnings) {
            self.emit_for(at, TaskEvent::Warning { message });
        }
        self.emit_for(at, TaskEvent::AttemptFinished(Box::new(result)));
        if !still_wanted {
            return;
        }
        match outcome {
            Outcome::Completed => {
                if !amended.is_empty() {
                    self.emit_for(at, TaskEvent::ScopeAmended { paths: amended });
                }
                self.pass_to_review(at);
            }
            Outcome::Drafted { draft } => self.drafted(at, draft),
            Outcome::Reviewed { .. } if assignment.role == Role::Judge => self.emit_for(at, TaskEvent::Advised {}),
            Outcome::Reviewed { mut findings } => {
                findings.retain(|finding| finding.severity <= self.state.settings.review.threshold);
                if findings.is_empty() {
                    self.emit_for(at, TaskEvent::Queued {});
                } else {
                    self.reject(at, Rejection::Review { findings });
                }
            }
            Outcome::Rejected { setback } => self.reject(at, setback),
            Outcome::Unchanged if assignment.role == Role::Resolve => self.give_up_resolving(at),
            Outcome::Unchanged => {
                let history = &self.state.tasks[at].history;
                match history.setback.clone().unwrap_or(Rejection::NoChange) {
                    Rejection::Checks { .. }
                        if history.rejected_on.as_ref()
                            != Some(&self.state.queues[self.state.tasks[at].queue()].tip) =>
                    {
                        self.emit_for(at, TaskEvent::Reprieved {});
                        self.pass_to_review(at);
                    }
                    setback => self.fail(at, format!("{setback}; a repair changed nothing")),
                }
            }
            Outcome::Asked { question } => self.emit_for(at, TaskEvent::Asked { question }),
            Outcome::OverBudget => match self.state.spent_budget(at) {
                // It used only its share, and goes on with a new one.
                None if has_spent => {}
                reason => self.pause_for_budget(reason.unwrap_or("the budget in money is spent".into())),
            },
            Outcome::Outage(Outage { message: cause, .. }) | Outcome::Lost { cause }
                if self.state.tasks[at].history.costly_outages >= MAX_COSTLY_OUTAGES =>
            {
                self.hold(format!(
                    "task `{task}` has been cut off in mid-work {MAX_COSTLY_OUTAGES} times in a row: {cause}"
                ));
            }
            Outcome::Outage(outage) => {
                if let Some(agent) = assignment.agent {
                    self.rest_agent(agent, outage);
                }
            }
            Outcome::Premature => match assignment.ahead.last().and_then(|id| self.state.position(id)) {
                Some(cause) => self.recall(at, cause),
                None => self.hold(format!("task `{task}` found no base to start from")),
            },
            Outcome::Interrupted | Outcome::Lost { .. } => {}
            Outcome::Unworkable { cause } => self.fail(at, cause),
            Outcome::Fault { cause } => self.hold(cause),
        }
    }

    /// Sends delivered work to its next gate.
    pub(super) fn pass_to_review(&mut self, at: usize) {
        let task = &self.state.tasks[at].task;
        let event = if self.state.settings.reviewer.is_empty()
            || !task.uses_agent()
            || task.is_read_only()
            || task.kind != TaskKind::Work
        {
            TaskEvent::Queued {}
        } else if self.state.planned_checks(self.state.tasks[at].repo, &[at]).is_empty() {
            TaskEvent::ReviewRequested {}
        } else {
            TaskEvent::Checking {}
        };
        self.emit_for(at, event);
    }

    /// Sends work back to its agent, or fails the task when no attempt could help or none is left.
    pub(super) fn reject(&mut self, at: usize, setback: Rejection) {
        let beyond_repair = match &setback {
            _ if self.state.tasks[at].needs_no_agent() => true,
            Rejection::Unreviewed { .. } => true,
            Rejection::Checks { failures } => {
                failures.iter().any(|failure| failure.blames(crate::model::Blame::Settings))
            }
            _ => false,
        };
        let reason = setback.to_string();
        self.emit_for(at, TaskEvent::Rejected(setback));
        let history = &self.state.tasks[at].history;
        let used = history.spent - history.forgiven;
        if beyond_repair {
            self.fail(at, reason);
        } else if history.reprieved {
            self.fail(at, format!("{reason}; a repair changed nothing"));
        } else if history.has_open_conflict() {
            if history.failed_resolutions >= MAX_FAILED_RESOLUTIONS {
                self.give_up_resolving(at);
            }
        } else if used >= self.state.settings.attempts {
            self.fail(at, format!("{reason} (after {})", count(used as usize, "attempt")));
        }
    }

    fn give_up_resolving(&mut self, at: usize) {
        let (id, run) = (self.state.id(at), &self.state.spec.id);
        let history = &self.state.tasks[at].history;
        let paths = history.conflict.as_ref().map(|conflict| list(&conflict.paths)).unwrap_or_default();
        let cause = history.setback.as_ref().map(|setback| format!(" ({setback})")).unwrap_or_default();
        let reason = format!(
            "its conflict in {paths} was not resolved{cause}. To do it by hand: `laneway checkout {id} {run}`, \
             edit the files there, then `laneway retry {id} {run}`"
        );
        self.fail(at, reason);
    }
}
