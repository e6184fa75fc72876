//! Runs checks on one commit, in a worktree that no agent has touched, and works out whose fault a failure is.
//!
//! | File | Answers |
//! | --- | --- |
//! | `round` | How does each check run once, with no leftovers? |
//! | `verdict`, `reruns` | How many rounds does it take to believe the result? |
//! | `known`, `evidence`, `renames` | Is a failure one that the tip has too? |
//! | `blame` | Does the tip fail without the work? |
//! | `weakening`, `evasion` | Did the work pass by changing the tests? |
//! | `definitions`, `removed_tests` | Which tests did the work add to a file, or take from it? |
//! | `lost_tests` | Which tests do the reports show to have stopped running? |
//! | `test_files`, `doctests`, `scripts`, `makefile` | Which files, and parts of files, are the tests and not the product? |

mod blame;
mod definitions;
mod doctests;
mod evasion;
mod evidence;
mod excerpt;
mod junit;
mod known;
mod lost_tests;
mod makefile;
mod output;
mod removed_tests;
mod renames;
mod reports;
mod reruns;
mod round;
mod run;
mod rust_tests;
mod scripts;
mod steps;
mod tap;
mod test_files;
mod verdict;
mod weakening;

pub use round::CheckLocks;
use round::{Tree, Workspace};
use steps::Steps;
use verdict::Verdict;

use super::{JobChannel, RepoContext, Result};
use crate::model::{Blame, CheckOutcome, CheckRequest, CheckResult, JobAbort, PlannedCheck, Purpose, Revision};
use crate::process::Cancel;
use crate::worktree::Use;

/// A failure of the set-up command is reported as a check of this name.
const SETUP: &str = "worktree set-up";

struct Checker<'r> {
    context: RepoContext<'r>,
    request: &'r CheckRequest,
    cancel: &'r Cancel,
    channel: &'r JobChannel,
}

impl RepoContext<'_> {
    pub fn check(
        &self,
        request: &CheckRequest,
        cancel: &Cancel,
        channel: &JobChannel,
    ) -> Result<Vec<CheckResult>, JobAbort> {
        Ok(self.run_checks(request, cancel, channel)?)
    }

    pub(super) fn run_checks(
        &self,
        request: &CheckRequest,
        cancel: &Cancel,
        channel: &JobChannel,
    ) -> Result<Vec<CheckResult>> {
        let commit = match &request.revision {
            Revision::Commit(commit) => commit.clone(),
            Revision::Work(work) => work.change(self.repo)?,
        };
        match &self.settings.cluster {
            Some(cluster) => self.check_remotely(cluster, request, &commit, cancel, channel),
            None => Checker { context: *self, request, cancel, channel }.run(&commit),
        }
    }

    /// What a command comes down to, with its scripts as this commit has them.
    pub(super) fn steps(&self, command: &str, commit: &str) -> Steps {
        steps::expand(command, &|path| self.read_text(commit, path).ok().flatten())
    }

    fn read_text(&self, tree: &str, path: &str) -> Result<Option<String>> {
        Ok(self.repo.read_file(tree, path)?.map(|bytes| String::from_utf8_lossy(&bytes).into_owned()))
    }
}

impl Checker<'_> {
    fn run(&self, commit: &str) -> Result<Vec<CheckResult>> {
        let worktree_use = if self.request.clean { Use::Fresh } else { Use::Check };
        let mut workspace = Workspace::new(self.context.lease(worktree_use, None)?);
        let mut results = match &self.request.purpose {
            Purpose::Base => self.check_base(&mut workspace, commit)?,
            Purpose::Work { parent } => self.check_work(&mut workspace, commit, parent)?,
            Purpose::Integration { branch, .. } => {
                let checks: Vec<&PlannedCheck> = self.request.checks.iter().collect();
                self.settle(&mut workspace, commit, Tree::Candidate, branch, &checks)?.results()
            }
        };
        if self.request.clean {
            workspace.lease.discard()?;
        }
        for failure in results.iter_mut().flat_map(|result| &mut result.failure) {
            failure.command = self.context.secrets.mask(&failure.command);
        }
        if results.iter().any(CheckResult::failed) {
            self.context.require_space()?;
        }
        Ok(results)
    }

    fn check_work(&self, workspace: &mut Workspace, commit: &str, parent: &str) -> Result<Vec<CheckResult>> {
        let mut results = self.judge(workspace, commit, parent)?;
        // A batch that fails is split until one task is left, and only that one can be blamed.
        let [candidate] = &self.request.candidates[..] else { return Ok(results) };
        if candidate.broke_the_tip {
            return Ok(blaming_the_change(results));
        }
        let undecided = results.clone();
        self.assign_blame(workspace, &mut results, parent)?;
        let is_expected =
            |name: &String| self.request.checks.iter().any(|check| check.name == *name && check.red_on_tip);
        if results.iter().all(|result| !result.blames(Blame::Tip) || is_expected(&result.name)) {
            return Ok(results);
        }
        // The tip passed before. Its failure is an outage only if it is no doing of this worktree's caches.
        workspace.renew()?;
        results = undecided;
        self.assign_blame(workspace, &mut results, parent)?;
        if results.iter().any(|result| result.blames(Blame::Tip)) {
            return Ok(results);
        }
        Ok(blaming_the_change(self.judge_again(workspace, commit, parent, &results)?))
    }

    fn judge(&self, workspace: &mut Workspace, commit: &str, parent: &str) -> Result<Vec<CheckResult>> {
        let checks: Vec<&PlannedCheck> = self.request.checks.iter().collect();
        let verdict = self.settle(workspace, commit, Tree::Candidate, parent, &checks)?;
        let mut results = verdict.results();
        let Verdict::Checked(states) = verdict else { return Ok(results) };
        if results.iter().any(CheckResult::is_flaky) {
            let changes = self.context.repo.changes(parent, commit)?;
            for (result, state) in results.iter_mut().zip(&states).filter(|(result, _)| result.is_flaky()) {
                if let Some(failure) = state.flakiness_in(&changes) {
                    *result = failure;
                }
            }
        }
        if !results.iter().any(CheckResult::failed) {
            self.guard_tests(workspace, commit, parent, &states, &mut results)?;
        }
        Ok(results)
    }

    /// The earlier failures were in a state that failed the tip too, but they were seen, so one pass is not enough.
    fn judge_again(
        &self,
        workspace: &mut Workspace,
        commit: &str,
        parent: &str,
        earlier: &[CheckResult],
    ) -> Result<Vec<CheckResult>> {
        let mut request = self.request.clone();
        for check in &mut request.checks {
            check.failed_earlier |= earlier.iter().any(|result| result.name == check.name && result.failed());
        }
        Checker { request: &request, ..*self }.judge(workspace, commit, parent)
    }
}

fn blaming_the_change(results: Vec<CheckResult>) -> Vec<CheckResult> {
    let decide =
        |result: CheckResult| if result.blames(Blame::Undecided) { result.blaming(Blame::Change) } else { result };
    results.into_iter().map(decide).collect()
}

impl PlannedCheck {
    fn result(&self, outcome: CheckOutcome) -> CheckResult {
        CheckResult { owner: self.owner.clone(), ..CheckResult::new(&self.name, outcome) }
    }
}
