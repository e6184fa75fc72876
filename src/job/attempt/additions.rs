//! Finds what work adds that does not belong in a repository: links that lead out of it, files that are too large for a
//! forge, and folders of dependencies or build output.

use std::collections::HashSet;
use std::path::{Component, Path, PathBuf};

use super::{generated, scope};
use crate::git::{ChangedEntry, EntryKind, GitError, Repo};
use crate::model::{AttemptRequest, Work};

/// GitHub refuses a push that holds a larger file. A file that LFS holds is only a small pointer in the tree.
const MAX_FILE_BYTES: usize = 100 << 20;
/// Linux gives up on a path after following this many links.
const MAX_LINKS_FOLLOWED: usize = 40;

#[derive(Default)]
pub struct Additions {
    pub links: Vec<String>,
    pub oversized: Vec<String>,
    /// Each folder ends in a slash.
    pub folders: Vec<String>,
}

impl Additions {
    pub fn is_empty(&self) -> bool {
        self.links.is_empty() && self.oversized.is_empty() && self.folders.is_empty()
    }

    pub fn is_in_folder(&self, path: &str) -> bool {
        self.folders.iter().any(|folder| path.starts_with(folder.as_str()))
    }
}

pub fn find(repo: &Repo, request: &AttemptRequest, work: &Work) -> Result<Additions, GitError> {
    let entries = repo.changed_entries(&work.base, &work.commit)?;
    let omitted: HashSet<&String> = work.omitted.iter().collect();
    let is_judged = |change: &&ChangedEntry| {
        let name = change.name();
        change.after.as_ref().is_some_and(|after| after.kind != EntryKind::Submodule)
            && !omitted.contains(&name)
            && !scope::is_accepted(request, &name)
    };
    let written: Vec<&ChangedEntry> = entries.iter().filter(is_judged).collect();

    let mut additions = Additions::default();
    let new_files = written.iter().filter(|change| change.before.is_none()).map(|change| change.path.as_path());
    for folder in generated::folders(repo, work, new_files)? {
        if !scope::names_folder(&request.task, &folder) {
            additions.folders.push(format!("{}/", folder.display()));
        }
    }
    for change in written {
        let name = change.name();
        let Some(after) = &change.after else { continue };
        if additions.is_in_folder(&name) {
            continue;
        }
        // The base may have the very same link or file at another path, from which the work has moved it.
        let mut origins = entries.iter().filter(|other| other.before.as_ref() == Some(after));
        if after.kind == EntryKind::Link {
            if leads_out(repo, &work.commit, &change.path)? {
                let led_out_before = match origins.next() {
                    Some(origin) => leads_out(repo, &work.base, &origin.path)?,
                    None => false,
                };
                if !led_out_before {
                    additions.links.push(name);
                }
            }
        } else if is_oversized(repo, &after.id)? && origins.next().is_none() {
            let was_oversized = match &change.before {
                Some(before) if before.kind == EntryKind::File => is_oversized(repo, &before.id)?,
                _ => false,
            };
            if !was_oversized {
                additions.oversized.push(name);
            }
        }
    }
    Ok(additions)
}

fn is_oversized(repo: &Repo, blob: &str) -> Result<bool, GitError> {
    Ok(repo.blob_size(blob)?.is_some_and(|size| size > MAX_FILE_BYTES))
}

/// Follows a path through the links of a tree, and returns whether it leaves the tree or enters git's own folder.
fn leads_out(repo: &Repo, tree: &str, link: &Path) -> Result<bool, GitError> {
    let mut reached = PathBuf::new();
    let mut remaining = link.to_path_buf();
    let mut links_followed = 0;
    loop {
        let mut components = remaining.components();
        let Some(next) = components.next() else { return Ok(false) };
        let mut rest = components.as_path().to_path_buf();
        match next {
            Component::RootDir | Component::Prefix(_) => return Ok(true),
            Component::CurDir => {}
            Component::ParentDir => {
                if !reached.pop() {
                    return Ok(true);
                }
            }
            Component::Normal(name) if name.eq_ignore_ascii_case(".git") => return Ok(true),
            Component::Normal(name) => {
                reached.push(name);
                if let Some(target) = repo.link_target(tree, &reached)? {
                    links_followed += 1;
                    // A loop of links leads nowhere.
                    if links_followed > MAX_LINKS_FOLLOWED {
                        return Ok(false);
                    }
                    reached.pop();
                    rest = target.join(rest);
                }
            }
        }
        remaining = rest;
    }
}
