//! Writes a draft as `tasks.toml`. What has not changed since an earlier file keeps its comments and its formatting.

use serde::Deserialize;
use toml_edit::{Array, ArrayOfTables, DocumentMut, Item, Table, value};

use crate::model::{InlineTask, Problem, ProblemKind};

/// A plan that holds this placeholder is a workflow.
const PLACEHOLDER: &str = "{goal}";
const ESCAPED_PLACEHOLDER: &str = r"\{goal}";

pub fn parse(text: &str) -> Result<DocumentMut, Problem> {
    text.parse().map_err(invalid)
}

/// Returns the text of the new file. `before` is the text that is being revised, and is empty for a new plan.
pub fn render(before: &str, goal: Option<&str>, attached: &[&String], tasks: &[InlineTask]) -> Result<String, Problem> {
    let mut file = parse(before)?;
    // Text that happens to hold the placeholder must not turn a plan into a workflow.
    let is_workflow = before.replace(ESCAPED_PLACEHOLDER, "").contains(PLACEHOLDER);
    let mut goal = goal.map(String::from);
    let mut tasks = tasks.to_vec();
    if !is_workflow {
        escape_placeholders(&mut goal, &mut tasks);
    }

    if let Some(goal) = goal {
        file["goal"] = value(goal);
    }
    for path in attached {
        add_attachment(&mut file, path);
    }
    let earlier = file.remove("task").and_then(|tasks| tasks.into_array_of_tables().ok()).unwrap_or_default();
    file["task"] = Item::ArrayOfTables(task_tables(&earlier, tasks)?);
    let text = file.to_string().trim_start().replace("\r\n", "\n");
    Ok(if before.contains("\r\n") { text.replace('\n', "\r\n") } else { text })
}

fn escape_placeholders(goal: &mut Option<String>, tasks: &mut [InlineTask]) {
    let mut texts: Vec<&mut String> = goal.iter_mut().collect();
    for task in tasks {
        texts.extend(&mut task.title);
        texts.extend(&mut task.prompt);
        texts.extend(&mut task.run);
        texts.extend(&mut task.checks);
    }
    for text in texts {
        *text = text.replace(ESCAPED_PLACEHOLDER, PLACEHOLDER).replace(PLACEHOLDER, ESCAPED_PLACEHOLDER);
    }
}

fn add_attachment(file: &mut DocumentMut, path: &str) {
    let Some(list) = file.entry("attach").or_insert(value(Array::new())).as_array_mut() else { return };
    let is_listed = list.iter().any(|item| item.as_str() == Some(path));
    if !is_listed {
        list.push(path);
    }
}

/// Returns a table for each task. Done tasks of the earlier file that the draft leaves out stay, and come first.
fn task_tables(earlier: &ArrayOfTables, tasks: Vec<InlineTask>) -> Result<ArrayOfTables, Problem> {
    let mut tables = ArrayOfTables::new();
    for table in earlier.iter() {
        let is_done = table.get("done").and_then(Item::as_bool) == Some(true);
        if is_done && !tasks.iter().any(|task| has_id(table, &task.id)) {
            tables.push(table.clone());
        }
    }
    for task in tasks {
        let table = earlier.iter().find(|table| has_id(table, &task.id)).cloned().unwrap_or_default();
        tables.push(update_table(table, task)?);
    }
    for (table, position) in tables.iter_mut().zip(1..) {
        table.set_position(Some(position));
    }
    Ok(tables)
}

fn has_id(table: &Table, id: &str) -> bool {
    table.get("id").and_then(Item::as_str) == Some(id)
}

/// Makes the table describe `task`, and touches only the keys whose values change.
fn update_table(mut table: Table, task: InlineTask) -> Result<Table, Problem> {
    let old_task = toml::from_str::<toml::Table>(&table.to_string().replace("\r\n", "\n"))
        .ok()
        .and_then(|old| InlineTask::deserialize(old).ok());
    // A planner cannot undo these choices of the user's by leaving them out.
    let chosen = old_task.clone().unwrap_or_default();
    let new_fields = to_toml(&InlineTask {
        done: chosen.done,
        approval: chosen.approval || task.approval,
        read_only: chosen.read_only || task.read_only,
        agent: task.agent.or(chosen.agent),
        enforcement: task.enforcement.or(chosen.enforcement),
        ..task
    })?;
    let old_fields = match &old_task {
        Some(old_task) => to_toml(old_task)?,
        None => DocumentMut::new(),
    };
    table.retain(|key, _| new_fields.contains_key(key) || !old_fields.contains_key(key));
    for (key, item) in new_fields.iter() {
        if old_fields.get(key).map(Item::to_string) != Some(item.to_string()) {
            table[key] = item.clone();
        }
    }
    Ok(table)
}

/// Returns the task's fields under the names that `tasks.toml` gives them.
fn to_toml(task: &InlineTask) -> Result<DocumentMut, Problem> {
    let mut fields = parse(&toml::to_string(task).map_err(invalid)?)?;
    if let Some(flag) = fields.remove("readOnly") {
        fields.insert("read_only", flag);
    }
    Ok(fields)
}

fn invalid(cause: impl ToString) -> Problem {
    Problem::new(ProblemKind::Plan, cause).within("the plan is not valid TOML: ")
}
