//! Merges in memory.

use super::{Repo, Result, TreeId, paths};

pub struct Merge {
    /// With conflict markers in place.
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
        self.merge(&self.hold_tree(onto, &[base], "tip")?, &self.hold_tree(tree, &[base], "task")?)
    }

    pub fn merge(&self, ours: &str, theirs: &str) -> Result<Merge> {
        let command = self.git(&["merge-tree", "--write-tree", "-z", "--name-only", "--no-messages", ours, theirs]);
        // Guessing where a new file belongs gives conflicts that no file shows. The checks judge instead.
        let (status, output) = command.config("merge.directoryRenames=false").run_allowing(&[1])?;
        let mut fields = paths(&output).into_iter().map(|field| field.to_string_lossy().into_owned());
        let (tree, conflicts) = (fields.next(), fields.collect::<Vec<_>>());
        match tree {
            Some(tree) if status == 0 || !conflicts.is_empty() => Ok(Merge { tree, conflicts }),
            _ => Err(super::GitError::Command {
                command: "merge-tree".into(),
                cause: format!("cannot merge {theirs} into {ours}"),
            }),
        }
    }
}
