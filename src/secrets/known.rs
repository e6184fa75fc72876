//! Searches for the values that are known to be secret, in each of their spellings.

use std::collections::BTreeMap;

use aho_corasick::{AhoCorasick, MatchKind};

use super::{Kind, Occurrence};

pub struct KnownValues {
    /// Each spelling of each value, and the variable that it came from.
    spellings: Vec<(String, String)>,
    finder: Option<AhoCorasick>,
}

impl KnownValues {
    /// Takes each value with its name.
    pub fn new(values: &BTreeMap<String, String>) -> Self {
        let mut spellings: BTreeMap<String, String> = BTreeMap::new();
        for (value, name) in values {
            spellings.extend(spellings_of(value).map(|spelling| (spelling, name.clone())));
        }
        let finder = if spellings.is_empty() {
            None
        } else {
            AhoCorasick::builder().match_kind(MatchKind::LeftmostLongest).build(spellings.keys()).ok()
        };
        Self { finder, spellings: spellings.into_iter().collect() }
    }

    pub fn find(&self, bytes: &[u8]) -> Vec<Occurrence> {
        let Some(finder) = &self.finder else { return Vec::new() };
        let describe = |found: aho_corasick::Match| {
            let (spelling, name) = &self.spellings[found.pattern().as_usize()];
            let text = spelling.replace('\0', "");
            Occurrence { range: found.range(), text, name: name.clone(), kind: Kind::Secret }
        };
        finder.find_iter(bytes).map(describe).collect()
    }

    /// Returns the length of the longest end of `text` that is the start of a value, but not all of it.
    pub fn unfinished_length(&self, text: &[u8]) -> usize {
        let of_one = |value: &[u8]| (1..value.len()).rev().find(|&length| text.ends_with(&value[..length]));
        self.spellings.iter().filter_map(|(value, _)| of_one(value.as_bytes())).max().unwrap_or(0)
    }
}

/// Returns the value itself, as JSON escapes it, and as UTF-16 stores its ASCII characters.
fn spellings_of(value: &str) -> impl Iterator<Item = String> {
    let quoted = serde_json::json!(value).to_string();
    let escaped = quoted[1..quoted.len() - 1].to_owned();
    let wide = value.chars().map(String::from).collect::<Vec<_>>().join("\0");
    [value.to_owned(), escaped, wide].into_iter()
}
