//! Runs checks on one commit, in a worktree that no agent has touched, and works out whose fault a failure is.

mod excerpt;
mod junit;
mod lane;
mod reports;
mod round;
mod tap;

use std::path::PathBuf;

pub use round::Turns;
use round::{Company, Round};

use super::{
    Blame, CheckRequest, CheckResult, Failure, Halt, JobError, Jobs, Line, PlannedCheck, Purpose, Result, Revision,
};
use crate::dirs;
use crate::plan::Scope;
use crate::process::Cancel;
use crate::protocol::CheckOutcome;
use crate::worktree::{Lease, Use, WorktreeError};
use lane::Lane;

/// A failure of the set-up command is reported as a check of this name.
const SETUP: &str = "worktree set-up";

struct Checker<'a> {
    jobs: Jobs<'a>,
    request: &'a CheckRequest,
    cancel: &'a Cancel,
    line: &'a Line,
}

impl Jobs<'_> {
    pub fn check(&self, request: &CheckRequest, cancel: &Cancel, line: &Line) -> Result<Vec<CheckResult>, Halt> {
        Ok(self.run_checks(request, cancel, line)?)
    }

    pub(super) fn run_checks(&self, request: &CheckRequest, cancel: &Cancel, line: &Line) -> Result<Vec<CheckResult>> {
        let commit = match &request.revision {
            Revision::Commit(commit) => commit.clone(),
            Revision::Work(work) => work.change(self.repo)?,
        };
        match &self.settings.cluster {
            Some(cluster) => self.check_remotely(cluster, request, &commit, cancel, line),
            None => Checker { jobs: *self, request, cancel, line }.run(&commit),
        }
    }
}

impl Checker<'_> {
    fn run(&self, commit: &str) -> Result<Vec<CheckResult>> {
        let (mut results, mut due) = (Vec::new(), Vec::new());
        for check in &self.request.checks {
            match self.excuse(check, commit)? {
                Some(outcome) => results.push(check.result(outcome)),
                None => due.push(check),
            }
        }
        if due.is_empty() {
            return Ok(results);
        }
        let mut lease = self.jobs.lease(self.worktree_use(), None)?;
        let (mut lanes, mut setup) = self.run_on(&mut lease, commit, &due, Company::Others)?;
        for lane in lanes.iter().filter(|lane| lane.result.outcome == CheckOutcome::Passed) {
            let marker = self.pass_marker(lane.check, commit)?;
            marker.parent().map_or(Ok(()), dirs::create_private)?;
            dirs::create_file(&marker)?;
        }
        match &self.request.purpose {
            Purpose::Single { parent } => self.assign_blame(&mut lease, &mut lanes, setup.as_mut(), parent, commit)?,
            Purpose::Fresh => lease.discard()?,
            Purpose::Base | Purpose::Batch => {}
        }
        results.extend(setup.into_iter().chain(lanes.into_iter().map(|lane| lane.result)));
        results
            .iter_mut()
            .flat_map(|result| &mut result.failure)
            .for_each(|failure| failure.command = self.jobs.secrets.mask(&failure.command));
        if results.iter().any(CheckResult::failed) {
            self.jobs.require_space()?;
        }
        Ok(results)
    }

    /// Why a check need not run, if it need not.
    fn excuse(&self, check: &PlannedCheck, commit: &str) -> Result<Option<CheckOutcome>> {
        if self.request.purpose == Purpose::Fresh {
            return Ok(None);
        }
        if self.pass_marker(check, commit)?.exists() {
            return Ok(Some(CheckOutcome::Cached));
        }
        let paths = Scope::new(&check.definition.paths).and_then(|scope| scope.matcher()).unwrap_or_default();
        let Some(last_pass) = check.last_pass.as_ref().filter(|_| !paths.is_empty()) else { return Ok(None) };
        let is_affected = self.jobs.repo.changes(last_pass, commit)?.iter().any(|(path, _)| paths.is_match(path));
        Ok((!is_affected).then_some(CheckOutcome::Skipped))
    }

    /// The file that exists once this check has passed cleanly on this commit's tree.
    fn pass_marker(&self, check: &PlannedCheck, commit: &str) -> Result<PathBuf> {
        let definition = format!("{:?} {:?}", check.definition, self.jobs.worktree());
        Ok(self
            .jobs
            .folder()
            .join("passes")
            .join(dirs::digest([self.jobs.repo.tree_of(commit)?.as_bytes(), definition.as_bytes()])))
    }

    /// Gives a lane for each check, and the failure of the set-up if that kept them from running.
    fn run_on<'c>(
        &self,
        lease: &mut Lease,
        commit: &str,
        checks: &[&'c PlannedCheck],
        company: Company,
    ) -> Result<(Vec<Lane<'c>>, Option<CheckResult>)> {
        let label = &self.request.label;
        let logs = self.jobs.folder().join("checks").join(if company == Company::Alone {
            format!("{label}-tip")
        } else {
            label.clone()
        });
        let mut lanes =
            checks.iter().map(|check| Lane::new(check, self.jobs.repo, commit)).collect::<Result<Vec<_>>>()?;
        let log = logs.join("set-up.log");
        match self.jobs.prepare(lease, self.worktree_use(), commit, &log, self.cancel) {
            Err(JobError::Worktree(WorktreeError::Setup(excerpt))) => {
                let command = self.jobs.worktree().setup.clone().unwrap_or("git checkout".into());
                let failure = Failure {
                    command,
                    cause: "failed".into(),
                    excerpt,
                    log: log.display().to_string(),
                    blame: Blame::Undecided,
                };
                let result = CheckResult { failure: Some(failure), ..CheckResult::new(SETUP, CheckOutcome::Failed) };
                return Ok((lanes, Some(result)));
            }
            prepared => prepared?,
        };
        let Self { jobs, request, cancel, line } = *self;
        Round { jobs, lease, commit, logs, purpose: &request.purpose, company, cancel, line }.run(&mut lanes)?;
        Ok((lanes, None))
    }

    /// What failed is run again without the change, uncached. The change is to blame for what passes there.
    fn assign_blame(
        &self,
        lease: &mut Lease,
        lanes: &mut [Lane],
        setup: Option<&mut CheckResult>,
        parent: &str,
        commit: &str,
    ) -> Result<()> {
        if lanes.iter().any(|lane| lane.result.is_flaky()) {
            let changes = self.jobs.repo.changes(parent, commit)?;
            lanes.iter_mut().for_each(|lane| lane.own_up_to_flakiness(&changes));
        }
        let mut undecided: Vec<&mut Lane> =
            lanes.iter_mut().filter(|lane| lane.result.blames(Blame::Undecided)).collect();
        if undecided.is_empty() && setup.is_none() {
            return Ok(());
        }
        let checks: Vec<&PlannedCheck> = undecided.iter().map(|lane| lane.check).collect();
        let (controls, control_setup) = self.run_on(lease, parent, &checks, Company::Alone)?;
        let blame = |result: &mut CheckResult, tip_is_sound: bool| {
            result
                .failure
                .iter_mut()
                .for_each(|failure| failure.blame = if tip_is_sound { Blame::Change } else { Blame::Tip });
        };
        for (lane, control) in undecided.iter_mut().zip(controls) {
            blame(&mut lane.result, !matches!(control.result.outcome, CheckOutcome::Failed | CheckOutcome::Skipped));
        }
        setup.into_iter().for_each(|setup| blame(setup, control_setup.is_none()));
        Ok(())
    }

    fn worktree_use(&self) -> Use {
        if self.request.purpose == Purpose::Fresh { Use::Fresh } else { Use::Check }
    }
}

impl PlannedCheck {
    fn result(&self, outcome: CheckOutcome) -> CheckResult {
        CheckResult { owner: self.owner.clone(), ..CheckResult::new(&self.name, outcome) }
    }
}
