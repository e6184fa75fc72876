//! Says why a command was refused or a run was not integrated, and offers what would be accepted instead.

use super::actions;
use crate::engine::{Offer, Phase, Refusal, State};
use crate::model::{Cause, Problem, ProblemKind};
use crate::text::{abridge, list, one_line};

/// `run_offers` are the offers for the run as it stands.
pub fn refusal(state: &State, refusal: &Refusal, run_offers: &[Offer]) -> Problem {
    let message = refusal_message(state, refusal);
    let problem = match refusal {
        Refusal::UnknownTask(_) => {
            Problem::new(ProblemKind::NotFound, message).hint("`laneway status` lists its tasks")
        }
        Refusal::NoSuggestion(_) => Problem::new(ProblemKind::NotFound, message),
        Refusal::UnderWay(_) | Refusal::Running | Refusal::Integrating if run_offers.contains(&Offer::Stop) => {
            Problem::new(ProblemKind::Refused, message).hint("wait for it with `laneway wait`")
        }
        _ => Problem::new(ProblemKind::Refused, message),
    };
    problem.offering(actions(&state.spec.id, &state.offers_after(refusal, run_offers)))
}

pub fn refusal_at_rest(state: &State, refused: &Refusal) -> Problem {
    refusal(state, refused, &state.offers_at_rest(&state.standing_at_rest()))
}

fn refusal_message(state: &State, refusal: &Refusal) -> String {
    let run = &state.spec.id;
    match refusal {
        Refusal::UnknownTask(task) => format!("the run has no task `{task}`"),
        Refusal::DuplicateTask(task) => format!("the run already has a task `{task}`"),
        Refusal::Landed(task) => format!("task `{task}` has landed"),
        Refusal::NotLanded(task) => format!("`{task}` is not a task of the plan that has landed"),
        Refusal::UnderWay(task) => format!("task `{task}` is still under way"),
        Refusal::Blocked { task, by } => format!("task `{task}` is blocked by `{by}`"),
        Refusal::PlanError(task) => {
            format!("task `{task}` cannot run as its plan has it; mend the plan, and start a new run")
        }
        Refusal::NothingToAccept(task) => format!(
            "task `{task}` was not held back by its scope, a review or its changes to tests, and nothing else can be \
             accepted"
        ),
        Refusal::NobodyToSteer(task) => format!("task `{task}` has no agent at work or yet to come"),
        Refusal::NoQuestion(task) => format!("task `{task}` has asked nothing"),
        Refusal::NothingToApprove(task) => format!("task `{task}` needs no approval"),
        Refusal::OtherQuestion(task) => match state.task(task).map(|entry| &entry.phase) {
            Some(Phase::Asking { question }) => {
                format!("task `{task}` now asks another question: {}", one_line(&abridge(question, 600)))
            }
            _ => format!("task `{task}` now asks another question"),
        },
        Refusal::Reworded(task) => {
            format!("task `{task}` has been reworded since; read it again before you approve it")
        }
        Refusal::OtherWork(task) => format!("task `{task}` has other work by now; look at that before you accept it"),
        Refusal::NoSuggestion(number) => format!("there is no open suggestion {number}"),
        Refusal::OutdatedSuggestion { problems } => {
            format!("the planner's changes no longer fit the run: {}", list(problems))
        }
        Refusal::Stopping => "the run is stopping".into(),
        Refusal::Running => format!("run {run} is still running"),
        Refusal::Integrating => format!("run {run} is being integrated"),
        Refusal::Unverified => UNVERIFIED.into(),
        Refusal::NothingLanded => format!("run {run} has landed nothing"),
        Refusal::PendingRevert(task) => format!("run {run} still holds the work that `{task}` is to take out"),
    }
}

/// `losses` are phrases for the work that only these runs hold.
pub fn would_lose_work(runs: &[String], losses: &[String]) -> Problem {
    Problem::new(ProblemKind::Refused, format!("this would drop work that is nowhere else: {}", losses.join("; ")))
        .offering(vec![super::actions::forget_anyway(runs)])
}

/// Resuming and stopping both wake a suspended runner.
pub fn runner_suspended(run: &str) -> Problem {
    Problem::new(ProblemKind::Refused, format!("the runner of run {run} is suspended, as by Ctrl-Z"))
        .hint("bring it back with `fg` in its terminal")
        .offering(actions(run, &[Offer::Resume, Offer::Stop]))
}

pub const UNVERIFIED: &str = "the run is unverified: no check judged its work";

pub(super) fn integration_failure_message(cause: &Cause) -> String {
    match cause {
        Cause::NotIntegrated { .. }
        | Cause::BranchConflict { .. }
        | Cause::FinalChecks { .. }
        | Cause::RepairFailed { .. }
        | Cause::FinalReview { .. } => cause.to_string(),
        Cause::StoppedByUser | Cause::PausedByUser | Cause::RunnerDied => {
            format!("the integration was cut short: {cause}")
        }
        _ => format!("nothing was integrated: {cause}"),
    }
}

pub fn integration_failure(state: &State, cause: &Cause) -> Problem {
    let message = integration_failure_message(cause);
    let problem = match cause {
        Cause::NotIntegrated { problem } => return problem.clone(),
        Cause::BranchConflict { .. } => Problem::new(ProblemKind::Refused, message)
            .hint(format!("merge it yourself with `git merge {}`", state.branch())),
        Cause::FinalReview { .. } | Cause::FinalChecks { .. } => {
            Problem::new(ProblemKind::NotAccepted, message).hint("add a task that mends it, with `laneway add`")
        }
        Cause::StoppedByUser | Cause::PausedByUser | Cause::RunnerDied => Problem::new(ProblemKind::Refused, message),
        _ => Problem::new(ProblemKind::NotAccepted, message),
    };
    problem.offering(actions(&state.spec.id, &state.offers_after_failed_integration(cause)))
}

impl Problem {
    /// Gives the problem a general hint, if it has none of its own.
    pub fn with_general_hint(self) -> Self {
        let general = match self.kind {
            ProblemKind::Repository | ProblemKind::System => "`laneway doctor` says what would stop a run",
            ProblemKind::Settings => "correct laneway.toml, or the option that was given",
            ProblemKind::Plan => "correct the plan; `laneway tasks` lists its errors",
            ProblemKind::NotFound | ProblemKind::Refused => "`laneway status` says how the run stands",
            ProblemKind::NotAccepted => "add a task that mends it, with `laneway add`",
        };
        Self { hint: self.hint.or(Some(general.into())), ..self }
    }
}
