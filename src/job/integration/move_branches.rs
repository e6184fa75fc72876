//! Moves the user's branches and their checkouts to commits that have passed the final checks.

use std::collections::BTreeSet;

use super::refused;
use crate::git::{Repo, short_name};
use crate::job::{RepoContext, RunContext};
use crate::model::plan::{Marking, Task};
use crate::model::{Arrival, BranchMove, Destination, IntegrateRequest, Integrated, Note, Problem};
use crate::text::list;

const STASH_HINT: &str = "commit or stash your edits to those files, then run `laneway integrate` again";
const LOCK_FILES: &[&str] = &[
    "Cargo.lock",
    "Gemfile.lock",
    "Package.resolved",
    "Pipfile.lock",
    "Podfile.lock",
    "bun.lock",
    "bun.lockb",
    "composer.lock",
    "conda-lock.yml",
    "deno.lock",
    "flake.lock",
    "go.sum",
    "gradle.lockfile",
    "mix.lock",
    "npm-shrinkwrap.json",
    "package-lock.json",
    "packages.lock.json",
    "pdm.lock",
    "pixi.lock",
    "pnpm-lock.yaml",
    "poetry.lock",
    "pubspec.lock",
    "pylock.toml",
    "requirements.txt",
    "uv.lock",
    "yarn.lock",
];
const MARK_HINT: &str = "the work is integrated; mend the plan, then run `laneway integrate` again to mark its tasks";

impl RunContext {
    /// Makes the moves, and marks the tasks as done. Each step can be repeated, so a later call finishes one cut short.
    pub fn integrate(&self, request: &IntegrateRequest, moves: &[BranchMove]) -> Result<Integrated, Problem> {
        // Every repository is examined before any is changed.
        for branch_move in moves {
            let context = self.at(&branch_move.repo)?;
            context
                .require_movable(branch_move, request)
                .map_err(|problem| context.nothing_done(Destination::Branch, problem))?;
        }

        let mut arrivals: Vec<Arrival> = Vec::new();
        let mut notes: Vec<String> = Vec::new();
        let mut own_checkout_has_work = false;
        for branch_move in moves {
            let context = self.at(&branch_move.repo)?;
            let checkout =
                context.make_move(branch_move, request).map_err(|problem| context.failed_after(&arrivals, problem))?;
            if checkout.is_some_and(|checkout| checkout.root() == self.home().repo.root()) {
                own_checkout_has_work = true;
            }
            notes.extend(context.advice_to_install(branch_move)?);
            arrivals.push(Arrival {
                repo: branch_move.repo.clone(),
                into: short_name(&branch_move.branch).into(),
                commit: branch_move.to.clone(),
            });
        }

        let home = self.home();
        let is_due = |task: &&Task| own_checkout_has_work || is_marked_only_in_checkout(task);
        let to_unmark = request.reverted.iter().map(|task| &**task).filter(is_due);
        let to_mark = request.tasks.iter().map(|task| &**task).filter(is_due);
        let with_hint = |problem: Problem| problem.hint(MARK_HINT);
        notes.extend(home.sources().unmark_in_checkout(to_unmark, home.base()).map_err(with_hint)?);
        notes.extend(home.sources().mark_in_checkout(to_mark).map_err(with_hint)?);
        let Some(last) = arrivals.pop() else {
            return Err(self.home().nothing_done(Destination::Branch, refused("nothing has landed")));
        };
        Ok(Integrated {
            into: last.into,
            commit: last.commit,
            others: arrivals,
            tasks: request.tasks.len(),
            notes: notes.into_iter().map(Note::from).collect(),
        })
    }
}

impl RepoContext<'_> {
    fn require_movable(&self, branch_move: &BranchMove, request: &IntegrateRequest) -> Result<(), Problem> {
        if !self.needs_moving(branch_move)? {
            return Ok(());
        }
        let Some(checkout) = self.checkout_for(branch_move)? else { return Ok(()) };
        let paths = checkout.blocking_files(&branch_move.from, &branch_move.to, &self.plan_paths(request))?;
        if !paths.is_empty() {
            return Err(refused(format!("your files would be overwritten: {}", list(paths))).hint(STASH_HINT));
        }
        Ok(())
    }

    /// Moves one branch, and returns the checkout that has it. Both are looked at once more, right before the move.
    fn make_move(&self, branch_move: &BranchMove, request: &IntegrateRequest) -> Result<Option<Repo>, Problem> {
        let needs_moving = self.needs_moving(branch_move)?;
        let checkout = self.checkout_for(branch_move)?;
        if needs_moving {
            let moved = self.repo.move_branch(branch_move, checkout.as_ref(), &self.plan_paths(request));
            moved.map_err(|error| refused(error).hint("deal with that, then run `laneway integrate` again"))?;
        }
        Ok(checkout)
    }

    /// Git could not finish or abort such an operation properly on a branch that had moved meanwhile.
    pub(super) fn require_no_operation_on(&self, branch: &str) -> Result<(), Problem> {
        let Some(operation) = self.repo.operation_on(branch, self.pool.folder())? else { return Ok(()) };
        let cause = format!("{operation} is under way on {}", short_name(branch));
        Err(refused(cause).hint("finish or abort it, then run `laneway integrate` again"))
    }

    /// The checks passed with the dependencies of the new lock files, which the user's checkout does not have yet.
    fn advice_to_install(&self, branch_move: &BranchMove) -> Result<Option<String>, Problem> {
        let mut lock_files = Vec::new();
        for (path, _) in self.repo.changes(&branch_move.from, &branch_move.to)? {
            let name = path.rsplit('/').next().unwrap_or_default();
            if LOCK_FILES.contains(&name) {
                lock_files.push(path);
            }
        }
        if lock_files.is_empty() {
            return Ok(None);
        }
        let place = self.name.map(|name| format!(" in {name}")).unwrap_or_default();
        Ok(Some(format!("{} changed{place}, so install your dependencies again", list(lock_files))))
    }

    /// Fails if the branch is not as the final checks found it: the user may have committed or switched meanwhile.
    fn needs_moving(&self, branch_move: &BranchMove) -> Result<bool, Problem> {
        let head = self.repo.resolve(&branch_move.branch)?;
        if branch_move.from == branch_move.to || head.as_ref() == Some(&branch_move.to) {
            return Ok(false);
        }
        self.require_no_operation_on(&branch_move.branch)?;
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
            Some(folder) => Ok(Some(Repo::at(&folder)?)),
            None => Ok(None),
        }
    }

    /// Returns the plan files inside the repository. The user's edits to those survive a move.
    fn plan_paths(&self, request: &IntegrateRequest) -> Vec<String> {
        let mut paths: BTreeSet<String> = self.plan_files().map(|(path, _)| path.clone()).collect();
        if self.name.is_none() {
            for origin in request.included_tasks.iter().filter_map(|task| task.origin.as_ref()) {
                paths.insert(origin.path.clone());
                paths.extend(origin.mark.clone());
            }
        }
        paths.into_iter().filter(|path| !path.starts_with('/')).collect()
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
