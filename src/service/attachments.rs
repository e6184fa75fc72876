//! Pins copies of attached files, since a file may be ignored, or gone by the time that an agent needs it.

use std::collections::{HashMap, HashSet};
use std::path::Path;

use super::history::if_readable;
use super::{Project, Result};
use crate::dirs;
use crate::job::PinnedAttachments;
use crate::model::plan::{Attachment, Task};
use crate::model::{Problem, ProblemKind};
use crate::store::Store;

const MAX_ATTACHMENT_BYTES: u64 = 32 << 20;

impl Project {
    /// Keeps `gc` and `forget` from removing attachments that the journal does not name yet.
    pub(super) fn protect_attachments(&self) -> Result<dirs::Lock> {
        Ok(PinnedAttachments::of(&self.repo).protect()?)
    }

    /// Removes the attachments that no run names. Returns what had to be kept instead, and why.
    pub(super) fn remove_unused_attachments(&self) -> Result<Option<String>> {
        let pinned = PinnedAttachments::of(&self.repo);
        if pinned.is_empty()? {
            return Ok(None);
        }
        let Some(lock) = pinned.lock_for_removal()? else {
            return Ok(Some("the attachments, since a run is starting or taking new tasks".into()));
        };
        let Some(store) = Store::open(self.repo.common_dir())? else { return Ok(None) };
        let mut ids = HashSet::new();
        for run in store.runs_and_drafts()? {
            let Some(replay) = if_readable(store.replay(&run))? else {
                return Ok(Some(format!("the attachments, since the unreadable run {run} may need them")));
            };
            let state = replay.state;
            // A restart takes its tasks from the spec.
            let tasks = state.tasks.iter().map(|entry| &entry.task).chain(&state.spec.tasks);
            let attachments = tasks.flat_map(|task| &task.attachments).chain(&state.spec.attachments);
            ids.extend(attachments.filter_map(|attachment| attachment.blob.clone()));
        }
        pinned.remove_all_but(&ids, &lock)?;
        Ok(None)
    }

    /// Pins those of the tasks' attachments that are not pinned yet.
    pub(super) fn pin_attachments(&self, tasks: &mut [Task]) -> Result<()> {
        if let Err(error) = PinnedAttachments::of(&self.repo).move_out_of_refs() {
            tracing::warn!("the attachments of earlier runs are still under refs: {error}");
        }
        let mut blob_by_path: HashMap<String, String> = HashMap::new();
        for task in tasks {
            for attachment in &mut task.attachments {
                if attachment.blob.is_some() {
                    continue;
                }
                if !blob_by_path.contains_key(&attachment.path) {
                    let file = self.sources().attachment(task.origin.as_ref(), &attachment.path);
                    let blob = file.and_then(|file| self.pin_file(&file));
                    let blob = blob.map_err(|problem| problem.within(&format!("task `{}`: ", task.id)))?;
                    blob_by_path.insert(attachment.path.clone(), blob);
                }
                attachment.blob = blob_by_path.get(&attachment.path).cloned();
            }
        }
        Ok(())
    }

    /// Pins the files that the user named, relative to `folder`.
    pub(super) fn pin_named_files(&self, folder: &Path, names: &[String]) -> Result<Vec<Attachment>> {
        let mut attachments = Vec::new();
        for name in names {
            let file = folder.join(name);
            let blob = self.pin_file(&file)?;
            let path = file.strip_prefix(self.repo.root()).unwrap_or(&file).display().to_string();
            attachments.push(Attachment { path, blob: Some(blob) });
        }
        Ok(attachments)
    }

    /// Returns the id of the pinned copy.
    fn pin_file(&self, path: &Path) -> Result<String> {
        let cannot_attach = |cause: &dyn ToString| {
            Problem::new(ProblemKind::Plan, format!("cannot attach {}: {}", path.display(), cause.to_string()))
        };
        let metadata = std::fs::metadata(path).map_err(|error| cannot_attach(&error))?;
        if !metadata.is_file() || metadata.len() > MAX_ATTACHMENT_BYTES {
            return Err(cannot_attach(&format!("it is not a file of at most {} MiB", MAX_ATTACHMENT_BYTES >> 20)));
        }
        let bytes = std::fs::read(path).map_err(|error| cannot_attach(&error))?;
        Ok(PinnedAttachments::of(&self.repo).pin(&bytes)?)
    }
}
