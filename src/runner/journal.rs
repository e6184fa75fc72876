//! The right to write one run's journal. Its holder is the only owner of that run's state.

use std::io;
use std::path::{Path, PathBuf};

use super::client;
use crate::dirs;
use crate::engine::{self, Command, Decision, Event, State};
use crate::model::Problem;
use crate::present;
use crate::store::{Store, StoreError};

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

    pub fn append(&mut self, events: &[Event]) -> Result<(), StoreError> {
        if !events.is_empty() {
            self.store.append(&self.run, self.seq, events)?;
            self.seq += events.len() as u64;
        }
        Ok(())
    }

    /// Applies a command to a run that has no runner.
    pub fn handle_command(&mut self, state: &mut State, command: Command) -> Result<(), Problem> {
        let decision = handle_command_at_rest(state, command)?;
        self.append(&decision.events)?;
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
