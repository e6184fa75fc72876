//! Keeps the values of an MCP server's `env` out of the settings that a run pins, and reads them when they are needed.

use std::collections::BTreeMap;
use std::path::Path;
use std::sync::LazyLock;

use regex::{Captures, Regex};
use serde::Deserialize;

use super::files::SettingsFile;
use crate::model::{McpServer, Problem, ProblemKind, Settings};
use crate::text;

/// The `env` of each of one agent's servers, by the server's name.
pub type McpEnvironments = BTreeMap<String, BTreeMap<String, Option<String>>>;

/// This pattern matches `${NAME}` and `${NAME:-default}`.
static REFERENCE: LazyLock<Regex> = LazyLock::new(|| text::regex(r"\$\{(\w+)(?::-([^}]*))?\}"));

/// Only the servers are parsed, so that a mistake elsewhere in the settings does not stop a run that has begun.
#[derive(Default, Deserialize)]
struct OnlyServers {
    #[serde(default)]
    agents: BTreeMap<String, AgentTable>,
}

#[derive(Deserialize)]
struct AgentTable {
    #[serde(default)]
    mcp: BTreeMap<String, McpServer>,
}

impl Settings {
    /// Returns these settings with only the names of each server's variables, so that they can be stored and sent.
    pub fn without_mcp_values(mut self) -> Self {
        for server in self.agents.values_mut().flat_map(|agent| agent.mcp.values_mut()) {
            server.env.values_mut().for_each(|value| *value = None);
        }
        self
    }

    /// Fills in the missing values from the user's settings file and the one in `root`. A value that they lack stays
    /// missing.
    pub fn read_mcp_values(&mut self, root: &Path) {
        let mut agents: BTreeMap<String, AgentTable> = BTreeMap::new();
        // The project's file comes last, since its table of an agent replaces the user's.
        let files = [SettingsFile::of_user(), SettingsFile::of_project(root)];
        for file in files.into_iter().filter_map(|file| file.ok().flatten()) {
            agents.extend(file.parse::<OnlyServers>().unwrap_or_default().agents);
        }
        for (agent, table) in agents {
            let environments: McpEnvironments =
                table.mcp.into_iter().map(|(name, server)| (name, server.env)).collect();
            self.fill_mcp_values(&agent, &environments);
        }
    }

    /// Fills in the values that one agent's servers are missing.
    pub fn fill_mcp_values(&mut self, agent: &str, environments: &McpEnvironments) {
        let Some(agent) = self.agents.get_mut(agent) else { return };
        for (name, server) in &mut agent.mcp {
            let Some(given) = environments.get(name) else { continue };
            for (variable, value) in &mut server.env {
                if value.is_none() {
                    *value = given.get(variable).cloned().flatten();
                }
            }
        }
    }

    /// Returns the name and the value of every server's variables, as the servers get them on this machine.
    pub fn mcp_variables(&self) -> Vec<(String, String)> {
        let mut variables = Vec::new();
        for server in self.agents.values().flat_map(|agent| agent.mcp.values()) {
            for (name, value) in &server.env {
                if let Some(value) = value {
                    variables.push((name.clone(), expand(value)));
                }
            }
        }
        variables
    }
}

impl McpServer {
    /// Returns the variables that the server gets on this machine. `name` is the server's, for the error.
    pub fn environment(&self, name: &str) -> Result<Vec<(String, String)>, Problem> {
        let mut environment = Vec::new();
        for (variable, value) in &self.env {
            let Some(value) = value else {
                let cause =
                    format!("the settings file no longer gives `{variable}` in the `env` of the MCP server `{name}`");
                let hint = "a run does not store these values; put it back and resume, or resume with --reload";
                return Err(Problem::new(ProblemKind::Settings, cause).hint(hint));
            };
            environment.push((variable.clone(), expand(value)));
        }
        Ok(environment)
    }
}

/// Replaces references to environment variables. One that is not set, and has no default, stays as it is written.
fn expand(value: &str) -> String {
    let replacement = |found: &Captures| match (std::env::var(&found[1]), found.get(2)) {
        (Ok(set), _) => set,
        (Err(_), Some(default)) => default.as_str().to_owned(),
        (Err(_), None) => found[0].to_owned(),
    };
    REFERENCE.replace_all(value, replacement).into_owned()
}
