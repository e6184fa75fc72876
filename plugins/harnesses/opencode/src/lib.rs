//! Drives OpenCode through `opencode run`.
//!
//! OpenCode's output has no event for the start or the end of a turn, so the harness infers both.

use laneway_sdk::harness::{
    Access, AgentError, Channel, Clock, Event, Exit, Harness, Launch, McpServer, OutageKind, Outcome, Request,
    StderrTail, Usage, json_lines,
};
use serde::Deserialize;
use serde_json::{Value, json};

/// The log is printed because retries show only there. A fixed title saves a call to the model. The last flag grants
/// all that no rule denies; older versions reject its newer name, `--auto`.
const HEADLESS_ARGUMENTS: &str =
    "run --format json --print-logs --log-level ERROR --title Laneway --dangerously-skip-permissions";
/// A `doom_loop` is the same tool call made again and again, which a person at a terminal would stop.
const WORKER_PERMISSIONS: &str = r#"{"doom_loop":"deny"}"#;
const READ_ONLY_PERMISSIONS: &str = r#"{"doom_loop":"deny","edit":"deny"}"#;
const CONFIG_FILE: &str = "opencode.json";
const LOGIN_HINT: &str = "log in with `opencode auth login`";
/// OpenCode has no setting that limits retries, and it repeats a request whose stream was cut without pause or end.
const MAX_FAILED_REQUESTS: u32 = 4;

#[derive(Deserialize)]
struct Line {
    #[serde(rename = "type")]
    kind: String,
    #[serde(rename = "sessionID")]
    session_id: String,
    #[serde(default)]
    part: Value,
    #[serde(default)]
    error: Value,
}

#[derive(Default)]
pub struct OpenCode {
    session_reported: bool,
    last_message: String,
    usage: Usage,
    /// The last step ended the turn. The exit status cannot tell, because it is 1 even after a recovered overflow.
    turn_ended: bool,
    error: Option<AgentError>,
    retry_after_seconds: Option<i64>,
    /// The number of requests to the model that have failed in a row.
    failed_requests: u32,
    stderr: StderrTail,
}

impl Harness for OpenCode {
    fn start(&mut self, request: Request) -> Result<Launch, String> {
        // `--dir` is needed because OpenCode trusts `$PWD` over its real working directory.
        let mut launch = Launch::new(HEADLESS_ARGUMENTS)
            .option("--dir", Some(&request.worktree))
            .option("-m", request.model.as_ref())
            .option("--variant", request.effort.as_ref())
            .option("--session", request.session_id());
        let permissions = match request.access {
            Access::ReadOnly => READ_ONLY_PERMISSIONS,
            Access::ReadWrite => WORKER_PERMISSIONS,
        };
        launch.defaults.push(("OPENCODE_PERMISSION".into(), permissions.into()));

        // A file is named even without servers, because OpenCode would otherwise create one among the user's settings.
        launch.files.push((CONFIG_FILE.into(), mcp_config(&request.mcp_servers)));
        let config = ("OPENCODE_CONFIG".to_owned(), format!("{}/{CONFIG_FILE}", request.scratch));
        if request.mcp_servers.is_empty() {
            launch.defaults.push(config);
        } else {
            launch.environment.push(config);
        }
        Ok(launch.prompt(request.prompt))
    }

    fn receive(&mut self, channel: Channel, lines: &str) -> Vec<Event> {
        match channel {
            Channel::Stdout => json_lines(lines).flat_map(|line| self.handle_line(line)).collect(),
            Channel::Stderr => self.handle_stderr(lines),
        }
    }

    fn finish(&mut self, exit: Exit, clock: Clock) -> Outcome {
        if self.turn_ended && matches!(exit, Exit::Code(0 | 1)) {
            return Outcome::Finished(std::mem::take(&mut self.last_message));
        }
        if let Some(mut error) = self.error.take() {
            error.resets_at = self.retry_after_seconds.map(|wait| clock.now.saturating_add(wait));
            return error.into_outcome(LOGIN_HINT);
        }
        let stderr = self.stderr.text();
        if stderr.contains("Session not found") {
            Outcome::SessionLost
        } else if matches!(exit, Exit::Code(0)) {
            Outcome::Failed(format!("stopped in the middle of its turn: {stderr}"))
        } else {
            Outcome::Failed(exit.explain(stderr))
        }
    }
}

impl OpenCode {
    fn handle_line(&mut self, Line { kind, session_id, part, error }: Line) -> Vec<Event> {
        let mut events = Vec::new();
        if !self.session_reported {
            self.session_reported = true;
            events.push(Event::Session(session_id));
        }
        match kind.as_str() {
            "text" if part["synthetic"] != true => {
                self.last_message = part["text"].as_str().unwrap_or_default().into();
                events.push(Event::Text(self.last_message.clone()));
            }
            // OpenCode reports a tool call only once the call is over.
            "tool_use" => {
                let name = part["tool"].as_str().unwrap_or_default();
                events.push(Event::tool_started(name, &part["state"]["input"]));
                events.push(Event::ToolFinished);
            }
            "step_finish" => events.extend(self.handle_step_finish(&part)),
            "error" => events.push(self.handle_error(&error)),
            _ => {}
        }
        events
    }

    fn handle_step_finish(&mut self, part: &Value) -> Vec<Event> {
        let tokens = |pointer: &str| part["tokens"].pointer(pointer).and_then(Value::as_u64).unwrap_or(0);
        let inputs = [tokens("/input"), tokens("/cache/read"), tokens("/cache/write")];
        let output = tokens("/output").saturating_add(tokens("/reasoning"));
        let mut events = vec![self.usage.add(&inputs, output, part["cost"].as_f64())];

        self.turn_ended = part["reason"] == "stop";
        if part["reason"] == "unknown" {
            let error = AgentError::new(None, "the model's stream ended early, again and again");
            events.extend(self.record_failed_request(error));
        } else {
            self.failed_requests = 0;
            self.error = None;
        }
        events
    }

    fn handle_error(&mut self, error: &Value) -> Event {
        let data = &error["data"];
        let name = error["name"].as_str().unwrap_or_default();
        let message = format!("{name}: {}", data["message"].as_str().unwrap_or_default());
        let status = data["statusCode"].as_u64().and_then(|status| u16::try_from(status).ok());
        let retry_after = data["responseHeaders"]["retry-after"].as_str();

        self.retry_after_seconds = retry_after.and_then(|seconds| seconds.parse().ok());
        self.turn_ended = false;
        self.error = Some(AgentError::new(status, message.clone()));
        Event::Text(message)
    }

    fn handle_stderr(&mut self, lines: &str) -> Vec<Event> {
        let mut events = self.stderr.push_and_log(lines);
        for line in lines.lines() {
            // Requests with `small=true` go to the auxiliary model, so their failures do not affect the turn.
            if line.contains(r#"message="stream error""#) && !line.contains("small=true") {
                let cause = line.split_once("error.error=").map_or(line, |(_, cause)| cause.trim_matches('"'));
                events.extend(self.record_failed_request(AgentError::new(None, cause)));
            }
        }
        events
    }

    /// Returns [`Event::Abandoned`] if OpenCode should not go on retrying.
    fn record_failed_request(&mut self, error: AgentError) -> Option<Event> {
        self.failed_requests += 1;
        // If the provider says to come back in an hour, OpenCode waits for that hour in silence.
        let would_wait = matches!(error.outage_kind(), Some(OutageKind::Quota | OutageKind::RateLimit));

        // An earlier error with an HTTP status is kept, because the status classifies it more reliably.
        let has_status = self.error.as_ref().is_some_and(|earlier| earlier.status.is_some());
        if !has_status {
            self.error = Some(error);
        }

        if would_wait || self.failed_requests >= MAX_FAILED_REQUESTS {
            return Some(Event::Abandoned);
        }
        None
    }
}

/// Returns the text of an `opencode.json` that lists the MCP servers.
fn mcp_config(servers: &[McpServer]) -> String {
    let mut entries = serde_json::Map::new();
    for server in servers {
        let mut command = vec![server.program.clone()];
        command.extend_from_slice(&server.arguments);
        let entry = json!({"type": "local", "command": command, "environment": server.environment_json()});
        entries.insert(server.name.clone(), entry);
    }
    json!({"mcp": entries}).to_string()
}

laneway_sdk::export_harness!(OpenCode);
