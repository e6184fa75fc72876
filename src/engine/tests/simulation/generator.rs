//! Makes up plans, settings and the ways in which tasks go wrong.

use std::time::Duration;

use super::world::{Base, Nature, World};
use crate::engine::tests::harness;
use crate::model::plan::{self, Changes, Instruction, Task, TaskId};
use crate::model::{Budget, FailurePolicy, Replan, RepoSpec, Repository, Review, RunSpec, Settings};

/// Planners and the user add no task to a run that has this many.
pub const MAX_TASKS: usize = 20;

const OTHER_REPO: &str = "lib";

pub struct Scenario {
    pub seed: u64,
    pub spec: RunSpec,
    pub world: World,
    /// The chance in 100, at each step, of an uncalled-for command and of a crash.
    pub meddling: u8,
}

pub fn random_scenario(seed: u64) -> Scenario {
    let mut world = World::new(seed);
    world.base = world.pick([Base::Green, Base::Green, Base::Green, Base::Green, Base::Red, Base::RedWithReports]);
    world.trouble = world.pick([0, 5, 20]);
    let meddling = world.pick([0, 2, 8]);
    if world.chance(35) {
        world.commit_on_users_branch();
    }

    let settings = random_settings(&mut world);
    let has_a_goal = world.chance(15);
    let task_count = if has_a_goal { world.random.usize(..4) } else { world.random.usize(1..12) };
    let mut tasks: Vec<Task> = Vec::new();
    for _ in 0..task_count {
        let earlier: Vec<TaskId> = tasks.iter().map(|task| task.id.clone()).collect();
        let mut task = random_task(&mut world, &earlier, &settings);
        if world.chance(2) {
            task.plan_error = Some("it needs a task that does not exist".into());
        }
        tasks.push(task);
    }

    let repos: Vec<String> = settings.repos.keys().cloned().collect();
    let mut spec = harness::spec(tasks, settings);
    for name in repos {
        let repo = RepoSpec { path: name.clone().into(), base: spec.base.clone(), base_branch: None };
        spec.repos.insert(name, repo);
    }
    spec.options.integrate = world.chance(50);
    if has_a_goal {
        spec.options.until = Some("It works".into());
    }
    Scenario { seed, spec, world, meddling }
}

/// Returns a scenario in which nothing goes wrong but for what the natures say.
pub fn independent_tasks(seed: u64, natures: Vec<Nature>, jobs: usize, check_jobs: usize) -> Scenario {
    let mut world = World::new(seed);
    let tasks: Vec<Task> = natures.into_iter().map(|nature| plan::task(&world.register(nature), &[])).collect();
    let spec = harness::spec(tasks, Settings { jobs, check_jobs, ..harness::settings() });
    Scenario { seed, spec, world, meddling: 0 }
}

fn random_settings(world: &mut World) -> Settings {
    let mut settings = Settings {
        jobs: world.random.usize(1..6),
        check_jobs: world.random.usize(1..4),
        head_start: world.chance(80),
        replan: world.pick([Replan::Off, Replan::Off, Replan::Suggest, Replan::Apply]),
        max_rounds: Some(world.random.usize(1..3)),
        budget: random_budget(world),
        ..harness::settings()
    };
    if world.chance(50) {
        settings.agent.push("spare".into());
    }
    if world.chance(30) {
        settings.reviewer = vec!["critic".into()];
        settings.review = Review { whole_run: world.chance(60), ..Review::default() };
    }
    if world.chance(25) {
        settings.on_failure = world.pick([FailurePolicy::Finish, FailurePolicy::Stop]);
    }
    if world.chance(25) {
        let repository = Repository { checks: settings.checks.clone(), ..Repository::default() };
        settings.repos.insert(OTHER_REPO.into(), repository);
    }
    settings
}

/// Each run of an agent takes 100 tokens and a dollar, and each job takes a second.
fn random_budget(world: &mut World) -> Budget {
    let mut budget = Budget::default();
    match world.random.u8(..14) {
        0 => budget.tokens = Some(world.random.u64(200..1000)),
        1 => budget.usd = Some(f64::from(world.random.u8(2..10))),
        2 => budget.time = Some(Duration::from_secs(world.random.u64(10..40))),
        3 => budget.task.tokens = Some(200),
        _ => {}
    }
    budget
}

/// Returns a new task that may need any of the `earlier` ones, and tells the world how it behaves.
pub fn random_task(world: &mut World, earlier: &[TaskId], settings: &Settings) -> Task {
    let nature = random_nature(world, earlier);
    let mut task = plan::task(&world.register(nature), &[]);
    for id in earlier {
        if world.chance(17) {
            task.needs.push(id.clone());
        }
    }
    if world.chance(25) {
        task.scope = vec![format!("area{}", world.random.u8(..2))];
    }
    if world.chance(10) {
        task.mutex = Some("database".into());
    }
    if world.chance(10) {
        task.instruction = Instruction::Run("make".into());
    }
    if world.chance(5) {
        task.changes = Changes::Forbidden;
    }
    if settings.repos.contains_key(OTHER_REPO) && world.chance(40) {
        task.repo = Some(OTHER_REPO.into());
    }
    task.approval = world.chance(8);
    task
}

fn random_nature(world: &mut World, earlier: &[TaskId]) -> Nature {
    let mut nature = Nature {
        hides_a_bug: world.chance(8),
        mends_base: world.chance(17),
        is_erratic: world.chance(17),
        ..Nature::default()
    };
    if world.chance(25) {
        nature.bugs = world.pick([1, 1, 2, 9]);
    }
    if world.chance(33) {
        nature.file = Some(world.random.u8(..2));
    }
    if world.chance(17) {
        nature.rival = world.random.choice(earlier).cloned();
    }
    nature
}
