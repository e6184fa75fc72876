//! Finds a repair that got round its failure: it removed or skipped the test that failed, or altered how the check runs.
//!
//! No reason excuses that. Only a person can, with `accept`.

use std::sync::LazyLock;

use regex::Regex;

use super::Checker;
use super::steps::Steps;
use super::test_files::TestFile;
use super::verdict::CheckState;
use super::weakening::TestChanges;
use crate::job::Result;
use crate::model::{Blame, Candidate, CheckResult, EarlierFailure, FailureKind};
use crate::text::{list, regex};

/// The ways in which test frameworks mark a test as not to be run, or not to count.
static SKIP: LazyLock<Regex> = LazyLock::new(|| {
    regex(
        r"(?i)[.@]\s*(skip\w*|xfail|expectedFailure|disabled|ignore|todo|only)\b|#\[ignore|\b(xit|xtest|xdescribe|skip\w*)\s*[(:]",
    )
});

/// A test file before and after a repair, without its comment lines.
struct RepairedFile {
    path: String,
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
        candidate: &Candidate,
        commit: &str,
        states: &[CheckState<'r>],
        old_failures: &[CheckResult],
        steps: &Steps,
    ) -> Result<Vec<CheckResult>> {
        let repo = self.jobs.repo;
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
                dropped_tests(earlier, state, &self.repaired_files(&repair, commit)?, fails_with_old_tests)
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

    fn repaired_files(&self, repair: &TestChanges, commit: &str) -> Result<Vec<RepairedFile>> {
        let code_in = |tree: &str, path: &str| -> Result<String> {
            let text = self.jobs.read_text(tree, path)?.unwrap_or_default();
            let is_code = |line: &&str| {
                let line = line.trim_start();
                line.starts_with("#[") || !(line.is_empty() || line.starts_with('#') || line.starts_with("//"))
            };
            Ok(text.lines().filter(is_code).collect::<Vec<_>>().join("\n"))
        };
        let mut files = Vec::new();
        for (path, change) in &repair.0 {
            files.push(RepairedFile {
                path: path.clone(),
                before: code_in(&change.before, path)?,
                after: code_in(commit, path)?,
            });
        }
        Ok(files)
    }
}

/// Says how the repair dropped a test that had failed, if it did.
fn dropped_tests(
    earlier: &EarlierFailure,
    state: &CheckState,
    files: &[RepairedFile],
    fails_with_old_tests: bool,
) -> Option<String> {
    let failed = &earlier.result.tests;
    if files.is_empty() {
        return None;
    }
    // The runner named no test, so all that is known is that the old tests fail, and that some were taken away.
    if failed.is_empty() {
        let gutted = files.iter().find(|file| file.gained_a_skip() || file.only_lost_lines())?;
        return fails_with_old_tests.then(|| format!("removed or skipped tests in {}", gutted.path));
    }
    let evidence = state.last_pass.as_ref().and_then(|run| run.evidence.as_ref());
    let is_dropped = |name: &&String| match evidence {
        Some(evidence) if !evidence.tests.is_empty() => !evidence.passes(name),
        _ => {
            let mut holders = files.iter().filter(|file| mentions(&file.before, name)).peekable();
            let is_gone = holders.peek().is_some() && !files.iter().any(|file| mentions(&file.after, name));
            is_gone || holders.any(RepairedFile::gained_a_skip)
        }
    };
    failed.iter().any(|name| is_dropped(&name)).then(|| "removed or skipped a test that had failed".into())
}

/// Whether the name stands in the text as a whole, and not as part of a longer one.
fn mentions(text: &str, name: &str) -> bool {
    let is_part_of_name = |c: char| c.is_alphanumeric() || c == '_';
    let stands_alone =
        |at: usize| !text[..at].ends_with(is_part_of_name) && !text[at + name.len()..].starts_with(is_part_of_name);
    text.match_indices(name).any(|(at, _)| stands_alone(at))
}
