//! Calls a source plugin.

use wasmtime::Store;
use wasmtime::component::{HasSelf, Linker};

use super::runtime::{Runtime, Sandbox};
use super::{Plugin, PluginError, Plugins, Result};

mod bindings {
    wasmtime::component::bindgen!({ path: "plugins/wit", world: "source-plugin" });
}

pub use bindings::exports::laneway::plugin::source as api;
use bindings::laneway::plugin::files::{self, Entry, EntryKind};

/// What a source is allowed to see. Errors are for the plugin to pass on to the user.
pub trait Files: Send + 'static {
    /// Each name, and whether it is a folder.
    fn entries(&self, folder: &str) -> std::result::Result<Vec<(String, bool)>, String>;
    fn read(&self, path: &str) -> std::result::Result<String, String>;
}

impl files::Host for Sandbox<Box<dyn Files>> {
    fn entries(&mut self, folder: String) -> std::result::Result<Vec<Entry>, String> {
        let mut found = self.host.entries(&folder)?;
        found.sort();
        let entry =
            |(name, is_folder)| Entry { name, kind: if is_folder { EntryKind::Folder } else { EntryKind::File } };
        Ok(found.into_iter().map(entry).collect())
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
        let found = plugins.source(format);
        let (plugin, _) =
            found.ok_or_else(|| PluginError::Failed { plugin: format.into(), cause: "it is not installed".into() })?;
        let runtime = super::runtime()?;
        let component = plugin.component(runtime)?;
        let mut store = runtime.sandbox(Box::new(files) as Box<dyn Files>);
        let instance = runtime.call(&mut store, |store| {
            let mut linker = Linker::new(&runtime.engine);
            bindings::SourcePlugin::add_to_linker::<_, HasSelf<_>>(&mut linker, |sandbox| sandbox)?;
            bindings::SourcePlugin::instantiate(store, &component, &linker)
        });
        Ok(Self { plugin, runtime, store, instance: instance.map_err(|error| plugin.failure(error))? })
    }

    pub fn recognises(&mut self, path: &str) -> Result<bool> {
        self.call(|guest, store| guest.call_recognises(store, path))
    }

    pub fn read(&mut self, request: &api::Request) -> Result<api::Plan> {
        self.call(|guest, store| guest.call_read(store, request))
    }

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
