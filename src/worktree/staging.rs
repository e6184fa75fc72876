//! Turns the files of a working tree into a tree, through an index of Laneway's own.

use std::collections::HashSet;
use std::ffi::OsStr;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};

use super::letter_case::{self, Rename};
use super::pending::link_own_index;
use crate::git::{Git, GitError, Repo, TreeId, paths};

/// Past this number of files, one sync for all is faster than one for each.
const MAX_SEPARATE_SYNCS: usize = 32;

type Result<T> = std::result::Result<T, GitError>;

/// Returns a tree of what a working tree holds now, and leaves its index alone.
pub fn tree_of_folder(worktree: &Repo) -> Result<TreeId> {
    let own_index = link_own_index(worktree.git_dir())?;
    let git = |arguments: &[&str]| worktree.git(arguments).env("GIT_INDEX_FILE", &own_index);
    let changed = changed_paths(git)?;
    if let Some(nested) = changed.iter().find(|path| is_folder(path)) {
        let nested = worktree.root().join(nested);
        let cause = format!("{} is a repository of its own; remove its .git first", nested.display());
        return Err(std::io::Error::other(cause).into());
    }
    write_tree(git, changed, &case_renames(worktree, worktree.root(), git)?)
}

/// Git lists a repository that lies inside the working tree as a folder, with a slash at its end.
pub fn is_folder(path: &Path) -> bool {
    path.as_os_str().as_bytes().ends_with(b"/")
}

pub fn changed_paths(git: impl Fn(&[&str]) -> Git) -> Result<Vec<PathBuf>> {
    let mut changed = paths(&git(&["ls-files", "-z", "--modified", "--others", "--exclude-standard"]).run()?);
    // Git lists new files first. One may lie where a tracked file or folder was, which must leave the index before.
    changed.reverse();
    Ok(changed)
}

/// Returns the renames that [`changed_paths`] misses because git ignores letter case.
pub fn case_renames(repo: &Repo, root: &Path, git: impl Fn(&[&str]) -> Git) -> Result<Vec<Rename>> {
    if !repo.ignores_case()? {
        return Ok(Vec::new());
    }
    Ok(letter_case::renames(root, &paths(&git(&["ls-files", "-z"]).run()?)))
}

/// Fails if an object is missing, unless it lies outside the sparse patterns of a partial clone.
pub fn write_tree(git: impl Fn(&[&str]) -> Git, mut changed: Vec<PathBuf>, renames: &[Rename]) -> Result<TreeId> {
    if !renames.is_empty() {
        let old_names: HashSet<&PathBuf> = renames.iter().map(|rename| &rename.from).collect();
        with_paths(git(&["update-index", "--force-remove", "-z", "--stdin"]), &old_names).run()?;
        changed.retain(|path| !old_names.contains(path));
        changed.extend(renames.iter().map(|rename| rename.to.clone()));
    }
    if !changed.is_empty() {
        let mut update =
            git(&["update-index", "--add", "--remove", "--replace", "-z", "--stdin"]).config("core.safecrlf=false");
        if changed.len() > MAX_SEPARATE_SYNCS {
            update = update.config("core.fsyncMethod=batch");
        }
        with_paths(update, &changed).run()?;
    }
    git(&["write-tree"]).text()
}

/// Passes paths to a command that was given `-z --stdin`.
pub fn with_paths(git: Git, paths: impl IntoIterator<Item = impl AsRef<OsStr>>) -> Git {
    let mut input: Vec<u8> = Vec::new();
    for path in paths {
        input.extend_from_slice(path.as_ref().as_bytes());
        input.push(0);
    }
    git.map(|process| process.stdin(input))
}
