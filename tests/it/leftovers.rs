//! The output of another tree, or of a failed run, never decides a verdict.

use crate::support::*;

/// Every check runs in the same worktree, and the tasks come one after the other.
fn in_one_worktree(settings: &str) -> Project {
    let project = Project::new();
    project.write(".gitignore", "dist\ncache\nnode_modules\n").write("src/a", "sound\n").write("src/b", "sound\n");
    project.settings(&format!("jobs = 1\ncheck_jobs = 1\nattempts = 1\nhead_start = false\n{settings}"));
    project
}

#[test]
fn stale_output_does_not_pass_a_tree_that_lost_its_source() {
    let project = in_one_worktree("[checks.test]\nrun = 'mkdir -p dist && cp src/* dist && test -e dist/b'");
    project.tasks(&["warms", "deletes needs = ['warms']\nrun = 'rm src/b'"]).laneway("run").exits(1);
    assert_eq!(project.outcomes(), "warms landed 1, deletes failed 1");
}

#[test]
fn a_rejected_tasks_output_does_not_fail_the_next() {
    let project = in_one_worktree("[checks.test]\nrun = 'mkdir -p dist && cp src/* dist && ! grep -r broken dist'");
    project.tasks(&["bad run = 'echo broken > src/c'", "good"]).laneway("run").exits(1);
    assert_eq!(project.outcomes(), "bad failed 1, good landed 1");
    assert!(project.events("queue.resting").is_empty());
}

#[test]
fn a_target_that_a_failed_make_left_does_not_pass_the_rerun() {
    let project = in_one_worktree("[checks.test]\nrun = 'make dist'");
    project.write("Makefile", "dist: src/a\n\tgrep sound src/a > dist\n");
    project.tasks(&["bad run = 'echo broken > src/a'", "good"]).laneway("run").exits(1);
    assert_eq!(project.outcomes(), "bad failed 1, good landed 1");
}

#[test]
fn a_target_that_a_failed_make_left_in_a_cache_is_not_taken_for_flakiness() {
    let project = in_one_worktree("[checks.test]\nrun = 'make cache/out'\n[worktree]\ncaches = ['cache']");
    project.write("Makefile", "cache/out: src/a\n\tmkdir -p cache; grep sound src/a > cache/out\n");
    project.tasks(&["bad run = 'echo broken > src/a'", "good"]).laneway("run").exits(1);
    assert_eq!(project.outcomes(), "bad failed 1, good landed 1");
}

#[test]
fn a_first_check_that_could_be_skipped_runs_for_the_sake_of_a_later_one() {
    let project = in_one_worktree(
        "[checks.build]\nrun = 'cp -R src dist'\nfirst = true\npaths = ['src']\n[checks.test]\nrun = 'grep sound dist/a'",
    );
    project.tasks(&["a", "b needs = ['a']", "bad needs = ['b']\nrun = 'echo broken > src/a'"]).laneway("run").exits(1);
    assert_eq!(project.outcomes(), "a landed 1, b landed 1, bad failed 1");
}

#[test]
fn a_first_check_that_is_cached_runs_for_the_sake_of_a_tasks_own() {
    let project = in_one_worktree("[checks.build]\nrun = 'cp -R src dist'\nfirst = true");
    project.write(
        "tasks.toml",
        "task = [{id='a', title='A'}, {id='b', title='B', needs=['a'], read_only=true, checks=['test -e dist/a']}]",
    );
    project.sh("git add .gitignore src; git commit -qm source");
    project.laneway("run").exits(0);
    assert_eq!(project.outcomes(), "a landed 1, b landed 1");
}

#[test]
fn caches_and_what_the_setup_installed_stay_warm() {
    let project = in_one_worktree(
        "[checks.test]\nrun = 'check'\n[worktree]\nsetup = 'mkdir node_modules && touch node_modules/x'\ncaches = ['cache']",
    );
    project.install(
        "check",
        "test -e b.txt && note $(ls -d cache/old dist/tagged/old dist/old node_modules/old 2>/dev/null)
        mkdir -p cache dist/tagged
        echo 'Signature: 8a477f597d28d172789f06886806bc55' > dist/tagged/CACHEDIR.TAG
        touch cache/old dist/tagged/old dist/old node_modules/old",
    );
    project.tasks(&["a", "b needs = ['a']"]).laneway("run").exits(0);
    assert_eq!(project.notes(), ["cache/old dist/tagged/old node_modules/old"]);
}

#[test]
fn a_setup_that_builds_from_source_runs_again_when_that_changes() {
    let check = "[checks.test]\nrun = 'grep sound dist/a && test -e dist/b && test ! -e dist/c'";
    for change in ["echo broken > src/a", "rm src/b", "touch src/c"] {
        let project = in_one_worktree(&format!("{check}\n[worktree]\nsetup = 'mkdir -p dist && cp src/* dist'"));
        project.tasks(&["warms", &format!("bad needs = ['warms']\nrun = '{change}'"), "good needs = ['warms']"]);
        project.laneway("run").exits(1);
        assert_eq!(project.outcomes(), "warms landed 1, bad failed 1, good landed 1", "{change}");
    }
}

#[test]
fn a_check_that_writes_among_the_setups_products_leaves_nothing_there() {
    let project = in_one_worktree(
        "[checks.test]\nrun = 'cp src/* dist && test -e dist/b'\n[worktree]\nsetup = 'mkdir -p dist && touch dist/stamp'",
    );
    project.tasks(&["warms", "deletes needs = ['warms']\nrun = 'rm src/b'"]).laneway("run").exits(1);
    assert_eq!(project.outcomes(), "warms landed 1, deletes failed 1");
}

#[test]
fn a_poisoned_cache_is_not_taken_for_an_outage() {
    let project = in_one_worktree(
        "[checks.test]\nrun = 'mkdir -p cache && cp src/* cache && ! grep -r broken cache'\n[worktree]\ncaches = ['cache']",
    );
    project.tasks(&["bad run = 'echo broken > src/c'", "good"]).laneway("run").exits(1);
    assert_eq!(project.outcomes(), "bad failed 1, good landed 1");
    assert!(project.events("queue.resting").is_empty());
}
