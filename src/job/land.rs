//! Turns queued work into commits, and moves the run's branch.

use super::history::Trailers;
use super::{RepoContext, Result};
use crate::git::GitError;
use crate::memory::Memory;
use crate::model::plan::{Marking, Task, TaskKind};
use crate::model::{Change, JobAbort, LandRequest, MergeRequest, Merged, Problem, ProblemKind, branch_of, branch_ref};
use crate::process::Cancel;
use crate::text::{abridge, one_line};

impl RepoContext<'_> {
    /// Makes a commit for each change, each on top of the last. A change that conflicts is left out.
    pub fn merge(&self, request: &MergeRequest, cancel: &Cancel) -> Result<Vec<Merged>, JobAbort> {
        let mut head = request.onto.clone();
        let mut results = Vec::new();
        for change in &request.changes {
            let merged = self.merge_one(change, &head, cancel)?;
            if let Merged::Commit(commit) = &merged {
                head = commit.clone();
            }
            results.push(merged);
        }
        Ok(results)
    }

    fn merge_one(&self, change: &Change, head: &str, cancel: &Cancel) -> Result<Merged> {
        let Change { task, work } = change;
        let mut tree = self.repo.tree_of(head)?;
        if let Some(work) = work {
            let merge = self.repo.apply_change(&work.base, &work.change(self.repo)?, head)?;
            if !merge.conflicts.is_empty() {
                return Ok(Merged::Conflict(merge.conflicts));
            }
            tree = merge.tree;
        }
        if let Some(origin) = &task.origin
            && origin.marking == Marking::Commit
            && self.name.is_none()
        {
            tree = self.sources().mark_in_tree(&tree, origin)?;
        }
        let parents = match &task.kind {
            TaskKind::Merge(other) if work.is_some() => vec![head, other],
            _ => vec![head],
        };
        let commit = self.committer()?.commit(&tree, &parents, &self.commit_message(task), cancel)?;
        Ok(Merged::Commit(commit))
    }

    fn commit_message(&self, task: &Task) -> String {
        let title = one_line(&self.secrets.mask(&task.title));
        let subject = if title.is_empty() { task.id.clone() } else { one_line(&abridge(&title, 200)) };
        format!("{subject}\n\n{}", Trailers { task: task.id.clone(), run: self.run.into() })
    }

    pub fn land(&self, request: &LandRequest) -> Result<(), JobAbort> {
        Ok(self.move_branch(request)?)
    }

    /// Creates the run's branch unless it exists. A repository that no task used at the start has none yet.
    pub fn make_branch(&self, tip: &str) -> Result<(), GitError> {
        let branch = branch_ref(self.run);
        self.repo.unlock_ref(&branch)?;
        if self.repo.resolve(&branch)?.is_none() {
            self.repo.create_ref(&branch, tip)?;
        }
        Ok(())
    }

    fn move_branch(&self, request: &LandRequest) -> Result<()> {
        let branch = branch_ref(self.run);
        if self.name.is_some() && request.from == *self.base() {
            self.make_branch(&request.from)?;
        }
        // If the branch moved while checked out, that checkout would show a staged reversal of the task.
        if self.repo.resolve(&branch)?.as_ref() == Some(&request.from)
            && let Some(folder) = self.repo.checkout_of(&branch, self.pool.folder())?
        {
            let cause = format!("{} is checked out in {}, so it was not moved", branch_of(self.run), folder.display());
            return Err(Problem::new(ProblemKind::Repository, cause).hint("run `git switch --detach` there").into());
        }
        self.repo.advance_ref(&branch, &request.from, &request.to)?;
        if let Err(error) = Memory::of(self.home.common_dir()).add_from_landing(&request.learnings) {
            tracing::warn!("learnings were not kept: {error}");
        }
        Ok(())
    }
}
