//! Finds remotes, fetches from them and pushes to them.

use std::ffi::OsString;

use super::{Git, Repo, Result};
use crate::model::CommitId;
use crate::process::Cancel;

impl Repo {
    /// Returns the name and address of the remote that a branch follows, or else of `origin`, or else of the only one.
    pub fn remote_of(&self, branch: &str) -> Result<Option<(String, String)>> {
        let followed = self.with(|repo| Ok(repo.config()?.get_string(&format!("branch.{branch}.remote")).ok()))?;
        let listing = self.git(&["remote"]).text()?;
        let names: Vec<&str> = listing.lines().collect();
        let only = if names.len() == 1 { Some(names[0]) } else { None };
        let candidates = [followed.as_deref(), Some("origin"), only];
        let Some(name) = candidates.into_iter().flatten().find(|name| names.contains(name)) else { return Ok(None) };
        let address = self.git(&["remote", "get-url", "--", name]).text()?;
        Ok(Some((name.into(), address)))
    }

    /// Turns a remote's name or a relative path into an address that works outside this repository.
    pub fn address_of(&self, remote: &str) -> Result<String> {
        let configured = self.with(|repo| Ok(repo.config()?.get_string(&format!("remote.{remote}.url")).ok()))?;
        let address = configured.unwrap_or(remote.into());
        match self.root.join(&address).canonicalize() {
            Ok(folder) => Ok(folder.display().to_string()),
            Err(_) => Ok(address),
        }
    }

    /// Returns the reason, if pushing a commit would not send all that a clone needs to check it out.
    pub fn why_not_portable(&self, commit: &str) -> Result<Option<&'static str>> {
        let attributes = self.read_file(commit, ".gitattributes")?.unwrap_or_default();
        let uses_lfs = String::from_utf8_lossy(&attributes)
            .lines()
            .any(|line| !line.starts_with('#') && line.contains("filter=lfs"));
        if uses_lfs {
            return Ok(Some("keeps files in Git LFS"));
        }
        let is_shallow = self.with(|repo| Ok(repo.is_shallow()))?;
        if is_shallow {
            return Ok(Some("is a shallow clone"));
        }
        Ok(None)
    }

    /// Pushes Laneway's own refs, without running hooks.
    pub fn push_internal(
        &self,
        remote: &str,
        refspecs: impl IntoIterator<Item = impl Into<OsString>>,
        cancel: &Cancel,
    ) -> Result<()> {
        self.push_command(remote).args(refspecs).until(cancel).run().map(drop)
    }

    pub fn fetch(&self, remote: &str, refspecs: &[String], cancel: &Cancel) -> Result<()> {
        let options = ["--quiet", "--no-tags", "--no-write-fetch-head", "--no-recurse-submodules", "--no-prune", "--"];
        self.git(&["fetch"]).args(options).args([remote]).args(refspecs).until(cancel).run().map(drop)
    }

    /// Fetches the ref `theirs` as `ours`. Returns `None` if the remote has no such ref.
    pub fn fetch_one(&self, remote: &str, theirs: &str, ours: &str, cancel: &Cancel) -> Result<Option<CommitId>> {
        let Err(error) = self.fetch(remote, &[format!("+{theirs}:{ours}")], cancel) else { return self.resolve(ours) };
        let listing = self.git(&["ls-remote", "--", remote, theirs]).until(cancel).text();
        let is_missing = listing.is_ok_and(|found| found.is_empty());
        if is_missing { Ok(None) } else { Err(error) }
    }

    pub fn remote_refs(&self, remote: &str, folder: &str) -> Result<Vec<String>> {
        let listing = self.git(&["ls-remote", "--refs", "--", remote, &format!("{folder}/*")]).text()?;
        let mut names = Vec::new();
        for line in listing.lines() {
            if let Some((_, name)) = line.split_once('\t')
                && name.starts_with(folder)
            {
                names.push(name.to_owned());
            }
        }
        Ok(names)
    }

    fn push_command(&self, remote: &str) -> Git {
        self.git(&["push", "--quiet", "--no-follow-tags", "--no-recurse-submodules", "--", remote])
    }

    /// Pushes with the user's `pre-push` hook, since that is how Git LFS sends its files.
    pub fn push(&self, remote: &str, refspec: &str, cancel: &Cancel) -> Result<()> {
        self.push_command(remote).args([refspec]).with_hooks().until(cancel).run().map(drop)
    }
}
