//! One attempt, merge, check or integration, from request to result. Each runs on a thread of its own, and knows
//! nothing of the engine's state.

mod attempt;
mod check;
mod integrate;
mod land;
mod line;
mod request;
mod result;

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::sync::{Arc, OnceLock};

pub use land::{branch_of, branch_ref};
pub use line::{Handset, Line, News};
pub use request::*;
pub use result::*;

use crate::config::Settings;
use crate::dirs;
use crate::git::{Committer, Edit, GitError, Repo};
use crate::plan::{Source, Task};
use crate::plugin::{PluginError, Plugins};
use crate::process::{Cancel, Port, Process};
use crate::protocol::{CommitId, Problem, ProblemKind};
use crate::secrets::Secrets;
use crate::source::Sources;
use crate::worktree::{Furnishing, Furniture, Lease, Pool, Use, WorktreeError};

/// What all the jobs of one run share.
#[derive(Clone)]
pub struct Jobs {
    run: String,
    goal: Option<String>,
    /// Each file that holds tasks of the run, or their marks.
    plan_files: BTreeMap<String, Source>,
    context: Arc<BTreeMap<String, String>>,
    settings: Arc<Settings>,
    furnishing: Arc<Furnishing>,
    secrets: Arc<Secrets>,
    repo: Repo,
    plugins: Arc<Plugins>,
    pool: Arc<Pool>,
    base: CommitId,
    committer: Arc<OnceLock<Committer>>,
    turns: Arc<check::Turns>,
}

/// What the jobs need to know of their run.
pub struct RunInfo<'a> {
    pub id: &'a str,
    pub goal: Option<&'a str>,
    pub base: &'a str,
    pub tasks: &'a [Arc<Task>],
    pub context: &'a Arc<BTreeMap<String, String>>,
    pub settings: &'a Arc<Settings>,
}

#[derive(Debug, thiserror::Error)]
enum JobError {
    #[error("cancelled")]
    Cancelled,
    #[error(transparent)]
    Worktree(WorktreeError),
    #[error("{}", .0.with_hint())]
    Problem(#[from] Problem),
}

type Result<T, E = JobError> = std::result::Result<T, E>;

impl Jobs {
    pub fn new(repo: &Repo, plugins: &Arc<Plugins>, run: RunInfo) -> Result<Self, Problem> {
        let origins = run.tasks.iter().filter_map(|task| task.origin.as_ref());
        let (furnishing, secrets) = furnish(repo, run.settings)?;
        Ok(Self {
            run: run.id.into(),
            goal: run.goal.map(String::from),
            plan_files: origins
                .flat_map(|origin| {
                    origin.mark.iter().chain([&origin.path]).map(|path| (path.clone(), origin.source.clone()))
                })
                .collect(),
            context: run.context.clone(),
            settings: run.settings.clone(),
            furnishing,
            secrets,
            repo: repo.clone(),
            plugins: Arc::new(plugins.with_pinned(repo.root(), &run.settings.plugins)),
            pool: Arc::new(Pool::open(repo)?),
            base: run.base.into(),
            committer: Arc::default(),
            turns: Arc::default(),
        })
    }

    pub fn with_settings(&self, settings: &Arc<Settings>) -> Result<Self, Problem> {
        let (furnishing, secrets) = furnish(&self.repo, settings)?;
        let plugins = Arc::new(self.plugins.with_pinned(self.repo.root(), &settings.plugins));
        Ok(Self { settings: settings.clone(), furnishing, secrets, plugins, ..self.clone() })
    }

    pub fn run(&self) -> &str {
        &self.run
    }

    pub fn secrets(&self) -> &Secrets {
        &self.secrets
    }

    pub fn require_plugins(&self) -> Result<(), Problem> {
        self.plugins.require_sound()
    }

    /// The first call tries the signer.
    pub fn committer(&self) -> Result<&Committer, GitError> {
        match self.committer.get() {
            Some(committer) => Ok(committer),
            None => Committer::new(&self.repo, &self.base).map(|committer| self.committer.get_or_init(|| committer)),
        }
    }

    /// Ends what dead runners left running, and says what that was.
    pub fn sweep(&self) -> Vec<String> {
        self.pool.sweep().unwrap_or_else(|error| vec![error.to_string()])
    }

    fn sources(&self) -> Sources<'_> {
        Sources::new(&self.repo, &self.plugins)
    }

    fn folder(&self) -> PathBuf {
        dirs::run(self.repo.common_dir(), &self.run)
    }

    fn lease(&self, purpose: Use, preferred: Option<&Path>) -> Result<Lease> {
        self.require_space()?;
        Ok(self.pool.lease(purpose, preferred)?)
    }

    /// A worktree that cannot be reset is set aside, and `lease` becomes another.
    fn prepare(&self, lease: &mut Lease, purpose: Use, commit: &str, log: &Path, cancel: &Cancel) -> Result<Furniture> {
        let port = Port::lease()?;
        loop {
            match lease.prepare(commit, &self.furnishing, |setup| self.in_run(setup, &port), log, cancel) {
                Err(_) if lease.is_set_aside() => *lease = self.lease(purpose, None)?,
                Err(error) => return self.require_space().and(Err(error.into())),
                Ok(furniture) => return Ok(furniture),
            }
        }
    }

    /// Also asked after a failure, since whatever fails on a full disk is not to blame.
    fn require_space(&self) -> Result<()> {
        Ok(self.pool.require_space(self.settings.worktree.min_free_mb)?)
    }

    fn in_run(&self, process: Process, port: &Port) -> Process {
        let process = Process { secrets: (!self.secrets.is_empty()).then(|| self.secrets.clone()), ..process };
        process.env("LANEWAY_RUN", &self.run).env("LANEWAY_PORT", port.number.to_string())
    }
}

fn furnish(repo: &Repo, settings: &Settings) -> Result<(Arc<Furnishing>, Arc<Secrets>), GitError> {
    let furnishing = Furnishing::new(repo, &settings.worktree)?;
    let secrets = Secrets::gather(furnishing.copies().iter().map(|path| repo.root().join(path)));
    Ok((Arc::new(furnishing), Arc::new(secrets)))
}

impl Work {
    /// A commit that holds just what would land.
    pub fn change(&self, repo: &Repo) -> Result<CommitId, GitError> {
        if self.omitted.is_empty() {
            return Ok(self.commit.clone());
        }
        let tree =
            repo.edit_tree(&self.commit, self.omitted.iter().map(|path| Edit::Restore { path, from: &self.base }))?;
        repo.hold_tree(&tree, &[&self.base], &format!("The change in {}", self.reference))
    }
}

/// The ref for one piece of a task's work.
pub fn work_ref(run: &str, task: &str, name: impl std::fmt::Display) -> String {
    format!("refs/laneway/{run}/{}/{name}", dirs::escape(task))
}

/// Holds `<number>.log` for each of the task's assignments.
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

impl From<JobError> for Halt {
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
