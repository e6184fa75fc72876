//! Applies the gates that need only the saved work: secrets, conflict markers, an empty change, additions that do not
//! belong in a repository, and scope.

use super::additions::{self, Additions};
use super::{Attempt, message, scope};
use crate::git::{FileChange, GitError, Repo};
use crate::job::Result;
use crate::model::plan::Changes;
use crate::model::{FailureKind, Outcome, Rejection, Role, Work};
use crate::text::list;

impl Attempt<'_> {
    /// Puts the saved work in the result. If the agent finished, this also decides whether that work is accepted.
    pub(super) fn apply_gates(&mut self) -> Result<()> {
        // Work that could not be masked must still reach the result, or the next attempt would start without it.
        let masked = self.mask_secrets();
        self.judge_saved_work()?;
        masked
    }

    /// The run may know secrets that saving did not, such as a copied file's earlier values.
    fn mask_secrets(&self) -> Result<()> {
        if self.progress.start.is_some() {
            self.context.watch_secrets_in(&self.progress.worktree);
        }
        let reference = self.reference(self.request.assignment.number);
        Ok(self.context.mask_saved_work(&self.request.task, &reference)?)
    }

    fn judge_saved_work(&mut self) -> Result<()> {
        let request = self.request;
        let finished = self.progress.result.outcome == Outcome::Completed;
        let Some(mut work) = self.saved_work(request.assignment.number, &self.progress)? else {
            if finished {
                self.progress.result.outcome = super::failure("the agent removed its own worktree".into());
            }
            return Ok(());
        };
        let mut changes = self.context.repo.changes(&work.base, &work.commit)?;
        if request.assignment.role == Role::Review || request.task.is_read_only() {
            if !changes.is_empty() {
                let reference = &work.reference;
                self.warn(format!("a read-only agent changed files; they do not land, and are saved as {reference}"));
            }
            return Ok(());
        }
        if changes.is_empty() && request.work.is_none() && !finished {
            return Ok(());
        }
        work.unresolved = self.unresolved_paths(&work, &changes)?;
        work.omitted = self.forbidden_plan_edits(&work, &changes)?;
        changes.retain(|(path, _)| !work.omitted.contains(path));
        let verdict = scope::judge(self.context, request, &work, &changes)?;
        changes.retain(|(path, _)| !verdict.stray_logs.contains(path));
        work.omitted.extend_from_slice(&verdict.stray_logs);
        self.progress.result.work = Some(work.clone());
        if !finished {
            return Ok(());
        }

        self.warn_of_scope(&work, &verdict);
        let rejection = self.find_rejection(&work, &changes, &verdict)?;
        self.progress.result.outcome = if self.repaired_nothing(&work, rejection.as_ref())? {
            Outcome::Unchanged
        } else if let Some(rejection) = rejection {
            Outcome::Rejected { rejection }
        } else {
            Outcome::Completed
        };
        self.progress.result.amended = verdict.amended;
        self.warn_of_untouched_conflicts(&work)?;
        if let Some(sentence) = message::promise_of_later_work(&self.progress.result.message) {
            self.progress.result.concerns = vec![format!("its last message promises later work: \"{sentence}\"")];
        }
        Ok(())
    }

    /// Looks for markers in every changed file, since an agent may have merged by itself or moved a conflicted file.
    fn unresolved_paths(&self, work: &Work, changes: &[(String, FileChange)]) -> Result<Vec<String>> {
        let conflicts = &self.progress.conflicts;
        let mut suspects = Vec::new();
        for (path, _) in changes {
            if !self.request.accepted_paths.contains(path) || conflicts.contains(path) {
                suspects.push(path);
            }
        }
        let markers = if conflicts.is_empty() { Markers::Whole } else { Markers::Any };
        Ok(with_markers(self.context.repo, &work.base, &work.commit, suspects, markers)?)
    }

    fn warn_of_scope(&mut self, work: &Work, verdict: &scope::Verdict) {
        if !work.omitted.is_empty() {
            self.warn(format!("kept out of the commit: {}", list(&work.omitted)));
        }
        if !verdict.tolerated.is_empty() {
            self.warn(format!("it changed files outside its scope: {}", list(&verdict.tolerated)));
        }
        if !verdict.protected.is_empty() {
            self.warn(format!("only a task whose scope names them may change these: {}", list(&verdict.protected)));
        }
    }

    /// Returns the most serious reason to reject the work, if there is any.
    fn find_rejection(
        &self,
        work: &Work,
        changes: &[(String, FileChange)],
        verdict: &scope::Verdict,
    ) -> Result<Option<Rejection>> {
        let places = self.context.secrets_in_work_of(&self.request.task, work, changes)?;
        if !places.is_empty() {
            return Ok(Some(Rejection::Secrets { places }));
        }
        if !work.unresolved.is_empty() {
            return Ok(Some(Rejection::Markers { paths: work.unresolved.clone() }));
        }
        if changes.is_empty() && self.request.task.changes == Changes::Required {
            return Ok(Some(Rejection::NoChange));
        }
        let additions = additions::find(self.context.repo, self.request, work)?;
        let mut paths = verdict.protected.clone();
        paths.extend(verdict.refused.iter().filter(|path| !additions.is_in_folder(path)).cloned());
        if !additions.is_empty() {
            // Accepted work passes no gate again, so one rejection names all that a person would be accepting.
            let Additions { links, oversized, folders } = additions;
            return Ok(Some(Rejection::Additions { links, oversized, folders, paths }));
        }
        if !paths.is_empty() {
            return Ok(Some(Rejection::Scope { paths }));
        }
        Ok(None)
    }

    /// A binary or deleted file has no markers to show whether its conflict was thought about.
    fn warn_of_untouched_conflicts(&mut self, work: &Work) -> Result<()> {
        let Some(start) = &self.progress.start else { return Ok(()) };
        if self.progress.conflicts.is_empty() {
            return Ok(());
        }
        let touched = self.context.repo.changes(start, &work.commit)?;
        let is_untouched =
            |path: &&String| !work.unresolved.contains(path) && touched.iter().all(|(other, _)| other != *path);
        let untouched: Vec<&String> = self.progress.conflicts.iter().filter(is_untouched).collect();
        if !untouched.is_empty() {
            let sides = "of a binary file the landed side stays, and of one that one side deleted, the edited side";
            self.warn(format!("the conflict in {} was left as git had it: {sides}", list(untouched)));
        }
        Ok(())
    }

    /// Laneway alone marks tasks done. A task may edit its plan only by naming it in its scope, and leaving the marks.
    fn forbidden_plan_edits(&self, work: &Work, changes: &[(String, FileChange)]) -> Result<Vec<String>> {
        let mut edits = Vec::new();
        // Only the plan's own repository holds plan files.
        if self.context.name.is_some() {
            return Ok(edits);
        }
        for (path, _) in changes {
            let Some(source) = self.context.run_context.run.plan_files.get(path) else { continue };
            if self.request.accepted_paths.contains(path) {
                continue;
            }
            let is_allowed = scope::names_file(&self.request.task, path)
                && self.context.sources().keeps_marks(source, &work.base, &work.commit)?;
            if !is_allowed {
                edits.push(path.clone());
            }
        }
        Ok(edits)
    }

    /// Returns whether the work is just what was rejected last time, so that another try would be wasted.
    fn repaired_nothing(&self, work: &Work, found: Option<&Rejection>) -> Result<bool> {
        let repo = self.context.repo;
        let briefing = &self.request.briefing;
        let Some(rejected) = &briefing.rejected else { return Ok(false) };
        let rejection_stands = match &briefing.rejection {
            // Work that lacked only a reason for its changes to the tests may now have one.
            Some(Rejection::Checks { failures })
                if failures.iter().all(|result| result.is(FailureKind::ChangedTests)) =>
            {
                self.progress.result.tests_changed.is_none()
            }
            Some(Rejection::Checks { .. } | Rejection::Review { .. }) => true,
            Some(earlier) => found == Some(earlier),
            None => false,
        };
        if !rejection_stands {
            return Ok(false);
        }
        let rejected_on_new_base = repo.apply_change(&rejected.base, &rejected.change(repo)?, &work.base)?;
        Ok(rejected_on_new_base.tree == repo.tree_of(&work.change(repo)?)?)
    }
}

/// Which lines count as a conflict that was left in a file.
#[derive(Clone, Copy, PartialEq)]
pub enum Markers {
    /// Any one marker counts, in work that had a conflict to resolve.
    Any,
    /// Only markers with a label count, since a row of `=` or `>` is more likely an underline or a quotation.
    Whole,
}

/// Returns the `paths` that have more conflict markers in `to` than in `from`.
pub fn with_markers<'a>(
    repo: &Repo,
    from: &str,
    to: &str,
    paths: impl IntoIterator<Item = &'a String>,
    markers: Markers,
) -> Result<Vec<String>, GitError> {
    let mut marked = Vec::new();
    for path in paths {
        let count_in = |tree: &str| -> Result<usize, GitError> {
            let text = repo.read_file(tree, path)?.unwrap_or_default();
            Ok(count_markers(&text, markers))
        };
        let now = count_in(to)?;
        if now > 0 && now > count_in(from)? {
            marked.push(path.clone());
        }
    }
    Ok(marked)
}

fn count_markers(text: &[u8], markers: Markers) -> usize {
    let mut count = 0;
    let mut previous_length = 0;
    for line in text.split(|&byte| byte == b'\n').map(<[u8]>::trim_ascii_end) {
        let is_marker = match markers {
            Markers::Whole => [b"<<<<<<< ", b"||||||| ", b">>>>>>> "]
                .iter()
                .any(|marker| line.starts_with(*marker) && !line[8..].starts_with(&marker[..1])),
            // Under a title of seven letters, the middle marker is an underline.
            Markers::Any if line == b"=======" => previous_length != 7,
            Markers::Any => [b"<<<<<<<", b"|||||||", b">>>>>>>"].iter().any(|marker| line.starts_with(*marker)),
        };
        if is_marker {
            count += 1;
        }
        previous_length = line.len();
    }
    count
}
