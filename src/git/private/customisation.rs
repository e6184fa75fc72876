//! Carries the config and the hooks that a set-up command installed into later private git folders, since that command
//! does not run for each of them.

use std::collections::BTreeMap;
use std::fs::Permissions;
use std::io;
use std::os::unix::fs::PermissionsExt;
use std::path::Path;

use serde::{Deserialize, Serialize};

use super::PrivateFolder;
use crate::git::settings::{self, Setting};
use crate::git::untrusted;

/// A larger hook is a compiled program, which is not carried over.
const MAX_HOOK_BYTES: usize = 1 << 20;

#[derive(Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Customisation {
    settings: Vec<Setting>,
    hooks: BTreeMap<String, Hook>,
}

#[derive(Serialize, Deserialize)]
enum Hook {
    Script(String),
    Link(String),
}

impl Customisation {
    /// Returns the hooks, and the settings that `earlier` lacks.
    pub fn since(mut self, earlier: &Self) -> Self {
        self.settings.retain(|setting| !earlier.settings.contains(setting));
        self
    }

    pub fn is_empty(&self) -> bool {
        self.settings.is_empty() && self.hooks.is_empty()
    }
}

impl PrivateFolder {
    /// Returns all of the folder's settings and hooks that can be read.
    pub fn customisation(&self) -> Customisation {
        let mut hooks = BTreeMap::new();
        for entry in std::fs::read_dir(self.path.join("hooks")).into_iter().flatten().flatten() {
            if let Ok(name) = entry.file_name().into_string()
                && let Some(hook) = self.read_hook(&Path::new("hooks").join(&name))
            {
                hooks.insert(name, hook);
            }
        }
        Customisation { settings: self.read_settings(), hooks }
    }

    /// No command may have run since the folder was made.
    pub fn customise(&self, customisation: &Customisation) -> io::Result<()> {
        if !customisation.settings.is_empty() {
            let mut all = self.read_settings();
            all.retain(|setting| customisation.settings.iter().all(|added| !replaces(added, setting)));
            all.extend_from_slice(&customisation.settings);
            fs_err::write(self.path.join("config"), settings::render(&all))?;
        }
        for (name, hook) in &customisation.hooks {
            let file = self.path.join("hooks").join(name);
            match hook {
                Hook::Link(target) => fs_err::os::unix::fs::symlink(target, &file)?,
                Hook::Script(text) => {
                    fs_err::write(&file, text)?;
                    fs_err::set_permissions(&file, Permissions::from_mode(0o755))?;
                }
            }
        }
        Ok(())
    }

    fn read_settings(&self) -> Vec<Setting> {
        untrusted::read(&self.path, "config").and_then(|text| settings::parse(&text).ok()).unwrap_or_default()
    }

    fn read_hook(&self, relative: &Path) -> Option<Hook> {
        if untrusted::link_above(&self.path, relative).is_some() {
            return None;
        }
        if let Ok(target) = std::fs::read_link(self.path.join(relative)) {
            return Some(Hook::Link(target.to_str()?.into()));
        }
        let script = untrusted::read(&self.path, relative).filter(|script| script.len() <= MAX_HOOK_BYTES)?;
        String::from_utf8(script).ok().map(Hook::Script)
    }
}

/// A remote has a list of refspecs, to which a set-up adds. Any other setting takes the place of the earlier one.
fn replaces(added: &Setting, earlier: &Setting) -> bool {
    added.name == earlier.name && added.subsection("remote", "fetch").is_none()
}
