//! What a project's earlier runs mean for a new one. A run whose journal cannot be read is left out of account.

use std::collections::{HashMap, HashSet};

use super::{Project, Result};
use crate::engine::{Offer, PhaseKind, State};
use crate::model::plan::{Plan, Standing, Task};
use crate::model::{Problem, ProblemKind, branch_ref};
use crate::present;
use crate::runner::Liveness;
use crate::store::{DoneTask, Store, StoreError};
use crate::text::list;

/// What makes two runs' tasks the same task.
#[derive(PartialEq, Eq, Hash)]
enum Identity {
    InPlan {
        path: String,
        id: String,
        goal: Option<String>,
    },
    /// An inline task has no file to identify it, so its text does.
    Inline {
        id: String,
        text: String,
    },
}

impl Identity {
    fn of(task: &Task) -> Self {
        match &task.origin {
            Some(origin) => Self::InPlan {
                path: origin.source.path.clone(),
                id: origin.id.clone(),
                goal: origin.source.goal.clone(),
            },
            None => Self::Inline { id: task.id.clone(), text: task.instruction.text().into() },
        }
    }
}

/// Which earlier runs can keep a new one from taking their tasks.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Rivals {
    All,
    /// Starting over means leaving the work of runs that have ended behind.
    Running,
}

/// Turns the error of an unreadable run into `None`.
pub(super) fn if_readable<T>(result: std::result::Result<T, StoreError>) -> Result<Option<T>> {
    match result {
        Ok(value) => Ok(Some(value)),
        Err(error) if error.is_unreadable() => Ok(None),
        Err(error) => Err(error.into()),
    }
}

impl Project {
    /// Fails if an earlier run is working on some of these tasks, or has landed them where the base does not see it.
    pub(super) fn require_unclaimed(&self, tasks: &[Task], rivals: Rivals) -> Result<()> {
        let Some(store) = Store::open(self.repo.common_dir())? else { return Ok(()) };
        let wanted: HashMap<Identity, &String> = tasks.iter().map(|task| (Identity::of(task), &task.id)).collect();
        for run in store.runs()? {
            let Some(summary) = if_readable(store.summary(&run))? else { continue };
            if summary.is_closed() || self.repo.resolve(&branch_ref(&run))?.is_none() {
                continue;
            }
            let Some(replay) = if_readable(store.replay(&run))? else { continue };
            let state = replay.state;
            let is_alive = Liveness::of(self.repo.common_dir(), &run)?.is_alive();
            if rivals == Rivals::Running && !is_alive {
                continue;
            }

            let (_, unintegrated) = state.claims();
            let landed = unintegrated.iter().map(|&at| &state.tasks[at]);
            let begun =
                state.tasks.iter().filter(|entry| !entry.phase.is_final() && (is_alive || entry.attempts.started > 0));
            let claimed: Vec<_> =
                landed.chain(begun).filter_map(|entry| wanted.get(&Identity::of(&entry.task))).collect();
            if !claimed.is_empty() {
                return Err(already_claimed(&state, &list(claimed), is_alive));
            }
        }
        Ok(())
    }

    /// A task whose format has no mark to write is done once a run has integrated it.
    pub(super) fn mark_integrated_tasks_done(&self, mut plan: Plan) -> Result<Plan> {
        if !plan.tasks.iter().any(has_no_mark) {
            return Ok(plan);
        }
        let Some(store) = Store::open(self.repo.common_dir())? else { return Ok(plan) };
        let mut done_tasks = store.done_tasks()?;
        for run in store.runs()? {
            let Some(replay) = if_readable(store.replay(&run))? else { continue };
            done_tasks.extend(done_tasks_of(&replay.state));
        }
        let mut integrated = HashSet::new();
        // The mark of an integrated whole speaks for its parts, so that removing it reopens them.
        let mut parts_of_integrated = HashSet::new();
        for DoneTask { path, id, goal, is_part } in done_tasks {
            let set = if is_part { &mut parts_of_integrated } else { &mut integrated };
            set.insert(Identity::InPlan { path, id, goal });
        }
        for task in &mut plan.tasks {
            let identity = Identity::of(task);
            if has_no_mark(task) && integrated.contains(&identity) && !parts_of_integrated.contains(&identity) {
                task.standing = Standing::Done;
            }
        }
        Ok(plan)
    }
}

fn has_no_mark(task: &Task) -> bool {
    task.origin.as_ref().is_some_and(|origin| origin.mark.is_none())
}

/// Returns the tasks that only this run's journal knows to be done.
pub(super) fn done_tasks_of(state: &State) -> Vec<DoneTask> {
    let mut done_tasks = Vec::new();
    let mut add = |task: &Task, is_part: bool| {
        if has_no_mark(task)
            && let Identity::InPlan { path, id, goal } = Identity::of(task)
        {
            done_tasks.push(DoneTask { path, id, goal, is_part });
        }
    };
    let (integrated, _) = state.claims();
    for task in integrated.iter().map(|&at| &state.tasks[at].task) {
        add(task, false);
        for part in task.superseded_by.iter().filter_map(|part| state.task(part)) {
            add(&part.task, true);
        }
    }
    done_tasks
}

fn already_claimed(earlier: &State, tasks: &str, is_alive: bool) -> Problem {
    let run = &earlier.spec.id;
    let verb = if earlier.count(&[PhaseKind::Landed]) == earlier.tasks.len() { "has landed" } else { "has taken on" };
    let problem = Problem::new(ProblemKind::Refused, format!("run {run} {verb} {tasks}, and is not integrated"));
    if is_alive {
        return problem.hint(format!("wait for it with `laneway wait {run}`, or run them again with `--again`"));
    }
    let mut offers = earlier.offers_at_rest(&earlier.standing_at_rest());
    offers.retain(|offer| !matches!(offer, Offer::Reload | Offer::StartOver));
    problem.hint("run them again with `--again`").offering(present::actions(run, &offers))
}
