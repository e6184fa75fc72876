//! Keeps what an attempt learnt, and chooses the learnings that bear on a task.

use std::collections::{BTreeSet, HashMap};

use crate::job::RepoContext;
use crate::memory::Memory;
use crate::model::plan::{Scope, Task};
use crate::model::{AttemptResult, Learning};
use crate::present::task_text;

const MAX_CHOSEN: usize = 15;
/// A file in common counts about as much as two rare words.
const SHARED_PATH_SCORE: f64 = 10.0;
const MIN_WORD_BYTES: usize = 3;
/// These words say nothing of a subject, even where few learnings have them.
const STOP_WORDS: [&str; 24] = [
    "add", "all", "and", "any", "are", "but", "can", "each", "for", "from", "has", "have", "into", "its", "must",
    "not", "only", "should", "that", "the", "this", "use", "when", "with",
];

impl RepoContext<'_> {
    /// Learnings are only advice, so a failure to keep them does not fail the attempt.
    pub(super) fn keep_learnings(&self, task: &Task, result: &AttemptResult) {
        if result.learnings.is_empty() {
            return;
        }
        let mut paths: Vec<String> = Vec::new();
        if let Some(work) = &result.work
            && let Ok(changes) = self.repo.changes(&work.base, &work.commit)
        {
            paths.extend(changes.into_iter().map(|(path, _)| path));
        }
        paths.extend(task.scope.iter().cloned());
        if let Err(error) = Memory::of(self.home.common_dir()).add_from_attempt(&task.id, &result.learnings, &paths) {
            tracing::warn!("learnings were not kept: {error}");
        }
    }
}

/// Returns the learnings with the most bearing on the task, the best first. Among equals the newest comes first, so
/// general advice still fills the places that are left.
pub fn choose(learnings: Vec<Learning>, task: &Task) -> Vec<Learning> {
    let text = format!("{} {} {}", task.title, task_text(task), task.scope.join(" "));
    let task_words = words_in(&text);
    let scope = Scope::new(&task.scope).and_then(|scope| scope.matcher()).unwrap_or_default();

    let mut shared_words: Vec<BTreeSet<String>> = Vec::new();
    let mut learnings_with_word: HashMap<String, usize> = HashMap::new();
    for learning in &learnings {
        let mut words = words_in(&format!("{} {}", learning.text, learning.paths.join(" ")));
        words.retain(|word| task_words.contains(word));
        for word in &words {
            *learnings_with_word.entry(word.clone()).or_default() += 1;
        }
        shared_words.push(words);
    }

    let total = learnings.len() as f64;
    let mut scored: Vec<(f64, Learning)> = Vec::new();
    for (learning, words) in learnings.into_iter().zip(shared_words).rev() {
        let mut score: f64 = 0.0;
        for word in &words {
            // This is the inverse document frequency: the fewer learnings have a word, the more it counts.
            score += (total / learnings_with_word[word] as f64).ln();
        }
        let shares_a_path = learning.paths.iter().any(|path| scope.is_match(path) || names_path(&text, path));
        let is_from_earlier_attempt = learning.unlanded && learning.task == task.id;
        if shares_a_path || is_from_earlier_attempt {
            score += SHARED_PATH_SCORE;
        }
        scored.push((score, learning));
    }
    scored.sort_by(|(first, _), (second, _)| second.total_cmp(first));
    scored.into_iter().take(MAX_CHOSEN).map(|(_, learning)| learning).collect()
}

/// A name with no folder and no extension could be any word, and so does not count.
fn names_path(text: &str, path: &str) -> bool {
    path.contains(['/', '.']) && text.contains(path)
}

fn words_in(text: &str) -> BTreeSet<String> {
    let mut words = BTreeSet::new();
    for word in text.to_lowercase().split(|c: char| !c.is_alphanumeric()) {
        if word.len() >= MIN_WORD_BYTES && !STOP_WORDS.contains(&word) {
            // A plural counts as its singular.
            words.insert(word.strip_suffix('s').unwrap_or(word).to_owned());
        }
    }
    words
}
