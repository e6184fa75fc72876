//! What must hold in every run. The world itself asserts that a branch moves only to a commit that has passed.

use std::collections::{BTreeMap, BTreeSet};

use super::driver::Simulation;
use super::world::World;
use crate::engine::{Attempts, End, Event, HOME, Phase, PhaseKind, RunPhase, State, TaskEvent, TaskState};
use crate::model::plan::TaskId;
use crate::model::{AttemptRequest, Cause, CommitId, Outcome, Role, RunState};

/// An account of one run that is kept apart from the engine's, to hold that against.
#[derive(Default)]
pub struct Ledger {
    /// The commit of the work that each task's next agent must be given.
    pub saved: BTreeMap<TaskId, CommitId>,
    pub has_sent_work_back: bool,
    rejected: BTreeMap<TaskId, Option<CommitId>>,
    approved: BTreeSet<TaskId>,
    unheard_messages: BTreeMap<TaskId, usize>,
    /// The serials of landed patches whose tasks were reverted or sent back, and so may land again.
    withdrawn: BTreeSet<usize>,
    last_resumption: Option<Resumption>,
}

/// How a stuck run stood when the user took the offer that was to move it.
struct Resumption {
    standing: End,
    journal_length: usize,
}

impl Ledger {
    pub fn note_resumption(&mut self, standing: End, journal_length: usize) {
        self.last_resumption = Some(Resumption { standing, journal_length });
    }

    pub fn observe(&mut self, event: &Event, world: &World) {
        let Event::Task(task, event) = event else { return };
        match event {
            TaskEvent::Imported { work, .. } => {
                self.saved.insert(task.clone(), work.commit.clone());
            }
            TaskEvent::Retried(retry) => {
                if let Some(work) = &retry.work {
                    self.saved.insert(task.clone(), work.commit.clone());
                }
                if retry.reworded.is_some() {
                    self.approved.remove(task);
                }
            }
            TaskEvent::Rejected(_) => {
                self.rejected.insert(task.clone(), self.saved.get(task).cloned());
            }
            // What is accepted is the work that was judged, not a later repair that was cut short.
            TaskEvent::Accepted { .. } => {
                let judged = self.rejected[task].clone().expect("a task with no work is accepted");
                self.saved.insert(task.clone(), judged);
            }
            TaskEvent::Approved {} => {
                self.approved.insert(task.clone());
            }
            TaskEvent::Steered { .. } => *self.unheard_messages.entry(task.clone()).or_default() += 1,
            TaskEvent::SteerDelivered { .. } => *self.unheard_messages.entry(task.clone()).or_default() -= 1,
            TaskEvent::AttemptFinished(result) if result.outcome == Outcome::Completed => {
                let unheard = self.unheard_messages.get(task).copied().unwrap_or(0);
                assert_eq!(unheard, 0, "{task} is done without having heard the user");
            }
            TaskEvent::SentBack { .. } => {
                self.has_sent_work_back = true;
                self.withdraw(task, world);
            }
            TaskEvent::Reopened { .. } => {
                self.approved.remove(task);
                self.unheard_messages.remove(task);
                self.withdraw(task, world);
            }
            TaskEvent::Failed { cause } => {
                let is_adviser = task.starts_with("plan-") || task.starts_with("judge-");
                let has_plan_error = matches!(cause, Cause::PlanError { .. });
                assert!(is_adviser || has_plan_error || world.may_deserve_blame(task), "{task} is blamed for nothing");
            }
            _ => {}
        }
    }

    fn withdraw(&mut self, task: &str, world: &World) {
        self.saved.remove(task);
        for patch in world.branches.values().flat_map(|tip| world.history(tip)) {
            if patch.task == task {
                self.withdrawn.insert(patch.serial);
            }
        }
    }
}

impl Simulation {
    /// Returns the tasks that the run has added to a repository, up to this commit, and has not withdrawn since.
    fn tasks_up_to(&self, repo: usize, commit: &str) -> Vec<&TaskId> {
        let inherited = self.world.history(&self.state.queues[repo].base).len();
        let added = self.world.history(commit)[inherited..].iter();
        added.filter(|patch| !self.ledger.withdrawn.contains(&patch.serial)).map(|patch| &patch.task).collect()
    }

    fn tasks_on_branch(&self, repo: usize) -> Vec<&TaskId> {
        self.tasks_up_to(repo, &self.world.branches[&self.state.queues[repo].repo])
    }

    /// Asserts the invariants that hold after every decision.
    pub fn assert_promises(&self) {
        let state = &self.state;
        for queue in &state.queues {
            assert!(
                queue.tip == self.world.branches[&queue.repo] || queue.landing().is_some(),
                "the tip is not the branch"
            );
        }
        let landed: Vec<&TaskId> = state.landed.iter().map(|&at| &state.tasks[at].task.id).collect();
        assert_eq!(self.tasks_up_to(HOME, &state.home().tip), landed, "the branch does not hold what has landed");
        assert!(state.check_runs.len() <= state.settings.check_jobs, "too many check runs are in flight");
        for (at, entry) in state.tasks.iter().enumerate() {
            let task = &entry.task.id;
            assert_eq!(state.position(task), Some(at), "two tasks have the id {task}");
            assert!(entry.attempts.since_retry() <= state.settings.attempts, "{task} has had too many attempts");
        }
        let mut claims = BTreeSet::new();
        for entry in state.in_phase(PhaseKind::Working).map(|at| &state.tasks[at]) {
            let scope: &[String] = if entry.task.is_read_only() { &[] } else { &entry.task.scope };
            for claim in scope.iter().chain(&entry.task.mutex) {
                assert!(claims.insert((entry.repo, claim)), "two agents are at work in {claim}");
            }
        }
    }

    /// A branch only grows, so a patch that should not have landed is still there when the run ends.
    fn assert_branch_is_sound(&self, repo: usize) {
        let tip = &self.world.branches[&self.state.queues[repo].repo];
        assert!(!self.world.has_bug(tip), "the tip is red");
        let tasks = self.tasks_on_branch(repo);
        assert_eq!(tasks.len(), BTreeSet::from_iter(&tasks).len(), "a task has landed twice: {tasks:?}");
        let mut earlier = BTreeSet::new();
        for patch in self.world.history(tip) {
            assert!(patch.built_on.is_subset(&earlier), "{} has landed on work that did not", patch.task);
            earlier.insert(patch.serial);
        }
    }

    pub fn assert_ended_properly(&self) {
        assert!(self.jobs.iter().all(|job| job.is_cancelled), "the run has ended with a job in flight");
        assert!(self.state.integration.is_none(), "the run has ended in the middle of its integration");
        let is_completed = matches!(self.state.phase, RunPhase::Over(End { state: RunState::Completed, .. }));
        assert_eq!(is_completed, self.state.is_complete(), "the run's end belies its tasks");
        for repo in self.state.repos() {
            self.assert_branch_is_sound(repo);
        }
    }

    pub fn assert_replay_gives_the_same_state(&self) {
        let mut replayed = State::from_first(self.journal[0].clone()).unwrap();
        for event in &self.journal[1..] {
            replayed.apply(event);
        }
        assert!(replayed == self.state, "replaying the journal gives another state");
    }

    pub fn assert_may_start(&self, request: &AttemptRequest) {
        let state = &self.state;
        let task = &request.task.id;
        let given = request.work.as_ref().map(|work| &work.commit);
        assert_eq!(given, self.ledger.saved.get(task), "{task} is not given its latest work");
        assert!(state.repos().all(|repo| !self.tasks_on_branch(repo).contains(&task)), "{task} is done again");
        assert!(state.phase == RunPhase::Running, "{task} starts in a run that is ending");
        let busy = state.tasks.iter().filter(|entry| entry.attempts.running.is_some()).count();
        assert!(busy <= state.settings.jobs, "too many agents are at work");
        self.assert_is_within_budget(task);
        if request.assignment.role != Role::Review {
            assert!(!request.task.approval || self.ledger.approved.contains(task), "{task} starts unapproved");
            self.assert_has_its_prerequisites(request);
        }
    }

    fn assert_is_within_budget(&self, task: &str) {
        let tokens = |entry: &TaskState| entry.attempts.total_usage().map_or(0, |usage| usage.tokens());
        let budget = &self.state.settings.budget;
        let of_run: u64 = self.state.tasks.iter().map(tokens).sum();
        let of_task = tokens(self.state.task(task).unwrap());
        assert!(budget.tokens.is_none_or(|limit| of_run < limit), "{task} starts with the run's budget spent");
        assert!(budget.task.tokens.is_none_or(|limit| of_task < limit), "{task} starts with its budget spent");
    }

    fn assert_has_its_prerequisites(&self, request: &AttemptRequest) {
        let state = &self.state;
        let ahead = &request.assignment.ahead;
        assert!(ahead.is_empty() || state.settings.head_start, "head starts are turned off");
        assert!(
            ahead.iter().all(|id| state.task(id).unwrap().phase == Phase::Queued),
            "a head start is on unqueued work"
        );
        let landed = self.tasks_up_to(HOME, &state.home().tip);
        for need in &request.task.needs {
            // A prerequisite that the run lacks was settled in the run that this one was split from.
            let is_waived = state.task(need).is_none_or(|entry| entry.phase.kind() == PhaseKind::Skipped);
            assert!(
                is_waived || landed.contains(&need) || ahead.contains(need),
                "{} starts without {need}",
                request.task.id
            );
        }
    }

    pub fn assert_only_a_verdict_costs_an_attempt(&self, task: &str, before: &Attempts, outcome: &Outcome) {
        let entry = self.state.task(task).unwrap();
        let assignment = &before.running.as_ref().expect("the engine has forgotten a job in flight").assignment;
        // A recall, or a message that came too late, makes even a verdict free.
        let may_be_excused = !assignment.ahead.is_empty() || !entry.conversation.steers.is_empty();
        if !outcome.is_judged() || !assignment.role.spends_an_attempt() {
            assert!(entry.attempts.spent <= before.spent, "{outcome:?} has cost {task} an attempt");
        } else if !may_be_excused {
            assert_eq!(entry.attempts.spent, before.spent + 1, "a verdict has cost {task} no attempt");
        }
    }

    pub fn assert_every_offer_is_accepted(&mut self) {
        for offer in self.run_offers().into_iter().chain(self.task_offers()) {
            for command in self.commands_for(&offer) {
                assert_eq!(self.state.permit(&command), Ok(()), "{offer:?} is offered, and would be refused");
            }
        }
    }

    /// With nothing going wrong by chance, a resumed run must do something for a task, or stop for another cause.
    pub fn assert_last_resumption_moved_the_run(&mut self) {
        let Some(Resumption { standing, journal_length }) = self.ledger.last_resumption.take() else { return };
        let has_touched_a_task = self.journal[journal_length..].iter().any(|event| matches!(event, Event::Task(..)));
        let stands_otherwise = self.state.standing_at_rest() != standing;
        assert!(has_touched_a_task || stands_otherwise, "its offers do not move the run: {standing:?}");
    }
}
