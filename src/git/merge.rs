//! Merges commits without a working tree.

use super::{Repo, Result, TreeId, paths};

pub struct Merge {
    /// The merged tree, with conflict markers in place.
    pub tree: TreeId,
    pub conflicts: Vec<String>,
}

impl Repo {
    /// Applies the change from `base` to `tree` on top of `onto`, whatever the history between them.
    pub fn apply_change(&self, base: &str, tree: &str, onto: &str) -> Result<Merge> {
        if self.tree_of(base)? == self.tree_of(onto)? {
            return Ok(Merge { tree: self.tree_of(tree)?, conflicts: Vec::new() });
        }
        // Two children of `base` have it as their merge base. `--merge-base` would need git 2.40.
        let ours = self.commit_internal(onto, &[base], "tip")?;
        let theirs = self.commit_internal(tree, &[base], "task")?;
        self.merge(&ours, &theirs)
    }

    pub fn merge(&self, ours: &str, theirs: &str) -> Result<Merge> {
        let command = self.git(&["merge-tree", "--write-tree", "-z", "--name-only", "--no-messages", ours, theirs]);
        // Detecting directory renames gives conflicts that no file shows, so misplaced files are left to the checks.
        let (status, output) = command.config("merge.directoryRenames=false").run_allowing(&[1])?;
        let mut fields = paths(&output).into_iter().map(|field| field.to_string_lossy().into_owned());
        let tree = fields.next();
        let conflicts: Vec<String> = fields.collect();
        match tree {
            Some(tree) if status == 0 || !conflicts.is_empty() => Ok(Merge { tree, conflicts }),
            _ => Err(super::GitError::Command {
                command: "merge-tree".into(),
                cause: format!("cannot merge {theirs} into {ours}"),
            }),
        }
    }
}
