//! The trait and helpers for harnesses, the plugins that drive an agent program.

mod error;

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
pub use error::AgentError;
use serde_json::{Value, json};

/// One run of an agent program, from its command line to its outcome.
pub trait Harness: Default + 'static {
    fn start(&mut self, request: Request) -> Result<Launch, String>;

    /// Takes one or more whole lines of output.
    fn receive(&mut self, channel: Channel, lines: &str) -> Vec<Event>;

    /// Returns the input that passes a message to the working agent, or `None` if the program cannot take one.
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
    /// Creates a launch whose arguments are the words of `arguments`, with nothing yet on stdin.
    pub fn new(arguments: &str) -> Self {
        let arguments = arguments.split_whitespace().map(String::from).collect();
        Self { arguments, last_arguments: vec![], environment: vec![], defaults: vec![], files: vec![], events: vec![] }
    }

    /// Adds the arguments `name value`, if there is a value.
    pub fn option(mut self, name: &str, value: Option<impl Into<String>>) -> Self {
        if let Some(value) = value {
            self.arguments.push(name.to_owned());
            self.arguments.push(value.into());
        }
        self
    }

    /// Adds the arguments `name value` for each value.
    pub fn options(mut self, name: &str, values: impl IntoIterator<Item = impl Into<String>>) -> Self {
        for value in values {
            self = self.option(name, Some(value));
        }
        self
    }

    /// Sets an environment variable, in place of any value that the user has given it.
    pub fn variable(mut self, name: &str, value: impl Into<String>) -> Self {
        self.environment.push((name.to_owned(), value.into()));
        self
    }

    /// Sends the prompt on stdin, and then closes stdin.
    pub fn prompt(self, prompt: String) -> Self {
        Self { events: vec![Event::Send(prompt), Event::CloseInput], ..self }
    }
}

impl McpServer {
    /// Returns the server's environment variables as a JSON object.
    pub fn environment_json(&self) -> Value {
        self.environment.iter().cloned().collect()
    }

    /// Returns the server in the form that most programs' settings share.
    pub fn to_json(&self) -> Value {
        json!({"command": self.program, "args": self.arguments, "env": self.environment_json()})
    }
}

impl Request {
    /// Returns the text of an `.mcp.json`, or `None` if there are no servers.
    pub fn mcp_config(&self) -> Option<String> {
        if self.mcp_servers.is_empty() {
            return None;
        }
        let servers: Value = self.mcp_servers.iter().map(|server| (&server.name, server.to_json())).collect();
        Some(json!({"mcpServers": servers}).to_string())
    }

    /// Returns the id of the session to resume, if there is one.
    pub fn session_id(&self) -> Option<&str> {
        self.session.as_ref().map(|session| session.id.as_str())
    }

    /// Returns what earlier processes of the resumed session have used.
    pub fn session_usage(&self) -> Usage {
        self.session.as_ref().and_then(|session| session.usage).unwrap_or(Usage::NONE)
    }
}

impl Usage {
    pub const NONE: Self = Self { input_tokens: 0, output_tokens: 0, cost_usd: Some(0.0) };

    /// Adds to the totals, and returns the event that reports them. `inputs` has a count for each kind of input token.
    pub fn add(&mut self, inputs: &[u64], output_tokens: u64, cost_usd: Option<f64>) -> Event {
        for &input_tokens in inputs {
            self.input_tokens = self.input_tokens.saturating_add(input_tokens);
        }
        self.output_tokens = self.output_tokens.saturating_add(output_tokens);

        if self.input_tokens == 0 && self.output_tokens == 0 {
            self.cost_usd = Some(0.0);
        } else {
            let total = cost_usd.map(|cost| self.cost_usd.unwrap_or(0.0) + cost);
            // Programs report a cost of 0 for a model whose prices they lack, so 0 means that the cost is unknown.
            self.cost_usd = total.filter(|&total| total > 0.0);
        }
        Event::Usage(*self)
    }
}

impl Default for Usage {
    fn default() -> Self {
        Self::NONE
    }
}

impl Event {
    /// Creates the event for a tool call, labelled with the tool's name and its most informative argument.
    pub fn tool_started(name: &str, arguments: &Value) -> Self {
        for key in ["command", "file_path", "filePath", "path", "pattern"] {
            if let Some(argument) = arguments[key].as_str() {
                return Self::ToolStarted(format!("{name} {argument}"));
            }
        }
        Self::ToolStarted(name.to_owned())
    }
}

/// Parses each line as a `T`. Lines that do not parse are skipped, because programs print much else.
pub fn json_lines<T: serde::de::DeserializeOwned>(lines: &str) -> impl Iterator<Item = T> {
    lines.lines().filter_map(|line| serde_json::from_str(line).ok())
}

impl Exit {
    /// Returns whether this exit is consistent with a result that claims success.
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

/// A buffer that keeps only the last `LIMIT` bytes of a stream.
#[derive(Default)]
pub struct Tail<const LIMIT: usize>(String);

/// The end of a program's stderr, which explains a failure.
pub type StderrTail = Tail<2000>;

/// The end of an agent's message, for programs that send it in pieces.
pub type MessageTail = Tail<{ 256 * 1024 }>;

impl<const LIMIT: usize> Tail<LIMIT> {
    pub fn push(&mut self, text: &str) {
        self.0.push_str(text);
        let excess = self.0.len().saturating_sub(LIMIT);
        let start = self.0.ceil_char_boundary(excess);
        self.0.drain(..start);
    }

    /// Keeps the lines, and returns the event that writes them to the log.
    pub fn push_and_log(&mut self, lines: &str) -> Vec<Event> {
        self.push(lines);
        vec![Event::Text(lines.into())]
    }

    pub fn text(&self) -> &str {
        self.0.trim()
    }

    /// Returns the event that writes the kept text to the log, or `None` if the text is blank.
    pub fn text_event(&self) -> Option<Event> {
        if self.text().is_empty() {
            return None;
        }
        Some(Event::Text(self.text().to_owned()))
    }
}
