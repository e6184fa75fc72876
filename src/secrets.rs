//! Values that must reach no log, event, plugin or commit.

use std::collections::{BTreeMap, BTreeSet};
use std::path::Path;

use aho_corasick::{AhoCorasick, MatchKind};

const MASK: &str = "[secret]";
/// A name is secret-looking if one of its words ends in one of these, or is one of the next.
const NAME_ENDINGS: [&str; 8] = ["KEY", "KEYS", "TOKEN", "SECRET", "PASSWORD", "PASSWD", "PASSPHRASE", "WEBHOOK"];
const NAME_WORDS: [&str; 7] = ["PASS", "PWD", "AUTH", "AUTHORIZATION", "CREDENTIAL", "CREDENTIALS", "PAT"];
/// A name that ends so tells where or how a secret is used.
const ABOUT_A_SECRET: [&str; 12] =
    ["HOST", "PATH", "FILE", "DIR", "SOCK", "MODE", "TYPE", "NAME", "USER", "DOMAIN", "HEADER", "ENDPOINT"];
const PLACEHOLDERS: [&str; 6] = ["changeme", "example", "placeholder", "your_", "your-", "xxxx"];
/// A copied file that is larger holds no settings.
const MAX_FILE_BYTES: u64 = 1 << 20;

#[derive(Default)]
pub struct Secrets {
    /// Each spelling of each value, and the variable that it came from.
    spellings: Vec<(String, String)>,
    finder: Option<AhoCorasick>,
}

impl Secrets {
    /// From the environment, and from the files that are copied into worktrees.
    pub fn gather(files: impl Iterator<Item = impl AsRef<Path>>) -> Self {
        let text = |text: std::ffi::OsString| text.to_string_lossy().into_owned();
        let mut variables: Vec<_> = std::env::vars_os().map(|(name, value)| (text(name), text(value))).collect();
        for file in files
            .filter(|file| file.as_ref().metadata().is_ok_and(|found| found.is_file() && found.len() <= MAX_FILE_BYTES))
        {
            variables.extend(variables_in(&String::from_utf8_lossy(&std::fs::read(file).unwrap_or_default())));
        }
        Self::among(variables)
    }

    fn among(variables: Vec<(String, String)>) -> Self {
        let mut spellings = BTreeMap::new();
        for (name, value) in variables {
            let password = url::Url::parse(&value).ok().and_then(|url| url.password().map(String::from));
            let words = words_of(&name);
            let is_secret_word = |word: &String| {
                NAME_ENDINGS.iter().any(|ending| word.ends_with(ending)) || NAME_WORDS.contains(&&**word)
            };
            let is_named_so = words.iter().any(is_secret_word)
                && !words.contains(&"PUBLIC".into())
                && words.last().is_some_and(|last| !ABOUT_A_SECRET.contains(&&**last));
            // A webhook's address is its secret. Any other is only an address.
            let is_address = value.starts_with("http")
                && value.contains("://")
                && !words.iter().any(|word| word == "WEBHOOK" || word == "SECRET");
            let lines = value
                .lines()
                .filter(|_| is_named_so && !is_address)
                .map(|line| line.trim().trim_start_matches("Bearer ").trim_start_matches("Basic "));
            for secret in password.as_deref().into_iter().chain(lines).filter(|part| !is_ordinary(part)) {
                // Agent programs print JSON.
                let escaped = serde_json::json!(secret).to_string();
                spellings.extend(
                    [secret, &escaped[1..escaped.len() - 1]].map(|spelling| (spelling.to_owned(), name.clone())),
                );
            }
        }
        let finder = AhoCorasick::builder().match_kind(MatchKind::LeftmostLongest).build(spellings.keys()).ok();
        Self { finder: finder.filter(|_| !spellings.is_empty()), spellings: spellings.into_iter().collect() }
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
        let begun = |(value, _): &(String, String)| {
            (1..value.len()).rev().find(|&length| masked.ends_with(&value.as_bytes()[..length]))
        };
        *held = masked.split_off(masked.len() - self.spellings.iter().filter_map(begun).max().unwrap_or(0));
        masked
    }

    /// Each value that occurs here, with its variable's name.
    pub fn found_in(&self, bytes: &[u8]) -> BTreeSet<&(String, String)> {
        self.finder
            .iter()
            .flat_map(|finder| finder.find_iter(bytes))
            .map(|found| &self.spellings[found.pattern()])
            .collect()
    }

    pub fn mask_bytes(&self, bytes: &[u8]) -> Vec<u8> {
        let Some(finder) = &self.finder else { return bytes.into() };
        let mask = |bytes: &[u8]| finder.replace_all_bytes(bytes, &vec![MASK; self.spellings.len()]);
        let masked = mask(bytes);
        // A value that colours have split, as grep's do, would be whole again once they are stripped.
        let plain = masked.contains(&0x1b).then(|| crate::text::printable(&String::from_utf8_lossy(&masked)));
        plain.filter(|plain| finder.is_match(plain)).map_or(masked, |plain| mask(plain.as_bytes()))
    }
}

/// `DB_PASSWORD`, `db-password` and `dbPassword` have the same words.
fn words_of(name: &str) -> Vec<String> {
    let is_hump = |at: usize, c: char| c.is_uppercase() && name[..at].ends_with(char::is_lowercase);
    let spaced: String = name
        .char_indices()
        .flat_map(|(at, c)| is_hump(at, c).then_some(' ').into_iter().chain(c.to_uppercase()))
        .collect();
    spaced.split(|c: char| !c.is_alphabetic()).filter(|word| !word.is_empty()).map(String::from).collect()
}

/// Masking a word, a number or a path would mangle logs and send sound work back.
fn is_ordinary(value: &str) -> bool {
    let is_words = value.chars().all(|c| c.is_alphabetic() || "-_. ".contains(c));
    let is_one_case = value == value.to_lowercase() || value == value.to_uppercase();
    value.len() < 8
        || value.starts_with("-----")
        || value
            .strip_prefix('$')
            .is_some_and(|name| name.starts_with('{') || name.chars().all(|c| c.is_ascii_uppercase() || c == '_'))
        || value.chars().all(|c| c.is_ascii_digit() || c == '.')
        || (is_words && (value.len() < 12 || (is_one_case && value.len() < 20)))
        || ["~/", "./"].iter().any(|start| value.starts_with(start))
        || (value.starts_with('/') && Path::new(value).parent().is_some_and(Path::exists))
        || PLACEHOLDERS.iter().any(|word| value.to_lowercase().starts_with(word))
}

/// `NAME=value` as in `.env`, `name: value` as in YAML and JSON, and the body of a private key.
fn variables_in(text: &str) -> Vec<(String, String)> {
    let mut in_key = false;
    let variable = |line: &str| {
        in_key = (in_key || line.contains("PRIVATE KEY-----")) && !line.contains("-----END");
        if in_key && !line.contains(' ') {
            return Some(("private key".into(), line.trim_end_matches(['"', '\'']).into()));
        }
        let (name, value) = line.split_once(['=', ':'])?;
        let name = name.trim_matches(|c: char| !c.is_alphanumeric()).rsplit(' ').next()?;
        let value = match value.trim().split_at_checked(1) {
            Some((quote @ ("\"" | "'"), rest)) => rest.split(quote).next()?,
            _ => value.split(" #").next()?.trim(),
        };
        Some((name.into(), value.replace("\\n", "\n")))
    };
    text.lines().filter_map(variable).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_secret_that_colours_have_split_is_masked() {
        let secrets = Secrets::among(vec![("API_KEY".into(), "sk-live-4f9a8b7c".into())]);
        assert_eq!(secrets.mask("KEY=\x1b[01;31m\x1b[Ksk-\x1b[m\x1b[Klive-4f9a8b7c\n"), "KEY=[secret]\n");
    }

    #[test]
    fn secrets_are_masked_and_ordinary_values_are_not() {
        let file = "\u{feff}API_KEY=sk-live-4f9a8b7c # ours\r\nexport DB_PASSWORD='p\"ss-w0rd!x'\nDATABASE_URL=postgres://app:h4rd2gu3ss@db/app\n\
                    TOKEN_TTL=86400000\nSECRET_MODE=development\nSHORT_KEY=a1b2\nKEY_FILE=/etc/key.pem\nBUILD=4f9a8b7c1234\n  \"apiToken\": \"ghp_16C7e42F\",\n";
        let masked = Secrets::among(variables_in(file)).mask(&format!(r#"{file} {{"text":"p\"ss-w0rd!x"}}"#));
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
                Secrets::among(vec![(name.into(), value.into())]).mask(value).contains(MASK),
                is_secret,
                "{name}"
            );
        }
    }

    #[test]
    fn a_secret_is_masked_wherever_a_stream_is_cut() {
        let (secrets, text) =
            (Secrets::among(vec![("TOKEN".into(), "sk-sk-12345678".into())]), b"sk-sk-sk-12345678 sk-\n");
        for cut in 0..text.len() {
            let mut held = Vec::new();
            let masked = [&text[..cut], &text[cut..]].map(|piece| secrets.mask_stream(&mut held, piece)).concat();
            assert_eq!((&*masked, &*held), (&b"sk-[secret] sk-\n"[..], &[][..]));
        }
    }
}
