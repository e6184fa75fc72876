//! Records how a worktree stood when work began in it, so that the work can be told apart and saved later.

use std::collections::HashSet;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::time::SystemTime;

use serde::{Deserialize, Serialize};

use super::staging::case_renames;
use super::{IgnoredFiles, Lease, ProvisionedFiles, Result};
use crate::dirs;
use crate::model::CommitId;

/// This file is the index from before the work. Saving uses it, so no lock, flag or conflict in the live one matters.
pub const OWN_INDEX: &str = "laneway-index";

/// All that is needed to save the work in a worktree, even after a crash.
#[derive(Serialize, Deserialize)]
pub struct PendingSnapshot {
    /// The ref under which the work will be saved.
    pub reference: String,
    pub base: CommitId,
    /// How long HEAD's reflog was. Only releases that let agents use the real git folder recorded this.
    pub earlier_heads: Option<usize>,
    /// The user's latest stash, which only those releases recorded too.
    pub stash: Option<CommitId>,
    pub sparse: bool,
    /// What the set-up had left in submodules.
    pub submodules: String,
    pub copies: Vec<PathBuf>,
    /// Files that the set-up wrote, each with its modification time. One that changes later counts as work.
    from_setup: Vec<(PathBuf, Option<SystemTime>)>,
    /// Ignored output of the set-up, which is not part of the work even if it stops being ignored.
    installed: Vec<PathBuf>,
    /// When the work began, by the file system's clock, in seconds and nanoseconds.
    #[serde(default)]
    began: Option<(i64, i64)>,
    /// Tracked files that were already spelled differently on disk, and so were not renamed by the work.
    #[serde(default)]
    pub misspelled: HashSet<PathBuf>,
    #[serde(default)]
    pub ignored: IgnoredFiles,
}

impl PendingSnapshot {
    pub fn had_private_git(&self) -> bool {
        self.earlier_heads.is_none()
    }

    /// Returns a test for the files that were copied in or made by the set-up, and so are not part of the work.
    pub fn provisioned<'a>(&'a self, worktree: &Path) -> impl Fn(&Path) -> bool + 'a {
        let mut paths: HashSet<&Path> = self.copies.iter().chain(&self.installed).map(PathBuf::as_path).collect();
        for (path, modified_before) in &self.from_setup {
            if modified(&worktree.join(path)) == *modified_before {
                paths.insert(path.as_path());
            }
        }
        move |path| path.ancestors().any(|path| paths.contains(path))
    }

    /// Returns whether a file was written or moved since the work began.
    pub fn was_touched(&self, file: &Path) -> bool {
        let (Some(began), Ok(found)) = (self.began, std::fs::symlink_metadata(file)) else { return false };
        !found.is_dir() && (found.ctime(), found.ctime_nsec()) >= began
    }

    /// Returns whether the work wrote this plain file, which is neither a copy nor behind a link.
    pub fn is_new_file(&self, worktree: &Path, path: &Path) -> bool {
        self.was_touched(&worktree.join(path))
            && !self.copies.iter().any(|copy| copy == path)
            && !path.ancestors().any(|part| worktree.join(part).is_symlink())
    }

    /// Returns whether a file is empty although the work never wrote to it, as a power loss leaves a fresh checkout.
    pub fn was_emptied_by_power_loss(&self, file: &Path) -> bool {
        let (Some(began), Ok(found)) = (self.began, std::fs::symlink_metadata(file)) else { return false };
        found.is_file() && found.len() == 0 && (found.mtime(), found.mtime_nsec()) <= began
    }
}

impl Lease {
    /// Puts earlier work in the worktree, as changes that are staged but not committed.
    pub fn carry(&self, tree: &str) -> Result<()> {
        self.reset_files_to(tree)?;
        Ok(self.private_folder().copy_index(&self.git_dir().join("index"))?)
    }

    pub(super) fn reset_files_to(&self, tree: &str) -> Result<()> {
        self.git(&["read-tree", "--reset", "-u", tree]).run()?;
        Ok(())
    }

    /// Marks whatever is written in the worktree, from now until [`Lease::save`], as belonging under `reference`.
    pub fn begin_work(
        &mut self,
        reference: &str,
        base: &str,
        provisioned: ProvisionedFiles,
        ignored: IgnoredFiles,
    ) -> Result<()> {
        // Making a link sets a file's change time.
        let own_index = fs_err::metadata(link_own_index(&self.git_dir())?)?;
        let misspelled = case_renames(&self.repo, &self.path, |arguments: &[&str]| self.git(arguments))?;
        let mut from_setup = Vec::new();
        for path in provisioned.from_setup {
            let modified_at = modified(&self.path.join(&path));
            from_setup.push((path, modified_at));
        }
        self.record.pending_snapshot = Some(PendingSnapshot {
            reference: reference.into(),
            base: base.into(),
            earlier_heads: None,
            stash: None,
            sparse: self.git_dir().join("info/sparse-checkout").exists(),
            submodules: self.work_in_submodules(),
            copies: provisioned.copies,
            from_setup,
            installed: self.record.installed.clone(),
            began: Some((own_index.ctime(), own_index.ctime_nsec())),
            misspelled: misspelled.into_iter().map(|rename| rename.from).collect(),
            ignored,
        });
        self.save_record()?;
        Ok(self.record.save_backup(&self.git_dir())?)
    }
}

/// Git replaces an index rather than writing to it. A link, unlike a copy, keeps the time by which git knows which
/// files it must read again.
pub fn link_own_index(git_dir: &Path) -> std::io::Result<PathBuf> {
    let own_index = git_dir.join(OWN_INDEX);
    dirs::remove(&own_index)?;
    fs_err::hard_link(git_dir.join("index"), &own_index)?;
    Ok(own_index)
}

fn modified(path: &Path) -> Option<SystemTime> {
    std::fs::symlink_metadata(path).and_then(|found| found.modified()).ok()
}
