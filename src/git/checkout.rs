//! The user's own working trees. Only `integrate` changes one.

use std::ffi::OsStr;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};

use super::{Git, Repo, Result, paths};
use crate::dirs;

impl Repo {
    /// Paths that are modified, staged or untracked.
    pub fn uncommitted(&self) -> Result<Vec<String>> {
        let status = self.git(&["status", "--porcelain", "-z", "--no-renames", "--untracked-files=normal"]).run()?;
        Ok(paths(&status).iter().filter_map(|entry| entry.to_string_lossy().get(3..).map(String::from)).collect())
    }

    /// The working tree that has this branch checked out.
    pub fn checkout_of(&self, branch: &str) -> Result<Option<PathBuf>> {
        let _turn = self.worktree_turn()?;
        let listing = self.git(&["worktree", "list", "--porcelain", "-z"]).run()?;
        let mut folder = None;
        for field in listing.split(|&byte| byte == 0) {
            if let Some(path) = field.strip_prefix(b"worktree ") {
                folder = Some(PathBuf::from(OsStr::from_bytes(path)));
            } else if field.strip_prefix(b"branch ") == Some(branch.as_bytes()) {
                return Ok(folder);
            }
        }
        Ok(None)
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
