//! Reads ranges of commits.

use super::{Repo, Result, if_found, oid};
use crate::model::CommitId;

pub struct CommitInfo {
    pub id: CommitId,
    pub parents: Vec<CommitId>,
    pub message: String,
    /// The author date, in seconds since 1970. An amend, a rebase and a cherry-pick all keep it.
    pub authored_at: i64,
}

impl Repo {
    pub fn commit_info(&self, id: &str) -> Result<CommitInfo> {
        self.with(|repo| Ok(describe(&repo.find_commit(oid(repo, id)?)?)))
    }

    /// Returns the history of `head`, less that of `excluded`.
    pub fn history_since(&self, head: &str, excluded: Option<&str>) -> Result<Vec<CommitInfo>> {
        self.with(|repo| {
            let mut walk = repo.revwalk()?;
            walk.push(oid(repo, head)?)?;
            if let Some(excluded) = excluded {
                walk.hide(oid(repo, excluded)?)?;
            }
            let mut commits = Vec::new();
            for id in walk {
                commits.push(describe(&repo.find_commit(id?)?));
            }
            Ok(commits)
        })
    }

    /// Works like [`Self::merge_base`], but returns `None` for unrelated histories.
    pub fn common_ancestor(&self, ours: &str, theirs: &str) -> Result<Option<CommitId>> {
        self.with(|repo| {
            let found = if_found(repo.merge_base(oid(repo, ours)?, oid(repo, theirs)?))?;
            Ok(found.map(|id| id.to_string()))
        })
    }

    /// Returns the commits in the history of `tip` that are on none of a remote's tracking branches, the latest first.
    pub fn unpushed(&self, tip: &str, remote: &str) -> Result<Vec<CommitId>> {
        let listing = self.git(&["rev-list", tip, "--not", &format!("--remotes={remote}/*"), "--"]).text()?;
        Ok(listing.lines().map(String::from).collect())
    }
}

fn describe(commit: &git2::Commit) -> CommitInfo {
    let authored_at = commit.author().when().seconds();
    CommitInfo {
        id: commit.id().to_string(),
        parents: commit.parent_ids().map(|id| id.to_string()).collect(),
        message: String::from_utf8_lossy(commit.message_bytes()).into_owned(),
        authored_at,
    }
}
