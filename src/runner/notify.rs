//! Tells the user that a run needs them.

use std::path::Path;
use std::time::Duration;

use super::client::encode;
use crate::process::{Cancel, Leftovers, Process};
use crate::protocol::Event;

const TIMEOUT: Duration = Duration::from_secs(30);

/// Runs the `notify` command with the event on its stdin. A failure is only logged.
pub fn notify(command: &str, root: &Path, event: &Event) {
    let process = Process { leftovers: Leftovers::Spare, ..Process::shell(command, root, TIMEOUT) }
        .env("LANEWAY_RUN", &event.run);
    match encode(event).and_then(|line| process.stdin(line).run(&Cancel::NEVER, |_, _| {})) {
        Ok(ended) if ended.exit.succeeded() => {}
        Ok(ended) => tracing::warn!("the notify command {}", ended.exit),
        Err(error) => tracing::warn!("the notify command could not start: {error}"),
    }
}
