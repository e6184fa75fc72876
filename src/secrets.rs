//! Finds and masks secret values, which must reach no log, event, plugin or commit.

use std::collections::{BTreeMap, BTreeSet};
use std::path::Path;

use aho_corasick::{AhoCorasick, MatchKind};

const MASK: &str = "[secret]";
/// A variable's name looks secret if one of its words ends in one of these.
const NAME_ENDINGS: [&str; 8] = ["KEY", "KEYS", "TOKEN", "SECRET", "PASSWORD", "PASSWD", "PASSPHRASE", "WEBHOOK"];
/// A variable's name also looks secret if one of its words is one of these.
const NAME_WORDS: [&str; 7] = ["PASS", "PWD", "AUTH", "AUTHORIZATION", "CREDENTIAL", "CREDENTIALS", "PAT"];
/// A name whose last word is one of these only tells where or how a secret is used.
const NON_SECRET_LAST_WORDS: [&str; 12] =
    ["HOST", "PATH", "FILE", "DIR", "SOCK", "MODE", "TYPE", "NAME", "USER", "DOMAIN", "HEADER", "ENDPOINT"];
const PLACEHOLDERS: [&str; 6] = ["changeme", "example", "placeholder", "your_", "your-", "xxxx"];
/// A copied file that is larger than this is not searched, since it holds no settings.
const MAX_FILE_BYTES: u64 = 1 << 20;

#[derive(Default)]
pub struct Secrets {
    /// Each spelling of each value, and the variable that it came from.
    spellings: Vec<(String, String)>,
    finder: Option<AhoCorasick>,
}

impl Secrets {
    /// Collects the secrets in the environment, and in the files that are copied into worktrees.
    pub fn gather(files: impl Iterator<Item = impl AsRef<Path>>) -> Self {
        let text = |text: std::ffi::OsString| text.to_string_lossy().into_owned();
        let mut variables: Vec<_> = std::env::vars_os().map(|(name, value)| (text(name), text(value))).collect();
        for file in files {
            let is_small_file =
                file.as_ref().metadata().is_ok_and(|found| found.is_file() && found.len() <= MAX_FILE_BYTES);
            if is_small_file {
                let bytes = std::fs::read(file).unwrap_or_default();
                variables.extend(variables_in(&String::from_utf8_lossy(&bytes)));
            }
        }
        Self::from_variables(variables)
    }

    fn from_variables(variables: Vec<(String, String)>) -> Self {
        let mut spellings: BTreeMap<String, String> = BTreeMap::new();
        for (name, value) in variables {
            for secret in secrets_in(&name, &value) {
                // Agent programs print JSON, so the escaped spelling is masked too.
                let quoted = serde_json::json!(secret).to_string();
                let escaped = quoted[1..quoted.len() - 1].to_owned();
                spellings.insert(secret, name.clone());
                spellings.insert(escaped, name.clone());
            }
        }
        if spellings.is_empty() {
            return Self::default();
        }
        let finder = AhoCorasick::builder().match_kind(MatchKind::LeftmostLongest).build(spellings.keys()).ok();
        Self { finder, spellings: spellings.into_iter().collect() }
    }

    pub fn is_empty(&self) -> bool {
        self.finder.is_none()
    }

    pub fn mask(&self, text: &str) -> String {
        String::from_utf8_lossy(&self.mask_bytes(text.as_bytes())).into_owned()
    }

    /// Masks the next piece of a stream. What may be the start of a secret stays in `held` for the next call.
    pub fn mask_stream(&self, held: &mut Vec<u8>, bytes: &[u8]) -> Vec<u8> {
        let mut masked = self.mask_bytes(&[held, bytes].concat());
        let overlaps = self.spellings.iter().map(|(value, _)| partial_match_length(&masked, value.as_bytes()));
        let held_length = overlaps.max().unwrap_or(0);
        *held = masked.split_off(masked.len() - held_length);
        masked
    }

    /// Returns each secret value that occurs in the bytes, with its variable's name.
    pub fn found_in(&self, bytes: &[u8]) -> BTreeSet<&(String, String)> {
        let Some(finder) = &self.finder else { return BTreeSet::new() };
        finder.find_iter(bytes).map(|found| &self.spellings[found.pattern()]).collect()
    }

    pub fn mask_bytes(&self, bytes: &[u8]) -> Vec<u8> {
        const ESCAPE: u8 = 0x1b;
        let Some(finder) = &self.finder else { return bytes.into() };
        let mask = |bytes: &[u8]| finder.replace_all_bytes(bytes, &vec![MASK; self.spellings.len()]);
        let masked = mask(bytes);
        // A value that colour codes have split, as grep's do, would be whole again once they are stripped.
        if masked.contains(&ESCAPE) {
            let plain = crate::text::printable(&String::from_utf8_lossy(&masked));
            if finder.is_match(&plain) {
                return mask(plain.as_bytes());
            }
        }
        masked
    }
}

/// Returns the length of the longest end of `text` that is a start of `secret`, but not all of it.
fn partial_match_length(text: &[u8], secret: &[u8]) -> usize {
    (1..secret.len()).rev().find(|&length| text.ends_with(&secret[..length])).unwrap_or(0)
}

/// Returns the secret parts of a variable's value: the password in a URL, and each line if the name looks secret.
fn secrets_in(name: &str, value: &str) -> Vec<String> {
    let mut secrets: Vec<String> = Vec::new();
    if let Ok(url) = url::Url::parse(value)
        && let Some(password) = url.password()
    {
        secrets.push(password.to_owned());
    }
    let words = words_of(name);
    let is_url = value.starts_with("http") && value.contains("://");
    // A webhook's URL is its secret. Any other URL is only an address.
    let is_only_address = is_url && !words.iter().any(|word| word == "WEBHOOK" || word == "SECRET");
    if is_secret_name(&words) && !is_only_address {
        for line in value.lines() {
            let token = line.trim().trim_start_matches("Bearer ").trim_start_matches("Basic ");
            secrets.push(token.to_owned());
        }
    }
    secrets.retain(|secret| !is_ordinary(secret));
    secrets
}

fn is_secret_name(words: &[String]) -> bool {
    let Some(last) = words.last() else { return false };
    if NON_SECRET_LAST_WORDS.contains(&last.as_str()) || words.iter().any(|word| word == "PUBLIC") {
        return false;
    }
    words.iter().any(|word| is_secret_word(word))
}

fn is_secret_word(word: &str) -> bool {
    NAME_WORDS.contains(&word) || NAME_ENDINGS.iter().any(|ending| word.ends_with(ending))
}

/// Splits a name into upper-case words, so that `DB_PASSWORD`, `db-password` and `dbPassword` give the same.
fn words_of(name: &str) -> Vec<String> {
    let mut spaced = String::new();
    let mut follows_lowercase = false;
    for c in name.chars() {
        if follows_lowercase && c.is_uppercase() {
            spaced.push(' ');
        }
        spaced.extend(c.to_uppercase());
        follows_lowercase = c.is_lowercase();
    }
    spaced.split(|c: char| !c.is_alphabetic()).filter(|word| !word.is_empty()).map(String::from).collect()
}

/// Returns whether a value is too common to mask. Masking a word, a number or a path would mangle logs, and reject
/// good work that happens to contain it.
fn is_ordinary(value: &str) -> bool {
    let is_short = value.len() < 8;
    let is_pem_boundary = value.starts_with("-----");
    let is_number = value.chars().all(|c| c.is_ascii_digit() || c == '.');
    let is_placeholder = PLACEHOLDERS.iter().any(|word| value.to_lowercase().starts_with(word));
    is_short
        || is_pem_boundary
        || is_number
        || is_placeholder
        || is_variable_reference(value)
        || is_plain_words(value)
        || is_path(value)
}

fn is_variable_reference(value: &str) -> bool {
    let Some(name) = value.strip_prefix('$') else { return false };
    name.starts_with('{') || name.chars().all(|c| c.is_ascii_uppercase() || c == '_')
}

fn is_plain_words(value: &str) -> bool {
    let is_words = value.chars().all(|c| c.is_alphabetic() || "-_. ".contains(c));
    let is_one_case = value == value.to_lowercase() || value == value.to_uppercase();
    let length_limit = if is_one_case { 20 } else { 12 };
    is_words && value.len() < length_limit
}

fn is_path(value: &str) -> bool {
    let is_relative = value.starts_with("~/") || value.starts_with("./");
    is_relative || (value.starts_with('/') && Path::new(value).parent().is_some_and(Path::exists))
}

/// Returns the names and values in a file. Each line in the body of a private key counts as a value.
fn variables_in(text: &str) -> Vec<(String, String)> {
    let mut variables = Vec::new();
    let mut in_key = false;
    for line in text.lines() {
        if line.contains("-----END") {
            in_key = false;
        } else if line.contains("PRIVATE KEY-----") {
            in_key = true;
        }
        if in_key && !line.contains(' ') {
            variables.push(("private key".to_owned(), line.trim_end_matches(['"', '\'']).to_owned()));
        } else if let Some(variable) = parse_assignment(line) {
            variables.push(variable);
        }
    }
    variables
}

/// Parses `NAME=value` as in `.env`, or `name: value` as in YAML and JSON.
fn parse_assignment(line: &str) -> Option<(String, String)> {
    let (name, value) = line.split_once(['=', ':'])?;
    let name = name.trim_matches(|c: char| !c.is_alphanumeric()).rsplit(' ').next()?;
    let value = match value.trim().split_at_checked(1) {
        Some((quote @ ("\"" | "'"), rest)) => rest.split(quote).next()?,
        _ => value.split(" #").next()?.trim(),
    };
    Some((name.into(), value.replace("\\n", "\n")))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_secret_that_colours_have_split_is_masked() {
        let secrets = Secrets::from_variables(vec![("API_KEY".into(), "sk-live-4f9a8b7c".into())]);
        assert_eq!(secrets.mask("KEY=\x1b[01;31m\x1b[Ksk-\x1b[m\x1b[Klive-4f9a8b7c\n"), "KEY=[secret]\n");
    }

    #[test]
    fn secrets_are_masked_and_ordinary_values_are_not() {
        let file = "\u{feff}API_KEY=sk-live-4f9a8b7c # ours\r\nexport DB_PASSWORD='p\"ss-w0rd!x'\nDATABASE_URL=postgres://app:h4rd2gu3ss@db/app\n\
                    TOKEN_TTL=86400000\nSECRET_MODE=development\nSHORT_KEY=a1b2\nKEY_FILE=/etc/key.pem\nBUILD=4f9a8b7c1234\n  \"apiToken\": \"ghp_16C7e42F\",\n";
        let masked = Secrets::from_variables(variables_in(file)).mask(&format!(r#"{file} {{"text":"p\"ss-w0rd!x"}}"#));
        assert_eq!(masked.matches(MASK).count(), 5, "{masked}");
        for ordinary in ["86400000", "development", "a1b2", "/etc/key.pem", "4f9a8b7c1234", "app:[secret]@db"] {
            assert!(masked.contains(ordinary), "{ordinary} in {masked}");
        }
    }

    #[test]
    fn a_name_counts_by_its_words() {
        for (name, value, is_secret) in [
            ("DB_PASS", "$Kx9fj2Lq0z!", true),
            ("PGPASSWORD", "Tr0ub4dor horse 9x", true),
            ("AUTHORIZATION", "Bearer eyJhbGciOi1", true),
            ("SLACK_WEBHOOK_URL", "https://hooks.example.com/T0/Xk29", true),
            ("TOKEN_URL", "https://example.com/oauth2", false),
            ("TOKENIZER", "cl100k_base", false),
            ("AUTH_HOST", "localhost:8080", false),
            ("API_KEY", "${OTHER_KEY1}", false),
        ] {
            assert_eq!(
                Secrets::from_variables(vec![(name.into(), value.into())]).mask(value).contains(MASK),
                is_secret,
                "{name}"
            );
        }
    }

    #[test]
    fn a_secret_is_masked_wherever_a_stream_is_cut() {
        let secrets = Secrets::from_variables(vec![("TOKEN".into(), "sk-sk-12345678".into())]);
        let text = b"sk-sk-sk-12345678 sk-\n";
        for cut in 0..text.len() {
            let mut held = Vec::new();
            let masked = [&text[..cut], &text[cut..]].map(|piece| secrets.mask_stream(&mut held, piece)).concat();
            assert_eq!(masked, b"sk-[secret] sk-\n");
            assert!(held.is_empty());
        }
    }
}
