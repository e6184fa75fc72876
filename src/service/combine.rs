//! Makes one run of the landed work of several. Each run's branch comes in as a task that merges it.

use std::sync::Arc;

use super::start::new_spec;
use super::{Caller, Project, Result, Run, Service};
use crate::config;
use crate::engine::{Command, HOME, Queue, State};
use crate::git::{Repo, Start};
use crate::job::{MergedCommit, RunHistory, merge_change};
use crate::model::{CommitId, ImportedChange, Problem, ProblemKind, RepoSpec, RunOptions, RunSpec, Settings};
use crate::protocol::{CombineRuns, Status};
use crate::runner::{integrated_tips, landed_tasks};
use crate::source::MarkMerge;

/// One of the runs that are being combined.
struct Member {
    run: Run,
    state: State,
    /// The run, and those whose work it holds.
    lineage: Vec<String>,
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
        let settings = settings_with_every_check(&project, &options, &members)?;
        let start = project.repo.start(Some(first.base_branch.as_ref().unwrap_or(&first.base)))?;
        let mut spec = new_spec(start, settings);
        for id in members.iter().flat_map(|member| &member.lineage) {
            if !spec.includes.contains(id) {
                spec.includes.push(id.clone());
            }
        }
        // A reload reads the settings anew, and finds checks that are not in the project's files only in the options.
        spec.written = config::written(project.repo.root(), &project.plugins, &spec.options)?;
        if spec.settings.checks != spec.written.checks {
            spec.options.checks = spec.settings.checks.values().map(|check| check.run.clone()).collect();
        }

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
                let lineage = self.lineage(&state)?;
                members.push(Member { run, state, lineage });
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
        let integrated = integrated_tips(self.run.common_dir(), &self.lineage, &queue.repo)?;
        let history = RunHistory::read(&repo, &self.lineage, &queue.tip, &integrated)?;
        if members.iter().any(holds_this_branch) || history.is_in(&base)? {
            return Ok(None);
        }
        // What this run shares with one that comes in before it is not its own change.
        let mut related = None;
        for earlier in earlier_merges.iter().filter(|earlier| earlier.task.repo == queue.repo) {
            if let Some(shared) = repo.common_ancestor(&earlier.work.commit, &queue.tip)?
                && history.is_own(&shared)
                && !repo.contains(&base, &shared)?
            {
                related = Some(earlier);
            }
        }
        let onto = related.map_or(&base, |related| &related.work.commit);
        let id = match &queue.repo {
            Some(name) => format!("{}-{name}", self.run.id),
            None => self.run.id.clone(),
        };
        let branch = self.state.branch();
        let merge_base = if history.is_rewritten_in(&base)? {
            history.merge_base(onto)?
        } else {
            repo.merge_base(onto, &queue.tip)?
        };
        let marks = MarkMerge { start: history.start(), base: &merge_base, users_head: &base, run_tip: &queue.tip };
        let content = if at == HOME { self.without_outdated_marks(&repo, &marks)? } else { queue.tip.clone() };
        let merged = MergedCommit { head: queue.tip.clone(), base: merge_base, content };
        let mut merge = merge_change(&repo, &combined.id, &id, queue.repo.clone(), &branch, merged)?;
        Arc::make_mut(&mut merge.task).needs.extend(related.map(|related| related.task.id.clone()));
        Ok(Some(merge))
    }

    /// Returns the run's tip, or a child of it without the marks of tasks that the user has reworded since.
    fn without_outdated_marks(&self, repo: &Repo, marks: &MarkMerge) -> Result<CommitId> {
        let landed = landed_tasks(self.run.common_dir(), &self.lineage)?;
        let tree = self.run.project.sources().without_outdated_marks(std::iter::empty(), &landed, marks)?;
        if tree == repo.tree_of(marks.run_tip)? {
            return Ok(marks.run_tip.into());
        }
        Ok(repo.commit_internal(&tree, &[marks.run_tip], "Reopen the tasks that changed")?)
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

/// Returns the present settings, with the checks and the repositories that any of the runs was given besides.
fn settings_with_every_check(project: &Project, options: &RunOptions, members: &[Member]) -> Result<Settings> {
    let mut settings = config::load(project.repo.root(), &project.plugins, options)?;
    for member in members {
        let RunOptions { checks, plan_checks, plan_repos, .. } = member.state.spec.options.clone();
        let options = RunOptions { checks, plan_checks, plan_repos, ..options.clone() };
        let theirs = config::load(project.repo.root(), &project.plugins, &options)?;
        for (name, check) in theirs.checks {
            if settings.checks.values().any(|kept| *kept == check) {
                continue;
            }
            let name = if settings.checks.contains_key(&name) { format!("{name}-{}", member.run.id) } else { name };
            settings.checks.insert(name, check);
        }
        for (name, repo) in theirs.repos {
            settings.repos.entry(name).or_insert(repo);
        }
        if settings.worktree.setup.is_none() {
            settings.worktree.setup = theirs.worktree.setup;
        }
    }
    Ok(settings)
}

/// The last of one run's merges is in the plan's repository. Its marks must not land without the work in the others.
fn make_last_need_the_others(merges: &mut [ImportedChange]) {
    if let Some((home, others)) = merges.split_last_mut() {
        Arc::make_mut(&mut home.task).needs.extend(others.iter().map(|merge| merge.task.id.clone()));
    }
}
