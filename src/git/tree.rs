//! Reads and edits trees, with no working tree involved. A commit's id serves wherever a tree's is taken.

use std::path::Path;

use git2::build::TreeUpdateBuilder;
use git2::{FileMode, ObjectType};

use super::{Repo, Result, TreeId, if_found, tree};

pub enum Edit<'a> {
    Write(&'a str, &'a [u8]),
    /// Copies a path from another tree, or removes the path if that tree lacks it.
    Restore {
        path: &'a str,
        from: &'a str,
    },
}

impl Repo {
    pub fn tree_of(&self, commit: &str) -> Result<TreeId> {
        self.with_fetching(|repo| Ok(tree(repo, commit)?.id().to_string()))
    }

    pub fn empty_tree(&self) -> Result<TreeId> {
        self.with(|repo| Ok(repo.treebuilder(None)?.write()?.to_string()))
    }

    pub fn has_path(&self, tree_id: &str, path: &Path) -> Result<bool> {
        self.with_fetching(|repo| Ok(if_found(tree(repo, tree_id)?.get_path(path))?.is_some()))
    }

    /// Returns `None` if the path is missing, or is a folder or a link.
    pub fn read_file(&self, tree_id: &str, path: &str) -> Result<Option<Vec<u8>>> {
        self.with_fetching(|repo| {
            let Some(entry) = if_found(tree(repo, tree_id)?.get_path(path.as_ref()))? else { return Ok(None) };
            if !matches!(mode(&entry), FileMode::Blob | FileMode::BlobExecutable) {
                return Ok(None);
            }
            let blob = repo.find_blob(entry.id())?;
            Ok(Some(blob.content().to_vec()))
        })
    }

    pub fn read_blob(&self, id: &str) -> Result<Vec<u8>> {
        self.with_fetching(|repo| Ok(repo.find_blob(super::oid(repo, id)?)?.content().to_vec()))
    }

    #[cfg_attr(not(feature = "cluster"), allow(dead_code))]
    pub fn write_blob(&self, bytes: &[u8]) -> Result<String> {
        self.with(|repo| Ok(repo.blob(bytes)?.to_string()))
    }

    pub fn contains_text(&self, tree_id: &str, text: &str) -> Result<bool> {
        // The text may be a secret, so it goes on stdin, where `ps` does not show it.
        let grep =
            self.git(&["grep", "--quiet", "--fixed-strings", "-f", "-", tree_id]).map(|process| process.stdin(text));
        let (status, _) = grep.run_allowing(&[1])?;
        Ok(status == 0)
    }

    /// Returns each name in a folder, and whether that entry is itself a folder.
    pub fn read_folder(&self, tree_id: &str, path: &str) -> Result<Vec<(String, bool)>> {
        self.with_fetching(|repo| {
            let root = tree(repo, tree_id)?;
            let folder = if path.is_empty() { root } else { repo.find_tree(root.get_path(path.as_ref())?.id())? };
            let describe = |entry: git2::TreeEntry| {
                (String::from_utf8_lossy(entry.name_bytes()).into_owned(), entry.kind() == Some(ObjectType::Tree))
            };
            Ok(folder.iter().map(describe).collect())
        })
    }

    pub fn edit_tree<'a>(&self, tree_id: &str, edits: impl IntoIterator<Item = Edit<'a>>) -> Result<TreeId> {
        let edits: Vec<Edit> = edits.into_iter().collect();
        self.with_fetching(|repo| {
            let before = tree(repo, tree_id)?;
            let mut update = TreeUpdateBuilder::new();
            for edit in &edits {
                match *edit {
                    Edit::Write(path, bytes) => {
                        let existing = if_found(before.get_path(path.as_ref()))?;
                        let kept_mode = existing.map_or(FileMode::Blob, |entry| mode(&entry));
                        update.upsert(path, repo.blob(bytes)?, kept_mode)?;
                    }
                    Edit::Restore { path, from } => {
                        let original = if_found(tree(repo, from)?.get_path(path.as_ref()))?;
                        if let Some(entry) = original {
                            // libgit2 adds only objects that are present, so a partial clone must fetch this one.
                            if mode(&entry) != FileMode::Commit {
                                repo.find_object(entry.id(), None)?;
                            }
                            update.upsert(path, entry.id(), mode(&entry))?;
                        } else if if_found(before.get_path(path.as_ref()))?.is_some() {
                            update.remove(path)?;
                        }
                    }
                }
            }
            Ok(update.create_updated(repo, &before)?.to_string())
        })
    }
}

fn mode(entry: &git2::TreeEntry) -> FileMode {
    let modes = [FileMode::Tree, FileMode::BlobExecutable, FileMode::Link, FileMode::Commit];
    modes.into_iter().find(|&mode| i32::from(mode) == entry.filemode()).unwrap_or(FileMode::Blob)
}
