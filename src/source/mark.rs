//! Marks tasks done, in a tree or in the user's files.

use std::collections::{BTreeMap, HashSet};

use super::Sources;
use crate::dirs;
use crate::git::{Edit, TreeId};
use crate::plan::{Origin, Source};
use crate::plugin::{self, Files, source_api as api};
use crate::protocol::{Problem, ProblemKind};

impl Sources<'_> {
    pub fn mark_in_tree(&self, tree: &str, origin: &Origin) -> Result<TreeId, Problem> {
        let edits = self.edits(origin, self.tree(tree))?;
        Ok(self.repo.edit_tree(tree, edits.iter().map(|edit| Edit::Write(&edit.path, edit.text.as_bytes())))?)
    }

    /// Passes over tasks that the user has since removed or marked.
    pub fn mark_in_checkout<'a>(&self, origins: impl Iterator<Item = &'a Origin>) -> Result<(), Problem> {
        let mut by_source: BTreeMap<&Source, Vec<&Origin>> = BTreeMap::new();
        origins.for_each(|origin| by_source.entry(&origin.source).or_default().push(origin));
        for (source, origins) in by_source.into_iter().filter(|(source, _)| self.checkout(source).source.exists()) {
            let plan = self.read_from(source, self.checkout(source))?.sound()?;
            let open: HashSet<_> = plan.tasks.into_iter().filter(|task| !task.done).map(|task| task.id).collect();
            for origin in origins.into_iter().filter(|origin| open.contains(&origin.id)) {
                for edit in self.edits(origin, self.checkout(source))? {
                    let path =
                        self.checkout(source).resolve(&edit.path).map_err(|cause| cannot_mark(origin, &cause))?;
                    dirs::replace(&path, edit.text)?;
                }
            }
        }
        Ok(())
    }

    /// Whether every task of the plan in `before` is still there in `after`, and as done as it was.
    pub fn keeps_marks(&self, source: &Source, before: &str, after: &str) -> Result<bool, Problem> {
        let marks = |tree| -> Result<HashSet<_>, Problem> {
            Ok(self.read_from(source, self.tree(tree))?.tasks.into_iter().map(|task| (task.id, task.done)).collect())
        };
        Ok(marks(before)?.is_subset(&marks(after)?))
    }

    fn edits(&self, origin: &Origin, files: impl Files) -> Result<Vec<api::Edit>, Problem> {
        let mut source = plugin::Source::new(self.plugins, &origin.source.format, files)?;
        let edits = source.mark_done(&origin.source.path, &origin.id)?.map_err(|cause| cannot_mark(origin, &cause))?;
        match edits.iter().find(|edit| edit.path != origin.path) {
            Some(stray) => {
                Err(cannot_mark(origin, &format!("the plugin tried to edit {}, which is not that file", stray.path)))
            }
            None => Ok(edits),
        }
    }
}

fn cannot_mark(origin: &Origin, cause: &str) -> Problem {
    Problem::new(ProblemKind::Plan, format!("cannot mark `{}` done in {}: {cause}", origin.id, origin.path))
}
