//! The user's own working trees. Only `integrate` changes one.

use std::path::{Path, PathBuf};

use super::{FileChange, Git, Repo, Result, paths};
use crate::dirs;

impl Repo {
    /// Paths that are modified, staged or untracked.
    pub fn uncommitted(&self) -> Result<Vec<String>> {
        let status = self.git(&["status", "--porcelain", "-z", "--no-renames", "--untracked-files=normal"]).run()?;
        Ok(paths(&status).iter().filter_map(|entry| entry.to_string_lossy().get(3..).map(String::from)).collect())
    }

    /// The user's working tree that has this branch checked out. Those directly in `pool` are not the user's.
    pub fn checkout_of(&self, branch: &str, pool: &Path) -> Result<Option<PathBuf>> {
        let linked =
            dirs::if_found(fs_err::read_dir(self.common_dir.join("worktrees")))?.into_iter().flatten().flatten();
        let is_users = |git_dir: &PathBuf| {
            let link = std::fs::read_to_string(git_dir.join("gitdir"));
            link.is_ok_and(|link| Path::new(link.trim_end()).ancestors().nth(2) != Some(pool))
        };
        let has_branch = |git_dir: PathBuf| {
            let found = git2::Repository::open(git_dir).ok()?;
            let head = found.find_reference("HEAD").ok()?;
            found
                .workdir()
                .filter(|_| head.symbolic_target_bytes() == Some(branch.as_bytes()))
                .map(|folder| folder.components().collect())
        };
        Ok([self.common_dir.clone()]
            .into_iter()
            .chain(linked.map(|entry| entry.path()).filter(is_users))
            .find_map(has_branch))
    }

    /// Registers an empty worktree. They are added one at a time, since git trips over a half-made one.
    pub fn add_worktree(&self, folder: &Path, commit: &str, adjust: impl FnOnce(Git) -> Git) -> Result<Repo> {
        let _turn = self.worktree_turn()?;
        // Forced twice, git takes over the registration of one that was cut short.
        let add = self.git(&["worktree", "add", "--quiet", "--detach", "--no-checkout", "--force", "--force"]);
        adjust(add.args([folder.as_os_str(), commit.as_ref()])).run()?;
        Repo::discover(folder)
    }

    /// Forgets one worktree. `git worktree prune` would also forget those of the user's that are merely unmounted.
    pub fn forget_worktree(&self, git_dir: &Path, folder: &Path) -> Result<()> {
        let _turn = self.worktree_turn()?;
        let link = dirs::if_found(fs_err::read_to_string(git_dir.join("gitdir")))?;
        let is_ours =
            |link: String| Path::new(link.trim_end()).parent().and_then(Path::file_name) == folder.file_name();
        if git_dir.starts_with(self.common_dir.join("worktrees")) && link.is_some_and(is_ours) {
            dirs::remove(git_dir)?;
        }
        Ok(())
    }

    fn worktree_turn(&self) -> Result<dirs::Lock> {
        Ok(dirs::lock(&dirs::journal(&self.common_dir).join("worktrees.lock"))?)
    }

    /// The user's files that would stop [`Self::fast_forward`].
    pub fn in_the_way(&self, from: &str, to: &str, keep: &[String]) -> Result<Vec<String>> {
        let uncommitted: std::collections::HashSet<String> = self.uncommitted()?.into_iter().collect();
        let is_blocked = |(path, change): &(String, FileChange)| {
            let is_taken = *change == FileChange::Added
                && self.root.join(path).symlink_metadata().is_ok_and(|found| !found.is_dir());
            is_taken || (uncommitted.contains(path) && !keep.contains(path))
        };
        Ok(self.changes(from, to)?.into_iter().filter(is_blocked).map(|(path, _)| path).collect())
    }

    /// Moves the checked-out branch and its files forward, or changes nothing. Uncommitted edits stay; in the files
    /// of `keep` they stay even if the new commits change those files too.
    pub fn fast_forward(&self, from: &str, to: &str, keep: &[String]) -> Result<()> {
        let mut edited = Vec::new();
        if !keep.is_empty() {
            let differing = |options: &[&str]| -> Result<Vec<PathBuf>> {
                let diff = self.git(&["diff", "--name-only", "-z", "--no-renames"]).env("GIT_LITERAL_PATHSPECS", "1");
                Ok(paths(&diff.args(options).args(["--"]).args(keep).run()?))
            };
            let (staged, incoming) = (differing(&["--cached"])?, differing(&["--diff-filter=M", from, to])?);
            edited = differing(&[])?;
            edited.retain(|path| incoming.contains(path) && !staged.contains(path));
        }
        // Git leaves a file alone when the index already has it as the new commit does.
        let stage = |commit: &str| match &edited[..] {
            [] => Ok(Vec::new()),
            paths => self.git(&["reset", "--quiet", commit, "--"]).env("GIT_LITERAL_PATHSPECS", "1").args(paths).run(),
        };
        stage(to)?;
        let merged = self
            .git(&[
                "merge",
                "--quiet",
                "--ff-only",
                "--no-autostash",
                "--no-overwrite-ignore",
                "--no-verify-signatures",
                to,
            ])
            .run();
        if merged.is_err() {
            stage(from)?;
        }
        merged.map(drop)
    }
}
