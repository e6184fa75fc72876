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
fn the_agent_mends_a_merge_whose_two_sides_each_pass_alone() {
    let project = Project::new();
    project.agent("case $T in sync-*) mv rival friend;; *) echo $T > $T.txt;; esac");
    project.check("! { test -e a.txt && test -e rival; }").tasks(&["a"]).laneway("run").exits(0);
    let users_commit = project.write("rival", "mine").commit().sh("git rev-parse HEAD");

    project.laneway("integrate").exits(0);
    assert_eq!(project.task("sync-1")["state"], "landed");
    assert_eq!(project.task("a")["attempts"], 1);
    assert_eq!(project.sh("git ls-files | xargs"), "README.md a.txt friend tasks.toml");
    project.sh(&format!("git merge-base --is-ancestor {users_commit} HEAD"));
    assert_passes_in_a_clean_clone(&project);
}

#[test]
fn no_agent_is_asked_to_mend_what_the_users_branch_fails_by_itself() {
    let project = Project::new();
    project.agent("note $T; echo $T > $T.txt").check("test ! -e bug").tasks(&["a"]).laneway("run").exits(0);
    let head = project.write("bug", "").commit().sh("git rev-parse HEAD");

    project.laneway("integrate").exits(1).complains("check `test` failed with status 1 once merged");
    assert_eq!(project.sh("git rev-parse HEAD"), head);
    assert_eq!(project.notes(), ["a"]);
}

#[test]
fn no_task_is_blamed_for_an_outage_during_the_final_checks() {
    let project = Project::new();
    project.check(r#"test ! -e "$OUT/down""#).tasks(&["a"]).laneway("run").exits(0);

    project.sh(r#"touch "$OUT/down""#);
    project.laneway("integrate").exits(1).complains("check `test` failed with status 1 in a fresh worktree");
    assert_eq!(project.outcomes(), "a landed 1");
    project.sh(r#"rm "$OUT/down""#);
    project.laneway("integrate").exits(0);
}

/// Four tasks land in turn. Task `b` deletes a file that the check needs, and a copy in a cache hides that.
fn run_with_a_hidden_fault(settings: &str, repair: &str) -> Project {
    let project = Project::new();
    project.write(".gitignore", "cache\n").write("src/needed", "x").write("src/other", "x");
    project.install("check", "mkdir -p cache && cp src/* cache && test -e cache/needed");
    project.agent(&format!(
        "note $T; echo $T > $T.txt\nif [ $T = b ]; then if once fault; then rm src/needed; else {repair}; fi; fi"
    ));
    project.settings(&format!(
        "check_jobs = 1\nhead_start = false\n{settings}\n[checks.test]\nrun = 'check'\n[worktree]\ncaches = ['cache']"
    ));
    project.tasks(&["a", "b needs = ['a']", "c needs = ['b']", "d needs = ['c']"]).laneway("run").exits(0);
    assert_eq!(project.outcomes(), "a landed 1, b landed 1, c landed 1, d landed 1");
    project
}

#[track_caller]
fn assert_passes_in_a_clean_clone(project: &Project) {
    project.sh(r#"git clone -q . "$OUT/clone"; cd "$OUT/clone"; check"#);
}

#[test]
fn a_fault_that_a_warm_worktree_hid_is_traced_to_its_task_and_repaired() {
    let project = run_with_a_hidden_fault("", "echo mended > src/needed");
    project.laneway("integrate").exits(0).says("Integrated 4 tasks into main");
    assert_eq!(project.notes(), ["a", "b", "c", "d", "b"]);
    assert_eq!(project.outcomes(), "a landed 1, b landed 2, c landed 1, d landed 1");
    assert_eq!(project.sh("cat a.txt b.txt c.txt d.txt src/needed | xargs"), "a b c d mended");
    assert_passes_in_a_clean_clone(&project);
}

#[test]
fn nothing_is_integrated_when_the_repair_of_a_hidden_fault_fails() {
    let project = run_with_a_hidden_fault("attempts = 2", "echo unrelated > src/other");
    let head = project.sh("git rev-parse HEAD");
    project.laneway("integrate").exits(1).complains("nothing was integrated");
    assert_eq!(project.task("b")["state"], "failed");
    assert_eq!(project.sh("git rev-parse HEAD"), head);
}

#[test]
fn with_no_fresh_check_a_hidden_fault_is_integrated() {
    let project = run_with_a_hidden_fault("fresh_check = false", "true");
    project.laneway("integrate").exits(0);
    assert!(!project.root.join("src/needed").exists());
}

/// Replies as pi does, with no findings, for 1,000 tokens and a dollar.
const PI_APPROVES: &str = r#"read -r _
cat <<'END'
{"type":"message_end","message":{"role":"assistant","content":[{"type":"text","text":"{\"findings\":[]}"}],"usage":{"input":900,"output":100,"cost":{"total":1}}}}
{"type":"agent_settled"}
END"#;

#[test]
fn the_final_review_fails_over_to_the_next_reviewer_and_counts_in_the_runs_usage() {
    let project = Project::new();
    project.install("first", r#"note first $T; case $T in final-review*) exit 75;; esac; echo '{"findings":[]}'"#);
    project.install("pi", &format!("note pi $T\n{PI_APPROVES}"));
    project.settings(
        "reviewer = ['first', 'pi']\n[review]\nfinal = true\n[checks.test]\nrun = 'true'\n\
         [agents.first]\ncommand = ['first']",
    );
    project.tasks(&["a"]).laneway("run").exits(0);
    assert_eq!(project.notes(), ["first a"]);

    project.laneway("integrate").exits(0);
    assert_eq!(project.notes(), ["first a", "first final-review-1", "pi final-review-1"]);
    let status = project.status();
    assert_eq!(status["usage"]["inputTokens"], 900);
    assert_eq!(status["usage"]["outputTokens"], 100);
    assert_eq!(project.read("a.txt"), "a\n");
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
