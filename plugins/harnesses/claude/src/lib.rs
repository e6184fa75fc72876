//! Claude Code, run headless, with its input left open for steering.

mod stream;

use laneway_sdk::harness::*;
use serde_json::json;
use stream::{Block, Conclusion, Content, Line, Message};

/// `--setting-sources user` keeps a repository's hooks from running unasked.
const HEADLESS: &str = "-p --input-format stream-json --replay-user-messages --output-format stream-json --verbose \
                        --permission-prompts none --setting-sources user --strict-mcp-config";
/// Left alone it retries for three minutes, even a refused login.
const MAX_RETRIES: &str = "3";
const LOGIN: &str = "log in with `claude auth login`, or set ANTHROPIC_API_KEY";

#[derive(Default)]
pub struct Claude {
    prompt_echoed: bool,
    steers_unheard: usize,
    /// As of the last result.
    settled: Usage,
    /// With what the messages since then have used. They give no cost, and only the start of their output.
    running: Usage,
    last_message: Option<String>,
    /// A background command yields a second result. The last one counts.
    conclusion: Option<Conclusion>,
    api_error: Option<String>,
    /// The API error that it is still retrying.
    retrying: Option<Trouble>,
    resets_at: Option<i64>,
    stderr: Tail<2000>,
}

impl Harness for Claude {
    fn start(&mut self, request: Request) -> Result<Launch, String> {
        // Its total runs on across resumes, and the limit applies to that total.
        let budget = request.budget_usd.map(|left| left + request.session_usage().cost_usd.unwrap_or(0.0));
        let launch = (Launch::new(HEADLESS).option("--model", request.model.as_ref()))
            .option("--effort", request.effort.as_ref())
            .option("--resume", request.session_id())
            .options("--add-dir", &request.readable)
            .option("--mcp-config", request.mcp_config())
            .options("--allowedTools", request.mcp_servers.iter().map(|server| format!("mcp__{}", server.name)))
            .option("--max-budget-usd", budget.map(|usd| usd.to_string()));
        let (launch, prompt) = match request.access {
            Access::ReadOnly => (
                launch.option("--permission-mode", Some("dontAsk")).option("--tools", Some("Read,Grep,Glob,Bash")),
                request.prompt,
            ),
            Access::ReadWrite => {
                let commands = Commands::for_worker(&request);
                let launch =
                    launch.options("--allowedTools", commands.0.iter().map(|command| format!("Bash({command} *)")));
                (launch.option("--permission-mode", Some("acceptEdits")), commands.add_to(&request.prompt))
            }
        };
        let defaults = vec![("CLAUDE_CODE_MAX_RETRIES".into(), MAX_RETRIES.into())];
        Ok(Launch { defaults, events: vec![Event::Send(user_message(&prompt))], ..launch })
    }

    fn receive(&mut self, channel: Channel, lines: &str) -> Vec<Event> {
        match channel {
            Channel::Stdout => json_lines(lines).flat_map(|line| self.follow(line)).collect(),
            Channel::Stderr => self.stderr.log(lines),
        }
    }

    fn steer(&mut self, message: &str) -> Option<String> {
        self.conclusion.is_none().then(|| {
            self.steers_unheard += 1;
            user_message(message)
        })
    }

    fn finish(&mut self, exit: Exit, _: Clock) -> Outcome {
        match self.conclusion.take() {
            Some(conclusion) if conclusion.is_error => self.classify_error(conclusion),
            Some(conclusion) if exit.is_clean() => Outcome::Finished(conclusion.result.unwrap_or_default()),
            _ => match self.retrying.take() {
                Some(trouble) if matches!(exit, Exit::Ended) => trouble.outcome(LOGIN),
                _ => Outcome::Failed(exit.explain(self.stderr.text())),
            },
        }
    }
}

impl Claude {
    fn follow(&mut self, line: Line) -> Vec<Event> {
        match line {
            Line::System { subtype, session_id, tool_name, error, error_status } => {
                Vec::from_iter(match subtype.as_str() {
                    "init" => session_id.map(Event::Session),
                    "permission_denied" => tool_name.map(|tool| Event::Text(format!("Not permitted: {tool}"))),
                    "api_retry" => {
                        let trouble = Trouble::new(
                            error_status,
                            format!("connection or API error: {}", error.unwrap_or_default()),
                        );
                        Some(Event::Text(format!("Retrying after a {}", self.retrying.insert(trouble).message)))
                    }
                    _ => None,
                })
            }
            Line::Assistant { message, error } => {
                (self.api_error, self.retrying) = (error, None);
                self.count(&message).into_iter().chain(events_of(message)).collect()
            }
            Line::User { is_replay: true, .. } => {
                let is_steer = std::mem::replace(&mut self.prompt_echoed, true) && self.steers_unheard > 0;
                self.steers_unheard -= usize::from(is_steer);
                Vec::from_iter(is_steer.then_some(Event::Steered))
            }
            Line::User { message, .. } => {
                events_of(message).filter(|event| matches!(event, Event::ToolFinished)).collect()
            }
            Line::RateLimitEvent { rate_limit_info } => {
                self.resets_at = rate_limit_info.resets_at.filter(|_| rate_limit_info.status == "rejected");
                Vec::new()
            }
            Line::Result(conclusion) => {
                for usage in conclusion.model_usage_since_last_result.values() {
                    let inputs = [usage.input_tokens, usage.cache_read_input_tokens, usage.cache_creation_input_tokens];
                    self.settled.add(&inputs, usage.output_tokens, usage.cost_usd);
                }
                (self.running, self.conclusion) = (self.settled, Some(conclusion));
                // A message that came too late for this turn gets one of its own.
                let concluded = (self.steers_unheard == 0).then_some(Event::Concluded);
                concluded.into_iter().chain([Event::Usage(self.settled), Event::CloseInput]).collect()
            }
        }
    }

    /// A message's usage is repeated with each of its blocks.
    fn count(&mut self, message: &Message) -> Option<Event> {
        let usage = message.usage.as_ref().filter(|_| message.id != self.last_message)?;
        self.last_message = message.id.clone();
        let inputs = [usage.input_tokens, usage.cache_read_input_tokens, usage.cache_creation_input_tokens];
        Some(self.running.add(&inputs, usage.output_tokens, None))
    }

    fn classify_error(&self, conclusion: Conclusion) -> Outcome {
        let message = conclusion.result.unwrap_or_else(|| conclusion.errors.join("; "));
        let trouble = Trouble { status: conclusion.api_error_status, message, resets_at: self.resets_at };
        let causes =
            [&conclusion.startup_failure_reason, &conclusion.terminal_reason, &conclusion.api_error, &self.api_error];
        for cause in causes.into_iter().flatten() {
            let kind = match cause.as_str() {
                "resume_target_not_found" => return Outcome::SessionLost,
                "prompt_too_long" => return Outcome::ContextFull,
                "budget_exhausted" => return Outcome::OverBudget,
                "no_credential" | "authentication_failed" => OutageKind::Login,
                "usage_limit_reached" | "billing_error" => OutageKind::Quota,
                "connection_failed" => OutageKind::Network,
                "rate_limit" => OutageKind::RateLimit,
                "server_error" => OutageKind::Overload,
                _ => continue,
            };
            return trouble.outage(kind, LOGIN);
        }
        if trouble.status.is_some() {
            trouble.outcome(LOGIN)
        } else {
            Outcome::Failed(format!("reported an error: {}", trouble.message))
        }
    }
}

/// A message that opens with a slash would be run as a local command, and reported as a success.
fn user_message(text: &str) -> String {
    let lead = if text.trim_start().starts_with('/') { "Message:\n" } else { "" };
    format!("{}\n", json!({"type": "user", "message": {"role": "user", "content": format!("{lead}{text}")}}))
}

fn events_of(message: Message) -> impl Iterator<Item = Event> {
    let blocks = if let Content::Blocks(blocks) = message.content { blocks } else { Vec::new() };
    blocks.into_iter().filter_map(|block| match block {
        Block::Text { text } => Some(Event::Text(text)),
        Block::ToolUse { name, input } => Some(Event::tool(&name, &input)),
        Block::ToolResult => Some(Event::ToolFinished),
        Block::Other => None,
    })
}

laneway_sdk::export_harness!(Claude);
