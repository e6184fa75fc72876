//! Steering, questions and learnings.

use crate::harnesses::recorded;
use crate::support::*;

#[test]
fn a_program_that_takes_no_input_is_stopped_and_resumed_with_the_message() {
    let script = r#"case "$*" in *resume*) cat > "$OUT/prompt"; relive resume_2;; esac; echo half > half; replay resume | head -2; hold working"#;
    let project = recorded("codex", script, "");
    let mut run = project.start("run");
    project.stage.hear("working");
    project.laneway("steer a 'Use tabs'").exits(0);
    assert_eq!(run.until("steer.delivered a")["data"]["text"], "Use tabs");
    run.exits(0);
    has(project.saved("prompt"), "Use tabs");
    assert_eq!((project.landed("half"), project.outcomes()), ("half".into(), "a landed 1".into()));
    project.laneway("steer a 'Too late'").exits(2).complains("no agent at work");
}

#[test]
fn a_message_to_a_task_that_has_not_begun_is_in_its_prompt() {
    let project = Project::new();
    let run = project.agent("hold a; cat > $T").tasks(&["a", "b needs = ['a']"]).start("run");
    project.stage.hear("a");
    Server::start(&project).call("task/steer", json!({"task": "b", "text": "Use tabs"}));
    project.stage.release("a");
    run.exits(0);
    has(project.landed("b"), "Use tabs");
    lacks(project.landed("a"), "Use tabs");
    assert_eq!(project.events("steer.delivered").len(), 1);
}

#[test]
fn a_question_holds_no_slot_and_spends_no_attempt_until_it_is_answered() {
    let project = Project::new();
    project.agent(r#"cat > "$OUT/$T"; echo x > $T; case $T in a) once a && echo 'LANEWAY_QUESTION: Which port?';; b) hold b;; esac; true"#);
    project.install("ping-me", r#"grep -q task.asked && say asked"#).settings("jobs = 1\nnotify = 'ping-me'");
    let mut run = project.tasks(&["a", "b"]).start("run");
    ["asked", "b"].into_iter().for_each(|news| project.stage.hear(news));
    assert_eq!(
        (project.outcomes(), &project.task("a")["question"]),
        ("a asking 0, b running 0".into(), &json!("Which port?"))
    );
    project.laneway("answer b yes").exits(2).complains("has asked nothing");
    Server::start(&project).call("task/answer", json!({"task": "a", "text": "8080"}));
    run.until("task.answered a");
    project.stage.release("b");
    run.exits(0);
    has(project.saved("a"), "You asked: Which port?\n\nThe answer: 8080");
    assert_eq!(project.outcomes(), "a landed 1, b landed 1");
}

#[test]
fn a_run_with_nothing_left_but_a_question_pauses_for_it() {
    let project = Project::new();
    project
        .agent("if grep -q 'The answer: 8080'; then echo x > x; else echo 'LANEWAY_QUESTION: Which port?'; fi")
        .tasks(&["a"]);
    project.laneway("run").exits(3).says("asking a: Which port?").says("laneway answer a TEXT");
    project.laneway("resume").exits(3);
    project.laneway("answer a 8080").exits(0).says("laneway resume");
    project.laneway("resume").exits(0);
}

#[test]
fn learnings_reach_later_runs_once_each_until_they_are_removed() {
    let project = Project::new();
    project.agent(r#"cat > "$OUT/$T"; echo x > $T; echo "LANEWAY_LEARNING: Run make first$( [ $T = b ] && echo . )""#);
    project.check("test ! -e bad").tasks(&["a", "b", "bad", "later"]).laneway("run --only a,b,bad").exits(1);
    let learnings = project.json("memory")["learnings"].clone();
    assert_eq!(learnings.as_array().unwrap().len(), 1, "{learnings}");
    assert_eq!(learnings[0].get("unlanded"), None);

    project.agent(r#"cat > "$OUT/$T"; echo x > $T"#).laneway("run --only later").exits(0);
    has(project.saved("later"), "- Run make first");
    project.laneway("memory remove nope").exits(2);
    project.laneway(&format!("memory remove {}", text(&learnings[0]["id"]))).exits(0).says("no learnings");
    project.laneway("run --again --only later").exits(0);
    lacks(project.saved("later"), "Run make first");
}

#[test]
fn a_message_gives_only_a_few_short_learnings() {
    let project = Project::new();
    let ids: Vec<String> = (0..10).map(|number| format!("t{number}")).collect();
    project.agent(r#"echo x > $T; for n in $(seq 9); do echo "LANEWAY_LEARNING: $T $n $(seq 500 | xargs)"; done"#);
    project.tasks(&ids.iter().map(String::as_str).collect::<Vec<_>>()).laneway("run").exits(0);
    let learnings = project.json("memory")["learnings"].as_array().unwrap().clone();
    assert!(learnings.len() == 50 && learnings.iter().all(|learning| text(&learning["text"]).len() < 320));
}

#[test]
fn learnings_of_failed_tasks_are_kept_and_marked() {
    let project = Project::new();
    project.agent(r#"cat > "$OUT/$T"; echo x > $T; echo "LANEWAY_LEARNING: $T found a trap"; test $T != crashed"#);
    project.settings("attempts = 1\n[checks.test]\nrun = 'test ! -e rejected'");
    project.tasks(&["crashed", "rejected", "later"]).laneway("run --only crashed,rejected").exits(1);
    project.laneway("run --only later").exits(0);
    for task in ["crashed", "rejected"] {
        has(project.saved("later"), &format!("- {task} found a trap (from work that has not landed)\n"));
    }
}

#[test]
fn old_learnings_that_bear_on_a_task_are_chosen_over_newer_ones() {
    let project = Project::new();
    project.agent(
        r#"cat > "$OUT/$T"; mkdir -p db
        case $T in
        old) echo x > db/old; echo 'LANEWAY_LEARNING: Start the server first' ;;
        older) echo x > $T; echo 'LANEWAY_LEARNING: Invoices are rounded down' ;;
        later) echo x > db/later ;;
        *) echo x > $T; for n in 1 2 3 4 5; do echo "LANEWAY_LEARNING: Trivia $T $n"; done ;;
        esac"#,
    );
    project.tasks(&["old", "older", "t1", "t2", "t3", "t4", "later prompt = 'Total an invoice'\nscope = ['db/**']"]);
    for tasks in ["old,older", "t1,t2,t3,t4", "later"] {
        project.laneway(&format!("run --only {tasks}")).exits(0);
    }
    let prompt = project.saved("later");
    has(&prompt, "- Start the server first\n- Invoices are rounded down\n- Trivia");
    assert_eq!(prompt.matches("- Trivia").count(), 13);
}
