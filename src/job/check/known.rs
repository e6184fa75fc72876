//! Known failures: when a check that fails may be tolerated, because the tip fails it in just the same way.
//!
//! The tip is run again for each comparison. A test that failed on the base only because a service was down then passes
//! there, and so is not tolerated.

use std::collections::BTreeSet;

use super::Checker;
use super::round::{Exclusivity, Round, Tree, Workspace};
use super::run::Run;
use crate::job::Result;
use crate::model::{CheckResult, FailureKind, PlannedCheck, Purpose};

/// What one run says of the work.
pub enum Observation {
    Passed,
    /// Only tests that fail without the work failed. `missing` are those that the work removed, with a reason.
    Known {
        missing: BTreeSet<String>,
    },
    Failed(Box<CheckResult>),
}

impl<'r> Checker<'r> {
    /// Whether a comparison with the tip could excuse this run.
    pub(super) fn may_be_known(&self, run: &Run) -> bool {
        // Before integrating, the user's branch may have failures that the run has never seen.
        let expects_any_failure = matches!(self.request.purpose, Purpose::Integration { .. });
        run.whole_evidence().is_some() && (expects_any_failure || run.new_failures().is_empty())
    }

    pub(super) fn observe(
        &self,
        workspace: &mut Workspace,
        runs: Vec<Run<'r>>,
        tip: &str,
        exclusivity: Exclusivity,
    ) -> Result<Vec<(Run<'r>, Observation)>> {
        let to_compare: Vec<&PlannedCheck> =
            runs.iter().filter(|run| self.may_be_known(run)).map(|run| run.check).collect();
        let mut on_tip = Vec::new();
        if !to_compare.is_empty()
            && let Round::Ran(runs) = self.round(workspace, tip, Tree::Tip, &to_compare, exclusivity)?
        {
            on_tip = runs;
        }
        let observe = |run: Run<'r>| {
            let control = on_tip.iter().find(|control| control.check.name == run.check.name);
            let observation = match control {
                _ if run.passed() => Observation::Passed,
                Some(control) if self.may_be_known(&run) => self.compare(&run, control),
                _ => failed(&run, run.new_failures()),
            };
            (run, observation)
        };
        Ok(runs.into_iter().map(observe).collect())
    }

    fn compare(&self, run: &Run, tip: &Run) -> Observation {
        // A tip that passes although its reports hold failures shows that those do not decide the exit status.
        let tip_evidence = if tip.passed() {
            tip.evidence.as_ref().filter(|evidence| evidence.failing_names().is_empty())
        } else {
            tip.whole_evidence()
        };
        let (Some(evidence), Some(tip_evidence)) = (run.whole_evidence(), tip_evidence) else {
            return failed(run, run.new_failures());
        };
        let regressions = evidence.regressions_from(tip_evidence, &run.baseline, &run.renames);
        // Some runners exit with the number of failed tests.
        let has_same_failures = evidence.failing_names().len() == tip_evidence.failing_names().len();
        if !regressions.failing.is_empty() || (has_same_failures && run.exit != tip.exit) {
            return failed(run, regressions.failing);
        }
        if regressions.missing.is_empty() || self.request.excuses_missing_tests() {
            return Observation::Known { missing: regressions.missing };
        }
        let cause = "no longer runs tests that pass without this work".into();
        Observation::Failed(Box::new(run.as_failure(cause, regressions.missing, FailureKind::ChangedTests)))
    }
}

fn failed(run: &Run, tests: BTreeSet<String>) -> Observation {
    Observation::Failed(Box::new(run.as_failure(run.cause(), tests, FailureKind::Check)))
}
