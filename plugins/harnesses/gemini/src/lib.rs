//! Drives Gemini CLI in headless mode.

use laneway_sdk::harness::{
    Access, AgentError, Channel, Clock, Event, Exit, Harness, Launch, MessageTail, OutageKind, Outcome, Request,
    StderrTail, Usage, json_lines,
};
use serde::Deserialize;
use serde_json::{Value, json};

const HEADLESS_ARGUMENTS: &str = "--output-format stream-json --approval-mode yolo";
const LOGIN_HINT: &str = "log in by running `gemini`, or set GEMINI_API_KEY";
const POLICY_FILE: &str = "policy.toml";
/// These tools are always denied, because nobody is there to approve a plan.
const PLAN_TOOLS: [&str; 2] = ["enter_plan_mode", "exit_plan_mode"];
const EDIT_TOOLS: [&str; 2] = ["write_file", "replace"];
/// Gemini CLI would make ten attempts, and only a settings file in the user's home can change that.
const MAX_API_ATTEMPTS: u32 = 3;
const EXIT_NOT_LOGGED_IN: i32 = 41;
const EXIT_BAD_INPUT: i32 = 42;
/// After an API error, Gemini CLI exits with the HTTP status modulo 256. These statuses are recognised.
const HTTP_STATUSES: [u16; 8] = [400, 401, 403, 429, 500, 502, 503, 504];

#[derive(Deserialize)]
#[serde(tag = "type", rename_all = "snake_case")]
enum Line {
    Init { session_id: String },
    Message { role: String, content: String },
    ToolUse { tool_name: String, parameters: Value },
    ToolResult,
    Result { status: String, error: Option<Value>, stats: Option<Stats> },
}

#[derive(Deserialize)]
struct Stats {
    input_tokens: u64,
    output_tokens: u64,
}

#[derive(Default)]
pub struct Gemini {
    /// The agent's text since its last tool call. At the end of the turn, this is the final message.
    message: MessageTail,
    result: Option<Result<(), String>>,
    /// The error that Gemini CLI was still retrying when the harness gave up on it.
    retry_error: Option<AgentError>,
    stderr: StderrTail,
}

impl Harness for Gemini {
    fn start(&mut self, request: Request) -> Result<Launch, String> {
        let mut policy = deny_rule(&PLAN_TOOLS);
        if request.access == Access::ReadOnly {
            policy.push_str(&deny_rule(&EDIT_TOOLS));
        }

        let mut launch = Launch::new(HEADLESS_ARGUMENTS)
            .option("-m", request.model.as_ref())
            .option("--resume", request.session_id())
            .options("--include-directories", &request.readable)
            // `--policy` would take the place of the user's own rules.
            .option("--admin-policy", Some(format!("{}/{POLICY_FILE}", request.scratch)))
            // Gemini CLI loads a repository's instructions, skills and settings only if it is trusted.
            .variable("GEMINI_CLI_TRUST_WORKSPACE", "true")
            .variable("GEMINI_SANDBOX", "false")
            .prompt(request.prompt.clone());
        launch.files.push((POLICY_FILE.into(), policy));
        if request.effort.is_some() {
            launch.events.push(Event::Text("Gemini CLI has no option for effort, so its own settings apply.".into()));
        }
        Ok(launch)
    }

    fn receive(&mut self, channel: Channel, lines: &str) -> Vec<Event> {
        match channel {
            Channel::Stdout => json_lines(lines).flat_map(|line| self.handle_line(line)).collect(),
            Channel::Stderr => self.handle_stderr(lines),
        }
    }

    fn finish(&mut self, exit: Exit, _: Clock) -> Outcome {
        if let Some(error) = self.retry_error.take() {
            return error.into_outcome(LOGIN_HINT);
        }
        let stderr = self.stderr.text();
        match (self.result.take(), exit) {
            (Some(Ok(())), _) if exit.is_clean() => Outcome::Finished(self.message.text().into()),
            (Some(Err(message)), Exit::Code(code)) => {
                let status = HTTP_STATUSES.into_iter().find(|status| i32::from(status % 256) == code);
                AgentError::new(status, message).into_outcome(LOGIN_HINT)
            }
            (None, Exit::Code(EXIT_NOT_LOGGED_IN)) => {
                AgentError::new(None, stderr).into_outage(OutageKind::Login, LOGIN_HINT)
            }
            (None, Exit::Code(EXIT_BAD_INPUT)) if stderr.contains("resuming session") => Outcome::SessionLost,
            _ => Outcome::Failed(exit.explain(stderr)),
        }
    }
}

impl Gemini {
    fn handle_line(&mut self, line: Line) -> Vec<Event> {
        let mut events = Vec::new();
        match line {
            Line::Init { session_id } => events.push(Event::Session(session_id)),
            Line::Message { role, content } if role == "assistant" => self.message.push(&content),
            Line::Message { .. } => {}
            Line::ToolUse { tool_name, parameters } => {
                let message = std::mem::take(&mut self.message);
                events.extend(message.text_event());
                events.push(Event::tool_started(&tool_name, &parameters));
            }
            Line::ToolResult => events.push(Event::ToolFinished),
            Line::Result { status, error, stats } => {
                if status == "success" {
                    self.result = Some(Ok(()));
                } else {
                    let message = error.as_ref().and_then(|error| error["message"].as_str());
                    self.result = Some(Err(message.unwrap_or(&status).to_owned()));
                }
                events.extend(self.message.text_event());
                events.push(Event::Concluded);
                if let Some(stats) = stats {
                    events.push(Usage::default().add(&[stats.input_tokens], stats.output_tokens, None));
                }
            }
        }
        events
    }

    /// Logs the lines, and gives up after too many retries, which Gemini CLI reports only on stderr.
    fn handle_stderr(&mut self, lines: &str) -> Vec<Event> {
        let mut events = self.stderr.push_and_log(lines);
        if let Some(error) = lines.lines().find_map(error_of_last_attempt) {
            self.retry_error = Some(error);
            events.push(Event::Abandoned);
        }
        events
    }
}

/// Returns a policy rule in TOML. JSON's strings and arrays are valid TOML, so `json!` does the quoting.
fn deny_rule(tools: &[&str]) -> String {
    format!("[[rule]]\ntoolName = {}\npriority = 900\ndecision = \"deny\"\n", json!(tools))
}

/// Reads "Attempt 3 failed with status 503. …" or "Attempt 3 failed: …". Returns `None` while attempts remain.
fn error_of_last_attempt(line: &str) -> Option<AgentError> {
    let (attempt, cause) = line.strip_prefix("Attempt ")?.split_once(" failed")?;
    let attempt: u32 = attempt.parse().ok()?;
    if attempt < MAX_API_ATTEMPTS {
        return None;
    }
    let status = cause.strip_prefix(" with status ").and_then(|rest| rest.get(..3)?.parse().ok());
    Some(AgentError::new(status, line))
}

laneway_sdk::export_harness!(Gemini);
