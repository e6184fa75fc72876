//! Puts causes, events, tasks and actions into words. Nothing here does I/O.
//!
//! A cause says only what happened. What a person can do next comes from the actions, which suit every client.

mod actions;
mod causes;
mod events;
mod notes;
mod refusals;
mod results;
mod tasks;

pub use actions::*;
pub use events::describe;
pub use refusals::*;
pub use tasks::{has_unknown_usage, outline_state, prerequisite_message, task_reason, task_text, task_title};
