//! The jobs that take a run's work to the user's branches, or to pull requests. The engine decides their order.
//!
//! | File | Job |
//! | --- | --- |
//! | `final_checks` | Works out where each branch would move to, and checks that commit in a clean worktree. |
//! | `replay` | Copies the run's commits onto a branch that the user has rewritten. |
//! | `culprit` | Finds what made the final checks fail. |
//! | `move_branches` | Moves the user's branches and checkouts, and marks the tasks as done. |
//! | `deliver` | Pushes the run's branches, and opens a pull request for each. |
//! | `unpushed` | Keeps a pull request from publishing commits that are not the run's own. |

mod culprit;
mod deliver;
mod final_checks;
mod move_branches;
mod replay;
mod unpushed;

pub use deliver::Proposal;
pub use unpushed::Unpushed;

use super::{RepoContext, RunContext, RunHistory};
use crate::git::{GitError, Repo};
use crate::model::{CommitId, Destination, IntegrateRequest, Problem, ProblemKind, RepoBranch, branch_ref};

impl RunContext {
    /// Returns the run's branches that have work to bring, each with its repository.
    fn branches_with_work<'r>(
        &self,
        request: &'r IntegrateRequest,
    ) -> Result<Vec<(RepoContext<'_>, &'r RepoBranch)>, Problem> {
        let mut branches = Vec::new();
        for branch in &request.branches {
            let context = self.at(&branch.repo)?;
            // A run that was split off starts from commits that the user's branch may lack.
            let has_inherited_work = branch.is_inherited && !branch.is_in(context.repo)?;
            if branch.tip != branch.base || has_inherited_work {
                branches.push((context, branch));
            }
        }
        Ok(branches)
    }
}

impl RepoBranch {
    /// Returns whether the branch that the run started from has all of the run's work.
    pub fn is_in(&self, repo: &Repo) -> Result<bool, GitError> {
        let Some(head) = repo.resolve(self.target_ref())? else { return Ok(false) };
        self.history(repo)?.is_in(&head)
    }

    fn history<'a>(&self, repo: &'a Repo) -> Result<RunHistory<'a>, GitError> {
        RunHistory::read(repo, &self.runs, &self.tip, &self.integrated_tips)
    }

    /// Returns the ref that the work goes to. A run that started from a bare commit has only `HEAD`.
    fn target_ref(&self) -> &str {
        self.into.as_deref().unwrap_or("HEAD")
    }
}

impl RepoContext<'_> {
    /// Fails if someone else has moved the run's branch.
    fn require_branch_at(&self, tip: &CommitId) -> Result<(), GitError> {
        let name = branch_ref(self.run);
        match self.repo.resolve(&name)? {
            Some(found) if found != *tip => Err(GitError::Moved { name, expected: tip.clone(), found }),
            _ => Ok(()),
        }
    }

    /// Adds the repository's name to a problem, unless the repository is the plan's own.
    fn name_repo_in(&self, problem: Problem) -> Problem {
        match self.name {
            Some(name) => problem.within(&format!("in {name}, ")),
            None => problem,
        }
    }

    /// Adds to a problem of this repository that no work has reached `destination`.
    fn nothing_done(&self, destination: Destination, problem: Problem) -> Problem {
        let prefix = match destination {
            Destination::Branch => "nothing was integrated: ",
            Destination::PullRequest => "nothing was pushed: ",
        };
        self.name_repo_in(problem).within(prefix)
    }
}

fn refused(cause: impl ToString) -> Problem {
    Problem::new(ProblemKind::Refused, cause)
}
