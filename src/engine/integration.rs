//! Brings a run's work to the user's branch, or to a pull request: the final checks, the final review, then the move.
//!
//! When the final checks fail, the task that is to blame is repaired like any other, and the checks run again.

use std::sync::Arc;

use super::state::*;
use super::{Effect, Event, RunEvent, Step, TaskEvent};
use crate::model::plan::{Instruction, Task, TaskKind};
use crate::model::{
    Blame, BranchMove, Cause, CheckResult, Culprit, Destination, FinalChecks, Finding, IntegrateRequest, Integrated,
    Note, Occasion, Problem, Rejection, RepoBranch, SYNC_STEM, Work, branch_ref,
};

impl Step<'_> {
    /// Takes the integration's next step. No job is in flight when this is called.
    pub(super) fn advance_integration(&mut self) {
        let Some(integration) = self.state.integration.clone() else { return };
        if let RunPhase::ShuttingDown(shutdown) = &self.state.phase {
            return self.fail_integration(shutdown.cause.clone());
        }
        let unfinished = integration.stage.tasks().iter().find(|&&at| !self.state.tasks[at].phase.is_final());
        if let Some(&at) = unfinished {
            if !self.waits_for_a_backoff() {
                self.fail_integration(self.state.why_stuck(at));
            }
            return;
        }
        match integration.stage {
            IntegrationStage::Requested => self.start_final_checks(integration.destination),
            IntegrationStage::Repairing { task, .. } if self.state.tasks[task].phase == Phase::Landed => {
                self.start_final_checks(integration.destination);
            }
            IntegrationStage::Repairing { task, is_merged } => {
                let cause = Box::new(self.state.tasks[task].cause().unwrap_or(Cause::StoppedByUser));
                self.fail_integration(Cause::RepairFailed { task: self.state.id(task), is_merged, cause });
            }
            IntegrationStage::Reviewing { moves, .. } => self.conclude_review(integration.destination, moves),
            IntegrationStage::Checking | IntegrationStage::Moving { .. } => {}
        }
    }

    fn start_final_checks(&mut self, destination: Destination) {
        self.emit(RunEvent::FinalChecksStarted {});
        self.effect(Effect::FinalChecks(self.state.integrate_request(destination)));
    }

    pub(super) fn on_final_checks(&mut self, result: Result<FinalChecks, Problem>) {
        if let RunPhase::ShuttingDown(shutdown) = &self.state.phase {
            return self.fail_integration(shutdown.cause.clone());
        }
        match result {
            Ok(FinalChecks::Passed(moves)) => self.start_final_reviews(moves),
            Ok(FinalChecks::Failed { repo, failures, culprit }) => {
                self.repair_culprit(repo, failures, culprit);
            }
            Ok(FinalChecks::Conflict { repo, branch, paths }) => {
                self.fail_integration(Cause::BranchConflict { repo, branch, paths })
            }
            Err(problem) => self.fail_integration(Cause::NotIntegrated { problem }),
        }
    }

    fn repair_culprit(&mut self, name: Option<String>, failures: Vec<CheckResult>, culprit: Culprit) {
        let repo = self.state.repo_named(&name);
        match culprit {
            Culprit::Commit(commit) => {
                let has_commit = |at: &usize| self.state.tasks[*at].all_commits_in(repo).contains(&&commit);
                let culprit = self.state.landed.iter().copied().find(has_commit);
                match culprit.filter(|&at| !self.state.tasks[at].task.is_read_only()) {
                    Some(at) => self.send_back(at, failures),
                    None => self.fail_integration(Cause::FinalChecks { repo: name, failures, is_merged: false }),
                }
            }
            // The merge fails the checks in the queue too, and so goes to an agent.
            Culprit::Merge(change) => {
                let task = change.task.id.clone();
                // A `sync` during the checks may have added the same task.
                if self.state.position(&task).is_none() {
                    self.import(vec![change]);
                }
                self.emit(RunEvent::IntegrationPostponed { task, is_merged: true });
            }
            Culprit::Branch { is_merged } => {
                self.fail_integration(Cause::FinalChecks { repo: name, failures, is_merged })
            }
        }
    }

    fn send_back(&mut self, at: usize, failures: Vec<CheckResult>) {
        self.emit(RunEvent::IntegrationPostponed { task: self.state.id(at), is_merged: false });
        self.drop_batches_from(|_| true);
        self.emit_for(at, TaskEvent::SentBack { checks: failures.iter().map(|result| result.name.clone()).collect() });
        let failures = failures.into_iter().map(|result| result.blaming(Blame::Change)).collect();
        self.reject(at, Rejection::Checks { failures });
    }

    fn start_final_reviews(&mut self, moves: Vec<BranchMove>) {
        let mut reviews = Vec::new();
        for branch_move in &moves {
            if self.state.settings.review.whole_run && branch_move.from != branch_move.to {
                let at = self.add_final_review(self.state.repo_named(&branch_move.repo));
                reviews.push(self.state.id(at));
            }
        }
        self.emit(RunEvent::FinalChecksPassed { moves, reviews });
    }

    /// The final review is a task, so that it has the same failover, budgets and logs as any other.
    fn add_final_review(&mut self, repo: usize) -> usize {
        let queue = &self.state.queues[repo];
        let id = self.state.unused_id_in("final-review", repo);
        let task = Task {
            kind: TaskKind::FinalReview,
            occasion: Some(Occasion::FinalReview),
            repo: queue.repo.clone(),
            ..Task::new(&id, Instruction::Prompt(String::new()))
        };
        let work = Work::new(branch_ref(&self.state.spec.id), queue.tip.clone(), queue.base.clone());
        let at = self.state.tasks.len();
        self.record(Event::Task(id, TaskEvent::Added { task: Arc::new(task) }));
        self.emit_for(at, TaskEvent::Imported { work, paths: Vec::new() });
        self.emit_for(at, TaskEvent::ReviewRequested {});
        at
    }

    fn conclude_review(&mut self, destination: Destination, moves: Vec<BranchMove>) {
        let findings: Vec<Finding> = self.state.final_findings().cloned().collect();
        if findings.iter().any(|finding| self.state.settings.review.objects_to(finding)) {
            return self.fail_integration(Cause::FinalReview { findings });
        }
        match destination {
            Destination::PullRequest => self.emit(RunEvent::Verified { notes: self.state.integration_notes() }),
            Destination::Branch => {
                self.emit(RunEvent::BranchesMoving {});
                self.effect(Effect::Integrate(self.state.integrate_request(destination), moves));
            }
        }
    }

    pub(super) fn on_integrated(&mut self, result: Result<Integrated, Problem>) {
        match result {
            Ok(mut done) => {
                if let Some(Integration { stage: IntegrationStage::Moving { notes }, .. }) = &self.state.integration {
                    done.notes.splice(..0, notes.iter().cloned());
                }
                self.emit(RunEvent::Integrated(done));
            }
            Err(problem) => self.fail_integration(Cause::NotIntegrated { problem }),
        }
    }

    pub(super) fn fail_integration(&mut self, cause: Cause) {
        let Some(integration) = self.state.integration.clone() else { return };
        self.emit(RunEvent::IntegrationFailed { cause });
        self.close_final_reviews();
        // A merge that could not be mended is no task of the user's, and the next `integrate` starts another.
        if let IntegrationStage::Repairing { task, is_merged: true } = integration.stage
            && self.state.tasks[task].phase.blocks()
        {
            self.set_aside(task, TaskEvent::Skipped {});
        }
    }

    /// A final review serves only the integration that asked for it.
    pub(super) fn close_final_reviews(&mut self) {
        let in_review = self.state.in_phase(PhaseKind::AwaitingReview).chain(self.state.in_phase(PhaseKind::Reviewing));
        let final_reviews: Vec<usize> =
            in_review.filter(|&at| self.state.tasks[at].task.kind == TaskKind::FinalReview).collect();
        for at in final_reviews {
            self.set_aside(at, TaskEvent::Advised {});
        }
    }
}

impl State {
    pub fn integrate_request(&self, destination: Destination) -> IntegrateRequest {
        let landed = || self.landed.iter().map(|&at| &self.tasks[at]);
        let may_have_changed_tests = |entry: &TaskState| {
            entry.task.kind != TaskKind::Work
                || entry.verdicts.checks.iter().any(|result| !result.changed_tests.is_empty())
        };
        let is_inherited = !self.spec.includes.is_empty();
        let has_changed_tests = is_inherited || landed().any(may_have_changed_tests);
        let branch = |repo: usize| {
            let queue = &self.queues[repo];
            RepoBranch {
                repo: queue.repo.clone(),
                into: queue.base_branch.clone(),
                base: queue.base.clone(),
                is_inherited,
                runs: std::iter::once(&self.spec.id).chain(&self.spec.includes).cloned().collect(),
                tip: queue.tip.clone(),
                integrated_tips: queue.integrated_tips.clone(),
                checks: self.planned_checks(repo, &[]),
                has_changed_tests,
                sync_id: self.unused_id_in(SYNC_STEM, repo),
            }
        };
        // The plan's repository comes last, so that no task reads as done while its work is missing.
        let branches = self.repos().rev().map(branch).collect();
        let tasks = landed().map(|entry| entry.task.clone()).collect();
        IntegrateRequest {
            destination,
            branches,
            tasks,
            included_tasks: Vec::new(),
            reverted: self.reverted_since_integration(),
        }
    }

    /// A reverted task needs its undoing. The mark of one that has moved to another run is that run's concern.
    fn reverted_since_integration(&self) -> Vec<Arc<Task>> {
        let mut reverted = Vec::new();
        for &undoing in self.landed.iter().skip(self.integrated) {
            if self.tasks[undoing].task.kind != TaskKind::Revert {
                continue;
            }
            for &at in &self.index.graph.dependents[undoing] {
                let entry = &self.tasks[at];
                if !matches!(entry.phase, Phase::Landed | Phase::Skipped { moved_to: Some(_) }) {
                    reverted.push(entry.task.clone());
                }
            }
        }
        reverted
    }

    /// Why a task that an integration waits for cannot go on.
    fn why_stuck(&self, at: usize) -> Cause {
        let obstacle = self.obstacle().filter(|cause| *cause != Cause::OtherTasksWait);
        let own_cause = self.tasks[at].cause().or_else(|| self.spent_budget(at));
        let unmet_need = self.index.graph.needs[at].iter().find(|&&need| !self.tasks[need].phase.is_met());
        let blocked = unmet_need.map(|&need| Cause::Blocked { by: self.id(need) });
        own_cause.or(blocked).or(obstacle).unwrap_or(Cause::NoAgent { task: self.id(at) })
    }

    fn final_findings(&self) -> impl Iterator<Item = &Finding> {
        let reviews = self.integration.iter().flat_map(|integration| integration.stage.tasks());
        reviews.flat_map(|&at| &self.tasks[at].verdicts.findings)
    }

    /// The results of the final checks in one repository, while the final review is going on.
    pub(super) fn final_results(&self, repo: usize) -> Vec<CheckResult> {
        let Some(Integration { stage: IntegrationStage::Reviewing { moves, .. }, .. }) = &self.integration else {
            return Vec::new();
        };
        let in_repo = moves.iter().filter(|branch_move| branch_move.repo == self.queues[repo].repo);
        in_repo.flat_map(|branch_move| branch_move.results.clone()).collect()
    }

    /// Flaky checks, and findings of the final review below its threshold.
    pub(super) fn integration_notes(&self) -> Vec<Note> {
        let results = self.repos().flat_map(|repo| self.final_results(repo));
        let flaky = results.filter(CheckResult::is_flaky).map(|result| Note::FlakyCheck { result: Box::new(result) });
        flaky.chain(self.final_findings().map(|finding| Note::FinalFinding { finding: finding.clone() })).collect()
    }
}
