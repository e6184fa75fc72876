//! Random runs of the engine against a model of the world and of a user, with the promises as invariants.
//!
//! `LANEWAY_SIMULATION_SEEDS=5000` tries more seeds, and `LANEWAY_SIMULATION_SEEDS=17..18` repeats one.

mod agents;
mod coverage;
mod driver;
mod generator;
mod invariants;
mod requests;
mod user;
mod world;

use std::ops::Range;

use coverage::Coverage;
use driver::Simulation;
use world::Nature;

use crate::engine::{Event, JobId, RunEvent, TaskEvent};
use crate::model::Role;

const USUAL_SEEDS: u64 = 300;

fn seeds() -> Range<u64> {
    let Ok(text) = std::env::var("LANEWAY_SIMULATION_SEEDS") else { return 0..USUAL_SEEDS };
    let (start, end) = text.split_once("..").unwrap_or(("0", text.as_str()));
    start.parse().expect("the first seed is a number")..end.parse().expect("the last seed is a number")
}

#[test]
fn the_promises_hold_in_random_runs() {
    let mut coverage = Coverage::default();
    for seed in seeds() {
        let mut simulation = Simulation::new(generator::random_scenario(seed));
        simulation.run_to_the_end();
        coverage.add(&simulation.coverage);
    }
    println!("{coverage:#?}");
    if seeds().count() as u64 >= USUAL_SEEDS {
        let missing = coverage.missing();
        assert!(missing.is_empty(), "no run exercised {missing:?}");
    }
}

#[test]
fn tasks_that_all_conflict_need_one_resolution_fewer_than_there_are() {
    for seed in 0..100 {
        let natures = vec![Nature { file: Some(0), ..Nature::default() }; 8];
        let mut simulation = Simulation::new(generator::independent_tasks(seed, natures, 1 + seed as usize % 8, 2));
        simulation.run_until_at_rest();
        assert!(simulation.state.is_complete());
        let resolutions = simulation.count_events(
            |event| matches!(event, Event::Task(_, TaskEvent::Started(assignment)) if assignment.role == Role::Resolve),
        );
        assert!(resolutions < 8, "{resolutions} resolutions");
    }
}

#[test]
fn the_queue_is_first_in_first_out() {
    for seed in 0..50 {
        let natures = vec![Nature::default(); 20];
        let mut simulation = Simulation::new(generator::independent_tasks(seed, natures, 8, 1 + seed as usize % 3));
        simulation.run_until_at_rest();
        let mut queued = Vec::new();
        for event in &simulation.journal {
            if let Event::Task(task, TaskEvent::Queued {}) = event {
                queued.push(task.clone());
            }
        }
        assert_eq!(queued, simulation.state.ids(&simulation.state.landed));
    }
}

#[test]
fn slow_checks_are_batched_and_a_culprit_is_found_by_halving() {
    const TASKS: usize = 32;
    for culprit in (0..TASKS).map(Some).chain([None]) {
        let nature = |number: usize| Nature { bugs: u32::from(Some(number) == culprit), ..Nature::default() };
        let mut simulation = Simulation::new(generator::independent_tasks(0, (0..TASKS).map(nature).collect(), 16, 1));
        while !simulation.jobs.is_empty() {
            let quick_job = simulation.jobs.iter().position(|job| !matches!(job.id, JobId::Check(_)));
            simulation.finish_job(quick_job.unwrap_or(0));
        }
        assert!(simulation.state.is_complete());
        let check_runs = simulation.count_events(|event| matches!(event, Event::Run(RunEvent::CheckStarted { .. })));
        let most = if culprit.is_some() { 14 } else { 2 };
        assert!(check_runs <= most, "{check_runs} check runs with the culprit {culprit:?}");
    }
}
