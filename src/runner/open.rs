//! Takes charge of a run, new or old.

use std::os::unix::net::UnixListener;
use std::sync::Arc;

use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use super::client::Submission;
use super::journal::handle_command_at_rest;
use super::{Executor, Journal, Notices, Runner, RunnerLock, client};
use crate::cluster;
use crate::engine::{self, Command, Decision, Input, State};
use crate::git::Repo;
use crate::job::{RunContext, RunInfo};
use crate::model::{Destination, Problem, RunKind, RunSpec};
use crate::plugin::Plugins;

/// What a new runner is to do. The commands in `first` are applied before anything starts.
#[derive(Clone, Serialize, Deserialize)]
pub enum StartRequest {
    Start {
        spec: Box<RunSpec>,
        first: Vec<Command>,
    },
    /// `then` narrows what starts: a focus leaves some tasks, and a pause or a stop leaves only the saving of work.
    Resume {
        run: String,
        first: Vec<Submission>,
        then: Option<Box<Command>>,
    },
    Integrate {
        run: String,
        destination: Destination,
        allow_unverified: bool,
    },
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
            Self::Resume { run, .. } | Self::Integrate { run, .. } => run,
        }
    }

    /// Returns the commands to apply first, without those that an earlier runner has applied.
    fn submissions(&self, journal: &Journal) -> Result<Vec<Submission>, Problem> {
        match self {
            Self::Start { first, .. } => Ok(first.iter().cloned().map(Submission::from).collect()),
            Self::Resume { first, .. } => {
                let mut new = Vec::new();
                for submission in first {
                    if !journal.has_applied(submission)? {
                        new.push(submission.clone());
                    }
                }
                Ok(new)
            }
            &Self::Integrate { destination, allow_unverified, .. } => {
                Ok(vec![Command::Integrate { destination, allow_unverified }.into()])
            }
        }
    }

    /// Whether the runner is there to give tasks to agents, rather than only to save work or to integrate it.
    fn starts_agents(&self) -> bool {
        match self {
            Self::Start { .. } => true,
            Self::Resume { then, .. } => !matches!(then.as_deref(), Some(Command::Pause | Command::Stop)),
            Self::Integrate { .. } => false,
        }
    }
}

impl Runner {
    /// Returns `None` while another process has the run. If this fails, the journal is as it was.
    pub fn open(repo: &Repo, plugins: &Arc<Plugins>, request: StartRequest) -> Result<Option<(Self, Opened)>, Problem> {
        let run = request.run().to_owned();
        let Some(mut journal) = Journal::claim(repo.common_dir(), &run)? else { return Ok(None) };
        let submissions = request.submissions(&journal)?;
        let (mut state, mut decision) = first_decision(&journal, &request, &submissions)?;

        let context = context_for(repo, plugins, &state)?;
        // What is missing must be found before agents start, and must not keep work from being saved.
        if request.starts_agents() {
            require_ready(&context, &state)?;
        }
        for queue in used_repos(&state) {
            context.at(&queue.repo)?.make_branch(&queue.tip)?;
        }
        let notifies_of_its_end = !matches!(request, StartRequest::Integrate { .. });
        if let StartRequest::Resume { then, .. } = request {
            for finding in context.all().flat_map(|repo_context| repo_context.sweep()) {
                decision.events.extend(handle_command_at_rest(&mut state, Command::Warn(finding))?.events);
            }
            let resumed = engine::decide(&mut state, Input::Resume { then }, Timestamp::now());
            decision.events.extend(resumed.events);
            decision.effects = resumed.effects;
        }

        crate::process::raise_file_limit();
        let address = client::address(repo.common_dir(), &run)?;
        crate::dirs::remove(&address)?;
        let listener = UnixListener::bind(&address)?;
        let lock = RunnerLock::acquire(repo.common_dir(), &run)?;
        let opened = Opened { after: journal.seq(), open_tasks: state.count_open() };
        let command_ids: Vec<i64> = submissions.iter().map(|submission| submission.id).collect();
        journal.append(&decision.events, &command_ids)?;
        journal.announce()?;
        let notices = Notices::new();
        let runner = Self {
            repo: repo.clone(),
            state,
            journal,
            lock,
            listener,
            address,
            executor: Executor::new(context, notices.clone()),
            notices,
            notifiers: Vec::new(),
            first_effects: decision.effects,
            notifies_of_its_end,
        };
        Ok(Some((runner, opened)))
    }
}

/// Returns the run's state with the request's commands applied, and the events that are yet to be journalled.
fn first_decision(
    journal: &Journal,
    request: &StartRequest,
    submissions: &[Submission],
) -> Result<(State, Decision), Problem> {
    let (mut state, mut decision) = match request {
        StartRequest::Start { spec, .. } => engine::start(RunSpec::clone(spec)),
        StartRequest::Resume { .. } | StartRequest::Integrate { .. } => (journal.replay()?, Decision::default()),
    };
    for submission in submissions {
        decision.events.extend(handle_command_at_rest(&mut state, submission.command.clone())?.events);
    }
    Ok((state, decision))
}

fn require_ready(context: &RunContext, state: &State) -> Result<(), Problem> {
    if let Some(settings) = &state.settings.cluster {
        cluster::require(context, settings)?;
    } else {
        context.sandbox()?;
    }
    for queue in used_repos(state) {
        let repo_context = context.at(&queue.repo)?;
        repo_context.committer()?;
        context.require_plugins()?;
        if state.settings.cluster.is_none() {
            repo_context.environment()?;
        }
    }
    Ok(())
}

/// The queues of the repositories in which the run has a branch.
fn used_repos(state: &State) -> impl Iterator<Item = &engine::Queue> {
    let has_branches = state.spec.kind == RunKind::Work;
    state.queues.iter().filter(move |queue| has_branches && (queue.is_used || queue.repo.is_none()))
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
    Ok(cluster::attach(RunContext::new(repo, plugins, run)?))
}
