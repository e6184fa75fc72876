//! The journal's tables, and the migrations from each format to the next.
//!
//! A runner of an earlier release may be appending while the journal is migrated. Its inserts must go on working, so
//! `events` keeps its columns and a new column of `runs` has a default.

use std::os::unix::fs::PermissionsExt;
use std::path::Path;

use rusqlite::{Connection, TransactionBehavior, params};
use serde_json::Value;

use super::{Result, StoreError};
use crate::dirs;

/// The format that this program writes. SQLite keeps it as the database's `user_version`.
pub const FORMAT: u32 = 2;

pub const FORMAT_1_TABLES: &str = "
    CREATE TABLE runs (number INTEGER PRIMARY KEY, id TEXT NOT NULL UNIQUE);
    CREATE TABLE events (
        run TEXT NOT NULL, seq INTEGER NOT NULL, ts TEXT NOT NULL, type TEXT NOT NULL, task TEXT, data TEXT NOT NULL,
        PRIMARY KEY (run, seq)
    );";

/// Brings an empty or older journal to the present format, and refuses a newer one.
pub fn prepare(database: &mut Connection, path: &Path) -> Result<()> {
    if format_of(database)? < FORMAT {
        // Processes take turns here, because turning WAL on does not wait for a busy database.
        let _lock = dirs::lock(&path.with_file_name("schema.lock"))?;
        if format_of(database)? == 0 {
            // SQLite gives its other files the mode of this one.
            fs_err::set_permissions(path, PermissionsExt::from_mode(0o600))?;
            database.pragma_update(None, "journal_mode", "WAL")?;
        }
        migrate(database)?;
    }
    let found = format_of(database)?;
    if found > FORMAT {
        return Err(StoreError::Newer { path: path.into(), found });
    }
    Ok(())
}

fn format_of(database: &Connection) -> rusqlite::Result<u32> {
    database.pragma_query_value(None, "user_version", |row| row.get(0))
}

/// A new journal goes through every migration too, so that it cannot differ from a migrated one.
fn migrate(database: &mut Connection) -> Result<()> {
    let transaction = database.transaction_with_behavior(TransactionBehavior::Immediate)?;
    let found = format_of(&transaction)?;
    if found >= FORMAT {
        return Ok(());
    }
    if found < 1 {
        transaction.execute_batch(FORMAT_1_TABLES)?;
    }
    if found < 2 {
        migrate_to_format_2(&transaction)?;
    }
    transaction.pragma_update(None, "user_version", FORMAT)?;
    Ok(transaction.commit()?)
}

/// Format 1 told drafting runs and the user's own work by prefixes of their names. Format 2 has members for both.
///
/// It also has the tables `summaries`, `commands` for the ids of the commands that were applied, and `done_tasks` for
/// what forgotten runs had integrated.
fn migrate_to_format_2(database: &Connection) -> Result<()> {
    database.execute_batch(
        "ALTER TABLE runs ADD COLUMN kind TEXT NOT NULL DEFAULT 'work';
        UPDATE runs SET kind = 'drafting' WHERE instr(id, 'plan-') = 1;
        CREATE TABLE summaries (run TEXT PRIMARY KEY, seq INTEGER NOT NULL, data TEXT NOT NULL);
        CREATE TABLE commands (run TEXT NOT NULL, id INTEGER NOT NULL, PRIMARY KEY (run, id));
        CREATE TABLE done_tasks (path TEXT NOT NULL, id TEXT NOT NULL, goal TEXT, is_part INTEGER NOT NULL);",
    )?;
    edit_events(database, "type = 'run.started' AND instr(run, 'plan-') = 1", mark_as_drafting)?;
    edit_events(database, "instr(data, '/by-hand-') > 0", mark_work_by_user)
}

fn mark_as_drafting(data: &mut Value) {
    if let Some(Value::Object(spec)) = data.get_mut("pinned") {
        spec.insert("kind".into(), "drafting".into());
    }
}

/// Every event that holds work has it in the member `work`.
fn mark_work_by_user(data: &mut Value) {
    let Some(Value::Object(work)) = data.get_mut("work") else { return };
    let reference = work.get("ref").and_then(Value::as_str).unwrap_or_default();
    let last_part = reference.rsplit('/').next().unwrap_or_default();
    if last_part.starts_with("by-hand-") {
        work.insert("author".into(), "user".into());
    }
}

/// Edits the data of the events that meet an SQL condition. A damaged row stays as it is, and stops only its own run.
fn edit_events(database: &Connection, condition: &str, edit: fn(&mut Value)) -> Result<()> {
    let mut edited: Vec<(i64, String)> = Vec::new();
    let mut query = database.prepare(&format!("SELECT rowid, data FROM events WHERE {condition}"))?;
    let mut rows = query.query([])?;
    while let Some(row) = rows.next()? {
        let Ok(text) = row.get::<_, String>(1) else { continue };
        let Ok(mut data) = serde_json::from_str::<Value>(&text) else { continue };
        edit(&mut data);
        edited.push((row.get(0)?, data.to_string()));
    }
    for (rowid, data) in edited {
        database.execute("UPDATE events SET data = ? WHERE rowid = ?", params![data, rowid])?;
    }
    Ok(())
}
