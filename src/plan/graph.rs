//! The dependency graph. Nothing here recurses, since a plan may be one long chain.

use std::cmp::Reverse;
use std::collections::{BTreeSet, BinaryHeap, HashMap};

use super::Task;
use crate::protocol::Size;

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
        let positions: HashMap<&str, usize> = tasks.clone().enumerate().map(|(at, task)| (&*task.id, at)).collect();
        let weights: Vec<u64> = tasks.clone().map(|task| weight(task.size)).collect();
        let mut graph = Self { needs: Vec::new(), dependents: vec![Vec::new(); weights.len()], rank: weights.clone() };
        for (at, task) in tasks.enumerate() {
            let mut needs: Vec<usize> = task.needs.iter().filter_map(|need| positions.get(&**need).copied()).collect();
            needs.sort_unstable();
            needs.dedup();
            needs.iter().for_each(|&need| graph.dependents[need].push(at));
            graph.needs.push(needs);
        }
        for at in graph.order().into_iter().rev() {
            graph.rank[at] = weights[at] + graph.dependents[at].iter().map(|&next| graph.rank[next]).max().unwrap_or(0);
        }
        graph
    }

    /// The order in which one agent would take the tasks. It leaves out cycles and what follows them.
    pub fn order(&self) -> Vec<usize> {
        let mut unmet: Vec<usize> = self.needs.iter().map(Vec::len).collect();
        let mut ready: BinaryHeap<_> = self.roots().map(|at| self.urgency(at)).collect();
        let mut order = Vec::with_capacity(unmet.len());
        while let Some((_, Reverse(at))) = ready.pop() {
            order.push(at);
            for &next in &self.dependents[at] {
                unmet[next] -= 1;
                if unmet[next] == 0 {
                    ready.push(self.urgency(next));
                }
            }
        }
        order
    }

    pub fn critical_path(&self) -> Vec<usize> {
        let first = self.roots().max_by_key(|&at| self.urgency(at));
        let next = |&at: &usize| self.dependents[at].iter().copied().max_by_key(|&next| self.urgency(next));
        std::iter::successors(first, next).collect()
    }

    /// These tasks, and all that `edges` lead to from them.
    pub fn reach(
        &self,
        from: impl IntoIterator<Item = usize>,
        edges: impl Fn(&Self, usize) -> &[usize],
    ) -> BTreeSet<usize> {
        let (mut found, mut frontier) = (BTreeSet::new(), Vec::from_iter(from));
        while let Some(at) = frontier.pop() {
            if found.insert(at) {
                frontier.extend(edges(self, at));
            }
        }
        found
    }

    /// The most tasks that would be at work together, if each began as soon as it could.
    pub fn width(&self) -> usize {
        let mut ends = vec![0; self.needs.len()];
        let mut changes = Vec::new();
        for at in self.order() {
            let start = self.needs[at].iter().map(|&need| ends[need]).max().unwrap_or(0);
            ends[at] =
                start + self.rank[at] - self.dependents[at].iter().map(|&next| self.rank[next]).max().unwrap_or(0);
            changes.extend([(start, 1), (ends[at], -1)]);
        }
        changes.sort_unstable();
        let at_work = changes.iter().scan(0_usize, |busy, &(_, change)| {
            *busy = busy.saturating_add_signed(change);
            Some(*busy)
        });
        at_work.max().unwrap_or(0)
    }

    fn roots(&self) -> impl Iterator<Item = usize> {
        (0..self.needs.len()).filter(|&at| self.needs[at].is_empty())
    }

    fn urgency(&self, at: usize) -> (u64, Reverse<usize>) {
        (self.rank[at], Reverse(at))
    }

    /// Each task in the result needs the next, and the last needs the first.
    pub(super) fn cycle(&self) -> Option<Vec<usize>> {
        let mut stuck = vec![true; self.needs.len()];
        self.order().into_iter().for_each(|at| stuck[at] = false);
        let mut at = stuck.iter().position(|&stuck| stuck)?;
        let (mut walk, mut step_of) = (Vec::new(), HashMap::new());
        while !step_of.contains_key(&at) {
            step_of.insert(at, walk.len());
            walk.push(at);
            at = self.needs[at].iter().copied().find(|&need| stuck[need])?;
        }
        Some(walk.split_off(step_of[&at]))
    }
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
    use crate::plan::task;

    #[test]
    fn the_longest_remaining_path_goes_first() {
        let large = Task { size: Size::L, ..task("large", &[]) };
        let tasks = [task("lone", &[]), large, task("a", &[]), task("b", &["a"]), task("c", &["b", "b"])];
        let graph = Graph::new(tasks.iter());
        assert_eq!(graph.order(), [2, 1, 3, 0, 4]);
        assert_eq!((graph.critical_path(), graph.width()), (vec![2, 3, 4], 3));
    }

    #[test]
    fn a_long_chain_needs_no_stack() {
        let chain: Vec<Task> = (0..50_000).map(|n| task(&n.to_string(), &[&(n + 1).to_string()])).collect();
        assert_eq!(Graph::new(chain.iter()).critical_path().len(), 50_000);
    }
}
