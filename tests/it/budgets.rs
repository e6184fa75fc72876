use crate::harnesses::recorded;
use crate::support::*;

/// Each `spend` is a message of 1,000 tokens that costs a dollar.
const SPEND: &str = r#"spend() { echo '{"type":"message_end","message":{"role":"assistant","content":[],"usage":{"input":900,"output":100,"cost":{"total":1}}}}'; }"#;

#[test]
fn at_its_limit_a_run_stops_keeps_its_work_and_goes_on_with_a_higher_one() {
    for (limit, higher) in [
        ("[budget]\nusd = 5", "--budget-usd 9"),
        ("[budget]\ntokens = 5000", "--budget-tokens 9000"),
        ("[budget.task]\nusd = 5", "--reload"),
    ] {
        let script = format!(
            "{SPEND}\nif once first; then echo half > half; spend; spend; spend; spend; hold warned; spend; sleep 600; fi; replay success"
        );
        let project = recorded("pi", &script, limit);
        let mut run = project.start("run");
        has(run.until("budget.warning"), "80% of its budget");
        assert_eq!(project.status()["usage"], json!({"inputTokens": 3600, "outputTokens": 400, "costUsd": 4.0}));
        project.stage.release("warned");
        has(run.exits(3).last().unwrap(), "has reached its budget");
        assert_eq!((project.outcomes(), &project.status()["state"]), ("a pending 0".into(), &json!("paused")));

        project.laneway("resume").exits(3).says("has reached its budget");
        assert_eq!(project.notes().len(), 1);
        project.settings("agent = 'pi'").laneway(&format!("resume {higher}")).exits(0);
        assert_eq!((project.landed("half"), project.outcomes()), ("half".into(), "a landed 1".into()));
    }
}

#[test]
fn work_that_is_finished_as_the_limit_is_reached_still_lands() {
    let project = recorded("codex", "echo x > $T; replay success; sleep 600", "");
    project.tasks(&["a", "b needs = ['a']"]).laneway("run --budget-tokens 100").exits(3);
    assert_eq!(project.outcomes(), "a landed 1, b pending 0");
}

#[test]
fn a_time_budget_ends_a_silent_agent_and_does_not_count_the_pause() {
    for limit in ["[budget]\ntime = '2s'", "[budget.task]\ntime = '2s'"] {
        let project = Project::new();
        project.agent(r#"test -e "$OUT/raised" || sleep 600; echo x > x"#).settings(limit).tasks(&["a"]);
        project.laneway("run").exits(3).says("80% of its budget of 2s").says("has reached its budget of 2s");
        project.sh(r#"touch "$OUT/raised""#);
        project.settings(&limit.replace("2s", "1h")).laneway("resume --reload").exits(0);
        assert_eq!(project.outcomes(), "a landed 1");
    }
}

#[test]
fn claude_code_is_told_what_is_left_and_its_own_stop_spends_no_attempt() {
    let project = recorded(
        "claude",
        "replay max_budget | sed 's/\"costUSD\":[0-9.]*/\"costUSD\":1.5/g'; exit 1",
        "[budget]\nusd = 2.5",
    );
    project.laneway("run").exits(3).says("budget");
    has(&project.notes()[0], "--max-budget-usd 2.5");
    assert_eq!(project.notes().len(), 2);
    assert_eq!(project.outcomes(), "a pending 0");
}

#[test]
fn a_cost_that_is_not_known_is_never_counted_as_nothing() {
    let project = Project::new();
    project.settings("[budget]\nusd = 5").tasks(&["a"]);
    project.laneway("run").exits(0).says("tokens and cost unknown").says("the budget in money does not count it");
    project.laneway("report").exits(0).says("| unknown | unknown |");
    assert_eq!(project.status().get("usage"), None);
}

#[test]
fn a_total_says_when_some_work_reported_no_usage() {
    let project = recorded("pi", "echo x > x; relive success", "");
    project.tasks(&["a", "b agent = 'script'"]).laneway("run").exits(0).says("plus usage that is unknown");
    assert_eq!(project.status()["usage"]["partial"], true);
    assert_eq!(project.task("a")["usage"].get("partial"), None);
}

/// Each `think` is a message of 200,000 output tokens and no cost, which is estimated at five dollars.
const THINK: &str = r#"think() { echo '{"type":"message_end","message":{"role":"assistant","content":[],"usage":{"input":0,"output":200000}}}'; }"#;

#[test]
fn a_budget_in_money_stops_a_program_that_reports_only_tokens() {
    let project = recorded("pi", &format!("{THINK}\nthink; think; sleep 600"), "[budget]\nusd = 8");
    project.laneway("run").exits(3).says("has reached its budget").says("$10.00 (estimated)");
    assert_eq!(project.status()["usage"].get("costUsd"), None);
    assert_eq!(project.outcomes(), "a pending 0");
}

#[test]
fn a_reported_cost_replaces_the_estimate() {
    let project = recorded("claude", "echo x > x; relive success", "");
    project.laneway("run").exits(0);
    assert!(project.events("task.usage")[0]["data"]["estimatedUsd"].is_f64());
    let usage = project.status()["usage"].clone();
    assert!(usage["costUsd"].is_f64() && usage.get("estimatedUsd").is_none(), "{usage}");
}

#[test]
fn an_estimate_uses_the_rate_that_the_agent_has_reported() {
    let script = format!("{THINK}\nif [ $T = a ]; then echo x > x; relive success; fi; think; sleep 600");
    let project = recorded("pi", &script, "[budget]\ntokens = 100000");
    project.tasks(&["a", "b needs = ['a']"]).laneway("run").exits(3);
    // The first task cost $0.00225 for 975 weighted tokens, and the second used a million.
    let estimate = project.task("b")["usage"]["estimatedUsd"].as_f64().unwrap();
    assert!((estimate - 2250.0 / 975.0).abs() < 0.01, "{estimate}");
}
