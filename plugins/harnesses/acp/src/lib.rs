//! A client of the Agent Client Protocol, version 1: one session and one prompt.

mod permission;

use std::collections::{HashSet, VecDeque};

use laneway_sdk::harness::*;
use serde_json::{Value, json};

const LOGIN: &str = "log in with the agent's own program";
const AUTH_REQUIRED: i64 = -32000;
const METHOD_NOT_FOUND: i64 = -32601;

#[derive(Default)]
pub struct Acp {
    request: Option<Request>,
    session: String,
    /// The method whose reply is awaited. Calls go one at a time.
    awaited: &'static str,
    next_calls: VecDeque<(&'static str, Value)>,
    calls_made: u64,
    open_tools: HashSet<String>,
    message: Tail<{ 256 << 10 }>,
    cost_usd: Option<f64>,
    outcome: Option<Outcome>,
    stderr: Tail<2000>,
}

impl Harness for Acp {
    fn start(&mut self, request: Request) -> Result<Launch, String> {
        self.request = Some(request);
        // With no file or terminal service on offer, the agent uses its own.
        let events = vec![self.call("initialize", json!({"protocolVersion": 1, "clientCapabilities": {}}))];
        Ok(Launch { events, ..Launch::new("") })
    }

    fn receive(&mut self, channel: Channel, lines: &str) -> Vec<Event> {
        let Some(request) = self.request.take() else { return Vec::new() };
        let events = match channel {
            Channel::Stdout => json_lines(lines).flat_map(|message| self.follow(&request, message)).collect(),
            Channel::Stderr => self.stderr.log(lines),
        };
        self.request = Some(request);
        events
    }

    /// The reply to the prompt is all that counts: agents differ in whether and how they exit.
    fn finish(&mut self, exit: Exit, _: Clock) -> Outcome {
        self.outcome.take().unwrap_or_else(|| Outcome::Failed(exit.explain(self.stderr.text())))
    }
}

impl Acp {
    fn follow(&mut self, request: &Request, message: Value) -> Vec<Event> {
        let reply = |member: &str, body: Value| {
            vec![Event::Send(format!("{}\n", json!({"jsonrpc": "2.0", "id": message["id"], member: body})))]
        };
        match (message["method"].as_str(), message.get("id")) {
            // Loading a session replays its history.
            (Some("session/update"), _) if self.awaited == "session/prompt" => {
                self.update(request, &message["params"]["update"])
            }
            (Some("session/request_permission"), _) => reply("result", permission::answer(request, &message["params"])),
            (Some(_), Some(_)) => reply("error", json!({"code": METHOD_NOT_FOUND, "message": "Method not found"})),
            (None, Some(Value::Number(_)))
                if self.outcome.is_none() && message.get("result").or(message.get("error")).is_some() =>
            {
                match message.get("error") {
                    Some(error) => self.conclude(self.failure(error)),
                    None => self.proceed(request, &message["result"]),
                }
            }
            _ => Vec::new(),
        }
    }

    fn proceed(&mut self, request: &Request, result: &Value) -> Vec<Event> {
        let mut events = Vec::new();
        match self.awaited {
            "initialize" if result["protocolVersion"] != 1 => {
                return self.conclude(Outcome::Failed(format!(
                    "speaks version {} of the protocol, not 1",
                    result["protocolVersion"]
                )));
            }
            "initialize" => {
                let servers: Value = request.mcp_servers.iter().map(mcp_server).collect();
                let mut params = json!({"cwd": request.worktree, "mcpServers": servers});
                match request.session_id() {
                    None => self.next_calls.push_back(("session/new", params)),
                    Some(_) if result["agentCapabilities"]["loadSession"] != true => {
                        return self.conclude(Outcome::SessionLost);
                    }
                    Some(id) => {
                        (params["sessionId"], self.session) = (json!(id), id.into());
                        self.next_calls.push_back(("session/load", params));
                    }
                }
            }
            "session/new" | "session/load" => {
                self.session = result["sessionId"].as_str().unwrap_or(&self.session).into();
                events.push(Event::Session(self.session.clone()));
                if let Err(cause) = self.plan_turn(request, result) {
                    return self.conclude(Outcome::Failed(cause));
                }
            }
            "session/prompt" => return self.end_turn(result),
            _ => {}
        }
        events.extend(self.next_calls.pop_front().map(|(method, params)| self.call(method, params)));
        events
    }

    fn plan_turn(&mut self, request: &Request, offer: &Value) -> Result<(), String> {
        let list = |value: &Value| value.as_array().cloned().unwrap_or_default();
        let option =
            |category: &str| list(&offer["configOptions"]).into_iter().find(|option| option["category"] == category);
        let set = |option: &Value, value: &str| {
            ("session/set_config_option", json!({"configId": option["id"], "value": value}))
        };
        let mode_among = |choices: &Value, key: &str| {
            permission::modes(request.access)
                .iter()
                .find(|mode| list(choices).iter().any(|choice| choice[key] == **mode))
        };
        let mut calls = Vec::from_iter(match option("mode") {
            Some(option) => mode_among(&option["options"], "value").map(|mode| set(&option, mode)),
            None => mode_among(&offer["modes"]["availableModes"], "id")
                .map(|mode| ("session/set_mode", json!({"modeId": mode}))),
        });
        for (category, wanted) in [("model", &request.model), ("thought_level", &request.effort)] {
            match (wanted, option(category)) {
                (None, _) => {}
                (Some(wanted), Some(option)) => calls.push(set(&option, wanted)),
                (Some(model), None) if category == "model" && offer["models"].is_object() => {
                    calls.push(("session/set_model", json!({"modelId": model})))
                }
                (Some(wanted), None) => {
                    return Err(format!("offers no way to choose `{wanted}`; pass it in `command` instead"));
                }
            }
        }
        let text = if request.access == Access::ReadWrite {
            Commands::for_worker(request).add_to(&request.prompt)
        } else {
            request.prompt.clone()
        };
        calls.push(("session/prompt", json!({"prompt": [{"type": "text", "text": text}]})));
        calls.iter_mut().for_each(|(_, params)| params["sessionId"] = json!(self.session));
        self.next_calls.extend(calls);
        Ok(())
    }

    fn update(&mut self, request: &Request, update: &Value) -> Vec<Event> {
        let (tool, is_over) =
            (update["toolCallId"].to_string(), update["status"] == "completed" || update["status"] == "failed");
        let mut events = Vec::new();
        match update["sessionUpdate"].as_str().unwrap_or_default() {
            "agent_message_chunk" => self.message.push(update["content"]["text"].as_str().unwrap_or_default()),
            "tool_call" if self.open_tools.insert(tool.clone()) => {
                events.extend(self.take_message());
                events.push(Event::ToolStarted(update["title"].as_str().unwrap_or("tool").into()));
            }
            // The cost is the whole session's, though an agent that has reloaded it may count from nothing.
            "usage_update" if update["cost"]["currency"] == "USD" => {
                let earlier = request.session_usage().cost_usd.unwrap_or(0.0);
                self.cost_usd = update["cost"]["amount"]
                    .as_f64()
                    .map(|total| if total >= earlier { total - earlier } else { total });
                events.push(Event::Usage(Usage { cost_usd: self.cost_usd, ..Usage::NONE }));
            }
            _ => {}
        }
        events.extend((is_over && self.open_tools.remove(&tool)).then_some(Event::ToolFinished));
        events
    }

    fn end_turn(&mut self, result: &Value) -> Vec<Event> {
        let outcome = match result["stopReason"].as_str() {
            Some("end_turn") => Outcome::Finished(self.message.text().into()),
            Some("max_tokens") => Outcome::ContextFull,
            _ => Outcome::Failed(format!("stopped with the reason {}", result["stopReason"])),
        };
        // Agents differ in whether `inputTokens` includes the cache. The total always does.
        let counts = result["usage"]["totalTokens"].as_u64().zip(result["usage"]["outputTokens"].as_u64());
        let used =
            counts.map(|(total, output)| Usage::default().add(&[total.saturating_sub(output)], output, self.cost_usd));
        self.take_message().into_iter().chain(self.conclude(outcome)).chain(used).collect()
    }

    fn failure(&self, error: &Value) -> Outcome {
        let code = error["code"].as_i64().unwrap_or(0);
        let status = u16::try_from(code).ok().filter(|status| (400..600).contains(status));
        let trouble = Trouble::new(status, error["message"].as_str().unwrap_or_default());
        match self.awaited {
            _ if code == AUTH_REQUIRED => trouble.outage(OutageKind::Login, LOGIN),
            "session/load" => Outcome::SessionLost,
            _ => trouble.outcome(LOGIN),
        }
    }

    fn take_message(&mut self) -> Option<Event> {
        let message = std::mem::take(&mut self.message);
        (!message.text().is_empty()).then(|| Event::Text(message.text().into()))
    }

    fn conclude(&mut self, outcome: Outcome) -> Vec<Event> {
        self.outcome = Some(outcome);
        vec![Event::Concluded, Event::CloseInput]
    }

    fn call(&mut self, method: &'static str, params: Value) -> Event {
        (self.awaited, self.calls_made) = (method, self.calls_made + 1);
        Event::Send(format!(
            "{}\n",
            json!({"jsonrpc": "2.0", "id": self.calls_made, "method": method, "params": params})
        ))
    }
}

fn mcp_server(server: &McpServer) -> Value {
    let env: Value = server.environment.iter().map(|(name, value)| json!({"name": name, "value": value})).collect();
    json!({"name": server.name, "command": server.program, "args": server.arguments, "env": env})
}

laneway_sdk::export_harness!(Acp);
