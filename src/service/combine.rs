//! Makes one run of the landed work of several. Each run's branch comes in as a task that merges it.

use std::sync::Arc;

use super::start::new_spec;
use super::{Caller, Result, Run, Service};
use crate::config;
use crate::engine::{Command, Queue, State};
use crate::git::{Repo, Start};
use crate::job::merge_change;
use crate::model::{CommitId, ImportedChange, Problem, ProblemKind, RepoSpec, RunOptions, RunSpec};
use crate::protocol::{CombineRuns, Status};

/// One of the runs that are being combined.
struct Member {
    run: Run,
    state: State,
}

impl Service {
    pub fn combine(&self, params: CombineRuns, caller: &Caller) -> Result<Status> {
        let project = self.project()?;
        let members = self.members(&params.runs)?;
        let [first, _, ..] = &members[..] else {
            return Err(Problem::new(ProblemKind::Refused, "it takes two runs or more to combine")
                .hint("`laneway runs` lists them"));
        };
        let first = &first.state.spec;
        if let Some(other) = members.iter().find(|member| member.state.spec.base_branch != first.base_branch) {
            return Err(other.run.refusal("started from another branch than the first", "combine runs of one branch"));
        }
        let options = RunOptions { integrate: false, until: None, ..first.options.clone() };
        let settings = config::load(project.repo.root(), &project.plugins, &options)?;
        let start = project.repo.start(Some(first.base_branch.as_ref().unwrap_or(&first.base)))?;
        let mut spec = RunSpec { includes: params.runs.clone(), ..new_spec(start, settings) };

        let mut merges = Vec::new();
        for member in &members {
            let first_of_member = merges.len();
            for at in member.state.repos().rev() {
                merges.extend(member.merge(at, &mut spec, &members, &merges)?);
            }
            make_last_need_the_others(&mut merges[first_of_member..]);
        }
        if merges.is_empty() {
            return Err(Problem::new(ProblemKind::Refused, "the branch has all of these runs already"));
        }
        self.start_and_wait(spec, vec![Command::Import(merges)], caller)
    }

    /// Opens each of the runs once.
    fn members(&self, ids: &[String]) -> Result<Vec<Member>> {
        let mut members: Vec<Member> = Vec::new();
        for id in ids {
            let run = self.run_to_change(Some(id))?;
            let (_, state) = run.claim_at_rest()?;
            if state.landed.is_empty() {
                return Err(run.refusal("has landed nothing", "leave it out"));
            }
            if members.iter().all(|member| member.run.id != run.id) {
                members.push(Member { run, state });
            }
        }
        Ok(members)
    }
}

impl Member {
    /// Returns the task that merges this run's branch in one repository, unless that would bring nothing.
    fn merge(
        &self,
        at: usize,
        combined: &mut RunSpec,
        members: &[Member],
        earlier_merges: &[ImportedChange],
    ) -> Result<Option<ImportedChange>> {
        let queue = &self.state.queues[at];
        if queue.tip == queue.base {
            return Ok(None);
        }
        let repo = self.run.repo(&self.state, at)?;
        let base = self.add_repo_to(combined, queue, &repo)?;
        // A run that was split off holds the commits of the one that it came from.
        let holds_this_branch = |other: &Member| {
            let other_tip = &other.state.queues[other.state.repo_named(&queue.repo)].tip;
            other.state.spec.includes.contains(&self.run.id) && repo.contains(other_tip, &queue.tip).unwrap_or(false)
        };
        if members.iter().any(holds_this_branch) || repo.contains(&base, &queue.tip)? {
            return Ok(None);
        }
        // What this run shares with one that comes in before it is not its own change.
        let shares_work = |earlier: &&ImportedChange| {
            let shared = repo.merge_base(&earlier.work.commit, &queue.tip);
            earlier.task.repo == queue.repo && shared.is_ok_and(|shared| !repo.contains(&base, &shared).unwrap_or(true))
        };
        let related = earlier_merges.iter().rfind(shares_work);
        let onto = related.map_or(&base, |related| &related.work.commit);
        let id = match &queue.repo {
            Some(name) => format!("{}-{name}", self.run.id),
            None => self.run.id.clone(),
        };
        let branch = self.state.branch();
        let mut merge = merge_change(&repo, &combined.id, &id, queue.repo.clone(), &branch, onto, queue.tip.clone())?;
        Arc::make_mut(&mut merge.task).needs.extend(related.map(|related| related.task.id.clone()));
        Ok(Some(merge))
    }

    /// Makes sure that the combined run has the queue's repository, and returns the commit that it starts from there.
    fn add_repo_to(&self, combined: &mut RunSpec, queue: &Queue, repo: &Repo) -> Result<CommitId> {
        let Some((name, own)) = queue.repo.as_ref().and_then(|name| self.state.spec.repos.get_key_value(name)) else {
            return Ok(combined.base.clone());
        };
        let Start { commit, branch } = repo.start(Some(own.base_branch.as_ref().unwrap_or(&own.base)))?;
        let as_it_stands = RepoSpec { path: own.path.clone(), base: commit, base_branch: branch };
        Ok(combined.repos.entry(name.clone()).or_insert(as_it_stands).base.clone())
    }
}

/// The last of one run's merges is in the plan's repository. Its marks must not land without the work in the others.
fn make_last_need_the_others(merges: &mut [ImportedChange]) {
    if let Some((home, others)) = merges.split_last_mut() {
        Arc::make_mut(&mut home.task).needs.extend(others.iter().map(|merge| merge.task.id.clone()));
    }
}
