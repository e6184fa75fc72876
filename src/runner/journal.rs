//! The right to write one run's journal. Its holder is the only owner of that run's state.

use std::io;
use std::path::{Path, PathBuf};

use super::client::{self, Submission};
use crate::dirs;
use crate::engine::{self, Command, Decision, Event, State};
use crate::model::{Problem, RunSpec};
use crate::present;
use crate::store::{Append, DoneTask, Store, StoreError};

pub struct Journal {
    store: Store,
    common_dir: PathBuf,
    run: String,
    seq: u64,
    _lock: dirs::Lock,
}

impl Journal {
    /// Returns `None` while another process has the journal.
    pub fn claim(common_dir: &Path, run: &str) -> Result<Option<Self>, Problem> {
        let store = Store::create(common_dir)?;
        let folder = dirs::run(common_dir, run);
        dirs::create_private(&folder)?;
        let Some(lock) = dirs::try_lock(&folder.join("journal.lock"))? else { return Ok(None) };
        Ok(Some(Self { seq: store.last_seq(run)?, store, common_dir: common_dir.into(), run: run.into(), _lock: lock }))
    }

    pub fn seq(&self) -> u64 {
        self.seq
    }

    pub fn replay(&self) -> Result<State, StoreError> {
        Ok(self.store.replay(&self.run)?.state)
    }

    /// `commands` are the ids of the commands that the events carry out.
    pub fn append(&mut self, events: &[Event], commands: &[i64]) -> Result<(), StoreError> {
        if !events.is_empty() {
            self.store.append(&[Append { run: &self.run, after: self.seq, events, commands }])?;
            self.seq += events.len() as u64;
        }
        Ok(())
    }

    /// Whether a runner that died before it could reply had carried the command out.
    pub fn has_applied(&self, submission: &Submission) -> Result<bool, StoreError> {
        self.store.has_command(&self.run, submission.id)
    }

    /// Applies a command to a run that has no runner.
    pub fn handle_command(&mut self, submission: &Submission) -> Result<(), Problem> {
        if self.has_applied(submission)? {
            return Ok(());
        }
        let decision = handle_command_at_rest(&mut self.replay()?, submission.command.clone())?;
        self.append(&decision.events, &[submission.id])?;
        Ok(self.announce()?)
    }

    /// Opens a new run with `commands` and hands its tasks over to it, in one transaction. So a crash leaves each task
    /// in just one of the two runs.
    pub fn split(mut self, mut state: State, spec: RunSpec, commands: Vec<Command>) -> Result<(), Problem> {
        let new_run = spec.id.clone();
        let tasks = spec.tasks.iter().map(|task| task.id.clone()).collect();
        let hand_over = handle_command_at_rest(&mut state, Command::HandOver { tasks, to: new_run.clone() })?;
        let (mut new_state, mut opening) = engine::start(spec);
        for command in commands {
            opening.events.extend(handle_command_at_rest(&mut new_state, command)?.events);
        }
        self.store.append(&[
            Append { run: &new_run, after: 0, events: &opening.events, commands: &[] },
            Append { run: &self.run, after: self.seq, events: &hand_over.events, commands: &[] },
        ])?;
        Ok(self.announce()?)
    }

    /// Removes the run from the journal.
    pub fn forget(mut self, done_tasks: &[DoneTask]) -> Result<(), Problem> {
        self.store.forget(&self.run, done_tasks)?;
        Ok(self.announce()?)
    }

    pub fn latest(&self, count: usize) -> Result<Vec<crate::protocol::Event>, StoreError> {
        self.store.events(&self.run, self.seq.saturating_sub(count as u64), u32::MAX)
    }

    /// Wakes the subscribers that have no runner to listen to.
    pub fn announce(&self) -> io::Result<()> {
        client::announce_change(&self.common_dir, &self.run)
    }
}

/// Has the engine apply a command while no runner is at work, and puts a refusal into words.
pub(super) fn handle_command_at_rest(state: &mut State, command: Command) -> Result<Decision, Problem> {
    engine::handle_command(state, command).map_err(|refusal| present::refusal_at_rest(state, &refusal))
}
