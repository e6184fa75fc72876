//! Makes one run of the landed work of several.

use std::sync::Arc;

use super::rework::merging;
use super::start::new_spec;
use super::{Caller, Result, Run, Service};
use crate::config;
use crate::engine::{Command, ImportedChange, State};
use crate::git::Start;
use crate::model::{Problem, ProblemKind, RepoSpec, RunOptions, RunSpec, branch_of};
use crate::protocol::{CombineRuns, Status};

impl Service {
    pub fn combine(&self, params: CombineRuns, caller: &Caller) -> Result<Status> {
        let (project, mut runs) = (self.project()?, Vec::new());
        for id in &params.runs {
            let run = self.run_to_change(Some(id))?;
            match run.claim_at_rest()?.1 {
                state if state.landed.is_empty() => return Err(run.refusal("has landed nothing", "leave it out")),
                state if runs.iter().all(|(_, other): &(Run, State)| other.spec.id != run.id) => {
                    runs.push((run, state))
                }
                _ => {}
            }
        }
        let [(_, first), _, ..] = &runs[..] else {
            return Err(Problem::new(ProblemKind::Refused, "it takes two runs or more to combine")
                .hint("`laneway runs` lists them"));
        };
        if let Some((run, _)) = runs.iter().find(|(_, state)| state.spec.base_branch != first.spec.base_branch) {
            return Err(run.refusal("started from another branch than the first", "combine runs of one branch"));
        }
        let options = RunOptions { integrate: false, until: None, ..first.spec.options.clone() };
        let start = project.repo.start(Some(first.spec.base_branch.as_ref().unwrap_or(&first.spec.base)))?;
        let mut spec = RunSpec {
            includes: params.runs.clone(),
            ..new_spec(start, config::load(project.repo.root(), &project.plugins, &options)?)
        };
        let mut grafts = Vec::new();
        for (run, state) in &runs {
            let first_of_run = grafts.len();
            for (at, queue) in state.queues.iter().enumerate().rev().filter(|(_, queue)| queue.tip != queue.base) {
                let (repo, mut onto, mut id) = (run.repo(state, at)?, spec.base.clone(), run.id.clone());
                if let Some((name, site)) = queue.repo.as_ref().and_then(|name| state.spec.repos.get_key_value(name)) {
                    let Start { commit, branch } = repo.start(Some(site.base_branch.as_ref().unwrap_or(&site.base)))?;
                    onto = spec
                        .repos
                        .entry(name.clone())
                        .or_insert(RepoSpec { base: commit, base_branch: branch, ..site.clone() })
                        .base
                        .clone();
                    id += &format!("-{name}");
                }
                // A run that was split off holds the commits of the one that it came from.
                let holds = |(_, other): &(Run, State)| {
                    other.spec.includes.contains(&run.id)
                        && repo.contains(&other.queues[other.repo_named(&queue.repo)].tip, &queue.tip).unwrap_or(false)
                };
                if !runs.iter().any(holds) && !repo.contains(&onto, &queue.tip)? {
                    // What it shares with a run that comes in before it is not its own change.
                    let shares_work = |earlier: &&ImportedChange| {
                        let shared = repo.merge_base(&earlier.work.commit, &queue.tip);
                        earlier.task.repo == queue.repo
                            && shared.is_ok_and(|shared| !repo.contains(&onto, &shared).unwrap_or(true))
                    };
                    let kin = grafts.iter().rfind(shares_work);
                    let (place, before) = (queue.repo.clone(), kin.map_or(&onto, |kin| &kin.work.commit));
                    let mut graft =
                        merging(&repo, &spec.id, &id, place, &branch_of(&run.id), before, queue.tip.clone())?;
                    Arc::make_mut(&mut graft.task).needs.extend(kin.map(|kin| kin.task.id.clone()));
                    grafts.push(graft);
                }
            }
            marks_last(&mut grafts[first_of_run..]);
        }
        if grafts.is_empty() {
            return Err(Problem::new(ProblemKind::Refused, "the branch has all of these runs already"));
        }
        self.launch(spec, vec![Command::ImportedChange(grafts)], caller)
    }
}

/// The plan's repository comes last among these. Its marks must not land without the work in the others.
fn marks_last(grafts: &mut [ImportedChange]) {
    if let Some((home, others)) = grafts.split_last_mut() {
        Arc::make_mut(&mut home.task).needs.extend(others.iter().map(|graft| graft.task.id.clone()));
    }
}
