//! Reads and moves refs.

use std::time::Duration;

use super::{GitError, Repo, Result, if_found, oid};
use crate::dirs;
use crate::model::CommitId;

/// Where a run begins.
pub struct Start {
    pub commit: CommitId,
    /// The full name of the local branch, if the revision named one.
    pub branch: Option<String>,
}

pub fn short_name(reference: &str) -> &str {
    reference.strip_prefix("refs/heads/").unwrap_or(reference)
}

impl Repo {
    /// Resolves the revision that a run starts from, which defaults to `HEAD`. A branch wins over a tag of its name.
    pub fn start(&self, revision: Option<&str>) -> Result<Start> {
        self.with(|repo| {
            let head = if_found(repo.head())?;
            let reference = match revision {
                None | Some("HEAD") => Some(head.ok_or(GitError::NoCommit)?),
                Some(name) => repo.find_reference(&format!("refs/heads/{}", short_name(name))).ok(),
            };
            if let Some(reference) = reference {
                let name = String::from_utf8_lossy(reference.name_bytes()).into_owned();
                let branch = if reference.is_branch() { Some(name) } else { None };
                return Ok(Start { commit: reference.peel_to_commit()?.id().to_string(), branch });
            }
            let revision = revision.unwrap_or_default();
            let commit = repo
                .revparse_single(revision)
                .and_then(|object| object.peel_to_commit())
                .map_err(|_| GitError::UnknownRevision(revision.into()))?;
            Ok(Start { commit: commit.id().to_string(), branch: None })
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

    /// Creates a ref unless it exists. The ref must be named after its target, since an existing one is not checked.
    pub fn ensure_ref(&self, reference: &str, target: &str) -> Result<()> {
        if self.resolve(reference)?.is_some() {
            return Ok(());
        }
        self.unlock_ref(reference)?;
        self.create_ref(reference, target)
    }

    pub fn delete_ref(&self, reference: &str) -> Result<()> {
        self.with(|repo| Ok(retry_while_locked(|| repo.find_reference(reference)?.delete())?))
    }

    /// Returns the names of the refs under a prefix, such as `refs/heads`.
    pub fn refs_in(&self, folder: &str) -> Result<Vec<String>> {
        self.with(|repo| {
            let found = repo.references_glob(&format!("{folder}/*"))?;
            found.map(|reference| Ok(String::from_utf8_lossy(reference?.name_bytes()).into())).collect()
        })
    }

    /// Moves a ref by compare and swap. A ref that is already at `to` is a success, so the call is safe to repeat.
    pub fn advance_ref(&self, reference: &str, from: &str, to: &str) -> Result<()> {
        let swapped = self.with(|repo| {
            let from = oid(repo, from)?;
            let to = oid(repo, to)?;
            Ok(retry_while_locked(|| repo.reference_matching(reference, to, true, from, "laneway: advance").map(drop))?)
        });
        let current = self.resolve(reference)?;
        if swapped.is_ok() {
            return Ok(());
        }
        match current {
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

    /// Returns the commits that this working tree's HEAD has been at, the latest first.
    pub fn head_history(&self) -> Result<Vec<CommitId>> {
        self.with(|repo| Ok(repo.reflog("HEAD")?.iter().map(|entry| entry.id_new().to_string()).collect()))
    }

    /// Points HEAD at a commit, without touching any file or branch.
    pub fn detach_head(&self, commit: &str) -> Result<()> {
        self.with(|repo| Ok(repo.set_head_detached(oid(repo, commit)?)?))
    }
}

/// With reftable one lock covers every ref, so the user's own git can hold it for a moment.
fn retry_while_locked(update: impl Fn() -> Result<(), git2::Error>) -> Result<(), git2::Error> {
    for _ in 0..50 {
        match update() {
            Err(error) if error.code() == git2::ErrorCode::Locked => std::thread::sleep(Duration::from_millis(20)),
            result => return result,
        }
    }
    update()
}
