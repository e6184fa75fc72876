//! How each event changes the state. Deciding and replaying both come through here.

mod queue;
mod task;

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use jiff::Timestamp;

use super::state::*;
use super::{Event, RemoteJob, RunEvent, TaskEvent};
use crate::model::{CommitId, Destination, Placement, RunSpec, Settings};

impl State {
    pub fn new(spec: RunSpec) -> Self {
        let queue = |repo: Option<&String>, base: &CommitId, base_branch: &Option<String>| Queue {
            repo: repo.cloned(),
            base: base.clone(),
            base_branch: base_branch.clone(),
            tip: base.clone(),
            ..Queue::default()
        };
        let others = spec.repos.iter().map(|(name, repo)| queue(Some(name), &repo.base, &repo.base_branch));
        let mut state = Self {
            settings: spec.settings.clone(),
            phase: RunPhase::Running,
            tasks: Vec::new(),
            landed: Vec::new(),
            integrated: 0,
            queues: [queue(None, &spec.base, &spec.base_branch)].into_iter().chain(others).collect(),
            check_runs: BTreeMap::new(),
            integration: None,
            last_integration: None,
            pull_requests: BTreeSet::new(),
            suggestions: BTreeMap::new(),
            placements: BTreeMap::new(),
            warnings: Vec::new(),
            activity: Activity::Everything,
            agent_backoffs: BTreeMap::new(),
            last_check_run: 0,
            last_suggestion: 0,
            last_judgement: None,
            has_pooled: false,
            has_failure_since_resume: false,
            spend: Default::default(),
            priced_usage: BTreeMap::new(),
            clock: None,
            index: Index::default(),
            spec,
        };
        state.add_tasks(state.spec.tasks.clone());
        state
    }

    /// Returns the state after a run's first event, or `None` if that is not the start of a run.
    pub fn from_first(event: Event) -> Option<Self> {
        let Event::Run(RunEvent::Started { spec, .. }) = event else { return None };
        Some(Self::new(*spec))
    }

    pub fn apply(&mut self, event: &Event) {
        match event {
            Event::Run(event) => self.apply_to_run(event),
            Event::Task(_, TaskEvent::Added { task }) => self.add_tasks(vec![task.clone()]),
            Event::Task(id, event) => {
                if let Some(at) = self.position(id) {
                    self.apply_to_task(at, event);
                }
            }
        }
    }

    fn apply_to_run(&mut self, event: &RunEvent) {
        match event {
            RunEvent::Started { .. } | RunEvent::BaseRed { .. } => {}
            RunEvent::Resumed { .. } => {
                self.forget_last_runner();
                self.go_on();
            }
            RunEvent::Continued {} => self.go_on(),
            RunEvent::ShutdownBegan(shutdown) => self.phase = RunPhase::ShuttingDown(shutdown.clone()),
            RunEvent::Finished { state, cause, .. } => {
                self.phase = RunPhase::Over(End { state: *state, cause: cause.clone() });
            }
            RunEvent::Reconfigured { settings, .. } => self.reconfigure(settings),
            RunEvent::Focused { tasks } => self.activity = Activity::Focus(self.positions_of(tasks)),
            RunEvent::Warning { note } | RunEvent::BudgetWarning { note } => self.warnings.push(note.clone()),
            RunEvent::Clocked { at } => self.count_time(*at),

            RunEvent::AgentBackedOff { agent, reach, until, cause, .. } => {
                let key = self.backoff_key(agent, *reach);
                let outages = self.agent_backoffs.get(&key).map_or(0, |earlier| earlier.outages) + 1;
                self.agent_backoffs.insert(key, Backoff { until: *until, cause: cause.clone(), outages });
            }
            RunEvent::QueueBackedOff { repo, until, cause } => {
                let queue = self.queue_mut(repo);
                let outages = queue.backoff.as_ref().map_or(0, |earlier| earlier.outages) + 1;
                queue.backoff = Some(Backoff { until: Some(*until), cause: cause.clone(), outages });
            }
            RunEvent::QueueRecovered { repo } => self.queue_mut(repo).backoff = None,
            RunEvent::QueuePooled {} => self.has_pooled = true,

            RunEvent::CheckStarted { id, repo, subject, commit } => {
                self.start_check_run(
                    *id,
                    CheckRun { repo: self.repo_named(repo), subject: subject.clone(), commit: commit.clone() },
                );
            }
            RunEvent::CheckFinished { id, results } => self.finish_check_run(*id, results.as_deref()),
            RunEvent::BatchFormed { batch, repo, tasks, onto } => self.add_batch(*batch, repo, tasks, onto),
            RunEvent::BatchMerged { batch, commits } => self.fill_batch(*batch, commits),
            RunEvent::BatchDropped { batch } => self.drop_batch(*batch),
            RunEvent::BatchSplit { suspects } => self.set_suspects(suspects),
            RunEvent::BatchLanding { batch } => self.begin_landing(*batch),
            RunEvent::BatchLanded { batch, commit } => self.move_tip(*batch, commit),

            RunEvent::Suggested { suggestion, draft } => {
                self.last_suggestion = *suggestion;
                self.suggestions.insert(*suggestion, draft.clone());
            }
            RunEvent::SuggestionDecided { suggestion, .. } => {
                self.suggestions.remove(suggestion);
            }

            RunEvent::JobPlaced { job, queue, worker } => {
                if let RemoteJob::Attempt(task) = job
                    && let Some(at) = self.position(task)
                {
                    self.tasks[at].attempts.last_worker = Some(worker.clone());
                }
                self.placements.insert((job.clone(), queue.clone()), Placement::Taken { worker: worker.clone() });
            }
            RunEvent::JobWaiting { job, queue, reason } => {
                self.placements.insert((job.clone(), queue.clone()), Placement::Waiting { reason: reason.clone() });
            }

            RunEvent::IntegrationStarted { destination } => self.start_integration(*destination),
            RunEvent::FinalChecksStarted {} => {
                for queue in &mut self.queues {
                    queue.tip_at_final_checks = Some(queue.tip.clone());
                }
                self.set_integration_stage(IntegrationStage::Checking);
            }
            RunEvent::IntegrationPostponed { task, is_merged } => {
                if let Some(task) = self.position(task) {
                    self.set_integration_stage(IntegrationStage::Repairing { task, is_merged: *is_merged });
                }
            }
            RunEvent::FinalChecksPassed { moves, reviews } => {
                let reviews = self.positions_of(reviews);
                self.set_integration_stage(IntegrationStage::Reviewing { moves: moves.clone(), reviews });
            }
            RunEvent::BranchesMoving {} => {
                self.set_integration_stage(IntegrationStage::Moving { notes: self.integration_notes() });
            }
            RunEvent::IntegrationFailed { cause } => self.end_integration(IntegrationOutcome::Failed(cause.clone())),
            RunEvent::Verified { notes } => self.end_integration(IntegrationOutcome::Verified { notes: notes.clone() }),
            RunEvent::Integrated(done) => {
                self.integrated = done.tasks.min(self.landed.len());
                for queue in &mut self.queues {
                    // A journal of format 1 does not record the start of the final checks.
                    let tip = queue.tip_at_final_checks.take().unwrap_or_else(|| queue.tip.clone());
                    queue.integrated_tips.push(tip);
                }
                self.warnings.extend(done.notes.iter().cloned());
                self.end_integration(IntegrationOutcome::Integrated(done.clone()));
            }
            RunEvent::Delivered { url } => {
                self.pull_requests.insert(url.clone());
            }
        }
    }

    /// The jobs of the last runner died with it.
    fn forget_last_runner(&mut self) {
        self.integration = None;
        self.last_integration = None;
        self.clock = None;
        self.check_runs.clear();
        self.placements.clear();
        for queue in &mut self.queues {
            let cleared = queue.batches.iter().take_while(|batch| batch.stage.is_cleared()).count();
            queue.batches.truncate(cleared);
        }
    }

    /// The user may have mended whatever held the run up, so every outage and red check gets another try.
    fn go_on(&mut self) {
        self.phase = RunPhase::Running;
        self.activity = Activity::Everything;
        self.has_pooled = false;
        self.end_backoffs();
        for queue in &mut self.queues {
            queue.health.retain(|_, health| *health != Health::Red);
        }
    }

    fn end_backoffs(&mut self) {
        self.has_failure_since_resume = false;
        self.agent_backoffs.clear();
        for entry in &mut self.tasks {
            entry.attempts.costly_outages = 0;
        }
        for queue in &mut self.queues {
            queue.backoff = None;
        }
    }

    fn reconfigure(&mut self, settings: &Arc<Settings>) {
        for queue in &mut self.queues {
            if self.settings.sandbox != settings.sandbox {
                queue.health.clear();
            }
            let (old_checks, old_worktree) = self.settings.of_repo(queue.repo.as_ref());
            let (new_checks, new_worktree) = settings.of_repo(queue.repo.as_ref());
            queue.health.retain(|name, _| old_worktree == new_worktree && old_checks.get(name) == new_checks.get(name));
        }
        // With no time budget the clock was not kept up, and the gap since its last reading must not count.
        if !self.settings.budget.limits_time() {
            self.clock = None;
        }
        self.settings = settings.clone();
    }

    fn count_time(&mut self, now: Timestamp) {
        let Some(before) = self.clock.replace(now) else { return };
        let passed = now.duration_since(before).try_into().unwrap_or_default();
        self.spend.time += passed;
        for &at in &self.index.busy {
            self.tasks[at].attempts.spend.time += passed;
        }
    }

    fn start_integration(&mut self, destination: Destination) {
        if let RunPhase::Over(end) = &self.phase {
            self.activity = Activity::Integration(end.clone());
            self.phase = RunPhase::Running;
            self.clock = None;
            self.end_backoffs();
        }
        self.integration = Some(Integration { destination, stage: IntegrationStage::Requested });
        self.last_integration = None;
    }

    fn set_integration_stage(&mut self, stage: IntegrationStage) {
        if let Some(integration) = &mut self.integration {
            integration.stage = stage;
        }
    }

    fn end_integration(&mut self, outcome: IntegrationOutcome) {
        self.integration = None;
        self.last_integration = Some(outcome);
    }

    fn queue_mut(&mut self, repo: &Option<String>) -> &mut Queue {
        let repo = self.repo_named(repo);
        &mut self.queues[repo]
    }
}
