//! Direct cases give the engine one input at a time and list what it decides, so they are the place to learn how it
//! behaves. The simulation looks for what those cases miss.

mod blame;
mod budgets;
mod commands;
mod harness;
mod queue;
mod scheduling;
mod simulation;
