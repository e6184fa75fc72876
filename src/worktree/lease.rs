//! One worktree, while one job has it.

use std::io;
use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};

use super::tenant::Tenant;
use super::{Result, WorktreeError};
use crate::dirs;
use crate::git::{Git, GitError, Repo};
use crate::process::{self, Cancel, Process};
use crate::text::list;

pub const RECORD: &str = "json";

/// What git leaves in a worktree's own folder when an operation is cut short.
const UNFINISHED: [&str; 11] = [
    "index.lock",
    "HEAD.lock",
    "ORIG_HEAD.lock",
    "reftable/tables.list.lock",
    "rebase-merge",
    "rebase-apply",
    "sequencer",
    "BISECT_START",
    "BISECT_LOG",
    "MERGE_AUTOSTASH",
    "locked",
];

#[derive(Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Record {
    /// Relative to the git common dir, which may move.
    pub git_dir: Option<PathBuf>,
    /// A digest of the worktree's own config and sparse patterns, as it was made.
    pub shape: String,
    /// Still set when the next lease begins, it means that the last holder died.
    pub occupied: bool,
    /// Set while the worktree holds work that is under no ref.
    pub tenant: Option<Tenant>,
    /// A digest of the set-up command and its inputs, as of its last success.
    pub setup: Option<String>,
    /// The ignored files and folders that the set-up made. It runs again if one has gone.
    pub installed: Vec<PathBuf>,
    pub copies: Vec<PathBuf>,
    pub aside: Option<Aside>,
}

/// Why a worktree is out of use.
#[derive(Serialize, Deserialize)]
pub enum Aside {
    Broken(String),
    /// It holds work that no ref can.
    Precious {
        reference: String,
        reason: String,
    },
}

impl Record {
    pub fn of(worktree: &Path) -> io::Result<Self> {
        Ok(dirs::load_json(&worktree.with_extension(RECORD))?.unwrap_or_default())
    }
}

pub struct Lease {
    pub(super) repo: Repo,
    pub(super) path: PathBuf,
    pub(super) record: Record,
    /// The last holder died, and its processes may not have.
    haunted: bool,
    _lock: dirs::Lock,
}

impl Lease {
    pub(super) fn take(repo: &Repo, path: PathBuf) -> Result<Option<Self>> {
        let Some(lock) = dirs::try_lock(&path.with_extension("lock"))? else { return Ok(None) };
        let mut record = Record::of(&path)?;
        let haunted = std::mem::replace(&mut record.occupied, true);
        // The user has dealt with it.
        record.aside.take_if(|_| !path.exists());
        let lease = Self { repo: repo.clone(), path, record, haunted, _lock: lock };
        lease.remember()?;
        Ok(Some(lease))
    }

    pub fn path(&self) -> &Path {
        &self.path
    }

    /// Ends the last holder's processes and saves its work. Says what it found.
    pub(super) fn vacate(&mut self) -> Result<Vec<String>> {
        let mut findings = Vec::new();
        if self.haunted {
            let ended = process::evict(&self.roll())?;
            findings.extend(
                (!ended.is_empty()).then(|| format!("ended what an earlier runner left running: {}", list(ended))),
            );
            // Nobody saw what became of what the set-up installed.
            (self.haunted, self.record.setup) = (false, None);
        }
        dirs::remove(&self.roll())?;
        findings.extend(self.save()?.map(|snapshot| snapshot.findings).unwrap_or_default());
        Ok(findings)
    }

    /// Makes a process one of this worktree's occupants.
    pub fn host(&self, process: Process) -> Process {
        let process = Process { roll: Some(self.roll()), ..process };
        // Cargo would take another worktree's build of the same crate for fresh.
        if shares_cargo_target() {
            process.env("CARGO_TARGET_DIR", self.path.with_extension("target"))
        } else {
            process
        }
    }

    /// Names the worktree's git folder outright, since an agent may have removed or replaced `.git`.
    pub fn git(&self, arguments: &[&str]) -> Git {
        let git = Git::new(&self.path, arguments).env("GIT_DIR", self.git_dir()).env("GIT_WORK_TREE", &self.path);
        git.map(|process| self.host(process))
    }

    /// Makes the worktree a clean checkout of `commit`. Ignored files stay.
    pub fn check_out(&mut self, commit: &str, cancel: &Cancel) -> Result<()> {
        if self.is_intact() {
            match self.reset(commit, cancel) {
                Err(WorktreeError::Git(GitError::Command { cause, .. })) => {
                    tracing::info!("rebuilding a worktree: {cause}")
                }
                result => return result,
            }
        }
        self.discard()?;
        let added = self.repo.add_worktree(&self.path, commit, |git| git.map(|process| self.host(process)))?;
        self.record.git_dir = added.git_dir().strip_prefix(self.repo.common_dir()).ok().map(PathBuf::from);
        self.record.shape = self.shape();
        self.remember()?;
        self.switch_to(commit, cancel).or_else(|error| {
            self.discard()?;
            match error {
                WorktreeError::Git(error @ GitError::Command { .. }) => Err(WorktreeError::Setup(error.to_string())),
                other => Err(other),
            }
        })
    }

    fn is_intact(&self) -> bool {
        self.shape() == self.record.shape
            && self.path.join(".git").is_file()
            && Repo::discover(&self.path).is_ok_and(|found| found.git_dir() == self.git_dir())
    }

    fn shape(&self) -> String {
        let files = ["config.worktree", "info/sparse-checkout"]
            .map(|name| std::fs::read(self.git_dir().join(name)).unwrap_or_default());
        dirs::digest(files.iter().map(Vec::as_slice))
    }

    fn reset(&self, commit: &str, cancel: &Cancel) -> Result<()> {
        for name in UNFINISHED {
            dirs::remove(&self.git_dir().join(name))?;
        }
        self.switch_to(commit, cancel)?;
        self.git(&["clean", "--quiet", "-d", "--force", "--force"]).until(cancel).run()?;
        Ok(())
    }

    fn switch_to(&self, commit: &str, cancel: &Cancel) -> Result<()> {
        self.git(&["checkout", "--quiet", "--detach", "--force", commit, "--"]).until(cancel).run()?;
        Ok(())
    }

    /// Removes a worktree that holds nothing unsaved. One that will not go is set aside.
    pub fn discard(&mut self) -> Result<()> {
        (self.record.setup, self.record.installed) = (None, Vec::new());
        if let Err(error) = dirs::remove(&self.path).and_then(|()| dirs::remove(&self.path.with_extension("target"))) {
            self.record.aside = Some(Aside::Broken(error.to_string()));
            return Err(error.into());
        }
        if let Some(git_dir) = self.record.git_dir.take() {
            self.repo.forget_worktree(&self.repo.common_dir().join(git_dir), &self.path)?;
        }
        self.record.aside = None;
        Ok(self.remember()?)
    }

    /// Gives the reason, if it was kept.
    pub(super) fn discard_unless_precious(&mut self) -> Result<Option<String>> {
        match &self.record.aside {
            Some(Aside::Precious { reason, .. }) => Ok(Some(reason.clone())),
            _ => self.discard().map(|()| None),
        }
    }

    pub fn is_set_aside(&self) -> bool {
        self.record.aside.is_some()
    }

    pub(super) fn git_dir(&self) -> PathBuf {
        self.record.git_dir.as_ref().map_or(self.path.clone(), |inner| self.repo.common_dir().join(inner))
    }

    pub(super) fn remember(&self) -> io::Result<()> {
        dirs::save_json(&self.path.with_extension(RECORD), &self.record)
    }

    fn roll(&self) -> PathBuf {
        self.path.with_extension("roll")
    }
}

impl Drop for Lease {
    fn drop(&mut self) {
        self.record.occupied = self.haunted || self.record.tenant.is_some();
        if let Err(error) = self.remember() {
            tracing::warn!("{error}");
        }
    }
}

pub fn shares_cargo_target() -> bool {
    std::env::var_os("CARGO_TARGET_DIR").is_some_and(|folder| Path::new(&folder).is_absolute())
}
