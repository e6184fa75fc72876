use rustix::process::Signal;

use crate::support::*;

#[test]
fn pause_lets_running_work_land_and_starts_no_more() {
    let project = Project::new();
    let run = project.agent("hold $T; echo x > $T").tasks(&["a", "b"]).start("run --jobs 1");
    project.stage.hear("a");
    assert_eq!(project.json("pause")["state"], "paused");
    project.stage.release("a");
    assert_eq!(run.exits(3).last().unwrap()["data"]["state"], "paused");
    assert_eq!(project.outcomes(), "a landed 1, b pending 0");

    project.stage.release("b");
    project.laneway("resume").exits(0).says("1 task put back to work");
    project.laneway("resume").exits(0).says("0 tasks put back to work");
}

#[test]
fn resume_calls_off_a_pause_that_has_not_taken_hold() {
    let project = Project::new();
    let run = project.agent("hold a; echo x > $T").tasks(&["a", "b"]).start("run --jobs 1");
    project.stage.hear("a");
    project.laneway("pause").exits(0);
    let mut watcher = project.start("resume");
    watcher.until("run.continued");
    project.stage.release("a");
    assert_eq!(run.exits(0).last(), watcher.exits(0).last());
}

#[test]
fn ctrl_c_stops_and_keeps_the_work_and_a_second_one_hurries() {
    let project = Project::new();
    project.agent("if once first; then echo half > half; trap 'say asked' TERM; say ready; while :; do sleep 600 & wait; done; fi; cp half whole");
    let run = project.tasks(&["a"]).start("run");
    project.stage.hear("ready");
    run.signal(Signal::INT);
    project.stage.hear("asked");
    run.signal(Signal::INT);
    assert_eq!(run.exits(130).last().unwrap()["data"]["state"], "stopped");
    assert_eq!(project.outcomes(), "a pending 0");
    project.laneway("resume").exits(0);
    assert_eq!((project.landed("whole"), project.outcomes()), ("half".into(), "a landed 1".into()));
}

#[test]
fn stopping_an_interrupted_run_saves_its_work() {
    let project = Project::new();
    let run = project.agent("echo half > half; hold a").tasks(&["a"]).start("run");
    project.stage.hear("a");
    run.kill();
    assert_eq!(project.json("stop")["state"], "stopped");
    project.laneway("diff a").says("+half");
}

#[test]
fn retry_takes_a_note_another_agent_and_the_edited_text() {
    let project = Project::new();
    project.agent("test $T != a && echo x > $T").install("better", r#"cat > "$OUT/prompt"; echo x > a"#);
    project
        .settings("attempts = 1\n[agents.better]\ncommand = ['better']")
        .tasks(&["a", "b needs = ['a']"])
        .laneway("run")
        .exits(1);
    project.write("tasks.toml", project.read("tasks.toml").replace("Do a", "Do it differently"));
    project.laneway("resume").exits(1).says("edited since the run began: a");

    project.laneway("retry b").exits(2).complains("blocked by `a`");
    project.laneway("retry a --agent nobody").exits(2).complains("no agent `nobody`");
    project.laneway("retry a --agent better --note 'Mind the gap'").exits(0).says("laneway resume");
    assert_eq!(project.outcomes(), "a pending 1, b pending 0");
    project.laneway("resume").exits(0);
    has(project.saved("prompt"), "Do it differently\n\n## A note from the user\n\nMind the gap");
    project.laneway("retry a").exits(2).complains("has landed");
}

#[test]
fn a_live_run_takes_new_tasks_retries_skips_and_more_jobs() {
    let project = Project::new();
    project
        .agent("case $T in stuck) echo half > half; hold stuck;; shaky) once shaky && exit 1;; esac; echo x > $T")
        .settings("attempts = 1");
    let mut run = project.tasks(&["stuck", "after needs = ['stuck']", "shaky"]).start("run --jobs 1");
    project.stage.hear("stuck");
    project.laneway("jobs 3").exits(0);
    run.until("task.failed shaky");

    let mut server = Server::start(&project);
    has(server.error("task/add", json!({"task": {"id": "x", "prompt": "X", "needs": ["y"]}})), "no task has that id");
    has(server.error("task/add", json!({"task": {"id": "shaky", "prompt": "X"}})), "repeated");
    server.call(
        "task/add",
        json!({"tasks": [{"id": "y", "prompt": "Y", "needs": ["x"]}, {"id": "x", "prompt": "X", "needs": ["shaky"]}]}),
    );
    assert_eq!(project.task("y")["state"], "blocked");
    server.call("task/retry", json!({"task": "shaky"}));
    run.until("task.landed y");
    server.call("task/skip", json!({"task": "stuck"}));
    run.exits(0);
    assert_eq!(project.outcomes(), "stuck skipped 0, after landed 1, shaky landed 2, x landed 1, y landed 1");
    project.laneway("diff stuck").says("+half");

    project.laneway("add late --prompt Later --needs y").exits(0);
    project.laneway("wait").exits(3);
    project.laneway("resume").exits(0);
}

#[test]
fn settings_are_pinned_until_a_reload_which_is_on_the_record() {
    let project = Project::new();
    project.agent("exit 1").settings("attempts = 1").tasks(&["a"]).laneway("run").exits(1);
    project.settings("agent = 'good'\n[agents.good]\ncommand = ['touch', 'x']");
    project.laneway("resume --retry-failed").exits(1);
    project.laneway("resume --retry-failed --reload").exits(0);
    assert_eq!(project.events("run.reconfigured")[0]["data"], json!({"changed": ["agent", "agents", "attempts"]}));
}

#[test]
fn the_failure_policy_says_what_the_rest_of_the_run_does() {
    for (policy, expected) in [
        ("block", "bad failed 1, running landed 1, later landed 1"),
        ("finish", "bad failed 1, running landed 1, later pending 0"),
        ("stop", "bad failed 1, running pending 0, later pending 0"),
    ] {
        let project = Project::new();
        project
            .agent("case $T in bad) exit 1;; running) hold running;; esac; echo x > $T")
            .tasks(&["bad", "running", "later"]);
        let mut run = project.settings(&format!("jobs = 2\nattempts = 1\non_failure = '{policy}'")).start("run");
        run.until(if policy == "stop" { "run.finished" } else { "task.failed bad" });
        project.stage.release("running");
        run.exits(1);
        assert_eq!(project.outcomes(), expected);
    }
}

#[test]
fn notify_gets_the_event_and_finds_the_run_free() {
    let project = Project::new();
    project.install("ping-me", r#"cat > "$OUT/event"; laneway integrate --unverified; say pinged"#);
    project.settings("notify = 'ping-me'").tasks(&["a"]).laneway("run --detach").exits(0);
    project.stage.hear("pinged");
    assert_eq!(
        serde_json::from_str::<serde_json::Value>(&project.saved("event")).unwrap(),
        project.events("run.finished")[0]
    );
    assert_eq!(project.read("a.txt"), "a\n");
}

#[test]
fn a_runs_own_agent_may_read_it_but_not_change_it() {
    let project = Project::new();
    project
        .agent("for command in status stop pause 'skip a' integrate; do laneway $command; note $?; done; echo x > x");
    project.tasks(&["a"]).laneway("run").exits(0);
    assert_eq!(project.notes(), ["0", "2", "2", "2", "2"]);
}

#[test]
fn two_runs_share_a_repository() {
    let project = Project::new();
    project.agent("hold $T; echo x > $T").check("true").tasks(&["a", "b"]);
    let (first, second) = (project.start("run --only a"), project.start("run --only b"));
    ["a", "b"].into_iter().for_each(|task| project.stage.hear(task));
    project.laneway("run").exits(2).complains("has taken on");
    ["a", "b"].into_iter().for_each(|task| project.stage.release(task));
    for events in [first.exits(0), second.exits(0)] {
        project.laneway(&format!("integrate {}", text(&events[0]["run"]))).exits(0);
    }
    project.laneway("run").exits(0).says("no open tasks");
}

#[test]
fn a_branch_that_someone_else_moved_pauses_the_run_and_is_not_overwritten() {
    let project = Project::new();
    let run = project.agent("hold a; echo x > x").tasks(&["a"]).start("run");
    project.stage.hear("a");
    let branch = project.branch();
    let theirs = project
        .sh(&format!("c=$(git commit-tree -p HEAD -m theirs HEAD^{{tree}}); git branch -f {branch} $c; echo $c"));
    project.stage.release("a");
    has(run.exits(3).last().unwrap(), "moved by someone else");
    project.laneway("resume").exits(3);
    assert_eq!(project.sh(&format!("git rev-parse {branch}; git branch -qf {branch} HEAD")), theirs);
    project.laneway("resume").exits(0);
    assert_eq!(project.outcomes(), "a landed 1");
}

#[test]
fn on_a_reload_an_option_holds_until_its_key_is_edited() {
    let project = Project::new();
    project.check("true").tasks(&["a"]).laneway("run --check false").exits(3);
    project.laneway("resume --reload").exits(3);
    project.settings("[checks.test]\nrun = 'true'").laneway("resume --reload").exits(0);
}

#[test]
fn a_fix_by_hand_goes_to_the_checks_with_no_agent() {
    let project = Project::new();
    project.agent("echo bad > a; exit 1").tasks(&["a", "b run = 'echo bad > b; exit 1'"]).laneway("run").exits(1);
    project.sh(r#"for task in a b; do echo good > "$(laneway checkout $task)/$task"; laneway retry $task; done"#);
    project.laneway("resume").exits(0);
    assert_eq!([project.landed("a"), project.landed("b")], ["good", "good"]);
}

#[test]
fn skipping_the_last_failed_task_completes_the_run() {
    let project = Project::new();
    project.tasks(&["a", "b run = 'false'"]).laneway("run").exits(1);
    assert_eq!(project.json("skip b")["state"], "completed");
}

#[test]
fn the_runs_branch_is_not_moved_under_a_user_who_has_it_checked_out() {
    let project = Project::new();
    let run = project.agent("hold a; echo x > x").tasks(&["a"]).start("run");
    project.stage.hear("a");
    project.sh(&format!("git switch -q {}", project.branch()));
    project.stage.release("a");
    has(run.exits(3).last().unwrap(), "is checked out in");
    assert_eq!(project.sh("git status --porcelain -uno; git switch -q main"), "");
    project.laneway("resume").exits(0);
}
