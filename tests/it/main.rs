//! Tests of the built program, with real git, processes and wasm. They are one binary so that it links once.
#![allow(clippy::unwrap_used)]

mod architecture;
mod checks;
mod claude;
mod conflicts;
mod control;
mod crashes;
mod integrating;
mod journal;
mod plans;
mod processes;
mod real;
mod red_base;
mod repositories;
mod review;
mod running;
mod saving;
mod scope;
mod serving;
mod setting_up;
mod support;
mod worktrees;
