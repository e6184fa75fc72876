//! Planners and judges. Each is a read-only task like any other, whose result changes the plan rather than the code.

use std::sync::Arc;

use super::state::*;
use super::{Event, RunEvent, Step, TaskEvent};
use crate::model::plan::{self, Changes, Draft, ExistingTask, Instruction, PlanOutline, Task, TaskId, TaskKind};
use crate::model::{Cause, Finding, Note, Occasion, Replan, Shortfall};

/// A budget in money is no limit on agents that report no cost.
const USUAL_MAX_ROUNDS: usize = 20;

impl Step<'_> {
    pub(super) fn replan_after_failure(&mut self, at: usize, cause: Cause) {
        let task = &self.state.tasks[at].task;
        let asked = task.instruction.text().into();
        self.replan(at, Occasion::Failure { task: task.id.clone(), asked, cause: Box::new(cause) });
    }

    pub(super) fn replan_for_follow_ups(&mut self, at: usize) {
        let entry = &self.state.tasks[at];
        if entry.phase == Phase::Landed && !entry.output.follow_ups.is_empty() && entry.commits.earlier.is_empty() {
            self.replan(
                at,
                Occasion::FollowUps { task: entry.task.id.clone(), items: entry.output.follow_ups.clone() },
            );
        }
    }

    fn replan(&mut self, about: usize, occasion: Occasion) {
        let settings = &self.state.settings;
        if settings.replan == Replan::Off || self.state.tasks[about].task.kind != TaskKind::Work {
            return;
        }
        if self.state.count_of_kind(TaskKind::Replan) < settings.max_replans {
            self.consult(TaskKind::Replan, String::new(), Some(occasion));
        } else {
            self.emit_for(
                about,
                TaskEvent::Warning { note: Note::PlannerNotAsked { max_replans: settings.max_replans } },
            );
        }
    }

    fn consult(&mut self, kind: TaskKind, text: String, occasion: Option<Occasion>) {
        let id = self.state.unused_id(if kind == TaskKind::Judge { "judge" } else { "plan" });
        let task = Task {
            kind,
            occasion,
            attachments: self.state.spec.attachments.clone(),
            changes: Changes::Forbidden,
            ..Task::new(&id, Instruction::Prompt(text))
        };
        self.record(Event::Task(id, TaskEvent::Added { task: Arc::new(task) }));
    }

    pub(super) fn on_drafted(&mut self, at: usize, draft: Draft) {
        self.emit_for(at, TaskEvent::Advised {});
        let kind = &self.state.tasks[at].task.kind;
        if *kind == TaskKind::Draft || (draft.tasks.is_empty() && draft.supersede.is_empty()) {
            return;
        }
        // With no judge to hold the run to a goal, only a person may give work up.
        let drops_work = draft.supersede.values().any(Vec::is_empty);
        if *kind == TaskKind::Replan && (self.state.settings.replan != Replan::Apply || drops_work) {
            return self.emit(RunEvent::Suggested { suggestion: self.state.last_suggestion + 1, draft });
        }
        // The run may have moved on since the planner looked.
        let problems = draft.problems(&self.state.outline());
        if problems.is_empty() {
            self.adopt(&draft);
        } else {
            self.emit(RunEvent::Warning { note: Note::OutdatedDraft { problems } });
        }
    }

    pub(super) fn decide_on_suggestion(&mut self, suggestion: u32, approved: bool) {
        if approved && let Some(draft) = self.state.suggestions.get(&suggestion).cloned() {
            self.adopt(&draft);
        }
        self.emit(RunEvent::SuggestionDecided { suggestion, approved });
    }

    fn adopt(&mut self, draft: &Draft) {
        let shared_attachments = &self.state.spec.attachments;
        let mut tasks = plan::inline(draft.tasks.clone()).tasks;
        for task in &mut tasks {
            task.attachments = shared_attachments.clone();
            let replaced = draft.supersede.iter().filter(|(_, replacements)| replacements.contains(&task.id));
            for old in replaced.filter_map(|(old, _)| self.state.task(old)) {
                // An approval was for the old task as the user had read it.
                task.approval |= old.task.approval;
                task.attachments
                    .extend(old.task.attachments.iter().filter(|file| !shared_attachments.contains(file)).cloned());
            }
        }
        self.add(plan::open_in_order(&tasks));
        for (old, replacements) in &draft.supersede {
            let Some(at) = self.state.position(old) else { continue };
            if replacements.is_empty() {
                self.set_aside(at, TaskEvent::Skipped {});
            } else {
                self.set_aside(at, TaskEvent::Superseded { by: replacements.clone() });
            }
        }
    }

    /// For `--until`, once nothing is open: asks the judge or the planner, whichever is next. Returns whether it did.
    pub(super) fn pursue_goal(&mut self) -> bool {
        let state = &*self.state;
        let Some(goal) = state.spec.options.until.clone() else { return false };
        let adviser_has_failed = state.in_phase(PhaseKind::Failed).any(|at| state.tasks[at].task.kind.is_advisory());
        if state.is_complete() || adviser_has_failed {
            return false;
        }
        if state.tasks.is_empty() {
            self.consult(TaskKind::Round, String::new(), Some(Occasion::FirstRound { goal }));
        } else if state.verdict().is_none() {
            self.consult(TaskKind::Judge, goal, None);
        } else if state.count_of_kind(TaskKind::Round) < state.settings.max_rounds.unwrap_or(USUAL_MAX_ROUNDS) {
            self.consult(
                TaskKind::Round,
                String::new(),
                Some(Occasion::NextRound { goal, shortfalls: state.shortfalls() }),
            );
        } else {
            return false;
        }
        true
    }
}

impl State {
    fn count_of_kind(&self, kind: TaskKind) -> usize {
        self.tasks.iter().filter(|entry| entry.task.kind == kind).count()
    }

    /// The plan so far, which a planner's draft must fit.
    pub(super) fn outline(&self) -> PlanOutline {
        let in_run = self.tasks.iter().enumerate().map(|(at, entry)| ExistingTask {
            id: entry.task.id.clone(),
            title: entry.task.title.clone(),
            needs: self.ids(&self.index.graph.needs[at]),
            state: entry.phase.kind().to_string(),
            cause: entry.cause(),
            may_be_superseded: entry.task.kind == TaskKind::Work
                && entry.phase.kind() != PhaseKind::Skipped
                && !self.is_landed_or_landing(at)
                && !entry.lacks_approval(),
        });
        let done = |id: &TaskId| ExistingTask {
            id: id.clone(),
            title: String::new(),
            needs: Vec::new(),
            state: "done".into(),
            cause: None,
            may_be_superseded: false,
        };
        PlanOutline {
            present: self.spec.done.iter().map(done).chain(in_run).collect(),
            agents: self.settings.agents.keys().cloned().collect(),
            repos: self.queues.iter().filter_map(|queue| queue.repo.clone()).collect(),
        }
    }

    /// Returns what the judge found wanting, or `None` if it has not spoken of the run as it now stands.
    fn verdict(&self) -> Option<Vec<&Finding>> {
        let Judgement { judge, landed } = self.last_judgement?;
        let added_since = judge + 1..self.tasks.len();
        let landed_since = self.landed.get(landed..)?.iter().copied();
        let changes_the_verdict =
            |at: usize| !matches!(self.tasks[at].task.kind, TaskKind::Merge(_) | TaskKind::FinalReview);
        if added_since.chain(landed_since).any(changes_the_verdict) {
            return None;
        }
        Some(
            self.tasks[judge]
                .verdicts
                .findings
                .iter()
                .filter(|finding| self.settings.review.objects_to(finding))
                .collect(),
        )
    }

    fn shortfalls(&self) -> Vec<Shortfall> {
        let findings = self.verdict().into_iter().flatten();
        let mut shortfalls: Vec<Shortfall> =
            findings.map(|finding| Shortfall::Finding { finding: finding.clone() }).collect();
        for queue in self.queues.iter().filter(|queue| queue.repo.is_none() || queue.is_used) {
            for name in self.settings.checks_of(queue.repo.as_ref()).keys() {
                if !matches!(queue.health.get(name), Some(Health::Green { .. })) {
                    shortfalls.push(Shortfall::FailingCheck { name: name.clone() });
                }
            }
        }
        for at in self.in_phase(PhaseKind::Failed) {
            if let Some(cause) = self.tasks[at].cause() {
                shortfalls.push(Shortfall::FailedTask { task: self.id(at), cause: Box::new(cause) });
            }
        }
        shortfalls
    }

    pub(super) fn has_met_its_goal(&self) -> bool {
        self.spec.options.until.is_none() || (self.verdict().is_some() && self.shortfalls().is_empty())
    }

    pub(super) fn why_goal_is_unmet(&self) -> Cause {
        Cause::GoalNotMet { rounds: self.count_of_kind(TaskKind::Round), shortfalls: self.shortfalls() }
    }
}
