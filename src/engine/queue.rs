//! Each repository's merge queue: first in, first out, in batches that build on one another.

use super::event::{CheckRunId, RunEvent, Subject, TaskCommit, TaskEvent};
use super::state::{Batch, HOME, Health, Phase, Stage, State};
use super::trials::own_failures;
use super::{Effect, JobId, Step};
use crate::model::{
    Blame, Change, CheckResult, Failure, JobAbort, LandRequest, MergeRequest, Merged, Purpose, Revision,
};
use crate::text::list;

/// With the back-off between them, about a quarter of an hour.
const MAX_CHECK_OUTAGES: u32 = 10;

impl Step<'_> {
    /// Takes whatever waits or, while a culprit is sought, the first half of the suspects.
    pub(super) fn form_batch(&mut self, repo: usize) -> bool {
        let (state, queue) = (&*self.state, &self.state.queues[repo]);
        let can_build_on =
            |batch: &Batch| queue.suspects.is_empty() && !matches!(batch.stage, Stage::Merging | Stage::Failed);
        if !queue.batches.back().is_none_or(can_build_on)
            || queue.rest.as_ref().is_some_and(|rest| rest.holds_at(self.now))
        {
            return false;
        }
        let tasks: Vec<usize> = match queue.suspects.len() {
            0 => state.unbatched(repo).collect(),
            suspects => state.unbatched(repo).take((suspects / 2).max(1)).collect(),
        };
        if tasks.is_empty() {
            return false;
        }
        let (batch, onto) = (state.last_trial + 1, queue.batches.back().map_or(&queue.tip, Batch::head).clone());
        let changes = tasks.iter().map(|&at| &state.tasks[at]).map(|queued| Change {
            task: queued.task.clone(),
            work: queued.history.work.clone().filter(|_| !queued.lands_only_its_mark()),
        });
        let request = MergeRequest { repo: queue.repo.clone(), onto: onto.clone(), changes: changes.collect() };
        self.emit(RunEvent::BatchFormed { batch, repo: request.repo.clone(), tasks: state.ids(&tasks), onto });
        self.effect(Effect::Merge(batch, request));
        true
    }

    pub(super) fn merged(&mut self, id: CheckRunId, result: Result<Vec<Merged>, JobAbort>) {
        let Some((repo, batch)) = self.state.batch(id).map(|(repo, batch)| (repo, batch.clone())) else { return };
        let merges = match result {
            Ok(merges) => merges,
            Err(halt) => return self.abandon_batch(id, halt),
        };
        let (mut tasks, mut commits) = (Vec::new(), Vec::new());
        for (at, merged) in batch.tasks.into_iter().zip(merges) {
            match merged {
                Merged::Conflict(paths) => self.emit_for(at, TaskEvent::Conflicted { paths, batch: id }),
                Merged::Commit(commit) => {
                    tasks.push(at);
                    commits.push(TaskCommit { task: self.state.id(at), commit });
                }
            }
        }
        let Some(head) = commits.last().map(|last| last.commit.clone()) else {
            return self.emit(RunEvent::BatchDropped { batch: id });
        };
        self.emit(RunEvent::BatchMerged { batch: id, commits });
        let checks = self.state.planned_checks(repo, &tasks);
        if !checks.is_empty() {
            let purpose = Purpose::Work { parent: batch.onto };
            let subject = Subject::Batch { tasks: self.state.ids(&tasks) };
            self.start_trial(id, repo, subject, Revision::Commit(head), checks, purpose);
        }
    }

    /// Only the first batch is judged, since only it was built on the tip as it stands.
    pub(super) fn judge_first_batch(&mut self, repo: usize) {
        let batches = &self.state.queues[repo].batches;
        if let Some(red) = batches.iter().find(|batch| batch.stage == Stage::Failed).map(|batch| batch.id) {
            self.drop_batches_in(repo, |batch| batch.id > red);
        }
        let Some(first) = self.state.queues[repo].batches.front() else { return };
        match first.stage {
            Stage::Passed => {
                self.emit(RunEvent::BatchLanding { batch: first.id });
                self.land(repo);
            }
            Stage::Failed if self.state.knows_tip(repo) => {
                let Batch { id, tasks, results, .. } = first.clone();
                self.emit(RunEvent::BatchDropped { batch: id });
                match tasks[..] {
                    [at] => self.judge_failure(repo, at, results),
                    _ => self.emit(RunEvent::BatchSplit { suspects: self.state.ids(&tasks) }),
                }
            }
            _ => {}
        }
    }

    fn judge_failure(&mut self, repo: usize, at: usize, results: Vec<CheckResult>) {
        let failures = list(results.iter().filter(|result| result.failed()));
        let log = results.iter().find_map(|result| result.failure.as_ref()).map_or(String::new(), Failure::pointer);
        let queue = &self.state.queues[repo];
        let (repo, tip_is_red) = (queue.repo.clone(), queue.health.values().any(|health| *health == Health::Red));
        // During an outage a task's own checks fail too, so nothing counts against it.
        let is_outage = !tip_is_red && results.iter().any(|result| result.blames(Blame::Tip));
        match own_failures(results).filter(|_| !is_outage) {
            Some(_) if queue.rest.is_some() => return self.emit(RunEvent::QueueRecovered { repo }),
            Some(setback) => return self.reject(at, setback),
            None => {}
        }
        if tip_is_red {
            let reason = format!("the run's branch is red without this work too: {failures}; see {log}");
            return self.emit_for(at, TaskEvent::Waiting { reason });
        }
        let reason =
            format!("{failures} on a tip where it passed before, so the cause lies outside the code; see {log}");
        match queue.rest.as_ref().map_or(0, |rest| rest.strikes) {
            MAX_CHECK_OUTAGES.. => self.hold(reason),
            strikes => self.emit(RunEvent::QueueResting { repo, until: self.backoff(strikes), reason }),
        }
    }

    pub(super) fn land(&mut self, repo: usize) {
        let (state, queue) = (&*self.state, &self.state.queues[repo]);
        if let Some(batch) = queue.landing() {
            let learnt =
                |&at: &usize| state.tasks[at].history.learnings.iter().map(move |text| (state.id(at), text.clone()));
            let (from, to, learnings) =
                (batch.onto.clone(), batch.head().clone(), batch.tasks.iter().flat_map(learnt).collect());
            self.effect(Effect::Land(batch.id, LandRequest { repo: queue.repo.clone(), from, to, learnings }));
        }
    }

    pub(super) fn landed(&mut self, id: CheckRunId, result: Result<(), JobAbort>) {
        let Some((repo, batch)) = self.state.batch(id).map(|(repo, batch)| (repo, batch.clone())) else { return };
        if let Err(halt) = result {
            return self.abandon_batch(id, halt);
        }
        let known =
            |state: &State| state.planned_checks(repo, &[]).into_iter().map(|check| check.known).collect::<Vec<_>>();
        let known_before = known(self.state);
        self.emit(RunEvent::BatchLanded { batch: id, commit: batch.head().clone() });
        // The batches behind were allowed failures that this one has mended.
        if known(self.state) != known_before {
            self.drop_batches_in(repo, |_| true);
        }
        for (at, TaskCommit { commit, .. }) in batch.tasks.into_iter().zip(batch.commits) {
            let event = match self.state.tasks[at].history.commit.clone() {
                _ if repo != HOME => TaskEvent::Arrived { commit },
                Some(elsewhere) => TaskEvent::Landed { commit: elsewhere, mark: Some(commit) },
                None => TaskEvent::Landed { commit, mark: None },
            };
            self.emit_for(at, event);
            self.consider_follow_ups(at);
        }
        self.requeue_waiting();
    }

    pub(super) fn requeue_waiting(&mut self) {
        for at in self.state.line(Phase::Waiting).collect::<Vec<_>>() {
            self.emit_for(at, TaskEvent::Queued {});
        }
    }

    /// Conflicts over the same file are resolved one at a time, each on a tip that holds the one before.
    pub(super) fn release_conflicts(&mut self) {
        for at in self.state.line(Phase::Conflicted).collect::<Vec<_>>() {
            let (state, repo) = (&*self.state, self.state.tasks[at].repo);
            let conflict_of =
                |at: usize| state.tasks[at].history.conflict.as_ref().filter(|_| state.tasks[at].repo == repo);
            let (Some(conflict), queue) = (conflict_of(at), &state.queues[repo]) else { continue };
            let settled = queue.batches.front().is_none_or(|first| first.id > conflict.batch);
            // A task that conflicts again keeps its turn, and yields only to one that is at work.
            let is_ahead =
                |&&other: &&usize| !state.resolvers.contains(&at) || state.tasks[other].phase != Phase::Conflicted;
            let ahead = state.resolvers.iter().filter(is_ahead);
            let mut contested = ahead.filter_map(|&other| conflict_of(other)).flat_map(|other| &other.paths);
            if settled && !contested.any(|path| conflict.paths.contains(path)) {
                // On an unchanged tip, the work that it clashed with did not land.
                let fits = state.tasks[at].history.work.as_ref().is_some_and(|work| work.base == queue.tip);
                self.emit_for(at, if fits { TaskEvent::Queued {} } else { TaskEvent::Released {} });
            }
        }
    }

    pub(super) fn abandon_batch(&mut self, id: CheckRunId, halt: JobAbort) {
        self.drop_batches_from(|batch| batch.id == id);
        if let JobAbort::Fault(cause) = halt {
            self.hold(cause);
        }
    }

    /// In each queue, gives up the first batch that is `unwanted`, and all that were built on it.
    pub(super) fn drop_batches_from(&mut self, unwanted: impl Fn(&Batch) -> bool) {
        self.state.repos().for_each(|repo| self.drop_batches_in(repo, &unwanted));
    }

    pub(super) fn drop_batches_in(&mut self, repo: usize, unwanted: impl Fn(&Batch) -> bool) {
        let batches = self.state.queues[repo].batches.iter();
        let dropped: Vec<_> =
            batches.skip_while(|batch| !unwanted(batch)).map(|batch| (batch.id, batch.stage)).collect();
        let Some(&(first, _)) = dropped.first() else { return };
        self.emit(RunEvent::BatchDropped { batch: first });
        for (id, stage) in dropped {
            match stage {
                Stage::Merging => self.effect(Effect::Cancel(JobId::Merge(id))),
                Stage::Checking => self.effect(Effect::Cancel(JobId::Check(id))),
                Stage::Passed | Stage::Failed | Stage::Landing => {}
            }
        }
    }
}
