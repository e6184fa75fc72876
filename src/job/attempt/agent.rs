//! Runs an agent program under its harness. A task's own command is one too, under the `command` harness.

use jiff::Timestamp;

use super::{Attempt, Observer, failure};
use crate::config::Agent;
use crate::job::{AttemptRequest, JobError, Outage, OutageCause, Outcome, Result, Role, Session};
use crate::plan::Action;
use crate::plugin::{Harness, PluginError, harness_api as api};
use crate::process::{Activity, Cancel, Channel, Exit, Log, Port, Process};
use crate::protocol::{Problem, ProblemKind, Usage};
use crate::text::{abridge, list};
use crate::worktree::Lease;

/// A longer line reaches the harness in pieces.
const MAX_LINE_BYTES: usize = 4 << 20;
const MAX_MESSAGE_BYTES: usize = 16 << 10;

/// Where an agent works, and who is watching.
pub struct Stage<'a> {
    pub lease: &'a Lease,
    pub port: Port,
    pub cancel: &'a Cancel,
    pub observer: Observer<'a>,
}

pub enum Reply {
    Message(String),
    None(Outcome),
}

impl Attempt<'_> {
    pub(super) fn run_agent(&mut self, stage: &Stage, prompt: &str, log: &mut Log) -> Result<Outcome> {
        let session = self.request.session.as_ref().filter(|session| session.worktree == stage.lease.path());
        Ok(match self.ask(stage, prompt, session.map(|session| session.id.clone()), log)? {
            Reply::Message(message) => {
                self.progress.result.message = abridge(&message, MAX_MESSAGE_BYTES).into();
                Outcome::Delivered
            }
            Reply::None(outcome) => outcome,
        })
    }

    pub(super) fn ask(&mut self, stage: &Stage, prompt: &str, session: Option<String>, log: &mut Log) -> Result<Reply> {
        let (jobs, AttemptRequest { task, assignment, .. }) = (self.jobs, self.request);
        let (agent, subject) = match (&assignment.agent, &task.action) {
            (Some(name), _) => (jobs.settings.agent_named(name)?.clone(), "the agent"),
            (None, action) => (shell_agent(action), "the command"),
        };
        let missing =
            || Problem::new(ProblemKind::Settings, format!("the harness `{}` is not installed", agent.harness));
        let (plugin, manifest) = jobs.plugins.harness(&agent.harness).ok_or_else(missing)?;
        let mut harness = Harness::new(&jobs.plugins, plugin)?;
        let launch = harness.start(&api::Request {
            prompt: prompt.into(),
            access: if task.read_only || assignment.role == Role::Review {
                api::Access::ReadOnly
            } else {
                api::Access::ReadWrite
            },
            model: agent.model.clone(),
            effort: agent.effort.clone(),
            session: session.clone(),
            checks: self.check_commands(),
            arguments: agent.arguments(),
        })?;

        let program = agent.locate(&jobs.plugins, &[stage.lease.path(), jobs.repo.root()])?;
        let idle_timeout = agent.idle_timeout.or(manifest.idle_timeout);
        let process = Process { idle_timeout, ..Process::new(program, stage.lease.path(), agent.timeout) };
        let process =
            launch.environment.iter().fold(process, |process, (name, value)| process.env_default(name, value));
        let process = jobs.in_run(stage.lease.host(process), &stage.port).args(launch.arguments).stdin(launch.stdin);
        let process = (process.env("LANEWAY_TASK", &task.id))
            .env("LANEWAY_ATTEMPT", assignment.attempt.to_string())
            .env("LANEWAY_ROLE", assignment.role.name());

        let raw = Log::create(&self.file("raw.log"))?;
        let mut listener = Listener {
            attempt: self,
            harness,
            stage,
            log,
            raw,
            partial: Default::default(),
            open_tools: 0,
            concluded: false,
            error: None,
        };
        let ended = process.run(stage.cancel, |channel, bytes| listener.hear(channel, bytes))?;
        let mut harness = listener.finish()?;
        if !ended.leftovers.is_empty() {
            self.warn(format!("ended processes that {subject} left running: {}", list(&ended.leftovers)));
        }
        let exit = match ended.exit {
            Exit::Code(code) => api::Exit::Code(code),
            Exit::Signal(signal) => api::Exit::Signal(signal),
            Exit::Lingered => api::Exit::Lingered,
            Exit::Cancelled => return Err(JobError::Cancelled),
            exit @ Exit::NotStarted(_) => {
                return Ok(Reply::None(Outcome::Unworkable { cause: format!("{subject} {exit}") }));
            }
            exit @ (Exit::TimedOut(_) | Exit::Idle(_)) => return Ok(Reply::None(failure(format!("{subject} {exit}")))),
        };
        let failed = |cause: &str| Reply::None(failure(format!("{subject} {}", abridge(cause, MAX_MESSAGE_BYTES))));
        Ok(match harness.finish(exit)? {
            api::Outcome::Finished(message) => Reply::Message(message),
            api::Outcome::Failed(cause) => failed(&cause),
            api::Outcome::Outage(outage) if assignment.agent.is_none() => failed(&outage.message),
            api::Outcome::Outage(outage) => Reply::None(Outcome::Outage(convert_outage(outage))),
            api::Outcome::SessionLost if session.is_some() => self.ask(stage, prompt, None, log)?,
            api::Outcome::SessionLost => failed("lost its session"),
        })
    }

    pub(super) fn check_commands(&self) -> Vec<String> {
        self.jobs.settings.checks.values().map(|check| &check.run).chain(&self.request.task.checks).cloned().collect()
    }
}

fn shell_agent(action: &Action) -> Agent {
    Agent {
        harness: "command".into(),
        command: ["sh", "-c", action.text()].map(String::from).into(),
        ..Agent::default()
    }
}

fn convert_outage(outage: api::Outage) -> Outage {
    let cause = match outage.kind {
        api::OutageKind::Login => OutageCause::Login,
        api::OutageKind::Quota => OutageCause::Quota,
        api::OutageKind::Unavailable => OutageCause::Unavailable,
    };
    let resets_at = outage.resets_at.and_then(|seconds| Timestamp::from_second(seconds).ok());
    Outage { cause, message: abridge(&outage.message, 2000).into(), resets_at }
}

/// Passes a program's output to its harness in whole lines, and acts on what the harness makes of it.
struct Listener<'a, 'b> {
    attempt: &'a mut Attempt<'b>,
    harness: Harness<'b>,
    stage: &'a Stage<'a>,
    log: &'a mut Log,
    raw: Log,
    /// The unfinished last line of stdout and of stderr.
    partial: [Vec<u8>; 2],
    open_tools: usize,
    concluded: bool,
    error: Option<PluginError>,
}

impl<'b> Listener<'_, 'b> {
    fn hear(&mut self, channel: Channel, bytes: &[u8]) -> Activity {
        self.raw.write(bytes);
        let partial = &mut self.partial[channel as usize];
        let whole = bytes.iter().rposition(|&byte| byte == b'\n').map(|at| partial.len() + at + 1);
        partial.extend(bytes);
        if let Some(length) = whole.or((partial.len() > MAX_LINE_BYTES).then_some(partial.len())) {
            self.deliver(channel, length);
        }
        match (&self.error, self.concluded, self.open_tools) {
            (Some(_), ..) => Activity::Unwanted,
            (None, true, _) => Activity::Concluded,
            (None, false, 0) => Activity::Talking,
            (None, false, _) => Activity::Busy,
        }
    }

    fn finish(mut self) -> Result<Harness<'b>, PluginError> {
        for channel in [Channel::Stdout, Channel::Stderr] {
            self.deliver(channel, self.partial[channel as usize].len());
        }
        self.error.map_or(Ok(self.harness), Err)
    }

    fn deliver(&mut self, channel: Channel, length: usize) {
        let rest = self.partial[channel as usize].split_off(length);
        let lines = std::mem::replace(&mut self.partial[channel as usize], rest);
        if lines.is_empty() || self.error.is_some() {
            return;
        }
        let channel = if channel == Channel::Stdout { api::Channel::Stdout } else { api::Channel::Stderr };
        match self.harness.receive(channel, &String::from_utf8_lossy(&lines)) {
            Ok(events) => events.into_iter().for_each(|event| self.follow(event)),
            Err(error) => self.error = Some(error),
        }
    }

    fn follow(&mut self, event: api::Event) {
        match event {
            api::Event::Text(text) => self.say(&text),
            api::Event::ToolStarted(tool) => {
                (self.open_tools, self.concluded) = (self.open_tools + 1, false);
                self.say(&format!("> {tool}"));
            }
            api::Event::ToolFinished => self.open_tools = self.open_tools.saturating_sub(1),
            api::Event::Concluded => self.concluded = true,
            api::Event::Usage(api::Usage { input_tokens, output_tokens, cost_usd }) => {
                let (total, usage) =
                    (&mut self.attempt.progress.result.usage, Usage { input_tokens, output_tokens, cost_usd });
                *total = Some(total.map_or(usage, |total| total + usage));
            }
            api::Event::Session(id) => {
                self.concluded = false;
                let (agent, worktree) = (self.attempt.request.assignment.agent.clone(), self.stage.lease.path().into());
                self.attempt.progress.result.session = agent.map(|agent| Session { agent, id, worktree });
                if let Err(error) = self.attempt.remember() {
                    tracing::warn!("after a crash this session would start afresh: {error}");
                }
            }
        }
    }

    fn say(&mut self, text: &str) {
        self.log.line(text);
        (self.stage.observer)(text.trim_end().rsplit('\n').next().unwrap_or_default());
    }
}
