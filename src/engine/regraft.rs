//! Work that reaches a run from outside its agents, and tasks that leave it or are opened again.

use std::collections::BTreeSet;
use std::sync::Arc;

use serde::{Deserialize, Serialize};

use super::event::TaskEvent;
use super::state::{Phase, State};
use super::{Refusal, Step};
use crate::model::Work;
use crate::model::plan::{Task, TaskId, TaskKind};

/// A task whose work exists already: a base that has moved, another run, or the undoing of landed tasks.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct ImportedChange {
    pub task: Arc<Task>,
    pub work: Work,
    /// What it changes, which no gate holds against it.
    pub paths: Vec<String>,
}

impl Step<'_> {
    /// Work with conflicts in it goes to an agent, and any other to the queue as soon as it is ready.
    pub(super) fn graft(&mut self, grafts: Vec<ImportedChange>) -> Result<(), Refusal> {
        self.add(grafts.iter().map(|graft| graft.task.clone()).collect())?;
        for ImportedChange { task, work, paths } in grafts {
            self.emit_for(self.find(&task.id)?, TaskEvent::Seeded { work, pinned: paths });
        }
        Ok(())
    }

    /// The tasks are open again at once, and wait for their undoing to land.
    pub(super) fn revert(
        &mut self,
        tasks: Vec<TaskId>,
        grafts: Vec<ImportedChange>,
        note: String,
    ) -> Result<(), Refusal> {
        let first = self.find(tasks.first().map_or("", String::as_str))?;
        let affected = self.state.with_dependents(self.state.positions_of(&tasks));
        let landed = self.state.landed_among(&affected);
        let is_halfway = |&&at: &&usize| self.state.is_past_recall(at) && self.state.tasks[at].phase != Phase::Landed;
        if let Some(&at) = affected.iter().find(is_halfway).or((self.state.ids(&landed) != tasks).then_some(&first)) {
            return Err(Refusal::UnderWay(self.state.id(at)));
        }
        let after: Vec<TaskId> = grafts.iter().map(|graft| graft.task.id.clone()).collect();
        self.graft(grafts)?;
        for &at in &landed {
            self.emit_for(at, TaskEvent::Reopened { after: after.clone(), note: note.clone() });
        }
        for at in affected.into_iter().filter(|at| !landed.contains(at)) {
            let held = &self.state.tasks[at];
            if held.history.assignments > 0 && held.phase != Phase::Skipped {
                self.recall(at, first);
            }
        }
        Ok(())
    }

    pub(super) fn hand_over(&mut self, tasks: Vec<TaskId>, to: String) -> Result<(), Refusal> {
        let positions = tasks.iter().map(|task| self.find(task)).collect::<Result<Vec<_>, _>>()?;
        if let Some(&at) = positions.iter().find(|&&at| self.state.is_past_recall(at)) {
            return Err(Refusal::Landed(self.state.id(at)));
        }
        positions.into_iter().for_each(|at| self.set_aside(at, TaskEvent::Moved { to: to.clone() }));
        Ok(())
    }
}

impl State {
    /// These tasks, those that did their work in their place, and all that depend on any of them.
    pub fn undone_with(&self, mut chosen: Vec<usize>) -> BTreeSet<usize> {
        let mut own = BTreeSet::new();
        while let Some(at) = chosen.pop() {
            if own.insert(at) {
                chosen.extend(self.positions_of::<Vec<_>>(&self.tasks[at].task.superseded_by));
            }
        }
        self.with_dependents(own)
    }

    fn with_dependents(&self, tasks: BTreeSet<usize>) -> BTreeSet<usize> {
        self.graph.reach(tasks, |graph, at| &graph.dependents[at])
    }

    /// The prerequisite whose unlanded code lies under a task's work, which must not come along with that work.
    pub fn unsound_footing(&self, at: usize) -> Option<TaskId> {
        let is_unsound =
            self.ahead.contains_key(&at) || self.tasks[at].history.head_start == super::state::HeadStart::Recalled;
        self.graph.needs[at].first().filter(|_| is_unsound).map(|&need| self.id(need))
    }

    /// A revert that has not landed, so that the branch holds work which the run no longer counts.
    pub fn pending_revert(&self) -> Option<&TaskId> {
        self.tasks
            .iter()
            .find(|held| held.task.kind == TaskKind::Revert && !held.phase.is_met())
            .map(|held| &held.task.id)
    }

    /// In the order that they landed.
    pub fn landed_among(&self, tasks: &BTreeSet<usize>) -> Vec<usize> {
        self.landed.iter().copied().filter(|at| tasks.contains(at)).collect()
    }

    /// These tasks with every unfinished one that is tied to them, since none can be left behind by the others.
    pub fn unfinished_around(&self, chosen: Vec<usize>) -> BTreeSet<usize> {
        let (mut found, mut frontier) = (BTreeSet::new(), chosen);
        while let Some(at) = frontier.pop() {
            if !self.tasks[at].phase.is_met() && !self.tasks[at].task.kind.is_advisory() && found.insert(at) {
                frontier.extend(self.graph.needs[at].iter().chain(&self.graph.dependents[at]));
            }
        }
        found
    }
}
