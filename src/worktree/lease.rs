//! A lease, which gives one job sole use of a worktree.

use std::io;
use std::path::{Path, PathBuf};
use std::sync::LazyLock;

use super::reads::Reads;
use super::record::{Quarantine, Record};
use super::registry::owner_link;
use super::snapshot::Ending;
use super::{Result, WorktreeError};
use crate::dirs;
use crate::git::{Customisation, Git, GitError, Repo, untrusted};
use crate::model::CommitId;
use crate::process::{self, Cancel, Process};
use crate::text::list;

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

pub struct Lease {
    pub(super) repo: Repo,
    pub(super) path: PathBuf,
    pub(super) record: Record,
    /// The commit that this lease last checked out.
    checked_out: Option<CommitId>,
    /// The last owner died, and its processes may still be running.
    owner_crashed: bool,
    _lock: dirs::Lock,
}

impl Lease {
    /// Returns `None` if another job has the worktree.
    pub(super) fn take(repo: &Repo, path: PathBuf) -> Result<Option<Self>> {
        let Some(lease) = Self::take_without_writing(repo, path)? else { return Ok(None) };
        lease.save_record()?;
        Ok(Some(lease))
    }

    /// Works on a full disk. The lease must not be used to run anything but git, as a crash would go unnoticed.
    pub(super) fn take_without_writing(repo: &Repo, path: PathBuf) -> Result<Option<Self>> {
        let Some(lock) = dirs::try_lock(&path.with_extension("lock"))? else { return Ok(None) };
        let mut record = Record::of(repo, &path)?;
        let owner_crashed = record.occupied;
        record.occupied = true;
        // The user ends a quarantine by removing the worktree.
        if record.quarantine.is_some() && !path.exists() {
            record.quarantine = None;
        }
        Ok(Some(Self { repo: repo.clone(), path, record, checked_out: None, owner_crashed, _lock: lock }))
    }

    pub fn path(&self) -> &Path {
        &self.path
    }

    /// Ends the last owner's processes and saves its work. Returns what the user should know of that.
    pub(super) fn recover(&mut self) -> Result<Vec<String>> {
        let mut findings = Vec::new();
        let ending = if self.owner_crashed { Ending::Crash } else { Ending::Orderly };
        if self.owner_crashed {
            let ended = process::end_leftovers(&self.pid_file())?;
            if !ended.is_empty() {
                findings.push(format!("ended what an earlier runner left running: {}", list(ended)));
            }
            self.repair_after_power_loss()?;
            self.owner_crashed = false;
            // The set-up must run again, since nobody saw what became of the files that it installed.
            self.record.setup = None;
            self.record.environment = None;
        }
        dirs::remove(&self.pid_file())?;
        if let Some(snapshot) = self.save_after(ending)? {
            findings.extend(snapshot.findings);
        }
        Ok(findings)
    }

    /// A power loss can leave objects or HEAD empty, and git cannot work while they are.
    fn repair_after_power_loss(&self) -> Result<()> {
        let Some(pending) = &self.record.pending_snapshot else { return Ok(()) };
        self.repo.remove_empty_objects()?;
        let head = self.git_dir().join("HEAD");
        if std::fs::metadata(&head).is_ok_and(|found| found.len() == 0) {
            dirs::replace(&head, format!("{}\n", pending.base))?;
        }
        Ok(())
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

    /// Returns a git command that names the real git folder outright, since commands can rewrite `.git`. It must not be
    /// one that descends into submodules, as `status`, `add` and `diff` do by default.
    pub(super) fn git(&self, arguments: &[&str]) -> Git {
        self.git_at(&self.path, &self.git_dir(), arguments)
    }

    pub(super) fn git_at(&self, working_tree: &Path, git_dir: &Path, arguments: &[&str]) -> Git {
        let git = Git::new(working_tree, arguments).env("GIT_DIR", git_dir).env("GIT_WORK_TREE", working_tree);
        // A split index depends on a second file, which a copy of the index would lack.
        git.config("core.splitIndex=false").map(|process| self.host(process))
    }

    /// Makes the worktree a clean checkout of `commit`, with a new private git folder. Ignored files stay.
    pub fn check_out(&mut self, commit: &str, cancel: &Cancel) -> Result<()> {
        self.check_out_files(commit, cancel)?;
        self.create_private_git()
    }

    pub(super) fn check_out_files(&mut self, commit: &str, cancel: &Cancel) -> Result<()> {
        let is_released =
            self.release_private_git().inspect_err(|error| tracing::info!("rebuilding a worktree: {error}")).is_ok();
        self.checked_out = Some(commit.into());
        if is_released && self.is_intact() {
            match self.reset(commit, cancel) {
                Err(WorktreeError::Git(GitError::Command { cause, .. })) => {
                    tracing::info!("rebuilding a worktree: {cause}")
                }
                result => return result,
            }
        }
        self.rebuild(commit, cancel)
    }

    /// In recovery, the commit is the one that the last owner checked out.
    pub(super) fn checked_out_commit(&self) -> Result<CommitId> {
        Ok(match (&self.checked_out, &self.record.pending_snapshot) {
            (Some(commit), _) => commit.clone(),
            (None, Some(pending)) => pending.base.clone(),
            (None, None) => Repo::discover(&self.git_dir())?.start(None)?.commit,
        })
    }

    fn rebuild(&mut self, commit: &str, cancel: &Cancel) -> Result<()> {
        self.discard()?;
        let added = self.repo.add_worktree(&self.path, commit, |git| git.map(|process| self.host(process)))?;
        // Git does not sync the files that register a worktree, and cannot save its work without them.
        for name in ["commondir", "HEAD", "gitdir"] {
            dirs::sync(&added.git_dir().join(name))?;
        }
        dirs::sync(&self.path.join(".git"))?;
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
        self.record.git_customisation = Customisation::default();
        // `.git` goes first, so that a worktree that is half removed never counts as intact.
        let parts = [
            self.path.join(".git"),
            owner_link(&self.path),
            self.private_git_dir(),
            self.path.clone(),
            self.path.with_extension("target"),
            crate::environment::folder_of(&self.path),
        ];
        for part in &parts {
            if let Err(error) = self.remove_part(part) {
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

    /// If the worktree's folder has become a link, what lies behind that link is not the worktree's.
    fn remove_part(&self, part: &Path) -> io::Result<()> {
        let is_behind_link = part.parent() == Some(self.path.as_path()) && self.path.is_symlink();
        if is_behind_link {
            Ok(())
        } else if part == self.private_git_dir() {
            untrusted::remove(part)
        } else {
            dirs::remove(part)
        }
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
        self.record.save(&self.path)
    }

    /// The extension stays as earlier releases wrote it, since worktrees outlive an upgrade.
    fn pid_file(&self) -> PathBuf {
        self.path.with_extension("roll")
    }
}

impl Drop for Lease {
    fn drop(&mut self) {
        // The user's own git must not read what a command configured.
        if !self.owner_crashed
            && let Err(error) = self.release_private_git()
        {
            tracing::warn!("{error}");
        }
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
