//! What test runners print, for the facts that their reports leave out.

use std::collections::BTreeSet;
use std::sync::LazyLock;

use regex::Regex;

use crate::text::{printable, regex};

const MAX_NAMES: usize = 200;

/// A line that names a failed test. The first group that matches is the test's own name, without its suite.
static FAILED_TEST: LazyLock<Regex> = LazyLock::new(|| {
    let forms = [
        r"(?:FAIL|ERROR): (\w+) \(",                           // unittest
        r"(?:FAILED|ERROR) \S+::([\w.]+)",                     // pytest
        r#"File ".*", line \S+ in (\S+)\r?\nFailed example:"#, // doctest
        r"test (\S+ -.*?) \(line \d+\).* FAILED",              // rustdoc
        r"--- FAIL: (\w+)",                                    // Go
        r"test (?:\S+::)?(\w+) \.\.\. FAILED",                 // cargo test
        r"FAIL \[[ \d.]+s\].*[ :](\w+)$",                      // cargo nextest
        r"FAIL .* > (.+)$",                                    // Vitest
        r"● (?:.* › )?(.+)$",                                  // Jest
        r"✖ (.+?) \([\d.]+ms\)$",                              // Node
        r"not ok \d+ (?:- )?([^#\n]*[^#\s])",                  // TAP
    ];
    regex(&format!(r"(?m)^[ \t]*(?:{})", forms.join("|")))
});

/// A sign that a runner stopped early, or failed for a reason that is no test's.
static UNREPORTED_FAILURE: LazyLock<Regex> = LazyLock::new(|| {
    let signs = [
        r"stopping after \d+ failures?",       // pytest
        r"tests? (?:was|were) not run due to", // cargo nextest
        r"Test Suites:.* \d+ of \d+ total",    // Jest
        r"Test suite failed to run",           // Jest
        r"Vitest caught \d+ unhandled error",  // Vitest
        r"ERR_PNPM_RECURSIVE_RUN_FIRST_FAIL",  // pnpm
        r"\[(?:build|setup) failed\]",         // Go
        r"^\s*panic: ",                        // Go
        r"^\[INFO\] .* SKIPPED$",              // Maven
    ];
    regex(&format!("(?m){}", signs.join("|")))
});

static MISSED_COVERAGE: LazyLock<Regex> = LazyLock::new(|| {
    let signs = [
        r"Required test coverage of .* not reached", // pytest-cov
        r"coverage threshold .* not met",            // Jest
        r"does not meet .*threshold",                // Vitest, nyc
    ];
    regex(&signs.join("|"))
});

pub fn failed_tests(output: &str) -> BTreeSet<String> {
    let output = printable(output);
    let name = |found: regex::Captures| Some(found.iter().skip(1).flatten().next()?.as_str().trim().to_owned());
    FAILED_TEST.captures_iter(&output).filter_map(name).take(MAX_NAMES).collect()
}

/// The words by which the runner says that its report does not tell of every failure, if it says so.
pub fn unreported_failure(output: &str) -> Option<String> {
    let output = printable(output);
    let sign = UNREPORTED_FAILURE.find(&output).or_else(|| MISSED_COVERAGE.find(&output))?;
    Some(sign.as_str().trim().into())
}

pub fn tells_of_missed_coverage(text: &str) -> bool {
    MISSED_COVERAGE.is_match(text)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_runners_failed_tests_are_named() {
        for (line, name) in [
            ("FAIL: test_total (test_shop.T.test_total)", "test_total"),
            ("FAILED tests/test_a.py::TestA::test_b[1-2] - assert 1 == 2", "test_b"),
            ("FAILED shop.py::shop.price", "shop.price"),
            ("File \"README.rst\", line 3, in README.rst\nFailed example:", "README.rst"),
            ("test src/lib.rs - price (line 1) ... FAILED", "src/lib.rs - price"),
            ("    --- FAIL: TestAdd/negative (0.00s)", "TestAdd"),
            ("test tests::adds ... FAILED", "adds"),
            ("        FAIL [   0.004s] kit tests::adds", "adds"),
            (" FAIL  src/a.test.ts > sum > adds two numbers", "adds two numbers"),
            ("  \x1b[1m● sum › adds two numbers\x1b[0m", "adds two numbers"),
            ("✖ adds two numbers (1.2ms)", "adds two numbers"),
            ("not ok 2 - adds two numbers", "adds two numbers"),
        ] {
            assert_eq!(Vec::from_iter(failed_tests(&format!("ok\n{line}\ndone"))), [name]);
        }
    }

    #[test]
    fn a_runner_that_stopped_early_is_told_from_one_that_finished() {
        assert!(unreported_failure("!!!!! stopping after 1 failures !!!!!").is_some());
        assert!(unreported_failure("Test Suites: 1 failed, 1 of 3 total").is_some());
        assert_eq!(unreported_failure("Test Suites: 1 failed, 2 passed, 3 total"), None);
    }
}
