//! Fills in `{goal}`, which makes a plan a workflow that can be run again for another goal.

use laneway_sdk::source::{Action, Plan};

const PLACEHOLDER: &str = "{goal}";
const ESCAPED_PLACEHOLDER: &str = r"\{goal}";

/// Replaces the placeholders in the plan, and makes the plan a workflow if it has any.
pub fn substitute_goal(plan: &mut Plan, goal: Option<&str>) {
    let goal = goal.unwrap_or(PLACEHOLDER);
    let mut found = false;
    if let Some(text) = &mut plan.goal {
        found |= substitute_in_text(text, goal);
    }
    for task in &mut plan.tasks {
        found |= substitute_in_text(&mut task.title, goal);
        for command in &mut task.checks {
            found |= substitute_in_command(command);
        }
        found |= match &mut task.action {
            Action::Prompt(text) => substitute_in_text(text, goal),
            Action::Run(command) => substitute_in_command(command),
        };
    }

    plan.workflow = found;
    if plan.workflow {
        // A mark would make the task done for every later goal.
        for task in &mut plan.tasks {
            task.mark = None;
        }
    }
}

fn substitute_in_text(text: &mut String, goal: &str) -> bool {
    replace_placeholders(text, |_| goal.to_owned())
}

/// A command gets the goal from its environment, so that no goal is ever run as code.
fn substitute_in_command(command: &mut String) -> bool {
    replace_placeholders(command, goal_variable_after)
}

/// Replaces each placeholder, unescapes each escaped one, and returns whether there was any to replace.
///
/// `replacement` is given the text before the placeholder.
fn replace_placeholders(text: &mut String, replacement: impl Fn(&str) -> String) -> bool {
    let mut found = false;
    let mut result = String::new();
    for piece in text.split_inclusive(PLACEHOLDER) {
        if let Some(before) = piece.strip_suffix(ESCAPED_PLACEHOLDER) {
            result.push_str(before);
            result.push_str(PLACEHOLDER);
        } else if let Some(before) = piece.strip_suffix(PLACEHOLDER) {
            result.push_str(before);
            let value = replacement(&result);
            result.push_str(&value);
            found = true;
        } else {
            result.push_str(piece);
        }
    }
    *text = result;
    found
}

/// Returns shell text that expands to the goal as one word, closing and reopening any quote that `command` leaves open.
fn goal_variable_after(command: &str) -> String {
    match unclosed_quote(command) {
        Some(quote) => format!(r#"{quote}"$LANEWAY_GOAL"{quote}"#),
        None => r#""$LANEWAY_GOAL""#.to_owned(),
    }
}

fn unclosed_quote(command: &str) -> Option<char> {
    let mut open_quote: Option<char> = None;
    let mut is_escaped = false;
    for c in command.chars() {
        if is_escaped {
            is_escaped = false;
        } else if c == '\\' && open_quote != Some('\'') {
            is_escaped = true;
        } else if open_quote == Some(c) {
            open_quote = None;
        } else if open_quote.is_none() && matches!(c, '"' | '\'') {
            open_quote = Some(c);
        }
    }
    open_quote
}
