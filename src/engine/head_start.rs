//! Dependents that begin on the work of prerequisites which are still in the merge queue.
//!
//! The queue is first in, first out, so such a task cannot pass its prerequisites while they stay in it. If one leaves
//! it without landing, the task is recalled.

use std::collections::BTreeSet;

use super::event::{Subject, TaskEvent};
use super::state::{HOME, HeadStart, Health, Phase, State};
use super::{Effect, JobId, Step};
use crate::model::plan::TaskKind;

/// Each is merged for every task that starts on it, and each may yet be turned down.
const MAX_AHEAD: usize = 32;

impl State {
    /// Tasks that could start now, the most urgent first, each with the queued tasks that it would build on.
    pub(super) fn head_starts(&self) -> impl Iterator<Item = (usize, Vec<usize>)> {
        let is_moving = self.home().rest.is_none() && self.home().health.values().all(|health| *health != Health::Red);
        let queued = self.line(Phase::Queued).take(if self.settings.head_start && is_moving { usize::MAX } else { 0 });
        let dependents = queued.flat_map(|at| &self.graph.dependents[at]).filter(|&&at| self.may_start_early(at));
        let by_urgency: BTreeSet<_> = dependents.map(|&at| (u64::MAX - self.graph.rank[at], at)).collect();
        by_urgency.into_iter().filter_map(|(_, at)| Some((at, self.queued_ancestors(at)?)))
    }

    /// Only for its first attempt, so that a recall has no earlier verdict to restore.
    fn may_start_early(&self, at: usize) -> bool {
        let (held, history) = (&self.tasks[at], &self.tasks[at].history);
        held.phase == Phase::Unready
            && held.unmet <= MAX_AHEAD
            && (held.repo, held.task.uses_agent()) == (HOME, true)
            && held.task.kind == TaskKind::Work
            && !(held.lacks_approval() || held.needs_no_agent())
            && (history.head_start, history.spent) == (HeadStart::Allowed, 0)
            && history.held_failure.is_none()
    }

    /// In the queue's order. Nothing, unless all that the task lacks is queued and under no suspicion.
    fn queued_ancestors(&self, at: usize) -> Option<Vec<usize>> {
        let is_unmet = |at: &&usize| !self.tasks[**at].phase.is_met();
        let needs = self.graph.needs[at].iter().filter(is_unmet);
        let all = needs.flat_map(|need| self.ahead.get(need).into_iter().flatten().chain([need])).filter(is_unmet);
        let in_order: BTreeSet<_> = all.map(|&at| (self.tasks[at].ticket, at)).collect();
        let is_promising =
            |&(_, at): &_| self.is_queued(at) && self.tasks[at].repo == HOME && !self.home().suspects.contains(&at);
        (in_order.len() <= MAX_AHEAD && in_order.iter().all(is_promising))
            .then(|| in_order.into_iter().map(|(_, at)| at).collect())
    }

    fn is_queued(&self, at: usize) -> bool {
        self.tasks[at].phase == Phase::Queued
    }
}

impl Step<'_> {
    /// Comes after anything that takes a task out of the queue, and before anything else lands or starts.
    pub(super) fn settle_head_starts(&mut self) {
        loop {
            let state = &*self.state;
            let has_landed = |at: &usize| state.tasks[*at].phase == Phase::Landed;
            let settled = state.ahead.iter().find_map(|(&at, ancestors)| {
                let withdrawn = ancestors.iter().copied().find(|at| !has_landed(at) && !state.is_queued(*at));
                (withdrawn.is_some() || ancestors.iter().all(has_landed)).then_some((at, withdrawn))
            });
            match settled {
                Some((at, Some(cause))) => self.recall(at, cause),
                Some((at, None)) => self.catch_up(at),
                None => return,
            }
        }
    }

    fn catch_up(&mut self, at: usize) {
        let failure = self.state.tasks[at].history.held_failure.clone();
        self.emit_for(at, TaskEvent::CaughtUp {});
        failure.into_iter().for_each(|reason| self.fail(at, reason));
    }

    pub(super) fn recall(&mut self, at: usize, cause: usize) {
        self.withdraw(at);
        self.emit_for(at, TaskEvent::Recalled { by: self.state.id(cause) });
        self.block_if_need_be(at);
    }

    /// Ends whatever is being done for a task.
    pub(super) fn withdraw(&mut self, at: usize) {
        let task = self.state.id(at);
        self.drop_batches_from(|batch| batch.tasks.contains(&at));
        self.cancel_trials(|subject| matches!(subject, Subject::Preview { task: previewed } if *previewed == task));
        self.effect(Effect::Cancel(JobId::Attempt(task)));
    }
}
