//! A spec-kit feature's `tasks.md`: in order, but for neighbours marked `[P]` that name different files.

use std::collections::{HashMap, HashSet};

use laneway_markdown::Line;
use laneway_markdown::checklist::{Checkbox, Checklist, Dialect, parallel_steps};
use laneway_sdk::source::Plan;

pub struct Feature;

impl Dialect for Feature {
    const CONTEXT: &[&str] = &["spec.md", "plan.md", "data-model.md"];
    const SECTION_LEVEL: usize = 2;

    fn recognises(_: &str, boxes: &[Checkbox]) -> bool {
        2 * boxes.iter().filter(|found| Self::id(found.text).is_some()).count() > boxes.len()
    }

    fn id(text: &str) -> Option<(&str, &str)> {
        let (word, rest) = text.split_once(char::is_whitespace)?;
        Some((word.trim_matches(['*', '`', ':', '.']), rest)).filter(|(id, _)| is_id(id))
    }

    fn steps(plan: &mut Plan, leaves: &[&Checkbox], _: &[Line]) -> Vec<Vec<usize>> {
        let positions: HashMap<String, usize> = plan.tasks.iter().map(|task| task.id.to_uppercase()).zip(0..).collect();
        for (at, leaf) in leaves.iter().enumerate() {
            for (first, last) in stated_needs(leaf.text) {
                let span = positions
                    .get(&first)
                    .zip(positions.get(&last))
                    .filter(|(first, last)| first <= last && **last < at);
                let needs = span.map(|(&first, &last)| {
                    plan.tasks[first..=last].iter().map(|need| need.id.clone()).collect::<Vec<_>>()
                });
                match needs {
                    Some(needs) => plan.tasks[at].needs.extend(needs),
                    // It may be a box with boxes under it, which the order covers.
                    None if !positions.contains_key(&first) && first < plan.tasks[at].id => {
                        plan.diagnostics.push(plan.tasks[at].remark(
                            "unknown-id",
                            &format!("depends on `{first}`, which is no task; it follows all above it"),
                        ));
                    }
                    None => plan.diagnostics.push(
                        plan.tasks[at].flaw("unknown-id", &format!("depends on `{first}`, which is no earlier task")),
                    ),
                }
            }
        }
        let mut named = HashSet::new();
        parallel_steps(leaves, "[P]", |step, next| {
            if step.len() == 1 {
                named = paths(leaves[step[0]].text).collect();
            }
            let wanted: Vec<&str> = paths(leaves[next].text).collect();
            let is_free = wanted.iter().all(|path| !named.contains(path));
            named.extend(wanted);
            is_free
        })
    }
}

fn is_id(word: &str) -> bool {
    let digits = word.strip_prefix(['T', 't']).unwrap_or_default().trim_end_matches(|c: char| c.is_ascii_alphabetic());
    word.len() <= 12 && !digits.is_empty() && digits.bytes().all(|byte| byte.is_ascii_digit())
}

/// The ranges in "(depends on T012, T014–T016)". A single id is a range of one.
fn stated_needs(text: &str) -> Vec<(String, String)> {
    let text = text.to_uppercase();
    let clause = text.split_once("DEPENDS ON").map_or("", |(_, rest)| rest.split(')').next().unwrap_or_default());
    let range = |word: &str| {
        let (first, last) = word.split_once(['-', '–']).unwrap_or((word, word));
        (is_id(first) && is_id(last)).then(|| (first.to_owned(), last.to_owned()))
    };
    clause.split([' ', ',', ';', ':', '.', '`']).filter_map(range).collect()
}

fn paths(text: &str) -> impl Iterator<Item = &str> {
    let words = text.split([' ', '`', '(', ')', ',']).map(|word| word.trim_end_matches(['.', ':', ';']));
    words.filter(|word| {
        ["Makefile", "Dockerfile"].contains(word)
            || word.rsplit_once('.').is_some_and(|(stem, extension)| {
                !["", "e", "i"].contains(&stem)
                    && (1..6).contains(&extension.len())
                    && extension.starts_with(char::is_alphabetic)
            })
    })
}

pub type SpecKit = Checklist<Feature>;
laneway_sdk::export_source!(SpecKit);
