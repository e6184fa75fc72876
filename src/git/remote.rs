//! Other copies of the repository.

use std::ffi::OsString;

use super::{Git, Repo, Result};
use crate::process::Cancel;
use crate::protocol::CommitId;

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

    /// A remote's name or a relative path, as another machine would have to put it.
    pub fn address_of(&self, remote: &str) -> Result<String> {
        let configured = self.with(|repo| Ok(repo.config()?.get_string(&format!("remote.{remote}.url")).ok()))?;
        let address = configured.unwrap_or(remote.into());
        Ok(self.root.join(&address).canonicalize().map_or(address, |folder| folder.display().to_string()))
    }

    /// Why a push of some commits would not carry all that a clone needs of them.
    pub fn why_not_portable(&self, commit: &str) -> Result<Option<&'static str>> {
        let attributes = self.read_file(commit, ".gitattributes")?.unwrap_or_default();
        let uses_lfs = String::from_utf8_lossy(&attributes)
            .lines()
            .any(|line| !line.starts_with('#') && line.contains("filter=lfs"));
        let is_shallow = self.with(|repo| Ok(repo.is_shallow()))?;
        Ok(uses_lfs.then_some("keeps files in Git LFS").or(is_shallow.then_some("is a shallow clone")))
    }

    /// For Laneway's own refs.
    pub fn send(
        &self,
        remote: &str,
        refspecs: impl IntoIterator<Item = impl Into<OsString>>,
        cancel: &Cancel,
    ) -> Result<()> {
        self.pushing(remote).args(refspecs).until(cancel).run().map(drop)
    }

    pub fn fetch(&self, remote: &str, refspecs: &[String], cancel: &Cancel) -> Result<()> {
        let options = ["--quiet", "--no-tags", "--no-write-fetch-head", "--no-recurse-submodules", "--no-prune", "--"];
        self.git(&["fetch"]).args(options).args([remote]).args(refspecs).until(cancel).run().map(drop)
    }

    /// Nothing, if the remote has no such ref.
    pub fn fetch_one(&self, remote: &str, theirs: &str, ours: &str, cancel: &Cancel) -> Result<Option<CommitId>> {
        match self.fetch(remote, &[format!("+{theirs}:{ours}")], cancel) {
            Err(_)
                if self
                    .git(&["ls-remote", "--", remote, theirs])
                    .until(cancel)
                    .text()
                    .is_ok_and(|found| found.is_empty()) =>
            {
                Ok(None)
            }
            fetched => fetched.and_then(|()| self.resolve(ours)),
        }
    }

    pub fn remote_refs(&self, remote: &str, folder: &str) -> Result<Vec<String>> {
        let listing = self.git(&["ls-remote", "--refs", "--", remote, &format!("{folder}/*")]).text()?;
        Ok(listing
            .lines()
            .filter_map(|line| Some(line.split_once('\t')?.1.to_owned()))
            .filter(|name| name.starts_with(folder))
            .collect())
    }

    fn pushing(&self, remote: &str) -> Git {
        self.git(&["push", "--quiet", "--no-follow-tags", "--no-recurse-submodules", "--", remote])
    }

    /// The user's `pre-push` hook runs, since that is how Git LFS sends its files.
    pub fn push(&self, remote: &str, refspec: &str, cancel: &Cancel) -> Result<()> {
        self.pushing(remote).args([refspec]).with_hooks().until(cancel).run().map(drop)
    }
}
