//! Stands between one agent process and its harness: output goes in as whole lines, and events come out.

use std::collections::VecDeque;
use std::os::fd::BorrowedFd;

use super::Attempt;
use super::agent::Stage;
use crate::job::JobEvent;
use crate::model::{Session, Usage};
use crate::plugin::{Harness, PluginError, harness_api as api};
use crate::process::{Activity, Channel, Input, IoHandler, Lines, Log};

pub struct Listener<'a, 'b> {
    attempt: &'a mut Attempt<'b>,
    harness: Harness<'b>,
    stage: &'a Stage<'a>,
    log: &'a mut Log,
    raw: &'a mut Log,
    /// What the attempt and the session had used before this process.
    used_before: (Option<Usage>, Option<Usage>),
    /// Of stdout and of stderr.
    lines: [Lines; 2],
    input: Vec<Input>,
    open_tools: usize,
    phase: Phase,
    /// The user's messages that the agent has yet to take in.
    unheard: VecDeque<String>,
    error: Option<PluginError>,
}

#[derive(Clone, Copy, PartialEq)]
enum Phase {
    Working,
    Concluded,
    /// To be ended: it is stuck, or can take a message only by being resumed.
    Unwanted,
}

pub struct Heard<'b> {
    pub harness: Harness<'b>,
    pub unheard: Vec<String>,
}

impl<'a, 'b> Listener<'a, 'b> {
    pub fn new(
        attempt: &'a mut Attempt<'b>,
        harness: Harness<'b>,
        stage: &'a Stage,
        (log, raw): (&'a mut Log, &'a mut Log),
        session: Option<&Session>,
    ) -> Self {
        let used_before = (attempt.progress.result.usage, session.and_then(|session| session.usage));
        let (lines, input, unheard) = Default::default();
        Self {
            attempt,
            harness,
            stage,
            log,
            raw,
            used_before,
            lines,
            input,
            open_tools: 0,
            phase: Phase::Working,
            unheard,
            error: None,
        }
    }

    pub fn has_concluded(&self) -> bool {
        self.phase == Phase::Concluded
    }

    pub fn finish(mut self) -> Result<Heard<'b>, PluginError> {
        for channel in [Channel::Stdout, Channel::Stderr] {
            std::mem::take(&mut self.lines[channel as usize]).finish(|last| self.deliver(channel, last));
        }
        self.error.map_or(Ok(Heard { harness: self.harness, unheard: self.unheard.into() }), Err)
    }

    fn deliver(&mut self, channel: Channel, lines: &str) {
        if self.error.is_some() {
            return;
        }
        let channel = if channel == Channel::Stdout { api::Channel::Stdout } else { api::Channel::Stderr };
        match self.harness.receive(channel, lines) {
            Ok(events) => events.into_iter().for_each(|event| self.follow(event)),
            Err(error) => self.error = Some(error),
        }
    }

    pub fn follow(&mut self, event: api::Event) {
        match event {
            api::Event::Send(text) => self.input.push(Input::Bytes(text.into())),
            api::Event::CloseInput => self.input.push(Input::Close),
            api::Event::Text(text) => self.say(&text),
            api::Event::ToolStarted(tool) => {
                (self.open_tools, self.attempt.progress.result.used_tools) = (self.open_tools + 1, true);
                self.change_phase(Phase::Working);
                self.say(&format!("> {tool}"));
            }
            api::Event::ToolFinished => self.open_tools = self.open_tools.saturating_sub(1),
            api::Event::Concluded => self.change_phase(Phase::Concluded),
            api::Event::Abandoned => self.change_phase(Phase::Unwanted),
            api::Event::Steered => {
                if let Some(message) = self.unheard.pop_front() {
                    self.attempt.steers.push(message);
                    self.stage.channel.tell(JobEvent::Steered(self.attempt.steers.len()));
                }
            }
            api::Event::Usage(api::Usage { input_tokens, output_tokens, cost_usd }) => {
                let used = Usage {
                    input_tokens,
                    output_tokens,
                    cost_usd: cost_usd.filter(|cost| cost.is_finite() && *cost >= 0.0),
                };
                let (result, with) = (&mut self.attempt.progress.result, |before: Option<Usage>| {
                    before.map_or(used, |before| before + used)
                });
                result.session.iter_mut().for_each(|session| session.usage = Some(with(self.used_before.1)));
                let total = with(self.used_before.0);
                if result.usage.replace(total) != Some(total) {
                    self.stage.channel.tell(JobEvent::Used(total));
                }
            }
            api::Event::Session(id) => {
                self.change_phase(Phase::Working);
                let (agent, worktree) = (self.attempt.request.assignment.agent.clone(), self.stage.lease.path().into());
                self.attempt.progress.result.session =
                    agent.map(|agent| Session { agent, id, worktree, usage: self.used_before.1 });
                if let Err(error) = self.attempt.remember() {
                    tracing::warn!("after a crash this session would start afresh: {error}");
                }
            }
        }
    }

    fn change_phase(&mut self, phase: Phase) {
        if self.phase != Phase::Unwanted {
            self.phase = phase;
        }
    }

    /// A harness may have put a secret together again from pieces.
    fn say(&mut self, text: &str) {
        let text = self.attempt.jobs.secrets.mask(text);
        self.log.line(&text);
        self.stage.channel.tell(JobEvent::output(None, &text));
    }
}

impl IoHandler for Listener<'_, '_> {
    fn on_output(&mut self, channel: Channel, bytes: &[u8]) {
        self.raw.write(bytes);
        let mut lines = std::mem::take(&mut self.lines[channel as usize]);
        lines.push(bytes, |whole| self.deliver(channel, whole));
        self.lines[channel as usize] = lines;
    }

    fn activity(&self) -> Activity {
        match (&self.error, self.phase, self.open_tools) {
            (Some(_), ..) | (_, Phase::Unwanted, _) => Activity::Abandoned,
            (_, Phase::Concluded, _) => Activity::Finished,
            (_, Phase::Working, 0) => Activity::Working,
            (_, Phase::Working, _) => Activity::InToolCall,
        }
    }

    fn take_input(&mut self) -> Vec<Input> {
        std::mem::take(&mut self.input)
    }

    fn wake_fd(&self) -> Option<BorrowedFd<'_>> {
        Some(self.stage.channel.fd())
    }

    fn on_wake(&mut self) {
        let Some(message) = self.stage.channel.take_message() else { return };
        match self.harness.steer(&self.attempt.steer_prompt(&message)) {
            Ok(Some(text)) => self.input.push(Input::Bytes(text.into())),
            Ok(None) => self.phase = Phase::Unwanted,
            Err(error) => self.error = Some(error),
        }
        self.unheard.push_back(message);
    }
}
