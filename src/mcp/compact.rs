//! Keeps a result within what a model should be made to read.

use serde_json::{Value, json};

use crate::text::abridge;

const MAX_BYTES: usize = 24 << 10;
const MAX_ITEMS: usize = 30;
const MAX_INNER_TEXT_BYTES: usize = 400;
/// Tasks in these states are the first to be left out of a long list.
const UNREMARKABLE_STATES: [&str; 4] = ["landed", "pending", "skipped", "blocked"];
/// These members are never shortened, since the supervising agent must act on them.
const KEPT_WHOLE: [&str; 2] = ["question", "reason"];

pub fn compact(mut result: Value) -> Value {
    if let Some(tasks) = result.get_mut("tasks").and_then(Value::as_array_mut) {
        for task in tasks {
            trim_task(task);
        }
    }
    if result.to_string().len() > MAX_BYTES {
        truncate(&mut result);
    }
    result
}

/// Drops the detail that a task's supervisor has no use for.
fn trim_task(task: &mut Value) {
    if task["state"] == "landed"
        && task["readOnly"] != true
        && let Some(message) = task.get_mut("message")
    {
        shorten(message);
    }
    // Only a task that has a cause needs a decision.
    if let Some(members) = task.as_object_mut()
        && !members.contains_key("cause")
    {
        members.remove("actions");
    }
}

/// Shortens the result's texts and lists, and notes in it how many items each list has lost.
fn truncate(result: &mut Value) {
    let mut omitted = serde_json::Map::new();
    for (name, member) in result.as_object_mut().into_iter().flatten() {
        match member {
            Value::String(text) => *text = abridge(text, MAX_BYTES).into_owned(),
            Value::Array(items) => {
                items.sort_by_key(is_unremarkable);
                if items.len() > MAX_ITEMS {
                    omitted.insert(name.clone(), json!(items.len() - MAX_ITEMS));
                }
                shorten(member);
            }
            _ => {}
        }
    }
    result["truncated"] = true.into();
    result["omitted"] = omitted.into();
}

fn is_unremarkable(item: &Value) -> bool {
    item["done"] == true || UNREMARKABLE_STATES.iter().any(|state| item["state"] == *state)
}

fn shorten(value: &mut Value) {
    match value {
        Value::String(text) => *text = abridge(text, MAX_INNER_TEXT_BYTES).into_owned(),
        Value::Array(items) => {
            items.truncate(MAX_ITEMS);
            for item in items {
                shorten(item);
            }
        }
        Value::Object(members) => {
            for (name, member) in members {
                if !KEPT_WHOLE.contains(&name.as_str()) {
                    shorten(member);
                }
            }
        }
        _ => {}
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_one_failure_among_a_thousand_tasks_is_shown_and_the_rest_counted() {
        let task = |number| json!({"id": number, "state": if number == 900 { "failed" } else { "landed" }, "message": "x".repeat(9000), "question": (number == 900).then(|| "y".repeat(900))});
        let result = compact(json!({"state": "failed", "tasks": (0..1000).map(task).collect::<Vec<_>>()}));
        assert_eq!((&result["tasks"][0]["id"], &result["omitted"]["tasks"]), (&json!(900), &json!(970)));
        assert_eq!(result["tasks"][0]["question"], "y".repeat(900));
        assert!(result.to_string().len() < MAX_BYTES);
    }
}
