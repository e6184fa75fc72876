//! Grants an agent's requests for permission, since Laneway's sandbox is what confines it.

use serde_json::{Value, json};

/// The session modes to use, best first. Codex's full access turns off its own sandbox, which cannot start inside
/// Laneway's. Other agents' modes that never ask may be refused, and `default` comes to the same once all is granted.
pub const PREFERRED_MODES: [&str; 3] = ["agent-full-access", "full-access", "default"];

/// A lasting grant comes last, because an agent may save it in the user's settings.
const GRANTS: [&str; 2] = ["allow_once", "allow_always"];

/// Returns the result for a `session/request_permission` call.
pub fn answer(params: &Value) -> Value {
    let options = params["options"].as_array().map(Vec::as_slice).unwrap_or_default();
    match GRANTS.into_iter().find_map(|kind| options.iter().find(|option| option["kind"] == kind)) {
        Some(option) => json!({"outcome": {"outcome": "selected", "optionId": option["optionId"]}}),
        None => json!({"outcome": {"outcome": "cancelled"}}),
    }
}
