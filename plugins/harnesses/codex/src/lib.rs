//! Codex, through `codex exec`, inside its own sandbox.

use laneway_sdk::harness::*;
use serde::Deserialize;
use serde_json::{Value, json};

/// Without the last flag it waits for the network for ever.
const HEADLESS: &str = "exec --json -c approval_policy=never --disable unbounded_connection_retries";
const LOGIN: &str = "log in with `codex login`, or set CODEX_API_KEY";
const DAY: i64 = 86_400;

#[derive(Deserialize)]
#[serde(tag = "type")]
enum Line {
    #[serde(rename = "thread.started")]
    Thread { thread_id: String },
    #[serde(rename = "item.started")]
    Started { item: Value },
    #[serde(rename = "item.completed")]
    Completed { item: Value },
    #[serde(rename = "turn.completed")]
    Finished { usage: ThreadUsage },
    #[serde(rename = "turn.failed")]
    Failed { error: Error },
    /// These occur in runs that succeed, too.
    #[serde(rename = "error")]
    Error(Error),
}

/// Covers the whole thread, across resumes.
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
    earlier: Usage,
    message: String,
    turn: Option<Result<(), String>>,
    stderr: Tail<2000>,
}

impl Harness for Codex {
    fn start(&mut self, request: Request) -> Result<Launch, String> {
        self.earlier = request.session_usage();
        // A resumed thread inherits none of these.
        let launch = (Launch::new(HEADLESS)
            .options("--image", request.images.iter().filter(|_| request.session.is_none())))
        .options("-c", request.mcp_servers.iter().map(mcp_setting))
        .option("-m", request.model.as_ref())
        .option("-c", request.effort.as_ref().map(|effort| format!("model_reasoning_effort={effort}")))
        .option("-s", Some(if request.access == Access::ReadOnly { "read-only" } else { "workspace-write" }));
        let resume = request.session_id().into_iter().flat_map(|id| ["resume", id]);
        Ok(Launch {
            last_arguments: resume.chain(["-"]).map(String::from).collect(),
            ..launch.prompt(request.prompt.clone())
        })
    }

    fn receive(&mut self, channel: Channel, lines: &str) -> Vec<Event> {
        match channel {
            Channel::Stdout => json_lines(lines).flat_map(|line| self.follow(line)).collect(),
            Channel::Stderr => self.stderr.log(lines),
        }
    }

    fn finish(&mut self, exit: Exit, clock: Clock) -> Outcome {
        match self.turn.take() {
            Some(Ok(())) if exit.is_clean() => Outcome::Finished(std::mem::take(&mut self.message)),
            Some(Err(message)) => {
                Trouble { status: status_in(&message), resets_at: reset_in(&message, clock), message }.outcome(LOGIN)
            }
            None if self.stderr.text().contains("thread/resume") => Outcome::SessionLost,
            _ => Outcome::Failed(exit.explain(self.stderr.text())),
        }
    }
}

impl Codex {
    fn follow(&mut self, line: Line) -> Vec<Event> {
        let is_tool = |item: &Value| {
            ["command_execution", "file_change", "mcp_tool_call"].iter().any(|kind| item["type"] == *kind)
        };
        match line {
            Line::Thread { thread_id } => vec![Event::Session(thread_id)],
            Line::Started { item } if is_tool(&item) => {
                let name = item["tool"].as_str().or(item["type"].as_str()).unwrap_or_default();
                vec![Event::tool(name, item.pointer("/changes/0").unwrap_or(&item))]
            }
            Line::Completed { item } if is_tool(&item) => vec![Event::ToolFinished],
            Line::Completed { item } if item["type"] == "agent_message" => {
                self.message = item["text"].as_str().unwrap_or_default().into();
                vec![Event::Text(self.message.clone())]
            }
            Line::Started { .. } | Line::Completed { .. } => Vec::new(),
            Line::Error(error) => vec![Event::Text(error.message)],
            Line::Failed { error } => {
                self.turn = Some(Err(error.message));
                vec![Event::Concluded]
            }
            Line::Finished { usage } => {
                self.turn = Some(Ok(()));
                let input_tokens = usage.input_tokens.saturating_sub(self.earlier.input_tokens);
                let output_tokens = usage.output_tokens.saturating_sub(self.earlier.output_tokens);
                vec![Event::Concluded, Event::Usage(Usage { input_tokens, output_tokens, cost_usd: None })]
            }
        }
    }
}

/// From "unexpected status 401 …" or "last status: 429 …".
fn status_in(message: &str) -> Option<u16> {
    message.split_once("status")?.1.trim_start_matches([':', ' ']).get(..3)?.parse().ok()
}

/// "… try again at 5:20 PM." is in the user's zone, and cut to the minute. Where a date comes before it, this is too
/// early, and the probe that fails then gives the time again.
fn reset_in(message: &str, clock: Clock) -> Option<i64> {
    let mut words = message.split_once("ry again at ")?.1.trim_end_matches('.').rsplit(' ');
    let (half, (hour, minute)) = (words.next()?, words.next()?.split_once(':')?);
    let hour = i64::from(hour.parse::<u8>().ok()? % 12) + if half == "PM" { 12 } else { 0 };
    let second_of_day = hour * 3600 + (i64::from(minute.parse::<u8>().ok()?) + 1) * 60;
    // A time that has only just passed does not mean tomorrow.
    Some((second_of_day - clock.now - i64::from(clock.utc_offset)).rem_euclid(DAY))
        .filter(|wait| *wait < DAY - 1800)
        .map(|wait| clock.now + wait)
}

/// JSON's strings and arrays are TOML's too. Left to ask for approval, it refuses every call.
fn mcp_setting(McpServer { name, program, arguments, environment }: &McpServer) -> String {
    let variables: Vec<String> =
        environment.iter().map(|(name, value)| format!("{}={}", json!(name), json!(value))).collect();
    let (command, args, env) = (json!(program), json!(arguments), variables.join(","));
    format!(
        r#"mcp_servers.{name}={{command={command},args={args},env={{{env}}},required=true,default_tools_approval_mode="approve"}}"#
    )
}

laneway_sdk::export_harness!(Codex);
