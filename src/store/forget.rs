//! Removes a run from the journal, and keeps the one thing that later runs need of it.

use rusqlite::{TransactionBehavior, params};

use super::{Result, Store, naming_damage};

/// A task that a run has integrated, of a format that has no done mark to write.
#[derive(Clone, Debug, PartialEq)]
pub struct DoneTask {
    /// The path of the task's source.
    pub path: String,
    pub id: String,
    pub goal: Option<String>,
    /// Whether the task is part of one that was integrated, whose own mark then speaks for it.
    pub is_part: bool,
}

impl Store {
    pub fn forget(&mut self, run: &str, done_tasks: &[DoneTask]) -> Result<()> {
        naming_damage(&self.path, || {
            let transaction = self.database.transaction_with_behavior(TransactionBehavior::Immediate)?;
            for DoneTask { path, id, goal, is_part } in done_tasks {
                transaction.execute("INSERT INTO done_tasks VALUES (?, ?, ?, ?)", params![path, id, goal, is_part])?;
            }
            for table in ["events", "summaries", "commands"] {
                transaction.execute(&format!("DELETE FROM {table} WHERE run = ?"), [run])?;
            }
            transaction.execute("DELETE FROM runs WHERE id = ?", [run])?;
            Ok(transaction.commit()?)
        })
    }

    /// Returns the done tasks of the runs that were forgotten.
    pub fn done_tasks(&self) -> Result<Vec<DoneTask>> {
        naming_damage(&self.path, || {
            let mut query = self.database.prepare("SELECT path, id, goal, is_part FROM done_tasks")?;
            let tasks = query.query_map([], |row| {
                Ok(DoneTask { path: row.get(0)?, id: row.get(1)?, goal: row.get(2)?, is_part: row.get(3)? })
            })?;
            Ok(tasks.collect::<rusqlite::Result<_>>()?)
        })
    }
}
