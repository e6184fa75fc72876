//! Connects one agent process to its harness: output goes in as whole lines, and events come out.

use std::collections::VecDeque;
use std::os::fd::BorrowedFd;

use super::agent::{AgentContext, Logs};
use super::cost::Estimator;
use super::{Attempt, message};
use crate::job::JobEvent;
use crate::model::{Role, Session, Usage};
use crate::plugin::{Harness, PluginError, harness_api as api};
use crate::process::{Activity, Channel, Input, IoHandler, Lines};

pub struct Listener<'a, 'b> {
    attempt: &'a mut Attempt<'b>,
    harness: Harness<'b>,
    agent_context: &'a AgentContext<'a>,
    logs: &'a mut Logs,
    /// What the attempt had used before this process started.
    earlier_attempt_usage: Option<Usage>,
    /// What the session had used before this process started.
    earlier_session_usage: Option<Usage>,
    estimator: Estimator,
    /// The unfinished lines of stdout and of stderr, indexed by [`Channel`].
    lines: [Lines; 2],
    input: Vec<Input>,
    open_tools: usize,
    phase: Phase,
    /// The user's messages that the agent has yet to take in.
    pending_steers: VecDeque<String>,
    error: Option<PluginError>,
}

#[derive(Clone, Copy, PartialEq)]
enum Phase {
    Working,
    Concluded,
    /// The process must be ended: it is stuck, or can take a message only by being resumed.
    Abandoned,
}

/// What a listener leaves once its process has ended.
pub struct Finished<'b> {
    pub harness: Harness<'b>,
    pub pending_steers: Vec<String>,
}

impl<'a, 'b> Listener<'a, 'b> {
    pub fn new(
        attempt: &'a mut Attempt<'b>,
        harness: Harness<'b>,
        agent_context: &'a AgentContext,
        logs: &'a mut Logs,
        session: Option<&Session>,
    ) -> Self {
        let earlier_attempt_usage = attempt.progress.result.usage;
        let request = attempt.request;
        let agent = request.assignment.agent.as_ref().and_then(|name| attempt.context.settings.agents.get(name));
        let estimator = Estimator::new(agent, request.priced_usage);
        Self {
            attempt,
            harness,
            agent_context,
            logs,
            earlier_attempt_usage,
            earlier_session_usage: session.and_then(|session| session.usage),
            estimator,
            lines: Default::default(),
            input: Vec::new(),
            open_tools: 0,
            phase: Phase::Working,
            pending_steers: VecDeque::new(),
            error: None,
        }
    }

    pub fn has_concluded(&self) -> bool {
        self.phase == Phase::Concluded
    }

    pub fn finish(mut self) -> Result<Finished<'b>, PluginError> {
        for channel in [Channel::Stdout, Channel::Stderr] {
            let lines = std::mem::take(&mut self.lines[channel as usize]);
            lines.finish(|last| self.pass_to_harness(channel, last));
        }
        match self.error {
            Some(error) => Err(error),
            None => Ok(Finished { harness: self.harness, pending_steers: self.pending_steers.into() }),
        }
    }

    fn pass_to_harness(&mut self, channel: Channel, lines: &str) {
        if self.error.is_some() {
            return;
        }
        let channel = if channel == Channel::Stdout { api::Channel::Stdout } else { api::Channel::Stderr };
        match self.harness.receive(channel, lines) {
            Ok(events) => {
                for event in events {
                    self.handle_event(event);
                }
            }
            Err(error) => self.error = Some(error),
        }
    }

    pub fn handle_event(&mut self, event: api::Event) {
        match event {
            api::Event::Send(text) => self.input.push(Input::Bytes(text.into())),
            api::Event::CloseInput => self.input.push(Input::Close),
            api::Event::Text(text) => {
                self.record_learnings(&text);
                self.show(&text);
            }
            api::Event::ToolStarted(tool) => {
                self.open_tools += 1;
                self.attempt.progress.result.used_tools = true;
                self.change_phase(Phase::Working);
                self.show(&format!("> {tool}"));
            }
            api::Event::ToolFinished => self.open_tools = self.open_tools.saturating_sub(1),
            api::Event::Concluded => self.change_phase(Phase::Concluded),
            api::Event::Abandoned => self.change_phase(Phase::Abandoned),
            api::Event::Steered => {
                if let Some(message) = self.pending_steers.pop_front() {
                    self.attempt.steers.push(message);
                    self.agent_context.channel.send(JobEvent::Steered(self.attempt.steers.len()));
                }
            }
            api::Event::Usage(usage) => self.record_usage(usage),
            api::Event::Session(id) => self.record_session(id),
        }
    }

    /// A harness reports the total for its own process, so each report replaces the last.
    fn record_usage(&mut self, usage: api::Usage) {
        let cost_usd = usage.cost_usd.filter(|cost| cost.is_finite() && *cost >= 0.0);
        let reported = Usage::new(usage.input_tokens, usage.output_tokens, cost_usd);
        // A harness that cannot read its program's figures reports zeros, which must not pass for free work.
        if reported.tokens() == 0 && cost_usd.is_none_or(|cost| cost == 0.0) {
            return;
        }
        let used = self.estimator.complete(reported);
        let total_with = |earlier: Option<Usage>| earlier.map_or(used, |earlier| earlier + used);
        let result = &mut self.attempt.progress.result;
        if let Some(session) = &mut result.session {
            session.usage = Some(total_with(self.earlier_session_usage));
        }
        let total = total_with(self.earlier_attempt_usage);
        if result.usage != Some(total) {
            result.usage = Some(total);
            self.agent_context.channel.send(JobEvent::Used(total));
        }
    }

    /// An agent that fails or is cut off gives no last message, so its learnings are taken from what it says meanwhile.
    fn record_learnings(&mut self, text: &str) {
        let request = self.attempt.request;
        let works_on_the_task = matches!(request.assignment.role, Role::Implement | Role::Repair | Role::Resolve);
        if works_on_the_task && request.task.uses_agent() {
            let text = self.attempt.context.secrets.mask(text);
            message::collect_learnings(&mut self.attempt.progress.result.learnings, &text);
        }
    }

    fn record_session(&mut self, id: String) {
        self.change_phase(Phase::Working);
        let agent = self.attempt.request.assignment.agent.clone();
        let worktree = self.agent_context.lease.path().to_path_buf();
        let usage = self.earlier_session_usage;
        self.attempt.progress.result.session = agent.map(|agent| Session { agent, id, worktree, usage });
        if let Err(error) = self.attempt.save_progress() {
            tracing::warn!("after a crash this session would start afresh: {error}");
        }
    }

    fn change_phase(&mut self, phase: Phase) {
        if self.phase != Phase::Abandoned {
            self.phase = phase;
        }
    }

    /// Logs and reports text. It is masked again, since a harness may have put a secret together again from pieces.
    fn show(&mut self, text: &str) {
        let text = self.attempt.context.secrets.mask(text);
        self.logs.readable.line(&text);
        self.agent_context.channel.send(JobEvent::output(None, &text));
    }
}

impl IoHandler for Listener<'_, '_> {
    fn on_output(&mut self, channel: Channel, bytes: &[u8]) {
        self.logs.raw.write(bytes);
        let mut lines = std::mem::take(&mut self.lines[channel as usize]);
        lines.push(bytes, |whole| self.pass_to_harness(channel, whole));
        self.lines[channel as usize] = lines;
    }

    fn activity(&self) -> Activity {
        if self.error.is_some() {
            return Activity::Abandoned;
        }
        match self.phase {
            Phase::Abandoned => Activity::Abandoned,
            Phase::Concluded => Activity::Finished,
            Phase::Working if self.open_tools > 0 => Activity::InToolCall,
            Phase::Working => Activity::Working,
        }
    }

    fn take_input(&mut self) -> Vec<Input> {
        std::mem::take(&mut self.input)
    }

    fn wake_fd(&self) -> Option<BorrowedFd<'_>> {
        Some(self.agent_context.channel.fd())
    }

    fn on_wake(&mut self) {
        let Some(message) = self.agent_context.channel.take_message() else { return };
        match self.harness.steer(&self.attempt.steer_prompt(&message)) {
            Ok(Some(text)) => self.input.push(Input::Bytes(text.into())),
            Ok(None) => self.phase = Phase::Abandoned,
            Err(error) => self.error = Some(error),
        }
        self.pending_steers.push_back(message);
    }
}
