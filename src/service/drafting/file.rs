//! Writes a draft as `tasks.toml`. Of an earlier file, what has not changed keeps its comments and its spelling.

use serde::Deserialize;
use toml_edit::{ArrayOfTables, DocumentMut, Item, Table, value};

use crate::model::{InlineTask, Problem, ProblemKind};

const HOLE: &str = "{goal}";
const ESCAPED_HOLE: &str = r"\{goal}";

pub fn parse(text: &str) -> Result<DocumentMut, Problem> {
    text.parse().map_err(invalid)
}

pub fn write(before: &str, goal: Option<&str>, attached: &[&String], tasks: &[InlineTask]) -> Result<String, Problem> {
    let mut file = parse(before)?;
    // Text that happens to hold the hole must not turn a plan into a workflow.
    let is_workflow = before.replace(ESCAPED_HOLE, "").contains(HOLE);
    let literal = |text: &str| {
        if is_workflow { text.into() } else { text.replace(ESCAPED_HOLE, HOLE).replace(HOLE, ESCAPED_HOLE) }
    };
    if let Some(goal) = goal {
        file["goal"] = value(literal(goal));
    }
    for &path in attached {
        let list = file.entry("attach").or_insert(value(toml_edit::Array::new())).as_array_mut();
        list.filter(|list| list.iter().all(|item| item.as_str() != Some(path)))
            .into_iter()
            .for_each(|list| list.push(path));
    }
    let earlier = file.remove("task").and_then(|tasks| tasks.into_array_of_tables().ok()).unwrap_or_default();
    let mut tables = ArrayOfTables::new();
    let is = |table: &Table, task: &InlineTask| table.get("id").and_then(Item::as_str) == Some(&task.id);
    let is_done = |table: &Table| table.get("done").and_then(Item::as_bool) == Some(true);
    tables.extend(earlier.iter().filter(|table| is_done(table) && !tasks.iter().any(|task| is(table, task))).cloned());
    for mut task in tasks.iter().cloned() {
        let texts = [&mut task.title, &mut task.prompt, &mut task.run].into_iter().flatten().chain(&mut task.checks);
        texts.for_each(|text| *text = literal(text));
        tables.push(revise(earlier.iter().find(|table| is(table, &task)).cloned().unwrap_or_default(), task)?);
    }
    tables.iter_mut().zip(1..).for_each(|(table, position)| table.set_position(Some(position)));
    file["task"] = Item::ArrayOfTables(tables);
    let text = file.to_string().trim_start().replace("\r\n", "\n");
    Ok(if before.contains("\r\n") { text.replace('\n', "\r\n") } else { text })
}

fn revise(mut table: Table, task: InlineTask) -> Result<Table, Problem> {
    let old = toml::from_str::<toml::Table>(&table.to_string().replace("\r\n", "\n"))
        .ok()
        .and_then(|old| InlineTask::deserialize(old).ok());
    // What the user has settled is not for a planner to take back by leaving it out.
    let settled = old.clone().unwrap_or_default();
    let new = spell(&InlineTask {
        done: settled.done,
        approval: settled.approval || task.approval,
        read_only: settled.read_only || task.read_only,
        agent: task.agent.or(settled.agent),
        enforcement: task.enforcement.or(settled.enforcement),
        ..task
    })?;
    let old = old.as_ref().map(spell).transpose()?.unwrap_or_default();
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
