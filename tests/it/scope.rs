use crate::support::*;

#[test]
fn overlapping_scopes_take_turns_and_disjoint_globs_do_not() {
    let project = Project::new();
    project.agent("hold $T; mkdir -p src; ls src > src/$T.$T").tasks(&[
        "rs scope = ['src/*.rs']",
        "md scope = ['src/*.md']",
        "all scope = ['src']",
    ]);
    let run = project.start("run");
    ["rs", "md"].into_iter().for_each(|task| project.stage.hear(task));
    assert_eq!(project.task("all")["state"], "pending");
    ["rs", "md", "all"].into_iter().for_each(|task| project.stage.release(task));
    run.exits(0);
    assert_eq!(project.landed("src/all.all"), "all.all\nmd.md\nrs.rs");
}

#[test]
fn a_change_outside_the_scope_is_sent_back_warned_of_or_let_through() {
    for (enforcement, outcomes, warned) in
        [("strict", "a landed 2", false), ("warn", "a landed 1", true), ("off", "a landed 1", false)]
    {
        let project = Project::new();
        project.agent(r#"mkdir -p src; echo x > src/x; if once first; then echo stray > README.md; else cat > "$OUT/prompt"; git checkout HEAD README.md; fi"#);
        let ran = project
            .settings(&format!("enforcement = '{enforcement}'"))
            .tasks(&["a scope = ['src/**']"])
            .laneway("run")
            .exits(0);
        assert_eq!(
            (&*project.outcomes(), ran.stdout.contains("note on a: it changed files outside")),
            (outcomes, warned)
        );
        assert_eq!(project.landed("README.md") == "stray", enforcement != "strict");
        if enforcement == "strict" {
            has(project.saved("prompt"), "if they are new:\n\n- README.md");
        }
    }
}

#[test]
fn lock_files_tests_and_new_neighbours_amend_the_scope_and_stray_logs_stay_out() {
    let project = Project::new();
    project
        .write("Cargo.lock", "")
        .write("src/limit.py", "")
        .write("tests/test_limit.py", "")
        .tasks(&["a scope = ['Cargo.toml', 'src/limit.py']"]);
    project.agent("for file in Cargo.toml Cargo.lock src/limit.py src/helper.py tests/test_limit.py debug.log; do echo x > $file; done");
    project.laneway("run").exits(0).says("kept out of the commit: debug.log");
    assert_eq!(
        project.events("scope.amended")[0]["data"]["paths"],
        json!(["Cargo.lock", "src/helper.py", "tests/test_limit.py"])
    );
    lacks(project.landed_files(), "debug.log");
    assert_eq!(project.sh(&format!("git show {}:debug.log", project.work_ref("a", 1))), "x");
}

#[test]
fn settings_and_check_definitions_change_only_under_a_scope_that_names_them() {
    for path in ["laneway.toml", ".forge/verify", ".laneway/plugins/x.wasm"] {
        let project = Project::new();
        project
            .agent(&format!("mkdir -p $(dirname {path}); echo $T > {path}"))
            .settings("attempts = 1\nenforcement = 'off'");
        project.tasks(&["none", "broad scope = ['**']", &format!("named scope = ['{path}']")]).laneway("run").exits(1);
        assert_eq!(project.outcomes(), "none failed 1, broad failed 1, named landed 1");
    }
}

#[test]
fn an_agents_edits_to_the_marks_never_land() {
    for (scope, edit, lands) in [
        ("", "done = true", false),
        ("scope = ['tasks.toml', 'x']", "done = true", false),
        ("scope = ['tasks.toml', 'x']", "# remark", true),
    ] {
        let project = Project::new();
        project.agent(&format!("echo x > x; echo '{edit}' >> tasks.toml")).tasks(&[&format!("a {scope}"), "other"]);
        project.laneway("run --only a --integrate --unverified").exits(0);
        assert_eq!(project.json("tasks")["tasks"][1]["done"], false);
        assert_eq!(project.read("tasks.toml").ends_with(&format!("{edit}\n")), lands);
    }
}

#[test]
fn accept_overrides_a_scope_verdict_on_the_record_but_never_the_checks() {
    let project = Project::new();
    project.agent("mkdir -p far; echo x > far/$T").settings("attempts = 1\n[checks.test]\nrun = 'test ! -e far/b'");
    project.tasks(&["a scope = ['a']", "b scope = ['b']"]).laneway("run").exits(1);
    project.laneway("accept a").exits(2).complains("--reason");
    project.sh("laneway accept a --reason 'it belongs there'; laneway accept b --reason too");
    project.laneway("resume").exits(1);
    assert_eq!(project.outcomes(), "a landed 1, b failed 1");
    assert_eq!(project.events("task.accepted")[0]["data"]["reason"], "it belongs there");
    project.laneway("accept b --reason please").exits(2).complains("nothing else can be accepted");
}
