//! What a plugin says of itself, in a custom section that is read without compiling it.

use std::cmp::Ordering;
use std::time::Duration;

use serde::Deserialize;
use wasmparser::{Parser, Payload};

use super::{PluginError, Result};

pub const INTERFACE: &str = "0.1";
const SECTION: &str = "laneway-manifest";

#[derive(Debug, Deserialize)]
pub struct Manifest {
    pub name: String,
    #[serde(flatten)]
    pub kind: Kind,
}

#[derive(Debug, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Kind {
    Source(SourceManifest),
    Harness(HarnessManifest),
}

#[derive(Debug, Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct SourceManifest {
    /// Where its plans lie within a folder. The first pattern that finds any is used.
    pub finds: Vec<String>,
    /// Patterns for the names of files that it is offered first when the user names one.
    pub accepts: Vec<String>,
    /// Patterns for files outside the source that marking a task may write.
    pub marks: Vec<String>,
    /// The command that closes tasks, given their ids, where the plan's file is only an export.
    pub close: Vec<String>,
    /// A folder can be one of its plans.
    pub folders: bool,
    /// A named file stands for the folder that it is in.
    pub whole_folder: bool,
    /// Of several plans that are found, the user must name one.
    pub alternatives: bool,
    /// Laneway's own format: it wins over any other that is found, and any error in it stops the run.
    pub native: bool,
}

#[derive(Debug, Deserialize)]
pub struct HarnessManifest {
    /// The program's usual name.
    pub program: Option<String>,
    /// Set by a harness that reports tool calls, and so can tell idleness from work.
    #[serde(default, with = "humantime_serde")]
    pub idle_timeout: Option<Duration>,
    /// It can give its program MCP servers.
    #[serde(default)]
    pub mcp: bool,
}

#[derive(Deserialize)]
struct Header {
    name: String,
    interface: String,
}

pub fn is_name(name: &str) -> bool {
    name.len() <= 64
        && name.starts_with(|c: char| c.is_ascii_lowercase())
        && name.chars().all(|c| matches!(c, 'a'..='z' | '0'..='9' | '-'))
}

impl Manifest {
    pub fn read(wasm: &[u8]) -> Result<Self> {
        let invalid = |cause: &dyn ToString| PluginError::Invalid(cause.to_string());
        for payload in Parser::new(0).parse_all(wasm) {
            if let Payload::CustomSection(section) = payload.map_err(|error| invalid(&error))?
                && section.name() == SECTION
            {
                // Another interface may have other keys, so its version is read on its own.
                let Header { name, interface } =
                    toml::from_slice(section.data()).map_err(|error| invalid(&error.message()))?;
                if !is_name(&name) {
                    return Err(invalid(&"its name must be made of lower-case letters, digits and `-`"));
                }
                let numbers =
                    |version: &str| version.split('.').map(|part| part.parse().ok()).collect::<Vec<Option<u64>>>();
                return match numbers(&interface).cmp(&numbers(INTERFACE)) {
                    Ordering::Equal => toml::from_slice(section.data()).map_err(|error| invalid(&error.message())),
                    Ordering::Greater => {
                        Err(PluginError::Interface { plugin: name, found: interface, older: "Laneway" })
                    }
                    Ordering::Less => {
                        Err(PluginError::Interface { plugin: name, found: interface, older: "the plugin" })
                    }
                };
            }
        }
        Err(invalid(&"it has no manifest"))
    }
}
