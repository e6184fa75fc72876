//! What the jobs of one run share, and what differs between its repositories.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::sync::{Arc, OnceLock};
use std::time::Duration;

use serde::{Deserialize, Serialize};

use super::RemoteJobs;
use super::check::CheckLocks;
use crate::environment::{Commands, Environment};
use crate::git::{Committer, GitError, Repo};
use crate::model::plan::Source;
use crate::model::{CommitId, Problem, ProblemKind, RepoSpec, Settings, Worktree};
use crate::plugin::Plugins;
use crate::sandbox::Sandbox;
use crate::secrets::Secrets;
use crate::worktree::{Pool, Provisioning};

/// What the jobs need to know of their run.
#[derive(Clone, Serialize, Deserialize)]
pub struct RunInfo {
    pub id: String,
    pub goal: Option<String>,
    pub base: CommitId,
    pub repos: BTreeMap<String, RepoSpec>,
    /// Each file that holds tasks of the run, or their marks.
    pub plan_files: BTreeMap<String, Source>,
    pub context: Arc<BTreeMap<String, String>>,
    pub settings: Arc<Settings>,
}

/// Everything that a run's jobs need, in all of its repositories.
pub struct RunContext {
    pub run: RunInfo,
    pub(super) secrets: Arc<Secrets>,
    pub plugins: Plugins,
    pub check_locks: Arc<CheckLocks>,
    /// How often to take a checkpoint of a running agent's work. Only a cluster's workers take any.
    pub checkpoint_interval: Option<Duration>,
    remote_jobs: Option<Arc<dyn RemoteJobs>>,
    own_files: PathBuf,
    sandbox: OnceLock<Result<Option<Sandbox>, Problem>>,
    /// The plan's own repository is under the key `None`.
    repos: BTreeMap<Option<String>, RepoState>,
}

/// What a run keeps for one of its repositories.
struct RepoState {
    repo: Repo,
    provisioning: Provisioning,
    pool: Pool,
    base: CommitId,
    committer: OnceLock<Committer>,
    environment: OnceLock<Result<Environment, Problem>>,
}

/// A view of a [`RunContext`] for the jobs of one repository.
#[derive(Clone, Copy)]
pub struct RepoContext<'a> {
    pub run_context: &'a RunContext,
    /// The repository's name in the settings. The plan's own repository has none.
    pub name: Option<&'a String>,
    /// The repository that holds the plan, the logs and the learnings.
    pub home: &'a Repo,
    pub repo: &'a Repo,
    pub run: &'a str,
    pub settings: &'a Settings,
    pub secrets: &'a Arc<Secrets>,
    pub(super) provisioning: &'a Provisioning,
    pub(super) pool: &'a Pool,
    state: &'a RepoState,
}

impl RepoState {
    fn open(repo: Repo, worktree: &Worktree, base: &CommitId) -> Result<Self, Problem> {
        let provisioning = Provisioning::new(&repo, worktree)?;
        let pool = Pool::open(&repo)?;
        Ok(Self {
            repo,
            provisioning,
            pool,
            base: base.clone(),
            committer: OnceLock::new(),
            environment: OnceLock::new(),
        })
    }
}

impl RunContext {
    pub fn new(home: &Repo, plugins: &Plugins, run: RunInfo) -> Result<Self, Problem> {
        Self::with_own_files(home, plugins, run, home.root().into())
    }

    /// Opens the run's repositories. Relative paths in the settings lead into `own_files`.
    pub fn with_own_files(
        home: &Repo,
        plugins: &Plugins,
        mut run: RunInfo,
        own_files: PathBuf,
    ) -> Result<Self, Problem> {
        Arc::make_mut(&mut run.settings).read_mcp_values(&own_files);
        let mut repos = BTreeMap::new();
        for (name, spec) in &run.repos {
            let repo = Repo::at(&home.root().join(&spec.path))?;
            let worktree = run.settings.worktree_of(Some(name));
            repos.insert(Some(name.clone()), RepoState::open(repo, worktree, &spec.base)?);
        }
        repos.insert(None, RepoState::open(home.clone(), &run.settings.worktree, &run.base)?);

        let mut copied_files = Vec::new();
        for state in repos.values() {
            copied_files.extend(state.provisioning.copies().iter().map(|path| state.repo.root().join(path)));
        }
        let secrets = Arc::new(Secrets::gather(copied_files.iter()).with_values(run.settings.mcp_variables()));
        let plugins = plugins.with_pinned(&own_files, &run.settings.plugins);
        Ok(Self {
            run,
            secrets,
            plugins,
            check_locks: Arc::default(),
            checkpoint_interval: None,
            remote_jobs: None,
            own_files,
            sandbox: OnceLock::new(),
            repos,
        })
    }

    /// Returns a context for the same run with other settings. It has no remote jobs, since the cluster may differ.
    pub fn with_settings(&self, settings: &Arc<Settings>) -> Result<Self, Problem> {
        let run = RunInfo { settings: settings.clone(), ..self.run.clone() };
        let mut context = Self::new(self.home().repo, &self.plugins, run)?;
        context.check_locks = self.check_locks.clone();
        Ok(context)
    }

    pub fn with_remote_jobs(self, remote_jobs: Arc<dyn RemoteJobs>) -> Self {
        Self { remote_jobs: Some(remote_jobs), ..self }
    }

    /// Fails if none were attached, so that jobs meant for a cluster never run on this machine instead.
    pub fn remote_jobs(&self) -> Result<&dyn RemoteJobs, Problem> {
        match &self.remote_jobs {
            Some(remote_jobs) => Ok(&**remote_jobs),
            None => Err(Problem::new(ProblemKind::System, "the run is not attached to its cluster")),
        }
    }

    /// Returns where the settings' relative paths lead: the user's checkout or, on a worker, copies of its files.
    pub fn own_files(&self) -> &Path {
        &self.own_files
    }

    pub fn secrets(&self) -> &Secrets {
        &self.secrets
    }

    /// The first call proves the sandbox, and fails if it does not hold. Returns `None` if it is turned off.
    pub fn sandbox(&self) -> Result<Option<&Sandbox>, Problem> {
        let opened = self.sandbox.get_or_init(|| super::sandbox::open(&self.run.settings.sandbox, &self.plugins));
        opened.as_ref().map(Option::as_ref).map_err(Problem::clone)
    }

    pub fn require_plugins(&self) -> Result<(), Problem> {
        self.plugins.require_loaded()
    }

    pub fn home(&self) -> RepoContext<'_> {
        self.repo_context(None, &self.repos[&None])
    }

    pub fn all(&self) -> impl Iterator<Item = RepoContext<'_>> {
        self.repos.iter().map(|(name, state)| self.repo_context(name.as_ref(), state))
    }

    pub fn at(&self, repo: &Option<String>) -> Result<RepoContext<'_>, Problem> {
        self.all().find(|context| context.name == repo.as_ref()).ok_or_else(|| {
            let name = repo.as_deref().unwrap_or_default();
            Problem::new(ProblemKind::Settings, format!("the run has no repository `{name}`"))
        })
    }

    fn repo_context<'a>(&'a self, name: Option<&'a String>, state: &'a RepoState) -> RepoContext<'a> {
        RepoContext {
            run_context: self,
            name,
            home: &self.repos[&None].repo,
            repo: &state.repo,
            run: &self.run.id,
            settings: &self.run.settings,
            secrets: &self.secrets,
            provisioning: &state.provisioning,
            pool: &state.pool,
            state,
        }
    }
}

impl RepoContext<'_> {
    /// The first call tests the commit signer, and fails if it is locked.
    pub fn committer(&self) -> Result<&Committer, GitError> {
        if let Some(committer) = self.state.committer.get() {
            return Ok(committer);
        }
        let committer = Committer::new(self.repo, self.base())?;
        Ok(self.state.committer.get_or_init(|| committer))
    }

    /// The first call inspects the user's environment, and fails if checks in it could not test a worktree.
    pub fn environment(&self) -> Result<&Environment, Problem> {
        let inspect = || {
            let expand = |command: &String| self.steps(command, self.base()).commands;
            let commands = Commands {
                setup: self.worktree().setup.iter().flat_map(expand).collect(),
                checks: self.checks().map(|check| &check.run).flat_map(expand).collect(),
            };
            Environment::inspect(self.repo, self.base(), &commands)
        };
        self.state.environment.get_or_init(inspect).as_ref().map_err(Problem::clone)
    }

    pub fn base(&self) -> &CommitId {
        &self.state.base
    }
}
