//! Sets `done = true` by splicing the text, which keeps every other byte.

use toml::de::{DeTable, DeValue};

pub fn done(text: &str, id: &str) -> Result<String, String> {
    let file = DeTable::parse(text).map_err(|error| error.message().to_owned())?;
    let tasks = file.get_ref().get("task").and_then(|tasks| tasks.get_ref().as_array());
    let has_id = |task: &DeValue| task.get("id").and_then(|value| value.get_ref().as_str()) == Some(id);
    let task = tasks
        .and_then(|tasks| tasks.iter().find(|task| has_id(task.get_ref())))
        .ok_or_else(|| format!("there is no task `{id}`"))?;
    let keys = task.get_ref().as_table().ok_or("a task must be a table")?;
    let (last_key, last_value) = keys.iter().max_by_key(|(key, _)| key.span().start).ok_or("a task must have keys")?;
    let end = last_value.span().end;

    let (range, replacement) = if let Some(flag) = keys.get("done") {
        (flag.span(), "true".to_owned())
    } else if text[task.span().start..].starts_with('{') {
        (end..end, ", done = true".to_owned())
    } else {
        let line_end = text[end..].find(['\r', '\n']).map_or(text.len(), |offset| end + offset);
        let indent = text[..last_key.span().start].rsplit('\n').next().unwrap_or_default();
        let newline = if text.contains("\r\n") { "\r\n" } else { "\n" };
        (line_end..line_end, format!("{newline}{indent}done = true"))
    };
    let mut marked = text.to_owned();
    marked.replace_range(range, &replacement);
    Ok(marked)
}
