//! Moves one of the user's branches and its checkout, in a way that can be undone after a crash.
//!
//! Git writes the files, then the index, then the ref, and a kill can leave any of them half done. So a move is
//! recorded before it begins. Whoever finds that record later removes the move's locks and puts its files back.

use std::collections::HashSet;
use std::ffi::OsString;
use std::io;
use std::os::unix::ffi::{OsStrExt, OsStringExt};
use std::path::{Path, PathBuf};
use std::time::{Duration, SystemTime};

use serde::{Deserialize, Serialize};
use sysinfo::{ProcessRefreshKind, ProcessesToUpdate, System, UpdateKind};

use super::checkout::working_tree_of;
use super::{Repo, Result, paths};
use crate::dirs;
use crate::model::{BranchMove, CommitId};

/// A write that is cut short ends at a multiple of this.
const BLOCK_BYTES: usize = 512;

#[derive(Serialize, Deserialize)]
struct MoveRecord {
    branch: String,
    from: CommitId,
    to: CommitId,
    /// The git directory of the branch's checkout. It is relative to the common one, since a repository may be moved.
    git_dir: Option<PathBuf>,
    /// The files whose edits the move leaves in place.
    kept: Vec<PathBuf>,
}

impl Repo {
    /// Moves a branch forward, with its checkout if it has one, or changes nothing. Uncommitted edits stay; in the
    /// files of `keep` they stay even if the new commits change those files too.
    pub fn move_branch(&self, branch_move: &BranchMove, checkout: Option<&Repo>, keep: &[String]) -> Result<()> {
        let BranchMove { branch, from, to, .. } = branch_move;
        let _lock = self.lock_moves()?;
        self.undo_recorded_move()?;
        let mut record =
            MoveRecord { branch: branch.clone(), from: from.clone(), to: to.clone(), git_dir: None, kept: Vec::new() };
        if let Some(checkout) = checkout {
            let index_lock = checkout.git_dir.join("index.lock");
            if index_lock.try_exists()? {
                return Err(in_use(&index_lock).into());
            }
            record.git_dir = Some(checkout.git_dir.strip_prefix(&self.common_dir).unwrap_or(&checkout.git_dir).into());
            record.kept = checkout.edited_on_both_sides(from, to, keep)?;
        }
        dirs::save_json(&self.move_record_path(), &record)?;

        let moved = match checkout {
            Some(checkout) => checkout.fast_forward(&record),
            None => self.advance_ref(branch, from, to),
        };
        if moved.is_ok() {
            dirs::remove(&self.move_record_path())?;
        } else if let Err(error) = self.undo_recorded_move() {
            tracing::warn!("the move of {branch} is left for the next integration to undo: {error}");
        }
        moved
    }

    /// Cleans up after a [`Self::move_branch`] that was killed. The user's own edits stay, whenever they were made.
    pub fn undo_interrupted_move(&self) -> Result<()> {
        let _lock = self.lock_moves()?;
        self.undo_recorded_move()
    }

    fn lock_moves(&self) -> Result<dirs::Lock> {
        let folder = dirs::journal(&self.common_dir);
        dirs::create_private(&folder)?;
        Ok(dirs::lock(&folder.join("branch-move.lock"))?)
    }

    fn move_record_path(&self) -> PathBuf {
        dirs::journal(&self.common_dir).join("branch-move.json")
    }

    fn fast_forward(&self, record: &MoveRecord) -> Result<()> {
        // Git leaves a file alone when the index already has it as the new commit does.
        self.stage_from(&record.to, &record.kept)?;
        let options = ["--quiet", "--ff-only", "--no-autostash", "--no-overwrite-ignore", "--no-verify-signatures"];
        self.git(&["merge"]).args(options).args([&record.to]).run().map(drop)
    }

    fn undo_recorded_move(&self) -> Result<()> {
        let path = self.move_record_path();
        let Some(bytes) = dirs::if_found(fs_err::read(&path))? else { return Ok(()) };
        // With a damaged record no file is recognised, so all are protected as the user's.
        if let Ok(record) = serde_json::from_slice::<MoveRecord>(&bytes) {
            let checkout = self.checkout_in(&record)?;
            let began = fs_err::metadata(&path)?.modified()?;
            checkout.as_ref().unwrap_or(self).remove_locks_of(&record, began)?;
            if let Some(checkout) = checkout {
                checkout.restore_files(&record)?;
            }
        }
        Ok(dirs::remove(&path)?)
    }

    /// Returns the checkout that a move was updating, unless the user has removed it since.
    fn checkout_in(&self, record: &MoveRecord) -> Result<Option<Repo>> {
        let Some(relative) = &record.git_dir else { return Ok(None) };
        let git_dir = self.common_dir.join(relative);
        match working_tree_of(&git_dir) {
            Ok(Some(folder)) if folder.exists() => Ok(Some(Repo::at(&folder)?)),
            _ => Ok(None),
        }
    }

    /// Removes the lock files that were made since a move began, unless a running git may hold them.
    fn remove_locks_of(&self, record: &MoveRecord, began: SystemTime) -> Result<()> {
        let mut locks = Vec::new();
        for name in [record.branch.as_str(), "packed-refs", "reftable/tables.list"] {
            locks.push(self.common_dir.join(format!("{name}.lock")));
        }
        if record.git_dir.is_some() {
            for name in ["index", "HEAD", "ORIG_HEAD", "AUTO_MERGE", "reftable/tables.list"] {
                locks.push(self.git_dir.join(format!("{name}.lock")));
            }
        }
        locks.retain(|lock| lock.metadata().and_then(|found| found.modified()).is_ok_and(|made| made >= began));
        let Some(first) = locks.first() else { return Ok(()) };
        if !self.wait_for_gits_started_since(began)? {
            return Err(in_use(first).into());
        }
        for lock in &locks {
            dirs::remove(lock)?;
        }
        Ok(())
    }

    /// Returns whether they have all ended. The wait is brief, since it is meant for a git that is being killed.
    fn wait_for_gits_started_since(&self, since: SystemTime) -> Result<bool> {
        // Start times are whole seconds, counted from a boot time that is rounded too.
        let since = since.duration_since(SystemTime::UNIX_EPOCH).unwrap_or_default().as_secs().saturating_sub(2);
        let is_candidate = |process: &sysinfo::Process| {
            let is_here = process.cwd().is_some_and(|folder| folder.starts_with(&self.root));
            process.name() == "git" && is_here && process.start_time() >= since
        };
        for _ in 0..30 {
            let mut table = System::new().map_err(io::Error::other)?;
            let detail = ProcessRefreshKind::nothing().without_tasks().with_cwd(UpdateKind::Always);
            table.refresh_processes_specifics(ProcessesToUpdate::All, true, detail);
            if !table.processes().values().any(is_candidate) {
                return Ok(true);
            }
            std::thread::sleep(Duration::from_millis(100));
        }
        Ok(false)
    }

    /// Puts back the index entries and the files that an unfinished move has changed.
    fn restore_files(&self, record: &MoveRecord) -> Result<()> {
        let Some(head) = self.resolve("HEAD")? else { return Ok(()) };
        if self.contains(&head, &record.to)? {
            return Ok(());
        }
        let committed_since = self.differing(&[record.from.as_str(), head.as_str()])?;
        let mut changed = self.differing(&[record.from.as_str(), record.to.as_str()])?;
        changed.retain(|path| !committed_since.contains(path));

        let unlike_target = self.differing(&["--cached", record.to.as_str()])?;
        let staged_by_move: Vec<PathBuf> = changed.difference(&unlike_target).cloned().collect();
        self.stage_from(&head, &staged_by_move)?;

        changed.retain(|path| !record.kept.contains(path));
        for path in &changed {
            if self.is_written_by(record, path)? {
                dirs::remove(&self.root.join(path))?;
            }
            self.remove_empty_folders_above(path);
        }
        let mut missing = paths(&self.git(&["ls-files", "--deleted", "-z"]).run()?);
        missing.retain(|path| changed.contains(path));
        if !missing.is_empty() {
            let restore = self.git(&["checkout-index", "--index", "-z", "--stdin"]);
            restore.map(|process| process.stdin(nul_terminated(&missing))).run()?;
        }
        Ok(())
    }

    fn differing(&self, sides: &[&str]) -> Result<HashSet<PathBuf>> {
        let diff = self.git(&["diff", "--name-only", "-z", "--no-renames"]).args(sides).args(["--"]);
        Ok(paths(&diff.run()?).into_iter().collect())
    }

    /// Returns whether a file is what the move writes, or what the move or its undoing leaves when cut short.
    fn is_written_by(&self, record: &MoveRecord, path: &Path) -> Result<bool> {
        let file = self.root.join(path);
        let Some(found) = dirs::if_found(fs_err::symlink_metadata(&file))? else { return Ok(false) };
        let on_disk = if self.is_behind_link(path) {
            return Ok(false);
        } else if found.is_symlink() {
            fs_err::read_link(&file)?.into_os_string().into_vec()
        } else if found.is_file() {
            fs_err::read(&file)?
        } else {
            return Ok(false);
        };

        // Most files pass through no filter, and comparing those needs no process.
        if let Some(name) = path.to_str() {
            if self.read_file(&record.to, name)?.as_ref() == Some(&on_disk) {
                return Ok(true);
            }
            if self.read_file(&record.from, name)?.as_ref() == Some(&on_disk) {
                return Ok(false);
            }
        }
        let new = self.as_checked_out(&record.to, path)?;
        if new.as_ref() == Some(&on_disk) {
            return Ok(true);
        }
        match self.as_checked_out(&record.from, path)? {
            // A user who deletes the last lines of a file also leaves the start of its old text.
            Some(old) if old.starts_with(&on_disk) => Ok(old != on_disk && on_disk.len().is_multiple_of(BLOCK_BYTES)),
            _ => Ok(new.is_some_and(|new| new.starts_with(&on_disk))),
        }
    }

    /// Returns the bytes that checking out a commit's file writes, if it has that file.
    fn as_checked_out(&self, commit: &str, path: &Path) -> Result<Option<Vec<u8>>> {
        let mut object = OsString::from(format!("{commit}:"));
        object.push(path);
        let (status, bytes) = self.git(&["cat-file", "--filters"]).args([object]).run_allowing(&[128])?;
        Ok((status == 0).then_some(bytes))
    }

    fn remove_empty_folders_above(&self, path: &Path) {
        if self.is_behind_link(path) {
            return;
        }
        for folder in path.ancestors().skip(1).filter(|folder| !folder.as_os_str().is_empty()) {
            // This fails for a folder that holds anything, which is to stay.
            let _ = std::fs::remove_dir(self.root.join(folder));
        }
    }

    /// Sets the index entries of these files to what a commit has.
    fn stage_from(&self, commit: &str, files: &[PathBuf]) -> Result<()> {
        // With no paths, `git reset` would move the branch instead.
        if files.is_empty() {
            return Ok(());
        }
        let reset = self.git(&["reset", "--quiet", commit, "--pathspec-from-file=-", "--pathspec-file-nul"]);
        reset.env("GIT_LITERAL_PATHSPECS", "1").map(|process| process.stdin(nul_terminated(files))).run().map(drop)
    }
}

fn in_use(lock: &Path) -> io::Error {
    io::Error::other(format!("another git holds {}, or has left it behind", lock.display()))
}

fn nul_terminated(files: &[PathBuf]) -> Vec<u8> {
    let mut bytes = Vec::new();
    for file in files {
        bytes.extend_from_slice(file.as_os_str().as_bytes());
        bytes.push(0);
    }
    bytes
}
