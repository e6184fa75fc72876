//! Saves everything that was written in a worktree under a ref, whatever state the agent left git in.

use std::collections::{BTreeSet, HashSet};
use std::ffi::OsStr;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};
use std::time::SystemTime;

use super::history::History;
use super::letter_case::Rename;
use super::pending::{OWN_INDEX, PendingSnapshot};
use super::record::{Quarantine, RECORD_BACKUP};
use super::staging::{case_renames, changed_paths, is_folder, write_tree};
use super::{IgnoredFiles, Lease, Result, WorktreeError};
use crate::dirs;
use crate::git::{Git, GitError, Repo, TreeId, paths, untrusted};
use crate::model::CommitId;
use crate::text::list;

/// The index in which a snapshot is put together.
const SAVING_INDEX: &str = "laneway-saving";

#[derive(Default)]
pub struct Snapshot {
    pub findings: Vec<String>,
    /// Why the worktree is kept, if the ref does not hold all of the work.
    pub kept: Option<String>,
}

/// How the work in a worktree came to its end.
#[derive(Clone, Copy, PartialEq)]
pub enum Ending {
    Orderly,
    /// The runner died, perhaps with the machine.
    Crash,
}

/// The index with which a snapshot compares the files.
#[derive(Clone, Copy, PartialEq)]
enum StartingIndex {
    /// The index from before the work, which spares git from reading unchanged files.
    Own,
    /// An index made from the base commit.
    Rebuilt,
}

/// What has been learnt so far, while a snapshot is taken.
struct Draft {
    findings: Vec<String>,
    /// The submodules that hold work.
    unsaveable: BTreeSet<String>,
}

/// What the agent chose through its index, which saving otherwise ignores.
#[derive(Default)]
struct IndexChoices {
    /// Ignored files that the agent added all the same.
    force_added: Vec<PathBuf>,
    /// Files that the agent left out of a sparse checkout, and so did not delete.
    sparse: HashSet<PathBuf>,
}

impl Lease {
    /// Saves the work under its ref, whole and on disk. Returns `None` if no snapshot is pending.
    pub fn save(&mut self) -> Result<Option<Snapshot>> {
        self.save_after(Ending::Orderly)
    }

    pub(super) fn save_after(&mut self, ending: Ending) -> Result<Option<Snapshot>> {
        let Some(pending) = &self.record.pending_snapshot else { return Ok(None) };
        let snapshot = self
            .snapshot(pending, ending)
            .map_err(|cause| WorktreeError::Unsaved { path: self.path.clone(), cause: Box::new(cause) })?;
        self.record.quarantine = snapshot
            .kept
            .clone()
            .map(|reason| Quarantine::UnsavedWork { reference: pending.reference.clone(), reason });
        self.record.pending_snapshot = None;
        self.save_record()?;
        for name in [RECORD_BACKUP, OWN_INDEX] {
            dirs::remove(&self.git_dir().join(name))?;
        }
        Ok(Some(snapshot))
    }

    /// Returns a tree of what has been written so far. The worktree and its indexes are left alone. Returns
    /// `None` while HEAD is away from the base, since the files then hold more than the agent's own change.
    pub fn checkpoint(&self, base: &str) -> Result<Option<TreeId>> {
        let index = self.unused_index("laneway-glimpse")?;
        fs_err::hard_link(self.git_dir().join(OWN_INDEX), &index)?;
        let git = |arguments: &[&str]| self.git(arguments).env("GIT_INDEX_FILE", &index);
        let mut changed = changed_paths(git)?;
        changed.retain(|path| !is_folder(path));
        let mut renames = Vec::new();
        if let Some(pending) = &self.record.pending_snapshot {
            let is_provisioned = pending.provisioned(&self.path);
            changed.retain(|path| !is_provisioned(path));
            changed.extend(self.included_ignored_files(pending));
            renames = self.renames(pending, git)?;
        }
        let tree = write_tree(git, changed, &renames)?;
        Ok(self.private_folder().head_builds_on(base).then_some(tree))
    }

    fn snapshot(&self, pending: &PendingSnapshot, ending: Ending) -> Result<Snapshot> {
        let has_files = self.path.exists();
        if !has_files && !self.git_dir().exists() {
            return Ok(Snapshot::default());
        }
        // A worktree's commits outlive its folder, and git needs a folder to read them from.
        fs_err::create_dir_all(&self.path)?;
        self.private_folder().disarm(&self.repo)?;
        let mut draft = Draft { findings: Vec::new(), unsaveable: self.changed_submodules(pending) };
        let mut history = self.history(pending, &mut draft.findings)?;
        let commit_files = |start: StartingIndex, history: &History, draft: &mut Draft| -> Result<CommitId> {
            let tree = if has_files {
                self.write_files(pending, start, ending, draft)?
            } else {
                // With the folder gone, the agent's last commit is all that is left of its work.
                let head = history.head.as_ref().or(history.other_base.as_ref());
                self.repo.tree_of(head.unwrap_or(&pending.base))?
            };
            self.commit_work(pending, history, &tree, &mut draft.findings)
        };
        let first_try =
            self.save_whole(pending, &pending.reference, || commit_files(StartingIndex::Own, &history, &mut draft));
        if let Err(error) = first_try {
            // `git gc` or a power loss may have taken objects or the index, which the files can supply again.
            tracing::info!("saving again, from the files alone: {error}");
            history = self.history(pending, &mut Vec::new())?;
            history.commits.retain(|commit| self.repo.new_objects(commit, &pending.base).is_ok());
            self.save_whole(pending, &pending.reference, || {
                commit_files(StartingIndex::Rebuilt, &history, &mut draft)
            })?;
        }
        self.tidy_git_state(pending)?;
        if has_files {
            self.save_files_that_do_not_land(pending, &mut draft.findings)?;
        }
        let kept = (!draft.unsaveable.is_empty()).then(|| {
            format!(
                "work inside the submodule {} cannot land from here; it is kept in {}",
                list(&draft.unsaveable),
                self.path.display()
            )
        });
        Ok(Snapshot { findings: draft.findings, kept })
    }

    /// Makes a commit and puts it under a ref, unless the ref exists. Afterwards the ref holds objects that are all
    /// present and on disk, or this fails and there is no ref.
    fn save_whole(
        &self,
        pending: &PendingSnapshot,
        reference: &str,
        make_commit: impl FnOnce() -> Result<CommitId>,
    ) -> Result<()> {
        let began = SystemTime::now();
        self.repo.unlock_ref(reference)?;
        let commit = match self.repo.resolve(reference)? {
            Some(commit) => commit,
            None => {
                let commit = self.without_secrets(pending, &make_commit()?)?;
                self.repo.create_ref(reference, &commit)?;
                commit
            }
        };
        // `git gc` may remove an object until a ref holds it, so the objects are counted only now.
        let objects = self.repo.new_objects(&commit, &pending.base);
        let synced = objects.and_then(|objects| self.repo.sync_objects(&objects, began));
        if synced.is_err() {
            self.repo.delete_ref(reference)?;
        }
        Ok(synced?)
    }

    /// Saves edited copies, and ignored files that may be source, each under a ref beside the work's.
    fn save_files_that_do_not_land(&self, pending: &PendingSnapshot, findings: &mut Vec<String>) -> Result<()> {
        let undecided = self.undecided_files_outside(&self.git_dir().join("index"))?;
        let kinds = [
            (self.edited_copies(pending)?, copies_ref(&pending.reference), "edits to copied files"),
            (undecided, IgnoredFiles::undecided_ref(&pending.reference), "files that git ignores"),
        ];
        for (files, reference, kind) in kinds.into_iter().filter(|(files, ..)| !files.is_empty()) {
            let names = list(files.iter().map(|path| path.display()));
            self.save_whole(pending, &reference, || {
                let index = self.empty_scratch_index()?;
                let tree = write_tree(|arguments: &[&str]| self.git_without_sparseness(&index, arguments), files, &[])?;
                Ok(self.repo.commit_internal(&tree, &[&pending.base], &format!("Work saved as {reference}"))?)
            })?;
            findings.push(format!("{kind} do not land, and are saved as {reference}: {names}"));
        }
        Ok(())
    }

    /// Returns the copied files that the work changed, and that git does not ignore.
    fn edited_copies(&self, pending: &PendingSnapshot) -> Result<Vec<PathBuf>> {
        // Reading a FIFO would never end.
        let contents = |folder: &Path, path: &Path| {
            let file = folder.join(path);
            if file.is_file() { std::fs::read(file).ok() } else { None }
        };
        let is_edited = |path: &&PathBuf| {
            pending.was_touched(&self.path.join(path)) && contents(&self.path, path) != contents(self.repo.root(), path)
        };
        let mut edited: Vec<PathBuf> = pending.copies.iter().filter(is_edited).cloned().collect();
        if !edited.is_empty() {
            let not_ignored = paths(&self.git(&["ls-files", "-z", "--others", "--exclude-standard"]).run()?);
            edited.retain(|path| not_ignored.contains(path));
        }
        Ok(edited)
    }

    /// Leaves an index that matches the files, for the next checkout, and no branch checked out.
    fn tidy_git_state(&self, pending: &PendingSnapshot) -> Result<()> {
        let saved_index = self.git_dir().join(SAVING_INDEX);
        dirs::if_found(fs_err::rename(&saved_index, self.git_dir().join("index")))?;
        // A rename does nothing if both names are links to one file.
        dirs::remove(&saved_index)?;
        if !pending.had_private_git()
            && let Err(error) = Repo::discover(&self.git_dir()).and_then(|worktree| worktree.detach_head(&pending.base))
        {
            tracing::debug!("the next checkout will have to move HEAD: {error}");
        }
        Ok(())
    }

    /// Returns the path for an index in the worktree's git folder, with no file and no lock there.
    fn unused_index(&self, name: &str) -> Result<PathBuf> {
        let index = self.git_dir().join(name);
        dirs::remove(&index)?;
        dirs::remove(&index.with_extension("lock"))?;
        Ok(index)
    }

    pub(super) fn empty_scratch_index(&self) -> Result<PathBuf> {
        self.unused_index("laneway-scratch")
    }

    pub(super) fn git_without_sparseness(&self, index: &Path, arguments: &[&str]) -> Git {
        self.git(arguments).env("GIT_INDEX_FILE", index).config("core.sparseCheckout=false")
    }

    fn included_ignored_files(&self, pending: &PendingSnapshot) -> Vec<PathBuf> {
        let is_in_nested_repository =
            |path: &PathBuf| !self.repositories_holding(std::slice::from_ref(path)).is_empty();
        let included = pending.ignored.included().cloned();
        included.filter(|path| pending.is_new_file(&self.path, path) && !is_in_nested_repository(path)).collect()
    }

    fn renames(&self, pending: &PendingSnapshot, git: impl Fn(&[&str]) -> Git) -> Result<Vec<Rename>> {
        let mut renames = case_renames(&self.repo, &self.path, git)?;
        renames.retain(|rename| !pending.misspelled.contains(&rename.from));
        Ok(renames)
    }

    /// Returns the submodules that have gained changes or commits since the work began.
    fn changed_submodules(&self, pending: &PendingSnapshot) -> BTreeSet<String> {
        // Git reads a submodule's commit through its `.git`, when the files are saved.
        let imported = self.import_submodules().and_then(|failed| self.restore_git_links().map(|()| failed));
        let mut submodules = imported.unwrap_or_else(|error| BTreeSet::from([format!("({error})")]));
        let report = self.work_in_submodules();
        for line in report.lines() {
            let is_new = !pending.submodules.lines().any(|earlier| earlier == line);
            if is_new && let Some(submodule) = line.split('\t').next() {
                submodules.insert(submodule.to_owned());
            }
        }
        submodules
    }

    /// Writes the worktree's files as a tree. The index from before the work stays as it is, for another try.
    fn write_files(
        &self,
        pending: &PendingSnapshot,
        start: StartingIndex,
        ending: Ending,
        draft: &mut Draft,
    ) -> Result<TreeId> {
        let index = self.unused_index(SAVING_INDEX)?;
        match start {
            StartingIndex::Own => fs_err::hard_link(self.git_dir().join(OWN_INDEX), &index)?,
            StartingIndex::Rebuilt => drop(self.git_without_sparseness(&index, &["read-tree", &pending.base]).run()?),
        }
        let choices = self.index_choices(start)?;
        // While the checkout counts as sparse, git notices a file that has appeared outside its patterns.
        let git = |arguments: &[&str]| {
            self.git(arguments).env("GIT_INDEX_FILE", &index).config(format!("core.sparseCheckout={}", pending.sparse))
        };
        let is_provisioned = pending.provisioned(&self.path);
        // With both indexes lost, nothing tells a deleted file from one outside the sparse patterns.
        let is_sparseness_lost = pending.sparse && start == StartingIndex::Rebuilt && choices.sparse.is_empty();
        let is_hidden = |path: &PathBuf| {
            (is_sparseness_lost || choices.sparse.contains(path)) && self.path.join(path).symlink_metadata().is_err()
        };
        let mut changed = loop {
            let mut changed = changed_paths(git)?;
            changed.retain(|path| !is_provisioned(path) && !is_hidden(path));
            let mut found_nested = false;
            for folder in self.repositories_holding(&changed) {
                if self.path.join(&folder).join(".git").is_dir() {
                    draft.findings.push(self.unnest(&folder)?);
                    found_nested = true;
                } else {
                    draft.unsaveable.insert(folder.display().to_string());
                }
            }
            // Git lists the files of a nested repository only once that is a plain folder.
            if !found_nested {
                break changed;
            }
        };
        changed.retain(|path| !is_folder(path));
        changed.extend(choices.force_added.iter().filter(|path| !is_provisioned(path)).cloned());
        changed.extend(self.included_ignored_files(pending));
        if ending == Ending::Crash {
            let tracked: HashSet<PathBuf> = paths(&git(&["ls-files", "-z"]).run()?).into_iter().collect();
            changed
                .retain(|path| !(tracked.contains(path) && pending.was_emptied_by_power_loss(&self.path.join(path))));
        }
        Ok(write_tree(git, changed, &self.renames(pending, git)?)?)
    }

    /// Returns the folders inside the worktree that have a `.git` of their own, and are or hold one of `paths`.
    fn repositories_holding(&self, paths: &[PathBuf]) -> Vec<PathBuf> {
        let mut folders: HashSet<&Path> = HashSet::new();
        for path in paths {
            if is_folder(path) {
                folders.insert(path.as_path());
            }
            folders.extend(path.ancestors().skip(1));
        }
        folders.retain(|folder| {
            let git = folder.join(".git");
            // A repository behind a link is not the worktree's, and may be the user's.
            folder.file_name().is_some()
                && self.path.join(&git).exists()
                && untrusted::link_above(&self.path, &git).is_none()
        });
        folders.into_iter().map(Path::to_path_buf).collect()
    }

    fn index_choices(&self, start: StartingIndex) -> Result<IndexChoices> {
        let index = match (self.agents_index()?, start) {
            (Some(index), _) => index,
            (None, StartingIndex::Own) => return Ok(IndexChoices::default()),
            // An index that was made from a commit does not say which files are outside the sparse patterns.
            (None, StartingIndex::Rebuilt) => self.git_dir().join(OWN_INDEX),
        };
        let list_files = |options: &[&str]| -> Result<Vec<PathBuf>> {
            match self.git(&["ls-files", "-z"]).args(options).env("GIT_INDEX_FILE", &index).run() {
                // The agent may have ruined its index.
                Err(GitError::Command { .. }) => Ok(Vec::new()),
                output => Ok(paths(&output?)),
            }
        };
        let mut force_added = list_files(&["--cached", "--ignored", "--exclude-standard"])?;
        force_added.retain(|path| self.path.join(path).is_file() && untrusted::link_above(&self.path, path).is_none());
        let mut sparse = HashSet::new();
        for entry in list_files(&["-t"])? {
            if let Some(path) = entry.as_os_str().as_bytes().strip_prefix(b"S ") {
                sparse.insert(PathBuf::from(OsStr::from_bytes(path)));
            }
        }
        Ok(IndexChoices { force_added, sparse })
    }

    /// Moves a nested repository's `.git` away, since git would save only a pointer to a commit that nobody has.
    pub(super) fn unnest(&self, folder: &Path) -> Result<String> {
        let nested_folder = self.path.with_file_name("nested");
        fs_err::create_dir_all(&nested_folder)?;
        let kept = nested_folder.join(format!("{:012x}.git", fastrand::u64(..1 << 48)));
        fs_err::rename(self.path.join(folder).join(".git"), &kept)?;
        let folder = folder.components().as_path().display();
        Ok(format!(
            "{folder}/ was a nested repository; its files are saved as plain files, and its history is in {}",
            kept.display()
        ))
    }
}

/// Returns the refs beside a work's ref, which hold the files of that attempt that do not land.
pub fn refs_beside(reference: &str) -> [String; 2] {
    [copies_ref(reference), IgnoredFiles::undecided_ref(reference)]
}

fn copies_ref(reference: &str) -> String {
    format!("{reference}-copies")
}
