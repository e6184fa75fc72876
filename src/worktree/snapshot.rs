//! Saves everything that was written in a worktree under a ref, whatever state the agent left git in.

use std::collections::{BTreeSet, HashSet};
use std::ffi::OsStr;
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};

use super::lease::Quarantine;
use super::pending::{OWN_INDEX, PendingSnapshot, link_own_index};
use super::{Lease, Result, WorktreeError};
use crate::dirs;
use crate::git::{Git, GitError, Repo, TreeId, paths, short_name};
use crate::model::CommitId;
use crate::text::list;

const MAX_EXTRA_PARENTS: usize = 64;
/// Git keeps uncommitted work in these files during a rebase or a merge.
const AUTOSTASHES: [&str; 3] = ["rebase-merge/autostash", "rebase-apply/autostash", "MERGE_AUTOSTASH"];

#[derive(Default)]
pub struct Snapshot {
    pub findings: Vec<String>,
    /// Why the worktree is kept, if the ref does not hold all of the work.
    pub kept: Option<String>,
}

/// What the agent chose through the live index, which saving otherwise ignores.
#[derive(Default)]
struct IndexChoices {
    /// Ignored files that the agent added all the same.
    force_added: Vec<PathBuf>,
    /// Files that the agent left out of a sparse checkout, and so did not delete.
    sparse: HashSet<PathBuf>,
}

impl Lease {
    /// Saves the work under its ref. Returns `None` if no snapshot is pending.
    pub fn save(&mut self) -> Result<Option<Snapshot>> {
        let Some(pending) = &self.record.pending_snapshot else { return Ok(None) };
        let snapshot = self
            .snapshot(pending)
            .map_err(|cause| WorktreeError::Unsaved { path: self.path.clone(), cause: Box::new(cause) })?;
        self.record.quarantine = snapshot
            .kept
            .clone()
            .map(|reason| Quarantine::UnsavedWork { reference: pending.reference.clone(), reason });
        self.record.pending_snapshot = None;
        self.save_record()?;
        Ok(Some(snapshot))
    }

    /// Returns a tree of what has been written so far. The worktree and both its indexes are left alone.
    pub fn checkpoint(&self) -> Result<TreeId> {
        let index = self.git_dir().join("laneway-glimpse");
        dirs::remove(&index)?;
        dirs::remove(&index.with_extension("lock"))?;
        fs_err::hard_link(self.git_dir().join(OWN_INDEX), &index)?;
        let git = |arguments: &[&str]| self.git(arguments).env("GIT_INDEX_FILE", &index);
        let mut changed = changed_paths(git)?;
        changed.retain(|path| !is_folder(path));
        if let Some(pending) = &self.record.pending_snapshot {
            let is_provisioned = pending.provisioned(&self.path);
            changed.retain(|path| !is_provisioned(path));
        }
        Ok(write_tree(git, &changed)?)
    }

    fn snapshot(&self, pending: &PendingSnapshot) -> Result<Snapshot> {
        let mut snapshot = Snapshot::default();
        let has_files = self.path.exists();
        if !has_files && !self.git_dir().exists() {
            return Ok(snapshot);
        }
        // A worktree's commits outlive its folder, and git needs a folder to read them from.
        fs_err::create_dir_all(&self.path)?;
        let mut unsaveable = self.changed_submodules(pending);
        if self.repo.resolve(&pending.reference)?.is_none() {
            let parents = self.parents(pending, &mut snapshot.findings);
            let parents: Vec<&str> = parents.iter().map(String::as_str).collect();
            let tree = if has_files {
                self.write_files(pending, &mut snapshot.findings, &mut unsaveable)?
            } else {
                // With the folder gone, the agent's last commit is all that is left of its work.
                self.repo.tree_of(parents.get(1).unwrap_or(&parents[0]))?
            };
            let commit = self.repo.commit_internal(&tree, &parents, &format!("Work saved as {}", pending.reference))?;
            let commit = self.without_secrets(pending, commit);
            self.repo.unlock_ref(&pending.reference)?;
            self.repo.create_ref(&pending.reference, &commit)?;
            self.tidy_git_state(&pending.base)?;
        }
        if !unsaveable.is_empty() {
            snapshot.kept = Some(format!(
                "work inside the submodule {} cannot land from here; it is kept in {}",
                list(unsaveable),
                self.path.display()
            ));
        }
        Ok(snapshot)
    }

    /// Leaves an index that matches the files, for the next checkout, and no branch checked out.
    fn tidy_git_state(&self, base: &str) -> Result<()> {
        fs_err::rename(self.git_dir().join(OWN_INDEX), self.git_dir().join("index"))?;
        if let Err(error) = Repo::discover(&self.git_dir()).and_then(|worktree| worktree.detach_head(base)) {
            tracing::debug!("the next checkout will have to move HEAD: {error}");
        }
        Ok(())
    }

    /// Returns the submodules that have gained changes or commits since the work began.
    fn changed_submodules(&self, pending: &PendingSnapshot) -> BTreeSet<String> {
        let report = self.work_in_submodules();
        let mut submodules = BTreeSet::new();
        for line in report.lines() {
            let is_new = !pending.submodules.lines().any(|earlier| earlier == line);
            if is_new && let Some(submodule) = line.split('\t').next() {
                submodules.insert(submodule.to_owned());
            }
        }
        submodules
    }

    /// Writes the worktree's files as a tree. Submodules with work in them are added to `unsaveable`.
    fn write_files(
        &self,
        pending: &PendingSnapshot,
        findings: &mut Vec<String>,
        unsaveable: &mut BTreeSet<String>,
    ) -> Result<TreeId> {
        let own_index = self.git_dir().join(OWN_INDEX);
        dirs::remove(&own_index.with_extension("lock"))?;
        let choices = self.index_choices(&own_index)?;
        // While the checkout counts as sparse, git notices a file that has appeared outside its patterns.
        let git = |arguments: &[&str]| {
            self.git(arguments)
                .env("GIT_INDEX_FILE", &own_index)
                .config(format!("core.sparseCheckout={}", pending.sparse))
        };
        let is_provisioned = pending.provisioned(&self.path);
        let mut changed = loop {
            let mut changed = changed_paths(git)?;
            let is_hidden =
                |path: &PathBuf| choices.sparse.contains(path) && self.path.join(path).symlink_metadata().is_err();
            changed.retain(|path| !is_provisioned(path) && !is_hidden(path));
            let mut found_nested = false;
            for folder in self.repositories_holding(&changed) {
                if self.path.join(&folder).join(".git").is_dir() {
                    findings.push(self.unnest(&folder)?);
                    found_nested = true;
                } else {
                    unsaveable.insert(folder.display().to_string());
                }
            }
            // Git lists the files of a nested repository only once that is a plain folder.
            if !found_nested {
                break changed;
            }
        };
        changed.retain(|path| !is_folder(path));
        changed.extend(choices.force_added.into_iter().filter(|path| !is_provisioned(path)));
        Ok(write_tree(git, &changed)?)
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
        folders.retain(|folder| folder.file_name().is_some() && self.path.join(folder).join(".git").exists());
        folders.into_iter().map(Path::to_path_buf).collect()
    }

    fn index_choices(&self, own_index: &Path) -> Result<IndexChoices> {
        let inode = |path: &Path| std::fs::metadata(path).map(|found| found.ino()).ok();
        if inode(&self.git_dir().join("index")) == inode(own_index) {
            return Ok(IndexChoices::default());
        }
        let list_files = |options: &[&str]| -> Result<Vec<PathBuf>> {
            // Git exits with 128 if the agent has ruined the index, which then lists nothing.
            let (_, output) = self.git(&["ls-files", "-z"]).args(options).run_allowing(&[128])?;
            Ok(paths(&output))
        };
        let mut force_added = list_files(&["--cached", "--ignored", "--exclude-standard"])?;
        force_added.retain(|path| self.path.join(path).is_file());
        let mut sparse = HashSet::new();
        for entry in list_files(&["-t"])? {
            if let Some(path) = entry.as_os_str().as_bytes().strip_prefix(b"S ") {
                sparse.insert(PathBuf::from(OsStr::from_bytes(path)));
            }
        }
        Ok(IndexChoices { force_added, sparse })
    }

    /// Moves a nested repository's `.git` away, since git would save only a pointer to a commit that nobody has.
    fn unnest(&self, folder: &Path) -> Result<String> {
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

    /// Returns the base, and any commit or stash that the agent made, so that none becomes unreachable.
    fn parents(&self, pending: &PendingSnapshot, findings: &mut Vec<String>) -> Vec<CommitId> {
        let mut parents = vec![pending.base.clone()];
        // With HEAD ruined, the files are still worth saving.
        let Ok(worktree) = Repo::discover(&self.git_dir()) else { return parents };
        let head = worktree.start(None).ok();
        if let Some(branch) = head.as_ref().and_then(|head| head.branch.as_ref()) {
            findings.push(format!(
                "the agent switched to the branch {}, so any commit that it made is on that branch too",
                short_name(branch)
            ));
        }
        let mut candidates: Vec<CommitId> = Vec::new();
        if let Some(head) = head {
            candidates.push(head.commit);
        }
        for name in AUTOSTASHES {
            if let Ok(text) = std::fs::read_to_string(self.git_dir().join(name)) {
                let stash = text.trim();
                findings.push(format!(
                    "an unfinished rebase or merge had put edits aside; they do not land, and are saved as {stash}"
                ));
                candidates.push(stash.to_owned());
            }
        }
        if let Ok(Some(stash)) = self.repo.resolve("refs/stash")
            && pending.stash.as_ref() != Some(&stash)
        {
            candidates.push(stash);
        }
        let mut visited = worktree.head_history().unwrap_or_default();
        visited.truncate(visited.len().saturating_sub(pending.earlier_heads));
        candidates.extend(visited);

        for commit in candidates {
            // A commit that cannot be looked up cannot be a parent either.
            if parents.len() <= MAX_EXTRA_PARENTS
                && !parents.iter().any(|parent| self.repo.contains(parent, &commit).unwrap_or(true))
            {
                parents.push(commit);
            }
        }
        parents
    }

    /// Returns a line of `SUBMODULE<tab>DETAIL` for each changed file, and each commit that exists only here.
    pub(super) fn work_in_submodules(&self) -> String {
        const REPORT: &str = r#"{ git status --porcelain -unormal; git rev-list --all --not --remotes --tags "$sha1"; } |
            while read -r line; do printf '%s\t%s\n' "$displaypath" "$line"; done"#;
        if !self.has_submodules() {
            return String::new();
        }
        let report = self.git(&["submodule", "--quiet", "foreach", "--recursive", REPORT]).config("submodule.active=.");
        let own_index = self.git_dir().join(OWN_INDEX);
        let index = if own_index.exists() { own_index } else { self.git_dir().join("index") };
        report.env("GIT_INDEX_FILE", index).text().unwrap_or_else(|error| format!("({error})"))
    }
}

/// Returns a tree of what a working tree holds now, and leaves its index alone.
pub fn tree_of_folder(worktree: &Repo) -> std::result::Result<TreeId, GitError> {
    let own_index = link_own_index(worktree.git_dir())?;
    let git = |arguments: &[&str]| worktree.git(arguments).env("GIT_INDEX_FILE", &own_index);
    let changed = changed_paths(git)?;
    if let Some(nested) = changed.iter().find(|path| is_folder(path)) {
        let nested = worktree.root().join(nested);
        let cause = format!("{} is a repository of its own; remove its .git first", nested.display());
        return Err(std::io::Error::other(cause).into());
    }
    write_tree(git, &changed)
}

/// Git lists a repository that lies inside the working tree as a folder, with a slash at its end.
fn is_folder(path: &Path) -> bool {
    path.as_os_str().as_bytes().ends_with(b"/")
}

fn changed_paths(git: impl Fn(&[&str]) -> Git) -> std::result::Result<Vec<PathBuf>, GitError> {
    let mut changed = paths(&git(&["ls-files", "-z", "--modified", "--others", "--exclude-standard"]).run()?);
    // Git lists new files first. One may lie where a tracked file or folder was, which must leave the index before.
    changed.reverse();
    Ok(changed)
}

fn write_tree(git: impl Fn(&[&str]) -> Git, changed: &[PathBuf]) -> std::result::Result<TreeId, GitError> {
    if !changed.is_empty() {
        let mut input: Vec<u8> = Vec::new();
        for path in changed {
            input.extend_from_slice(path.as_os_str().as_bytes());
            input.push(0);
        }
        let update =
            git(&["update-index", "--add", "--remove", "--replace", "-z", "--stdin"]).config("core.safecrlf=false");
        update.map(|process| process.stdin(input)).run()?;
    }
    // A partial clone lacks the blobs outside its sparse patterns.
    git(&["write-tree", "--missing-ok"]).text()
}
