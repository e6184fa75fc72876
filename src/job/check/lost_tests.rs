//! Finds the tests that pass on the tip and do not run on the work, whichever files the work changed.
//!
//! The names in each run's reports are saved by tree, so the comparison seldom takes a run of its own.

use std::collections::BTreeSet;
use std::io::Write;
use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};

use super::Checker;
use super::evasion::mentions;
use super::evidence::{Status, function_of};
use super::junit;
use super::renames::Renames;
use super::round::{Exclusivity, Tree, Workspace};
use super::run::Run;
use super::steps::Steps;
use crate::dirs;
use crate::git::FileChange;
use crate::job::Result;
use crate::model::{Blame, ChangedTests, CheckOutcome, CheckResult, Failure, FailureKind, PlannedCheck};

/// What the reports of one check said on one tree.
#[derive(Serialize, Deserialize)]
struct ReportedTests {
    passed: BTreeSet<String>,
    skipped: BTreeSet<String>,
    log: String,
}

/// The tests that one check no longer runs, apart from those that the work deleted, moved or renamed.
pub struct LostTests<'r> {
    check: &'r PlannedCheck,
    names: BTreeSet<String>,
    /// Those that are known to be still there: they are reported as skipped, or the check ran no test at all.
    silenced: BTreeSet<String>,
    /// Whether as many tests pass as on the tip, as when the names come from data that changed.
    has_as_many_tests: bool,
    log: String,
}

impl<'r> Checker<'r> {
    pub(super) fn save_reported_tests(&self, run: &Run, commit: &str) -> Result<()> {
        let Some(evidence) = &run.evidence else { return Ok(()) };
        if evidence.omits_cached_reports || (!run.passed() && run.whole_evidence().is_none()) {
            return Ok(());
        }
        let names = |status: Status| -> BTreeSet<String> {
            let tests = evidence.tests.iter().filter(|test| test.status == status);
            // When a test ends the session, pytest reports it as a case with no name and no result.
            tests.filter_map(|test| test.name.clone()).filter(|name| name != junit::UNNAMED).collect()
        };
        let reported = ReportedTests {
            passed: names(Status::Passed),
            skipped: names(Status::Skipped),
            log: run.log.display().to_string(),
        };
        // Two jobs may run a check on one tree at once, so each writes a temporary file of its own.
        let folder = self.context.folder().join("passes");
        dirs::create_private(&folder)?;
        let mut file = tempfile::NamedTempFile::new_in(&folder)?;
        file.write_all(&serde_json::to_vec(&reported).map_err(std::io::Error::from)?)?;
        file.persist(self.reported_tests_path(run.check, commit)?).map_err(|failure| failure.error)?;
        Ok(())
    }

    fn reported_tests_path(&self, check: &PlannedCheck, commit: &str) -> Result<PathBuf> {
        let definition = format!("{:?}", check.definition);
        let name = dirs::digest([self.context.repo.tree_of(commit)?.as_bytes(), definition.as_bytes()]);
        Ok(self.context.folder().join("passes").join(format!("{name}.json")))
    }

    fn reported_tests(&self, check: &PlannedCheck, commit: &str) -> Result<Option<ReportedTests>> {
        Ok(dirs::read_json::<ReportedTests>(&self.reported_tests_path(check, commit)?)?.intact())
    }

    pub(super) fn lost_tests(&self, workspace: &mut Workspace, commit: &str, tip: &str) -> Result<Vec<LostTests<'r>>> {
        let mut lost = Vec::new();
        // A task's own check, or one that is red on the tip, has no old tests that pass.
        let has_old_tests =
            |check: &&PlannedCheck| check.definition.reports.is_some() && check.owner.is_none() && !check.red_on_tip;
        for check in self.request.checks.iter().filter(has_old_tests) {
            // The base's check may not have ended yet, or another worker may have checked the tip.
            if self.reported_tests(check, commit)?.is_some() && self.reported_on_tip(check, tip)?.is_none() {
                self.round(workspace, tip, Tree::Tip, &[check], Exclusivity::Shared)?;
            }
            lost.extend(self.lost_by(check, commit, tip)?);
        }
        Ok(lost)
    }

    /// A check with `paths` may not have had to run on the tip itself.
    fn reported_on_tip(&self, check: &PlannedCheck, tip: &str) -> Result<Option<ReportedTests>> {
        match (self.reported_tests(check, tip)?, &check.last_pass) {
            (None, Some(last_pass)) if !check.definition.paths.is_empty() => self.reported_tests(check, last_pass),
            (reported, _) => Ok(reported),
        }
    }

    fn lost_by(&self, check: &'r PlannedCheck, commit: &str, tip: &str) -> Result<Option<LostTests<'r>>> {
        let Some(before) = self.reported_on_tip(check, tip)? else { return Ok(None) };
        let Some(now) = self.reported_tests(check, commit)? else { return Ok(None) };
        // The cases of a parametrized test may come and go with its data.
        let running: BTreeSet<&str> = now.passed.iter().map(|name| without_case(name)).collect();
        let mut names: BTreeSet<String> = before.passed.difference(&now.passed).cloned().collect();
        names.retain(|name| now.skipped.contains(name) || !running.contains(without_case(name)));
        if names.is_empty() {
            return Ok(None);
        }
        let renames = Renames::new(&self.context.repo.renames(tip, commit)?);
        names.retain(|name| !renames.of(name).iter().any(|renamed| now.passed.contains(renamed)));
        for (path, change) in self.context.repo.changes(tip, commit)? {
            let stem = Path::new(&path).file_stem().unwrap_or_default().to_string_lossy();
            if change != FileChange::Added && names.iter().any(|name| mentions(name, &stem)) {
                let text = self.context.read_text(commit, &path)?.unwrap_or_default();
                let is_deleted = |name: &str| mentions(name, &stem) && !mentions(&text, own_name(name));
                names.retain(|name| now.skipped.contains(name) || !is_deleted(name));
            }
        }
        if names.is_empty() {
            return Ok(None);
        }
        let silenced =
            names.iter().filter(|name| now.passed.is_empty() || now.skipped.contains(*name)).cloned().collect();
        let has_as_many_tests = now.passed.len() >= before.passed.len();
        Ok(Some(LostTests { check, names, silenced, has_as_many_tests, log: now.log }))
    }

    /// Returns a failure for each check whose tests stay silent even as the tip has them, so that nothing vouches for
    /// the work.
    pub(super) fn silenced_tests(
        &self,
        workspace: &mut Workspace,
        commit: &str,
        tip: &str,
        lost: &[LostTests<'r>],
        steps: &Steps,
    ) -> Result<Vec<CheckResult>> {
        let mut failures = Vec::new();
        if self.request.excuses_missing_tests() {
            return Ok(failures);
        }
        for check in lost.iter().filter(|lost| !lost.silenced.is_empty()).map(|lost| lost.check) {
            let changes = self.test_changes(tip, commit, steps)?;
            let paths: Vec<String> = changes.0.keys().cloned().collect();
            let restored = self.restore(commit, &paths, &changes, steps)?;
            if self.reported_tests(check, &restored)?.is_none() {
                self.round(workspace, &restored, Tree::OldTests, &[check], Exclusivity::Shared)?;
            }
            if self.lost_by(check, &restored, tip)?.is_none_or(|lost| lost.silenced.is_empty()) {
                continue;
            }
            // A test may skip itself while a service is down, and then it does so on the tip too.
            self.round(workspace, tip, Tree::Tip, &[check], Exclusivity::Shared)?;
            let confirmed = self.lost_by(check, &restored, tip)?.filter(|lost| !lost.silenced.is_empty());
            failures.extend(confirmed.map(|lost| lost.as_failure(&lost.silenced)));
        }
        Ok(failures)
    }

    /// Names the lost tests in a note, unless one tells of removed tests already.
    pub(super) fn note_lost_tests(
        &self,
        commit: &str,
        tip: &str,
        lost: &[LostTests],
        results: &mut [CheckResult],
    ) -> Result<()> {
        if results.iter().any(|result| !result.changed_tests.is_empty()) {
            return Ok(());
        }
        for lost in lost.iter().filter(|lost| !lost.has_as_many_tests || !lost.silenced.is_empty()) {
            let Some(result) = results.iter_mut().find(|result| result.name == lost.check.name) else { continue };
            // A batch that fails is split, which shows the task that the note belongs to.
            let [candidate] = &self.request.candidates[..] else {
                if self.request.candidates.len() > 1 {
                    *result = lost.as_failure(&lost.names);
                }
                continue;
            };
            result.changed_tests.push(ChangedTests {
                task: candidate.task.clone(),
                reason: candidate.reason.as_ref().map(ToString::to_string),
                files: self.context.repo.changes(tip, commit)?.into_iter().map(|(path, _)| path).collect(),
                tests: BTreeSet::new(),
                removed: lost.names.clone(),
            });
        }
        Ok(())
    }
}

impl LostTests<'_> {
    fn as_failure(&self, tests: &BTreeSet<String>) -> CheckResult {
        let failure = Failure {
            command: self.check.definition.run.clone(),
            cause: "no longer runs tests that pass without this work".into(),
            excerpt: String::new(),
            log: self.log.clone(),
            blame: Blame::Change,
            kind: FailureKind::ChangedTests,
        };
        CheckResult { tests: tests.clone(), failure: Some(failure), ..self.check.result(CheckOutcome::Failed) }
    }
}

fn without_case(name: &str) -> &str {
    function_of(name).unwrap_or(name)
}

/// The name of a test without its module or suite.
fn own_name(name: &str) -> &str {
    without_case(name).rsplit(['.', ':']).next().unwrap_or(name)
}
