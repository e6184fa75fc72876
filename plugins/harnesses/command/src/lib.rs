//! Any program as an agent: the prompt on stdin, its message on stdout, its outcome in the exit status.

use laneway_sdk::harness::{Channel, Clock, Event, Exit, Harness, Launch, OutageKind, Outcome, Request, Tail, Trouble};

/// `EX_TEMPFAIL` of sysexits.h.
const OUTAGE_STATUS: i32 = 75;

#[derive(Default)]
pub struct Command {
    stdout: Tail<{ 256 << 10 }>,
    stderr: Tail<2000>,
}

impl Harness for Command {
    fn start(&mut self, request: Request) -> Result<Launch, String> {
        let chosen = [
            ("LANEWAY_MCP", request.mcp_config()),
            ("LANEWAY_MODEL", request.model),
            ("LANEWAY_EFFORT", request.effort),
        ];
        let environment = chosen.into_iter().filter_map(|(name, value)| Some((name.into(), value?))).collect();
        Ok(Launch { environment, ..Launch::new("").prompt(request.prompt) })
    }

    fn receive(&mut self, channel: Channel, lines: &str) -> Vec<Event> {
        match channel {
            Channel::Stdout => self.stdout.log(lines),
            Channel::Stderr => self.stderr.log(lines),
        }
    }

    fn finish(&mut self, exit: Exit, _: Clock) -> Outcome {
        let message = exit.explain(self.stderr.text());
        match exit {
            Exit::Code(0) => Outcome::Finished(self.stdout.text().into()),
            Exit::Code(OUTAGE_STATUS) => Trouble::new(None, message).outage(OutageKind::Overload, ""),
            _ => Outcome::Failed(message),
        }
    }
}

laneway_sdk::export_harness!(Command);
