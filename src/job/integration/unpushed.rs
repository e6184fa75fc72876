//! Keeps a pull request from publishing commits that are not the run's own.

use super::refused;
use crate::git::short_name;
use crate::job::RepoContext;
use crate::model::{CommitId, Problem, RepoBranch};
use crate::text::{count, list, one_line, short};

const MAX_NAMED_COMMITS: usize = 5;

/// What to do about the user's commits that the run builds on, and that the remote lacks.
#[derive(Clone, Copy, PartialEq)]
pub enum Unpushed {
    Refuse,
    Publish,
}

impl RepoContext<'_> {
    pub(super) fn require_publishable(
        &self,
        branch: &RepoBranch,
        remote: &str,
        unpushed: Unpushed,
    ) -> Result<(), Problem> {
        let history = branch.history(self.repo)?;
        let mut commits = self.repo.unpushed(&branch.tip, remote)?;
        commits.retain(|commit| !history.is_own(commit));
        let target = short_name(branch.target_ref());

        // A commit may have been dropped because it must not be published, so no option lets it through.
        let head = self.repo.resolve(branch.target_ref())?;
        let kept = match &head {
            Some(head) if !commits.is_empty() => self.repo.unpushed(head, remote)?,
            _ => Vec::new(),
        };
        let dropped: Vec<CommitId> = commits.iter().filter(|commit| !kept.contains(commit)).cloned().collect();
        if !dropped.is_empty() {
            let cause = format!("the run builds on {}, which {target} no longer has", self.describe(&dropped)?);
            return Err(refused(cause).hint("`laneway integrate` brings in only the run's work; push that yourself"));
        }
        if !commits.is_empty() && unpushed == Unpushed::Refuse {
            let cause = format!("the run builds on {}, which `{remote}` lacks", self.describe(&commits)?);
            return Err(refused(cause).hint(format!(
                "push {target} first, or fetch if it is pushed already. `--with-unpushed` publishes them with the run"
            )));
        }
        Ok(())
    }

    fn describe(&self, commits: &[CommitId]) -> Result<String, Problem> {
        let mut named = Vec::new();
        for commit in commits.iter().take(MAX_NAMED_COMMITS) {
            let message = self.repo.message_of(commit)?;
            named.push(format!("{} {}", short(commit), one_line(message.lines().next().unwrap_or_default())));
        }
        Ok(format!("{} of yours ({})", count(commits.len(), "commit"), self.secrets.mask(&list(named))))
    }
}
