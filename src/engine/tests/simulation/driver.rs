//! Plays the runner: journals each decision, keeps the jobs in flight, finishes them in any order, and crashes.

use std::time::Duration;

use jiff::Timestamp;

use super::agents::USAGE;
use super::coverage::{Coverage, Feature};
use super::generator::Scenario;
use super::invariants::Ledger;
use super::user::{Interest, User};
use super::world::World;
use crate::engine::{self, Command, Decision, Effect, Event, Input, JobId, Refusal, State};
use crate::model::RunSpec;

/// After this many steps nothing goes wrong by chance any more, so the run has to end.
const TROUBLED_STEPS: usize = 400;
const MAX_STEPS: usize = 5000;
const EVENTS_SHOWN: usize = 40;

pub struct Job {
    pub id: JobId,
    pub is_cancelled: bool,
    effect: Effect,
    /// How many messages the user has sent since the job began.
    late_steers: usize,
}

pub struct Simulation {
    pub world: World,
    pub user: User,
    pub state: State,
    pub journal: Vec<Event>,
    pub jobs: Vec<Job>,
    pub has_runner: bool,
    pub ledger: Ledger,
    pub coverage: Coverage,
    /// The run that a split has made, with its first commands. It is played once the present run is done.
    pub split_off: Option<(RunSpec, Vec<Command>)>,
    seed: u64,
    now: Timestamp,
}

impl Simulation {
    pub fn new(scenario: Scenario) -> Self {
        let mut simulation = Self {
            world: scenario.world,
            user: User::new(scenario.meddling),
            state: State::new(scenario.spec.clone()),
            journal: Vec::new(),
            jobs: Vec::new(),
            has_runner: false,
            ledger: Ledger::default(),
            coverage: Coverage::default(),
            split_off: None,
            seed: scenario.seed,
            now: Timestamp::UNIX_EPOCH,
        };
        simulation.start_run(scenario.spec, Vec::new());
        simulation
    }

    fn start_run(&mut self, spec: RunSpec, first_commands: Vec<Command>) {
        let (state, opening) = engine::start(spec);
        self.world.branches = state.queues.iter().map(|queue| (queue.repo.clone(), queue.base.clone())).collect();
        self.state = state;
        self.journal.clear();
        self.ledger = Ledger::default();
        self.user = User::new(self.user.meddling);
        self.enact(opening);
        for command in first_commands {
            self.command(command).expect("a new run refuses one of its first commands");
        }
        self.decide(Input::Advance);
    }

    /// Plays until the run is complete, and the user wants nothing more of it.
    pub fn run_to_the_end(&mut self) {
        for step in 0..MAX_STEPS {
            if step == TROUBLED_STEPS {
                self.user.meddling = 0;
                self.world.trouble = 0;
            }
            if self.has_runner {
                self.step();
            } else if self.visit_run_at_rest() == Interest::Done {
                self.assert_replay_gives_the_same_state();
                let Some((spec, first_commands)) = self.split_off.take() else { return };
                self.start_run(spec, first_commands);
            }
        }
        panic!("the run does not end");
    }

    pub fn run_until_at_rest(&mut self) {
        for _ in 0..MAX_STEPS {
            if !self.has_runner {
                return;
            }
            self.step();
        }
        panic!("the run does not come to rest");
    }

    fn step(&mut self) {
        if self.world.chance(self.user.meddling) {
            self.assert_every_offer_is_accepted();
            self.meddle();
        } else if self.world.chance(self.user.meddling) {
            self.crash();
        } else if self.jobs.is_empty() {
            self.now = self.state.next_wake(self.now).expect("the run neither works, nor waits, nor ends");
            self.decide(Input::Advance);
        } else {
            let index = self.world.random.usize(..self.jobs.len());
            self.finish_job(index);
        }
    }

    pub fn finish_job(&mut self, index: usize) {
        self.report_progress(index);
        self.now = self.now.checked_add(Duration::from_secs(1)).unwrap();
        let job = self.jobs.remove(index);
        match self.world.carry_out(job.effect, job.is_cancelled) {
            Input::Attempted(task, result) => {
                let before = self.state.task(&task).unwrap().attempts.clone();
                let outcome = result.outcome.clone();
                if let Some(work) = &result.work {
                    self.ledger.saved.insert(task.clone(), work.commit.clone());
                }
                self.decide(Input::Attempted(task.clone(), result));
                self.assert_only_a_verdict_costs_an_attempt(&task, &before, &outcome);
            }
            input => self.decide(input),
        }
    }

    /// An agent always has the messages in its prompt, and may finish before later ones reach it.
    fn report_progress(&mut self, index: usize) {
        let job = &self.jobs[index];
        let Effect::Attempt(request) = &job.effect else { return };
        if request.assignment.agent.is_none() {
            return;
        }
        let task = request.task.id.clone();
        let mut steers_heard = request.briefing.steers.len();
        if self.world.chance(50) {
            steers_heard += job.late_steers;
        }
        if steers_heard > 0 {
            self.decide(Input::Steered(task.clone(), steers_heard));
        }
        if self.world.chance(30) {
            self.decide(Input::Used(task, USAGE));
        }
    }

    /// Gives the engine an input. A run that has no runner gets one for this.
    pub fn decide(&mut self, input: Input) {
        self.has_runner = true;
        let decision = engine::decide(&mut self.state, input, self.now);
        self.enact(decision);
        self.assert_promises();
        if self.state.is_over() {
            self.assert_ended_properly();
            self.lose_runner();
        }
    }

    pub fn command(&mut self, command: Command) -> Result<(), Refusal> {
        let decision = engine::handle_command(&mut self.state, command)?;
        self.enact(decision);
        Ok(())
    }

    fn enact(&mut self, decision: Decision) {
        let first_new = self.journal.len();
        self.journal.extend(decision.events);
        for event in &self.journal[first_new..] {
            self.coverage.observe(event);
            self.ledger.observe(event, &self.world);
        }
        if self.has_runner {
            for effect in decision.effects {
                self.start_effect(effect);
            }
        }
    }

    fn start_effect(&mut self, effect: Effect) {
        let id = match &effect {
            Effect::Cancel(id) => {
                if let Some(job) = self.job_mut(id) {
                    job.is_cancelled = true;
                }
                return;
            }
            Effect::Steer(task, _) => {
                if let Some(job) = self.job_mut(&JobId::Attempt(task.clone())) {
                    job.late_steers += 1;
                }
                return;
            }
            Effect::Attempt(request) => {
                self.assert_may_start(request);
                JobId::Attempt(request.task.id.clone())
            }
            Effect::Recover(request) => JobId::Attempt(request.task.id.clone()),
            Effect::Merge(id, _) => JobId::Merge(*id),
            Effect::Check(id, request) => {
                assert!(!request.clean || self.ledger.has_sent_work_back, "a clean worktree is asked for needlessly");
                JobId::Check(*id)
            }
            Effect::Land(id, _) => JobId::Land(*id),
            Effect::FinalChecks(_) => JobId::FinalChecks,
            Effect::Integrate(..) => JobId::Integrate,
        };
        assert!(self.job_mut(&id).is_none(), "{id:?} runs twice at once");
        // A recovery finds the attempt either finished or cut short, as a cancellation does.
        let is_cancelled = matches!(effect, Effect::Recover(_));
        self.jobs.push(Job { id, is_cancelled, effect, late_steers: 0 });
    }

    fn job_mut(&mut self, id: &JobId) -> Option<&mut Job> {
        self.jobs.iter_mut().find(|job| job.id == *id)
    }

    /// The branch may move just before the runner dies.
    fn crash(&mut self) {
        self.coverage.count(Feature::Crash);
        for job in &self.jobs {
            if let Effect::Land(_, request) = &job.effect
                && self.world.chance(50)
                && self.world.land(request).is_ok()
            {
                self.coverage.count(Feature::CrashAfterLanding);
            }
        }
        self.lose_runner();
    }

    fn lose_runner(&mut self) {
        self.jobs.clear();
        self.has_runner = false;
        self.assert_replay_gives_the_same_state();
    }

    pub fn count_events(&self, is_counted: impl Fn(&Event) -> bool) -> usize {
        self.journal.iter().filter(|event| is_counted(event)).count()
    }
}

/// Whichever assertion fails, in the engine or here, the report says how to repeat it and what led up to it.
impl Drop for Simulation {
    fn drop(&mut self) {
        if !std::thread::panicking() {
            return;
        }
        eprintln!("The simulation failed with seed {}. The last events were:", self.seed);
        for event in &self.journal[self.journal.len().saturating_sub(EVENTS_SHOWN)..] {
            eprintln!("  {:.250}", format!("{event:?}"));
        }
        eprintln!("The tasks were:");
        for entry in &self.state.tasks {
            eprintln!("  {} is {}, and needs {:?}", entry.task.id, entry.phase.kind(), entry.task.needs);
        }
    }
}
