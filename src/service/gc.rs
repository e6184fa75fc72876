//! `laneway gc`: frees worktrees, old logs, unused attachments, and what runs left on a cluster's remotes.

use super::history::if_readable;
use super::{Caller, Project, Result, Service};
use crate::engine::State;
use crate::git::Repo;
use crate::model::{Problem, ProblemKind, RunOptions};
use crate::protocol::{Collected, NoParams};
use crate::runner::{Journal, context_for};
use crate::store::Store;
use crate::worktree::Pool;
use crate::{cluster, config, dirs};

const LOG_FOLDERS: [&str; 3] = ["tasks", "checks", "passes"];

impl Service {
    pub fn gc(&self, _: NoParams, _: &Caller) -> Result<Collected> {
        let project = self.project()?;
        let common_dir = project.repo.common_dir();
        let mut collected = Collected { removed: Vec::new(), kept: Vec::new() };
        if !dirs::journal(common_dir).exists() {
            return Ok(collected);
        }
        // Worktrees go first, since on a full disk the journal cannot even be opened.
        project.collect_worktrees(&mut collected)?;
        let Some(store) = Store::open(common_dir)? else { return Ok(collected) };
        // The latest run's logs stay, and so do those of any run with work that is not integrated. Refs always stay.
        for (age, run) in store.runs()?.iter().enumerate() {
            let Some(journal) = Journal::claim(common_dir, run)? else { continue };
            let Some(state) = if_readable(journal.replay())? else {
                collected.kept.push(format!("the logs of run {run}, whose journal cannot be read"));
                continue;
            };
            if !state.has_work_in_flight() {
                project.clear_cluster_refs(&state, &mut collected);
            }
            if age > 0 && state.is_complete() && state.is_integrated() {
                project.remove_logs(run, &mut collected)?;
            }
        }
        collected.kept.extend(project.remove_unused_attachments()?);
        Ok(collected)
    }
}

impl Project {
    /// Frees the worktrees of the plan's repository, and of each other one that the settings name.
    fn collect_worktrees(&self, collected: &mut Collected) -> Result<()> {
        let root = self.repo.root();
        let settings = config::written(root, &self.plugins, &RunOptions::default()).unwrap_or_default();
        let others = settings.repos.values().filter_map(|other| Repo::at(&root.join(&other.path)).ok());
        for repo in others.chain([self.repo.clone()]) {
            Pool::open(&repo)?.collect(collected).map_err(|error| Problem::new(ProblemKind::System, error))?;
        }
        Ok(())
    }

    fn remove_logs(&self, run: &str, collected: &mut Collected) -> Result<()> {
        for name in LOG_FOLDERS {
            let folder = dirs::run(self.repo.common_dir(), run).join(name);
            if folder.exists() {
                dirs::remove(&folder)?;
                collected.removed.push(folder.display().to_string());
            }
        }
        Ok(())
    }

    /// Removes what a run in a cluster left on its remotes.
    pub(super) fn clear_cluster_refs(&self, state: &State, collected: &mut Collected) {
        let Some(settings) = state.settings.cluster.as_ref().or(state.spec.settings.cluster.as_ref()) else { return };
        let context = context_for(&self.repo, &self.plugins, state);
        match context.and_then(|context| cluster::clear_remotes(&context, settings)) {
            Ok(cleared) => collected.removed.extend(cleared),
            Err(problem) => collected.kept.push(format!("the refs of run {} on its remote: {problem}", state.spec.id)),
        }
    }
}
