//! Inspects and updates the user's own working trees, and registers Laneway's.

use std::collections::HashSet;
use std::path::{Path, PathBuf};

use super::{FileChange, Git, Repo, Result, paths};
use crate::dirs;

impl Repo {
    /// Returns the paths that are modified, staged or untracked.
    pub fn uncommitted(&self) -> Result<Vec<String>> {
        let status = self.git(&["status", "--porcelain", "-z", "--no-renames", "--untracked-files=normal"]).run()?;
        // Each entry begins with two status letters and a space.
        Ok(paths(&status).iter().filter_map(|entry| entry.to_string_lossy().get(3..).map(String::from)).collect())
    }

    /// Returns the user's working tree that has this branch checked out. Worktrees directly in `pool` are Laneway's.
    pub fn checkout_of(&self, branch: &str, pool: &Path) -> Result<Option<PathBuf>> {
        for git_dir in self.users_git_dirs(pool)? {
            if branch_of_head(&git_dir)?.as_deref() == Some(branch)
                && let Some(folder) = working_tree_of(&git_dir)?
            {
                return Ok(Some(folder));
            }
        }
        Ok(None)
    }

    /// Returns the git directory of each of the user's working trees.
    pub(super) fn users_git_dirs(&self, pool: &Path) -> Result<Vec<PathBuf>> {
        let mut git_dirs = vec![self.common_dir.clone()];
        if let Some(entries) = dirs::if_found(fs_err::read_dir(self.common_dir.join("worktrees")))? {
            for entry in entries {
                let git_dir = entry?.path();
                if is_users_worktree(&git_dir, pool)? {
                    git_dirs.push(git_dir);
                }
            }
        }
        Ok(git_dirs)
    }

    /// Registers an empty worktree. Worktrees are added one at a time, since git fails on a half-made one.
    pub fn add_worktree(&self, folder: &Path, commit: &str, adjust: impl FnOnce(Git) -> Git) -> Result<Repo> {
        let _lock = self.lock_worktrees()?;
        // With `--force` twice, git takes over the registration of a worktree whose creation was interrupted.
        let add = self.git(&["worktree", "add", "--quiet", "--detach", "--no-checkout", "--force", "--force"]);
        adjust(add.args([folder.as_os_str(), commit.as_ref()])).run()?;
        let worktree = Repo::discover(folder)?;
        // Git does not sync the files that tie a worktree to its repository, and cannot save work without them.
        let git_dir = worktree.git_dir();
        for file in [folder.join(".git"), git_dir.join("commondir"), git_dir.join("gitdir"), git_dir.join("HEAD")] {
            crate::dirs::sync(&file)?;
        }
        Ok(worktree)
    }

    /// Unregisters one worktree. `git worktree prune` would also unregister the user's unmounted worktrees.
    pub fn forget_worktree(&self, git_dir: &Path, folder: &Path) -> Result<()> {
        let _lock = self.lock_worktrees()?;
        let link = dirs::if_found(fs_err::read_to_string(git_dir.join("gitdir")))?;
        let is_ours =
            |link: String| Path::new(link.trim_end()).parent().and_then(Path::file_name) == folder.file_name();
        if git_dir.starts_with(self.common_dir.join("worktrees")) && link.is_some_and(is_ours) {
            dirs::remove(git_dir)?;
        }
        Ok(())
    }

    fn lock_worktrees(&self) -> Result<dirs::Lock> {
        Ok(dirs::lock(&dirs::journal(&self.common_dir).join("worktrees.lock"))?)
    }

    /// Returns the user's files that would stop [`Self::move_branch`].
    pub fn blocking_files(&self, from: &str, to: &str, keep: &[String]) -> Result<Vec<String>> {
        let uncommitted: HashSet<String> = self.uncommitted()?.into_iter().collect();
        let changes = self.changes(from, to)?;
        // On a disk that ignores case, a file that is renamed only in case seems to be in its own way.
        let deleted = changes.iter().filter(|(_, change)| *change == FileChange::Deleted);
        let vacated: HashSet<String> = deleted.map(|(path, _)| path.to_lowercase()).collect();
        let mut blocking = Vec::new();
        for (path, change) in changes {
            let is_name_taken = change == FileChange::Added
                && !vacated.contains(&path.to_lowercase())
                && self.root.join(&path).symlink_metadata().is_ok_and(|found| !found.is_dir())
                && !self.is_behind_link(path.as_ref());
            let has_edits = uncommitted.contains(&path) && !keep.contains(&path);
            if is_name_taken || has_edits {
                blocking.push(path);
            }
        }
        Ok(blocking)
    }

    /// Returns whether one of the folders of a path is a link, so that the path leads to some other file.
    pub(super) fn is_behind_link(&self, path: &Path) -> bool {
        let mut folders = path.ancestors().skip(1).filter(|folder| !folder.as_os_str().is_empty());
        folders.any(|folder| self.root.join(folder).is_symlink())
    }

    /// Returns the files of `among` that have only unstaged edits, and that are also modified between the commits.
    pub(super) fn edited_on_both_sides(&self, from: &str, to: &str, among: &[String]) -> Result<Vec<PathBuf>> {
        if among.is_empty() {
            return Ok(Vec::new());
        }
        let differing = |options: &[&str]| -> Result<Vec<PathBuf>> {
            let diff = self.git(&["diff", "--name-only", "-z", "--no-renames"]).env("GIT_LITERAL_PATHSPECS", "1");
            Ok(paths(&diff.args(options).args(["--"]).args(among).run()?))
        };
        let staged = differing(&["--cached"])?;
        let incoming = differing(&["--diff-filter=M", from, to])?;
        let mut edited = differing(&[])?;
        edited.retain(|path| incoming.contains(path) && !staged.contains(path));
        Ok(edited)
    }
}

/// A worktree that is still being added lacks some of its files, and has no branch checked out yet.
fn is_users_worktree(git_dir: &Path, pool: &Path) -> Result<bool> {
    // The `gitdir` file holds the path of the worktree's `.git` file.
    let link = dirs::if_found(fs_err::read(git_dir.join("gitdir")))?.unwrap_or_default();
    let link = String::from_utf8_lossy(&link);
    let parent_of_worktree = Path::new(link.trim_end()).ancestors().nth(2);
    Ok(!link.is_empty() && parent_of_worktree != Some(pool) && git_dir.join("HEAD").try_exists()?)
}

/// Returns the full name of the branch that a git directory's `HEAD` is on, unless it is detached.
pub(super) fn branch_of_head(git_dir: &Path) -> Result<Option<String>> {
    if let Ok(repo) = git2::Repository::open(git_dir)
        && let Ok(head) = repo.find_reference("HEAD")
    {
        return Ok(head.symbolic_target_bytes().map(|name| String::from_utf8_lossy(name).into_owned()));
    }
    // libgit2 may refuse a worktree whose folder is gone or unmounted. Git reads its `HEAD` all the same.
    let command = Git::new(git_dir, &["symbolic-ref", "--quiet", "HEAD"]).env("GIT_DIR", git_dir);
    let (status, name) = command.run_allowing(&[1])?;
    Ok((status == 0).then(|| String::from_utf8_lossy(&name).trim_end().to_owned()))
}

/// Returns the working tree of a git directory, unless that is bare.
pub(super) fn working_tree_of(git_dir: &Path) -> Result<Option<PathBuf>> {
    let repo = git2::Repository::open(git_dir)?;
    // Rebuilding the path drops libgit2's trailing slash.
    Ok(repo.workdir().map(|folder| folder.components().collect()))
}
