//! Whole plans, with the real Claude Code.

use super::model::{with_model, write};
use crate::serving::{pipe, script};
use crate::support::*;

#[test]
#[ignore = "run by tests/real.sh"]
fn a_piped_script_has_it_carry_out_a_plan_that_lands_checked_and_is_integrated() {
    let module = |name: &str, body: &str, expected: u32| {
        let test = format!(
            "require('node:test')('{name}', () => require('node:assert').equal(require('./{name}')(3), {expected}));\n"
        );
        let files = [
            write(&format!("{name}.js"), &format!("module.exports = (n) => {body};\n")),
            write(&format!("{name}.test.js"), &test),
        ];
        json!([format!("Task {name}:"), [files[0], files[1], {"shell": "node --test"}, {"text": format!("Added {name}."), "recalls": "fail 0"}]])
    };
    let modules = [
        module("double", "2 * n", 6),
        module("square", "n * n", 9),
        module("both", "require('./double')(require('./square')(n))", 18),
    ];
    let (project, _model) = with_model("claude", json!(modules), "[checks.unit]\nrun = 'node --test'");
    project.tasks(&["double", "square", "both needs = ['double', 'square']"]);

    let calls = [("initialize", json!({})), ("run/start", json!({"integrate": true})), ("run/wait", json!({}))];
    let status = &pipe(&project, &["serve", "--ndjson"], script(&calls)).exits(0).lines()[2]["result"];

    assert_eq!(
        [&status["state"], &status["verified"], &status["integrated"]],
        [&json!("completed"), &json!(true), &json!(true)],
        "{status}"
    );
    assert_eq!(
        (&status["usage"]["outputTokens"], &status["tasks"][2]["message"]),
        (&json!(120), &json!("Added both."))
    );
    assert_eq!(project.sh("node -p \"require('./both')(2)\"; git status --porcelain -uno"), "8");
    has(project.sh("node --test"), "pass 3");
}

#[test]
#[ignore = "run by tests/real.sh"]
fn a_refused_login_pauses_the_run_and_spends_nothing() {
    let (project, _model) = with_model("claude", json!([["Task a:", [{"error": "login"}]]]), "");
    project.tasks(&["a"]).laneway("run").exits(3).says("claude auth login");
    assert_eq!(project.outcomes(), "a pending 0");
}

#[test]
#[ignore = "run by tests/real.sh"]
fn the_demo_runs_with_it() {
    let task = |id: &str| json!([format!("Task {id}:"), [write(&format!("lib/{id}.sh"), ""), {"shell": "sh test.sh"}, {"text": "Done."}]]);
    let (project, _model) =
        with_model("claude", json!(["upper", "words", "slug", "rename", "greet", "cli"].map(task)), "");
    project.laneway("demo --agent claude").exits(0).says("6 of 6 tasks landed").says("tokens in");
}

#[test]
#[ignore = "run by tests/real.sh"]
fn the_oldest_supported_version_repairs_in_a_resumed_session_and_reports_its_cost() {
    let steps = json!([
        write("bug", "walrus"), {"text": "First try."}, {"shell": "touch fix", "recalls": "walrus"}, {"text": "Mended."},
    ]);
    let settings = "attempts = 2\n[checks.unit]\nrun = 'test ! -e bug || test -e fix'";
    let (project, _model) = with_model("claude", json!([["Task a:", steps]]), settings);
    let oldest = std::env::var("LANEWAY_TEST_OLDEST_CLAUDE").unwrap();
    project.sh(&format!("ln -sf '{oldest}' ../bin/claude"));

    project.tasks(&["a"]).laneway("run").exits(0);

    let status = project.status();
    assert_eq!((project.outcomes(), &status["usage"]["outputTokens"]), ("a landed 2".into(), &json!(40)));
    assert_eq!(format!("{:.4}", status["usage"]["costUsd"].as_f64().unwrap()), "0.0018");
}

#[test]
#[ignore = "run by tests/real.sh"]
fn its_whole_output_is_counted_after_each_request() {
    let script = json!([["Task a:", [{"shell": "true"}]]]);
    let (project, _model) = with_model("claude", script, "budget.tokens = 250");
    project.tasks(&["a"]).laneway("run").exits(3);
    let output_tokens = project.status()["usage"]["outputTokens"].as_u64().unwrap();
    assert!(output_tokens >= 20, "{output_tokens}");
}
