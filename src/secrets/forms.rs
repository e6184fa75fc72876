//! Takes the secrets out of a variable or a file, in the forms that people keep them in.
//!
//! A file's name says little about its format, so every reader tries every file. A parser gives a value as programs see
//! it. The line reader gives it as it is written, and also copes with comments and with files that do not parse.

use std::path::Path;
use std::sync::LazyLock;

use regex::Regex;
use serde::Deserialize;
use serde_json::Value;

use super::values::{is_ordinary, is_secret_name, looks_random, secret_lines};
use crate::text::regex;

pub struct Secret {
    pub name: String,
    pub value: String,
}

pub fn in_variable(name: &str, value: &str) -> Vec<Secret> {
    let mut reader = Reader::default();
    reader.read_value(name, value);
    reader.read_lines(value);
    reader.secrets
}

/// Reads a variable that holds a secret whatever its name is. A URL with no login and no query is still only an address.
pub fn in_secret_variable(name: &str, value: &str) -> Vec<Secret> {
    let is_address = url::Url::parse(value).is_ok_and(|url| {
        url.has_host() && url.username().is_empty() && url.password().is_none() && url.query().is_none()
    });
    let secrets = in_variable(if is_address { name } else { "SECRET" }, value);
    secrets.into_iter().map(|secret| Secret { name: name.into(), value: secret.value }).collect()
}

pub fn in_file(path: &Path, bytes: &[u8]) -> Vec<Secret> {
    let text = decode(bytes);
    let file_name = path.file_name().unwrap_or_default().to_string_lossy();
    let mut reader = Reader::default();
    for document in documents(&text) {
        reader.read_document("", &document);
    }
    reader.read_lines(&text);
    reader.read_elements(&text);
    reader.read_netrc(&text);
    reader.read_urls("password", &text);
    reader.read_private_keys("private key", &text);
    if file_name.contains("pgpass") {
        reader.read_pgpass(&text);
    }
    // A file such as `master.key` holds nothing but its secret. An equals sign at the end is base64's padding.
    let is_one_word = !text.trim().trim_end_matches('=').contains(|c: char| c.is_whitespace() || "=\"".contains(c));
    if is_one_word {
        reader.read_value(&file_name, text.trim());
    }
    reader.secrets
}

/// Returns a file's text without a byte order mark, and with `\n` at the end of each line.
fn decode(bytes: &[u8]) -> String {
    let from_utf16 = |rest: &[u8], unit: fn([u8; 2]) -> u16| {
        let (pairs, _) = rest.as_chunks::<2>();
        String::from_utf16_lossy(&pairs.iter().copied().map(unit).collect::<Vec<u16>>())
    };
    let text = match bytes {
        [0xff, 0xfe, rest @ ..] => from_utf16(rest, u16::from_le_bytes),
        [0xfe, 0xff, rest @ ..] => from_utf16(rest, u16::from_be_bytes),
        _ => String::from_utf8_lossy(bytes).into_owned(),
    };
    text.trim_start_matches('\u{feff}').replace("\r\n", "\n").replace('\r', "\n")
}

/// Parses a text as JSON, TOML or YAML. A YAML file may hold several documents.
fn documents(text: &str) -> Vec<Value> {
    if let Ok(document) = serde_json::from_str::<Value>(text) {
        return vec![document];
    }
    if let Ok(document) = toml::from_str::<Value>(text) {
        return vec![document];
    }
    let parsed = serde_yaml_ng::Deserializer::from_str(text).map_while(|document| Value::deserialize(document).ok());
    // Any other text is one long string to YAML.
    parsed.filter(|document| !document.is_string()).collect()
}

#[derive(Default)]
struct Reader {
    secrets: Vec<Secret>,
}

impl Reader {
    fn add(&mut self, name: &str, value: &str) {
        if !is_ordinary(value) {
            self.secrets.push(Secret { name: name.into(), value: value.into() });
        }
    }

    fn read_value(&mut self, name: &str, value: &str) {
        if let Ok(document @ Value::Object(_)) = serde_json::from_str::<Value>(value) {
            return self.read_document(name, &document);
        }
        for line in secret_lines(name, value) {
            self.add(name, line);
        }
        self.read_urls(name, value);
        self.read_private_keys(name, value);
    }

    /// Reads a part of a parsed document. `name` is the key that it is under.
    fn read_document(&mut self, name: &str, document: &Value) {
        match document {
            Value::String(value) => self.read_value(name, value),
            Value::Array(items) => items.iter().for_each(|item| self.read_document(name, item)),
            Value::Object(members) => {
                // Lists of variables often have entries of the form `{name: API_KEY, value: …}`.
                let label = members.get("name").or(members.get("key")).and_then(Value::as_str);
                for (key, member) in members {
                    // A table named `tokens` may have hosts as its keys, and also holds ordinary settings.
                    let is_in_secret_table =
                        !is_secret_name(key) && is_secret_name(name) && member.as_str().is_some_and(looks_random);
                    let member_name = match label {
                        Some(label) if key == "value" => label,
                        _ if is_in_secret_table => name,
                        _ => key.as_str(),
                    };
                    self.read_document(member_name, member);
                }
            }
            Value::Null | Value::Bool(_) | Value::Number(_) => {}
        }
    }

    /// Reads every `name=value` and `name: value`, as in `.env`, `.npmrc`, INI files and connection strings.
    fn read_lines(&mut self, text: &str) {
        // The last form is that of `.yarnrc`, which has only a space between a quoted name and its value.
        static NAME: LazyLock<Regex> =
            LazyLock::new(|| regex(r#"([A-Za-z0-9_.-]+)(?:["'\]]*[ \t]*(?:=> |:?=|: |:\t)|["']:|" )[ \t]*"#));
        for line in text.lines() {
            let is_comment = ["#", ";", "// "].iter().any(|mark| line.trim_start().starts_with(mark));
            for (index, captures) in NAME.captures_iter(line).enumerate() {
                let (Some(whole), Some(name)) = (captures.get(0), captures.get(1)) else { continue };
                let name = name.as_str();
                let rest = &line[whole.end()..];
                let is_followed_by_comment =
                    whole.as_str().ends_with([' ', '\t']) && rest.starts_with('#') && rest.trim_end().contains(' ');
                if !is_secret_name(name) || is_followed_by_comment {
                    continue;
                }
                if let Some(quoted) = inside_quotes(rest) {
                    self.read_value(name, &quoted.replace("\\n", "\n"));
                    self.read_value(name, &unescape(quoted));
                } else if index == 0 && !is_comment {
                    self.read_rest_of_line(name, rest);
                } else {
                    let word = rest.split(|c: char| c.is_whitespace() || ";&,\"'".contains(c)).next();
                    self.read_value(name, word.unwrap_or_default());
                }
            }
        }
    }

    fn read_rest_of_line(&mut self, name: &str, rest: &str) {
        let before_comment = [" #", "\t#", " ;"].iter().filter_map(|mark| rest.find(mark)).min();
        let value = rest[..before_comment.unwrap_or(rest.len())].trim();
        let is_list_or_table = value.starts_with(['[', '{']) && value.contains([' ', '"', '\'']);
        if !is_list_or_table {
            self.read_value(name, value);
            // In a shell script, a semicolon ends the value.
            self.read_value(name, value.trim_end_matches([';', ',']));
        }
    }

    /// Reads `<password>…</password>` and `key="…" value="…"`, as in Maven's and NuGet's settings.
    fn read_elements(&mut self, text: &str) {
        static ELEMENT: LazyLock<Regex> = LazyLock::new(|| regex(r"<([A-Za-z_.-]+)>([^<>]+)</"));
        static ATTRIBUTES: LazyLock<Regex> = LazyLock::new(|| regex(r#"(?:key|name)="([^"]+)"\s+value="([^"]+)""#));
        for captures in ELEMENT.captures_iter(text).chain(ATTRIBUTES.captures_iter(text)) {
            let (_, [name, value]) = captures.extract();
            self.read_value(name, value);
        }
    }

    fn read_netrc(&mut self, text: &str) {
        static ENTRY: LazyLock<Regex> = LazyLock::new(|| regex(r"(?m)^\s*(machine\s|default\s+login\s)"));
        static PASSWORD: LazyLock<Regex> = LazyLock::new(|| regex(r#"\spassword\s+("(?:[^"\\]|\\.)*"|\S+)"#));
        if !ENTRY.is_match(text) {
            return;
        }
        for captures in PASSWORD.captures_iter(text) {
            let (_, [written]) = captures.extract();
            let password = inside_quotes(written).unwrap_or(written);
            self.add("password", password);
            self.add("password", &unescape(password));
        }
    }

    /// Reads lines of the form `host:port:database:user:password`.
    fn read_pgpass(&mut self, text: &str) {
        for line in text.lines().filter(|line| !line.starts_with('#')) {
            if let Some(password) = line.splitn(5, ':').nth(4) {
                self.add("password", password);
                self.add("password", &password.replace("\\:", ":"));
            }
        }
    }

    /// Reads the password of each URL, or the token that stands in place of its user.
    fn read_urls(&mut self, name: &str, text: &str) {
        static LOGIN: LazyLock<Regex> = LazyLock::new(|| regex(r#"://([^\s/"]+)@"#));
        for captures in LOGIN.captures_iter(text) {
            let (_, [login]) = captures.extract();
            let (user, password) = login.split_once(':').unwrap_or((login, ""));
            self.add(name, password);
            self.add(name, &percent_encoding::percent_decode_str(password).decode_utf8_lossy());
            if looks_random(user) {
                self.add(name, user);
            }
        }
    }

    /// Each line in the body of a private key counts as a value, so the key is found however its lines are joined.
    fn read_private_keys(&mut self, name: &str, text: &str) {
        const MIN_LINE_LENGTH: usize = 16;
        static KEY: LazyLock<Regex> =
            LazyLock::new(|| regex(r"(?s)-----BEGIN [A-Z0-9 ]*PRIVATE KEY[A-Z ]*-----(.*?)-----END"));
        for captures in KEY.captures_iter(text) {
            let (_, [body]) = captures.extract();
            let body = body.replace("\\n", "\n");
            for line in body.split(|c: char| !c.is_ascii_alphanumeric() && !"+/=".contains(c)) {
                if line.len() >= MIN_LINE_LENGTH {
                    self.add(name, line);
                }
            }
        }
    }
}

/// Returns what lies between the quote at the start of a text and its closing quote, or else the end.
fn inside_quotes(text: &str) -> Option<&str> {
    let quote = text.chars().next().filter(|c| "\"'`".contains(*c))?;
    let rest = &text[1..];
    let mut is_escaped = false;
    for (at, c) in rest.char_indices() {
        if c == quote && !is_escaped {
            return Some(&rest[..at]);
        }
        is_escaped = c == '\\' && quote == '"' && !is_escaped;
    }
    Some(rest)
}

/// Resolves the backslashes in a quoted value.
fn unescape(text: &str) -> String {
    let mut plain = String::new();
    let mut characters = text.chars();
    while let Some(c) = characters.next() {
        if c != '\\' {
            plain.push(c);
            continue;
        }
        match characters.next() {
            Some('n') => plain.push('\n'),
            Some(escaped) => plain.push(escaped),
            None => plain.push(c),
        }
    }
    plain
}
