//! Carries out one attempt, merge, check or integration, from request to result. Each job runs on a thread of its
//! own, and knows nothing of the engine's state.

mod attachments;
mod attempt;
mod channel;
mod check;
mod context;
mod history;
mod import;
mod integration;
mod land;
mod launch;
mod leaks;
#[cfg(feature = "cluster")]
mod readiness;
mod remote;
mod sandbox;
mod version;

use std::path::{Path, PathBuf};

pub use attachments::PinnedAttachments;
#[cfg(feature = "cluster")]
pub use attempt::Checkpoint;
pub use channel::{JobChannel, JobEvent, SteerSender};
#[cfg(feature = "cluster")]
pub use check::CheckLocks;
pub use context::{RepoContext, RunContext, RunInfo};
pub use history::RunHistory;
pub use import::{MergedCommit, imported_change, merge_change};
pub use integration::{Proposal, Unpushed};
pub use remote::{RemoteJobs, faulted_attempt};
pub use version::require_supported_versions;

use crate::dirs;
use crate::git::{Edit, GitError, Repo};
use crate::model::plan::Source;
use crate::model::{Check, CommitId, JobAbort, Problem, ProblemKind, Work, Worktree};
use crate::plugin::PluginError;
use crate::process::Cancel;
use crate::source::Sources;
use crate::worktree::{Lease, ProvisionedFiles, Use, WorktreeError};

#[derive(Debug, thiserror::Error)]
pub enum JobError {
    #[error("cancelled")]
    Cancelled,
    #[error(transparent)]
    Worktree(WorktreeError),
    #[error("{}", .0.with_hint())]
    Problem(#[from] Problem),
}

pub type Result<T, E = JobError> = std::result::Result<T, E>;

impl<'a> RepoContext<'a> {
    /// Ends what dead runners left running, and returns a finding for each thing that was cleaned up.
    pub fn sweep(&self) -> Vec<String> {
        self.pool.sweep().unwrap_or_else(|error| vec![error.to_string()])
    }

    fn sources(&self) -> Sources<'a> {
        Sources::new(self.home, &self.run_context.plugins)
    }

    /// Returns the plan files in this repository. Only the plan's own repository has any.
    fn plan_files(&self) -> impl Iterator<Item = (&'a String, &'a Source)> {
        let files = if self.name.is_none() { Some(&self.run_context.run.plan_files) } else { None };
        files.into_iter().flatten()
    }

    fn checks(&self) -> impl Iterator<Item = &'a Check> {
        self.settings.checks_of(self.name).values()
    }

    /// Returns this repository's `[worktree]` settings.
    pub fn worktree(&self) -> &'a Worktree {
        self.settings.worktree_of(self.name)
    }

    /// Returns the folder of the run's logs.
    pub fn folder(&self) -> PathBuf {
        dirs::run(self.home.common_dir(), self.run)
    }

    fn lease(&self, purpose: Use, preferred: Option<&Path>) -> Result<Lease> {
        self.require_space()?;
        Ok(self.pool.lease(purpose, preferred)?)
    }

    /// Checks out `commit` and sets it up. If the worktree ends in quarantine, `lease` is replaced with another.
    fn prepare(
        &self,
        lease: &mut Lease,
        purpose: Use,
        commit: &str,
        log: &Path,
        cancel: &Cancel,
    ) -> Result<ProvisionedFiles> {
        loop {
            match self.with_setup(log, cancel, |setup| lease.prepare(commit, purpose, setup))? {
                Err(_) if lease.is_quarantined() => *lease = self.lease(purpose, None)?,
                Err(error) => {
                    self.require_space()?;
                    return Err(error.into());
                }
                Ok(provisioned) => return Ok(provisioned),
            }
        }
    }

    /// Fails on a full disk. Jobs also call this after a failure, since work that fails on a full disk is not to blame.
    fn require_space(&self) -> Result<()> {
        Ok(self.pool.require_space(self.worktree().min_free_mb)?)
    }
}

impl Work {
    /// Returns a commit that holds just what would land, without the omitted paths.
    pub fn change(&self, repo: &Repo) -> Result<CommitId, GitError> {
        if self.omitted.is_empty() {
            return Ok(self.commit.clone());
        }
        let edits = self.omitted.iter().map(|path| Edit::Restore { path, from: &self.base });
        let tree = repo.edit_tree(&self.commit, edits)?;
        repo.commit_internal(&tree, &[&self.base], &format!("The change in {}", self.reference))
    }
}

/// Returns the ref for one piece of a task's work.
pub fn work_ref(run: &str, task: &str, name: impl std::fmt::Display) -> String {
    format!("refs/laneway/{run}/{}/{name}", dirs::escape(task))
}

/// Returns the folder that holds `<number>.log` for each of the task's assignments.
pub fn task_folder(run_folder: &Path, task: &str) -> PathBuf {
    run_folder.join("tasks").join(dirs::escape(task))
}

impl From<GitError> for JobError {
    fn from(error: GitError) -> Self {
        if matches!(error, GitError::Cancelled) { Self::Cancelled } else { Self::Problem(error.into()) }
    }
}

impl From<WorktreeError> for JobError {
    fn from(error: WorktreeError) -> Self {
        match error {
            WorktreeError::Git(error) => error.into(),
            other => Self::Worktree(other),
        }
    }
}

impl From<PluginError> for JobError {
    fn from(error: PluginError) -> Self {
        Self::Problem(error.into())
    }
}

impl From<std::io::Error> for JobError {
    fn from(error: std::io::Error) -> Self {
        Self::Problem(error.into())
    }
}

impl From<JobError> for JobAbort {
    fn from(error: JobError) -> Self {
        if matches!(error, JobError::Cancelled) { Self::Cancelled } else { Self::Fault(error.to_string()) }
    }
}

impl From<JobError> for Problem {
    fn from(error: JobError) -> Self {
        match error {
            JobError::Problem(problem) => problem,
            other => Problem::new(ProblemKind::System, other),
        }
    }
}
