//! Claude Code, run headless.

mod arguments;
mod stream;

use laneway_sdk::harness::{Channel, Event, Exit, Harness, Launch, Outage, OutageKind, Outcome, Request, Tail, Usage};
use serde_json::Value;
use stream::{Block, Conclusion, Line};

/// Left alone it retries for three minutes, even a refused login.
const MAX_RETRIES: &str = "3";

#[derive(Default)]
pub struct Claude {
    resumed_session: Option<String>,
    /// A background command yields a second result. The last one counts.
    conclusion: Option<Conclusion>,
    api_error: Option<String>,
    resets_at: Option<i64>,
    stderr: Tail<2000>,
}

impl Harness for Claude {
    fn start(&mut self, request: Request) -> Result<Launch, String> {
        let arguments = arguments::for_request(&request);
        self.resumed_session = request.session;
        // A prompt that opens with a slash is run as a local command, and reported as a success.
        let lead = if request.prompt.trim_start().starts_with('/') { "Your task:\n" } else { "" };
        Ok(Launch {
            arguments,
            environment: vec![("CLAUDE_CODE_MAX_RETRIES".into(), MAX_RETRIES.into())],
            stdin: format!("{lead}{}", request.prompt),
        })
    }

    fn receive(&mut self, channel: Channel, lines: &str) -> Vec<Event> {
        if channel == Channel::Stderr {
            self.stderr.push(lines);
            return vec![Event::Text(lines.into())];
        }
        lines.lines().filter_map(|line| serde_json::from_str(line).ok()).flat_map(|line| self.follow(line)).collect()
    }

    fn finish(&mut self, exit: Exit) -> Outcome {
        match (self.conclusion.take(), exit) {
            (Some(conclusion), _) if conclusion.is_error => self.classify_error(conclusion),
            (Some(conclusion), Exit::Code(0) | Exit::Lingered) => {
                Outcome::Finished(conclusion.result.unwrap_or_default())
            }
            _ => Outcome::Failed(exit.explain(self.stderr.text())),
        }
    }
}

impl Claude {
    fn follow(&mut self, line: Line) -> Vec<Event> {
        match line {
            Line::System { subtype, session_id, tool_name, error } => {
                let event = match subtype.as_str() {
                    "init" => session_id.map(Event::Session),
                    "permission_denied" => tool_name.map(|tool| Event::Text(format!("Not permitted: {tool}"))),
                    "api_retry" => error.map(|error| Event::Text(format!("Retrying after: {error}"))),
                    _ => None,
                };
                event.into_iter().collect()
            }
            Line::Assistant { message, error } => {
                self.api_error = error;
                message.content.into_iter().filter_map(block_event).collect()
            }
            Line::User { message } => message
                .content
                .into_iter()
                .filter(|block| matches!(block, Block::ToolResult))
                .filter_map(block_event)
                .collect(),
            Line::RateLimitEvent { rate_limit_info } => {
                self.resets_at = rate_limit_info.resets_at.filter(|_| rate_limit_info.status == "rejected");
                Vec::new()
            }
            Line::Result(conclusion) => {
                let mut events: Vec<Event> =
                    conclusion.model_usage_since_last_result.values().map(usage_event).collect();
                events.push(Event::Concluded);
                self.conclusion = Some(conclusion);
                events
            }
        }
    }

    fn classify_error(&self, conclusion: Conclusion) -> Outcome {
        let message = conclusion.result.unwrap_or_else(|| conclusion.errors.join("; "));
        let overflowed = conclusion.terminal_reason.as_deref() == Some("prompt_too_long");
        let not_found = conclusion.startup_failure_reason.as_deref() == Some("resume_target_not_found");
        if self.resumed_session.is_some() && (overflowed || not_found) {
            return Outcome::SessionLost;
        }
        let kind = match (self.api_error.as_deref(), conclusion.api_error.as_deref(), conclusion.api_error_status) {
            (Some("authentication_failed"), ..) | (_, Some("no_credential"), _) | (.., Some(401)) => OutageKind::Login,
            (Some("billing_error"), ..) | (_, Some("usage_limit_reached"), _) => OutageKind::Quota,
            (Some("rate_limit" | "server_error"), ..) | (_, Some("connection_failed"), _) | (.., Some(429 | 500..)) => {
                OutageKind::Unavailable
            }
            _ => return Outcome::Failed(format!("reported an error: {message}")),
        };
        let advice =
            if kind == OutageKind::Login { " (log in with `claude auth login`, or set ANTHROPIC_API_KEY)" } else { "" };
        Outcome::Outage(Outage { kind, message: message + advice, resets_at: self.resets_at })
    }
}

fn block_event(block: Block) -> Option<Event> {
    match block {
        Block::Text { text } => Some(Event::Text(text)),
        Block::ToolUse { name, input } => {
            let subject =
                ["command", "file_path", "pattern"].iter().find_map(|key| input.get(key).and_then(Value::as_str));
            Some(Event::ToolStarted(subject.map_or(name.clone(), |subject| format!("{name} {subject}"))))
        }
        Block::ToolResult => Some(Event::ToolFinished),
        Block::Other => None,
    }
}

fn usage_event(usage: &stream::ModelUsage) -> Event {
    let cached = usage.cache_read_input_tokens.saturating_add(usage.cache_creation_input_tokens);
    Event::Usage(Usage {
        input_tokens: usage.input_tokens.saturating_add(cached),
        output_tokens: usage.output_tokens,
        cost_usd: usage.cost_usd,
    })
}

laneway_sdk::export_harness!(Claude);
