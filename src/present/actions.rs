//! Turns the engine's offers into actions for clients, and actions into command lines and hints.

use serde_json::{Map, Value, json};

use crate::engine::Offer;
use crate::model::{Action, ActionInput, Limit, Problem};
use crate::text::quoted;

/// A hint names no more actions than this.
const MAX_HINTED: usize = 3;

/// Stands for the person's own words in a command line.
const PLACEHOLDER: &str = "TEXT";

/// Each method that an action may call, with its command and the parameters that the command takes without a flag.
const COMMANDS: [(&str, &str, &[&str]); 18] = [
    ("run/start", "run", &[]),
    ("run/pause", "pause", &["run"]),
    ("run/stop", "stop", &["run"]),
    ("run/resume", "resume", &["run"]),
    ("run/forget", "forget", &["runs"]),
    ("run/sync", "sync", &["run"]),
    ("run/integrate", "integrate", &["run"]),
    ("suggestion/approve", "approve", &[]),
    ("suggestion/decline", "decline", &["suggestion", "run"]),
    ("task/answer", "answer", &["task", "text", "run"]),
    ("task/steer", "steer", &["task", "text", "run"]),
    ("task/approve", "approve", &["task"]),
    ("task/accept", "accept", &["task", "run"]),
    ("task/log", "logs", &["task", "run"]),
    ("task/checkout", "checkout", &["task", "run"]),
    ("task/retry", "retry", &["task", "run"]),
    ("task/skip", "skip", &["task", "run"]),
    ("task/revert", "revert", &["task", "run"]),
];

pub fn actions(run: &str, offers: &[Offer]) -> Vec<Action> {
    offers.iter().map(|offer| action(run, offer)).collect()
}

fn action(run: &str, offer: &Offer) -> Action {
    let call = |method: &str, label: &str, mut params: Value| {
        params["run"] = json!(run);
        new_action(method, label, params)
    };
    let resume = |label: &str, params: Value| call("run/resume", label, params);
    match offer {
        Offer::Pause => call("run/pause", "Pause", json!({})),
        Offer::Stop => call("run/stop", "Stop", json!({})),
        Offer::Resume => resume("Go on", json!({})),
        Offer::Reload => resume("Go on with changed settings", json!({"reload": true})),
        Offer::RetryFailed => resume("Try again", json!({"retryFailed": true})),
        Offer::RaiseRunBudget(limit) => resume("Go on with a higher budget", json!({"budget": limits(*limit)})),
        Offer::RaiseTaskBudget(limit) => {
            resume("Go on with a higher budget for each task", json!({"taskBudget": limits(*limit)}))
        }
        Offer::RaiseRounds(rounds) => resume("Go on for more rounds", json!({"maxRounds": rounds})),
        Offer::Sync => call("run/sync", "Have an agent resolve the conflict", json!({})),
        Offer::Integrate { allow_unverified: false } => call("run/integrate", "Bring in what landed", json!({})),
        Offer::Integrate { allow_unverified: true } => {
            call("run/integrate", "Bring in what landed, unverified", json!({"unverified": true}))
        }
        Offer::StartOver => new_action("run/start", "Start over", json!({"restart": run})),
        Offer::Decide { suggestion, approved: true } => {
            call("suggestion/approve", &format!("Approve suggestion {suggestion}"), json!({"suggestion": suggestion}))
        }
        Offer::Decide { suggestion, approved: false } => {
            call("suggestion/decline", &format!("Decline suggestion {suggestion}"), json!({"suggestion": suggestion}))
        }
        Offer::Answer { task, question } => {
            call("task/answer", "Answer", json!({"task": task, "question": question})).needing("text")
        }
        Offer::Approve { task, revision } => {
            call("task/approve", "Approve", json!({"task": task, "revision": revision}))
        }
        Offer::Accept { task, work } => {
            call("task/accept", "Accept the work", json!({"task": task, "work": work})).needing("reason")
        }
        Offer::ReadLog(task) => call("task/log", "See why", json!({"task": task})),
        Offer::CheckOut(task) => call("task/checkout", "Open its work", json!({"task": task})),
        Offer::Retry(task) => call("task/retry", "Retry", json!({"task": task})).taking("note"),
        Offer::Steer(task) => call("task/steer", "Tell its agent", json!({"task": task})).needing("text"),
        Offer::Skip(task) => call("task/skip", "Skip", json!({"task": task})),
        Offer::Revert(task) => call("task/revert", "Revert", json!({"task": task})).taking("reason"),
    }
}

/// The action that confirms a `forget` which would lose work.
pub(super) fn forget_anyway(runs: &[String]) -> Action {
    new_action("run/forget", "Forget it all the same", json!({"runs": runs, "force": true}))
}

fn new_action(method: &str, label: &str, params: Value) -> Action {
    let params = if let Value::Object(members) = params { members } else { Map::new() };
    Action { method: method.into(), params, label: label.into(), input: None }
}

fn limits(limit: Limit) -> Value {
    match limit {
        Limit::Usd { amount } => json!({"usd": amount}),
        Limit::Tokens { amount } => json!({"tokens": amount}),
        Limit::Time { amount } => json!({"time": humantime::format_duration(amount).to_string()}),
    }
}

impl Action {
    fn needing(self, name: &str) -> Self {
        Self { input: Some(ActionInput { name: name.into(), required: true }), ..self }
    }

    fn taking(self, name: &str) -> Self {
        Self { input: Some(ActionInput { name: name.into(), required: false }), ..self }
    }

    /// Returns the arguments of `laneway` that do the same, quoted for a shell.
    pub fn command_line(&self) -> String {
        let Some((_, command, positional_names)) = COMMANDS.iter().find(|(method, ..)| *method == self.method) else {
            return "status".into();
        };
        let mut params = self.params.clone();
        if let Some(ActionInput { name, required: true }) = &self.input {
            params.insert(name.clone(), json!(PLACEHOLDER));
        }
        let mut positionals: Vec<String> =
            positional_names.iter().filter_map(|name| params.remove(*name)).flat_map(|value| words(&value)).collect();
        let flags = params.iter().flat_map(|(name, value)| flags(name, value));

        let mut words = vec![command.to_string()];
        if positionals.iter().any(|word| word.starts_with('-')) {
            // Only after `--` can a task's id begin with a dash.
            words.extend(flags.chain(["--".into()]).chain(positionals));
        } else {
            // The run's id is long, and so goes last.
            let run = positionals.pop_if(|_| positional_names.last() == Some(&"run"));
            words.extend(positionals.into_iter().chain(flags).chain(run));
        }
        words.iter().map(|word| quoted(word)).collect::<Vec<_>>().join(" ")
    }
}

/// Spells `maxRounds: 4` as `--max-rounds 4`, and `budget: {usd: 2}` as `--budget-usd 2`.
fn flags(name: &str, value: &Value) -> Vec<String> {
    let mut flag = String::from("--");
    for letter in name.chars() {
        if letter.is_ascii_uppercase() {
            flag.push('-');
        }
        flag.push(letter.to_ascii_lowercase());
    }
    match value {
        Value::Bool(_) => vec![flag],
        Value::Object(members) => {
            members.iter().flat_map(|(member, value)| flags(&format!("{name}-{member}"), value)).collect()
        }
        _ => [vec![flag], words(value)].concat(),
    }
}

fn words(value: &Value) -> Vec<String> {
    match value {
        Value::String(text) => vec![text.clone()],
        Value::Array(items) => items.iter().flat_map(words).collect(),
        other => vec![other.to_string()],
    }
}

impl Problem {
    /// Adds the actions, and says the first few in the hint, ahead of any hint that it has.
    pub fn offering(self, actions: Vec<Action>) -> Self {
        let advise = |action: &Action| format!("{}: `laneway {}`", action.label.to_lowercase(), action.command_line());
        let advice: Vec<String> = actions.iter().take(MAX_HINTED).map(advise).chain(self.hint).collect();
        let hint = if advice.is_empty() { None } else { Some(advice.join("; or ")) };
        Self { hint, actions, ..self }
    }
}

#[cfg(test)]
mod tests {
    use std::time::Duration;

    use super::*;

    fn command_line(offer: Offer) -> String {
        action("r1", &offer).command_line()
    }

    #[test]
    fn an_action_is_spelled_as_the_command_that_does_the_same() {
        assert_eq!(command_line(Offer::RetryFailed), "resume --retry-failed r1");
        assert_eq!(command_line(Offer::StartOver), "run --restart r1");
        assert_eq!(command_line(Offer::Answer { task: "a".into(), question: 2 }), "answer a TEXT --question 2 r1");
        let ninety_minutes = Limit::Time { amount: Duration::from_mins(90) };
        assert_eq!(command_line(Offer::RaiseTaskBudget(ninety_minutes)), "resume --task-budget-time '1h 30m' r1");
    }

    #[test]
    fn a_tasks_id_stays_one_word_in_a_command() {
        assert_eq!(command_line(Offer::Skip("a;b".into())), "skip 'a;b' r1");
        assert_eq!(command_line(Offer::Skip("-a".into())), "skip -- -a r1");
    }
}
