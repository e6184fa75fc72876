//! The WebAssembly host. Plugins get no WASI: what the WIT file lists is all that they can do.

mod harness;
mod manifest;
mod runtime;
mod source;

use std::sync::{Mutex, OnceLock, PoisonError};

pub use harness::{Harness, api as harness_api};
pub use manifest::{HarnessManifest, Kind, Manifest, SourceManifest};
use runtime::Runtime;
pub use source::{Files, Source, api as source_api};
use wasmtime::component::Component;

use crate::protocol::{Problem, ProblemKind};

macro_rules! built_in {
    ($($name:literal),*) => { [$(include_bytes!(concat!("../../plugins/dist/", $name, ".wasm"))),*] };
}

/// With no settings, the first harness whose program is installed is used.
const BUILT_IN: [&[u8]; 8] = built_in!["tasks-toml", "claude", "codex", "gemini", "opencode", "pi", "acp", "command"];

#[derive(Debug, thiserror::Error)]
pub enum PluginError {
    #[error("this is not a Laneway plugin: {0}")]
    Invalid(String),
    #[error("plugin `{plugin}` is built for interface {found}, and this Laneway has {}", manifest::INTERFACE)]
    Interface { plugin: String, found: String },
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
    bytes: &'static [u8],
    component: Mutex<Option<Component>>,
}

impl Plugin {
    fn new(bytes: &'static [u8]) -> Result<Self> {
        Ok(Self { manifest: Manifest::read(bytes)?, bytes, component: Mutex::new(None) })
    }

    fn component(&self, runtime: &Runtime) -> Result<Component> {
        let mut compiled = self.component.lock().unwrap_or_else(PoisonError::into_inner);
        let component = match &*compiled {
            Some(component) => component.clone(),
            None => Component::new(&runtime.engine, self.bytes).map_err(|error| self.failure(error))?,
        };
        Ok(compiled.insert(component).clone())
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
    all: Vec<Plugin>,
    runtime: OnceLock<std::result::Result<Runtime, String>>,
}

impl Plugins {
    pub fn built_in() -> Result<Self> {
        Ok(Self { all: BUILT_IN.into_iter().map(Plugin::new).collect::<Result<_>>()?, runtime: OnceLock::new() })
    }

    pub fn sources(&self) -> impl Iterator<Item = (&Plugin, &SourceManifest)> {
        self.all.iter().filter_map(|plugin| match &plugin.manifest.kind {
            Kind::Source(manifest) => Some((plugin, manifest)),
            Kind::Harness(_) => None,
        })
    }

    pub fn harnesses(&self) -> impl Iterator<Item = (&Plugin, &HarnessManifest)> {
        self.all.iter().filter_map(|plugin| match &plugin.manifest.kind {
            Kind::Harness(manifest) => Some((plugin, manifest)),
            Kind::Source(_) => None,
        })
    }

    pub fn harness(&self, name: &str) -> Option<(&Plugin, &HarnessManifest)> {
        self.harnesses().find(|(plugin, _)| plugin.manifest.name == name)
    }

    fn runtime(&self) -> Result<&Runtime> {
        let runtime =
            self.runtime.get_or_init(|| Runtime::new(runtime::DEADLINE).map_err(|error| format!("{error:#}")));
        runtime.as_ref().map_err(|cause| PluginError::Runtime(cause.clone()))
    }
}
