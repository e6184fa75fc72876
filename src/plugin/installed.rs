//! Plugins that a project's settings pin.

use std::collections::BTreeMap;
use std::path::Path;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use sha2::{Digest, Sha256};

use super::{Plugin, PluginError, Plugins, Result};

const MAX_BYTES: u64 = 32 << 20;

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Pin {
    /// Relative to the repository's root.
    pub path: String,
    pub sha256: String,
}

pub fn sha256(bytes: &[u8]) -> String {
    Sha256::digest(bytes).iter().map(|byte| format!("{byte:02x}")).collect()
}

pub fn read(path: &Path) -> Result<Vec<u8>> {
    let unreadable = |error: std::io::Error| PluginError::Invalid(error.to_string());
    match fs_err::metadata(path).map_err(unreadable)? {
        found if found.is_file() && found.len() <= MAX_BYTES => fs_err::read(path).map_err(unreadable),
        _ => Err(PluginError::Invalid(format!("{} is not a file of at most {} MiB", path.display(), MAX_BYTES >> 20))),
    }
}

impl Plugins {
    /// With these added. One that cannot be loaded is an error only for what needs plugins, and not for `status`.
    pub fn with_pinned(&self, root: &Path, pins: &BTreeMap<String, Pin>) -> Self {
        let mut plugins =
            Self { all: self.all.iter().filter(|plugin| plugin.is_built_in()).cloned().collect(), broken: Vec::new() };
        for (name, pin) in pins {
            match plugins.load(root, name, pin) {
                // A source of the project's own is asked before the built-in ones, some of which take almost anything.
                Ok(plugin) => plugins.all.insert(1, plugin.into()),
                Err(error) => plugins.broken.push(format!("[plugins.{name}]: {error}")),
            }
        }
        plugins
    }

    fn load(&self, root: &Path, name: &str, pin: &Pin) -> Result<Plugin> {
        let bytes = read(&root.join(&pin.path))?;
        if !sha256(&bytes).eq_ignore_ascii_case(&pin.sha256) {
            return Err(PluginError::Tampered { path: pin.path.clone() });
        }
        let plugin = Plugin::new(bytes.into())?;
        if plugin.manifest.name != name || self.all.iter().any(|other| other.manifest.name == name) {
            return Err(PluginError::Invalid(format!(
                "it calls itself `{}`, which must be its table's name and no built-in's",
                plugin.manifest.name
            )));
        }
        Ok(plugin)
    }
}
