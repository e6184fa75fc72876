//! JSON Schemas of the files that users write, and of events.

use schemars::JsonSchema;
use schemars::generate::SchemaSettings;
use serde_json::{Value, json};

use super::Service;
use crate::model::{InlineTask, Settings};
use crate::protocol::{Document, Event};

impl Service {
    pub fn schema(document: Document) -> Value {
        let mut generator = SchemaSettings::draft07().into_generator();
        let (title, mut schema) = match document {
            Document::Event => {
                let kinds = crate::store::event_schemas(&mut generator);
                ("An event of a Laneway run", json!({"allOf": [generator.subschema_for::<Event>()], "anyOf": kinds}))
            }
            Document::Laneway => ("laneway.toml", generator.root_schema_for::<Settings>().to_value()),
            Document::Tasks => {
                let properties = json!({
                    "goal": {"type": "string", "description": "Told to every agent."},
                    "attach": {"type": "array", "items": {"type": "string"}, "description": "Files and images for every task."},
                    "task": {"type": "array", "items": task_table(InlineTask::json_schema(&mut generator).to_value())},
                });
                ("tasks.toml", json!({"type": "object", "properties": properties, "additionalProperties": false}))
            }
        };
        schema["$schema"] = json!(generator.settings().meta_schema);
        schema["title"] = json!(title);
        schema["definitions"] = generator.take_definitions(true).into();
        schema
    }
}

/// Adapts the schema of an inline task to the keys and rules of `tasks.toml`.
fn task_table(mut task: Value) -> Value {
    let read_only = task["properties"].as_object_mut().and_then(|fields| fields.remove("readOnly"));
    task["properties"]["read_only"] = read_only.into();
    task["anyOf"] = json!([{"required": ["prompt"]}, {"required": ["run"]}, {"required": ["title"]}]);
    task["not"] = json!({"required": ["prompt", "run"]});
    task
}
