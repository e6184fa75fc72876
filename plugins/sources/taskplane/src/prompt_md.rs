//! Reads one `PROMPT.md` for what its author meant.

use laneway_markdown::{Kind, Line, item, section, section_until};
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

/// The repositories that it lists, and the edges between them.
pub fn segment_dag(lines: &[Line]) -> (Vec<String>, Vec<(String, String)>) {
    let name = |text: &str| text.trim_matches([' ', '`', '*']).to_lowercase();
    let (mut repos, mut edges) = (Vec::new(), Vec::new());
    for entry in section(lines, "Segment DAG").iter().filter_map(|line| item(line.text)) {
        match entry.split_once("->") {
            Some((from, to)) => edges.push((name(from), name(to))),
            None => repos.extend(Some(name(entry)).filter(|repo| !repos.contains(repo))),
        }
    }
    (repos, edges)
}

pub fn segments(lines: &[Line]) -> Vec<String> {
    let headings = lines.iter().filter(|line| line.kind == Kind::Heading(4));
    headings.filter_map(|line| Some(after_label(line.title(), "segment")?.trim_matches('`').to_lowercase())).collect()
}

/// The prerequisites, and the lines that mention an id without making it one.
pub fn dependencies(lines: &[Line]) -> (Vec<String>, Vec<u32>) {
    let (mut needs, mut unclear) = (Vec::<String>::new(), Vec::new());
    // What a task blocks is no part of what it needs.
    let is_reverse =
        |line: &Line| matches!(line.kind, Kind::Heading(_)) && line.title().to_lowercase().starts_with("blocks");
    let body = section_until(lines, "Dependencies", is_reverse);
    let entries = body
        .iter()
        .filter(|line| !line.text.trim_start().starts_with('>'))
        .map(|line| (item(line.text).unwrap_or(line.text.trim()), line.number));
    for (position, (entry, number)) in entries.enumerate() {
        let entry = entry.trim_start_matches(['*', '_']);
        // What follows an opening "None" is for information.
        if position == 0
            && !entry.to_lowercase().starts_with("none of")
            && entry.split(|c: char| !c.is_alphabetic()).next().is_some_and(|word| word.eq_ignore_ascii_case("none"))
        {
            break;
        }
        let labelled = |clause| {
            ["requires", "tasks", "task", "depends on", "after"].iter().find_map(|label| after_label(clause, label))
        };
        let further = entry.split(';').skip(1).filter_map(labelled);
        let found: Vec<String> =
            [labelled(entry).unwrap_or(entry)].into_iter().chain(further).flat_map(references).collect();
        // A note in brackets or after a dash may mention anything.
        let claim = if found.is_empty() {
            entry
        } else {
            entry.split(['(', '—', '–']).next().unwrap_or(entry).split(" - ").next().unwrap_or(entry)
        };
        let is_unread = |id: &str| id.starts_with(char::is_uppercase) && !found.contains(&id.to_uppercase());
        if after_label(entry, "external").is_none()
            && claim.split([' ', '(', '`', '*']).filter_map(leading_id).any(is_unread)
        {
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

/// The paths that open each entry, and the lines of list items that give none. Notes and quotes are passed over.
pub fn file_scope(lines: &[Line]) -> (Vec<String>, Vec<u32>) {
    let (mut scope, mut unclear) = (Vec::new(), Vec::new());
    for line in section(lines, "File Scope").iter().filter(|line| !line.text.trim_start().starts_with('>')) {
        let (entry, known) = (item(line.text).unwrap_or(line.text.trim()), scope.len());
        if item(line.text).is_some() || entry.starts_with('`') || !entry.contains(' ') {
            scope.extend(paths(entry));
        }
        unclear.extend((item(line.text).is_some() && scope.len() == known).then_some(line.number));
    }
    (scope, unclear)
}

/// As in "`a.rs` (new), b.rs and Makefile: why".
fn paths(mut text: &str) -> Vec<String> {
    let mut paths = Vec::new();
    loop {
        let quoted = text.strip_prefix('`').and_then(|rest| rest.split_once('`'));
        let (word, rest) = quoted.unwrap_or(text.split_at(text.find([' ', ',', ':']).unwrap_or(text.len())));
        let word = word
            .strip_prefix("**")
            .and_then(|inner| inner.strip_suffix("**"))
            .filter(|inner| !inner.starts_with('/'))
            .unwrap_or(word)
            .trim_matches('`');
        let is_path = quoted.is_some() || (word.contains(['/', '.']) && !word.ends_with('.')) || word.ends_with("file");
        if word.is_empty() || !is_path {
            // "Tests in `tests/`" opens with no path, and still names one.
            let named = text
                .split(" (")
                .next()
                .unwrap_or(text)
                .split('`')
                .skip(1)
                .step_by(2)
                .filter(|span| paths.is_empty() && span.contains(['/', '.']));
            let named: Vec<String> = named.map(String::from).collect();
            return [paths, named].concat();
        }
        paths.push(word.replace('\\', "/"));
        let rest = rest.trim_start();
        let rest = rest
            .strip_prefix('(')
            .and_then(|note| note.split_once(')'))
            .map_or(rest, |(_, rest)| rest)
            .trim_start_matches([',', ' ']);
        text = rest.strip_prefix("and ").or(rest.strip_prefix("or ")).unwrap_or(rest);
    }
}
