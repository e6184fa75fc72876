//! Harnesses: plugins that drive an agent program.

mod commands;
mod trouble;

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
    Access, Channel, Clock, Event, Exit, Launch, McpServer, Outage, OutageKind, Outcome, Reach, Request, Session, Usage,
};
pub use commands::Commands;
use serde_json::{Value, json};
pub use trouble::Trouble;

/// One run of an agent program, from its command line to its outcome.
pub trait Harness: Default + 'static {
    fn start(&mut self, request: Request) -> Result<Launch, String>;

    /// Takes one or more whole lines of output.
    fn receive(&mut self, channel: Channel, lines: &str) -> Vec<Event>;

    /// What to send so that the working agent gets a message, if the program can take one.
    fn steer(&mut self, _message: &str) -> Option<String> {
        None
    }

    fn finish(&mut self, exit: Exit, clock: Clock) -> Outcome;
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

    fn steer(message: String) -> Option<String> {
        Self::with(|harness| harness.steer(&message))
    }

    fn finish(exit: Exit, clock: Clock) -> Outcome {
        Self::with(|harness| harness.finish(exit, clock))
    }
}

impl Launch {
    /// The words of `arguments`, with nothing yet on stdin.
    pub fn new(arguments: &str) -> Self {
        let arguments = arguments.split_whitespace().map(String::from).collect();
        Self { arguments, last_arguments: vec![], environment: vec![], defaults: vec![], files: vec![], events: vec![] }
    }

    /// Adds `name value`, if there is a value.
    pub fn option(mut self, name: &str, value: Option<impl Into<String>>) -> Self {
        self.arguments.extend(value.into_iter().flat_map(|value| [name.into(), value.into()]));
        self
    }

    /// Adds `name value` for each value.
    pub fn options(self, name: &str, values: impl IntoIterator<Item = impl Into<String>>) -> Self {
        values.into_iter().fold(self, |launch, value| launch.option(name, Some(value)))
    }

    /// The prompt on stdin, then EOF.
    pub fn prompt(self, prompt: String) -> Self {
        Self { events: vec![Event::Send(prompt), Event::CloseInput], ..self }
    }
}

impl McpServer {
    pub fn variables(&self) -> Value {
        self.environment.iter().cloned().collect()
    }

    /// In the form that most programs' settings share.
    pub fn to_json(&self) -> Value {
        json!({"command": self.program, "args": self.arguments, "env": self.variables()})
    }
}

impl Request {
    /// The text of an `.mcp.json`, if there are any servers.
    pub fn mcp_config(&self) -> Option<String> {
        let servers: Value = self.mcp_servers.iter().map(|server| (&server.name, server.to_json())).collect();
        (!self.mcp_servers.is_empty()).then(|| json!({"mcpServers": servers}).to_string())
    }

    pub fn session_id(&self) -> Option<&str> {
        self.session.as_ref().map(|session| &*session.id)
    }

    pub fn session_usage(&self) -> Usage {
        self.session.as_ref().and_then(|session| session.usage).unwrap_or(Usage::NONE)
    }
}

impl Usage {
    pub const NONE: Self = Self { input_tokens: 0, output_tokens: 0, cost_usd: Some(0.0) };

    /// Programs report a cost of 0 for a model whose prices they lack, so tokens that cost nothing cost an unknown sum.
    pub fn add(&mut self, inputs: &[u64], output_tokens: u64, cost_usd: Option<f64>) -> Event {
        let input_tokens = inputs.iter().fold(0, |sum: u64, part| sum.saturating_add(*part));
        self.input_tokens = self.input_tokens.saturating_add(input_tokens);
        self.output_tokens = self.output_tokens.saturating_add(output_tokens);
        let (total, is_free) = (
            cost_usd.map(|more| self.cost_usd.unwrap_or(0.0) + more),
            self.input_tokens == 0 && self.output_tokens == 0,
        );
        self.cost_usd = if is_free { Some(0.0) } else { total.filter(|&total| total > 0.0) };
        Event::Usage(*self)
    }
}

impl Default for Usage {
    fn default() -> Self {
        Self::NONE
    }
}

impl Event {
    /// A tool call, with the argument that says most about it.
    pub fn tool(name: &str, arguments: &serde_json::Value) -> Self {
        let subject =
            ["command", "file_path", "filePath", "path", "pattern"].iter().find_map(|key| arguments[key].as_str());
        Self::ToolStarted(subject.map_or(name.into(), |subject| format!("{name} {subject}")))
    }
}

/// The lines that are JSON of this shape. Programs print much else.
pub fn json_lines<T: serde::de::DeserializeOwned>(lines: &str) -> impl Iterator<Item = T> {
    lines.lines().filter_map(|line| serde_json::from_str(line).ok())
}

impl Exit {
    /// Whether it is consistent with a result that claims success.
    pub fn is_clean(self) -> bool {
        matches!(self, Self::Code(0) | Self::Ended)
    }

    /// Says how the program ended, with what it last wrote to stderr.
    pub fn explain(self, stderr: &str) -> String {
        let ending = match self {
            Self::Code(code) => format!("exited with status {code}"),
            Self::Signal(signal) => format!("was killed by signal {signal}"),
            Self::Ended => "had to be ended".into(),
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

    /// Keeps a program's stderr, and passes it on to the log.
    pub fn log(&mut self, lines: &str) -> Vec<Event> {
        self.push(lines);
        vec![Event::Text(lines.into())]
    }

    pub fn text(&self) -> &str {
        self.0.trim()
    }
}
