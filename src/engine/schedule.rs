//! Which task gets the next free agent slot, and what it is told.

use super::event::TaskEvent;
use super::state::{Phase, State};
use super::{Effect, Step};
use crate::config::FailurePolicy;
use crate::job::{Assignment, AttemptRequest, Briefing, Landed, Report, Role};

impl Step<'_> {
    pub(super) fn fill_agent_slots(&mut self) {
        while self.state.busy.len() < self.state.settings.jobs {
            // Reviews go first: their work is nearer to landing.
            let next = (self.state.line(Phase::AwaitingReview).chain(self.state.line(Phase::Ready)))
                .find_map(|at| Some((at, self.assignment_for(at)?)));
            let Some((at, assignment)) = next else { return };
            let event = if assignment.role == Role::Review { TaskEvent::ReviewStarted } else { TaskEvent::Started };
            self.emit_for(at, event(assignment));
            if let Some(request) = self.state.attempt_request(at) {
                self.effect(Effect::Attempt(request));
            }
        }
    }

    /// What the task would do now, if it may start.
    fn assignment_for(&self, at: usize) -> Option<Assignment> {
        let state = &*self.state;
        let (task, history) = (&state.tasks[at].task, &state.tasks[at].history);
        let winding_down = state.failed_since_resume && state.settings.on_failure == FailurePolicy::Finish;
        if history.assignment.is_some() || (winding_down && history.assignments == 0) {
            return None;
        }
        let role = if state.tasks[at].phase == Phase::AwaitingReview {
            Role::Review
        } else if history.has_open_conflict() {
            Role::Resolve
        } else if history.setback.is_some() {
            Role::Repair
        } else {
            Role::Implement
        };
        let agent = match (role, &task.agent) {
            (Role::Review, _) => Some(self.first_available(&state.settings.reviewer)?),
            _ if !task.uses_agent() => None,
            (_, Some(own)) => Some(self.first_available(std::slice::from_ref(own))?),
            (_, None) => Some(self.first_available(&state.settings.agent)?),
        };
        if !self.scope_is_free(at) {
            return None;
        }
        let attempt = history.spent + u32::from(matches!(role, Role::Implement | Role::Repair));
        Some(Assignment { number: history.assignments + 1, attempt, role, agent, base: state.tip.clone() })
    }

    fn scope_is_free(&self, at: usize) -> bool {
        let state = &*self.state;
        let wanted = &state.tasks[at];
        wanted.scope.is_empty()
            || wanted.task.read_only
            || state.holders.contains(&at)
            || !state.holders.iter().any(|&holder| state.tasks[holder].scope.overlaps(&wanted.scope))
    }

    /// After a rest, an agent is probed with one task before it gets more.
    fn first_available(&self, preferences: &[String]) -> Option<String> {
        let state = &*self.state;
        let in_use = |name: &String| {
            let mut assignments = state.busy.iter().filter_map(|&at| state.tasks[at].history.assignment.as_ref());
            assignments.any(|assignment| assignment.agent.as_ref() == Some(name))
        };
        let available =
            |name: &&String| state.rests.get(*name).is_none_or(|rest| !rest.holds_at(self.now) && !in_use(name));
        preferences.iter().find(available).cloned()
    }
}

impl State {
    /// The request for the task's assignment in flight.
    pub(super) fn attempt_request(&self, at: usize) -> Option<Box<AttemptRequest>> {
        let (task, history) = (&self.tasks[at].task, &self.tasks[at].history);
        let assignment = history.assignment.clone()?;
        let reports = self.graph.needs[at].iter().map(|&need| &self.tasks[need]).map(|need| Report {
            id: need.task.id.clone(),
            title: need.task.title.clone(),
            message: match need.phase {
                Phase::Skipped => "The user skipped this task. Its work is not here.".into(),
                _ => need.history.message.clone(),
            },
        });
        let landed = self.landed.iter().rev().map(|&at| &self.tasks[at]);
        let landed_since = landed
            .filter_map(|other| Some(Landed { task: other.task.clone(), commit: other.history.commit.clone()? }))
            .take_while(|other| history.work.as_ref().is_some_and(|work| work.base != other.commit));
        Some(Box::new(AttemptRequest {
            task: task.clone(),
            work: history.work.clone(),
            session: history
                .session
                .clone()
                .filter(|session| assignment.role != Role::Review && assignment.agent.as_ref() == Some(&session.agent)),
            accepted_paths: history.accepted_paths.clone(),
            briefing: Briefing {
                prerequisites: reports.collect(),
                landed_since: landed_since.collect(),
                setback: history.setback.clone(),
                rejected: history.rejected.clone(),
                note: history.note.clone(),
                last_message: history.message.clone(),
                checks: history.checks.clone(),
                findings: history.findings.clone(),
                concerns: history.concerns.clone(),
            },
            assignment,
        }))
    }
}
