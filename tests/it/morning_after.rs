use crate::support::*;

#[test]
fn sync_brings_a_moved_base_in_through_the_resolver_and_the_checks_and_starts_nothing_else() {
    let project = Project::new();
    project.agent(r#"note "$T $LANEWAY_ROLE"; case $LANEWAY_ROLE in resolve) echo both > a.txt ;; repair) rm bug ;; *) echo "$T" > "$T.txt" ;; esac"#);
    project.check("test ! -e bug").tasks(&["a", "b approval = true"]).laneway("run").exits(3);
    project.laneway("approve b").exits(0);
    project.laneway("sync").exits(0);
    project.write("a.txt", "theirs").write("bug", "").write(".laneway/note", "x").commit();
    project.laneway("integrate").exits(2).complains("laneway sync");

    project.laneway("sync").exits(0);
    assert_eq!(project.notes(), ["a implement", "sync-1 resolve", "sync-1 repair"]);
    assert_eq!(
        (project.landed("a.txt"), project.landed_files()),
        ("both".into(), ".laneway/note README.md a.txt tasks.toml".into())
    );
    project.sh("laneway resume; laneway integrate");
    assert_eq!(project.sh("git rev-parse HEAD"), text(&project.status()["tip"]));
}

#[test]
fn a_sync_that_cannot_pass_the_checks_leaves_the_branch_alone() {
    let project = Project::new();
    project.check("test ! -e bug").tasks(&["a"]).laneway("run").exits(0);
    let tip = project.status()["tip"].clone();
    project.write("bug", "").commit().laneway("sync").exits(1).complains("`sync-1` has not landed");
    assert_eq!(project.status()["tip"], tip);

    project.sh("git rm -q bug; git commit -qm Mend; laneway sync; laneway resume");
    assert_eq!(project.status()["state"], "completed");
}

#[test]
fn revert_takes_out_a_task_and_its_dependents_and_opens_them_again() {
    let project = Project::new();
    project.agent(r#"cat > "$OUT/$T"; echo "$T" > "$T.txt""#).check("true");
    project.tasks(&["a", "b needs = ['a']", "c needs = ['b']", "d"]).laneway("run").exits(0);
    project.laneway("revert b --reason 'It is slow'").exits(0);
    assert_eq!(project.outcomes(), "a landed 1, b pending 0, c pending 0, d landed 1, revert-1 landed 0");
    assert_eq!(
        (project.landed_files(), project.landed("tasks.toml").matches("done = true").count()),
        ("README.md a.txt d.txt tasks.toml".into(), 2)
    );
    project.laneway("revert b").exits(2);

    project.sh("laneway resume; laneway integrate; test -e c.txt");
    has(project.saved("b"), "It is slow");
}

#[test]
fn revert_unticks_only_its_own_box_among_neighbours_and_an_agent_settles_other_conflicts() {
    let project = Project::new();
    project.agent(r#"case $T in revert-1) grep -q '^<<<<' log && echo t003 > log ;; T002) echo t002 > log ;; T003) echo t003 >> log ;; *) touch $T ;; esac"#);
    let boxes = "# Tasks\n\n## Phase 1\n\n- [ ] T001 [P] One in a.rs\n- [ ] T002 [P] Two in b.rs\n- [ ] T003 [P] Three in c.rs\n";
    project.write("specs/x/tasks.md", boxes).write("log", "").commit().settings("head_start = false\njobs = 1");
    project.sh("laneway run --only T002; laneway add T003 --prompt Three; laneway resume; laneway revert T002");
    assert_eq!((project.landed("log"), project.landed("specs/x/tasks.md") + "\n"), ("t003".into(), boxes.into()));

    project.agent("touch $T").sh("laneway run --again; laneway revert T002");
    assert_eq!(
        project.landed("specs/x/tasks.md") + "\n",
        boxes.replace("[ ] T001", "[x] T001").replace("[ ] T003", "[x] T003")
    );
}

#[test]
fn a_revert_in_a_live_run_recalls_the_dependent_that_is_at_work() {
    let project = Project::new();
    project.agent(r#"echo "$T" >> "$T.txt"; test $T = b && once early && hold b; true"#).settings("head_start = false");
    let run = project.tasks(&["a", "b needs = ['a']"]).start("run");
    project.stage.hear("b");
    project.laneway("revert a").exits(0);
    run.exits(0);
    assert_eq!((project.trailers(), project.landed("b.txt")), ("a revert-1 a b".into(), "b\nb".into()));
}

#[test]
fn unfinished_tasks_are_split_off_with_their_work() {
    let project = Project::new();
    project
        .agent(r#"echo "$T" >> "$T.txt"; test $T != b || ! once failed"#)
        .settings("attempts = 1\n[checks.t]\nrun = 'true'");
    project.tasks(&["a", "b needs = ['a']", "c needs = ['b']"]).laneway("run").exits(1);
    let (old, new) = (project.status()["run"].clone(), project.json("split --only b"));
    assert_eq!((project.outcomes(), &new["state"]), ("b pending 0, c pending 0".into(), &json!("paused")));
    assert_eq!(project.json(&format!("status {old}"))["state"], "completed");

    project.sh("laneway resume; laneway integrate");
    assert_eq!((project.read("a.txt"), project.read("b.txt")), ("a\n".into(), "b\nb\n".into()));
    assert_eq!(project.json(&format!("status {old}"))["integrated"], true);
}

#[test]
fn runs_are_combined_into_one_branch_only_if_they_pass_together() {
    let project = Project::new();
    project
        .agent(r#"test $LANEWAY_ROLE != implement || touch "$T.txt""#)
        .check("test ! -e a.txt -o ! -e rival.txt")
        .tasks(&["a", "b", "rival"]);
    let [a, b, rival] = ["a", "b", "rival"].map(|task| {
        project.laneway(&format!("run --only {task}")).exits(0);
        project.status()["run"].clone()
    });
    project.laneway(&format!("combine {a} {rival}")).exits(1);
    assert_eq!(project.landed_files(), "README.md a.txt tasks.toml");

    project.laneway(&format!("combine {a} {b}")).exits(0);
    project.sh("laneway integrate; test -e a.txt -a -e b.txt");
    assert_eq!(project.json("run --dry-run --again")["order"], json!(["rival"]));
}

#[test]
fn the_report_has_each_tasks_story_and_agents_text_stays_text() {
    let project = Project::new();
    project.agent(r#"echo x > "$T.txt"; touch "test_$T.py"; printf 'Fixes #1 `@all` <b>|\033[2J'; test $T = a"#);
    project.install("check", "test ! -e a.txt || ! once flake").settings("attempts = 2\n[checks.unit]\nrun = 'check'");
    project.tasks(&["a scope = ['a.txt']", "b needs = ['a']"]).laneway("run").exits(1);

    let report = project.json("report");
    let [a, b] = [0, 1].map(|at| &report["tasks"][at]);
    assert_eq!((&a["checks"][0]["outcome"], &a["scopeChanges"]), (&json!("flaky"), &json!(["test_a.py"])));
    assert_eq!(
        (&b["state"], &b["refs"]),
        (&json!("failed"), &json!([project.work_ref("b", 1), project.work_ref("b", 2)]))
    );
    assert_eq!(report["criticalPath"], json!(["a", "b"]));
    let sum = |member: &str| a[member].as_u64().unwrap() + b[member].as_u64().unwrap();
    assert_eq!(report["time"]["agentMs"], sum("agentMs"));
    project
        .laneway("report")
        .exits(0)
        .says("- Its agent said: `` Fixes #1 `@all` <b>| ``\n")
        .says("| `b` | failed | 2 |");
    project.laneway("runs").says("1/2 landed  1 failed  3 attempts");
}

#[test]
fn a_run_whose_revert_has_failed_is_not_integrated() {
    let project = Project::new();
    project
        .agent(r#"test $T = revert-1 || touch "$T.txt""#)
        .check("test ! -e b.txt -o -e a.txt")
        .settings("jobs = 1\n[checks.t]\nrun = 'check'");
    project.tasks(&["a", "b"]).sh("laneway run");
    project.laneway("revert a").exits(1);
    project.laneway("integrate").exits(2).complains("`revert-1` is to take out");
}

#[test]
fn a_run_that_was_split_off_does_not_bring_in_what_was_reverted_since() {
    let project = Project::new();
    project.check("true").tasks(&["a", "b approval = true"]).laneway("run").exits(3);
    let old = project.status()["run"].clone();
    let new = project.json("split")["run"].clone();
    project.sh(&format!("laneway approve b; laneway resume; laneway revert a {old}"));
    project.laneway(&format!("integrate {new}")).exits(2).complains("has since reverted");
    project.sh(&format!("laneway combine {old} {new}; laneway integrate; test -e b.txt -a ! -e a.txt"));
}
