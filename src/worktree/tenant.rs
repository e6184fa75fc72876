//! Who is in a worktree, and how it was when they came.

use std::path::{Path, PathBuf};
use std::time::SystemTime;

use serde::{Deserialize, Serialize};

use super::ProvisionedFiles;
use super::{Lease, Result};
use crate::dirs;
use crate::git::Repo;
use crate::model::CommitId;

/// The index as the tenant found it. Saving works from this, so no lock, flag or conflict in the live one matters.
pub const OWN_INDEX: &str = "laneway-index";

#[derive(Serialize, Deserialize)]
pub struct Tenant {
    pub reference: String,
    pub base: CommitId,
    /// How long HEAD's reflog was.
    pub earlier_heads: usize,
    pub stash: Option<CommitId>,
    pub sparse: bool,
    /// What the set-up had left in submodules.
    pub submodules: String,
    copies: Vec<PathBuf>,
    from_setup: Vec<(PathBuf, Option<SystemTime>)>,
    /// Ignored output of the set-up, which is no work of the tenant's even if it stops being ignored.
    installed: Vec<PathBuf>,
}

impl Tenant {
    /// A test for the files that were there before the tenant.
    pub fn provisioned<'a>(&'a self, worktree: &Path) -> impl Fn(&Path) -> bool + 'a {
        let untouched = self.from_setup.iter().filter(|(path, before)| modified(&worktree.join(path)) == *before);
        let paths: std::collections::HashSet<&Path> =
            untouched.map(|(path, _)| path).chain(&self.copies).chain(&self.installed).map(PathBuf::as_path).collect();
        move |path| path.ancestors().any(|path| paths.contains(path))
    }
}

impl Lease {
    /// Puts earlier work in the worktree, as changes that are staged but not committed.
    pub fn carry(&self, tree: &str) -> Result<()> {
        self.git(&["read-tree", "--reset", "-u", tree]).run()?;
        Ok(())
    }

    /// From now until it is saved, whatever is written here belongs under `reference`.
    pub fn admit(&mut self, reference: &str, base: &str, provisioned: ProvisionedFiles) -> Result<()> {
        link_own_index(&self.git_dir())?;
        self.record.tenant = Some(Tenant {
            reference: reference.into(),
            base: base.into(),
            earlier_heads: Repo::discover(&self.git_dir())?.head_history()?.len(),
            stash: self.repo.resolve("refs/stash")?,
            sparse: self.git_dir().join("info/sparse-checkout").exists(),
            submodules: self.work_in_submodules(),
            copies: provisioned.copies,
            from_setup: provisioned
                .from_setup
                .into_iter()
                .map(|path| (path.clone(), modified(&self.path.join(path))))
                .collect(),
            installed: self.record.installed.clone(),
        });
        Ok(self.remember()?)
    }
}

/// Git replaces an index rather than writing to it. A link, unlike a copy, keeps the time by which git knows which
/// files it must read again.
pub fn link_own_index(git_dir: &Path) -> std::io::Result<PathBuf> {
    let own_index = git_dir.join(OWN_INDEX);
    dirs::remove(&own_index)?;
    fs_err::hard_link(git_dir.join("index"), &own_index)?;
    Ok(own_index)
}

fn modified(path: &Path) -> Option<SystemTime> {
    std::fs::symlink_metadata(path).and_then(|found| found.modified()).ok()
}
