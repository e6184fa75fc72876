//! The command line: parses the arguments, calls the service, and prints the result.

mod args;
mod commands;
mod examples;
mod foreground;
mod progress;
mod render;
mod summary;
mod terminal;

use std::process::ExitCode;

use args::{Cli, Command};
use clap::{CommandFactory, FromArgMatches};
use serde::Serialize;
use terminal::Terminal;

use crate::protocol::*;
use crate::service::{Caller, Service};

#[derive(Clone, Copy, PartialEq)]
enum Exit {
    Done = 0,
    NotAccepted = 1,
    CouldNotRun = 2,
    NotOver = 3,
    CtrlC = 130,
}

type Result<T = Exit> = std::result::Result<T, Problem>;

pub fn main() -> ExitCode {
    let matches = clap_command().get_matches();
    let Cli { folder, json, command } = Cli::from_arg_matches(&matches).unwrap_or_else(|error| error.exit());
    let terminal = Terminal::new(json, folder.as_deref());
    let app = App::new(Service::new(folder.unwrap_or(".".into())), terminal);
    let exit = match app.dispatch(command) {
        Ok(exit) => exit,
        Err(problem) => {
            app.terminal.print_problem(&problem);
            if problem.kind == ProblemKind::NotAccepted { Exit::NotAccepted } else { Exit::CouldNotRun }
        }
    };
    ExitCode::from(exit as u8)
}

/// Returns the definition of the command line, with the examples in its help.
fn clap_command() -> clap::Command {
    examples::add_to(Cli::command())
}

/// Carries out one command line. Commands that take more than one call are in `commands.rs` and `foreground.rs`.
struct App {
    service: Service,
    terminal: Terminal,
    caller: Caller,
}

impl App {
    fn new(service: Service, terminal: Terminal) -> Self {
        Self { service, terminal, caller: Caller::default() }
    }

    fn dispatch(&self, command: Command) -> Result {
        let Self { service, caller, .. } = self;
        match command {
            // These commands host a runner, unless they are detached.
            Command::Demo { agent, model } => self.demo(agent, model),
            Command::Plan(args) => self.plan(args.into()),
            Command::Run(args) => self.run(args.hosting(), args.into()),
            Command::Resume(args) => self.resume(args.hosting(), args.into()),
            Command::Integrate { run, pr, with_unpushed, unverified } => {
                self.integrate(IntegrateRun { run: run.run, pr, unverified, with_unpushed })
            }

            // These commands concern the project.
            Command::Init => self.show(service.init(NoParams {}, caller), render::initialised),
            Command::Doctor => self.doctor(),
            Command::Tasks(plan) => self.tasks(plan),
            Command::Memory { action } => self.memory(action),
            Command::Plugin(action) => self.plugin(action),
            Command::Forget { runs, force } => self.forget(ForgetRuns { runs, force }),
            Command::Gc => self.show(service.gc(NoParams {}, caller), render::collected),

            // These commands look at runs.
            Command::Status(run) => self.show(service.status(run.into(), caller), summary::status),
            Command::Wait { run, timeout } => self.wait(run.run, timeout),
            Command::Events { run, after, follow } => self.events(run.run, after, follow),
            Command::Report(run) => self.show(service.report(run.into(), caller), render::report),
            Command::Runs => self.show(service.list_runs(NoParams {}, caller), render::runs),
            Command::Logs(task) => self.show(service.log(task.into(), caller), render::log),
            Command::Diff(task) => self.diff(task.into()),
            Command::Checkout(task) => self.show(service.checkout(task.into(), caller), render::checkout),

            // These commands steer a run or one of its tasks.
            Command::Pause(run) => self.show_change(service.pause(run.into(), caller)),
            Command::Stop(run) => self.show_change(service.stop(run.into(), caller)),
            Command::Jobs { jobs, run } => {
                self.show_change(service.configure(ConfigureRun { run: run.run, jobs }, caller))
            }
            Command::Add { task, prompt, needs, repo } => {
                let added = InlineTask { id: task.task, prompt: Some(prompt), needs, repo, ..InlineTask::default() };
                let params = AddTasks { run: task.run, task: Some(added), tasks: Vec::new() };
                self.show_change(service.add_tasks(params, caller))
            }
            Command::Retry { task, note, agent } => {
                self.show_change(service.retry(RetryTask { run: task.run, task: task.task, note, agent }, caller))
            }
            Command::Skip(task) => self.show_change(service.skip(task.into(), caller)),
            Command::Accept { task, reason, work } => {
                self.show_change(service.accept(AcceptTask { run: task.run, task: task.task, reason, work }, caller))
            }
            Command::Steer(message) => self.show_change(service.steer(message.into(), caller)),
            Command::Answer { message, question } => {
                let TellTask { run, task, text } = message.into();
                self.show_change(service.answer(AnswerTask { run, task, text, question }, caller))
            }
            Command::Approve { suggestion: Some(suggestion), run, .. } => {
                self.show_change(service.approve_suggestion(OfSuggestion { run, suggestion }, caller))
            }
            Command::Approve { task, run, revision, .. } => {
                self.show_change(service.approve(ApproveTask { run, task: task.unwrap_or_default(), revision }, caller))
            }
            Command::Decline { suggestion, run } => {
                self.show_change(service.decline_suggestion(OfSuggestion { run: run.run, suggestion }, caller))
            }

            // These commands change what a run's branch holds, or make a new run from others.
            Command::Sync(run) => self.show(service.sync(run.into(), caller), summary::after_sync),
            Command::Revert { task, reason } => {
                let params = RevertTask { run: task.run, task: task.task, reason };
                self.show(service.revert(params, caller), summary::status)
            }
            Command::Split { run, only } => {
                self.show(service.split(SplitRun { run: run.run, tasks: only }, caller), summary::status)
            }
            Command::Combine { runs } => self.show_outcome(service.combine(CombineRuns { runs }, caller)),

            // These commands serve other programs.
            Command::Serve { ndjson, .. } => self.serve_rpc(ndjson),
            Command::Mcp => self.serve_mcp(),
            Command::Ui { port } => self.serve_ui(port),
            Command::Worker(args) => self.worker(&args),
            Command::Schema { document } => self.schema(document),
            Command::Completions { shell } => self.completions(shell),
        }
    }

    /// Prints a call's result, as JSON or through `for_people`.
    fn show<T: Serialize>(&self, result: Result<T>, for_people: impl FnOnce(&T, &Terminal) -> String) -> Result {
        let value = result?;
        self.terminal.show(&value, for_people);
        Ok(Exit::Done)
    }

    /// Prints how a run stands after a command has changed it.
    fn show_change(&self, status: Result<Status>) -> Result {
        self.show(status, summary::after_command)
    }

    /// Prints a run's status, and returns the exit status that stands for it.
    fn show_outcome(&self, status: Result<Status>) -> Result {
        let status = status?;
        self.terminal.show(&status, summary::status);
        Ok(exit_for(&status))
    }
}

fn exit_for(status: &Status) -> Exit {
    match status.state {
        // A completed run has a cause only when it could not be integrated.
        RunState::Completed if status.cause.is_none() => Exit::Done,
        RunState::Completed | RunState::Failed => Exit::NotAccepted,
        RunState::Running | RunState::Paused | RunState::Stopped | RunState::Interrupted => Exit::NotOver,
    }
}
