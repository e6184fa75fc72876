//! Merges commits without a working tree.

use std::os::unix::ffi::OsStrExt;

use super::{Repo, Result, TreeId, paths};

pub struct Merge {
    /// The merged tree, with conflict markers in place.
    pub tree: TreeId,
    pub conflicts: Vec<String>,
    stages: Vec<Stage>,
}

/// One version of a conflicted file: the common ancestor's, ours or theirs.
struct Stage {
    /// The file's mode, its blob and the number of the stage, with spaces between them.
    description: String,
    path: Vec<u8>,
}

impl Merge {
    /// Returns the input with which `git update-index -z --index-info` leaves each of the conflicts unmerged.
    pub fn unmerged_entries(&self) -> Vec<u8> {
        let mut removals = Vec::new();
        let mut additions = Vec::new();
        for stage in &self.stages {
            if self.conflicts.iter().any(|path| *path == String::from_utf8_lossy(&stage.path)) {
                // A mode of 0 removes the merged entry, which cannot stand beside the stages.
                let removal = format!("0 {}", "0".repeat(self.tree.len()));
                removals.extend([removal.as_bytes(), b"\t", &stage.path, b"\0"].concat());
                additions.extend([stage.description.as_bytes(), b"\t", &stage.path, b"\0"].concat());
            }
        }
        [removals, additions].concat()
    }
}

impl Stage {
    fn parse(entry: &[u8]) -> Option<Self> {
        let tab = entry.iter().position(|&byte| byte == b'\t')?;
        Some(Self { description: String::from_utf8_lossy(&entry[..tab]).into_owned(), path: entry[tab + 1..].to_vec() })
    }
}

impl Repo {
    /// Applies the change from `base` to `tree` on top of `onto`, whatever the history between them.
    pub fn apply_change(&self, base: &str, tree: &str, onto: &str) -> Result<Merge> {
        if self.tree_of(base)? == self.tree_of(onto)? {
            return Ok(Merge { tree: self.tree_of(tree)?, conflicts: Vec::new(), stages: Vec::new() });
        }
        // Two children of `base` have it as their merge base. `--merge-base` would need git 2.40.
        let ours = self.commit_internal(onto, &[base], "tip")?;
        let theirs = self.commit_internal(tree, &[base], "task")?;
        self.merge(&ours, &theirs)
    }

    pub fn merge(&self, ours: &str, theirs: &str) -> Result<Merge> {
        let command = self.git(&["merge-tree", "--write-tree", "-z", "--no-messages", ours, theirs]);
        // Detecting directory renames gives conflicts that no file shows, so misplaced files are left to the checks.
        let (status, output) = command.config("merge.directoryRenames=false").run_allowing(&[1])?;
        let mut fields = paths(&output).into_iter();
        let tree = fields.next().map(|field| field.to_string_lossy().into_owned());
        let stages: Vec<Stage> = fields.filter_map(|field| Stage::parse(field.as_os_str().as_bytes())).collect();
        let mut conflicts: Vec<String> =
            stages.iter().map(|stage| String::from_utf8_lossy(&stage.path).into_owned()).collect();
        conflicts.dedup();
        match tree {
            Some(tree) if status == 0 || !conflicts.is_empty() => Ok(Merge { tree, conflicts, stages }),
            _ => Err(super::GitError::Command {
                command: "merge-tree".into(),
                cause: format!("cannot merge {theirs} into {ours}"),
            }),
        }
    }
}
