//! Runs rounds on one commit until each check is settled.

use std::collections::BTreeSet;
use std::path::PathBuf;

use super::Checker;
use super::known::Observation;
use super::reruns::{Decision, RunResult, Tally};
use super::round::{Exclusivity, Round, Tree, Workspace};
use super::run::Run;
use crate::dirs;
use crate::git::FileChange;
use crate::job::Result;
use crate::model::plan::Scope;
use crate::model::{Blame, CheckOutcome, CheckResult, FailureKind, PlannedCheck, Purpose};

/// What one check's runs on one tree add up to.
pub struct CheckState<'r> {
    pub check: &'r PlannedCheck,
    tally: Tally,
    /// Why the check need not run at all, if it need not.
    excuse: Option<CheckOutcome>,
    last_failure: Option<(Run<'r>, CheckResult)>,
    /// The latest run that passed, or in which only known failures failed.
    pub last_pass: Option<Run<'r>>,
    /// With known failures, the tests that pass on the tip and are gone.
    pub missing: BTreeSet<String>,
}

pub enum Verdict<'r> {
    Checked(Vec<CheckState<'r>>),
    SetupFailed(Box<CheckResult>),
}

impl Verdict<'_> {
    pub fn results(&self) -> Vec<CheckResult> {
        match self {
            Self::Checked(states) => states.iter().map(CheckState::result).collect(),
            Self::SetupFailed(result) => vec![*result.clone()],
        }
    }
}

impl<'r> CheckState<'r> {
    fn decision(&self) -> Decision {
        match &self.last_failure {
            Some((run, _)) if !run.could_differ_next_time() => Decision::Fail,
            None if self.excuse.is_some() => Decision::Pass,
            _ => self.tally.decision(),
        }
    }

    fn record(&mut self, run: Run<'r>, observation: Observation) {
        self.excuse = None;
        match observation {
            Observation::Failed(result) => {
                self.tally.record(RunResult::Failed);
                self.last_failure = Some((run, *result));
                return;
            }
            Observation::Known { missing } => self.missing = missing,
            Observation::Passed => {}
        }
        self.tally.record(RunResult::Passed);
        self.last_pass = Some(run);
    }

    pub fn result(&self) -> CheckResult {
        let flaky_tests = match &self.last_failure {
            Some((_, result)) if self.decision() != Decision::Pass => return result.clone(),
            failure => failure.as_ref().map(|(_, result)| result.tests.clone()),
        };
        match (&self.last_pass, flaky_tests) {
            (None, _) => self.check.result(self.excuse.unwrap_or(CheckOutcome::Skipped)),
            (Some(run), flaky) if !run.passed() => CheckResult {
                tests: run.failing_tests(),
                flaky: flaky.unwrap_or_default(),
                ..self.check.result(CheckOutcome::Known)
            },
            (Some(_), Some(tests)) => CheckResult { tests, ..self.check.result(CheckOutcome::Flaky) },
            (Some(_), None) => self.check.result(CheckOutcome::Passed),
        }
    }

    pub fn last_failed_run(&self) -> Option<&Run<'r>> {
        self.last_failure.as_ref().map(|(run, _)| run)
    }

    /// A flaky test in a file that the change touched is the change's to mend.
    pub fn flakiness_in(&self, changes: &[(String, FileChange)]) -> Option<CheckResult> {
        let (run, result) = self.last_failure.as_ref()?;
        let mut flaky = run
            .evidence
            .as_ref()?
            .failures()
            .filter(|test| test.name.as_ref().is_some_and(|name| result.tests.contains(name)));
        if !flaky.any(|test| changes.iter().any(|(path, _)| test.lives_in(path))) {
            return None;
        }
        let cause = "is flaky in a file that this task changed".into();
        Some(run.as_failure(cause, result.tests.clone(), FailureKind::Check).blaming(Blame::Change))
    }
}

impl<'r> Checker<'r> {
    /// `tip` is what the commit was built on, and has the failures that may be tolerated.
    pub(super) fn settle(
        &self,
        workspace: &mut Workspace,
        commit: &str,
        tree: Tree,
        tip: &str,
        checks: &[&'r PlannedCheck],
    ) -> Result<Verdict<'r>> {
        let mut states = checks.iter().map(|check| self.initial_state(check, commit)).collect::<Result<Vec<_>>>()?;
        loop {
            let due = self.due(&states);
            if due.is_empty() {
                break;
            }
            if due.iter().any(|state| state.tally.needs_clean_state()) {
                workspace.renew()?;
            }
            let is_rerun = due.iter().any(|state| state.last_failure.is_some());
            let exclusivity = if is_rerun { Exclusivity::Alone } else { Exclusivity::Shared };
            let due: Vec<&PlannedCheck> = due.iter().map(|state| state.check).collect();
            let runs = match self.round(workspace, commit, tree, &due, exclusivity)? {
                Round::Ran(runs) => runs,
                Round::SetupFailed(result) => return Ok(Verdict::SetupFailed(result)),
            };
            for (run, observation) in self.observe(workspace, runs, tip, exclusivity)? {
                if !states.iter().any(|state| state.check.name == run.check.name) {
                    states.push(self.initial_state(run.check, commit)?);
                }
                if let Some(state) = states.iter_mut().find(|state| state.check.name == run.check.name) {
                    state.record(run, observation);
                }
            }
        }
        for state in &states {
            if state.decision() == Decision::Pass && state.result().outcome == CheckOutcome::Passed {
                self.record_pass(state.check, commit)?;
            }
        }
        Ok(Verdict::Checked(states))
    }

    /// The checks that are to run in the next round.
    fn due<'s>(&self, states: &'s [CheckState<'r>]) -> Vec<&'s CheckState<'r>> {
        let failed: Vec<&CheckState> = states.iter().filter(|state| state.decision() == Decision::Fail).collect();
        // A batch that fails is split, which tells more than a rerun would.
        let is_batch = self.request.candidates.len() > 1;
        let has_failure = states.iter().any(|state| state.last_failure.is_some());
        if (is_batch && has_failure) || failed.iter().any(|state| state.check.definition.first) {
            return Vec::new();
        }
        let unsettled = states.iter().filter(|state| state.decision() == Decision::RunAgain);
        // Once the work is known to go back, only other failures are worth settling.
        unsettled.filter(|state| failed.is_empty() || state.last_failure.is_some()).collect()
    }

    fn initial_state(&self, check: &'r PlannedCheck, commit: &str) -> Result<CheckState<'r>> {
        Ok(CheckState {
            check,
            tally: Tally::new(check.definition.retries, check.failed_earlier),
            excuse: self.excuse(check, commit)?,
            last_failure: None,
            last_pass: None,
            missing: BTreeSet::new(),
        })
    }

    pub(super) fn excuse(&self, check: &PlannedCheck, commit: &str) -> Result<Option<CheckOutcome>> {
        if self.request.clean || matches!(self.request.purpose, Purpose::Integration { .. }) {
            return Ok(None);
        }
        if self.pass_marker(check, commit, check.failed_earlier)?.exists() {
            return Ok(Some(CheckOutcome::Cached));
        }
        let paths = Scope::new(&check.definition.paths).and_then(|scope| scope.matcher()).unwrap_or_default();
        let Some(last_pass) = &check.last_pass else { return Ok(None) };
        if paths.is_empty()
            || self.context.repo.changes(last_pass, commit)?.iter().any(|(path, _)| paths.is_match(path))
        {
            return Ok(None);
        }
        Ok(Some(CheckOutcome::Skipped))
    }

    pub(super) fn record_pass(&self, check: &PlannedCheck, commit: &str) -> Result<()> {
        for is_confirmed in [false, check.failed_earlier] {
            let marker = self.pass_marker(check, commit, is_confirmed)?;
            marker.parent().map_or(Ok(()), dirs::create_private)?;
            dirs::create_file(&marker)?;
        }
        Ok(())
    }

    /// The file that exists once this check has passed on this commit's tree: once, or often enough to outweigh a failure.
    fn pass_marker(&self, check: &PlannedCheck, commit: &str, is_confirmed: bool) -> Result<PathBuf> {
        let first = self.request.checks.iter().map(|check| &check.definition).filter(|definition| definition.first);
        let conditions =
            format!("{:?} {:?} {:?} {is_confirmed}", check.definition, Vec::from_iter(first), self.context.worktree());
        let name = dirs::digest([self.context.repo.tree_of(commit)?.as_bytes(), conditions.as_bytes()]);
        Ok(self.context.folder().join("passes").join(name))
    }
}
