//! Takes charge of a run, new or old.

use std::os::unix::net::UnixListener;
use std::sync::Arc;

use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use super::{Crew, Journal, Notices, Pulse, Runner, link};
use crate::engine::{self, Command, Decision, Input, RunSpec, State};
use crate::git::Repo;
use crate::job::{Jobs, RunInfo, branch_ref};
use crate::plugin::Plugins;
use crate::protocol::Problem;

#[derive(Clone, Serialize, Deserialize)]
pub enum Opening {
    Start {
        spec: Box<RunSpec>,
        warnings: Vec<String>,
    },
    /// `first` is applied before anything starts. `then`, a pause or a stop, leaves only the saving of work to do.
    Resume {
        run: String,
        first: Vec<Command>,
        then: Option<Box<Command>>,
    },
}

#[derive(Clone, Copy, Serialize, Deserialize)]
pub struct Opened {
    /// The `seq` of the last event before this runner's own.
    pub after: u64,
    pub open_tasks: usize,
}

impl Opening {
    pub fn run(&self) -> &str {
        match self {
            Self::Start { spec, .. } => &spec.id,
            Self::Resume { run, .. } => run,
        }
    }
}

impl Runner {
    /// Nothing while another process has the run. If this fails, the journal is as it was.
    pub fn open(repo: &Repo, plugins: &Arc<Plugins>, opening: Opening) -> Result<Option<(Self, Opened)>, Problem> {
        let run = opening.run().to_owned();
        let Some(mut journal) = Journal::claim(repo.common_dir(), &run)? else { return Ok(None) };
        let (mut state, mut decision, resumption) = match opening {
            Opening::Start { spec, warnings } => {
                let (state, decision) = engine::start(*spec, warnings);
                (state, decision, None)
            }
            Opening::Resume { first, then, .. } => {
                let mut state = journal.replay()?;
                let mut decision = Decision::default();
                for command in first {
                    decision.events.extend(engine::obey(&mut state, command)?.events);
                }
                (state, decision, Some(Input::Resume { then }))
            }
        };
        let jobs = jobs_for(repo, plugins, &state)?;
        // A signer that is locked must be found before agents start, and must not keep work from being saved.
        if !matches!(resumption, Some(Input::Resume { then: Some(_) })) {
            jobs.committer()?;
            jobs.require_plugins()?;
        }
        let branch = branch_ref(&run);
        repo.unlock_ref(&branch)?;
        if resumption.is_none() || repo.resolve(&branch)?.is_none() {
            repo.create_ref(&branch, &state.tip)?;
        }
        if let Some(input) = resumption {
            for finding in jobs.sweep() {
                decision.events.extend(engine::obey(&mut state, Command::Warn(finding))?.events);
            }
            let resumed = engine::decide(&mut state, input, Timestamp::now());
            decision.events.extend(resumed.events);
            decision.effects = resumed.effects;
        }

        crate::process::raise_file_limit();
        let address = link::address(repo.common_dir(), &run)?;
        crate::dirs::remove(&address)?;
        let (listener, pulse) = (UnixListener::bind(&address)?, Pulse::start(repo.common_dir(), &run)?);
        let opened = Opened { after: journal.seq(), open_tasks: state.open() };
        journal.append(&decision.events)?;
        journal.announce()?;
        let notices = Notices::new();
        let (repo, crew, first_effects) = (repo.clone(), Crew::new(jobs, notices.clone()), decision.effects);
        Ok(Some((
            Self {
                repo,
                state,
                journal,
                pulse,
                listener,
                address,
                crew,
                notices,
                notifiers: Vec::new(),
                first_effects,
            },
            opened,
        )))
    }
}

pub fn jobs_for(repo: &Repo, plugins: &Arc<Plugins>, state: &State) -> Result<Jobs, Problem> {
    let RunSpec { id, goal, base, tasks, context, .. } = &state.spec;
    Jobs::new(repo, plugins, RunInfo { id, goal: goal.as_deref(), base, tasks, context, settings: &state.settings })
}
