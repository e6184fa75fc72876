//! The gates that need only the saved work. Nothing that the agent said counts here.

use super::{Attempt, message, scope};
use crate::git::{FileChange, GitError, Repo};
use crate::job::{RepoContext, Result};
use crate::model::plan::Changes;
use crate::model::{FailureKind, Outcome, Rejection, Role, Work};
use crate::text::list;

impl RepoContext<'_> {
    /// A value that the base holds already is no leak of this change's.
    pub(in crate::job) fn secrets_in(&self, work: &Work, changes: &[(String, FileChange)]) -> Result<Vec<String>> {
        let (repo, secrets, mut places) = (self.repo, self.secrets, Vec::new());
        for (path, _) in changes.iter().filter(|_| !secrets.is_empty()) {
            for (value, name) in secrets
                .found_in(&[path.as_bytes(), b"\n", &repo.read_file(&work.commit, path)?.unwrap_or_default()].concat())
            {
                if !repo.contains_text(&work.base, value)? {
                    places.push(format!("{} ({name})", secrets.mask(path)));
                }
            }
        }
        Ok(places)
    }
}

impl Attempt<'_> {
    pub(super) fn apply_gates(&mut self) -> Result<()> {
        let (repo, request) = (self.jobs.repo, self.request);
        let finished = self.progress.result.outcome == Outcome::Completed;
        let Some(mut work) = self.saved_work(request.assignment.number, &self.progress)? else {
            if finished {
                self.progress.result.outcome = super::failure("the agent removed its own worktree".into());
            }
            return Ok(());
        };
        let mut changes = repo.changes(&work.base, &work.commit)?;
        if request.assignment.role == Role::Review || request.task.is_read_only() {
            if !changes.is_empty() {
                self.warn(format!(
                    "a read-only agent changed files; they do not land, and are saved as {}",
                    work.reference
                ));
            }
            return Ok(());
        }
        if changes.is_empty() && request.work.is_none() && !finished {
            return Ok(());
        }
        // An agent's own merge can leave markers too, and a file with markers in it may have been moved.
        let suspects = changes
            .iter()
            .map(|(path, _)| path)
            .filter(|path| !request.accepted_paths.contains(path) || self.progress.conflicts.contains(path));
        let strictness = if self.progress.conflicts.is_empty() { Markers::Whole } else { Markers::Any };
        work.unresolved = with_markers(repo, &work.base, &work.commit, suspects, strictness)?;
        work.omitted = self.plan_edits(&work, &changes)?;
        changes.retain(|(path, _)| !work.omitted.contains(path));
        let verdict = scope::judge(self.jobs, request, &work, &changes)?;
        changes.retain(|(path, _)| !verdict.litter.contains(path));
        work.omitted.extend(verdict.litter);
        self.progress.result.work = Some(work.clone());
        if !finished {
            return Ok(());
        }

        if !work.omitted.is_empty() {
            self.warn(format!("kept out of the commit: {}", list(&work.omitted)));
        }
        if !verdict.tolerated.is_empty() {
            self.warn(format!("it changed files outside its scope: {}", list(&verdict.tolerated)));
        }
        if !verdict.protected.is_empty() {
            self.warn(format!("only a task whose scope names them may change these: {}", list(&verdict.protected)));
        }
        let refused = [verdict.protected, verdict.refused].concat();
        let places = self.jobs.secrets_in(&work, &changes)?;
        let setback = if !places.is_empty() {
            Some(Rejection::Secrets { places })
        } else if !work.unresolved.is_empty() {
            Some(Rejection::Markers { paths: work.unresolved.clone() })
        } else if changes.is_empty() && request.task.changes == Changes::Required {
            Some(Rejection::NoChange)
        } else {
            (!refused.is_empty()).then_some(Rejection::Scope { paths: refused })
        };
        self.progress.result.outcome = match setback {
            _ if self.repaired_nothing(&work, setback.as_ref())? => Outcome::Unchanged,
            Some(setback) => Outcome::Rejected { setback },
            None => Outcome::Completed,
        };
        self.progress.result.amended = verdict.amended;
        self.note_untouched_conflicts(&work)?;
        if let Some(sentence) = message::promise_of_later_work(&self.progress.result.message) {
            self.progress.result.concerns = vec![format!("its last message promises later work: \"{sentence}\"")];
        }
        Ok(())
    }

    /// A binary or deleted file has no markers to show whether its conflict was thought about.
    fn note_untouched_conflicts(&mut self, work: &Work) -> Result<()> {
        let Some(start) = self.progress.start.as_ref().filter(|_| !self.progress.conflicts.is_empty()) else {
            return Ok(());
        };
        let touched = self.jobs.repo.changes(start, &work.commit)?;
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
    fn plan_edits(&self, work: &Work, changes: &[(String, FileChange)]) -> Result<Vec<String>> {
        let is_guarded =
            |(path, _): &(&String, _)| self.jobs.name.is_none() && !self.request.accepted_paths.contains(path);
        let mut edits = Vec::new();
        for (path, source) in changes
            .iter()
            .filter_map(|(path, _)| self.jobs.run_context.run.plan_files.get_key_value(path))
            .filter(is_guarded)
        {
            if !(scope::names(&self.request.task, path)
                && self.jobs.sources().keeps_marks(source, &work.base, &work.commit)?)
            {
                edits.push(path.clone());
            }
        }
        Ok(edits)
    }

    /// Whether the work is just what was turned down last time, so that another try would be wasted.
    fn repaired_nothing(&self, work: &Work, found: Option<&Rejection>) -> Result<bool> {
        let (repo, briefing) = (self.jobs.repo, &self.request.briefing);
        let verdict_stands = match &briefing.setback {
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
        let Some(rejected) = briefing.rejected.as_ref().filter(|_| verdict_stands) else { return Ok(false) };
        let as_it_was = repo.apply_change(&rejected.base, &rejected.change(repo)?, &work.base)?;
        Ok(as_it_was.tree == repo.tree_of(&work.change(repo)?)?)
    }
}

/// Which lines count as a conflict that was left in a file.
#[derive(Clone, Copy, PartialEq)]
pub enum Markers {
    /// Any one marker, in work that had a conflict to resolve.
    Any,
    /// Only markers as git labels them. Elsewhere a row of `=` or `>` is more likely an underline or a quotation.
    Whole,
}

/// Returns those of `paths` that have gained a conflict marker.
pub fn with_markers<'a>(
    repo: &Repo,
    from: &str,
    to: &str,
    paths: impl IntoIterator<Item = &'a String>,
    markers: Markers,
) -> Result<Vec<String>, GitError> {
    let mut marked = Vec::new();
    for path in paths {
        let count_in =
            |tree| Ok::<_, GitError>(count_markers(&repo.read_file(tree, path)?.unwrap_or_default(), markers));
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
        count += usize::from(is_marker);
        previous_length = line.len();
    }
    count
}
