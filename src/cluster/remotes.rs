//! The git remotes through which a run's code travels.

use url::Url;

use super::payload::{job_ref, run_refs};
use super::temporal::is_loopback;
use crate::job::{RepoContext, RunContext};
use crate::model::{Cluster, Problem, ProblemKind};
use crate::process::Cancel;

/// More refs might not fit on a command line.
const MAX_REFS_PER_PUSH: usize = 1000;

/// Returns the address by which a worker reaches this repository's remote. An unsafe address is refused.
pub fn remote_address(context: RepoContext, settings: &Cluster) -> Result<String, Problem> {
    let remote = match context.name {
        None => Some(&settings.remote),
        Some(name) => context.settings.repos.get(name).and_then(|repo| repo.remote.as_ref()),
    };
    let address = context.repo.address_of(remote.map_or("", String::as_str))?;
    let Ok(url) = Url::parse(&address) else { return Ok(address) };
    let has_login = url.password().is_some() || (url.scheme().starts_with("http") && !url.username().is_empty());
    if has_login {
        let cause = "the cluster's remote has a login in its address, which would pass through Temporal";
        let hint = "use SSH, or a git credential helper on each machine";
        return Err(Problem::new(ProblemKind::Settings, cause).hint(hint));
    }
    let is_plain_text = matches!(url.scheme(), "http" | "git" | "ftp");
    if is_plain_text && !settings.insecure && !is_loopback(&url) {
        let cause = "the cluster's remote is not on loopback, so plain text to it is refused";
        let hint = "use SSH or HTTPS; on a network that you trust, `insecure = true` allows it";
        return Err(Problem::new(ProblemKind::Settings, cause).hint(hint));
    }
    Ok(address)
}

/// Fails if a push would not give a worker all that it needs to check out the run's base.
pub fn require_portable(context: RepoContext) -> Result<(), Problem> {
    let Some(reason) = context.repo.why_not_portable(context.base())? else { return Ok(()) };
    let cause = format!("{} {reason}, so workers could not be given all of it", context.repo.root().display());
    let hint = "run it without [cluster], or from a full clone without LFS";
    Err(Problem::new(ProblemKind::Repository, cause).hint(hint))
}

/// Fetches all of the run's work from the remotes, and then deletes its refs there. Returns what was cleared.
pub fn clear_remotes(context: &RunContext, settings: &Cluster) -> Result<Vec<String>, Problem> {
    let run = &context.run.id;
    let prefix = run_refs(run);
    let mut cleared = Vec::new();
    for repo_context in context.all() {
        let repo = repo_context.repo;
        let remote = remote_address(repo_context, settings)?;
        for fetched_response in repo.refs_in(&job_ref(run, "@taken"))? {
            repo.delete_ref(&fetched_response)?;
        }
        let names = repo.remote_refs(&remote, &prefix)?;
        if names.is_empty() {
            continue;
        }
        // A worker that was given up may have pushed its work since.
        let all_but_payloads = [format!("+{prefix}/*:{prefix}/*"), format!("^{}", job_ref(run, "*"))];
        repo.fetch(&remote, &all_but_payloads, &Cancel::NEVER)?;
        for chunk in names.chunks(MAX_REFS_PER_PUSH) {
            let deletions = chunk.iter().map(|name| format!(":{name}"));
            repo.push_internal(&remote, deletions, &Cancel::NEVER)?;
        }
        cleared.push(format!("{prefix}/ on {remote}"));
    }
    Ok(cleared)
}
