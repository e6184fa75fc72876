//! Keeps secrets out of saved work, and finds the places where work held one.

use std::collections::{BTreeSet, HashSet};
use std::os::unix::ffi::OsStrExt;
use std::path::Path;

use super::{RepoContext, Result};
use crate::git::{EntryKind, FileChange, GitError, LeakFinder};
use crate::model::plan::{Task, TaskKind};
use crate::model::{CommitId, Work};
use crate::worktree::refs_beside;

impl<'a> RepoContext<'a> {
    /// Reads the secrets in a worktree's copies of the user's files, now and whenever those change.
    pub(super) fn watch_secrets_in(&self, worktree: &Path) {
        self.secrets.watch_copies(self.provisioning.copies().iter().map(|path| worktree.join(path)));
    }

    /// Returns a commit like `saved` with a placeholder for each secret, or `saved` itself if it holds none.
    pub fn without_secrets(&self, task: &Task, saved: &str) -> Result<CommitId, GitError> {
        let base = self.repo.first_parent(saved)?;
        self.leak_finder(&base, merged_commit(task)).mask_commit(saved, &base)
    }

    /// Masks the secrets in the work under a ref, which the journal must not name yet, and in the refs beside it.
    pub fn mask_saved_work(&self, task: &Task, reference: &str) -> Result<(), GitError> {
        self.mask_ref(task, reference)?;
        refs_beside(reference).iter().try_for_each(|beside| self.mask_ref(task, beside))
    }

    fn mask_ref(&self, task: &Task, reference: &str) -> Result<(), GitError> {
        let Some(saved) = self.repo.resolve(reference)? else { return Ok(()) };
        let masked = self.without_secrets(task, &saved)?;
        if masked == saved {
            return Ok(());
        }
        self.repo.unlock_ref(reference)?;
        self.repo.advance_ref(reference, &saved, &masked)
    }

    /// Returns each of the changed files that holds a secret or a placeholder for one, with the secret's name. What the
    /// task was asked to merge is no leak.
    pub fn secrets_in_work_of(
        &self,
        task: &Task,
        work: &Work,
        changes: &[(String, FileChange)],
    ) -> Result<Vec<String>> {
        self.places_of_leaks(self.leak_finder(&work.base, merged_commit(task)), work, changes)
    }

    fn leak_finder(&self, base: &str, merged: Option<&CommitId>) -> LeakFinder<'a> {
        let mut trusted_commits = vec![base.to_owned(), self.base().clone()];
        trusted_commits.extend(merged.cloned());
        // A cluster's worker has only the commits that its job needs.
        trusted_commits.retain(|commit| self.repo.tree_of(commit).is_ok());
        LeakFinder::new(self.repo, self.secrets, trusted_commits)
    }

    fn places_of_leaks(
        &self,
        mut finder: LeakFinder,
        work: &Work,
        changes: &[(String, FileChange)],
    ) -> Result<Vec<String>> {
        let wanted: HashSet<&String> = changes.iter().map(|(path, _)| path).collect();
        let mut places = Vec::new();
        for change in self.repo.changed_entries(&work.base, &work.commit)? {
            let path = change.name();
            let Some(after) = &change.after else { continue };
            if !wanted.contains(&path) {
                continue;
            }
            let mut leaks = Vec::new();
            // A name that the base has already, such as that of the file's folder, is no leak.
            for part in change.path.ancestors() {
                let Some(name) = part.file_name() else { continue };
                if self.repo.has_path(&work.base, part)? {
                    break;
                }
                leaks.extend(finder.find(name.as_bytes(), None)?);
            }
            if after.kind != EntryKind::Submodule && self.repo.blob_size(&after.id)?.is_some() {
                let earlier_blob = change.before.as_ref().map(|before| before.id.as_str());
                leaks.extend(finder.find(&self.repo.read_blob(&after.id)?, earlier_blob)?);
            }
            let names: BTreeSet<String> = leaks.into_iter().map(|leak| leak.name).collect();
            places.extend(names.iter().map(|name| self.secrets.mask(&format!("{path} ({name})"))));
        }
        Ok(places)
    }
}

fn merged_commit(task: &Task) -> Option<&CommitId> {
    match &task.kind {
        TaskKind::Merge(commit) => Some(commit),
        _ => None,
    }
}
