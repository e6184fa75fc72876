//! Reads the `tasks.md` of a spec-kit feature.
//!
//! The tasks run in order, except that neighbours marked `[P]` run together if they name different files.

use std::collections::{HashMap, HashSet};

use laneway_markdown::Line;
use laneway_markdown::checklist::{Checkbox, Checklist, Dialect, parallel_steps};
use laneway_sdk::source::{Plan, Step};

const MAX_ID_BYTES: usize = 12;

pub struct SpecKitDialect;

impl Dialect for SpecKitDialect {
    const CONTEXT_FILES: &[&str] = &["spec.md", "plan.md", "data-model.md"];
    const SECTION_LEVEL: usize = 2;

    /// A checklist is spec-kit's if more than half of its checkboxes have an id such as `T012`.
    fn recognises(_: &str, checkboxes: &[Checkbox]) -> bool {
        let with_id = checkboxes.iter().filter(|checkbox| Self::split_id(checkbox.text).is_some()).count();
        2 * with_id > checkboxes.len()
    }

    fn split_id(text: &str) -> Option<(&str, &str)> {
        let (word, rest) = text.split_once(char::is_whitespace)?;
        let id = word.trim_matches(['*', '`', ':', '.']);
        if !is_id(id) {
            return None;
        }
        Some((id, rest))
    }

    fn steps(plan: &mut Plan, leaves: &[&Checkbox], _: &[Line]) -> Vec<Step> {
        add_stated_needs(plan, leaves);

        let mut paths_in_step: HashSet<&str> = HashSet::new();
        parallel_steps(leaves, "[P]", |step, next| {
            if step.len() == 1 {
                paths_in_step = paths_in(leaves[step[0]].text).collect();
            }
            let next_paths: Vec<&str> = paths_in(leaves[next].text).collect();
            let overlaps = next_paths.iter().any(|path| paths_in_step.contains(path));
            paths_in_step.extend(next_paths);
            !overlaps
        })
    }
}

/// Makes each task need the earlier tasks that its text says it depends on.
fn add_stated_needs(plan: &mut Plan, leaves: &[&Checkbox]) {
    let mut index_by_id: HashMap<String, usize> = HashMap::new();
    for (index, task) in plan.tasks.iter().enumerate() {
        index_by_id.insert(task.id.to_uppercase(), index);
    }

    for (index, leaf) in leaves.iter().enumerate() {
        for IdRange { first, last } in stated_needs(leaf.text) {
            if let Some(&start) = index_by_id.get(&first)
                && let Some(&end) = index_by_id.get(&last)
                && start <= end
                && end < index
            {
                let needs: Vec<String> = plan.tasks[start..=end].iter().map(|need| need.id.clone()).collect();
                plan.tasks[index].needs.extend(needs);
                continue;
            }

            let task = &plan.tasks[index];
            let diagnostic = if !index_by_id.contains_key(&first) && first < task.id {
                // The id may belong to a parent checkbox, whose children the task follows anyway.
                task.warning("unknown-id", &format!("depends on `{first}`, which is no task; it follows all above it"))
            } else {
                task.error("unknown-id", &format!("depends on `{first}`, which is no earlier task"))
            };
            plan.diagnostics.push(diagnostic);
        }
    }
}

/// Returns whether the word is an id such as `T012` or `T012a`.
fn is_id(word: &str) -> bool {
    let Some(number) = word.strip_prefix(['T', 't']) else { return false };
    let digits = number.trim_end_matches(|c: char| c.is_ascii_alphabetic());
    word.len() <= MAX_ID_BYTES && !digits.is_empty() && digits.bytes().all(|byte| byte.is_ascii_digit())
}

/// An inclusive range of ids in upper case. A single id is both `first` and `last`.
struct IdRange {
    first: String,
    last: String,
}

/// Returns the ranges in a clause such as "(depends on T012, T014–T016)".
fn stated_needs(text: &str) -> Vec<IdRange> {
    let text = text.to_uppercase();
    let Some((_, rest)) = text.split_once("DEPENDS ON") else { return Vec::new() };
    let clause = rest.split(')').next().unwrap_or_default();

    let mut ranges = Vec::new();
    for word in clause.split([' ', ',', ';', ':', '.', '`']) {
        let (first, last) = word.split_once(['-', '–']).unwrap_or((word, word));
        if is_id(first) && is_id(last) {
            ranges.push(IdRange { first: first.to_owned(), last: last.to_owned() });
        }
    }
    ranges
}

fn paths_in(text: &str) -> impl Iterator<Item = &str> {
    let words = text.split([' ', '`', '(', ')', ',']).map(|word| word.trim_end_matches(['.', ':', ';']));
    words.filter(|word| looks_like_path(word))
}

fn looks_like_path(word: &str) -> bool {
    if matches!(word, "Makefile" | "Dockerfile") {
        return true;
    }
    let Some((stem, extension)) = word.rsplit_once('.') else { return false };
    // The stems `e` and `i` come from "e.g." and "i.e.".
    let has_stem = !matches!(stem, "" | "e" | "i");
    has_stem && (1..6).contains(&extension.len()) && extension.starts_with(char::is_alphabetic)
}

pub type SpecKit = Checklist<SpecKitDialect>;
laneway_sdk::export_source!(SpecKit);
