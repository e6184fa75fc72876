//! Reads and changes git repositories.
//!
//! libgit2 handles objects, trees, diffs and refs. The `git` program handles merges, signing and anything that touches
//! a working tree, since only that program honours every driver, filter and sparse pattern.

mod branch_move;
mod checkout;
mod command;
mod commit;
mod diff;
mod entries;
mod history;
mod masking;
mod merge;
mod objects;
mod operation;
mod private;
mod refs;
mod remote;
mod settings;
mod submodules;
mod tree;
pub mod untrusted;

use std::collections::BTreeSet;
use std::ffi::c_int;
use std::io;
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex, PoisonError};

pub use command::{Git, paths, version_problem};
pub use commit::Committer;
pub use diff::{Binaries, FileChange, Patch};
pub use entries::{ChangedEntry, EntryKind};
use git2::{Oid, Repository};
pub use history::CommitInfo;
pub use masking::LeakFinder;
pub use merge::Merge;
pub use private::{Customisation, Head, PrivateFolder};
pub use refs::{Start, short_name};
pub use tree::Edit;

use crate::model::{Problem, ProblemKind};

pub type TreeId = String;

#[derive(Debug, thiserror::Error)]
pub enum GitError {
    #[error("{} is not in a git repository", .0.display())]
    NoRepository(PathBuf),
    #[error("{} is not the root of a git repository", .0.display())]
    NotARoot(PathBuf),
    #[error("the repository at {} is bare", .0.display())]
    Bare(PathBuf),
    #[error("the repository has no commit yet")]
    NoCommit,
    #[error("`{0}` is not a branch or a commit")]
    UnknownRevision(String),
    #[error("{name} was moved by someone else, from {expected} to {found}")]
    Moved { name: String, expected: String, found: String },
    #[error("commits cannot be signed: {0}")]
    Signing(Box<GitError>),
    #[error("`git {command}` {cause}")]
    Command { command: String, cause: String },
    #[error("cancelled")]
    Cancelled,
    #[error("git: {}", .0.message())]
    Library(#[from] git2::Error),
    #[error(transparent)]
    Io(#[from] io::Error),
}

impl From<GitError> for Problem {
    fn from(error: GitError) -> Self {
        let hint = match &error {
            GitError::NoRepository(_) => {
                Some("run `git init` and make a first commit, or name a repository with -C".into())
            }
            GitError::Bare(_) => Some("run Laneway in a worktree of it".into()),
            GitError::NoCommit => Some("commit the project first, since every task starts from a commit".into()),
            GitError::Signing(_) => {
                Some("unlock your key so that `git commit -S` needs no prompt, or turn off commit.gpgSign".into())
            }
            GitError::Library(cause) if cause.code() == git2::ErrorCode::Locked => Some(
                "if no git is running, remove the lock file that one left, such as .git/reftable/tables.list.lock"
                    .into(),
            ),
            GitError::Moved { name, expected, .. } => Some(format!(
                "nothing was overwritten. Keep those commits on a branch of your own, then `git update-ref {name} {expected}`"
            )),
            _ => None,
        };
        Self { hint, ..Self::new(ProblemKind::Repository, error) }
    }
}

pub type Result<T, E = GitError> = std::result::Result<T, E>;

/// A repository, as seen from one of its working trees.
#[derive(Clone)]
pub struct Repo {
    root: PathBuf,
    git_dir: PathBuf,
    common_dir: PathBuf,
    handle: Arc<Mutex<Repository>>,
}

impl Repo {
    pub fn discover(folder: &Path) -> Result<Self> {
        configure_libgit2();
        let handle = Repository::discover(folder).map_err(|error| match error.code() {
            git2::ErrorCode::NotFound => GitError::NoRepository(folder.into()),
            _ => error.into(),
        })?;
        // libgit2 cannot load a sparse or split index, and would try to whenever it looks up attributes.
        handle.set_index(&mut git2::Index::new_ext(handle.object_format())?)?;
        let workdir = handle.workdir().ok_or_else(|| GitError::Bare(handle.path().into()))?;
        Ok(Self {
            root: fs_err::canonicalize(workdir)?,
            git_dir: fs_err::canonicalize(handle.path())?,
            common_dir: fs_err::canonicalize(handle.commondir())?,
            handle: Arc::new(Mutex::new(handle)),
        })
    }

    /// Opens the repository whose root is exactly this folder.
    pub fn at(folder: &Path) -> Result<Self> {
        let repo = Self::discover(folder)?;
        let is_root = folder.canonicalize().is_ok_and(|real| real == repo.root);
        if !is_root {
            return Err(GitError::NotARoot(folder.into()));
        }
        Ok(repo)
    }

    pub fn root(&self) -> &Path {
        &self.root
    }

    pub fn git_dir(&self) -> &Path {
        &self.git_dir
    }

    pub fn common_dir(&self) -> &Path {
        &self.common_dir
    }

    pub fn git(&self, arguments: &[&str]) -> Git {
        Git::new(&self.root, arguments)
    }

    pub fn hooks_path(&self) -> Result<Option<PathBuf>> {
        self.with(|repo| if_found(repo.config()?.get_path("core.hooksPath")))
    }

    /// Returns the name and the smudge command of each required filter that `.gitattributes` uses.
    pub fn required_filters(&self) -> Result<Vec<(String, String)>> {
        let attributes = crate::text::read(&self.root.join(".gitattributes")).unwrap_or_default();
        let names: BTreeSet<&str> =
            attributes.split_whitespace().filter_map(|word| word.strip_prefix("filter=")).collect();
        self.with(|repo| {
            let config = repo.config()?;
            let mut filters = Vec::new();
            for name in names {
                let is_required = config.get_bool(&format!("filter.{name}.required")) == Ok(true);
                if is_required && let Ok(smudge) = config.get_string(&format!("filter.{name}.smudge")) {
                    filters.push((name.to_owned(), smudge));
                }
            }
            Ok(filters)
        })
    }

    /// Returns whether git takes names that differ only in letter case for the same file.
    pub fn ignores_case(&self) -> Result<bool> {
        self.with(|repo| Ok(repo.config()?.get_bool("core.ignoreCase") == Ok(true)))
    }

    /// Returns whether a path is ignored, and is not a file of the checked-out commit.
    pub fn ignores(&self, path: &Path) -> Result<bool> {
        self.with(|repo| {
            if !repo.is_path_ignored(path)? {
                return Ok(false);
            }
            let entry = repo.head().and_then(|head| head.peel_to_tree()).and_then(|tree| tree.get_path(path));
            let is_committed = entry.is_ok_and(|entry| entry.kind() != Some(git2::ObjectType::Tree));
            Ok(!is_committed)
        })
    }

    fn with<T>(&self, call: impl FnOnce(&Repository) -> Result<T>) -> Result<T> {
        call(&self.handle.lock().unwrap_or_else(PoisonError::into_inner))
    }
}

fn configure_libgit2() {
    static ONCE: std::sync::Once = std::sync::Once::new();
    // SAFETY: these calls set libgit2's globals, and every use of libgit2 waits here until they are done.
    ONCE.call_once(|| unsafe {
        // By default, libgit2 reads a tree of more than about a hundred files again for every path in it.
        let _ = git2::opts::set_cache_object_limit(git2::ObjectType::Tree, 16 << 20);
        let _ = git2::opts::set_cache_max_size(32 << 20);
        // Objects and refs must be on disk before the journal names them. git2 has no wrapper for this option.
        libgit2_sys::git_libgit2_opts(libgit2_sys::GIT_OPT_ENABLE_FSYNC_GITDIR as c_int, 1 as c_int);
    });
}

fn oid(repo: &Repository, id: &str) -> Result<Oid> {
    Ok(Oid::from_str_ext(id, repo.object_format())?)
}

/// Finds a tree by its own id or by a commit's.
fn tree<'r>(repo: &'r Repository, id: &str) -> Result<git2::Tree<'r>> {
    Ok(repo.find_object(oid(repo, id)?, None)?.peel_to_tree()?)
}

fn if_found<T>(result: Result<T, git2::Error>) -> Result<Option<T>> {
    match result {
        Err(error) if matches!(error.code(), git2::ErrorCode::NotFound | git2::ErrorCode::UnbornBranch) => Ok(None),
        other => Ok(Some(other?)),
    }
}
