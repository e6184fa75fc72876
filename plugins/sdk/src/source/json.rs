//! JSON that remembers where it is, so that errors have lines and an edit keeps every other byte.

use std::collections::BTreeMap;

use serde_json::value::RawValue;

use super::Diagnostic;

/// A value within a text. Asking for what is not there gives an empty answer.
#[derive(Clone, Default)]
pub struct Json<'a> {
    whole: &'a str,
    raw: &'a str,
    members: BTreeMap<String, &'a RawValue>,
}

impl<'a> Json<'a> {
    pub fn parse(text: &'a str, path: &str) -> Result<Self, Diagnostic> {
        let invalid = |error: serde_json::Error| {
            Diagnostic::error("invalid-json", error.to_string(), path, Some(error.line() as u32))
        };
        Ok(Self::within(text, serde_json::from_str(text.trim_start_matches('\u{feff}')).map_err(invalid)?))
    }

    fn within(whole: &'a str, value: &'a RawValue) -> Self {
        let members = if value.get().starts_with('{') {
            serde_json::from_str(value.get()).unwrap_or_default()
        } else {
            BTreeMap::new()
        };
        Self { whole, raw: value.get(), members }
    }

    pub fn get(&self, key: &str) -> Self {
        self.members.get(key).map(|value| Self::within(self.whole, value)).unwrap_or_default()
    }

    pub fn keys(&self) -> impl Iterator<Item = &String> {
        self.members.keys()
    }

    pub fn exists(&self) -> bool {
        !matches!(self.raw, "" | "null")
    }

    pub fn is_array(&self) -> bool {
        self.raw.starts_with('[')
    }

    pub fn items(&self) -> Vec<Self> {
        let items: Vec<&RawValue> = serde_json::from_str(self.raw).unwrap_or_default();
        items.into_iter().map(|item| Self::within(self.whole, item)).collect()
    }

    /// A string's text, or a number or a boolean as it is written.
    pub fn text(&self) -> String {
        match self.raw.as_bytes().first() {
            Some(b'"') => serde_json::from_str(self.raw).unwrap_or_default(),
            Some(b'{' | b'[' | b'n') | None => String::new(),
            Some(_) => self.raw.into(),
        }
    }

    /// A member's text, trimmed and in lower case.
    pub fn word(&self, key: &str) -> String {
        self.get(key).text().trim().to_lowercase()
    }

    /// A member that is a list of scalars, or one scalar in place of the list.
    pub fn texts(&self, key: &str) -> Vec<String> {
        let value = self.get(key);
        let items = if value.is_array() { value.items() } else { vec![value] };
        items.iter().map(|item| item.text().trim().to_owned()).filter(|text| !text.is_empty()).collect()
    }

    pub fn offset(&self) -> usize {
        (self.raw.as_ptr() as usize).saturating_sub(self.whole.as_ptr() as usize)
    }

    /// The whole text, with one member of this object set to a JSON value.
    pub fn set(&self, key: &str, value: &str) -> String {
        let mut edited = self.whole.to_owned();
        match self.members.get(key).map(|old| Self::within(self.whole, old)) {
            Some(old) => edited.replace_range(old.offset()..old.offset() + old.raw.len(), value),
            None => {
                let inside = self.raw.get(1..).unwrap_or_default();
                let indent = &inside[..inside.len() - inside.trim_start().len()];
                edited.insert_str(self.offset() + 1, &format!("{indent}\"{key}\": {value},"));
            }
        }
        edited
    }
}
