//! Takes a run's work out of the run: into the user's branch, or to a pull request.

use super::{Caller, Result, Run, Service, retry_while_locked};
use crate::engine::{Command, Life, Phase, State};
use crate::git::short_name;
use crate::job::Proposal;
use crate::model::plan::TaskKind;
use crate::model::{Integrated, Problem, ProblemKind, RepoBranch};
use crate::protocol::{IntegrateRun, Integration};
use crate::runner::{Journal, Liveness};
use crate::text::{abridge, list, one_line};

impl Service {
    pub fn integrate(&self, params: IntegrateRun, caller: &Caller) -> Result<Integration> {
        let run = self.run_to_change(params.run.as_deref())?;
        let (mut journal, mut state) = run.claim_at_rest()?;
        if !state.verified() && !params.unverified {
            return Err(unverified());
        }
        state.spec.includes.iter().try_for_each(|earlier| self.require_reverts_of(earlier, &run, &state))?;
        let (request, context) = (state.integrate_request(), run.context(&state)?);
        let Some(home) = request.parts.last().filter(|home| home.tip != home.base) else {
            return Err(run.refusal("has landed nothing", "`laneway status` says why"));
        };
        let (done, requests) = if params.pr {
            let (requests, notes) = context.deliver(&request, &run.proposal(&state)?, &caller.cancel)?;
            requests.iter().try_for_each(|url| journal.obey(&mut state, Command::Delivered(url.clone())))?;
            let into = home.into.as_deref().map(short_name).unwrap_or_default().into();
            (Integrated { into, commit: home.tip.clone(), others: Vec::new(), tasks: 0, notes }, requests)
        } else {
            let mut done = context.integrate(&request, &caller.cancel)?;
            journal.obey(&mut state, Command::Integrated(done.clone()))?;
            for earlier in &state.spec.includes {
                done.notes
                    .extend(self.settle(earlier, &state, caller).unwrap_or_else(|problem| vec![problem.with_hint()]));
            }
            (done, Vec::new())
        };
        Ok(Integration {
            run: run.id,
            into: done.into,
            commit: done.commit,
            repos: done.others,
            requests,
            verified: state.verified(),
            tasks: request.tasks.iter().map(|task| task.id.clone()).collect(),
            notes: done.notes,
        })
    }

    /// A run holds the work of those that it came from, as that stood then.
    fn require_reverts_of(&self, earlier: &str, run: &Run, heir: &State) -> Result<()> {
        let Ok(state) = self.run(Some(earlier)).and_then(|earlier| earlier.state()) else { return Ok(()) };
        let reverts =
            state.tasks.iter().filter(|held| held.task.kind == TaskKind::Revert && held.phase != Phase::Skipped);
        for held in reverts.filter(|_| !state.is_integrated()) {
            let at = heir.repo_named(&held.task.repo);
            let repo = run.repo(heir, at)?;
            if !held
                .history
                .commit
                .as_ref()
                .is_some_and(|commit| repo.contains(&heir.queues[at].tip, commit).unwrap_or(false))
            {
                let cause = format!("holds work that run {earlier} has since reverted");
                return Err(
                    run.refusal(&cause, &format!("bring the revert in with `laneway combine {earlier} {}`", run.id))
                );
            }
        }
        Ok(())
    }

    /// An earlier run whose work has come in with this one's needs only its marks, and the record.
    fn settle(&self, earlier: &str, heir: &State, caller: &Caller) -> Result<Vec<String>> {
        let run = self.run(Some(earlier))?;
        let state = run.state()?;
        if state.landed.is_empty() || !run.project.repo.contains(&heir.home().tip, &state.home().tip)? {
            return Ok(Vec::new());
        }
        Ok(self.integrate(IntegrateRun { run: Some(run.id), unverified: true, pr: false }, caller)?.notes)
    }
}

pub fn unverified() -> Problem {
    Problem::new(ProblemKind::Refused, "the run is unverified: no check judged its work")
        .hint("pass --unverified to integrate it all the same")
}

impl Run {
    /// The journal of a run that has no runner, and whose branches stand still.
    pub(super) fn claim_at_rest(&self) -> Result<(Journal, State)> {
        let journal = retry_while_locked(&self.id, || {
            if Liveness::of(self.common_dir(), &self.id)?.is_alive() && !matches!(self.state()?.life, Life::Over { .. })
            {
                return Err(
                    self.refusal("is still running", "wait for it with `laneway wait`, or end it with `laneway stop`")
                );
            }
            Journal::claim(self.common_dir(), &self.id)
        })?;
        let state = journal.replay()?;
        if let Some(revert) = state.pending_revert() {
            let hint = format!("retry `{revert}` and resume, or skip it to keep that work");
            return Err(self.refusal(&format!("still holds the work that `{revert}` is to take out"), &hint));
        }
        if state.is_landing() {
            return Err(self.refusal(
                "was interrupted as it landed a task",
                "go on with `laneway resume`, or end it with `laneway stop`",
            ));
        }
        Ok((journal, state))
    }

    pub(super) fn refusal(&self, cause: &str, hint: &str) -> Problem {
        Problem::new(ProblemKind::Refused, format!("run {} {cause}", self.id)).hint(hint)
    }

    fn proposal(&self, state: &State) -> Result<Proposal> {
        let titles = || list(state.landed.iter().map(|&at| &state.tasks[at].task.title));
        let report = self.report()?;
        let title = report.goal.as_ref().and_then(|goal| goal.trim().lines().next()).map_or_else(titles, String::from);
        Ok(Proposal { title: one_line(&abridge(&title, 120)), body: report.markdown })
    }

    /// Git is asked, since an `integrate` that was killed wrote nothing down.
    pub(super) fn half_integrated(&self, state: &State) -> Option<String> {
        if state.queues.len() == 1 || state.is_integrated() {
            return None;
        }
        let has_it =
            |part: &RepoBranch| self.repo(state, state.repo_named(&part.repo)).is_ok_and(|repo| part.is_in(&repo));
        let moved = state.integrate_request().parts.into_iter().filter(|part| part.tip != part.base);
        let (done, left): (Vec<_>, Vec<_>) = moved.partition(has_it);
        (!done.is_empty() && !left.is_empty()).then(|| {
            let names = list(done.iter().map(|part| part.repo.as_deref().unwrap_or("the plan's repository")));
            format!("the run is integrated in {names} only; run `laneway integrate` again to finish")
        })
    }
}
