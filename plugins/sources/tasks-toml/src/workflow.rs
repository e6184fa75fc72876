//! A plan with `{goal}` in it, which can be run again for another goal.

use laneway_sdk::source::{Action, Plan};

const HOLE: &str = "{goal}";
const ESCAPED: &str = r"\{goal}";

pub fn fill_in(plan: &mut Plan, goal: Option<&str>) {
    let mut found = false;
    let mut fill = |text: &mut String, with: &dyn Fn(&str) -> String| {
        let mut filled = String::new();
        for piece in text.split_inclusive(HOLE) {
            match (piece.strip_suffix(ESCAPED), piece.strip_suffix(HOLE)) {
                (Some(before), _) => filled.extend([before, HOLE]),
                (None, Some(before)) => {
                    filled += before;
                    (filled, found) = (format!("{filled}{}", with(&filled)), true);
                }
                (None, None) => filled += piece,
            }
        }
        *text = filled;
    };
    let words = |_: &str| goal.unwrap_or(HOLE).to_owned();
    plan.goal.iter_mut().for_each(|text| fill(text, &words));
    for task in &mut plan.tasks {
        fill(&mut task.title, &words);
        task.checks.iter_mut().for_each(|command| fill(command, &variable_after));
        match &mut task.action {
            Action::Prompt(text) => fill(text, &words),
            Action::Run(command) => fill(command, &variable_after),
        }
    }
    plan.workflow = found;
    // A mark would make the step done for every later goal.
    plan.tasks.iter_mut().filter(|_| found).for_each(|task| task.mark = None);
}

/// A command gets the goal from its environment, so that no goal is ever run as code. It stays one word, whatever
/// quotes are open at that point.
fn variable_after(command: &str) -> String {
    let (mut open, mut chars) = (None, command.chars());
    while let Some(c) = chars.next() {
        match (open, c) {
            (None | Some('"'), '\\') => _ = chars.next(),
            (None, '"' | '\'') => open = Some(c),
            (Some(quote), _) if quote == c => open = None,
            _ => {}
        }
    }
    let quote = String::from_iter(open);
    format!(r#"{quote}"$LANEWAY_GOAL"{quote}"#)
}
