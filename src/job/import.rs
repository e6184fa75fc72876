//! Makes tasks whose change exists already, as for `sync`, `revert` and `combine`.

use std::sync::Arc;

use super::work_ref;
use crate::git::Repo;
use crate::model::plan::{Changes, Instruction, Task, TaskKind};
use crate::model::{CommitId, ImportedChange, Problem, Work};
use crate::text::short;

/// Returns a task that merges the commit `head`, which people know as `name`, into the run's branch at `tip`.
pub fn merge_change(
    repo: &Repo,
    run: &str,
    id: &str,
    repo_name: Option<String>,
    name: &str,
    tip: &str,
    head: CommitId,
) -> Result<ImportedChange, Problem> {
    let prompt = format!(
        "Bring the changes of `{name}` into this branch, so that the work of both sides is kept and the checks pass."
    );
    let task = Task {
        title: format!("Merge {name}"),
        repo: repo_name,
        kind: TaskKind::Merge(head.clone()),
        ..Task::new(id, Instruction::Prompt(prompt))
    };
    let base = repo.merge_base(tip, &head)?;
    imported_change(repo, run, task, base, head)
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
