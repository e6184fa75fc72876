//! Sets a project up, and tidies after it.

use std::io::Write;

use serde_json::json;

use super::history::if_readable;
use super::{Caller, Project, Result, Service};
use crate::engine::State;
use crate::git::Repo;
use crate::model::{Problem, ProblemKind, RunOptions};
use crate::protocol::{Collected, Initialised, NoParams};
use crate::runner::{Journal, context_for};
use crate::store::Store;
use crate::worktree::Pool;
use crate::{cluster, config, dirs, text};

const TEMPLATE: &str = include_str!("laneway.toml.jinja");

impl Service {
    pub fn init(&self, _: NoParams, _: &Caller) -> Result<Initialised> {
        let project = self.project()?;
        let path = project.repo.root().join(config::FILE);
        if path.symlink_metadata().is_ok() {
            return Err(Problem::new(ProblemKind::Refused, format!("{} exists already", config::FILE))
                .hint("edit it, or remove it to start afresh"));
        }
        let settings = config::load(project.repo.root(), &project.plugins, &RunOptions::default())?;
        let sources = project
            .sources()
            .locate(&self.folder()?, &[], Default::default(), None)
            .unwrap_or_default()
            .into_iter()
            .map(|source| source.path)
            .collect();
        let checks = settings.checks.iter().map(|(name, check)| (name.clone(), check.run.clone())).collect();
        let done =
            Initialised { path: path.display().to_string(), sources, agent: settings.agent.first().cloned(), checks };

        // Checks of its own would displace forge's lanes, and their options with them.
        let uses_forge = settings.checks != config::implied(project.repo.root()).checks;
        let values = json!({"found": done, "setup": settings.worktree.setup, "uses_forge": uses_forge});
        fs_err::File::create_new(&path)?.write_all(text::render(TEMPLATE, values)?.as_bytes())?;
        Ok(done)
    }

    pub fn gc(&self, _: NoParams, _: &Caller) -> Result<Collected> {
        let project = self.project()?;
        let repo = &project.repo;
        let mut collected = Collected { removed: Vec::new(), kept: Vec::new() };
        let Some(store) = Store::open(repo.common_dir())? else { return Ok(collected) };
        let named = config::written(repo.root(), &project.plugins, &RunOptions::default()).unwrap_or_default().repos;
        let others = named.values().filter_map(|other| Repo::at(&repo.root().join(&other.path)).ok());
        for repo in others.chain([repo.clone()]) {
            Pool::open(&repo)?.collect(&mut collected).map_err(|error| Problem::new(ProblemKind::System, error))?;
        }
        // The latest run's logs stay, and so do those of any run with work that is not integrated. Refs always stay.
        for (age, run) in store.runs()?.iter().enumerate() {
            let Some(journal) = Journal::claim(repo.common_dir(), run)? else { continue };
            let Some(state) = if_readable(journal.replay())? else {
                collected.kept.push(format!("the logs of run {run}, whose journal cannot be read"));
                continue;
            };
            if !state.has_loose_ends() {
                project.clear_cluster_refs(&state, &mut collected);
            }
            if age > 0 && state.is_complete() && state.is_integrated() {
                for name in ["tasks", "checks", "passes"] {
                    let logs = dirs::run(repo.common_dir(), run).join(name);
                    if logs.exists() {
                        dirs::remove(&logs)?;
                        collected.removed.push(logs.display().to_string());
                    }
                }
            }
        }
        Ok(collected)
    }
}

impl Project {
    /// Removes what a run in a cluster left on its remotes.
    fn clear_cluster_refs(&self, state: &State, collected: &mut Collected) {
        let Some(settings) = state.settings.cluster.as_ref().or(state.spec.settings.cluster.as_ref()) else { return };
        let context = context_for(&self.repo, &self.plugins, state);
        match context.and_then(|context| cluster::clear_remotes(&context, settings)) {
            Ok(cleared) => collected.removed.extend(cleared),
            Err(problem) => collected.kept.push(format!("the refs of run {} on its remote: {problem}", state.spec.id)),
        }
    }
}
