//! Gemini CLI, confined by a policy file.

use laneway_sdk::harness::*;
use serde::Deserialize;
use serde_json::{Value, json};

const HEADLESS: &str = "--output-format stream-json --skip-trust";
const LOGIN: &str = "log in by running `gemini`, or set GEMINI_API_KEY";
const POLICY: &str = "policy.toml";
/// Leaving plan mode is approved unasked when headless, and lifts every restriction.
const PLAN_TOOLS: [&str; 2] = ["enter_plan_mode", "exit_plan_mode"];
const WRITING_TOOLS: [&str; 3] = ["write_file", "replace", "run_shell_command"];
/// It would make ten, and only a settings file in the user's home could say otherwise.
const MAX_API_ATTEMPTS: u32 = 3;
const NOT_LOGGED_IN: i32 = 41;
const BAD_INPUT: i32 = 42;
/// It exits with the HTTP status modulo 256.
const STATUSES: [u16; 8] = [400, 401, 403, 429, 500, 502, 503, 504];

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
    /// Text comes only in pieces. What follows the last tool call is the final message.
    message: Tail<{ 256 << 10 }>,
    result: Option<Result<(), String>>,
    /// Why it was abandoned.
    stuck: Option<Trouble>,
    stderr: Tail<2000>,
}

impl Harness for Gemini {
    fn start(&mut self, request: Request) -> Result<Launch, String> {
        // JSON's strings and arrays are TOML's too.
        let rule =
            |tools: &[&str], rest: &str| format!("[[rule]]\ntoolName = {}\npriority = 900\n{rest}\n", json!(tools));
        let deny = |tools: &[&str]| rule(tools, "decision = \"deny\"");
        let (mode, rules, prompt) = match request.access {
            Access::ReadOnly => ("default", deny(&WRITING_TOOLS), request.prompt.clone()),
            Access::ReadWrite => {
                let commands = Commands::for_worker(&request);
                let allow = format!(
                    "[[rule]]\ntoolName = \"run_shell_command\"\npriority = 900\ndecision = \"allow\"\ncommandPrefix = {}\n",
                    json!(commands.0)
                );
                ("auto_edit", allow, commands.add_to(&request.prompt))
            }
        };
        let launch = (Launch::new(HEADLESS).option("-m", request.model.as_ref()))
            .option("--resume", request.session_id())
            .options("--include-directories", &request.readable)
            .option("--approval-mode", Some(mode))
            .option("--policy", Some(format!("{}/{POLICY}", request.scratch)));
        let mut launch = Launch { files: vec![(POLICY.into(), deny(&PLAN_TOOLS) + &rules)], ..launch.prompt(prompt) };
        launch.events.extend(
            request
                .effort
                .map(|_| Event::Text("Gemini CLI has no option for effort, so its own settings apply.".into())),
        );
        Ok(launch)
    }

    fn receive(&mut self, channel: Channel, lines: &str) -> Vec<Event> {
        if channel == Channel::Stdout {
            return json_lines(lines).flat_map(|line| self.follow(line)).collect();
        }
        let mut events = self.stderr.log(lines);
        if let Some(trouble) = lines.lines().find_map(last_allowed_attempt) {
            self.stuck = Some(trouble);
            events.push(Event::Abandoned);
        }
        events
    }

    fn finish(&mut self, exit: Exit, _: Clock) -> Outcome {
        let stderr = self.stderr.text();
        match (self.stuck.take(), self.result.take(), exit) {
            (Some(trouble), ..) => trouble.outcome(LOGIN),
            (_, Some(Ok(())), _) if exit.is_clean() => Outcome::Finished(self.message.text().into()),
            (_, Some(Err(message)), Exit::Code(code)) => {
                Trouble::new(STATUSES.into_iter().find(|status| i32::from(status % 256) == code), message)
                    .outcome(LOGIN)
            }
            (_, None, Exit::Code(NOT_LOGGED_IN)) => Trouble::new(None, stderr).outage(OutageKind::Login, LOGIN),
            (_, None, Exit::Code(BAD_INPUT)) if stderr.contains("resuming session") => Outcome::SessionLost,
            _ => Outcome::Failed(exit.explain(stderr)),
        }
    }
}

impl Gemini {
    fn follow(&mut self, line: Line) -> Vec<Event> {
        let said =
            |message: &Tail<_>| (!message.text().is_empty()).then(|| Event::Text(message.text().into())).into_iter();
        match line {
            Line::Init { session_id } => vec![Event::Session(session_id)],
            Line::Message { role, content } => {
                self.message.push(if role == "assistant" { &content } else { "" });
                Vec::new()
            }
            Line::ToolUse { tool_name, parameters } => {
                said(&std::mem::take(&mut self.message)).chain([Event::tool(&tool_name, &parameters)]).collect()
            }
            Line::ToolResult => vec![Event::ToolFinished],
            Line::Result { status, error, stats } => {
                let cause = || error.as_ref().and_then(|error| error["message"].as_str()).unwrap_or(&status).into();
                self.result = Some(if status == "success" { Ok(()) } else { Err(cause()) });
                let used = stats.map(|stats| Usage::default().add(&[stats.input_tokens], stats.output_tokens, None));
                said(&self.message).chain([Event::Concluded]).chain(used).collect()
            }
        }
    }
}

/// Retries show only on stderr, as "Attempt 3 failed with status 503. …" or "Attempt 3 failed: …".
fn last_allowed_attempt(line: &str) -> Option<Trouble> {
    let (number, cause) = line.strip_prefix("Attempt ")?.split_once(" failed")?;
    let status = cause.strip_prefix(" with status ").and_then(|rest| rest.get(..3)?.parse().ok());
    (number.parse::<u32>().ok()? >= MAX_API_ATTEMPTS).then(|| Trouble::new(status, line))
}

laneway_sdk::export_harness!(Gemini);
