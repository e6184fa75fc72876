//! Check runs: which one gets a free check slot, what it is asked, and what its result means.

use super::state::*;
use super::{CheckRunId, Effect, JobId, RunEvent, Step, Subject, TaskEvent};
use crate::model::plan::TaskId;
use crate::model::{
    Blame, Candidate, Cause, Check, CheckOutcome, CheckRequest, CheckResult, JobAbort, PlannedCheck, Purpose,
    Rejection, Revision, RunKind,
};

impl Step<'_> {
    /// The base goes first, then the queue, then work that awaits its review.
    pub(super) fn fill_check_slots(&mut self) {
        while self.has_free_check_slot() {
            let has_started = self.state.repos().any(|repo| self.check_base(repo) || self.form_batch(repo))
                || self.start_preview_check();
            if !has_started {
                return;
            }
        }
    }

    /// A batch that is being merged is about to need its slot.
    fn has_free_check_slot(&self) -> bool {
        let merging = self.state.batches().filter(|(_, batch)| batch.stage == BatchStage::Merging).count();
        self.state.check_runs.len() + merging < self.state.settings.check_jobs
    }

    /// Learns how the tip fares, if that is unknown and matters. Returns whether it started a check run.
    fn check_base(&mut self, repo: usize) -> bool {
        let state = &*self.state;
        let queue = &state.queues[repo];
        let matters = if repo == HOME { state.spec.kind == RunKind::Work } else { queue.is_used };
        let is_over = state.count_open() == 0 && (state.spec.options.until.is_none() || state.tasks.is_empty());
        if !matters || is_over || state.knows_tip(repo) || state.is_checking(repo, &Subject::Base) {
            return false;
        }
        let mut checks = state.planned_checks(repo, &[]);
        // A later check may need what a `first` one builds.
        checks.retain(|check| check.definition.first || !queue.health.contains_key(&check.name));
        let revision = Revision::Commit(queue.tip.clone());
        self.start_check_run(state.last_check_run + 1, repo, Subject::Base, revision, checks, Purpose::Base);
        true
    }

    /// Checks one task's work by itself, ahead of its review. Returns whether it started a check run.
    fn start_preview_check(&mut self) -> bool {
        let state = &*self.state;
        let subject_of = |at: usize| Subject::Preview { task: state.id(at) };
        let is_unchecked = |&at: &usize| !state.is_checking(state.tasks[at].repo, &subject_of(at));
        let mut unchecked = state.in_phase(PhaseKind::Checking).filter(is_unchecked);
        let Some((at, work)) = unchecked.find_map(|at| Some((at, state.tasks[at].output.work.clone()?))) else {
            return false;
        };
        drop(unchecked);
        let repo = state.tasks[at].repo;
        let subject = subject_of(at);
        let checks = state.planned_checks(repo, &[at]);
        let purpose = Purpose::Work { parent: work.base.clone() };
        self.start_check_run(state.last_check_run + 1, repo, subject, Revision::Work(work), checks, purpose);
        true
    }

    pub(super) fn start_check_run(
        &mut self,
        id: CheckRunId,
        repo: usize,
        subject: Subject,
        revision: Revision,
        checks: Vec<PlannedCheck>,
        purpose: Purpose,
    ) {
        let commit = match &revision {
            Revision::Commit(commit) => commit.clone(),
            Revision::Work(work) => work.commit.clone(),
        };
        let queue = &self.state.queues[repo];
        let request = CheckRequest {
            repo: queue.repo.clone(),
            label: id.to_string(),
            candidates: self.state.candidates(id, repo, subject.tasks()),
            revision,
            checks,
            purpose,
            clean: queue.needs_clean_checks,
        };
        self.emit(RunEvent::CheckStarted { id, repo: request.repo.clone(), subject, commit });
        self.effect(Effect::Check(id, request));
    }

    pub(super) fn cancel_check_runs(&mut self, is_unwanted: impl Fn(&Subject) -> bool) {
        let unwanted = self.state.check_runs.iter().filter(|(_, check_run)| is_unwanted(&check_run.subject));
        self.decision.effects.extend(unwanted.map(|(&id, _)| Effect::Cancel(JobId::Check(id))));
    }

    /// A batch's result is only recorded here. It is judged once the batch is first in its queue.
    pub(super) fn on_checked(&mut self, id: CheckRunId, result: Result<Vec<CheckResult>, JobAbort>) {
        let Some(check_run) = self.state.check_runs.get(&id).cloned() else { return };
        let tip_was_known = self.state.knows_tip(check_run.repo);
        self.emit(RunEvent::CheckFinished { id, results: result.clone().ok() });
        match (result, check_run.subject) {
            (Ok(results), Subject::Base) if !tip_was_known => self.learn_base(check_run.repo, results),
            (Ok(results), Subject::Preview { task }) => self.judge_preview(&task, &check_run.commit, results),
            (Ok(_), _) => {}
            (Err(abort), _) => self.abandon_batch(id, abort),
        }
    }

    fn learn_base(&mut self, repo: usize, mut failures: Vec<CheckResult>) {
        failures.retain(|result| result.failed() || result.outcome == CheckOutcome::Known);
        if failures.is_empty() {
            return;
        }
        self.emit(RunEvent::BaseRed {
            repo: self.state.queues[repo].repo.clone(),
            checks: failures.iter().map(|result| result.name.clone()).collect(),
            cause: Cause::RedBranch { failures: failures.clone() },
        });
        if let Some(broken) = failures.iter().find(|result| result.blames(Blame::Settings)) {
            self.hold(Cause::BrokenCheck { failure: Box::new(broken.clone()) });
        }
        // These batches were checked with no list of the failures to expect.
        if failures.iter().any(|result| result.outcome == CheckOutcome::Known) {
            self.drop_batches_in(repo, |batch| batch.stage == BatchStage::Checking || batch.stage.has_failed());
        }
    }

    /// A failure that is not the task's own is left for the queue, whose checks decide whether work lands.
    fn judge_preview(&mut self, task: &str, commit: &str, results: Vec<CheckResult>) {
        let Some(at) = self.state.position(task) else { return };
        let entry = &self.state.tasks[at];
        if entry.phase != Phase::Checking || entry.output.work.as_ref().is_none_or(|work| work.commit != commit) {
            return;
        }
        match own_failures(results) {
            Some(rejection) => self.reject(at, rejection),
            None if self.state.settings.reviewer.is_empty() => self.emit_for(at, TaskEvent::Queued {}),
            None => self.emit_for(at, TaskEvent::ReviewRequested {}),
        }
    }
}

/// Returns the failures that the tip does not share, if there are any.
pub(super) fn own_failures(mut failures: Vec<CheckResult>) -> Option<Rejection> {
    failures.retain(|result| result.failed() && !result.blames(Blame::Tip));
    (!failures.is_empty()).then_some(Rejection::Checks { failures })
}

impl State {
    /// Returns the project's checks, and these tasks' own.
    pub(super) fn planned_checks(&self, repo: usize, tasks: &[usize]) -> Vec<PlannedCheck> {
        let queue = &self.queues[repo];
        let mut checks = Vec::new();
        for (name, definition) in self.settings.checks_of(queue.repo.as_ref()) {
            let mut check = PlannedCheck::new(name.clone(), definition.clone());
            match queue.health.get(name) {
                Some(Health::Green { at }) => check.last_pass = Some(at.clone()),
                Some(Health::Known(tests)) => check.known = tests.clone(),
                Some(Health::Red) => check.red_on_tip = true,
                None => {}
            }
            checks.push(check);
        }
        for entry in tasks.iter().map(|&at| &self.tasks[at]).filter(|entry| entry.repo == repo) {
            for (command, number) in entry.task.checks.iter().zip(1..) {
                let check = PlannedCheck::new(format!("{}#{number}", entry.task.id), Check::running(command));
                checks.push(PlannedCheck { owner: Some(entry.task.id.clone()), ..check });
            }
        }
        for check in &mut checks {
            check.failed_earlier = tasks.iter().any(|&at| self.tasks[at].verdicts.suspect_checks.contains(&check.name));
        }
        checks
    }

    fn candidates(&self, id: CheckRunId, repo: usize, tasks: &[TaskId]) -> Vec<Candidate> {
        let commits = self.batch(id).map(|(_, batch)| batch.commits.as_slice()).unwrap_or_default();
        let in_batch: std::collections::HashSet<&TaskId> = tasks.iter().collect();
        let candidate = |(number, entry): (usize, &TaskState)| Candidate {
            task: entry.task.id.clone(),
            commit: commits.get(number).map(|merged| merged.commit.clone()),
            builds_on_batch: entry.task.needs.iter().any(|need| in_batch.contains(need)),
            reason: entry.tests_reason(),
            accepted_paths: entry.verdicts.accepted_paths.clone(),
            earlier_failures: if entry.lands_only_its_mark() {
                Vec::new()
            } else {
                entry.verdicts.earlier_failures.clone()
            },
            broke_the_tip: self.queues[repo].needs_clean_checks && !entry.commits.earlier.is_empty(),
        };
        tasks.iter().filter_map(|task| self.task(task)).enumerate().map(candidate).collect()
    }

    pub(super) fn knows_tip(&self, repo: usize) -> bool {
        let queue = &self.queues[repo];
        self.settings.checks_of(queue.repo.as_ref()).keys().all(|name| queue.health.contains_key(name))
    }

    fn is_checking(&self, repo: usize, subject: &Subject) -> bool {
        self.check_runs.values().any(|check_run| check_run.repo == repo && check_run.subject == *subject)
    }
}
