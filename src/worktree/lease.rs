//! A lease, which gives one job sole use of a worktree, and the record that is kept of each worktree.

use std::io;
use std::path::{Path, PathBuf};
use std::sync::LazyLock;

use serde::{Deserialize, Serialize};

use super::pending::PendingSnapshot;
use super::reads::Reads;
use super::{Result, WorktreeError};
use crate::dirs;
use crate::git::{Git, GitError, Repo};
use crate::process::{self, Cancel, Process};
use crate::text::list;

pub const RECORD_EXTENSION: &str = "json";
/// More excludes might not fit on a command line. A path that is cleaned away for that reason is installed again.
const MAX_EXCLUDES: usize = 1000;

/// Git leaves these files in a worktree's git folder when an operation is cut short.
const UNFINISHED_OPERATION_FILES: [&str; 11] = [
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
    /// The worktree holds work that cannot be saved under a ref.
    #[serde(rename = "Precious")]
    UnsavedWork { reference: String, reason: String },
}

impl Record {
    pub fn of(worktree: &Path) -> io::Result<Self> {
        Ok(dirs::load_json(&worktree.with_extension(RECORD_EXTENSION))?.unwrap_or_default())
    }
}

pub struct Lease {
    pub(super) repo: Repo,
    pub(super) path: PathBuf,
    pub(super) record: Record,
    /// The last owner died, and its processes may still be running.
    owner_crashed: bool,
    _lock: dirs::Lock,
}

impl Lease {
    /// Returns `None` if another job has the worktree.
    pub(super) fn take(repo: &Repo, path: PathBuf) -> Result<Option<Self>> {
        let Some(lock) = dirs::try_lock(&path.with_extension("lock"))? else { return Ok(None) };
        let mut record = Record::of(&path)?;
        let owner_crashed = record.occupied;
        record.occupied = true;
        // The user ends a quarantine by removing the worktree.
        if record.quarantine.is_some() && !path.exists() {
            record.quarantine = None;
        }
        let lease = Self { repo: repo.clone(), path, record, owner_crashed, _lock: lock };
        lease.save_record()?;
        Ok(Some(lease))
    }

    pub fn path(&self) -> &Path {
        &self.path
    }

    /// Ends the last owner's processes and saves its work. Returns what the user should know of that.
    pub(super) fn recover(&mut self) -> Result<Vec<String>> {
        let mut findings = Vec::new();
        if self.owner_crashed {
            let ended = process::end_leftovers(&self.pid_file())?;
            if !ended.is_empty() {
                findings.push(format!("ended what an earlier runner left running: {}", list(ended)));
            }
            self.owner_crashed = false;
            // The set-up must run again, since nobody saw what became of the files that it installed.
            self.record.setup = None;
        }
        dirs::remove(&self.pid_file())?;
        if let Some(snapshot) = self.save()? {
            findings.extend(snapshot.findings);
        }
        Ok(findings)
    }

    /// Ties a process to this worktree's pid file, so that the next owner can end it after a crash.
    pub fn host(&self, process: Process) -> Process {
        let process = Process { pid_file: Some(self.pid_file()), ..process };
        // Cargo would take another worktree's build of the same crate for fresh.
        if shares_cargo_target() {
            process.env("CARGO_TARGET_DIR", self.path.with_extension("target"))
        } else {
            process
        }
    }

    /// Returns a git command that names the git folder outright, since an agent may have removed or replaced `.git`.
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
        self.rebuild(commit, cancel)
    }

    fn rebuild(&mut self, commit: &str, cancel: &Cancel) -> Result<()> {
        self.discard()?;
        let added = self.repo.add_worktree(&self.path, commit, |git| git.map(|process| self.host(process)))?;
        self.record.git_dir = added.git_dir().strip_prefix(self.repo.common_dir()).ok().map(PathBuf::from);
        self.record.config_digest = self.config_digest();
        self.save_record()?;
        let Err(error) = self.switch_to(commit, cancel) else { return Ok(()) };
        self.discard()?;
        match error {
            WorktreeError::Git(error @ GitError::Command { .. }) => Err(WorktreeError::Setup(error.to_string())),
            other => Err(other),
        }
    }

    fn is_intact(&self) -> bool {
        self.config_digest() == self.record.config_digest
            && self.path.join(".git").is_file()
            && Repo::discover(&self.path).is_ok_and(|found| found.git_dir() == self.git_dir())
    }

    fn config_digest(&self) -> String {
        let files = ["config.worktree", "info/sparse-checkout"]
            .map(|name| std::fs::read(self.git_dir().join(name)).unwrap_or_default());
        dirs::digest(files.iter().map(Vec::as_slice))
    }

    fn reset(&self, commit: &str, cancel: &Cancel) -> Result<()> {
        for name in UNFINISHED_OPERATION_FILES {
            dirs::remove(&self.git_dir().join(name))?;
        }
        self.switch_to(commit, cancel)?;
        // The set-up may have installed dependencies that the project does not ignore.
        let installed = self.record.installed.iter().map(|path| format!("--exclude=/{}", path.display()));
        let clean = self.git(&["clean", "--quiet", "-d", "--force", "--force"]).args(installed.take(MAX_EXCLUDES));
        clean.until(cancel).run()?;
        Ok(())
    }

    fn switch_to(&self, commit: &str, cancel: &Cancel) -> Result<()> {
        self.git(&["checkout", "--quiet", "--detach", "--force", commit, "--"]).until(cancel).run()?;
        Ok(())
    }

    /// Removes a worktree that holds nothing unsaved. A worktree that cannot be removed is put in quarantine.
    pub fn discard(&mut self) -> Result<()> {
        self.record.setup = None;
        self.record.environment = None;
        self.record.installed.clear();
        self.record.reads = Reads::default();
        let folders =
            [self.path.clone(), self.path.with_extension("target"), crate::environment::folder_of(&self.path)];
        for folder in &folders {
            if let Err(error) = dirs::remove(folder) {
                self.record.quarantine = Some(Quarantine::Broken(error.to_string()));
                return Err(error.into());
            }
        }
        if let Some(git_dir) = self.record.git_dir.take() {
            self.repo.forget_worktree(&self.repo.common_dir().join(git_dir), &self.path)?;
        }
        self.record.quarantine = None;
        Ok(self.save_record()?)
    }

    /// Removes the worktree, or returns the reason for keeping it.
    pub(super) fn discard_unless_unsaved(&mut self) -> Result<Option<String>> {
        if let Some(Quarantine::UnsavedWork { reason, .. }) = &self.record.quarantine {
            return Ok(Some(reason.clone()));
        }
        self.discard()?;
        Ok(None)
    }

    pub fn is_quarantined(&self) -> bool {
        self.record.quarantine.is_some()
    }

    pub(super) fn git_dir(&self) -> PathBuf {
        self.record.git_dir.as_ref().map_or(self.path.clone(), |inner| self.repo.common_dir().join(inner))
    }

    pub(super) fn save_record(&self) -> io::Result<()> {
        dirs::save_json(&self.path.with_extension(RECORD_EXTENSION), &self.record)
    }

    fn pid_file(&self) -> PathBuf {
        self.path.with_extension("roll")
    }
}

impl Drop for Lease {
    fn drop(&mut self) {
        self.record.occupied = self.owner_crashed || self.record.pending_snapshot.is_some();
        if let Err(error) = self.save_record() {
            tracing::warn!("{error}");
        }
    }
}

/// Returns whether the user has told cargo to build every project in one folder.
pub fn shares_cargo_target() -> bool {
    static SHARES: LazyLock<bool> = LazyLock::new(|| {
        let variables = ["CARGO_TARGET_DIR", "CARGO_BUILD_TARGET_DIR"];
        if let Some(folder) = variables.into_iter().find_map(std::env::var_os) {
            return Path::new(&folder).is_absolute();
        }
        let usual_home = || std::env::home_dir().unwrap_or_default().join(".cargo");
        let cargo_home = std::env::var_os("CARGO_HOME").map_or_else(usual_home, PathBuf::from);
        let config = crate::text::read(&cargo_home.join("config.toml")).unwrap_or_default();
        let config: toml::Table = toml::from_str(&config).unwrap_or_default();
        config.get("build").is_some_and(|build| build.get("target-dir").is_some())
    });
    *SHARES
}
