//! Tells a script that runs the tests from a program that they test, since a check runs both.

use std::sync::LazyLock;

use regex::Regex;

use super::test_files::is_test_path;
use crate::text::regex;

static SOURCE_FOLDER: LazyLock<Regex> = LazyLock::new(|| regex(r"(^|/)(src|lib|app|cmd)/"));
static CI_FOLDER: LazyLock<Regex> = LazyLock::new(|| regex(r"(^|/)(\.?ci|\.github|hack)/"));
static CHECKING_NAME: LazyLock<Regex> = LazyLock::new(|| {
    regex(r"(?i)(^|[^a-z])((run|unit|type)?(tests?|checks?)|lint|specs?|verify|smoke|e2e|ci|t)($|[^a-z])")
});
static BUILDING_NAME: LazyLock<Regex> =
    LazyLock::new(|| regex(r"(?i)^(all$|(build|bundle|clean|compile|configure|deps|gen|generate|install)($|[^a-z]))"));
/// The usual places and names of a product's entry points.
static ENTRY_POINT: LazyLock<Regex> =
    LazyLock::new(|| regex(r"(^|/)(bin/|exe/|(app|cli|index|main|__main__|server)(\.\w+)?$)"));
static TEST_RUNNER: LazyLock<Regex> = LazyLock::new(|| {
    let programs = "bats|ctest|jest|mocha|nextest|phpunit|pytest|rspec|unittest|vitest";
    regex(&format!(r"\b({programs}|(bun|cargo|go|just|make|npm|pnpm|yarn) (run )?test|node --test)\b"))
});
static TEST_FOLDER: LazyLock<Regex> = LazyLock::new(|| regex(r"\b(tests?|specs?)/"));

/// How a check comes to run a file.
#[derive(Clone, Copy, PartialEq)]
pub enum Call {
    /// The check's command, a package script or a recipe runs it, and takes its exit status as the verdict.
    ForVerdict,
    /// Another script runs it, or another command reads its output.
    AsSubject,
}

/// Whether a file that a check runs is part of the tests or of how they run, and not part of the product.
pub fn belongs_to_the_check(path: &str, text: &str, call: Call) -> bool {
    if is_test_path(path) {
        return true;
    }
    if SOURCE_FOLDER.is_match(path) {
        return false;
    }
    let name = path.rsplit('/').next().unwrap_or(path);
    if CI_FOLDER.is_match(path) || is_named_for_checking(name) {
        return true;
    }
    if starts_a_test_runner(text) || TEST_FOLDER.is_match(text) {
        return true;
    }
    call == Call::ForVerdict && !ENTRY_POINT.is_match(path) && !is_named_for_building(name)
}

pub fn is_named_for_checking(name: &str) -> bool {
    CHECKING_NAME.is_match(name)
}

pub fn is_named_for_building(name: &str) -> bool {
    BUILDING_NAME.is_match(name)
}

pub fn starts_a_test_runner(text: &str) -> bool {
    TEST_RUNNER.is_match(text)
}

#[cfg(test)]
mod tests {
    use super::super::steps::expand;

    #[test]
    fn a_runner_is_told_from_the_program_that_it_runs() {
        let read = |path: &str| {
            let text = match path {
                "go.sh" => "python price.py 3\nsh helper.sh\n",
                "helper.sh" => "pytest\n",
                _ => "true\n",
            };
            Some(text.to_owned())
        };
        for (command, runners) in [
            ("perl src/check.pl", ""),
            ("node cli.js", ""),
            ("./bin/tool --version", ""),
            ("./price | grep 10", ""),
            ("sh build.sh && bin/test", "bin/test"),
            ("./everything | tee log", "everything"),
            ("sh go.sh", "go.sh helper.sh"),
        ] {
            assert_eq!(Vec::from_iter(expand(command, &read).scripts).join(" "), runners, "{command}");
        }
    }
}
