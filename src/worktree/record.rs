//! The record that is kept of each worktree, and how a damaged one is rebuilt.

use std::io;
use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};

use super::pending::{OWN_INDEX, PendingSnapshot};
use super::reads::Reads;
use super::{Use, registry};
use crate::dirs::{self, Durability};
use crate::git::{Customisation, Repo};

pub const RECORD_EXTENSION: &str = "json";
/// While a snapshot is pending, this file in the worktree's git folder is a second copy of the record.
pub const RECORD_BACKUP: &str = "laneway-record";

/// What is known of a worktree between leases. The record is saved as JSON beside the worktree.
#[derive(Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Record {
    /// The worktree's git folder, relative to the git common dir because that may move.
    pub git_dir: Option<PathBuf>,
    /// A digest of the worktree's own config and sparse patterns, as it was made.
    #[serde(rename = "shape")]
    pub config_digest: String,
    /// This flag is set during a lease. If it is still set when the next lease begins, the last owner died.
    pub occupied: bool,
    /// A snapshot is pending while the worktree may hold work that is under no ref.
    #[serde(rename = "tenant")]
    pub pending_snapshot: Option<PendingSnapshot>,
    /// A digest of the set-up command and its inputs, as of its last success.
    pub setup: Option<String>,
    /// The ignored files and folders that the set-up made. The set-up runs again if one has gone.
    pub installed: Vec<PathBuf>,
    /// What the set-up read, if it made more than installed dependencies.
    pub reads: Reads,
    /// A digest of the set-up's products, as it left them.
    pub products: String,
    /// The git config and the hooks that the set-up installed.
    pub git_customisation: Customisation,
    /// A digest of the environment that was installed beside the worktree.
    pub environment: Option<String>,
    /// The files that `worktree.copy` brought in from the checkout.
    pub copies: Vec<PathBuf>,
    #[serde(rename = "aside")]
    pub quarantine: Option<Quarantine>,
}

/// Why a worktree is out of use.
#[derive(Serialize, Deserialize)]
pub enum Quarantine {
    /// The worktree could not be removed, for this reason.
    Broken(String),
    /// The worktree holds work that cannot be saved under a ref. The ref is empty if it is not known.
    #[serde(rename = "Precious")]
    UnsavedWork { reference: String, reason: String },
}

impl Record {
    pub fn file_of(worktree: &Path) -> PathBuf {
        worktree.with_extension(RECORD_EXTENSION)
    }

    pub fn of(repo: &Repo, worktree: &Path) -> io::Result<Self> {
        match dirs::read_json(&Self::file_of(worktree))?.intact() {
            Some(record) => Ok(record),
            None => Self::rebuild(repo, worktree),
        }
    }

    /// Only a record that guards work is synced, since any other can be rebuilt.
    pub fn save(&self, worktree: &Path) -> io::Result<()> {
        let guards_work = self.pending_snapshot.is_some() || self.quarantine.is_some();
        let durability = if guards_work { Durability::PowerLoss } else { Durability::Crash };
        dirs::replace_with(&Self::file_of(worktree), &serde_json::to_vec(self)?, durability)
    }

    pub fn save_backup(&self, git_dir: &Path) -> io::Result<()> {
        dirs::replace_with(&git_dir.join(RECORD_BACKUP), &serde_json::to_vec(self)?, Durability::Crash)
    }

    /// Returns the backup, if there is one. Otherwise the worktree is made anew, unless it may hold work.
    fn rebuild(repo: &Repo, worktree: &Path) -> io::Result<Self> {
        if !worktree.exists() {
            return Ok(Self::default());
        }
        let git_dir = registry::git_dir_of(repo, worktree)?;
        if let Some(git_dir) = &git_dir
            && let Some(backup) = dirs::read_json(&git_dir.join(RECORD_BACKUP))?.intact()
        {
            return Ok(backup);
        }
        // Work inside a submodule stays in the worktree even after the snapshot.
        let may_hold_work = Use::of(worktree) == Some(Use::Agent)
            && (git_dir.as_ref().is_none_or(|git_dir| git_dir.join(OWN_INDEX).exists())
                || worktree.join(".gitmodules").exists());
        let reason = "its record was damaged, and it may hold unsaved work; take what you need, and remove it";
        Ok(Self {
            git_dir: git_dir.and_then(|git_dir| git_dir.strip_prefix(repo.common_dir()).ok().map(PathBuf::from)),
            occupied: true,
            quarantine: may_hold_work
                .then(|| Quarantine::UnsavedWork { reference: String::new(), reason: reason.into() }),
            ..Self::default()
        })
    }

    pub fn is_pending(&self, reference: &str) -> bool {
        self.pending_snapshot.as_ref().is_some_and(|pending| pending.reference == reference)
    }
}
