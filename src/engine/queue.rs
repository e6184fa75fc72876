//! Each repository's merge queue: first in, first out, in batches that build on one another.

use super::check_runs::own_failures;
use super::state::*;
use super::{CheckRunId, Effect, JobId, RunEvent, Step, Subject, TaskCommit, TaskEvent};
use crate::model::{Blame, Cause, Change, CheckResult, JobAbort, LandRequest, MergeRequest, Merged, Purpose, Revision};

/// With the backoff between them, these take about a quarter of an hour.
const MAX_CHECK_OUTAGES: u32 = 10;

impl Step<'_> {
    /// Takes whatever waits or, while a culprit is sought, the first half of the suspects. Returns whether it did.
    pub(super) fn form_batch(&mut self, repo: usize) -> bool {
        let state = &*self.state;
        let queue = &state.queues[repo];
        let can_build_on = |batch: &Batch| {
            queue.suspects.is_empty() && batch.stage != BatchStage::Merging && !batch.stage.has_failed()
        };
        let is_backing_off = queue.backoff.as_ref().is_some_and(|backoff| backoff.holds_at(self.now));
        if is_backing_off || !queue.batches.back().is_none_or(can_build_on) {
            return false;
        }
        let tasks: Vec<usize> = match queue.suspects.len() {
            0 => state.unbatched(repo).collect(),
            suspects => state.unbatched(repo).take((suspects / 2).max(1)).collect(),
        };
        if tasks.is_empty() {
            return false;
        }
        let batch = state.last_check_run + 1;
        let onto = queue.batches.back().map_or(&queue.tip, Batch::head).clone();
        let change = |&at: &usize| {
            let entry = &state.tasks[at];
            let work = if entry.lands_only_its_mark() { None } else { entry.output.work.clone() };
            Change { task: entry.task.clone(), work }
        };
        let request =
            MergeRequest { repo: queue.repo.clone(), onto: onto.clone(), changes: tasks.iter().map(change).collect() };
        self.emit(RunEvent::BatchFormed { batch, repo: request.repo.clone(), tasks: state.ids(&tasks), onto });
        self.effect(Effect::Merge(batch, request));
        true
    }

    pub(super) fn on_merged(&mut self, id: CheckRunId, result: Result<Vec<Merged>, JobAbort>) {
        let Some((repo, batch)) = self.state.batch(id) else { return };
        let batch = batch.clone();
        let merges = match result {
            Ok(merges) => merges,
            Err(abort) => return self.abandon_batch(id, abort),
        };
        let mut commits = Vec::new();
        for (at, merged) in batch.tasks.into_iter().zip(merges) {
            match merged {
                Merged::Conflict(paths) => self.emit_for(at, TaskEvent::Conflicted { paths, batch: id }),
                Merged::Commit(commit) => commits.push(TaskCommit { task: self.state.id(at), commit }),
            }
        }
        let Some(head) = commits.last().map(|last| last.commit.clone()) else {
            return self.emit(RunEvent::BatchDropped { batch: id });
        };
        let tasks: Vec<_> = commits.iter().map(|merged| merged.task.clone()).collect();
        self.emit(RunEvent::BatchMerged { batch: id, commits });
        let checks = self.state.planned_checks(repo, &self.state.positions_of::<Vec<_>>(&tasks));
        if !checks.is_empty() {
            let purpose = Purpose::Work { parent: batch.onto };
            self.start_check_run(id, repo, Subject::Batch { tasks }, Revision::Commit(head), checks, purpose);
        }
    }

    /// Only the first batch is judged, since only it was built on the tip as it stands.
    pub(super) fn judge_first_batch(&mut self, repo: usize) {
        let failed = self.state.queues[repo].batches.iter().find(|batch| batch.stage.has_failed());
        if let Some(failed) = failed.map(|batch| batch.id) {
            self.drop_batches_in(repo, |batch| batch.id > failed);
        }
        let Some(first) = self.state.queues[repo].batches.front() else { return };
        let id = first.id;
        match &first.stage {
            BatchStage::Merged | BatchStage::Passed { .. } => {
                self.emit(RunEvent::BatchLanding { batch: id });
                self.land(repo);
            }
            // A failure means little until it is known how the tip itself fares.
            BatchStage::Failed { results } if self.state.knows_tip(repo) => {
                let results = results.clone();
                let tasks = first.tasks.clone();
                self.emit(RunEvent::BatchDropped { batch: id });
                match tasks[..] {
                    [at] => self.judge_failure(repo, at, results),
                    _ => self.emit(RunEvent::BatchSplit { suspects: self.state.ids(&tasks) }),
                }
            }
            _ => {}
        }
    }

    /// Decides whether a failure is the task's, the red tip's, or an outage.
    fn judge_failure(&mut self, repo: usize, at: usize, mut failures: Vec<CheckResult>) {
        failures.retain(CheckResult::failed);
        let queue = &self.state.queues[repo];
        let repo = queue.repo.clone();
        // During an outage a task's own checks fail too, so nothing counts against it.
        let is_outage = !queue.tip_is_red() && failures.iter().any(|result| result.blames(Blame::Tip));
        if !is_outage && let Some(rejection) = own_failures(failures.clone()) {
            if queue.backoff.is_some() {
                return self.emit(RunEvent::QueueRecovered { repo });
            }
            return self.reject(at, rejection);
        }
        if queue.tip_is_red() {
            return self.emit_for(at, TaskEvent::Waiting { cause: Cause::RedBranch { failures } });
        }
        let cause = Cause::CheckOutage { failures };
        let outages = queue.backoff.as_ref().map_or(0, |backoff| backoff.outages);
        if outages >= MAX_CHECK_OUTAGES {
            self.hold(cause);
        } else {
            self.emit(RunEvent::QueueBackedOff { repo, until: self.retry_time(outages), cause });
        }
    }

    /// Starts the job that moves the branch, if a batch is landing.
    pub(super) fn land(&mut self, repo: usize) {
        let state = &*self.state;
        let queue = &state.queues[repo];
        let Some(batch) = queue.landing() else { return };
        let mut learnings = Vec::new();
        for &at in &batch.tasks {
            learnings.extend(state.tasks[at].output.learnings.iter().map(|text| (state.id(at), text.clone())));
        }
        let request =
            LandRequest { repo: queue.repo.clone(), from: batch.onto.clone(), to: batch.head().clone(), learnings };
        self.effect(Effect::Land(batch.id, request));
    }

    pub(super) fn on_landed(&mut self, id: CheckRunId, result: Result<(), JobAbort>) {
        let Some((repo, batch)) = self.state.batch(id) else { return };
        let batch = batch.clone();
        if let Err(abort) = result {
            return self.abandon_batch(id, abort);
        }
        let known_failures =
            |state: &State| state.planned_checks(repo, &[]).into_iter().map(|check| check.known).collect::<Vec<_>>();
        let known_before = known_failures(self.state);
        self.emit(RunEvent::BatchLanded { batch: id, commit: batch.head().clone() });
        // The batches behind were checked with another list of the failures to expect.
        if known_failures(self.state) != known_before {
            self.drop_batches_in(repo, |_| true);
        }
        for (at, TaskCommit { commit, .. }) in batch.tasks.into_iter().zip(batch.commits) {
            let event = match self.state.tasks[at].commits.work.clone() {
                _ if repo != HOME => TaskEvent::Arrived { commit },
                Some(elsewhere) => TaskEvent::Landed { commit: elsewhere, mark: Some(commit) },
                None => TaskEvent::Landed { commit, mark: None },
            };
            self.emit_for(at, event);
            self.replan_for_follow_ups(at);
        }
        self.requeue_waiting();
    }

    pub(super) fn requeue_waiting(&mut self) {
        for at in self.state.in_phase(PhaseKind::Waiting).collect::<Vec<_>>() {
            self.emit_for(at, TaskEvent::Queued {});
        }
    }

    /// Conflicts over the same file are resolved one at a time, each on a tip that holds the one before.
    pub(super) fn release_conflicts(&mut self) {
        for at in self.state.in_phase(PhaseKind::Conflicted).collect::<Vec<_>>() {
            if !self.state.may_resolve(at) {
                continue;
            }
            let entry = &self.state.tasks[at];
            // If the tip has not moved, the work that this clashed with did not land.
            let fits_the_tip =
                entry.output.work.as_ref().is_some_and(|work| work.base == self.state.queues[entry.repo].tip);
            self.emit_for(at, if fits_the_tip { TaskEvent::Queued {} } else { TaskEvent::Released {} });
        }
    }

    pub(super) fn abandon_batch(&mut self, id: CheckRunId, abort: JobAbort) {
        self.drop_batches_from(|batch| batch.id == id);
        if let JobAbort::Fault(message) = abort {
            self.hold(Cause::Fault { message });
        }
    }

    /// In each queue, gives up the first batch that is unwanted, and all that were built on it.
    pub(super) fn drop_batches_from(&mut self, is_unwanted: impl Fn(&Batch) -> bool) {
        for repo in self.state.repos() {
            self.drop_batches_in(repo, &is_unwanted);
        }
    }

    pub(super) fn drop_batches_in(&mut self, repo: usize, is_unwanted: impl Fn(&Batch) -> bool) {
        let mut dropped = self.state.queues[repo].batches.iter().skip_while(|batch| !is_unwanted(batch)).peekable();
        let Some(first) = dropped.peek().map(|batch| batch.id) else { return };
        for batch in dropped {
            match batch.stage {
                BatchStage::Merging => self.decision.effects.push(Effect::Cancel(JobId::Merge(batch.id))),
                BatchStage::Checking => self.decision.effects.push(Effect::Cancel(JobId::Check(batch.id))),
                _ => {}
            }
        }
        self.emit(RunEvent::BatchDropped { batch: first });
    }
}

impl State {
    /// Whether the batch that the task did not fit is settled, and no other task is resolving one of the same files.
    fn may_resolve(&self, at: usize) -> bool {
        let entry = &self.tasks[at];
        let Merging::Conflicted { paths, batch } = &entry.output.merging else { return false };
        let is_settled = self.queues[entry.repo].batches.front().is_none_or(|first| first.id > *batch);
        let has_the_turn = self.index.resolvers.contains(&at);
        let is_in_the_way = |other: &TaskState| {
            // A task that conflicts again keeps its turn, and yields only to one that is at work.
            let comes_first = !has_the_turn || other.phase != Phase::Conflicted;
            comes_first
                && other.repo == entry.repo
                && other.output.merging.conflicting_paths().iter().any(|path| paths.contains(path))
        };
        is_settled && !self.index.resolvers.iter().any(|&other| is_in_the_way(&self.tasks[other]))
    }
}
