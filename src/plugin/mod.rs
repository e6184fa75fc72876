//! Hosts WebAssembly plugins. A plugin gets no WASI, so it can do only what the WIT file lists.

mod harness;
mod installed;
mod manifest;
pub mod mcp_launcher;
mod runtime;
mod source;

use std::borrow::Cow;
use std::sync::{Arc, LazyLock, Mutex, PoisonError};

pub use harness::{Harness, api as harness_api};
pub use installed::{read, sha256};
pub use manifest::{HarnessManifest, INTERFACE, Kind, Manifest, ProgramPaths, ProviderPaths, SourceManifest, is_name};
use runtime::Runtime;
pub use source::{Files, Source, api as source_api};
use wasmtime::component::Component;

use crate::model::{Problem, ProblemKind};

macro_rules! built_in {
    ($($name:literal),*) => { [$(include_bytes!(concat!("../../plugins/dist/", $name, ".wasm"))),*] };
}

/// Earlier plugins win, both among sources that recognise a file and among harnesses whose program is installed.
const BUILT_IN: [&[u8]; 20] = built_in![
    "tasks-toml",
    "taskplane",
    "pi-crew",
    "alysis",
    "forge",
    "taskmaster",
    "beads",
    "backlog-md",
    "ralph",
    "openspec",
    "spec-kit",
    "kiro",
    "markdown",
    "claude",
    "codex",
    "gemini",
    "opencode",
    "pi",
    "acp",
    "command"
];

#[derive(Debug, thiserror::Error)]
pub enum PluginError {
    #[error("this is not a Laneway plugin: {0}")]
    Invalid(String),
    #[error("plugin `{plugin}` is built for interface {found}, and this Laneway has {INTERFACE}; upgrade {older}")]
    Interface { plugin: String, found: String, older: &'static str },
    #[error("{path} does not have the pinned SHA-256; if you trust it, pin it again with `laneway plugin add {path}`")]
    Tampered { path: String },
    #[error("plugin `{plugin}` ran out of time")]
    Deadline { plugin: String },
    #[error("plugin `{plugin}` failed: {cause}")]
    Failed { plugin: String, cause: String },
    #[error("the WebAssembly runtime cannot start: {0}")]
    Runtime(String),
}

impl From<PluginError> for Problem {
    fn from(error: PluginError) -> Self {
        Self::new(ProblemKind::System, error)
    }
}

type Result<T> = std::result::Result<T, PluginError>;

/// A plugin, compiled when it is first used.
pub struct Plugin {
    pub manifest: Manifest,
    bytes: Cow<'static, [u8]>,
    component: Mutex<Option<Component>>,
}

impl Plugin {
    fn new(bytes: Cow<'static, [u8]>) -> Result<Self> {
        Ok(Self { manifest: Manifest::read(&bytes)?, bytes, component: Mutex::new(None) })
    }

    pub fn is_built_in(&self) -> bool {
        matches!(self.bytes, Cow::Borrowed(_))
    }

    pub fn sha256(&self) -> String {
        sha256(&self.bytes)
    }

    fn component(&self, runtime: &Runtime) -> Result<Component> {
        let mut compiled = self.component.lock().unwrap_or_else(PoisonError::into_inner);
        if let Some(component) = compiled.as_ref() {
            return Ok(component.clone());
        }
        let component = Component::new(&runtime.engine, &self.bytes).map_err(|error| self.failure(error))?;
        *compiled = Some(component.clone());
        Ok(component)
    }

    fn failure(&self, error: wasmtime::Error) -> PluginError {
        let plugin = self.manifest.name.clone();
        match error.downcast_ref() {
            Some(wasmtime::Trap::Interrupt) => PluginError::Deadline { plugin },
            _ => PluginError::Failed { plugin, cause: error.root_cause().to_string() },
        }
    }
}

/// Every plugin that is installed.
pub struct Plugins {
    all: Vec<Arc<Plugin>>,
    /// One message for each pinned plugin that could not be loaded.
    load_errors: Vec<String>,
}

impl Plugins {
    pub fn built_in() -> Result<Self> {
        let mut all = Vec::new();
        for bytes in BUILT_IN {
            all.push(Arc::new(Plugin::new(Cow::Borrowed(bytes))?));
        }
        Ok(Self { all, load_errors: Vec::new() })
    }

    /// Fails if any pinned plugin could not be loaded.
    pub fn require_loaded(&self) -> std::result::Result<(), Problem> {
        if !self.load_errors.is_empty() {
            return Err(Problem::new(ProblemKind::Settings, self.load_errors.join("\n")));
        }
        Ok(())
    }

    pub fn iter(&self) -> impl Iterator<Item = &Plugin> {
        self.all.iter().map(Arc::as_ref)
    }

    pub fn source(&self, name: &str) -> Option<(&Plugin, &SourceManifest)> {
        self.sources().find(|(plugin, _)| plugin.manifest.name == name)
    }

    pub fn sources(&self) -> impl Iterator<Item = (&Plugin, &SourceManifest)> {
        self.iter().filter_map(|plugin| match &plugin.manifest.kind {
            Kind::Source(manifest) => Some((plugin, manifest)),
            Kind::Harness(_) => None,
        })
    }

    pub fn harnesses(&self) -> impl Iterator<Item = (&Plugin, &HarnessManifest)> {
        self.iter().filter_map(|plugin| match &plugin.manifest.kind {
            Kind::Harness(manifest) => Some((plugin, manifest)),
            Kind::Source(_) => None,
        })
    }

    pub fn harness(&self, name: &str) -> Option<(&Plugin, &HarnessManifest)> {
        self.harnesses().find(|(plugin, _)| plugin.manifest.name == name)
    }
}

fn runtime() -> Result<&'static Runtime> {
    static RUNTIME: LazyLock<std::result::Result<Runtime, String>> =
        LazyLock::new(|| Runtime::new(runtime::DEADLINE).map_err(|error| format!("{error:#}")));
    RUNTIME.as_ref().map_err(|cause| PluginError::Runtime(cause.clone()))
}

/// Checks that a plugin compiles, and returns its manifest.
pub fn verify(bytes: &[u8]) -> Result<Manifest> {
    let plugin = Plugin::new(bytes.to_vec().into())?;
    plugin.component(runtime()?)?;
    Ok(plugin.manifest)
}

/// Wraps the module that `cargo` builds as a component.
pub fn componentise(module: &[u8]) -> Result<Vec<u8>> {
    let encoded =
        wit_component::ComponentEncoder::default().validate(true).module(module).and_then(|encoder| encoder.encode());
    encoded.map_err(|error| PluginError::Invalid(format!("{error:#}")))
}
