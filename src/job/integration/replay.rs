//! Copies a run's commits onto a branch that the user has rewritten, as a rebase would.

use crate::git::TreeId;
use crate::job::{RepoContext, RunHistory};
use crate::model::{CommitId, Problem, branch_of};
use crate::process::Cancel;

struct PlannedCommit {
    tree: TreeId,
    message: String,
}

impl RepoContext<'_> {
    /// Returns a descendant of `head` that has the tree `merged`, with a copy of each of the run's commits that `head`
    /// lacks. Those that apply only as a whole, such as work whose conflicts a `sync` has resolved, become one commit.
    pub(super) fn replay(
        &self,
        history: &RunHistory,
        head: &CommitId,
        merged: TreeId,
        cancel: &Cancel,
    ) -> Result<CommitId, Problem> {
        let mut tree = self.repo.tree_of(head)?;
        let missing = history.missing_from(head)?;
        let mut planned = Vec::new();
        let mut uncopied_trailers = String::new();
        let mut has_conflicted = false;
        for commit in missing {
            if !commit.is_merge() && !has_conflicted {
                let parent = self.repo.first_parent(&commit.info.id)?;
                let merge = self.repo.apply_change(&parent, &commit.info.id, &tree)?;
                has_conflicted = !merge.conflicts.is_empty();
                if !has_conflicted && merge.tree != tree {
                    tree = merge.tree;
                    planned.push(PlannedCommit { tree: tree.clone(), message: commit.info.message.clone() });
                    continue;
                }
            }
            uncopied_trailers += &commit.trailers.to_string();
        }
        if tree != merged {
            planned.push(PlannedCommit { tree: merged, message: format!("Integrate {}\n\n", branch_of(self.run)) });
        }
        // The trailers tell the next integration that the branch has this work too.
        if let Some(last) = planned.last_mut() {
            last.message += &uncopied_trailers;
        }

        let mut tip = head.clone();
        for commit in planned {
            tip = self.committer()?.commit(&commit.tree, &[tip.as_str()], &commit.message, cancel)?;
        }
        Ok(tip)
    }
}
