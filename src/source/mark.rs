//! Marks tasks done, in a tree or in the user's files.

use std::collections::{BTreeMap, HashSet};
use std::time::Duration;

use super::{Sources, convert};
use crate::dirs;
use crate::git::{Edit, TreeId};
use crate::plan::{Origin, Source, Standing};
use crate::plugin::{self, Files, source_api as api};
use crate::process::{Cancel, Leftovers, Process};
use crate::protocol::{Problem, ProblemKind};

const CLOSE_TIMEOUT: Duration = Duration::from_secs(120);

impl Sources<'_> {
    pub fn mark_in_tree(&self, tree: &str, origin: &Origin) -> Result<TreeId, Problem> {
        let edit = self.edit(origin, self.tree(tree))?;
        Ok(self.repo.edit_tree(tree, [Edit::Write(&edit.path, edit.text.as_bytes())])?)
    }

    /// Passes over tasks that the user has since removed or marked. Gives what is left for the user to do.
    pub fn mark_in_checkout<'a>(&self, origins: impl Iterator<Item = &'a Origin>) -> Result<Vec<String>, Problem> {
        let (mut by_source, mut chores) = (BTreeMap::<&Source, Vec<&Origin>>::new(), Vec::new());
        origins.for_each(|origin| by_source.entry(&origin.source).or_default().push(origin));
        for (source, mut origins) in by_source.into_iter().filter(|(source, _)| self.checkout(source).source.exists()) {
            let plan = self.read_from(source, self.checkout(source))?.sound()?;
            let open: HashSet<_> =
                plan.tasks.into_iter().filter(|task| task.standing != Standing::Done).map(|task| task.id).collect();
            origins.retain(|origin| open.contains(&origin.id));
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
