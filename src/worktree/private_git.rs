//! Gives the commands in a worktree a private git folder, and takes it back.
//!
//! Laneway's own git goes on using the linked worktree's git folder, which it names outright.

use std::io;
use std::path::{Path, PathBuf};

use super::pending::OWN_INDEX;
use super::registry::{owner_link, point_at};
use super::{Lease, Result};
use crate::dirs;
use crate::git::{GitError, Merge, PrivateFolder, Repo, untrusted};

/// This file in the linked worktree's git folder is a copy of the index that commands left.
const AGENTS_INDEX: &str = "laneway-agents-index";

/// Works like [`Repo::discover`], but from a leased worktree it finds the user's repository and not the private folder.
pub fn discover_real_repository(folder: &Path) -> std::result::Result<Repo, GitError> {
    let is_leased = |folder: &&Path| folder.parent().is_some_and(dirs::is_pool) && owner_link(folder).is_symlink();
    let Some(worktree) = folder.ancestors().find(is_leased) else { return Repo::discover(folder) };
    let linked = Repo::discover(&owner_link(worktree))?;
    // A bare repository has no checkout of its own.
    Ok(Repo::discover(linked.common_dir()).unwrap_or(linked))
}

impl Lease {
    /// Returns the git folder that commands use. It exists from a checkout until the lease ends.
    pub fn private_git_dir(&self) -> PathBuf {
        self.path.with_extension("git")
    }

    pub(super) fn private_folder(&self) -> PrivateFolder {
        PrivateFolder::at(self.private_git_dir())
    }

    /// Points the worktree and its submodules at new private git folders.
    pub(super) fn create_private_git(&self) -> Result<()> {
        untrusted::remove(&self.private_git_dir())?;
        dirs::remove(&owner_link(&self.path))?;
        fs_err::os::unix::fs::symlink(self.git_dir(), owner_link(&self.path))?;

        let folder = self.private_folder();
        folder.create(&Repo::discover(&self.git_dir())?)?;
        folder.customise(&self.record.git_customisation)?;
        self.point_commands_at_private_git()
    }

    /// Undoes what the set-up did to HEAD and the index, and keeps its refs, config and hooks. Its submodules must have
    /// been imported, which leaves no link among their private folders.
    pub(super) fn reset_private_git(&self) -> Result<()> {
        let folder = self.private_folder();
        folder.reset_head(&self.checked_out_commit()?)?;
        folder.copy_index(&self.git_dir().join("index"))?;
        self.point_commands_at_private_git()
    }

    /// Each submodule gets a new private folder.
    fn point_commands_at_private_git(&self) -> Result<()> {
        self.point_worktree_at(&self.private_git_dir())?;
        for submodule in self.submodules()? {
            let git_dir = self.private_git_dir().join(&submodule.git_dir);
            untrusted::remove(&git_dir)?;
            PrivateFolder::at(git_dir.clone()).create(&self.open_submodule(&submodule)?)?;
            point_at(&self.path.join(&submodule.path), &git_dir)?;
        }
        Ok(())
    }

    /// Points the worktree and its submodules at their real git folders again, if they are not.
    pub(super) fn restore_git_links(&self) -> Result<()> {
        let owner_link = owner_link(&self.path);
        if !owner_link.is_symlink() {
            return Ok(());
        }
        self.point_worktree_at(&self.git_dir())?;
        for submodule in self.submodules()? {
            // A clone that a command put in a submodule's place may hold the only copy of its commits.
            let is_new_clone = self.path.join(&submodule.path).join(".git").is_dir();
            if is_new_clone && self.record.pending_snapshot.is_some() {
                self.unnest(&submodule.path)?;
            }
            point_at(&self.path.join(&submodule.path), &self.git_dir().join(&submodule.git_dir))?;
        }
        Ok(dirs::remove(&owner_link)?)
    }

    /// Ends the use of the private git folder. The folder stays while it may hold work that is not saved.
    pub(super) fn release_private_git(&self) -> Result<()> {
        self.restore_git_links()?;
        if self.record.pending_snapshot.is_none() && self.record.quarantine.is_none() {
            untrusted::remove(&self.private_git_dir())?;
        }
        Ok(())
    }

    /// Leaves the conflicts of a merge whose tree was carried in as unmerged paths, in the index that commands see.
    pub fn show_conflicts(&self, merge: &Merge) -> Result<()> {
        let entries = merge.unmerged_entries();
        if entries.is_empty() {
            return Ok(());
        }
        let index = self.empty_scratch_index()?;
        fs_err::hard_link(self.git_dir().join("index"), &index)?;
        let update = self.git(&["update-index", "-z", "--index-info"]).env("GIT_INDEX_FILE", &index);
        update.map(|process| process.stdin(entries)).run()?;
        Ok(self.private_folder().copy_index(&index)?)
    }

    /// Returns a copy of the index that commands left, which may be ruined. Returns `None` if they changed nothing in
    /// it, or left none.
    pub(super) fn agents_index(&self) -> Result<Option<PathBuf>> {
        let Some(pending) = &self.record.pending_snapshot else { return Ok(None) };
        let folder = if pending.had_private_git() { self.private_git_dir() } else { self.git_dir() };
        let Some(contents) = untrusted::read(&folder, "index") else { return Ok(None) };
        if std::fs::read(self.git_dir().join(OWN_INDEX)).is_ok_and(|own| own == contents) {
            return Ok(None);
        }
        let copy = self.git_dir().join(AGENTS_INDEX);
        untrusted::write(&copy, contents)?;
        Ok(Some(copy))
    }

    /// Without a sandbox, a command may have removed the worktree's folder, or put a link in its place.
    fn point_worktree_at(&self, git_dir: &Path) -> io::Result<()> {
        let is_folder = self.path.symlink_metadata().is_ok_and(|found| found.is_dir());
        if is_folder { point_at(&self.path, git_dir) } else { Ok(()) }
    }
}
