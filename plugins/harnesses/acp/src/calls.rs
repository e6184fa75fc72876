//! Builds the JSON-RPC calls that the client sends to the agent.

use laneway_sdk::harness::{McpServer, Request};
use serde_json::{Value, json};

use crate::permission::PREFERRED_MODES;

pub struct Call {
    pub method: &'static str,
    pub params: Value,
}

pub fn initialize() -> Call {
    // The client offers no file or terminal service, so the agent uses its own.
    Call { method: "initialize", params: json!({"protocolVersion": 1, "clientCapabilities": {}}) }
}

/// Returns the call that loads the request's session, or that creates one if the request has none.
pub fn open_session(request: &Request) -> Call {
    let servers: Value = request.mcp_servers.iter().map(mcp_server).collect();
    let mut params = json!({"cwd": request.worktree, "mcpServers": servers});
    match request.session_id() {
        Some(id) => {
            params["sessionId"] = json!(id);
            Call { method: "session/load", params }
        }
        None => Call { method: "session/new", params },
    }
}

fn mcp_server(server: &McpServer) -> Value {
    let env: Value = server.environment.iter().map(|(name, value)| json!({"name": name, "value": value})).collect();
    json!({"name": server.name, "command": server.program, "args": server.arguments, "env": env})
}

/// Returns the calls that set the mode, the model and the effort, and then send the prompt.
///
/// `session` is the result of `session/new` or `session/load`, which lists the settings that the agent offers.
pub fn turn(request: &Request, session_id: &str, session: &Value) -> Result<Vec<Call>, String> {
    let mut calls = Vec::new();
    if let Some(call) = set_mode(session) {
        calls.push(call);
    }
    if let Some(model) = &request.model {
        calls.push(set_model(model, session)?);
    }
    if let Some(effort) = &request.effort {
        calls.push(set_effort(effort, session)?);
    }
    calls.push(prompt(request));

    for call in &mut calls {
        call.params["sessionId"] = json!(session_id);
    }
    Ok(calls)
}

/// Returns `None` if the agent offers none of the preferred modes.
fn set_mode(session: &Value) -> Option<Call> {
    if let Some(option) = config_option(session, "mode") {
        let mode = choose_mode(&option["options"], "value")?;
        return Some(set_config_option(option, mode));
    }
    let mode = choose_mode(&session["modes"]["availableModes"], "id")?;
    Some(Call { method: "session/set_mode", params: json!({"modeId": mode}) })
}

/// Returns the most preferred mode among `choices`, an array of objects whose member `key` names a mode.
fn choose_mode(choices: &Value, key: &str) -> Option<&'static str> {
    let choices = choices.as_array()?;
    PREFERRED_MODES.into_iter().find(|&mode| choices.iter().any(|choice| choice[key] == mode))
}

fn set_model(model: &str, session: &Value) -> Result<Call, String> {
    if let Some(option) = config_option(session, "model") {
        Ok(set_config_option(option, model))
    } else if session["models"].is_object() {
        Ok(Call { method: "session/set_model", params: json!({"modelId": model}) })
    } else {
        Err(cannot_choose(model))
    }
}

fn set_effort(effort: &str, session: &Value) -> Result<Call, String> {
    match config_option(session, "thought_level") {
        Some(option) => Ok(set_config_option(option, effort)),
        None => Err(cannot_choose(effort)),
    }
}

fn cannot_choose(value: &str) -> String {
    format!("offers no way to choose `{value}`; pass it in `command` instead")
}

fn config_option<'a>(session: &'a Value, category: &str) -> Option<&'a Value> {
    let options = session["configOptions"].as_array()?;
    options.iter().find(|option| option["category"] == category)
}

fn set_config_option(option: &Value, value: &str) -> Call {
    Call { method: "session/set_config_option", params: json!({"configId": option["id"], "value": value}) }
}

fn prompt(request: &Request) -> Call {
    Call { method: "session/prompt", params: json!({"prompt": [{"type": "text", "text": request.prompt}]}) }
}
