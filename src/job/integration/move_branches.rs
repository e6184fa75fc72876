//! Moves the user's branches and their checkouts to commits that have passed the final checks.

use super::refused;
use crate::git::{Repo, short_name};
use crate::job::{RepoContext, RunContext};
use crate::model::plan::{Marking, Task};
use crate::model::{Arrival, BranchMove, Destination, IntegrateRequest, Integrated, Note, Problem};
use crate::text::list;

const STASH_HINT: &str = "commit or stash your edits to those files, then run `laneway integrate` again";
const MARK_HINT: &str = "the work is integrated; mend the plan, then run `laneway integrate` again to mark its tasks";

impl RunContext {
    /// Makes the moves, and marks the tasks as done. Each step can be repeated, so a later call finishes one cut short.
    pub fn integrate(&self, request: &IntegrateRequest, moves: &[BranchMove]) -> Result<Integrated, Problem> {
        // Every repository is examined before any is changed.
        for branch_move in moves {
            let context = self.at(&branch_move.repo)?;
            context
                .require_movable(branch_move)
                .map_err(|problem| context.nothing_done(Destination::Branch, problem))?;
        }

        let mut arrivals: Vec<Arrival> = Vec::new();
        let mut own_checkout_has_work = false;
        for branch_move in moves {
            let context = self.at(&branch_move.repo)?;
            let checkout =
                context.make_move(branch_move).map_err(|problem| context.failed_after(&arrivals, problem))?;
            if checkout.is_some_and(|checkout| checkout.root() == self.home().repo.root()) {
                own_checkout_has_work = true;
            }
            arrivals.push(Arrival {
                repo: branch_move.repo.clone(),
                into: short_name(&branch_move.branch).into(),
                commit: branch_move.to.clone(),
            });
        }

        let tasks = request.tasks.iter().map(|task| &**task);
        let to_mark = tasks.filter(|task| own_checkout_has_work || is_marked_only_in_checkout(task));
        let manual_steps =
            self.home().sources().mark_in_checkout(to_mark).map_err(|problem| problem.hint(MARK_HINT))?;
        let Some(last) = arrivals.pop() else {
            return Err(self.home().nothing_done(Destination::Branch, refused("nothing has landed")));
        };
        Ok(Integrated {
            into: last.into,
            commit: last.commit,
            others: arrivals,
            tasks: request.tasks.len(),
            notes: manual_steps.into_iter().map(Note::from).collect(),
        })
    }
}

impl RepoContext<'_> {
    fn require_movable(&self, branch_move: &BranchMove) -> Result<(), Problem> {
        if !self.needs_moving(branch_move)? {
            return Ok(());
        }
        // With one repository, the move itself changes all or nothing.
        if self.run_context.run.repos.is_empty() {
            return Ok(());
        }
        let Some(checkout) = self.checkout_for(branch_move)? else { return Ok(()) };
        let paths = checkout.blocking_files(&branch_move.from, &branch_move.to, &self.plan_paths())?;
        if !paths.is_empty() {
            return Err(refused(format!("your files would be overwritten: {}", list(paths))).hint(STASH_HINT));
        }
        Ok(())
    }

    /// Moves one branch, and returns the checkout that has it.
    fn make_move(&self, branch_move: &BranchMove) -> Result<Option<Repo>, Problem> {
        let BranchMove { branch, from, to, .. } = branch_move;
        let checkout = self.checkout_for(branch_move)?;
        if self.needs_moving(branch_move)? {
            match &checkout {
                Some(checkout) => {
                    let moved = checkout.fast_forward(from, to, &self.plan_paths());
                    moved.map_err(|error| refused(error).hint(STASH_HINT))?;
                }
                None => self.repo.advance_ref(branch, from, to)?,
            }
        }
        Ok(checkout)
    }

    /// Fails if the branch is not as the final checks found it: the user may have committed or switched meanwhile.
    fn needs_moving(&self, branch_move: &BranchMove) -> Result<bool, Problem> {
        let head = self.repo.resolve(&branch_move.branch)?;
        if branch_move.from == branch_move.to || head.as_ref() == Some(&branch_move.to) {
            return Ok(false);
        }
        let is_no_longer_detached = branch_move.branch == "HEAD" && self.repo.start(None)?.branch.is_some();
        if head.as_ref() != Some(&branch_move.from) || is_no_longer_detached {
            let cause = format!("{} changed while the checks ran", short_name(&branch_move.branch));
            return Err(refused(cause).hint("run `laneway integrate` again"));
        }
        Ok(true)
    }

    /// Returns the user's working tree that has the branch checked out now.
    fn checkout_for(&self, branch_move: &BranchMove) -> Result<Option<Repo>, Problem> {
        if branch_move.branch == "HEAD" {
            return Ok(Some(self.repo.clone()));
        }
        match self.repo.checkout_of(&branch_move.branch, self.pool.folder())? {
            Some(folder) => Ok(Some(Repo::discover(&folder)?)),
            None => Ok(None),
        }
    }

    /// Returns the plan files inside the repository. The user's edits to those survive a move.
    fn plan_paths(&self) -> Vec<String> {
        self.plan_files().map(|(path, _)| path).filter(|path| !path.starts_with('/')).cloned().collect()
    }

    /// Adds to a problem of this repository which others were integrated before it.
    fn failed_after(&self, arrivals: &[Arrival], problem: Problem) -> Problem {
        if arrivals.is_empty() {
            return self.nothing_done(Destination::Branch, problem);
        }
        let names = list(arrivals.iter().filter_map(|arrival| arrival.repo.as_ref()));
        self.name_repo_in(problem).within(&format!("only {names} was integrated: "))
    }
}

/// No commit holds such a task's done mark, so it is made whichever branch is checked out.
fn is_marked_only_in_checkout(task: &Task) -> bool {
    task.origin.as_ref().is_some_and(|origin| origin.marking == Marking::Checkout)
}
