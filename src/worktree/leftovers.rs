//! Removes the output of earlier checks, which a clean clone would not have. Caches and what the set-up made stay.

use std::collections::HashSet;
use std::io;
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};

use super::{Lease, Provisioning, Result};
use crate::environment::is_virtualenv;
use crate::git::{paths, untrusted};

/// See <https://bford.info/cachedir/>.
pub const CACHE_TAG: &str = "CACHEDIR.TAG";
const LIST_IGNORED: [&str; 6] = ["ls-files", "-z", "--others", "--exclude-standard", "--ignored", "--directory"];

impl Lease {
    pub(super) fn remove_leftovers(&mut self, provisioning: &Provisioning) -> Result<()> {
        let kept: HashSet<&Path> =
            self.record.installed.iter().chain(&self.record.copies).map(PathBuf::as_path).collect();
        let is_kept = |path: &Path| kept.contains(path) || self.is_cache(path, provisioning);
        for path in self.ignored_paths()? {
            let folders = path.ancestors().skip(1).take_while(|folder| !folder.as_os_str().is_empty());
            if !folders.into_iter().any(is_kept) {
                self.prune(&path, &is_kept)?;
            }
        }
        // A check that wrote among the set-up's own output has left the same kind of thing behind.
        if self.record.products != self.digest_of_products(provisioning) {
            self.record.setup = None;
        }
        Ok(())
    }

    /// uv and virtualenv tag their environments as caches, but those keep packages that the project no longer names.
    pub(super) fn is_cache(&self, relative: &Path, provisioning: &Provisioning) -> bool {
        let path = self.path.join(relative);
        provisioning.caches.is_match(relative) || (path.join(CACHE_TAG).is_file() && !is_virtualenv(&path))
    }

    /// The outermost ignored files and folders, those in submodules included.
    pub(super) fn ignored_paths(&self) -> Result<Vec<PathBuf>> {
        let mut listed = paths(&self.git(&LIST_IGNORED).run()?);
        for submodule in self.submodules()? {
            let inner = paths(&self.git_in(&submodule, &LIST_IGNORED).run()?);
            listed.extend(inner.iter().map(|path| submodule.path.join(path)));
        }
        Ok(without_enclosing_folders(listed))
    }

    /// The outermost ignored files and folders that this index lacks. Submodules are not searched.
    pub(super) fn outermost_ignored(&self, index: &Path) -> Result<Vec<PathBuf>> {
        Ok(without_enclosing_folders(paths(&self.git(&LIST_IGNORED).env("GIT_INDEX_FILE", index).run()?)))
    }

    /// Removes a file, or all that a folder holds, but for what is kept. Links are not followed.
    pub(super) fn prune(&self, relative: &Path, is_kept: &dyn Fn(&Path) -> bool) -> io::Result<()> {
        let path = self.path.join(relative);
        let Some(found) = crate::dirs::if_found(fs_err::symlink_metadata(&path))? else { return Ok(()) };
        if is_kept(relative) || untrusted::link_above(&self.path, relative).is_some() {
            return Ok(());
        }
        if !found.is_dir() {
            return self.remove_inside(relative);
        }
        // Go and Bazel make their output read-only.
        fs_err::set_permissions(&path, PermissionsExt::from_mode(found.permissions().mode() | 0o700))?;
        for entry in fs_err::read_dir(&path)? {
            self.prune(&relative.join(entry?.file_name()), is_kept)?;
        }
        if fs_err::read_dir(&path)?.next().is_none() {
            self.remove_inside(relative)?;
        }
        Ok(())
    }
}

/// Git also lists a folder that is not ignored itself, but holds nothing else.
fn without_enclosing_folders(mut listed: Vec<PathBuf>) -> Vec<PathBuf> {
    let folders: HashSet<PathBuf> =
        listed.iter().flat_map(|path| path.ancestors().skip(1)).map(PathBuf::from).collect();
    listed.retain(|path| !folders.contains(path));
    listed.iter().map(|path| path.components().collect()).collect()
}
