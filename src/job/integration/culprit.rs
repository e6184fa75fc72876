//! Finds what made the final checks fail: a commit of the run, the merge with the user's new commits, or neither.
//!
//! The run's work is blamed only once a commit without it has been seen to pass. An outage, or a command that cannot
//! start, fails every commit alike, and so is never a task's fault.

use super::final_checks::{CleanChecker, log_label};
use crate::git::short_name;
use crate::job::{MergedCommit, merge_change};
use crate::model::{
    BranchMove, CheckResult, CommitId, Culprit, FinalChecks, ImportedChange, PlannedCheck, Problem, ProblemKind,
};
use crate::text::list;

pub(super) struct CulpritSearch<'a> {
    checker: &'a CleanChecker<'a>,
    failed_move: &'a BranchMove,
    /// The failures that the search is to explain.
    failures: Vec<CheckResult>,
    /// How many commits have been checked, so that each gets its own logs.
    steps: u32,
}

impl<'a> CulpritSearch<'a> {
    pub fn new(checker: &'a CleanChecker<'a>, failed_move: &'a BranchMove) -> Self {
        let failures = failed_move.results.iter().filter(|result| result.failed()).cloned().collect();
        Self { checker, failed_move, failures, steps: 0 }
    }

    pub fn run(mut self) -> Result<FinalChecks, Problem> {
        let culprit = self.find()?;
        Ok(FinalChecks::Failed { repo: self.failed_move.repo.clone(), failures: self.failures, culprit })
    }

    fn find(&mut self) -> Result<Culprit, Problem> {
        let branch = self.checker.branch;
        let is_merged = self.failed_move.to != branch.tip;
        if is_merged {
            let failures_of_tip = self.failures_on(&branch.tip)?;
            if failures_of_tip.is_empty() {
                return self.blame_merge_or_users_branch();
            }
            // A repair starts from the tip, so its agent is shown how the tip fails.
            self.failures = failures_of_tip;
        }
        if branch.tip == branch.base || self.fails(&branch.base)? {
            return Ok(Culprit::Branch { is_merged: false });
        }
        let commit = self.bisect()?;
        // If every earlier commit passed, the tip may have failed only because of an outage that has since ended.
        if commit == branch.tip && !self.fails(&branch.tip)? {
            let names = list(self.failures.iter().map(|result| format!("`{}`", result.name)));
            let cause = format!("{names} failed in a fresh worktree, but not when checked again later");
            return Err(Problem::new(ProblemKind::NotAccepted, cause).hint("integrate again"));
        }
        Ok(Culprit::Commit(commit))
    }

    fn blame_merge_or_users_branch(&mut self) -> Result<Culprit, Problem> {
        let users_head = self.failed_move.from.clone();
        if self.fails(&users_head)? {
            return Ok(Culprit::Branch { is_merged: true });
        }
        Ok(Culprit::Merge(self.sync_with(users_head)?))
    }

    fn sync_with(&self, users_head: CommitId) -> Result<ImportedChange, Problem> {
        let context = self.checker.context;
        let branch = self.checker.branch;
        let name = short_name(&self.failed_move.branch);
        let merged = MergedCommit::of_users_branch(&branch.history(context.repo)?, users_head)?;
        merge_change(context.repo, context.run, &branch.sync_id, branch.repo.clone(), name, merged)
    }

    /// Returns a commit of the run that fails while its parent passes, given that the base passes and the tip fails.
    fn bisect(&mut self) -> Result<CommitId, Problem> {
        let commits = self.commits_from_base_to_tip()?;
        let mut passing = 0;
        let mut failing = commits.len() - 1;
        while failing - passing > 1 {
            let middle = passing.midpoint(failing);
            if self.fails(&commits[middle])? {
                failing = middle;
            } else {
                passing = middle;
            }
        }
        Ok(commits[failing].clone())
    }

    /// Only first parents are followed, since each of those commits is one task's.
    fn commits_from_base_to_tip(&self) -> Result<Vec<CommitId>, Problem> {
        let branch = self.checker.branch;
        let mut commit = branch.tip.clone();
        let mut commits = vec![commit.clone()];
        while commit != branch.base {
            commit = self.checker.context.repo.first_parent(&commit)?;
            commits.push(commit.clone());
        }
        commits.reverse();
        Ok(commits)
    }

    fn fails(&mut self, commit: &CommitId) -> Result<bool, Problem> {
        Ok(!self.failures_on(commit)?.is_empty())
    }

    /// Returns those of the failed checks that fail on this commit too.
    fn failures_on(&mut self, commit: &CommitId) -> Result<Vec<CheckResult>, Problem> {
        self.steps += 1;
        let label = format!("{}-search-{}", log_label(self.failed_move), self.steps);
        // A commit is not expected to pass tests that the user added or mended after it was made.
        let shared = self.checker.context.repo.common_ancestor(commit, &self.failed_move.from)?;
        let known_from = shared.unwrap_or_else(|| self.checker.branch.base.clone());
        let mut results = self.checker.check(commit, &known_from, &self.checks_to_run(), label)?;
        results.retain(|result| result.failed() && self.has_failed(&result.name));
        Ok(results)
    }

    /// Returns the failed checks, with the `first` checks whose output they may need.
    fn checks_to_run(&self) -> Vec<PlannedCheck> {
        let mut checks = self.checker.branch.checks.clone();
        // When no check has failed, the worktree's set-up did, and that runs only for the sake of a check.
        if !checks.iter().any(|check| self.has_failed(&check.name)) {
            checks.sort_by_key(|check| !check.definition.first);
            checks.truncate(1);
            return checks;
        }
        let needs_first_checks = checks.iter().any(|check| self.has_failed(&check.name) && !check.definition.first);
        checks.retain(|check| self.has_failed(&check.name) || (needs_first_checks && check.definition.first));
        checks
    }

    fn has_failed(&self, name: &str) -> bool {
        self.failures.iter().any(|result| result.name == name)
    }
}
