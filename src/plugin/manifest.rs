//! Reads a plugin's manifest from a custom section, without compiling the plugin.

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
    /// Patterns for where the format's plans lie within a folder. The first pattern that finds any is used.
    pub finds: Vec<String>,
    /// Patterns for file names. When the user names a matching file, this plugin is asked first.
    pub accepts: Vec<String>,
    /// Patterns for files outside the source that marking a task may write.
    pub marks: Vec<String>,
    /// The command that closes tasks, given their ids, where the plan's file is only an export.
    pub close: Vec<String>,
    /// A whole folder can be a plan in this format.
    pub folders: bool,
    /// A named file stands for the folder that it is in.
    pub whole_folder: bool,
    /// If several plans are found, the user must name one.
    pub alternatives: bool,
    /// The format is Laneway's own. It wins over any other that is found, and any error in it stops the run.
    pub native: bool,
}

#[derive(Debug, Deserialize)]
pub struct HarnessManifest {
    /// The program's usual name.
    pub program: Option<String>,
    /// Only a harness that reports tool calls sets this, since only such a harness can tell idleness from work.
    #[serde(default, with = "humantime_serde")]
    pub idle_timeout: Option<Duration>,
    /// The harness can pass MCP servers to its program.
    #[serde(default)]
    pub mcp: bool,
    /// The oldest version of the program that the harness works with, as `--version` prints it.
    pub oldest_version: Option<String>,
    #[serde(default)]
    pub sandbox: ProgramPaths,
}

/// What an agent program needs in the sandbox. A path may begin with `~`, `$NAME` or `${NAME:-default}`.
#[derive(Debug, Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct ProgramPaths {
    /// Other programs that use these paths, such as adapters for ACP.
    pub other_programs: Vec<String>,
    /// Folders that the program writes. They are made if missing, and hidden from every other command.
    pub state: Vec<String>,
    /// Paths that the program only reads. They are hidden from every other command.
    pub read: Vec<String>,
    /// Paths within `state` that can name commands, which the program would later run outside the sandbox.
    pub settings: Vec<String>,
    pub providers: Vec<ProviderPaths>,
}

/// The credentials of a cloud provider, which a program gets only if it is set to use that provider.
#[derive(Debug, Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct ProviderPaths {
    /// One of these must name a variable that is set, or occur in the agent's model, arguments or `settings` files.
    pub chosen_by: Vec<String>,
    pub read: Vec<String>,
    pub write: Vec<String>,
    /// Variables that the sandbox would otherwise remove.
    pub env: Vec<String>,
}

/// The keys that a manifest has in every version of the interface.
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
        let section = manifest_section(wasm)?;
        // Another interface may have other keys, so the version is read on its own first.
        let Header { name, interface } = toml::from_slice(section).map_err(|error| invalid(error.message()))?;
        if !is_name(&name) {
            return Err(invalid("its name must be made of lower-case letters, digits and `-`"));
        }
        match version_numbers(&interface).cmp(&version_numbers(INTERFACE)) {
            Ordering::Equal => toml::from_slice(section).map_err(|error| invalid(error.message())),
            Ordering::Greater => Err(PluginError::Interface { plugin: name, found: interface, older: "Laneway" }),
            Ordering::Less => Err(PluginError::Interface { plugin: name, found: interface, older: "the plugin" }),
        }
    }
}

fn manifest_section(wasm: &[u8]) -> Result<&[u8]> {
    for payload in Parser::new(0).parse_all(wasm) {
        let payload = payload.map_err(|error| PluginError::Invalid(error.to_string()))?;
        if let Payload::CustomSection(section) = payload
            && section.name() == SECTION
        {
            return Ok(section.data());
        }
    }
    Err(invalid("it has no manifest"))
}

fn version_numbers(version: &str) -> Vec<Option<u64>> {
    version.split('.').map(|part| part.parse().ok()).collect()
}

fn invalid(cause: &str) -> PluginError {
    PluginError::Invalid(cause.to_owned())
}
