//! Classifies incoming JSON-RPC messages, and builds outgoing ones.
//!
//! Left to itself, jsonrpc-core would answer a client's response as a bad request. It would also refuse extra members,
//! a missing `jsonrpc`, negative ids, and the ways in which real clients say "no parameters".

use jsonrpc_core::{Error, ErrorCode};
use serde_json::{Map, Value, json};

use crate::protocol::Problem;

#[derive(Debug)]
pub enum Incoming {
    Call(Call),
    /// A response is ignored, because Laneway sends no requests to its clients.
    Response,
    Invalid {
        id: Value,
        error: Error,
    },
}

#[derive(Debug)]
pub struct Call {
    /// A notification has no id.
    pub id: Option<Value>,
    pub method: String,
    pub params: Result<Map<String, Value>, Error>,
}

pub fn classify(message: Value) -> Incoming {
    let Value::Object(mut members) = message else { return invalid(None, "a message must be an object") };
    let id = members.remove("id");
    let method = members.remove("method");
    if method.is_none() && (members.contains_key("result") || members.contains_key("error")) {
        return Incoming::Response;
    }
    if matches!(id, Some(Value::Bool(_) | Value::Array(_) | Value::Object(_))) {
        return invalid(None, "an id must be a string or a number");
    }
    if members.get("jsonrpc").is_some_and(|version| version != "2.0") {
        return invalid(id, "`jsonrpc` must be \"2.0\"");
    }
    let Some(Value::String(method)) = method else { return invalid(id, "`method` must be a string") };
    let params = named_params(members.remove("params").unwrap_or_default());
    Incoming::Call(Call { id, method, params })
}

fn invalid(id: Option<Value>, cause: &str) -> Incoming {
    Incoming::Invalid { id: id.unwrap_or_default(), error: error(ErrorCode::InvalidRequest, cause) }
}

/// Accepts an object, null, or an array that holds at most one of those.
fn named_params(params: Value) -> Result<Map<String, Value>, Error> {
    match params {
        Value::Null => Ok(Map::new()),
        Value::Object(mut members) => {
            // LSP and MCP clients add these members to any request.
            members.retain(|name, _| name != "workDoneToken" && name != "_meta");
            drop_nulls(&mut members);
            Ok(members)
        }
        Value::Array(mut items) if items.len() <= 1 => named_params(items.pop().unwrap_or_default()),
        _ => Err(Error::invalid_params("parameters go by name, in an object")),
    }
}

/// Removes null members, also from nested objects, so that null means the same as an absent parameter.
pub fn drop_nulls(members: &mut Map<String, Value>) {
    members.retain(|_, value| !value.is_null());
    for value in members.values_mut() {
        match value {
            Value::Object(object) => drop_nulls(object),
            Value::Array(items) => {
                for object in items.iter_mut().filter_map(Value::as_object_mut) {
                    drop_nulls(object);
                }
            }
            _ => {}
        }
    }
}

pub fn error(code: ErrorCode, message: impl ToString) -> Error {
    Error { code, message: message.to_string(), data: None }
}

pub fn error_from_problem(problem: Problem) -> Error {
    let error = error(ErrorCode::ServerError(problem.kind as i64), problem.with_hint());
    Error { data: Some(json!(problem.with_general_hint())), ..error }
}

pub fn reply(id: Value, outcome: Result<Value, Error>) -> Value {
    match outcome {
        Ok(result) => json!({"jsonrpc": "2.0", "id": id, "result": result}),
        Err(error) => json!({"jsonrpc": "2.0", "id": id, "error": error}),
    }
}

pub fn notification(method: &str, params: impl serde::Serialize) -> Value {
    json!({"jsonrpc": "2.0", "method": method, "params": params})
}
