//! Finds the test reports that one run of a check wrote.

use std::collections::{BTreeMap, HashMap};
use std::path::{Path, PathBuf};
use std::time::SystemTime;

use super::{junit, tap};
use crate::secrets::Secrets;

const MAX_REPORT_BYTES: u64 = 32 << 20;

#[derive(Debug, Default)]
pub struct Evidence {
    pub failures: Vec<FailedTest>,
    /// Why the reports may not tell the whole story.
    pub gaps: Vec<String>,
}

#[derive(Debug)]
pub struct FailedTest {
    pub name: String,
    pub file: Option<String>,
    pub message: String,
}

impl FailedTest {
    /// Where a report names no file, pytest's `tests.test_x.case` and Rust's `module::case` hint at one.
    pub fn lives_in(&self, path: &str) -> bool {
        if let Some(file) = &self.file {
            return Path::new(file).ends_with(path);
        }
        let module = Path::new(path).with_extension("");
        let is_named = |stem: &std::ffi::OsStr| self.name.split(['.', ':']).rev().skip(1).any(|part| stem == part);
        module.file_name().is_some_and(is_named)
    }
}

/// The reports that were there before, which a warm worktree may hold from another candidate.
pub struct Reports {
    path: PathBuf,
    before: BTreeMap<PathBuf, SystemTime>,
}

impl Reports {
    pub fn before_run(path: PathBuf) -> Self {
        Self { before: list(&path), path }
    }

    pub fn after_run(self, secrets: &Secrets) -> Evidence {
        let mut evidence = Evidence::default();
        let written: Vec<_> =
            list(&self.path).into_iter().filter(|(path, time)| self.before.get(path) != Some(time)).collect();
        if written.is_empty() {
            evidence.gaps.push("the check wrote none".into());
        }
        for (path, _) in written {
            if let Err(gap) = read(&path, &mut evidence.failures) {
                evidence.gaps.push(format!("{}: {gap}", path.file_name().unwrap_or_default().display()));
            }
        }
        // A new failure must not hide behind a known one of the same name.
        let mut seen: HashMap<String, usize> = HashMap::new();
        for test in &mut evidence.failures {
            (test.name, test.message) = (secrets.mask(&test.name), secrets.mask(&test.message));
            let count = *seen.entry(test.name.clone()).and_modify(|count| *count += 1).or_insert(1);
            if count > 1 {
                test.name += &format!(" ({count})");
            }
        }
        evidence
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

fn read(path: &Path, failures: &mut Vec<FailedTest>) -> Result<(), String> {
    if std::fs::metadata(path).is_ok_and(|found| found.len() > MAX_REPORT_BYTES) {
        return Err(format!("it is larger than {} MiB", MAX_REPORT_BYTES >> 20));
    }
    let text = crate::text::read(path).map_err(|error| error.to_string())?;
    let reader = if path.extension().is_some_and(|extension| extension == "xml") { junit::read } else { tap::read };
    reader(text.trim_start_matches('\u{feff}'), failures)
}
