//! `integrate` beside the user's own work: operations under way, crashes, and edits to the plan.

use rustix::process::Signal;

use crate::support::*;

#[test]
fn a_branch_is_not_moved_during_a_rebase_a_bisection_or_a_merge_in_any_worktree() {
    let operations = [
        ("git rebase -q --exec false HEAD~ || true", "a rebase"),
        ("git bisect start HEAD HEAD~2", "a bisection"),
        ("git merge -q --no-ff --no-commit $(git commit-tree -m Side -p HEAD 'HEAD^{tree}')", "a merge"),
    ];
    for (operation, name) in operations {
        let project = Project::new();
        project.check("true").tasks(&["a"]).commit().laneway("run").exits(0);
        let head = project.sh("git rev-parse main");
        project.sh(&format!("git switch -qc other; git worktree add -q ../second main; cd ../second; {operation}"));
        project.laneway("integrate").exits(2).complains(&format!("{name} is under way on main"));
        assert_eq!(project.sh("git rev-parse main"), head);
    }
}

#[test]
fn a_branch_that_is_switched_to_during_the_checks_moves_with_its_files() {
    let project = Project::new();
    project.check("true").tasks(&["a"]).sh("laneway run; git switch -qc other");
    let integration = project.check("hold checking").start("integrate");
    project.stage.hear("checking");
    project.sh("git switch -q main");
    project.stage.release("checking");
    integration.exits(0);
    assert_eq!(project.sh("cat a.txt; git status --porcelain -uno"), "a");
}

/// Git is killed along with Laneway after it has written `a.txt` and `b/new`, and before `z.txt`.
fn killed_while_updating_the_checkout() -> Project {
    let project = Project::new();
    project.agent("echo new text > a.txt; mkdir b; echo new > b/new; echo new > m.held; echo new > z.txt");
    project.write("a.txt", "old\n").write("z.txt", "old\n").write(".gitattributes", "*.held filter=held\n");
    project.check("true").tasks(&["a"]).laneway("run").exits(0);
    // Only the user's checkout has the settings file.
    let filter = r#"if test -e laneway.toml && once held; then echo $PPID > "$OUT/git"; hold writing; fi; cat"#;
    project.install("held", filter).sh("git config filter.held.smudge held");

    let mut integration = project.start("integrate");
    project.stage.hear("writing");
    // While stopped, Laneway cannot clean up after git.
    integration.signal(Signal::STOP);
    project.sh(r#"kill -9 "$(cat "$OUT/git")""#);
    integration.child.kill().unwrap();
    integration.child.wait().unwrap();
    project.stage.release("writing");
    project.sh("test -e .git/index.lock -a -e b/new");
    project
}

#[test]
fn an_integration_that_was_killed_while_writing_files_is_finished_by_the_next() {
    let project = killed_while_updating_the_checkout();
    project.write("a.txt", "new t").write("README.md", "mine").laneway("integrate").exits(0);
    assert_eq!(project.sh("cat a.txt b/new m.held z.txt | xargs"), "new text new new new");
    assert_eq!(project.sh("git status --porcelain -uno"), " M README.md");
}

#[test]
fn an_edit_made_after_a_killed_integration_is_still_protected() {
    let project = killed_while_updating_the_checkout();
    project.write("a.txt", "mine").laneway("integrate").exits(2).complains("would be overwritten: a.txt");
    assert_eq!(project.read("a.txt"), "mine");
    assert_eq!(project.sh("git status --porcelain"), " M a.txt\n?? laneway.toml");
}

#[test]
fn a_task_that_was_reworded_since_its_agent_read_it_stays_open() {
    for after_the_edit in ["true", "git commit -qam Reword", "git commit -qam Reword; laneway sync"] {
        let project = Project::new();
        project.check("true").tasks(&["a size = 's'", "b"]).laneway("run").exits(0);
        project.write("tasks.toml", project.read("tasks.toml").replace("Do a", "Do otherwise")).sh(after_the_edit);
        project.laneway("integrate").exits(0).says("`a` has changed in tasks.toml");
        let tasks = &project.json("tasks")["tasks"];
        assert_eq!([&tasks[0]["done"], &tasks[1]["done"]], [false, true], "{after_the_edit}");
        has(project.read("tasks.toml"), "Do otherwise");
    }
}

#[test]
fn a_task_that_was_reworded_after_its_run_was_combined_stays_open() {
    for after_the_edit in ["true", "git commit -qam Reword"] {
        let project = Project::new();
        project.check("true").tasks(&["a size = 's'", "b"]);
        let [a, b] = ["a", "b"].map(|task| {
            project.laneway(&format!("run --only {task}")).exits(0);
            project.status()["run"].clone()
        });
        project.laneway(&format!("combine {a} {b}")).exits(0);
        project.write("tasks.toml", project.read("tasks.toml").replace("Do a", "Do otherwise")).sh(after_the_edit);
        project.laneway("integrate").exits(0).says("`a` has changed in tasks.toml");
        let tasks = &project.json("tasks")["tasks"];
        assert_eq!([&tasks[0]["done"], &tasks[1]["done"]], [false, true], "{after_the_edit}");
    }
}

#[test]
fn the_mark_of_a_reverted_task_is_taken_back_in_an_uncommitted_plan() {
    let project = Project::new();
    project.write("t.md", "- [ ] 1. Login\n- [ ] 2. Logout\n").sh("laneway run t.md --check true --integrate");
    project.write("t.md", format!("{}- [ ] 3. Later\n", project.read("t.md")));
    project.sh("laneway revert 2; laneway integrate");
    assert_eq!(project.read("t.md"), "- [x] 1. Login\n- [ ] 2. Logout\n- [ ] 3. Later\n");
}

#[test]
fn combining_keeps_the_checks_of_every_run() {
    let project = Project::new();
    project.agent(r#"test $LANEWAY_ROLE != implement || touch "$T.txt""#).tasks(&["a", "b"]);
    let [a, b] = ["a --check true", "b --check 'test ! -e a.txt -o ! -e b.txt'"].map(|arguments| {
        project.laneway(&format!("run --only {arguments}")).exits(0);
        project.status()["run"].clone()
    });
    project.laneway(&format!("combine {a} {b}")).exits(1);
}

#[test]
fn a_changed_lock_file_brings_advice_to_install_again() {
    let project = Project::new();
    project.agent("echo locked > Gemfile.lock").check("true").tasks(&["a"]).laneway("run").exits(0);
    project.laneway("integrate").exits(0).says("Gemfile.lock changed, so install your dependencies again");
}
