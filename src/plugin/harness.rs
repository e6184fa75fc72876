//! Calls a harness plugin, which says how to start an agent program and interprets that program's output.

use wasmtime::Store;
use wasmtime::component::Linker;

use super::runtime::{Runtime, Sandbox};
use super::{Plugin, Result};

mod bindings {
    wasmtime::component::bindgen!({ path: "plugins/wit", world: "harness-plugin" });
}

pub use bindings::exports::laneway::plugin::harness as api;

/// An instance of a harness plugin, which serves one run of an agent program.
pub struct Harness<'a> {
    plugin: &'a Plugin,
    runtime: &'a Runtime,
    store: Store<Sandbox<()>>,
    instance: bindings::HarnessPlugin,
}

impl<'a> Harness<'a> {
    pub fn new(plugin: &'a Plugin) -> Result<Self> {
        let runtime = super::runtime()?;
        let component = plugin.component(runtime)?;
        let linker = Linker::new(&runtime.engine);
        let mut store = runtime.sandbox(());
        let instance =
            runtime.call(&mut store, |store| bindings::HarnessPlugin::instantiate(store, &component, &linker));
        let instance = instance.map_err(|error| plugin.failure(error))?;
        Ok(Self { plugin, runtime, store, instance })
    }

    pub fn start(&mut self, request: &api::Request) -> Result<api::Launch> {
        self.call(|guest, store| guest.call_start(store, request)?.map_err(wasmtime::Error::msg))
    }

    pub fn receive(&mut self, channel: api::Channel, lines: &str) -> Result<Vec<api::Event>> {
        self.call(|guest, store| guest.call_receive(store, channel, lines))
    }

    pub fn steer(&mut self, message: &str) -> Result<Option<String>> {
        self.call(|guest, store| guest.call_steer(store, message))
    }

    pub fn finish(&mut self, exit: api::Exit) -> Result<api::Outcome> {
        let now = jiff::Timestamp::now();
        let utc_offset = jiff::tz::TimeZone::system().to_offset(now).seconds();
        let clock = api::Clock { now: now.as_second(), utc_offset };
        self.call(|guest, store| guest.call_finish(store, exit, clock))
    }

    fn call<R>(&mut self, call: impl FnOnce(&api::Guest, &mut Store<Sandbox<()>>) -> wasmtime::Result<R>) -> Result<R> {
        let guest = self.instance.laneway_plugin_harness();
        self.runtime.call(&mut self.store, |store| call(guest, store)).map_err(|error| self.plugin.failure(error))
    }
}
