//! Reads and moves refs.

use super::{GitError, Repo, Result, if_found, oid};
use crate::dirs;
use crate::protocol::CommitId;

/// Where a run begins.
pub struct Start {
    pub commit: CommitId,
    /// A full ref, where the revision named a local branch.
    pub branch: Option<String>,
}

pub fn short_name(reference: &str) -> &str {
    reference.strip_prefix("refs/heads/").unwrap_or(reference)
}

impl Repo {
    /// A branch wins over a tag of the same name.
    pub fn start(&self, revision: Option<&str>) -> Result<Start> {
        self.with(|repo| {
            let head = if_found(repo.head())?;
            let reference = match revision {
                None | Some("HEAD") => Some(head.ok_or(GitError::NoCommit)?),
                Some(name) => repo.find_reference(&format!("refs/heads/{}", short_name(name))).ok(),
            };
            if let Some(reference) = reference {
                let branch =
                    reference.is_branch().then(|| String::from_utf8_lossy(reference.name_bytes()).into_owned());
                return Ok(Start { commit: reference.peel_to_commit()?.id().to_string(), branch });
            }
            let revision = revision.unwrap_or_default();
            let commit = repo.revparse_single(revision).and_then(|object| object.peel_to_commit());
            Ok(Start {
                commit: commit.map_err(|_| GitError::UnknownRevision(revision.into()))?.id().to_string(),
                branch: None,
            })
        })
    }

    pub fn resolve(&self, reference: &str) -> Result<Option<CommitId>> {
        self.with(|repo| Ok(if_found(repo.refname_to_id(reference))?.map(|id| id.to_string())))
    }

    /// Fails if the ref exists.
    pub fn create_ref(&self, reference: &str, commit: &str) -> Result<()> {
        self.with(|repo| {
            let id = oid(repo, commit)?;
            Ok(retry_while_locked(|| repo.reference(reference, id, false, "laneway: create").map(drop))?)
        })
    }

    /// For a ref that is named after its target.
    pub fn ensure_ref(&self, reference: &str, target: &str) -> Result<()> {
        if self.resolve(reference)?.is_none() { self.create_ref(reference, target) } else { Ok(()) }
    }

    pub fn delete_ref(&self, reference: &str) -> Result<()> {
        self.with(|repo| Ok(retry_while_locked(|| repo.find_reference(reference)?.delete())?))
    }

    /// The refs in a folder of refs.
    pub fn refs_in(&self, folder: &str) -> Result<Vec<String>> {
        self.with(|repo| {
            let found = repo.references_glob(&format!("{folder}/*"))?;
            found.map(|reference| Ok(String::from_utf8_lossy(reference?.name_bytes()).into())).collect()
        })
    }

    /// Compare and swap. Finding the ref at `to` already is a success, so that it can be repeated after a crash.
    pub fn advance_ref(&self, reference: &str, from: &str, to: &str) -> Result<()> {
        let swapped = self.with(|repo| {
            let (from, to) = (oid(repo, from)?, oid(repo, to)?);
            Ok(retry_while_locked(|| repo.reference_matching(reference, to, true, from, "laneway: advance").map(drop))?)
        });
        match self.resolve(reference)? {
            _ if swapped.is_ok() => Ok(()),
            Some(found) if found == to => Ok(()),
            Some(found) if found == from => swapped,
            found => Err(GitError::Moved {
                name: reference.into(),
                expected: from.into(),
                found: found.unwrap_or("nothing".into()),
            }),
        }
    }

    /// Removes the lock that a killed process left on a ref that only the caller writes.
    pub fn unlock_ref(&self, reference: &str) -> Result<()> {
        Ok(dirs::remove(&self.common_dir.join(format!("{reference}.lock")))?)
    }

    /// Where this working tree's HEAD has been, the latest first.
    pub fn head_history(&self) -> Result<Vec<CommitId>> {
        self.with(|repo| Ok(repo.reflog("HEAD")?.iter().map(|entry| entry.id_new().to_string()).collect()))
    }

    /// Lets go of any branch, and touches no file.
    pub fn detach_head(&self, commit: &str) -> Result<()> {
        self.with(|repo| Ok(repo.set_head_detached(oid(repo, commit)?)?))
    }

    /// What all of a repository's worktrees share, and none should change.
    pub fn shared_state(&self) -> std::collections::BTreeMap<String, Option<String>> {
        let config = std::fs::read(self.common_dir.join("config")).ok().map(|bytes| dirs::digest([&*bytes]));
        [("git config".into(), config), ("stash".into(), self.resolve("refs/stash").ok().flatten())].into()
    }
}

/// With reftable one lock covers every ref, so an agent's commit can hold it for a moment.
fn retry_while_locked(update: impl Fn() -> Result<(), git2::Error>) -> Result<(), git2::Error> {
    for _ in 0..50 {
        match update() {
            Err(error) if error.code() == git2::ErrorCode::Locked => {
                std::thread::sleep(std::time::Duration::from_millis(20))
            }
            result => return result,
        }
    }
    update()
}
