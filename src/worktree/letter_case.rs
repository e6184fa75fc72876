//! Finds renames that change only letter case, which git does not see on a disk that ignores case.

use std::collections::{HashMap, HashSet};
use std::ffi::{OsStr, OsString};
use std::path::{Path, PathBuf};

pub struct Rename {
    pub from: PathBuf,
    pub to: PathBuf,
}

/// Returns the tracked files whose name, or whose folder's name, is spelled differently on disk.
pub fn renames(root: &Path, tracked: &[PathBuf]) -> Vec<Rename> {
    let known: HashSet<&Path> = tracked.iter().flat_map(|path| path.ancestors()).collect();
    let mut listings = HashMap::new();
    let mut renames = Vec::new();
    for from in tracked {
        let Some(to) = spelling_on_disk(root, from, &mut listings) else { continue };
        // A repository may track both spellings, and such a disk then holds them under one.
        let is_new_spelling = |(new, old): (&Path, &Path)| new == old || !known.contains(new);
        let is_file = || root.join(&to).symlink_metadata().is_ok_and(|found| !found.is_dir());
        if to != *from && to.ancestors().zip(from.ancestors()).all(is_new_spelling) && is_file() {
            renames.push(Rename { from: from.clone(), to });
        }
    }
    renames
}

/// The names in one folder.
#[derive(Default)]
struct Listing {
    exact: HashSet<OsString>,
    by_lower_case: HashMap<String, OsString>,
}

impl Listing {
    fn of(folder: &Path) -> Self {
        let mut listing = Self::default();
        for entry in std::fs::read_dir(folder).into_iter().flatten().flatten() {
            listing.by_lower_case.insert(lower_case(&entry.file_name()), entry.file_name());
            listing.exact.insert(entry.file_name());
        }
        listing
    }
}

/// Returns `None` if the path is not on disk under any spelling.
fn spelling_on_disk(root: &Path, path: &Path, listings: &mut HashMap<PathBuf, Listing>) -> Option<PathBuf> {
    let mut spelling = PathBuf::new();
    for name in path {
        let listing = listings.entry(spelling.clone()).or_insert_with(|| Listing::of(&root.join(&spelling)));
        let found = listing.exact.get(name).or_else(|| listing.by_lower_case.get(&lower_case(name)))?;
        spelling.push(found);
    }
    Some(spelling)
}

fn lower_case(name: &OsStr) -> String {
    name.to_string_lossy().to_lowercase()
}
