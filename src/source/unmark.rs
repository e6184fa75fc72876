//! Takes done marks back: those of reverted tasks, and those of tasks that the user has reworded.
//!
//! A plugin only says how to make a mark. So the task is marked once more in a version of its file where it is open,
//! and that edit is undone in the present file. The plugin then reads the result, to confirm that it opens the task.

use std::collections::{BTreeSet, HashMap};
use std::path::{Path, PathBuf};
use std::sync::Arc;

use serde::{Deserialize, Serialize};
use similar::{Algorithm, DiffTag, capture_diff_slices};

use super::Sources;
use super::mark::has_same_text;
use crate::dirs;
use crate::git::{Edit, TreeId};
use crate::model::plan::{Origin, Source, Standing, Task};
use crate::model::{Problem, ProblemKind};
use crate::plugin::Files;

/// How many earlier versions of one file are kept.
const MAX_VERSIONS: usize = 20;

/// One version of a file that holds marks. In some formats the file's existence is the mark.
#[derive(Clone, PartialEq, Serialize, Deserialize)]
enum Version {
    Missing,
    Text(String),
}

impl Version {
    fn of(path: &str, files: &impl Files) -> Self {
        files.read(path).map_or(Self::Missing, Self::Text)
    }
}

/// A set of files, with another version in place of one.
struct Overlay<F> {
    files: F,
    path: String,
    version: Version,
}

impl<F: Files> Files for Overlay<F> {
    fn entries(&self, folder: &str) -> Result<Vec<(String, bool)>, String> {
        let mut entries = self.files.entries(folder)?;
        if self.version == Version::Missing {
            entries.retain(|(name, _)| Path::new(folder).join(name) != Path::new(&self.path));
        }
        Ok(entries)
    }

    fn read(&self, path: &str) -> Result<String, String> {
        match &self.version {
            _ if path != self.path => self.files.read(path),
            Version::Text(text) => Ok(text.clone()),
            Version::Missing => Err("there is no such file".into()),
        }
    }
}

/// The commits that matter when a run's marks are merged into the user's branch.
pub struct MarkMerge<'a> {
    /// The commit that the run started from.
    pub start: &'a str,
    /// The base of the merge.
    pub base: &'a str,
    pub users_head: &'a str,
    pub run_tip: &'a str,
}

impl Sources<'_> {
    /// Returns the run's tree, less the marks of tasks whose text on the user's branch is not what their agents read.
    /// The sources of the `landed` tasks are searched, and `sources` besides.
    pub fn without_outdated_marks<'s>(
        &self,
        sources: impl Iterator<Item = &'s Source>,
        landed: &[Arc<Task>],
        merge: &MarkMerge,
    ) -> Result<TreeId, Problem> {
        let mut tree = self.repo.tree_of(merge.run_tip)?;
        if merge.users_head == merge.start {
            return Ok(tree);
        }
        let mut all_sources: BTreeSet<Source> = sources.cloned().collect();
        all_sources.extend(landed.iter().filter_map(|task| task.origin.as_ref()).map(|origin| origin.source.clone()));
        for source in &all_sources {
            for task in self.reworded_tasks(source, landed, merge)? {
                let Some(origin) = &task.origin else { continue };
                let Some(path) = &origin.mark else { continue };
                let open = Version::of(path, &self.tree(merge.start));
                tree = match self.without_mark(&task, origin, &open, || self.tree(&tree))? {
                    Some(Version::Text(text)) => self.repo.edit_tree(&tree, [Edit::Write(path, text.as_bytes())])?,
                    Some(Version::Missing) => {
                        self.repo.edit_tree(&tree, [Edit::Restore { path, from: merge.start }])?
                    }
                    None => return Err(cannot_unmark(origin)),
                };
            }
        }
        Ok(tree)
    }

    /// Returns the tasks, as they were at the start, that the merge would mark although the user has changed them.
    fn reworded_tasks(&self, source: &Source, landed: &[Arc<Task>], merge: &MarkMerge) -> Result<Vec<Task>, Problem> {
        if Path::new(&source.path).is_absolute() {
            return Ok(Vec::new());
        }
        for commit in [merge.start, merge.base, merge.users_head, merge.run_tip] {
            if !source.path.is_empty() && !self.repo.has_path(commit, source.path.as_ref())? {
                return Ok(Vec::new());
            }
        }
        let done_in = |commit: &str| -> Result<BTreeSet<String>, Problem> {
            let tasks = self.read_from(source, self.tree(commit))?.tasks;
            Ok(tasks.into_iter().filter(|task| task.standing == Standing::Done).map(|task| task.id).collect())
        };
        let done_in_base = done_in(merge.base)?;
        let done_in_tip = done_in(merge.run_tip)?;
        let mut marked = self.read_from(source, self.tree(merge.start))?.tasks;
        marked.retain(|task| {
            task.standing != Standing::Done && done_in_tip.contains(&task.id) && !done_in_base.contains(&task.id)
        });
        if marked.is_empty() {
            return Ok(marked);
        }

        let users_tasks = self.read_from(source, self.tree(merge.users_head))?.require_valid()?.tasks;
        let user_has = |task: &Task| users_tasks.iter().any(|theirs| has_same_text(theirs, task));
        // A retry or a reload may have given the agent newer words than those of the start.
        let mut landed_with_users_text: BTreeSet<&String> = BTreeSet::new();
        for task in landed {
            if let Some(origin) = task.origin.as_ref().filter(|origin| origin.source == *source)
                && user_has(task)
            {
                landed_with_users_text.insert(&origin.id);
            }
        }
        marked.retain(|task| !user_has(task) && !landed_with_users_text.contains(&task.id));
        Ok(marked)
    }

    /// Opens reverted tasks again in the user's own files. Returns the steps that are left for the user to take.
    pub fn unmark_in_checkout<'t>(
        &self,
        reverted: impl Iterator<Item = &'t Task>,
        run_base: &str,
    ) -> Result<Vec<String>, Problem> {
        let mut manual_steps = Vec::new();
        for task in reverted {
            let Some(origin) = &task.origin else { continue };
            if self.checkout(&origin.source).source.exists() && !self.unmark_one(task, origin, run_base)? {
                manual_steps.push(format!("`{}` was reverted, so open it again in {}", origin.id, origin.path));
            }
        }
        Ok(manual_steps)
    }

    /// Returns whether the task is open now.
    fn unmark_one(&self, task: &Task, origin: &Origin, run_base: &str) -> Result<bool, Problem> {
        let source = &origin.source;
        let current = self.read_from(source, self.checkout(source))?.require_valid()?.tasks;
        let with_same_text = current.iter().find(|found| has_same_text(found, task));
        let with_same_id = current.iter().find(|found| found.id == origin.id);
        let found = with_same_id.filter(|found| has_same_text(found, task)).or(with_same_text).or(with_same_id);
        if found.is_none_or(|found| found.standing != Standing::Done) {
            return Ok(true);
        }
        let Some(path) = &origin.mark else { return Ok(false) };

        let mut versions = self.earlier_versions(path);
        versions.push(Version::of(path, &self.tree(run_base)));
        for open in versions {
            let files = Overlay { files: self.checkout(source), path: path.clone(), version: open.clone() };
            let Ok(plan) = self.read_from(source, files) else { continue };
            let mut candidates = plan.tasks;
            candidates.retain(|found| found.standing != Standing::Done && has_same_text(found, task));
            let as_open = candidates.iter().find(|found| found.id == origin.id).or(candidates.first());
            let Some(open_origin) = as_open.and_then(|found| found.origin.as_ref()) else { continue };
            let Some(version) = self.without_mark(task, open_origin, &open, || self.checkout(source))? else {
                continue;
            };
            let file = self.checkout(source).resolve(path).map_err(|cause| Problem::new(ProblemKind::Plan, cause))?;
            match version {
                Version::Text(text) => dirs::replace(&file, text)?,
                Version::Missing => dirs::remove(&file)?,
            }
            return Ok(true);
        }
        Ok(false)
    }

    /// Returns the task's file without the task's mark, given a version of that file in which the task is open.
    fn without_mark<F: Files>(
        &self,
        task: &Task,
        origin: &Origin,
        open: &Version,
        files: impl Fn() -> F,
    ) -> Result<Option<Version>, Problem> {
        let Some(path) = &origin.mark else { return Ok(None) };
        let with = |version: &Version| Overlay { files: files(), path: path.clone(), version: version.clone() };
        let unmarked = match (open, Version::of(path, &files())) {
            (Version::Text(open_text), Version::Text(current)) => {
                let marked = self.mark_edit(origin, with(open))?.text;
                let Some(text) = undo_edit(open_text, &marked, &current) else { return Ok(None) };
                Version::Text(text)
            }
            (Version::Missing, Version::Text(_)) => Version::Missing,
            (_, Version::Missing) => return Ok(None),
        };

        let before = self.read_from(&origin.source, files())?.tasks;
        let Ok(after) = self.read_from(&origin.source, with(&unmarked)).and_then(|plan| plan.require_valid()) else {
            return Ok(None);
        };
        let is_reopened = |(old, new): (&Task, &Task)| {
            let is_this_task = new.id == origin.id || has_same_text(new, task);
            is_this_task && old.standing == Standing::Done && new.standing != Standing::Done
        };
        let has_same_titles = before.iter().map(|old| &old.title).eq(after.tasks.iter().map(|new| &new.title));
        let is_confirmed = has_same_titles && before.iter().zip(&after.tasks).any(is_reopened);
        Ok(is_confirmed.then_some(unmarked))
    }

    /// Keeps the present version of one of the user's files, so that the marks about to be made can be taken back.
    pub(super) fn keep_version(&self, source: &Source, path: &str) -> Result<(), Problem> {
        let mut versions = self.earlier_versions(path);
        versions.insert(0, Version::of(path, &self.checkout(source)));
        versions.truncate(MAX_VERSIONS);
        dirs::create_private(&self.versions_folder())?;
        Ok(dirs::save_json(&self.versions_file(path), &versions)?)
    }

    /// Returns the latest first. If they are damaged there are none, and the user is asked to take the mark back.
    fn earlier_versions(&self, path: &str) -> Vec<Version> {
        dirs::load_json::<Vec<Version>>(&self.versions_file(path)).ok().flatten().unwrap_or_default()
    }

    fn versions_folder(&self) -> PathBuf {
        dirs::journal(self.repo.common_dir()).join("unmarked")
    }

    fn versions_file(&self, path: &str) -> PathBuf {
        self.versions_folder().join(format!("{}.json", dirs::digest([path.as_bytes()])))
    }
}

fn cannot_unmark(origin: &Origin) -> Problem {
    let cause = format!("`{}` has changed in {}, and its done mark cannot be left out", origin.id, origin.path);
    Problem::new(ProblemKind::Plan, cause).hint("give the task its old text again, or revert it")
}

/// Undoes in `current` the edit that turned `before` into `after`. Returns `None` if what it wrote has changed since.
/// Words are compared rather than lines, because a checkbox shares its line with the task's text.
fn undo_edit(before: &str, after: &str, current: &str) -> Option<String> {
    let before = words(before);
    let after = words(after);
    let current = words(current);
    // The places just past the ends correspond too.
    let mut place_in_current = HashMap::from([(after.len(), current.len())]);
    for change in capture_diff_slices(Algorithm::Myers, &after, &current) {
        if let (DiffTag::Equal, in_after, in_current) = change.as_tag_tuple() {
            place_in_current.extend(in_after.zip(in_current));
        }
    }

    let mut pieces: Vec<String> = current.iter().map(|word| word.to_string()).collect();
    pieces.push(String::new());
    // Without the common ends, the diff cannot shift a change into the text around it.
    let skipped = after.iter().zip(&before).take_while(|(one, other)| one == other).count();
    let after = &after[skipped..];
    let before = &before[skipped..];
    let common_end = after.iter().rev().zip(before.iter().rev()).take_while(|(one, other)| one == other).count();
    let after = &after[..after.len() - common_end];
    let before = &before[..before.len() - common_end];
    for change in capture_diff_slices(Algorithm::Myers, after, before) {
        let (tag, written, replaced) = change.as_tag_tuple();
        if tag == DiffTag::Equal {
            continue;
        }
        let first = *place_in_current.get(&(skipped + written.start))?;
        for word in written {
            pieces.get_mut(*place_in_current.get(&(skipped + word))?)?.clear();
        }
        pieces.get_mut(first)?.insert_str(0, &before.get(replaced)?.concat());
    }
    Some(pieces.concat())
}

fn words(text: &str) -> Vec<&str> {
    text.split_inclusive(|character: char| !character.is_alphanumeric()).collect()
}

#[cfg(test)]
mod tests {
    use super::undo_edit;

    #[test]
    fn a_mark_is_undone_among_other_marks_and_edits() {
        let undone = undo_edit("- [ ] One\n- [ ] Two\n", "- [ ] One\n- [x] Two\n", "- [x] One\n- [x] Two more\n");
        assert_eq!(undone.as_deref(), Some("- [x] One\n- [ ] Two more\n"));
    }
}
