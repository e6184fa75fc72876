//! Check runs: who gets a free check slot, and what a result means.

use std::collections::BTreeSet;

use super::event::{RunEvent, Subject, TaskEvent, TrialId};
use super::state::{Health, Phase, Stage, State};
use super::{Effect, JobId, Step};
use crate::config::Check;
use crate::job::{Blame, CheckRequest, CheckResult, Halt, PlannedCheck, Purpose, Revision, Setback};
use crate::protocol::CheckOutcome;
use crate::text::list;

impl Step<'_> {
    pub(super) fn fill_check_slots(&mut self) {
        while self.has_free_check_slot() && (self.check_base() || self.form_batch() || self.preview()) {}
    }

    fn has_free_check_slot(&self) -> bool {
        let queue = &self.state.queue;
        let merging = queue.batches.iter().filter(|batch| batch.stage == Stage::Merging).count();
        queue.trials.len() + merging < self.state.settings.check_jobs
    }

    fn check_base(&mut self) -> bool {
        let state = &*self.state;
        if state.knows_tip() || state.open() == 0 || state.has_trial(&Subject::Base) {
            return false;
        }
        let mut checks = state.planned_checks(&[]);
        checks.retain(|check| !state.queue.health.contains_key(&check.name));
        let revision = Revision::Commit(state.tip.clone());
        self.start_trial(state.queue.last_trial + 1, Subject::Base, revision, checks, Purpose::Base);
        true
    }

    fn preview(&mut self) -> bool {
        let state = &*self.state;
        let next = state.line(Phase::Checking).find_map(|at| {
            let subject = Subject::Preview { task: state.id(at) };
            let work = state.tasks[at].history.work.clone().filter(|_| !state.has_trial(&subject))?;
            Some((at, subject, work))
        });
        let Some((at, subject, work)) = next else { return false };
        let purpose = Purpose::Single { parent: work.base.clone() };
        self.start_trial(
            state.queue.last_trial + 1,
            subject,
            Revision::Work(work),
            state.planned_checks(&[at]),
            purpose,
        );
        true
    }

    pub(super) fn start_trial(
        &mut self,
        trial: TrialId,
        subject: Subject,
        revision: Revision,
        checks: Vec<PlannedCheck>,
        purpose: Purpose,
    ) {
        let commit = match &revision {
            Revision::Commit(commit) => commit.clone(),
            Revision::Work(work) => work.commit.clone(),
        };
        let tasks = subject.tasks().into();
        self.emit(RunEvent::CheckStarted { trial, subject, commit });
        self.effect(Effect::Check(trial, CheckRequest { label: trial.to_string(), tasks, revision, checks, purpose }));
    }

    pub(super) fn cancel_trials(&mut self, unwanted: impl Fn(&Subject) -> bool) {
        let trials = self.state.queue.trials.iter().filter(|(_, trial)| unwanted(&trial.subject));
        self.decision.effects.extend(trials.map(|(&id, _)| Effect::Cancel(JobId::Check(id))));
    }

    pub(super) fn checked(&mut self, id: TrialId, result: Result<Vec<CheckResult>, Halt>) {
        let Some(trial) = self.state.queue.trials.get(&id).cloned() else { return };
        let tip_was_known = self.state.knows_tip();
        self.emit(RunEvent::CheckFinished { trial: id, results: result.clone().ok() });
        match (result, trial.subject) {
            (Ok(results), Subject::Base) if !tip_was_known => self.learn_base(&results),
            (Ok(results), Subject::Preview { task }) => self.judge_preview(&task, &trial.commit, results),
            (Ok(_), _) => {}
            (Err(halt), _) => self.abandon_batch(id, halt),
        }
    }

    fn learn_base(&mut self, results: &[CheckResult]) {
        let red: Vec<_> =
            results.iter().filter(|result| result.failed() || result.outcome == CheckOutcome::Known).collect();
        if !red.is_empty() {
            let checks = red.iter().map(|result| result.name.clone()).collect();
            self.emit(RunEvent::BaseRed { checks, reason: list(&red) });
        }
        if let Some(broken) = results.iter().find(|result| result.blames(Blame::Settings)) {
            self.hold(format!("{broken}. Correct it in laneway.toml, and resume with --reload"));
        }
        // These batches were checked with no list of the failures to tolerate.
        if results.iter().any(|result| result.outcome == CheckOutcome::Known) {
            self.drop_batches_from(|batch| matches!(batch.stage, Stage::Checking | Stage::Failed));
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
pub(super) fn own_failures(mut failures: Vec<CheckResult>) -> Option<Setback> {
    failures.retain(|result| result.failed() && !result.blames(Blame::Tip));
    (!failures.is_empty()).then_some(Setback::Checks { failures })
}

impl State {
    /// The project's checks, and these tasks' own.
    pub fn planned_checks(&self, tasks: &[usize]) -> Vec<PlannedCheck> {
        let shared = self.settings.checks.iter().map(|(name, definition)| {
            let (known, last_pass) = match self.queue.health.get(name) {
                Some(Health::Green { at }) => (BTreeSet::new(), Some(at.clone())),
                Some(Health::Known(tests)) => (tests.clone(), None),
                Some(Health::Red) | None => (BTreeSet::new(), None),
            };
            PlannedCheck { name: name.clone(), definition: definition.clone(), owner: None, known, last_pass }
        });
        let own = tasks.iter().map(|&at| &self.tasks[at].task).flat_map(|task| {
            task.checks.iter().zip(1..).map(|(command, number)| PlannedCheck {
                name: format!("{}#{number}", task.id),
                definition: Check::running(command),
                owner: Some(task.id.clone()),
                known: BTreeSet::new(),
                last_pass: None,
            })
        });
        shared.chain(own).collect()
    }

    pub(super) fn knows_tip(&self) -> bool {
        self.settings.checks.keys().all(|name| self.queue.health.contains_key(name))
    }

    fn has_trial(&self, subject: &Subject) -> bool {
        self.queue.trials.values().any(|trial| trial.subject == *subject)
    }
}
