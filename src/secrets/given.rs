//! Adds values that count as secret whatever they are named, such as the variables of an MCP server.

use std::ffi::OsString;
use std::path::Path;

use url::Url;

use super::Secrets;
use super::sources::Writer;

impl Secrets {
    /// Works like [`Self::gather`], and also takes the values of `given`, unless they are ordinary.
    pub fn gather_with(given: Vec<(String, String)>, files: impl Iterator<Item = impl AsRef<Path>>) -> Self {
        let text = |text: OsString| text.to_string_lossy().into_owned();
        let mut variables: Vec<_> = std::env::vars_os().map(|(name, value)| (text(name), text(value))).collect();
        for (name, value) in given {
            // A value is judged by its variable's name, so the name is given a word that marks a secret.
            let name = if is_plain_address(&value) { name } else { format!("{name} secret") };
            variables.push((name, value));
        }
        let secrets = Self::from_variables(variables);
        secrets.sources().watch(files, Writer::User);
        secrets
    }
}

/// Returns whether a value is a URL with no login and no query.
fn is_plain_address(value: &str) -> bool {
    let Ok(url) = Url::parse(value) else { return false };
    url.has_host() && url.username().is_empty() && url.password().is_none() && url.query().is_none()
}
