//! Writes and recognises what stands in saved work in place of a secret.
//!
//! A placeholder is one identifier, so that no formatter splits it. It names the secret, so that the gate needs no other
//! record. It also holds the start of its base's id, so that the base cannot hold it and so excuse it.

use std::sync::LazyLock;

use aho_corasick::AhoCorasick;

use super::{Kind, Occurrence};

const PREFIX: &str = "LANEWAY_MASKED_";
const SUFFIX: &str = "__";
const ID_LENGTH: usize = 8;
const MAX_NAME_LENGTH: usize = 60;

pub fn write(name: &str, base: &str) -> String {
    let id: String = base.chars().take(ID_LENGTH).collect();
    let words: Vec<&str> = name.split(|c: char| !c.is_ascii_alphanumeric()).filter(|word| !word.is_empty()).collect();
    let name: String = words.join("_").chars().take(MAX_NAME_LENGTH).collect();
    let name = if name.is_empty() { "secret" } else { name.trim_end_matches('_') };
    format!("{PREFIX}{id}_{name}{SUFFIX}")
}

pub fn find(bytes: &[u8]) -> Vec<Occurrence> {
    static FINDER: LazyLock<Option<AhoCorasick>> = LazyLock::new(|| AhoCorasick::new([PREFIX]).ok());
    let Some(finder) = &*FINDER else { return Vec::new() };
    finder.find_iter(bytes).filter_map(|prefix| read(bytes, prefix.start())).collect()
}

fn read(bytes: &[u8], start: usize) -> Option<Occurrence> {
    let rest = bytes[start + PREFIX.len()..].iter().take(ID_LENGTH + 1 + MAX_NAME_LENGTH + SUFFIX.len());
    let word: String =
        rest.map(|&byte| char::from(byte)).take_while(|&c| c.is_ascii_alphanumeric() || c == '_').collect();
    let (inner, _) = word.split_once(SUFFIX)?;
    let (id, name) = inner.split_once('_')?;
    if id.len() != ID_LENGTH || !id.chars().all(|c| c.is_ascii_hexdigit()) {
        return None;
    }
    let text = format!("{PREFIX}{inner}{SUFFIX}");
    Some(Occurrence { range: start..start + text.len(), text, name: name.into(), kind: Kind::Placeholder })
}
