//! How the events of batches and check runs change the state.

use std::collections::BTreeSet;

use crate::engine::state::*;
use crate::engine::{CheckRunId, RemoteJob, Subject, TaskCommit};
use crate::model::plan::TaskId;
use crate::model::{Blame, CheckOutcome, CheckResult, CommitId};

impl State {
    pub(super) fn add_batch(&mut self, id: CheckRunId, repo: &Option<String>, tasks: &[TaskId], onto: &CommitId) {
        let tasks = self.positions_of(tasks);
        self.last_check_run = id;
        let batch = Batch { id, tasks, onto: onto.clone(), commits: Vec::new(), stage: BatchStage::Merging };
        self.queue_mut(repo).batches.push_back(batch);
    }

    /// The tasks that conflicted have no commit, and so leave the batch.
    pub(super) fn fill_batch(&mut self, id: CheckRunId, commits: &[TaskCommit]) {
        let tasks = commits.iter().filter_map(|merged| self.position(&merged.task)).collect();
        if let Some(batch) = self.batch_mut(id) {
            batch.tasks = tasks;
            batch.commits = commits.into();
            batch.stage = BatchStage::Merged;
        }
    }

    pub(super) fn drop_batch(&mut self, id: CheckRunId) {
        if let Some((repo, _)) = self.batch(id) {
            self.queues[repo].batches.retain(|kept| kept.id < id);
        }
    }

    pub(super) fn set_suspects(&mut self, suspects: &[TaskId]) {
        let suspects: BTreeSet<usize> = self.positions_of(suspects);
        if let Some(&first) = suspects.first() {
            let repo = self.tasks[first].queue();
            self.queues[repo].suspects = suspects;
        }
    }

    pub(super) fn start_check_run(&mut self, id: CheckRunId, check_run: CheckRun) {
        self.last_check_run = self.last_check_run.max(id);
        self.check_runs.insert(id, check_run);
        if let Some(batch) = self.batch_mut(id) {
            batch.stage = BatchStage::Checking;
        }
    }

    pub(super) fn finish_check_run(&mut self, id: CheckRunId, results: Option<&[CheckResult]>) {
        self.placements.retain(|(job, _), _| *job != RemoteJob::CheckRun(id));
        let Some(check_run) = self.check_runs.remove(&id) else { return };
        let Some(results) = results else { return };
        self.note_failures_seen(&check_run.subject, id, results);
        match &check_run.subject {
            Subject::Base => self.learn_health(&check_run, results),
            Subject::Batch { .. } => {
                if let Some(batch) = self.batch_mut(id) {
                    let has_failed = results.iter().any(CheckResult::failed);
                    let results = results.to_vec();
                    batch.stage =
                        if has_failed { BatchStage::Failed { results } } else { BatchStage::Passed { results } };
                }
            }
            Subject::Preview { task } => {
                if let Some(at) = self.position(task) {
                    self.tasks[at].verdicts.checks = results.to_vec();
                }
            }
        }
    }

    /// Any task of a batch may be the one that makes a check fail only now and then.
    fn note_failures_seen(&mut self, subject: &Subject, id: CheckRunId, results: &[CheckResult]) {
        // A batch that was given up was built on work that failed, which explains its own failure.
        if matches!(subject, Subject::Batch { .. }) && self.batch(id).is_none() {
            return;
        }
        let was_seen_to_fail =
            |result: &&CheckResult| (result.failed() && !result.blames(Blame::Tip)) || result.is_flaky();
        for at in self.positions_of::<Vec<_>>(subject.tasks()) {
            let names = results.iter().filter(was_seen_to_fail).map(|result| result.name.clone());
            self.tasks[at].verdicts.suspect_checks.extend(names);
        }
    }

    /// What a landing has shown meanwhile is newer than what the base's check says.
    fn learn_health(&mut self, check_run: &CheckRun, results: &[CheckResult]) {
        let queue = &mut self.queues[check_run.repo];
        let checks = self.settings.checks_of(queue.repo.as_ref());
        for result in results.iter().filter(|result| checks.contains_key(&result.name)) {
            let health = health_after(result, &check_run.commit).unwrap_or(Health::Red);
            queue.health.entry(result.name.clone()).or_insert(health);
        }
    }

    pub(super) fn begin_landing(&mut self, id: CheckRunId) {
        let Some(batch) = self.batch_mut(id) else { return };
        let results = match &mut batch.stage {
            BatchStage::Passed { results } => std::mem::take(results),
            _ => Vec::new(),
        };
        batch.stage = BatchStage::Landing { results };
    }

    pub(super) fn move_tip(&mut self, id: CheckRunId, commit: &CommitId) {
        let Some((repo, _)) = self.batch(id) else { return };
        let queue = &mut self.queues[repo];
        let Some(Batch { tasks, stage: BatchStage::Landing { results }, .. }) = queue.batches.pop_front() else {
            return;
        };
        self.has_pooled = false;
        queue.tip = commit.clone();
        queue.backoff = None;
        queue.needs_clean_checks = false;
        queue.tip_is_unchecked = results.iter().all(|result| result.owner.is_some());
        for result in results.iter().filter(|result| result.owner.is_none()) {
            if let Some(health) = health_after(result, commit) {
                queue.health.insert(result.name.clone(), health);
            }
        }
        for at in tasks {
            let entry = &mut self.tasks[at];
            let concerns_task =
                |result: &&CheckResult| result.owner.as_ref().is_none_or(|owner| *owner == entry.task.id);
            // The checks that count for a task are those that its work passed, not those of its done mark.
            if entry.commits.work.is_none() {
                entry.verdicts.checks = results.iter().filter(concerns_task).cloned().collect();
            }
        }
    }

    fn batch_mut(&mut self, id: CheckRunId) -> Option<&mut Batch> {
        self.queues.iter_mut().flat_map(|queue| &mut queue.batches).find(|batch| batch.id == id)
    }
}

fn health_after(result: &CheckResult, commit: &CommitId) -> Option<Health> {
    match result.outcome {
        CheckOutcome::Passed | CheckOutcome::Cached | CheckOutcome::Flaky => Some(Health::Green { at: commit.clone() }),
        CheckOutcome::Known => Some(Health::Known(result.tests.clone())),
        CheckOutcome::Failed | CheckOutcome::Skipped => None,
    }
}
