//! What happens as a budget runs out.

use std::sync::Arc;
use std::time::Duration;

use super::harness::{Run, settings};
use crate::engine::{Command, Input, Offer};
use crate::model::plan::task;
use crate::model::{BranchMove, Budget, Cause, FinalChecks, Limit, Limits, Outcome, Review, Settings};

const RUN_BUDGET_SPENT: Cause = Cause::BudgetSpent { task: None, limit: Limit::Tokens { amount: 1000 } };

fn with_tokens(tokens: u64) -> Settings {
    Settings { budget: Budget { tokens: Some(tokens), ..Budget::default() }, ..settings() }
}

#[test]
fn a_run_warns_once_when_its_agents_together_have_used_four_fifths_of_the_budget() {
    let mut run = Run::started([task("a", &[]), task("b", &[])], with_tokens(1000));
    run.use_tokens("a", 700).emits(&["a: Used"]);
    run.use_tokens("b", 100).emits(&["b: Used", "BudgetWarning"]);
    run.use_tokens("b", 200).emits(&["b: Used"]);
}

#[test]
fn a_spent_budget_stops_the_agents_but_finished_work_still_lands() {
    let mut run = Run::started([task("a", &[]), task("b", &[])], with_tokens(1000));
    run.complete("a");
    run.use_tokens("b", 1000).emits(&["b: Used", "BudgetWarning", "ShutdownBegan"]).requests(&["Cancel(Attempt(b))"]);
    run.finish("b", Outcome::Interrupted).emits(&["b: AttemptFinished"]);

    run.merge_and_land(2).emits(&["BatchLanded(2)", "a: Landed", "Finished(paused)"]);
    assert_eq!(run.standing().cause, Some(RUN_BUDGET_SPENT));
    assert_eq!(run.task("b").attempts.spent, 0);
}

#[test]
fn a_run_that_has_spent_its_budget_goes_on_only_once_that_is_raised() {
    let mut run = Run::started([task("a", &[])], with_tokens(1000));
    run.use_tokens("a", 1000);
    run.finish("a", Outcome::Interrupted);
    run.resume().emits(&["Resumed", "Finished(paused)"]);

    let offers = run.state.offers_at_rest(&run.standing());
    assert_eq!(offers[0], Offer::RaiseRunBudget(Limit::Tokens { amount: 2000 }));
    run.command(Command::Reconfigure(Arc::new(with_tokens(2000)))).emits(&["Reconfigured"]);
    run.resume().emits(&["Resumed", "a: Started(implement)"]);
}

#[test]
fn a_tasks_own_budget_stops_only_its_own_agent() {
    let budget = Budget { task: Limits { tokens: Some(1000), ..Limits::default() }, ..Budget::default() };
    let mut run = Run::started([task("a", &[]), task("b", &[])], Settings { budget, ..settings() });
    run.use_tokens("a", 1000).requests(&["Cancel(Attempt(a))"]);
    run.finish("a", Outcome::Interrupted);
    run.complete("b");

    run.merge_and_land(2).emits(&["BatchLanded(2)", "b: Landed", "Finished(paused)"]);
    let limit = Limit::Tokens { amount: 1000 };
    assert_eq!(run.standing().cause, Some(Cause::BudgetSpent { task: Some("a".into()), limit }));
}

#[test]
fn a_time_budget_wakes_the_engine_to_warn_and_then_to_stop() {
    let budget = Budget { time: Some(Duration::from_secs(100)), ..Budget::default() };
    let mut run = Run::started([task("a", &[])], Settings { budget, ..settings() });
    run.wait().emits(&["Clocked", "BudgetWarning"]);
    run.wait().emits(&["Clocked", "ShutdownBegan"]).requests(&["Cancel(Attempt(a))"]);
}

#[test]
fn the_final_review_counts_against_the_budget() {
    let review = Review { whole_run: true, ..Review::default() };
    let mut run =
        Run::started([task("a", &[])], Settings { reviewer: vec!["critic".into()], review, ..with_tokens(1000) });
    run.use_tokens("a", 700);
    run.complete("a").emits(&["a: AttemptFinished", "a: Checking", "CheckStarted(2)"]);
    run.pass(2).emits(&["CheckFinished(2)", "a: ReviewRequested", "a: ReviewStarted"]);
    run.finish("a", Outcome::Reviewed { findings: Vec::new() });
    run.merge_and_land(3);
    run.integrate();

    let branch_move =
        BranchMove { repo: None, branch: "HEAD".into(), from: "base".into(), to: "a@3".into(), results: Vec::new() };
    run.input(Input::FinallyChecked(Ok(FinalChecks::Passed(vec![branch_move])))).requests(&["Attempt(final-review-1)"]);
    run.use_tokens("final-review-1", 300).requests(&["Cancel(Attempt(final-review-1))"]);
    run.finish("final-review-1", Outcome::Interrupted).emits(&[
        "final-review-1: AttemptFinished",
        "IntegrationFailed",
        "final-review-1: Advised",
        "Finished(completed)",
    ]);
    assert_eq!(run.integration_failure(), Some(RUN_BUDGET_SPENT));
}
