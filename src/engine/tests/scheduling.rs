//! Which task gets an agent, and when.

use super::harness::{Run, settings, spec};
use crate::engine::Command;
use crate::model::plan::{Task, task};
use crate::model::{Blame, Cause, Outage, OutageCause, Outcome, Reach, Rejection, Settings};

#[test]
fn a_task_starts_on_the_tip_once_its_prerequisite_has_landed() {
    let mut run = Run::new(spec([task("a", &[]), task("b", &["a"])], settings()));
    run.advance().emits(&["CheckStarted(1)", "a: Started(implement)"]).requests(&["Check(1)", "Attempt(a)"]);
    run.pass(1);
    run.complete("a").emits(&["a: AttemptFinished", "a: Queued", "BatchFormed(2, a)"]);

    run.merge_and_land(2).emits(&["BatchLanded(2)", "a: Landed", "b: Started(implement)"]);
    assert_eq!(run.assignment("b").base, "a@2");
}

#[test]
fn a_slot_is_free_again_as_soon_as_its_work_is_queued() {
    let mut run = Run::new(spec([task("a", &[]), task("b", &[]), task("c", &[])], Settings { jobs: 2, ..settings() }));
    run.advance().emits(&["CheckStarted(1)", "a: Started(implement)", "b: Started(implement)"]);
    run.complete("a").emits(&["a: AttemptFinished", "a: Queued", "c: Started(implement)"]);
}

#[test]
fn the_task_with_the_longest_path_ahead_of_it_starts_first() {
    let tasks = [task("lone", &[]), task("first", &[]), task("second", &["first"])];
    let mut run = Run::new(spec(tasks, Settings { jobs: 1, ..settings() }));
    run.advance().emits(&["CheckStarted(1)", "first: Started(implement)"]);
}

#[test]
fn a_task_keeps_others_out_of_its_scope_until_it_has_landed() {
    let scoped = |id: &str, scope: &str| Task { scope: vec![scope.into()], ..task(id, &[]) };
    let mut run = Run::new(spec([scoped("a", "src"), scoped("b", "src/b.rs"), scoped("c", "docs")], settings()));
    run.advance().emits(&["CheckStarted(1)", "a: Started(implement)", "c: Started(implement)"]);
    run.pass(1);
    run.complete("a").emits(&["a: AttemptFinished", "a: Queued", "BatchFormed(2, a)"]);
    run.merge_and_land(2).emits(&["BatchLanded(2)", "a: Landed", "b: Started(implement)"]);
}

#[test]
fn tasks_that_name_the_same_mutex_take_turns() {
    let holding = |id: &str, mutex: &str| Task { mutex: Some(mutex.into()), ..task(id, &[]) };
    let mut run = Run::new(spec([holding("a", "db"), holding("b", "db"), holding("c", "port")], settings()));
    run.advance().emits(&["CheckStarted(1)", "a: Started(implement)", "c: Started(implement)"]);
    run.pass(1);
    run.complete("a");
    run.merge_and_land(2).emits(&["BatchLanded(2)", "a: Landed", "b: Started(implement)"]);
}

#[test]
fn a_run_pauses_when_all_that_is_left_needs_approval() {
    let mut run = Run::new(spec([Task { approval: true, ..task("a", &[]) }], settings()));
    run.advance().emits(&["CheckStarted(1)", "a: ApprovalRequested"]);
    run.pass(1).emits(&["CheckFinished(1)", "Finished(paused)"]);
    assert_eq!(run.standing().cause, Some(Cause::Approval { task: "a".into() }));

    run.command(Command::Approve { task: "a".into(), revision: None }).emits(&["a: Approved"]).requests(&[]);
    run.resume().emits(&["Resumed", "a: Started(implement)"]);
}

#[test]
fn a_dependent_gets_a_head_start_on_queued_work() {
    let mut run = Run::started([task("a", &[]), task("b", &["a"])], Settings { head_start: true, ..settings() });
    run.complete("a").emits(&["a: AttemptFinished", "a: Queued", "BatchFormed(2, a)", "b: Started(implement on a)"]);
    run.merge_and_land(2).emits(&["BatchLanded(2)", "a: Landed", "b: CaughtUp"]);
}

#[test]
fn a_head_start_is_recalled_at_no_cost_when_its_prerequisite_is_rejected() {
    let mut run = Run::started([task("a", &[]), task("b", &["a"])], Settings { head_start: true, ..settings() });
    run.complete("a");
    run.merge(2);
    run.fail(2, Blame::Change)
        .emits(&["CheckFinished(2)", "BatchDropped(2)", "a: Rejected", "b: Recalled", "a: Started(repair)"])
        .requests(&["Cancel(Attempt(b))", "Attempt(a)"]);

    run.complete("b").emits(&["b: AttemptFinished"]);
    assert_eq!(run.task("b").attempts.spent, 0);
}

#[test]
fn a_task_that_has_spent_its_attempts_fails_and_blocks_its_dependents() {
    let mut run = Run::started([task("a", &[]), task("b", &["a"])], Settings { attempts: 2, ..settings() });
    let no_change = Outcome::Rejected { rejection: Rejection::NoChange };
    run.finish("a", no_change.clone()).emits(&["a: AttemptFinished", "a: Rejected", "a: Started(repair)"]);
    run.finish("a", no_change).emits(&[
        "a: AttemptFinished",
        "a: Rejected",
        "a: Failed",
        "b: Blocked",
        "Finished(failed)",
    ]);
    assert_eq!(run.standing().cause, Some(Cause::TasksFailed { tasks: vec!["a".into()] }));
}

#[test]
fn the_next_agent_takes_over_after_an_outage_and_no_attempt_is_spent() {
    let mut run = Run::started([task("a", &[])], Settings { agent: vec!["main".into(), "spare".into()], ..settings() });
    let outage =
        Outage { cause: OutageCause::Quota, reach: Reach::Program, message: "no quota".into(), resets_at: None };
    run.finish("a", Outcome::Outage(outage)).emits(&["a: AttemptFinished", "AgentBackedOff", "a: Started(implement)"]);
    assert_eq!(run.assignment("a").agent.as_deref(), Some("spare"));
    assert_eq!(run.assignment("a").attempt, 1);
}
