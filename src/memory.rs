//! Keeps the short learnings that agents reported, for the repository's later prompts.

use std::io;
use std::path::{Path, PathBuf};

use crate::dirs;
use crate::model::Learning;
use crate::text::{abridge, one_line};

/// Past this number, the oldest learnings are dropped.
const MAX_LEARNINGS: usize = 400;
const MAX_BYTES: usize = 300;
const MAX_PATHS: usize = 10;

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

    /// Adds what one attempt at `task` reported, whatever becomes of its work. `paths` says what the attempt was about.
    pub fn add_from_attempt(&self, task: &str, texts: &[String], paths: &[String]) -> io::Result<()> {
        let paths: Vec<String> = paths.iter().take(MAX_PATHS).cloned().collect();
        let learning = |text: &String| Learning { paths: paths.clone(), unlanded: true, ..new_learning(task, text) };
        self.add(texts.iter().map(learning).collect())
    }

    /// Records that the tasks which reported these learnings have landed. Each is given as a task id and a text.
    pub fn add_from_landing(&self, learnings: &[(String, String)]) -> io::Result<()> {
        self.add(learnings.iter().map(|(task, text)| new_learning(task, text)).collect())
    }

    /// A learning replaces an earlier one that differs only in case or punctuation.
    fn add(&self, learnings: Vec<Learning>) -> io::Result<()> {
        if learnings.is_empty() {
            return Ok(());
        }
        self.update(|stored| {
            for mut learning in learnings {
                if let Some(position) = stored.iter().position(|earlier| earlier.id == learning.id) {
                    let earlier = stored.remove(position);
                    learning.unlanded = learning.unlanded && earlier.unlanded;
                    if learning.paths.is_empty() {
                        learning.paths = earlier.paths;
                    }
                }
                stored.push(learning);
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

fn new_learning(task: &str, text: &str) -> Learning {
    let text = one_line(&abridge(text, MAX_BYTES));
    let letters: String = text.to_lowercase().chars().filter(|c| c.is_alphanumeric()).collect();
    let id = dirs::digest([letters.as_bytes()])[..8].to_owned();
    Learning { id, text, task: task.to_owned(), paths: Vec::new(), unlanded: false }
}

#[test]
fn past_the_limit_the_oldest_learnings_are_dropped() {
    let folder = tempfile::tempdir().unwrap();
    dirs::create_private(&dirs::journal(folder.path())).unwrap();
    let memory = Memory::of(folder.path());
    let texts: Vec<String> = (0..=MAX_LEARNINGS).map(|number| format!("Note {number}")).collect();
    memory.add_from_attempt("a", &texts, &[]).unwrap();
    let kept = memory.list().unwrap();
    assert_eq!((kept.len(), kept[0].text.as_str()), (MAX_LEARNINGS, "Note 1"));
}
