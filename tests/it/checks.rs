use crate::support::*;

/// A check that writes a JUnit report, in which each `fail.NAME` file is a failing test.
pub const SUITE: &str = r#"
test -e crash && exit 1
mkdir -p reports; status=0
{ echo '<testsuite><testcase name="fine"/>'
  for file in fail.*; do test -e $file && status=1 && echo "<testcase classname='t' name='${file#fail.}'><failure>it broke</failure></testcase>"; done
  echo '</testsuite>'; } > reports/junit.xml
exit $status"#;

#[test]
fn a_failed_check_goes_back_to_the_agent_with_its_evidence() {
    let project = Project::new();
    project.agent(r#"if [ $LANEWAY_ROLE = repair ]; then cat > "$OUT/prompt"; rm fail.limit; fi; echo x > x; once first && touch fail.limit; true"#);
    project
        .install("suite", &format!("echo suite output\n{SUITE}"))
        .settings("[checks.unit]\nrun = 'suite'\nreports = 'reports'");
    project.tasks(&["a"]).laneway("run").exits(0);
    for part in ["Check `unit` failed with status 1", "Failing tests: t.limit", "t.limit: it broke", "suite output"] {
        has(project.saved("prompt"), part);
    }
    assert_eq!((project.outcomes(), project.landed_files()), ("a landed 2".into(), "README.md tasks.toml x".into()));
    project.laneway("logs a").says("suite output");
}

#[test]
fn a_repair_that_changes_nothing_stops_early() {
    let project = Project::new();
    project
        .agent("touch bug")
        .check("test ! -e bug")
        .tasks(&["a"])
        .laneway("run")
        .exits(1)
        .says("a repair changed nothing");
    assert_eq!((project.outcomes(), project.trailers()), ("a failed 2".into(), String::new()));
}

#[test]
fn two_changes_that_pass_alone_and_fail_together_never_both_land() {
    let project = Project::new();
    project.agent(r#"hold $T; if [ $LANEWAY_ROLE = repair ]; then cat > "$OUT/prompt"; mv $T.uses $T.adapted; else touch $T.uses; fi"#);
    let mut run = project.check("test $(ls | grep -c uses) -le 1").tasks(&["a", "b"]).start("run");
    project.stage.release("a");
    run.until("task.landed a");
    project.stage.release("b");
    run.exits(0);
    assert_eq!(
        (project.outcomes(), project.landed_files()),
        ("a landed 1, b landed 2".into(), "README.md a.uses b.adapted tasks.toml".into())
    );
    has(project.saved("prompt"), "landed since that work began\n\n### a: a\n\nDo a");
}

#[test]
fn what_waits_is_checked_as_one_batch_in_order_and_a_red_one_is_split() {
    for culprit in ["none", "c"] {
        let project = Project::new();
        project
            .agent(&format!("hold $T; echo $$ > $T; test $T = {culprit} && touch bug; true"))
            .tasks(&["a", "b", "c", "d", "e"]);
        project.install("check", "once base && hold base; note run; test ! -e bug");
        let mut run =
            project.settings("jobs = 5\ncheck_jobs = 1\nattempts = 1\n[checks.test]\nrun = 'check'").start("run");
        for task in ["e", "a", "c", "d", "b"] {
            project.stage.release(task);
            run.until(&format!("task.queued {task}"));
        }
        project.stage.release("base");
        run.exits(i32::from(culprit == "c"));
        let expected = if culprit == "c" { ("e a d b", 13) } else { ("e a c d b", 2) };
        assert_eq!((&*project.trailers(), project.notes().len()), expected);
    }
}

#[test]
fn checks_run_side_by_side_after_the_first_ones_and_groups_take_turns() {
    let project = Project::new();
    project.install("lane", r#"test -e a.txt || exit 0; case $1 in x|y) hold $1;; db*) mkdir "$OUT/db" && ls -R /usr/include >/dev/null; rmdir "$OUT/db";; esac && note $1"#);
    let check = |name: &str, option: &str| format!("[checks.{name}]\nrun = 'lane {name}'\nretries = 0\n{option}\n");
    let lanes = [
        check("x", ""),
        check("y", ""),
        check("db1", "group = 'db'"),
        check("db2", "group = 'db'"),
        check("zlint", "first = true"),
    ];
    let run = project.settings(&format!("check_parallel = 4\n{}", lanes.concat())).tasks(&["a"]).start("run");
    ["x", "y"].into_iter().for_each(|lane| project.stage.hear(lane));
    ["x", "y"].into_iter().for_each(|lane| project.stage.release(lane));
    run.exits(0);
    assert_eq!((&*project.notes()[0], project.notes().len()), ("zlint", 5));
}

#[test]
fn a_failed_first_check_spares_the_others() {
    let project = Project::new();
    project.install("slow", "test -e a.txt && note ran; true");
    project.settings("attempts = 1\n[checks.lint]\nrun = 'test ! -e a.txt'\nfirst = true\n[checks.slow]\nrun = 'slow'");
    project.tasks(&["a"]).laneway("run").exits(1).says("check `lint` failed");
    assert!(project.notes().is_empty());
}

#[test]
fn a_flaky_check_is_reported_unless_the_flaky_test_is_the_tasks_own() {
    for (file, outcomes) in [("other.py", "a landed 1"), ("a.txt", "a failed 1")] {
        let project = Project::new();
        let report = format!("<testsuite><testcase name='t' file='{file}'><failure/></testcase></testsuite>");
        project
            .install("check", &format!(r#"if test -e a.txt && once flake; then echo "{report}" > r.xml; exit 1; fi"#));
        project
            .settings("attempts = 1\n[checks.test]\nrun = 'check'\nreports = 'r.xml'")
            .tasks(&["a"])
            .laneway("run")
            .says("is flaky");
        assert_eq!(project.outcomes(), outcomes);
    }
}

#[test]
fn a_check_that_failed_in_company_is_run_again_alone_before_anyone_is_blamed() {
    let project = Project::new();
    project
        .check(r#"if ! mkdir "$OUT/lock"; then say clashed; exit 1; fi; once base && hold base; rmdir "$OUT/lock""#)
        .agent("hold a; echo x > x");
    let run = project.tasks(&["a"]).start("run");
    project.stage.hear("base");
    project.stage.release("a");
    project.stage.hear("clashed");
    project.stage.release("base");
    run.exits(0);
    assert_eq!(
        (project.outcomes(), &project.task("a")["checks"][0]["outcome"]),
        ("a landed 1".into(), &json!("flaky"))
    );
}

#[test]
fn a_check_fails_by_changing_tracked_files_or_by_timing_out() {
    for (script, cause) in
        [("echo >> README.md", "changed tracked files: README.md"), ("sleep 600", "timed out after 2s")]
    {
        let project = Project::new();
        project.install("check", &format!("if test -e a.txt; then {script}; fi"));
        project
            .settings("attempts = 1\n[checks.test]\nrun = 'check'\ntimeout = '2s'\nretries = 0")
            .tasks(&["a"])
            .laneway("run")
            .exits(1)
            .says(cause);
    }
}

#[test]
fn a_check_is_skipped_while_its_paths_are_untouched_but_not_by_integrate() {
    let project = Project::new();
    project
        .install("check", "note $(ls *.txt)")
        .settings("check_jobs = 1\n[checks.test]\nrun = 'check'\npaths = ['b.txt']");
    project
        .tasks(&["a", "b needs = ['a']", "c needs = ['b']"])
        .laneway("run --integrate")
        .exits(0)
        .says("note on c: check `test` was skipped");
    assert_eq!(project.notes(), ["", "a.txt b.txt", "a.txt b.txt c.txt"]);
}

#[test]
fn a_tree_that_has_passed_is_not_checked_again() {
    let project = Project::new();
    project
        .check("note ran")
        .write("tasks.toml", "task = [{id='a', title='A'}, {id='look', title='L', needs=['a'], read_only=true}]");
    project.laneway("run").exits(0);
    assert_eq!(project.task("look")["checks"][0]["outcome"], "cached");
    assert!(project.notes().len() <= 2);
}

#[test]
fn a_tasks_own_check_judges_only_that_task() {
    let project = Project::new();
    project.agent("note $T; echo $LANEWAY_ATTEMPT > $T.txt").check("true");
    project
        .tasks(&["a checks = ['grep 2 a.txt']", "b", "typo checks = ['gerp x']"])
        .laneway("run")
        .exits(1)
        .says("check `typo#1` cannot start");
    assert_eq!(project.outcomes(), "a landed 2, b landed 1, typo failed 1");
}

#[test]
fn a_check_that_cannot_start_is_no_agents_to_repair_unless_the_agent_broke_it() {
    let project = Project::new();
    project
        .tasks(&["a"])
        .settings("[checks.test]\nrun = 'pytset'")
        .laneway("run")
        .exits(3)
        .says("check `test` cannot start")
        .says("resume --reload");
    project.settings("[checks.test]\nrun = 'true'").laneway("resume --reload").exits(0);
    assert_eq!(project.outcomes(), "a landed 1");

    project.write("t.sh", "#!/bin/sh\n").sh("chmod +x t.sh");
    project.commit().agent("rm -f t.sh").laneway("run --again --check ./t.sh").exits(1);
    assert_eq!(project.outcomes(), "a failed 2");
}

#[test]
fn forges_checks_are_used_when_there_are_none_of_our_own() {
    let project = Project::new();
    project
        .write(".forge/verify", "[[ ! -e a.txt ]]\r\n")
        .tasks(&["a"])
        .laneway("run")
        .exits(1)
        .says("check `verify` failed");
    project
        .write(".forge/verify.d/lint", "#forge: first retries=0\n#forge: group=db\n[[ -e README.md ]]\n")
        .write(".forge/verify.d/old~", "false");
    project.laneway("run").exits(0);
    assert_eq!(project.task("a")["checks"], json!([{"name": "lint", "outcome": "passed"}]));
    project
        .write(".forge/verify.d/lint", "#forge: first\n#forge: retries=many\ntrue")
        .laneway("run")
        .exits(2)
        .complains(".forge/verify.d/lint:2: `retries=many`");
    assert_eq!(project.check("true").json("run --dry-run")["checks"], json!({"test": "check"}));
}

#[test]
fn an_unchanged_repair_is_checked_once_more_if_the_tip_has_moved() {
    let project = Project::new();
    project
        .agent("case $T/$LANEWAY_ROLE in def/*) hold def;; use/repair) hold repair;; esac; touch $T")
        .check("test ! -e use || test -e def");
    let mut run = project.tasks(&["use", "def"]).start("run");
    project.stage.hear("repair");
    project.stage.release("def");
    run.until("task.landed def");
    project.stage.release("repair");
    run.exits(0);
}
