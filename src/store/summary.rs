//! A summary of each run, stored so that listing runs does not replay them all.
//!
//! A summary follows from the events, and is computed again whenever it is missing, damaged or out of date. A release
//! that computes summaries differently must empty the table in a migration.

use rusqlite::{OptionalExtension, params};

use super::records::{self, Record};
use super::timeline::time_spent;
use super::{Result, Store};
use crate::engine::{Phase, RunPhase, State, TaskState};
use crate::model::{RunState, Usage};
use crate::protocol::{TimeSpent, Timeline};

/// The counts of tasks and attempts leave out planners, judges and final reviewers. The usage includes them.
#[derive(Clone, Debug)]
pub struct Summary {
    pub standing: Standing,
    /// The time of the run's first event.
    pub started: String,
    pub goal: Option<String>,
    pub tasks: usize,
    pub landed: usize,
    pub failed: usize,
    pub attempts: u32,
    pub usage: Option<Usage>,
    pub verified: bool,
    pub integrated: bool,
    /// A job that is still running counts only until the last time that any job began or ended.
    pub time: TimeSpent,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Standing {
    /// The journal cannot tell whether the run's runner is still alive.
    Unfinished {
        is_pausing: bool,
    },
    Over(RunState),
}

impl Summary {
    fn new(state: &State, timeline: Timeline) -> Self {
        let standing = match &state.phase {
            RunPhase::Running => Standing::Unfinished { is_pausing: false },
            RunPhase::ShuttingDown(shutdown) => Standing::Unfinished { is_pausing: shutdown.state == RunState::Paused },
            RunPhase::Over(end) => Standing::Over(state.standing(end).state),
        };
        let tasks: Vec<&TaskState> = state.tasks.iter().filter(|entry| !entry.task.kind.is_advisory()).collect();
        Self {
            standing,
            started: timeline.started,
            goal: state.spec.goal.clone(),
            tasks: tasks.len(),
            landed: tasks.iter().filter(|entry| matches!(entry.phase, Phase::Landed)).count(),
            failed: tasks.iter().filter(|entry| matches!(entry.phase, Phase::Failed { .. })).count(),
            attempts: tasks.iter().map(|entry| entry.attempts.spent).sum(),
            usage: state.total_usage(),
            verified: state.verified(),
            integrated: state.is_integrated(),
            time: time_spent(&timeline.spans),
        }
    }

    /// Whether the run is completed and integrated, and so holds on to no task.
    pub fn is_closed(&self) -> bool {
        self.standing == Standing::Over(RunState::Completed) && self.integrated
    }
}

impl Store {
    pub fn summary(&self, run: &str) -> Result<Summary> {
        if let Some(summary) = self.stored_summary(run, self.last_seq(run)?)? {
            return Ok(summary);
        }
        let (timeline, replay) = self.replay_timeline(run, None)?;
        let summary = Summary::new(&replay.state, timeline);
        // Runs must be listed even when the disk is full.
        if let Err(error) = self.store_summary(run, replay.seq, &summary) {
            tracing::debug!("the summary of run {run} was not stored: {error}");
        }
        Ok(summary)
    }

    fn stored_summary(&self, run: &str, seq: u64) -> Result<Option<Summary>> {
        let mut query = self.database.prepare_cached("SELECT data FROM summaries WHERE run = ? AND seq = ?")?;
        let row = query.query_row(params![run, seq as i64], |row| Ok(row.get::<_, String>(0).ok())).optional()?;
        let Some(data) = row.flatten() else { return Ok(None) };
        Ok(serde_json::from_str::<records::Summary>(&data).ok().map(Record::into_model))
    }

    fn store_summary(&self, run: &str, seq: u64, summary: &Summary) -> Result<()> {
        let data = serde_json::to_string(&records::Summary::from_model(summary))?;
        let sql = "INSERT OR REPLACE INTO summaries (run, seq, data) VALUES (?, ?, ?)";
        self.database.execute(sql, params![run, seq as i64, data])?;
        Ok(())
    }
}
