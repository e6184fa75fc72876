//! Why a run or a task is stuck, waiting or failed, in words.

use std::fmt;

use crate::model::plan::TaskId;
use crate::model::{Cause, CheckResult, Failure, Limit, Rejection, RepairEnding, Shortfall};
use crate::text::{count, list};

const NOT_INTEGRATED: &str = "nothing was integrated";

impl fmt::Display for Cause {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        match self {
            Self::PausedByUser => f.write_str("paused by the user"),
            Self::StoppedByUser => f.write_str("stopped by the user"),
            Self::RunnerDied => f.write_str("its runner died"),
            Self::NewWork => f.write_str("it has new work, which starts once it is resumed"),
            Self::OtherTasksWait => f.write_str("its other tasks wait until it is resumed"),
            Self::Question { task } => write!(f, "task `{task}` needs an answer"),
            Self::Approval { task } => write!(f, "task `{task}` needs approval"),
            Self::Suggestion { suggestion } => write!(f, "suggestion {suggestion} needs a decision"),
            Self::BudgetSpent { task, limit } => {
                write!(f, "{} has reached its budget of {limit}", budget_owner(task.as_deref()))
            }
            Self::AgentUnavailable { agent, message } => write!(f, "agent `{agent}` is unavailable: {message}"),
            Self::AgentOverBudget { task } => {
                write!(f, "the agent of task `{task}` stopped at a spending limit of its own")
            }
            Self::NoAgent { task } => write!(f, "task `{task}` needs an agent, and none is set"),
            Self::CutOffRepeatedly { task, times, message } => {
                write!(f, "task `{task}` has been cut off in mid-work {times} times in a row: {message}")
            }
            Self::RedBranch { failures } => {
                write!(f, "the run's branch is red without this work too: {}", list(failures))?;
                write_log_pointer(f, failures)
            }
            Self::CheckOutage { failures } => {
                write!(f, "{} on a tip where it passed before, so the cause lies outside the code", list(failures))?;
                write_log_pointer(f, failures)
            }
            Self::BrokenCheck { failure } => write!(f, "{failure}. Correct it in laneway.toml"),
            Self::Fault { message } | Self::Unworkable { message } | Self::PlanError { message } => {
                f.write_str(message)
            }
            Self::NoBase { task } => write!(f, "task `{task}` found no base to start from"),

            Self::TasksFailed { tasks } => write_failed_tasks(f, tasks),
            Self::StoppedOnFailure { task } => write!(f, "`{task}` failed, and on_failure is \"stop\""),
            Self::NotStarted { tasks } => {
                write!(f, "{} did not start, as on_failure is \"finish\"", count(*tasks, "task"))
            }
            Self::GoalNotMet { rounds, shortfalls } => {
                write!(f, "the goal is not met after {}: {}", count(*rounds, "round"), list(shortfalls))
            }

            Self::Rejected { rejection, ending } => write_rejection(f, rejection, *ending),
            Self::UnresolvedConflict { paths, rejection } => write_unresolved_conflict(f, paths, rejection.as_deref()),
            Self::Blocked { by } => write!(f, "it needs `{by}`, which did not land"),
            Self::Moved { to } => write!(f, "moved to run {to}"),

            Self::BranchConflict { repo, branch, paths } => {
                let repo = in_repo(repo.as_deref());
                write!(f, "{NOT_INTEGRATED}: {repo}{branch} has moved, and conflicts with the run in {}", list(paths))
            }
            Self::FinalChecks { repo, failures, is_merged } => {
                let repo = in_repo(repo.as_deref());
                write!(f, "{NOT_INTEGRATED}: {repo}{} {}", list(failures), place_of_final_checks(*is_merged))?;
                write_output(f, failures)
            }
            Self::RepairFailed { task, is_merged, cause } => write_failed_repair(f, task, *is_merged, cause),
            Self::FinalReview { findings } => write!(f, "{NOT_INTEGRATED}: the final review found: {}", list(findings)),
            Self::NotIntegrated { problem } => f.write_str(&problem.with_hint()),

            Self::Recorded { reason } => f.write_str(reason),
        }
    }
}

impl fmt::Display for Limit {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        match self {
            Self::Usd { amount } => write!(f, "${amount}"),
            Self::Tokens { amount } => write!(f, "{amount} tokens"),
            Self::Time { amount } => write!(f, "{}", humantime::format_duration(*amount)),
        }
    }
}

impl fmt::Display for Shortfall {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        match self {
            Self::Finding { finding } => write!(f, "{finding}"),
            Self::FailingCheck { name } => write!(f, "check `{name}` fails"),
            Self::FailedTask { task, cause } => write!(f, "task `{task}` has failed: {cause}"),
        }
    }
}

/// Names whose budget is meant: a task's or, with no task, the whole run's.
pub(super) fn budget_owner(task: Option<&str>) -> String {
    match task {
        Some(task) => format!("task `{task}`"),
        None => "the run".into(),
    }
}

/// Completes "the checks failed …", for the checks that run before integrating.
pub(super) fn place_of_final_checks(is_merged: bool) -> &'static str {
    if is_merged { "once merged with the branch's new commits" } else { "in a fresh worktree" }
}

/// Opens a sentence about a repository other than the plan's.
fn in_repo(name: Option<&str>) -> String {
    name.map(|name| format!("in {name}, ")).unwrap_or_default()
}

fn write_failed_tasks(f: &mut fmt::Formatter, tasks: &[TaskId]) -> fmt::Result {
    match tasks {
        [] => f.write_str("not every task has landed"),
        [task] => write!(f, "task `{task}` failed"),
        _ => write!(f, "{} tasks failed: {}", tasks.len(), list(tasks)),
    }
}

fn write_rejection(f: &mut fmt::Formatter, rejection: &Rejection, ending: RepairEnding) -> fmt::Result {
    match ending {
        RepairEnding::AttemptsSpent { attempts } => {
            write!(f, "{rejection} (after {})", count(attempts as usize, "attempt"))
        }
        RepairEnding::ChangedNothing => write!(f, "{rejection}; a repair changed nothing"),
        RepairEnding::Hopeless => write!(f, "{rejection}"),
    }
}

fn write_unresolved_conflict(f: &mut fmt::Formatter, paths: &[String], rejection: Option<&Rejection>) -> fmt::Result {
    // Work that the user did by hand is merged outside the queue, so no conflicting paths are recorded for it.
    if paths.is_empty() {
        f.write_str("its conflict was not resolved")?;
    } else {
        write!(f, "its conflict in {} was not resolved", list(paths))?;
    }
    match rejection {
        Some(rejection) => write!(f, " ({rejection})"),
        None => Ok(()),
    }
}

fn write_failed_repair(f: &mut fmt::Formatter, task: &str, is_merged: bool, cause: &Cause) -> fmt::Result {
    let place = place_of_final_checks(is_merged);
    if let Cause::Rejected { rejection, .. } = cause
        && let Rejection::Checks { failures } = &**rejection
    {
        write!(f, "{NOT_INTEGRATED}: {} {place}, and task `{task}` did not mend that", list(failures))?;
        return write_output(f, failures);
    }
    write!(f, "{NOT_INTEGRATED}: the checks failed {place}, and task `{task}` did not mend that: {cause}")
}

/// Says where the first failure's log is, on the same line.
fn write_log_pointer(f: &mut fmt::Formatter, results: &[CheckResult]) -> fmt::Result {
    match first_failure(results) {
        Some(failure) => write!(f, "; see {}", failure.pointer()),
        None => Ok(()),
    }
}

/// Quotes the first failure's output, on lines of its own.
fn write_output(f: &mut fmt::Formatter, results: &[CheckResult]) -> fmt::Result {
    match first_failure(results) {
        Some(failure) => write!(f, "\n{}\nThe whole output is in {}", failure.excerpt, failure.log),
        None => Ok(()),
    }
}

fn first_failure(results: &[CheckResult]) -> Option<&Failure> {
    results.iter().find_map(|result| result.failure.as_ref())
}

#[cfg(test)]
mod tests {
    use std::time::Duration;

    use super::*;
    use crate::model::{Blame, CheckOutcome, FailureKind, Finding, Priority, Problem, ProblemKind};

    fn failed_check() -> CheckResult {
        let failure = Failure {
            command: "make test".into(),
            cause: "failed with status 1".into(),
            excerpt: "expected 2".into(),
            log: "test.log".into(),
            blame: Blame::Change,
            kind: FailureKind::Check,
        };
        CheckResult { failure: Some(failure), ..CheckResult::new("test", CheckOutcome::Failed) }
    }

    fn rejected(rejection: Rejection, ending: RepairEnding) -> Cause {
        Cause::Rejected { rejection: Box::new(rejection), ending }
    }

    fn one_of_each_cause() -> Vec<Cause> {
        let task = || "a".to_owned();
        let message = || "it broke".to_owned();
        let paths = || vec!["a.txt".to_owned()];
        let finding = Finding { severity: Priority::P1, message: message(), path: None, line: None };
        vec![
            Cause::PausedByUser,
            Cause::StoppedByUser,
            Cause::RunnerDied,
            Cause::NewWork,
            Cause::OtherTasksWait,
            Cause::Question { task: task() },
            Cause::Approval { task: task() },
            Cause::Suggestion { suggestion: 1 },
            Cause::BudgetSpent { task: None, limit: Limit::Usd { amount: 5.0 } },
            Cause::BudgetSpent { task: Some(task()), limit: Limit::Tokens { amount: 5 } },
            Cause::AgentUnavailable { agent: "claude".into(), message: message() },
            Cause::NoAgent { task: task() },
            Cause::CutOffRepeatedly { task: task(), times: 5, message: message() },
            Cause::RedBranch { failures: vec![failed_check()] },
            Cause::CheckOutage { failures: vec![failed_check()] },
            Cause::BrokenCheck { failure: Box::new(failed_check()) },
            Cause::Fault { message: message() },
            Cause::NoBase { task: task() },
            Cause::TasksFailed { tasks: vec![task()] },
            Cause::StoppedOnFailure { task: task() },
            Cause::NotStarted { tasks: 2 },
            Cause::GoalNotMet { rounds: 1, shortfalls: vec![Shortfall::FailingCheck { name: "test".into() }] },
            rejected(Rejection::NoChange, RepairEnding::ChangedNothing),
            Cause::UnresolvedConflict { paths: paths(), rejection: None },
            Cause::Unworkable { message: message() },
            Cause::PlanError { message: message() },
            Cause::Blocked { by: task() },
            Cause::Moved { to: "other".into() },
            Cause::BranchConflict { repo: None, branch: "main".into(), paths: paths() },
            Cause::FinalChecks { repo: None, failures: vec![failed_check()], is_merged: false },
            Cause::RepairFailed { task: task(), is_merged: true, cause: Box::new(Cause::StoppedByUser) },
            Cause::FinalReview { findings: vec![finding] },
            Cause::NotIntegrated { problem: Problem::new(ProblemKind::Refused, message()) },
        ]
    }

    #[test]
    fn no_cause_gives_advice_that_suits_only_the_command_line() {
        for cause in one_of_each_cause() {
            let words = cause.to_string();
            assert!(!words.contains("laneway ") && !words.contains("--"), "{words}");
        }
    }

    #[test]
    fn a_spent_budget_names_its_owner_and_its_limit() {
        let of_run = Cause::BudgetSpent { task: None, limit: Limit::Usd { amount: 2.0 } };
        assert_eq!(of_run.to_string(), "the run has reached its budget of $2");
        let limit = Limit::Time { amount: Duration::from_secs(5400) };
        let of_task = Cause::BudgetSpent { task: Some("a".into()), limit };
        assert_eq!(of_task.to_string(), "task `a` has reached its budget of 1h 30m");
    }

    #[test]
    fn a_failed_repair_shows_the_check_that_still_fails() {
        let checks = Rejection::Checks { failures: vec![failed_check()] };
        let cause = Box::new(rejected(checks, RepairEnding::AttemptsSpent { attempts: 2 }));
        assert_eq!(
            Cause::RepairFailed { task: "sync-1".into(), is_merged: true, cause }.to_string(),
            "nothing was integrated: check `test` failed with status 1 once merged with the branch's new commits, \
             and task `sync-1` did not mend that\nexpected 2\nThe whole output is in test.log"
        );
    }

    #[test]
    fn a_repair_that_failed_in_another_way_gives_that_cause() {
        let cause = Box::new(rejected(Rejection::NoChange, RepairEnding::AttemptsSpent { attempts: 1 }));
        assert_eq!(
            Cause::RepairFailed { task: "a".into(), is_merged: false, cause }.to_string(),
            "nothing was integrated: the checks failed in a fresh worktree, and task `a` did not mend that: \
             it made no changes (after 1 attempt)"
        );
    }
}
