//! Brings a run's branch into the branch that it started from.

use std::sync::Arc;

use super::{
    Assignment, AttemptRequest, Briefing, CheckRequest, CheckResult, IntegrateRequest, Integrated, Jobs, Line, Outcome,
    Purpose, Result, Revision, Role, Work, branch_of, branch_ref,
};
use crate::git::{GitError, Repo, short_name};
use crate::plan::{Action, Marking, Task};
use crate::process::Cancel;
use crate::protocol::{CommitId, Problem, ProblemKind};
use crate::text::{abridge, list};

/// Not a valid id in a plan, so its logs and refs clash with no task's.
const WHOLE_RUN: &str = "whole run";

impl Jobs {
    /// Every step can be repeated, so one that was cut short is finished by the next.
    pub fn integrate(&self, request: &IntegrateRequest, cancel: &Cancel) -> Result<Integrated, Problem> {
        let into = self.destination(request)?;
        let found = self.repo.resolve(&branch_ref(&self.run))?.unwrap_or(request.tip.clone());
        if found != request.tip {
            return Err(GitError::Moved { name: branch_ref(&self.run), expected: request.tip.clone(), found }.into());
        }
        let head = self
            .repo
            .resolve(&into)?
            .ok_or_else(|| self.by_hand(format!("the branch {} is gone", short_name(&into))))?;
        let checkout = match &request.into {
            Some(branch) => {
                self.repo.checkout_of(branch, self.pool.folder())?.map(|folder| Repo::discover(&folder)).transpose()?
            }
            None => Some(self.repo.clone()),
        };
        let (mut commit, mut notes) = (head.clone(), Vec::new());
        if !self.repo.contains(&head, &request.tip)? {
            commit = self.combine(&head, &request.tip, &into, cancel)?;
            notes = self.vet(request, &commit, cancel)?;
            match &checkout {
                Some(checkout) => self.bring_forward(checkout, &into, &head, &commit)?,
                None => self.repo.advance_ref(&into, &head, &commit)?,
            }
        }
        let is_here = checkout.is_some_and(|checkout| checkout.root() == self.repo.root());
        let needs_mark =
            |task: &&Task| is_here || task.origin.as_ref().is_some_and(|origin| origin.marking == Marking::Checkout);
        let marked = self.sources().mark_in_checkout(request.tasks.iter().map(Arc::as_ref).filter(needs_mark));
        notes.extend(marked.map_err(|problem| {
            problem.hint("the work is integrated; mend the plan, then run `laneway integrate` again to mark its tasks")
        })?);
        Ok(Integrated { into: short_name(&into).into(), commit, tasks: request.tasks.len(), notes })
    }

    fn destination(&self, request: &IntegrateRequest) -> Result<String, Problem> {
        match (&request.into, self.repo.start(None).ok().and_then(|head| head.branch)) {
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
            return Err(self.by_hand(cause));
        }
        Ok(self.committer()?.commit(&merge.tree, &[head, tip], &format!("Merge {}\n", branch_of(&self.run)), cancel)?)
    }

    /// Gives what is worth a mention, though it stops nothing.
    fn vet(&self, request: &IntegrateRequest, commit: &str, cancel: &Cancel) -> Result<Vec<String>, Problem> {
        let refuse =
            |cause: String| Err(Problem::new(ProblemKind::NotAccepted, format!("nothing was integrated: {cause}")));
        let ((line, _handset), mut results) = (Line::open(|_| {})?, Vec::new());
        if !request.checks.is_empty() && (self.settings.fresh_check || commit != request.tip) {
            let revision = Revision::Commit(commit.into());
            let check = CheckRequest {
                label: "integrate".into(),
                tasks: Vec::new(),
                revision,
                checks: request.checks.clone(),
                purpose: Purpose::Fresh,
            };
            results = self.run_checks(&check, cancel, &line)?;
        }
        if let Some((result, failure)) = results.iter().find_map(|result| Some((result, result.failure.as_ref()?))) {
            let place =
                if commit == request.tip { "in a fresh worktree" } else { "once merged with the branch's new commits" };
            return refuse(format!("{result} {place}\n{}\nThe whole output is in {}", failure.excerpt, failure.log));
        }
        let flaky: Vec<String> = results.iter().filter(|result| result.is_flaky()).map(ToString::to_string).collect();
        if !self.settings.review.whole_run {
            return Ok(flaky);
        }
        match self.attempt(&self.final_review(request, results)?, cancel, &line).outcome {
            Outcome::Reviewed { findings }
                if findings.iter().all(|finding| finding.severity > self.settings.review.threshold) =>
            {
                Ok(flaky
                    .into_iter()
                    .chain(findings.iter().map(|finding| format!("the final review found: {finding}")))
                    .collect())
            }
            Outcome::Reviewed { findings } => {
                refuse(format!("the final review found: {}", list(findings))).map_err(|problem| {
                    problem.hint(
                        "mend that with `laneway add`, or turn review.final off and run `laneway resume --reload`",
                    )
                })
            }
            Outcome::Rejected { setback } => refuse(setback.to_string()),
            Outcome::Outage(outage) => refuse(format!("the reviewer is unavailable: {}", outage.message)),
            Outcome::Unworkable { cause } | Outcome::Fault { cause } => refuse(cause),
            _ => refuse("the final review was cut short".into()),
        }
    }

    fn final_review(&self, request: &IntegrateRequest, checks: Vec<CheckResult>) -> Result<AttemptRequest> {
        let mut number = 1;
        while self.repo.resolve(&super::work_ref(&self.run, WHOLE_RUN, number))?.is_some() {
            number += 1;
        }
        let describe =
            |task: &Arc<Task>| format!("### {}: {}\n\n{}\n\n", task.id, task.title, abridge(task.action.text(), 2000));
        let (agent, base) = (self.settings.reviewer.first().cloned(), request.base.clone());
        Ok(AttemptRequest {
            task: Arc::new(Task::new(WHOLE_RUN, Action::Prompt(request.tasks.iter().map(describe).collect()))),
            assignment: Assignment {
                number,
                attempt: 1,
                role: Role::Review,
                agent,
                effort: None,
                probe: false,
                base: base.clone(),
                ahead: Vec::new(),
            },
            ahead: Vec::new(),
            work: Some(Work::new(branch_ref(&self.run), request.tip.clone(), base)),
            session: None,
            accepted_paths: Vec::new(),
            budget_usd: None,
            briefing: Briefing {
                checks,
                findings: request.findings.clone(),
                concerns: request.concerns.clone(),
                ..Briefing::default()
            },
        })
    }

    fn bring_forward(&self, checkout: &Repo, into: &str, head: &str, commit: &str) -> Result<(), Problem> {
        // The checks took time, in which the user may have committed or switched branch.
        let now = checkout.start(None)?;
        if now.commit != head || now.branch.as_deref().unwrap_or("HEAD") != into {
            let cause = format!("{} changed while the checks ran, so nothing was integrated", short_name(into));
            return Err(Problem::new(ProblemKind::Refused, cause).hint("run `laneway integrate` again"));
        }
        let plans: Vec<String> = self.plan_files.keys().filter(|path| !path.starts_with('/')).cloned().collect();
        checkout.fast_forward(head, commit, &plans).map_err(|error| {
            Problem::new(ProblemKind::Refused, format!("nothing was integrated: {error}"))
                .hint("commit or stash your edits to those files, then run `laneway integrate` again")
        })
    }

    fn by_hand(&self, cause: String) -> Problem {
        Problem::new(ProblemKind::Refused, format!("nothing was integrated: {cause}"))
            .hint(format!("merge it yourself with `git merge {}`", branch_of(&self.run)))
    }
}
