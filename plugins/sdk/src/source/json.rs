//! JSON values that know their place in the document, so that errors have lines and an edit keeps every other byte.

use std::collections::BTreeMap;

use serde_json::value::RawValue;

use super::Diagnostic;

/// A value within a JSON document. A missing value is not an error: it has no text, members or items.
#[derive(Clone, Default)]
pub struct Json<'a> {
    document: &'a str,
    /// The slice of `document` that holds this value.
    raw: &'a str,
    members: BTreeMap<String, &'a RawValue>,
}

impl<'a> Json<'a> {
    pub fn parse(text: &'a str, path: &str) -> Result<Self, Diagnostic> {
        match serde_json::from_str::<&RawValue>(text.trim_start_matches('\u{feff}')) {
            Ok(value) => Ok(Self::new(text, value)),
            Err(error) => Err(Diagnostic::error("invalid-json", error.to_string(), path, Some(error.line() as u32))),
        }
    }

    fn new(document: &'a str, value: &'a RawValue) -> Self {
        let raw = value.get();
        let members =
            if raw.starts_with('{') { serde_json::from_str(raw).unwrap_or_default() } else { BTreeMap::new() };
        Self { document, raw, members }
    }

    pub fn get(&self, key: &str) -> Self {
        self.members.get(key).map(|value| Self::new(self.document, value)).unwrap_or_default()
    }

    pub fn keys(&self) -> impl Iterator<Item = &String> {
        self.members.keys()
    }

    /// Returns whether the value is present and not `null`.
    pub fn exists(&self) -> bool {
        !matches!(self.raw, "" | "null")
    }

    pub fn is_array(&self) -> bool {
        self.raw.starts_with('[')
    }

    pub fn items(&self) -> Vec<Self> {
        let items: Vec<&RawValue> = serde_json::from_str(self.raw).unwrap_or_default();
        items.into_iter().map(|item| Self::new(self.document, item)).collect()
    }

    /// Returns a string's text, or a number or a boolean as it is written. Any other value gives an empty string.
    pub fn text(&self) -> String {
        match self.raw.as_bytes().first() {
            Some(b'"') => serde_json::from_str(self.raw).unwrap_or_default(),
            Some(b'{' | b'[' | b'n') | None => String::new(),
            Some(_) => self.raw.into(),
        }
    }

    /// Returns a member's text, trimmed and in lower case, for comparing with known words.
    pub fn keyword(&self, key: &str) -> String {
        self.get(key).text().trim().to_lowercase()
    }

    /// Returns the texts that are not blank in a member, which is either a list of scalars or one scalar.
    pub fn texts(&self, key: &str) -> Vec<String> {
        let value = self.get(key);
        let items = if value.is_array() { value.items() } else { vec![value] };
        items.iter().map(|item| item.text().trim().to_owned()).filter(|text| !text.is_empty()).collect()
    }

    /// Returns the byte offset of this value in the document.
    pub fn offset(&self) -> usize {
        (self.raw.as_ptr() as usize).saturating_sub(self.document.as_ptr() as usize)
    }

    /// Returns the whole document, with the member `key` of this object set to `value`, which is JSON text.
    pub fn document_with(&self, key: &str, value: &str) -> String {
        let mut edited = self.document.to_owned();
        if self.members.contains_key(key) {
            let old = self.get(key);
            let start = old.offset();
            edited.replace_range(start..start + old.raw.len(), value);
        } else {
            // The new member goes first, with the same white space before it as the old first member.
            let after_brace = self.raw.get(1..).unwrap_or_default();
            let indent = &after_brace[..after_brace.len() - after_brace.trim_start().len()];
            edited.insert_str(self.offset() + 1, &format!("{indent}\"{key}\": {value},"));
        }
        edited
    }
}
