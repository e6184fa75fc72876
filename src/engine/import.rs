//! `sync`, `revert`, `split` and `combine`: tasks whose change exists already, and tasks that leave or are reopened.

use std::collections::BTreeSet;

use super::state::*;
use super::{Event, Step, TaskEvent};
use crate::model::ImportedChange;
use crate::model::plan::TaskId;

impl Step<'_> {
    /// Work with conflicts in it goes to an agent, and any other to the queue as soon as it is ready.
    pub(super) fn import(&mut self, changes: Vec<ImportedChange>) {
        self.add(changes.iter().map(|change| change.task.clone()).collect());
        for ImportedChange { task, work, paths } in changes {
            self.record(Event::Task(task.id.clone(), TaskEvent::Imported { work, paths }));
        }
    }

    /// The tasks are open again at once, and wait for their undoing to land.
    pub(super) fn revert(&mut self, tasks: &[TaskId], reverting_changes: Vec<ImportedChange>, note: String) {
        let landed: Vec<usize> = self.state.positions_of(tasks);
        let Some(&first) = landed.first() else { return };
        let affected = self.state.with_dependents(landed.iter().copied());
        let after: Vec<TaskId> = reverting_changes.iter().map(|change| change.task.id.clone()).collect();
        self.import(reverting_changes);
        for &at in &landed {
            self.emit_for(at, TaskEvent::Reopened { after: after.clone(), note: note.clone() });
        }
        for at in affected.into_iter().filter(|at| !landed.contains(at)) {
            let entry = &self.state.tasks[at];
            if entry.attempts.started > 0 && entry.phase.kind() != PhaseKind::Skipped {
                self.recall(at, first);
                self.unblock_dependents(at);
            }
        }
    }
}

impl State {
    /// Returns the landed tasks that reverting this one takes out, in the order that they landed.
    pub fn tasks_to_revert(&self, at: usize) -> Vec<usize> {
        self.landed_among(&self.undone_with(at))
    }

    /// Returns the task, those that did its work in its place, and all that depend on any of them.
    pub(super) fn undone_with(&self, at: usize) -> BTreeSet<usize> {
        let replacements = |at: usize| self.positions_of::<Vec<_>>(&self.tasks[at].task.superseded_by);
        self.with_dependents(crate::model::plan::reach([at], replacements))
    }

    pub(super) fn with_dependents(&self, tasks: impl IntoIterator<Item = usize>) -> BTreeSet<usize> {
        self.index.graph.with_dependents(tasks)
    }

    pub(super) fn landed_among(&self, tasks: &BTreeSet<usize>) -> Vec<usize> {
        self.landed.iter().copied().filter(|at| tasks.contains(at)).collect()
    }

    /// Returns a prerequisite if the task's work lies on unlanded code, which must not come along with that work.
    pub fn unlanded_foundation(&self, at: usize) -> Option<TaskId> {
        let lies_on_unlanded_code =
            self.index.head_starts.contains_key(&at) || self.tasks[at].head_start == HeadStart::Recalled;
        let prerequisite = self.index.graph.needs[at].first()?;
        lies_on_unlanded_code.then(|| self.id(*prerequisite))
    }

    /// Returns the unfinished ones of these tasks, with every unfinished task that is tied to them by `needs`.
    pub fn unfinished_around(&self, chosen: Vec<usize>) -> BTreeSet<usize> {
        let graph = &self.index.graph;
        let is_unfinished = |&at: &usize| !self.tasks[at].phase.is_met() && !self.tasks[at].task.kind.is_advisory();
        let neighbours = |at: usize| graph.needs[at].iter().chain(&graph.dependents[at]).copied().filter(is_unfinished);
        crate::model::plan::reach(chosen.into_iter().filter(is_unfinished), neighbours)
    }
}
