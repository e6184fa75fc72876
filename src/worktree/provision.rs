//! Makes a checkout usable: its submodules, copies of untracked files, its environment and the set-up command.

use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};

use super::setup::SetupRun;
use super::{Lease, Result, Use, WorktreeError};
use crate::dirs;
use crate::git::{GitError, Repo, paths, untrusted};
use crate::model::Worktree;
use crate::model::plan::Scope;

const INCLUDE_FILE: &str = ".worktreeinclude";

/// What every worktree of a run is given.
pub struct Provisioning {
    pub(super) settings: Worktree,
    /// Relative to the user's checkout.
    copies: Vec<PathBuf>,
    pub(super) caches: globset::GlobSet,
}

impl Provisioning {
    pub fn new(repo: &Repo, settings: &Worktree) -> std::result::Result<Self, GitError> {
        let untracked = || repo.git(&["ls-files", "-z", "--others"]);
        let mut copies = Vec::new();
        if !settings.copy.is_empty() {
            copies.extend(paths(&untracked().args(["--"]).args(pathspecs(&settings.copy)).run()?));
        }
        if repo.root().join(INCLUDE_FILE).is_file() {
            copies.extend(paths(&untracked().args(["--ignored", "--exclude-from", INCLUDE_FILE]).run()?));
        }
        let caches = Scope::new(&settings.caches).and_then(|scope| scope.matcher()).unwrap_or_default();
        Ok(Self { settings: settings.clone(), copies, caches })
    }

    pub fn copies(&self) -> &[PathBuf] {
        &self.copies
    }
}

pub(super) fn pathspecs(patterns: &[impl AsRef<str>]) -> Vec<String> {
    patterns.iter().map(|pattern| format!(":(glob){}", pattern.as_ref())).collect()
}

/// Untracked files that were in the worktree before the agent, and so are not its work.
#[derive(Default)]
pub struct ProvisionedFiles {
    pub copies: Vec<PathBuf>,
    pub from_setup: Vec<PathBuf>,
}

impl Lease {
    /// Checks out `commit`, ready to build. A worktree for checks also loses the output of earlier trees.
    pub fn prepare(&mut self, commit: &str, purpose: Use, setup: &SetupRun) -> Result<ProvisionedFiles> {
        self.check_out_files(commit, setup.cancel)?;
        self.update_submodules(setup.cancel).map_err(|error| match error {
            WorktreeError::Git(error @ GitError::Command { .. }) => WorktreeError::Setup(error.to_string()),
            other => other,
        })?;
        self.create_private_git()?;
        let copies = self.update_copies(commit, setup.provisioning)?;
        if purpose == Use::Check {
            self.remove_leftovers(setup.provisioning)?;
        }
        let mut provisioned = ProvisionedFiles { copies, from_setup: Vec::new() };
        self.set_up(setup, &mut provisioned)?;
        Ok(provisioned)
    }

    /// Returns the paths that were copied in. A path that the commit tracks is left as it is.
    fn update_copies(&mut self, commit: &str, provisioning: &Provisioning) -> Result<Vec<PathBuf>> {
        for stale in std::mem::replace(&mut self.record.copies, provisioning.copies.clone()) {
            if !provisioning.copies.contains(&stale) && !self.repo.has_path(commit, &stale)? {
                self.remove_inside(&stale)?;
            }
        }
        let mut copied = Vec::new();
        for path in &provisioning.copies {
            if !self.repo.has_path(commit, path)? {
                self.copy_in(path).map_err(|error| WorktreeError::Setup(error.to_string()))?;
                copied.push(path.clone());
            }
        }
        Ok(copied)
    }

    /// Removes a path unless one of its folders has become a link that leads out of the worktree.
    pub(super) fn remove_inside(&self, relative: &Path) -> std::io::Result<()> {
        let path: PathBuf = self.path.join(relative).components().collect();
        let folder = path.parent().and_then(|folder| folder.canonicalize().ok());
        if folder.is_some_and(|folder| folder.starts_with(&self.path)) { dirs::remove(&path) } else { Ok(()) }
    }

    fn copy_in(&self, path: &Path) -> std::io::Result<()> {
        let from = self.repo.root().join(path);
        let to = self.path.join(path);
        let Some(original) = dirs::if_found(fs_err::symlink_metadata(&from))?.filter(|found| !found.is_dir()) else {
            return Ok(());
        };
        // A folder that has become a link could lead out of the worktree.
        if let Some(link) = untrusted::link_above(&self.path, path) {
            return Err(std::io::Error::other(format!(
                "cannot copy {} through the link {}",
                path.display(),
                link.display()
            )));
        }
        let stamp = |file: &std::fs::Metadata| (file.len(), file.mtime(), file.mtime_nsec(), file.mode());
        if std::fs::symlink_metadata(&to).is_ok_and(|copy| stamp(&copy) == stamp(&original)) {
            return Ok(());
        }
        dirs::remove(&to)?;
        to.parent().map_or(Ok(()), fs_err::create_dir_all)?;
        if original.is_symlink() {
            return fs_err::os::unix::fs::symlink(fs_err::read_link(&from)?, &to);
        }
        fs_err::copy(&from, &to)?;
        fs_err::File::open(&to)?.file().set_modified(original.modified()?)
    }
}
