//! What a person's commands do, and when they are refused.

use std::sync::Arc;

use super::harness::{Run, settings};
use crate::engine::{Command, Input, Offer, Refusal, Retry};
use crate::model::plan::{Instruction, Task, task};
use crate::model::{Blame, Outcome, Rejection, Settings};

#[test]
fn an_answer_to_an_earlier_question_is_refused() {
    let answer = |question: u32| Command::Answer { task: "a".into(), answer: "Yes".into(), question: Some(question) };
    let mut run = Run::started([task("a", &[]), task("b", &[])], settings());
    run.finish("a", Outcome::Asked { question: "Add a test?".into() }).emits(&["a: AttemptFinished", "a: Asked"]);
    run.command(answer(1)).emits(&["a: Answered", "a: Started(implement)"]);
    run.finish("a", Outcome::Asked { question: "Drop the table?".into() });

    assert_eq!(run.refusal(answer(1)), Refusal::OtherQuestion("a".into()));
    assert_eq!(run.state.offers_for(0)[0], Offer::Answer { task: "a".into(), question: 2 });
}

#[test]
fn an_approval_of_text_that_was_reworded_since_is_refused() {
    let approve = |revision: u32| Command::Approve { task: "a".into(), revision: Some(revision) };
    let first_wording = Task { approval: true, ..task("a", &[]) };
    let reworded = Task { instruction: Instruction::Prompt("Drop the table".into()), ..first_wording.clone() };
    let mut run = Run::started([first_wording, task("b", &[])], settings());
    let retry = Retry { reworded: Some(Arc::new(reworded)), ..Retry::default() };
    run.command(Command::Retry("a".into(), retry)).emits(&["a: Retried", "a: ApprovalRequested"]);

    assert_eq!(run.refusal(approve(0)), Refusal::Reworded("a".into()));
    run.command(approve(1)).emits(&["a: Approved", "a: Started(implement)"]);
}

fn accept(work: &str) -> Command {
    Command::Accept { task: "a".into(), reason: "It is needed".into(), work: Some(work.into()) }
}

#[test]
fn accepting_other_work_than_was_last_turned_down_is_refused() {
    let out_of_scope = Outcome::Rejected { rejection: Rejection::Scope { paths: vec!["Cargo.toml".into()] } };
    let mut run = Run::started([task("a", &[]), task("b", &[])], Settings { attempts: 2, ..settings() });
    run.finish("a", out_of_scope.clone());
    run.finish("a", out_of_scope).emits(&["a: AttemptFinished", "a: Rejected", "a: Failed"]);

    assert_eq!(run.refusal(accept("a/1")), Refusal::OtherWork("a".into()));
    run.command(accept("a/2")).emits(&["a: Accepted", "a: Queued", "BatchFormed(2, a)"]);
}

#[test]
fn work_that_fails_a_check_cannot_be_accepted() {
    let mut run = Run::started([task("a", &[])], Settings { attempts: 1, ..settings() });
    run.complete("a");
    run.merge(2);
    run.fail(2, Blame::Change);
    assert_eq!(run.refusal(accept("a/1")), Refusal::NothingToAccept("a".into()));
}

#[test]
fn work_that_was_finished_before_a_message_reached_its_agent_goes_back_at_no_cost() {
    let mut run = Run::started([task("a", &[])], settings());
    run.command(Command::Steer { task: "a".into(), text: "Use tabs".into() })
        .emits(&["a: Steered"])
        .requests(&["Steer(a)"]);
    run.complete("a").emits(&["a: AttemptFinished", "a: Started(implement)"]);
    assert_eq!(run.task("a").attempts.spent, 0);

    run.input(Input::Steered("a".into(), 1)).emits(&["a: SteerDelivered"]);
    run.complete("a").emits(&["a: AttemptFinished", "a: Queued", "BatchFormed(2, a)"]);
}

#[test]
fn a_task_cannot_be_skipped_once_the_branch_is_moving_to_its_work() {
    let mut run = Run::started([task("a", &[])], settings());
    run.complete("a");
    run.merge(2);
    assert!(run.state.offers_for(0).contains(&Offer::Skip("a".into())));
    run.pass(2);
    assert_eq!(run.refusal(Command::Skip("a".into())), Refusal::Landed("a".into()));
    assert!(run.state.offers_for(0).is_empty());
}
