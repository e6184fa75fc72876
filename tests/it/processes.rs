//! No process outlives its job, and no process can hold a slot for ever.

use rustix::process::Signal;

use crate::support::*;

/// Deaf to TERM, with a cleared environment, in a session of its own, and with its parent gone.
const STRAY: &str = r#"exec 9> "$OUT/alive"; (trap '' TERM; env -i perl -e 'use POSIX; setsid; print "up\n"; close STDOUT; sleep 600' &) | read -r _"#;

#[test]
fn what_an_agent_a_check_or_a_setup_leaves_running_is_ended() {
    for culprit in ["agent", "check", "setup"] {
        let project = Project::new();
        project.stage.watch_for_deaths();
        project
            .install("check", "")
            .install("setup", "")
            .install(culprit, &format!("if once stray; then {STRAY}; fi; echo x > x"));
        project.settings("[checks.test]\nrun = 'check'\n[worktree]\nsetup = 'setup'").tasks(&["a"]);
        let ran = project.laneway("run").exits(0);
        project.stage.hear("all gone");
        assert_eq!(ran.stdout.contains("ended processes that the agent left running: perl"), culprit == "agent");
    }
}

#[test]
fn the_whole_tree_dies_with_a_runner_that_is_killed() {
    let project = Project::new();
    project.stage.watch_for_deaths();
    let run = project.agent(&format!("{STRAY}; trap '' TERM; hold a")).tasks(&["a"]).start("run");
    project.stage.hear("a");
    run.kill();
    project.stage.hear("all gone");
}

#[test]
fn resume_ends_the_occupants_whose_keeper_died_too() {
    let project = Project::new();
    project.stage.watch_for_deaths();
    project.agent(r#"if once first; then exec 9> "$OUT/alive"; (sleep 600 &); env -i sleep 600 & echo $PPID > "$OUT/keeper"; echo x > x; hold a; fi"#);
    let run = project.tasks(&["a"]).start("run");
    project.stage.hear("a");
    run.signal(Signal::STOP);
    project.sh(r#"kill -9 "$(cat "$OUT/keeper")""#);
    run.kill();
    project.laneway("resume").exits(0).says("ended what an earlier runner left running");
    project.stage.hear("all gone");
    assert_eq!(project.outcomes(), "a landed 1");
}

#[test]
fn an_agent_gets_term_and_a_moment_to_tidy_up() {
    let project = Project::new();
    let run = project
        .agent("trap 'echo tidy > last; exit' TERM; say ready; while :; do sleep 600 & wait; done")
        .tasks(&["a"])
        .start("run");
    project.stage.hear("ready");
    project.laneway("stop").exits(0);
    run.exits(3);
    assert_eq!(project.sh(&format!("git show {}:last", project.work_ref("a", 1))), "tidy");
}

#[test]
fn a_timeout_spends_an_attempt_and_keeps_the_work() {
    for (limit, script, reason) in [
        ("timeout", "while :; do echo busy; sleep 0.1; done", "timed out after 1s"),
        ("idle_timeout", "sleep 600", "idle"),
    ] {
        let project = Project::new();
        project
            .agent(&format!("echo x > x; {script}"))
            .settings(&format!("attempts = 1\nagent = 'slow'\n[agents.slow]\ncommand = ['agent']\n{limit} = '1s'"));
        project.tasks(&["a"]).laneway("run").exits(1).says(reason);
        assert_eq!(project.outcomes(), "a failed 1");
        project.laneway("diff a").says("+x");
    }
}

#[test]
fn a_flood_of_output_leaves_a_bounded_log_with_its_start_and_end() {
    let project = Project::new();
    project
        .agent("echo first; head -c 30000000 /dev/zero | tr '\\0' x; echo; echo last; echo x > x")
        .tasks(&["a"])
        .laneway("run")
        .exits(0);
    let log = project.laneway("logs a").says("first\n").says("bytes left out").says("\nlast").stdout;
    assert!(log.len() < 5 << 20 && project.status().to_string().len() < 20 << 10);
}

#[test]
fn gits_repository_variables_never_reach_a_child() {
    let project = Project::new();
    project
        .agent(r#"git init -q "$OUT/other"; echo x > x"#)
        .check(r#"test -z "$GIT_DIR$GIT_INDEX_FILE$GIT_WORK_TREE""#)
        .tasks(&["a"]);
    let config = project.read(".git/config");
    project.sh(r#"GIT_DIR="$PWD/.git" GIT_INDEX_FILE="$PWD/.git/index" GIT_WORK_TREE="$PWD" laneway run"#);
    assert!(project.out.join("other/.git").exists());
    assert_eq!((project.read(".git/config"), project.sh("git status --porcelain")), (config, "?? laneway.toml".into()));
}

#[test]
fn a_keeper_that_is_told_to_die_ends_its_tree_first() {
    let project = Project::new();
    project.stage.watch_for_deaths();
    let run = project.agent(&format!(r#"{STRAY}; echo $PPID > "$OUT/keeper"; hold a"#)).tasks(&["a"]).start("run");
    project.stage.hear("a");
    run.signal(Signal::STOP);
    project.sh(r#"kill "$(cat "$OUT/keeper")""#);
    project.stage.hear("all gone");
}
