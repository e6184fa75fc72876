//! Writes the crate of a new plugin, and builds it.

use std::path::Path;
use std::time::Duration;

use serde_json::{Value, json};

use super::refused;
use crate::plugin::{self, Manifest};
use crate::process::{Cancel, Channel, Process};
use crate::protocol::{NewPlugin, PluginAt, PluginKind, PluginPath};
use crate::service::{Caller, Result, Service};
use crate::text;

const TARGET: &str = "wasm32-unknown-unknown";
const BUILD_TIMEOUT: Duration = Duration::from_mins(30);
const MAX_ERROR_BYTES: usize = 8000;

impl Service {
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
            let values = json!({"name": name, "kind": kind, "interface": plugin::INTERFACE});
            fs_err::write(folder.join(file), text::render(template, values)? + "\n")?;
        }
        fs_err::write(folder.join("wit/plugin.wit"), include_str!("../../../plugins/wit/plugin.wit"))?;
        fs_err::write(folder.join(".gitignore"), "/target\n")?;
        Ok(PluginPath { path: folder.display().to_string() })
    }

    pub fn build_plugin(&self, PluginAt { path }: PluginAt, caller: &Caller) -> Result<PluginPath> {
        let folder = self.folder()?.join(&path);
        if !folder.join("plugin.toml").is_file() {
            let hint = "`laneway plugin new` makes a plugin's folder";
            return Err(refused(format!("{path} has no plugin.toml")).hint(hint));
        }
        let module = cargo_build(&folder, &caller.cancel)?;
        let component = plugin::componentise(&fs_err::read(module)?)?;
        let built = folder.join(Manifest::read(&component)?.name).with_added_extension("wasm");
        fs_err::write(&built, component)?;
        Ok(PluginPath { path: built.display().to_string() })
    }
}

/// Builds the crate in `folder`, and returns the path of its WebAssembly module.
fn cargo_build(folder: &Path, cancel: &Cancel) -> Result<String> {
    let arguments = ["build", "--release", "--message-format=json-render-diagnostics", "--target", TARGET];
    let mut stdout: Vec<u8> = Vec::new();
    let mut stderr: Vec<u8> = Vec::new();
    let ended = Process::new("cargo", folder, BUILD_TIMEOUT).args(arguments).run(cancel, |channel, bytes| {
        if channel == Channel::Stdout {
            stdout.extend_from_slice(bytes);
        } else {
            stderr.extend_from_slice(bytes);
        }
    })?;
    if ended.exit.succeeded()
        && let Some(module) = last_wasm_file(&String::from_utf8_lossy(&stdout))
    {
        return Ok(module);
    }
    let errors = String::from_utf8_lossy(&stderr);
    let cause = format!("`cargo build` {}\n{}", ended.exit, text::abridge(&errors, MAX_ERROR_BYTES));
    Err(refused(cause).hint(format!("it needs Rust's {TARGET} target: `rustup target add {TARGET}`")))
}

/// Returns the last `.wasm` file that cargo's JSON messages name.
fn last_wasm_file(cargo_output: &str) -> Option<String> {
    let messages: Vec<Value> = cargo_output.lines().filter_map(|line| serde_json::from_str(line).ok()).collect();
    let files = messages.iter().filter_map(|message| message["filenames"].as_array()).flatten();
    files.filter_map(Value::as_str).rfind(|file| file.ends_with(".wasm")).map(String::from)
}
