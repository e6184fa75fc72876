//! Loads and verifies the plugins that a project's settings pin.

use std::collections::BTreeMap;
use std::path::Path;

use sha2::{Digest, Sha256};

use super::{Plugin, PluginError, Plugins, Result};
use crate::model::Pin;

const MAX_BYTES: u64 = 32 << 20;

pub fn sha256(bytes: &[u8]) -> String {
    Sha256::digest(bytes).iter().map(|byte| format!("{byte:02x}")).collect()
}

pub fn read(path: &Path) -> Result<Vec<u8>> {
    let unreadable = |error: std::io::Error| PluginError::Invalid(error.to_string());
    let metadata = fs_err::metadata(path).map_err(unreadable)?;
    if !metadata.is_file() || metadata.len() > MAX_BYTES {
        let cause = format!("{} is not a file of at most {} MiB", path.display(), MAX_BYTES >> 20);
        return Err(PluginError::Invalid(cause));
    }
    fs_err::read(path).map_err(unreadable)
}

impl Plugins {
    /// Returns the built-in plugins together with the pinned ones. Load errors are kept for [`Self::require_loaded`],
    /// so that commands which need no plugin, such as `status`, still work.
    pub fn with_pinned(&self, root: &Path, pins: &BTreeMap<String, Pin>) -> Self {
        let built_in = self.all.iter().filter(|plugin| plugin.is_built_in()).cloned().collect();
        let mut plugins = Self { all: built_in, load_errors: Vec::new() };
        for (name, pin) in pins {
            match plugins.load(root, name, pin) {
                // Pinned plugins go right after `tasks-toml`, because some built-in sources accept almost any file.
                Ok(plugin) => plugins.all.insert(1, plugin.into()),
                Err(error) => plugins.load_errors.push(format!("[plugins.{name}]: {error}")),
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
