//! Marks tasks done, in a tree or in the user's files.

use std::collections::{BTreeMap, HashMap, HashSet};
use std::time::Duration;

use super::{Sources, convert};
use crate::dirs;
use crate::git::{Edit, TreeId};
use crate::model::plan::{Origin, Source, Standing, Task};
use crate::model::{Problem, ProblemKind};
use crate::plugin::{self, Files, source_api as api};
use crate::process::{Cancel, Leftovers, Process};

const CLOSE_TIMEOUT: Duration = Duration::from_secs(120);

/// What became of a landed task in the user's plan, which may have been edited since the run.
enum Lookup<'a> {
    Found(&'a Task),
    NothingToMark,
    Changed,
}

impl Sources<'_> {
    /// Returns the tree with the task marked done.
    pub fn mark_in_tree(&self, tree: &str, origin: &Origin) -> Result<TreeId, Problem> {
        match self.mark_edit(origin, self.tree(tree)) {
            Ok(edit) => Ok(self.repo.edit_tree(tree, [Edit::Write(&edit.path, edit.text.as_bytes())])?),
            // A base that was merged into the run may have taken the task out of the plan.
            Err(_) if self.is_removed(tree, origin) => Ok(tree.into()),
            Err(problem) => Err(problem),
        }
    }

    fn is_removed(&self, tree: &str, origin: &Origin) -> bool {
        let Ok(plan) = self.read_from(&origin.source, self.tree(tree)) else { return false };
        plan.tasks.iter().all(|task| task.id != origin.id)
    }

    /// Marks tasks done in the user's own files. Returns the steps that are left for the user to take.
    pub fn mark_in_checkout<'a>(&self, landed: impl Iterator<Item = &'a Task>) -> Result<Vec<String>, Problem> {
        let mut by_source: BTreeMap<&Source, Vec<(&Task, &Origin)>> = BTreeMap::new();
        for task in landed {
            if let Some(origin) = &task.origin {
                by_source.entry(&origin.source).or_default().push((task, origin));
            }
        }
        let mut manual_steps = Vec::new();
        for (source, landed) in by_source {
            if self.checkout(source).source.exists() {
                manual_steps.extend(self.mark_in_source(source, &landed)?);
            }
        }
        Ok(manual_steps)
    }

    /// Does the work of [`Self::mark_in_checkout`] for one source.
    fn mark_in_source(&self, source: &Source, landed: &[(&Task, &Origin)]) -> Result<Vec<String>, Problem> {
        let current = self.read_from(source, self.checkout(source))?.require_valid()?.tasks;
        let by_id: HashMap<&String, &Task> = current.iter().map(|task| (&task.id, task)).collect();
        let mut manual_steps = Vec::new();
        let mut origins: Vec<&Origin> = Vec::new();
        for &(task, origin) in landed {
            let with_same_id = by_id.get(&origin.id).copied();
            match self.look_up(task, origin, with_same_id, &current) {
                Lookup::Found(found) => origins.extend(&found.origin),
                Lookup::NothingToMark => {}
                Lookup::Changed => manual_steps.push(format!(
                    "`{}` has changed in {} since its agent read it, so it is not marked done",
                    origin.id, origin.path
                )),
            }
        }

        let mut to_close = Vec::new();
        let mut kept_files = HashSet::new();
        for origin in origins {
            if let Some(path) = &origin.mark {
                if kept_files.insert(path) {
                    self.keep_version(source, path)?;
                }
                self.write_mark(source, origin)?;
            } else {
                to_close.push(&origin.id);
            }
        }
        manual_steps.extend(self.close(source, to_close)?);
        Ok(manual_steps)
    }

    /// Finds a landed task among the current tasks of its source. In some formats an id is only a place in a list, so
    /// after an edit only the text tells which task is which.
    fn look_up<'t>(
        &self,
        landed: &Task,
        origin: &Origin,
        with_same_id: Option<&'t Task>,
        current: &'t [Task],
    ) -> Lookup<'t> {
        let is_native = self.is_native(&origin.source);
        let is_open_with_same_text = |task: &Task| task.standing != Standing::Done && has_same_text(task, landed);
        if let Some(task) = with_same_id {
            if task.standing == Standing::Done && (is_native || task.title == landed.title) {
                return Lookup::NothingToMark;
            }
            if has_same_text(task, landed) {
                return Lookup::Found(task);
            }
            if is_native || origin.mark.is_none() {
                return Lookup::Changed;
            }
        } else if is_native {
            return Lookup::NothingToMark;
        }
        match current.iter().find(|&task| is_open_with_same_text(task)) {
            Some(task) => Lookup::Found(task),
            None => Lookup::Changed,
        }
    }

    fn write_mark(&self, source: &Source, origin: &Origin) -> Result<(), Problem> {
        let edit = self.mark_edit(origin, self.checkout(source))?;
        let checkout = self.checkout(source);
        let path = checkout.resolve_for_writing(&edit.path).map_err(|cause| cannot_mark(origin, &cause))?;
        dirs::replace(&path, edit.text)?;
        Ok(())
    }

    /// Closes tasks with the format's own program, for a format whose file is only an export. If that fails, returns a
    /// message that gives the user the command.
    fn close(&self, source: &Source, ids: Vec<&String>) -> Result<Option<String>, Problem> {
        if ids.is_empty() {
            return Ok(None);
        }
        let Some((_, manifest)) = self.plugins.source(&source.format) else { return Ok(None) };
        let Some((program, arguments)) = manifest.close.split_first() else { return Ok(None) };
        // The program would take an id that begins with `-` for an option.
        let are_ids_safe = !ids.iter().any(|id| id.starts_with('-'));
        if are_ids_safe {
            let process = Process::new(program, self.repo.root(), CLOSE_TIMEOUT).args(arguments).args(&ids);
            let process = Process { leftovers: Leftovers::Spare, ..process };
            let ended = process.run(&Cancel::NEVER, |_, _| {})?;
            if ended.exit.succeeded() {
                return Ok(None);
            }
        }
        let words = manifest.close.iter().chain(ids).map(String::as_str);
        Ok(Some(format!("to close these tasks, run: {}", shlex::try_join(words).unwrap_or_default())))
    }

    /// Returns whether every task of the plan in the tree `before` is still there in `after`, with the same standing.
    pub fn keeps_marks(&self, source: &Source, before: &str, after: &str) -> Result<bool, Problem> {
        let (Some(before), Some(after)) = (self.standings(source, before)?, self.standings(source, after)?) else {
            return Ok(false);
        };
        Ok(before.is_subset(&after))
    }

    /// Returns `None` for a plan that cannot be read, since that says nothing about its marks.
    fn standings(&self, source: &Source, tree: &str) -> Result<Option<HashSet<(String, Standing)>>, Problem> {
        let Ok(plan) = self.read_from(source, self.tree(tree))?.require_valid() else { return Ok(None) };
        Ok(Some(plan.tasks.into_iter().map(|task| (task.id, task.standing)).collect()))
    }

    /// Asks the plugin for the edit that marks a task done, and checks that the edit is to that task's file.
    pub(super) fn mark_edit(&self, origin: &Origin, files: impl Files) -> Result<api::Edit, Problem> {
        let mut instance = plugin::Source::new(self.plugins, &origin.source.format, files)?;
        let request = convert::request(&origin.source);
        let edit = instance.mark_done(&request, &origin.id)?.map_err(|cause| cannot_mark(origin, &cause))?;
        if origin.mark.as_ref() != Some(&edit.path) {
            let cause = format!("the plugin tried to edit {}, which is not that task's file", edit.path);
            return Err(cannot_mark(origin, &cause));
        }
        Ok(edit)
    }
}

pub(super) fn has_same_text(one: &Task, other: &Task) -> bool {
    // Git may have converted the line ends between a commit and the checkout.
    one.title == other.title && one.instruction.text().lines().eq(other.instruction.text().lines())
}

fn cannot_mark(origin: &Origin, cause: &str) -> Problem {
    Problem::new(ProblemKind::Plan, format!("cannot mark `{}` done in {}: {cause}", origin.id, origin.path))
}
