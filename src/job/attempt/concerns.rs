//! Signs that work is less finished than green checks suggest. They are guesses, so they inform and never reject.

use std::path::Path;

use super::scope::tested_stem;
use crate::git::{Binaries, FileChange, GitError, Repo};
use crate::job::Work;
use crate::text::{count, list};

const MAX_DIFF_BYTES: usize = 2 << 20;
const PROMISES: [&str; 9] = [
    "i will ",
    "i'll ",
    "follow-up",
    "follow up",
    "left for later",
    "not yet implemented",
    "still needs",
    "remains to be",
    "in a later ",
];
const TEST_OPENINGS: [&str; 8] =
    ["#[test]", "#[tokio::test", "def test_", "async def test_", "func Test", "it(", "test(", "@Test"];
const SKIPS: [&str; 10] = [
    "#[ignore",
    "mark.skip",
    "mark.xfail",
    "unittest.skip",
    "pytest.skip(",
    "it.skip(",
    "test.skip(",
    "describe.skip(",
    "t.Skip(",
    "@Disabled",
];

pub fn find(
    repo: &Repo,
    work: &Work,
    changes: &[(String, FileChange)],
    message: &str,
    checks: &[String],
) -> Result<Vec<String>, GitError> {
    let mut concerns = Vec::new();
    let promises = |sentence: &&str| {
        let sentence = sentence.to_lowercase().replace('’', "'");
        PROMISES.iter().any(|phrase| sentence.contains(phrase))
    };
    if let Some(sentence) = message.split_inclusive(['.', '\n']).find(promises) {
        concerns.push(format!("its last message promises later work: \"{}\"", sentence.trim()));
    }

    let edited = || changes.iter().filter(|(_, change)| *change != FileChange::Added);
    let is_removed_test = |(path, change): &&(String, FileChange)| {
        *change == FileChange::Deleted && tested_stem(Path::new(path)).is_some()
    };
    let removed: Vec<&String> = edited().filter(is_removed_test).map(|(path, _)| path).collect();
    if !removed.is_empty() {
        concerns.push(format!("it removes test files: {}", list(removed)));
    }

    let patch = repo.patch(&work.base, &work.commit, Binaries::Named, MAX_DIFF_BYTES)?.text();
    let lines = |sign: char| patch.lines().filter_map(move |line| Some(line.strip_prefix(sign)?.trim_start()));
    let net = |more: char, fewer: char, counts: &dyn Fn(&&str) -> bool| {
        lines(more).filter(counts).count().saturating_sub(lines(fewer).filter(counts).count())
    };
    match net('-', '+', &|line| TEST_OPENINGS.iter().any(|opening| line.starts_with(opening))) {
        0 => {}
        lost => concerns.push(format!("it removes {}", count(lost, "test"))),
    }
    match net('+', '-', &|line| SKIPS.iter().any(|skip| line.contains(skip))) {
        0 => {}
        skipped => concerns.push(format!("it skips {}", count(skipped, "test"))),
    }

    let words: Vec<&str> =
        checks.iter().flat_map(|check| check.split_whitespace()).map(|word| word.trim_start_matches("./")).collect();
    let is_script = |path: &&String| match path.to_lowercase().as_str() {
        "makefile" => words.contains(&"make"),
        "justfile" => words.contains(&"just"),
        "package.json" => lines('-').any(|line| line.contains("\"test\":")),
        _ => words.contains(&path.as_str()),
    };
    let scripts: Vec<&String> = edited().map(|(path, _)| path).filter(is_script).collect();
    if !scripts.is_empty() {
        concerns.push(format!("it edits the test script: {}", list(scripts)));
    }
    Ok(concerns)
}
