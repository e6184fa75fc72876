//! Why a run or a task is stuck, waiting or failed, and what is worth a note. `present` puts these into words.

use std::time::Duration;

use serde::{Deserialize, Serialize};

use super::plan::TaskId;
use super::{ChangedTests, CheckResult, Finding, Problem, Rejection};

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub enum Cause {
    PausedByUser,
    StoppedByUser,
    /// The runner died before the run ended.
    RunnerDied,
    /// Commands have given work to a run that had ended.
    NewWork,
    /// The runner was started for some tasks only, as by `sync`.
    OtherTasksWait,
    Question {
        task: TaskId,
    },
    Approval {
        task: TaskId,
    },
    Suggestion {
        suggestion: u32,
    },
    /// With no task, the budget is the whole run's.
    BudgetSpent {
        task: Option<TaskId>,
        limit: Limit,
    },
    /// The agent program stopped at a limit that is none of the run's budgets.
    AgentOverBudget {
        task: TaskId,
    },
    AgentUnavailable {
        agent: String,
        message: String,
    },
    NoAgent {
        task: TaskId,
    },
    CutOffRepeatedly {
        task: TaskId,
        times: u32,
        message: String,
    },
    /// The run's branch fails these checks without the task's work.
    RedBranch {
        failures: Vec<CheckResult>,
    },
    /// These checks fail on a tip that passed them before.
    CheckOutage {
        failures: Vec<CheckResult>,
    },
    /// A check's command cannot start.
    BrokenCheck {
        failure: Box<CheckResult>,
    },
    /// Nothing can go on, as when the disk is full.
    Fault {
        message: String,
    },
    NoBase {
        task: TaskId,
    },

    TasksFailed {
        tasks: Vec<TaskId>,
    },
    /// A task failed, and `on_failure` is "stop".
    StoppedOnFailure {
        task: TaskId,
    },
    /// A task failed, and `on_failure` is "finish".
    NotStarted {
        tasks: usize,
    },
    GoalNotMet {
        rounds: usize,
        shortfalls: Vec<Shortfall>,
    },

    /// The task's work was turned down, and gets no further attempt.
    Rejected {
        rejection: Box<Rejection>,
        ending: RepairEnding,
    },
    UnresolvedConflict {
        paths: Vec<String>,
        rejection: Option<Box<Rejection>>,
    },
    /// The task cannot run, and no agent could mend that.
    Unworkable {
        message: String,
    },
    PlanError {
        message: String,
    },
    Blocked {
        by: TaskId,
    },
    Moved {
        to: String,
    },

    /// The user's branch has moved, and cannot be merged with the run's.
    BranchConflict {
        repo: Option<String>,
        branch: String,
        paths: Vec<String>,
    },
    /// These checks failed before integrating, and no task of the run can be held to account.
    FinalChecks {
        repo: Option<String>,
        failures: Vec<CheckResult>,
        is_merged: bool,
    },
    /// The checks failed before integrating, and the task that was to mend that has failed.
    RepairFailed {
        task: TaskId,
        is_merged: bool,
        cause: Box<Cause>,
    },
    FinalReview {
        findings: Vec<Finding>,
    },
    NotIntegrated {
        problem: Problem,
    },

    /// The words that a journal of format 1 has in place of a cause.
    Recorded {
        reason: String,
    },
}

/// Why rejected work gets no further attempt.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub enum RepairEnding {
    AttemptsSpent {
        attempts: u32,
    },
    ChangedNothing,
    /// No agent could mend it.
    Hopeless,
}

/// One limit of a budget.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub enum Limit {
    Usd { amount: f64 },
    Tokens { amount: u64 },
    Time { amount: Duration },
}

/// Something that keeps the goal of `run --until` from being met.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub enum Shortfall {
    Finding { finding: Finding },
    FailingCheck { name: String },
    FailedTask { task: TaskId, cause: Box<Cause> },
}

/// Why the run asks a planner or a reviewer for advice.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub enum Occasion {
    Failure { task: TaskId, asked: String, cause: Box<Cause> },
    FollowUps { task: TaskId, items: Vec<String> },
    FirstRound { goal: String },
    NextRound { goal: String, shortfalls: Vec<Shortfall> },
    FinalReview,
}

/// Something that a person should be told, though it stops nothing.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub enum Note {
    /// Words that came from outside the engine.
    Text {
        text: String,
    },
    BudgetNearlySpent {
        task: Option<TaskId>,
        limit: Limit,
    },
    UnknownCost,
    NoAdvice {
        cause: Box<Cause>,
    },
    PlannerNotAsked {
        max_replans: usize,
    },
    OutdatedDraft {
        problems: Vec<String>,
    },
    Accepted {
        reason: String,
    },
    ChangedTests {
        change: ChangedTests,
    },
    FlakyCheck {
        result: Box<CheckResult>,
    },
    FinalFinding {
        finding: Finding,
    },
}

impl From<String> for Note {
    fn from(text: String) -> Self {
        Self::Text { text }
    }
}
