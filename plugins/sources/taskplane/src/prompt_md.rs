//! Extracts a task's settings from its `PROMPT.md`, leniently, because people write these files in many styles.

use laneway_markdown::{Line, LineKind, list_item, section, section_until};
use laneway_sdk::source::Size;

use crate::workspace::SegmentDag;

/// The values that were read from a section.
#[derive(Default)]
pub struct SectionValues {
    pub values: Vec<String>,
    /// The numbers of the lines where the author may have meant a value that was not read.
    pub unclear_lines: Vec<u32>,
}

/// Returns the id at the start of a text, such as `AB-12`, `E2E-9` or `AB-9b`.
pub fn leading_id(text: &str) -> Option<&str> {
    let word = text.split(|c: char| !c.is_ascii_alphanumeric() && c != '-').next()?;
    if !word.starts_with(|c: char| c.is_ascii_alphabetic()) {
        return None;
    }
    let mut length: usize = 0;
    for part in word.split('-') {
        length += part.len();
        if is_id_number(part) {
            return Some(&word[..length]);
        }
        length += "-".len();
    }
    None
}

/// Returns whether the text is digits followed by at most one letter.
fn is_id_number(text: &str) -> bool {
    let suffix = text.trim_start_matches(|c: char| c.is_ascii_digit());
    let has_digits = suffix.len() < text.len();
    has_digits && suffix.len() <= 1
}

/// Splits the first top-level heading, such as `# Task: AB-1 - Title`, into its id and its title.
pub fn id_and_title<'a>(lines: &'a [Line]) -> Option<(Option<&'a str>, &'a str)> {
    let heading = lines.iter().find(|line| is_top_level_heading(line))?;
    let text = after_label(heading.title(), "task").unwrap_or(heading.title());
    let id = leading_id(text);
    let after_id = &text[id.map_or(0, str::len)..];
    Some((id, after_id.trim_start_matches([' ', '-', '–', '—', ':'])))
}

/// A text line that starts with `# ` counts too, because CommonMark misses a heading that is indented.
fn is_top_level_heading(line: &Line) -> bool {
    line.kind == LineKind::Heading(1) || (line.kind == LineKind::Text && line.text.trim_start().starts_with("# "))
}

/// Returns the text after a leading `Label:`, in any case and with or without bold marks.
fn after_label<'a>(text: &'a str, label: &str) -> Option<&'a str> {
    let (word, rest) = text.trim_start_matches(['*', ' ']).split_at_checked(label.len())?;
    if !word.eq_ignore_ascii_case(label) || !rest.starts_with([':', '*', ' ']) {
        return None;
    }
    Some(rest.trim_start_matches([':', '*', ' ', '\t']))
}

/// Returns the value of the first text line or list item that starts with the label.
fn field<'a>(lines: &[Line<'a>], label: &str) -> Option<&'a str> {
    let mut text_lines = lines.iter().filter(|line| line.kind == LineKind::Text);
    text_lines.find_map(|line| after_label(list_item(line.text).unwrap_or(line.text), label))
}

fn is_block_quote(line: &Line) -> bool {
    line.text.trim_start().starts_with('>')
}

pub fn size(lines: &[Line]) -> Size {
    let stated = lines.iter().find_map(|line| size_in(line.text)).unwrap_or_default().to_uppercase();
    // `XS` and `XL` count as `S` and `L`.
    match stated.trim_start_matches('X').chars().next() {
        Some('S') => Size::Small,
        Some('L') => Size::Large,
        _ => Size::Medium,
    }
}

/// Returns the text after a bold `Size` label anywhere in the line.
fn size_in(line: &str) -> Option<&str> {
    let start = line.to_ascii_lowercase().find("**size")?;
    after_label(line.get(start..)?, "size")
}

/// Returns the repository that the `Execution Target` section names, or else one that a bold label names.
pub fn repo(lines: &[Line]) -> Option<String> {
    let target_lines = section(lines, "Execution Target");
    let bold_lines: Vec<Line> = lines.iter().filter(|line| line.text.starts_with("**")).copied().collect();
    let value = repo_field(&target_lines).or(repo_field(&bold_lines))?;
    let name = value.split_whitespace().next()?;
    Some(name.trim_matches('`').to_lowercase())
}

fn repo_field<'a>(lines: &[Line<'a>]) -> Option<&'a str> {
    field(lines, "repo").or(field(lines, "workspace"))
}

/// Reads the `Segment DAG` section, whose items are repositories and `from -> to` edges.
pub fn segment_dag(lines: &[Line]) -> SegmentDag {
    let repo_name = |text: &str| text.trim_matches([' ', '`', '*']).to_lowercase();
    let mut dag = SegmentDag::default();
    for line in section(lines, "Segment DAG") {
        let Some(item) = list_item(line.text) else { continue };
        match item.split_once("->") {
            Some((from, to)) => dag.edges.push((repo_name(from), repo_name(to))),
            None => dag.add_repo(repo_name(item)),
        }
    }
    dag
}

/// Returns the repositories that the `#### Segment: name` headings name.
pub fn segment_repos(lines: &[Line]) -> Vec<String> {
    let mut repos = Vec::new();
    for line in lines {
        if line.kind == LineKind::Heading(4)
            && let Some(name) = after_label(line.title(), "segment")
        {
            repos.push(name.trim_matches('`').to_lowercase());
        }
    }
    repos
}

/// Reads the ids in the `Dependencies` section, in upper case. A line is unclear if it mentions an id that is not read.
pub fn dependencies(lines: &[Line]) -> SectionValues {
    // A `Blocks` subsection lists the tasks that need this one, which is the reverse of a dependency.
    let is_blocks_heading = |line: &Line| line.is_heading() && line.title().to_lowercase().starts_with("blocks");
    let mut body = section_until(lines, "Dependencies", is_blocks_heading);
    body.retain(|line| !is_block_quote(line));

    let mut found = SectionValues::default();
    for (index, line) in body.iter().enumerate() {
        let entry = list_item(line.text).unwrap_or(line.text.trim()).trim_start_matches(['*', '_']);
        // Whatever follows an opening "None" is only for information.
        if index == 0 && says_none(entry) {
            break;
        }
        let ids = dependency_ids(entry);
        if mentions_other_id(entry, &ids) {
            found.unclear_lines.push(line.number);
        }
        for id in ids {
            if !found.values.contains(&id) {
                found.values.push(id);
            }
        }
    }
    found
}

fn says_none(entry: &str) -> bool {
    let first_word = entry.split(|c: char| !c.is_alphabetic()).next().unwrap_or_default();
    first_word.eq_ignore_ascii_case("none") && !entry.to_lowercase().starts_with("none of")
}

/// Returns the ids that open an entry, and those that open any labelled clause after a semicolon.
fn dependency_ids(entry: &str) -> Vec<String> {
    let mut ids = leading_ids(after_dependency_label(entry).unwrap_or(entry));
    for clause in entry.split(';').skip(1) {
        if let Some(text) = after_dependency_label(clause) {
            ids.extend(leading_ids(text));
        }
    }
    ids
}

fn after_dependency_label(text: &str) -> Option<&str> {
    ["requires", "tasks", "task", "depends on", "after"].iter().find_map(|label| after_label(text, label))
}

/// Returns whether a dependency entry mentions an id besides `ids`, the ones that were read from it.
fn mentions_other_id(entry: &str, ids: &[String]) -> bool {
    if after_label(entry, "external").is_some() {
        return false;
    }
    // A note that explains a dependency may mention any task.
    let text = if ids.is_empty() { entry } else { before_note(entry) };
    let mut mentioned = text.split([' ', '(', '`', '*']).filter_map(leading_id);
    mentioned.any(|id| id.starts_with(char::is_uppercase) && !ids.contains(&id.to_uppercase()))
}

/// Cuts the text at its first bracket or dash.
fn before_note(text: &str) -> &str {
    let text = text.split(['(', '—', '–']).next().unwrap_or(text);
    text.split(" - ").next().unwrap_or(text)
}

/// Returns the ids that open a text, as in "AB-1, `web/AB-2` (why) and AB-3".
fn leading_ids(mut text: &str) -> Vec<String> {
    let mut ids = Vec::new();
    loop {
        text = skip_area_prefix(text.trim_start_matches(['*', '`', '[', ' ']));
        let Some(id) = leading_id(text) else { return ids };
        ids.push(id.to_uppercase());

        text = text[id.len()..].trim_start_matches(['*', '`', ']', ' ']);
        if let Some(rest) = after_bracketed_note(text) {
            text = rest.trim_start();
        }
        text = text.trim_start_matches([',', '&', '+', '/', ';', ' ']);
        text = text.strip_prefix("and ").unwrap_or(text);
    }
}

/// Skips the `web/` of `web/AB-2`, but not the first id of `AB-1/AB-2`.
fn skip_area_prefix(text: &str) -> &str {
    let Some((area, rest)) = text.split_once('/') else { return text };
    let is_name = area.chars().all(|c| c.is_ascii_alphanumeric() || "-_".contains(c));
    if is_name && leading_id(area).is_none() { rest } else { text }
}

/// Returns the text after an opening "(note)", or `None` if the text does not open with one.
fn after_bracketed_note(text: &str) -> Option<&str> {
    let (_note, rest) = text.strip_prefix('(')?.split_once(')')?;
    Some(rest)
}

/// Reads the paths in the `File Scope` section. A line is unclear if it is a list item that gives no path.
pub fn file_scope(lines: &[Line]) -> SectionValues {
    let mut found = SectionValues::default();
    for line in section(lines, "File Scope") {
        if is_block_quote(&line) {
            continue;
        }
        if let Some(item) = list_item(line.text) {
            let paths = paths_in(item);
            if paths.is_empty() {
                found.unclear_lines.push(line.number);
            }
            found.values.extend(paths);
        } else {
            let text = line.text.trim();
            let is_prose = text.contains(' ') && !text.starts_with('`');
            if !is_prose {
                found.values.extend(paths_in(text));
            }
        }
    }
    found
}

/// Returns the paths that open an entry or, if none does, those that it quotes, as in "Tests in `tests/`".
fn paths_in(entry: &str) -> Vec<String> {
    let paths = leading_paths(entry);
    if paths.is_empty() { quoted_paths(entry) } else { paths }
}

/// Returns the paths that open a text, as in "`a.rs` (new), b.rs and Makefile: why".
fn leading_paths(mut text: &str) -> Vec<String> {
    let mut paths = Vec::new();
    while let Some((path, rest)) = split_leading_path(text) {
        paths.push(path.replace('\\', "/"));

        text = rest.trim_start();
        text = after_bracketed_note(text).unwrap_or(text);
        text = text.trim_start_matches([',', ' ']);
        text = text.strip_prefix("and ").or(text.strip_prefix("or ")).unwrap_or(text);
    }
    paths
}

/// Splits a path from the front of a text. Anything in backticks is a path, but a bare word must look like one.
fn split_leading_path(text: &str) -> Option<(&str, &str)> {
    let quoted = text.strip_prefix('`').and_then(|rest| rest.split_once('`'));
    let word_end = text.find([' ', ',', ':']).unwrap_or(text.len());
    let (word, rest) = quoted.unwrap_or(text.split_at(word_end));
    let word = without_bold(word).trim_matches('`');
    let is_path = quoted.is_some() || looks_like_path(word);
    if word.is_empty() || !is_path {
        return None;
    }
    Some((word, rest))
}

/// Removes the bold marks around a word, but leaves a glob such as `**/tests/**` whole.
fn without_bold(word: &str) -> &str {
    match word.strip_prefix("**").and_then(|inner| inner.strip_suffix("**")) {
        Some(inner) if !inner.starts_with('/') => inner,
        _ => word,
    }
}

/// A word that ends with "file" counts, for names such as `Makefile`. One that ends a sentence does not.
fn looks_like_path(word: &str) -> bool {
    (word.contains(['/', '.']) && !word.ends_with('.')) || word.ends_with("file")
}

/// Returns the paths in backticks that come before any bracketed note.
fn quoted_paths(text: &str) -> Vec<String> {
    let without_note = text.split(" (").next().unwrap_or(text);
    // Every second piece lies between two backticks.
    let quoted = without_note.split('`').skip(1).step_by(2);
    quoted.filter(|span| span.contains(['/', '.'])).map(String::from).collect()
}
