//! Random runs of the engine against a model of the world, with the promises as invariants.

mod world;

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use fastrand::Rng;
use jiff::Timestamp;
use world::{Base, Nature, World};

use super::*;
use crate::model::RunSpec;
use crate::model::plan::{self, Task};
use crate::model::{Check, FailurePolicy, Role, RunOptions, RunState, Settings};

const MAX_STEPS: usize = 20_000;

struct Simulation {
    world: World,
    state: State,
    journal: Vec<Event>,
    /// Each job, and whether it has been cancelled.
    jobs: Vec<(JobId, Effect, bool)>,
    now: Timestamp,
    /// The chance in 100, at each step, of a command and of a crash.
    meddling: u8,
    check_runs: usize,
    resolutions: usize,
}

impl Simulation {
    fn new(random: Rng, tasks: Vec<(Task, Nature)>, mut settings: Settings, base: Base, trouble: u8) -> Self {
        settings.checks.insert("test".into(), Check::running("test"));
        let natures = tasks.iter().map(|(task, nature)| (task.id.clone(), nature.clone())).collect();
        let (state, opening) = start(RunSpec {
            id: "run".into(),
            base: "base".into(),
            base_branch: None,
            repos: BTreeMap::new(),
            includes: Vec::new(),
            attachments: Vec::new(),
            goal: None,
            tasks: tasks.into_iter().map(|(task, _)| Arc::new(task)).collect(),
            done: Vec::new(),
            settings: Arc::new(settings),
            context: Arc::default(),
            written: Settings::default(),
            options: RunOptions { integrate: random.clone().bool(), ..RunOptions::default() },
        });
        let (commits, branch) = (BTreeMap::from([("base".into(), Vec::new())]), "base".into());
        let world = World {
            random,
            natures,
            base,
            trouble,
            commits,
            branch,
            passed: BTreeSet::new(),
            saved: BTreeMap::new(),
            judged: BTreeMap::new(),
            void: BTreeSet::new(),
        };
        Self {
            world,
            state,
            journal: opening.events,
            jobs: Vec::new(),
            now: Timestamp::UNIX_EPOCH,
            meddling: 0,
            check_runs: 0,
            resolutions: 0,
        }
    }

    fn random(seed: u64) -> Self {
        let mut random = Rng::with_seed(seed);
        let tasks = (0..random.usize(1..14)).map(|number| random_task(&mut random, number)).collect();
        let settings = Settings {
            jobs: random.usize(1..6),
            check_jobs: random.usize(1..4),
            agent: ["fast", "spare"][..random.usize(1..3)].iter().map(|&name| name.into()).collect(),
            reviewer: (random.u8(..4) == 0).then(|| "careful".into()).into_iter().collect(),
            on_failure: [FailurePolicy::Finish, FailurePolicy::Stop]
                .get(random.usize(..8))
                .copied()
                .unwrap_or(FailurePolicy::Block),
            head_start: random.u8(..5) > 0,
            ..Settings::default()
        };
        let base = [Base::Red, Base::RedWithReports].get(random.usize(..6)).copied().unwrap_or(Base::Green);
        let (trouble, meddling) = (random.choice([0, 5, 20]).unwrap(), random.choice([0, 2, 8]).unwrap());
        Self { meddling, ..Self::new(random, tasks, settings, base, trouble) }
    }

    /// Resumes as a user would, until the run is over or all that is left waits for a red base.
    fn run(&mut self) -> RunState {
        self.step(Input::Advance);
        for step in 0..MAX_STEPS {
            if step > MAX_STEPS / 10 {
                (self.meddling, self.world.trouble) = (0, 0);
            }
            if let Life::Over { state, .. } = self.state.life {
                assert!(self.jobs.iter().all(|(.., cancelled)| *cancelled), "the run ended with a job in flight");
                let is_stuck = self.world.base == Base::Red && self.state.count(&[Phase::Waiting]) > 0;
                if self.state.open() == 0 || is_stuck {
                    return state;
                }
                for at in self.state.line(Phase::Asking).collect::<Vec<_>>() {
                    let answer = Command::Answer(self.state.id(at), "That one".into());
                    let decision = obey(&mut self.state, answer).unwrap();
                    self.enact(decision);
                }
                self.crash();
            } else if self.world.random.u8(..100) < self.meddling {
                self.command();
                self.step(Input::Advance);
            } else if self.world.random.u8(..100) < self.meddling {
                self.crash();
            } else if self.jobs.is_empty() {
                self.now = self.state.next_wake(self.now).expect("the run neither works, nor waits, nor ends");
                self.step(Input::Advance);
            } else {
                let chosen = self.world.random.usize(..self.jobs.len());
                self.finish(chosen);
            }
        }
        let last: Vec<String> = self.journal.iter().rev().take(20).rev().map(|event| format!("{event:?}")).collect();
        panic!("the run does not end:\n{}", last.join("\n"));
    }

    fn finish(&mut self, job: usize) {
        let (_, effect, cancelled) = self.jobs.remove(job);
        let input = self.world.carry_out(effect, cancelled);
        self.step(input);
    }

    fn step(&mut self, input: Input) {
        let decision = decide(&mut self.state, input, self.now);
        self.enact(decision);
        self.assert_promises();
    }

    fn enact(&mut self, decision: Decision) {
        for event in &decision.events {
            if let Event::Task(id, TaskEvent::Recalled { .. }) = event {
                self.world.judged.remove(id);
                self.world.void.extend(self.state.task(id).unwrap().history.assignment.is_some().then(|| id.clone()));
            }
        }
        self.journal.extend(decision.events);
        for effect in decision.effects {
            let id = match &effect {
                Effect::Cancel(id) => {
                    self.jobs.iter_mut().filter(|job| job.0 == *id).for_each(|job| job.2 = true);
                    continue;
                }
                Effect::Steer(..) => continue,
                Effect::Attempt(request) => {
                    self.assert_may_start(request);
                    self.resolutions += usize::from(request.assignment.role == Role::Resolve);
                    JobId::Attempt(request.task.id.clone())
                }
                Effect::Recover(request) => JobId::Attempt(request.task.id.clone()),
                Effect::Merge(id, _) => JobId::Merge(*id),
                Effect::Check(id, request) => {
                    self.check_runs += 1;
                    assert!(!request.clean);
                    JobId::Check(*id)
                }
                Effect::Land(id, _) => JobId::Land(*id),
                Effect::Integrate(_) => JobId::Integrate,
            };
            assert!(self.jobs.iter().all(|job| job.0 != id), "{id:?} runs twice at once");
            let cut_short = matches!(effect, Effect::Recover(_));
            self.jobs.push((id, effect, cut_short));
        }
    }

    fn command(&mut self) {
        let random = &mut self.world.random;
        let task = self.state.id(random.usize(..self.state.tasks.len()));
        let command = match random.u8(..9) {
            0 => Command::Pause,
            1 => Command::Stop,
            2 => Command::Continue,
            3 => Command::Skip(task),
            4 => Command::Accept(task, "fine".into()),
            5 if self.state.tasks.len() < 20 => {
                let (task, nature) = random_task(random, self.state.tasks.len());
                self.world.natures.insert(task.id.clone(), nature);
                Command::Add(vec![Arc::new(task)])
            }
            6 => {
                let mut settings = Settings { jobs: random.usize(1..6), ..Settings::clone(&self.state.settings) };
                settings.checks.insert("test".into(), Check::running(random.bool().to_string()));
                Command::Reconfigure(Arc::new(settings))
            }
            _ => Command::Retry(task, Retry::default()),
        };
        let before = self.state.clone();
        match obey(&mut self.state, command) {
            Ok(decision) => {
                // What is accepted is the work that was judged, not a later repair that was cut short.
                if let Some(Event::Task(id, TaskEvent::Accepted { .. })) = decision.events.first() {
                    self.world.saved.insert(id.clone(), before.task(id).unwrap().history.rejected.clone().unwrap());
                }
                self.enact(decision);
            }
            Err(_) => assert!(self.state == before, "a refused command changed the state"),
        }
    }

    /// The branch may move just before the runner dies. Commands may reach the run before it is resumed.
    fn crash(&mut self) {
        for (_, effect, _) in std::mem::take(&mut self.jobs) {
            if let (Effect::Land(_, request), true) = (effect, self.world.random.bool()) {
                let _ = self.world.land(&request);
            }
        }
        let mut replayed = State::from_first(through_json(&self.journal[0])).unwrap();
        self.journal[1..].iter().for_each(|event| replayed.apply(event));
        assert!(replayed == self.state, "replaying the journal gives another state");
        if self.world.random.u8(..10) < self.meddling {
            self.command();
        }
        self.step(Input::Resume { then: None });
    }

    fn assert_may_start(&self, request: &AttemptRequest) {
        let present = self.world.tasks_in(&request.assignment.base);
        for need in request.task.needs.iter().filter(|_| request.assignment.role != Role::Review) {
            assert!(
                present.contains(need)
                    || request.assignment.ahead.contains(need)
                    || self.state.task(need).unwrap().phase == Phase::Skipped,
                "started without {need}"
            );
        }
        assert!(!self.world.tasks_in(&self.world.branch).contains(&request.task.id), "landed work is done again");
        assert!(request.assignment.ahead.is_empty() || self.state.settings.head_start);
        assert!(request.assignment.ahead.iter().all(|id| self.state.task(id).unwrap().phase == Phase::Queued));
        assert!(self.state.busy.len() <= self.state.settings.jobs);
    }

    fn assert_promises(&self) {
        let (state, branch) = (&self.state, &self.world.commits[&self.world.branch]);
        assert!(!self.world.has_bug(&self.world.branch), "the tip is red");
        assert_eq!(branch.len(), self.world.tasks_in(&self.world.branch).len(), "a task landed twice");
        for (at, piece) in branch.iter().enumerate() {
            let is_before = |serial: &usize| branch[..at].iter().any(|earlier| earlier.serial == *serial);
            assert!(piece.built_on.values().all(is_before), "{} landed on work that did not", piece.task);
        }
        let landed: Vec<String> =
            self.world.commits[&state.home().tip].iter().map(|piece| piece.task.clone()).collect();
        assert_eq!(landed, state.ids(&state.landed));
        assert!(state.home().tip == self.world.branch || state.is_landing());
        assert!(state.trials.len() <= state.settings.check_jobs);
        for held in state.tasks.iter().filter(|held| held.history.assignment.is_none()) {
            let judged = self.world.judged.get(&held.task.id).copied().unwrap_or(0);
            assert_eq!(held.history.spent, judged, "an outage or a crash cost an attempt");
            assert!(held.history.spent - held.history.forgiven <= state.settings.attempts);
        }
        let scopes: Vec<_> = state.line(Phase::Working).flat_map(|at| &state.tasks[at].task.scope).collect();
        assert_eq!(scopes.len(), scopes.iter().collect::<BTreeSet<_>>().len(), "overlapping scopes run together");
    }
}

fn random_task(random: &mut Rng, number: usize) -> (Task, Nature) {
    let mut task = plan::task(&format!("t{number}"), &[]);
    task.needs = (0..number).filter(|_| random.u8(..6) == 0).map(|earlier| format!("t{earlier}")).collect();
    task.scope = (random.u8(..4) == 0).then(|| format!("area{}", random.u8(..2))).into_iter().collect();
    let nature = Nature {
        bugs: [1, 1, 2, 9].get(random.usize(..16)).copied().unwrap_or(0),
        file: (random.u8(..3) == 0).then(|| random.u8(..2)),
        rival: (number > 0 && random.u8(..6) == 0).then(|| format!("t{}", random.usize(..number))),
        mends_base: random.u8(..6) == 0,
        erratic: random.u8(..6) == 0,
    };
    (task, nature)
}

fn through_json(event: &Event) -> Event {
    match event {
        Event::Run(event) => Event::Run(serde_json::from_str(&serde_json::to_string(event).unwrap()).unwrap()),
        Event::Task(id, event) => {
            Event::Task(id.clone(), serde_json::from_str(&serde_json::to_string(event).unwrap()).unwrap())
        }
    }
}

fn independent(natures: Vec<Nature>, jobs: usize, check_jobs: usize, seed: u64) -> Simulation {
    let tasks =
        natures.into_iter().enumerate().map(|(number, nature)| (plan::task(&format!("t{number}"), &[]), nature));
    let settings = Settings { jobs, check_jobs, agent: vec!["fast".into()], ..Settings::default() };
    Simulation::new(Rng::with_seed(seed), tasks.collect(), settings, Base::Green, 0)
}

#[test]
fn the_promises_hold_in_random_runs() {
    let mut kinds = BTreeSet::new();
    for seed in 0..3000 {
        println!("seed {seed}");
        let mut simulation = Simulation::random(seed);
        let end = simulation.run();
        let Simulation { state, world, journal, .. } = &simulation;
        assert_eq!(end == RunState::Completed, state.is_complete());
        for held in state.tasks.iter().filter(|held| held.phase == Phase::Failed) {
            let nature = &world.natures[&held.task.id];
            let is_a_rival = world.natures.values().any(|other| other.rival.as_ref() == Some(&held.task.id));
            assert!(
                nature.bugs > 0 || nature.erratic || nature.rival.is_some() || is_a_rival,
                "{} was blamed for nothing",
                held.task.id
            );
        }
        for event in journal.iter().filter(|_| seed % 10 == 0) {
            assert_eq!(through_json(event), *event);
            kinds.extend(event.describe().is_some().then(|| format!("{event:?}")).into_iter().flat_map(|text| {
                [
                    "BatchSplit",
                    "BaseRed",
                    "Conflicted",
                    "Waiting",
                    "QueueResting",
                    "AgentResting",
                    "Accepted",
                    "Blocked",
                    "Recalled",
                ]
                .into_iter()
                .filter(move |kind| text.contains(kind))
            }));
        }
    }
    assert_eq!(kinds.len(), 9, "the runs reached only {kinds:?}");
}

#[test]
fn tasks_that_all_clash_need_one_resolution_fewer_than_there_are() {
    for seed in 0..300 {
        let mut simulation =
            independent(vec![Nature { file: Some(0), ..Nature::default() }; 8], 1 + seed as usize % 8, 2, seed);
        assert_eq!(simulation.run(), RunState::Completed);
        assert!(simulation.resolutions < 8, "seed {seed}: {} resolutions", simulation.resolutions);
    }
}

#[test]
fn the_queue_is_first_in_first_out() {
    for seed in 0..100 {
        let mut simulation = independent(vec![Nature::default(); 20], 8, 1 + seed as usize % 3, seed);
        simulation.run();
        let queued = simulation.journal.iter().filter_map(|event| match event {
            Event::Task(id, TaskEvent::Queued {}) => Some(id.clone()),
            _ => None,
        });
        assert_eq!(queued.collect::<Vec<_>>(), simulation.state.ids(&simulation.state.landed));
    }
}

#[test]
fn slow_checks_are_batched_and_a_culprit_is_found_by_halving() {
    for culprit in 0..=32 {
        let natures = (0..32).map(|number| Nature { bugs: u32::from(number == culprit), ..Nature::default() });
        let mut simulation = independent(natures.collect(), 16, 1, 0);
        simulation.step(Input::Advance);
        while !simulation.jobs.is_empty() {
            simulation.finish(simulation.jobs.iter().position(|job| !matches!(job.0, JobId::Check(_))).unwrap_or(0));
        }
        assert!(simulation.state.is_complete());
        assert!(simulation.check_runs <= if culprit == 32 { 2 } else { 14 }, "{} check runs", simulation.check_runs);
    }
}
