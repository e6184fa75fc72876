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
        let mut git_dirs = vec![self.common_dir.clone()];
        if let Some(entries) = dirs::if_found(fs_err::read_dir(self.common_dir.join("worktrees")))? {
            for entry in entries.flatten() {
                let git_dir = entry.path();
                if is_users_worktree(&git_dir, pool) {
                    git_dirs.push(git_dir);
                }
            }
        }
        Ok(git_dirs.iter().find_map(|git_dir| workdir_on_branch(git_dir, branch)))
    }

    /// Registers an empty worktree. Worktrees are added one at a time, since git fails on a half-made one.
    pub fn add_worktree(&self, folder: &Path, commit: &str, adjust: impl FnOnce(Git) -> Git) -> Result<Repo> {
        let _lock = self.lock_worktrees()?;
        // With `--force` twice, git takes over the registration of a worktree whose creation was interrupted.
        let add = self.git(&["worktree", "add", "--quiet", "--detach", "--no-checkout", "--force", "--force"]);
        adjust(add.args([folder.as_os_str(), commit.as_ref()])).run()?;
        Repo::discover(folder)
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

    /// Returns the user's files that would stop [`Self::fast_forward`].
    pub fn blocking_files(&self, from: &str, to: &str, keep: &[String]) -> Result<Vec<String>> {
        let uncommitted: HashSet<String> = self.uncommitted()?.into_iter().collect();
        let mut blocking = Vec::new();
        for (path, change) in self.changes(from, to)? {
            let is_name_taken = change == FileChange::Added
                && self.root.join(&path).symlink_metadata().is_ok_and(|found| !found.is_dir());
            let has_edits = uncommitted.contains(&path) && !keep.contains(&path);
            if is_name_taken || has_edits {
                blocking.push(path);
            }
        }
        Ok(blocking)
    }

    /// Moves the checked-out branch and its files forward, or changes nothing. Uncommitted edits stay; in the files
    /// of `keep` they stay even if the new commits change those files too.
    pub fn fast_forward(&self, from: &str, to: &str, keep: &[String]) -> Result<()> {
        let edited = self.edited_on_both_sides(from, to, keep)?;
        // Git leaves a file alone when the index already has it as the new commit does.
        self.stage_from(to, &edited)?;
        let options = ["--quiet", "--ff-only", "--no-autostash", "--no-overwrite-ignore", "--no-verify-signatures"];
        let merged = self.git(&["merge"]).args(options).args([to]).run();
        if merged.is_err() {
            self.stage_from(from, &edited)?;
        }
        merged.map(drop)
    }

    /// Returns the files of `among` that have only unstaged edits, and that are also modified between the commits.
    fn edited_on_both_sides(&self, from: &str, to: &str, among: &[String]) -> Result<Vec<PathBuf>> {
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

    /// Sets the index entries of these files to what a commit has.
    fn stage_from(&self, commit: &str, files: &[PathBuf]) -> Result<()> {
        // With no paths, `git reset` would move the branch instead.
        if files.is_empty() {
            return Ok(());
        }
        self.git(&["reset", "--quiet", commit, "--"]).env("GIT_LITERAL_PATHSPECS", "1").args(files).run().map(drop)
    }
}

fn is_users_worktree(git_dir: &Path, pool: &Path) -> bool {
    // The `gitdir` file holds the path of the worktree's `.git` file.
    let Ok(link) = std::fs::read_to_string(git_dir.join("gitdir")) else { return false };
    let parent_of_worktree = Path::new(link.trim_end()).ancestors().nth(2);
    parent_of_worktree != Some(pool)
}

/// Returns the working tree of a git directory, if that has `branch` checked out.
fn workdir_on_branch(git_dir: &Path, branch: &str) -> Option<PathBuf> {
    let repo = git2::Repository::open(git_dir).ok()?;
    let head = repo.find_reference("HEAD").ok()?;
    if head.symbolic_target_bytes() != Some(branch.as_bytes()) {
        return None;
    }
    // Rebuilding the path drops libgit2's trailing slash.
    let workdir: PathBuf = repo.workdir()?.components().collect();
    Some(workdir)
}
