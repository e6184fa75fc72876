//! Events as rows.

use serde::Deserialize;
use serde_json::value::RawValue;

use super::{Result, StoreError};
use crate::engine::Event;
use crate::protocol;

pub struct Row {
    pub seq: u64,
    pub ts: String,
    pub kind: String,
    pub task: Option<String>,
    pub data: String,
}

/// An event's type, its task and its data as JSON.
pub fn encode(event: &Event) -> Result<(String, Option<&str>, String)> {
    #[derive(Deserialize)]
    struct Tagged<'a> {
        r#type: String,
        #[serde(borrow)]
        data: &'a RawValue,
    }
    let (json, task) = match event {
        Event::Run(event) => (serde_json::to_string(event)?, None),
        Event::Task(task, event) => (serde_json::to_string(event)?, Some(task.as_str())),
    };
    let tagged: Tagged = serde_json::from_str(&json)?;
    Ok((tagged.r#type, task, tagged.data.get().into()))
}

impl Row {
    pub fn decode(&self, run: &str) -> Result<Event> {
        let json = format!(r#"{{"type":"{}","data":{}}}"#, self.kind, self.data);
        let event = match &self.task {
            None => serde_json::from_str(&json).map(Event::Run),
            Some(task) => serde_json::from_str(&json).map(|event| Event::Task(task.clone(), event)),
        };
        event.map_err(|error| StoreError::Unreadable { run: run.into(), seq: self.seq, cause: error.to_string() })
    }

    pub fn publish(self, run: &str) -> Result<protocol::Event> {
        let summary = self.decode(run)?.describe();
        let mut data: serde_json::Map<_, _> = serde_json::from_str(&self.data)?;
        data.remove("pinned");
        Ok(protocol::Event {
            v: 1,
            seq: self.seq,
            ts: self.ts,
            run: run.into(),
            kind: self.kind,
            task: self.task,
            data,
            summary,
        })
    }
}
