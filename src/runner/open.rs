//! Takes charge of a run, new or old.

use std::os::unix::net::UnixListener;
use std::sync::Arc;

use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use super::{Executor, Journal, Notices, Runner, RunnerLock, client};
use crate::engine::{self, Command, Decision, Input, State};
use crate::git::Repo;
use crate::job::{RunContext, RunInfo};
use crate::model::{Problem, RunSpec};
use crate::plugin::Plugins;

#[derive(Clone, Serialize, Deserialize)]
pub enum StartRequest {
    Start {
        spec: Box<RunSpec>,
        /// Applied before anything starts.
        first: Vec<Command>,
    },
    /// `first` is applied before anything starts. `then` narrows what does: a pause or a stop leaves only the saving of work.
    Resume { run: String, first: Vec<Command>, then: Option<Box<Command>> },
}

#[derive(Clone, Copy, Serialize, Deserialize)]
pub struct Opened {
    /// The `seq` of the last event before this runner's own.
    pub after: u64,
    pub open_tasks: usize,
}

impl StartRequest {
    pub fn run(&self) -> &str {
        match self {
            Self::Start { spec, .. } => &spec.id,
            Self::Resume { run, .. } => run,
        }
    }
}

impl Runner {
    /// Nothing while another process has the run. If this fails, the journal is as it was.
    pub fn open(repo: &Repo, plugins: &Arc<Plugins>, opening: StartRequest) -> Result<Option<(Self, Opened)>, Problem> {
        let run = opening.run().to_owned();
        let Some(mut journal) = Journal::claim(repo.common_dir(), &run)? else { return Ok(None) };
        let ((mut state, mut decision), first, resumption) = match opening {
            StartRequest::Start { spec, first } => (engine::start(*spec), first, None),
            StartRequest::Resume { first, then, .. } => {
                ((journal.replay()?, Decision::default()), first, Some(Input::Resume { then }))
            }
        };
        for command in first {
            decision.events.extend(engine::obey(&mut state, command)?.events);
        }
        let context = context_for(repo, plugins, &state)?;
        let only_saves = matches!(&resumption, Some(Input::Resume { then: Some(then) }) if matches!(**then, Command::Pause | Command::Stop));
        if let Some(cluster) = state.settings.cluster.as_ref().filter(|_| !only_saves) {
            context.require_cluster(cluster)?;
        }
        for queue in
            state.queues.iter().filter(|queue| !state.spec.is_for_drafting() && (queue.is_used || queue.repo.is_none()))
        {
            let jobs = context.at(&queue.repo)?;
            // A signer that is locked must be found before agents start, and must not keep work from being saved.
            if !only_saves {
                jobs.committer()?;
                context.require_plugins()?;
                if state.settings.cluster.is_none() {
                    jobs.environment()?;
                }
            }
            jobs.make_branch(&queue.tip)?;
        }
        if let Some(input) = resumption {
            for finding in context.all().flat_map(|jobs| jobs.sweep()) {
                decision.events.extend(engine::obey(&mut state, Command::Warn(finding))?.events);
            }
            let resumed = engine::decide(&mut state, input, Timestamp::now());
            decision.events.extend(resumed.events);
            decision.effects = resumed.effects;
        }

        crate::process::raise_file_limit();
        let address = client::address(repo.common_dir(), &run)?;
        crate::dirs::remove(&address)?;
        let (listener, lock) = (UnixListener::bind(&address)?, RunnerLock::start(repo.common_dir(), &run)?);
        let opened = Opened { after: journal.seq(), open_tasks: state.open() };
        journal.append(&decision.events)?;
        journal.announce()?;
        let notices = Notices::new();
        let (repo, executor, first_effects) = (repo.clone(), Executor::new(context, notices.clone()), decision.effects);
        Ok(Some((
            Self {
                repo,
                state,
                journal,
                lock,
                listener,
                address,
                executor,
                notices,
                notifiers: Vec::new(),
                first_effects,
            },
            opened,
        )))
    }
}

pub fn context_for(repo: &Repo, plugins: &Plugins, state: &State) -> Result<RunContext, Problem> {
    let spec = &state.spec;
    let origins = spec.tasks.iter().filter_map(|task| task.origin.as_ref());
    let files = origins
        .flat_map(|origin| origin.mark.iter().chain([&origin.path]).map(|path| (path.clone(), origin.source.clone())));
    let run = RunInfo {
        id: spec.id.clone(),
        goal: spec.goal.clone(),
        base: spec.base.clone(),
        repos: spec.repos.clone(),
        plan_files: files.collect(),
        context: spec.context.clone(),
        settings: state.settings.clone(),
    };
    RunContext::new(repo, plugins, run)
}
