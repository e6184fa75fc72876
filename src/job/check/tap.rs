//! Reads the Test Anything Protocol. A subtest is named `parent > child`, so that a suite with one known failure does
//! not hide a new one.

use super::evidence::{Evidence, Status, Test, TestFailure};

const MAX_INDENT: usize = 200;

/// Adds the tests that the report holds. Fails, with the reason, if it may not tell of every failure.
pub fn read(text: &str, evidence: &mut Evidence) -> Result<(), String> {
    let mut planned = None;
    let mut points = 0;
    let mut whole = Ok(());
    // Subtests come before their parent. Each test is held with the depth of the last point that claimed it.
    let mut found: Vec<(usize, Test)> = Vec::new();
    let mut lines = text.lines().peekable();
    while let Some(line) = lines.next() {
        let depth = line.len() - line.trim_start().len();
        let line = line.trim();
        if line.starts_with("Bail out!") || depth > MAX_INDENT {
            whole = Err(format!("it was cut short at: {line}"));
        } else if let (0, Some(count)) = (depth, line.strip_prefix("1..")) {
            planned = count.split_whitespace().next().and_then(|count| count.parse::<usize>().ok());
        } else if let Some(point) = Point::parse(line) {
            points += usize::from(depth == 0);
            let name = if point.name.is_empty() { format!("test {points}") } else { point.name.clone() };
            for (claimed_at, child) in found.iter_mut().rev().take_while(|(claimed_at, _)| *claimed_at > depth) {
                *claimed_at = depth;
                child.id = format!("{name} > {}", child.id);
                child.name = child.name.is_some().then(|| child.id.clone());
            }
            let mut details = Vec::new();
            if let Some(opening) = lines.next_if(|line| line.trim() == "---") {
                let closing = opening.trim_end().replace("---", "...");
                details.extend(lines.by_ref().take_while(|line| line.trim_end() != closing).map(str::trim));
            }
            let mut test = point.into_test(name, &details);
            // Node reports a file that could not be loaded, or whose process died, as one failed test.
            if test.failure().is_some() && details.iter().any(|line| line.starts_with("exitCode:")) {
                whole = Err(format!("{} crashed", test.name.take().unwrap_or_default()));
            }
            found.push((depth, test));
        }
    }
    evidence.tests.extend(found.into_iter().map(|(_, test)| test));
    match planned {
        Some(planned) if planned == points && points > 0 => whole,
        Some(planned) => Err(format!("it plans {planned} tests and has {points}")),
        None => Err("it has no `1..N` line".into()),
    }
}

/// One `ok` or `not ok` line.
struct Point {
    name: String,
    is_ok: bool,
    /// A `SKIP` or `TODO` directive says that the result does not count.
    is_excused: bool,
}

impl Point {
    fn parse(line: &str) -> Option<Self> {
        let is_ok = !line.starts_with("not ");
        let rest = line.trim_start_matches("not ").strip_prefix("ok")?;
        if !rest.is_empty() && !rest.starts_with(' ') {
            return None;
        }
        let rest = rest.trim_start().trim_start_matches(|c: char| c.is_ascii_digit()).trim_start();
        let rest = rest.strip_prefix("- ").unwrap_or(rest);
        let directive = rest.match_indices('#').map(|(at, _)| at).find(|&at| !rest[..at].ends_with('\\'));
        let (name, directive) = rest.split_at(directive.unwrap_or(rest.len()));
        let directive = directive.trim_start_matches(['#', ' ']).to_lowercase();
        let is_excused = directive.starts_with("skip") || directive.starts_with("todo");
        Some(Self { name: name.trim().replace("\\#", "#"), is_ok, is_excused })
    }

    fn into_test(self, name: String, details: &[&str]) -> Test {
        let detail =
            |key: &str| details.iter().find_map(|line| Some(line.strip_prefix(key)?.trim_matches([' ', '\''])));
        let status = if self.is_excused {
            Status::Skipped
        } else if self.is_ok {
            Status::Passed
        } else {
            let kind = detail("failureType:").unwrap_or_default().into();
            Status::Failed(TestFailure { kind, message: details.join("\n") })
        };
        // Node writes `location: '/path/file.js:3:1'`.
        let file = detail("location:").and_then(|location| location.rsplitn(3, ':').last()).map(String::from);
        Test { id: name.clone(), name: Some(name), file, status }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn names(text: &str) -> (Vec<String>, Result<(), String>) {
        let mut evidence = Evidence::default();
        let whole = read(text, &mut evidence);
        (evidence.failures().filter_map(|test| test.name.clone()).collect(), whole)
    }

    #[test]
    fn subtests_directives_and_details_are_told_apart() {
        let text = "not ok 1 - a\n  ---\n  error: |-\n    not ok 9 - quoted\n  ...\n    not ok 1 - inner\n    1..1\n\
                    not ok 2 - suite \\# 2\nnot ok 3 - later # todo\nokay then\nnot ok\n1..4\n";
        assert_eq!(names(text), (["a", "suite # 2 > inner", "suite # 2", "test 4"].map(String::from).into(), Ok(())));
    }

    #[test]
    fn a_report_that_stops_early_is_incomplete() {
        for text in ["", "not ok 1 - a\n", "1..2\nnot ok 1 - a\n", "1..1\nnot ok 1 - a\nBail out! no database\n"] {
            assert!(names(text).1.is_err(), "{text}");
        }
    }
}
