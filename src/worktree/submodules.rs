//! Checks out a worktree's submodules, and finds work inside them.
//!
//! A command can point a submodule's `.git` at config of its own, whose filters git would run. Git is therefore never
//! left to descend into a submodule. Each is visited here, with its real git folder named outright.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

use super::registry::point_at;
use super::{Lease, Result};
use crate::dirs;
use crate::git::{Git, GitError, Head, PrivateFolder, Repo, paths, untrusted};
use crate::model::CommitId;
use crate::process::Cancel;

/// With this option, git compares only the commit of a submodule, and starts no git inside it.
const NO_DESCENT: &str = "--ignore-submodules=dirty";

/// A submodule at any depth. With empty paths, this stands for the worktree itself.
#[derive(Default)]
pub(super) struct Submodule {
    name: String,
    /// This path is relative to the worktree.
    pub path: PathBuf,
    /// This path is relative to the worktree's git folder, whether the real one or the private one.
    pub git_dir: PathBuf,
    /// The commit that the enclosing repository records.
    commit: CommitId,
}

impl Lease {
    /// Returns the submodules of the checked-out commit that are in the worktree, each before those inside it.
    pub(super) fn submodules(&self) -> Result<Vec<Submodule>> {
        let mut found = Vec::new();
        self.collect_submodules(&self.outermost()?, &self.repo, &mut found)?;
        Ok(found)
    }

    fn collect_submodules(&self, parent: &Submodule, repo: &Repo, found: &mut Vec<Submodule>) -> Result<()> {
        for child in children(parent, repo)? {
            let link = child.path.join(".git");
            let is_present = untrusted::link_above(&self.path, &link).is_none()
                && self.path.join(&link).symlink_metadata().is_ok()
                && self.git_dir().join(&child.git_dir).is_dir();
            if is_present {
                let mut inner = Vec::new();
                self.collect_submodules(&child, &self.open_submodule(&child)?, &mut inner)?;
                found.push(child);
                found.append(&mut inner);
            }
        }
        Ok(())
    }

    fn outermost(&self) -> Result<Submodule> {
        Ok(Submodule { commit: self.checked_out_commit()?, ..Submodule::default() })
    }

    pub(super) fn open_submodule(&self, submodule: &Submodule) -> Result<Repo> {
        let git_dir = self.git_dir().join(&submodule.git_dir);
        let repo = Repo::discover(&git_dir)?;
        // From a damaged git folder, the search goes on to the enclosing repository.
        if repo.git_dir() != fs_err::canonicalize(&git_dir)? {
            return Err(GitError::NoRepository(git_dir).into());
        }
        Ok(repo)
    }

    pub(super) fn git_in(&self, submodule: &Submodule, arguments: &[&str]) -> Git {
        // Collecting the components drops the slash that joining an empty path leaves.
        let folder: PathBuf = self.path.join(&submodule.path).components().collect();
        let git_dir: PathBuf = self.git_dir().join(&submodule.git_dir).components().collect();
        self.git_at(&folder, &git_dir, arguments)
    }

    /// Makes each submodule a clean checkout of its recorded commit.
    pub(super) fn update_submodules(&self, cancel: &Cancel) -> Result<()> {
        self.update_children(&self.outermost()?, &self.repo, cancel)
    }

    /// Clones from the user's own clones where there are any. `--init` would write to the user's config.
    fn update_children(&self, parent: &Submodule, repo: &Repo, cancel: &Cancel) -> Result<()> {
        let children = children(parent, repo)?;
        if children.is_empty() {
            return Ok(());
        }
        let mut update = self
            .git_in(parent, &["submodule", "--quiet", "update", "--checkout", "--force", "--"])
            .config("submodule.active=.")
            .config("fetch.recurseSubmodules=false");
        if self.repo.git_dir().join("modules").is_dir() {
            update = update.config("protocol.file.allow=always");
        }
        for child in &children {
            self.reconnect_submodule(child)?;
            let users_clone = self.repo.git_dir().join(&child.git_dir);
            if users_clone.is_dir() {
                update = update.config(format!("submodule.{}.url={}", child.name, users_clone.display()));
            }
            let path = child.path.strip_prefix(&parent.path).unwrap_or(&child.path);
            update = update.args([format!(":(literal){}", path.display())]);
        }
        update.until(cancel).run()?;
        for child in &children {
            self.git_in(child, &["clean", "--quiet", "-d", "--force", "--force"]).until(cancel).run()?;
            self.update_children(child, &self.open_submodule(child)?, cancel)?;
        }
        Ok(())
    }

    /// Leaves the submodule's folder tied to its real git folder, or empty if it has yet to be cloned.
    fn reconnect_submodule(&self, submodule: &Submodule) -> Result<()> {
        if let Some(link) = untrusted::link_above(&self.path, &submodule.path.join(".git")) {
            dirs::remove(&link)?;
        }
        let folder = self.path.join(&submodule.path);
        let git_dir = self.git_dir().join(&submodule.git_dir);
        if git_dir.is_dir() && folder.is_dir() {
            return Ok(point_at(&folder, &git_dir)?);
        }
        untrusted::remove(&folder)?;
        Ok(fs_err::create_dir_all(&folder)?)
    }

    /// Gives each submodule's real git folder the commits, refs and HEAD that commands left in its private one.
    /// Returns the submodules for which that failed.
    pub(super) fn import_submodules(&self) -> Result<BTreeSet<String>> {
        untrusted::remove_special_files(&self.private_git_dir().join("modules"))?;
        let mut failed = BTreeSet::new();
        for submodule in self.submodules()? {
            if let Err(error) = self.import_submodule(&submodule) {
                tracing::info!("cannot import the submodule {}: {error}", submodule.path.display());
                failed.insert(submodule.path.display().to_string());
            }
        }
        Ok(failed)
    }

    fn import_submodule(&self, submodule: &Submodule) -> Result<()> {
        let real = self.open_submodule(submodule)?;
        let folder = PrivateFolder::at(self.private_git_dir().join(&submodule.git_dir));
        folder.disarm(&real)?;
        let Some(private) = folder.open(&real)? else { return Ok(()) };
        private.import_refs()?;
        if let Head::At(head) = private.head()
            && head != real.start(None)?.commit
        {
            private.import(&head)?;
            private.import_lfs_files()?;
            self.git_in(submodule, &["reset", "--quiet", &head, "--"]).run()?;
        }
        Ok(())
    }

    /// Returns a line of `SUBMODULE<tab>DETAIL` for each changed file, and each commit that exists only here.
    pub(super) fn work_in_submodules(&self) -> String {
        self.report_on_submodules().unwrap_or_else(|error| format!("({error})"))
    }

    fn report_on_submodules(&self) -> Result<String> {
        let mut lines = Vec::new();
        for submodule in self.submodules()? {
            let status = self.git_in(&submodule, &["status", "--porcelain", "-unormal", NO_DESCENT]).text()?;
            let unpublished = ["rev-list", "--all", "--not", "--remotes", "--tags", &submodule.commit, "--"];
            let commits = self.git_in(&submodule, &unpublished).text()?;
            for line in status.lines().chain(commits.lines()) {
                lines.push(format!("{}\t{}", submodule.path.display(), line.trim()));
            }
        }
        Ok(lines.join("\n"))
    }

    /// Returns the tracked files that differ from the checked-out commit. A submodule counts as one file.
    pub fn modified_files(&self) -> Result<Vec<PathBuf>> {
        let differences = |submodule: &Submodule| -> Result<Vec<PathBuf>> {
            let diff = ["diff", "--name-only", "-z", "--no-renames", NO_DESCENT, &submodule.commit, "--"];
            Ok(paths(&self.git_in(submodule, &diff).run()?))
        };
        let mut modified = differences(&self.outermost()?)?;
        for submodule in self.submodules()? {
            let is_listed = modified.iter().any(|path| submodule.path.starts_with(path));
            if !is_listed && !differences(&submodule)?.is_empty() {
                modified.push(submodule.path);
            }
        }
        Ok(modified)
    }
}

fn children(parent: &Submodule, repo: &Repo) -> Result<Vec<Submodule>> {
    let mut children = Vec::new();
    for gitlink in repo.gitlinks(&parent.commit)? {
        children.push(Submodule {
            path: parent.path.join(&gitlink.path),
            git_dir: parent.git_dir.join(Path::new("modules").join(&gitlink.name)),
            name: gitlink.name,
            commit: gitlink.commit,
        });
    }
    Ok(children)
}
