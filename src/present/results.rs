//! The results of gates and checks, in words.

use std::fmt;

use crate::model::{ChangedTests, CheckResult, Failure, Rejection, TestsReason};
use crate::text::list;

impl fmt::Display for Rejection {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        match self {
            Self::Agent { cause } => f.write_str(cause),
            Self::NoChange => f.write_str("it made no changes"),
            Self::Scope { paths } => write!(f, "it changed files outside its scope: {}", list(paths)),
            Self::Markers { paths } => write!(f, "conflict markers remain in {}", list(paths)),
            Self::Secrets { places } => write!(f, "it holds the value of a secret, in {}", list(places)),
            Self::Additions { links, oversized, folders, paths } => {
                let faults = [
                    ("it adds links that lead out of the repository", links),
                    ("it adds files that are too large for a forge", oversized),
                    ("it adds folders of dependencies or build output", folders),
                    ("it changed files outside its scope", paths),
                ];
                let present = faults.iter().filter(|(_, items)| !items.is_empty());
                let sentences: Vec<String> =
                    present.map(|(fault, items)| format!("{fault}: {}", list(*items))).collect();
                f.write_str(&sentences.join("; "))
            }
            Self::Checks { failures } => f.write_str(&list(failures)),
            Self::Review { findings } => write!(f, "the review found: {}", list(findings)),
            Self::Draft { problems } => write!(f, "its draft is invalid: {}", list(problems)),
            Self::Unreviewed { cause } => write!(f, "the review gave no verdict: {cause}"),
        }
    }
}

impl fmt::Display for ChangedTests {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        write!(f, "it changed tests in {}", list(&self.files))?;
        if let Some(reason) = &self.reason {
            write!(f, ", because: {}", reason.trim_end_matches('.'))?;
        }
        if !self.tests.is_empty() {
            write!(f, ". The old tests no longer pass: {}", list(&self.tests))?;
        } else if self.removed.is_empty() {
            f.write_str(". The check fails with those files as they were")?;
        }
        if !self.removed.is_empty() {
            write!(
                f,
                ". These tests no longer run, so later work could break what they covered: {}",
                list(&self.removed)
            )?;
        }
        Ok(())
    }
}

impl fmt::Display for TestsReason {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str(match self {
            Self::Given(reason) => reason,
            Self::EditedByUser => "the user edited them",
            Self::Command => "the task's command changed them",
            Self::Imported => "the merge or the revert changed them",
        })
    }
}

impl Failure {
    /// Where its log is, and the last line of that, which often names the cause.
    pub fn pointer(&self) -> String {
        let last = self.excerpt.lines().rev().find(|line| !line.trim().is_empty());
        last.map_or(self.log.clone(), |line| {
            format!("{}, which ends: {}", self.log, crate::text::abridge(line.trim(), 400))
        })
    }
}

impl fmt::Display for CheckResult {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        let verdict = self.failure.as_ref().map_or(self.outcome.phrase(), |failure| &failure.cause);
        write!(f, "check `{}` {verdict}", self.name)?;
        if !self.tests.is_empty() {
            write!(f, " ({})", list(&self.tests))?;
        }
        if self.flaky.is_empty() { Ok(()) } else { write!(f, " and flaky tests ({})", list(&self.flaky)) }
    }
}
