//! One line for each event that a person would want to hear of.

use super::event::{Event, Manner, RemoteJob, RunEvent, Subject, TaskEvent};
use crate::model::{CheckResult, Outcome, Role};
use crate::text::{count, list, short};

impl Event {
    /// Leaves out the task's id.
    pub fn describe(&self) -> Option<String> {
        match self {
            Self::Run(event) => describe_run(event),
            Self::Task(_, event) => describe_task(event),
        }
    }
}

fn describe_run(event: &RunEvent) -> Option<String> {
    Some(match event {
        RunEvent::Started { branch, base, tasks, .. } => {
            format!("started {} from {} on {branch}", count(*tasks, "task"), short(base))
        }
        RunEvent::Resumed { tasks } => format!("resumed: {} put back to work", count(*tasks, "task")),
        RunEvent::Continued {} => "going on".into(),
        RunEvent::Ending(ending) if ending.manner == Manner::Cancel => {
            format!("{}; saving the running work", ending.reason)
        }
        RunEvent::Ending(ending) => format!("{}; no more work starts", ending.reason),
        RunEvent::Finished { state, verified, .. } => format!("{state}{}", if *verified { "" } else { ", unverified" }),
        RunEvent::Reconfigured { changed, .. } => format!("settings changed: {}", list(changed)),
        RunEvent::Warning { message } | RunEvent::BudgetWarning { message } => format!("warning: {message}"),
        RunEvent::IntegrationStarted {} => "integrating".into(),
        RunEvent::IntegrationFailed { reason } => format!("not integrated: {reason}"),
        RunEvent::Integrated(done) => format!("integrated into {} as {}", done.into, short(&done.commit)),
        RunEvent::AgentResting { until: None, reason, .. } => reason.clone(),
        RunEvent::AgentResting { until: Some(until), reason, .. } | RunEvent::QueueResting { until, reason, .. } => {
            format!("{reason}; waiting until {until:.0}")
        }
        RunEvent::CheckStarted { subject: Subject::Batch { tasks }, .. } => {
            format!("checking {} as merged", list(tasks))
        }
        RunEvent::CheckFinished { results: Some(results), .. } => {
            let flaky: Vec<&CheckResult> = results.iter().filter(|result| result.is_flaky()).collect();
            return (!flaky.is_empty()).then(|| list(flaky));
        }
        RunEvent::Suggested { suggestion, draft } => {
            let gone = (!draft.supersede.is_empty()).then(|| format!(" in place of {}", list(draft.supersede.keys())));
            let new =
                if draft.tasks.is_empty() { "nothing".into() } else { list(draft.tasks.iter().map(|task| &task.id)) };
            format!("suggestion {suggestion}: add {new}{}", gone.unwrap_or_default())
        }
        RunEvent::SuggestionDecided { suggestion, approved } => {
            format!("suggestion {suggestion} was {}", if *approved { "approved" } else { "declined" })
        }
        RunEvent::JobPlaced { job: RemoteJob::Task(task), worker, .. } => format!("{task} is on worker {worker}"),
        RunEvent::JobWaiting { job: RemoteJob::Task(task), reason, .. } => format!("{task} waits: {reason}"),
        RunEvent::JobWaiting { reason, .. } => format!("a check waits: {reason}"),
        RunEvent::Delivered { url } => format!("delivered as {url}"),
        RunEvent::BaseRed { repo: Some(repo), reason, .. } => format!("the base of {repo} is red already: {reason}"),
        RunEvent::BaseRed { reason, .. } => format!("the base is red already: {reason}"),
        RunEvent::BatchSplit { suspects } => format!("the checks failed; finding the cause among {}", list(suspects)),
        _ => return None,
    })
}

fn describe_task(event: &TaskEvent) -> Option<String> {
    Some(match event {
        TaskEvent::Added { .. } => "added".into(),
        TaskEvent::Started(assignment) | TaskEvent::ReviewStarted(assignment) => {
            let doing = match assignment.role {
                Role::Implement if assignment.ahead.is_empty() => "started".into(),
                Role::Implement => format!("started early, on the work of {}", list(&assignment.ahead)),
                Role::Repair => format!("repairing, attempt {}", assignment.attempt),
                Role::Resolve => "bringing its work onto the tip".into(),
                Role::Review => "under review".into(),
                Role::Plan => "planning".into(),
                Role::Judge => "judging".into(),
            };
            assignment.agent.as_ref().map_or(doing.clone(), |agent| format!("{doing} ({agent})"))
        }
        TaskEvent::AttemptFinished(result) => match (&result.outcome, &result.work) {
            (Outcome::Interrupted, Some(work)) => format!("interrupted; its work is saved as {}", work.reference),
            (Outcome::Lost { cause }, _) => format!("its job was lost, and will run again: {cause}"),
            (Outcome::Drafted { draft }, _) => format!("drafted {}", count(draft.tasks.len(), "task")),
            _ => return None,
        },
        TaskEvent::ScopeAmended { paths } => format!("scope widened to {}", list(paths)),
        TaskEvent::Warning { message } => format!("warning: {message}"),
        TaskEvent::Checking {} => "checking before review".into(),
        TaskEvent::Queued {} => "queued".into(),
        TaskEvent::Rejected(setback) => format!("rejected: {setback}"),
        TaskEvent::Conflicted { paths, .. } => format!("conflicts in {}", list(paths)),
        TaskEvent::Waiting { reason } => format!("waiting: {reason}"),
        TaskEvent::Arrived { commit } => format!("its repository has it as {}", short(commit)),
        TaskEvent::ApprovalRequested {} => "waits for approval".into(),
        TaskEvent::Approved {} => "approved".into(),
        TaskEvent::Superseded { by } => format!("superseded by {}", list(by)),
        TaskEvent::Reopened { after, .. } => format!("open again, once {} has landed", list(after)),
        TaskEvent::Moved { to } => format!("moved to run {to}"),
        TaskEvent::Landed { commit, .. } => format!("landed as {}", short(commit)),
        TaskEvent::Failed { reason } => format!("failed: {reason}"),
        TaskEvent::Blocked { by } => format!("blocked by {by}"),
        TaskEvent::Retried(_) => "put back to work".into(),
        TaskEvent::Skipped {} => "skipped".into(),
        TaskEvent::Accepted { reason } => format!("accepted: {reason}"),
        TaskEvent::Steered { .. } => "has a message from the user".into(),
        TaskEvent::SteerDelivered { .. } => "its agent got the message".into(),
        TaskEvent::Asked { question } => format!("asks: {question}"),
        TaskEvent::Answered { .. } => "answered".into(),
        TaskEvent::Recalled { by } => format!("its work is kept until {by} has landed"),
        TaskEvent::Used(_)
        | TaskEvent::CaughtUp {}
        | TaskEvent::Advised {}
        | TaskEvent::Seeded { .. }
        | TaskEvent::Stalled { .. }
        | TaskEvent::Reprieved {}
        | TaskEvent::ReviewRequested {}
        | TaskEvent::Released {}
        | TaskEvent::Unblocked {} => return None,
    })
}
