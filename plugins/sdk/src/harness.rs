//! Harnesses: plugins that drive an agent program.

use std::any::Any;
use std::cell::RefCell;
use std::marker::PhantomData;

#[doc(hidden)]
pub mod bindings {
    wit_bindgen::generate!({
        path: "../wit",
        world: "harness-plugin",
        pub_export_macro: true,
        export_macro_name: "export_harness_bindings",
        default_bindings_module: "laneway_sdk::harness::bindings",
    });
}

use bindings::exports::laneway::plugin::harness::Guest;
pub use bindings::exports::laneway::plugin::harness::{
    Access, Channel, Event, Exit, Launch, Outage, OutageKind, Outcome, Request, Usage,
};

/// One run of an agent program, from its command line to its outcome.
pub trait Harness: Default + 'static {
    fn start(&mut self, request: Request) -> Result<Launch, String>;

    /// Takes one or more whole lines of output.
    fn receive(&mut self, channel: Channel, lines: &str) -> Vec<Event>;

    fn finish(&mut self, exit: Exit) -> Outcome;
}

/// Exports a type that implements [`Harness`].
#[macro_export]
macro_rules! export_harness {
    ($harness:ty) => {
        #[cfg(target_arch = "wasm32")]
        const _: () = {
            $crate::embed_manifest!();
            type Exported = $crate::harness::Stateful<$harness>;
            $crate::harness::bindings::export_harness_bindings!(Exported);
        };
    };
}

/// Keeps a harness alive between the host's calls.
#[doc(hidden)]
pub struct Stateful<H>(PhantomData<H>);

impl<H: Harness> Stateful<H> {
    fn with<T>(call: impl FnOnce(&mut H) -> T) -> T {
        thread_local!(static HARNESS: RefCell<Option<Box<dyn Any>>> = const { RefCell::new(None) });
        HARNESS.with_borrow_mut(|slot| {
            let harness = slot.get_or_insert_with(|| Box::new(H::default()));
            call(harness.downcast_mut().expect("a plugin exports one harness"))
        })
    }
}

impl<H: Harness> Guest for Stateful<H> {
    fn start(request: Request) -> Result<Launch, String> {
        Self::with(|harness| harness.start(request))
    }

    fn receive(channel: Channel, lines: String) -> Vec<Event> {
        Self::with(|harness| harness.receive(channel, &lines))
    }

    fn finish(exit: Exit) -> Outcome {
        Self::with(|harness| harness.finish(exit))
    }
}

impl Exit {
    /// Says how the program ended, with what it last wrote to stderr.
    pub fn explain(self, stderr: &str) -> String {
        let ending = match self {
            Self::Code(code) => format!("exited with status {code}"),
            Self::Signal(signal) => format!("was killed by signal {signal}"),
            Self::Lingered => "did not exit".into(),
        };
        if stderr.is_empty() { ending } else { format!("{ending}: {stderr}") }
    }
}

/// The last `LIMIT` bytes of a stream.
#[derive(Default)]
pub struct Tail<const LIMIT: usize>(String);

impl<const LIMIT: usize> Tail<LIMIT> {
    pub fn push(&mut self, text: &str) {
        self.0.push_str(text);
        self.0.drain(..self.0.ceil_char_boundary(self.0.len().saturating_sub(LIMIT)));
    }

    pub fn text(&self) -> &str {
        self.0.trim()
    }
}
