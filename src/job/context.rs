//! What the jobs of one run share, and what differs between its repositories.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::sync::{Arc, OnceLock};
use std::time::Duration;

use serde::{Deserialize, Serialize};

use super::check::CheckLocks;
use crate::environment::{Commands, Environment};
use crate::git::{Committer, GitError, Repo};
use crate::model::plan::Source;
use crate::model::{CommitId, Problem, ProblemKind, RepoSpec, Settings};
use crate::plugin::Plugins;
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

/// The means to carry out a run's jobs in all of its repositories.
pub struct RunContext {
    pub run: RunInfo,
    pub(super) secrets: Arc<Secrets>,
    pub(super) plugins: Plugins,
    pub(super) check_locks: Arc<CheckLocks>,
    pub(super) cluster: super::remote::Cluster,
    /// How often to copy an agent's work while it is still at it.
    pub(super) checkpoint_interval: Option<Duration>,
    own_files: PathBuf,
    places: BTreeMap<Option<String>, Place>,
}

struct Place {
    repo: Repo,
    provisioning: Provisioning,
    pool: Pool,
    base: CommitId,
    committer: OnceLock<Committer>,
    environment: OnceLock<Result<Environment, Problem>>,
}

/// The jobs of one repository.
#[derive(Clone, Copy)]
pub struct RepoContext<'a> {
    pub run_context: &'a RunContext,
    /// None for the plan's own repository.
    pub(super) name: Option<&'a String>,
    /// Where the plan, the logs and the learnings are.
    pub(super) home: &'a Repo,
    pub repo: &'a Repo,
    pub(super) run: &'a str,
    pub(super) settings: &'a Settings,
    pub(super) secrets: &'a Arc<Secrets>,
    pub(super) provisioning: &'a Provisioning,
    pub(super) pool: &'a Pool,
    place: &'a Place,
}

impl RunContext {
    pub fn new(home: &Repo, plugins: &Plugins, run: RunInfo) -> Result<Self, Problem> {
        Self::with_own_files(home, plugins, run, home.root().into())
    }

    pub(super) fn with_own_files(
        home: &Repo,
        plugins: &Plugins,
        run: RunInfo,
        own_files: PathBuf,
    ) -> Result<Self, Problem> {
        let place = |name: Option<&String>, repo: Repo, base: &CommitId| {
            let (provisioning, pool) = (Provisioning::new(&repo, run.settings.of_repo(name).1)?, Pool::open(&repo)?);
            Ok((
                name.cloned(),
                Place {
                    repo,
                    provisioning,
                    pool,
                    base: base.clone(),
                    committer: OnceLock::new(),
                    environment: OnceLock::new(),
                },
            ))
        };
        let others = run
            .repos
            .iter()
            .map(|(name, site)| place(Some(name), Repo::at(&home.root().join(&site.path))?, &site.base));
        let places: BTreeMap<_, _> =
            others.chain([place(None, home.clone(), &run.base)]).collect::<Result<_, Problem>>()?;
        let copies = places
            .values()
            .flat_map(|place| place.provisioning.copies().iter().map(|path| place.repo.root().join(path)));
        let (secrets, plugins) =
            (Arc::new(Secrets::gather(copies)), plugins.with_pinned(&own_files, &run.settings.plugins));
        Ok(Self {
            run,
            secrets,
            plugins,
            check_locks: Arc::default(),
            cluster: Default::default(),
            checkpoint_interval: None,
            own_files,
            places,
        })
    }

    pub fn with_settings(&self, settings: &Arc<Settings>) -> Result<Self, Problem> {
        let run = RunInfo { settings: settings.clone(), ..self.run.clone() };
        Ok(Self { check_locks: self.check_locks.clone(), ..Self::new(self.home().repo, &self.plugins, run)? })
    }

    /// Where the settings' relative paths lead: the user's checkout or, on a worker, copies of the few that it needs.
    pub(super) fn own_files(&self) -> &Path {
        &self.own_files
    }

    pub fn secrets(&self) -> &Secrets {
        &self.secrets
    }

    pub fn require_plugins(&self) -> Result<(), Problem> {
        self.plugins.require_loaded()
    }

    pub fn home(&self) -> RepoContext<'_> {
        self.jobs(None, &self.places[&None])
    }

    pub fn all(&self) -> impl Iterator<Item = RepoContext<'_>> {
        self.places.iter().map(|(name, place)| self.jobs(name.as_ref(), place))
    }

    pub fn at(&self, repo: &Option<String>) -> Result<RepoContext<'_>, Problem> {
        let unknown = || {
            Problem::new(
                ProblemKind::Settings,
                format!("the run has no repository `{}`", repo.as_deref().unwrap_or_default()),
            )
        };
        self.all().find(|jobs| jobs.name == repo.as_ref()).ok_or_else(unknown)
    }

    fn jobs<'a>(&'a self, name: Option<&'a String>, place: &'a Place) -> RepoContext<'a> {
        let (Place { repo, provisioning, pool, .. }, home) = (place, &self.places[&None].repo);
        let (run, settings, secrets) = (&*self.run.id, &*self.run.settings, &self.secrets);
        RepoContext { run_context: self, name, home, repo, run, settings, secrets, provisioning, pool, place }
    }
}

impl RepoContext<'_> {
    /// The first call tries the signer.
    pub fn committer(&self) -> Result<&Committer, GitError> {
        let Place { committer, base, .. } = self.place;
        match committer.get() {
            Some(committer) => Ok(committer),
            None => Committer::new(self.repo, base).map(|made| committer.get_or_init(|| made)),
        }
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
        self.place.environment.get_or_init(inspect).as_ref().map_err(Problem::clone)
    }

    pub(super) fn base(&self) -> &CommitId {
        &self.place.base
    }
}
