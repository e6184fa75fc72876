//! Reads Markdown line by line, for the sources whose plans are Markdown.
//!
//! A CommonMark parser says which lines are headings, code or comments. List items are then read by the line, because
//! people indent them in ways that CommonMark would take for code or for running text.

pub mod checklist;

use pulldown_cmark::{CodeBlockKind, Event, Options, Parser, Tag};

#[derive(Clone, Copy, PartialEq)]
pub enum LineKind {
    Text,
    /// A heading, with its level.
    Heading(usize),
    /// A line of a fenced code block, including the fences.
    Code,
    /// A line of an HTML comment or of front matter.
    Hidden,
}

#[derive(Clone, Copy)]
pub struct Line<'a> {
    /// The line's text, without its line end.
    pub text: &'a str,
    /// The byte offset of the line in its file.
    pub offset: usize,
    /// The line's number, counting from 1.
    pub number: u32,
    pub kind: LineKind,
}

impl Line<'_> {
    /// Returns a heading's text without its `#` marks.
    pub fn title(&self) -> &str {
        self.text.trim().trim_matches('#').trim()
    }

    pub fn is_blank(&self) -> bool {
        self.text.trim().is_empty()
    }

    pub fn is_heading(&self) -> bool {
        matches!(self.kind, LineKind::Heading(_))
    }

    /// Returns whether the line would open or close a fenced code block.
    pub fn looks_like_fence(&self) -> bool {
        self.text.trim_start().starts_with(['`', '~'])
    }
}

/// Splits a file into lines, and finds the kind of each.
pub fn parse_lines(text: &str) -> Vec<Line<'_>> {
    let content = text.trim_start_matches('\u{feff}');
    let bom_length = text.len() - content.len();

    let mut lines: Vec<Line> = Vec::new();
    let mut offset = bom_length;
    for (raw, number) in content.split_inclusive('\n').zip(1..) {
        lines.push(Line { text: raw.trim_end_matches(['\r', '\n']), offset, number, kind: LineKind::Text });
        offset += raw.len();
    }

    // Front matter must open the file. Further down, the parser would mistake text between two rules for it.
    let options =
        if content.starts_with("---") { Options::ENABLE_YAML_STYLE_METADATA_BLOCKS } else { Options::empty() };
    for (event, range) in Parser::new_ext(content, options).into_offset_iter() {
        let source = &content[range.clone()];
        let kind = match event {
            // CommonMark takes text above a `---` rule for a heading, but authors seldom mean that.
            Event::Start(Tag::Heading { level, .. }) if source.starts_with('#') || source.trim_end().ends_with('=') => {
                LineKind::Heading(level as usize)
            }
            Event::Start(Tag::CodeBlock(CodeBlockKind::Fenced(_))) => LineKind::Code,
            Event::Start(Tag::MetadataBlock(_)) if range.start == 0 => LineKind::Hidden,
            Event::Start(Tag::HtmlBlock) if source.trim_start().starts_with("<!--") => LineKind::Hidden,
            _ => continue,
        };
        set_kind(&mut lines, bom_length + range.start, bom_length + range.end, kind);
    }
    lines
}

/// Sets the kind of the lines that overlap the bytes from `start` to `end`.
fn set_kind(lines: &mut [Line], start: usize, end: usize, kind: LineKind) {
    let first = lines.partition_point(|line| line.offset <= start).saturating_sub(1);
    for line in &mut lines[first..] {
        if line.offset >= end {
            break;
        }
        line.kind = kind;
        // Only a heading's first line counts, so that its `===` underline is not a second heading.
        if line.is_heading() {
            break;
        }
    }
}

/// Returns the text lines that are not blank under the first heading called `name`.
///
/// The heading may be in any case, and may end with a colon or a note in brackets.
pub fn section<'a>(lines: &[Line<'a>], name: &str) -> Vec<Line<'a>> {
    section_until(lines, name, |_| false)
}

/// Works like [`section`], but also stops at the first line for which `is_end` is true.
pub fn section_until<'a>(lines: &[Line<'a>], name: &str, is_end: impl Fn(&Line) -> bool) -> Vec<Line<'a>> {
    let Some(start) = lines.iter().position(|line| is_heading_called(line, name)) else { return Vec::new() };
    let LineKind::Heading(level) = lines[start].kind else { return Vec::new() };

    let mut body = Vec::new();
    for line in &lines[start + 1..] {
        let opens_next_section = matches!(line.kind, LineKind::Heading(other) if other <= level);
        if opens_next_section || line.text.trim() == "---" || is_end(line) {
            break;
        }
        if line.kind == LineKind::Text && !line.is_blank() {
            body.push(*line);
        }
    }
    body
}

fn is_heading_called(line: &Line, name: &str) -> bool {
    if !line.is_heading() {
        return false;
    }
    let before_note = line.title().split('(').next().unwrap_or_default();
    before_note.trim_matches([':', '*', ' ']).eq_ignore_ascii_case(name)
}

/// Returns the text after a list item's bullet or number, or `None` if the line is not a list item.
pub fn list_item(line: &str) -> Option<&str> {
    let line = line.trim_start();
    let after_digits = line.trim_start_matches(|c: char| c.is_ascii_digit());
    let is_numbered = after_digits.len() < line.len();
    let rest = if is_numbered { after_digits.strip_prefix(['.', ')'])? } else { line.strip_prefix(['-', '*', '+'])? };
    if !rest.starts_with(char::is_whitespace) {
        return None;
    }
    Some(rest.trim_start())
}

/// Splits a file into its front matter, which lies between two opening `---` lines, and its body.
pub fn front_matter(text: &str) -> Option<(&str, &str)> {
    let (first_line, rest) = text.trim_start_matches('\u{feff}').trim_start().split_once('\n')?;
    if first_line.trim_end() != "---" {
        return None;
    }
    let mut length: usize = 0;
    for line in rest.split_inclusive('\n') {
        if line.trim_end() == "---" {
            return Some((&rest[..length], &rest[length + "---".len()..]));
        }
        length += line.len();
    }
    None
}
