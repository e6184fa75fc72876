//! Takes a landed task and its dependents out of a run, by a task that goes through the queue like any other.

use super::{Caller, Result, Run, Service};
use crate::engine::{Command, HOME, State};
use crate::git::{Edit, Repo};
use crate::job::imported_change;
use crate::model::ImportedChange;
use crate::model::plan::{Instruction, Marking, Origin, Task, TaskKind};
use crate::protocol::{RevertTask, Status};
use crate::text::list;

impl Service {
    pub fn revert(&self, params: RevertTask, caller: &Caller) -> Result<Status> {
        let run = self.run_to_change(params.run.as_deref())?;
        // An interrupted run may be halfway through a landing, which moves its tip.
        run.recover(Command::Stop)?;
        let state = run.state()?;
        let at = state.find(&params.task).map_err(|refusal| run.explain(&state, &refusal))?;
        state.permit_revert(at).map_err(|refusal| run.explain(&state, &refusal))?;
        let reverted = state.tasks_to_revert(at);
        let mut reverting_changes = Vec::new();
        for repo in state.repos().rev() {
            reverting_changes.extend(run.reverting_change(&state, repo, &reverted)?);
        }
        let summary = format!("An earlier version of `{}` landed, and was taken out with its dependents", params.task);
        let note = match &params.reason {
            Some(reason) => format!("{summary}: {}", run.redact(reason)?),
            None => format!("{summary}."),
        };
        let command =
            Command::Revert { tasks: state.ids(&reverted), reverting_changes: reverting_changes.clone(), note };
        run.land_imported(&reverting_changes, command, caller)
    }
}

impl Run {
    /// Returns the change that undoes what these tasks landed in one repository, if they landed anything there.
    fn reverting_change(&self, state: &State, repo_at: usize, reverted: &[usize]) -> Result<Option<ImportedChange>> {
        let commits: Vec<_> = reverted.iter().flat_map(|&at| state.tasks[at].all_commits_in(repo_at)).collect();
        if commits.is_empty() {
            return Ok(None);
        }
        let repo = self.repo(state, repo_at)?;
        let queue = &state.queues[repo_at];
        let mut tree = queue.tip.clone();
        let mut conflicts = Vec::new();
        for commit in commits.into_iter().rev() {
            let merge = repo.apply_change(commit, &repo.first_parent(commit)?, &tree)?;
            tree = merge.tree;
            conflicts.extend(merge.conflicts);
        }
        conflicts.sort();
        conflicts.dedup();
        if repo_at == HOME {
            let holds_marks = |path: &mut String| reverted.iter().any(|&at| mark_in(state, at, path).is_some());
            for path in conflicts.extract_if(.., holds_marks) {
                tree = self.redo_marks(state, &repo, tree, &path, reverted)?;
            }
        }

        let names = list(state.ids(reverted));
        let mut prompt =
            format!("Take out all that the tasks {names} did, and keep all other work. The undoing has been applied.");
        if !conflicts.is_empty() {
            prompt += &format!(" Later work has changed these files, so finish it there: {}.", conflicts.join(", "));
        }
        let task = Task {
            title: format!("Revert {names}"),
            kind: TaskKind::Revert,
            repo: queue.repo.clone(),
            ..Task::new(&state.unused_id_in("revert", repo_at), Instruction::Prompt(prompt))
        };
        let commit = repo.commit_internal(&tree, &[&queue.tip], &task.title)?;
        let mut change = imported_change(&repo, &self.id, task, queue.tip.clone(), commit)?;
        change.paths.extend(conflicts.clone());
        change.work.unresolved = conflicts;
        Ok(Some(change))
    }

    /// Marks on neighbouring lines conflict. So the plan file is taken as it was before the first reverted task, and
    /// given the marks that stay.
    fn redo_marks(&self, state: &State, repo: &Repo, tree: String, path: &str, reverted: &[usize]) -> Result<String> {
        let landed_since = || state.landed.iter().copied().skip_while(|at| !reverted.contains(at));
        let Some(first) = landed_since().flat_map(|at| state.tasks[at].all_commits_in(HOME)).next() else {
            return Ok(tree);
        };
        let mut tree = repo.edit_tree(&tree, [Edit::Restore { path, from: &repo.first_parent(first)? }])?;
        for origin in landed_since().filter(|at| !reverted.contains(at)).filter_map(|at| mark_in(state, at, path)) {
            tree = self.project.sources().mark_in_tree(&tree, origin)?;
        }
        Ok(tree)
    }
}

/// Returns the task's origin, if the task's commit marks it done in this file.
fn mark_in<'a>(state: &'a State, at: usize, path: &str) -> Option<&'a Origin> {
    let origin = state.tasks[at].task.origin.as_ref()?;
    if origin.marking == Marking::Commit && origin.mark.as_deref() == Some(path) { Some(origin) } else { None }
}
