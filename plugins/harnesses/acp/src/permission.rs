//! Answers an agent's requests for permission, and picks the mode in which it makes them.

use std::path::{Component, Path};

use laneway_sdk::harness::{Access, Commands, McpServer, Request};
use serde_json::{Value, json};

/// In order of preference. Modes that approve everything unasked are never chosen.
pub fn modes(access: Access) -> &'static [&'static str] {
    match access {
        Access::ReadOnly => &["read-only", "default", "plan"],
        Access::ReadWrite => &["workspace-write", "default"],
    }
}

pub fn answer(request: &Request, asked: &Value) -> Value {
    let kind = if permits(request, &asked["toolCall"]) { "allow_once" } else { "reject_once" };
    match asked["options"].as_array().and_then(|options| options.iter().find(|option| option["kind"] == kind)) {
        Some(option) => json!({"outcome": {"outcome": "selected", "optionId": option["optionId"]}}),
        None => json!({"outcome": {"outcome": "cancelled"}}),
    }
}

fn permits(request: &Request, call: &Value) -> bool {
    let paths: Vec<&Path> = call["locations"]
        .as_array()
        .into_iter()
        .flatten()
        .filter_map(|place| place["path"].as_str())
        .map(Path::new)
        .collect();
    let lies_in = |path: &Path, folder: &String| {
        Path::new(&request.worktree).join(path).starts_with(folder)
            && !path.components().any(|part| part == Component::ParentDir)
    };
    let is_inside = |path: &&Path| lies_in(path, &request.worktree);
    let is_readable = |path: &&Path| is_inside(path) || request.readable.iter().any(|folder| lies_in(path, folder));
    // The protocol has no mark for the tools of an MCP server, and agents name the server in the title.
    let is_served = |server: &McpServer| call["title"].as_str().is_some_and(|title| title.contains(&server.name));
    match (call["kind"].as_str(), request.access) {
        (Some("read" | "search" | "think"), _) => paths.iter().all(is_readable),
        (Some("other"), _) => request.mcp_servers.iter().any(is_served),
        (Some("edit" | "delete" | "move"), Access::ReadWrite) => !paths.is_empty() && paths.iter().all(is_inside),
        (Some("execute"), Access::ReadWrite) => {
            let command = call["rawInput"]["command"].as_str().or(call["title"].as_str());
            command.is_some_and(|command| Commands::for_worker(request).allow(command))
        }
        _ => false,
    }
}
