//! Tells the source files that an ignore rule hides from the build output that the rule is meant for.

use std::path::{Component, Path, PathBuf};

use serde::{Deserialize, Serialize};

use super::output::{FilledFolders, is_code};
use super::pending::{OWN_INDEX, PendingSnapshot};
use super::staging::with_paths;
use super::{Lease, Result};
use crate::git::{Repo, paths};

/// An ignored folder with more new source files than this was generated.
const MAX_FILES_PER_FOLDER: usize = 200;
const MAX_SOURCE_BYTES: u64 = 1 << 20;

const SOURCE_EXTENSIONS: &str = "astro bash c cc cjs clj cmake cpp cs css csv cts cxx dart elm erl ex exs fs go gql \
    gradle graphql groovy h hpp hs html ini java jl js json jsx kt kts less lua m md mdx mjs mk ml mm mts nim nix php \
    pl pm proto ps1 py pyi r rb rs rst sass scala scss sh sql svelte svg swift tf toml ts tsx vue xml yaml yml zig";
/// Tools write files with these extensions, whether or not an ignore rule names them.
const OUTPUT_EXTENSIONS: &str = "a bak class d gcda gcno gcov lcov log map o obj out pid pyc so tap tmp tsbuildinfo";
/// Folders with these names mostly hold what a program wrote as it ran, so only an extension shows source in them.
const SCRATCH_FOLDERS: [&str; 7] = ["cache", "generated", "log", "logs", "reports", "temp", "tmp"];
/// No ignore rule names this, so only a rule for a whole folder hides it.
const NEUTRAL_NAME: &str = "laneway-neutral-name";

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
        let index = self.agents_index()?.unwrap_or_else(|| self.git_dir().join(OWN_INDEX));
        self.undecided_files_outside(&index)
    }

    /// `index` holds what the agent has added by force. The agent may also have ruined that index.
    pub(super) fn undecided_files_outside(&self, index: &Path) -> Result<Vec<PathBuf>> {
        let Some(pending) = &self.record.pending_snapshot else { return Ok(Vec::new()) };
        if pending.ignored.search == IgnoredSearch::Off || !self.path.exists() {
            return Ok(Vec::new());
        }
        let outermost = self.outermost_ignored(index);
        let outermost = outermost.or_else(|_| self.outermost_ignored(&self.git_dir().join(OWN_INDEX)))?;
        let mut files = Vec::new();
        let worktree = Repo::discover(&self.git_dir());
        // Where tools usually write, a file that is not code is a report or the like.
        let is_outside_output = |path: &Path| self.usual_output_folder(path).is_none();
        let is_source = |path: &Path| is_code(path) || (has_source_extension(path) && is_outside_output(path));
        let may_be_source = |path: &Path| {
            is_source(path)
                || (!has_extension_among(path, OUTPUT_EXTENSIONS)
                    && !is_in_scratch_folder(path)
                    && is_outside_output(path)
                    && worktree.as_ref().is_ok_and(|worktree| is_ignored_only_for_its_folder(worktree, path))
                    && read_small_text(&self.path.join(path)).is_some())
        };
        let mut filled = FilledFolders::of(self);
        for ignored in &outermost {
            if ignored.ancestors().skip(1).any(|folder| filled.contains(folder)) {
                continue;
            }
            // A great many data files must not hide the few source files among them.
            let found = self.new_files_under(ignored, pending, &mut filled, &may_be_source);
            let found = found.or_else(|| self.new_files_under(ignored, pending, &mut filled, &is_source));
            files.extend(found.unwrap_or_default());
        }
        self.drop_build_output(&mut files);
        let is_ignored = |path: &&PathBuf| outermost.iter().any(|ignored| path.starts_with(ignored));
        files.extend(pending.ignored.named.iter().filter(is_ignored).cloned());
        files.retain(|path| pending.is_new_file(&self.path, path) && pending.ignored.included().all(|own| own != path));
        files.sort();
        files.dedup();
        Ok(files)
    }

    /// Returns the new files that an agent means by a path: that very file, or the source files in that folder.
    pub fn new_files_named(&self, named: &Path) -> Vec<PathBuf> {
        let Some(pending) = &self.record.pending_snapshot else { return Vec::new() };
        let named: PathBuf = named.strip_prefix(&self.path).unwrap_or(named).components().collect();
        let is_plain_name =
            |part: Component| matches!(part, Component::Normal(name) if !name.eq_ignore_ascii_case(".git"));
        if named.as_os_str().is_empty() || !named.components().all(is_plain_name) {
            return Vec::new();
        }
        if self.path.join(&named).is_file() {
            return if pending.is_new_file(&self.path, &named) { vec![named] } else { Vec::new() };
        }
        self.new_files_under(&named, pending, &mut FilledFolders::of(self), &has_source_extension).unwrap_or_default()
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

    /// A script in a folder such as `dist` is kept only if no build accounts for it, and the work refers to it.
    fn drop_build_output(&self, files: &mut Vec<PathBuf>) {
        files.retain(|path| !self.is_build_product(path));
        if files.iter().any(|path| self.is_likely_bundle(path))
            && let Ok(needed) = self.files_that_the_work_needs(files)
        {
            files.retain(|path| !self.is_likely_bundle(path) || needed.contains(path));
        }
    }

    /// Returns `None` if there are too many files to have been written by hand.
    fn new_files_under(
        &self,
        ignored: &Path,
        pending: &PendingSnapshot,
        filled: &mut FilledFolders,
        may_be_source: &dyn Fn(&Path) -> bool,
    ) -> Option<Vec<PathBuf>> {
        let relative = |entry: &walkdir::DirEntry| entry.path().strip_prefix(&self.path).ok().map(PathBuf::from);
        let may_hold_source = |entry: &walkdir::DirEntry| {
            !entry.file_type().is_dir() || relative(entry).is_some_and(|folder| !filled.contains(&folder))
        };
        let is_new_source = |path: &PathBuf| {
            !is_hidden(path)
                && pending.is_new_file(&self.path, path)
                && std::fs::metadata(self.path.join(path)).is_ok_and(|found| found.len() <= MAX_SOURCE_BYTES)
                && may_be_source(path)
        };
        let walk = walkdir::WalkDir::new(self.path.join(ignored)).follow_root_links(false);
        let entries = walk.into_iter().filter_entry(may_hold_source).flatten();
        let files: Vec<PathBuf> =
            entries.filter_map(|entry| relative(&entry)).filter(is_new_source).take(MAX_FILES_PER_FOLDER + 1).collect();
        (files.len() <= MAX_FILES_PER_FOLDER).then_some(files)
    }
}

pub(super) fn is_in_scratch_folder(path: &Path) -> bool {
    let mut folders = path.parent().into_iter().flatten();
    folders.any(|name| SCRATCH_FOLDERS.iter().any(|known| name == *known))
}

/// Returns whether a rule hides the file's folder, and none would hide a file of its name in another folder.
pub(super) fn is_ignored_only_for_its_folder(worktree: &Repo, path: &Path) -> bool {
    let Some(name) = path.file_name() else { return false };
    let is_ignored = |path: &Path| worktree.ignores(path).unwrap_or(false);
    let neighbour = path.with_file_name(NEUTRAL_NAME);
    let mut other_folders = path.ancestors().skip(1).map(|folder| folder.join(NEUTRAL_NAME));
    let visible_folder = other_folders.find(|folder| !is_ignored(folder));
    is_ignored(&neighbour) && visible_folder.is_none_or(|folder| !is_ignored(&folder.join(name)))
}

/// Returns `None` for a link, a special file, or a file that is large or binary.
pub(super) fn read_small_text(file: &Path) -> Option<String> {
    let found = std::fs::symlink_metadata(file).ok()?;
    if !found.is_file() || found.len() > MAX_SOURCE_BYTES {
        return None;
    }
    let bytes = std::fs::read(file).ok()?;
    (!bytes.contains(&0)).then(|| String::from_utf8_lossy(&bytes).into_owned())
}

pub fn has_source_extension(path: &Path) -> bool {
    has_extension_among(path, SOURCE_EXTENSIONS)
}

pub(super) fn has_extension_among(path: &Path, extensions: &str) -> bool {
    let Some(extension) = path.extension() else { return false };
    extensions.split_whitespace().any(|known| extension.eq_ignore_ascii_case(known))
}

/// Ignored names that begin with a dot are the caches and local settings of tools.
pub(super) fn is_hidden(path: &Path) -> bool {
    path.file_name().is_some_and(|name| name.as_encoded_bytes().starts_with(b"."))
}
