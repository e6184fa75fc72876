//! Takes a run's work out of the run: into the user's branch, or to a pull request. A runner does the checking.

use super::{Caller, Hosting, Result, Run, RunHandle, Service, retry_while_locked};
use crate::engine::{Command, IntegrationOutcome, PhaseKind, State};
use crate::git::short_name;
use crate::job::{Proposal, Unpushed};
use crate::model::plan::TaskKind;
use crate::model::{Cause, Destination, Integrated, Note, ProblemKind, RepoBranch};
use crate::present;
use crate::process::Cancel;
use crate::protocol::{IntegrateRun, Integration};
use crate::runner::StartRequest;
use crate::text::{abridge, list, one_line};

impl Service {
    pub fn integrate(&self, params: IntegrateRun, caller: &Caller) -> Result<Integration> {
        let handle = self.begin_integration(&params, Hosting::Detached)?;
        let run = self.run(Some(&handle.run))?;
        run.wait_for_exit(&caller.cancel, None)?;
        // The user's branch must not move after its client has called the request off.
        if caller.cancel.is_cancelled() && run.state()?.integration.is_some() {
            run.send(Command::Stop)?;
            run.wait_for_exit(&Cancel::NEVER, None)?;
        }
        self.finish_integration(&handle.run, &params, caller)
    }

    pub fn begin_integration(&self, params: &IntegrateRun, hosting: Hosting) -> Result<RunHandle> {
        let run = self.run_to_change(params.run.as_deref())?;
        run.recover(Command::Stop)?;
        let destination = if params.pr { Destination::PullRequest } else { Destination::Branch };
        let allow_unverified = params.unverified;
        let request = StartRequest::Integrate { run: run.id.clone(), destination, allow_unverified };
        retry_while_locked(&run.id, || {
            let state = run.state()?;
            let command = Command::Integrate { destination, allow_unverified };
            state.permit(&command).map_err(|refusal| run.explain(&state, &refusal))?;
            for earlier in self.lineage(&state)?.iter().filter(|id| **id != run.id) {
                self.require_work_of(earlier, &run, &state)?;
            }
            if destination == Destination::PullRequest {
                run.context(&state)?.require_deliverable(&state.integrate_request(destination), unpushed(params))?;
            }
            run.update_sandbox(&state)?;
            run.project.start_runner(&request, hosting)
        })
    }

    /// Reports what the integration's runner came to, and opens the pull requests if that was its purpose.
    pub fn finish_integration(&self, run: &str, params: &IntegrateRun, caller: &Caller) -> Result<Integration> {
        let run = self.run(Some(run))?;
        let state = run.state()?;
        match &state.last_integration {
            Some(IntegrationOutcome::Integrated(done)) => {
                let mut integration = integration_result(&state, done.clone());
                for earlier in &state.spec.includes {
                    match self.record_integration_of(earlier, &state, caller) {
                        Ok(notes) => integration.notes.extend(notes),
                        Err(problem) => integration.notes.push(problem.with_hint()),
                    }
                }
                Ok(integration)
            }
            Some(IntegrationOutcome::Verified { notes }) => run.deliver(&state, notes, unpushed(params), caller),
            Some(IntegrationOutcome::Failed(cause)) => Err(present::integration_failure(&state, cause)),
            None => {
                let cause = state.standing_at_rest().cause.unwrap_or(Cause::RunnerDied);
                Err(present::integration_failure(&state, &cause))
            }
        }
    }

    /// Returns the run's id, and then those of all the runs whose work it holds, directly or through another.
    pub(super) fn lineage(&self, state: &State) -> Result<Vec<String>> {
        let mut lineage = vec![state.spec.id.clone()];
        let mut unread = state.spec.includes.clone();
        while let Some(id) = unread.pop() {
            if !lineage.contains(&id) {
                unread.extend(self.state_unless_forgotten(&id)?.into_iter().flat_map(|earlier| earlier.spec.includes));
                lineage.push(id);
            }
        }
        Ok(lineage)
    }

    fn state_unless_forgotten(&self, id: &str) -> Result<Option<State>> {
        match self.run(Some(id)) {
            Ok(run) => Ok(Some(run.state()?)),
            Err(problem) if problem.kind == ProblemKind::NotFound => Ok(None),
            Err(problem) => Err(problem),
        }
    }

    /// A run holds the work of those that it came from as that stood then, and so may lack a later revert.
    fn require_work_of(&self, earlier: &str, run: &Run, state: &State) -> Result<()> {
        let Some(earlier_state) = self.state_unless_forgotten(earlier)? else { return Ok(()) };
        if earlier_state.is_integrated() {
            return Ok(());
        }
        // Version 0.1 lists only the runs that one came from directly. The commits of others would pass for the user's.
        if !earlier_state.landed.is_empty() && !state.spec.includes.iter().any(|listed| listed == earlier) {
            let hint = format!("run `laneway integrate {earlier}` first");
            return Err(run.refusal(&format!("builds on run {earlier}"), &hint));
        }
        for entry in &earlier_state.tasks {
            if entry.task.kind != TaskKind::Revert || entry.phase.kind() == PhaseKind::Skipped {
                continue;
            }
            let at = state.repo_named(&entry.task.repo);
            let repo = run.repo(state, at)?;
            let is_on_tip = |commit: &String| repo.contains(&state.queues[at].tip, commit).unwrap_or(false);
            if !entry.commits.work.as_ref().is_some_and(is_on_tip) {
                let hint = format!("bring the revert in with `laneway combine {earlier} {}`", run.id);
                return Err(run.refusal(&format!("holds work that run {earlier} has since reverted"), &hint));
            }
        }
        Ok(())
    }

    /// An earlier run whose work has come in with this one's needs only its done marks, and the record.
    fn record_integration_of(&self, earlier: &str, integrated: &State, caller: &Caller) -> Result<Vec<String>> {
        let Some(state) = self.state_unless_forgotten(earlier)? else { return Ok(Vec::new()) };
        let run = self.run(Some(earlier))?;
        if state.landed.is_empty() || !run.project.repo.contains(&integrated.home().tip, &state.home().tip)? {
            return Ok(Vec::new());
        }
        Ok(self
            .integrate(IntegrateRun { run: Some(run.id), unverified: true, ..IntegrateRun::default() }, caller)?
            .notes)
    }
}

fn unpushed(params: &IntegrateRun) -> Unpushed {
    if params.with_unpushed { Unpushed::Publish } else { Unpushed::Refuse }
}

fn integration_result(state: &State, done: Integrated) -> Integration {
    Integration {
        run: state.spec.id.clone(),
        into: done.into,
        commit: done.commit,
        repos: done.others,
        requests: Vec::new(),
        verified: state.verified(),
        tasks: state.ids(&state.landed),
        notes: done.notes.iter().map(ToString::to_string).collect(),
    }
}

impl Run {
    /// Pushes the commits that were verified, whatever has become of the run's branches since.
    fn deliver(&self, state: &State, notes: &[Note], unpushed: Unpushed, caller: &Caller) -> Result<Integration> {
        let request = state.integrate_request(Destination::PullRequest);
        let urls = self.context(state)?.deliver(&request, unpushed, &self.proposal(state)?, &caller.cancel)?;
        for url in &urls {
            self.send(Command::Delivered(url.clone()))?;
        }
        let proposed = Integrated {
            into: state.home().base_branch.as_deref().map(short_name).unwrap_or_default().into(),
            commit: state.home().tip.clone(),
            others: Vec::new(),
            tasks: state.landed.len(),
            notes: notes.into(),
        };
        Ok(Integration { requests: urls, ..integration_result(state, proposed) })
    }

    fn proposal(&self, state: &State) -> Result<Proposal> {
        let report = self.report()?;
        let title = match report.goal.as_ref().and_then(|goal| goal.trim().lines().next()) {
            Some(first_line) => first_line.into(),
            None => list(state.landed.iter().map(|&at| &state.tasks[at].task.title)),
        };
        Ok(Proposal {
            title: one_line(&abridge(&self.context(state)?.secrets().mask(&title), 120)),
            body: report.markdown,
        })
    }

    /// Returns a warning if only some repositories have the run's work. Git is asked, since an integration that was
    /// killed between two repositories wrote nothing down.
    pub(super) fn half_integrated(&self, state: &State) -> Option<String> {
        if state.queues.len() == 1 || state.is_integrated() {
            return None;
        }
        let is_in = |branch: &RepoBranch| {
            self.repo(state, state.repo_named(&branch.repo)).is_ok_and(|repo| branch.is_in(&repo).unwrap_or(false))
        };
        let branches = state.integrate_request(Destination::Branch).branches;
        let (done, left): (Vec<_>, Vec<_>) =
            branches.into_iter().filter(|branch| branch.tip != branch.base).partition(is_in);
        if done.is_empty() || left.is_empty() {
            return None;
        }
        let names = list(done.iter().map(|branch| branch.repo.as_deref().unwrap_or("the plan's repository")));
        Some(format!("the run is integrated in {names} only; run `laneway integrate` again to finish"))
    }
}
