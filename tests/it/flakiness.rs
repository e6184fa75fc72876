//! Once a check has been seen to fail on some work, one pass is not enough.

use crate::support::*;

/// On trees that have the file `shaky`, the check passes (`p`) and fails (`f`) in this order, over and over.
fn with_luck(pattern: &str, settings: &str) -> Project {
    let project = Project::new();
    project.install(
        "check",
        &format!(
            r#"if test ! -e shaky; then test -e "$OUT/hold-base" && once base && hold base; exit 0; fi
            note run
            perl -e 'exit(substr($ARGV[0], ($ARGV[1] - 1) % length $ARGV[0], 1) eq "f")' {pattern} $(wc -l < "$OUT/notes")"#
        ),
    );
    project.agent("echo $LANEWAY_ATTEMPT > shaky").settings(&format!("{settings}\n[checks.test]\nrun = 'check'"));
    project
}

#[test]
fn work_that_never_failed_is_checked_once() {
    let project = with_luck("p", "");
    project.tasks(&["a"]).laneway("run").exits(0);
    assert_eq!(project.notes().len(), 1);
}

#[test]
fn one_failure_is_outweighed_by_four_passes_and_two_by_five() {
    for (pattern, runs) in [("fpppp", 5), ("fpfpppp", 7)] {
        let project = with_luck(pattern, "attempts = 1");
        project.tasks(&["a"]).laneway("run").exits(0).says("is flaky");
        assert_eq!(project.notes().len(), runs);
    }
}

#[test]
fn work_that_fails_four_times_in_five_lands_neither_by_a_rerun_nor_by_a_repair() {
    for pattern in ["fpfff", "ffpff", "fffpf", "ffffp"] {
        let project = with_luck(pattern, "");
        project.tasks(&["a"]).laneway("run").exits(1);
        assert_eq!(project.outcomes(), "a failed 3", "{pattern}");
    }
}

#[test]
fn a_failure_in_a_batch_counts_against_a_pass_after_the_split() {
    let project = with_luck("fpfff", "check_jobs = 1\nattempts = 1");
    project.agent("hold $T; touch $T").tasks(&["shaky", "sound"]).sh(r#"touch "$OUT/hold-base""#);
    let mut run = project.start("run");
    for task in ["shaky", "sound"] {
        project.stage.release(task);
        run.until(&format!("task.queued {task}"));
    }
    project.stage.release("base");
    run.exits(1);
    assert_eq!(project.outcomes(), "shaky failed 1, sound landed 1");
}
