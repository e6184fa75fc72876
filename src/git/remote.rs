//! Other copies of the repository.

use super::{Repo, Result};
use crate::process::Cancel;

impl Repo {
    /// The name and address of the remote that a branch follows, or else of `origin`, or else of the only one.
    pub fn remote_of(&self, branch: &str) -> Result<Option<(String, String)>> {
        let followed = self.with(|repo| Ok(repo.config()?.get_string(&format!("branch.{branch}.remote")).ok()))?;
        let listing = self.git(&["remote"]).text()?;
        let names: Vec<&str> = listing.lines().collect();
        let only = names.first().copied().filter(|_| names.len() == 1);
        let Some(name) =
            [followed.as_deref(), Some("origin"), only].into_iter().flatten().find(|name| names.contains(name))
        else {
            return Ok(None);
        };
        Ok(Some((name.into(), self.git(&["remote", "get-url", "--", name]).text()?)))
    }

    /// The user's `pre-push` hook runs, since that is how Git LFS sends its files.
    pub fn push(&self, remote: &str, refspec: &str, cancel: &Cancel) -> Result<()> {
        let push = self.git(&["push", "--quiet", "--no-follow-tags", "--no-recurse-submodules", "--", remote, refspec]);
        push.with_hooks().until(cancel).run().map(drop)
    }
}
