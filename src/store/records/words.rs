//! Stores a cause or a note twice: in words for clients, and as a typed `detail` for the engine.
//!
//! Format 1 has only the words. Events flatten these records into their own members, so a doc comment on one of them
//! would become the description of each such event.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::causes::{Cause, Note};
use super::convert::Record;
use crate::model;

#[derive(Clone, Serialize, Deserialize, JsonSchema)]
pub struct Reason {
    reason: String,
    #[schemars(skip)]
    detail: Option<Box<Cause>>,
}

impl Record for Reason {
    type Model = model::Cause;

    fn from_model(cause: &model::Cause) -> Self {
        Self { reason: cause.to_string(), detail: Some(Box::new(Cause::from_model(cause))) }
    }

    fn into_model(self) -> model::Cause {
        match self.detail {
            Some(cause) => Cause::into_model(*cause),
            None => model::Cause::Recorded { reason: self.reason },
        }
    }
}

// A flattened `Option<Reason>` would take a damaged `detail` for the absence of a cause.
#[derive(Clone, Serialize, Deserialize, JsonSchema)]
pub struct OptionalReason {
    #[serde(default, skip_serializing_if = "Option::is_none")]
    reason: Option<String>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    #[schemars(skip)]
    detail: Option<Box<Cause>>,
}

impl Record for OptionalReason {
    type Model = Option<model::Cause>;

    fn from_model(cause: &Option<model::Cause>) -> Self {
        match cause.as_ref().map(Reason::from_model) {
            Some(Reason { reason, detail }) => Self { reason: Some(reason), detail },
            None => Self { reason: None, detail: None },
        }
    }

    fn into_model(self) -> Option<model::Cause> {
        let reason = self.reason?;
        Some(Reason { reason, detail: self.detail }.into_model())
    }
}

#[derive(Clone, Serialize, Deserialize, JsonSchema)]
pub struct Message {
    message: String,
    #[schemars(skip)]
    detail: Option<Note>,
}

impl Record for Message {
    type Model = model::Note;

    fn from_model(note: &model::Note) -> Self {
        Self { message: note.to_string(), detail: Some(Note::from_model(note)) }
    }

    fn into_model(self) -> model::Note {
        match self.detail {
            Some(note) => note.into_model(),
            None => model::Note::Text { text: self.message },
        }
    }
}

#[derive(Clone, Serialize, Deserialize, JsonSchema)]
pub struct Notes {
    /// Flaky checks, and findings of the final review below its threshold.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    notes: Vec<String>,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    #[schemars(skip)]
    detail: Vec<Note>,
}

impl Record for Notes {
    type Model = Vec<model::Note>;

    fn from_model(notes: &Vec<model::Note>) -> Self {
        Self {
            notes: notes.iter().map(ToString::to_string).collect(),
            detail: notes.iter().map(Note::from_model).collect(),
        }
    }

    fn into_model(self) -> Vec<model::Note> {
        if self.detail.is_empty() {
            self.notes.into_iter().map(|text| model::Note::Text { text }).collect()
        } else {
            self.detail.into_model()
        }
    }
}
