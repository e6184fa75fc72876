//! An empty or broken side file stops nothing, and costs no work.

use crate::support::*;

const EMPTY_ALL: &str = r#"find "$HOME" .git/laneway -name '*.json' | while read -r file; do : > "$file"; done"#;

fn killed_while_working() -> Project {
    let project = Project::new();
    project.agent(r#"if once first; then pwd > "$OUT/worktree"; echo half > half; hold a; fi; echo x > x"#);
    let run = project.tasks(&["a"]).start("run");
    project.stage.hear("a");
    run.kill();
    project
}

#[test]
fn a_new_run_works_when_every_side_file_is_empty() {
    let project = Project::new();
    project.agent("echo $T > $T.txt; echo LANEWAY_LEARNING: $T is easy").check("true").tasks(&["a", "b"]);
    project.laneway("run --only a").exits(0);
    project.sh(EMPTY_ALL);
    project.laneway("run --only b").exits(0);
    lacks(project.laneway("gc").exits(0).stdout, "Kept");
    assert_eq!(project.sh("git worktree list | wc -l").trim(), "1");
}

#[test]
fn unsaved_work_lands_although_its_worktrees_record_and_its_progress_are_empty() {
    let project = killed_while_working();
    project.sh(EMPTY_ALL);
    project.laneway("resume").exits(0);
    assert_eq!(project.landed("half"), "half");
}

#[test]
fn a_worktree_that_may_hold_work_is_kept_when_no_record_of_it_is_left() {
    let project = killed_while_working();
    project.sh(&format!("{EMPTY_ALL}; echo broken > .git/worktrees/agent-1/laneway-record"));
    project.laneway("resume").exits(0);
    project.laneway("gc").exits(0).says("its record was damaged");
    assert_eq!(project.read(format!("{}/half", project.saved("worktree").trim())), "half\n");
}

#[test]
fn work_is_saved_although_both_indexes_are_empty() {
    let project = killed_while_working();
    project.sh(": > .git/worktrees/agent-1/index; : > .git/worktrees/agent-1/laneway-index");
    project.laneway("resume").exits(0);
    assert_eq!(project.landed_files(), "README.md half tasks.toml x");
}

#[test]
fn edits_in_a_checkout_survive_damage_to_its_side_file() {
    let project = Project::new();
    project.agent("if once first; then echo half > half; exit 1; fi").settings("attempts = 1").tasks(&["a"]);
    project.laneway("run").exits(1);
    let path = project.sh("laneway checkout a");
    project.sh(&format!("echo mine > '{path}/half'; {EMPTY_ALL}"));
    assert_eq!(project.sh("laneway checkout a"), path);
    assert_eq!(project.read(format!("{path}/half")), "mine\n");
}
