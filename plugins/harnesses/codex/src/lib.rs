//! Drives Codex through `codex exec`, with Codex's own sandbox off, since that cannot start inside Laneway's.

use laneway_sdk::harness::{
    AgentError, Channel, Clock, Event, Exit, Harness, Launch, McpServer, Outcome, Request, StderrTail, Usage,
    json_lines,
};
use serde::Deserialize;
use serde_json::{Value, json};

/// A login shell would reset `PATH`. Without the last setting, Codex waits for the network for ever; it is not given
/// with `--disable`, which older versions reject for a feature that they lack.
const HEADLESS_ARGUMENTS: &str = "exec --json -s danger-full-access -c approval_policy=never \
                                  -c allow_login_shell=false -c features.unbounded_connection_retries=false";
const LOGIN_HINT: &str = "log in with `codex login`, or set CODEX_API_KEY";

// These durations are in seconds.
const MINUTE: i64 = 60;
const HOUR: i64 = 60 * MINUTE;
const DAY: i64 = 24 * HOUR;

#[derive(Deserialize)]
#[serde(tag = "type")]
enum Line {
    #[serde(rename = "thread.started")]
    ThreadStarted { thread_id: String },
    #[serde(rename = "item.started")]
    ItemStarted { item: Value },
    #[serde(rename = "item.completed")]
    ItemCompleted { item: Value },
    #[serde(rename = "turn.completed")]
    TurnCompleted { usage: ThreadUsage },
    #[serde(rename = "turn.failed")]
    TurnFailed { error: Error },
    /// An error line does not end the turn: it occurs in runs that succeed, too.
    #[serde(rename = "error")]
    Error(Error),
}

/// The usage of the whole thread, including the processes before a resume.
#[derive(Deserialize)]
struct ThreadUsage {
    input_tokens: u64,
    output_tokens: u64,
}

#[derive(Deserialize)]
struct Error {
    message: String,
}

#[derive(Default)]
pub struct Codex {
    earlier_usage: Usage,
    last_message: String,
    turn_result: Option<Result<(), String>>,
    stderr: StderrTail,
}

impl Harness for Codex {
    fn start(&mut self, request: Request) -> Result<Launch, String> {
        self.earlier_usage = request.session_usage();

        let mut launch = Launch::new(HEADLESS_ARGUMENTS);
        if request.session.is_none() {
            launch = launch.options("--image", &request.images);
        }

        let effort_setting = request.effort.as_ref().map(|effort| format!("model_reasoning_effort={effort}"));
        // These options are passed every time, because a resumed thread inherits none of them.
        launch = launch
            .option("-c", Some(trust_setting(&request.worktree)))
            .options("-c", request.mcp_servers.iter().map(mcp_setting))
            .option("-m", request.model.as_ref())
            .option("-c", effort_setting);

        if let Some(id) = request.session_id() {
            launch.last_arguments.push("resume".into());
            launch.last_arguments.push(id.into());
        }
        // The argument `-` makes Codex read the prompt from stdin.
        launch.last_arguments.push("-".into());
        Ok(launch.prompt(request.prompt))
    }

    fn receive(&mut self, channel: Channel, lines: &str) -> Vec<Event> {
        match channel {
            Channel::Stdout => json_lines(lines).flat_map(|line| self.handle_line(line)).collect(),
            Channel::Stderr => self.stderr.push_and_log(lines),
        }
    }

    fn finish(&mut self, exit: Exit, clock: Clock) -> Outcome {
        match self.turn_result.take() {
            Some(Ok(())) if exit.is_clean() => Outcome::Finished(std::mem::take(&mut self.last_message)),
            Some(Err(message)) => {
                let status = parse_status(&message);
                let resets_at = parse_reset_time(&message, clock);
                AgentError { status, message, resets_at }.into_outcome(LOGIN_HINT)
            }
            None if self.stderr.text().contains("thread/resume") => Outcome::SessionLost,
            _ => Outcome::Failed(exit.explain(self.stderr.text())),
        }
    }
}

impl Codex {
    fn handle_line(&mut self, line: Line) -> Vec<Event> {
        match line {
            Line::ThreadStarted { thread_id } => vec![Event::Session(thread_id)],
            Line::ItemStarted { item } if is_tool_call(&item) => {
                let name = item["tool"].as_str().or(item["type"].as_str()).unwrap_or_default();
                let arguments = item.pointer("/changes/0").unwrap_or(&item);
                vec![Event::tool_started(name, arguments)]
            }
            Line::ItemCompleted { item } if is_tool_call(&item) => vec![Event::ToolFinished],
            Line::ItemCompleted { item } if item["type"] == "agent_message" => {
                self.last_message = item["text"].as_str().unwrap_or_default().into();
                vec![Event::Text(self.last_message.clone())]
            }
            Line::ItemStarted { .. } | Line::ItemCompleted { .. } => Vec::new(),
            Line::Error(error) => vec![Event::Text(error.message)],
            Line::TurnFailed { error } => {
                self.turn_result = Some(Err(error.message));
                vec![Event::Concluded]
            }
            Line::TurnCompleted { usage } => {
                self.turn_result = Some(Ok(()));
                let input_tokens = usage.input_tokens.saturating_sub(self.earlier_usage.input_tokens);
                let output_tokens = usage.output_tokens.saturating_sub(self.earlier_usage.output_tokens);
                vec![Event::Concluded, Event::Usage(Usage { input_tokens, output_tokens, cost_usd: None })]
            }
        }
    }
}

fn is_tool_call(item: &Value) -> bool {
    matches!(item["type"].as_str(), Some("command_execution" | "file_change" | "mcp_tool_call"))
}

/// Reads the HTTP status from "unexpected status 401 …" or "last status: 429 …".
fn parse_status(message: &str) -> Option<u16> {
    let (_, rest) = message.split_once("status")?;
    let digits = rest.trim_start_matches([':', ' ']).get(..3)?;
    digits.parse().ok()
}

/// Reads the time from "… try again at 5:20 PM.", which is in the user's zone, as seconds since the Unix epoch.
///
/// A date before the time is ignored. The result is then too early, but the probe that fails gives the time again.
fn parse_reset_time(message: &str, clock: Clock) -> Option<i64> {
    // The "t" is left out so that both "Try" and "try" match.
    let (_, time) = message.split_once("ry again at ")?;
    let mut words_from_end = time.trim_end_matches('.').rsplit(' ');
    let am_or_pm = words_from_end.next()?;
    let (hour, minute) = words_from_end.next()?.split_once(':')?;

    let mut hour = i64::from(hour.parse::<u8>().ok()? % 12);
    if am_or_pm == "PM" {
        hour += 12;
    }
    // Codex drops the seconds, so the time is rounded up to the next minute.
    let minute = i64::from(minute.parse::<u8>().ok()?) + 1;
    let second_of_day = hour * HOUR + minute * MINUTE;
    let wait = (second_of_day - clock.now - i64::from(clock.utc_offset)).rem_euclid(DAY);

    // A time that has only just passed does not mean tomorrow.
    if wait >= DAY - 30 * MINUTE {
        return None;
    }
    Some(clock.now + wait)
}

/// Codex loads a repository's rules only if it is trusted. Older versions would otherwise record that trust in the
/// user's `config.toml`.
fn trust_setting(worktree: &str) -> String {
    format!(r#"projects={{{}={{trust_level="trusted"}}}}"#, json!(worktree))
}

/// Returns the TOML setting for an MCP server. JSON's strings and arrays are valid TOML, so `json!` does the quoting.
fn mcp_setting(server: &McpServer) -> String {
    let name = &server.name;
    let command = json!(server.program);
    let args = json!(server.arguments);
    let variables: Vec<String> =
        server.environment.iter().map(|(key, value)| format!("{}={}", json!(key), json!(value))).collect();
    let env = variables.join(",");
    // The tools are approved in advance, because Codex refuses every call for which it would have to ask.
    format!(
        r#"mcp_servers.{name}={{command={command},args={args},env={{{env}}},required=true,default_tools_approval_mode="approve"}}"#
    )
}

laneway_sdk::export_harness!(Codex);
