//! Reads the Test Anything Protocol. A subtest is named `parent > child`, so that a suite with one known failure does
//! not hide a new one.

use super::reports::FailedTest;

const MAX_INDENT: usize = 200;

/// Adds the failures that it finds, and says why if there may be more.
pub fn read(text: &str, failures: &mut Vec<FailedTest>) -> Result<(), String> {
    let (mut planned, mut points, mut whole) = (None, 0, Ok(()));
    // Subtests come before their parent. Each failure is held with the depth of the last point that claimed it.
    let mut found: Vec<(usize, FailedTest)> = Vec::new();
    let mut lines = text.lines().peekable();
    while let Some(line) = lines.next() {
        let (depth, line) = (line.len() - line.trim_start().len(), line.trim());
        if line.starts_with("Bail out!") || depth > MAX_INDENT {
            whole = Err(format!("it was cut short at: {line}"));
        } else if let (0, Some(count)) = (depth, line.strip_prefix("1..")) {
            planned = count.split_whitespace().next().and_then(|count| count.parse::<usize>().ok());
        } else if let Some(point) = Point::parse(line) {
            points += usize::from(depth == 0);
            let name = if point.name.is_empty() { format!("test {points}") } else { point.name };
            for (claimed_at, child) in found.iter_mut().rev().take_while(|(claimed_at, _)| *claimed_at > depth) {
                (*claimed_at, child.name) = (depth, format!("{name} > {}", child.name));
            }
            let mut details = Vec::new();
            if let Some(opening) = lines.next_if(|line| line.trim() == "---") {
                let closing = opening.trim_end().replace("---", "...");
                details.extend(lines.by_ref().take_while(|line| line.trim_end() != closing).map(str::trim));
            }
            // Node reports a file that could not be loaded, or whose process died, as one failed test.
            if point.failed && details.iter().any(|line| line.starts_with("exitCode:")) {
                whole = Err("a test file crashed".into());
            }
            if point.failed {
                // Node writes `location: '/path/file.js:3:1'`.
                let location = details.iter().find_map(|line| line.strip_prefix("location: "));
                let file =
                    location.and_then(|location| location.trim_matches('\'').rsplitn(3, ':').last()).map(String::from);
                found.push((depth, FailedTest { name, file, message: details.join("\n") }));
            }
        }
    }
    failures.extend(found.into_iter().map(|(_, test)| test));
    match planned {
        Some(planned) if planned == points && points > 0 => whole,
        Some(planned) => Err(format!("it plans {planned} tests and has {points}")),
        None => Err("it has no `1..N` line".into()),
    }
}

struct Point {
    name: String,
    failed: bool,
}

impl Point {
    fn parse(line: &str) -> Option<Self> {
        let (failed, rest) = line.strip_prefix("not ").map_or((false, line), |rest| (true, rest));
        let rest = rest.strip_prefix("ok").filter(|rest| rest.is_empty() || rest.starts_with(' '))?;
        let rest = rest.trim_start().trim_start_matches(|c: char| c.is_ascii_digit()).trim_start();
        let rest = rest.strip_prefix("- ").unwrap_or(rest);
        let directive = rest.match_indices('#').map(|(at, _)| at).find(|&at| !rest[..at].ends_with('\\'));
        let (name, directive) = rest.split_at(directive.unwrap_or(rest.len()));
        let directive = directive.trim_start_matches(['#', ' ']).to_lowercase();
        let excused = directive.starts_with("skip") || directive.starts_with("todo");
        Some(Self { name: name.trim().replace("\\#", "#"), failed: failed && !excused })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn names(text: &str) -> (Vec<String>, Result<(), String>) {
        let mut failures = Vec::new();
        let whole = read(text, &mut failures);
        (failures.into_iter().map(|test| test.name).collect(), whole)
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
