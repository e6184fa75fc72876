//! Tells the source files that an ignore rule hides from the build output that the rule is meant for.

use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};

use super::leftovers::CACHE_TAG;
use super::pending::{OWN_INDEX, PendingSnapshot};
use super::staging::with_paths;
use super::{Lease, Result};
use crate::git::paths;

/// An ignored folder with more new source files than this was generated.
const MAX_FILES_PER_FOLDER: usize = 200;
const MAX_SOURCE_BYTES: u64 = 1 << 20;

const SOURCE_EXTENSIONS: &str = "astro bash c cc cjs clj cmake cpp cs css csv cts cxx dart elm erl ex exs fs go gql \
    gradle graphql groovy h hpp hs html ini java jl js json jsx kt kts less lua m md mdx mjs mk ml mm mts nim nix php \
    pl pm proto ps1 py pyi r rb rs rst sass scala scss sh sql svelte svg swift tf toml ts tsx vue xml yaml yml zig";
/// Folders with these names hold only what tools wrote.
const OUTPUT_FOLDERS: [&str; 7] =
    ["_build", "_site", "coverage", "dist", "htmlcov", "playwright-report", "test-results"];
/// Folders with these names hold build output at the root of a project, and may hold source anywhere else.
const BUILD_FOLDERS: [&str; 4] = ["build", "obj", "out", "target"];
const MANIFESTS: [&str; 9] = [
    "CMakeLists.txt",
    "Cargo.toml",
    "Makefile",
    "build.gradle",
    "build.gradle.kts",
    "package.json",
    "pom.xml",
    "pyproject.toml",
    "setup.py",
];

/// What a snapshot does with the files that an ignore rule hides.
#[derive(Default, Serialize, Deserialize)]
#[serde(default)]
pub struct IgnoredFiles {
    /// The task's scope names these paths in full.
    pub named: Vec<PathBuf>,
    /// These files were found to be part of the work.
    pub chosen: Vec<PathBuf>,
    pub search: IgnoredSearch,
}

/// Whether a snapshot looks for other ignored files that may be source, to save them beside the work.
#[derive(Clone, Copy, Default, PartialEq, Serialize, Deserialize)]
pub enum IgnoredSearch {
    #[default]
    Off,
    On,
}

impl IgnoredFiles {
    /// Returns the ref for the files that may be source, given the ref of the work itself.
    pub fn undecided_ref(reference: &str) -> String {
        format!("{reference}-ignored")
    }

    /// Returns the files that are part of the work, whether or not they are ignored.
    pub(super) fn included(&self) -> impl Iterator<Item = &PathBuf> {
        self.named.iter().filter(|path| has_source_extension(path)).chain(&self.chosen)
    }
}

impl Lease {
    /// Returns the ignored files that were written since the work began and may be source, but are not yet part of it.
    pub fn undecided_files(&self) -> Result<Vec<PathBuf>> {
        let Some(pending) = &self.record.pending_snapshot else { return Ok(Vec::new()) };
        if pending.ignored.search == IgnoredSearch::Off || !self.path.exists() {
            return Ok(Vec::new());
        }
        // The live index leaves out what the agent has added by force. The agent may also have ruined that index.
        let outermost = self.outermost_ignored(&self.git_dir().join("index"));
        let outermost = outermost.or_else(|_| self.outermost_ignored(&self.git_dir().join(OWN_INDEX)))?;
        let mut files = Vec::new();
        for ignored in outermost {
            files.extend(self.new_source_under(&ignored, pending));
            files.extend(pending.ignored.named.iter().filter(|path| path.starts_with(&ignored)).cloned());
        }
        files.retain(|path| pending.is_new_file(&self.path, path) && pending.ignored.included().all(|own| own != path));
        files.sort();
        files.dedup();
        Ok(files)
    }

    /// Makes ignored files part of the work, and says whether the snapshot should still save the undecided ones.
    pub fn choose_ignored_files(&mut self, chosen: Vec<PathBuf>, search: IgnoredSearch) {
        if let Some(pending) = &mut self.record.pending_snapshot {
            pending.ignored.chosen = chosen;
            pending.ignored.search = search;
        }
    }

    /// Writes the files of an [`IgnoredFiles::undecided_ref`] into the worktree, but for those that `tree` has by now.
    pub fn restore_undecided_files(&self, commit: &str, tree: &str) -> Result<()> {
        let index = self.empty_scratch_index()?;
        let git = |arguments: &[&str]| self.git_without_sparseness(&index, arguments);
        git(&["read-tree", commit]).run()?;
        let mut files = Vec::new();
        for path in paths(&git(&["ls-files", "-z"]).run()?) {
            if !self.repo.has_path(tree, &path)? {
                files.push(path);
            }
        }
        with_paths(git(&["checkout-index", "--force", "-z", "--stdin"]), &files).run()?;
        Ok(())
    }

    fn new_source_under(&self, ignored: &Path, pending: &PendingSnapshot) -> Vec<PathBuf> {
        if ignored.ancestors().skip(1).any(|folder| self.holds_output(folder)) {
            return Vec::new();
        }
        let relative = |entry: &walkdir::DirEntry| entry.path().strip_prefix(&self.path).ok().map(PathBuf::from);
        let may_hold_source = |entry: &walkdir::DirEntry| {
            !entry.file_type().is_dir() || relative(entry).is_some_and(|folder| !self.holds_output(&folder))
        };
        let is_new_source = |path: &PathBuf| {
            has_source_extension(path)
                && !is_hidden(path)
                && pending.is_new_file(&self.path, path)
                && std::fs::metadata(self.path.join(path)).is_ok_and(|found| found.len() <= MAX_SOURCE_BYTES)
        };
        let walk = walkdir::WalkDir::new(self.path.join(ignored)).follow_root_links(false);
        let entries = walk.into_iter().filter_entry(may_hold_source).flatten();
        let files: Vec<PathBuf> =
            entries.filter_map(|entry| relative(&entry)).filter(is_new_source).take(MAX_FILES_PER_FOLDER + 1).collect();
        if files.len() > MAX_FILES_PER_FOLDER { Vec::new() } else { files }
    }

    fn holds_output(&self, folder: &Path) -> bool {
        let (Some(parent), Some(name)) = (folder.parent(), folder.file_name()) else { return false };
        let is_at_project_root =
            || parent.as_os_str().is_empty() || MANIFESTS.iter().any(|name| self.path.join(parent).join(name).exists());
        is_hidden(folder)
            || OUTPUT_FOLDERS.iter().any(|known| name == *known)
            || (BUILD_FOLDERS.iter().any(|known| name == *known) && is_at_project_root())
            || self.is_dependency(folder)
            || [CACHE_TAG, ".git"].iter().any(|name| self.path.join(folder).join(name).exists())
    }
}

/// Returns whether one of the path's folders has a name that builds often use.
pub fn is_in_build_folder(path: &Path) -> bool {
    let mut folders = path.parent().into_iter().flatten();
    folders.any(|name| BUILD_FOLDERS.iter().chain(&OUTPUT_FOLDERS).any(|known| name == *known))
}

fn has_source_extension(path: &Path) -> bool {
    let Some(extension) = path.extension() else { return false };
    SOURCE_EXTENSIONS.split_whitespace().any(|known| extension.eq_ignore_ascii_case(known))
}

/// Ignored names that begin with a dot are the caches and local settings of tools.
fn is_hidden(path: &Path) -> bool {
    path.file_name().is_some_and(|name| name.as_encoded_bytes().starts_with(b"."))
}
