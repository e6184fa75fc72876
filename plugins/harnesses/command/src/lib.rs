//! Drives any program as an agent: the prompt goes to stdin, stdout is the message, and the exit status the outcome.

use laneway_sdk::harness::{
    AgentError, Channel, Clock, Event, Exit, Harness, Launch, MessageTail, OutageKind, Outcome, Request, StderrTail,
};

/// A program reports an outage with this exit status, which is `EX_TEMPFAIL` in sysexits.h.
const OUTAGE_STATUS: i32 = 75;

#[derive(Default)]
pub struct Command {
    stdout: MessageTail,
    stderr: StderrTail,
}

impl Harness for Command {
    fn start(&mut self, request: Request) -> Result<Launch, String> {
        let mut launch = Launch::new("");
        if let Some(config) = request.mcp_config() {
            launch.environment.push(("LANEWAY_MCP".into(), config));
        }
        if let Some(model) = request.model {
            launch.environment.push(("LANEWAY_MODEL".into(), model));
        }
        if let Some(effort) = request.effort {
            launch.environment.push(("LANEWAY_EFFORT".into(), effort));
        }
        Ok(launch.prompt(request.prompt))
    }

    fn receive(&mut self, channel: Channel, lines: &str) -> Vec<Event> {
        match channel {
            Channel::Stdout => self.stdout.push_and_log(lines),
            Channel::Stderr => self.stderr.push_and_log(lines),
        }
    }

    fn finish(&mut self, exit: Exit, _: Clock) -> Outcome {
        let message = exit.explain(self.stderr.text());
        match exit {
            Exit::Code(0) => Outcome::Finished(self.stdout.text().into()),
            Exit::Code(OUTAGE_STATUS) => AgentError::new(None, message).into_outage(OutageKind::Overload, ""),
            _ => Outcome::Failed(message),
        }
    }
}

laneway_sdk::export_harness!(Command);
