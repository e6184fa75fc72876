//! Which of a plan's tasks a run takes.

use std::collections::HashSet;

use super::{Graph, Standing, Task, TaskId};

#[derive(Debug, thiserror::Error)]
#[error("no task has the id `{0}`")]
pub struct SelectError(pub TaskId);

pub struct Selection {
    /// In the plan's order.
    pub tasks: Vec<Task>,
    /// Open tasks that are left out because they need an optional one.
    pub held: Vec<TaskId>,
}

/// The tasks in `only` with their unfinished prerequisites, or else the open ones; and of those, the first `limit`.
pub fn select(tasks: &[Task], only: &[TaskId], limit: Option<usize>) -> Result<Selection, SelectError> {
    let known: HashSet<&TaskId> = tasks.iter().map(|task| &task.id).collect();
    if let Some(unknown) = only.iter().find(|id| !known.contains(id)) {
        return Err(SelectError(unknown.clone()));
    }
    let unfinished: Vec<&Task> = tasks.iter().filter(|task| task.standing != Standing::Done).collect();
    let graph = Graph::new(unfinished.iter().copied());
    let (order, mut wanted, mut held) = (graph.order(), vec![false; unfinished.len()], Vec::new());
    if only.is_empty() {
        for &at in order.iter().filter(|&&at| unfinished[at].standing == Standing::Open) {
            wanted[at] = graph.needs[at].iter().all(|&need| wanted[need]);
            held.extend((!wanted[at]).then(|| unfinished[at].id.clone()));
        }
    } else {
        let named: HashSet<&TaskId> = only.iter().collect();
        for &at in order.iter().rev() {
            wanted[at] = named.contains(&unfinished[at].id) || graph.dependents[at].iter().any(|&next| wanted[next]);
        }
    }
    let mut chosen: Vec<usize> = order.into_iter().filter(|&at| wanted[at]).take(limit.unwrap_or(usize::MAX)).collect();
    chosen.sort_unstable();
    Ok(Selection { tasks: chosen.into_iter().map(|at| unfinished[at].clone()).collect(), held })
}
