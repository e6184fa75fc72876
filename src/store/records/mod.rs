//! How events are spelled in the journal and to clients.
//!
//! Each record mirrors a type of the model or the engine, so a change there does not compile until it is made here too.
//! The JSON must stay as it is: a renamed member keeps its spelling with `#[serde(rename)]`, and a new member needs a
//! default. `samples.jsonl` holds every spelling, and the tests compare the records with it.
//!
//! Clients see the records that derive `JsonSchema`, and their doc comments become descriptions in the event schema.
//! The members named in [`JOURNAL_ONLY`] are not sent to clients.

mod attempts;
mod causes;
mod checks;
mod convert;
mod plan;
mod run;
mod run_events;
mod settings;
mod summary;
mod task_events;
#[cfg(test)]
mod tests;
mod words;

pub use convert::Record;
pub use run_events::RunEvent;
pub use summary::Summary;
pub use task_events::TaskEvent;

/// `pinned` holds what a run needs in order to resume, and `detail` holds a typed cause or note.
pub const JOURNAL_ONLY: [&str; 2] = ["pinned", "detail"];

/// Returns the schemas of a run's events and of a task's events.
pub fn event_schemas(generator: &mut schemars::SchemaGenerator) -> Vec<schemars::Schema> {
    vec![generator.subschema_for::<RunEvent>(), generator.subschema_for::<TaskEvent>()]
}
