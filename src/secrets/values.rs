//! Decides, from a name and a value, whether the value is a secret.

use std::path::Path;
use std::sync::LazyLock;

use regex::Regex;

use crate::text::regex;

/// A variable's name looks secret if one of its words ends in one of these.
const NAME_ENDINGS: [&str; 11] =
    ["KEY", "KEYS", "TOKEN", "TOKENS", "SECRET", "SECRETS", "PASSWORD", "PASSWORDS", "PASSWD", "PASSPHRASE", "WEBHOOK"];
/// A variable's name also looks secret if one of its words is one of these.
const NAME_WORDS: [&str; 7] = ["PASS", "PWD", "AUTH", "AUTHORIZATION", "CREDENTIAL", "CREDENTIALS", "PAT"];
/// A name whose last word is one of these only tells where or how a secret is used.
const NON_SECRET_LAST_WORDS: [&str; 22] = [
    "HOST",
    "PATH",
    "FILE",
    "DIR",
    "SOCK",
    "MODE",
    "TYPE",
    "NAME",
    "USER",
    "DOMAIN",
    "HEADER",
    "ENDPOINT",
    "USERNAME",
    "EMAIL",
    "SERVER",
    "REGISTRY",
    "PROVIDER",
    "ISSUER",
    "AUDIENCE",
    "ALGORITHM",
    "METHOD",
    "PREFIX",
];
const PUBLIC_WORDS: [&str; 2] = ["PUBLIC", "PUBLISHABLE"];
/// After one of these words, a key is usually the name of something.
const WORDS_BEFORE_NAMING_KEYS: &str = "CACHE FOREIGN GROUP IDEMPOTENCY INDEX LOOKUP OBJECT PARTITION \
    PRIMARY RANGE ROUTING ROW SHARD SORT STORAGE";
const PLACEHOLDERS: [&str; 6] = ["changeme", "example", "placeholder", "your_", "your-", "xxxx"];
/// The first line of an OpenSSH key begins like this, and is the same in all keys of a kind.
const OPENSSH_HEADER: &str = "b3BlbnNzaC1rZXktdjE";
const OPENSSH_LINE_LENGTH: usize = 70;
/// A longer number is no port, size or time.
const MAX_NUMBER_LENGTH: usize = 19;
const MIN_RANDOM_LENGTH: usize = 16;

/// Returns each line of a value that its name marks as secret.
pub fn secret_lines<'a>(name: &str, value: &'a str) -> Vec<&'a str> {
    // A webhook's URL is its secret. Any other URL is only an address.
    let is_only_address =
        value.contains("://") && !words_of(name).iter().any(|word| word == "WEBHOOK" || word == "SECRET");
    // In a pair of `key` and `value`, the key is the name of a setting.
    let is_label = name == "key" && value.chars().all(|c| c.is_ascii_alphabetic() || "._-:".contains(c));
    if !is_secret_name(name) || is_only_address || is_label || (is_ambiguous_name(name) && is_identifier(value)) {
        return Vec::new();
    }
    value.lines().map(|line| line.trim().trim_start_matches("Bearer ").trim_start_matches("Basic ")).collect()
}

pub fn is_secret_name(name: &str) -> bool {
    let words = words_of(name);
    let Some(last) = words.last() else { return false };
    if NON_SECRET_LAST_WORDS.contains(&last.as_str()) || words.iter().any(|word| PUBLIC_WORDS.contains(&word.as_str()))
    {
        return false;
    }
    words.iter().any(|word| is_secret_word(word))
}

/// Returns whether a name is as fit for a setting as for a secret, as `AUTH` and `CACHE_KEY` are.
fn is_ambiguous_name(name: &str) -> bool {
    let words = words_of(name);
    let mut previous = "";
    for word in &words {
        let is_naming_key = (word == "KEY" || word == "KEYS")
            && WORDS_BEFORE_NAMING_KEYS.split_whitespace().any(|known| known == previous);
        if is_secret_word(word) && word != "AUTH" && !is_naming_key {
            return false;
        }
        previous = word.as_str();
    }
    true
}

/// Returns whether a value is lower-case words that are joined as in code, such as `oauth2_pkce`.
fn is_identifier(value: &str) -> bool {
    static IDENTIFIER: LazyLock<Regex> = LazyLock::new(|| regex(r"^[a-z]+[0-9]{0,2}([_.-][a-z]+[0-9]{0,2})+$"));
    IDENTIFIER.is_match(value)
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

/// Returns whether a value has a long run of letters and digits, as one that a program generated does.
pub fn looks_random(value: &str) -> bool {
    value.split(|c: char| !c.is_ascii_alphanumeric() && !"+/".contains(c)).any(|run| {
        run.len() >= MIN_RANDOM_LENGTH
            && run.chars().any(|c| c.is_ascii_digit())
            && run.chars().any(|c| c.is_ascii_alphabetic())
    })
}

/// Returns whether a value is too common to mask. Masking a word, a number or a path would mangle logs, and reject
/// good work that happens to contain it.
pub fn is_ordinary(value: &str) -> bool {
    let is_short = value.len() < 8;
    let is_pem_boundary = value.starts_with("-----BEGIN") || value.starts_with("-----END");
    let is_key_header = value.starts_with(OPENSSH_HEADER) && value.len() <= OPENSSH_LINE_LENGTH;
    let is_number = value.len() <= MAX_NUMBER_LENGTH && value.chars().all(|c| c.is_ascii_digit() || c == '.');
    let is_placeholder = PLACEHOLDERS.iter().any(|word| value.to_lowercase().starts_with(word)) && !looks_random(value);
    is_short
        || is_pem_boundary
        || is_key_header
        || is_number
        || is_placeholder
        || is_reference(value)
        || is_plain_words(value)
        || is_address(value)
        || is_path(value)
}

/// Returns whether a value only says where the real one comes from, as `$NAME`, `{{ name }}` and `<your key>` do.
fn is_reference(value: &str) -> bool {
    static REFERENCE: LazyLock<Regex> = LazyLock::new(|| {
        regex(r"^(\$[A-Z_]+[0-9]*|\$[a-z_]+|\$\{.*\}.*|\$\(.*\)|\{\{.*\}\}|<%.*%>|%[A-Z_]+%|<[A-Za-z_ -]+>)$")
    });
    REFERENCE.is_match(value)
}

fn is_plain_words(value: &str) -> bool {
    let is_words = value.chars().all(|c| c.is_alphabetic() || "-_. ".contains(c));
    let is_one_case = value == value.to_lowercase() || value == value.to_uppercase();
    let length_limit = if is_one_case { 20 } else { 12 };
    is_words && value.len() < length_limit
}

/// Returns whether a value names a host, with perhaps a port and a path.
fn is_address(value: &str) -> bool {
    static ADDRESS: LazyLock<Regex> = LazyLock::new(|| {
        let domain = r"([a-z0-9-]+\.)+(com|org|net|io|dev|app|cloud|local|internal|test|example|invalid)";
        regex(&format!(r"^(//)?(localhost|[0-9]+(\.[0-9]+){{3}}|{domain})(:[0-9]+)?(/[a-z0-9./_-]*)?$"))
    });
    ADDRESS.is_match(value) && !looks_random(value)
}

/// A generated secret may begin with a slash too, so the rest of the value must also be like a path.
fn is_path(value: &str) -> bool {
    let Some((start, rest)) = value.split_once('/') else { return false };
    let is_absolute = start.is_empty();
    if !is_absolute && !["~", ".", ".."].contains(&start) {
        return false;
    }
    let top_folder = rest.split('/').next().unwrap_or_default();
    if is_absolute && !top_folder.is_empty() && Path::new("/").join(top_folder).exists() {
        return true;
    }
    let has_path_characters = rest.chars().all(|c| c.is_alphanumeric() || "/._- ".contains(c));
    let has_extension = Path::new(rest).extension().is_some_and(|extension| extension.len() <= 4);
    let is_lower_case = rest == rest.to_lowercase();
    let has_folder = !is_absolute || rest.contains('/');
    has_path_characters && (has_extension || (is_lower_case && has_folder))
}
