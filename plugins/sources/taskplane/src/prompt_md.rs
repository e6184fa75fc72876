//! Reads one `PROMPT.md` for what its author meant.

use laneway_markdown::{Kind, Line, item, section};
use laneway_sdk::source::Size;

/// The id at the start of a text, such as `AB-12`, `E2E-9` or `AB-9b`.
pub fn leading_id(text: &str) -> Option<&str> {
    let word = text.split(|c: char| !c.is_ascii_alphanumeric() && c != '-').next()?;
    let is_number = |part: &str| {
        part.starts_with(|c: char| c.is_ascii_digit())
            && part.trim_start_matches(|c: char| c.is_ascii_digit()).len() <= 1
    };
    let at = word
        .split('-')
        .position(is_number)
        .filter(|&at| at > 0 && word.starts_with(|c: char| c.is_ascii_alphabetic()))?;
    Some(&word[..word.split('-').take(at + 1).map(str::len).sum::<usize>() + at])
}

/// The title of the first heading, less its `Task:` and its id.
pub fn heading<'a>(lines: &'a [Line]) -> Option<(Option<&'a str>, &'a str)> {
    let line = lines.iter().find(|line| {
        line.kind == Kind::Heading(1) || (line.kind == Kind::Text && line.text.trim_start().starts_with("# "))
    })?;
    let text = after_label(line.title(), "task").unwrap_or(line.title());
    let id = leading_id(text);
    Some((id, text[id.map_or(0, str::len)..].trim_start_matches([' ', '-', '–', '—', ':'])))
}

/// What follows `Label:`, however that is put in bold.
fn after_label<'a>(text: &'a str, label: &str) -> Option<&'a str> {
    let (word, rest) = text.trim_start_matches(['*', ' ']).split_at_checked(label.len())?;
    (word.eq_ignore_ascii_case(label) && rest.starts_with([':', '*', ' ']))
        .then(|| rest.trim_start_matches([':', '*', ' ', '\t']))
}

fn field<'a>(lines: &[Line<'a>], label: &str) -> Option<&'a str> {
    lines
        .iter()
        .filter(|line| line.kind == Kind::Text)
        .find_map(|line| after_label(item(line.text).unwrap_or(line.text), label))
}

pub fn size(lines: &[Line]) -> Size {
    let stated = lines
        .iter()
        .find_map(|line| after_label(line.text.get(line.text.to_ascii_lowercase().find("**size")?..)?, "size"));
    match stated.unwrap_or_default().to_uppercase().trim_start_matches('X').chars().next() {
        Some('S') => Size::Small,
        Some('L') => Size::Large,
        _ => Size::Medium,
    }
}

pub fn repo(lines: &[Line]) -> Option<String> {
    let target = section(lines, "Execution Target");
    let bold: Vec<Line> = lines.iter().filter(|line| line.text.starts_with("**")).copied().collect();
    let stated = [&target, &bold].into_iter().find_map(|lines| field(lines, "repo").or(field(lines, "workspace")))?;
    Some(stated.split_whitespace().next()?.trim_matches('`').to_lowercase())
}

/// The prerequisites, and the lines that mention an id without making it one.
pub fn dependencies(lines: &[Line]) -> (Vec<String>, Vec<u32>) {
    let (mut needs, mut unclear) = (Vec::<String>::new(), Vec::new());
    let body = section(lines, "Dependencies");
    let entries = body
        .iter()
        .filter(|line| !line.text.trim_start().starts_with('>'))
        .map(|line| (item(line.text).unwrap_or(line.text.trim()), line.number));
    for (position, (entry, number)) in entries.enumerate() {
        let entry = entry.trim_start_matches(['*', '_']);
        // What follows an opening "None" is for information.
        if position == 0
            && entry.split(|c: char| !c.is_alphabetic()).next().is_some_and(|word| word.eq_ignore_ascii_case("none"))
        {
            break;
        }
        let listed = ["requires", "tasks", "task", "depends on", "after"]
            .iter()
            .find_map(|label| after_label(entry, label))
            .unwrap_or(entry);
        let found = references(listed);
        let mentions_id =
            || entry.split([' ', '(', '`', '*']).filter_map(leading_id).any(|id| id.starts_with(char::is_uppercase));
        if found.is_empty() && after_label(entry, "external").is_none() && mentions_id() {
            unclear.push(number);
        }
        for id in found {
            needs.extend((!needs.contains(&id)).then_some(id));
        }
    }
    (needs, unclear)
}

/// The ids that open a text, as in "AB-1, `web/AB-2` (why) and AB-3".
fn references(mut text: &str) -> Vec<String> {
    let mut ids = Vec::new();
    loop {
        text = text.trim_start_matches(['*', '`', '[', ' ']);
        let qualifier = text.split_once('/').filter(|(area, _)| {
            area.chars().all(|c| c.is_ascii_alphanumeric() || "-_".contains(c)) && leading_id(area).is_none()
        });
        text = qualifier.map_or(text, |(_, rest)| rest);
        let Some(id) = leading_id(text) else { return ids };
        ids.push(id.to_uppercase());
        text = text[id.len()..].trim_start_matches(['*', '`', ']', ' ']);
        text = text.strip_prefix('(').and_then(|note| note.split_once(')')).map_or(text, |(_, rest)| rest.trim_start());
        let rest = text.trim_start_matches([',', '&', '+', '/', ';', ' ']);
        text = rest.strip_prefix("and ").unwrap_or(rest);
    }
}

/// Every path in backticks that opens an entry, or else the entry's first word. Notes and quotes are passed over.
pub fn file_scope(lines: &[Line]) -> Vec<String> {
    let mut scope = Vec::new();
    for line in section(lines, "File Scope").iter().filter(|line| !line.text.trim_start().starts_with('>')) {
        let entry = item(line.text).unwrap_or(line.text.trim());
        let paths = entry.split(" (").next().unwrap_or(entry).split(" — ").next().unwrap_or(entry);
        let first = paths.split_whitespace().next().unwrap_or_default().trim_end_matches([',', ':']);
        if paths.contains('`') && (item(line.text).is_some() || paths.starts_with('`')) {
            scope.extend(paths.split('`').skip(1).step_by(2).map(String::from));
        } else if first.contains(['/', '.']) && !first.ends_with('.') && (item(line.text).is_some() || first == entry) {
            scope.push(first.into());
        }
    }
    scope.iter().map(|path| path.trim().replace('\\', "/")).filter(|path| !path.is_empty()).collect()
}
