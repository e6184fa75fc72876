//! Reads JUnit XML.

use roxmltree::{Document, Node};

use super::evidence::{Evidence, Status, Test, TestFailure};

/// The name of a test case that the report does not name.
pub const UNNAMED: &str = "?";

/// Adds the tests that the report holds. Fails, with the reason, if it may not tell of every failure.
pub fn read(text: &str, evidence: &mut Evidence) -> Result<(), String> {
    let document = Document::parse(text).map_err(|error| error.to_string())?;
    if !is_suite(&document.root_element()) {
        return Err("it is not a JUnit report".into());
    }
    let mut whole = Ok(());
    for case in document.descendants().filter(|node| node.has_tag_name("testcase")) {
        let mut test = test_in(case);
        if case.children().any(|verdict| is_load_error(case, verdict)) {
            whole = Err(format!("{} could not be loaded", test.name.take().unwrap_or_default()));
        }
        evidence.tests.push(test);
    }
    for suite in document.descendants().filter(is_suite) {
        let count = |name| suite.attribute(name).and_then(|count| count.parse::<usize>().ok()).unwrap_or(0);
        let listed = suite.descendants().filter(is_failure).count();
        if suite.children().any(|child| is_failure(&child)) || count("failures").max(count("errors")) > listed {
            whole = Err(format!("the suite {} failed outside its tests", suite.attribute("name").unwrap_or_default()));
        }
    }
    whole
}

/// Whether Node wrote this report. Its JUnit reporter omits the failure of a suite's hook, or of a parent test.
pub fn omits_suite_failures(text: &str) -> bool {
    text.contains("<!-- duration_ms ") && text.contains("<testsuite ")
}

fn test_in(case: Node) -> Test {
    let own_name = case.attribute("name").unwrap_or(UNNAMED);
    let name = match case.attribute("classname") {
        Some(class) if !class.is_empty() => format!("{class}.{own_name}"),
        _ => own_name.into(),
    };
    let suites = case.ancestors().filter(|node| node.has_tag_name("testsuite"));
    let suites: Vec<&str> = suites.filter_map(|suite| suite.attribute("name")).collect();
    let file = case.attribute("file").map(String::from);
    let is_skipped = case.children().any(|child| child.has_tag_name("skipped"));
    let failures: Vec<Node> = case.children().filter(is_failure).collect();
    // Node reports a test that is marked "todo" as both skipped and failed, and does not count it as a failure.
    let status = match failures.first() {
        Some(first) if !first.prev_siblings().any(|earlier| earlier.has_tag_name("skipped")) => {
            let message = first.text().filter(|text| !text.trim().is_empty()).or(first.attribute("message"));
            let kinds: Vec<&str> = failures.iter().map(|failure| failure.tag_name().name()).collect();
            Status::Failed(TestFailure { kind: kinds.join(" "), message: message.unwrap_or_default().trim().into() })
        }
        _ if is_skipped => Status::Skipped,
        _ => Status::Passed,
    };
    Test {
        id: format!("{name} in {} {}", suites.join(" in "), file.as_deref().unwrap_or_default()),
        name: Some(name),
        file,
        status,
    }
}

/// Recognises how pytest, Node, jest-junit and Vitest report a file that could not be loaded.
fn is_load_error(case: Node, verdict: Node) -> bool {
    let message = verdict.attribute("message");
    let node_crashed = message == Some("test failed") && verdict.text().is_some_and(|text| text.contains("exitCode:"));
    let jest_failed = case.attributes().any(|attribute| attribute.value().contains("Test suite failed to run"));
    let name = case.attribute("name").unwrap_or_default();
    let is_whole_file =
        case.attribute("classname") == Some(name) && (name.contains(".test.") || name.contains(".spec."));
    is_failure(&verdict) && (message == Some("collection failure") || node_crashed || jest_failed || is_whole_file)
}

fn is_suite(node: &Node) -> bool {
    matches!(node.tag_name().name(), "testsuite" | "testsuites")
}

fn is_failure(node: &Node) -> bool {
    matches!(node.tag_name().name(), "failure" | "error")
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_failure_that_belongs_to_no_test_is_a_gap() {
        for report in [
            "<testsuite errors='1'><testcase name='a'/></testsuite>",
            "<testsuite><error>beforeAll</error><testcase name='a'/></testsuite>",
            "<testsuites failures='2'><testsuite><testcase name='a'><failure/></testcase></testsuite></testsuites>",
            "<testsuite><testcase name='a'><error message='collection failure'/></testcase></testsuite>",
        ] {
            assert!(read(report, &mut Evidence::default()).is_err(), "{report}");
        }
    }
}
