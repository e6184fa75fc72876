//! Collects the test reports of one run of a check.

use std::collections::{BTreeMap, HashMap};
use std::io;
use std::path::{Path, PathBuf};
use std::time::SystemTime;

use super::evidence::{Evidence, Status, gap_in_command};
use super::steps::{Steps, words};
use super::{junit, output, tap};
use crate::process::Process;
use crate::secrets::Secrets;

const MAX_REPORT_BYTES: u64 = 32 << 20;

pub struct Reports {
    path: PathBuf,
    /// The reports that were there before the run, as in a cache that another tree wrote to.
    earlier: BTreeMap<PathBuf, SystemTime>,
    gap_in_command: Option<String>,
    second_reporter: Option<SecondReporter>,
}

/// Node's TAP reporter, run beside its JUnit reporter to show the failures that the latter omits.
struct SecondReporter {
    report: tempfile::NamedTempFile,
    node_options: String,
}

impl Reports {
    /// `location` is the check's `reports` setting.
    pub fn before_run(worktree: &Path, location: &str, steps: &Steps) -> io::Result<Self> {
        let path = worktree.join(location);
        Ok(Self {
            earlier: list(&path),
            path,
            gap_in_command: gap_in_command(steps, location),
            second_reporter: SecondReporter::for_steps(steps)?,
        })
    }

    /// Has the runners report all that they can.
    pub fn request_from(&self, process: Process) -> Process {
        // Left alone, jest-junit says nothing of a test file that could not be loaded.
        let process = process.env("JEST_JUNIT_REPORT_TEST_SUITE_ERRORS", "true");
        match &self.second_reporter {
            Some(reporter) => process.env("NODE_OPTIONS", &reporter.node_options),
            None => process,
        }
    }

    /// Returns the file that [`Self::request_from`] has a runner write, if there is one.
    pub fn file_outside_worktree(&self) -> Option<PathBuf> {
        self.second_reporter.as_ref().map(|reporter| reporter.report.path().into())
    }

    pub fn after_run(self, printed: &str, secrets: &Secrets) -> Evidence {
        let mut evidence = Evidence::default();
        let mut written = list(&self.path);
        let found = written.len();
        written.retain(|path, time| self.earlier.get(path) != Some(time));
        evidence.omits_cached_reports = written.len() < found;
        if written.is_empty() {
            evidence.gaps.push("the check wrote none".into());
        }
        for path in written.keys() {
            if let Err(gap) = self.read(path, &mut evidence) {
                evidence.gaps.push(format!("{}: {gap}", path.file_name().unwrap_or_default().display()));
            }
        }
        if let Some(reporter) = &self.second_reporter {
            let mut seen = Evidence::default();
            let whole = read_text(reporter.report.path()).and_then(|text| tap::read(&text, &mut seen));
            evidence.gaps.extend(whole.err());
            for mut test in seen.tests {
                test.name = None;
                evidence.tests.push(test);
            }
        }
        evidence.gaps.extend(self.gap_in_command);
        evidence.gaps.extend(output::unreported_failure(printed).map(|sign| format!("the runner says \"{sign}\"")));
        mask(&mut evidence, secrets);
        number_namesakes(&mut evidence);
        evidence
    }

    fn read(&self, path: &Path, evidence: &mut Evidence) -> Result<(), String> {
        let text = read_text(path)?;
        if path.extension().is_some_and(|extension| extension == "tap") {
            return tap::read(&text, evidence);
        }
        junit::read(&text, evidence)?;
        if self.second_reporter.is_none() && junit::omits_suite_failures(&text) {
            return Err("Node's JUnit reporter omits the failures of suites; use its TAP reporter".into());
        }
        Ok(())
    }
}

impl SecondReporter {
    fn for_steps(steps: &Steps) -> io::Result<Option<Self>> {
        let uses_junit = |command: &&String| words(command).join("=").contains("--test-reporter=junit");
        let Some(command) = steps.commands.iter().find(uses_junit) else { return Ok(None) };
        let report = tempfile::Builder::new().prefix("laneway-").tempfile()?;
        let mut node_options = std::env::var("NODE_OPTIONS").unwrap_or_default();
        node_options += &format!(" --test-reporter=tap --test-reporter-destination=\"{}\"", report.path().display());
        // With two reporters, Node wants a destination for each.
        if !command.contains("--test-reporter-destination") {
            node_options += " --test-reporter-destination=stdout";
        }
        Ok(Some(Self { report, node_options }))
    }
}

fn list(path: &Path) -> BTreeMap<PathBuf, SystemTime> {
    let is_report = |entry: &walkdir::DirEntry| {
        entry.file_type().is_file()
            && entry.path().extension().is_some_and(|extension| extension == "xml" || extension == "tap")
    };
    let reports = walkdir::WalkDir::new(path).into_iter().flatten().filter(is_report);
    reports.filter_map(|entry| Some((entry.path().into(), entry.metadata().ok()?.modified().ok()?))).collect()
}

fn read_text(path: &Path) -> Result<String, String> {
    if std::fs::metadata(path).is_ok_and(|found| found.len() > MAX_REPORT_BYTES) {
        return Err(format!("it is larger than {} MiB", MAX_REPORT_BYTES >> 20));
    }
    let text = crate::text::read(path).map_err(|error| error.to_string())?;
    Ok(text.trim_start_matches('\u{feff}').into())
}

fn mask(evidence: &mut Evidence, secrets: &Secrets) {
    for test in &mut evidence.tests {
        test.id = secrets.mask(&test.id);
        test.name = test.name.as_ref().map(|name| secrets.mask(name));
        if let Status::Failed(failure) = &mut test.status {
            failure.message = secrets.mask(&failure.message);
        }
    }
    for gap in &mut evidence.gaps {
        *gap = secrets.mask(gap);
    }
}

/// A new failure must not hide behind a known one of the same name.
fn number_namesakes(evidence: &mut Evidence) {
    let number = |text: &mut String, seen: &mut HashMap<String, usize>| {
        let count = *seen.entry(text.clone()).and_modify(|count| *count += 1).or_insert(1);
        if count > 1 {
            *text += &format!(" ({count})");
        }
    };
    let mut ids = HashMap::new();
    let mut failing_names = HashMap::new();
    for test in &mut evidence.tests {
        number(&mut test.id, &mut ids);
        if let (Some(name), Status::Failed(_)) = (&mut test.name, &test.status) {
            number(name, &mut failing_names);
        }
    }
}
