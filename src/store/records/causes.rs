//! The records of typed causes and notes, which stay in the journal.

use super::attempts::Rejection;
use super::checks::{ChangedTests, CheckResult};
use super::convert::{HumanDuration, Record, record};
use crate::model::plan::TaskId;
use crate::model::{self, Finding, Problem};

record! {
    #[serde(tag = "kind", rename_all = "camelCase", rename_all_fields = "camelCase")]
    pub enum Cause for model::Cause {
        PausedByUser,
        StoppedByUser,
        RunnerDied,
        NewWork,
        OtherTasksWait,
        Question { task: TaskId },
        Approval { task: TaskId },
        Suggestion { suggestion: u32 },
        BudgetSpent { task: Option<TaskId>, limit: Limit },
        AgentUnavailable { agent: String, message: String },
        AgentOverBudget { task: TaskId },
        NoAgent { task: TaskId },
        CutOffRepeatedly { task: TaskId, times: u32, message: String },
        RedBranch { failures: Vec<CheckResult> },
        CheckOutage { failures: Vec<CheckResult> },
        BrokenCheck { failure: Box<CheckResult> },
        Fault { message: String },
        NoBase { task: TaskId },
        TasksFailed { tasks: Vec<TaskId> },
        StoppedOnFailure { task: TaskId },
        NotStarted { tasks: usize },
        GoalNotMet { rounds: usize, shortfalls: Vec<Shortfall> },
        Rejected { rejection: Box<Rejection>, ending: RepairEnding },
        UnresolvedConflict { paths: Vec<String>, rejection: Option<Box<Rejection>> },
        Unworkable { message: String },
        PlanError { message: String },
        Blocked { by: TaskId },
        Moved { to: String },
        BranchConflict { repo: Option<String>, branch: String, paths: Vec<String> },
        FinalChecks { repo: Option<String>, failures: Vec<CheckResult>, is_merged: bool },
        RepairFailed { task: TaskId, is_merged: bool, cause: Box<Cause> },
        FinalReview { findings: Vec<Finding> },
        NotIntegrated { problem: Problem },
        Recorded { reason: String },
    }

    #[serde(tag = "kind", rename_all = "camelCase")]
    pub enum RepairEnding for model::RepairEnding {
        AttemptsSpent { attempts: u32 },
        ChangedNothing,
        Hopeless,
    }

    #[serde(tag = "kind", rename_all = "camelCase")]
    pub enum Limit for model::Limit {
        Usd { amount: f64 },
        Tokens { amount: u64 },
        Time { amount: HumanDuration },
    }

    #[serde(tag = "kind", rename_all = "camelCase")]
    pub enum Shortfall for model::Shortfall {
        Finding { finding: Finding },
        FailingCheck { name: String },
        FailedTask { task: TaskId, cause: Box<Cause> },
    }

    #[serde(tag = "kind", rename_all = "camelCase")]
    pub enum Occasion for model::Occasion {
        Failure { task: TaskId, asked: String, cause: Box<Cause> },
        FollowUps { task: TaskId, items: Vec<String> },
        FirstRound { goal: String },
        NextRound { goal: String, shortfalls: Vec<Shortfall> },
        FinalReview,
    }

    #[serde(tag = "kind", rename_all = "camelCase", rename_all_fields = "camelCase")]
    pub enum Note for model::Note {
        Text { text: String },
        BudgetNearlySpent { task: Option<TaskId>, limit: Limit },
        UnknownCost,
        NoAdvice { cause: Box<Cause> },
        PlannerNotAsked { max_replans: usize },
        OutdatedDraft { problems: Vec<String> },
        Accepted { reason: String },
        ChangedTests { change: ChangedTests },
        FlakyCheck { result: Box<CheckResult> },
        FinalFinding { finding: Finding },
    }
}
