//! Makes and reads commits: the user's own, which land, and internal ones, which only save a tree.

use std::time::Duration;

use super::{GitError, Repo, Result, oid, tree};
use crate::model::CommitId;
use crate::process::{Cancel, Process};

const NAME: &str = "Laneway";
const EMAIL: &str = "laneway@localhost";
/// A signer that takes longer is waiting for a person.
const SIGNING_PROBE_TIMEOUT: Duration = Duration::from_secs(10);
const SIGNING_TIMEOUT: Duration = Duration::from_secs(120);

/// Makes commits with the identity and the signing that the user's git config asks for.
pub struct Committer {
    repo: Repo,
    /// Laneway's own identity fills these roles, which are `AUTHOR` or `COMMITTER`.
    roles_without_identity: Vec<&'static str>,
    signing: Signing,
}

#[derive(Clone, Copy, PartialEq)]
enum Signing {
    On,
    Off,
}

impl Committer {
    /// Tries the signer, so that one that is broken or locked is found before any work depends on it.
    pub fn new(repo: &Repo, any_commit: &str) -> Result<Self> {
        let mut roles_without_identity = Vec::new();
        for role in ["AUTHOR", "COMMITTER"] {
            let (status, _) = repo.git(&["var", &format!("GIT_{role}_IDENT")]).run_allowing(&[128])?;
            if status != 0 {
                roles_without_identity.push(role);
            }
        }
        let signs = repo.git(&["config", "--type=bool", "--default=false", "commit.gpgSign"]).text()? == "true";
        let signing = if signs { Signing::On } else { Signing::Off };
        let committer = Self { repo: repo.clone(), roles_without_identity, signing };
        if signs {
            let probe = committer.command(&repo.tree_of(any_commit)?, &[], "Signing test", SIGNING_PROBE_TIMEOUT);
            probe.run().map_err(|error| GitError::Signing(Box::new(error)))?;
        }
        Ok(committer)
    }

    pub fn commit(&self, tree: &str, parents: &[&str], message: &str, cancel: &Cancel) -> Result<CommitId> {
        self.command(tree, parents, message, SIGNING_TIMEOUT).until(cancel).text().map_err(|error| match error {
            GitError::Command { .. } if self.signing == Signing::On => GitError::Signing(Box::new(error)),
            other => other,
        })
    }

    fn command(&self, tree: &str, parents: &[&str], message: &str, timeout: Duration) -> super::Git {
        let sign = if self.signing == Signing::On { "--gpg-sign" } else { "--no-gpg-sign" };
        let mut git =
            self.repo.git(&["commit-tree", sign, tree]).args(parents.iter().flat_map(|parent| ["-p", parent]));
        for role in &self.roles_without_identity {
            git = git.env(&format!("GIT_{role}_NAME"), NAME).env(&format!("GIT_{role}_EMAIL"), EMAIL);
        }
        git.map(|process| Process { timeout, ..process }.stdin(message))
    }
}

impl Repo {
    /// Commits a tree under Laneway's own name. No identity, hook or signer is involved, so saving work cannot fail for
    /// lack of one.
    pub fn commit_internal(&self, tree_id: &str, parents: &[&str], message: &str) -> Result<CommitId> {
        self.with_fetching(|repo| {
            let mut parent_commits = Vec::new();
            for id in parents {
                parent_commits.push(repo.find_commit(oid(repo, id)?)?);
            }
            let parents: Vec<&git2::Commit> = parent_commits.iter().collect();
            let signature = git2::Signature::now(NAME, EMAIL)?;
            let commit = repo.commit(None, &signature, &signature, message, &tree(repo, tree_id)?, &parents)?;
            Ok(commit.to_string())
        })
    }

    pub fn first_parent(&self, commit: &str) -> Result<CommitId> {
        self.with(|repo| Ok(repo.find_commit(oid(repo, commit)?)?.parent_id(0)?.to_string()))
    }

    pub fn message_of(&self, commit: &str) -> Result<String> {
        self.with(|repo| Ok(String::from_utf8_lossy(repo.find_commit(oid(repo, commit)?)?.message_bytes()).into()))
    }

    pub fn merge_base(&self, ours: &str, theirs: &str) -> Result<CommitId> {
        self.with(|repo| Ok(repo.merge_base(oid(repo, ours)?, oid(repo, theirs)?)?.to_string()))
    }

    /// Returns whether `commit` is `ancestor` or descends from it.
    pub fn contains(&self, commit: &str, ancestor: &str) -> Result<bool> {
        self.with(|repo| Ok(commit == ancestor || repo.graph_descendant_of(oid(repo, commit)?, oid(repo, ancestor)?)?))
    }
}
