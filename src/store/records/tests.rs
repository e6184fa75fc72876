//! `samples.jsonl` has an event of every type, and among them every member and variant. Journals and clients depend on
//! these spellings, so a line may be added there but not changed. The words beside a `detail` are left empty.

use std::collections::BTreeSet;

use serde_json::{Value, json};

use super::event_schemas;
use crate::engine::{Event, RunEvent, TaskEvent};
use crate::model::{Cause, Check, Destination, Note, Settings};
use crate::store::encoding::Encoded;

fn samples() -> Vec<Value> {
    include_str!("samples.jsonl").lines().map(|line| serde_json::from_str(line).unwrap()).collect()
}

fn decode(sample: &Value) -> Event {
    let encoded = Encoded {
        kind: sample["type"].as_str().unwrap().into(),
        task: sample["task"].as_str().map(String::from),
        data: sample["data"].to_string(),
    };
    encoded.decode().unwrap_or_else(|error| panic!("{sample}: {error}"))
}

fn data_of(event: &Event) -> Value {
    serde_json::from_str(&Encoded::new(event).unwrap().data).unwrap()
}

/// Empties the words that `present` chooses, which are free to change.
fn without_words(mut data: Value) -> Value {
    if data.get("detail").is_some() {
        for (member, empty) in [("reason", json!("")), ("message", json!("")), ("notes", json!([""]))] {
            if let Some(words) = data.get_mut(member) {
                *words = empty;
            }
        }
    }
    data
}

/// Returns the definitions of the event schema, by name.
fn definitions() -> Value {
    let mut generator = schemars::generate::SchemaSettings::draft07().into_generator();
    event_schemas(&mut generator);
    generator.take_definitions(true).into()
}

#[test]
fn every_sample_is_written_as_it_was_read() {
    for sample in samples() {
        let event = decode(&sample);
        let encoded = Encoded::new(&event).unwrap();
        assert_eq!(encoded.decode().unwrap(), event);
        assert_eq!(sample["type"], encoded.kind);
        assert_eq!(sample["task"].as_str(), encoded.task.as_deref());
        assert_eq!(without_words(data_of(&event)), sample["data"]);
    }
}

#[test]
fn every_type_of_event_has_a_sample() {
    let definitions = definitions();
    let mut types = BTreeSet::new();
    for name in ["RunEvent", "TaskEvent"] {
        for variant in definitions[name]["oneOf"].as_array().unwrap() {
            types.insert(variant["properties"]["type"]["const"].to_string());
        }
    }
    let sampled: BTreeSet<String> = samples().iter().map(|sample| sample["type"].to_string()).collect();
    assert_eq!(sampled, types);
}

#[test]
fn the_schema_has_the_released_names_and_nothing_that_stays_in_the_journal() {
    let definitions = definitions();
    for name in ["Ending", "Manner", "Setback", "Retry", "Integrated"] {
        assert!(definitions.get(name).is_some(), "{name} is missing");
    }
    assert!(definitions["Ending"]["properties"].get("reason").is_some());
    for member in super::JOURNAL_ONLY {
        assert!(!definitions.to_string().contains(&format!("\"{member}\"")), "{member} is in the schema");
    }
}

#[test]
fn a_cause_is_written_in_words_too() {
    let cause = Cause::Blocked { by: "b".into() };
    let event = Event::Task("a".into(), TaskEvent::Failed { cause: cause.clone() });
    assert_eq!(data_of(&event), json!({"reason": cause.to_string(), "detail": {"kind": "blocked", "by": "b"}}));
}

#[test]
fn the_words_of_format_1_become_causes_and_notes() {
    let failed = decode(&json!({"type": "task.failed", "task": "a", "data": {"reason": "it broke"}}));
    let cause = Cause::Recorded { reason: "it broke".into() };
    assert_eq!(failed, Event::Task("a".into(), TaskEvent::Failed { cause }));

    let note = Note::Text { text: "mind this".into() };
    let warning = decode(&json!({"type": "run.warning", "data": {"message": "mind this"}}));
    assert_eq!(warning, Event::Run(RunEvent::Warning { note: note.clone() }));

    let data = json!({"into": "main", "commit": "c", "tasks": 1, "notes": ["mind this"]});
    let Event::Run(RunEvent::Integrated(integrated)) = decode(&json!({"type": "run.integrated", "data": data})) else {
        panic!("the event has the wrong type");
    };
    assert_eq!(integrated.notes, [note]);
}

#[test]
fn an_integration_of_format_1_goes_to_the_branch() {
    let event = decode(&json!({"type": "integration.started", "data": {}}));
    assert_eq!(event, Event::Run(RunEvent::IntegrationStarted { destination: Destination::Branch }));
}

#[test]
fn settings_ignore_unknown_keys_and_take_defaults_for_missing_ones() {
    let pinned = json!({
        "jobs": 9,
        "unheard_of": true,
        "budget": {"task": {"unheard_of": 1}},
        "checks": {"test": {"run": "make", "unheard_of": []}},
    });
    let event = decode(&json!({"type": "run.reconfigured", "data": {"changed": [], "pinned": pinned}}));
    let checks = [("test".to_owned(), Check::running("make"))].into();
    let settings = Settings { jobs: 9, checks, ..Settings::default() };
    assert_eq!(event, Event::Run(RunEvent::Reconfigured { changed: Vec::new(), settings: settings.into() }));
}

#[test]
fn settings_from_before_the_sandbox_have_it_on_and_lose_their_allow_lists() {
    let pinned = json!({"agents": {"x": {"harness": "claude", "allow": ["ls"]}}});
    let event = decode(&json!({"type": "run.reconfigured", "data": {"changed": [], "pinned": pinned}}));
    let Event::Run(RunEvent::Reconfigured { settings, .. }) = event else { panic!("the event has the wrong type") };
    assert!(settings.sandbox.enabled);
    assert_eq!(settings.agents["x"].harness, "claude");
}
