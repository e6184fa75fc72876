//! The folders outside a worktree that its commands may write.

use std::io;
use std::path::PathBuf;

use super::{Lease, Use, shares_cargo_target};
use crate::environment;

/// The folder in the pool for the caches of package managers and compilers.
pub(super) const CACHES: &str = "caches";

impl Lease {
    /// Creates them where they are missing, since a sandbox can grant only what exists.
    pub fn writable_companions(&self) -> io::Result<Vec<PathBuf>> {
        let mut folders = vec![self.private_git_dir(), environment::folder_of(&self.path)];
        if shares_cargo_target() {
            folders.push(self.path.with_extension("target"));
        }
        folders.iter().try_for_each(fs_err::create_dir_all)?;
        Ok(folders)
    }

    /// Agents have caches of their own, so that one which patches a dependency there changes no verdict.
    pub fn caches(&self) -> PathBuf {
        let owner = if Use::of(&self.path) == Some(Use::Agent) { "agents" } else { "checks" };
        self.path.with_file_name(CACHES).join(owner)
    }
}
