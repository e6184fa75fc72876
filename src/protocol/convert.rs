//! Converts the model's types to those that clients see.

use super::{Cause, CauseKind, ListedTask, TaskSource};
use crate::model::plan::{Origin, Standing, Task, TaskId};
use crate::model::{self, CheckResult, Rejection};

impl From<&Origin> for TaskSource {
    fn from(origin: &Origin) -> Self {
        Self { format: origin.source.format.clone(), path: origin.path.clone(), line: origin.line }
    }
}

impl From<Task> for ListedTask {
    fn from(Task { id, title, needs, inferred_needs, scope, standing, repo, origin, .. }: Task) -> Self {
        let done = standing == Standing::Done;
        let optional = standing == Standing::Optional;
        Self { id, title, needs, inferred_needs, scope, done, optional, repo, source: origin.as_ref().map(Into::into) }
    }
}

impl From<CauseKind> for Cause {
    fn from(kind: CauseKind) -> Self {
        Self { kind, tasks: Vec::new(), checks: Vec::new(), paths: Vec::new(), agent: None }
    }
}

impl From<&model::Cause> for Cause {
    fn from(cause: &model::Cause) -> Self {
        use model::Cause::*;
        let of_task = |kind: CauseKind, task: &TaskId| Self { tasks: vec![task.clone()], ..kind.into() };
        let of_checks = |kind: CauseKind, failures: &[CheckResult]| Self {
            checks: failures.iter().map(|result| result.name.clone()).collect(),
            ..kind.into()
        };
        let of_paths = |kind: CauseKind, paths: &[String]| Self { paths: paths.into(), ..kind.into() };
        match cause {
            PausedByUser => CauseKind::PausedByUser.into(),
            StoppedByUser => CauseKind::StoppedByUser.into(),
            RunnerDied => CauseKind::RunnerDied.into(),
            NewWork | OtherTasksWait => CauseKind::NewWork.into(),
            Question { task } => of_task(CauseKind::Question, task),
            Approval { task } => of_task(CauseKind::Approval, task),
            Suggestion { .. } => CauseKind::Suggestion.into(),
            BudgetSpent { task, .. } => Self { tasks: Vec::from_iter(task.clone()), ..CauseKind::BudgetSpent.into() },
            AgentUnavailable { agent, .. } => Self { agent: Some(agent.clone()), ..CauseKind::AgentUnavailable.into() },
            CutOffRepeatedly { task, .. } => of_task(CauseKind::AgentUnavailable, task),
            AgentOverBudget { task } => of_task(CauseKind::BudgetSpent, task),
            NoAgent { task } => of_task(CauseKind::NoAgent, task),
            RedBranch { failures } => of_checks(CauseKind::RedBranch, failures),
            CheckOutage { failures } => of_checks(CauseKind::CheckOutage, failures),
            BrokenCheck { failure } => of_checks(CauseKind::BrokenCheck, std::slice::from_ref(failure)),
            Fault { .. } => CauseKind::Fault.into(),
            NoBase { task } => of_task(CauseKind::Fault, task),
            TasksFailed { tasks } => Self { tasks: tasks.clone(), ..CauseKind::TasksFailed.into() },
            StoppedOnFailure { task } => of_task(CauseKind::TasksFailed, task),
            NotStarted { .. } => CauseKind::TasksFailed.into(),
            GoalNotMet { .. } => CauseKind::GoalNotMet.into(),
            Rejected { rejection, .. } => match &**rejection {
                Rejection::Checks { failures } => of_checks(CauseKind::Rejected, failures),
                Rejection::Scope { paths } | Rejection::Markers { paths } => of_paths(CauseKind::Rejected, paths),
                Rejection::Additions { links, oversized, folders, paths } => {
                    of_paths(CauseKind::Rejected, &[links.as_slice(), oversized, folders, paths].concat())
                }
                _ => CauseKind::Rejected.into(),
            },
            UnresolvedConflict { paths, .. } => of_paths(CauseKind::Conflict, paths),
            Unworkable { .. } => CauseKind::Unworkable.into(),
            PlanError { .. } => CauseKind::PlanError.into(),
            Blocked { by } => of_task(CauseKind::Blocked, by),
            Moved { .. } => CauseKind::Moved.into(),
            BranchConflict { paths, .. } => of_paths(CauseKind::BranchConflict, paths),
            FinalChecks { failures, .. } => of_checks(CauseKind::FinalChecks, failures),
            RepairFailed { task, .. } => of_task(CauseKind::FinalChecks, task),
            FinalReview { .. } => CauseKind::FinalReview.into(),
            NotIntegrated { .. } => CauseKind::NotIntegrated.into(),
            Recorded { .. } => CauseKind::Other.into(),
        }
    }
}
