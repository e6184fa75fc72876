//! Tests of the built program, with real git, processes and wasm. They are one binary so that it links once.
#![allow(clippy::unwrap_used)]

mod architecture;
mod budgets;
mod checks;
mod conflicts;
mod control;
mod crashes;
mod formats;
mod harnesses;
mod head_start;
mod integrating;
mod journal;
mod morning_after;
mod planning;
mod plans;
mod processes;
mod real;
mod red_base;
mod repositories;
mod review;
mod routing;
mod running;
mod saving;
mod scope;
mod secrets;
mod serving;
mod setting_up;
mod several_repos;
mod support;
mod talking;
mod workflows;
mod worktrees;
