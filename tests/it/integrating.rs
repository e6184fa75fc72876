use crate::support::*;

#[test]
fn unrelated_uncommitted_edits_stay_and_related_ones_stop_it() {
    let project = Project::new();
    project.check("true").tasks(&["a"]).laneway("run").exits(0);
    project.write("README.md", "mine").write("staged", "s").write("a.txt", "in the way").sh("git add staged");
    let before = project.sh("git rev-parse HEAD; git status --porcelain");
    project.laneway("integrate").exits(2).complains("a.txt");
    assert_eq!(
        (project.sh("git rev-parse HEAD; git status --porcelain"), project.read("a.txt")),
        (before, "in the way".into())
    );

    project.sh("rm a.txt");
    project.laneway("integrate").exits(0).says("Integrated 1 task into main");
    assert_eq!(project.sh("cat README.md a.txt; git status --porcelain -uno"), "minea\n M README.md\nA  staged");
    project.laneway("integrate").exits(0);
}

#[test]
fn a_moved_base_is_merged_and_checked_first() {
    let project = Project::new();
    project.check("! { test -e a.txt && test -e rival; }").tasks(&["a"]).laneway("run").exits(0);
    let mut head = project.write("a.txt", "theirs").commit().sh("git rev-parse HEAD");
    project.laneway("integrate").exits(2).complains("conflicts with the run in a.txt");
    assert_eq!(project.sh("git rev-parse HEAD; git status --porcelain -uno"), head);

    project.sh("git rm -q a.txt");
    head = project.write("rival", "").commit().sh("git rev-parse HEAD");
    project.laneway("integrate").exits(1).complains("check `test` failed with status 1 once merged");
    assert_eq!(project.sh("git rev-parse HEAD"), head);

    project.sh("git mv rival friend");
    project.commit().laneway("integrate").exits(0);
    assert_eq!(project.sh("git ls-files | xargs"), "README.md a.txt friend tasks.toml");
}

#[test]
fn a_fault_that_a_warm_worktree_hid_is_found_in_a_fresh_one() {
    for (setting, code) in [("", 1), ("fresh_check = false", 0)] {
        let project = Project::new();
        project.write(".gitignore", "built\n").write("source", "x").agent("rm source").tasks(&["a"]);
        project
            .settings(&format!("check_jobs = 1\n{setting}\n[checks.test]\nrun = 'cp source built; test -e built'"))
            .laneway("run")
            .exits(0);
        project.laneway("integrate").exits(code);
        assert_eq!(project.root.join("source").exists(), code == 1);
    }
}

#[test]
fn a_run_with_no_checks_is_unverified_everywhere() {
    let project = Project::new();
    project.write("go.mod", "").tasks(&["a"]).laneway("run --integrate").exits(2).complains("--unverified");
    project
        .laneway("run")
        .exits(0)
        .says("landed, unverified")
        .says("a test suite (`go test ./...`) that no check seems to run");
    assert_eq!([&project.status()["verified"], &project.events("run.started")[0]["data"]["verified"]], [false, false]);
    project.laneway("runs").says("unverified");
    project.laneway("integrate").exits(2).complains("--unverified");
    project.laneway("integrate --unverified").exits(0).says("unverified");
}

#[test]
fn the_base_branch_moves_even_when_another_is_checked_out() {
    let project = Project::new();
    project.check("true").tasks(&["a"]).laneway("run").exits(0);
    project.sh("git switch -qc elsewhere");
    project.laneway("integrate").exits(0);
    assert_eq!(
        project.sh("git show main:a.txt; git status --porcelain -uno -b; ls"),
        "a\n## elsewhere\nREADME.md\nlaneway.toml\ntasks.toml"
    );
}

#[test]
fn a_plan_is_marked_whether_it_is_untracked_modified_or_edited_during_the_run() {
    let (plan, later) = ("[[task]]\nid = 'a'\ntitle = 'A'\n", "[[task]]\nid = 'later'\ntitle = 'L'\n");
    for committed in [None, Some("# Nothing yet\n"), Some(plan)] {
        let project = Project::new();
        committed.inspect(|text| _ = project.write("tasks.toml", text).commit());
        project.check("true").write("tasks.toml", plan).laneway("run").exits(0);
        project.write("tasks.toml", format!("{plan}{later}")).laneway("integrate").exits(0);
        assert_eq!(project.read("tasks.toml"), format!("{plan}done = true\n{later}"));
        assert_eq!(project.sh("git diff --cached; cat a.txt"), "a");
    }
}

#[test]
fn what_landed_of_a_failed_run_can_be_integrated_and_the_rest_later() {
    let project = Project::new();
    project
        .agent("test $T = b && once b && exit 1; echo $T > $T.txt")
        .settings("attempts = 1\n[checks.test]\nrun = 'true'");
    project.tasks(&["a", "b"]).laneway("run").exits(1);
    project.laneway("integrate").exits(0);
    project.laneway("resume --retry-failed").exits(0);
    assert_eq!(project.status()["integrated"], false);
    project.laneway("integrate").exits(0);
    assert_eq!(project.read("b.txt"), "b\n");
}
