//! Makes tasks whose change exists already, as for `sync`, `revert` and `combine`.

use std::sync::Arc;

use super::{RunHistory, work_ref};
use crate::git::Repo;
use crate::model::plan::{Changes, Instruction, Task, TaskKind};
use crate::model::{CommitId, ImportedChange, Problem, Work};
use crate::text::short;

/// A commit that is to be merged into a run's branch.
pub struct MergedCommit {
    /// The second parent of the merge.
    pub head: CommitId,
    /// The merge brings the change from `base` to `content`, which is `head` or a descendant of it.
    pub base: CommitId,
    pub content: CommitId,
}

impl MergedCommit {
    /// Merging the head of the user's branch also takes out of the run what the user has dropped from that branch.
    pub fn of_users_branch(history: &RunHistory, head: CommitId) -> Result<Self, Problem> {
        let base = history.merge_base(&head)?;
        let content = history.with_lost_work(&head, &base)?;
        Ok(Self { head, base, content })
    }
}

/// Returns a task that merges a commit, which people know as `name`, into the run's branch.
pub fn merge_change(
    repo: &Repo,
    run: &str,
    id: &str,
    repo_name: Option<String>,
    name: &str,
    merged: MergedCommit,
) -> Result<ImportedChange, Problem> {
    let prompt = format!(
        "Bring the changes of `{name}` into this branch, so that the work of both sides is kept and the checks pass."
    );
    let task = Task {
        title: format!("Merge {name}"),
        repo: repo_name,
        kind: TaskKind::Merge(merged.head),
        ..Task::new(id, Instruction::Prompt(prompt))
    };
    imported_change(repo, run, task, merged.base, merged.content)
}

/// Makes the change from `base` to `commit` the work of `task`, and saves it under a ref.
pub fn imported_change(
    repo: &Repo,
    run: &str,
    task: Task,
    base: CommitId,
    commit: CommitId,
) -> Result<ImportedChange, Problem> {
    let reference = work_ref(run, &task.id, short(&commit));
    repo.ensure_ref(&reference, &commit)?;
    let paths = repo.changes(&base, &commit)?.into_iter().map(|(path, _)| path).collect();
    Ok(ImportedChange {
        task: Arc::new(Task { changes: Changes::Allowed, ..task }),
        work: Work::new(reference, commit, base),
        paths,
    })
}
