//! Which task gets the next free agent slot, and what it is told.

use super::event::TaskEvent;
use super::state::{Approval, HeadStart, Phase, State, TaskState};
use super::{Effect, Step};
use crate::model::plan::{PlanOutline, TaskKind};
use crate::model::{
    Assignment, AttemptRequest, Briefing, CommitId, FailurePolicy, LandedTask, PrerequisiteReport, Role,
};

impl Step<'_> {
    pub(super) fn fill_agent_slots(&mut self) {
        while self.state.busy.len() < self.state.settings.jobs {
            // Reviews go first: their work is nearer to landing.
            let due = self.state.line(Phase::AwaitingReview).chain(self.state.line(Phase::Ready));
            let assign = |(at, ahead): (usize, Vec<usize>)| Some((at, self.assignment_for(at, &ahead)?));
            let next =
                due.map(|at| (at, Vec::new())).find_map(assign).or_else(|| self.state.head_starts().find_map(assign));
            let Some((at, assignment)) = next else { return };
            let event = if assignment.role == Role::Review { TaskEvent::ReviewStarted } else { TaskEvent::Started };
            self.emit_for(at, event(assignment));
            if let Some(request) = self.state.attempt_request(at) {
                self.effect(Effect::Attempt(request));
            }
        }
    }

    pub(super) fn ask_for_approvals(&mut self) {
        let is_unasked = |&at: &usize| self.state.tasks[at].history.approval == Approval::Unasked;
        for at in self.state.line(Phase::Unapproved).filter(is_unasked).collect::<Vec<_>>() {
            self.emit_for(at, TaskEvent::ApprovalRequested {});
        }
    }

    /// What the task would do now, if it may start.
    fn assignment_for(&self, at: usize, ahead: &[usize]) -> Option<Assignment> {
        let state = &*self.state;
        let (task, history) = (&state.tasks[at].task, &state.tasks[at].history);
        let winding_down = state.failed_since_resume && state.settings.on_failure == FailurePolicy::Finish;
        if history.assignment.is_some()
            || (winding_down && history.assignments == 0 && !task.kind.is_advisory())
            || !state.is_in_focus(at)
        {
            return None;
        }
        let role = if state.tasks[at].phase == Phase::AwaitingReview {
            Role::Review
        } else if task.kind.is_advisory() {
            if task.kind == TaskKind::Judge { Role::Judge } else { Role::Plan }
        } else if history.has_open_conflict() {
            Role::Resolve
        } else if history.setback.is_some() {
            Role::Repair
        } else {
            Role::Implement
        };
        let (preferences, effort) =
            if role == Role::Review { (&*state.settings.reviewer, None) } else { state.route(at) };
        let agent = if task.uses_agent() { Some(self.first_available(preferences)?) } else { None };
        if !self.scope_is_free(at, ahead) || state.spent_budget(at).is_some() {
            return None;
        }
        let attempt = history.spent + u32::from(role.spends_an_attempt());
        let probe =
            agent.as_ref().is_some_and(|agent| state.rest_keys(agent).iter().any(|key| state.rests.contains_key(key)));
        Some(Assignment {
            number: history.assignments + 1,
            attempt,
            role,
            agent,
            effort,
            probe,
            base: state.queues[state.tasks[at].repo].tip.clone(),
            ahead: state.ids(ahead),
        })
    }

    fn scope_is_free(&self, at: usize, ahead: &[usize]) -> bool {
        let state = &*self.state;
        let wanted = &state.tasks[at];
        // A task that waits for a green tip must not keep out the one that would give it that.
        let bars = |other: &TaskState| match other.phase {
            Phase::Working => true,
            phase => phase != Phase::Waiting && !state.holders.contains(&at),
        };
        let mut holders =
            state.holders.iter().filter(|holder| !ahead.contains(holder)).map(|&holder| &state.tasks[holder]);
        wanted.scope.is_empty()
            || !holders.any(|other| other.repo == wanted.repo && bars(other) && other.scope.overlaps(&wanted.scope))
    }
}

impl State {
    pub(super) fn is_in_focus(&self, at: usize) -> bool {
        self.focus.is_empty() || self.focus.contains(&at)
    }

    /// The tips of the other repositories that the task may read: those of its prerequisites or, for an adviser, all.
    fn references(&self, at: usize) -> Vec<(Option<String>, CommitId)> {
        let mut others: Vec<usize> = self.repos().filter(|&repo| repo != self.tasks[at].repo).collect();
        if !others.is_empty() && !self.tasks[at].task.kind.is_advisory() {
            let ancestors = self.graph.reach([at], |graph, at| &graph.needs[at]);
            others.retain(|&repo| ancestors.iter().any(|&ancestor| self.tasks[ancestor].repo == repo));
        }
        others.into_iter().map(|repo| (self.queues[repo].repo.clone(), self.queues[repo].tip.clone())).collect()
    }

    /// The request for the task's assignment in flight.
    pub(super) fn attempt_request(&self, at: usize) -> Option<Box<AttemptRequest>> {
        let (task, history) = (&self.tasks[at].task, &self.tasks[at].history);
        let assignment = history.assignment.clone()?;
        let reports = self.graph.needs[at].iter().map(|&need| &self.tasks[need]).map(|need| PrerequisiteReport {
            id: need.task.id.clone(),
            title: need.task.title.clone(),
            message: match need.phase {
                _ if !need.task.superseded_by.is_empty() => {
                    format!("These tasks were done in its place: {}", need.task.superseded_by.join(", "))
                }
                Phase::Skipped => "The user skipped this task. Its work is not here.".into(),
                _ => need.history.message.clone(),
            },
        });
        let landed = self.landed.iter().rev().map(|&at| &self.tasks[at]);
        let landed_since = landed
            .filter_map(|other| {
                Some(LandedTask { task: other.task.clone(), commit: other.commit_in(self.tasks[at].repo)?.clone() })
            })
            .take_while(|other| history.work_tip.as_ref().is_some_and(|tip| *tip != other.commit));
        let ahead = assignment.ahead.iter().filter_map(|id| self.task(id)).filter(|held| !held.lands_only_its_mark());
        Some(Box::new(AttemptRequest {
            task: task.clone(),
            work: history.work.clone(),
            ahead: ahead.filter_map(|held| held.history.work.clone()).collect(),
            session: history
                .session
                .clone()
                .filter(|session| assignment.role != Role::Review && assignment.agent.as_ref() == Some(&session.agent)),
            references: self.references(at),
            accepted_paths: history.accepted_paths.clone(),
            budget_usd: self.usd_left(at),
            briefing: Briefing {
                prerequisites: reports.collect(),
                landed_since: landed_since.collect(),
                setback: history.setback.clone(),
                rejected: history.rejected.clone(),
                steers: history.steers.clone(),
                steers_delivered: history.steers_delivered,
                answers: history.answers.clone(),
                frame: task.kind.is_advisory().then(|| {
                    if task.kind == TaskKind::Draft {
                        PlanOutline { present: Vec::new(), ..self.frame() }
                    } else {
                        self.frame()
                    }
                }),
                recalled: history.head_start == HeadStart::Recalled,
                note: history.note.clone(),
                last_message: history.message.clone(),
                checks: history.checks.clone(),
                findings: history.findings.clone(),
                concerns: self.tasks[at].concerns(),
            },
            assignment,
        }))
    }
}
