//! Decides which tool calls an agent may make when it asks for permission.

use std::path::{Component, Path};

use laneway_sdk::harness::{Access, AllowedCommands, Request};
use serde_json::{Value, json};

/// Lists the session modes to use, best first. Modes that approve everything without asking are left out.
pub fn preferred_modes(access: Access) -> &'static [&'static str] {
    match access {
        Access::ReadOnly => &["read-only", "default", "plan"],
        Access::ReadWrite => &["workspace-write", "default"],
    }
}

/// Returns the result for a `session/request_permission` call.
pub fn answer(request: &Request, params: &Value) -> Value {
    let kind = if is_permitted(request, &params["toolCall"]) { "allow_once" } else { "reject_once" };
    if let Some(options) = params["options"].as_array()
        && let Some(option) = options.iter().find(|option| option["kind"] == kind)
    {
        return json!({"outcome": {"outcome": "selected", "optionId": option["optionId"]}});
    }
    json!({"outcome": {"outcome": "cancelled"}})
}

fn is_permitted(request: &Request, tool_call: &Value) -> bool {
    let may_write = request.access == Access::ReadWrite;
    let paths = paths_of(tool_call);
    match tool_call["kind"].as_str() {
        Some("read" | "search" | "think") => paths.iter().all(|path| is_readable(request, path)),
        Some("other") => is_mcp_tool(request, tool_call),
        Some("edit" | "delete" | "move") if may_write => {
            !paths.is_empty() && paths.iter().all(|path| is_inside(request, path, &request.worktree))
        }
        Some("execute") if may_write => {
            let command = tool_call["rawInput"]["command"].as_str().or(tool_call["title"].as_str());
            command.is_some_and(|command| AllowedCommands::for_request(request).allows(command))
        }
        _ => false,
    }
}

fn paths_of(tool_call: &Value) -> Vec<&Path> {
    let Some(locations) = tool_call["locations"].as_array() else { return Vec::new() };
    locations.iter().filter_map(|location| location["path"].as_str()).map(Path::new).collect()
}

fn is_readable(request: &Request, path: &Path) -> bool {
    is_inside(request, path, &request.worktree)
        || request.readable.iter().any(|folder| is_inside(request, path, folder))
}

/// Returns whether `path`, which is absolute or relative to the worktree, is within `folder` and has no `..`.
fn is_inside(request: &Request, path: &Path, folder: &str) -> bool {
    let has_parent_component = path.components().any(|component| component == Component::ParentDir);
    !has_parent_component && Path::new(&request.worktree).join(path).starts_with(folder)
}

/// The protocol does not mark the tools of an MCP server, but agents name the server in the call's title.
fn is_mcp_tool(request: &Request, tool_call: &Value) -> bool {
    let Some(title) = tool_call["title"].as_str() else { return false };
    request.mcp_servers.iter().any(|server| title.contains(&server.name))
}
