//! One worktree, while one job has it.

use std::io;
use std::path::{Path, PathBuf};
use std::sync::LazyLock;

use serde::{Deserialize, Serialize};

use super::reads::Reads;
use super::tenant::Tenant;
use super::{Result, WorktreeError};
use crate::dirs;
use crate::git::{Git, GitError, Repo};
use crate::process::{self, Cancel, Process};
use crate::text::list;

pub const RECORD: &str = "json";
/// More might not fit on a command line. A path that is cleaned away for that reason is installed again.
const MAX_EXCLUDES: usize = 1000;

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
    /// What the set-up read, if it made more than installed dependencies.
    pub reads: Reads,
    /// A digest of the set-up's products, as it left them.
    pub products: String,
    /// A digest of the environment that was installed beside the worktree.
    pub environment: Option<String>,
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
            let ended = process::end_leftovers(&self.roll())?;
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
        let process = Process { pid_file: Some(self.roll()), ..process };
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

    /// Removes a worktree that holds nothing unsaved. One that will not go is set aside.
    pub fn discard(&mut self) -> Result<()> {
        self.record.setup = None;
        self.record.environment = None;
        self.record.installed.clear();
        self.record.reads = Reads::default();
        let folders =
            [self.path.clone(), self.path.with_extension("target"), crate::environment::folder_of(&self.path)];
        if let Err(error) = folders.iter().try_for_each(|folder| dirs::remove(folder)) {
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

/// Whether the user has told cargo to build every project in one folder.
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
