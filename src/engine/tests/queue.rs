//! How finished work gets through the merge queue.

use super::harness::{Run, settings, spec};
use crate::model::plan::{Task, task};
use crate::model::{Blame, RepoSpec, Repository, Settings};

#[test]
fn work_is_merged_then_checked_then_landed() {
    let mut run = Run::started([task("a", &[])], settings());
    run.complete("a").emits(&["a: AttemptFinished", "a: Queued", "BatchFormed(2, a)"]).requests(&["Merge(2)"]);
    run.merge(2).emits(&["BatchMerged(2)", "CheckStarted(2)"]).requests(&["Check(2)"]);
    run.pass(2).emits(&["CheckFinished(2)", "BatchLanding(2)"]).requests(&["Land(2)"]);
    run.land(2).emits(&["BatchLanded(2)", "a: Landed", "Finished(completed)"]).requests(&[]);
    assert_eq!(run.state.home().tip, "a@2");
}

#[test]
fn tasks_that_finish_while_the_checks_are_busy_share_the_next_batch() {
    let mut run = Run::started([task("a", &[]), task("b", &[]), task("c", &[])], settings());
    run.complete("a");
    run.merge(2);
    run.complete("c").emits(&["c: AttemptFinished", "c: Queued"]);
    run.complete("b").emits(&["b: AttemptFinished", "b: Queued"]);
    run.pass(2).emits(&["CheckFinished(2)", "BatchLanding(2)", "BatchFormed(3, c b)"]);
}

/// Returns a run that is checking `a` as batch 2, and `b` on top of it as batch 3.
fn checking_two_batches() -> Run {
    let mut run = Run::started([task("a", &[]), task("b", &[])], Settings { check_jobs: 2, ..settings() });
    run.complete("a");
    run.merge(2);
    run.complete("b");
    run.merge(3);
    assert_eq!(run.state.home().batches[1].onto, "a@2");
    run
}

#[test]
fn a_batch_that_passes_early_lands_after_the_one_ahead_of_it() {
    let mut run = checking_two_batches();
    run.pass(3).emits(&["CheckFinished(3)"]);
    run.pass(2).emits(&["CheckFinished(2)", "BatchLanding(2)"]);
    run.land(2).emits(&["BatchLanded(2)", "a: Landed", "BatchLanding(3)"]);
}

#[test]
fn a_batch_that_was_built_on_a_failed_one_is_formed_again() {
    let mut run = checking_two_batches();
    run.fail(2, Blame::Change)
        .emits(&[
            "CheckFinished(2)",
            "BatchDropped(3)",
            "BatchDropped(2)",
            "a: Rejected",
            "BatchFormed(4, b)",
            "a: Started(repair)",
        ])
        .requests(&["Cancel(Check(3))", "Merge(4)", "Attempt(a)"]);
}

#[test]
fn a_conflict_goes_back_to_an_agent_and_spends_no_attempt() {
    let mut run = Run::started([task("a", &[]), task("b", &[])], settings());
    run.complete("a");
    run.merge_and_land(2);
    run.complete("b");
    run.conflict(3, "lib.rs").emits(&["b: Conflicted", "BatchDropped(3)", "b: Released", "b: Started(resolve)"]);
    run.complete("b").emits(&["b: AttemptFinished", "b: Queued", "BatchFormed(4, b)"]);
    assert_eq!(run.task("b").attempts.spent, 1);
}

#[test]
fn conflicts_in_the_same_file_are_resolved_one_at_a_time() {
    let mut run = Run::started([task("a", &[]), task("b", &[]), task("c", &[])], settings());
    run.complete("a");
    run.complete("b");
    run.complete("c");
    run.merge_and_land(2);
    run.conflict(3, "lib.rs").emits(&[
        "b: Conflicted",
        "c: Conflicted",
        "BatchDropped(3)",
        "b: Released",
        "b: Started(resolve)",
    ]);
    run.complete("b");
    run.merge_and_land(4).emits(&["BatchLanded(4)", "b: Landed", "c: Released", "c: Started(resolve)"]);
}

#[test]
fn a_landing_that_a_crash_cut_off_is_finished_and_not_checked_again() {
    let mut run = Run::started([task("a", &[])], settings());
    run.complete("a");
    run.merge(2);
    run.pass(2);
    run.resume().emits(&["Resumed"]).requests(&["Land(2)"]);
    run.land(2).emits(&["BatchLanded(2)", "a: Landed", "Finished(completed)"]);
}

#[test]
fn a_crash_costs_an_unchecked_batch_but_no_work() {
    let mut run = Run::started([task("a", &[]), task("b", &[])], settings());
    run.complete("a");
    run.merge(2);
    run.resume().emits(&["Resumed", "BatchFormed(3, a)"]).requests(&["Recover(b)", "Merge(3)"]);
}

#[test]
fn work_in_another_repository_lands_there_before_its_done_mark_lands_with_the_plan() {
    let mut settings = Settings { check_jobs: 2, ..settings() };
    settings.repos.insert("lib".into(), Repository { checks: settings.checks.clone(), ..Repository::default() });
    let mut spec = spec([Task { repo: Some("lib".into()), ..task("a", &[]) }], settings);
    spec.repos.insert("lib".into(), RepoSpec { path: "../lib".into(), base: "lib-base".into(), base_branch: None });
    let mut run = Run::new(spec);
    run.advance().emits(&["CheckStarted(1)", "CheckStarted(2)", "a: Started(implement)"]);
    run.pass(1);
    run.pass(2);
    run.complete("a");

    run.merge_and_land(3).emits(&["BatchLanded(3)", "a: Arrived", "BatchFormed(4, a)"]);
    run.merge_and_land(4).emits(&["BatchLanded(4)", "a: Landed", "Finished(completed)"]);
    assert_eq!(run.task("a").commits.work.as_deref(), Some("a@3"));
    assert_eq!(run.task("a").commits.mark.as_deref(), Some("a@4"));
}
