//! Marks tasks done, in a tree or in the user's files.

use std::collections::{BTreeMap, HashMap, HashSet};
use std::time::Duration;

use super::{Sources, convert};
use crate::dirs;
use crate::git::{Edit, TreeId};
use crate::plan::{Origin, Source, Standing, Task};
use crate::plugin::{self, Files, source_api as api};
use crate::process::{Cancel, Leftovers, Process};
use crate::protocol::{Problem, ProblemKind};

const CLOSE_TIMEOUT: Duration = Duration::from_secs(120);

impl Sources<'_> {
    /// A base that was brought into the run may have taken the task out of the plan.
    pub fn mark_in_tree(&self, tree: &str, origin: &Origin) -> Result<TreeId, Problem> {
        let is_gone = || {
            self.read_from(&origin.source, self.tree(tree))
                .is_ok_and(|plan| plan.tasks.iter().all(|task| task.id != origin.id))
        };
        let edit = match self.edit(origin, self.tree(tree)) {
            Err(_) if is_gone() => return Ok(tree.into()),
            edit => edit?,
        };
        Ok(self.repo.edit_tree(tree, [Edit::Write(&edit.path, edit.text.as_bytes())])?)
    }

    /// Gives what is left for the user to do.
    pub fn mark_in_checkout<'a>(&self, landed: impl Iterator<Item = &'a Task>) -> Result<Vec<String>, Problem> {
        let (mut by_source, mut chores) = (BTreeMap::<&Source, Vec<(&Task, &Origin)>>::new(), Vec::new());
        for (task, origin) in landed.filter_map(|task| Some((task, task.origin.as_ref()?))) {
            by_source.entry(&origin.source).or_default().push((task, origin));
        }
        for (source, landed) in by_source.into_iter().filter(|(source, _)| self.checkout(source).source.exists()) {
            let present = self.read_from(source, self.checkout(source))?.sound()?.tasks;
            let by_id: HashMap<&String, &Task> = present.iter().map(|task| (&task.id, task)).collect();
            let mut origins = Vec::new();
            for (task, origin) in landed {
                // Ids can be places in a list, so after an edit only the text tells which task is which.
                let is_same = |other: &&Task| {
                    other.standing != Standing::Done && other.title == task.title && other.action == task.action
                };
                let found = match by_id.get(&origin.id).copied() {
                    Some(same)
                        if same.standing == Standing::Done && (same.title == task.title || self.is_native(source)) =>
                    {
                        continue;
                    }
                    None if self.is_native(source) => continue,
                    Some(same) if is_same(&same) || self.is_native(source) || origin.mark.is_none() => Some(same),
                    _ => present.iter().find(is_same),
                };
                match found {
                    Some(found) => origins.extend(&found.origin),
                    None => chores.push(format!(
                        "`{}` has changed in {} since the run, so mark it done yourself",
                        origin.id, origin.path
                    )),
                }
            }
            for origin in origins.iter().filter(|origin| origin.mark.is_some()) {
                let edit = self.edit(origin, self.checkout(source))?;
                let path = self
                    .checkout(source)
                    .resolve_for_writing(&edit.path)
                    .map_err(|cause| cannot_mark(origin, &cause))?;
                dirs::replace(&path, edit.text)?;
            }
            chores.extend(self.close(
                source,
                origins.iter().filter(|origin| origin.mark.is_none()).map(|origin| &origin.id).collect(),
            )?);
        }
        Ok(chores)
    }

    /// For a format whose file is only an export, asks its own program. Gives the command, if the user has to.
    fn close(&self, source: &Source, ids: Vec<&String>) -> Result<Option<String>, Problem> {
        let command = self.plugins.source(&source.format).map(|(_, manifest)| &manifest.close[..]).unwrap_or_default();
        let Some((program, arguments)) = command.split_first().filter(|_| !ids.is_empty()) else { return Ok(None) };
        let process = Process { leftovers: Leftovers::Spare, ..Process::new(program, self.repo.root(), CLOSE_TIMEOUT) }
            .args(arguments)
            .args(&ids);
        if !ids.iter().any(|id| id.starts_with('-')) && process.run(&Cancel::NEVER, |_, _| {})?.exit.succeeded() {
            return Ok(None);
        }
        let words = command.iter().chain(ids).map(String::as_str);
        Ok(Some(format!("to close these tasks, run: {}", shlex::try_join(words).unwrap_or_default())))
    }

    /// Whether every task of the plan in `before` is still there in `after`, and as done as it was.
    pub fn keeps_marks(&self, source: &Source, before: &str, after: &str) -> Result<bool, Problem> {
        let marks = |tree| -> Result<HashSet<_>, Problem> {
            Ok(self
                .read_from(source, self.tree(tree))?
                .tasks
                .into_iter()
                .map(|task| (task.id, task.standing))
                .collect())
        };
        Ok(marks(before)?.is_subset(&marks(after)?))
    }

    fn edit(&self, origin: &Origin, files: impl Files) -> Result<api::Edit, Problem> {
        let mut source = plugin::Source::new(self.plugins, &origin.source.format, files)?;
        let edit = source
            .mark_done(&convert::request(&origin.source), &origin.id)?
            .map_err(|cause| cannot_mark(origin, &cause))?;
        if origin.mark.as_ref() != Some(&edit.path) {
            return Err(cannot_mark(
                origin,
                &format!("the plugin tried to edit {}, which is not that task's file", edit.path),
            ));
        }
        Ok(edit)
    }
}

fn cannot_mark(origin: &Origin, cause: &str) -> Problem {
    Problem::new(ProblemKind::Plan, format!("cannot mark `{}` done in {}: {cause}", origin.id, origin.path))
}
