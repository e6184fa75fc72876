//! Makes sure that objects are present and on disk.

use std::collections::{BTreeSet, HashSet};
use std::time::SystemTime;

use git2::{ErrorClass, Repository};

use super::{GitError, Repo, Result};
use crate::dirs;

impl Repo {
    /// Returns the objects that `commit` has and `base` lacks. Fails if one is missing, unless the remote of a partial
    /// clone has it.
    pub fn new_objects(&self, commit: &str, base: &str) -> Result<Vec<String>> {
        let list = self.git(&["rev-list", "--objects", "--no-object-names", "--missing=allow-promisor"]);
        let listing = list.args([commit, "--not", base, "--"]).text()?;
        Ok(listing.lines().map(String::from).collect())
    }

    /// Writes objects to disk. Git does not write an object again that another git has left unsynced.
    ///
    /// The files that were made after `synced_since` are Laneway's, so only their folders need syncing.
    pub fn sync_objects(&self, ids: &[String], synced_since: SystemTime) -> Result<()> {
        let objects = self.common_dir.join("objects");
        let mut folders = BTreeSet::from([objects.clone()]);
        for (prefix, rest) in ids.iter().filter_map(|id| id.split_at_checked(2)) {
            let file = objects.join(prefix).join(rest);
            // An object with no file of its own is in a pack, and git syncs packs by default.
            let Some(found) = dirs::if_found(fs_err::metadata(&file))? else { continue };
            let is_synced = found.created().is_ok_and(|created| created > synced_since);
            if !is_synced {
                dirs::if_found(dirs::sync(&file))?;
            }
            folders.insert(objects.join(prefix));
        }
        for folder in folders {
            dirs::if_found(dirs::sync(&folder))?;
        }
        Ok(())
    }

    /// Removes the empty object files that a power loss leaves, since git would take each for the object itself.
    pub fn remove_empty_objects(&self) -> Result<()> {
        let is_hex = |name: &std::ffi::OsStr| name.as_encoded_bytes().iter().all(u8::is_ascii_hexdigit);
        let walk = walkdir::WalkDir::new(self.common_dir.join("objects")).min_depth(2).max_depth(2);
        for entry in walk.into_iter().flatten() {
            let is_object = entry.file_type().is_file() && is_hex(entry.file_name());
            if is_object && std::fs::metadata(entry.path()).is_ok_and(|found| found.len() == 0) {
                dirs::remove(entry.path())?;
            }
        }
        Ok(())
    }

    /// Calls libgit2, and has git fetch each object that the call needs and a partial clone lacks.
    pub(super) fn with_fetching<T>(&self, call: impl Fn(&Repository) -> Result<T>) -> Result<T> {
        let mut fetched = HashSet::new();
        loop {
            let result = self.with(&call);
            let Some(id) = result.as_ref().err().and_then(missing_object) else { return result };
            let is_first_try = fetched.insert(id.clone());
            // Asking for an object makes git fetch it.
            if !is_first_try || self.git(&["cat-file", "-e", &id]).run().is_err() {
                return result;
            }
        }
    }
}

/// Returns the id in libgit2's message "object not found - no match for id (ID)", which is given nowhere else.
fn missing_object(error: &GitError) -> Option<String> {
    let GitError::Library(error) = error else { return None };
    if error.class() != ErrorClass::Odb || !error.message().starts_with("object not found") {
        return None;
    }
    let (_, id) = error.message().strip_suffix(')')?.rsplit_once('(')?;
    Some(id.to_owned())
}
