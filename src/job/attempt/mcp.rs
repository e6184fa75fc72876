//! Describes an agent's MCP servers to its harness.

use std::path::Path;

use crate::job::Result;
use crate::model::Agent;
use crate::plugin::{harness_api as api, mcp_launcher};

/// Returns the agent's servers. Their variables are put in private files in `scratch`.
pub fn servers(agent: &Agent, scratch: &Path) -> Result<Vec<api::McpServer>> {
    let mut servers = Vec::new();
    for (name, settings) in &agent.mcp {
        let Some((program, arguments)) = settings.command.split_first() else { continue };
        let server = api::McpServer {
            name: name.clone(),
            program: program.clone(),
            arguments: arguments.into(),
            environment: settings.environment(name)?,
        };
        // The user's own program reads `env` from `LANEWAY_MCP`, which is on no command line.
        if agent.harness == "command" {
            servers.push(server);
        } else {
            servers.push(mcp_launcher::hide_environment(server, scratch)?);
        }
    }
    Ok(servers)
}
