//! Which task gets the next free agent slot, and in which role.

use super::routing::Route;
use super::state::*;
use super::{Effect, Step, TaskEvent};
use crate::model::plan::TaskKind;
use crate::model::{Assignment, FailurePolicy, Role};

impl Step<'_> {
    pub(super) fn fill_agent_slots(&mut self) {
        while self.state.index.busy.len() < self.state.settings.jobs {
            let Some((at, assignment)) = self.next_assignment() else { return };
            let event = if assignment.role == Role::Review { TaskEvent::ReviewStarted } else { TaskEvent::Started };
            self.emit_for(at, event(assignment));
            if let Some(request) = self.state.attempt_request(at) {
                self.effect(Effect::Attempt(request));
            }
        }
    }

    /// A task gets a head start only in a slot that no ready task can use.
    fn next_assignment(&self) -> Option<(usize, Assignment)> {
        for at in self.state.awaiting_an_agent() {
            if let Some(assignment) = self.assignment_for(at, &[]) {
                return Some((at, assignment));
            }
        }
        self.state.possible_head_starts().find_map(|(at, built_on)| Some((at, self.assignment_for(at, &built_on)?)))
    }

    pub(super) fn ask_for_approvals(&mut self) {
        let is_unasked = |&at: &usize| self.state.tasks[at].conversation.approval == Approval::Unasked;
        for at in self.state.in_phase(PhaseKind::Unapproved).filter(is_unasked).collect::<Vec<_>>() {
            self.emit_for(at, TaskEvent::ApprovalRequested {});
        }
    }

    /// Returns what the task would do now, if it may start. `built_on` are the queued tasks of a head start.
    fn assignment_for(&self, at: usize, built_on: &[usize]) -> Option<Assignment> {
        let state = &*self.state;
        let entry = &state.tasks[at];
        if entry.attempts.running.is_some() || !state.may_start(at) {
            return None;
        }
        let role = role_of(entry);
        let route = if role == Role::Review {
            Route { agents: &state.settings.reviewer, effort: None }
        } else {
            state.route(at)
        };
        let agent = if entry.task.uses_agent() { Some(self.first_available(route.agents)?) } else { None };
        if !state.claim_is_free(at, built_on) || state.spent_budget(at).is_some() {
            return None;
        }
        let has_had_an_outage =
            |agent: &String| state.backoff_keys(agent).iter().any(|key| state.agent_backoffs.contains_key(key));
        Some(Assignment {
            number: entry.attempts.started + 1,
            attempt: entry.attempts.spent + u32::from(role.spends_an_attempt()),
            role,
            probe: agent.as_ref().is_some_and(has_had_an_outage),
            agent,
            effort: route.effort,
            base: state.queues[entry.repo].tip.clone(),
            ahead: state.ids(built_on),
        })
    }
}

fn role_of(entry: &TaskState) -> Role {
    if entry.phase == Phase::AwaitingReview {
        Role::Review
    } else if entry.task.kind == TaskKind::Judge {
        Role::Judge
    } else if entry.task.kind.is_advisory() {
        Role::Plan
    } else if entry.output.merging.needs_resolving() {
        Role::Resolve
    } else if entry.verdicts.rejected.is_some() {
        Role::Repair
    } else {
        Role::Implement
    }
}

impl State {
    /// Reviews come first, since their work is nearer to landing.
    pub(super) fn awaiting_an_agent(&self) -> impl Iterator<Item = usize> + '_ {
        self.in_phase(PhaseKind::AwaitingReview).chain(self.in_phase(PhaseKind::Ready))
    }

    /// Whether the task is one that the present runner is there for, and that the failure policy lets begin.
    pub(super) fn may_start(&self, at: usize) -> bool {
        if self.integration.as_ref().is_some_and(|integration| integration.stage.tasks().contains(&at)) {
            return true;
        }
        let entry = &self.tasks[at];
        let is_winding_down = self.has_failure_since_resume && self.settings.on_failure == FailurePolicy::Finish;
        if is_winding_down && entry.attempts.started == 0 && !entry.task.kind.is_advisory() {
            return false;
        }
        match &self.activity {
            Activity::Everything => true,
            Activity::Focus(tasks) => tasks.contains(&at),
            Activity::Integration(_) => false,
        }
    }

    fn claim_is_free(&self, at: usize, built_on: &[usize]) -> bool {
        let wanted = &self.tasks[at];
        if wanted.claim.is_empty() {
            return true;
        }
        // A task that has begun, or that repairs the tip, waits only for agents that are at work.
        let has_begun = self.index.claim_holders.contains(&at) || !wanted.commits.earlier.is_empty();
        let is_in_the_way = |holder: &TaskState| {
            let keeps_others_out = match holder.phase {
                Phase::Working => true,
                // A task that waits for a green tip must not keep out the one that would give it that.
                Phase::Waiting { .. } => false,
                _ => !has_begun,
            };
            keeps_others_out && holder.claim.overlaps(&wanted.claim)
        };
        let mut holders = self.index.claim_holders.iter().filter(|holder| !built_on.contains(holder));
        !holders.any(|&holder| is_in_the_way(&self.tasks[holder]))
    }
}
