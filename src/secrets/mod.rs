//! Finds and masks secret values, which must reach no log, event, plugin or commit.
//!
//! A secret is a value from the environment or from a copied file, or any token with a well-known shape.

mod forms;
mod known;
mod placeholder;
mod shapes;
mod sources;
mod values;

use std::collections::BTreeSet;
use std::ops::Range;
use std::path::Path;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use known::KnownValues;
use sources::{Sources, Writer};

const MASK: &str = "[secret]";

pub struct Secrets {
    sources: Mutex<Sources>,
}

/// One place where a secret occurs in some bytes.
pub struct Occurrence {
    range: Range<usize>,
    /// The secret as it is spelt at this place.
    pub text: String,
    /// The variable that the secret came from, or the kind of token.
    pub name: String,
    kind: Kind,
}

#[derive(Clone, Copy, PartialEq)]
enum Kind {
    Secret,
    /// Saved work holds this in place of a secret.
    Placeholder,
}

impl Secrets {
    /// Collects the secrets in the environment, and in the files that are copied into worktrees. A file is read again
    /// whenever it changes, and its earlier values stay secret.
    pub fn gather(files: impl Iterator<Item = impl AsRef<Path>>) -> Self {
        let text = |text: std::ffi::OsString| text.to_string_lossy().into_owned();
        let secrets = Self::from_variables(std::env::vars_os().map(|(name, value)| (text(name), text(value))));
        secrets.sources().watch(files, Writer::User);
        secrets
    }

    fn from_variables(variables: impl IntoIterator<Item = (String, String)>) -> Self {
        let found = variables.into_iter().flat_map(|(name, value)| forms::in_variable(&name, &value));
        Self { sources: Mutex::new(Sources::new(found.collect())) }
    }

    /// Adds the values of variables that count as secret whatever they are named.
    pub fn with_values(self, variables: Vec<(String, String)>) -> Self {
        self.sources().add(variables.iter().flat_map(|(name, value)| forms::in_secret_variable(name, value)).collect());
        self
    }

    /// Also watches a worktree's own copies of the files, and reads at once every file that has changed.
    pub fn watch_copies(&self, copies: impl Iterator<Item = impl AsRef<Path>>) {
        self.sources().watch(copies, Writer::Agent);
    }

    pub fn mask(&self, text: &str) -> String {
        String::from_utf8_lossy(&self.mask_bytes(text.as_bytes())).into_owned()
    }

    pub fn mask_bytes(&self, bytes: &[u8]) -> Vec<u8> {
        const ESCAPE: u8 = 0x1b;
        let masked = replace(bytes, &self.occurrences_in(bytes), |_| MASK.into());
        // A value that colour codes have split, as grep's do, would be whole again once they are stripped.
        if masked.contains(&ESCAPE) {
            let plain = crate::text::printable(&String::from_utf8_lossy(&masked));
            let occurrences = self.occurrences_in(plain.as_bytes());
            if !occurrences.is_empty() {
                return replace(plain.as_bytes(), &occurrences, |_| MASK.into());
            }
        }
        masked
    }

    /// Masks the next piece of a stream. What may be the start of a secret stays in `held` for the next call,
    /// and at the stream's end has yet to be masked.
    pub fn mask_stream(&self, held: &mut Vec<u8>, bytes: &[u8]) -> Vec<u8> {
        let mut text = [held, bytes].concat();
        // A token that reaches the end may go on in the next piece, so it cannot be masked yet.
        let unfinished_token = text.split_off(text.len() - shapes::unfinished_length(&text));
        let mut masked = self.mask_bytes(&text);
        masked.extend_from_slice(&unfinished_token);
        let held_length = self.known_values().unfinished_length(&masked).max(unfinished_token.len());
        *held = masked.split_off(masked.len() - held_length);
        masked
    }

    /// Returns each secret that occurs in the bytes, with its name.
    pub fn found_in(&self, bytes: &[u8]) -> BTreeSet<(String, String)> {
        self.occurrences_in(bytes).into_iter().map(|found| (found.text, found.name)).collect()
    }

    /// Returns the secrets and the placeholders in the bytes, ordered by their starts. They may overlap.
    pub fn occurrences_in(&self, bytes: &[u8]) -> Vec<Occurrence> {
        let mut occurrences = self.known_values().find(bytes);
        occurrences.extend(shapes::find(bytes));
        occurrences.extend(placeholder::find(bytes));
        // The sort is stable, so a known value's name wins over that of its shape.
        occurrences.sort_by_key(|found| (found.range.start, std::cmp::Reverse(found.range.end)));
        occurrences.dedup_by(|later, earlier| later.range.end <= earlier.range.end);
        occurrences
    }

    fn known_values(&self) -> Arc<KnownValues> {
        self.sources().known_values()
    }

    fn sources(&self) -> MutexGuard<'_, Sources> {
        self.sources.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

/// With no known values, only tokens with a well-known shape are found.
impl Default for Secrets {
    fn default() -> Self {
        Self::from_variables([])
    }
}

impl Occurrence {
    pub fn is_placeholder(&self) -> bool {
        self.kind == Kind::Placeholder
    }
}

/// Puts a placeholder in place of each of the occurrences, for work that is saved on the commit `base`.
pub fn with_placeholders(bytes: &[u8], occurrences: &[Occurrence], base: &str) -> Vec<u8> {
    replace(bytes, occurrences, |found| placeholder::write(&found.name, base))
}

fn replace(bytes: &[u8], occurrences: &[Occurrence], replacement: impl Fn(&Occurrence) -> String) -> Vec<u8> {
    let mut replaced = Vec::with_capacity(bytes.len());
    let mut done = 0;
    for found in occurrences {
        replaced.extend_from_slice(&bytes[done..found.range.start.max(done)]);
        replaced.extend_from_slice(replacement(found).as_bytes());
        done = found.range.end.max(done);
    }
    replaced.extend_from_slice(&bytes[done..]);
    replaced
}

#[cfg(test)]
mod tests;
