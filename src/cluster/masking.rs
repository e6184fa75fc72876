//! Takes secrets out of saved work and attachments before they are pushed to a remote.

use std::path::Path;
use std::slice;

use crate::git::{Edit, FileChange};
use crate::job::{RepoContext, Result};
use crate::model::{CommitId, Problem, ProblemKind, Work};
use crate::secrets::Secrets;
use crate::text::list;

/// Returns a commit of saved work with its secrets masked, or the same commit if it holds none.
///
/// A file whose name holds a secret, or a link whose target does, is left as the work's base has it. The
/// agent's own commits, which are the work's further parents, are left out.
pub fn masked_commit(context: RepoContext, commit: &str, base: &str) -> Result<CommitId> {
    let repo = context.repo;
    let work = Work::new(String::new(), commit.into(), base.into());
    if secrets_added_by(context, &work)?.is_empty() && !history_holds_secret(context, &work)? {
        return Ok(work.commit);
    }
    let mut tree = repo.tree_of(commit)?;
    for change in written_files(context, &work)? {
        if context.secrets_in(&work, slice::from_ref(&change))?.is_empty() {
            continue;
        }
        let (path, _) = &change;
        tree = match repo.read_file(commit, path)? {
            Some(contents) if context.secrets.found_in(path.as_bytes()).is_empty() => {
                repo.edit_tree(&tree, [Edit::Write(path, &context.secrets.mask_bytes(&contents))])?
            }
            _ => repo.edit_tree(&tree, [Edit::Restore { path, from: &work.base }])?,
        };
    }
    let masked = Work { commit: repo.commit_internal(&tree, &[&work.base], &repo.message_of(commit)?)?, ..work };
    let places = secrets_added_by(context, &masked)?;
    if !places.is_empty() {
        let cause = format!("work was not pushed, since it holds secrets that cannot be masked: {}", list(places));
        return Err(Problem::new(ProblemKind::Repository, cause).into());
    }
    Ok(masked.commit)
}

/// Returns whether a commit between the work and its base holds a secret, which the agent may have removed since.
fn history_holds_secret(context: RepoContext, work: &Work) -> Result<bool> {
    let listing = context.repo.git(&["rev-list", &format!("{}^@", work.commit), "--not", &work.base]).text()?;
    for commit in listing.lines() {
        let earlier = Work { commit: commit.into(), ..work.clone() };
        let is_in_message = !context.secrets.found_in(context.repo.message_of(commit)?.as_bytes()).is_empty();
        if is_in_message || !secrets_added_by(context, &earlier)?.is_empty() {
            return Ok(true);
        }
    }
    Ok(false)
}

/// Returns each file of the work that holds a secret, with the secret's name.
pub fn secrets_added_by(context: RepoContext, work: &Work) -> Result<Vec<String>> {
    context.secrets_in(work, &written_files(context, work)?)
}

fn written_files(context: RepoContext, work: &Work) -> Result<Vec<(String, FileChange)>> {
    let mut changes = context.repo.changes(&work.base, &work.commit)?;
    changes.retain(|(_, change)| *change != FileChange::Deleted);
    Ok(changes)
}

/// Masks the run's secrets in an attachment, and those that the attachment itself defines, as a `.env` does.
pub fn masked_attachment(context: RepoContext, path: &str, contents: &[u8]) -> Result<Vec<u8>> {
    // Secrets are gathered from files, and the pinned bytes may no longer be those at `path`.
    let folder = tempfile::Builder::new().prefix("laneway-").tempdir()?;
    let copy = folder.path().join(Path::new(path).file_name().unwrap_or("attachment".as_ref()));
    crate::dirs::replace(&copy, contents)?;
    let own_secrets = Secrets::gather([copy].iter());
    Ok(own_secrets.mask_bytes(&context.secrets.mask_bytes(contents)))
}
