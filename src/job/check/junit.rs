//! Reads JUnit XML.

use roxmltree::{Document, Node};

use super::reports::FailedTest;

/// Adds the failures that it finds, and says why if there may be more.
pub fn read(text: &str, failures: &mut Vec<FailedTest>) -> Result<(), String> {
    let document = Document::parse(text).map_err(|error| error.to_string())?;
    if !matches!(document.root_element().tag_name().name(), "testsuite" | "testsuites") {
        return Err("it is not a JUnit report".into());
    }
    let mut whole = Ok(());
    for case in document.descendants().filter(|node| node.has_tag_name("testcase")) {
        let is_verdict = |child: &Node| matches!(child.tag_name().name(), "failure" | "error" | "skipped");
        let Some(verdict) = case.children().find(is_verdict).filter(|verdict| !verdict.has_tag_name("skipped")) else {
            continue;
        };
        let name = case.attribute("name").unwrap_or("?");
        let name = case
            .attribute("classname")
            .filter(|class| !class.is_empty())
            .map_or(name.into(), |class| format!("{class}.{name}"));
        // How pytest and Node report a file that could not be loaded.
        let node_crashed = verdict.attribute("message") == Some("test failed")
            && verdict.text().is_some_and(|text| text.contains("exitCode:"));
        if verdict.attribute("message") == Some("collection failure") || node_crashed {
            whole = Err(format!("{name} could not be loaded"));
        }
        let message =
            verdict.text().filter(|text| !text.trim().is_empty()).or(verdict.attribute("message")).unwrap_or_default();
        failures.push(FailedTest {
            name,
            file: case.attribute("file").map(String::from),
            message: message.trim().into(),
        });
    }
    whole
}
