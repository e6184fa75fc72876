//! The real Claude Code, with a cleared environment and a scratch home, against the mock model.

use serde_json::Value;

use crate::serving::{pipe, script};
use crate::support::*;

/// The model lives as long as the second half.
fn with_model(steps: Value) -> (Project, Live) {
    let project = Project::new().with_tools(&["claude", "node", "python3"]);
    let mut model = Live::start(
        project.command("python3").arg(in_source_tree("tests/fixtures/mock_model.py")).arg(steps.to_string()),
    );
    let project = project
        .with_env("ANTHROPIC_BASE_URL", format!("http://127.0.0.1:{}", model.find(Value::is_number)))
        .with_env("ANTHROPIC_API_KEY", "dummy")
        .with_env("CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC", "1")
        .with_env("DISABLE_AUTOUPDATER", "1");
    (project, model)
}

fn write(path: &str, content: &str) -> Value {
    json!({"tool": "Write", "input": {"file_path": path, "content": content}})
}

fn shell(command: &str) -> Value {
    json!({"tool": "Bash", "input": {"command": command}})
}

#[test]
#[ignore = "run by tests/real.sh"]
fn a_piped_script_has_it_carry_out_a_plan_that_lands_checked_and_is_integrated() {
    let module = |name: &str, body: &str, expected: u32| {
        let test = format!(
            "require('node:test')('{name}', () => require('node:assert').equal(require('./{name}')(3), {expected}));\n"
        );
        let source = format!("module.exports = (n) => {body};\n");
        json!([write(&format!("{name}.js"), &source), write(&format!("{name}.test.js"), &test), shell("node --test"), {"text": format!("Added {name}.")}])
    };
    let (project, _model) = with_model(json!({
        "Task double:": module("double", "2 * n", 6),
        "Task square:": module("square", "n * n", 9),
        "Task both:": module("both", "require('./double')(require('./square')(n))", 18),
    }));
    project.write("laneway.toml", "[checks.unit]\nrun = 'node --test'\n").tasks(&[
        "double",
        "square",
        "both needs = ['double', 'square']",
    ]);

    let calls = [("initialize", json!({})), ("run/start", json!({"integrate": true})), ("run/wait", json!({}))];
    let status = &pipe(&project, &["serve", "--ndjson"], script(&calls)).exits(0).lines()[2]["result"];

    assert_eq!(
        [&status["state"], &status["verified"], &status["integrated"]],
        [&json!("completed"), &json!(true), &json!(true)],
        "{status}"
    );
    assert_eq!(status["usage"]["outputTokens"], 120);
    assert_eq!(project.sh("node -p \"require('./both')(2)\"; git status --porcelain -uno"), "8");
    has(project.sh("node --test"), "pass 3");
    lacks(project.laneway("logs both").says("> Bash node --test").stdout, "Not permitted");
}

#[test]
#[ignore = "run by tests/real.sh"]
fn a_repair_continues_its_session_and_a_reviewer_cannot_write() {
    let (project, _model) = with_model(json!({
        "Review a:": [shell("touch sneaked"), {"text": "Fine.\n{\"findings\": []}"}],
        // A fresh session would start again from the first step.
        "Task a:": [write("bug", ""), {"text": "Done."}, shell("git mv bug fixed"), {"text": "Mended."}],
    }));
    project.write("laneway.toml", "reviewer = 'claude'\n[checks.unit]\nrun = 'test ! -e bug'\n").tasks(&["a"]);
    lacks(project.laneway("run").exits(0).stdout, "read-only agent changed");
    assert_eq!(
        (project.outcomes(), project.landed_files()),
        ("a landed 2".into(), "README.md fixed tasks.toml".into())
    );
    project.laneway("logs a").says("> Bash touch sneaked");
}

#[test]
#[ignore = "run by tests/real.sh"]
fn a_refused_login_pauses_the_run_and_spends_nothing() {
    let (project, _model) = with_model(json!({"Task a:": [{"status": 401}]}));
    project.write("laneway.toml", "").tasks(&["a"]).laneway("run").exits(3).says("claude auth login");
    assert_eq!(project.outcomes(), "a pending 0");
}

#[test]
#[ignore = "run by tests/real.sh"]
fn the_demo_runs_with_it() {
    let task = |id: &str| {
        (format!("Task {id}:"), json!([write(&format!("lib/{id}.sh"), ""), shell("sh test.sh"), {"text": "Done."}]))
    };
    let (project, _model) =
        with_model(["upper", "words", "slug", "rename", "greet", "cli"].map(task).into_iter().collect());
    project.laneway("demo --agent claude").exits(0).says("6 of 6 tasks landed").says("tokens in");
}
