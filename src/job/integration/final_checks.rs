//! Works out where each of the user's branches would move to, and checks that commit in a clean worktree.

use super::culprit::CulpritSearch;
use super::refused;
use crate::git::short_name;
use crate::job::{JobChannel, RepoContext, RunContext};
use crate::model::{
    BranchMove, CheckRequest, CheckResult, CommitId, Destination, FinalChecks, IntegrateRequest, PlannedCheck, Problem,
    Purpose, RepoBranch, Revision, branch_of,
};
use crate::process::Cancel;
use crate::source::MarkMerge;
use crate::text::short;

enum PlannedMove {
    /// The move has no check results yet.
    Ready(BranchMove),
    /// The user's branch conflicts with the run's in these paths.
    Conflict(Vec<String>),
}

/// Runs checks for the run's branch in one repository, each time in a new worktree.
pub(super) struct CleanChecker<'a> {
    pub context: RepoContext<'a>,
    pub branch: &'a RepoBranch,
    cancel: &'a Cancel,
    channel: &'a JobChannel,
}

impl RunContext {
    /// Returns the moves that have passed the checks, or what stands in their way. No branch moves yet.
    pub fn final_checks(
        &self,
        request: &IntegrateRequest,
        cancel: &Cancel,
        channel: &JobChannel,
    ) -> Result<FinalChecks, Problem> {
        // Every repository is merged before any is checked, since a conflict is much quicker to find.
        let mut planned = Vec::new();
        for (context, branch) in self.branches_with_work(request)? {
            match context.plan_move(branch, request, cancel) {
                Ok(PlannedMove::Ready(branch_move)) => {
                    planned.push((CleanChecker { context, branch, cancel, channel }, branch_move));
                }
                Ok(PlannedMove::Conflict(paths)) => {
                    return Ok(FinalChecks::Conflict {
                        repo: branch.repo.clone(),
                        branch: short_name(branch.target_ref()).into(),
                        paths,
                    });
                }
                Err(problem) => return Err(context.nothing_done(request.destination, problem)),
            }
        }

        let mut moves = Vec::new();
        for (checker, mut branch_move) in planned {
            let explain = |problem: Problem| checker.context.nothing_done(request.destination, problem);
            branch_move.results = checker.check_move(&branch_move).map_err(explain)?;
            if branch_move.results.iter().any(CheckResult::failed) {
                return CulpritSearch::new(&checker, &branch_move).run().map_err(explain);
            }
            moves.push(branch_move);
        }
        Ok(FinalChecks::Passed(moves))
    }
}

impl RepoContext<'_> {
    fn plan_move(
        &self,
        branch: &RepoBranch,
        request: &IntegrateRequest,
        cancel: &Cancel,
    ) -> Result<PlannedMove, Problem> {
        self.require_branch_at(&branch.tip)?;
        let ready = |from: &CommitId, to: &CommitId| {
            PlannedMove::Ready(BranchMove {
                repo: branch.repo.clone(),
                branch: branch.target_ref().into(),
                from: from.clone(),
                to: to.clone(),
                results: Vec::new(),
            })
        };
        if request.destination == Destination::PullRequest {
            return Ok(ready(&branch.base, &branch.tip));
        }
        self.repo.undo_interrupted_move()?;
        let head = self.head_of_target(branch)?;
        if self.repo.contains(&head, &branch.tip)? {
            return Ok(ready(&head, &head));
        }
        self.require_no_operation_on(branch.target_ref())?;

        let history = branch.history(self.repo)?;
        let base = history.merge_base(&head)?;
        // Only the plan's own repository holds done marks.
        let run_tree = if self.name.is_none() {
            let marks = MarkMerge { start: history.start(), base: &base, users_head: &head, run_tip: &branch.tip };
            let sources = self.plan_files().map(|(_, source)| source);
            let landed = [request.included_tasks.as_slice(), request.tasks.as_slice()].concat();
            self.sources().without_outdated_marks(sources, &landed, &marks)?
        } else {
            self.repo.tree_of(&branch.tip)?
        };

        let is_rewritten = history.is_rewritten_in(&head)?;
        if !is_rewritten && base == head {
            if run_tree == self.repo.tree_of(&branch.tip)? {
                return Ok(ready(&head, &branch.tip));
            }
            let message = format!("Reopen the tasks that changed during {}\n", branch_of(self.run));
            let commit = self.committer()?.commit(&run_tree, &[branch.tip.as_str()], &message, cancel)?;
            return Ok(ready(&head, &commit));
        }

        let merge = if is_rewritten {
            self.repo.apply_change(&base, &run_tree, &history.with_lost_work(&head, &base)?)?
        } else {
            self.repo.merge(&head, &self.repo.commit_internal(&run_tree, &[branch.tip.as_str()], "run")?)?
        };
        if !merge.conflicts.is_empty() {
            return Ok(PlannedMove::Conflict(merge.conflicts));
        }
        let commit = if is_rewritten {
            self.replay(&history, &head, merge.tree, cancel)?
        } else {
            let message = format!("Merge {}\n", branch_of(self.run));
            self.committer()?.commit(&merge.tree, &[head.as_str(), branch.tip.as_str()], &message, cancel)?
        };
        Ok(ready(&head, &commit))
    }

    /// Returns the commit that the user's branch is at now.
    fn head_of_target(&self, branch: &RepoBranch) -> Result<CommitId, Problem> {
        let hint = format!("merge it yourself with `git merge {}`", branch_of(self.run));
        let is_on_a_branch = self.repo.start(None).is_ok_and(|head| head.branch.is_some());
        if branch.into.is_none() && is_on_a_branch {
            return Err(refused("the run did not start from a branch").hint(hint));
        }
        match self.repo.resolve(branch.target_ref())? {
            Some(head) => Ok(head),
            None => Err(refused(format!("the branch {} is gone", short_name(branch.target_ref()))).hint(hint)),
        }
    }
}

impl CleanChecker<'_> {
    fn check_move(&self, branch_move: &BranchMove) -> Result<Vec<CheckResult>, Problem> {
        if branch_move.from == branch_move.to || self.branch.checks.is_empty() {
            return Ok(Vec::new());
        }
        // The queue has checked the tip, but nothing has checked a merge with the user's new commits.
        if branch_move.to == self.branch.tip && !self.context.settings.fresh_check {
            return Ok(Vec::new());
        }
        self.check(&branch_move.to, &branch_move.from, &self.branch.checks, log_label(branch_move))
    }

    /// Runs checks on `commit`. Tests that also fail on its ancestor `known_from` are tolerated as known failures.
    pub fn check(
        &self,
        commit: &CommitId,
        known_from: &CommitId,
        checks: &[PlannedCheck],
        label: String,
    ) -> Result<Vec<CheckResult>, Problem> {
        let purpose = if commit == known_from {
            Purpose::Base
        } else {
            Purpose::Integration { branch: known_from.clone(), has_changed_tests: self.branch.has_changed_tests }
        };
        let request = CheckRequest {
            repo: self.branch.repo.clone(),
            label,
            candidates: Vec::new(),
            revision: Revision::Commit(commit.clone()),
            checks: checks.to_vec(),
            purpose,
            clean: true,
        };
        Ok(self.context.run_checks(&request, self.cancel, self.channel)?)
    }
}

/// The label names the commit, so that the checks after a repair keep the logs of those that failed.
pub(super) fn log_label(branch_move: &BranchMove) -> String {
    format!("integrate-{}", short(&branch_move.to))
}
