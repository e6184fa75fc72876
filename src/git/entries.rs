//! Lists the entries that differ between two trees, with their exact names and kinds.

use std::path::{Path, PathBuf};

use git2::{DiffOptions, FileMode};

use super::{Repo, Result, if_found, oid, paths, tree};

#[derive(Clone, Copy, PartialEq)]
pub enum EntryKind {
    File,
    Link,
    Submodule,
}

#[derive(Clone, PartialEq)]
pub struct Entry {
    pub kind: EntryKind,
    /// The id of the blob, or of a submodule's commit.
    pub id: String,
}

pub struct ChangedEntry {
    pub path: PathBuf,
    pub before: Option<Entry>,
    pub after: Option<Entry>,
}

impl ChangedEntry {
    /// Returns the path as [`Repo::changes`] spells it.
    pub fn name(&self) -> String {
        self.path.to_string_lossy().into_owned()
    }
}

impl Repo {
    pub fn changed_entries(&self, from: &str, to: &str) -> Result<Vec<ChangedEntry>> {
        self.with(|repo| {
            let mut options = DiffOptions::new();
            options.include_typechange(true);
            let diff = repo.diff_tree_to_tree(Some(&tree(repo, from)?), Some(&tree(repo, to)?), Some(&mut options))?;
            let describe = |delta: git2::DiffDelta| ChangedEntry {
                path: delta.new_file().path().map(Path::to_path_buf).unwrap_or_default(),
                before: entry_of(&delta.old_file()),
                after: entry_of(&delta.new_file()),
            };
            Ok(diff.deltas().map(describe).collect())
        })
    }

    /// Returns a blob's size without loading it, or `None` if a partial clone lacks the blob.
    pub fn blob_size(&self, id: &str) -> Result<Option<usize>> {
        self.with(|repo| Ok(if_found(repo.odb()?.read_header(oid(repo, id)?))?.map(|(size, _)| size)))
    }

    /// Returns where a link leads, or `None` if the path is no link.
    pub fn link_target(&self, tree_id: &str, path: &Path) -> Result<Option<PathBuf>> {
        self.with(|repo| {
            let Some(entry) = if_found(tree(repo, tree_id)?.get_path(path))? else { return Ok(None) };
            if entry.filemode() != i32::from(FileMode::Link) {
                return Ok(None);
            }
            let blob = if_found(repo.find_blob(entry.id()))?;
            Ok(blob.and_then(|blob| paths(blob.content()).into_iter().next()))
        })
    }

    /// Returns every folder of a tree, at any depth.
    pub fn folders_in(&self, tree_id: &str) -> Result<Vec<PathBuf>> {
        Ok(paths(&self.git(&["ls-tree", "-r", "-d", "-z", "--name-only", tree_id]).run()?))
    }
}

fn entry_of(file: &git2::DiffFile) -> Option<Entry> {
    if !file.exists() {
        return None;
    }
    let kind = match file.mode() {
        FileMode::Link => EntryKind::Link,
        FileMode::Commit => EntryKind::Submodule,
        _ => EntryKind::File,
    };
    Some(Entry { kind, id: file.id().to_string() })
}
