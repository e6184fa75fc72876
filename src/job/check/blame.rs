//! Learns what fails without any task's work: on the base, and on the tip when a task has failed a check.

use super::round::{Exclusivity, Round, Tree, Workspace};
use super::run::Run;
use super::{Checker, SETUP};
use crate::job::Result;
use crate::model::{Blame, CheckOutcome, CheckResult, FailureKind, PlannedCheck};

impl<'r> Checker<'r> {
    pub(super) fn check_base(&self, workspace: &mut Workspace, commit: &str) -> Result<Vec<CheckResult>> {
        let mut results = Vec::new();
        let mut due = Vec::new();
        for check in &self.request.checks {
            match self.excuse(check, commit)? {
                Some(outcome) => results.push(check.result(outcome)),
                None => due.push(check),
            }
        }
        let mut reruns = 0;
        while !due.is_empty() {
            let exclusivity = if reruns == 0 { Exclusivity::Shared } else { Exclusivity::Alone };
            let runs = match self.round(workspace, commit, Tree::Tip, &due, exclusivity)? {
                Round::Ran(runs) => runs,
                Round::SetupFailed(result) => {
                    results.extend(due.iter().map(|check| check.result(CheckOutcome::Skipped)));
                    results.push(*result);
                    break;
                }
            };
            let wanted = std::mem::take(&mut due);
            for run in runs.iter().filter(|run| wanted.iter().any(|check| check.name == run.check.name)) {
                if run.passed() {
                    self.record_pass(run.check, commit)?;
                    results.push(run.check.result(CheckOutcome::Passed));
                } else if reruns < run.check.definition.retries && run.could_differ_next_time() {
                    due.push(run.check);
                    if run.whole_evidence().is_none() {
                        workspace.renew()?;
                    }
                } else {
                    results.push(failure_of_base(run));
                }
            }
            reruns = reruns.saturating_add(1);
        }
        Ok(results)
    }

    /// Runs what failed again on the tip. The work is to blame for whatever passes there.
    pub(super) fn assign_blame(&self, workspace: &mut Workspace, results: &mut [CheckResult], tip: &str) -> Result<()> {
        let is_undecided =
            |name: &str| results.iter().any(|result| result.name == name && result.blames(Blame::Undecided));
        let checks: Vec<&PlannedCheck> = self.request.checks.iter().filter(|check| is_undecided(&check.name)).collect();
        if checks.is_empty() && !is_undecided(SETUP) {
            return Ok(());
        }
        let control = self.round(workspace, tip, Tree::Tip, &checks, Exclusivity::Alone)?;
        for result in results.iter_mut().filter(|result| result.blames(Blame::Undecided)) {
            let tip_is_sound = match &control {
                Round::SetupFailed(_) => false,
                Round::Ran(runs) => {
                    let mut same_check = runs.iter().filter(|run| run.check.name == result.name);
                    same_check
                        .all(|run| run.passed() || (run.whole_evidence().is_some() && run.new_failures().is_empty()))
                }
            };
            *result = result.clone().blaming(if tip_is_sound { Blame::Change } else { Blame::Tip });
        }
        Ok(())
    }
}

/// Failing tests that the reports wholly explain become the known failures.
fn failure_of_base(run: &Run) -> CheckResult {
    if let Some(evidence) = run.whole_evidence() {
        return CheckResult { tests: evidence.failing_names(), ..run.check.result(CheckOutcome::Known) };
    }
    let mut cause = run.cause();
    if let Some(evidence) = run.evidence.as_ref().filter(|evidence| !evidence.failing_names().is_empty())
        && let Some(gap) = evidence.gaps.first()
    {
        cause += &format!(", and its failing tests cannot be taken as known, since {gap}");
    }
    let result = run.as_failure(cause, run.new_failures(), FailureKind::Check);
    if run.is_misconfigured() { result.blaming(Blame::Settings) } else { result }
}
