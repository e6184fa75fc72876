//! Notes work that leaves fewer tests than there were, since later work could then break what they covered.

use std::collections::BTreeSet;
use std::path::Path;

use super::Checker;
use super::definitions::Outline;
use super::test_files::{TestFile, is_test_path};
use super::weakening::TestChanges;
use crate::git::FileChange;
use crate::job::Result;
use crate::model::{Candidate, ChangedTests};

impl Checker<'_> {
    /// The tests are counted in the files' text, since a check may have no reports, or may not have had to run.
    pub(super) fn removed_tests(
        &self,
        candidate: &Candidate,
        commit: &str,
        changes: &TestChanges,
    ) -> Result<Option<ChangedTests>> {
        let mut files = Vec::new();
        for (path, change) in &changes.0 {
            if matches!(change.kind, TestFile::Test | TestFile::SourceWithTests) {
                let before = self.context.read_text(&change.before, path)?.unwrap_or_default();
                let after = self.context.read_text(commit, path)?.unwrap_or_default();
                files.push((path, change.change, before, after));
            }
        }
        let lines_now: BTreeSet<&str> = files.iter().flat_map(|(_, _, _, after)| after.lines()).collect();
        let mut remaining: Vec<&str> = files.iter().flat_map(|(_, _, _, after)| running_tests(after)).collect();
        let mut gone: Vec<(&str, &str)> = Vec::new();
        for (path, change, before, _) in &files {
            let tests = running_tests(before);
            // A script with no test functions is itself one test, which lives on if its lines have moved.
            let is_named_as_test = Path::new(path).file_name().and_then(|name| name.to_str()).is_some_and(is_test_path);
            let is_deleted_script = tests.is_empty() && *change == FileChange::Deleted && is_named_as_test;
            if is_deleted_script && !before.lines().all(|line| lines_now.contains(line)) {
                gone.push((path.as_str(), path.as_str()));
            }
            for name in tests {
                match remaining.iter().position(|other| *other == name) {
                    Some(at) => {
                        remaining.swap_remove(at);
                    }
                    None => gone.push((path.as_str(), name)),
                }
            }
        }
        // The tests that remain unmatched are new, and may be the old ones under other names.
        if gone.len() <= remaining.len() {
            return Ok(None);
        }
        let paths: BTreeSet<String> = gone.iter().map(|(path, _)| path.to_string()).collect();
        Ok(Some(ChangedTests {
            task: candidate.task.clone(),
            reason: candidate.reason.as_ref().map(ToString::to_string),
            files: paths.into_iter().collect(),
            tests: BTreeSet::new(),
            removed: gone.iter().map(|(_, name)| name.to_string()).collect(),
        }))
    }
}

fn running_tests(text: &str) -> Vec<&str> {
    Outline::of(text).tests.iter().filter(|test| !test.is_skipped()).map(|test| test.name).collect()
}
