//! Converts events to rows of the journal, and rows to events.

use serde::Deserialize;
use serde_json::value::RawValue;
use serde_json::{Map, Value};

use super::records::{JOURNAL_ONLY, Record, RunEvent, TaskEvent};
use super::{Result, StoreError};
use crate::engine::Event;
use crate::{present, protocol};

/// The columns that say what an event is.
pub struct Encoded {
    pub kind: String,
    pub task: Option<String>,
    /// A JSON object.
    pub data: String,
}

pub struct Row {
    pub seq: u64,
    pub ts: String,
    pub event: Encoded,
}

impl Encoded {
    pub fn new(event: &Event) -> serde_json::Result<Self> {
        #[derive(Deserialize)]
        struct Tagged<'a> {
            r#type: String,
            #[serde(borrow)]
            data: &'a RawValue,
        }
        let json = match event {
            Event::Run(event) => serde_json::to_string(&RunEvent::from_model(event))?,
            Event::Task(_, event) => serde_json::to_string(&TaskEvent::from_model(event))?,
        };
        let task = match event {
            Event::Run(_) => None,
            Event::Task(task, _) => Some(task.clone()),
        };
        let tagged: Tagged = serde_json::from_str(&json)?;
        Ok(Self { kind: tagged.r#type, task, data: tagged.data.get().into() })
    }

    pub fn decode(&self) -> serde_json::Result<Event> {
        let json = format!(r#"{{"type":{},"data":{}}}"#, Value::from(self.kind.as_str()), self.data);
        Ok(match &self.task {
            None => Event::Run(serde_json::from_str::<RunEvent>(&json)?.into_model()),
            Some(task) => Event::Task(task.clone(), serde_json::from_str::<TaskEvent>(&json)?.into_model()),
        })
    }
}

impl Row {
    /// Reads the columns `seq`, `ts`, `type`, `task` and `data`. This fails only if one has the wrong type.
    pub fn read(columns: &rusqlite::Row) -> rusqlite::Result<Self> {
        let event = Encoded { kind: columns.get(2)?, task: columns.get(3)?, data: columns.get(4)? };
        Ok(Self { seq: columns.get::<_, i64>(0)? as u64, ts: columns.get(1)?, event })
    }

    pub fn decode(&self, run: &str) -> Result<Event> {
        self.event.decode().map_err(|error| StoreError::unreadable(run, self.seq, error))
    }

    /// Returns the event as clients see it. Its data is what was stored, so its words stay as they were written.
    pub fn publish(self, run: &str) -> Result<protocol::Event> {
        let summary = present::describe(&self.decode(run)?);
        let mut data: Map<String, Value> =
            serde_json::from_str(&self.event.data).map_err(|error| StoreError::unreadable(run, self.seq, error))?;
        for member in JOURNAL_ONLY {
            data.remove(member);
        }
        Ok(protocol::Event {
            v: 1,
            seq: self.seq,
            ts: self.ts,
            run: run.into(),
            kind: self.event.kind,
            task: self.event.task,
            data,
            summary,
        })
    }
}
