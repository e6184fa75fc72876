//! The user amends, resets or rebases the branch that a run started from.

use crate::support::*;

const AMEND: &str = "git rm -q dump.sql; git commit -q --amend --allow-empty -m Amended";

/// The last commit before the run adds `dump.sql`.
fn with_a_dump(tasks: &[&str]) -> Project {
    let project = Project::new();
    project.check("true").tasks(tasks).write("dump.sql", "private").commit();
    project
}

#[track_caller]
fn assert_main_has(project: &Project, tasks: &str, files: &str) {
    assert_eq!(project.sh("git log main --format=%h -- dump.sql"), "");
    assert_eq!(project.sh("git log --reverse --format='%(trailers:key=Laneway-Task,valueonly)' main | xargs"), tasks);
    assert_eq!(project.sh("git ls-files | xargs"), files);
}

#[test]
fn only_the_runs_commits_are_brought_in_and_each_only_once() {
    for rewrite in [AMEND, "git reset -q --hard HEAD~"] {
        let project = with_a_dump(&["a", "b approval = true"]);
        project.laneway("run").exits(3);
        project.sh(&format!("{rewrite}; laneway integrate"));
        assert_main_has(&project, "a", "README.md a.txt tasks.toml");

        let head = project.sh("git rm -q a.txt; git commit -qm Remove; git rev-parse HEAD");
        assert_eq!(project.sh("laneway integrate > /dev/null; git rev-parse HEAD"), head);
        project.sh("laneway approve b; laneway resume; laneway integrate");
        assert_main_has(&project, "a b", "README.md b.txt tasks.toml");
    }
}

#[test]
fn commits_that_were_integrated_and_then_rebased_are_not_repeated() {
    let project = with_a_dump(&["a", "b approval = true"]);
    project.laneway("run").exits(3);
    project.sh("laneway integrate; git rebase -q --onto HEAD~2 HEAD~");
    project.sh("laneway approve b; laneway resume; laneway integrate");
    assert_main_has(&project, "a b", "README.md a.txt b.txt tasks.toml");
}

#[test]
fn the_copied_commits_are_checked_before_the_branch_moves() {
    let project = with_a_dump(&["a"]);
    project.check("test -e dump.sql -o ! -e a.txt").laneway("run").exits(0);
    let head = project.sh(&format!("{AMEND}; git rev-parse HEAD"));
    project.agent("true").laneway("integrate").exits(1);
    assert_eq!(project.sh("git rev-parse HEAD"), head);
}

#[test]
fn a_sync_takes_what_was_dropped_out_of_the_run() {
    for rewrite in [AMEND, "git reset -q --hard HEAD~"] {
        let project = with_a_dump(&["a"]);
        project.sh(&format!("laneway run; {rewrite}; laneway sync; laneway sync"));
        assert_eq!(project.landed_files(), "README.md a.txt tasks.toml");
        project.sh("laneway integrate; laneway integrate");
        assert_main_has(&project, "a sync-1", "README.md a.txt tasks.toml");
    }
}

#[test]
fn a_run_that_was_split_off_twice_brings_the_earlier_work_and_nothing_else() {
    let project = with_a_dump(&["a", "b approval = true", "c approval = true"]);
    project.laneway("run").exits(3);
    project.sh("laneway split; laneway approve b");
    project.laneway("resume").exits(3);
    project.sh(&format!("laneway split; laneway approve c; laneway resume; {AMEND}; laneway integrate"));
    assert_main_has(&project, "a b c", "README.md a.txt b.txt c.txt tasks.toml");
}

#[test]
fn combined_runs_bring_their_own_work_and_nothing_else() {
    let project = with_a_dump(&["a", "b"]);
    let [a, b] = ["a", "b"].map(|task| {
        project.laneway(&format!("run --only {task}")).exits(0);
        project.status()["run"].clone()
    });
    project.sh(&format!("{AMEND}; laneway combine {a} {b}; laneway integrate"));
    assert_eq!(project.sh("git log main --format=%h -- dump.sql"), "");
    assert_eq!(project.sh("git ls-files | xargs"), "README.md a.txt b.txt tasks.toml");
}

/// The remote is a folder, and `gh` a script that opens any request.
fn with_a_remote(project: &Project) {
    project.install("gh", r#"case $2 in list) echo '[]' ;; *) cat > /dev/null; echo request/1 ;; esac"#);
    project.sh("git init -q --bare ../bare; git remote add origin ../bare; git push -q origin HEAD~:refs/heads/main");
}

#[test]
fn a_pull_request_publishes_unpushed_commits_only_when_asked_to() {
    let project = with_a_dump(&["a"]);
    with_a_remote(&project);
    project.laneway("run").exits(0);
    project.laneway("integrate --pr").exits(2).complains("1 commit of yours").complains("--with-unpushed");
    assert_eq!(project.sh("git -C ../bare for-each-ref --format='%(refname)'"), "refs/heads/main");
    project.laneway("integrate --pr --with-unpushed").exits(0).says("request/1");
}

#[test]
fn a_pull_request_never_publishes_a_dropped_commit() {
    let project = with_a_dump(&["a"]);
    with_a_remote(&project);
    project.sh(&format!("laneway run; {AMEND}"));
    project.laneway("integrate --pr --with-unpushed").exits(2).complains("main no longer has");
}

#[test]
fn what_the_user_took_out_of_integrated_commits_stays_out() {
    let rewrites =
        ["git reset -q --soft HEAD~2; git rm -qf a.txt; git commit -qm Squashed", "git rebase -q --onto HEAD~2 HEAD~"];
    for rewrite in rewrites {
        for next in ["true", "laneway sync", "laneway split"] {
            let project = Project::new();
            project.check("true").tasks(&["a", "b needs = ['a']", "c approval = true"]).laneway("run").exits(3);
            project.sh(&format!("laneway integrate; {rewrite}; {next}"));
            project.sh("laneway approve c; laneway resume; laneway integrate");
            assert_eq!(project.sh("git ls-files '*.txt' | xargs"), "b.txt c.txt", "{rewrite}; {next}");
        }
    }
}

#[test]
fn a_revert_takes_out_a_commit_that_the_user_has_reworded() {
    let project = Project::new();
    project.check("true").tasks(&["a"]).laneway("run --integrate").exits(0);
    project.sh("git commit -q --amend -m 'Add a'; laneway revert a --reason Wrong; laneway integrate");
    assert_eq!(project.sh("git ls-files '*.txt'"), "");
}

#[test]
fn an_integration_that_was_wholly_undone_is_brought_again() {
    let project = Project::new();
    project.check("true").tasks(&["a", "b approval = true"]).laneway("run").exits(3);
    project.sh("laneway integrate; git commit -q --amend -m 'Add a'; laneway approve b; laneway resume");
    project.sh("laneway integrate; git reset -q --hard HEAD~; laneway integrate");
    assert_eq!(project.sh("git ls-files '*.txt' | xargs"), "a.txt b.txt");
}
