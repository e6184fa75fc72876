//! Marks a task as done by splicing `done = true` into the text, which keeps every other byte.

use toml::de::{DeTable, DeValue};

/// Returns the file's text with the task `id` marked as done.
pub fn set_done(text: &str, id: &str) -> Result<String, String> {
    let file = DeTable::parse(text).map_err(|error| error.message().to_owned())?;
    let tasks = file.get_ref().get("task").and_then(|tasks| tasks.get_ref().as_array());
    let Some(task) = tasks.and_then(|tasks| tasks.iter().find(|task| has_id(task.get_ref(), id))) else {
        return Err(format!("there is no task `{id}`"));
    };
    let keys = task.get_ref().as_table().ok_or("a task must be a table")?;
    let (last_key, last_value) = keys.iter().max_by_key(|(key, _)| key.span().start).ok_or("a task must have keys")?;
    let value_end = last_value.span().end;
    let is_inline_table = text[task.span().start..].starts_with('{');

    let mut marked = text.to_owned();
    if let Some(done) = keys.get("done") {
        marked.replace_range(done.span(), "true");
    } else if is_inline_table {
        marked.insert_str(value_end, ", done = true");
    } else {
        // The new line goes after any comment on the last value, and is indented like the last key.
        let line_end = text[value_end..].find(['\r', '\n']).map_or(text.len(), |offset| value_end + offset);
        let indent = text[..last_key.span().start].rsplit('\n').next().unwrap_or_default();
        let newline = if text.contains("\r\n") { "\r\n" } else { "\n" };
        marked.insert_str(line_end, &format!("{newline}{indent}done = true"));
    }
    Ok(marked)
}

fn has_id(task: &DeValue, id: &str) -> bool {
    task.get("id").and_then(|value| value.get_ref().as_str()) == Some(id)
}
