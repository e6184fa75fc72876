//! Which of a plan's tasks a run takes.

use std::collections::HashSet;

use super::{Graph, Task, TaskId};

#[derive(Debug, thiserror::Error)]
#[error("no task has the id `{0}`")]
pub struct SelectError(pub TaskId);

/// The open tasks, in the plan's order: those in `only` with their open prerequisites, and the first `limit` of them.
pub fn select(tasks: &[Task], only: &[TaskId], limit: Option<usize>) -> Result<Vec<Task>, SelectError> {
    let mut open: Vec<&Task> = tasks.iter().filter(|task| !task.done).collect();
    if !only.is_empty() {
        let known: HashSet<&TaskId> = tasks.iter().map(|task| &task.id).collect();
        if let Some(unknown) = only.iter().find(|id| !known.contains(id)) {
            return Err(SelectError(unknown.clone()));
        }
        let mut wanted: HashSet<&TaskId> = only.iter().collect();
        for at in Graph::new(open.iter().copied()).order().into_iter().rev() {
            if wanted.contains(&open[at].id) {
                wanted.extend(&open[at].needs);
            }
        }
        open.retain(|task| wanted.contains(&task.id));
    }
    let mut chosen = Graph::new(open.iter().copied()).order();
    chosen.truncate(limit.unwrap_or(usize::MAX));
    chosen.sort_unstable();
    Ok(chosen.into_iter().map(|at| open[at].clone()).collect())
}
