//! Writes a draft as `tasks.toml`. Of an earlier file, what has not changed keeps its comments and its spelling.

use serde::Deserialize;
use toml_edit::{ArrayOfTables, DocumentMut, Item, Table, value};

use crate::protocol::{InlineTask, Problem, ProblemKind};

pub fn parse(text: &str) -> Result<DocumentMut, Problem> {
    text.parse().map_err(invalid)
}

pub fn write(before: &str, goal: Option<&str>, attached: &[&String], tasks: &[InlineTask]) -> Result<String, Problem> {
    let mut file = parse(before)?;
    if let Some(goal) = goal {
        file["goal"] = value(goal);
    }
    for &path in attached {
        let list = file.entry("attach").or_insert(value(toml_edit::Array::new())).as_array_mut();
        list.filter(|list| list.iter().all(|item| item.as_str() != Some(path)))
            .into_iter()
            .for_each(|list| list.push(path));
    }
    let earlier = file.remove("task").and_then(|tasks| tasks.into_array_of_tables().ok()).unwrap_or_default();
    let mut tables = ArrayOfTables::new();
    for (task, position) in tasks.iter().zip(1..) {
        let same = earlier.iter().find(|table| table.get("id").and_then(Item::as_str) == Some(&task.id));
        let mut table = revise(same.cloned().unwrap_or_default(), task)?;
        table.set_position(Some(position));
        tables.push(table);
    }
    file["task"] = Item::ArrayOfTables(tables);
    let text = file.to_string().trim_start().replace("\r\n", "\n");
    Ok(if before.contains("\r\n") { text.replace('\n', "\r\n") } else { text })
}

fn revise(mut table: Table, task: &InlineTask) -> Result<Table, Problem> {
    let old = toml::from_str::<toml::Table>(&table.to_string().replace("\r\n", "\n"))
        .ok()
        .and_then(|old| InlineTask::deserialize(old).ok());
    // Whether a task is done, or needs approval, is not for a planner to take back.
    let (done, approval) = old.as_ref().map_or((false, false), |old| (old.done, old.approval));
    let (old, new) = (
        old.as_ref().map(spell).transpose()?.unwrap_or_default(),
        spell(&InlineTask { done, approval: approval || task.approval, ..task.clone() })?,
    );
    table.retain(|key, _| new.contains_key(key) || !old.contains_key(key));
    for (key, item) in new.iter().filter(|(key, item)| old.get(key).map(Item::to_string) != Some(item.to_string())) {
        table[key] = item.clone();
    }
    Ok(table)
}

fn spell(task: &InlineTask) -> Result<DocumentMut, Problem> {
    let mut fields = parse(&toml::to_string(task).map_err(invalid)?)?;
    fields.remove("readOnly").and_then(|flag| fields.insert("read_only", flag));
    Ok(fields)
}

fn invalid(cause: impl ToString) -> Problem {
    Problem::new(ProblemKind::Plan, cause).within("the plan is not valid TOML: ")
}
