//! pi, in its RPC mode, which can be steered. It exits 0 on every API error, so only its last message tells.

use laneway_sdk::harness::*;
use serde::Deserialize;
use serde_json::{Value, json};

/// `--no-approve` ignores the repository's own pi settings and extensions.
const HEADLESS: &str = "--mode rpc --no-approve";
const EXTENSION: &str = "mcp.mjs";
const LOGIN: &str = "log in with `/login` in pi, or set your provider's API key";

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
    steers_unheard: usize,
    usage: Usage,
    last: Option<Result<String, String>>,
    settled: bool,
    stderr: Tail<2000>,
}

impl Harness for Pi {
    fn start(&mut self, request: Request) -> Result<Launch, String> {
        let servers = request.mcp_servers.iter().map(|server| format!(",mcp__{}__*", server.name));
        let readers = format!("read,grep,find,ls{}", servers.collect::<String>());
        let files = Vec::from_iter(mcp_extension(&request.mcp_servers).map(|script| (EXTENSION.into(), script)));
        let launch = (Launch::new(HEADLESS).option("--model", request.model.as_ref()))
            .option("--thinking", request.effort.as_ref())
            .option("--session", request.session_id())
            .option("--tools", (request.access == Access::ReadOnly).then_some(readers))
            .option("-e", files.first().map(|_| format!("{}/{EXTENSION}", request.scratch)));
        let commands = [json!({"type": "get_state"}), json!({"type": "prompt", "message": request.prompt})];
        Ok(Launch { files, events: commands.map(|command| Event::Send(format!("{command}\n"))).into(), ..launch })
    }

    fn receive(&mut self, channel: Channel, lines: &str) -> Vec<Event> {
        match channel {
            Channel::Stdout => json_lines(lines).flat_map(|line| self.follow(line)).collect(),
            Channel::Stderr => self.stderr.log(lines),
        }
    }

    fn steer(&mut self, message: &str) -> Option<String> {
        (!self.settled).then(|| {
            self.steers_unheard += 1;
            format!("{}\n", json!({"type": "steer", "message": message}))
        })
    }

    fn finish(&mut self, exit: Exit, _: Clock) -> Outcome {
        let stderr = self.stderr.text();
        match self.last.take().filter(|_| self.settled) {
            Some(Ok(message)) if exit.is_clean() => Outcome::Finished(message),
            Some(Err(error)) => trouble(error).outcome(LOGIN),
            None if stderr.contains("No session found") => Outcome::SessionLost,
            None if stderr.contains("No API key") => Trouble::new(None, stderr).outage(OutageKind::Login, LOGIN),
            _ => Outcome::Failed(exit.explain(stderr)),
        }
    }
}

impl Pi {
    fn follow(&mut self, line: Line) -> Vec<Event> {
        match line {
            Line::Response { command, error: Some(error), .. } if command == "prompt" => {
                self.last = Some(Err(error));
                self.follow(Line::AgentSettled)
            }
            Line::Response { data, .. } => {
                Vec::from_iter(data.and_then(|data| Some(Event::Session(data["sessionId"].as_str()?.into()))))
            }
            Line::MessageEnd { message } if message.role == "assistant" => self.take_in(message),
            Line::MessageEnd { message } if message.role == "user" => {
                let is_steer = std::mem::replace(&mut self.prompt_echoed, true) && self.steers_unheard > 0;
                self.steers_unheard -= usize::from(is_steer);
                Vec::from_iter(is_steer.then_some(Event::Steered))
            }
            Line::MessageEnd { .. } => Vec::new(),
            Line::ToolExecutionStart { tool_name, args } => vec![Event::tool(&tool_name, &args)],
            Line::ToolExecutionEnd => vec![Event::ToolFinished],
            Line::AgentSettled => {
                self.settled = true;
                vec![Event::Concluded, Event::CloseInput]
            }
        }
    }

    /// Other events repeat a message's usage, so only this one counts it.
    fn take_in(&mut self, Message { content, usage, stop_reason, error_message, .. }: Message) -> Vec<Event> {
        let text: String =
            content.as_array().into_iter().flatten().filter_map(|block| block["text"].as_str()).collect();
        let last = self.last.insert(match stop_reason.as_deref() {
            Some(reason @ ("error" | "aborted" | "length")) => {
                Err(error_message.unwrap_or(format!("it stopped with `{reason}`")))
            }
            _ => Ok(text),
        });
        let (Ok(said) | Err(said)) = last.clone();
        let count = |name: &str| usage[name].as_u64().unwrap_or(0);
        let used = self.usage.add(
            &["input", "cacheRead", "cacheWrite"].map(count),
            count("output"),
            usage["cost"]["total"].as_f64(),
        );
        (!said.is_empty()).then_some(Event::Text(said)).into_iter().chain([used]).collect()
    }
}

/// An API error reads `STATUS: <the provider's JSON>`.
fn trouble(message: String) -> Trouble {
    let body: Option<Value> = message.find('{').and_then(|at| serde_json::from_str(&message[at..]).ok());
    let resets_at = body.and_then(|body| body["resets_at"].as_i64());
    Trouble { status: message.get(..3).and_then(|digits| digits.parse().ok()), message, resets_at }
}

/// It has no option for servers. Only with direct exposure is the model told of their tools.
fn mcp_extension(servers: &[McpServer]) -> Option<String> {
    let register = |server: &McpServer| {
        format!("pi.registerMcpServer({}, {{...{}, exposure: \"direct\"}});", json!(server.name), server.to_json())
    };
    (!servers.is_empty())
        .then(|| format!("export default (pi) => {{ {} }};", servers.iter().map(register).collect::<String>()))
}

laneway_sdk::export_harness!(Pi);
