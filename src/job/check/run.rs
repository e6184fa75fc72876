//! One run of one check, and how to describe its failure.

use std::collections::BTreeSet;
use std::path::PathBuf;

use super::evidence::Evidence;
use super::excerpt::excerpt;
use super::output;
use super::renames::Renames;
use crate::model::{Blame, CheckOutcome, CheckResult, Failure, FailureKind, PlannedCheck};
use crate::process::Exit;
use crate::text::{list, one_line};

pub struct Run<'r> {
    pub check: &'r PlannedCheck,
    /// The tests that the check's `baseline` file lists in this tree.
    pub baseline: BTreeSet<String>,
    /// The files that this tree has renamed since the tip.
    pub renames: Renames,
    pub exit: Exit,
    /// Tracked files that differ from the commit afterwards.
    pub modified: Vec<PathBuf>,
    pub evidence: Option<Evidence>,
    pub output: String,
    pub log: PathBuf,
}

impl Run<'_> {
    pub fn passed(&self) -> bool {
        self.exit.succeeded() && self.modified.is_empty()
    }

    /// The shell's statuses for a command that is missing or not executable.
    fn did_not_start(&self) -> bool {
        matches!(self.exit, Exit::Code(126 | 127) | Exit::NotStarted(_))
    }

    pub fn could_differ_next_time(&self) -> bool {
        self.modified.is_empty() && !self.did_not_start()
    }

    /// A missing script of the repository's is no fault of the settings, since a task may be meant to write it.
    pub fn is_misconfigured(&self) -> bool {
        let program = self.check.definition.run.split_whitespace().next().unwrap_or_default();
        self.did_not_start() && (program.starts_with('/') || !program.contains('/'))
    }

    /// The reports, if their failing tests are all that went wrong. After a crash or a timeout they never are.
    pub fn whole_evidence(&self) -> Option<&Evidence> {
        let evidence = self.evidence.as_ref()?;
        let ended_normally = matches!(self.exit, Exit::Code(1..126)) && self.modified.is_empty();
        (ended_normally && evidence.gaps.is_empty() && !evidence.failing_names().is_empty()).then_some(evidence)
    }

    /// The reports, if they tell of every test, whether or not the run missed a coverage threshold.
    pub fn evidence_of_every_test(&self) -> Option<&Evidence> {
        let evidence = self.evidence.as_ref()?;
        let ended_normally = matches!(self.exit, Exit::Code(0..126)) && self.modified.is_empty();
        let is_whole = evidence.gaps.iter().all(|gap| output::tells_of_missed_coverage(gap));
        (ended_normally && is_whole && !evidence.tests.is_empty()).then_some(evidence)
    }

    /// From the reports or, for a check that has none, from the runner's output.
    pub fn failing_tests(&self) -> BTreeSet<String> {
        match &self.evidence {
            Some(evidence) => evidence.failing_names(),
            None => output::failed_tests(&self.output),
        }
    }

    /// The failing tests that were not expected to fail.
    pub fn new_failures(&self) -> BTreeSet<String> {
        let mut tests = self.failing_tests();
        for expected in self.check.known.iter().chain(&self.baseline) {
            if !tests.remove(expected) {
                for renamed in self.renames.of(expected) {
                    tests.remove(&renamed);
                }
            }
        }
        tests
    }

    pub fn cause(&self) -> String {
        if !self.modified.is_empty() {
            format!("changed tracked files: {}", list(self.modified.iter().map(|path| path.display())))
        } else if self.did_not_start() {
            format!("cannot start: {}", one_line(self.output.lines().last().unwrap_or(&self.exit.to_string())))
        } else {
            self.exit.to_string().replace("exited", "failed")
        }
    }

    pub fn as_failure(&self, cause: String, tests: BTreeSet<String>, kind: FailureKind) -> CheckResult {
        // A task's own check is expected to fail without the task, so the tip has nothing to say.
        let blame = match &self.check.owner {
            None => Blame::Undecided,
            Some(_) if self.is_misconfigured() => Blame::Settings,
            Some(_) => Blame::Change,
        };
        let failure = Failure {
            command: self.check.definition.run.clone(),
            cause,
            excerpt: excerpt(&self.output, self.evidence.as_ref(), &tests),
            log: self.log.display().to_string(),
            blame,
            kind,
        };
        CheckResult { tests, failure: Some(failure), ..self.check.result(CheckOutcome::Failed) }
    }
}
