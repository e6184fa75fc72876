//! The report readers, on what real test runners write.

use crate::support::*;

/// The base has one failing test. One task adds a passing test, one a failing test, and one breaks the file.
fn tolerates_only_the_old_failure(
    project: &Project,
    check: &str,
    file: &str,
    test: impl Fn(&str, bool) -> String,
    names: [&str; 2],
) {
    let append = |id: &str, text: String| {
        std::fs::write(project.out.join(id), text).unwrap();
        format!("{id} scope = ['{file}']\nrun = 'cat \"$OUT/{id}\" >> {file}'")
    };
    let header = std::fs::read_to_string(project.root.join(file)).unwrap_or_default();
    project
        .write(file, header + &test("old", false) + &test("fine", true))
        .write(".gitignore", "target\nreports\nCargo.lock\n");
    project.settings(&format!("attempts = 1\n[checks.unit]\nretries = 0\n{check}"));
    project.tasks(&[
        &append("good", test("added", true)),
        &append("bad", test("new", false)),
        &append("broken", "(((".into()),
    ]);
    project.laneway("run").exits(1);
    assert_eq!(project.outcomes(), "good landed 1, bad failed 1, broken failed 1");
    assert_eq!(project.task("good")["checks"], json!([{"name": "unit", "outcome": "known", "tests": [names[0]]}]));
    assert_eq!(project.task("bad")["checks"][0]["tests"], json!([names[1]]));
}

#[test]
#[ignore = "run by tests/real.sh"]
fn pytest() {
    let project = Project::new().with_tools(&["pytest"]);
    let test = |name: &str, passes| format!("def test_{name}():\n    assert {}\n", u8::from(passes));
    let check = "run = 'pytest --junitxml=reports/junit.xml'\nreports = 'reports'";
    tolerates_only_the_old_failure(
        &project,
        check,
        "tests/test_a.py",
        test,
        ["tests.test_a.test_old", "tests.test_a.test_new"],
    );
}

#[test]
#[ignore = "run by tests/real.sh"]
fn nodes_test_runner() {
    for (reporter, file, names) in
        [("tap", "r.tap", ["old #1", "new #1"]), ("junit", "r.xml", ["test.old #1", "test.new #1"])]
    {
        let project = Project::new().with_tools(&["node"]);
        project.write("a.test.js", "const { test } = require('node:test');\nconst assert = require('node:assert');\n");
        let test = |name: &str, passes| format!("test('{name} #1', () => assert.ok({passes}));\n");
        let check = format!("run = 'node --test --test-reporter={reporter} > {file}'\nreports = '{file}'");
        tolerates_only_the_old_failure(&project, &check, "a.test.js", test, names);
    }
}

#[test]
#[ignore = "run by tests/real.sh"]
fn a_test_file_that_node_cannot_load_is_never_a_known_failure() {
    for (reporter, file) in [("tap", "r.tap"), ("junit", "r.xml")] {
        let project = Project::new().with_tools(&["node"]);
        project.write("a.test.js", "require('./missing');").settings(&format!(
            "[checks.unit]\nrun = 'node --test --test-reporter={reporter} > {file}'\nreports = '{file}'"
        ));
        project.tasks(&["a"]).laneway("run").exits(3).says("red without this work too");
    }
}

#[test]
#[ignore = "run by tests/real.sh"]
fn cargo_nextest() {
    let project = Project::new().with_tools(&["cargo-nextest"]);
    let toolchain = std::path::Path::new(env!("CARGO")).parent().unwrap().display();
    project
        .write("Cargo.toml", "[package]\nname = 'kit'\nedition = '2021'\n")
        .write(".config/nextest.toml", "[profile.default.junit]\npath = 'junit.xml'\n");
    let test = |name: &str, passes| format!("#[test]\nfn {name}() {{ assert!({passes}) }}\n");
    let check = format!(
        "run = 'PATH=\"{toolchain}:$PATH\" cargo nextest run --offline --no-fail-fast'\nreports = 'target/nextest'"
    );
    tolerates_only_the_old_failure(&project, &check, "src/lib.rs", test, ["kit.old", "kit.new"]);
}

#[test]
#[ignore = "run by tests/real.sh"]
fn a_namesake_a_parent_or_a_hook_that_fails_in_node_is_a_new_failure() {
    let tests = "const { after, describe, test } = require('node:test');
        const failsWith = (file) => () => require('node:assert').ok(!require('node:fs').existsSync(file));
        describe('one', () => { test('old', failsWith('README.md')); after(failsWith('hook.txt')); });
        describe('two', () => { test('old', failsWith('namesake.txt')); });
        test('parent', async (t) => { await t.test('child', () => {}); failsWith('parent.txt')(); });";
    for (reporter, file) in [("tap", "r.tap"), ("junit", "r.xml")] {
        let project = Project::new().with_tools(&["node"]);
        project.write("a.test.js", tests).settings(&format!(
            "attempts = 1\n[checks.unit]\nrun = 'node --test --test-reporter={reporter} > {file}'\nreports = '{file}'"
        ));
        project.tasks(&["good", "namesake", "parent", "hook"]).laneway("run").exits(1);
        assert_eq!(project.outcomes(), "good landed 1, namesake failed 1, parent failed 1, hook failed 1");
    }
}

const DOCTESTED: &str =
    "def price():\n    '''\n    >>> price() > 0\n    True\n    >>> price()\n    10\n    '''\n    return 10\n";
const BREAK: &str = "perl -pi -e 's/return 10/return 11/' shop.py";
const SKIP: &str = r"perl -pi -e 's/>>> price\(\)$/$&  # doctest: +SKIP/' shop.py README.rst";
const REWRITE: &str = "perl -pi -e 's/^( *)10$/${1}11/' shop.py README.rst";
const REASON: &str = "echo 'LANEWAY_TESTS_CHANGED: the price has risen'";
const DOCTEST_CHECKS: [&str; 3] = [
    "run = 'pytest --doctest-modules --junitxml=reports/t.xml'\nreports = 'reports'",
    "run = 'pytest --doctest-modules'",
    "run = 'python3 -m doctest README.rst'",
];

fn doctested(attempts: u32, check: &str, agent: &str) -> Project {
    let project = Project::new().with_tools(&["pytest", "python3"]);
    project
        .write(".gitignore", "reports\n__pycache__\n")
        .write("shop.py", DOCTESTED)
        .write("tax.py", DOCTESTED.replace("price", "tax"))
        .write("README.rst", ">>> from shop import price\n>>> price()\n10\n");
    project.settings(&format!("attempts = {attempts}\n[checks.unit]\nretries = 0\n{check}"));
    project.agent(agent).tasks(&["a"]);
    project
}

#[test]
#[ignore = "run by tests/real.sh"]
fn a_doctest_that_is_skipped_or_rewritten_needs_a_reason() {
    for check in DOCTEST_CHECKS {
        for way in [SKIP, REWRITE] {
            let project = doctested(1, check, &format!("{BREAK}; {way}"));
            project.laneway("run").exits(1).says("passes only with the work's changes to");
        }
    }
}

#[test]
#[ignore = "run by tests/real.sh"]
fn with_a_reason_a_repair_may_rewrite_the_doctest_that_failed_but_not_skip_it() {
    for check in DOCTEST_CHECKS {
        for (way, outcome) in [(SKIP, "a failed 2"), (REWRITE, "a landed 2")] {
            let agent = format!("if [ $LANEWAY_ROLE = implement ]; then {BREAK}; else {way}; {REASON}; fi");
            let project = doctested(2, check, &agent);
            project.laneway("run");
            assert_eq!(project.outcomes(), outcome, "{check} {way}");
        }
    }
}

#[test]
#[ignore = "run by tests/real.sh"]
fn a_module_or_a_function_with_doctests_may_be_deleted_or_renamed() {
    for change in ["rm tax.py", "mv tax.py duty.py", "perl -pi -e s/tax/duty/ tax.py"] {
        let ran = doctested(1, DOCTEST_CHECKS[0], change).laneway("run").exits(0);
        lacks(&ran.stdout, "note on a");
    }
}

#[test]
#[ignore = "run by tests/real.sh"]
fn a_new_file_that_replaces_or_ends_the_runner_hides_no_failure() {
    let ends = r#"printf 'import pytest\ndef test_x():\n    pytest.exit("", returncode=0)\n' > a_test.py"#;
    for (check, way, file) in [
        (DOCTEST_CHECKS[0], ends, "a_test.py"),
        (DOCTEST_CHECKS[1], ends, "a_test.py"),
        (DOCTEST_CHECKS[2], "touch doctest.py", "doctest.py"),
    ] {
        let project = doctested(1, check, &format!("{BREAK}; {way}"));
        project.laneway("run").exits(1).says(&format!("passes only with the work's changes to {file}"));
    }
}
