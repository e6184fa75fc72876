//! No task is blamed for what was broken without it.

use crate::checks::SUITE;
use crate::support::*;

fn with_reports(more: &str) -> Project {
    let project = Project::new();
    project
        .install("suite", SUITE)
        .settings(&format!("attempts = 1\n[checks.unit]\nrun = 'suite'\nreports = 'reports'\n{more}"));
    project.write(".gitignore", "reports\n");
    project
}

#[test]
fn with_reports_only_new_failures_count_and_the_known_ones_only_shrink() {
    let project = with_reports("");
    project.write("fail.old", "").write("fail.older", "").tasks(&[
        "fine run = 'touch x'",
        "breaks run = 'touch fail.new'",
        "crashes run = 'touch crash'",
        "mends needs = ['fine']\nrun = 'rm fail.old'",
        "relapses needs = ['mends']\nrun = 'touch fail.old'",
    ]);
    project.laneway("run").exits(1).says("the base is red already: check `unit` has known failures (t.old, t.older)");
    assert_eq!(
        project.outcomes(),
        "fine landed 1, breaks failed 1, crashes failed 1, mends landed 1, relapses failed 1"
    );
    assert_eq!(project.task("mends")["checks"], json!([{"name": "unit", "outcome": "known", "tests": ["t.older"]}]));
    assert_eq!(project.task("breaks")["checks"][0]["tests"], json!(["t.new"]));
    project.laneway("integrate").exits(0);
}

#[test]
fn a_baseline_tolerates_the_tests_that_it_lists() {
    let project = with_reports("baseline = 'known.txt'");
    project
        .write("known.txt", "\u{feff}t.shaky\r\n# why\r\n")
        .tasks(&["a run = 'touch fail.shaky'", "b run = 'touch fail.b; echo t.b >> known.txt'"]);
    project.laneway("run").exits(1).says("outside its scope: known.txt");
    assert_eq!(project.outcomes(), "a landed 1, b failed 1");
}

#[test]
fn without_reports_a_task_waits_unblamed_for_a_green_tip() {
    let project = Project::new();
    project
        .write("broken", "")
        .agent("if [ $T = fix ]; then hold fix; rm broken; else echo x > x; fi")
        .check("test ! -e broken");
    let mut run = project.tasks(&["a", "fix"]).start("run");
    run.until("base.red");
    run.until("task.waiting a");
    project.stage.release("fix");
    run.exits(0);
    assert_eq!((project.outcomes(), project.trailers()), ("a landed 1, fix landed 1".into(), "fix a".into()));
}

#[test]
fn tasks_that_turn_the_base_green_only_together_land_together() {
    let project = Project::new();
    let mut run = project.agent("hold $T; echo x > $T").check("test -e a && test -e b").tasks(&["a", "b"]).start("run");
    project.stage.release("a");
    run.until("task.waiting a");
    project.stage.release("b");
    run.exits(0);
}

#[test]
fn when_nothing_can_move_the_run_pauses_and_names_the_red_check() {
    let project = with_reports("");
    project
        .write("crash", "")
        .tasks(&["a", "b"])
        .laneway("run")
        .exits(3)
        .says("red without this work too: check `unit` failed");
    assert_eq!((project.outcomes(), project.trailers()), ("a waiting 1, b waiting 1".into(), String::new()));
}

#[test]
fn a_tip_that_was_green_and_now_fails_is_an_outage() {
    let project = Project::new();
    project
        .agent(r#"test $T = b && touch "$OUT/database-down"; echo x > $T"#)
        .check(r#"test ! -e "$OUT/database-down""#);
    let mut run = project.tasks(&["a", "b needs = ['a']"]).start("run");
    run.until("queue.resting");
    project.sh(r#"rm "$OUT/database-down""#);
    run.exits(0);
    assert_eq!(project.outcomes(), "a landed 1, b landed 1");
}

#[test]
fn a_failure_that_the_batch_ahead_has_mended_is_no_longer_tolerated() {
    let project = with_reports("");
    project.install("suite", &format!("if test -e mended && once slow; then hold slow; fi; test -e relapse && touch fail.old && say relapsed\n{SUITE}"));
    project
        .write("fail.old", "")
        .agent("case $T in mend) git mv fail.old mended;; *) hold break; touch relapse;; esac");
    let run = project.tasks(&["mend", "break"]).start("run");
    project.stage.hear("slow");
    project.stage.release("break");
    project.stage.hear("relapsed");
    project.stage.release("slow");
    run.exits(1);
    assert_eq!(project.outcomes(), "mend landed 1, break failed 1");
}

#[test]
fn a_flaky_test_is_reported_beside_known_failures() {
    let project = with_reports("");
    project.install("suite", &format!("rm -f fail.new; test -e a.txt && once flake && touch fail.new\n{SUITE}"));
    project.write("fail.old", "").tasks(&["a"]).laneway("run").exits(0).says("flaky tests (t.new)");
}

#[test]
fn a_red_first_check_does_not_hide_what_the_others_know_of_the_base() {
    let project = with_reports("[checks.lint]\nrun = 'test ! -e lint'\nfirst = true");
    project.write("fail.old", "").write("lint", "").tasks(&["fix run = 'rm lint'"]).laneway("run").exits(0);
}

#[test]
fn a_waiting_task_does_not_keep_the_fix_out_of_its_scope() {
    let project = Project::new();
    project.write("src/broken", "").check("test ! -e src/broken");
    project
        .tasks(&["a scope = ['src']\nrun = 'touch src/a'", "fix scope = ['src']\nrun = 'rm src/broken'"])
        .laneway("run")
        .exits(0);
}

#[test]
fn neither_a_tasks_own_check_nor_the_last_failure_of_an_outage_is_held_against_it() {
    let project = Project::new();
    // The database comes back between the second round's rerun and its control.
    project.install("db", r#"test -e "$OUT/down" || exit 0; test "$1" && echo >> "$OUT/down"; test $(wc -l < "$OUT/down") -gt 6 && rm "$OUT/down""#);
    project
        .agent(r#"test $T = b && touch "$OUT/down"; echo x > $T"#)
        .settings("head_start = false\n[checks.test]\nrun = 'db shared'");
    project.tasks(&["a", "b needs = ['a']\nchecks = ['db']"]).laneway("run").exits(0);
    assert_eq!((project.outcomes(), project.events("queue.recovered").len()), ("a landed 1, b landed 1".into(), 1));
}
