//! What the reports of one run of a check say, and when that is enough to tolerate a failure.

use std::collections::{BTreeSet, HashMap, HashSet};
use std::path::Path;
use std::sync::LazyLock;

use regex::Regex;

use super::renames::Renames;
use super::steps::{Steps, words};
use crate::text::regex;

/// Commands that only move files or output about, and so judge nothing.
const PLUMBING: [&str; 26] = [
    ":",
    "go-junit-report",
    "}",
    ")",
    "cat",
    "cd",
    "cp",
    "done",
    "echo",
    "esac",
    "exit",
    "export",
    "fi",
    "kill",
    "ls",
    "mkdir",
    "mv",
    "popd",
    "printf",
    "pushd",
    "return",
    "rm",
    "set",
    "tail",
    "tee",
    "true",
];

static TEST_RUNNER: LazyLock<Regex> = LazyLock::new(|| {
    regex(r"\b(ava|bats|ctest|gotestsum|jest|junit|mocha|nextest|phpunit|prove|pytest|rspec|tap|vitest)\b|--test\b")
});
static STOPS_EARLY: LazyLock<Regex> = LazyLock::new(|| {
    regex(r"\s(--exitfirst|--maxfail[= ][1-9]|--bail\b|--?fail-?fast|--stop-on-\w+)|pytest\b.*\s-[qsv]*x[qsv]*\b")
});

#[derive(Debug, Default)]
pub struct Evidence {
    pub tests: Vec<Test>,
    /// Why the reports may not tell of everything that failed.
    pub gaps: Vec<String>,
    /// Whether a report of an earlier run was left as it was, as by a build tool that found its tests up to date.
    pub omits_cached_reports: bool,
}

#[derive(Debug)]
pub struct Test {
    /// Tells the test from every other in the run, by its suites and its file.
    pub id: String,
    /// The name that people see, and that a baseline lists. A test that only a second reporter saw has none.
    pub name: Option<String>,
    pub file: Option<String>,
    pub status: Status,
}

#[derive(Debug, PartialEq)]
pub enum Status {
    Passed,
    Skipped,
    Failed(TestFailure),
}

#[derive(Debug, PartialEq)]
pub struct TestFailure {
    /// The runner's word for how it failed, which tells a suite whose hook failed from one whose test did.
    pub kind: String,
    pub message: String,
}

/// How a tree's tests differ from those of the tip that it was built on.
#[derive(Debug, Default)]
pub struct Regressions {
    /// Tests that fail, and do not fail in that way on the tip.
    pub failing: BTreeSet<String>,
    /// Tests that pass on the tip, and are gone or skipped.
    pub missing: BTreeSet<String>,
}

impl Test {
    pub fn failure(&self) -> Option<&TestFailure> {
        if let Status::Failed(failure) = &self.status { Some(failure) } else { None }
    }

    /// Where a report names no file, pytest's `tests.test_x.case` and Rust's `module::case` hint at one.
    pub fn lives_in(&self, path: &str) -> bool {
        if let Some(file) = &self.file {
            return Path::new(file).ends_with(path);
        }
        let Some(stem) = Path::new(path).file_stem() else { return false };
        self.name.iter().flat_map(|name| name.split(['.', ':']).rev().skip(1)).any(|part| stem == part)
    }

    fn label(&self) -> String {
        self.name.clone().unwrap_or_else(|| self.id.clone())
    }
}

impl Evidence {
    pub fn failures(&self) -> impl Iterator<Item = &Test> {
        self.tests.iter().filter(|test| test.failure().is_some())
    }

    pub fn failing_names(&self) -> BTreeSet<String> {
        self.failures().filter_map(|test| test.name.clone()).collect()
    }

    pub fn passes(&self, name: &str) -> bool {
        self.tests.iter().any(|test| test.status == Status::Passed && test.name.as_deref() == Some(name))
    }

    /// The cases of a parametrized test, whose names end with their values, as in `test_price[10]`.
    pub fn cases_of(&self, function: &str) -> Vec<&Test> {
        self.tests.iter().filter(|test| test.name.as_deref().and_then(function_of) == Some(function)).collect()
    }

    /// Tests in `baseline` may fail or go whatever the tip did.
    pub fn regressions_from(&self, tip: &Evidence, baseline: &BTreeSet<String>, renames: &Renames) -> Regressions {
        let counts = |test: &&Test| test.name.as_ref().is_none_or(|name| !baseline.contains(name));
        let ids_now: HashSet<&String> = self.tests.iter().map(|test| &test.id).collect();
        // The key is the id that the tip's test has in this tree.
        let mut on_tip: HashMap<String, &Test> = tip.tests.iter().map(|test| (test.id.clone(), test)).collect();
        for test in tip.tests.iter().filter(|test| !ids_now.contains(&test.id)) {
            let is_new = |id: &String| ids_now.contains(id) && !on_tip.contains_key(id);
            let new_id = renames.of(&test.id).into_iter().find(is_new);
            if let Some(id) = new_id {
                on_tip.remove(&test.id);
                on_tip.insert(id, test);
            }
        }
        let fails_alike = |test: &Test| {
            let before = on_tip.get(&test.id).and_then(|before| before.failure());
            before.map(|failure| &failure.kind) == test.failure().map(|failure| &failure.kind)
        };
        let ran: HashSet<&String> =
            self.tests.iter().filter(|test| test.status != Status::Skipped).map(|test| &test.id).collect();
        let not_run = on_tip.iter().filter(|(id, _)| !ran.contains(*id)).map(|(_, test)| *test);
        let missing = not_run.filter(|test| test.status == Status::Passed && test.name.is_some());
        Regressions {
            failing: self.failures().filter(counts).filter(|test| !fails_alike(test)).map(Test::label).collect(),
            missing: missing.filter(counts).map(Test::label).collect(),
        }
    }
}

/// The name of a parametrized test without the values of one case.
pub fn function_of(case: &str) -> Option<&str> {
    case.split_once('[').map(|(function, _)| function)
}

/// Why a failing test could keep this command from showing another failure, if it could.
pub fn gap_in_command(steps: &Steps, reports: &str) -> Option<String> {
    let commands = &steps.commands;
    if let Some(command) = commands.iter().find(|command| judges(command) && STOPS_EARLY.is_match(command)) {
        return Some(format!("`{command}` stops at a failure, so the tests after it do not run"));
    }
    let runs_tests =
        |command: &String| judges(command) && TEST_RUNNER.is_match(command) && !command.contains(" install");
    let writer = || commands.iter().position(|command| writes_to(reports, command));
    let hidden = match commands.iter().position(runs_tests).or_else(writer) {
        Some(tests) => commands[tests + 1..].iter().find(|command| judges(command)),
        // No step shows itself to run the tests, so the first may.
        None => {
            [&steps.written, commands].into_iter().find_map(|list| list.iter().filter(|command| judges(command)).nth(1))
        }
    };
    hidden.map(|command| format!("a failing test hides how `{command}` ends; give that a check of its own"))
}

fn judges(command: &str) -> bool {
    words(command).first().is_some_and(|program| !PLUMBING.contains(&program.as_str()))
}

fn writes_to(reports: &str, command: &str) -> bool {
    let words = words(command);
    let Some((program, arguments)) = words.split_first() else { return false };
    let is_report = |path: &str| {
        Path::new(path.trim_start_matches('>').trim_start_matches("./")).starts_with(reports.trim_start_matches("./"))
    };
    !["mkdir", "rm"].contains(&program.as_str()) && arguments.iter().flat_map(|word| word.split('=')).any(is_report)
}

#[cfg(test)]
mod tests {
    use super::super::steps::expand;
    use super::*;

    #[test]
    fn only_a_command_that_ends_with_its_tests_can_have_known_failures() {
        let read = |path: &str| match path {
            "package.json" => Some(r#"{"scripts": {"test": "jest && eslint ."}}"#.to_owned()),
            "tests.sh" => Some("mkdir -p r; echo 'not ok 1' > $report; exit 1".to_owned()),
            _ => None,
        };
        for (command, is_whole) in [
            ("pytest --junitxml=r/t.xml", true),
            ("mkdir -p r; node --test > r/t.tap", true),
            ("pip install pytest && tsc && vitest run; status=$?; cp junit.xml r; exit $status", true),
            ("make-data && ./suite > r/t.tap", true),
            ("pytest --junitxml=r/t.xml && ruff check .", false),
            ("pytest --junitxml=r/t.xml; ruff check .", false),
            ("pytest -x --junitxml=r/t.xml", false),
            ("cargo nextest run --no-fail-fast", true),
            ("suite && lint", false),
            ("npm test", false),
            ("sh tests.sh && grep -q clean code", false),
        ] {
            assert_eq!(gap_in_command(&expand(command, &read), "r").is_none(), is_whole, "{command}");
        }
    }
}
