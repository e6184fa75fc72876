//! The journal: every event of every run of one repository, in SQLite.

mod encoding;

use std::path::{Path, PathBuf};
use std::time::Duration;

use jiff::Timestamp;
use rusqlite::{Connection, OptionalExtension, TransactionBehavior, params};

use crate::dirs;
use crate::engine::{Event, State};
use crate::model::{Problem, ProblemKind, RunSpec};
use crate::protocol::{self};
use encoding::Row;

const SCHEMA_VERSION: u32 = 1;
const SCHEMA: &str = "
    CREATE TABLE runs (number INTEGER PRIMARY KEY, id TEXT NOT NULL UNIQUE);
    CREATE TABLE events (
        run TEXT NOT NULL, seq INTEGER NOT NULL, ts TEXT NOT NULL, type TEXT NOT NULL, task TEXT, data TEXT NOT NULL,
        PRIMARY KEY (run, seq)
    );";

#[derive(Debug, thiserror::Error)]
pub enum StoreError {
    #[error("the journal {} has format {found}, and this Laneway knows only up to {SCHEMA_VERSION}", .path.display())]
    Newer { path: PathBuf, found: u32 },
    #[error("event {seq} of run {run} cannot be read: {cause}")]
    Unreadable { run: String, seq: u64, cause: String },
    #[error("the journal failed: {0}")]
    Database(#[from] rusqlite::Error),
    #[error("the journal failed: {0}")]
    Encoding(#[from] serde_json::Error),
    #[error(transparent)]
    Io(#[from] std::io::Error),
}

impl From<&StoreError> for Problem {
    fn from(error: &StoreError) -> Self {
        let hint =
            matches!(error, StoreError::Newer { .. }).then(|| "it was written by a newer Laneway: upgrade".into());
        Self { hint, ..Self::new(ProblemKind::System, error) }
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
}

/// A run as its journal tells it.
pub struct Replay {
    pub state: State,
    pub seq: u64,
}

impl Store {
    pub fn create(common_dir: &Path) -> Result<Self> {
        let folder = dirs::journal(common_dir);
        dirs::create_private(&folder)?;
        let path = folder.join("journal.db");
        let database = Connection::open(&path)?;
        database.busy_timeout(Duration::from_secs(30))?;
        database.pragma_update(None, "synchronous", "FULL")?;
        let version = || database.pragma_query_value(None, "user_version", |row| row.get::<_, u32>(0));
        if version()? == 0 {
            // Turning WAL on does not wait for a busy database.
            let _turn = dirs::lock(&folder.join("schema.lock"))?;
            if version()? == 0 {
                // SQLite gives its other files the mode of this one.
                fs_err::set_permissions(&path, std::os::unix::fs::PermissionsExt::from_mode(0o600))?;
                database.pragma_update(None, "journal_mode", "WAL")?;
                database.execute_batch(&format!("BEGIN; {SCHEMA} PRAGMA user_version = {SCHEMA_VERSION}; COMMIT;"))?;
            }
        }
        match version()? {
            found if found > SCHEMA_VERSION => Err(StoreError::Newer { path, found }),
            _ => Ok(Self { database }),
        }
    }

    /// Nothing for a repository that has had no run.
    pub fn open(common_dir: &Path) -> Result<Option<Self>> {
        dirs::journal(common_dir).join("journal.db").exists().then(|| Self::create(common_dir)).transpose()
    }

    /// The latest comes first. Those that only drafted a plan are left out.
    pub fn runs(&self) -> Result<Vec<String>> {
        let mut query = self.database.prepare("SELECT id FROM runs WHERE instr(id, ?) != 1 ORDER BY number DESC")?;
        Ok(query.query_map([RunSpec::DRAFTING], |row| row.get(0))?.collect::<rusqlite::Result<_>>()?)
    }

    pub fn last_seq(&self, run: &str) -> Result<u64> {
        let mut query =
            self.database.prepare_cached("SELECT seq FROM events WHERE run = ? ORDER BY seq DESC LIMIT 1")?;
        Ok(query.query_row([run], |row| row.get::<_, i64>(0)).optional()?.unwrap_or(0) as u64)
    }

    /// Whether the last that happened was to complete the run and integrate it, in either order. It takes no replay.
    pub fn is_closed(&self, run: &str) -> Result<bool> {
        let last = self.events(run, self.last_seq(run)?.saturating_sub(2), 2)?;
        Ok(last.iter().any(|event| event.kind == "run.integrated")
            && last.iter().any(|event| event.kind == "run.finished" && event.data["state"] == "completed"))
    }

    /// Stores all of the events or none. `after` is the last `seq` that the writer knows of.
    pub fn append(&mut self, run: &str, after: u64, events: &[Event]) -> Result<()> {
        let transaction = self.database.transaction_with_behavior(TransactionBehavior::Immediate)?;
        if after == 0 {
            transaction.execute("INSERT INTO runs (id) VALUES (?)", [run])?;
        }
        let ts = format!("{:.3}", Timestamp::now());
        for (event, seq) in events.iter().zip(after as i64 + 1..) {
            let (kind, task, data) = encoding::encode(event)?;
            let mut insert = transaction.prepare_cached("INSERT INTO events VALUES (?, ?, ?, ?, ?, ?)")?;
            insert.execute(params![run, seq, ts, kind, task, data])?;
        }
        Ok(transaction.commit()?)
    }

    pub fn replay(&self, run: &str) -> Result<Replay> {
        self.replay_with(run, |_, _| {})
    }

    /// `witness` is shown each event, with its time.
    pub fn replay_with(&self, run: &str, mut witness: impl FnMut(&str, &Event)) -> Result<Replay> {
        let mut replay: Option<Replay> = None;
        self.scan(run, 0, u32::MAX, |row| {
            let event = row.decode(run)?;
            witness(&row.ts, &event);
            match &mut replay {
                Some(replay) => {
                    replay.state.apply(&event);
                    replay.seq = row.seq;
                }
                None => replay = State::from_first(event).map(|state| Replay { state, seq: row.seq }),
            }
            Ok(())
        })?;
        replay.ok_or_else(|| StoreError::Unreadable {
            run: run.into(),
            seq: 1,
            cause: "it does not start the run".into(),
        })
    }

    /// Events as clients see them.
    pub fn events(&self, run: &str, after: u64, limit: u32) -> Result<Vec<protocol::Event>> {
        let mut events = Vec::new();
        self.scan(run, after, limit, |row| row.publish(run).map(|event| events.push(event)))?;
        Ok(events)
    }

    pub fn events_of(&self, run: &str, task: &str) -> Result<Vec<protocol::Event>> {
        let mut events = Vec::new();
        self.scan(run, 0, u32::MAX, |row| {
            events.extend((row.task.as_deref() == Some(task)).then(|| row.publish(run)).transpose()?);
            Ok(())
        })?;
        Ok(events)
    }

    fn scan(&self, run: &str, after: u64, limit: u32, mut each: impl FnMut(Row) -> Result<()>) -> Result<()> {
        let sql = "SELECT seq, ts, type, task, data FROM events WHERE run = ? AND seq > ? ORDER BY seq LIMIT ?";
        let mut query = self.database.prepare_cached(sql)?;
        let mut rows = query.query(params![run, i64::try_from(after).unwrap_or(i64::MAX), limit])?;
        while let Some(row) = rows.next()? {
            each(Row {
                seq: row.get::<_, i64>(0)? as u64,
                ts: row.get(1)?,
                kind: row.get(2)?,
                task: row.get(3)?,
                data: row.get(4)?,
            })?;
        }
        Ok(())
    }
}
