//! Drives any agent that speaks version 1 of the Agent Client Protocol, through one session and one prompt.

mod calls;
mod permission;

use std::collections::{HashSet, VecDeque};

use calls::Call;
use laneway_sdk::harness::{
    AgentError, Channel, Clock, Event, Exit, Harness, Launch, MessageTail, OutageKind, Outcome, Request, StderrTail,
    Usage, json_lines,
};
use serde_json::{Value, json};

const LOGIN_HINT: &str = "log in with the agent's own program";
const AUTH_REQUIRED: i64 = -32000;
const METHOD_NOT_FOUND: i64 = -32601;

#[derive(Default)]
pub struct Acp {
    request: Option<Request>,
    session_id: String,
    /// The method whose response is awaited. Calls are sent one at a time.
    pending_method: &'static str,
    queued_calls: VecDeque<Call>,
    last_call_id: u64,
    open_tool_calls: HashSet<String>,
    /// The agent's text since its last tool call.
    message: MessageTail,
    cost_usd: Option<f64>,
    outcome: Option<Outcome>,
    stderr: StderrTail,
}

impl Harness for Acp {
    fn start(&mut self, request: Request) -> Result<Launch, String> {
        self.request = Some(request);
        // The protocol has no way to ask Gemini CLI to load the repository's instructions, or to turn its sandbox off.
        let mut launch =
            Launch::new("").variable("GEMINI_CLI_TRUST_WORKSPACE", "true").variable("GEMINI_SANDBOX", "false");
        launch.events.push(self.send_call(calls::initialize()));
        Ok(launch)
    }

    fn receive(&mut self, channel: Channel, lines: &str) -> Vec<Event> {
        // The request is moved out for a moment, so that the handlers can borrow it while they change `self`.
        let Some(request) = self.request.take() else { return Vec::new() };
        let events = match channel {
            Channel::Stdout => json_lines(lines).flat_map(|message| self.handle_message(&request, message)).collect(),
            Channel::Stderr => self.stderr.push_and_log(lines),
        };
        self.request = Some(request);
        events
    }

    /// The agent's response decides the outcome, because agents differ in whether and how they exit.
    fn finish(&mut self, exit: Exit, _: Clock) -> Outcome {
        self.outcome.take().unwrap_or_else(|| Outcome::Failed(exit.explain(self.stderr.text())))
    }
}

impl Acp {
    fn handle_message(&mut self, request: &Request, message: Value) -> Vec<Event> {
        match message["method"].as_str() {
            // Updates before the prompt are not used, because loading a session replays its history.
            Some("session/update") if self.pending_method == "session/prompt" => {
                self.handle_update(request, &message["params"]["update"])
            }
            Some("session/request_permission") => {
                let result = permission::answer(&message["params"]);
                vec![send(json!({"jsonrpc": "2.0", "id": message["id"], "result": result}))]
            }
            Some(_) if message.get("id").is_some() => {
                let error = json!({"code": METHOD_NOT_FOUND, "message": "Method not found"});
                vec![send(json!({"jsonrpc": "2.0", "id": message["id"], "error": error}))]
            }
            None if message["id"].is_number() => self.handle_response(request, &message),
            _ => Vec::new(),
        }
    }

    fn handle_response(&mut self, request: &Request, response: &Value) -> Vec<Event> {
        if self.outcome.is_some() {
            return Vec::new();
        }
        if let Some(error) = response.get("error") {
            let outcome = self.classify_error(error);
            return self.conclude(outcome);
        }
        let Some(result) = response.get("result") else { return Vec::new() };
        match self.pending_method {
            "initialize" => self.open_session(request, result),
            "session/new" | "session/load" => self.start_turn(request, result),
            "session/prompt" => self.end_turn(result),
            _ => self.send_queued_call(),
        }
    }

    /// Creates or loads the session, given the result of `initialize`.
    fn open_session(&mut self, request: &Request, result: &Value) -> Vec<Event> {
        if result["protocolVersion"] != 1 {
            let cause = format!("speaks version {} of the protocol, not 1", result["protocolVersion"]);
            return self.conclude(Outcome::Failed(cause));
        }
        if let Some(id) = request.session_id() {
            if result["agentCapabilities"]["loadSession"] != true {
                return self.conclude(Outcome::SessionLost);
            }
            self.session_id = id.to_owned();
        }
        vec![self.send_call(calls::open_session(request))]
    }

    /// Queues the calls that configure the session and send the prompt, and sends the first of them.
    fn start_turn(&mut self, request: &Request, session: &Value) -> Vec<Event> {
        if let Some(id) = session["sessionId"].as_str() {
            self.session_id = id.to_owned();
        }
        match calls::turn(request, &self.session_id, session) {
            Ok(turn) => self.queued_calls.extend(turn),
            Err(cause) => return self.conclude(Outcome::Failed(cause)),
        }
        let mut events = vec![Event::Session(self.session_id.clone())];
        events.extend(self.send_queued_call());
        events
    }

    fn handle_update(&mut self, request: &Request, update: &Value) -> Vec<Event> {
        let tool_call_id = update["toolCallId"].to_string();
        let mut events = Vec::new();
        match update["sessionUpdate"].as_str().unwrap_or_default() {
            "agent_message_chunk" => self.message.push(update["content"]["text"].as_str().unwrap_or_default()),
            "tool_call" if !self.open_tool_calls.contains(&tool_call_id) => {
                self.open_tool_calls.insert(tool_call_id.clone());
                events.extend(self.flush_message());
                events.push(Event::ToolStarted(update["title"].as_str().unwrap_or("tool").into()));
            }
            "usage_update" if update["cost"]["currency"] == "USD" => {
                self.cost_usd = update["cost"]["amount"].as_f64().map(|total| cost_of_this_process(request, total));
                events.push(Event::Usage(Usage { cost_usd: self.cost_usd, ..Usage::NONE }));
            }
            _ => {}
        }

        let has_ended = update["status"] == "completed" || update["status"] == "failed";
        if has_ended && self.open_tool_calls.remove(&tool_call_id) {
            events.push(Event::ToolFinished);
        }
        events
    }

    fn end_turn(&mut self, result: &Value) -> Vec<Event> {
        let outcome = match result["stopReason"].as_str() {
            Some("end_turn") => Outcome::Finished(self.message.text().into()),
            Some("max_tokens") => Outcome::ContextFull,
            _ => Outcome::Failed(format!("stopped with the reason {}", result["stopReason"])),
        };
        let mut events = Vec::new();
        events.extend(self.flush_message());
        events.extend(self.conclude(outcome));

        // The input is derived from the total, because agents differ in whether `inputTokens` includes the cache.
        if let Some(total) = result["usage"]["totalTokens"].as_u64()
            && let Some(output) = result["usage"]["outputTokens"].as_u64()
        {
            let input = total.saturating_sub(output);
            events.push(Usage::default().add(&[input], output, self.cost_usd));
        }
        events
    }

    fn classify_error(&self, error: &Value) -> Outcome {
        let code = error["code"].as_i64().unwrap_or(0);
        // Some agents pass on the provider's HTTP status as the error's code.
        let status = u16::try_from(code).ok().filter(|status| (400..600).contains(status));
        let error = AgentError::new(status, error["message"].as_str().unwrap_or_default());
        if code == AUTH_REQUIRED {
            error.into_outage(OutageKind::Login, LOGIN_HINT)
        } else if self.pending_method == "session/load" {
            Outcome::SessionLost
        } else {
            error.into_outcome(LOGIN_HINT)
        }
    }

    /// Clears the agent's text so far, and returns the event that logs it.
    fn flush_message(&mut self) -> Option<Event> {
        std::mem::take(&mut self.message).text_event()
    }

    fn conclude(&mut self, outcome: Outcome) -> Vec<Event> {
        self.outcome = Some(outcome);
        vec![Event::Concluded, Event::CloseInput]
    }

    fn send_queued_call(&mut self) -> Vec<Event> {
        match self.queued_calls.pop_front() {
            Some(call) => vec![self.send_call(call)],
            None => Vec::new(),
        }
    }

    fn send_call(&mut self, call: Call) -> Event {
        self.pending_method = call.method;
        self.last_call_id += 1;
        send(json!({"jsonrpc": "2.0", "id": self.last_call_id, "method": call.method, "params": call.params}))
    }
}

fn send(message: Value) -> Event {
    Event::Send(format!("{message}\n"))
}

/// Agents report the whole session's cost, but one that has reloaded the session may count from zero again.
fn cost_of_this_process(request: &Request, session_total: f64) -> f64 {
    let earlier = request.session_usage().cost_usd.unwrap_or(0.0);
    if session_total >= earlier { session_total - earlier } else { session_total }
}

laneway_sdk::export_harness!(Acp);
