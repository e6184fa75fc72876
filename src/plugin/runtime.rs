//! Sets up Wasmtime, with its compile cache and the limits on every call.

use std::sync::{Arc, Weak};
use std::thread::{self, Thread};
use std::time::Duration;

use wasmtime::{Cache, CacheConfig, Config, Engine, EngineWeak, Store, StoreLimits, StoreLimitsBuilder};

use crate::dirs;

pub const DEADLINE: Duration = Duration::from_secs(10);
const MEMORY_BYTES: usize = 512 << 20;
/// The most that one call may hand to the host.
const RESULT_BYTES: usize = 128 << 20;
const TICK: Duration = Duration::from_millis(100);

pub struct Runtime {
    pub engine: Engine,
    deadline: Duration,
    /// Each call in progress holds a clone, so the reference count tells the ticker whether it is needed.
    calls: Arc<()>,
    ticker: Thread,
}

pub struct Sandbox<T> {
    limits: StoreLimits,
    pub host: T,
}

impl Runtime {
    pub fn new(deadline: Duration) -> wasmtime::Result<Self> {
        let mut config = Config::new();
        config.epoch_interruption(true);
        // Without a cache, plugins only load more slowly.
        let cache = cache().inspect_err(|error| tracing::warn!("compiled plugins are not cached: {error:#}"));
        config.cache(cache.ok());
        let engine = Engine::new(&config)?;
        let calls = Arc::new(());
        let weak_engine = engine.weak();
        let weak_calls = Arc::downgrade(&calls);
        let ticker =
            thread::Builder::new().name("plugin deadlines".into()).spawn(move || tick(weak_engine, weak_calls))?;
        Ok(Self { engine, deadline, calls, ticker: ticker.thread().clone() })
    }

    pub fn sandbox<T>(&self, host: T) -> Store<Sandbox<T>> {
        let limits = StoreLimitsBuilder::new()
            .memory_size(MEMORY_BYTES)
            .memories(1)
            .table_elements(1 << 20)
            .instances(16)
            .trap_on_grow_failure(true)
            .build();
        let mut store = Store::new(&self.engine, Sandbox { limits, host });
        store.set_hostcall_fuel(RESULT_BYTES);
        store.limiter(|sandbox| &mut sandbox.limits);
        store
    }

    pub fn call<T, R>(&self, store: &mut Store<Sandbox<T>>, call: impl FnOnce(&mut Store<Sandbox<T>>) -> R) -> R {
        let _in_progress = self.calls.clone();
        self.ticker.unpark();
        store.set_epoch_deadline(self.deadline.div_duration_f32(TICK) as u64 + 1);
        call(store)
    }
}

/// Advances the engine's epoch, by which deadlines are measured, while a call is in progress. The thread parks between
/// calls, so that an idle run has no wake-ups.
fn tick(engine: EngineWeak, calls: Weak<()>) {
    while calls.strong_count() > 0 {
        let is_idle = calls.strong_count() == 1;
        if is_idle {
            thread::park();
        }
        thread::sleep(TICK);
        if let Some(engine) = engine.upgrade() {
            engine.increment_epoch();
        }
    }
}

fn cache() -> wasmtime::Result<Cache> {
    let folder = dirs::plugin_cache()?;
    dirs::create_private(&folder)?;
    Cache::new(CacheConfig::new().with_directory(folder).clone())
}

#[cfg(test)]
mod tests {
    use wasmtime::{Instance, Module, Trap};

    use super::*;

    fn call(body: &str) -> wasmtime::Error {
        let runtime = Runtime::new(Duration::from_millis(300)).unwrap();
        let wasm = wat::parse_str(format!(r#"(module (memory 1) (func (export "f") {body}))"#)).unwrap();
        let module = Module::new(&runtime.engine, wasm).unwrap();
        runtime.call(&mut runtime.sandbox(()), |store| {
            let instance = Instance::new(&mut *store, &module, &[]).unwrap();
            instance.get_typed_func::<(), ()>(&mut *store, "f").unwrap().call(store, ()).unwrap_err()
        })
    }

    #[test]
    fn a_plugin_that_loops_for_ever_meets_its_deadline() {
        assert_eq!(call("(loop (br 0))").downcast_ref(), Some(&Trap::Interrupt));
    }

    #[test]
    fn a_plugin_that_allocates_without_end_meets_the_memory_cap() {
        let error = call("(loop (drop (memory.grow (i32.const 1024))) (br 0))");
        assert!(format!("{error:#}").contains("growing memory"), "{error:#}");
    }
}
