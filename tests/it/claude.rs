//! Recordings of Claude Code 2.1.358 against a mock model, replayed through the real wasm harness.

use crate::support::*;

/// `replay NAME` prints a recording.
fn claude(script: &str, settings: &str) -> Project {
    let project = Project::new().with_env("RECORDINGS", in_source_tree("tests/fixtures/claude"));
    project
        .install("claude", &format!("replay() {{ cat \"$RECORDINGS/$1.jsonl\"; }}\nnote \"$*\"; read -r _\n{script}"));
    project.settings(&format!("agent = 'claude'\n{settings}")).tasks(&["a"]);
    project
}

#[test]
fn a_success_gives_its_message_and_usage_despite_noise() {
    let project = claude(
        r"printf 'banner\n42\n\377\n{}\n'; replay success; echo x > x",
        "[checks.unit]\nrun = 'cd app && npm test'",
    );
    project.laneway("run --model sonnet --check 'true && true --all'").exits(0);
    let task = project.task("a");
    assert_eq!(
        (&task["message"], &task["usage"]["inputTokens"], &task["usage"]["outputTokens"]),
        (&json!("Done: wrote hello.txt."), &json!(3300), &json!(30))
    );
    for part in [
        "--model sonnet",
        "--permission-mode acceptEdits",
        "--allowedTools Bash(true --all *)",
        "--setting-sources user",
    ] {
        has(&project.notes()[0], part);
    }
    project.laneway("logs a").says("> Write");
}

#[test]
fn api_errors_are_outages_although_they_call_themselves_a_success() {
    for recording in [
        "http_429_bounded",
        "overloaded_bounded",
        "conn_refused_bounded",
        "stream_cut_bounded",
        "quota",
        "usage_limit",
        "usage_limit_subscription",
    ] {
        let project = claude(&format!("replay {recording}; exit 1"), "");
        let mut run = project.start("run");
        assert!(run.until("agent.resting")["data"]["until"].is_string(), "{recording}");
        assert_eq!(project.task("a")["attempts"], 0, "{recording}");
    }
}

#[test]
fn a_stated_reset_time_is_waited_for_without_starting_more_agents() {
    let project = claude(
        r#"replay usage_limit_subscription | sed 's/"resetsAt":[0-9]*/"resetsAt":4102444800/g'; exit 1"#,
        "jobs = 1",
    );
    let mut run = project.tasks(&["a", "b"]).start("run");
    run.until("agent.resting");
    has(&project.status()["reason"], "waiting until 2100-01-01T00:00:00Z");
    project.laneway("stop").exits(0);
    assert_eq!(project.notes().len(), 1);
}

#[test]
fn a_login_failure_pauses_the_run_and_says_how_to_log_in() {
    for recording in ["http_401_bounded", "no_auth"] {
        let project = claude(&format!("replay {recording}; exit 1"), "");
        project.laneway("run").exits(3).says("claude auth login");
        assert_eq!(project.outcomes(), "a pending 0");
    }
}

#[test]
fn an_error_result_or_none_at_all_is_a_failure_whatever_the_exit_status() {
    for (recording, status) in
        [("sigint", 0), ("max_turns", 1), ("context_too_long", 1), ("sigterm", 0), ("success", 1)]
    {
        let project = claude(&format!("echo x > x; replay {recording}; exit {status}"), "attempts = 1");
        project.laneway("run").exits(1);
        assert_eq!(project.outcomes(), "a failed 1", "{recording}");
    }
}

#[test]
fn a_repair_continues_the_session_or_starts_afresh_when_that_is_gone() {
    let script =
        r#"case "$*" in *--resume*) replay resume_unknown; exit 1;; esac; replay success; echo $LANEWAY_ATTEMPT > x"#;
    let project = claude(script, "[checks.unit]\nrun = '! grep 1 x'");
    project.laneway("run").exits(0);
    assert_eq!(project.notes().iter().map(|call| call.contains("--resume")).collect::<Vec<_>>(), [false, true, false]);
    assert_eq!(project.outcomes(), "a landed 2");
}

#[test]
fn a_program_that_stays_alive_after_its_result_does_not_hold_the_slot() {
    claude("echo x > x; replay success; sleep 600", "").laneway("run").exits(0);
}

#[test]
fn a_tool_call_in_flight_is_not_idleness() {
    let settings = "attempts = 1\n[agents.claude]\nidle_timeout = '1s'\ntimeout = '3s'";
    claude("replay sigterm_in_tool; sleep 600", settings).laneway("run").exits(1).says("timed out after 3s");
}
