//! Compares two trees.

use git2::{Delta, Diff, DiffFindOptions, DiffFormat, DiffOptions, Repository};

use super::{Repo, Result, tree};

/// A larger file is shown as binary, and never loaded.
const MAX_TEXT_BYTES: i64 = 8 << 20;

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum FileChange {
    Added,
    Modified,
    Deleted,
}

#[derive(Default)]
pub struct Patch {
    pub bytes: Vec<u8>,
    pub truncated: bool,
}

impl Patch {
    pub fn text(&self) -> String {
        String::from_utf8_lossy(&self.bytes).into_owned()
    }
}

/// What a patch holds of a binary file.
#[derive(Clone, Copy, PartialEq)]
pub enum Binaries {
    Named,
    Whole,
}

impl Repo {
    pub fn changes(&self, from: &str, to: &str) -> Result<Vec<(String, FileChange)>> {
        self.with_fetching(|repo| {
            let describe = |delta: git2::DiffDelta| {
                let change = match delta.status() {
                    Delta::Added => FileChange::Added,
                    Delta::Deleted => FileChange::Deleted,
                    _ => FileChange::Modified,
                };
                (String::from_utf8_lossy(delta.new_file().path_bytes().unwrap_or_default()).into_owned(), change)
            };
            Ok(diff(repo, from, to, Binaries::Named)?.deltas().map(describe).collect())
        })
    }

    /// Returns the old and the new path of each file that git sees as renamed.
    pub fn renames(&self, from: &str, to: &str) -> Result<Vec<(String, String)>> {
        self.with(|repo| {
            let mut changes = diff(repo, from, to, Binaries::Named)?;
            changes.find_similar(Some(DiffFindOptions::new().renames(true)))?;
            let path =
                |file: git2::DiffFile| String::from_utf8_lossy(file.path_bytes().unwrap_or_default()).into_owned();
            let renamed = changes.deltas().filter(|delta| delta.status() == Delta::Renamed);
            Ok(renamed.map(|delta| (path(delta.old_file()), path(delta.new_file()))).collect())
        })
    }

    /// Returns a unified diff, cut off at `limit` bytes.
    pub fn patch(&self, from: &str, to: &str, binaries: Binaries, limit: usize) -> Result<Patch> {
        self.with_fetching(|repo| {
            let mut bytes = Vec::new();
            let printed = diff(repo, from, to, binaries)?.print(DiffFormat::Patch, |_, _, line| {
                if matches!(line.origin(), '+' | '-' | ' ') {
                    bytes.push(line.origin() as u8);
                }
                bytes.extend(line.content());
                bytes.len() <= limit
            });
            let truncated = bytes.len() > limit;
            // Stopping at the limit makes `print` fail, which is no real error.
            if !truncated {
                printed?;
            }
            bytes.truncate(limit);
            Ok(Patch { bytes, truncated })
        })
    }

    /// Lists the changed files, with the number of lines added and removed.
    pub fn diff_summary(&self, from: &str, to: &str) -> Result<String> {
        self.with_fetching(|repo| {
            let stats = diff(repo, from, to, Binaries::Named)?.stats()?;
            let summary = stats.to_buf(git2::DiffStatsFormat::NUMBER | git2::DiffStatsFormat::SHORT, 100)?;
            Ok(String::from_utf8_lossy(&summary).into_owned())
        })
    }
}

fn diff<'r>(repo: &'r Repository, from: &str, to: &str, binaries: Binaries) -> Result<Diff<'r>> {
    let mut options = DiffOptions::new();
    options.max_size(MAX_TEXT_BYTES).include_typechange(true).show_binary(binaries == Binaries::Whole);
    Ok(repo.diff_tree_to_tree(Some(&tree(repo, from)?), Some(&tree(repo, to)?), Some(&mut options))?)
}
