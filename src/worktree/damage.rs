//! Finds the side files that are empty or broken.

use std::io;
use std::path::{Path, PathBuf};

use serde::de::{DeserializeOwned, IgnoredAny};

use super::Pool;
use super::record::Record;
use crate::dirs::{self, SideFile};

impl Pool {
    /// Returns the repository's damaged side files, and changes nothing. Each is rebuilt or set aside when it is next
    /// needed, so none stops a run.
    pub fn damaged_side_files(&self) -> io::Result<Vec<PathBuf>> {
        let mut damaged = Vec::new();
        for worktree in self.worktrees()? {
            let file = Record::file_of(&worktree);
            if is_damaged::<Record>(&file) {
                damaged.push(file);
            }
        }
        let journal = dirs::journal(self.repo.common_dir());
        for entry in walkdir::WalkDir::new(&journal).sort_by_file_name().into_iter().flatten() {
            let path = entry.path();
            // Other folders hold files that checks and planners wrote.
            let is_side_file = path.parent() == Some(journal.as_path())
                || path.ancestors().nth(2).is_some_and(|folder| folder.ends_with("tasks"));
            let is_json = path.extension().is_some_and(|extension| extension == "json");
            if is_side_file && is_json && entry.file_type().is_file() && is_damaged::<IgnoredAny>(path) {
                damaged.push(path.to_owned());
            }
        }
        Ok(damaged)
    }
}

fn is_damaged<T: DeserializeOwned>(file: &Path) -> bool {
    matches!(dirs::read_json::<T>(file), Ok(SideFile::Damaged) | Err(_))
}
