//! Selects which of a plan's tasks a run takes.

use std::collections::HashSet;

use super::{Graph, Standing, Task, TaskId};

#[derive(Debug, thiserror::Error)]
#[error("no task has the id `{0}`")]
pub struct SelectError(pub TaskId);

pub struct Selection {
    /// The selected tasks, in the order of the plan.
    pub tasks: Vec<Task>,
    /// Open tasks that are left out because they need an optional one.
    pub left_out: Vec<TaskId>,
}

/// Selects the tasks in `only` with their unfinished prerequisites, or all open tasks if `only` is empty. Of those, the
/// first `limit` to run are kept.
pub fn select(tasks: &[Task], only: &[TaskId], limit: Option<usize>) -> Result<Selection, SelectError> {
    let known: HashSet<&TaskId> = tasks.iter().map(|task| &task.id).collect();
    if let Some(unknown) = only.iter().find(|id| !known.contains(id)) {
        return Err(SelectError(unknown.clone()));
    }
    let unfinished: Vec<&Task> = tasks.iter().filter(|task| task.standing != Standing::Done).collect();
    let graph = Graph::new(unfinished.iter().copied());
    let order = graph.order();
    let mut wanted = vec![false; unfinished.len()];
    let mut left_out = Vec::new();
    if only.is_empty() {
        for &index in &order {
            if unfinished[index].standing != Standing::Open {
                continue;
            }
            wanted[index] = graph.needs[index].iter().all(|&need| wanted[need]);
            if !wanted[index] {
                left_out.push(unfinished[index].id.clone());
            }
        }
    } else {
        let named: HashSet<&TaskId> = only.iter().collect();
        for &index in order.iter().rev() {
            let is_needed = graph.dependents[index].iter().any(|&next| wanted[next]);
            wanted[index] = is_needed || named.contains(&unfinished[index].id);
        }
    }
    let mut chosen: Vec<usize> = order.into_iter().filter(|&index| wanted[index]).collect();
    if let Some(limit) = limit {
        chosen.truncate(limit);
    }
    chosen.sort_unstable();
    Ok(Selection { tasks: chosen.into_iter().map(|index| unfinished[index].clone()).collect(), left_out })
}
