//! The dependency graph. Nothing here recurses, since a plan may be one long chain.

use std::cmp::Reverse;
use std::collections::{BTreeSet, BinaryHeap, HashMap};

use super::Task;
use crate::model::Size;

/// Edges between tasks, by their positions. A prerequisite that is not among the tasks counts as met.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Graph {
    pub needs: Vec<Vec<usize>>,
    pub dependents: Vec<Vec<usize>>,
    /// The weight of the longest path that begins at each task.
    pub rank: Vec<u64>,
}

impl Graph {
    pub fn new<'a>(tasks: impl Iterator<Item = &'a Task> + Clone) -> Self {
        let positions: HashMap<&str, usize> =
            tasks.clone().enumerate().map(|(index, task)| (&*task.id, index)).collect();
        let weights: Vec<u64> = tasks.clone().map(|task| weight(task.size)).collect();
        let mut graph = Self { needs: Vec::new(), dependents: vec![Vec::new(); weights.len()], rank: weights.clone() };
        for (index, task) in tasks.enumerate() {
            let mut needs: Vec<usize> = task.needs.iter().filter_map(|need| positions.get(&**need).copied()).collect();
            needs.sort_unstable();
            needs.dedup();
            for &need in &needs {
                graph.dependents[need].push(index);
            }
            graph.needs.push(needs);
        }
        for index in graph.order().into_iter().rev() {
            graph.rank[index] = weights[index] + graph.rank_after(index);
        }
        graph
    }

    /// Returns the order in which one agent would take the tasks. Tasks in a cycle or after one are left out.
    pub fn order(&self) -> Vec<usize> {
        let mut unmet: Vec<usize> = self.needs.iter().map(Vec::len).collect();
        let mut ready: BinaryHeap<_> = self.roots().map(|index| self.priority(index)).collect();
        let mut order = Vec::with_capacity(unmet.len());
        while let Some((_, Reverse(index))) = ready.pop() {
            order.push(index);
            for &next in &self.dependents[index] {
                unmet[next] -= 1;
                if unmet[next] == 0 {
                    ready.push(self.priority(next));
                }
            }
        }
        order
    }

    /// Returns the chain of tasks with the greatest total weight.
    pub fn critical_path(&self) -> Vec<usize> {
        let mut path = Vec::new();
        let mut next = self.roots().max_by_key(|&root| self.priority(root));
        while let Some(index) = next {
            path.push(index);
            next = self.dependents[index].iter().copied().max_by_key(|&dependent| self.priority(dependent));
        }
        path
    }

    /// Returns these tasks, and all that depend on any of them.
    pub fn with_dependents(&self, tasks: impl IntoIterator<Item = usize>) -> BTreeSet<usize> {
        reach(tasks, |index| self.dependents[index].iter().copied())
    }

    /// Returns these tasks, and all that any of them depends on.
    pub fn with_prerequisites(&self, tasks: impl IntoIterator<Item = usize>) -> BTreeSet<usize> {
        reach(tasks, |index| self.needs[index].iter().copied())
    }

    /// Returns the most tasks that would run together, if each began as soon as it could.
    pub fn width(&self) -> usize {
        let mut ends: Vec<u64> = vec![0; self.needs.len()];
        // Each entry is a time, and the change in the number of running tasks at that time.
        let mut changes: Vec<(u64, isize)> = Vec::new();
        for index in self.order() {
            let start = self.needs[index].iter().map(|&need| ends[need]).max().unwrap_or(0);
            let own_weight = self.rank[index] - self.rank_after(index);
            ends[index] = start + own_weight;
            changes.push((start, 1));
            changes.push((ends[index], -1));
        }
        changes.sort_unstable();

        let mut running: usize = 0;
        let mut widest: usize = 0;
        for (_, change) in changes {
            running = running.saturating_add_signed(change);
            widest = widest.max(running);
        }
        widest
    }

    /// Returns the highest rank among a task's dependents.
    fn rank_after(&self, index: usize) -> u64 {
        self.dependents[index].iter().map(|&next| self.rank[next]).max().unwrap_or(0)
    }

    fn roots(&self) -> impl Iterator<Item = usize> {
        (0..self.needs.len()).filter(|&index| self.needs[index].is_empty())
    }

    /// A higher rank goes first, and among equal ranks the earlier task does.
    fn priority(&self, index: usize) -> (u64, Reverse<usize>) {
        (self.rank[index], Reverse(index))
    }

    /// Returns one cycle, if there is any. Each task in it needs the next, and the last needs the first.
    pub(super) fn cycle(&self) -> Option<Vec<usize>> {
        let mut stuck = vec![true; self.needs.len()];
        for index in self.order() {
            stuck[index] = false;
        }
        let mut index = stuck.iter().position(|&stuck| stuck)?;
        let mut walk = Vec::new();
        let mut step_of = HashMap::new();
        while !step_of.contains_key(&index) {
            step_of.insert(index, walk.len());
            walk.push(index);
            index = self.needs[index].iter().copied().find(|&need| stuck[need])?;
        }
        Some(walk.split_off(step_of[&index]))
    }
}

/// Returns the tasks in `from`, and all tasks that `neighbours` leads to from them.
pub fn reach<N: IntoIterator<Item = usize>>(
    from: impl IntoIterator<Item = usize>,
    neighbours: impl Fn(usize) -> N,
) -> BTreeSet<usize> {
    let mut found = BTreeSet::new();
    let mut frontier = Vec::from_iter(from);
    while let Some(index) = frontier.pop() {
        if found.insert(index) {
            frontier.extend(neighbours(index));
        }
    }
    found
}

fn weight(size: Size) -> u64 {
    match size {
        Size::S => 1,
        Size::M => 2,
        Size::L => 4,
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::model::plan::task;

    #[test]
    fn the_longest_remaining_path_goes_first() {
        let large = Task { size: Size::L, ..task("large", &[]) };
        let tasks = [task("lone", &[]), large, task("a", &[]), task("b", &["a"]), task("c", &["b", "b"])];
        let graph = Graph::new(tasks.iter());
        assert_eq!(graph.order(), [2, 1, 3, 0, 4]);
        assert_eq!(graph.critical_path(), [2, 3, 4]);
        assert_eq!(graph.width(), 3);
    }

    #[test]
    fn a_long_chain_needs_no_stack() {
        let chain: Vec<Task> = (0..50_000).map(|n| task(&n.to_string(), &[&(n + 1).to_string()])).collect();
        assert_eq!(Graph::new(chain.iter()).critical_path().len(), 50_000);
    }
}
