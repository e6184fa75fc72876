//! Turns queued work into commits, and moves the run's branch.

use super::{Change, Halt, JobError, Jobs, LandRequest, MergeRequest, Merged, Result};
use crate::plan::{Marking, Task};
use crate::process::Cancel;
use crate::text::{abridge, one_line};

impl Jobs {
    pub fn merge(&self, request: &MergeRequest, cancel: &Cancel) -> Result<Vec<Merged>, Halt> {
        let mut head = request.onto.clone();
        let merge_next = |change| {
            let merged = self.merge_one(change, &head, cancel)?;
            if let Merged::Commit(commit) = &merged {
                head = commit.clone();
            }
            Ok(merged)
        };
        request.changes.iter().map(merge_next).collect()
    }

    fn merge_one(&self, Change { task, work }: &Change, head: &str, cancel: &Cancel) -> Result<Merged> {
        let mut tree = self.repo.tree_of(head)?;
        if let Some(work) = work {
            let merge = self.repo.apply_change(&work.base, &work.change(&self.repo)?, head)?;
            if !merge.conflicts.is_empty() {
                return Ok(Merged::Conflict(merge.conflicts));
            }
            tree = merge.tree;
        }
        if let Some(origin) = task.origin.as_ref().filter(|origin| origin.marking == Marking::Commit) {
            tree = self.sources().mark_in_tree(&tree, origin)?;
        }
        Ok(Merged::Commit(self.committer.commit(&tree, &[head], &self.message(task), cancel)?))
    }

    fn message(&self, task: &Task) -> String {
        let title = one_line(&task.title);
        let subject = if title.is_empty() { task.id.clone() } else { one_line(&abridge(&title, 200)) };
        format!("{subject}\n\nLaneway-Task: {}\nLaneway-Run: {}\n", task.id, self.run)
    }

    pub fn land(&self, request: &LandRequest) -> Result<(), Halt> {
        let advanced = self.repo.advance_ref(&branch_ref(&self.run), &request.from, &request.to);
        Ok(advanced.map_err(JobError::from)?)
    }
}

pub fn branch_of(run: &str) -> String {
    format!("laneway/{run}")
}

pub fn branch_ref(run: &str) -> String {
    format!("refs/heads/{}", branch_of(run))
}
