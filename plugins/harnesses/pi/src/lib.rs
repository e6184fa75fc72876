//! Drives pi in its RPC mode, which allows steering.
//!
//! pi exits with status 0 after every API error, so the outcome comes from its last message.

use laneway_sdk::harness::{
    Access, AgentError, Channel, Clock, Event, Exit, Harness, Launch, McpServer, OutageKind, Outcome, Request,
    StderrTail, Usage, json_lines,
};
use serde::Deserialize;
use serde_json::{Value, json};

const HEADLESS_ARGUMENTS: &str = "--mode rpc";
/// `--approve` loads the repository's skills, settings and extensions.
const WORKER_ARGUMENTS: &str = "--approve";
/// Of those only the skills are loaded, since an extension in the work under review could dictate the verdict.
const READ_ONLY_ARGUMENTS: &str = "--no-approve --skill .pi/skills --skill .agents/skills --exclude-tools edit,write";
const EXTENSION_FILE: &str = "mcp.mjs";
const LOGIN_HINT: &str = "log in with `/login` in pi, or set your provider's API key";

#[derive(Deserialize)]
#[serde(tag = "type", rename_all = "snake_case", rename_all_fields = "camelCase")]
enum Line {
    Response { command: String, error: Option<String>, data: Option<Value> },
    MessageEnd { message: Message },
    ToolExecutionStart { tool_name: String, args: Value },
    ToolExecutionEnd,
    AgentSettled,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Message {
    role: String,
    content: Value,
    #[serde(default)]
    usage: Value,
    stop_reason: Option<String>,
    error_message: Option<String>,
}

#[derive(Default)]
pub struct Pi {
    prompt_echoed: bool,
    /// The number of steering messages that were sent and that pi has not echoed yet.
    pending_steers: usize,
    usage: Usage,
    /// The text of the agent's last message, or the error that ended it.
    last_message: Option<Result<String, String>>,
    turn_ended: bool,
    stderr: StderrTail,
}

impl Harness for Pi {
    fn start(&mut self, request: Request) -> Result<Launch, String> {
        let role_arguments = match request.access {
            Access::ReadOnly => READ_ONLY_ARGUMENTS,
            Access::ReadWrite => WORKER_ARGUMENTS,
        };
        let mut launch = Launch::new(&format!("{HEADLESS_ARGUMENTS} {role_arguments}"))
            .option("--model", request.model.as_ref())
            .option("--thinking", request.effort.as_ref())
            .option("--session", request.session_id());
        if !request.mcp_servers.is_empty() {
            launch = launch.option("-e", Some(format!("{}/{EXTENSION_FILE}", request.scratch)));
            launch.files.push((EXTENSION_FILE.into(), mcp_extension(&request.mcp_servers)));
        }
        // The response to `get_state` gives the session's id.
        launch.events.push(Event::Send(input_line(json!({"type": "get_state"}))));
        launch.events.push(Event::Send(input_line(json!({"type": "prompt", "message": request.prompt}))));
        Ok(launch)
    }

    fn receive(&mut self, channel: Channel, lines: &str) -> Vec<Event> {
        match channel {
            Channel::Stdout => json_lines(lines).flat_map(|line| self.handle_line(line)).collect(),
            Channel::Stderr => self.stderr.push_and_log(lines),
        }
    }

    fn steer(&mut self, message: &str) -> Option<String> {
        if self.turn_ended {
            return None;
        }
        self.pending_steers += 1;
        Some(input_line(json!({"type": "steer", "message": message})))
    }

    fn finish(&mut self, exit: Exit, _: Clock) -> Outcome {
        let final_message = if self.turn_ended { self.last_message.take() } else { None };
        let stderr = self.stderr.text();
        match final_message {
            Some(Ok(message)) if exit.is_clean() => Outcome::Finished(message),
            Some(Err(message)) => parse_error(message).into_outcome(LOGIN_HINT),
            None if stderr.contains("No session found") => Outcome::SessionLost,
            None if stderr.contains("No API key") => {
                AgentError::new(None, stderr).into_outage(OutageKind::Login, LOGIN_HINT)
            }
            _ => Outcome::Failed(exit.explain(stderr)),
        }
    }
}

impl Pi {
    fn handle_line(&mut self, line: Line) -> Vec<Event> {
        match line {
            Line::Response { command, error: Some(error), .. } if command == "prompt" => {
                self.last_message = Some(Err(error));
                self.end_turn()
            }
            Line::Response { data, .. } => {
                let data = data.unwrap_or_default();
                let Some(id) = data["sessionId"].as_str() else { return Vec::new() };
                vec![Event::Session(id.to_owned())]
            }
            Line::MessageEnd { message } if message.role == "assistant" => self.handle_assistant_message(message),
            Line::MessageEnd { message } if message.role == "user" => self.handle_echo(),
            Line::MessageEnd { .. } => Vec::new(),
            Line::ToolExecutionStart { tool_name, args } => vec![Event::tool_started(&tool_name, &args)],
            Line::ToolExecutionEnd => vec![Event::ToolFinished],
            Line::AgentSettled => self.end_turn(),
        }
    }

    fn handle_assistant_message(&mut self, message: Message) -> Vec<Event> {
        let result = match message.stop_reason.as_deref() {
            Some(reason @ ("error" | "aborted" | "length")) => {
                Err(message.error_message.unwrap_or_else(|| format!("it stopped with `{reason}`")))
            }
            _ => Ok(text_of(&message.content)),
        };
        let mut events = Vec::new();
        let (Ok(text) | Err(text)) = &result;
        if !text.is_empty() {
            events.push(Event::Text(text.clone()));
        }
        self.last_message = Some(result);

        // Usage is counted only here, because pi's other events repeat it.
        let usage = &message.usage;
        let tokens = |name: &str| usage[name].as_u64().unwrap_or(0);
        let inputs = [tokens("input"), tokens("cacheRead"), tokens("cacheWrite")];
        events.push(self.usage.add(&inputs, tokens("output"), usage["cost"]["total"].as_f64()));
        events
    }

    /// pi echoes each user message as it reads it: first the prompt, and then the steering messages.
    fn handle_echo(&mut self) -> Vec<Event> {
        let is_steer = self.prompt_echoed && self.pending_steers > 0;
        self.prompt_echoed = true;
        if !is_steer {
            return Vec::new();
        }
        self.pending_steers -= 1;
        vec![Event::Steered]
    }

    fn end_turn(&mut self) -> Vec<Event> {
        self.turn_ended = true;
        vec![Event::Concluded, Event::CloseInput]
    }
}

fn input_line(command: Value) -> String {
    format!("{command}\n")
}

/// Joins the text blocks of a message's content.
fn text_of(content: &Value) -> String {
    let Some(blocks) = content.as_array() else { return String::new() };
    blocks.iter().filter_map(|block| block["text"].as_str()).collect()
}

/// Reads an API error, which pi writes as `STATUS: <the provider's JSON>`.
fn parse_error(message: String) -> AgentError {
    let status = message.get(..3).and_then(|digits| digits.parse().ok());
    let body: Option<Value> = message.find('{').and_then(|start| serde_json::from_str(&message[start..]).ok());
    let resets_at = body.and_then(|body| body["resets_at"].as_i64());
    AgentError { status, message, resets_at }
}

/// Returns the source of an extension that registers the MCP servers, because pi has no option for them.
fn mcp_extension(servers: &[McpServer]) -> String {
    let mut statements = String::new();
    for server in servers {
        let name = json!(server.name);
        let settings = server.to_json();
        // The model is told of a server's tools only if the exposure is direct.
        statements.push_str(&format!("pi.registerMcpServer({name}, {{...{settings}, exposure: \"direct\"}});"));
    }
    format!("export default (pi) => {{ {statements} }};")
}

laneway_sdk::export_harness!(Pi);
