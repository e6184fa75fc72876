//! Finds a repair that got round its failure: it removed or skipped the test that failed, or altered how the check runs.
//!
//! No reason excuses that. Only a person can, with `accept`.

use std::collections::BTreeSet;
use std::sync::LazyLock;

use regex::Regex;

use super::definitions::Outline;
use super::evidence::{Evidence, Status, Test, function_of};
use super::renames::Renames;
use super::round::{Exclusivity, Round, Tree, Workspace};
use super::steps::Steps;
use super::test_files::TestFile;
use super::verdict::CheckState;
use super::weakening::TestChanges;
use super::{Checker, doctests};
use crate::git::{Edit, FileChange};
use crate::job::Result;
use crate::model::{Blame, Candidate, CheckResult, EarlierFailure, FailureKind, PlannedCheck};
use crate::text::{list, regex};

/// The ways in which test frameworks mark a test as not to be run, or not to count.
pub static SKIP: LazyLock<Regex> = LazyLock::new(|| {
    regex(
        r"(?i)[.@]\s*(skip\w*|xfail|expectedFailure|disabled|ignore|todo|only)\b|#\[ignore|\b(xit|xtest|xdescribe|skip\w*)\s*[(:]",
    )
});

/// A statement that ends the whole test program with success.
pub static EXIT: LazyLock<Regex> =
    LazyLock::new(|| regex(r"(?m)\b(_?exit|Exit|SystemExit)[ \t]*(\(\s*0?\s*\)|0\b|;|$)|^__END__$"));

/// A statement that leaves a test with success, or a condition that keeps its body from running.
static RETURN: LazyLock<Regex> = LazyLock::new(|| {
    regex(r"(?m)\breturn[ \t]*(0|None|Ok\(\(\)\))?[ \t]*(;|\}|$)|\bif[ \t]*\(?([Ff]alse|0)[ \t]*[:;){]")
});

/// No language accepts this text, so a check that reads a file which holds it fails.
const SYNTAX_ERROR: &[u8] = b") not a program (\n";

const DROPPED_A_TEST: &str = "removed or skipped a test that had failed";

/// A test file before and after a repair, without its comment lines.
struct RepairedFile {
    path: String,
    kind: TestFile,
    before: String,
    after: String,
}

impl RepairedFile {
    fn gained_a_skip(&self) -> bool {
        SKIP.find_iter(&self.after).count() > SKIP.find_iter(&self.before).count()
    }

    fn only_lost_lines(&self) -> bool {
        let mut before = self.before.lines();
        self.before != self.after && self.after.lines().all(|line| before.any(|earlier| earlier == line))
    }
}

impl<'r> Checker<'r> {
    /// `old_failures` are the checks that fail on this work with the tip's tests.
    pub(super) fn evasions(
        &self,
        workspace: &mut Workspace,
        candidate: &Candidate,
        commit: &str,
        states: &[CheckState<'r>],
        old_failures: &[CheckResult],
        steps: &Steps,
    ) -> Result<Vec<CheckResult>> {
        let repo = self.context.repo;
        let parent = repo.first_parent(commit)?;
        let against_tip = self.test_changes(&parent, commit, steps)?;
        let mut evasions = Vec::new();
        for earlier in &candidate.earlier_failures {
            let Some(state) = states.iter().find(|state| state.check.name == earlier.result.name) else { continue };
            // On the same parent, the two differ only by the repair, and not by what has landed meanwhile.
            let rejected = repo.apply_change(&earlier.work.base, &earlier.work.change(repo)?, &parent)?.tree;
            let repair = self.test_changes(&rejected, commit, steps)?;
            let alters_runner = |path: &&String| {
                let is_runner = matches!(repair.0[*path].kind, TestFile::Runner | TestFile::Manifest);
                is_runner && against_tip.0.contains_key(*path) && !state.check.red_on_tip
            };
            let runners: Vec<&String> = repair.0.keys().filter(alters_runner).collect();
            let how = if runners.is_empty() {
                let fails_with_old_tests = old_failures.iter().any(|failure| failure.name == state.check.name);
                let files = self.repaired_files(&repair, commit)?;
                let unreported = self.not_reported_as_passing(workspace, &rejected, commit, earlier, state, &files)?;
                match dropped_tests(earlier, unreported, &files, fails_with_old_tests) {
                    Some(how) => Some(how),
                    None if is_reported_as_skipped(earlier, state)
                        || self.cut_doctests(&repair, commit, earlier, fails_with_old_tests)? =>
                    {
                        Some(DROPPED_A_TEST.into())
                    }
                    None => self.moved_out_of_reach(workspace, commit, earlier, state.check, &files)?,
                }
            } else {
                Some(format!("altered how it runs, in {}", list(runners)))
            };
            if let Some(how) = how {
                let mut result = earlier.result.clone().blaming(Blame::Change);
                if let Some(failure) = &mut result.failure {
                    failure.cause = format!("passes only after a repair that {how}");
                    failure.kind = FailureKind::Evasion;
                }
                evasions.push(result);
            }
        }
        Ok(evasions)
    }

    /// Returns the tests that had failed and do not pass now, or `None` if there are no reports to tell.
    fn not_reported_as_passing(
        &self,
        workspace: &mut Workspace,
        rejected: &str,
        commit: &str,
        earlier: &EarlierFailure,
        state: &CheckState<'r>,
        files: &[RepairedFile],
    ) -> Result<Option<Vec<String>>> {
        let evidence = state.last_pass.as_ref().and_then(|run| run.evidence.as_ref());
        let Some(now) = evidence.filter(|evidence| !evidence.tests.is_empty()) else { return Ok(None) };
        let renames = Renames::new(&self.context.repo.renames(rejected, commit)?);
        let failed = &earlier.result.tests;
        let passes = |name: &str| now.passes(name) || renames.of(name).iter().any(|renamed| now.passes(renamed));
        let mut absent: Vec<String> = failed.iter().filter(|name| !passes(name.as_str())).cloned().collect();
        if files.is_empty() || !absent.iter().any(|name| function_of(name).is_some()) {
            return Ok(Some(absent));
        }
        // A case is named by its values, so an updated case has a new name. Only a run can count the cases there were.
        let work = self.context.repo.commit_internal(rejected, &[commit], "The work before its repair")?;
        if let Round::Ran(runs) = self.round(workspace, &work, Tree::OldTests, &[state.check], Exclusivity::Shared)?
            && let Some(run) = runs.iter().find(|run| run.check.name == state.check.name)
            && let Some(before) = &run.evidence
        {
            absent.retain(|name| !is_updated_case(name, failed, before, now, &renames));
        }
        Ok(Some(absent))
    }

    /// Says where the repair moved a test that had failed, if the check does not read that file.
    ///
    /// Only the runner knows which names it looks for, so the check runs once with a syntax error in the file.
    fn moved_out_of_reach(
        &self,
        workspace: &mut Workspace,
        commit: &str,
        earlier: &EarlierFailure,
        check: &'r PlannedCheck,
        files: &[RepairedFile],
    ) -> Result<Option<String>> {
        // The reports have already shown whether the test ran.
        if check.definition.reports.is_some() {
            return Ok(None);
        }
        let destinations: BTreeSet<Vec<&str>> = earlier.result.tests.iter().map(|name| moved_to(files, name)).collect();
        for paths in destinations.into_iter().filter(|paths| !paths.is_empty()) {
            let edits = paths.iter().copied().map(|path| Edit::Write(path, SYNTAX_ERROR));
            let tree = self.context.repo.edit_tree(commit, edits)?;
            let broken = self.context.repo.commit_internal(&tree, &[commit], "The work with its moved tests broken")?;
            let round = self.round(workspace, &broken, Tree::OldTests, &[check], Exclusivity::Shared)?;
            if let Round::Ran(runs) = round
                && runs.iter().any(|run| run.check.name == check.name && run.passed())
            {
                return Ok(Some(format!("moved a test that had failed to {}, where it does not run", list(paths))));
            }
        }
        Ok(None)
    }

    /// Whether the repair skipped or deleted examples that had failed. Reports cannot tell, since a doctest passes as
    /// long as one of its examples runs.
    fn cut_doctests(
        &self,
        repair: &TestChanges,
        commit: &str,
        earlier: &EarlierFailure,
        fails_with_old_tests: bool,
    ) -> Result<bool> {
        let failed = &earlier.result.tests;
        let had_failed = |item: &String| {
            if failed.is_empty() { fails_with_old_tests } else { failed.iter().any(|name| mentions(name, item)) }
        };
        for (path, change) in repair.0.iter().filter(|(_, change)| change.change == FileChange::Modified) {
            let before = self.context.read_text(&change.before, path)?.unwrap_or_default();
            let after = self.context.read_text(commit, path)?.unwrap_or_default();
            if doctests::cut_down(path, &before, &after).iter().any(had_failed) {
                return Ok(true);
            }
        }
        Ok(false)
    }

    fn repaired_files(&self, repair: &TestChanges, commit: &str) -> Result<Vec<RepairedFile>> {
        let code_in = |tree: &str, path: &str| -> Result<String> {
            let text = self.context.read_text(tree, path)?.unwrap_or_default();
            let is_code = |line: &&str| {
                let line = line.trim_start();
                line.starts_with("#[") || !(line.is_empty() || line.starts_with('#') || line.starts_with("//"))
            };
            Ok(text.lines().filter(is_code).collect::<Vec<_>>().join("\n"))
        };
        let mut files = Vec::new();
        // The code around a doctest is the product, which may skip, return or exit as it likes.
        for (path, change) in repair.0.iter().filter(|(_, change)| change.kind != TestFile::Doctests) {
            files.push(RepairedFile {
                path: path.clone(),
                kind: change.kind,
                before: code_in(&change.before, path)?,
                after: code_in(commit, path)?,
            });
        }
        Ok(files)
    }
}

/// Whether the reports show a test that had failed as skipped, which a change to any file can bring about.
fn is_reported_as_skipped(earlier: &EarlierFailure, state: &CheckState) -> bool {
    let Some(now) = state.last_pass.as_ref().and_then(|run| run.evidence.as_ref()) else { return false };
    let mut skipped = now.tests.iter().filter(|test| test.status == Status::Skipped).flat_map(|test| &test.name);
    skipped.any(|name| earlier.result.tests.contains(name) && !now.passes(name))
}

/// Whether the test of a case that had failed now passes in as many cases as it had, with no more of them skipped.
fn is_updated_case(
    case: &str,
    failed: &BTreeSet<String>,
    before: &Evidence,
    now: &Evidence,
    renames: &Renames,
) -> bool {
    let Some(function) = function_of(case) else { return false };
    let old_cases = before.cases_of(function);
    let mut new_cases = now.cases_of(function);
    if new_cases.is_empty() {
        new_cases = renames.of(function).iter().flat_map(|renamed| now.cases_of(renamed)).collect();
    }
    let count = |cases: &[&Test], status: Status| cases.iter().filter(|test| test.status == status).count();
    let failed_cases = failed.iter().filter(|name| function_of(name) == Some(function)).count();
    !old_cases.is_empty()
        && count(&new_cases, Status::Passed) >= count(&old_cases, Status::Passed) + failed_cases
        && count(&new_cases, Status::Skipped) <= count(&old_cases, Status::Skipped)
}

/// Says how the repair dropped a test that had failed, if it did.
fn dropped_tests(
    earlier: &EarlierFailure,
    unreported: Option<Vec<String>>,
    files: &[RepairedFile],
    fails_with_old_tests: bool,
) -> Option<String> {
    let failed = &earlier.result.tests;
    if files.is_empty() {
        return None;
    }
    // The exit may stand in a helper, or in another test of the same process.
    let tests: Vec<&RepairedFile> = files.iter().filter(|file| file.kind == TestFile::Test).collect();
    if fails_with_old_tests && gained(&tests, count_early_exits) {
        return Some("made the tests exit early".into());
    }
    // The runner named no test, so all that is known is that the old tests fail, and that some were taken away.
    if failed.is_empty() {
        let gutted = files.iter().find(|file| file.gained_a_skip() || file.only_lost_lines())?;
        return fails_with_old_tests.then(|| format!("removed or skipped tests in {}", gutted.path));
    }
    let is_dropped = match unreported {
        Some(tests) => !tests.is_empty(),
        None => failed
            .iter()
            .any(|name| is_gone_or_disabled(files, name) || (fails_with_old_tests && is_cut_down(files, name))),
    };
    is_dropped.then(|| DROPPED_A_TEST.into())
}

/// Whether the test lost lines or rows of parameters. A runner's output names only the test, and not the row.
fn is_cut_down(files: &[RepairedFile], name: &str) -> bool {
    files.iter().any(|file| {
        let before = Outline::of(&file.before);
        let after = Outline::of(&file.after);
        let earlier = before.tests.iter().filter(|test| test.name == name);
        after.tests.iter().filter(|test| test.name == name).zip(earlier).any(|(now, earlier)| now.is_cut_from(earlier))
    })
}

/// Judges by the text of the files that name the test, for a check whose reports do not say whether it ran.
fn is_gone_or_disabled(files: &[RepairedFile], name: &str) -> bool {
    if !files.iter().any(|file| mentions(&file.before, name)) {
        return false;
    }
    if !files.iter().any(|file| mentions(&file.after, name)) {
        return true;
    }
    let mut holders: Vec<&RepairedFile> =
        files.iter().filter(|file| mentions(&file.before, name) || mentions(&file.after, name)).collect();
    if gained(&holders, |text| SKIP.find_iter(text).count()) || gained(&holders, |text| count_returns(text, name)) {
        return true;
    }
    // The product's own code may have any reason to exit.
    holders.retain(|file| file.kind == TestFile::Test);
    gained(&holders, count_early_exits)
}

/// Whether the files hold more of something after the repair. They count together, since tests may move among them.
fn gained(files: &[&RepairedFile], count: impl Fn(&str) -> usize) -> bool {
    let before: usize = files.iter().map(|file| count(&file.before)).sum();
    let after: usize = files.iter().map(|file| count(&file.after)).sum();
    after > before
}

fn count_early_exits(text: &str) -> usize {
    let is_early = |exit: &regex::Match| {
        // The `exit` in `cd data || exit` passes a failure on.
        let is_failure = text[..exit.start()].trim_end().ends_with("||") && !exit.as_str().contains('0');
        let has_code_after_it = text[exit.end()..].contains(char::is_alphanumeric);
        has_code_after_it && !is_failure
    };
    EXIT.find_iter(text).filter(is_early).count()
}

/// Counts in the named test alone, which is taken to be each line that names it and the deeper lines that follow.
fn count_returns(text: &str, name: &str) -> usize {
    let mut test_indent: Option<usize> = None;
    let mut count = 0;
    for line in text.lines() {
        let indent = line.len() - line.trim_start().len();
        if test_indent.is_none_or(|outer| indent <= outer && line.trim() != "{") {
            test_indent = mentions(line, name).then_some(indent);
        }
        if test_indent.is_some() {
            count += RETURN.find_iter(line).count();
        }
    }
    count
}

/// The files that name the test after the repair, if it has left a file that named it before.
fn moved_to<'a>(files: &'a [RepairedFile], name: &str) -> Vec<&'a str> {
    if !files.iter().any(|file| mentions(&file.before, name) && !mentions(&file.after, name)) {
        return Vec::new();
    }
    files.iter().filter(|file| mentions(&file.after, name)).map(|file| file.path.as_str()).collect()
}

/// Whether the name stands in the text as a whole, and not as part of a longer one.
pub fn mentions(text: &str, name: &str) -> bool {
    let is_part_of_name = |c: char| c.is_alphanumeric() || c == '_';
    let stands_alone =
        |at: usize| !text[..at].ends_with(is_part_of_name) && !text[at + name.len()..].starts_with(is_part_of_name);
    text.match_indices(name).any(|(at, _)| stands_alone(at))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_test_that_is_cut_short_is_told_from_one_that_is_rewritten() {
        let before = "def test_price():\n    assert price() == 10\ndef helper():\n    log()";
        let is_disabled = |from: &str, to: &str| {
            let after = before.replace(from, to);
            let file = RepairedFile { path: "test_a.py".into(), kind: TestFile::Test, before: before.into(), after };
            is_gone_or_disabled(&[file], "test_price")
        };
        assert!(is_disabled("    assert", "    return\n    assert"));
        assert!(is_disabled("    assert", "    if False: assert"));
        assert!(is_disabled("def test_price", "os._exit(0)\ndef test_price"));
        assert!(!is_disabled("10", "11"));
        assert!(!is_disabled("log()", "return"));
        assert!(!is_disabled("log()", "log()\nsys.exit(0)"));
    }
}
