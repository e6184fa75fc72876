//! Keeps the short learnings that the agents of landed tasks reported, for the repository's later prompts.

use std::io;
use std::path::{Path, PathBuf};

use crate::dirs;
use crate::model::Learning;
use crate::text::{abridge, one_line};

/// Past this number, the oldest learnings are dropped.
const MAX_LEARNINGS: usize = 40;
const MAX_BYTES: usize = 300;

pub struct Memory {
    path: PathBuf,
}

impl Memory {
    pub fn of(common_dir: &Path) -> Self {
        Self { path: dirs::journal(common_dir).join("learnings.json") }
    }

    /// Returns the learnings, the oldest first. A damaged file holds none.
    pub fn list(&self) -> io::Result<Vec<Learning>> {
        Ok(dirs::read_json(&self.path)?.intact().unwrap_or_default())
    }

    /// Adds learnings, each given as a task id and a text. A learning replaces an earlier one that differs only in case
    /// or punctuation.
    pub fn add(&self, learnings: &[(String, String)]) -> io::Result<()> {
        if learnings.is_empty() {
            return Ok(());
        }
        self.update(|stored| {
            for (task, text) in learnings {
                let text = one_line(&abridge(text, MAX_BYTES));
                let letters: String = text.to_lowercase().chars().filter(|c| c.is_alphanumeric()).collect();
                let id = dirs::digest([letters.as_bytes()])[..8].to_owned();
                stored.retain(|earlier| earlier.id != id);
                stored.push(Learning { id, text, task: task.clone() });
            }
            stored.drain(..stored.len().saturating_sub(MAX_LEARNINGS));
        })
    }

    /// Changes the stored learnings under a lock, since several runs may do so at once.
    pub fn update(&self, change: impl FnOnce(&mut Vec<Learning>)) -> io::Result<()> {
        let _lock = dirs::lock(&self.path.with_extension("lock"))?;
        let mut stored: Vec<Learning> = dirs::load_json(&self.path)?.unwrap_or_default();
        change(&mut stored);
        dirs::save_json(&self.path, &stored)
    }
}
