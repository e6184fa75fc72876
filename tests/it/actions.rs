//! A stuck run or task has a cause, and actions that move it, over the protocol and on the command line alike.

use serde_json::{Value, json};

use crate::harnesses::recorded;
use crate::support::*;

fn action<'a>(owner: &'a Value, label: &str) -> &'a Value {
    let actions = owner["actions"].as_array().unwrap();
    actions.iter().find(|action| action["label"] == label).unwrap_or_else(|| panic!("no `{label}` in {actions:#?}"))
}

fn params_with(action: &Value, words: &str) -> Value {
    let mut params = action["params"].clone();
    if let Some(name) = action["input"]["name"].as_str() {
        params[name] = json!(words);
    }
    params
}

/// Runs the command that `status` prints after this label, as a person would paste it.
fn follow(project: &Project, label: &str) -> Ran {
    let printed = project.sh("laneway status");
    let command = printed.lines().find_map(|line| line.strip_prefix(&format!("{label}: ")));
    let command = command.unwrap_or_else(|| panic!("no `{label}` in {printed}"));
    Ran::of(project.command("sh").args(["-c", command]))
}

#[test]
fn an_answer_to_one_question_is_not_taken_for_the_next() {
    let project = Project::new();
    project.agent(
        r#"cat > "$OUT/prompt"
        if once first; then echo 'LANEWAY_QUESTION: Use port 80?'
        elif once second; then echo 'LANEWAY_QUESTION: Drop the database?'
        else echo x > x; fi"#,
    );
    project.tasks(&["a"]).laneway("run").exits(3);
    assert_eq!(project.status()["cause"], json!({"kind": "question", "tasks": ["a"]}));
    let yes = params_with(action(&project.task("a"), "Answer"), "yes");
    let mut server = Server::start(&project);
    assert_eq!(server.call("task/answer", yes.clone())["cause"]["kind"], "newWork");
    project.laneway("resume").exits(3);

    let refusal = server.error("task/answer", yes);
    has(&refusal["message"], "now asks another question: Drop the database?");
    server.call("task/answer", params_with(action(&refusal["data"], "Answer"), "no"));
    follow(&project, "Go on").exits(0);
    has(project.saved("prompt"), "Drop the database?\n\nThe answer: no");
}

#[test]
fn an_approval_is_for_the_text_that_was_shown() {
    let project = Project::new();
    let plan = |command: &str| format!("[[task]]\nid = 'a'\napproval = true\nrun = '{command}'\n");
    project.write("tasks.toml", plan("echo harmless > a")).commit().laneway("run").exits(3);
    let shown = action(&project.task("a"), "Approve")["params"].clone();
    project.write("tasks.toml", plan("echo other > a")).laneway("retry a").exits(0);

    has(&Server::start(&project).error("task/approve", shown)["message"], "has been reworded");
    assert_eq!(project.outcomes(), "a approval 0");
    follow(&project, "Approve").exits(0);
    follow(&project, "Go on").exits(0);
    assert_eq!(project.landed("a"), "other");
}

#[test]
fn a_spent_budget_offers_a_higher_one() {
    let budgets = [
        ("[budget]\ntokens = 100", "Go on with a higher budget"),
        ("[budget.task]\ntokens = 100", "Go on with a higher budget for each task"),
    ];
    for (budget, label) in budgets {
        let project = recorded("codex", "once first || echo x > x; replay success", budget);
        project.laneway("run").exits(3);
        assert_eq!(project.status()["cause"]["kind"], "budgetSpent");
        assert_eq!(project.status()["actions"][0]["label"], label);
        follow(&project, label);
        assert_eq!(project.outcomes(), "a landed 2");
    }
}

#[test]
fn a_failed_run_names_its_tasks_and_checks_and_can_be_tried_again() {
    let project = Project::new();
    project.agent(r#"echo $$ > $T; if test -e "$OUT/mended"; then rm -f bad; else touch bad; fi"#);
    project.check("test ! -e bad").tasks(&["a", "b needs = ['a']"]).laneway("run").exits(1);
    assert_eq!(project.status()["cause"], json!({"kind": "tasksFailed", "tasks": ["a"]}));
    assert_eq!(project.task("a")["cause"], json!({"kind": "rejected", "checks": ["test"]}));
    assert_eq!(project.task("b")["cause"], json!({"kind": "blocked", "tasks": ["a"]}));
    project.laneway("retry b").exits(2).complains("blocked by `a`").complains("retry: `laneway retry a ");

    follow(&project, "See why").exits(0).says("check `test` failed");
    project.sh(r#"touch "$OUT/mended""#);
    follow(&project, "Try again").exits(0);
    assert_eq!(project.status()["actions"].as_array().unwrap().len(), 1);
    follow(&project, "Bring in what landed").exits(0);
    assert_eq!(project.status()["actions"], json!([]));
}

#[test]
fn starting_over_takes_the_same_tasks_and_options_with_the_plan_as_it_now_reads() {
    let project = Project::new();
    let plan = |command: &str| format!("[[task]]\nid = 'a'\nrun = '{command}'\n[[task]]\nid = 'b'\nrun = 'touch b'\n");
    project.write("tasks.toml", plan("false")).commit().laneway("run --only a --check true").exits(1);
    project.write("tasks.toml", plan("touch a")).commit();

    follow(&project, "Start over").exits(0);
    assert_eq!(project.outcomes(), "a landed 1");
    assert_eq!(project.status()["verified"], true);
    assert_eq!(project.json("runs")["runs"].as_array().unwrap().len(), 2);
}

#[test]
fn a_run_of_inline_tasks_can_be_started_over() {
    let project = Project::new();
    project.agent("once first && exit 1; echo x > $T").settings("attempts = 1");
    let mut server = Server::start(&project);
    server.call("run/start", json!({"tasks": [{"id": "a", "prompt": "Write a."}]}));
    let failed = server.call("run/wait", json!({}));
    let start_over = action(&failed, "Start over");
    server.call(text(&start_over["method"]), start_over["params"].clone());
    assert_eq!(server.call("run/wait", json!({}))["state"], "completed");
}

#[test]
fn a_live_run_offers_to_pause_and_an_interrupted_one_to_go_on() {
    let project = Project::new();
    let run = project.agent("once first && hold a; echo x > x").tasks(&["a"]).start("run");
    project.stage.hear("a");
    let labels = |owner: &Value| -> Vec<String> {
        owner["actions"].as_array().unwrap().iter().map(|action| text(&action["label"]).to_owned()).collect()
    };
    assert_eq!(labels(&project.status()), ["Pause", "Stop"]);
    assert_eq!(labels(&project.task("a")), ["Tell its agent", "Skip"]);
    project.laneway("integrate").exits(2).complains("is still running").complains("stop: `laneway stop ");

    run.kill();
    assert_eq!(project.status()["cause"], json!({"kind": "runnerDied"}));
    follow(&project, "Go on").exits(0);
}
