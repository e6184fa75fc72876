//! Finds worktrees through git's own list of them, which stays right when the repository or the state folder moves.

use std::ffi::OsStr;
use std::io;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};

use crate::dirs;
use crate::git::{Repo, untrusted};

/// The start of a worktree's `.git` file. The path of its git folder follows.
const LINK_PREFIX: &[u8] = b"gitdir: ";

pub struct Registration {
    pub git_dir: PathBuf,
    pub worktree: PathBuf,
}

impl Registration {
    /// Points the worktree's `.git` file at its git folder again, if the repository has moved.
    pub fn reconnect(&self) -> io::Result<()> {
        if linked_git_dir(&self.worktree).is_some() {
            return Ok(());
        }
        dirs::replace(&self.worktree.join(".git"), link_to(&self.git_dir))
    }
}

/// Gives a working tree a `.git` file that names this git folder, in place of whatever a command left there.
pub fn point_at(working_tree: &Path, git_dir: &Path) -> io::Result<()> {
    untrusted::write(&working_tree.join(".git"), link_to(git_dir))
}

fn link_to(git_dir: &Path) -> Vec<u8> {
    [LINK_PREFIX, git_dir.as_os_str().as_bytes(), b"\n"].concat()
}

/// While a worktree's `.git` file names its private git folder, a symbolic link at this path names the real one.
pub fn owner_link(worktree: &Path) -> PathBuf {
    worktree.with_extension("owner")
}

/// Returns the repository's linked worktrees. A copy of a repository also lists the original's, which are left out.
pub fn registrations(repo: &Repo) -> io::Result<Vec<Registration>> {
    let mut found = Vec::new();
    let Some(entries) = dirs::if_found(fs_err::read_dir(repo.common_dir().join("worktrees")))? else {
        return Ok(found);
    };
    for entry in entries {
        let git_dir = entry?.path();
        let Ok(link) = std::fs::read(git_dir.join("gitdir")) else { continue };
        let Ok(worktree) = git_dir.join(OsStr::from_bytes(link.trim_ascii_end())).with_file_name("").canonicalize()
        else {
            continue;
        };
        if !link.is_empty() && linked_git_dir(&worktree).is_none_or(|linked| linked == git_dir) {
            found.push(Registration { git_dir, worktree });
        }
    }
    Ok(found)
}

pub fn git_dir_of(repo: &Repo, worktree: &Path) -> io::Result<Option<PathBuf>> {
    Ok(registrations(repo)?.into_iter().find(|found| found.worktree == worktree).map(|found| found.git_dir))
}

/// Returns the real git folder that a worktree names, if that folder exists.
fn linked_git_dir(worktree: &Path) -> Option<PathBuf> {
    if owner_link(worktree).is_symlink() {
        return owner_link(worktree).canonicalize().ok();
    }
    let link = untrusted::read(worktree, ".git")?;
    worktree.join(OsStr::from_bytes(link.strip_prefix(LINK_PREFIX)?.trim_ascii_end())).canonicalize().ok()
}
