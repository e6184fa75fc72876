//! A model of agents, reviewers, planners, judges and the commands of `run` tasks.

use super::generator::{MAX_TASKS, random_task};
use super::world::{Bug, World};
use crate::model::plan::{Draft, PlanOutline, TaskKind};
use crate::model::*;

/// Every run of an agent uses this much.
pub const USAGE: Usage = Usage::new(80, 20, Some(1.0));

impl World {
    pub fn attempt(&mut self, request: &AttemptRequest, is_cancelled: bool) -> AttemptResult {
        let Some(base) = self.base_of(request) else {
            return AttemptResult { outcome: Outcome::Premature, ..AttemptResult::default() };
        };
        let outcome = match self.mishap(request, is_cancelled) {
            Some(outcome) => outcome,
            None => self.own_outcome(request),
        };
        let mut result = AttemptResult { outcome, ..AttemptResult::default() };
        if request.assignment.agent.is_some() {
            result.usage = Some(USAGE);
        }
        if result.outcome == Outcome::Completed && self.chance(8) {
            result.follow_ups = vec!["Document it".into()];
        }
        let role = request.assignment.role;
        let writes_code =
            matches!(role, Role::Implement | Role::Repair | Role::Resolve) && !request.task.is_read_only();
        if writes_code && result.outcome != Outcome::Unchanged {
            result.work = Some(self.write_code(&request.task.id, &base));
        }
        if role.spends_an_attempt() && result.outcome.is_judged() {
            *self.verdicts.entry(request.task.id.clone()).or_default() += 1;
        }
        result
    }

    /// Returns the tip with the work of the head start's prerequisites on it, unless that conflicts.
    fn base_of(&mut self, request: &AttemptRequest) -> Option<CommitId> {
        let mut base = request.assignment.base.clone();
        for work in &request.ahead {
            match self.apply(&base, work, &TaskKind::Work) {
                Merged::Commit(commit) => base = commit,
                Merged::Conflict(_) => return None,
            }
        }
        Some(base)
    }

    /// Returns an outcome that is no fault of the task's, if one strikes.
    fn mishap(&mut self, request: &AttemptRequest, is_cancelled: bool) -> Option<Outcome> {
        match self.may_abort(is_cancelled) {
            Err(JobAbort::Cancelled) => Some(Outcome::Interrupted),
            Err(JobAbort::Fault(cause)) => Some(Outcome::Fault { cause }),
            Ok(()) if request.assignment.agent.is_none() => None,
            Ok(()) if request.budget_usd.is_some_and(|left| left < 1.0) => Some(Outcome::OverBudget),
            Ok(()) if !self.is_unlucky() => None,
            Ok(()) if self.chance(15) => Some(Outcome::Lost { cause: "its worker is gone".into() }),
            Ok(()) => Some(Outcome::Outage(Outage {
                cause: self.pick([OutageCause::Login, OutageCause::Quota, OutageCause::Network]),
                reach: self.pick([Reach::Model, Reach::Program]),
                message: "down".into(),
                resets_at: None,
            })),
        }
    }

    fn own_outcome(&mut self, request: &AttemptRequest) -> Outcome {
        let stumbles = if request.task.kind.is_advisory() {
            self.is_unlucky()
        } else {
            self.nature(&request.task.id).is_erratic && self.chance(60)
        };
        match request.assignment.role {
            Role::Review | Role::Judge if request.task.kind.is_advisory() && stumbles => {
                Outcome::Rejected { rejection: Rejection::Unreviewed { cause: "it gave no verdict".into() } }
            }
            Role::Review if request.task.kind == TaskKind::FinalReview => review(self.chance(25)),
            Role::Review => review(stumbles),
            Role::Judge => review(has_room(request) && self.chance(50)),
            Role::Plan if stumbles => {
                Outcome::Rejected { rejection: Rejection::Draft { problems: vec!["no JSON".into()] } }
            }
            Role::Plan if has_room(request) => Outcome::Drafted { draft: self.draft(outline(request)) },
            Role::Plan => Outcome::Drafted { draft: Draft::default() },
            _ if request.task.uses_agent() && self.is_unlucky() && self.chance(50) => {
                Outcome::Asked { question: "Which?".into() }
            }
            _ if stumbles => self.stumble(request),
            _ => Outcome::Completed,
        }
    }

    fn stumble(&mut self, request: &AttemptRequest) -> Outcome {
        let has_rejected_work = request.briefing.rejected.is_some() && request.briefing.rejected == request.work;
        if request.assignment.role == Role::Repair && has_rejected_work && self.chance(25) {
            return Outcome::Unchanged;
        }
        let crash = Rejection::Agent { cause: "crashed".into() };
        let out_of_scope = Rejection::Scope { paths: vec!["elsewhere".into()] };
        Outcome::Rejected { rejection: self.pick([crash, out_of_scope]) }
    }

    fn write_code(&mut self, task: &str, base: &str) -> Work {
        let verdicts = self.verdicts.get(task).copied().unwrap_or(0);
        let mut patch = self.new_patch(task, base);
        patch.nature = self.nature(task);
        if verdicts < patch.nature.bugs {
            patch.bug = Some(Bug::Plain);
        } else if verdicts == patch.nature.bugs && patch.nature.hides_a_bug {
            patch.bug = Some(Bug::Hidden);
        }
        self.save(base, patch)
    }

    /// Drafts one new task, which may take the place of another. A planner mostly replaces a task that is stuck.
    fn draft(&mut self, outline: &PlanOutline) -> Draft {
        let task = random_task(self, &[], &Settings::default());
        let inline = InlineTask {
            id: task.id.clone(),
            prompt: Some("Do it".into()),
            scope: task.scope,
            ..InlineTask::default()
        };
        let mut draft = Draft { tasks: vec![inline], ..Draft::default() };

        let mut replaceable: Vec<_> = outline.present.iter().filter(|existing| existing.may_be_superseded).collect();
        if self.chance(70) {
            replaceable.retain(|existing| existing.cause.is_some());
        }
        if let Some(old) = self.random.choice(replaceable) {
            let replacements = if self.chance(20) { Vec::new() } else { vec![task.id] };
            draft.supersede.insert(old.id.clone(), replacements);
        }
        draft
    }
}

fn review(objects: bool) -> Outcome {
    let severity = if objects { Priority::P1 } else { Priority::P3 };
    Outcome::Reviewed { findings: vec![Finding { severity, message: "Look here".into(), path: None, line: None }] }
}

fn outline(request: &AttemptRequest) -> &PlanOutline {
    request.briefing.outline.as_ref().expect("a planner or a judge is told the plan")
}

fn has_room(request: &AttemptRequest) -> bool {
    outline(request).present.len() < MAX_TASKS
}
