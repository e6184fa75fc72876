//! Runs an agent program under its harness. A task's own command is one too, under the `command` harness.

use std::path::Path;

use jiff::Timestamp;

use super::listener::{Heard, Listener};
use super::{Attempt, failure, message};
use crate::dirs;
use crate::job::launch::Io;
use crate::job::{JobChannel, JobError, JobEvent, Result};
use crate::model::plan::Instruction;
use crate::model::{
    Agent, AttemptRequest, McpServer, Outage, OutageCause, Outcome, Problem, ProblemKind, Reach, Role, Session, Usage,
};
use crate::plugin::{Harness, harness_api as api};
use crate::process::{Cancel, Exit, Log, Process};
use crate::text::{abridge, list};
use crate::worktree::Lease;

const MAX_MESSAGE_BYTES: usize = 16 << 10;

/// Where an agent works, and who is watching.
pub struct Stage<'a> {
    pub lease: &'a Lease,
    pub cancel: &'a Cancel,
    pub channel: &'a JobChannel,
}

/// What the agent said and did, and everything that its program printed.
pub struct Logs {
    pub readable: Log,
    pub raw: Log,
}

pub enum Reply {
    Message(String),
    None(Outcome),
}

/// How one process ended.
enum Turn {
    Over(Reply),
    /// It has yet to hear what the user said.
    Steered,
    SessionLost,
    ContextFull,
}

impl Attempt<'_> {
    pub(super) fn run_agent(&mut self, stage: &Stage, logs: &mut Logs) -> Result<Outcome> {
        let reply = match self.ask(stage, Self::task_prompt, self.session_in(stage), logs)? {
            Reply::Message(reply) if self.request.task.uses_agent() => message::read(&reply),
            Reply::Message(text) => message::Message { text, ..Default::default() },
            Reply::None(outcome) => return Ok(outcome),
        };
        self.progress.result.message = abridge(&reply.text, MAX_MESSAGE_BYTES).into();
        (self.progress.result.learnings, self.progress.result.follow_ups) = (reply.learnings, reply.follow_ups);
        self.progress.result.tests_changed = reply.tests_changed;
        Ok(reply.question.map_or(Outcome::Completed, |question| Outcome::Asked { question }))
    }

    pub(super) fn session_in(&self, stage: &Stage) -> Option<Session> {
        self.request.session.clone().filter(|session| session.worktree == stage.lease.path())
    }

    /// Runs the program, again if need be, until there is a reply or a reason for none.
    pub(super) fn ask(
        &mut self,
        stage: &Stage,
        prompt: impl Fn(&Self) -> Result<String>,
        mut session: Option<Session>,
        logs: &mut Logs,
    ) -> Result<Reply> {
        let mut has_overflowed = false;
        loop {
            session = match self.take_turn(stage, &prompt(self)?, session.as_ref(), logs)? {
                Turn::Over(reply) => return Ok(reply),
                Turn::Steered => self.progress.result.session.clone().or(session),
                Turn::SessionLost if session.is_some() => None,
                Turn::ContextFull if !std::mem::replace(&mut has_overflowed, true) => None,
                Turn::SessionLost => return Ok(Reply::None(failure("the agent lost its session".into()))),
                Turn::ContextFull => {
                    return Ok(Reply::None(failure("the agent ran out of context, in a fresh session too".into())));
                }
            };
            self.progress.result.session = session.clone();
        }
    }

    fn take_turn(&mut self, stage: &Stage, prompt: &str, session: Option<&Session>, logs: &mut Logs) -> Result<Turn> {
        let (jobs, AttemptRequest { task, assignment, .. }) = (self.jobs, self.request);
        let (agent, subject) = match &assignment.agent {
            Some(name) => (jobs.settings.agent_named(name)?.clone(), "the agent"),
            None => (shell_agent(&task.instruction), "the command"),
        };
        let missing =
            || Problem::new(ProblemKind::Settings, format!("the harness `{}` is not installed", agent.harness));
        let (plugin, manifest) = jobs.run_context.plugins.harness(&agent.harness).ok_or_else(missing)?;
        let mut harness = Harness::new(plugin)?;
        // Agents' sandboxes keep them out of `.git`, and a program must be able to read its scratch files.
        let scratch = tempfile::Builder::new().prefix("laneway-").tempdir()?;
        let launch =
            harness.start(&self.harness_request(&agent, prompt, session, stage.lease.path(), scratch.path()))?;
        let process = Process {
            idle_timeout: agent.idle_timeout.or(manifest.idle_timeout),
            ..self.process(&agent, &launch, stage, scratch.path())?
        };
        let program = process.program.to_string_lossy().into_owned();

        stage.channel.tell(JobEvent::Steered(self.steers.len()));
        let mut listener = Listener::new(self, harness, stage, (&mut logs.readable, &mut logs.raw), session);
        launch.events.into_iter().for_each(|event| listener.follow(event));
        let ended = jobs.launch(stage.lease, process, stage.cancel, Io::Interactive(&mut listener))?;
        let had_concluded = listener.has_concluded();
        let Heard { mut harness, unheard } = listener.finish()?;
        if !ended.leftovers.is_empty() {
            self.warn(format!("ended processes that {subject} left running: {}", list(&ended.leftovers)));
        }
        let failed = |cause: &str| {
            Turn::Over(Reply::None(failure(format!(
                "{subject} {}",
                abridge(&jobs.secrets.mask(cause), MAX_MESSAGE_BYTES)
            ))))
        };
        let exit = match ended.exit {
            Exit::Cancelled if !had_concluded || !unheard.is_empty() => return Err(JobError::Cancelled),
            _ if !unheard.is_empty() => {
                self.steers.extend(unheard);
                return Ok(Turn::Steered);
            }
            Exit::Code(code) => api::Exit::Code(code),
            Exit::Signal(signal) => api::Exit::Signal(signal),
            Exit::Lingered | Exit::Cancelled => api::Exit::Ended,
            exit @ (Exit::TimedOut(_) | Exit::Idle(_)) => {
                // It may have spent that time waiting for its provider.
                return Ok(match harness.finish(api::Exit::Ended)? {
                    api::Outcome::Outage(outage) => Turn::Over(Reply::None(Outcome::Outage(convert_outage(outage)))),
                    _ => failed(&exit.to_string()),
                });
            }
            exit @ Exit::NotStarted(_) => {
                let cause = format!("{program} {exit}; a script needs a `#!` line, with no CR at its end");
                return Ok(Turn::Over(Reply::None(Outcome::Unworkable { cause })));
            }
        };
        Ok(match harness.finish(exit)? {
            api::Outcome::Finished(message) => Turn::Over(Reply::Message(jobs.secrets.mask(&message))),
            api::Outcome::Failed(cause) => failed(&cause),
            api::Outcome::Outage(outage) if assignment.agent.is_none() => failed(&outage.message),
            api::Outcome::Outage(outage) => Turn::Over(Reply::None(Outcome::Outage(convert_outage(outage)))),
            api::Outcome::OverBudget if self.request.budget_usd.is_some() => {
                Turn::Over(Reply::None(Outcome::OverBudget))
            }
            api::Outcome::OverBudget => failed("reached the budget in its own arguments"),
            api::Outcome::SessionLost => Turn::SessionLost,
            api::Outcome::ContextFull => Turn::ContextFull,
        })
    }

    fn harness_request(
        &self,
        agent: &Agent,
        prompt: &str,
        session: Option<&Session>,
        worktree: &Path,
        scratch: &Path,
    ) -> api::Request {
        let (AttemptRequest { task, assignment, budget_usd, .. }, secrets) = (self.request, self.jobs.secrets);
        let usage =
            |Usage { input_tokens, output_tokens, cost_usd }| api::Usage { input_tokens, output_tokens, cost_usd };
        api::Request {
            prompt: secrets.mask(&match &agent.instructions {
                Some(instructions) => format!("{}\n\n{prompt}", instructions.trim()),
                None => prompt.into(),
            }),
            access: if task.is_read_only() || assignment.role == Role::Review {
                api::Access::ReadOnly
            } else {
                api::Access::ReadWrite
            },
            model: agent.model.clone(),
            effort: assignment.effort.clone().or(agent.effort.clone()),
            session: session.map(|session| api::Session { id: session.id.clone(), usage: session.usage.map(usage) }),
            checks: self.check_commands().iter().chain(&agent.allow).map(|command| secrets.mask(command)).collect(),
            budget_usd: budget_usd.map(|left| {
                (left - self.progress.result.usage.and_then(|used| used.cost_usd).unwrap_or(0.0)).max(0.01)
            }),
            worktree: worktree.to_string_lossy().into(),
            scratch: scratch.to_string_lossy().into(),
            readable: self.exhibits.folders(),
            images: self.exhibits.images(),
            mcp_servers: agent.mcp.iter().filter_map(mcp_server).collect(),
        }
    }

    /// The user's own arguments go around the harness's here, so that no plugin sees them.
    fn process(&self, agent: &Agent, launch: &api::Launch, stage: &Stage, scratch: &Path) -> Result<Process> {
        let (jobs, AttemptRequest { task, assignment, .. }, worktree) = (self.jobs, self.request, stage.lease.path());
        for (name, text) in &launch.files {
            fs_err::write(scratch.join(dirs::escape(name)), text)?;
        }
        // The work under review must not supply its own reviewer.
        let folders = if matches!(assignment.role, Role::Review | Role::Judge) || jobs.name.is_some() {
            [jobs.run_context.own_files(); 2]
        } else {
            [worktree, jobs.run_context.own_files()]
        };
        let arguments =
            agent.command.iter().skip(1).chain(&launch.arguments).chain(&agent.args).chain(&launch.last_arguments);
        let process =
            Process::new(agent.locate(&jobs.run_context.plugins, &folders)?, worktree, agent.timeout).args(arguments);
        let process = launch.defaults.iter().fold(process, |process, (name, value)| process.env_default(name, value));
        let process = launch.environment.iter().fold(process, |process, (name, value)| process.env(name, value));
        Ok(self
            .exhibits
            .announce(process)
            .env("LANEWAY_TASK", &task.id)
            .env("LANEWAY_ATTEMPT", assignment.attempt.to_string())
            .env("LANEWAY_ROLE", assignment.role.to_string()))
    }

    /// The commands as the checks would run them in this worktree, so that the agent's own runs test the same code.
    pub(super) fn check_commands(&self) -> Vec<String> {
        let commands = self.jobs.checks().map(|check| &check.run).chain(&self.request.task.checks);
        match self.jobs.environment() {
            Ok(environment) => {
                commands.map(|command| environment.redirect_command(command, &self.progress.worktree)).collect()
            }
            Err(_) => commands.cloned().collect(),
        }
    }
}

fn shell_agent(instruction: &Instruction) -> Agent {
    Agent {
        harness: "command".into(),
        command: ["sh", "-c", instruction.text()].map(String::from).into(),
        ..Agent::default()
    }
}

fn mcp_server((name, server): (&String, &McpServer)) -> Option<api::McpServer> {
    let ((program, arguments), environment) = (server.command.split_first()?, server.env.clone().into_iter().collect());
    Some(api::McpServer { name: name.clone(), program: program.clone(), arguments: arguments.into(), environment })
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
