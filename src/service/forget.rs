//! `laneway forget`: removes runs, with their branches, refs and logs.
//!
//! A run leaves the journal last, so a `forget` that is cut off is finished by the next.

use std::collections::BTreeSet;

use super::history::{done_tasks_of, if_readable};
use super::{Caller, Result, Run, Service, retry_while_locked};
use crate::engine::{Command, Phase, State};
use crate::git::{Repo, short_name};
use crate::model::{Destination, Problem, ProblemKind, branch_of, branch_ref};
use crate::protocol::{Collected, ForgetRuns, Forgotten};
use crate::runner::Journal;
use crate::text::list;
use crate::worktree::{Pool, refs_beside};
use crate::{dirs, present};

/// A run that is about to be forgotten. Holding its journal keeps any runner from starting.
struct Claimed {
    run: Run,
    journal: Journal,
    /// An unreadable run has no state.
    state: Option<State>,
    /// The run's repositories, in the order of its queues. One that is gone has no entry.
    repos: Vec<(usize, Repo)>,
}

impl Service {
    /// Forgets all of the runs, or refuses before it has changed any.
    pub fn forget_runs(&self, params: ForgetRuns, _: &Caller) -> Result<Forgotten> {
        let mut claimed: Vec<Claimed> = Vec::new();
        for id in &params.runs {
            if claimed.iter().all(|other| other.run.id != *id) {
                claimed.push(Claimed::new(self.run_to_change(Some(id))?)?);
            }
        }
        let mut losses = Vec::new();
        for one in &claimed {
            one.require_unneeded(&params.runs)?;
            losses.extend(one.work_that_is_nowhere_else(&params.runs)?);
        }
        if !losses.is_empty() && !params.force {
            return Err(present::would_lose_work(&params.runs, &losses));
        }
        let mut forgotten = Forgotten { runs: Vec::new(), kept: Vec::new() };
        for one in claimed {
            forgotten.runs.push(one.run.id.clone());
            forgotten.kept.extend(one.remove()?);
        }
        forgotten.kept.extend(self.project()?.remove_unused_attachments()?);
        Ok(forgotten)
    }
}

impl Claimed {
    fn new(run: Run) -> Result<Self> {
        let is_readable = if_readable(run.store.replay(&run.id))?.is_some();
        if is_readable {
            // Work that an interrupted run left in a worktree must be saved in order to be counted.
            run.recover(Command::Stop)?;
            run.require_no_runner()?;
        }
        let journal = retry_while_locked(&run.id, || Journal::claim(run.common_dir(), &run.id))?;
        let state = if_readable(journal.replay())?;
        let repos = match &state {
            Some(state) => state.repos().filter_map(|at| Some((at, run.repo(state, at).ok()?))).collect(),
            None => vec![(0, run.project.repo.clone())],
        };
        Ok(Self { run, journal, state, repos })
    }

    /// Fails if the run's branch is checked out, or a run that stays builds on this one.
    fn require_unneeded(&self, all_forgotten: &[String]) -> Result<()> {
        let Self { run, repos, .. } = self;
        for (_, repo) in repos {
            if let Some(folder) = repo.checkout_of(&branch_ref(&run.id), Pool::open(repo)?.folder())? {
                let message = format!("{} is checked out in {}", branch_of(&run.id), folder.display());
                return Err(Problem::new(ProblemKind::Refused, message).hint("switch to another branch there"));
            }
        }
        for other in run.store.runs()?.iter().filter(|other| !all_forgotten.contains(other)) {
            if if_readable(run.store.summary(other))?.is_none_or(|summary| summary.is_closed()) {
                continue;
            }
            if if_readable(run.store.replay(other))?.is_some_and(|replay| replay.state.spec.includes.contains(&run.id))
            {
                let hint = format!("finish and integrate run {other} first, or forget it too");
                return Err(run.refusal(&format!("has work that run {other} builds on"), &hint));
            }
        }
        Ok(())
    }

    /// Returns a phrase for each thing that would be lost.
    fn work_that_is_nowhere_else(&self, all_forgotten: &[String]) -> Result<Vec<String>> {
        let run = &self.run.id;
        let Some(state) = &self.state else { return Ok(vec![format!("whatever the unreadable run {run} holds")]) };
        let mut losses = Vec::new();
        for (at, repo) in &self.repos {
            let queue = &state.queues[*at];
            // The user may have added commits to the branch. Once it is deleted, there is nothing left to lose.
            let Some(tip) = repo.resolve(&branch_ref(run))? else { continue };
            let holds_nothing_new = tip == queue.tip && (tip == queue.base || is_still_integrated(state, *at, repo)?);
            if !holds_nothing_new && !is_on_another_branch(repo, &tip, all_forgotten)? {
                losses.push(format!("the commits on {}", branch_of(run)));
                break;
            }
        }
        for (_, repo) in &self.repos {
            let references = BTreeSet::from_iter(repo.refs_in(&format!("refs/laneway/{run}"))?);
            let beside_work =
                list(references.iter().flat_map(|work| refs_beside(work)).filter(|beside| references.contains(beside)));
            if !beside_work.is_empty() {
                losses.push(format!("the files that did not land, in {beside_work}"));
            }
        }
        let has_left =
            |phase: &Phase| matches!(phase, Phase::Landed | Phase::Advised | Phase::Skipped { moved_to: Some(_) });
        let unlanded = state.tasks.iter().filter(|entry| entry.output.work.is_some() && !has_left(&entry.phase));
        let ids = list(unlanded.map(|entry| &entry.task.id));
        if !ids.is_empty() {
            losses.push(format!("the unlanded work of {ids} in run {run}"));
        }
        Ok(losses)
    }

    /// Returns what had to be left behind, and why.
    fn remove(self) -> Result<Vec<String>> {
        let Self { run, journal, state, repos } = self;
        let mut collected = Collected { removed: Vec::new(), kept: Vec::new() };
        if let Some(state) = &state {
            run.project.clear_cluster_refs(state, &mut collected);
        } else {
            collected.kept.push(format!("any branch or ref of run {} in another repository or on a remote", run.id));
        }
        for (_, repo) in &repos {
            let mut references = repo.refs_in(&format!("refs/laneway/{}", run.id))?;
            references.extend(repo.resolve(&branch_ref(&run.id))?.map(|_| branch_ref(&run.id)));
            for reference in references {
                repo.unlock_ref(&reference)?;
                repo.delete_ref(&reference)?;
            }
        }
        dirs::remove(&dirs::run(run.common_dir(), &run.id))?;
        journal.forget(&state.as_ref().map(done_tasks_of).unwrap_or_default())?;
        Ok(collected.kept)
    }
}

/// The user may have undone an integration since the journal recorded it.
fn is_still_integrated(state: &State, repo_at: usize, repo: &Repo) -> Result<bool> {
    let branches = state.integrate_request(Destination::Branch).branches;
    match branches.iter().find(|branch| branch.repo == state.queues[repo_at].repo) {
        Some(branch) if state.is_integrated() => Ok(branch.is_in(repo)?),
        _ => Ok(false),
    }
}

fn is_on_another_branch(repo: &Repo, commit: &str, forgotten: &[String]) -> Result<bool> {
    let arguments =
        ["for-each-ref", "--format=%(refname)", "--contains", commit, "refs/heads", "refs/remotes", "refs/tags"];
    let references = repo.git(&arguments).text()?;
    Ok(references.lines().any(|reference| forgotten.iter().all(|run| short_name(reference) != branch_of(run))))
}
