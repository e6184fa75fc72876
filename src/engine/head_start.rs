//! Dependents that begin on the work of prerequisites which are still in the merge queue.
//!
//! The queue is first in, first out, so such a task cannot pass its prerequisites while they stay in it. If one leaves
//! the queue without landing, the task is recalled.

use std::cmp::Reverse;
use std::collections::BTreeSet;

use super::state::*;
use super::{Effect, JobId, Step, Subject, TaskEvent};
use crate::model::plan::TaskKind;

/// Each of these prerequisites is merged for every task that starts on it, and each may yet be turned down.
const MAX_UNLANDED_PREREQUISITES: usize = 32;

impl State {
    /// Returns the tasks that could start early, the most urgent first, each with the queued tasks it would build on.
    pub(super) fn possible_head_starts(&self) -> impl Iterator<Item = (usize, Vec<usize>)> {
        let mut by_urgency = BTreeSet::new();
        if self.settings.head_start && self.home().backoff.is_none() && !self.home().tip_is_red() {
            let dependents = self.in_phase(PhaseKind::Queued).flat_map(|at| &self.index.graph.dependents[at]);
            for &at in dependents.filter(|&&at| self.may_start_early(at)) {
                by_urgency.insert((Reverse(self.index.graph.rank[at]), at));
            }
        }
        by_urgency.into_iter().filter_map(|(_, at)| Some((at, self.queued_prerequisites(at)?)))
    }

    /// Only a first attempt starts early, so that a recall has no earlier verdict to restore.
    fn may_start_early(&self, at: usize) -> bool {
        let entry = &self.tasks[at];
        entry.phase == Phase::Unready
            && entry.unmet <= MAX_UNLANDED_PREREQUISITES
            && entry.repo == HOME
            && entry.task.uses_agent()
            && entry.task.kind == TaskKind::Work
            && !entry.lacks_approval()
            && !entry.needs_no_agent()
            && entry.head_start == HeadStart::Allowed
            && entry.attempts.spent == 0
    }

    /// Returns what the task lacks, in the queue's order, if all of that is queued and under no suspicion.
    fn queued_prerequisites(&self, at: usize) -> Option<Vec<usize>> {
        let is_unmet = |at: &&usize| !self.tasks[**at].phase.is_met();
        let mut in_order = BTreeSet::new();
        for need in self.index.graph.needs[at].iter().filter(is_unmet) {
            let built_on = self.index.head_starts.get(need).into_iter().flatten().filter(is_unmet);
            in_order.extend(built_on.chain([need]).map(|&at| (self.tasks[at].queue_order, at)));
        }
        let prerequisites: Vec<usize> = in_order.into_iter().map(|(_, at)| at).collect();
        let is_promising = |&at: &usize| {
            self.tasks[at].phase == Phase::Queued && self.tasks[at].repo == HOME && !self.home().suspects.contains(&at)
        };
        (prerequisites.len() <= MAX_UNLANDED_PREREQUISITES && prerequisites.iter().all(is_promising))
            .then_some(prerequisites)
    }
}

impl Step<'_> {
    /// This must come after anything that takes a task out of the queue, and before anything else lands or starts.
    pub(super) fn settle_head_starts(&mut self) {
        loop {
            let tasks = &self.state.tasks;
            let has_landed = |at: &usize| tasks[*at].phase == Phase::Landed;
            let was_withdrawn = |at: &usize| !has_landed(at) && tasks[*at].phase != Phase::Queued;
            let is_decided = |built_on: &[usize]| built_on.iter().any(was_withdrawn) || built_on.iter().all(has_landed);
            let Some((&at, built_on)) = self.state.index.head_starts.iter().find(|(_, built_on)| is_decided(built_on))
            else {
                return;
            };
            match built_on.iter().copied().find(was_withdrawn) {
                Some(prerequisite) => self.recall(at, prerequisite),
                None => self.catch_up(at),
            }
        }
    }

    fn catch_up(&mut self, at: usize) {
        let head_start = self.state.tasks[at].head_start.clone();
        self.emit_for(at, TaskEvent::CaughtUp {});
        if let HeadStart::Stalled { cause } = head_start {
            self.fail(at, cause);
        }
    }

    pub(super) fn recall(&mut self, at: usize, prerequisite: usize) {
        self.cancel_jobs_of(at);
        self.emit_for(at, TaskEvent::Recalled { by: self.state.id(prerequisite) });
        self.block_if_a_prerequisite_failed(at);
    }

    pub(super) fn cancel_jobs_of(&mut self, at: usize) {
        let task = self.state.id(at);
        self.drop_batches_from(|batch| batch.tasks.contains(&at));
        self.cancel_check_runs(|subject| matches!(subject, Subject::Preview { task: previewed } if *previewed == task));
        self.effect(Effect::Cancel(JobId::Attempt(task)));
    }
}
