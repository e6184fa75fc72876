//! Reads and writes the text of git's config files.

use serde::{Deserialize, Serialize};

use super::Result;

/// One line of git's config.
#[derive(Clone, PartialEq, Serialize, Deserialize)]
pub struct Setting {
    /// The section and the key are in lower case, as in `remote.Upstream.pushurl`.
    pub name: String,
    /// A key without a value means `true`.
    pub value: Option<String>,
}

impl Setting {
    pub fn new(name: impl Into<String>, value: impl Into<String>) -> Self {
        Self { name: name.into(), value: Some(value.into()) }
    }

    pub fn of(entry: &git2::ConfigEntry) -> Self {
        let text = |bytes: &[u8]| String::from_utf8_lossy(bytes).into_owned();
        Self { name: text(entry.name_bytes()), value: entry.has_value().then(|| text(entry.value_bytes())) }
    }

    /// Returns the middle of the name, if the name is `SECTION.SUBSECTION.KEY` with this section and key.
    pub fn subsection(&self, section: &str, key: &str) -> Option<&str> {
        self.name.strip_prefix(section)?.strip_prefix('.')?.strip_suffix(key)?.strip_suffix('.')
    }
}

pub fn list(config: &git2::Config) -> Result<Vec<Setting>> {
    let mut settings = Vec::new();
    config.entries(None)?.for_each(|entry| settings.push(Setting::of(entry)))?;
    Ok(settings)
}

/// Follows no includes, so the text may come from anyone.
pub fn parse(text: &[u8]) -> Result<Vec<Setting>> {
    list(&git2::Config::create_from_str(&String::from_utf8_lossy(text))?)
}

pub fn render(settings: &[Setting]) -> String {
    let escape = |text: &str| text.replace('\\', "\\\\").replace('"', "\\\"").replace('\n', "\\n");
    let mut text = String::new();
    let mut last_heading = "";
    for setting in settings {
        let Some((heading, key)) = setting.name.rsplit_once('.') else { continue };
        if heading != last_heading {
            text += &match heading.split_once('.') {
                Some((section, subsection)) => format!("[{section} \"{}\"]\n", escape(subsection)),
                None => format!("[{heading}]\n"),
            };
            last_heading = heading;
        }
        text += &match &setting.value {
            Some(value) => format!("\t{key} = \"{}\"\n", escape(value)),
            None => format!("\t{key}\n"),
        };
    }
    text
}
