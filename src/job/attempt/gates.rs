//! The gates that need only the saved work. Nothing that the agent said counts here.

use super::{Attempt, concerns, scope};
use crate::git::{FileChange, GitError, Repo};
use crate::job::{Outcome, Result, Role, Setback, Work};
use crate::text::list;

impl Attempt<'_> {
    pub(super) fn apply_gates(&mut self) -> Result<()> {
        let (repo, request) = (&self.jobs.repo, self.request);
        let finished = self.progress.result.outcome == Outcome::Delivered;
        let Some(mut work) = self.saved_work(request.assignment.number, Vec::new())? else {
            if finished {
                self.progress.result.outcome = super::failure("the agent removed its own worktree".into());
            }
            return Ok(());
        };
        let mut changes = repo.changes(&work.base, &work.commit)?;
        if request.assignment.role == Role::Review || request.task.read_only {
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
        work.unresolved = with_markers(repo, &work.base, &work.commit, &self.progress.conflicts)?;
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
        let setback = if !work.unresolved.is_empty() {
            Some(Setback::Markers { paths: work.unresolved.clone() })
        } else if changes.is_empty() {
            Some(Setback::NoChange)
        } else {
            (!refused.is_empty()).then_some(Setback::Scope { paths: refused })
        };
        self.progress.result.outcome = match setback {
            _ if self.repaired_nothing(&work, setback.as_ref())? => Outcome::Unchanged,
            Some(setback) => Outcome::Rejected { setback },
            None => Outcome::Delivered,
        };
        self.progress.result.amended = verdict.amended;
        self.progress.result.concerns =
            concerns::find(repo, &work, &changes, &self.progress.result.message, &self.check_commands())?;
        Ok(())
    }

    /// Laneway alone marks tasks done. A task may edit its plan only by naming it in its scope, and leaving the marks.
    fn plan_edits(&self, work: &Work, changes: &[(String, FileChange)]) -> Result<Vec<String>> {
        let mut edits = Vec::new();
        for (path, source) in changes.iter().filter_map(|(path, _)| self.jobs.plan_files.get_key_value(path)) {
            if !(scope::names(&self.request.task, path)
                && self.jobs.sources().keeps_marks(source, &work.base, &work.commit)?)
            {
                edits.push(path.clone());
            }
        }
        Ok(edits)
    }

    /// Whether the work is just what was turned down last time, so that another try would be wasted.
    fn repaired_nothing(&self, work: &Work, found: Option<&Setback>) -> Result<bool> {
        let (repo, briefing) = (&self.jobs.repo, &self.request.briefing);
        let verdict_stands = match &briefing.setback {
            Some(Setback::Checks { .. } | Setback::Review { .. }) => true,
            Some(earlier) => found == Some(earlier),
            None => false,
        };
        let Some(rejected) = briefing.rejected.as_ref().filter(|_| verdict_stands) else { return Ok(false) };
        let as_it_was = repo.apply_change(&rejected.base, &rejected.change(repo)?, &work.base)?;
        Ok(as_it_was.tree == repo.tree_of(&work.change(repo)?)?)
    }
}

/// Those of `paths` that have gained a conflict marker.
pub fn with_markers<'a>(
    repo: &Repo,
    from: &str,
    to: &str,
    paths: impl IntoIterator<Item = &'a String>,
) -> Result<Vec<String>, GitError> {
    let count = |tree, path| {
        let text = repo.read_file(tree, path)?.unwrap_or_default();
        let is_marker = |line: &&[u8]| {
            line.starts_with(b"<<<<<<<") || line.starts_with(b">>>>>>>") || line.trim_ascii_end() == b"======="
        };
        Ok::<_, GitError>(text.split(|&byte| byte == b'\n').filter(is_marker).count())
    };
    let mut marked = Vec::new();
    for path in paths {
        if count(to, path)? > count(from, path)? {
            marked.push(path.clone());
        }
    }
    Ok(marked)
}
