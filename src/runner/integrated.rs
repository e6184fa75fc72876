//! Reads from the journal what some runs have landed and integrated. A run's state knows that only of itself.

use std::path::Path;
use std::sync::Arc;

use crate::model::plan::Task;
use crate::model::{CommitId, Problem};
use crate::store::Store;

/// Returns the tips that the runs had in one repository at each of their integrations. A forgotten run has none.
pub fn integrated_tips(common_dir: &Path, runs: &[String], repo: &Option<String>) -> Result<Vec<CommitId>, Problem> {
    let mut tips = Vec::new();
    let Some(store) = Store::open(common_dir)? else { return Ok(tips) };
    for run in store.runs()?.iter().filter(|run| runs.contains(*run)) {
        let queues = store.replay(run)?.state.queues;
        tips.extend(queues.into_iter().filter(|queue| queue.repo == *repo).flat_map(|queue| queue.integrated_tips));
    }
    Ok(tips)
}

/// Returns the tasks that have landed in the runs. A forgotten run has none.
pub fn landed_tasks(common_dir: &Path, runs: &[String]) -> Result<Vec<Arc<Task>>, Problem> {
    let mut tasks = Vec::new();
    let Some(store) = Store::open(common_dir)? else { return Ok(tasks) };
    for run in store.runs()?.iter().filter(|run| runs.contains(*run)) {
        let state = store.replay(run)?.state;
        tasks.extend(state.landed.iter().map(|&at| state.tasks[at].task.clone()));
    }
    Ok(tasks)
}
