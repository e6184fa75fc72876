//! The journal: every event of every run of one repository, in SQLite.

mod encoding;
mod forget;
mod records;
mod schema;
mod summary;
#[cfg(test)]
mod tests;
mod timeline;

use std::path::{Path, PathBuf};
use std::time::Duration;

use encoding::{Encoded, Row};
pub use forget::DoneTask;
use jiff::Timestamp;
pub use records::event_schemas;
use rusqlite::{Connection, ErrorCode, OptionalExtension, TransactionBehavior, params};
use schema::FORMAT;
pub use summary::{Standing, Summary};
pub use timeline::time_spent;

use crate::engine::{Event, RunEvent, State};
use crate::model::{Problem, ProblemKind, RunKind, branch_of};
use crate::{dirs, protocol};

#[derive(Debug, thiserror::Error)]
pub enum StoreError {
    #[error("the journal {} has format {found}, and this Laneway knows only up to {FORMAT}", .path.display())]
    Newer { path: PathBuf, found: u32 },
    /// One run's events are damaged. The other runs are not affected.
    #[error("event {seq} of run {run} cannot be read: {cause}")]
    Unreadable { run: String, seq: u64, cause: String },
    #[error("the journal {} is damaged: {cause}", .path.display())]
    Malformed { path: PathBuf, cause: rusqlite::Error },
    #[error("the journal failed: {0}")]
    Database(#[from] rusqlite::Error),
    #[error("the journal failed: {0}")]
    Encoding(#[from] serde_json::Error),
    #[error(transparent)]
    Io(#[from] std::io::Error),
}

impl StoreError {
    fn unreadable(run: &str, seq: u64, cause: impl ToString) -> Self {
        Self::Unreadable { run: run.into(), seq, cause: cause.to_string() }
    }

    pub fn is_unreadable(&self) -> bool {
        matches!(self, Self::Unreadable { .. })
    }
}

impl From<&StoreError> for Problem {
    fn from(error: &StoreError) -> Self {
        match error {
            StoreError::Newer { .. } => {
                Self::new(ProblemKind::System, error).hint("it was written by a newer Laneway: upgrade")
            }
            StoreError::Unreadable { run, .. } => Self::new(ProblemKind::Repository, error).hint(format!(
                "its work is still on the branch {} and under refs/laneway/{run}; `laneway forget {run}` removes it",
                branch_of(run)
            )),
            StoreError::Malformed { path, .. } => Self::new(ProblemKind::Repository, error).hint(format!(
                "move it aside, with {0}-wal and {0}-shm if they exist, and Laneway starts a new one. The work of \
                 earlier runs stays on the branches laneway/* and under refs/laneway",
                path.file_name().unwrap_or_default().display()
            )),
            StoreError::Database(_) | StoreError::Encoding(_) | StoreError::Io(_) => {
                Self::new(ProblemKind::System, error)
            }
        }
    }
}

impl From<StoreError> for Problem {
    fn from(error: StoreError) -> Self {
        Self::from(&error)
    }
}

type Result<T> = std::result::Result<T, StoreError>;

pub struct Store {
    database: Connection,
    path: PathBuf,
}

/// Events to be added to one run.
pub struct Append<'a> {
    pub run: &'a str,
    /// The last `seq` that the writer knows of.
    pub after: u64,
    pub events: &'a [Event],
    /// The ids of the commands that these events carry out.
    pub commands: &'a [i64],
}

/// A run as its journal tells it.
pub struct Replay {
    pub state: State,
    pub seq: u64,
}

impl Store {
    /// Opens the journal, and first creates or migrates it if need be.
    pub fn create(common_dir: &Path) -> Result<Self> {
        let folder = dirs::journal(common_dir);
        dirs::create_private(&folder)?;
        let path = folder.join("journal.db");
        let database = naming_damage(&path, || {
            let mut database = Connection::open(&path)?;
            database.busy_timeout(Duration::from_secs(30))?;
            database.pragma_update(None, "synchronous", "FULL")?;
            // On macOS only this reaches the disk itself, and it takes every earlier sync along.
            database.pragma_update(None, "fullfsync", "ON")?;
            schema::prepare(&mut database, &path)?;
            Ok(database)
        })?;
        Ok(Self { database, path })
    }

    /// Has SQLite read the whole file, and fails if any of it is damaged.
    pub fn verify(&self) -> Result<()> {
        naming_damage(&self.path, || {
            let finding: String = self.database.query_row("PRAGMA quick_check(1)", [], |row| row.get(0))?;
            if finding == "ok" {
                return Ok(());
            }
            let code = rusqlite::ffi::Error::new(rusqlite::ffi::SQLITE_CORRUPT);
            Err(rusqlite::Error::SqliteFailure(code, Some(finding)).into())
        })
    }

    /// Returns `None` for a repository that has had no run.
    pub fn open(common_dir: &Path) -> Result<Option<Self>> {
        if !dirs::journal(common_dir).join("journal.db").exists() {
            return Ok(None);
        }
        Self::create(common_dir).map(Some)
    }

    /// Returns the ids of the runs, the latest first. Runs that only drafted a plan are left out.
    pub fn runs(&self) -> Result<Vec<String>> {
        naming_damage(&self.path, || {
            let mut query = self.database.prepare("SELECT id FROM runs WHERE kind != ? ORDER BY number DESC")?;
            let ids = query.query_map([kind_column(RunKind::Drafting)], |row| row.get(0))?;
            Ok(ids.collect::<rusqlite::Result<_>>()?)
        })
    }

    /// Returns the ids of all runs, with those that only drafted a plan.
    pub fn runs_and_drafts(&self) -> Result<Vec<String>> {
        naming_damage(&self.path, || {
            let mut query = self.database.prepare("SELECT id FROM runs")?;
            let ids = query.query_map([], |row| row.get(0))?;
            Ok(ids.collect::<rusqlite::Result<_>>()?)
        })
    }

    /// Returns 0 for a run that has no events.
    pub fn last_seq(&self, run: &str) -> Result<u64> {
        // A row with a damaged `seq` is reported when the events are read.
        let sql = "SELECT seq FROM events WHERE run = ? AND typeof(seq) = 'integer' ORDER BY seq DESC LIMIT 1";
        naming_damage(&self.path, || {
            let seq = self.database.prepare_cached(sql)?.query_row([run], |row| row.get::<_, i64>(0)).optional()?;
            Ok(seq.unwrap_or(0) as u64)
        })
    }

    /// Whether the command with this id has been carried out.
    pub fn has_command(&self, run: &str, id: i64) -> Result<bool> {
        let sql = "SELECT 1 FROM commands WHERE run = ? AND id = ?";
        naming_damage(&self.path, || Ok(self.database.prepare_cached(sql)?.exists(params![run, id])?))
    }

    /// Stores all of the events, of one run or of several, or none.
    pub fn append(&mut self, appends: &[Append]) -> Result<()> {
        naming_damage(&self.path, || {
            let transaction = self.database.transaction_with_behavior(TransactionBehavior::Immediate)?;
            for append in appends {
                insert(&transaction, append)?;
            }
            Ok(transaction.commit()?)
        })
    }

    pub fn replay(&self, run: &str) -> Result<Replay> {
        self.replay_with(run, |_, _| {})
    }

    /// Replays a run, and passes each event with its time to `observe`.
    pub fn replay_with(&self, run: &str, mut observe: impl FnMut(&str, &Event)) -> Result<Replay> {
        let mut replay: Option<Replay> = None;
        self.scan(run, 0, u32::MAX, |row| {
            let event = row.decode(run)?;
            observe(&row.ts, &event);
            match &mut replay {
                Some(replay) => {
                    replay.state.apply(&event);
                    replay.seq = row.seq;
                }
                None => replay = State::from_first(event).map(|state| Replay { state, seq: row.seq }),
            }
            Ok(())
        })?;
        replay.ok_or_else(|| StoreError::unreadable(run, 1, "it does not start the run"))
    }

    /// Returns events as clients see them.
    pub fn events(&self, run: &str, after: u64, limit: u32) -> Result<Vec<protocol::Event>> {
        let mut events = Vec::new();
        self.scan(run, after, limit, |row| {
            events.push(row.publish(run)?);
            Ok(())
        })?;
        Ok(events)
    }

    pub fn events_of(&self, run: &str, task: &str) -> Result<Vec<protocol::Event>> {
        let mut events = Vec::new();
        self.scan(run, 0, u32::MAX, |row| {
            if row.event.task.as_deref() == Some(task) {
                events.push(row.publish(run)?);
            }
            Ok(())
        })?;
        Ok(events)
    }

    fn scan(&self, run: &str, after: u64, limit: u32, mut each: impl FnMut(Row) -> Result<()>) -> Result<()> {
        let sql = "SELECT seq, ts, type, task, data FROM events WHERE run = ? AND seq > ? ORDER BY seq LIMIT ?";
        naming_damage(&self.path, || {
            let mut query = self.database.prepare_cached(sql)?;
            let mut rows = query.query(params![run, i64::try_from(after).unwrap_or(i64::MAX), limit])?;
            let mut last_seq = after;
            while let Some(columns) = rows.next()? {
                let row = Row::read(columns)
                    .map_err(|error| StoreError::unreadable(run, last_seq.saturating_add(1), error))?;
                last_seq = row.seq;
                each(row)?;
            }
            Ok(())
        })
    }
}

fn insert(database: &Connection, &Append { run, after, events, commands }: &Append) -> Result<()> {
    if after == 0 {
        let kind = match events.first() {
            Some(Event::Run(RunEvent::Started { spec, .. })) => spec.kind,
            _ => RunKind::Work,
        };
        database.execute("INSERT INTO runs (id, kind) VALUES (?, ?)", [run, kind_column(kind)])?;
    }
    let ts = format!("{:.3}", Timestamp::now());
    for (event, seq) in events.iter().zip(after as i64 + 1..) {
        let Encoded { kind, task, data } = Encoded::new(event)?;
        let mut insert = database.prepare_cached("INSERT INTO events VALUES (?, ?, ?, ?, ?, ?)")?;
        insert.execute(params![run, seq, ts, kind, task, data])?;
    }
    for id in commands {
        database.prepare_cached("INSERT INTO commands VALUES (?, ?)")?.execute(params![run, id])?;
    }
    Ok(())
}

/// Runs `work`, and names the journal's file in the error if SQLite finds that file damaged.
fn naming_damage<T>(path: &Path, work: impl FnOnce() -> Result<T>) -> Result<T> {
    work().map_err(|error| match error {
        StoreError::Database(cause)
            if matches!(cause.sqlite_error_code(), Some(ErrorCode::DatabaseCorrupt | ErrorCode::NotADatabase)) =>
        {
            StoreError::Malformed { path: path.into(), cause }
        }
        other => other,
    })
}

/// Returns how the table `runs` spells a kind.
fn kind_column(kind: RunKind) -> &'static str {
    match kind {
        RunKind::Work => "work",
        RunKind::Drafting => "drafting",
    }
}
