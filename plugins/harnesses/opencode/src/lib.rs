//! OpenCode, through `opencode run`, confined by its permissions. Its stream has no first or last event.

use laneway_sdk::harness::*;
use serde::Deserialize;
use serde_json::{Value, json};

/// Its retries show only in its log. A title spares a call to the model.
const HEADLESS: &str = "run --format json --print-logs --log-level ERROR --title Laneway";
const CONFIG: &str = "opencode.json";
const LOGIN: &str = "log in with `opencode auth login`";
/// It has no setting that bounds its retries, and asks again for a cut stream with no pause and no end.
const MAX_FAILED_REQUESTS: u32 = 4;

#[derive(Deserialize)]
struct Line {
    r#type: String,
    #[serde(rename = "sessionID")]
    session: String,
    #[serde(default)]
    part: Value,
    #[serde(default)]
    error: Value,
}

#[derive(Default)]
pub struct OpenCode {
    session: Option<String>,
    message: String,
    usage: Usage,
    /// The last step ended the turn. After an overflow that it recovered from, it still exits 1.
    stopped: bool,
    trouble: Option<Trouble>,
    retry_after: Option<i64>,
    failed_requests: u32,
    stderr: Tail<2000>,
}

impl Harness for OpenCode {
    fn start(&mut self, request: Request) -> Result<Launch, String> {
        let (edit, commands) = match request.access {
            Access::ReadOnly => ("deny", Commands(Vec::new())),
            Access::ReadWrite => ("allow", Commands::for_worker(&request)),
        };
        // The last rule that matches wins, so order matters. Anything left on "ask" would end the run.
        let allowed = commands.0.iter().flat_map(|command| [command.clone(), format!("{command} *")]);
        let bash: String = allowed.map(|pattern| format!(r#",{}:"allow""#, json!(pattern))).collect();
        let outside: String =
            request.readable.iter().map(|folder| format!(r#",{}:"allow""#, json!(format!("{folder}/*")))).collect();
        let permission = format!(
            r#"{{"edit":"{edit}","bash":{{"*":"deny"{bash}}},"read":{{"*":"allow","*.env":"deny","*.env.*":"deny","*.env.example":"allow"}},
            "external_directory":{{"*":"deny"{outside}}},"webfetch":"deny","doom_loop":"deny"}}"#
        );
        // It trusts `$PWD` over its real working directory.
        let launch = (Launch::new(HEADLESS).option("--dir", Some(&request.worktree)))
            .option("-m", request.model.as_ref())
            .option("--variant", request.effort.as_ref())
            .option("--session", request.session_id());
        let (mut environment, mut files) = (vec![("OPENCODE_PERMISSION".into(), permission)], Vec::new());
        if !request.mcp_servers.is_empty() {
            let local = |server: &McpServer| {
                let command: Vec<&String> = [&server.program].into_iter().chain(&server.arguments).collect();
                (server.name.clone(), json!({"type": "local", "command": command, "environment": server.variables()}))
            };
            files.push((
                CONFIG.into(),
                json!({"mcp": request.mcp_servers.iter().map(local).collect::<Value>()}).to_string(),
            ));
            environment.push(("OPENCODE_CONFIG".into(), format!("{}/{CONFIG}", request.scratch)));
        }
        let prompt = if commands.0.is_empty() { request.prompt } else { commands.add_to(&request.prompt) };
        Ok(Launch { environment, files, ..launch.prompt(prompt) })
    }

    fn receive(&mut self, channel: Channel, lines: &str) -> Vec<Event> {
        if channel == Channel::Stdout {
            return json_lines(lines).flat_map(|line| self.follow(line)).collect();
        }
        let mut events = self.stderr.log(lines);
        for line in
            lines.lines().filter(|line| line.contains(r#"message="stream error""#) && !line.contains("small=true"))
        {
            let cause = line.split_once("error.error=").map_or(line, |(_, cause)| cause.trim_matches('"'));
            events.extend(self.request_failed(Trouble::new(None, cause)));
        }
        events
    }

    fn finish(&mut self, exit: Exit, clock: Clock) -> Outcome {
        match (self.trouble.take(), exit) {
            (_, Exit::Code(0 | 1)) if self.stopped => Outcome::Finished(std::mem::take(&mut self.message)),
            (Some(trouble), _) => {
                Trouble { resets_at: self.retry_after.map(|wait| clock.now.saturating_add(wait)), ..trouble }
                    .outcome(LOGIN)
            }
            (None, _) if self.stderr.text().contains("Session not found") => Outcome::SessionLost,
            (None, Exit::Code(0)) => {
                Outcome::Failed(format!("stopped in the middle of its turn: {}", self.stderr.text()))
            }
            (None, _) => Outcome::Failed(exit.explain(self.stderr.text())),
        }
    }
}

impl OpenCode {
    fn follow(&mut self, Line { r#type, session, part, error }: Line) -> Vec<Event> {
        let mut events =
            Vec::from_iter(self.session.is_none().then(|| Event::Session(self.session.insert(session).clone())));
        match r#type.as_str() {
            "text" if part["synthetic"] != true => {
                self.message = part["text"].as_str().unwrap_or_default().into();
                events.push(Event::Text(self.message.clone()));
            }
            // A tool call is reported only once it is over.
            "tool_use" => events.extend([
                Event::tool(part["tool"].as_str().unwrap_or_default(), &part["state"]["input"]),
                Event::ToolFinished,
            ]),
            "step_finish" => {
                let count = |path: &str| part["tokens"].pointer(path).and_then(Value::as_u64).unwrap_or(0);
                let output = count("/output").saturating_add(count("/reasoning"));
                events.push(self.usage.add(
                    &["/input", "/cache/read", "/cache/write"].map(count),
                    output,
                    part["cost"].as_f64(),
                ));
                self.stopped = part["reason"] == "stop";
                if part["reason"] == "unknown" {
                    events.extend(
                        self.request_failed(Trouble::new(None, "the model's stream ended early, again and again")),
                    );
                } else {
                    (self.failed_requests, self.trouble) = (0, None);
                }
            }
            "error" => {
                let [name, message] =
                    [&error["name"], &error["data"]["message"]].map(|text| text.as_str().unwrap_or_default());
                let status = error["data"]["statusCode"].as_u64().and_then(|status| status.try_into().ok());
                self.retry_after =
                    error["data"]["responseHeaders"]["retry-after"].as_str().and_then(|seconds| seconds.parse().ok());
                (self.stopped, self.trouble) = (false, Some(Trouble::new(status, format!("{name}: {message}"))));
                events.push(Event::Text(format!("{name}: {message}")));
            }
            _ => {}
        }
        events
    }

    /// Told to come back in an hour, it would wait that hour in silence.
    fn request_failed(&mut self, trouble: Trouble) -> Option<Event> {
        self.failed_requests += 1;
        let gives_up = self.failed_requests >= MAX_FAILED_REQUESTS
            || matches!(trouble.kind(), Some(OutageKind::Quota | OutageKind::RateLimit));
        self.trouble = self.trouble.take().filter(|known| known.status.is_some()).or(Some(trouble));
        gives_up.then_some(Event::Abandoned)
    }
}

laneway_sdk::export_harness!(OpenCode);
