//! The pool of worktrees. They are kept between runs, so that build output stays warm.
//!
//! Beside each worktree lie its lock, its pid file, its private git folder and its record. The record outlives a crash,
//! and tells the next owner what must be ended and saved before the worktree is used again.

mod companions;
mod damage;
mod history;
mod ignored;
mod imports;
mod lease;
mod leftovers;
mod letter_case;
mod masking;
mod output;
mod packages;
mod pending;
mod private_git;
mod provision;
mod reads;
mod record;
mod registry;
mod setup;
mod snapshot;
mod staging;
mod submodules;

use std::collections::BTreeSet;
use std::io;
use std::path::{Path, PathBuf};
use std::time::Duration;

pub use ignored::{IgnoredFiles, IgnoredSearch, has_source_extension};
pub use lease::{Lease, shares_cargo_target};
pub use output::is_in_build_folder;
pub use private_git::discover_real_repository;
pub use provision::{ProvisionedFiles, Provisioning};
pub use setup::SetupRun;
pub use snapshot::{Snapshot, refs_beside};
pub use staging::tree_of_folder;

use crate::dirs;
use crate::git::{GitError, Repo};
use crate::protocol::Collected;
use record::{Quarantine, RECORD_EXTENSION, Record};

/// The folder in the pool for the worktrees that `laneway checkout` gives to the user.
const CHECKOUTS: &str = "checkouts";

#[derive(Debug, thiserror::Error)]
pub enum WorktreeError {
    #[error("worktree set-up failed: {0}")]
    Setup(String),
    #[error("only {free} MB of disk are free under {}, and worktree.min_free_mb is {floor}; free some, as `laneway gc` does", .path.display())]
    DiskFull { path: PathBuf, free: u64, floor: u64 },
    #[error("the work could not be saved, so it stays in {}: {cause}", .path.display())]
    Unsaved { path: PathBuf, cause: Box<WorktreeError> },
    #[error(transparent)]
    Git(#[from] GitError),
    #[error(transparent)]
    Io(#[from] io::Error),
}

type Result<T> = std::result::Result<T, WorktreeError>;

/// A worktree never changes its use, so no check runs where an agent has been.
#[derive(Clone, Copy, Debug, PartialEq, strum::Display, strum::EnumString)]
#[strum(serialize_all = "lowercase")]
pub enum Use {
    Agent,
    Check,
    /// An agent that works in another repository may read this worktree.
    Reading,
    /// The worktree is made anew for each lease.
    Fresh,
}

impl Use {
    /// Reads the use from a worktree's name, such as `agent-1`.
    fn of(worktree: &Path) -> Option<Self> {
        let (purpose, _) = worktree.file_name()?.to_str()?.split_once('-')?;
        purpose.parse().ok()
    }
}

pub struct Pool {
    repo: Repo,
    folder: PathBuf,
}

impl Pool {
    pub fn open(repo: &Repo) -> io::Result<Self> {
        let folder = dirs::pool(repo.common_dir())?;
        dirs::create_private(&folder)?;
        dirs::create_private(&dirs::journal(repo.common_dir()))?;
        Ok(Self { repo: repo.clone(), folder: fs_err::canonicalize(folder)? })
    }

    pub fn folder(&self) -> &Path {
        &self.folder
    }

    /// Returns where a new worktree of the user's own belongs.
    pub fn checkout_path(&self, name: &str) -> PathBuf {
        self.folder.join(CHECKOUTS).join(name)
    }

    /// Returns the user's worktree of this name, ready for use even if the repository has moved.
    pub fn find_checkout(&self, name: &str) -> io::Result<Option<PathBuf>> {
        let ending = Path::new(CHECKOUTS).join(name);
        let registrations = registry::registrations(&self.repo)?;
        let Some(found) = registrations.into_iter().find(|found| found.worktree.ends_with(&ending)) else {
            return Ok(None);
        };
        found.reconnect()?;
        Ok(Some(found.worktree))
    }

    /// Returns the worktree whose work has yet to be saved under this ref.
    pub fn holder_of(&self, reference: &str) -> Result<Option<PathBuf>> {
        for path in self.worktrees()? {
            if Record::of(&self.repo, &path)?.is_pending(reference) {
                return Ok(Some(path));
            }
        }
        Ok(None)
    }

    /// Leases the preferred worktree if it is free, or else the first that is. The pool grows only when none is free.
    pub fn lease(&self, purpose: Use, preferred: Option<&Path>) -> Result<Lease> {
        if let Some(path) = preferred
            && path.parent() == Some(&self.folder)
            && let Some(lease) = self.try_lease(purpose, path.into())?
        {
            return Ok(lease);
        }
        let mut number = 1;
        loop {
            if let Some(lease) = self.try_lease(purpose, self.folder.join(format!("{purpose}-{number}")))? {
                return Ok(lease);
            }
            number += 1;
        }
    }

    /// Returns `None` if the worktree is in use, is in quarantine, or cannot be recovered.
    fn try_lease(&self, purpose: Use, path: PathBuf) -> Result<Option<Lease>> {
        let Some(mut lease) = Lease::take(&self.repo, path)? else { return Ok(None) };
        if let Err(error) = lease.recover() {
            tracing::warn!("passing over a worktree: {error}");
            return Ok(None);
        }
        if lease.is_quarantined() {
            return Ok(None);
        }
        if purpose == Use::Fresh {
            lease.discard()?;
        }
        Ok(Some(lease))
    }

    /// Saves the work that a dead runner left in a worktree for this ref, unless someone has already. The worktree may
    /// be of another pool, if the repository or the state folder has moved.
    pub fn reclaim(&self, worktree: &Path, reference: &str) -> Result<Snapshot> {
        let mut findings = Vec::new();
        while Record::of(&self.repo, worktree)?.is_pending(reference) {
            match Lease::take(&self.repo, worktree.into())? {
                Some(mut lease) => findings = lease.recover()?,
                // Another run has the worktree, and saves the work before it does anything else.
                None => std::thread::sleep(Duration::from_millis(20)),
            }
        }
        let kept = match Record::of(&self.repo, worktree)?.quarantine {
            Some(Quarantine::UnsavedWork { reference: holder, reason }) if holder == reference => Some(reason),
            Some(Quarantine::UnsavedWork { reference: holder, reason }) if holder.is_empty() => {
                findings.push(format!("{} is kept: {reason}", worktree.display()));
                None
            }
            _ => None,
        };
        Ok(Snapshot { findings, kept })
    }

    /// Ends what dead runners left running, and saves what they left unsaved.
    pub fn sweep(&self) -> Result<Vec<String>> {
        let mut findings = Vec::new();
        for path in self.worktrees()? {
            if Record::of(&self.repo, &path)?.occupied
                && let Some(mut lease) = Lease::take(&self.repo, path)?
            {
                match lease.recover() {
                    Ok(found) => findings.extend(found),
                    Err(error) => findings.push(error.to_string()),
                }
            }
        }
        Ok(findings)
    }

    /// Removes every worktree that is free and holds nothing unsaved. This works on a full disk.
    pub fn collect(&self, collected: &mut Collected) -> Result<()> {
        let mut worktrees = self.worktrees()?;
        worktrees.retain(|path| path.exists());
        // Saving work takes space, so the worktrees with nothing to save go first.
        worktrees.sort_by_cached_key(|path| {
            Record::of(&self.repo, path).is_ok_and(|record| record.pending_snapshot.is_some())
        });
        let mut is_any_in_use = false;
        for path in worktrees {
            let Some(mut lease) = Lease::take_without_writing(&self.repo, path.clone())? else {
                collected.kept.push(format!("{}: in use", path.display()));
                is_any_in_use = true;
                continue;
            };
            match lease.recover().and_then(|_| lease.discard_unless_unsaved()) {
                Ok(None) => collected.removed.push(path.display().to_string()),
                Ok(Some(reason)) => collected.kept.push(format!("{}: {reason}", path.display())),
                Err(error) => collected.kept.push(format!("{}: {error}", path.display())),
            }
        }
        let caches = self.folder.join(companions::CACHES);
        if !is_any_in_use && caches.exists() {
            dirs::remove(&caches)?;
            collected.removed.push(caches.display().to_string());
        }
        Ok(())
    }

    /// Fails unless the disks of the pool and of the repository each have `floor` megabytes free.
    pub fn require_space(&self, floor: u64) -> Result<()> {
        for path in [&self.folder, self.repo.common_dir()] {
            let disk = rustix::fs::statvfs(path).map_err(io::Error::from)?;
            let free = disk.f_bavail.saturating_mul(disk.f_frsize) >> 20;
            if free < floor {
                return Err(WorktreeError::DiskFull { path: path.into(), free, floor });
            }
        }
        Ok(())
    }

    /// Returns the pool's worktrees, and any from before the repository or the state folder moved.
    fn worktrees(&self) -> io::Result<Vec<PathBuf>> {
        let mut worktrees = BTreeSet::new();
        for entry in fs_err::read_dir(&self.folder)? {
            let path = entry?.path();
            if path.extension().is_some_and(|extension| extension == RECORD_EXTENSION) {
                worktrees.insert(path.with_extension(""));
            }
        }
        for registry::Registration { worktree, .. } in registry::registrations(&self.repo)? {
            let is_in_a_pool = worktree.parent().is_some_and(dirs::is_pool);
            if is_in_a_pool && Use::of(&worktree).is_some() && worktree.with_extension("lock").exists() {
                worktrees.insert(worktree);
            }
        }
        Ok(worktrees.into_iter().collect())
    }
}
