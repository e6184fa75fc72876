//! Runs an agent program under its harness. A task's own command runs the same way, under the `command` harness.

use std::path::Path;

use jiff::Timestamp;

use super::listener::{Finished, Listener};
use super::program_paths::{self, WatchedSettings};
use super::{Attempt, failure, mcp, message};
use crate::dirs;
use crate::job::launch::Io;
use crate::job::{JobChannel, JobError, JobEvent, Result};
use crate::model::plan::Instruction;
use crate::model::{
    Agent, AttemptRequest, Outage, OutageCause, Outcome, Problem, ProblemKind, Reach, Role, Session, Usage,
};
use crate::plugin::{Harness, harness_api as api};
use crate::process::{Cancel, Exit, Log, Process};
use crate::sandbox::Needs;
use crate::text::{abridge, list};
use crate::worktree::Lease;

const MAX_MESSAGE_BYTES: usize = 16 << 10;

/// An agent's worktree, and its links to the runner.
pub struct AgentContext<'a> {
    pub lease: &'a Lease,
    pub cancel: &'a Cancel,
    pub channel: &'a JobChannel,
}

pub struct Logs {
    /// What the agent said and did.
    pub readable: Log,
    /// Everything that the agent's program printed.
    pub raw: Log,
}

pub enum Reply {
    Message(String),
    /// The agent gave no message, and the attempt ends with this outcome.
    None(Outcome),
}

/// How one process ended.
enum Turn {
    Ended(Reply),
    /// The agent must be started again, to be given a message from the user.
    Steered,
    SessionLost,
    ContextFull,
}

impl Attempt<'_> {
    pub(super) fn run_agent(&mut self, agent_context: &AgentContext, logs: &mut Logs) -> Result<Outcome> {
        let reply = match self.ask(agent_context, Self::task_prompt, self.session_in(agent_context), logs)? {
            Reply::Message(reply) if self.request.task.uses_agent() => message::read(&reply),
            Reply::Message(text) => message::Message { text, ..Default::default() },
            Reply::None(outcome) => return Ok(outcome),
        };
        self.progress.result.message = abridge(&reply.text, MAX_MESSAGE_BYTES).into();
        self.progress.result.learnings = reply.learnings;
        self.progress.result.follow_ups = reply.follow_ups;
        self.progress.result.tests_changed = reply.tests_changed;
        self.take_named_files(agent_context.lease, &reply.text);
        match reply.question {
            Some(question) => Ok(Outcome::Asked { question }),
            None => self.settle_ignored_files(agent_context, logs),
        }
    }

    /// Returns the session to resume. A session holds absolute paths, so it is of no use in another worktree.
    pub(super) fn session_in(&self, agent_context: &AgentContext) -> Option<Session> {
        self.request.session.clone().filter(|session| session.worktree == agent_context.lease.path())
    }

    /// Runs the program, again if need be, until there is a reply or a reason for none.
    pub(super) fn ask(
        &mut self,
        agent_context: &AgentContext,
        prompt: impl Fn(&Self) -> Result<String>,
        mut session: Option<Session>,
        logs: &mut Logs,
    ) -> Result<Reply> {
        let mut has_overflowed = false;
        loop {
            session = match self.run_turn(agent_context, &prompt(self)?, session.as_ref(), logs)? {
                Turn::Ended(reply) => return Ok(reply),
                Turn::Steered => self.progress.result.session.clone().or(session),
                Turn::SessionLost if session.is_some() => None,
                Turn::ContextFull if !has_overflowed => {
                    has_overflowed = true;
                    None
                }
                Turn::SessionLost => return Ok(Reply::None(failure("the agent lost its session".into()))),
                Turn::ContextFull => {
                    return Ok(Reply::None(failure("the agent ran out of context, in a fresh session too".into())));
                }
            };
            self.progress.result.session = session.clone();
        }
    }

    /// Runs the agent's program once.
    fn run_turn(
        &mut self,
        agent_context: &AgentContext,
        prompt: &str,
        session: Option<&Session>,
        logs: &mut Logs,
    ) -> Result<Turn> {
        let context = self.context;
        let agent = match &self.request.assignment.agent {
            Some(name) => context.settings.agent_named(name)?.clone(),
            None => command_agent(&self.request.task.instruction),
        };
        let missing =
            || Problem::new(ProblemKind::Settings, format!("the harness `{}` is not installed", agent.harness));
        let (plugin, manifest) = context.run_context.plugins.harness(&agent.harness).ok_or_else(missing)?;
        let mut harness = Harness::new(plugin)?;
        let scratch = tempfile::Builder::new().prefix("laneway-").tempdir()?;
        let launch = harness.start(&self.harness_request(
            &agent,
            prompt,
            session,
            agent_context.lease.path(),
            scratch.path(),
        )?)?;
        let process = Process {
            idle_timeout: agent.idle_timeout.or(manifest.idle_timeout),
            ..self.process(&agent, &launch, agent_context, scratch.path())?
        };
        let program = process.program.to_string_lossy().into_owned();

        let needs = self.needs(&agent, agent_context.lease, scratch.path());
        let watched_settings = WatchedSettings::before_run(context.run_context.sandbox()?, &needs);

        agent_context.channel.send(JobEvent::Steered(self.steers.len()));
        let mut listener = Listener::new(self, harness, agent_context, logs, session);
        for event in launch.events {
            listener.handle_event(event);
        }
        let ended = context.launch(
            agent_context.lease,
            process,
            needs,
            agent_context.cancel,
            Io::Interactive(&mut listener),
        )?;
        let had_concluded = listener.has_concluded();
        let Finished { harness, pending_steers } = listener.finish()?;
        watched_settings.require_unchanged()?;
        if !ended.leftovers.is_empty() {
            self.warn(format!("ended processes that {} left running: {}", self.subject(), list(&ended.leftovers)));
        }
        let is_work_left = !had_concluded || !pending_steers.is_empty();
        if matches!(ended.exit, Exit::Cancelled) && is_work_left {
            return Err(JobError::Cancelled);
        }
        if !pending_steers.is_empty() {
            self.steers.extend(pending_steers);
            return Ok(Turn::Steered);
        }
        self.interpret_exit(harness, ended.exit, &program)
    }

    /// Asks the harness what the process's output and its exit amount to.
    fn interpret_exit(&self, mut harness: Harness, exit: Exit, program: &str) -> Result<Turn> {
        let exit = match exit {
            Exit::Code(code) => api::Exit::Code(code),
            Exit::Signal(signal) => api::Exit::Signal(signal),
            Exit::Lingered | Exit::Cancelled => api::Exit::Ended,
            exit @ (Exit::TimedOut(_) | Exit::Idle(_)) => {
                // The agent may have spent that time waiting for its provider.
                return Ok(match harness.finish(api::Exit::Ended)? {
                    api::Outcome::Outage(outage) => Turn::Ended(Reply::None(Outcome::Outage(convert_outage(outage)))),
                    _ => self.failed_turn(&exit.to_string()),
                });
            }
            exit @ Exit::NotStarted(_) => {
                let cause = format!("{program} {exit}; a script needs a `#!` line, with no CR at its end");
                return Ok(Turn::Ended(Reply::None(Outcome::Unworkable { cause })));
            }
        };
        Ok(match harness.finish(exit)? {
            api::Outcome::Finished(message) => Turn::Ended(Reply::Message(self.context.secrets.mask(&message))),
            api::Outcome::Failed(cause) => self.failed_turn(&cause),
            api::Outcome::Outage(outage) if self.request.assignment.agent.is_none() => {
                self.failed_turn(&outage.message)
            }
            api::Outcome::Outage(outage) => Turn::Ended(Reply::None(Outcome::Outage(convert_outage(outage)))),
            api::Outcome::OverBudget if self.request.budget_usd.is_some() => {
                Turn::Ended(Reply::None(Outcome::OverBudget))
            }
            api::Outcome::OverBudget => self.failed_turn("reached the budget in its own arguments"),
            api::Outcome::SessionLost => Turn::SessionLost,
            api::Outcome::ContextFull => Turn::ContextFull,
        })
    }

    fn failed_turn(&self, cause: &str) -> Turn {
        let cause = self.context.secrets.mask(cause);
        let cause = format!("{} {}", self.subject(), abridge(&cause, MAX_MESSAGE_BYTES));
        Turn::Ended(Reply::None(failure(cause)))
    }

    /// Returns what messages call the program.
    fn subject(&self) -> &'static str {
        if self.request.assignment.agent.is_some() { "the agent" } else { "the command" }
    }

    fn needs(&self, agent: &Agent, lease: &Lease, scratch: &Path) -> Needs {
        let mut needs = program_paths::needs_of(agent, &self.context.run_context.plugins);
        needs.write.push(scratch.into());
        // A read-only task may have to build or to run tests. What it writes is saved, and does not land.
        if !matches!(self.request.assignment.role, Role::Review | Role::Judge | Role::Plan) {
            needs.write.push(lease.path().into());
        }
        needs.read.extend(self.inputs.folders().into_iter().map(Into::into));
        // An MCP server's program or its data may lie in a temporary folder.
        let words = agent.mcp.values().flat_map(|server| server.command.iter().chain(server.env.values().flatten()));
        needs.named.extend(words.map(Into::into));
        needs
    }

    fn harness_request(
        &self,
        agent: &Agent,
        prompt: &str,
        session: Option<&Session>,
        worktree: &Path,
        scratch: &Path,
    ) -> Result<api::Request> {
        let AttemptRequest { task, assignment, budget_usd, .. } = self.request;
        let secrets = self.context.secrets;
        let prompt = match &agent.instructions {
            Some(instructions) => format!("{}\n\n{prompt}", instructions.trim()),
            None => prompt.into(),
        };
        let is_read_only = task.is_read_only() || assignment.role == Role::Review;
        let spent_usd = self.progress.result.usage.and_then(|used| used.counted_usd()).unwrap_or(0.0);
        Ok(api::Request {
            prompt: secrets.mask(&prompt),
            access: if is_read_only { api::Access::ReadOnly } else { api::Access::ReadWrite },
            model: agent.model.clone(),
            effort: assignment.effort.clone().or(agent.effort.clone()),
            session: session
                .map(|session| api::Session { id: session.id.clone(), usage: session.usage.map(convert_usage) }),
            checks: self.check_commands().iter().map(|command| secrets.mask(command)).collect(),
            budget_usd: budget_usd.map(|budget| (budget - spent_usd).max(0.01)),
            worktree: worktree.to_string_lossy().into(),
            scratch: scratch.to_string_lossy().into(),
            readable: self.inputs.folders(),
            images: self.inputs.images(),
            mcp_servers: mcp::servers(agent, scratch)?,
        })
    }

    /// The user's own arguments go around the harness's here, so that no plugin sees them.
    fn process(
        &self,
        agent: &Agent,
        launch: &api::Launch,
        agent_context: &AgentContext,
        scratch: &Path,
    ) -> Result<Process> {
        let AttemptRequest { task, assignment, .. } = self.request;
        let run_context = self.context.run_context;
        let worktree = agent_context.lease.path();
        for (name, text) in &launch.files {
            fs_err::write(scratch.join(dirs::escape(name)), text)?;
        }
        // The work under review must not supply its own reviewer.
        let is_reviewer = matches!(assignment.role, Role::Review | Role::Judge);
        let folders = if is_reviewer || self.context.name.is_some() {
            vec![run_context.own_files()]
        } else {
            vec![worktree, run_context.own_files()]
        };
        let program = agent.locate(&run_context.plugins, &folders)?;
        let mut process = Process::new(program, worktree, agent.timeout)
            .args(agent.command.iter().skip(1))
            .args(&launch.arguments)
            .args(&agent.args)
            .args(&launch.last_arguments);
        for (name, value) in &launch.defaults {
            process = process.env_default(name, value);
        }
        for (name, value) in &launch.environment {
            process = process.env(name, value);
        }
        process = self.inputs.add_variables(process);
        Ok(process
            .env("LANEWAY_TASK", &task.id)
            .env("LANEWAY_ATTEMPT", assignment.attempt.to_string())
            .env("LANEWAY_ROLE", assignment.role.to_string()))
    }

    /// Returns the commands as the checks would run them in this worktree, so that the agent tests the same code.
    pub(super) fn check_commands(&self) -> Vec<String> {
        let commands = self.context.checks().map(|check| &check.run).chain(&self.request.task.checks);
        match self.context.environment() {
            Ok(environment) => {
                commands.map(|command| environment.redirect_command(command, &self.progress.worktree)).collect()
            }
            Err(_) => commands.cloned().collect(),
        }
    }
}

fn command_agent(instruction: &Instruction) -> Agent {
    Agent {
        harness: "command".into(),
        command: ["sh", "-c", instruction.text()].map(String::from).into(),
        ..Agent::default()
    }
}

fn convert_usage(usage: Usage) -> api::Usage {
    api::Usage { input_tokens: usage.input_tokens, output_tokens: usage.output_tokens, cost_usd: usage.cost_usd }
}

fn convert_outage(outage: api::Outage) -> Outage {
    let cause = match outage.kind {
        api::OutageKind::Login => OutageCause::Login,
        api::OutageKind::Quota => OutageCause::Quota,
        api::OutageKind::RateLimit => OutageCause::RateLimit,
        api::OutageKind::Overload => OutageCause::Overload,
        api::OutageKind::Network => OutageCause::Network,
    };
    let reach = if outage.reach == api::Reach::Model { Reach::Model } else { Reach::Program };
    let resets_at = outage.resets_at.and_then(|seconds| Timestamp::from_second(seconds).ok());
    Outage { cause, reach, message: abridge(&outage.message, 2000).into(), resets_at }
}
