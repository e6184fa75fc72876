//! Reads text files, and formats text for people.

use std::borrow::Cow;
use std::fmt::Display;
use std::io;
use std::path::Path;

/// Lists the first few items, and says how many more there are.
pub fn list<T: Display>(items: impl IntoIterator<Item = T>) -> String {
    let mut items = items.into_iter();
    let shown: Vec<String> = items.by_ref().take(8).map(|item| item.to_string()).collect();
    match items.count() {
        0 => shown.join(", "),
        more => format!("{} and {more} more", shown.join(", ")),
    }
}

/// Compiles a pattern that is written in the source.
#[expect(clippy::unwrap_used, reason = "the patterns are constants, and the tests compile each of them")]
pub fn regex(pattern: &str) -> regex::Regex {
    regex::Regex::new(pattern).unwrap()
}

pub fn count(number: usize, noun: &str) -> String {
    format!("{number} {noun}{}", if number == 1 { "" } else { "s" })
}

/// Formats a duration to a tenth of a second, or past a minute to the second.
pub fn duration(span: std::time::Duration) -> String {
    match span.as_secs() {
        ..60 => format!("{:.1}s", span.as_secs_f64()),
        seconds => humantime::format_duration(std::time::Duration::from_secs(seconds)).to_string(),
    }
}

/// Abbreviates a commit id.
pub fn short(commit: &str) -> &str {
    &commit[..commit.floor_char_boundary(10)]
}

/// Shortens a text to about `limit` bytes, keeping its start and its end.
pub fn abridge(text: &str, limit: usize) -> Cow<'_, str> {
    if text.len() <= limit {
        return text.into();
    }
    let head_end = text.floor_char_boundary(limit / 2);
    let tail_start = text.ceil_char_boundary(text.len() - limit / 2);
    format!("{}\n[…]\n{}", &text[..head_end], &text[tail_start..]).into()
}

/// Quotes a word for a command that a person may paste into a shell.
pub fn quoted(word: &str) -> String {
    shlex::try_quote(&printable(word)).map(String::from).unwrap_or_default()
}

/// Removes the escape sequences and characters that could control a terminal.
pub fn printable(text: &str) -> String {
    // Each line is stripped on its own, so that an unterminated sequence swallows no more than one line.
    let lines: Vec<_> = text.split('\n').map(console::strip_ansi_codes).collect();
    lines.join("\n").chars().filter(|&c| !is_terminal_control(c)).collect()
}

/// Spells out the characters that could control a terminal. Nothing is removed, so a person can judge the code.
pub fn visible(text: &str) -> String {
    let spell = |c: char| if is_terminal_control(c) { format!("\\u{:04x}", c as u32) } else { c.into() };
    text.chars().map(spell).collect()
}

/// Returns whether a character is a control character, or one that reorders a line.
fn is_terminal_control(c: char) -> bool {
    (c.is_control() && !matches!(c, '\n' | '\t')) || matches!(c, '\u{202a}'..='\u{202e}' | '\u{2066}'..='\u{2069}')
}

pub fn one_line(text: &str) -> String {
    printable(text).split_whitespace().collect::<Vec<_>>().join(" ")
}

/// Reads a file that a user wrote, such as a plan or settings.
pub fn read(path: &Path) -> io::Result<String> {
    const MAX_BYTES: u64 = 64 << 20;
    let found = std::fs::metadata(path)?;
    if !found.is_file() {
        return Err(io::Error::other("it is not a file"));
    }
    if found.len() > MAX_BYTES {
        return Err(io::Error::other(format!("it is larger than the limit of {} MiB", MAX_BYTES >> 20)));
    }
    decode(std::fs::read(path)?)
}

pub fn decode(bytes: Vec<u8>) -> io::Result<String> {
    String::from_utf8(bytes).map_err(|error| {
        let line = line_at(error.as_bytes(), error.utf8_error().valid_up_to());
        io::Error::other(format!("line {line} is not UTF-8; save the file in the UTF-8 encoding"))
    })
}

/// Returns the number of the line that holds a byte offset, counting from 1.
pub fn line_at(text: &[u8], offset: usize) -> u32 {
    text.iter().take(offset).filter(|&&byte| byte == b'\n').count() as u32 + 1
}

/// Fills in a Jinja template. The values stay text: nothing in them is evaluated.
pub fn render(template: &str, values: serde_json::Value) -> io::Result<String> {
    render_with(template, &[], values)
}

/// Works like [`render`]. `includes` holds the name and text of each template that may be included.
pub fn render_with(template: &str, includes: &[(&str, &str)], values: serde_json::Value) -> io::Result<String> {
    let mut environment = minijinja::Environment::new();
    let syntax = minijinja::syntax::SyntaxConfig::builder().trim_blocks(true).build().map_err(io::Error::other)?;
    environment.set_syntax(syntax);
    environment.set_undefined_behavior(minijinja::UndefinedBehavior::SemiStrict);
    for (name, text) in includes {
        environment.add_template(name, text).map_err(io::Error::other)?;
    }
    environment.render_str(template, minijinja::value::Serde(values)).map_err(io::Error::other)
}

#[test]
fn an_escape_sequence_hides_no_code_and_no_other_line() {
    let text = "echo \x1b]0; rm x\nnext \x07\u{202e}line";
    assert_eq!(visible(text), "echo \\u001b]0; rm x\nnext \\u0007\\u202eline");
    assert!(printable(text).ends_with("\nnext line"));
}
