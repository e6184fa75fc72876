//! Builds the request for an assignment: all that the job needs, and all that its agent is told.

use std::collections::BTreeSet;

use super::state::*;
use crate::model::plan::TaskKind;
use crate::model::{
    AttemptRequest, Briefing, CommitId, LandedTask, OtherTask, OtherTaskState, PrerequisiteOutcome, PrerequisiteReport,
    Role,
};

const MAX_OTHER_TASKS: usize = 40;
/// The most places among those that the task's dependents may take, and likewise the tasks that are at work.
const MAX_OF_ONE_KIND: usize = 10;

impl State {
    /// Returns the request for the task's running assignment.
    pub(super) fn attempt_request(&self, at: usize) -> Option<Box<AttemptRequest>> {
        let entry = &self.tasks[at];
        let assignment = entry.attempts.running.as_ref()?.assignment.clone();
        let built_on =
            assignment.ahead.iter().filter_map(|id| self.task(id)).filter(|other| !other.lands_only_its_mark());
        let own_session =
            entry.output.session.as_ref().filter(|session| assignment.agent.as_ref() == Some(&session.agent));
        let briefing =
            if entry.task.kind == TaskKind::FinalReview { self.final_briefing(entry.repo) } else { self.briefing(at) };
        Some(Box::new(AttemptRequest {
            task: entry.task.clone(),
            work: entry.output.work.clone(),
            ahead: built_on.filter_map(|other| other.output.work.clone()).collect(),
            session: if assignment.role == Role::Review { None } else { own_session.cloned() },
            references: self.readable_repos(at),
            accepted_paths: entry.verdicts.accepted_paths.clone(),
            budget_usd: self.usd_left(at),
            priced_usage: assignment.agent.as_deref().and_then(|agent| self.priced_usage_of(agent)),
            briefing,
            assignment,
        }))
    }

    fn briefing(&self, at: usize) -> Briefing {
        let entry = &self.tasks[at];
        let mut landed_since = Vec::new();
        if let Some(begun_on) = &entry.output.begun_on {
            landed_since.extend(self.landed_in(entry.repo).rev().take_while(|other| other.commit != *begun_on));
        }
        let mut outline = entry.task.kind.is_advisory().then(|| self.outline());
        // A draft is a whole new plan, so the task that writes it is no part of it.
        if matches!(entry.task.kind, TaskKind::Draft)
            && let Some(outline) = &mut outline
        {
            outline.present.clear();
        }
        Briefing {
            prerequisites: self.index.graph.needs[at].iter().map(|&need| report_of(&self.tasks[need])).collect(),
            other_tasks: self.other_tasks(at),
            landed_since,
            rejection: entry.rejection().cloned(),
            rejected: entry.verdicts.rejected.as_ref().and_then(|rejected| rejected.work.clone()),
            outline,
            recalled: entry.head_start == HeadStart::Recalled,
            note: entry.conversation.note.clone(),
            steers: entry.conversation.steers.clone(),
            steers_delivered: entry.conversation.steers_delivered,
            answers: entry.conversation.answers.clone(),
            last_message: entry.output.message.clone(),
            checks: entry.verdicts.checks.clone(),
            findings: entry.verdicts.findings.clone(),
            concerns: entry.concerns(),
        }
    }

    /// Returns the tasks whose work an agent is most likely to do by mistake: those that need its task, those at work,
    /// and its neighbours in the plan. The search is bounded, so that it takes no longer in a large plan.
    fn other_tasks(&self, at: usize) -> Vec<OtherTask> {
        let graph = &self.index.graph;
        let dependents = graph.dependents[at].iter().copied().take(MAX_OF_ONE_KIND);
        let at_work = self.index.busy.iter().copied().take(MAX_OF_ONE_KIND);
        let neighbours = (1..=MAX_OTHER_TASKS)
            .flat_map(|distance| [Some(at + distance), at.checked_sub(distance)])
            .flatten()
            .filter(|&other| other < self.tasks.len());
        let mut chosen: BTreeSet<usize> = BTreeSet::new();
        for other in dependents.chain(at_work).chain(neighbours) {
            let TaskState { task, phase, .. } = &self.tasks[other];
            let is_planned =
                task.kind == TaskKind::Work && task.superseded_by.is_empty() && phase.kind() != PhaseKind::Skipped;
            if is_planned && other != at && chosen.len() < MAX_OTHER_TASKS {
                chosen.insert(other);
            }
        }
        chosen.into_iter().map(|other| other_task(&self.tasks[other])).collect()
    }

    /// The final reviewer is told what each task was for, and what its own review and gates noted.
    fn final_briefing(&self, repo: usize) -> Briefing {
        let landed = || self.landed.iter().map(|&at| &self.tasks[at]);
        Briefing {
            landed_since: self.landed_in(repo).collect(),
            checks: self.final_results(repo),
            findings: landed().flat_map(|entry| entry.verdicts.findings.clone()).collect(),
            concerns: landed().flat_map(TaskState::concerns).collect(),
            ..Briefing::default()
        }
    }

    fn landed_in(&self, repo: usize) -> impl DoubleEndedIterator<Item = LandedTask> {
        let landed = self.landed.iter().map(|&at| &self.tasks[at]);
        landed.filter_map(move |entry| {
            Some(LandedTask { task: entry.task.clone(), commit: entry.commit_in(repo)?.clone() })
        })
    }

    /// The tips of the other repositories that the task may read: those of its prerequisites or, for an adviser, all.
    fn readable_repos(&self, at: usize) -> Vec<(Option<String>, CommitId)> {
        let mut others: Vec<usize> = self.repos().filter(|&repo| repo != self.tasks[at].repo).collect();
        if !others.is_empty() && !self.tasks[at].task.kind.is_advisory() {
            let prerequisites = self.index.graph.with_prerequisites([at]);
            others.retain(|&repo| prerequisites.iter().any(|&prerequisite| self.tasks[prerequisite].repo == repo));
        }
        others.into_iter().map(|repo| (self.queues[repo].repo.clone(), self.queues[repo].tip.clone())).collect()
    }
}

fn other_task(entry: &TaskState) -> OtherTask {
    let state = match &entry.phase {
        Phase::Landed => OtherTaskState::Landed,
        Phase::Failed { .. } => OtherTaskState::Failed,
        Phase::Unready | Phase::Unapproved | Phase::Ready | Phase::Blocked { .. } => OtherTaskState::ToDo,
        _ => OtherTaskState::InProgress,
    };
    OtherTask { id: entry.task.id.clone(), title: entry.task.title.clone(), state }
}

fn report_of(prerequisite: &TaskState) -> PrerequisiteReport {
    let task = &prerequisite.task;
    let outcome = if !task.superseded_by.is_empty() {
        PrerequisiteOutcome::Superseded { by: task.superseded_by.clone() }
    } else if prerequisite.phase.kind() == PhaseKind::Skipped {
        PrerequisiteOutcome::Skipped
    } else {
        PrerequisiteOutcome::Done { message: prerequisite.output.message.clone() }
    };
    PrerequisiteReport { id: task.id.clone(), title: task.title.clone(), outcome }
}
