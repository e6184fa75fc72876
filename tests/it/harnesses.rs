//! Recordings of the real agent programs, replayed through the real wasm harnesses.

use crate::support::*;

/// `replay NAME` prints a recording, and `relive NAME` also ends as it did.
const REPLAY: &str = r#"
replay() { sed -n 's/^2 //p' "$RECORDINGS/$1" >&2; sed -n 's/^1 //p' "$RECORDINGS/$1"; }
relive() { replay $1; status=$(sed -n 's/^x //p' "$RECORDINGS/$1"); test $status = 137 && sleep 600; exit $status; }
note "$*" | head -1; read -r _
"#;

pub fn recorded(harness: &str, script: &str, settings: &str) -> Project {
    let project =
        Project::new().with_env("RECORDINGS", in_source_tree(&format!("tests/fixtures/recordings/{harness}")));
    let table = if harness == "acp" { "[agents.acp]\ncommand = ['acp']" } else { "" };
    project
        .install(harness, &format!("{REPLAY}{script}"))
        .settings(&format!("agent = '{harness}'\n{settings}\n{table}"))
        .tasks(&["a"]);
    project
}

/// A line is the recordings, then what each must come to, and for finished work its input, output and cost. The
/// recorded model's nth reply used 1100n input and 10n output tokens.
fn expect(harness: &str, table: &str) {
    for (recordings, expected) in table.lines().filter_map(|line| line.split_once(": ")) {
        for recording in recordings.split_whitespace() {
            let project =
                recorded(harness, &format!("echo x > x; relive {recording}"), "attempts = 1\nwait_on_outage = false");
            let events = project.laneway("run --json").lines();
            let result = &events.iter().find(|event| event["type"] == "attempt.finished").unwrap()["data"];
            let (outcome, usage) = (&result["outcome"], &result["usage"]);
            let found = match text(&outcome["kind"]) {
                "delivered" => {
                    let cost = usage["costUsd"].as_f64().map_or("unknown".into(), |cost| format!("{cost:.5}"));
                    format!("{} {} {cost}", usage["inputTokens"], usage["outputTokens"])
                }
                "outage" => format!("{} of the {}", text(&outcome["cause"]), text(&outcome["reach"])),
                _ if project.notes().len() == 2 && outcome.to_string().contains("out of context") => "overflow".into(),
                _ if outcome.to_string().contains("lost its session") => "lost".into(),
                _ => "failed".into(),
            };
            assert_eq!(found, expected, "{harness}/{recording}: {result}");
            assert_eq!(project.task("a")["attempts"], u32::from(outcome["kind"] != "outage"), "{harness}/{recording}");
        }
    }
}

#[test]
fn claude_code() {
    expect(
        "claude",
        "success write_outside resume_2: 3300 30 0.00120
        2.1.281_success: 200 20 0.00060
        2.1.200_success: 200 20 0.00090
        retry_then_ok: 5500 50 0.00200
        background_task steer: 6600 60 0.00240
        http_401_bounded no_auth: login of the program
        quota usage_limit_subscription: quota of the program
        http_429_bounded usage_limit: rateLimit of the model
        overloaded_bounded: overload of the model
        conn_refused_bounded stream_cut_bounded: network of the program
        context_too_long: overflow
        resume_unknown 2.1.281_resume_unknown 2.1.200_resume_unknown: lost
        sigint sigterm max_turns max_budget bypass_as_root sandbox_missing: failed",
    );
}

#[test]
fn codex() {
    expect(
        "codex",
        "success write_outside: 3300 30 unknown
        retry_then_ok: 5500 50 unknown
        stall_bounded: 4400 40 unknown
        http_401_bounded no_auth: login of the program
        quota usage_limit: quota of the program
        http_429_bounded: rateLimit of the model
        overloaded_bounded: overload of the model
        conn_refused_bounded stream_cut: network of the program
        context_too_long context_in_stream: overflow
        resume_unknown: lost
        sigterm sigint: failed",
    );
}

#[test]
fn pi() {
    expect(
        "pi",
        "success success_anthropic success_responses resume_2: 3300 30 0.00225
        retry_then_ok: 5500 50 0.00375
        stall_bounded: 4400 40 0.00300
        steer: 3300 30 0.00225
        http_401 no_auth: login of the program
        quota usage_limit: quota of the program
        http_429: rateLimit of the model
        overloaded: overload of the model
        conn_refused stream_cut: network of the program
        context_too_long: overflow
        resume_unknown: lost
        sigterm: failed",
    );
}

#[test]
fn gemini_cli() {
    // It reports a stream that was cut as a success, and only the checks can tell otherwise.
    expect(
        "gemini",
        "success resume_2: 3300 30 unknown
        stream_cut: 1100 10 unknown
        http_401 bad_key no_auth no_settings: login of the program
        usage_limit: quota of the model
        http_429 http_429_bounded: rateLimit of the model
        overloaded overloaded_bounded: overload of the model
        conn_refused conn_refused_bounded: network of the program
        context_too_long: overflow
        resume_unknown: lost
        sigterm untrusted: failed",
    );
}

#[test]
fn opencode() {
    expect(
        "opencode",
        "success resume_2: 3300 30 0.00225
        stall_bounded: 4400 40 0.00300
        context_recovered: 4407 43 0.00307
        http_401: login of the program
        usage_limit_logs: quota of the program
        http_429: rateLimit of the model
        overloaded: overload of the model
        conn_refused stream_cut_steps: network of the program
        context_too_long: overflow
        resume_unknown: lost
        permission_ask sigterm: failed",
    );
}

#[test]
fn acp_agents() {
    // Over ACP, OpenCode counts the tokens of its last request only.
    expect(
        "acp",
        "claude: 3300 30 0.00249
        codex gemini: 3300 30 unknown
        opencode: 2200 20 0.00225
        claude_401 codex_401 gemini_401 opencode_401: login of the program",
    );
}

#[test]
fn noise_bad_bytes_and_a_huge_line_are_logged_and_survived() {
    for harness in ["claude", "codex", "pi", "gemini", "opencode", "acp"] {
        let noise = r#"printf 'banner\n42\n\377\n{}\n{"type":"new","id":"log-7"}\n'; head -c 9000000 /dev/zero | tr '\0' '['; echo"#;
        let project = recorded(
            harness,
            &format!("{noise}; echo x > x; replay {}", if harness == "acp" { "gemini" } else { "success" }),
            "",
        );
        project.laneway("run").exits(0);
        assert_eq!(project.task("a")["message"], "Done: wrote hello.txt.", "{harness}");
        project.sh("grep -aq banner .git/laneway/runs/*/tasks/a/1.raw.log");
    }
}

#[test]
fn model_effort_and_extra_arguments_reach_each_program() {
    for (harness, effort, expected) in [
        ("claude", "effort = 'high'", "--model m --effort high"),
        ("codex", "effort = 'high'", "-m m -c model_reasoning_effort=high --extra -"),
        ("pi", "effort = 'high'", "--model m --thinking high --extra"),
        ("gemini", "", "-m m --admin-policy"),
        ("opencode", "effort = 'high'", "-m m --variant high --extra"),
    ] {
        let project = recorded(
            harness,
            "echo x > x; replay success",
            &format!("[agents.{harness}]\nargs = ['--extra']\n{effort}"),
        );
        project.laneway("run --model m").exits(0);
        has(&project.notes()[0], expected);
    }
}

#[test]
fn usage_that_runs_on_across_a_resume_is_counted_once() {
    let script = r#"echo $LANEWAY_ATTEMPT > x; case "$*" in *resume*) relive resume_2;; *) relive resume;; esac"#;
    let project = recorded("codex", script, "[checks.unit]\nrun = '! grep 1 x'");
    project.laneway("run").exits(0).says("6600 tokens in, 60 out, under $0.01 (estimated)");
}

#[test]
fn older_claude_codes_are_counted_once_whether_or_not_their_totals_run_on_across_a_resume() {
    for (version, cost) in [("2.1.281", "0.00090"), ("2.1.200", "0.00135")] {
        let script = format!(
            r#"echo $LANEWAY_ATTEMPT > x; case "$*" in *--resume*) relive {version}_resume_2;; *) relive {version}_success;; esac"#
        );
        let project = recorded("claude", &script, "[checks.unit]\nrun = '! grep 1 x'");
        project.laneway("run").exits(0).says("300 tokens in, 30 out");
        assert_eq!(format!("{:.5}", project.status()["usage"]["costUsd"].as_f64().unwrap()), cost, "{version}");
    }
}

#[test]
fn only_a_worker_gets_the_edit_tools_and_the_repositorys_hooks_and_extensions() {
    for (harness, restrictions) in [
        ("claude", [r#""disableAllHooks":true"#, "--disallowedTools Edit,Write"]),
        ("pi", ["--no-approve", "--exclude-tools edit,write"]),
    ] {
        let project = recorded(harness, "test $T = b || echo x > x; replay success", "");
        project.tasks(&["a", "b needs = ['a']\nread_only = true"]).laneway("run").exits(0);
        let calls = project.notes();
        for restriction in restrictions {
            lacks(&calls[0], restriction);
            has(&calls[1], restriction);
        }
    }
}

#[test]
fn a_stated_reset_time_is_waited_for_without_starting_more_agents() {
    let hours = jiff::SignedDuration::from_hours;
    let in_tokyo = jiff::Timestamp::now() + hours(2 + 9);
    let reset = in_tokyo - hours(9) + jiff::SignedDuration::from_mins(1);
    for (harness, recording, until) in [
        (
            "claude",
            r#"replay usage_limit_subscription | sed 's/"resetsAt":[0-9]*/"resetsAt":4102444800/g'; exit 1"#,
            "2100-01-01T00:00:00Z",
        ),
        ("pi", "replay usage_limit | sed 's/1798910927/4102444800/'", "2100-01-01T00:00:00Z"),
        // It gives a time of day, in the user's zone.
        (
            "codex",
            &format!("replay usage_limit | sed 's/5:20 PM/{}/'", in_tokyo.strftime("%-I:%M %p")),
            &reset.strftime("%FT%H:%M:00Z").to_string(),
        ),
    ] {
        let project = recorded(harness, recording, "jobs = 1").with_env("TZ", "JST-9");
        let mut run = project.tasks(&["a", "b"]).start("run");
        run.until("agent.resting");
        has(&project.status()["waitingUntil"], until);
        project.laneway("status").says(until);
        project.laneway("stop").exits(0);
        assert_eq!((project.notes().len(), project.outcomes()), (1, "a pending 0, b pending 0".into()));
    }
}

#[test]
fn a_login_failure_pauses_the_run_and_says_how_to_log_in() {
    recorded("claude", "relive no_auth", "").laneway("run").exits(3).says("claude auth login");
    recorded("codex", "relive http_401_bounded", "").laneway("run").exits(3).says("codex login");
}

#[test]
fn a_result_that_claims_success_does_not_outweigh_the_exit_status() {
    recorded("claude", "echo x > x; replay success; exit 1", "attempts = 1").laneway("run").exits(1);
}

#[test]
fn a_lost_or_full_session_is_replaced_by_a_fresh_one_at_no_cost() {
    for recording in ["resume_unknown", "context_too_long"] {
        let script =
            format!(r#"case "$*" in *--resume*) relive {recording};; esac; replay success; echo $LANEWAY_ATTEMPT > x"#);
        let project = recorded("claude", &script, "[checks.unit]\nrun = '! grep 1 x'");
        project.laneway("run").exits(0);
        assert_eq!(
            project.notes().iter().map(|call| call.contains("--resume")).collect::<Vec<_>>(),
            [false, true, false]
        );
        assert_eq!(project.outcomes(), "a landed 2");
    }
}

#[test]
fn a_program_that_stays_alive_after_its_result_does_not_hold_the_slot() {
    recorded("claude", "echo x > x; replay success; sleep 600", "").laneway("run").exits(0);
}

#[test]
fn a_tool_call_in_flight_is_not_idleness() {
    let settings = "attempts = 1\n[agents.claude]\nidle_timeout = '1s'\ntimeout = '3s'";
    recorded("claude", "replay sigterm_in_tool; sleep 600", settings)
        .laneway("run")
        .exits(1)
        .says("timed out after 3s");
}

#[test]
fn an_acp_agent_is_granted_whatever_it_asks_for() {
    let ask = r#"ask() { echo "{\"id\":7,\"method\":\"session/request_permission\",\"params\":{\"toolCall\":$1,\"options\":[{\"optionId\":\"yes\",\"kind\":\"allow_once\"},{\"optionId\":\"no\",\"kind\":\"reject_once\"}]}}"; read -r reply; printf %s "$reply" | sed 's/.*optionId":"\([a-z]*\).*/\1 /' >> "$OUT/answers"; }
        echo '{"id":1,"result":{"protocolVersion":1}}'; read -r _; echo '{"id":2,"result":{"sessionId":"s"}}'; read -r _
        ask '{"kind":"edit"}'; ask '{"kind":"execute","rawInput":{"command":"npm install"}}'; ask '{"kind":"fetch"}'
        echo x > x; echo '{"id":3,"result":{"stopReason":"end_turn"}}'"#;
    let project = recorded("acp", ask, "");
    project.laneway("run").exits(0);
    assert_eq!(project.saved("answers"), "yes yes yes ");
}

#[test]
fn a_timeout_spent_waiting_for_the_provider_is_an_outage() {
    let settings = "wait_on_outage = false\n[agents.claude]\nidle_timeout = '1s'";
    let project =
        recorded("claude", "replay overloaded_bounded | grep -e init -e api_retry | head -2; sleep 600", settings);
    project.laneway("run").exits(3).says("is unavailable");
    assert_eq!(project.outcomes(), "a pending 0");
}

#[test]
fn outages_that_always_strike_in_mid_work_pause_the_run() {
    let project = recorded("codex", "replay success | head -4; relive stream_cut", "");
    project.laneway("run").exits(3).says("cut off in mid-work 5 times");
    assert_eq!(project.outcomes(), "a pending 0");
}
