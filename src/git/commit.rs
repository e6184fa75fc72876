//! Makes commits: the user's own, which land, and Laneway's, which only hold a tree.

use std::time::Duration;

use super::{GitError, Repo, Result, oid, tree};
use crate::process::{Cancel, Process};
use crate::protocol::CommitId;

const NAME: &str = "Laneway";
const EMAIL: &str = "laneway@localhost";
/// A signer that takes longer is waiting for a person.
const SIGNING_PROBE: Duration = Duration::from_secs(10);
const SIGNING_TIMEOUT: Duration = Duration::from_secs(120);

/// Commits as the user's git config asks.
pub struct Committer {
    repo: Repo,
    /// The roles, of author and committer, for which git knows no identity.
    anonymous: Vec<&'static str>,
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
        let mut anonymous = Vec::new();
        for role in ["AUTHOR", "COMMITTER"] {
            if repo.git(&["var", &format!("GIT_{role}_IDENT")]).run_allowing(&[128])?.0 != 0 {
                anonymous.push(role);
            }
        }
        let signs = repo.git(&["config", "--type=bool", "--default=false", "commit.gpgSign"]).text()? == "true";
        let committer = Self { repo: repo.clone(), anonymous, signing: if signs { Signing::On } else { Signing::Off } };
        if signs {
            let probe = committer.command(&repo.tree_of(any_commit)?, &[], "Signing test", SIGNING_PROBE);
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
        for role in &self.anonymous {
            git = git.env(&format!("GIT_{role}_NAME"), NAME).env(&format!("GIT_{role}_EMAIL"), EMAIL);
        }
        git.map(|process| Process { timeout, ..process }.stdin(message))
    }
}

impl Repo {
    /// Needs no identity, hook or signer, so saving work cannot fail for want of one.
    pub fn hold_tree(&self, tree_id: &str, parents: &[&str], message: &str) -> Result<CommitId> {
        self.with(|repo| {
            let parents = parents.iter().map(|id| Ok(repo.find_commit(oid(repo, id)?)?)).collect::<Result<Vec<_>>>()?;
            let laneway = git2::Signature::now(NAME, EMAIL)?;
            let parents: Vec<_> = parents.iter().collect();
            Ok(repo.commit(None, &laneway, &laneway, message, &tree(repo, tree_id)?, &parents)?.to_string())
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

    /// Whether `commit` is `ancestor` or comes after it.
    pub fn contains(&self, commit: &str, ancestor: &str) -> Result<bool> {
        self.with(|repo| Ok(commit == ancestor || repo.graph_descendant_of(oid(repo, commit)?, oid(repo, ancestor)?)?))
    }
}
