//! Finds the other repositories that the settings name, and ties tasks to them.

use std::collections::{BTreeMap, HashMap};
use std::path::PathBuf;

use super::{Project, Result};
use crate::config;
use crate::git::Repo;
use crate::model::plan::Task;
use crate::model::{Problem, ProblemKind, RepoSpec, Settings};

impl Project {
    /// Returns the other repositories as they now stand. A name for the plan's own repository is left out.
    pub(super) fn other_repos(&self, settings: &Settings) -> Result<BTreeMap<String, RepoSpec>> {
        let mut repos = BTreeMap::new();
        let mut name_by_git_dir: HashMap<PathBuf, &str> = HashMap::new();
        name_by_git_dir.insert(self.repo.common_dir().to_owned(), "the plan's");
        for (name, other) in &settings.repos {
            let in_table = |problem: Problem| problem.within(&format!("[repos.{name}]: "));
            let repo = Repo::at(&self.repo.root().join(&other.path)).map_err(|error| in_table(error.into()))?;
            if repo.root() == self.repo.root() {
                continue;
            }
            if let Some(duplicate) = name_by_git_dir.insert(repo.common_dir().to_owned(), name.as_str()) {
                let cause = format!("it is the same repository as {duplicate}");
                return Err(in_table(Problem::new(ProblemKind::Settings, cause)));
            }
            let start = repo.start(other.base.as_deref()).map_err(|error| in_table(error.into()))?;
            let spec = RepoSpec { path: other.path.clone().into(), base: start.commit, base_branch: start.branch };
            repos.insert(name.clone(), spec);
        }
        Ok(repos)
    }

    /// Clears each task's `repo` unless it is one of `other_repos`. Fails if a runnable task names an unknown one.
    pub(super) fn resolve_task_repos(
        &self,
        tasks: &mut [Task],
        settings: &Settings,
        other_repos: &BTreeMap<String, RepoSpec>,
    ) -> Result<()> {
        for task in tasks {
            let Some(name) = task.repo.take_if(|name| !other_repos.contains_key(name)) else { continue };
            let is_home = settings.repos.get(&name).is_some_and(|repo| repo.is(self.repo.root()));
            if !is_home && task.plan_error.is_none() {
                return Err(unknown_repo(task, &name));
            }
        }
        Ok(())
    }
}

fn unknown_repo(task: &Task, name: &str) -> Problem {
    let message = format!("task `{}` names the repository `{name}`, which the run does not have", task.id);
    let hint = format!("describe it in a [repos.{name}] table of {}, before the run starts", config::FILE);
    Problem::diagnosed(ProblemKind::Plan, vec![task.error("unknown-repository", message)]).hint(hint)
}
