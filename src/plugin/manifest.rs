//! What a plugin says of itself, in a custom section that is read without compiling it.

use std::time::Duration;

use serde::Deserialize;
use wasmparser::{Parser, Payload};

use super::{PluginError, Result};

pub const INTERFACE: &str = "0.1";
const SECTION: &str = "laneway-manifest";

#[derive(Debug, Deserialize)]
pub struct Manifest {
    pub name: String,
    interface: String,
    #[serde(flatten)]
    pub kind: Kind,
}

#[derive(Debug, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Kind {
    Source(SourceManifest),
    Harness(HarnessManifest),
}

#[derive(Debug, Deserialize)]
pub struct SourceManifest {
    /// Where its plans lie within a folder.
    pub finds: Vec<String>,
    /// Patterns for the names of files that it reads when the user names one.
    pub accepts: Vec<String>,
}

#[derive(Debug, Deserialize)]
pub struct HarnessManifest {
    /// The program's usual name.
    pub program: Option<String>,
    /// Set by a harness that reports tool calls, and so can tell idleness from work.
    #[serde(default, with = "humantime_serde")]
    pub idle_timeout: Option<Duration>,
}

impl Manifest {
    pub(super) fn read(wasm: &[u8]) -> Result<Self> {
        let invalid = |cause: &dyn ToString| PluginError::Invalid(cause.to_string());
        for payload in Parser::new(0).parse_all(wasm) {
            if let Payload::CustomSection(section) = payload.map_err(|error| invalid(&error))?
                && section.name() == SECTION
            {
                let manifest: Self = toml::from_slice(section.data()).map_err(|error| invalid(&error))?;
                if manifest.interface != INTERFACE {
                    return Err(PluginError::Interface { plugin: manifest.name, found: manifest.interface });
                }
                return Ok(manifest);
            }
        }
        Err(invalid(&"it has no manifest"))
    }
}
