//! Drives Claude Code in headless mode, and leaves its stdin open for steering.

mod stream;

use laneway_sdk::harness::{
    Access, AgentError, Channel, Clock, Event, Exit, Harness, Launch, OutageKind, Outcome, Request, StderrTail, Usage,
    json_lines,
};
use serde_json::json;
use stream::{Block, Content, Line, Message, StreamEvent, SystemLine, TurnResult, UsageByModel};

const HEADLESS_ARGUMENTS: &str = "-p --input-format stream-json --replay-user-messages --output-format stream-json \
                                  --verbose --include-partial-messages --permission-mode bypassPermissions \
                                  --strict-mcp-config";
const EDIT_TOOLS: &str = "Edit,Write,NotebookEdit";
/// By default Claude Code retries for three minutes, even after a refused login.
const MAX_RETRIES: &str = "3";
const LOGIN_HINT: &str = "log in with `claude auth login`, or set ANTHROPIC_API_KEY";

#[derive(Default)]
pub struct Claude {
    prompt_echoed: bool,
    /// The number of steering messages that were sent and that Claude Code has not echoed yet.
    pending_steers: usize,
    /// What earlier processes of the resumed session have used.
    earlier_usage: Usage,
    /// The exact usage as of the last result.
    confirmed_usage: Usage,
    /// The confirmed usage plus that of later messages, which report no cost.
    estimated_usage: Usage,
    last_message_id: Option<String>,
    /// What has been counted of the output of a message that has not ended.
    output_counted: u64,
    /// The latest result. A background command causes a second result, which replaces the first.
    result: Option<TurnResult>,
    /// The error code on the last assistant message.
    message_error: Option<String>,
    /// The API error after which Claude Code is still retrying.
    retry_error: Option<AgentError>,
    resets_at: Option<i64>,
    stderr: StderrTail,
}

impl Harness for Claude {
    fn start(&mut self, request: Request) -> Result<Launch, String> {
        self.earlier_usage = request.session_usage();
        // Claude Code applies the limit to the whole session's cost, which includes earlier processes.
        let spent_usd = self.earlier_usage.cost_usd.unwrap_or(0.0);
        let budget_usd = request.budget_usd.map(|left| left + spent_usd);
        // Claude Code's own sandbox cannot start inside Laneway's.
        let mut settings = json!({"sandbox": {"enabled": false}});
        let mut launch = Launch::new(HEADLESS_ARGUMENTS);
        if request.access == Access::ReadOnly {
            // A hook in the work under review could dictate the reviewer's verdict.
            settings["disableAllHooks"] = json!(true);
            launch = launch.option("--disallowedTools", Some(EDIT_TOOLS));
        }
        launch = launch
            .option("--settings", Some(settings.to_string()))
            .option("--model", request.model.as_ref())
            .option("--effort", request.effort.as_ref())
            .option("--resume", request.session_id())
            .options("--add-dir", &request.readable)
            .option("--mcp-config", request.mcp_config())
            .option("--max-budget-usd", budget_usd.map(|usd| usd.to_string()))
            // Without this, Claude Code refuses to bypass its prompts for root.
            .variable("IS_SANDBOX", "1")
            // Some versions keep their temporary files in `/tmp`, whatever `TMPDIR` says.
            .variable("CLAUDE_CODE_TMPDIR", &request.scratch);

        launch.defaults.push(("CLAUDE_CODE_MAX_RETRIES".into(), MAX_RETRIES.into()));
        launch.events.push(Event::Send(user_message(&request.prompt)));
        Ok(launch)
    }

    fn receive(&mut self, channel: Channel, lines: &str) -> Vec<Event> {
        match channel {
            Channel::Stdout => json_lines(lines).flat_map(|line| self.handle_line(line)).collect(),
            Channel::Stderr => self.stderr.push_and_log(lines),
        }
    }

    fn steer(&mut self, message: &str) -> Option<String> {
        if self.result.is_some() {
            return None;
        }
        self.pending_steers += 1;
        Some(user_message(message))
    }

    fn finish(&mut self, exit: Exit, _: Clock) -> Outcome {
        if let Some(result) = self.result.take() {
            if result.is_error {
                return self.classify_error(result);
            }
            if exit.is_clean() {
                return Outcome::Finished(result.text.unwrap_or_default());
            }
        }
        match self.retry_error.take() {
            Some(error) if matches!(exit, Exit::Ended) => error.into_outcome(LOGIN_HINT),
            _ => Outcome::Failed(exit.explain(self.stderr.text())),
        }
    }
}

impl Claude {
    fn handle_line(&mut self, line: Line) -> Vec<Event> {
        match line {
            Line::System(system) => Vec::from_iter(self.handle_system_line(system)),
            Line::Assistant { message, error } => {
                self.message_error = error;
                self.retry_error = None;
                let mut events = Vec::new();
                events.extend(self.count_usage(&message));
                events.extend(events_of(message));
                events
            }
            Line::User { is_replay: true, .. } => self.handle_echo(),
            Line::User { message, .. } => {
                let mut events = events_of(message);
                events.retain(|event| matches!(event, Event::ToolFinished));
                events
            }
            Line::RateLimitEvent { rate_limit_info } => {
                self.resets_at = if rate_limit_info.status == "rejected" { rate_limit_info.resets_at } else { None };
                Vec::new()
            }
            Line::Result(result) => self.handle_result(result),
            Line::StreamEvent { event: StreamEvent::MessageDelta { usage } } => {
                let uncounted = usage.output_tokens.saturating_sub(std::mem::take(&mut self.output_counted));
                vec![self.estimated_usage.add(&[], uncounted, None)]
            }
            Line::StreamEvent { event: StreamEvent::Other } => Vec::new(),
        }
    }

    fn handle_system_line(&mut self, line: SystemLine) -> Option<Event> {
        match line.subtype.as_str() {
            "init" => line.session_id.map(Event::Session),
            "permission_denied" => line.tool_name.map(|tool| Event::Text(format!("Not permitted: {tool}"))),
            "api_retry" => {
                let message = format!("connection or API error: {}", line.error.unwrap_or_default());
                let event = Event::Text(format!("Retrying after a {message}"));
                self.retry_error = Some(AgentError::new(line.error_status, message));
                Some(event)
            }
            _ => None,
        }
    }

    /// Claude Code echoes each user message as it reads it: first the prompt, and then the steering messages.
    fn handle_echo(&mut self) -> Vec<Event> {
        let is_steer = self.prompt_echoed && self.pending_steers > 0;
        self.prompt_echoed = true;
        if !is_steer {
            return Vec::new();
        }
        self.pending_steers -= 1;
        vec![Event::Steered]
    }

    fn handle_result(&mut self, result: TurnResult) -> Vec<Event> {
        self.confirmed_usage = self.usage_after(&result);
        self.estimated_usage = self.confirmed_usage;
        self.result = Some(result);

        let mut events = Vec::new();
        // A steering message that came too late for this turn gets a turn of its own.
        if self.pending_steers == 0 {
            events.push(Event::Concluded);
        }
        events.push(Event::Usage(self.confirmed_usage));
        events.push(Event::CloseInput);
        events
    }

    /// Returns all that this process has used, once it has given this result.
    fn usage_after(&self, result: &TurnResult) -> Usage {
        if let Some(models) = &result.model_usage_since_last_result {
            return add_models(self.confirmed_usage, models);
        }
        if result.model_usage.is_empty() {
            return self.estimated_usage;
        }
        // Versions differ in whether this total includes the session's earlier processes. It does if it is large
        // enough to hold both their input and that of the messages seen here.
        let total = add_models(Usage::NONE, &result.model_usage);
        let earlier = self.earlier_usage;
        if total.input_tokens < earlier.input_tokens.saturating_add(self.estimated_usage.input_tokens) {
            return total;
        }
        Usage {
            input_tokens: total.input_tokens.saturating_sub(earlier.input_tokens),
            output_tokens: total.output_tokens.saturating_sub(earlier.output_tokens),
            cost_usd: total.cost_usd.zip(earlier.cost_usd).map(|(total, earlier)| (total - earlier).max(0.0)),
        }
    }

    fn count_usage(&mut self, message: &Message) -> Option<Event> {
        // Claude Code repeats a message's usage with each of its blocks.
        if message.id == self.last_message_id {
            return None;
        }
        let usage = message.usage.as_ref()?;
        self.last_message_id = message.id.clone();
        self.output_counted = usage.output_tokens;
        let inputs = [usage.input_tokens, usage.cache_read_input_tokens, usage.cache_creation_input_tokens];
        Some(self.estimated_usage.add(&inputs, usage.output_tokens, None))
    }

    fn classify_error(&self, result: TurnResult) -> Outcome {
        let message = result.text.unwrap_or_else(|| result.errors.join("; "));
        let error = AgentError { status: result.api_error_status, message, resets_at: self.resets_at };
        // Older versions have no code for a session that is gone.
        if error.message.starts_with("No conversation found") {
            return Outcome::SessionLost;
        }
        let codes = [
            &result.startup_failure_reason,
            &result.terminal_reason,
            &result.api_error,
            &self.message_error,
            &result.subtype,
        ];
        for code in codes.into_iter().flatten() {
            let kind = match code.as_str() {
                "resume_target_not_found" => return Outcome::SessionLost,
                "prompt_too_long" => return Outcome::ContextFull,
                "budget_exhausted" | "error_max_budget_usd" => return Outcome::OverBudget,
                "no_credential" | "authentication_failed" => OutageKind::Login,
                "usage_limit_reached" | "billing_error" => OutageKind::Quota,
                "connection_failed" => OutageKind::Network,
                "rate_limit" => OutageKind::RateLimit,
                "server_error" => OutageKind::Overload,
                _ => continue,
            };
            return error.into_outage(kind, LOGIN_HINT);
        }
        if error.status.is_some() {
            error.into_outcome(LOGIN_HINT)
        } else {
            Outcome::Failed(format!("reported an error: {}", error.message))
        }
    }
}

fn add_models(mut total: Usage, models: &UsageByModel) -> Usage {
    for usage in models.values() {
        let inputs = [usage.input_tokens, usage.cache_read_input_tokens, usage.cache_creation_input_tokens];
        total.add(&inputs, usage.output_tokens, usage.cost_usd);
    }
    total
}

/// Returns the line of input that sends `text` as a user message.
fn user_message(text: &str) -> String {
    // Claude Code would run a message that opens with a slash as a local command, and report success.
    let prefix = if text.trim_start().starts_with('/') { "Message:\n" } else { "" };
    let content = format!("{prefix}{text}");
    format!("{}\n", json!({"type": "user", "message": {"role": "user", "content": content}}))
}

fn events_of(message: Message) -> Vec<Event> {
    let Content::Blocks(blocks) = message.content else { return Vec::new() };
    let mut events = Vec::new();
    for block in blocks {
        match block {
            Block::Text { text } => events.push(Event::Text(text)),
            Block::ToolUse { name, input } => events.push(Event::tool_started(&name, &input)),
            Block::ToolResult => events.push(Event::ToolFinished),
            Block::Other => {}
        }
    }
    events
}

laneway_sdk::export_harness!(Claude);
