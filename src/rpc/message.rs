//! Sorts what arrives, before jsonrpc-core sees it. Left to itself, that crate would answer a client's response as a
//! bad request, and refuse extra members, a missing `jsonrpc`, negative ids, and the ways in which real clients say "no parameters".

use jsonrpc_core::{Error, ErrorCode};
use serde_json::{Map, Value, json};

use crate::protocol::Problem;

#[derive(Debug)]
pub enum Incoming {
    Call(Call),
    /// Laneway asks its clients nothing, so there is nothing for it to answer.
    Response,
    Invalid {
        id: Value,
        error: Error,
    },
}

#[derive(Debug)]
pub struct Call {
    /// Absent for a notification.
    pub id: Option<Value>,
    pub method: String,
    pub params: Result<Map<String, Value>, Error>,
}

pub fn classify(message: Value) -> Incoming {
    let invalid = |id: Option<Value>, cause| Incoming::Invalid {
        id: id.unwrap_or_default(),
        error: error(ErrorCode::InvalidRequest, cause),
    };
    let Value::Object(mut members) = message else { return invalid(None, "a message must be an object") };
    let id = members.remove("id");
    match members.remove("method") {
        None if members.contains_key("result") || members.contains_key("error") => Incoming::Response,
        _ if matches!(id, Some(Value::Bool(_) | Value::Array(_) | Value::Object(_))) => {
            invalid(None, "an id must be a string or a number")
        }
        _ if members.get("jsonrpc").is_some_and(|version| version != "2.0") => invalid(id, "`jsonrpc` must be \"2.0\""),
        Some(Value::String(method)) => {
            Incoming::Call(Call { id, method, params: named(members.remove("params").unwrap_or_default()) })
        }
        _ => invalid(id, "`method` must be a string"),
    }
}

fn named(params: Value) -> Result<Map<String, Value>, Error> {
    match params {
        Value::Null => Ok(Map::new()),
        Value::Object(mut members) => {
            // LSP and MCP clients add the last two to any request.
            members.retain(|name, _| name != "workDoneToken" && name != "_meta");
            drop_nulls(&mut members);
            Ok(members)
        }
        Value::Array(mut items) if items.len() <= 1 => named(items.pop().unwrap_or_default()),
        _ => Err(Error::invalid_params("parameters go by name, in an object")),
    }
}

pub fn drop_nulls(members: &mut Map<String, Value>) {
    members.retain(|_, value| !value.is_null());
    for value in members.values_mut() {
        match value {
            Value::Array(items) => items.iter_mut().filter_map(Value::as_object_mut).for_each(drop_nulls),
            other => other.as_object_mut().into_iter().for_each(drop_nulls),
        }
    }
}

pub fn error(code: ErrorCode, message: impl ToString) -> Error {
    Error { code, message: message.to_string(), data: None }
}

pub fn refusal(problem: Problem) -> Error {
    let error = error(ErrorCode::ServerError(problem.kind as i64), problem.with_hint());
    Error { data: Some(json!(problem.advised())), ..error }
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
