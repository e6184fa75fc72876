//! Brings a base that has moved into a run, as a task that goes through the queue like any other.

use super::{Caller, Hosting, Result, Run, Service, retry_while_locked};
use crate::engine::{Command, HOME, State};
use crate::git::short_name;
use crate::job::{MergedCommit, RunHistory, merge_change};
use crate::model::plan::{TaskId, TaskKind};
use crate::model::{ImportedChange, Problem, ProblemKind, SYNC_STEM, is_sync_id};
use crate::protocol::{Event, OfRun, Status, TaskState};
use crate::runner::{StartRequest, client, integrated_tips};

impl Service {
    pub fn sync(&self, params: OfRun, caller: &Caller) -> Result<Status> {
        let run = self.run_to_change(params.run.as_deref())?;
        // An interrupted run may be halfway through a landing, which moves its tip.
        run.recover(Command::Stop)?;
        let state = run.state()?;
        if state.queues.iter().all(|queue| queue.base_branch.is_none()) {
            return Err(run.refusal("did not start from a branch", "there is nothing for it to follow"));
        }
        let runs = self.lineage(&state)?;
        let mut merges = Vec::new();
        for (at, queue) in state.queues.iter().enumerate() {
            let Some(branch) = &queue.base_branch else { continue };
            if at != HOME && !queue.is_used {
                continue;
            }
            let repo = run.repo(&state, at)?;
            let head = repo.start(Some(branch))?.commit;
            let integrated = integrated_tips(run.common_dir(), &runs, &queue.repo)?;
            let history = RunHistory::read(&repo, &runs, &queue.tip, &integrated)?;
            let merged = MergedCommit::of_users_branch(&history, head)?;
            if merged.base == merged.head {
                continue;
            }
            for task in unfinished_syncs(&state, at) {
                run.send(Command::Skip(task))?;
            }
            let id = state.unused_id_in(SYNC_STEM, at);
            merges.push(merge_change(&repo, &run.id, &id, queue.repo.clone(), short_name(branch), merged)?);
        }
        run.land_imported(&merges, Command::Import(merges.clone()), caller)
    }
}

/// Returns the unfinished tasks that were to merge an earlier state of the user's branch.
fn unfinished_syncs(state: &State, repo_at: usize) -> Vec<TaskId> {
    let mut unfinished = Vec::new();
    for (at, entry) in state.tasks.iter().enumerate() {
        let is_sync = matches!(entry.task.kind, TaskKind::Merge(_)) && is_sync_id(&entry.task.id);
        if is_sync && entry.repo == repo_at && !entry.phase.is_met() && !state.is_landed_or_landing(at) {
            unfinished.push(entry.task.id.clone());
        }
    }
    unfinished
}

impl Run {
    /// Gives the command to the runner or, with none, hosts one for just these changes. Then waits for them to land.
    pub(super) fn land_imported(
        &self,
        changes: &[ImportedChange],
        command: Command,
        caller: &Caller,
    ) -> Result<Status> {
        let ids: Vec<TaskId> = changes.iter().map(|change| change.task.id.clone()).collect();
        if ids.is_empty() {
            return self.status();
        }
        let after = self.store.last_seq(&self.id)?;
        let submission = client::Submission::from(command);
        let request = StartRequest::Resume {
            run: self.id.clone(),
            first: vec![submission.clone()],
            then: Some(Box::new(Command::Focus(ids.clone()))),
        };
        let has_own_runner = retry_while_locked(&self.id, || {
            match client::send(self.common_dir(), &self.id, std::slice::from_ref(&submission))? {
                Some(reply) => reply.map(|()| Some(false)),
                None => Ok(self.project.start_runner(&request, Hosting::Detached)?.map(|_| true)),
            }
        })?;
        if has_own_runner {
            self.wait_for_exit(&caller.cancel, None)?;
        } else {
            let is_ours = |event: &Event| event.task.as_ref().is_some_and(|task| ids.contains(task));
            let have_ended =
                |state: &State| ids.iter().filter_map(|id| state.task(id)).all(|entry| entry.phase.is_final());
            self.wait_until(after, is_ours, have_ended, &caller.cancel, None)?;
        }

        let status = self.status()?;
        let Some(task) = status.tasks.iter().find(|task| ids.contains(&task.id) && task.state != TaskState::Landed)
        else {
            return Ok(status);
        };
        let reason = task.reason.as_ref().or(status.reason.as_ref()).map_or("it is still under way", String::as_str);
        let problem = Problem::new(ProblemKind::NotAccepted, format!("`{}` has not landed: {reason}", task.id));
        let actions = if task.cause.is_some() { &task.actions } else { &status.actions };
        Err(problem.offering(actions.clone()))
    }
}
