//! Makes, builds, pins and removes plugins.

use std::path::Path;
use std::time::Duration;

use serde_json::{Value, json};
use toml_edit::{DocumentMut, Item, Table, value};

use super::{Caller, Project, Result, Service};
use crate::model::{Problem, ProblemKind};
use crate::plugin::{self, Kind, Manifest};
use crate::process::{Channel, Process};
use crate::protocol::{ListedPlugin, NewPlugin, NoParams, OfPlugin, PluginAt, PluginKind, PluginList, PluginPath};
use crate::{config, dirs, text};

const FOLDER: &str = ".laneway/plugins";
const TARGET: &str = "wasm32-unknown-unknown";
const BUILD_TIMEOUT: Duration = Duration::from_secs(30 * 60);

impl Service {
    pub fn list_plugins(&self, _: NoParams, _: &Caller) -> Result<PluginList> {
        let plugins = self.project().map(|project| project.plugins).or_else(|_| self.built_in())?;
        plugins.require_loaded()?;
        let describe = |plugin: &plugin::Plugin| ListedPlugin {
            name: plugin.manifest.name.clone(),
            kind: if matches!(plugin.manifest.kind, Kind::Source(_)) {
                PluginKind::Source
            } else {
                PluginKind::Harness
            },
            built_in: plugin.is_built_in(),
            sha256: plugin.sha256(),
        };
        Ok(PluginList { plugins: plugins.iter().map(describe).collect() })
    }

    /// Writes a crate that works as it is.
    pub fn new_plugin(&self, NewPlugin { path, kind }: NewPlugin, _: &Caller) -> Result<PluginPath> {
        let folder = self.folder()?.join(&path);
        let name = folder.file_name().unwrap_or_default().to_string_lossy().into_owned();
        if folder.exists() || !plugin::is_name(&name) {
            return Err(refused(format!("{path} must be a new folder, named in lower-case letters, digits and `-`")));
        }
        let code =
            if kind == PluginKind::Source { include_str!("source.rs.jinja") } else { include_str!("harness.rs.jinja") };
        let templates = [
            ("Cargo.toml", include_str!("Cargo.toml.jinja")),
            ("plugin.toml", include_str!("plugin.toml.jinja")),
            ("src/lib.rs", code),
        ];
        for inner in ["src", "wit"] {
            fs_err::create_dir_all(folder.join(inner))?;
        }
        for (file, template) in templates {
            fs_err::write(
                folder.join(file),
                text::render(template, json!({"name": name, "kind": kind, "interface": plugin::INTERFACE}))? + "\n",
            )?;
        }
        fs_err::write(folder.join("wit/plugin.wit"), include_str!("../../../plugins/wit/plugin.wit"))?;
        fs_err::write(folder.join(".gitignore"), "/target\n")?;
        Ok(PluginPath { path: folder.display().to_string() })
    }

    pub fn build_plugin(&self, PluginAt { path }: PluginAt, caller: &Caller) -> Result<PluginPath> {
        let folder = self.folder()?.join(&path);
        if !folder.join("plugin.toml").is_file() {
            return Err(
                refused(format!("{path} has no plugin.toml")).hint("`laneway plugin new` makes a plugin's folder")
            );
        }
        let (mut messages, mut errors) = (Vec::new(), Vec::new());
        let cargo = Process::new("cargo", &folder, BUILD_TIMEOUT).args([
            "build",
            "--release",
            "--message-format=json-render-diagnostics",
            "--target",
            TARGET,
        ]);
        let ended = cargo.run(&caller.cancel, |channel, bytes| {
            if channel == Channel::Stdout { &mut messages } else { &mut errors }.extend(bytes)
        })?;
        let artifacts = String::from_utf8_lossy(&messages)
            .lines()
            .filter_map(|line| serde_json::from_str::<Value>(line).ok())
            .collect::<Vec<_>>();
        let mut files =
            artifacts.iter().flat_map(|message| message["filenames"].as_array()).flatten().filter_map(Value::as_str);
        let Some(module) = files.rfind(|file| file.ends_with(".wasm")).filter(|_| ended.exit.succeeded()) else {
            let cause =
                format!("`cargo build` {}\n{}", ended.exit, text::abridge(&String::from_utf8_lossy(&errors), 8000));
            return Err(refused(cause).hint(format!("it needs Rust's {TARGET} target: `rustup target add {TARGET}`")));
        };
        let component = plugin::componentise(&fs_err::read(module)?)?;
        let built = folder.join(Manifest::read(&component)?.name).with_added_extension("wasm");
        fs_err::write(&built, component)?;
        Ok(PluginPath { path: built.display().to_string() })
    }

    /// Copies the plugin into the repository, and pins it in the settings.
    pub fn add_plugin(&self, PluginAt { path }: PluginAt, caller: &Caller) -> Result<PluginList> {
        let (project, bytes) = (self.project()?, plugin::read(&self.folder()?.join(path))?);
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
            pins[&name] =
                Item::Table(Table::from_iter([("path", value(&stored)), ("sha256", value(plugin::sha256(&bytes)))]));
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
            let stored = pin
                .get("path")
                .and_then(Item::as_str)
                .filter(|path| Path::new(path).parent() == Some(Path::new(FOLDER)) && path.ends_with(".wasm"));
            Ok(stored.map_or(Ok(()), |path| dirs::remove(&project.repo.root().join(path)))?)
        })?;
        self.list_plugins(NoParams {}, caller)
    }
}

impl Project {
    fn edit_pins(&self, edit: impl FnOnce(&mut Table) -> Result<()>) -> Result<()> {
        let invalid = |cause: &dyn ToString| {
            Problem::new(ProblemKind::Settings, format!("{}: {}", config::FILE, cause.to_string()))
        };
        let path = self.repo.root().join(config::FILE);
        let mut settings: DocumentMut =
            dirs::if_found(text::read(&path))?.unwrap_or_default().parse().map_err(|error| invalid(&error))?;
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

fn refused(cause: String) -> Problem {
    Problem::new(ProblemKind::Refused, cause)
}
