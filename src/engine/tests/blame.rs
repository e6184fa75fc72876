//! Who is held to account when a check fails: a task, the tip, or nobody.

use super::harness::{Decided, Run, failed_check, settings, spec};
use crate::engine::{Effect, Input};
use crate::model::plan::task;
use crate::model::{Blame, Cause, Culprit, FinalChecks, Settings};

#[test]
fn a_failed_batch_is_halved_until_its_culprit_stands_alone() {
    let ids = ["a", "b", "c", "d"];
    let mut run = Run::new(spec(ids.map(|id| task(id, &[])), settings()));
    run.advance();
    for id in ids {
        run.complete(id);
    }
    run.pass(1).emits(&["CheckFinished(1)", "BatchFormed(2, a b c d)"]);
    run.merge(2);

    run.fail(2, Blame::Undecided).emits(&["CheckFinished(2)", "BatchDropped(2)", "BatchSplit", "BatchFormed(3, a b)"]);
    run.merge_and_land(3).emits(&["BatchLanded(3)", "a: Landed", "b: Landed", "BatchFormed(4, c)"]);
    run.merge(4);
    run.fail(4, Blame::Change).emits(&[
        "CheckFinished(4)",
        "BatchDropped(4)",
        "c: Rejected",
        "BatchFormed(5, d)",
        "c: Started(repair)",
    ]);
}

#[test]
fn nobody_is_blamed_until_it_is_known_how_the_base_fares() {
    let mut run = Run::new(spec([task("a", &[])], Settings { check_jobs: 2, ..settings() }));
    run.advance();
    run.complete("a");
    run.merge(2);
    run.fail(2, Blame::Change).emits(&["CheckFinished(2)"]);
    run.pass(1).emits(&["CheckFinished(1)", "BatchDropped(2)", "a: Rejected", "a: Started(repair)"]);
}

#[test]
fn work_that_fails_as_a_red_tip_does_waits_for_a_task_that_mends_the_tip() {
    let mut run = Run::new(spec([task("a", &[]), task("mender", &[])], settings()));
    run.advance();
    run.fail(1, Blame::Undecided).emits(&["CheckFinished(1)", "BaseRed"]);
    run.complete("a");
    run.merge(2);
    run.fail(2, Blame::Tip).emits(&["CheckFinished(2)", "BatchDropped(2)", "a: Waiting"]);

    run.complete("mender");
    run.merge_and_land(3).emits(&["BatchLanded(3)", "mender: Landed", "a: Queued", "BatchFormed(4, a)"]);
}

#[test]
fn a_green_tip_that_starts_to_fail_is_an_outage_and_the_queue_tries_again_later() {
    let mut run = Run::started([task("a", &[])], settings());
    run.complete("a");
    run.merge(2);
    run.fail(2, Blame::Tip).emits(&["CheckFinished(2)", "BatchDropped(2)", "QueueBackedOff"]).requests(&[]);
    run.wait().emits(&["BatchFormed(3, a)"]);
    run.merge_and_land(3).emits(&["BatchLanded(3)", "a: Landed", "Finished(completed)"]);
}

#[test]
fn the_first_failure_after_an_outage_counts_against_nobody() {
    let mut run = Run::started([task("a", &[])], settings());
    run.complete("a");
    run.merge(2);
    run.fail(2, Blame::Tip);
    run.wait();
    run.merge(3);
    run.fail(3, Blame::Change).emits(&["CheckFinished(3)", "BatchDropped(3)", "QueueRecovered", "BatchFormed(4, a)"]);
}

/// Returns a run in which `a` has landed as the commit `a@2`, and whose final checks are running.
fn in_final_checks() -> Run {
    let mut run = Run::started([task("a", &[])], settings());
    run.complete("a");
    run.merge_and_land(2);
    run.integrate().emits(&["IntegrationStarted", "FinalChecksStarted"]).requests(&["FinalChecks"]);
    run
}

fn fail_final_checks(run: &mut Run, culprit: Culprit) -> Decided {
    let failures = vec![failed_check(Blame::Undecided)];
    run.input(Input::FinallyChecked(Ok(FinalChecks::Failed { repo: None, failures, culprit })))
}

#[test]
fn a_landed_task_that_fails_the_final_checks_is_repaired_and_checked_in_a_clean_worktree() {
    let mut run = in_final_checks();
    fail_final_checks(&mut run, Culprit::Commit("a@2".into())).emits(&[
        "IntegrationPostponed",
        "a: SentBack",
        "a: Rejected",
        "a: Started(repair)",
    ]);
    run.complete("a");

    let Decided(merged) = run.merge(3);
    let [Effect::Check(_, request)] = merged.effects.as_slice() else { panic!("the repair is not checked") };
    assert!(request.clean);
    assert!(request.candidates[0].broke_the_tip);

    run.pass(3);
    run.land(3).emits(&["BatchLanded(3)", "a: Landed", "FinalChecksStarted"]);
}

#[test]
fn no_task_is_sent_back_when_the_users_own_branch_fails_the_final_checks() {
    let mut run = in_final_checks();
    fail_final_checks(&mut run, Culprit::Branch { is_merged: true })
        .emits(&["IntegrationFailed", "Finished(completed)"]);
    assert!(matches!(run.integration_failure(), Some(Cause::FinalChecks { is_merged: true, .. })));
}
