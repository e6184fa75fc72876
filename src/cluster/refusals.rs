//! Remembers why workers have refused one job, and how long to wait before it is offered again.

use std::collections::BTreeMap;
use std::time::Duration;

const FIRST_DELAY: Duration = Duration::from_millis(250);
const MAX_DELAY: Duration = Duration::from_secs(8);

#[derive(Default)]
pub struct Refusals {
    /// Each worker's latest cause, by the words that name the worker.
    causes: BTreeMap<String, String>,
    delay: Duration,
}

impl Refusals {
    /// Takes a cause in the form "on worker NAME, WHY".
    pub fn add(&mut self, cause: String) {
        self.delay = (self.delay * 2).clamp(FIRST_DELAY, MAX_DELAY);
        let worker = cause.split_once(", ").map_or("", |(worker, _)| worker).to_owned();
        // Each new reason is journalled, so a number that drifts, such as a disk's free space, makes none.
        let is_known = self.causes.get(&worker).is_some_and(|known| without_digits(known) == without_digits(&cause));
        if !is_known {
            self.causes.insert(worker, cause);
        }
    }

    pub fn is_empty(&self) -> bool {
        self.causes.is_empty()
    }

    pub fn delay(&self) -> Duration {
        self.delay
    }

    /// Says why the job is waiting.
    pub fn reason(&self) -> String {
        let causes: Vec<&str> = self.causes.values().map(String::as_str).collect();
        format!("no worker that can do the job has taken it yet: {}", causes.join("; "))
    }
}

fn without_digits(text: &str) -> String {
    text.chars().filter(|c| !c.is_ascii_digit()).collect()
}
