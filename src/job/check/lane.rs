//! What one check's runs add up to.

use std::collections::BTreeSet;
use std::path::PathBuf;

use super::excerpt::excerpt;
use super::reports::Evidence;
use crate::git::{FileChange, Repo};
use crate::job::{Blame, CheckResult, Failure, PlannedCheck, Result};
use crate::process::Exit;
use crate::protocol::CheckOutcome;
use crate::text::list;

pub struct Run {
    pub exit: Exit,
    /// Tracked files that differ from the commit afterwards.
    pub modified: Vec<PathBuf>,
    pub evidence: Option<Evidence>,
    pub output: String,
    pub log: PathBuf,
}

pub struct Lane<'a> {
    pub check: &'a PlannedCheck,
    pub result: CheckResult,
    pub runs: u32,
    tolerated: BTreeSet<String>,
    /// The latest run that failed.
    failed: Option<Run>,
}

impl Run {
    /// The shell's statuses for a command that is missing or not executable.
    fn did_not_start(&self) -> bool {
        matches!(self.exit, Exit::Code(126 | 127) | Exit::NotStarted(_))
    }

    fn failing_tests(&self) -> BTreeSet<String> {
        self.evidence.iter().flat_map(|evidence| &evidence.failures).map(|test| test.name.clone()).collect()
    }

    /// Whether the failing tests are the whole story. After a crash or a timeout they never are.
    fn is_explained(&self) -> bool {
        let complete = |evidence: &Evidence| evidence.gaps.is_empty() && !evidence.failures.is_empty();
        matches!(self.exit, Exit::Code(1..126))
            && self.modified.is_empty()
            && self.evidence.as_ref().is_some_and(complete)
    }
}

impl<'a> Lane<'a> {
    pub fn new(check: &'a PlannedCheck, repo: &Repo, commit: &str) -> Result<Self> {
        let mut tolerated = check.known.clone();
        if let Some(path) = &check.definition.baseline {
            let bytes = repo.read_file(commit, path.trim_start_matches("./"))?.unwrap_or_default();
            let text = String::from_utf8_lossy(&bytes);
            let names = text.trim_start_matches('\u{feff}').lines().map(str::trim);
            tolerated.extend(names.filter(|name| !name.is_empty() && !name.starts_with('#')).map(String::from));
        }
        Ok(Self { check, result: check.result(CheckOutcome::Skipped), runs: 0, tolerated, failed: None })
    }

    pub fn record(&mut self, run: Run) {
        self.runs += 1;
        let tests = run.failing_tests();
        let passed = run.exit.succeeded() && run.modified.is_empty();
        self.result = match &self.failed {
            None if passed => self.check.result(CheckOutcome::Passed),
            Some(failed) if passed => {
                CheckResult { tests: failed.failing_tests(), ..self.check.result(CheckOutcome::Flaky) }
            }
            earlier if run.is_explained() && tests.is_subset(&self.tolerated) => {
                let flaky = earlier.iter().flat_map(|earlier| &earlier.failing_tests() - &self.tolerated).collect();
                CheckResult { tests, flaky, ..self.check.result(CheckOutcome::Known) }
            }
            _ => {
                let cause = if !run.modified.is_empty() {
                    format!("changed tracked files: {}", list(run.modified.iter().map(|path| path.display())))
                } else if run.did_not_start() {
                    format!(
                        "cannot start: {}",
                        crate::text::one_line(run.output.lines().last().unwrap_or(&run.exit.to_string()))
                    )
                } else {
                    run.exit.to_string().replace("exited", "failed")
                };
                // A task's own check is expected to fail without the task, so the tip has nothing to say.
                let blame = match (&self.check.owner, self.is_misconfigured(&run)) {
                    (None, _) => Blame::Undecided,
                    (Some(_), true) => Blame::Settings,
                    (Some(_), false) => Blame::Change,
                };
                let result = self.failure(&run, cause, blame);
                self.failed = Some(run);
                result
            }
        };
    }

    pub fn deserves_rerun(&self) -> bool {
        let could_differ = |run: &Run| run.modified.is_empty() && !run.did_not_start();
        self.result.failed()
            && self.runs <= self.check.definition.retries.into()
            && self.failed.as_ref().is_some_and(could_differ)
    }

    /// A script in the repository may be one that a task is to write.
    fn is_misconfigured(&self, run: &Run) -> bool {
        let program = self.check.definition.run.split_whitespace().next().unwrap_or_default();
        run.did_not_start() && (program.starts_with('/') || !program.contains('/'))
    }

    /// On the base, what fails becomes what is known to fail.
    pub fn adopt_failures(&mut self) {
        let Some(run) = self.failed.as_ref().filter(|_| self.result.failed()) else { return };
        if run.is_explained() {
            self.result = CheckResult { tests: run.failing_tests(), ..self.check.result(CheckOutcome::Known) };
        } else if self.is_misconfigured(run) {
            self.result.failure.iter_mut().for_each(|failure| failure.blame = Blame::Settings);
        }
    }

    /// A flaky test in a file that the change touched is the change's to mend.
    pub fn own_up_to_flakiness(&mut self, changes: &[(String, FileChange)]) {
        let Some(run) = self.failed.as_ref().filter(|_| self.result.is_flaky()) else { return };
        let mut tests = run.evidence.iter().flat_map(|evidence| &evidence.failures);
        if tests.any(|test| !self.tolerated.contains(&test.name) && changes.iter().any(|(path, _)| test.lives_in(path)))
        {
            self.result = self.failure(run, "is flaky in a file that this task changed".into(), Blame::Change);
        }
    }

    fn failure(&self, run: &Run, cause: String, blame: Blame) -> CheckResult {
        let excerpt = excerpt(&run.output, run.evidence.as_ref(), &self.tolerated);
        let failure = Failure {
            command: self.check.definition.run.clone(),
            cause,
            excerpt,
            log: run.log.display().to_string(),
            blame,
        };
        let tests = run.failing_tests().difference(&self.tolerated).cloned().collect();
        CheckResult { tests, failure: Some(failure), ..self.check.result(CheckOutcome::Failed) }
    }
}
