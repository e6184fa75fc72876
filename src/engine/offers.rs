//! What a person can do about a run or a task now. An offer is made only if [`State::permit`] would accept it.

use super::state::*;
use super::{Command, Refusal, Retry};
use crate::model::plan::{TaskId, TaskKind};
use crate::model::{Cause, Destination, Limit, RunState};

#[derive(Clone, Debug, PartialEq)]
pub enum Offer {
    Pause,
    Stop,
    Resume,
    /// Resumes with the settings as they now stand.
    Reload,
    RetryFailed,
    RaiseRunBudget(Limit),
    RaiseTaskBudget(Limit),
    RaiseRounds(usize),
    Sync,
    Integrate {
        allow_unverified: bool,
    },
    /// Starts a new run of the same tasks.
    StartOver,
    Decide {
        suggestion: u32,
        approved: bool,
    },

    Answer {
        task: TaskId,
        question: u32,
    },
    Approve {
        task: TaskId,
        revision: u32,
    },
    /// `work` is the ref of the work that was turned down.
    Accept {
        task: TaskId,
        work: String,
    },
    ReadLog(TaskId),
    CheckOut(TaskId),
    Retry(TaskId),
    Steer(TaskId),
    Skip(TaskId),
    Revert(TaskId),
}

impl Offer {
    /// The command whose acceptance decides on the offer. Offers that only read, or that start a runner, have none.
    pub(super) fn command(&self) -> Option<Command> {
        Some(match self.clone() {
            Self::Pause => Command::Pause,
            Self::Stop => Command::Stop,
            Self::Integrate { allow_unverified } => {
                Command::Integrate { destination: Destination::Branch, allow_unverified }
            }
            Self::Decide { suggestion, approved } => Command::Decide { suggestion, approved },
            Self::Answer { task, question } => {
                Command::Answer { task, answer: String::new(), question: Some(question) }
            }
            Self::Approve { task, revision } => Command::Approve { task, revision: Some(revision) },
            Self::Accept { task, work } => Command::Accept { task, reason: String::new(), work: Some(work) },
            Self::Retry(task) => Command::Retry(task, Retry::default()),
            Self::Steer(task) => Command::Steer { task, text: String::new() },
            Self::Skip(task) => Command::Skip(task),
            _ => return None,
        })
    }
}

impl State {
    /// The offers for a run that has a runner.
    pub fn offers_while_running(&self) -> Vec<Offer> {
        let mut offers = self.decisions();
        let waits_to_be_resumed = self.backoffs().any(|backoff| backoff.until.is_none());
        if !self.is_stopping() && (self.phase != RunPhase::Running || waits_to_be_resumed) {
            offers.push(Offer::Resume);
        }
        if self.phase == RunPhase::Running {
            offers.push(Offer::Pause);
        }
        if !self.is_stopping() {
            offers.push(Offer::Stop);
        }
        self.permitted(offers)
    }

    /// The offers for a run that has no runner, given how it ended. The most useful come first.
    pub fn offers_at_rest(&self, standing: &End) -> Vec<Offer> {
        let mut offers = self.decisions();
        offers.extend(standing.cause.as_ref().and_then(|cause| self.remedy(cause)));
        if let Some(IntegrationOutcome::Failed(cause)) = &self.last_integration {
            offers.extend(self.remedy(cause));
        }
        if self.retryable_failures().next().is_some() {
            offers.push(Offer::RetryFailed);
        }
        let is_out_of_budget = matches!(standing.cause, Some(Cause::BudgetSpent { task: None, .. }));
        if is_out_of_budget {
            offers.push(Offer::Reload);
        } else if self.count_open() > 0
            || self.has_work_in_flight()
            || (standing.state != RunState::Failed && !self.is_complete())
        {
            offers.extend([Offer::Resume, Offer::Reload]);
        }
        let has_work_to_bring = self.landed.iter().any(|&at| !self.tasks[at].task.is_read_only());
        if has_work_to_bring && !self.is_integrated() {
            offers.push(Offer::Integrate { allow_unverified: !self.verified() });
        }
        let has_tasks_of_its_own =
            self.spec.tasks.iter().any(|task| task.kind == TaskKind::Work) || self.spec.options.until.is_some();
        let is_unfinished = |entry: &TaskState| !entry.phase.is_met() && !entry.task.kind.is_advisory();
        if has_tasks_of_its_own && (self.tasks.iter().any(is_unfinished) || !self.has_met_its_goal()) {
            offers.push(Offer::StartOver);
        }
        self.permitted(offers)
    }

    /// The offer that answers this cause in particular.
    fn remedy(&self, cause: &Cause) -> Option<Offer> {
        match cause {
            Cause::BudgetSpent { task: None, limit } => Some(Offer::RaiseRunBudget(self.raised(*limit, None))),
            Cause::BudgetSpent { task: Some(task), limit } => {
                Some(Offer::RaiseTaskBudget(self.raised(*limit, self.position(task))))
            }
            Cause::GoalNotMet { rounds, .. }
                if self.retryable_failures().all(|at| !self.tasks[at].task.kind.is_advisory()) =>
            {
                let limit = self.settings.max_rounds.unwrap_or(0).max(*rounds);
                Some(Offer::RaiseRounds((2 * limit).clamp(1, crate::model::MAX_COUNT)))
            }
            Cause::AgentOverBudget { .. }
            | Cause::RedBranch { .. }
            | Cause::BrokenCheck { .. }
            | Cause::NoAgent { .. }
            | Cause::FinalReview { .. } => Some(Offer::Reload),
            Cause::BranchConflict { .. } => Some(Offer::Sync),
            _ => None,
        }
    }

    /// The offers for one task, the most useful first.
    pub fn offers_for(&self, at: usize) -> Vec<Offer> {
        let entry = &self.tasks[at];
        let task = || entry.task.id.clone();
        let mut offers = Vec::new();
        match &entry.phase {
            Phase::Asking { .. } => offers.push(Offer::Answer { task: task(), question: entry.conversation.questions }),
            Phase::Unapproved => offers.push(Offer::Approve { task: task(), revision: entry.conversation.revision }),
            Phase::Failed { .. } | Phase::Waiting { .. } => {
                offers.push(Offer::ReadLog(task()));
                if entry.output.work.is_some() {
                    offers.push(Offer::CheckOut(task()));
                }
                offers.push(Offer::Retry(task()));
            }
            Phase::Skipped { moved_to: None } => offers.push(Offer::Retry(task())),
            Phase::Landed if self.permit_revert(at).is_ok() => offers.push(Offer::Revert(task())),
            _ => {}
        }
        if let Some(Rejected { work: Some(work), .. }) = &entry.verdicts.rejected {
            offers.push(Offer::Accept { task: task(), work: work.reference.clone() });
        }
        if !entry.phase.is_met() {
            offers.extend([Offer::Steer(task()), Offer::Skip(task())]);
        }
        self.permitted(offers)
    }

    /// What would be accepted in place of a command that was refused, given the offers for the run.
    pub fn offers_after(&self, refusal: &Refusal, run_offers: &[Offer]) -> Vec<Offer> {
        let for_task = |task: &TaskId| self.position(task).map(|at| self.offers_for(at)).unwrap_or_default();
        let only = |offers: &[Offer], is_wanted: fn(&Offer) -> bool| -> Vec<Offer> {
            offers.iter().filter(|offer| is_wanted(offer)).cloned().collect()
        };
        match refusal {
            Refusal::UnknownTask(_) | Refusal::DuplicateTask(_) | Refusal::Stopping => Vec::new(),
            Refusal::Landed(task)
            | Refusal::NotLanded(task)
            | Refusal::NothingToAccept(task)
            | Refusal::NobodyToSteer(task)
            | Refusal::NoQuestion(task)
            | Refusal::NothingToApprove(task)
            | Refusal::OtherQuestion(task)
            | Refusal::Reworded(task)
            | Refusal::OtherWork(task) => only(&for_task(task), |offer| !matches!(offer, Offer::Revert(_))),
            Refusal::Blocked { by: task, .. } | Refusal::PendingRevert(task) => {
                only(&for_task(task), |offer| matches!(offer, Offer::Retry(_) | Offer::Skip(_)))
            }
            Refusal::UnderWay(_) | Refusal::Running | Refusal::Integrating => {
                only(run_offers, |offer| matches!(offer, Offer::Stop | Offer::Resume))
            }
            Refusal::PlanError(_) => only(run_offers, |offer| *offer == Offer::StartOver),
            Refusal::NoSuggestion(_) | Refusal::OutdatedSuggestion { .. } => self.permitted(self.decisions()),
            Refusal::Unverified => self.permitted(vec![Offer::Integrate { allow_unverified: true }]),
            Refusal::NothingLanded => run_offers.into(),
        }
    }

    pub fn offers_after_failed_integration(&self, cause: &Cause) -> Vec<Offer> {
        match cause {
            Cause::RepairFailed { task, .. } => {
                let offers = self.position(task).map(|at| self.offers_for(at)).unwrap_or_default();
                if offers.contains(&Offer::ReadLog(task.clone())) { offers } else { vec![Offer::ReadLog(task.clone())] }
            }
            _ => Vec::from_iter(self.remedy(cause)),
        }
    }

    /// The failed tasks that `resume --retry-failed` gives fresh attempts.
    pub fn retryable_failures(&self) -> impl Iterator<Item = usize> + '_ {
        let may_be_retried = |at: &usize| self.permit(&Command::Retry(self.id(*at), Retry::default())).is_ok();
        self.in_phase(PhaseKind::Failed).filter(may_be_retried)
    }

    fn decisions(&self) -> Vec<Offer> {
        let both_ways = |&suggestion: &u32| [true, false].map(|approved| Offer::Decide { suggestion, approved });
        self.suggestions.keys().flat_map(both_ways).collect()
    }

    fn permitted(&self, offers: Vec<Offer>) -> Vec<Offer> {
        let mut permitted = Vec::new();
        for offer in offers {
            if !permitted.contains(&offer) && offer.command().is_none_or(|command| self.permit(&command).is_ok()) {
                permitted.push(offer);
            }
        }
        permitted
    }
}
