//! Lists, pins and removes plugins.

mod authoring;

use std::path::Path;

use toml_edit::{DocumentMut, Item, Table, value};

use super::{Caller, Project, Result, Service};
use crate::model::{Problem, ProblemKind};
use crate::plugin::{self, Kind, Plugin};
use crate::protocol::{ListedPlugin, NoParams, OfPlugin, PluginAt, PluginKind, PluginList};
use crate::{config, dirs, text};

/// Where added plugins are stored, relative to the repository's root.
const FOLDER: &str = ".laneway/plugins";

impl Service {
    /// Outside a repository, only the built-in plugins are listed.
    pub fn list_plugins(&self, _: NoParams, _: &Caller) -> Result<PluginList> {
        let plugins = match self.project() {
            Ok(project) => project.plugins,
            Err(_) => self.built_in_plugins()?,
        };
        plugins.require_loaded()?;
        Ok(PluginList { plugins: plugins.iter().map(listed_plugin).collect() })
    }

    /// Copies the plugin into the repository, and pins it in the settings.
    pub fn add_plugin(&self, PluginAt { path }: PluginAt, caller: &Caller) -> Result<PluginList> {
        let project = self.project()?;
        let bytes = plugin::read(&self.folder()?.join(path))?;
        let name = plugin::verify(&bytes)?.name;
        if project.plugins.iter().any(|plugin| plugin.is_built_in() && plugin.manifest.name == name) {
            return Err(refused(format!("`{name}` is the name of a built-in plugin")));
        }
        // A settings file with only the pin in it would turn off the checks that are found without one.
        if !project.repo.root().join(config::FILE).exists() {
            self.init(NoParams {}, caller)?;
        }
        let stored = format!("{FOLDER}/{name}.wasm");
        project.edit_pins(|pins| {
            fs_err::create_dir_all(project.repo.root().join(FOLDER))?;
            dirs::replace(&project.repo.root().join(&stored), &bytes)?;
            let pin = Table::from_iter([("path", value(&stored)), ("sha256", value(plugin::sha256(&bytes)))]);
            pins[&name] = Item::Table(pin);
            Ok(())
        })?;
        self.list_plugins(NoParams {}, caller)
    }

    pub fn remove_plugin(&self, OfPlugin { name }: OfPlugin, caller: &Caller) -> Result<PluginList> {
        let project = self.project()?;
        project.edit_pins(|pins| {
            let pin = pins
                .remove(&name)
                .ok_or_else(|| Problem::new(ProblemKind::NotFound, format!("no plugin `{name}` was added")))?;
            // A file that the user keeps elsewhere is theirs.
            if let Some(path) = pin.get("path").and_then(Item::as_str)
                && Path::new(path).parent() == Some(Path::new(FOLDER))
                && path.ends_with(".wasm")
            {
                dirs::remove(&project.repo.root().join(path))?;
            }
            Ok(())
        })?;
        self.list_plugins(NoParams {}, caller)
    }
}

impl Project {
    /// Edits the `[plugins]` table of the settings file, and keeps the rest of the file as it is.
    fn edit_pins(&self, edit: impl FnOnce(&mut Table) -> Result<()>) -> Result<()> {
        let invalid = |cause: &dyn ToString| {
            Problem::new(ProblemKind::Settings, format!("{}: {}", config::FILE, cause.to_string()))
        };
        let path = self.repo.root().join(config::FILE);
        let before = dirs::if_found(text::read(&path))?.unwrap_or_default();
        let mut settings: DocumentMut = before.parse().map_err(|error| invalid(&error))?;
        let pins = settings
            .entry("plugins")
            .or_insert(Item::Table(Table::new()))
            .as_table_mut()
            .ok_or_else(|| invalid(&"`plugins` must be a table"))?;
        pins.set_implicit(true);
        edit(pins)?;
        Ok(dirs::replace(&path, settings.to_string())?)
    }
}

fn listed_plugin(plugin: &Plugin) -> ListedPlugin {
    let kind = if matches!(plugin.manifest.kind, Kind::Source(_)) { PluginKind::Source } else { PluginKind::Harness };
    ListedPlugin { name: plugin.manifest.name.clone(), kind, built_in: plugin.is_built_in(), sha256: plugin.sha256() }
}

fn refused(cause: String) -> Problem {
    Problem::new(ProblemKind::Refused, cause)
}
