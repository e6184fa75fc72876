//! A plan with `{goal}` in it, which can be run again for another goal.

use laneway_sdk::source::{Action, Plan};

const HOLE: &str = "{goal}";
/// A command gets the goal from its environment, so that no goal is ever run as code.
const VARIABLE: &str = r#""$LANEWAY_GOAL""#;

pub fn fill_in(plan: &mut Plan, goal: Option<&str>) {
    let (goal, mut found) = (goal.unwrap_or(HOLE), false);
    let mut fill = |text: &mut String, with: &str| {
        if text.contains(HOLE) {
            (*text, found) = (text.replace(HOLE, with), true);
        }
    };
    plan.goal.iter_mut().for_each(|text| fill(text, goal));
    for task in &mut plan.tasks {
        fill(&mut task.title, goal);
        task.checks.iter_mut().for_each(|command| fill(command, VARIABLE));
        match &mut task.action {
            Action::Prompt(text) => fill(text, goal),
            Action::Run(command) => fill(command, VARIABLE),
        }
    }
    plan.workflow = found;
    // A mark would make the step done for every later goal.
    plan.tasks.iter_mut().filter(|_| found).for_each(|task| task.mark = None);
}
