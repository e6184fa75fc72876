//! Agent programs that are too old for their harness.

use crate::harnesses::recorded;
use crate::support::*;

fn with_codex(version: &str, script: &str) -> Project {
    let project = recorded("codex", script, "");
    project.sh(&format!(r#"echo '{version}' > "$OUT/version"; : > "$OUT/asked""#));
    project
}

fn times_asked(project: &Project) -> usize {
    project.saved("asked").lines().count()
}

#[test]
fn an_old_program_is_a_settings_error_before_any_attempt_until_it_is_upgraded() {
    let project = with_codex("codex-cli 0.1.0", "echo x > x; relive success");
    project.laneway("run").exits(2).complains("is version 0.1.0, and the harness `codex` needs");
    assert!(project.notes().is_empty());
    project.laneway("runs").exits(0).says("no runs");

    // The program's file stays the same, as a version manager's shim does.
    project.sh(r#"echo 'codex-cli 99.0.0' > "$OUT/version""#);
    project.laneway("run").exits(0);
}

#[test]
fn reading_a_plan_asks_no_program_for_its_version() {
    let project = with_codex("codex-cli 0.1.0", "");
    project.laneway("tasks").exits(0);
    project.laneway("run --dry-run").exits(0);
    assert_eq!(times_asked(&project), 0);
}

#[test]
fn a_program_is_asked_again_only_once_its_file_has_changed() {
    let project = with_codex("codex-cli 99.0.0", "relive http_401_bounded");
    project.laneway("run").exits(3);
    project.laneway("resume").exits(3);
    assert_eq!(times_asked(&project), 1);

    project.install("codex", "").sh(r#"echo 'codex-cli 0.1.0' > "$OUT/version""#);
    project.laneway("resume").exits(2).complains("is version 0.1.0");
}

#[test]
fn a_wrapper_that_gives_no_version_is_let_through() {
    with_codex("Starting the agent", "echo x > x; relive success").laneway("run").exits(0);
}

#[test]
fn a_program_of_another_name_is_not_asked() {
    let project = with_codex("codex-cli 0.1.0", "echo x > x; relive success");
    project.install("wrapper", r#"exec codex "$@""#).settings("agent = 'codex'\n[agents.codex]\nprogram = 'wrapper'");
    project.laneway("run").exits(0);
    assert_eq!(times_asked(&project), 0);
}
