//! Brings a run's branches into those that it started from. Every repository is tested before any is changed.

use std::sync::Arc;

use super::{RepoContext, Result, RunContext};
use crate::git::{GitError, Repo, short_name};
use crate::model::plan::{Marking, Task};
use crate::model::{
    Arrival, CommitId, IntegrateRequest, Integrated, Problem, ProblemKind, RepoBranch, branch_of, branch_ref,
};
use crate::process::Cancel;
use crate::text::list;

/// A move of one branch that has passed its tests.
struct Step<'a> {
    jobs: RepoContext<'a>,
    into: String,
    checkout: Option<Repo>,
    head: CommitId,
    commit: CommitId,
}

impl RunContext {
    /// Every step can be repeated, so one that was cut short is finished by the next.
    pub fn integrate(&self, request: &IntegrateRequest, cancel: &Cancel) -> Result<Integrated, Problem> {
        let refuse = |problem: Problem| problem.within("nothing was integrated: ");
        let (mut steps, mut notes) = (Vec::new(), Vec::new());
        for (jobs, part) in self.parts_with_news(request)? {
            steps.push(
                jobs.rehearse(part, request, &mut notes, cancel).map_err(|problem| refuse(jobs.placed(problem)))?,
            );
        }
        steps.iter().try_for_each(|step| step.require_room().map_err(|problem| refuse(step.jobs.placed(problem))))?;
        let mut arrivals: Vec<Arrival> = Vec::new();
        for step in &steps {
            step.take().map_err(|problem| {
                match (step.jobs.placed(problem), list(arrivals.iter().flat_map(|done| &done.repo))) {
                    (problem, done) if done.is_empty() => refuse(problem),
                    (problem, done) => problem.within(&format!("only {done} was integrated: ")),
                }
            })?;
            arrivals.push(Arrival {
                repo: step.jobs.name.cloned(),
                into: short_name(&step.into).into(),
                commit: step.commit.clone(),
            });
        }
        let is_here =
            steps.iter().flat_map(|step| &step.checkout).any(|checkout| checkout.root() == self.home().repo.root());
        let needs_mark =
            |task: &&Task| is_here || task.origin.as_ref().is_some_and(|origin| origin.marking == Marking::Checkout);
        let marked = self.home().sources().mark_in_checkout(request.tasks.iter().map(Arc::as_ref).filter(needs_mark));
        notes.extend(marked.map_err(|problem| {
            problem.hint("the work is integrated; mend the plan, then run `laneway integrate` again to mark its tasks")
        })?);
        let Arrival { into, commit, .. } = arrivals.pop().ok_or_else(|| refuse(refused("nothing has landed")))?;
        Ok(Integrated { into, commit, others: arrivals, tasks: request.tasks.len(), notes })
    }
}

impl RunContext {
    /// A run that was split off starts from commits that the user's branch may lack.
    pub(super) fn parts_with_news<'a>(
        &self,
        request: &'a IntegrateRequest,
    ) -> Result<Vec<(RepoContext<'_>, &'a RepoBranch)>, Problem> {
        let mut parts =
            request.parts.iter().map(|part| Ok((self.at(&part.repo)?, part))).collect::<Result<Vec<_>, Problem>>()?;
        parts.retain(|(jobs, part)| part.tip != part.base || (part.is_inherited && !part.is_in(jobs.repo)));
        Ok(parts)
    }
}

impl RepoBranch {
    /// Whether the branch that the run started from has it.
    pub fn is_in(&self, repo: &Repo) -> bool {
        let head = repo.resolve(self.into.as_deref().unwrap_or("HEAD")).ok().flatten();
        head.is_some_and(|head| repo.contains(&head, &self.tip).unwrap_or(false))
    }
}

impl<'a> RepoContext<'a> {
    fn rehearse(
        self,
        part: &RepoBranch,
        request: &IntegrateRequest,
        notes: &mut Vec<String>,
        cancel: &Cancel,
    ) -> Result<Step<'a>, Problem> {
        let into = self.destination(part)?;
        self.require_branch_at(&part.tip)?;
        let head = self
            .repo
            .resolve(&into)?
            .ok_or_else(|| self.by_hand(format!("the branch {} is gone", short_name(&into))))?;
        let checkout = match &part.into {
            Some(branch) => {
                self.repo.checkout_of(branch, self.pool.folder())?.map(|folder| Repo::discover(&folder)).transpose()?
            }
            None => Some(self.repo.clone()),
        };
        let mut commit = head.clone();
        if !self.repo.contains(&head, &part.tip)? {
            commit = self.combine(&head, &part.tip, &into, cancel)?;
            notes.extend(self.vet(part, request, &commit, &head, cancel)?);
        }
        Ok(Step { jobs: self, into, checkout, head, commit })
    }

    pub(super) fn require_branch_at(&self, tip: &CommitId) -> Result<(), GitError> {
        match self.repo.resolve(&branch_ref(self.run))?.filter(|found| found != tip) {
            Some(found) => Err(GitError::Moved { name: branch_ref(self.run), expected: tip.clone(), found }),
            None => Ok(()),
        }
    }

    fn destination(&self, part: &RepoBranch) -> Result<String, Problem> {
        match (&part.into, self.repo.start(None).ok().and_then(|head| head.branch)) {
            (Some(branch), _) => Ok(branch.clone()),
            (None, None) => Ok("HEAD".into()),
            (None, Some(_)) => Err(self.by_hand("the run did not start from a branch".into())),
        }
    }

    fn combine(&self, head: &str, tip: &str, into: &str, cancel: &Cancel) -> Result<CommitId, Problem> {
        if self.repo.contains(tip, head)? {
            return Ok(tip.into());
        }
        let merge = self.repo.merge(head, tip)?;
        if !merge.conflicts.is_empty() {
            let cause =
                format!("{} has moved, and conflicts with the run in {}", short_name(into), list(&merge.conflicts));
            let hint = format!(
                "have an agent resolve that with `laneway sync`, or merge it yourself with `git merge {}`",
                branch_of(self.run)
            );
            return Err(refused(cause).hint(hint));
        }
        Ok(self.committer()?.commit(&merge.tree, &[head, tip], &format!("Merge {}\n", branch_of(self.run)), cancel)?)
    }

    fn by_hand(&self, cause: String) -> Problem {
        refused(cause).hint(format!("merge it yourself with `git merge {}`", branch_of(self.run)))
    }

    /// Names the repository, unless it is the plan's own.
    pub(super) fn placed(&self, problem: Problem) -> Problem {
        problem.within(&self.name.map(|name| format!("in {name}, ")).unwrap_or_default())
    }
}

impl Step<'_> {
    const STASH: &'static str = "commit or stash your edits to those files, then run `laneway integrate` again";

    fn plans(&self) -> Vec<String> {
        self.jobs.plan_files().map(|(path, _)| path).filter(|path| !path.starts_with('/')).cloned().collect()
    }

    /// The checks took time, in which the user may have committed, switched branch or edited a file.
    fn require_room(&self) -> Result<(), Problem> {
        let Some(checkout) = self.checkout.as_ref().filter(|_| self.head != self.commit) else { return Ok(()) };
        let now = checkout.start(None)?;
        if now.commit != self.head || now.branch.as_deref().unwrap_or("HEAD") != self.into {
            let cause = format!("{} changed while the checks ran", short_name(&self.into));
            return Err(refused(cause).hint("run `laneway integrate` again"));
        }
        // With one repository, the move itself changes all or nothing.
        if self.jobs.run_context.run.repos.is_empty() {
            return Ok(());
        }
        match checkout.blocking_files(&self.head, &self.commit, &self.plans())? {
            paths if paths.is_empty() => Ok(()),
            paths => Err(refused(format!("your files would be overwritten: {}", list(paths))).hint(Self::STASH)),
        }
    }

    fn take(&self) -> Result<(), Problem> {
        match &self.checkout {
            _ if self.head == self.commit => Ok(()),
            Some(checkout) => checkout
                .fast_forward(&self.head, &self.commit, &self.plans())
                .map_err(|error| refused(error).hint(Self::STASH)),
            None => Ok(self.jobs.repo.advance_ref(&self.into, &self.head, &self.commit)?),
        }
    }
}

fn refused(cause: impl ToString) -> Problem {
    Problem::new(ProblemKind::Refused, cause)
}
