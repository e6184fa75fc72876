//! Makes sure that work did not pass by weakening the tests.
//!
//! Work that changed existing tests, or how they run, is checked once more with those files as the tip has them.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::LazyLock;

use regex::Regex;

use super::definitions::only_adds_tests;
use super::round::{Exclusivity, Round, Tree, Workspace};
use super::steps::Steps;
use super::test_files::{TestFile, restore_part};
use super::verdict::{CheckState, Verdict};
use super::{Checker, rust_tests};
use crate::git::{Edit, FileChange};
use crate::job::Result;
use crate::model::{Blame, Candidate, ChangedTests, CheckResult, CommitId, FailureKind, PlannedCheck};
use crate::text::{list, regex};

/// A statement by which one test file can end, with success, the process that runs all the others.
static ENDS_THE_RUNNER: LazyLock<Regex> = LazyLock::new(|| {
    let pytest = r"\bpytest\.exit\(|\bfrom _?pytest\S* import\b.*\bexit\b";
    let others = r"\b(os\._exit|os\.Exit|process(\.|::)exit)\(0?\)|^(sys\.exit\(0?\)|raise SystemExit)";
    regex(&format!("(?m){pytest}|{others}"))
});

/// What one or more tasks did to the tests, by path.
#[derive(Default)]
pub struct TestChanges(pub BTreeMap<String, TestChange>);

pub struct TestChange {
    pub kind: TestFile,
    pub change: FileChange,
    /// The commit that has the file as it was.
    pub before: CommitId,
    /// Whether this file, if it is new, may be keeping the old tests from running.
    may_stop_old_tests: bool,
}

impl TestChange {
    /// A new test weakens nothing, unless it stops the old ones, but new configuration can.
    fn is_new_test(&self, path: &str) -> bool {
        self.change == FileChange::Added
            && self.kind == TestFile::Test
            && !self.may_stop_old_tests
            && !self.can_configure_check(path)
    }

    fn can_configure_check(&self, path: &str) -> bool {
        matches!(self.kind, TestFile::Runner | TestFile::Manifest) || path.ends_with("conftest.py")
    }
}

impl TestChanges {
    fn suspect_paths(&self) -> Vec<String> {
        self.0.iter().filter(|(path, change)| !change.is_new_test(path)).map(|(path, _)| path.clone()).collect()
    }

    fn only_adds_files(&self) -> bool {
        self.0.values().all(|file| file.change == FileChange::Added)
    }
}

impl<'r> Checker<'r> {
    /// Adds a note to `results` for each change that a reason excuses, and a failure for each that nothing does.
    pub(super) fn guard_tests(
        &self,
        workspace: &mut Workspace,
        commit: &str,
        tip: &str,
        states: &[CheckState<'r>],
        results: &mut [CheckResult],
    ) -> Result<()> {
        let steps = self.steps_of_all_checks(tip);
        // Tasks that neither explain their changes nor build on each other share one extra run.
        let mut shared = TestChanges::default();
        let mut removals = Vec::new();
        let lost = self.lost_tests(workspace, commit, tip)?;
        for candidate in &self.request.candidates {
            let own_commit = candidate.commit.as_deref().unwrap_or(commit);
            let parent = self.context.repo.first_parent(own_commit)?;
            let mut changes = self.test_changes(&parent, own_commit, &steps)?;
            changes.0.retain(|path, _| !candidate.accepted_paths.contains(path));
            for change in changes.0.values_mut() {
                change.may_stop_old_tests |= !lost.is_empty();
            }
            removals.extend(self.removed_tests(candidate, own_commit, &changes)?);
            if candidate.reason.is_none() && candidate.earlier_failures.is_empty() && !candidate.builds_on_batch {
                for (path, change) in changes.0 {
                    shared.0.entry(path).or_insert(change);
                }
                continue;
            }
            let old_failures = self.check_with_old_tests(workspace, commit, tip, &changes, &steps)?;
            let evasions = self.evasions(workspace, candidate, own_commit, states, &old_failures, &steps)?;
            match &candidate.reason {
                _ if !evasions.is_empty() => replace(results, evasions),
                Some(reason) => note(results, candidate, &reason.to_string(), &changes, states, old_failures),
                None => replace(results, unexplained(old_failures, &changes)),
            }
            if results.iter().any(CheckResult::failed) {
                return Ok(());
            }
        }
        let old_failures = self.check_with_old_tests(workspace, commit, tip, &shared, &steps)?;
        replace(results, unexplained(old_failures, &shared));
        if !results.iter().any(CheckResult::failed) {
            replace(results, self.silenced_tests(workspace, commit, tip, &lost, &steps)?);
        }
        if !results.iter().any(CheckResult::failed) {
            note_removals(results, removals);
            self.note_lost_tests(commit, tip, &lost, results)?;
        }
        Ok(())
    }

    fn steps_of_all_checks(&self, tip: &str) -> Steps {
        let commands: Vec<&str> = self.request.checks.iter().map(|check| check.definition.run.as_str()).collect();
        let mut all = Steps::default();
        for command in commands {
            let steps = self.context.steps(command, tip);
            all.commands.extend(steps.commands);
            all.scripts.extend(steps.scripts);
            for (path, goals) in steps.makefiles {
                all.makefiles.entry(path).or_default().extend(goals);
            }
        }
        all
    }

    pub(super) fn test_changes(&self, before: &str, after: &str, steps: &Steps) -> Result<TestChanges> {
        let mut changes = TestChanges::default();
        for (path, change) in self.context.repo.changes(before, after)? {
            let Some(mut kind) = TestFile::of(&path, steps) else { continue };
            // With the whole makefile gone, there is no part of it to compare.
            if change != FileChange::Modified && steps.makefiles.contains_key(&path) {
                kind = TestFile::Runner;
            }
            let counts = match kind {
                TestFile::Test | TestFile::Runner => true,
                TestFile::SourceWithTests | TestFile::Doctests | TestFile::Manifest => {
                    change == FileChange::Modified && self.with_old_part(&path, before, after, steps)?.is_some()
                }
            };
            if !counts {
                continue;
            }
            let text_in = |tree: &str| self.context.read_text(tree, &path).map(Option::unwrap_or_default);
            if kind == TestFile::SourceWithTests {
                let new = text_in(after)?;
                if rust_tests::restore(&text_in(before)?, &new).is_none_or(|restored| restored == new) {
                    kind = TestFile::Doctests;
                }
            }
            let may_stop_old_tests = change == FileChange::Added && ENDS_THE_RUNNER.is_match(&text_in(after)?);
            changes.0.insert(path, TestChange { kind, change, before: before.into(), may_stop_old_tests });
        }
        Ok(changes)
    }

    fn with_old_part(&self, path: &str, before: &str, after: &str, steps: &Steps) -> Result<Option<String>> {
        let (Some(old), Some(new)) = (self.context.read_text(before, path)?, self.context.read_text(after, path)?)
        else {
            return Ok(None);
        };
        Ok(restore_part(path, &old, &new, steps))
    }

    /// Returns the checks that fail on the commit once the changes to its tests are undone.
    fn check_with_old_tests(
        &self,
        workspace: &mut Workspace,
        commit: &str,
        tip: &str,
        changes: &TestChanges,
        steps: &Steps,
    ) -> Result<Vec<CheckResult>> {
        let suspects = changes.suspect_paths();
        if suspects.is_empty() {
            return Ok(Vec::new());
        }
        // A check that cannot pass without the new files has no old tests for them to weaken.
        let needs_new_files = |check: &&PlannedCheck| check.owner.is_some() || check.red_on_tip;
        let checks = self.request.checks.iter().filter(|check| !changes.only_adds_files() || !needs_new_files(check));
        let checks: Vec<&PlannedCheck> = checks.collect();
        let mut failures_with = |paths: &[String]| -> Result<Vec<CheckResult>> {
            let restored = self.restore(commit, paths, changes, steps)?;
            let verdict = self.settle(workspace, &restored, Tree::OldTests, tip, &checks)?;
            let mut results = verdict.results();
            results.retain(CheckResult::failed);
            // With the old configuration, any failure counts, since the new one may have lowered a threshold.
            let configures = changes.0.iter().any(|(path, change)| change.can_configure_check(path));
            if !configures && let Verdict::Checked(states) = &verdict {
                for state in states.iter().filter(|state| state.result().failed()) {
                    if self.reports_clear_old_tests(workspace, state, tip)? {
                        results.retain(|result| result.name != state.check.name);
                    }
                }
            }
            Ok(results)
        };
        let failures = failures_with(&suspects)?;
        if failures.is_empty() {
            return Ok(failures);
        }
        // A failure that is no test's, such as a missed coverage threshold, may come from leaving out the added tests.
        if failures.iter().all(|failure| failure.tests.is_empty()) {
            let mut altered = self.without_extended_files(commit, &suspects, changes, steps)?;
            // Old documentation may displease a linter, which says nothing of its examples.
            let mut commands = failures.iter().flat_map(|result| &result.failure).map(|failure| &failure.command);
            if !commands.any(|command| command.contains("doctest")) {
                altered.retain(|path| changes.0.get(path).is_none_or(|change| change.kind != TestFile::Doctests));
            }
            if altered.is_empty() || (altered.len() < suspects.len() && failures_with(&altered)?.is_empty()) {
                return Ok(Vec::new());
            }
        }
        // New tests may need the new helpers, or clash with the old tests that were moved into them.
        if suspects.len() < changes.0.len() {
            let all: Vec<String> = changes.0.keys().cloned().collect();
            return failures_with(&all);
        }
        Ok(failures)
    }

    /// Whether the reports of a check that failed show that every test which passes on the tip ran and passed.
    fn reports_clear_old_tests(&self, workspace: &mut Workspace, state: &CheckState<'r>, tip: &str) -> Result<bool> {
        let Some(run) = state.last_failed_run().filter(|run| run.new_failures().is_empty()) else { return Ok(false) };
        let Some(evidence) = run.evidence_of_every_test() else { return Ok(false) };
        let Round::Ran(runs) = self.round(workspace, tip, Tree::Tip, &[state.check], Exclusivity::Shared)? else {
            return Ok(false);
        };
        let control = runs.iter().find(|control| control.check.name == state.check.name);
        let Some(on_tip) = control.and_then(|control| control.evidence_of_every_test()) else { return Ok(false) };
        let regressions = evidence.regressions_from(on_tip, &run.baseline, &run.renames);
        Ok(regressions.failing.is_empty() && regressions.missing.is_empty())
    }

    /// Returns the paths, apart from those of files that only gained new tests.
    fn without_extended_files(
        &self,
        commit: &str,
        paths: &[String],
        changes: &TestChanges,
        steps: &Steps,
    ) -> Result<Vec<String>> {
        let mut altered = Vec::new();
        for (path, change) in paths.iter().filter_map(|path| changes.0.get_key_value(path)) {
            let old = match change.kind {
                _ if change.can_configure_check(path) => None,
                TestFile::SourceWithTests => self.with_old_part(path, &change.before, commit, steps)?,
                _ => self.context.read_text(&change.before, path)?,
            };
            let new = self.context.read_text(commit, path)?;
            if !old.zip(new).is_some_and(|(old, new)| only_adds_tests(&old, &new)) {
                altered.push(path.clone());
            }
        }
        Ok(altered)
    }

    pub(super) fn restore(
        &self,
        commit: &str,
        paths: &[String],
        changes: &TestChanges,
        steps: &Steps,
    ) -> Result<CommitId> {
        let repo = self.context.repo;
        let mut whole_files = Vec::new();
        let mut parts = Vec::new();
        for (path, change) in paths.iter().filter_map(|path| changes.0.get_key_value(path)) {
            match change.kind {
                TestFile::Test | TestFile::Runner => whole_files.push(Edit::Restore { path, from: &change.before }),
                TestFile::SourceWithTests | TestFile::Doctests | TestFile::Manifest => {
                    parts.extend(self.with_old_part(path, &change.before, commit, steps)?.map(|text| (path, text)));
                }
            }
        }
        let parts = parts.iter().map(|(path, text)| Edit::Write(path, text.as_bytes()));
        let tree = repo.edit_tree(commit, whole_files.into_iter().chain(parts))?;
        Ok(repo.commit_internal(&tree, &[commit], "The work with the tests as they were")?)
    }
}

fn unexplained(mut failures: Vec<CheckResult>, changes: &TestChanges) -> Vec<CheckResult> {
    let files = list(changes.suspect_paths());
    for failure in failures.iter_mut().flat_map(|result| &mut result.failure) {
        failure.cause = format!("passes only with the work's changes to {files}");
        failure.kind = FailureKind::ChangedTests;
        failure.blame = Blame::Change;
    }
    failures
}

/// A failure of the set-up has no result of its own to take the place of, so it takes the first.
fn replace(results: &mut [CheckResult], failures: Vec<CheckResult>) {
    for failure in failures {
        let at = results.iter().position(|result| result.name == failure.name).unwrap_or(0);
        if let Some(result) = results.get_mut(at) {
            *result = failure;
        }
    }
}

fn note(
    results: &mut [CheckResult],
    candidate: &Candidate,
    reason: &str,
    changes: &TestChanges,
    states: &[CheckState],
    old_failures: Vec<CheckResult>,
) {
    let blank = || ChangedTests {
        task: candidate.task.clone(),
        reason: Some(reason.into()),
        files: changes.suspect_paths(),
        tests: BTreeSet::new(),
        removed: BTreeSet::new(),
    };
    let mut notes: BTreeMap<String, ChangedTests> = BTreeMap::new();
    for state in states.iter().filter(|state| !state.missing.is_empty() && !changes.0.is_empty()) {
        notes.insert(state.check.name.clone(), ChangedTests { removed: state.missing.clone(), ..blank() });
    }
    for failure in old_failures {
        let note = notes.entry(failure.name).or_insert_with(blank);
        note.removed.retain(|name| !failure.tests.contains(name));
        note.tests.extend(failure.tests);
    }
    for (name, note) in notes {
        let at = results.iter().position(|result| result.name == name).unwrap_or(0);
        if let Some(result) = results.get_mut(at) {
            result.changed_tests.push(note);
        }
    }
}

/// A task that has a note already keeps that one, and it gains the tests that it does not name.
fn note_removals(results: &mut [CheckResult], removals: Vec<ChangedTests>) {
    for removal in removals {
        let mut notes = results.iter_mut().flat_map(|result| &mut result.changed_tests);
        if let Some(note) = notes.find(|note| note.task == removal.task) {
            if note.removed.is_empty() {
                note.removed = removal.removed.difference(&note.tests).cloned().collect();
            }
        } else if let Some(result) = results.first_mut() {
            result.changed_tests.push(removal);
        }
    }
}
