//! A failing check is tolerated only on whole evidence.

use crate::support::*;

const OLD: &str = "<testcase name='old'><failure/></testcase>";
const FINE: &str = "<testcase name='fine'/>";
const FINE_FAILS: &str = "<testcase name='fine'><failure/></testcase>";

/// The check's report is the tracked file `results`, so a task can make it say anything.
fn with_results(results: &str, format: &str, check: &str) -> Project {
    let project = Project::new();
    project.install("suite", &format!("cp results report.{format}; ! grep -q '<failure\\|<error\\|not ok' results"));
    project.settings(&format!("attempts = 1\n[checks.unit]\nrun = '{check}'\nreports = 'report.{format}'"));
    project.write(".gitignore", "report.*\n").write("results", results);
    project
}

#[track_caller]
fn rejects(format: &str, before: &str, after: &str) {
    let project = with_results(before, format, "suite");
    project.write("after", after).agent("case $T in bad) cp after results;; *) touch $T;; esac");
    project.tasks(&["bad", "good"]).laneway("run").exits(1);
    assert_eq!(project.outcomes(), "bad failed 1, good landed 1");
    assert_eq!(project.task("good")["checks"][0]["outcome"], "known");
}

fn suite(cases: &str) -> String {
    format!("<testsuite name='unit'>{OLD}{cases}</testsuite>")
}

#[test]
fn a_test_of_the_same_name_in_another_suite_is_not_the_known_one() {
    let suites = |one: &str, two: &str| {
        format!("<testsuites><testsuite name='a'>{one}</testsuite><testsuite name='b'>{two}</testsuite></testsuites>")
    };
    rejects("xml", &suites(FINE_FAILS, FINE), &suites(FINE_FAILS, FINE_FAILS));
    rejects("xml", &suites(FINE_FAILS, FINE), &suites(FINE, FINE_FAILS));
}

#[test]
fn a_parent_test_that_fails_is_a_new_failure() {
    let report = |parent: &str| format!("not ok 1 - old\n    ok 1 - child\n    1..1\n{parent} 2 - parent\n1..2\n");
    rejects("tap", &report("ok"), &report("not ok"));
}

#[test]
fn a_hook_that_fails_in_a_suite_with_a_known_failure_is_a_new_failure() {
    let report = |kind: &str| {
        format!("    not ok 1 - old\n    1..1\nnot ok 1 - suite\n  ---\n  failureType: '{kind}'\n  ...\n1..1\n")
    };
    rejects("tap", &report("subtestsFailed"), &report("hookFailed"));
}

#[test]
fn an_error_of_the_suite_is_never_tolerated() {
    rejects("xml", &suite(FINE), &suite(&format!("{FINE}<error>afterAll</error>")));
    rejects("xml", &suite(FINE), &format!("<testsuite name='unit' errors='2'>{OLD}{FINE}</testsuite>"));
}

#[test]
fn a_test_that_passes_on_the_tip_may_not_vanish_or_be_skipped() {
    rejects("xml", &suite(FINE), &suite(""));
    rejects("xml", &suite(FINE), &suite("<testcase name='fine'><skipped/></testcase>"));
}

#[test]
fn a_step_after_the_tests_rules_out_known_failures_even_behind_a_script() {
    for check in ["suite && lint", "sh all.sh", "make test"] {
        let project = with_results(&suite(FINE), "xml", check);
        project.install("lint", "test ! -e a.txt");
        project.write("all.sh", "suite && lint\n").write("Makefile", "test:\n\tsuite\n\tlint\n");
        project.tasks(&["a"]).laneway("run").exits(3).says("a failing test hides how `lint` ends");
        assert_eq!(project.outcomes(), "a waiting 1", "{check}");
    }
}

#[test]
fn a_runner_that_stops_at_a_failure_has_no_known_failures() {
    let project = with_results(&suite(FINE), "xml", "suite --fail-fast");
    project.tasks(&["a"]).laneway("run").exits(3).says("stops at a failure");
    assert_eq!(project.outcomes(), "a waiting 1");
}

#[test]
fn an_outage_during_the_base_check_excuses_nothing_later() {
    let project = with_results(&suite(FINE), "xml", "flaky-service");
    project.write("outage", suite(FINE_FAILS));
    project.install("flaky-service", r#"if test -e "$OUT/down"; then cp outage report.xml; exit 1; fi; suite"#);
    project.agent("hold bad; cp outage results").tasks(&["bad"]).sh(r#"touch "$OUT/down""#);
    let mut run = project.start("run");
    run.until("base.red");
    project.sh(r#"rm "$OUT/down""#);
    project.stage.release("bad");
    run.exits(1);
    assert_eq!(project.outcomes(), "bad failed 1");
}

#[test]
fn a_failure_that_the_users_branch_has_gained_is_known_at_integrate() {
    let project = with_results(&suite(FINE), "xml", "suite");
    project.tasks(&["a"]).laneway("run").exits(0);
    project.write("results", suite(FINE_FAILS)).commit().laneway("integrate").exits(0);
    assert_eq!(project.read("a.txt"), "a\n");
}

#[test]
fn a_failure_that_the_users_branch_has_mended_is_not_known_at_integrate() {
    let project = with_results(&suite(FINE), "xml", "clashes");
    project.write("unmended", suite(FINE));
    project.install("clashes", "if test -e a.txt; then cp unmended report.xml; exit 1; fi; suite");
    project.tasks(&["a"]).laneway("run").exits(0);
    project.write("results", "<testsuite name='unit'><testcase name='old'/><testcase name='fine'/></testsuite>");
    project.commit().agent("true").laneway("integrate").exits(1);
    assert!(!project.root.join("a.txt").exists());
}

/// Each file holds the body of one test case, which is named after the file, as pytest would name it.
fn with_test_files() -> Project {
    let project = Project::new();
    project.install(
        "suite",
        r#"{ echo '<testsuite>'
        for file in tests/*.py; do
            echo "<testcase classname='tests.$(basename $file .py)' name='works'>$(cat $file)</testcase>"
        done
        echo '</testsuite>'; } > report.xml; ! grep -q '<failure' report.xml"#,
    );
    project.settings("attempts = 1\n[checks.unit]\nrun = 'suite'\nreports = 'report.xml'");
    project.write(".gitignore", "report.*\n");
    project.write("tests/test_old.py", "<failure/>\n").write("tests/test_fine.py", "fine\n");
    project
}

#[test]
fn a_test_in_a_renamed_file_is_the_same_test_for_later_tasks_too() {
    for file in ["test_fine", "test_old"] {
        let project = with_test_files();
        project.agent(&format!("case $T in a) mv tests/{file}.py tests/test_moved.py;; *) touch $T;; esac"));
        project.tasks(&["a", "b needs = ['a']"]).laneway("run").exits(0);
        assert_eq!(project.outcomes(), "a landed 1, b landed 1", "{file}");
        project.laneway("integrate").exits(0);
    }
}

#[test]
fn a_test_of_the_same_name_in_an_unrelated_file_does_not_stand_in_for_a_missing_one() {
    let project = with_test_files();
    project.agent("rm tests/test_fine.py; echo 'something else' > tests/test_other.py");
    project.tasks(&["a"]).laneway("run").exits(1).says("no longer runs tests that pass without this work");
}
