//! After `kill -9` at any moment, one `resume` finishes the run.

use std::time::Instant;

use crate::support::*;

/// Each run of the agent adds a line that must land, and notes the line once it is written.
const AGENT: &str = r#"
line="$T $$"; echo "$line" >> $T.txt; note "$line"
case $T in shared*) grep -v '^[<=>]' README.md > kept; mv kept README.md; grep -q $T README.md || echo $T >> README.md;; esac
if [ $T = buggy ] && [ $LANEWAY_ROLE = implement ]; then touch bug; elif [ $T = buggy ]; then rm -f bug; fi"#;

fn project_with(tasks: &[&str]) -> Project {
    let project = Project::new();
    project.agent(AGENT).check("test ! -e bug").tasks(tasks);
    project
}

/// Gives the state in which the kill left the run.
fn finish_and_verify(project: &Project, tasks: &[&str]) -> String {
    let started = project.laneway("status").code == Some(0);
    let state = if started { text(&project.status()["state"]).to_owned() } else { "not started".into() };
    assert!(["interrupted", "completed", "not started"].contains(&&*state), "{state}");
    project.laneway(if started { "resume" } else { "run" }).exits(0);

    let mut expected: Vec<&str> = tasks.iter().map(|task| task.split(' ').next().unwrap()).collect();
    let trailers = project.trailers();
    let mut landed: Vec<&str> = trailers.split(' ').collect();
    expected.sort_unstable();
    landed.sort_unstable();
    assert_eq!(landed, expected, "each task lands once");
    let lines = project.sh(&format!("git grep -h '' {} -- '*.txt' README.md", project.branch()));
    project.notes().iter().for_each(|line| has(&lines, line));
    lacks(&lines, "<<<<<<<");
    for task in project.status()["tasks"].as_array().unwrap() {
        assert_eq!(task["attempts"], if task["id"] == "buggy" { 2 } else { 1 }, "{task}");
    }
    assert!(project.events("").iter().zip(1..).all(|(event, seq)| event["seq"] == seq));
    project.sh("git fsck --no-dangling --no-progress");
    state
}

#[cfg(target_os = "linux")]
fn run_with_fault(project: &Project, fault: &str, at: u32) -> Ran {
    Ran::of(
        project
            .command(LANEWAY)
            .arg("run")
            .env("LD_PRELOAD", fault_library())
            .env("FAULT", fault)
            .env("FAULT_AT", at.to_string()),
    )
}

#[cfg(target_os = "linux")]
fn kill_at_each_journal_write(side: &str) {
    let tasks = ["a", "buggy needs = ['a']"];
    for at in 1.. {
        let project = project_with(&tasks);
        if run_with_fault(&project, side, at).code.is_some() {
            println!("killed {side} each of {} journal writes", at - 1);
            return assert!(at > 12, "the fault struck only {at} times");
        }
        finish_and_verify(&project, &tasks);
    }
}

#[test]
#[cfg(target_os = "linux")]
fn a_kill_before_each_journal_write_loses_nothing() {
    kill_at_each_journal_write("before");
}

#[test]
#[cfg(target_os = "linux")]
fn a_kill_after_each_journal_write_loses_nothing() {
    kill_at_each_journal_write("after");
}

#[test]
#[cfg(target_os = "linux")]
fn finished_work_is_not_redone_when_the_kill_comes_before_its_event() {
    let mut struck_after_the_work = 0;
    for at in 4..10 {
        let project = Project::new();
        project.agent("note ran; echo x > x").tasks(&["a"]);
        let killed = run_with_fault(&project, "before", at).code.is_none();
        if killed && !project.notes().is_empty() {
            struck_after_the_work += 1;
            project.laneway("resume").exits(0);
            assert_eq!((project.notes().len(), project.trailers()), (1, "a".into()));
        }
    }
    assert!(struck_after_the_work >= 3, "the saving, the merge and the moving of the branch must each be struck");
}

#[test]
#[cfg(target_os = "linux")]
fn a_failing_journal_pauses_the_run_and_names_the_cause() {
    let project = project_with(&["a", "b needs = ['a']"]);
    run_with_fault(&project, "full", 7).exits(3).says("the journal failed: database or disk is full");
    assert_eq!(project.status()["state"], "paused");
    project.laneway("resume").exits(0);
    assert_eq!(project.outcomes(), "a landed 1, b landed 1");
}

#[test]
fn partial_work_is_handed_to_the_next_attempt_even_if_another_run_took_the_worktree() {
    let project = Project::new();
    project.agent("if [ $T = a ] && once first; then echo half > half; hold a; fi; ls > $T.txt").tasks(&["a", "b"]);
    let run = project.start("run --only a");
    project.stage.hear("a");
    run.kill();
    let interrupted = project.status();
    assert_eq!(interrupted["state"], "interrupted");
    project.laneway("wait").exits(3);

    project.laneway("run --only b").exits(0);
    lacks(project.landed_files(), "half");
    let events = project.laneway(&format!("resume {} --json", text(&interrupted["run"]))).exits(0).lines();
    let landed = events.iter().find(|event| event["type"] == "task.landed").unwrap();
    has(project.sh(&format!("git show {}:a.txt", text(&landed["data"]["commit"]))), "half");
}

#[test]
#[ignore = "takes minutes; run by `cargo test random_moments -- --ignored`"]
fn a_kill_at_random_moments_loses_nothing() {
    let tasks = [
        "a",
        "b",
        "buggy",
        "shared1",
        "shared2",
        "c needs = ['a']",
        "d needs = ['b', 'c']",
        "e needs = ['buggy']",
        "f",
        "g needs = ['f']",
    ];
    let project = project_with(&tasks);
    project.laneway("run --dry-run").exits(0);
    let began = Instant::now();
    project.laneway("run").exits(0);
    let (span, mut random, mut states) =
        (began.elapsed(), fastrand::Rng::with_seed(1), std::collections::BTreeMap::new());
    let kills = std::env::var("LANEWAY_RANDOM_KILLS").map_or(200, |number| number.parse().unwrap());
    while states.get("interrupted") < Some(&kills) {
        let project = project_with(&tasks);
        let run = project.start("run");
        // This sleep waits for nothing: it chooses the moment.
        std::thread::sleep(span.mul_f64(random.f64()));
        run.kill();
        *states.entry(finish_and_verify(&project, &tasks)).or_insert(0) += 1;
    }
    println!("states after the kills: {states:?}");
}

#[test]
fn partial_work_is_found_from_another_state_folder_and_after_the_repository_has_moved() {
    for resume in [
        r#"XDG_STATE_HOME="$OUT" laneway resume"#,
        "mv ../project ../moved; laneway -C ../moved resume; mv ../moved ../project",
    ] {
        let project = Project::new();
        let run = project.agent("if once first; then echo half > half; hold a; fi").tasks(&["a"]).start("run");
        project.stage.hear("a");
        run.kill();
        project.sh(resume);
        assert_eq!(project.landed("half"), "half");
    }
}

#[test]
fn an_interrupted_runs_work_can_be_opened_even_with_a_locked_signer() {
    let project = Project::new();
    let run = project.agent("echo half > half; hold a").tasks(&["a"]).start("run");
    project.stage.hear("a");
    run.kill();
    assert_eq!(
        project.sh(r#"git config commit.gpgSign true; git config gpg.program false; cat "$(laneway checkout a)/half""#),
        "half"
    );
}
