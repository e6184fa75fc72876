//! One line for each event that a person would want to see.

use super::causes::place_of_final_checks;
use crate::engine::{Event, RemoteJob, RunEvent, ShutdownMode, Subject, TaskEvent};
use crate::model::plan::Draft;
use crate::model::{Assignment, AttemptResult, Cause, CheckResult, Destination, Outcome, Role};
use crate::text::{count, list, short};

/// Returns `None` for an event that is only bookkeeping. The line for a task's event leaves out the task's id.
pub fn describe(event: &Event) -> Option<String> {
    match event {
        Event::Run(event) => describe_run(event),
        Event::Task(_, event) => describe_task(event),
    }
}

fn describe_run(event: &RunEvent) -> Option<String> {
    let line = match event {
        RunEvent::Started { branch, base, tasks, .. } => {
            format!("started {} from {} on {branch}", count(*tasks, "task"), short(base))
        }
        RunEvent::Resumed { tasks } => format!("resumed: {} put back to work", count(*tasks, "task")),
        RunEvent::Continued {} => "going on".into(),
        RunEvent::ShutdownBegan(shutdown) => match shutdown.mode {
            ShutdownMode::Cancel => format!("{}; saving the running work", shutdown.cause),
            ShutdownMode::Drain | ShutdownMode::Hold => format!("{}; no more work starts", shutdown.cause),
        },
        RunEvent::Finished { state, verified: true, .. } => state.to_string(),
        RunEvent::Finished { state, verified: false, .. } => format!("{state}, unverified"),
        RunEvent::Reconfigured { changed, .. } => format!("settings changed: {}", list(changed)),
        RunEvent::Warning { note } | RunEvent::BudgetWarning { note } => format!("warning: {note}"),

        RunEvent::AgentBackedOff { until: None, cause, .. } => cause.to_string(),
        RunEvent::AgentBackedOff { until: Some(until), cause, .. } | RunEvent::QueueBackedOff { until, cause, .. } => {
            format!("{cause}; waiting until {until:.0}")
        }

        RunEvent::CheckStarted { subject: Subject::Batch { tasks }, .. } => {
            format!("checking {} as merged", list(tasks))
        }
        RunEvent::CheckFinished { results: Some(results), .. } => describe_flaky_checks(results)?,
        RunEvent::BaseRed { repo, cause, .. } => describe_red_base(repo.as_deref(), cause),
        RunEvent::BatchSplit { suspects } => format!("the checks failed; finding the cause among {}", list(suspects)),

        RunEvent::Suggested { suggestion, draft } => format!("suggestion {suggestion}: {}", describe_draft(draft)),
        RunEvent::SuggestionDecided { suggestion, approved: true } => format!("suggestion {suggestion} was approved"),
        RunEvent::SuggestionDecided { suggestion, approved: false } => format!("suggestion {suggestion} was declined"),

        RunEvent::JobPlaced { job: RemoteJob::Attempt(task), worker, .. } => format!("{task} is on worker {worker}"),
        RunEvent::JobWaiting { job: RemoteJob::Attempt(task), reason, .. } => format!("{task} waits: {reason}"),
        RunEvent::JobWaiting { job: RemoteJob::CheckRun(_), reason, .. } => format!("a check waits: {reason}"),

        RunEvent::IntegrationStarted { destination: Destination::Branch } => "integrating".into(),
        RunEvent::IntegrationStarted { destination: Destination::PullRequest } => "preparing a pull request".into(),
        RunEvent::IntegrationPostponed { task, is_merged } => {
            format!("the checks failed {}; integrating waits for {task}", place_of_final_checks(*is_merged))
        }
        RunEvent::IntegrationFailed { cause } => super::integration_failure_message(cause),
        RunEvent::Integrated(done) => format!("integrated into {} as {}", done.into, short(&done.commit)),
        RunEvent::Delivered { url } => format!("delivered as {url}"),

        RunEvent::Focused { .. }
        | RunEvent::Clocked { .. }
        | RunEvent::QueueRecovered { .. }
        | RunEvent::QueuePooled {}
        | RunEvent::CheckStarted { .. }
        | RunEvent::CheckFinished { .. }
        | RunEvent::BatchFormed { .. }
        | RunEvent::BatchMerged { .. }
        | RunEvent::BatchDropped { .. }
        | RunEvent::BatchLanding { .. }
        | RunEvent::BatchLanded { .. }
        | RunEvent::JobPlaced { .. }
        | RunEvent::FinalChecksStarted { .. }
        | RunEvent::FinalChecksPassed { .. }
        | RunEvent::BranchesMoving { .. }
        | RunEvent::Verified { .. } => return None,
    };
    Some(line)
}

fn describe_task(event: &TaskEvent) -> Option<String> {
    let line = match event {
        TaskEvent::Added { .. } => "added".into(),
        TaskEvent::ApprovalRequested {} => "waits for approval".into(),
        TaskEvent::Approved {} => "approved".into(),

        TaskEvent::Started(assignment) | TaskEvent::ReviewStarted(assignment) => describe_assignment(assignment),
        TaskEvent::Steered { .. } => "has a message from the user".into(),
        TaskEvent::SteerDelivered { .. } => "its agent got the message".into(),
        TaskEvent::AttemptFinished(result) => describe_result(result)?,
        TaskEvent::Asked { question } => format!("asks: {question}"),
        TaskEvent::Answered { .. } => "answered".into(),
        TaskEvent::ScopeAmended { paths } => format!("scope widened to {}", list(paths)),
        TaskEvent::Warning { note } => format!("warning: {note}"),

        TaskEvent::Checking {} => "checking before review".into(),
        TaskEvent::Queued {} => "queued".into(),
        TaskEvent::Rejected(rejection) => format!("rejected: {rejection}"),
        TaskEvent::Accepted { reason } => format!("accepted: {reason}"),
        TaskEvent::Conflicted { paths, .. } => format!("conflicts in {}", list(paths)),
        TaskEvent::Waiting { cause } => format!("waiting: {cause}"),
        TaskEvent::Recalled { by } => format!("its work is kept until {by} has landed"),

        TaskEvent::Arrived { commit } => format!("its repository has it as {}", short(commit)),
        TaskEvent::Landed { commit, .. } => format!("landed as {}", short(commit)),
        TaskEvent::SentBack { checks } => format!("sent back: its commit fails {} in a fresh worktree", list(checks)),
        TaskEvent::Reopened { after, .. } => format!("open again, once {} has landed", list(after)),
        TaskEvent::Superseded { by } => format!("superseded by {}", list(by)),
        TaskEvent::Moved { to } => format!("moved to run {to}"),
        TaskEvent::Failed { cause } => format!("failed: {cause}"),
        TaskEvent::Blocked { by } => format!("blocked by {by}"),
        TaskEvent::Retried(_) => "put back to work".into(),
        TaskEvent::Skipped {} => "skipped".into(),

        TaskEvent::Imported { .. }
        | TaskEvent::Used(_)
        | TaskEvent::ReviewRequested {}
        | TaskEvent::Rechecked {}
        | TaskEvent::Released {}
        | TaskEvent::CaughtUp {}
        | TaskEvent::Stalled { .. }
        | TaskEvent::Advised {}
        | TaskEvent::Unblocked {} => return None,
    };
    Some(line)
}

fn describe_flaky_checks(results: &[CheckResult]) -> Option<String> {
    let flaky: Vec<&CheckResult> = results.iter().filter(|result| result.is_flaky()).collect();
    if flaky.is_empty() { None } else { Some(list(flaky)) }
}

fn describe_red_base(repo: Option<&str>, cause: &Cause) -> String {
    // The cause's own words speak of a task's work, and no task is involved here.
    let failures = match cause {
        Cause::RedBranch { failures } => list(failures),
        other => other.to_string(),
    };
    match repo {
        Some(repo) => format!("the base of {repo} is red already: {failures}"),
        None => format!("the base is red already: {failures}"),
    }
}

fn describe_draft(draft: &Draft) -> String {
    let added = if draft.tasks.is_empty() { "nothing".into() } else { list(draft.tasks.iter().map(|task| &task.id)) };
    if draft.supersede.is_empty() {
        format!("add {added}")
    } else {
        format!("add {added} in place of {}", list(draft.supersede.keys()))
    }
}

fn describe_assignment(assignment: &Assignment) -> String {
    let activity: String = match assignment.role {
        Role::Implement if assignment.ahead.is_empty() => "started".into(),
        Role::Implement => format!("started early, on the work of {}", list(&assignment.ahead)),
        Role::Repair => format!("repairing, attempt {}", assignment.attempt),
        Role::Resolve => "bringing its work onto the tip".into(),
        Role::Review => "under review".into(),
        Role::Plan => "planning".into(),
        Role::Judge => "judging".into(),
    };
    match &assignment.agent {
        Some(agent) => format!("{activity} ({agent})"),
        None => activity,
    }
}

/// Most outcomes need no line, since the event that follows says what came of them.
fn describe_result(result: &AttemptResult) -> Option<String> {
    match &result.outcome {
        Outcome::Interrupted => {
            let work = result.work.as_ref()?;
            Some(format!("interrupted; its work is saved as {}", work.reference))
        }
        Outcome::Lost { cause } => Some(format!("its job was lost, and will run again: {cause}")),
        Outcome::Drafted { draft } => Some(format!("drafted {}", count(draft.tasks.len(), "task"))),
        _ => None,
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::model::CheckOutcome;

    #[test]
    fn a_red_base_is_described_by_its_checks_alone() {
        let cause = Cause::RedBranch { failures: vec![CheckResult::new("unit", CheckOutcome::Known)] };
        let event = Event::Run(RunEvent::BaseRed { repo: Some("api".into()), checks: vec!["unit".into()], cause });
        assert_eq!(describe(&event).unwrap(), "the base of api is red already: check `unit` has known failures");
    }

    #[test]
    fn a_check_run_gets_a_line_only_for_its_flaky_checks() {
        let finished = |outcome| {
            let results = Some(vec![CheckResult::new("unit", outcome)]);
            describe(&Event::Run(RunEvent::CheckFinished { id: 1, results }))
        };
        assert_eq!(finished(CheckOutcome::Passed), None);
        assert_eq!(finished(CheckOutcome::Flaky).unwrap(), "check `unit` is flaky: it passed only on a rerun");
    }
}
