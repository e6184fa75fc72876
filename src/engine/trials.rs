//! Check runs: who gets a free check slot, and what a result means.

use std::collections::BTreeSet;

use super::event::{CheckRunId, RunEvent, Subject, TaskEvent};
use super::state::{HOME, Health, Phase, Stage, State, TaskState};
use super::{Effect, JobId, Step};
use crate::model::{
    Blame, Check, CheckOutcome, CheckRequest, CheckResult, JobAbort, PlannedCheck, Purpose, Rejection, Revision,
};
use crate::text::list;

impl Step<'_> {
    pub(super) fn fill_check_slots(&mut self) {
        while self.has_free_check_slot()
            && (self.state.repos().any(|repo| self.check_base(repo) || self.form_batch(repo)) || self.preview())
        {
        }
    }

    fn has_free_check_slot(&self) -> bool {
        let merging = self.state.batches().filter(|(_, batch)| batch.stage == Stage::Merging).count();
        self.state.trials.len() + merging < self.state.settings.check_jobs
    }

    fn check_base(&mut self, repo: usize) -> bool {
        let (state, queue) = (&*self.state, &self.state.queues[repo]);
        let matters = if repo == HOME { !state.spec.is_for_drafting() } else { queue.is_used };
        let is_over = state.open() == 0 && (state.spec.options.until.is_none() || state.tasks.is_empty());
        if !matters || state.knows_tip(repo) || is_over || state.has_trial(repo, &Subject::Base) {
            return false;
        }
        let mut checks = state.planned_checks(repo, &[]);
        checks.retain(|check| check.definition.first || !queue.health.contains_key(&check.name));
        let revision = Revision::Commit(queue.tip.clone());
        self.start_trial(state.last_trial + 1, repo, Subject::Base, revision, checks, Purpose::Base);
        true
    }

    fn preview(&mut self) -> bool {
        let state = &*self.state;
        let next = state.line(Phase::Checking).find_map(|at| {
            let subject = Subject::Preview { task: state.id(at) };
            let work =
                state.tasks[at].history.work.clone().filter(|_| !state.has_trial(state.tasks[at].repo, &subject))?;
            Some((at, subject, work))
        });
        let Some((at, subject, work)) = next else { return false };
        let (repo, purpose) = (state.tasks[at].repo, Purpose::Work { parent: work.base.clone() });
        self.start_trial(
            state.last_trial + 1,
            repo,
            subject,
            Revision::Work(work),
            state.planned_checks(repo, &[at]),
            purpose,
        );
        true
    }

    pub(super) fn start_trial(
        &mut self,
        trial: CheckRunId,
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
        let candidates = self.state.candidates(trial, subject.tasks());
        let repo = self.state.queues[repo].repo.clone();
        self.emit(RunEvent::CheckStarted { trial, repo: repo.clone(), subject, commit });
        self.effect(Effect::Check(
            trial,
            CheckRequest { repo, label: trial.to_string(), candidates, revision, checks, purpose, clean: false },
        ));
    }

    pub(super) fn cancel_trials(&mut self, unwanted: impl Fn(&Subject) -> bool) {
        let trials = self.state.trials.iter().filter(|(_, trial)| unwanted(&trial.subject));
        self.decision.effects.extend(trials.map(|(&id, _)| Effect::Cancel(JobId::Check(id))));
    }

    pub(super) fn checked(&mut self, id: CheckRunId, result: Result<Vec<CheckResult>, JobAbort>) {
        let Some(trial) = self.state.trials.get(&id).cloned() else { return };
        let tip_was_known = self.state.knows_tip(trial.repo);
        self.emit(RunEvent::CheckFinished { trial: id, results: result.clone().ok() });
        match (result, trial.subject) {
            (Ok(results), Subject::Base) if !tip_was_known => self.learn_base(trial.repo, &results),
            (Ok(results), Subject::Preview { task }) => self.judge_preview(&task, &trial.commit, results),
            (Ok(_), _) => {}
            (Err(halt), _) => self.abandon_batch(id, halt),
        }
    }

    fn learn_base(&mut self, repo: usize, results: &[CheckResult]) {
        let red: Vec<_> =
            results.iter().filter(|result| result.failed() || result.outcome == CheckOutcome::Known).collect();
        if !red.is_empty() {
            let checks = red.iter().map(|result| result.name.clone()).collect();
            self.emit(RunEvent::BaseRed { repo: self.state.queues[repo].repo.clone(), checks, reason: list(&red) });
        }
        if let Some(broken) = results.iter().find(|result| result.blames(Blame::Settings)) {
            self.hold(format!("{broken}. Correct it in laneway.toml, and resume with --reload"));
        }
        // These batches were checked with no list of the failures to tolerate.
        if results.iter().any(|result| result.outcome == CheckOutcome::Known) {
            self.drop_batches_in(repo, |batch| matches!(batch.stage, Stage::Checking | Stage::Failed));
        }
    }

    /// A failure that is not the task's own is left for the queue, which is the real gate.
    fn judge_preview(&mut self, task: &str, commit: &str, results: Vec<CheckResult>) {
        let Some(at) = self.state.position(task) else { return };
        let checked = &self.state.tasks[at];
        if checked.phase != Phase::Checking || checked.history.work.as_ref().is_none_or(|work| work.commit != commit) {
            return;
        }
        match own_failures(results) {
            Some(setback) => self.reject(at, setback),
            None if self.state.settings.reviewer.is_empty() => self.emit_for(at, TaskEvent::Queued {}),
            None => self.emit_for(at, TaskEvent::ReviewRequested {}),
        }
    }
}

/// The failures that the tip does not share.
pub(super) fn own_failures(mut failures: Vec<CheckResult>) -> Option<Rejection> {
    failures.retain(|result| result.failed() && !result.blames(Blame::Tip));
    (!failures.is_empty()).then_some(Rejection::Checks { failures })
}

impl State {
    /// The project's checks, and these tasks' own.
    pub fn planned_checks(&self, repo: usize, tasks: &[usize]) -> Vec<PlannedCheck> {
        let queue = &self.queues[repo];
        let shared = self.settings.of_repo(queue.repo.as_ref()).0.iter().map(|(name, definition)| {
            let (known, last_pass) = match queue.health.get(name) {
                Some(Health::Green { at }) => (BTreeSet::new(), Some(at.clone())),
                Some(Health::Known(tests)) => (tests.clone(), None),
                Some(Health::Red) | None => (BTreeSet::new(), None),
            };
            let red_on_tip = queue.health.get(name) == Some(&Health::Red);
            PlannedCheck { known, last_pass, red_on_tip, ..PlannedCheck::new(name.clone(), definition.clone()) }
        });
        let own = tasks.iter().map(|&at| &self.tasks[at]).filter(|held| held.repo == repo).flat_map(
            |TaskState { task, .. }| {
                task.checks.iter().zip(1..).map(|(command, number)| PlannedCheck {
                    owner: Some(task.id.clone()),
                    ..PlannedCheck::new(format!("{}#{number}", task.id), Check::running(command))
                })
            },
        );
        let mut checks: Vec<PlannedCheck> = shared.chain(own).collect();
        for check in &mut checks {
            check.failed_earlier = tasks.iter().any(|&at| self.tasks[at].history.failed_checks.contains(&check.name));
        }
        checks
    }

    fn candidates(&self, trial: CheckRunId, tasks: &[String]) -> Vec<crate::model::Candidate> {
        let commits = self.batch(trial).map(|(_, batch)| &batch.commits[..]).unwrap_or_default();
        let candidate = |(number, held): (usize, &TaskState)| {
            let by_hand = held.history.work.as_ref().is_some_and(|work| work.is_by_hand());
            let reason = if by_hand {
                Some("the user edited them".into())
            } else if !held.task.uses_agent() {
                Some("the task's command changed them".into())
            } else if held.task.kind != crate::model::plan::TaskKind::Work {
                Some(held.task.title.clone())
            } else {
                held.history.tests_reason.clone()
            };
            crate::model::Candidate {
                task: held.task.id.clone(),
                commit: commits.get(number).map(|merged| merged.commit.clone()),
                builds_on_batch: held.task.needs.iter().any(|need| tasks.contains(need)),
                reason,
                accepted_paths: held.history.accepted_paths.clone(),
                earlier_failures: if by_hand { Vec::new() } else { held.history.earlier_failures.clone() },
                broke_the_tip: false,
            }
        };
        tasks.iter().filter_map(|id| self.task(id)).enumerate().map(candidate).collect()
    }

    pub(super) fn knows_tip(&self, repo: usize) -> bool {
        let queue = &self.queues[repo];
        self.settings.of_repo(queue.repo.as_ref()).0.keys().all(|name| queue.health.contains_key(name))
    }

    fn has_trial(&self, repo: usize, subject: &Subject) -> bool {
        self.trials.values().any(|trial| trial.repo == repo && trial.subject == *subject)
    }
}
