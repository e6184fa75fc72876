//! Planners and judges. Each is a read-only task like any other, whose result changes the plan rather than the code.

use std::sync::Arc;

use super::event::{Event, RunEvent, TaskEvent};
use super::state::{Health, Phase, State};
use super::{Refusal, Step};
use crate::model::plan::{self, Changes, Draft, ExistingTask, Instruction, PlanOutline, Task, TaskId, TaskKind};
use crate::model::{Finding, Replan};
use crate::text::{abridge, count, list};

/// A budget in money is no limit on agents that report no cost.
const USUAL_MAX_ROUNDS: usize = 20;
const MAX_QUOTED_BYTES: usize = 4000;

impl Step<'_> {
    pub(super) fn consider_failure(&mut self, at: usize, reason: &str) {
        let task = &self.state.tasks[at].task;
        let asked = abridge(task.instruction.text(), MAX_QUOTED_BYTES);
        self.replan(at, format!("Task `{}` has failed for good: {reason}\n\nIt was asked:\n\n{asked}", task.id));
    }

    pub(super) fn consider_follow_ups(&mut self, at: usize) {
        let held = &self.state.tasks[at];
        if held.phase == Phase::Landed && !held.history.follow_ups.is_empty() {
            let work = held.history.follow_ups.join("\n- ");
            self.replan(
                at,
                format!("Task `{}` has landed, and its agent reports more to do:\n\n- {work}", held.task.id),
            );
        }
    }

    fn replan(&mut self, about: usize, occasion: String) {
        let (state, settings) = (&*self.state, &self.state.settings);
        if settings.replan == Replan::Off || state.tasks[about].task.kind != TaskKind::Work {
            return;
        }
        if state.count_of_kind(TaskKind::Replan) < settings.max_replans {
            return self.consult(TaskKind::Replan, occasion);
        }
        let message = format!("the planner was not asked, since max_replans is {}", settings.max_replans);
        self.emit_for(about, TaskEvent::Warning { message });
    }

    fn consult(&mut self, kind: TaskKind, occasion: String) {
        let id = self.state.fresh_id(if kind == TaskKind::Judge { "judge" } else { "plan" });
        let attachments = self.state.spec.attachments.clone();
        let task =
            Task { kind, attachments, changes: Changes::Forbidden, ..Task::new(&id, Instruction::Prompt(occasion)) };
        self.record(Event::Task(id, TaskEvent::Added { pinned: Arc::new(task) }));
    }

    pub(super) fn drafted(&mut self, at: usize, draft: Draft) {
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
        if let Err(refusal) = self.adopt(&draft) {
            self.emit(RunEvent::Warning { message: refusal.to_string() });
        }
    }

    pub(super) fn decide_on(&mut self, suggestion: u32, approved: bool) -> Result<(), Refusal> {
        let draft = self.state.suggestions.get(&suggestion).ok_or(Refusal::NoSuggestion(suggestion))?.clone();
        if approved {
            self.adopt(&draft)?;
        }
        self.emit(RunEvent::SuggestionDecided { suggestion, approved });
        Ok(())
    }

    /// The run may have moved on since the planner looked.
    fn adopt(&mut self, draft: &Draft) -> Result<(), Refusal> {
        let problems = draft.problems(&self.state.frame());
        if !problems.is_empty() {
            return Err(Refusal::Outdated(list(problems)));
        }
        let mut tasks = plan::inline(draft.tasks.clone()).tasks;
        let inherited = draft.supersede.iter().filter_map(|(old, heirs)| Some((&self.state.task(old)?.task, heirs)));
        for task in &mut tasks {
            task.attachments = self.state.spec.attachments.clone();
            // An approval was for the task as the user had read it.
            for (old, _) in inherited.clone().filter(|(_, heirs)| heirs.contains(&task.id)) {
                task.approval |= old.approval;
                task.attachments
                    .extend(old.attachments.iter().filter(|file| !self.state.spec.attachments.contains(file)).cloned());
            }
        }
        self.add(plan::open_in_order(&tasks))?;
        for (old, heirs) in &draft.supersede {
            let at = self.find(old)?;
            self.set_aside(
                at,
                if heirs.is_empty() { TaskEvent::Skipped {} } else { TaskEvent::Superseded { by: heirs.clone() } },
            );
        }
        Ok(())
    }

    /// For `--until`, once nothing is open: asks the judge or the planner, whichever is next. Says whether it did.
    pub(super) fn pursue(&mut self) -> bool {
        let state = &*self.state;
        let Some(goal) = state.spec.options.until.as_ref().filter(|_| !state.is_complete()) else { return false };
        let occasion = match state.verdict() {
            _ if state.line(Phase::Failed).any(|at| state.tasks[at].task.kind.is_advisory()) => return false,
            None if state.tasks.is_empty() => format!("Plan the work for this goal: {goal}"),
            None => {
                self.consult(TaskKind::Judge, goal.clone());
                return true;
            }
            Some(_)
                if state.count_of_kind(TaskKind::Round) >= state.settings.max_rounds.unwrap_or(USUAL_MAX_ROUNDS) =>
            {
                return false;
            }
            Some(_) => {
                format!("This goal is not met yet: {goal}\n\nWhat is lacking:\n\n- {}", state.lacks().join("\n- "))
            }
        };
        self.consult(TaskKind::Round, occasion);
        true
    }
}

impl State {
    pub fn fresh_id(&self, stem: &str) -> TaskId {
        let is_free = |id: &TaskId| self.position(id).is_none() && !self.spec.done.contains(id);
        (1..).map(|number| format!("{stem}-{number}")).find(is_free).unwrap_or_default()
    }

    fn count_of_kind(&self, kind: TaskKind) -> usize {
        self.tasks.iter().filter(|held| held.task.kind == kind).count()
    }

    pub fn frame(&self) -> PlanOutline {
        let in_run = self.tasks.iter().enumerate().map(|(at, held)| ExistingTask {
            id: held.task.id.clone(),
            title: held.task.title.clone(),
            needs: self.ids(&self.graph.needs[at]),
            state: held.history.reason.as_ref().map_or(held.phase.to_string(), |why| format!("{}: {why}", held.phase)),
            may_be_superseded: held.task.kind == TaskKind::Work
                && held.phase != Phase::Skipped
                && !self.is_past_recall(at)
                && !held.lacks_approval(),
        });
        let done = |id: &TaskId| ExistingTask {
            id: id.clone(),
            title: String::new(),
            needs: Vec::new(),
            state: "done".into(),
            may_be_superseded: false,
        };
        PlanOutline {
            present: self.spec.done.iter().map(done).chain(in_run).collect(),
            agents: self.settings.agents.keys().cloned().collect(),
            repos: self.queues.iter().filter_map(|queue| queue.repo.clone()).collect(),
        }
    }

    /// What the judge found wanting, if it has spoken of the run as it now stands.
    fn verdict(&self) -> Option<Vec<&Finding>> {
        let (judge, landed) = self.judged?;
        let mut since = (judge + 1..self.tasks.len()).chain(self.landed.get(landed..)?.iter().copied());
        if since.any(|at| !matches!(self.tasks[at].task.kind, TaskKind::Merge(_))) {
            return None;
        }
        let findings = self.tasks[judge].history.findings.iter();
        Some(findings.filter(|finding| finding.severity <= self.settings.review.threshold).collect())
    }

    fn lacks(&self) -> Vec<String> {
        let findings = self.verdict().into_iter().flatten().map(ToString::to_string);
        let red = self.queues.iter().filter(|queue| queue.repo.is_none() || queue.is_used).flat_map(|queue| {
            let checks = self.settings.of_repo(queue.repo.as_ref()).0.keys();
            let unproven = checks.filter(|name| !matches!(queue.health.get(*name), Some(Health::Green { .. })));
            unproven.map(|name| format!("check `{name}` fails"))
        });
        let failed = self.line(Phase::Failed).map(|at| {
            format!(
                "task `{}` has failed: {}",
                self.id(at),
                self.tasks[at].history.reason.as_deref().unwrap_or_default()
            )
        });
        findings.chain(red).chain(failed).collect()
    }

    pub(super) fn has_met_its_goal(&self) -> bool {
        self.spec.options.until.is_none() || (self.verdict().is_some() && self.lacks().is_empty())
    }

    pub(super) fn why_unmet(&self) -> Option<String> {
        let rounds = count(self.count_of_kind(TaskKind::Round), "round");
        self.spec.options.until.as_ref().map(|_| format!("the goal is not met after {rounds}: {}", list(self.lacks())))
    }
}
