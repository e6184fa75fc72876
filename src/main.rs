//! Laneway runs a plan of coding tasks with many AI agents at once, and lands only what passed the project's checks.
//!
//! `docs/architecture.md` is the map of these modules.

mod cli;
mod cluster;
mod config;
mod dirs;
mod engine;
mod environment;
mod git;
mod job;
mod mcp;
mod memory;
mod model;
mod plugin;
mod present;
mod process;
mod protocol;
mod rpc;
mod runner;
mod sandbox;
mod secrets;
mod service;
mod source;
mod store;
mod text;
mod ui;
mod worktree;

use std::process::ExitCode;

use plugin::mcp_launcher;
use process::supervisor;
use runner::detach;

/// The program runs itself, under hidden subcommands, to supervise processes, start MCP servers and host detached runs.
fn main() -> ExitCode {
    let subcommand = std::env::args_os().nth(1).unwrap_or_default();
    let exit = match subcommand.to_str() {
        Some(supervisor::SUBCOMMAND) => exit_for(supervisor::main().map_err(Into::into)),
        Some(mcp_launcher::SUBCOMMAND) => {
            start_tracing();
            exit_for(mcp_launcher::main().map_err(Into::into))
        }
        Some(detach::INTERMEDIATE_SUBCOMMAND) => exit_for(detach::intermediate_main().map_err(Into::into)),
        Some(detach::HOST_SUBCOMMAND) => {
            start_tracing();
            exit_for(detach::host_main())
        }
        _ => {
            start_tracing();
            cli::main()
        }
    };
    process::shut_down_supervisors();
    exit
}

fn exit_for(result: Result<(), model::Problem>) -> ExitCode {
    match result {
        Ok(()) => ExitCode::SUCCESS,
        Err(problem) => {
            tracing::error!("{problem}");
            ExitCode::FAILURE
        }
    }
}

fn start_tracing() {
    use tracing_subscriber::{filter::Targets, prelude::*};

    let level = std::env::var("LANEWAY_LOG").ok().and_then(|level| level.parse().ok()).unwrap_or(tracing::Level::WARN);
    // Temporal's client warns of every retry, and Laneway says once what it waits for.
    let temporal_level = if level > tracing::Level::WARN { level } else { tracing::Level::ERROR };
    let targets = Targets::new().with_default(level).with_target("temporalio", temporal_level);
    tracing_subscriber::fmt()
        .with_writer(std::io::stderr)
        .with_max_level(level)
        .log_internal_errors(false)
        .finish()
        .with(targets)
        .init();
}
