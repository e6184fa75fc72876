//! Finds tokens by the prefixes that their vendors give them, wherever the tokens came from.
//!
//! The table leaves out keys that are meant to be published, such as a web page's, and keys for a vendor's test mode.

use std::collections::BTreeSet;
use std::ops::RangeInclusive;
use std::sync::LazyLock;

use aho_corasick::{AhoCorasick, MatchKind};

use super::{Kind, Occurrence};

/// No token is longer than this after its prefix.
const LONGEST: usize = 1024;
/// A token with fewer different characters is a stand-in, such as a row of zeros.
const MIN_DIFFERENT_CHARACTERS: usize = 8;
const STAND_IN_WORDS: [&str; 3] = ["example", "xxxxx", "placeholder"];

struct Shape {
    name: &'static str,
    prefixes: &'static [&'static str],
    /// The characters that may follow the prefix, besides letters and digits.
    punctuation: &'static str,
    /// How many characters follow the prefix.
    length: RangeInclusive<usize>,
}

const fn shape(
    name: &'static str,
    prefixes: &'static [&'static str],
    punctuation: &'static str,
    length: RangeInclusive<usize>,
) -> Shape {
    Shape { name, prefixes, punctuation, length }
}

static SHAPES: [Shape; 20] = [
    shape("age_key", &["AGE-SECRET-KEY-1"], "", 58..=58),
    shape("Anthropic_key", &["sk-ant-"], "-_", 40..=LONGEST),
    shape("AWS_key", &["AKIA", "ASIA"], "", 16..=16),
    shape("DigitalOcean_token", &["dop_v1_", "doo_v1_", "dor_v1_"], "", 64..=64),
    shape("Docker_token", &["dckr_pat_", "dckr_oat_"], "-_", 27..=LONGEST),
    shape("GitHub_token", &["ghp_", "gho_", "ghu_", "ghr_"], "", 36..=LONGEST),
    // An installation's token may be an app's id and a JWT.
    shape("GitHub_token", &["ghs_"], "-_.", 36..=LONGEST),
    shape("GitHub_token", &["github_pat_"], "_", 60..=LONGEST),
    shape("GitLab_token", &["glpat-", "gldt-", "glrt-", "glptt-", "gloas-"], "-_.", 20..=LONGEST),
    shape("Google_client_secret", &["GOCSPX-"], "-_", 28..=28),
    shape("Hugging_Face_token", &["hf_"], "", 34..=34),
    shape("npm_token", &["npm_"], "", 36..=36),
    shape("OpenAI_key", &["sk-proj-", "sk-svcacct-", "sk-admin-"], "-_", 40..=LONGEST),
    shape("PyPI_token", &["pypi-AgE"], "-_", 50..=LONGEST),
    shape("RubyGems_key", &["rubygems_"], "", 48..=48),
    shape("SendGrid_key", &["SG."], "-_.", 66..=66),
    shape("Shopify_token", &["shpat_", "shpca_", "shppa_", "shpss_"], "", 32..=32),
    shape("Slack_token", &["xoxb-", "xoxp-", "xapp-"], "-", 40..=LONGEST),
    shape("Stripe_key", &["sk_live_", "rk_live_"], "", 24..=LONGEST),
    shape("Vault_token", &["hvs.", "hvb.", "hvr."], "-_", 24..=LONGEST),
];

static PREFIXES: LazyLock<Vec<(&str, &Shape)>> = LazyLock::new(|| {
    SHAPES.iter().flat_map(|shape| shape.prefixes.iter().map(move |prefix| (*prefix, shape))).collect()
});

impl Shape {
    /// Returns the start of `rest` that consists of this shape's characters.
    fn body<'a>(&self, rest: &'a [u8]) -> &'a [u8] {
        let fits = |byte: &&u8| byte.is_ascii_alphanumeric() || self.punctuation.as_bytes().contains(*byte);
        &rest[..rest.iter().take(LONGEST).take_while(fits).count()]
    }
}

pub fn find(bytes: &[u8]) -> Vec<Occurrence> {
    let mut occurrences = Vec::new();
    for (start, prefix, shape) in prefixes_in(bytes) {
        let mut body = shape.body(&bytes[start + prefix.len()..]);
        // No token ends in a dot, though the sentence around it may.
        while let [rest @ .., b'.'] = body {
            body = rest;
        }
        if shape.length.contains(&body.len()) && !is_stand_in(prefix, body) {
            let range = start..start + prefix.len() + body.len();
            let text = String::from_utf8_lossy(&bytes[range.clone()]).into_owned();
            occurrences.push(Occurrence { range, text, name: shape.name.into(), kind: Kind::Secret });
        }
    }
    occurrences
}

/// Returns the length of the longest end of `text` that more characters could make a token.
pub fn unfinished_length(text: &[u8]) -> usize {
    let end = &text[text.len().saturating_sub(LONGEST)..];
    for (start, prefix, shape) in prefixes_in(end) {
        let rest = &end[start + prefix.len()..];
        if shape.body(rest).len() == rest.len() && rest.len() <= *shape.length.end() {
            return end.len() - start;
        }
    }
    let of_prefix = |prefix: &[u8]| (1..prefix.len()).rev().find(|&length| end.ends_with(&prefix[..length]));
    PREFIXES.iter().filter_map(|(prefix, _)| of_prefix(prefix.as_bytes())).max().unwrap_or(0)
}

/// Returns each prefix that begins a word, with its offset.
fn prefixes_in(bytes: &[u8]) -> Vec<(usize, &'static str, &'static Shape)> {
    static FINDER: LazyLock<Option<AhoCorasick>> = LazyLock::new(|| {
        let prefixes = PREFIXES.iter().map(|(prefix, _)| *prefix);
        AhoCorasick::builder().match_kind(MatchKind::LeftmostLongest).build(prefixes).ok()
    });
    let Some(finder) = &*FINDER else { return Vec::new() };
    let mut prefixes = Vec::new();
    for found in finder.find_iter(bytes) {
        let begins_word = match &bytes[..found.start()] {
            // Agent programs print JSON, in which a line begins after an escape.
            [] | [.., b'\\', b'n' | b'r' | b't'] => true,
            [.., last] => !last.is_ascii_alphanumeric(),
        };
        if begins_word {
            let (prefix, shape) = PREFIXES[found.pattern().as_usize()];
            prefixes.push((found.start(), prefix, shape));
        }
    }
    prefixes
}

/// Returns whether what follows a prefix is plainly made up, or is a name that only happens to begin like a token.
fn is_stand_in(prefix: &str, body: &[u8]) -> bool {
    let lower_case = String::from_utf8_lossy(body).to_lowercase();
    let has_digit = body.iter().any(u8::is_ascii_digit);
    let has_upper_case = body.iter().any(u8::is_ascii_uppercase);
    let has_lower_case = body.iter().any(u8::is_ascii_lowercase);
    // A prefix with no punctuation also occurs in base64, but its tokens have no lower-case letters.
    let is_upper_case_shape = prefix.chars().all(|c| c.is_ascii_uppercase());
    let is_other_data = is_upper_case_shape && has_lower_case;
    let is_words = !is_upper_case_shape && !has_digit && !(has_upper_case && has_lower_case);
    let is_lower_case_name = !has_upper_case && body.iter().any(|byte| b"_.".contains(byte));
    is_other_data
        || is_words
        || is_lower_case_name
        || body.iter().collect::<BTreeSet<_>>().len() < MIN_DIFFERENT_CHARACTERS
        || STAND_IN_WORDS.iter().any(|word| lower_case.contains(word))
}
