//! Markdown as plans use it. The parser says which lines are headings, code or comments. List items are then read by
//! the line, since people indent them in ways that CommonMark would take for code or for running text.

pub mod checklist;

use pulldown_cmark::{CodeBlockKind, Event, Options, Parser, Tag};

#[derive(Clone, Copy, PartialEq)]
pub enum Kind {
    Text,
    Heading(usize),
    Code,
    /// A comment, or front matter.
    Hidden,
}

#[derive(Clone, Copy)]
pub struct Line<'a> {
    /// With no line end.
    pub text: &'a str,
    pub offset: usize,
    pub number: u32,
    pub kind: Kind,
}

impl Line<'_> {
    /// A heading's words.
    pub fn title(&self) -> &str {
        self.text.trim().trim_matches('#').trim()
    }
}

pub fn lines(text: &str) -> Vec<Line<'_>> {
    let start = text.len() - text.trim_start_matches('\u{feff}').len();
    let (mut lines, mut offset) = (Vec::new(), start);
    for (whole, number) in text[start..].split_inclusive('\n').zip(1..) {
        lines.push(Line { text: whole.trim_end_matches(['\r', '\n']), offset, number, kind: Kind::Text });
        offset += whole.len();
    }
    // Further down, two rules with text between them are not front matter.
    let options =
        if text[start..].starts_with("---") { Options::ENABLE_YAML_STYLE_METADATA_BLOCKS } else { Options::empty() };
    for (event, range) in Parser::new_ext(&text[start..], options).into_offset_iter() {
        let source = &text[start..][range.clone()];
        let kind = match event {
            // Text above a `---` rule is a heading to CommonMark, and seldom to its author.
            Event::Start(Tag::Heading { level, .. }) if source.starts_with('#') || source.trim_end().ends_with('=') => {
                Kind::Heading(level as usize)
            }
            Event::Start(Tag::CodeBlock(CodeBlockKind::Fenced(_))) => Kind::Code,
            Event::Start(Tag::MetadataBlock(_)) if range.start == 0 => Kind::Hidden,
            Event::Start(Tag::HtmlBlock) if source.trim_start().starts_with("<!--") => Kind::Hidden,
            _ => continue,
        };
        let first = lines.partition_point(|line| line.offset <= start + range.start).saturating_sub(1);
        let covered = lines[first..].iter_mut().take_while(|line| line.offset < start + range.end);
        covered.take(if matches!(kind, Kind::Heading(_)) { 1 } else { usize::MAX }).for_each(|line| line.kind = kind);
    }
    lines
}

/// The text lines under the first heading of this name, in any case and with or without a colon or a note in brackets.
pub fn section<'a>(lines: &[Line<'a>], name: &str) -> Vec<Line<'a>> {
    section_until(lines, name, |_| false)
}

pub fn section_until<'a>(lines: &[Line<'a>], name: &str, ends: impl Fn(&Line) -> bool) -> Vec<Line<'a>> {
    let is_named = |line: &Line| {
        matches!(line.kind, Kind::Heading(_))
            && line
                .title()
                .split('(')
                .next()
                .is_some_and(|title| title.trim_matches([':', '*', ' ']).eq_ignore_ascii_case(name))
    };
    let Some(at) = lines.iter().position(is_named) else { return Vec::new() };
    let Kind::Heading(level) = lines[at].kind else { return Vec::new() };
    let body = lines[at + 1..].iter().take_while(|line| {
        !matches!(line.kind, Kind::Heading(other) if other <= level) && line.text.trim() != "---" && !ends(line)
    });
    body.filter(|line| line.kind == Kind::Text && !line.text.trim().is_empty()).copied().collect()
}

/// What follows a list item's bullet or number.
pub fn item(line: &str) -> Option<&str> {
    let line = line.trim_start();
    let numbered = line.trim_start_matches(|c: char| c.is_ascii_digit());
    let rest = if numbered.len() < line.len() {
        numbered.strip_prefix(['.', ')'])
    } else {
        line.strip_prefix(['-', '*', '+'])
    }?;
    rest.starts_with(char::is_whitespace).then(|| rest.trim_start())
}

/// The text between the two `---` lines that open a file, and the rest.
pub fn front_matter(text: &str) -> Option<(&str, &str)> {
    let (opening, rest) = text.trim_start_matches('\u{feff}').trim_start().split_once('\n')?;
    let length: usize = rest.split_inclusive('\n').take_while(|line| line.trim_end() != "---").map(str::len).sum();
    (opening.trim_end() == "---" && length < rest.len()).then(|| (&rest[..length], &rest[length + 3..]))
}
