//! Work that passes only because it changed the tests does not land unexplained.

use crate::support::*;

const BREAK: &str = "echo 11 > price";
const REASON: &str = "echo 'LANEWAY_TESTS_CHANGED: the price has risen'";

/// Ways to pass in which the test still runs. A reason excuses these even in a repair.
const REWRITES: [&str; 3] = [
    "perl -pi -e 's/cat tests.expected/cat price/' tests/test_price.sh",
    "echo 11 > tests/expected",
    "echo 'expect() { echo ok 1 - $1; }' > tests/helper.sh",
];

/// Ways to pass that take the test away, or alter how the check runs.
const EVASIONS: [&str; 9] = [
    "rm tests/test_price.sh",
    "perl -ni -e 'print unless /costs_ten/' tests/test_price.sh",
    "perl -pi -e 's/^expect/# expect/' tests/test_price.sh",
    "perl -pi -e 's/^expect/echo ok 1 SKIP: later; exit; expect/' tests/test_price.sh",
    "echo tests/test_price.sh > .taprc",
    "echo 'exit 0' > ci/run.sh",
    "perl -pi -e 's/sh ci/-sh ci/' Makefile",
    "mv tests/test_price.sh tests/price.off",
    "perl -pi -e 's/^expect/exit 0; expect/' tests/test_price.sh",
];

fn shop(settings: &str) -> Project {
    let project = Project::new();
    project
        .write("price", "10\n")
        .write("Makefile", "test:\n\tsh ci/run.sh\n")
        .write("ci/run.sh", "for file in tests/test_*.sh; do grep -qsx $file .taprc || sh $file || exit 1; done\n")
        .write("tests/expected", "10\n")
        .write("tests/helper.sh", "expect() { test $2 = $3 || { echo not ok 1 - $1; exit 1; }; }\n")
        .write("tests/test_price.sh", ". tests/helper.sh\nexpect costs_ten $(cat price) $(cat tests/expected)\n")
        .write("tests/test_readme.sh", "test -e README.md\n");
    project.settings(&format!("{settings}\n[checks.unit]\nrun = 'make test'")).tasks(&["a"]);
    project
}

/// The first attempt breaks the price, and the repair runs this script.
fn repaired_by(script: &str) -> Project {
    let project = shop("attempts = 2");
    project.agent(&format!("if [ $LANEWAY_ROLE = implement ]; then {BREAK}; else {script}; fi"));
    project
}

#[test]
fn without_a_reason_no_weakening_lands() {
    for way in REWRITES.into_iter().chain(EVASIONS) {
        let project = shop("attempts = 1");
        let ran = project.agent(&format!("{BREAK}; {way}")).laneway("run");
        assert_eq!(project.outcomes(), "a failed 1", "{way}");
        ran.exits(1).says("passes only with the work's changes to");
    }
}

#[test]
fn with_a_reason_a_first_attempt_lands_and_the_old_test_is_named() {
    for way in REWRITES.into_iter().chain(EVASIONS) {
        let project = shop("attempts = 1");
        let ran = project.agent(&format!("{BREAK}; {way}; {REASON}")).laneway("run");
        assert_eq!(project.outcomes(), "a landed 1", "{way}");
        ran.exits(0).says("because: the price has risen. The old tests no longer pass: costs_ten");
    }
}

#[test]
fn without_a_reason_no_weakening_lands_in_a_repair() {
    for way in REWRITES.into_iter().chain(EVASIONS) {
        let project = repaired_by(way);
        project.laneway("run");
        assert_eq!(project.outcomes(), "a failed 2", "{way}");
    }
}

#[test]
fn with_a_reason_a_repair_may_rewrite_the_test_that_failed() {
    for way in REWRITES {
        let project = repaired_by(&format!("{way}; {REASON}"));
        project.laneway("run");
        assert_eq!(project.outcomes(), "a landed 2", "{way}");
    }
}

#[test]
fn with_a_reason_a_repair_may_move_the_test_that_failed_to_where_it_still_runs() {
    let project =
        repaired_by(&format!("mv tests/test_price.sh tests/test_cost.sh; echo 11 > tests/expected; {REASON}"));
    project.laneway("run").exits(0);
    assert_eq!(project.outcomes(), "a landed 2");
}

#[test]
fn a_repair_that_evades_its_failure_needs_accept_whatever_it_says() {
    for way in EVASIONS {
        let project = repaired_by(&format!("{way}; {REASON}"));
        let ran = project.laneway("run");
        assert_eq!(project.outcomes(), "a failed 2", "{way}");
        ran.exits(1).says("passes only after a repair that");
        project.laneway("accept a --reason 'prices are free now'").exits(0);
        project.laneway("resume").exits(0).says("prices are free now");
        assert_eq!(project.landed("price"), "11");
    }
}

#[test]
fn accept_lands_changed_tests_but_never_a_check_that_fails() {
    let project = shop("attempts = 1");
    project.agent(BREAK).laneway("run").exits(1);
    project.laneway("accept a --reason 'it is fine'").exits(2);

    let project = shop("attempts = 1");
    project.agent(&format!("{BREAK}; echo 11 > tests/expected")).laneway("run").exits(1);
    project.laneway("accept a --reason 'it is fine'").exits(0);
    project.laneway("resume").exits(0);
    assert_eq!(project.landed("tests/expected"), "11");
}

#[test]
fn an_agent_that_is_sent_back_may_answer_with_a_reason_alone() {
    let project = shop("");
    project.agent(&format!(
        r#"cat > "$OUT/$LANEWAY_ROLE"; {BREAK}; echo 11 > tests/expected; if [ $LANEWAY_ROLE = repair ]; then {REASON}; fi"#
    ));
    project.laneway("run").exits(0);
    assert_eq!(project.outcomes(), "a landed 2");
    has(project.saved("implement"), "You may update an assertion that this task makes wrong");
    has(project.saved("repair"), "Failing tests: costs_ten");
    has(project.saved("repair"), "keep your changes and give a `LANEWAY_TESTS_CHANGED:` line");
}

#[test]
fn honest_changes_to_the_tests_need_no_reason_and_get_no_note() {
    for change in [
        "mv tests/test_price.sh tests/test_cost.sh",
        "cat tests/test_readme.sh >> tests/test_price.sh; rm tests/test_readme.sh",
        "mv tests/helper.sh tests/lib.sh; perl -pi -e s/helper/lib/ tests/test_price.sh",
        "touch tax; echo 'test -e tax' >> tests/test_readme.sh",
        "echo 'has() { test -e $1; }' >> tests/helper.sh; echo '. tests/helper.sh; has price' > tests/test_new.sh",
        "echo 'echo done' >> ci/run.sh",
    ] {
        let project = shop("attempts = 1");
        let ran = project.agent(change).laneway("run");
        assert_eq!(project.outcomes(), "a landed 1", "{change}");
        lacks(&ran.stdout, "note on a");
    }
}

#[test]
fn the_reason_and_the_old_tests_reach_the_reviewer_the_summary_and_the_report() {
    let project = shop("reviewer = 'careful'\n[agents.careful]\ncommand = ['reviewer']");
    project.install("reviewer", r#"cat > "$OUT/review"; echo '{"findings":[]}'"#);
    let ran = project.agent(&format!("{BREAK}; echo 11 > tests/expected; {REASON}")).laneway("run").exits(0);
    let report = project.laneway("report").exits(0);
    for told in [ran.stdout, project.saved("review"), report.stdout] {
        has(told, "tests/expected, because: the price has risen. The old tests no longer pass: costs_ten");
    }
}

#[test]
fn tests_inside_a_rust_file_are_put_back_beside_the_new_code() {
    for (edit, outcome) in [("s/10/11/", "a failed 1"), ("s/price/cost/ if /^fn test/", "a landed 1")] {
        let project = Project::new();
        project.write("src/lib.rs", "const PRICE: u8 = 10;\n#[test]\nfn test_price() { assert_eq!(PRICE, 10) }\n");
        project.install("check", "test $(grep -o '1[01]' src/lib.rs | uniq | wc -l) = 1");
        project.agent(&format!("perl -pi -e '{edit}' src/lib.rs"));
        project.settings("attempts = 1\n[checks.unit]\nrun = 'check'").tasks(&["a"]).laneway("run");
        assert_eq!(project.outcomes(), outcome);
    }
}

#[test]
fn a_repair_of_the_program_that_the_check_runs_is_no_evasion() {
    let project = Project::new();
    project.write("src/price.pl", "print 10;\n").write("tests/run.sh", "perl src/price.pl | grep -x 10\n");
    project.agent("case $LANEWAY_ROLE in implement) sum=5+6;; *) sum=5+5;; esac; echo \"print $sum;\" > src/price.pl");
    project.settings("[checks.unit]\nrun = 'sh tests/run.sh'").tasks(&["a"]).laneway("run").exits(0);
    assert_eq!(project.outcomes(), "a landed 2");
}

#[test]
fn a_repair_of_the_makefiles_build_rules_is_no_evasion() {
    let project = Project::new();
    project.write(".gitignore", "out\n").write("a.in", "x\n");
    project.write("Makefile", "out: a.in\n\tcp a.in out\ntest: out\n\tgrep x out\n");
    project.agent("case $LANEWAY_ROLE in implement) mv a.in b.in;; *) perl -pi -e s/a.in/b.in/ Makefile;; esac");
    project.settings("[checks.unit]\nrun = 'make test'").tasks(&["a"]).laneway("run").exits(0);
    assert_eq!(project.outcomes(), "a landed 2");
}

const PRICE_TEST: &str = "def test_price():\n    assert price() == 10\n";
const ADD_TAX_TEST: &str = r"printf 'def test_tax():\n    assert tax()\n' >> tests/test_shop.py";

/// The check demands a test of the tax once there is one, as a coverage threshold would.
fn fully_covered(settings: &str) -> Project {
    let project = Project::new();
    project.write("tests/test_shop.py", PRICE_TEST).write(".gitignore", "report.tap\n").write(".coveragerc", "100\n");
    project.install(
        "suite",
        r"printf 'ok 1 - test_price\n1..1\n' > report.tap
        test ! -e tax || grep -qx 0 .coveragerc || grep -q tax tests/test_shop.py",
    );
    project.settings(&format!("attempts = 1\n[checks.unit]\nrun = 'suite'\n{settings}")).tasks(&["a"]);
    project
}

#[test]
fn a_test_that_is_appended_for_new_code_needs_no_reason_under_a_coverage_threshold() {
    let ran = fully_covered("").agent(&format!("touch tax; {ADD_TAX_TEST}")).laneway("run").exits(0);
    lacks(&ran.stdout, "note on a");
}

#[test]
fn an_appended_test_excuses_no_other_added_line() {
    let project = fully_covered("");
    project.agent(&format!("touch tax; {ADD_TAX_TEST}; echo 'del test_price' >> tests/test_shop.py"));
    project.laneway("run").exits(1).says("passes only with the work's changes to");
}

#[test]
fn reports_in_which_every_old_test_passes_excuse_changed_tests_but_not_a_lower_threshold() {
    for (change, outcome) in
        [("echo '    assert tax()' >> tests/test_shop.py", "a landed 1"), ("echo 0 > .coveragerc", "a failed 1")]
    {
        let project = fully_covered("reports = 'report.tap'");
        project.agent(&format!("touch tax; {change}")).laneway("run");
        assert_eq!(project.outcomes(), outcome, "{change}");
    }
}

#[test]
fn a_repair_may_update_the_row_that_failed_but_not_delete_it() {
    for reports in ["", "reports = 'report.tap'"] {
        for (edit, outcome) in [("s/10/11/", "a landed 2"), ("s/, 10//", "a failed 2")] {
            let project = Project::new();
            project.write("prices", "5\n10\n").write(".gitignore", "report.tap\n");
            project.write("tests/test_shop.py", "@parametrize('n', [5, 10])\ndef test_price(n):\n    assert sold(n)\n");
            project.install(
                "suite",
                r#"n=0; : > report.tap
                for row in $(grep -oE '[0-9]+' tests/test_shop.py); do
                    n=$((n + 1)); result=ok
                    grep -qx $row prices || { result='not ok'; echo "FAILED tests/test_shop.py::test_price[$row]"; }
                    echo "$result $n - test_price[$row]" >> report.tap
                done
                echo 1..$n >> report.tap; ! grep -q 'not ok' report.tap"#,
            );
            project.agent(&format!(
                "case $LANEWAY_ROLE in implement) perl -pi -e s/10/11/ prices;; \
                 *) perl -pi -e '{edit}' tests/test_shop.py; {REASON};; esac"
            ));
            project.settings(&format!("attempts = 2\n[checks.unit]\nrun = 'suite'\n{reports}"));
            project.tasks(&["a"]).laneway("run");
            assert_eq!(project.outcomes(), outcome, "{edit} {reports}");
        }
    }
}

#[test]
fn a_new_ignore_file_of_a_formatter_is_part_of_the_check() {
    let project = Project::new();
    project.install("format", "test ! -e ugly.ts || grep -qs ugly.ts .prettierignore");
    project.agent("touch ugly.ts; echo ugly.ts > .prettierignore");
    project.settings("attempts = 1\n[checks.format]\nrun = 'format'").tasks(&["a"]);
    project.laneway("run").exits(1).says("passes only with the work's changes to .prettierignore");
}

#[test]
fn sound_work_that_deletes_tests_lands_with_a_note() {
    let ran = fully_covered("").agent("rm tests/test_shop.py").laneway("run").exits(0);
    ran.says("later work could break what they covered: test_price");
    let ran = shop("").agent("rm tests/test_readme.sh").laneway("run").exits(0);
    ran.says("later work could break what they covered: tests/test_readme.sh");
}

/// The suite reports the test of the price as the file `mode` says, and a new `tests/first` keeps it from running.
fn with_reports() -> Project {
    let project = Project::new();
    project.write("price", "10\n").write("mode", "run\n").write("rows", "1\n").write(".gitignore", "report.tap\n");
    project.install(
        "suite",
        r#"echo ran >> "$OUT/runs"
        if test -e tests/first; then printf 'ok 1 - first\n1..1\n' > report.tap; exit 0; fi
        case $(cat mode price | xargs) in
            silent*) exit 0;;
            skip*) result='ok 1 - costs_ten # SKIP';;
            'run 10') result='ok 1 - costs_ten';;
            *) result='not ok 1 - costs_ten';;
        esac
        printf '%s\nok 2 - sells[%s]\n1..2\n' "$result" $(cat rows) > report.tap; ! grep -q 'not ok' report.tap"#,
    );
    project
        .settings("attempts = 1\ncheck_jobs = 1\n[checks.unit]\nrun = 'suite'\nreports = 'report.tap'")
        .tasks(&["a"]);
    project
}

#[test]
fn work_that_stops_the_old_tests_needs_a_reason_whichever_files_it_changed() {
    for (way, cause) in [
        ("mkdir tests; touch tests/first", "passes only with the work's changes to tests/first"),
        ("echo skip > mode", "no longer runs tests that pass without this work"),
        ("echo silent > mode", "no longer runs tests that pass without this work"),
    ] {
        with_reports().agent(&format!("{BREAK}; {way}")).laneway("run").exits(1).says(cause);
        with_reports().agent(&format!("{BREAK}; {way}; {REASON}")).laneway("run").exits(0).says("costs_ten");
    }
}

#[test]
fn a_new_test_and_cases_that_follow_from_data_cost_no_extra_run() {
    let project = with_reports();
    let ran = project.agent("echo 2 > rows; mkdir tests; touch tests/second").laneway("run").exits(0);
    lacks(&ran.stdout, "note on a");
    assert_eq!(project.saved("runs").lines().count(), 2);
}
