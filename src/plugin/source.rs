//! Calls a source plugin, which reads plans in one format and marks their tasks done.

use wasmtime::Store;
use wasmtime::component::{HasSelf, Linker};

use super::runtime::{Runtime, Sandbox};
use super::{Plugin, PluginError, Plugins, Result};

mod bindings {
    wasmtime::component::bindgen!({ path: "plugins/wit", world: "source-plugin" });
}

pub use bindings::exports::laneway::plugin::source as api;
use bindings::laneway::plugin::files::{self, Entry, EntryKind};

/// The files that a source plugin may see. The plugin passes errors on to the user.
pub trait Files: Send + 'static {
    /// Returns each name in a folder, and whether that entry is itself a folder.
    fn entries(&self, folder: &str) -> std::result::Result<Vec<(String, bool)>, String>;
    fn read(&self, path: &str) -> std::result::Result<String, String>;
}

impl files::Host for Sandbox<Box<dyn Files>> {
    fn entries(&mut self, folder: String) -> std::result::Result<Vec<Entry>, String> {
        let mut found = self.host.entries(&folder)?;
        found.sort();
        let mut entries = Vec::new();
        for (name, is_folder) in found {
            let kind = if is_folder { EntryKind::Folder } else { EntryKind::File };
            entries.push(Entry { name, kind });
        }
        Ok(entries)
    }

    fn read(&mut self, path: String) -> std::result::Result<String, String> {
        self.host.read(&path)
    }
}

pub struct Source<'a> {
    plugin: &'a Plugin,
    runtime: &'a Runtime,
    store: Store<Sandbox<Box<dyn Files>>>,
    instance: bindings::SourcePlugin,
}

impl<'a> Source<'a> {
    pub fn new(plugins: &'a Plugins, format: &str, files: impl Files) -> Result<Self> {
        let Some((plugin, _)) = plugins.source(format) else {
            return Err(PluginError::Failed { plugin: format.into(), cause: "it is not installed".into() });
        };
        let runtime = super::runtime()?;
        let component = plugin.component(runtime)?;
        let mut store = runtime.sandbox(Box::new(files) as Box<dyn Files>);
        let instance = runtime.call(&mut store, |store| {
            let mut linker = Linker::new(&runtime.engine);
            bindings::SourcePlugin::add_to_linker::<_, HasSelf<_>>(&mut linker, |sandbox| sandbox)?;
            bindings::SourcePlugin::instantiate(store, &component, &linker)
        });
        let instance = instance.map_err(|error| plugin.failure(error))?;
        Ok(Self { plugin, runtime, store, instance })
    }

    pub fn recognises(&mut self, path: &str) -> Result<bool> {
        self.call(|guest, store| guest.call_recognises(store, path))
    }

    pub fn read(&mut self, request: &api::Request) -> Result<api::Plan> {
        self.call(|guest, store| guest.call_read(store, request))
    }

    /// The outer error is a failure of the plugin. The inner error is the plugin's reason for not marking the task.
    pub fn mark_done(&mut self, request: &api::Request, task: &str) -> Result<std::result::Result<api::Edit, String>> {
        self.call(|guest, store| guest.call_mark_done(store, request, task))
    }

    fn call<R>(
        &mut self,
        call: impl FnOnce(&api::Guest, &mut Store<Sandbox<Box<dyn Files>>>) -> wasmtime::Result<R>,
    ) -> Result<R> {
        let guest = self.instance.laneway_plugin_source();
        self.runtime.call(&mut self.store, |store| call(guest, store)).map_err(|error| self.plugin.failure(error))
    }
}
