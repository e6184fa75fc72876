//! Implements each operation once. The front ends only translate to and from these methods.

mod attachments;
mod caller;
mod checkout;
mod combine;
mod control;
mod demo;
mod doctor;
mod drafting;
mod forget;
mod gc;
mod history;
mod hosting;
mod init;
mod inspect;
mod integrate;
mod memory;
mod plugins;
mod preflight;
mod report;
mod repos;
mod restart;
mod resume;
mod revert;
mod schemas;
mod split;
mod start;
mod status;
mod sync;
mod tasks;
mod timeline;
mod wait;
mod watch;
mod worker;

use std::path::PathBuf;
use std::sync::{Arc, OnceLock};
use std::time::{Duration, Instant};

pub use caller::{Caller, SubscriptionTask, Subscriptions};
pub use hosting::{Hosting, RunHandle};
pub use watch::{Following, Notification};

use crate::engine::{Refusal, State, TaskState};
use crate::git::Repo;
use crate::job::RunContext;
use crate::model::{Problem, ProblemKind};
use crate::plugin::Plugins;
use crate::present;
use crate::runner::{Liveness, context_for};
use crate::source::Sources;
use crate::store::Store;

type Result<T> = std::result::Result<T, Problem>;

/// How long to wait for a run that another command has locked for a moment.
const LOCK_TIMEOUT: Duration = Duration::from_secs(10);
const LOCK_RETRY_INTERVAL: Duration = Duration::from_millis(20);

#[derive(Clone)]
pub struct Service {
    folder: PathBuf,
    plugins: Arc<OnceLock<Result<Arc<Plugins>>>>,
}

/// The repository that the service's folder lies in.
#[derive(Clone)]
struct Project {
    repo: Repo,
    plugins: Arc<Plugins>,
}

/// One run of a project.
struct Run {
    project: Project,
    store: Store,
    id: String,
}

impl Service {
    /// The service reads and writes nothing until one of its methods is called.
    pub fn new(folder: PathBuf) -> Self {
        Self { folder, plugins: Arc::default() }
    }

    fn project(&self) -> Result<Project> {
        let repo = crate::worktree::discover_real_repository(&self.folder()?)?;
        let plugins = self.built_in_plugins()?.with_pinned(repo.root(), &crate::config::pins(repo.root()));
        Ok(Project { repo, plugins: Arc::new(plugins) })
    }

    fn built_in_plugins(&self) -> Result<Arc<Plugins>> {
        self.plugins.get_or_init(|| Ok(Arc::new(Plugins::built_in()?))).clone()
    }

    fn folder(&self) -> Result<PathBuf> {
        let cannot_open =
            |error| Problem::new(ProblemKind::Repository, format!("cannot open {}: {error}", self.folder.display()));
        self.folder.canonicalize().map_err(cannot_open)
    }

    /// Returns the run of that id, or else the latest.
    fn run(&self, id: Option<&str>) -> Result<Run> {
        let project = self.project()?;
        let missing = || match id {
            Some(id) => {
                Problem::new(ProblemKind::NotFound, format!("there is no run `{id}`")).hint("`laneway runs` lists them")
            }
            None => Problem::new(ProblemKind::NotFound, "this repository has no run yet")
                .hint("start one with `laneway run`"),
        };
        let store = Store::open(project.repo.common_dir())?.ok_or_else(missing)?;
        let id = match id {
            Some(id) if store.last_seq(id)? > 0 => id.to_owned(),
            Some(_) => return Err(missing()),
            None => store.runs()?.into_iter().next().ok_or_else(missing)?,
        };
        Ok(Run { project, store, id })
    }

    /// Works like [`Self::run`], but refuses an agent that would change the run that it works for.
    fn run_to_change(&self, id: Option<&str>) -> Result<Run> {
        let run = self.run(id)?;
        if std::env::var_os("LANEWAY_ROLE").is_some() && std::env::var("LANEWAY_RUN").is_ok_and(|own| own == run.id) {
            return Err(Problem::new(ProblemKind::Refused, "an agent may not change the run that it works for"));
        }
        Ok(run)
    }
}

impl Project {
    fn sources(&self) -> Sources<'_> {
        Sources::new(&self.repo, &self.plugins)
    }
}

impl Run {
    fn state(&self) -> Result<State> {
        Ok(self.store.replay(&self.id)?.state)
    }

    fn context(&self, state: &State) -> Result<RunContext> {
        context_for(&self.project.repo, &self.project.plugins, state)
    }

    /// Returns the repository at this position among the run's queues.
    fn repo(&self, state: &State, at: usize) -> Result<Repo> {
        match state.queues[at].repo.as_ref().and_then(|name| state.spec.repos.get(name)) {
            Some(spec) => Ok(Repo::at(&self.project.repo.root().join(&spec.path))?),
            None => Ok(self.project.repo.clone()),
        }
    }

    fn liveness(&self) -> Result<Liveness> {
        Ok(Liveness::of(self.common_dir(), &self.id)?)
    }

    /// Returns a refusal that is the service's own, rather than the engine's.
    fn refusal(&self, cause: &str, hint: &str) -> Problem {
        Problem::new(ProblemKind::Refused, format!("run {} {cause}", self.id)).hint(hint)
    }

    fn common_dir(&self) -> &std::path::Path {
        self.project.repo.common_dir()
    }
}

fn task_in<'a>(state: &'a State, id: &str) -> Result<&'a TaskState> {
    state.task(id).ok_or_else(|| present::refusal(state, &Refusal::UnknownTask(id.into()), &[]))
}

/// Repeats `try_once` while it returns `None`, which means that another process has the run's lock.
fn retry_while_locked<T>(run: &str, mut try_once: impl FnMut() -> Result<Option<T>>) -> Result<T> {
    let began = Instant::now();
    while began.elapsed() < LOCK_TIMEOUT {
        if let Some(done) = try_once()? {
            return Ok(done);
        }
        std::thread::sleep(LOCK_RETRY_INTERVAL);
    }
    Err(Problem::new(ProblemKind::Refused, format!("another command is busy with run {run}"))
        .hint("try again when it is done"))
}
