//! Finds the checkboxes in a Markdown file, and how they nest.

use std::collections::HashMap;

use laneway_sdk::source::State;

use super::Dialect;
use crate::{Line, LineKind, list_item};

const TAB_WIDTH: usize = 4;

/// A list item such as `- [ ] text`.
pub struct Checkbox<'a> {
    /// The text that follows the brackets.
    pub text: &'a str,
    pub(super) line: Line<'a>,
    /// The headings that the checkbox is under, outermost first.
    pub(super) headings: Vec<Line<'a>>,
    /// The text between the brackets.
    pub(super) mark: &'a str,
    /// The byte offset of `mark` in the file.
    pub(super) mark_offset: usize,
    /// The lines below the checkbox that belong to it.
    pub(super) body: Vec<Line<'a>>,
    /// The index of the checkbox that this one is nested in.
    pub(super) parent: Option<usize>,
    /// A leaf has no checkboxes nested in it. Only leaves become tasks.
    pub(super) is_leaf: bool,
    /// A checkbox is optional if it, or one that it is nested in, is written `[ ]* text`.
    is_optional: bool,
    indent: usize,
}

impl Checkbox<'_> {
    pub(super) fn state(&self) -> State {
        if matches!(self.mark.trim(), "x" | "X") {
            State::Done
        } else if self.is_optional {
            State::Optional
        } else {
            State::Open
        }
    }

    /// Returns the line number of the nearest heading above, or 0 if there is none.
    pub(super) fn heading_line(&self) -> u32 {
        self.headings.last().map_or(0, |heading| heading.number)
    }

    pub(super) fn text_with_body(&self) -> String {
        let mut text = self.text.to_owned();
        for line in &self.body {
            text.push('\n');
            text.push_str(line.text);
        }
        text.trim_end().to_owned()
    }
}

pub(super) fn parse_checkboxes<'a, D: Dialect>(lines: &[Line<'a>]) -> Vec<Checkbox<'a>> {
    let mut parser = CheckboxParser::default();
    let mut follows_blank_line = false;
    for &line in lines {
        if line.kind == LineKind::Hidden {
            continue;
        }
        if let LineKind::Heading(level) = line.kind {
            parser.add_heading(line, level);
        } else if let Some((mark, rest)) = split_checkbox(line) {
            parser.add_checkbox::<D>(line, mark, rest);
        } else {
            parser.add_body_line(line, follows_blank_line);
        }
        follows_blank_line = line.is_blank();
    }
    parser.checkboxes
}

#[derive(Default)]
struct CheckboxParser<'a> {
    checkboxes: Vec<Checkbox<'a>>,
    /// The headings that the current line is under, outermost first.
    headings: Vec<Line<'a>>,
    /// The indices of the checkboxes that the current line may be nested in, outermost first.
    enclosing: Vec<usize>,
    /// The index of each checkbox with an id since the last heading.
    index_by_id: HashMap<&'a str, usize>,
}

impl<'a> CheckboxParser<'a> {
    fn add_heading(&mut self, line: Line<'a>, level: usize) {
        self.headings.retain(|above| matches!(above.kind, LineKind::Heading(other) if other < level));
        self.headings.push(line);
        self.enclosing.clear();
        self.index_by_id.clear();
    }

    /// Adds the checkbox on `line`. `rest` is all of the line after the closing bracket.
    fn add_checkbox<D: Dialect>(&mut self, line: Line<'a>, mark: &'a str, rest: &'a str) {
        let indent = indent_of(line.text);
        self.close_checkboxes(indent);

        let after_star = rest.strip_prefix("* ").or(rest.strip_prefix("\\* "));
        let text = after_star.unwrap_or(rest).trim();
        let id = D::split_id(text).map(|(id, _)| id);
        let parent = self.find_parent(id);

        let mut is_optional = after_star.is_some();
        if let Some(parent) = parent {
            self.checkboxes[parent].is_leaf = false;
            is_optional |= self.checkboxes[parent].is_optional;
        }

        let index = self.checkboxes.len();
        if let Some(id) = id {
            self.index_by_id.insert(id, index);
        }
        self.enclosing.push(index);

        let closing_bracket = line.offset + line.text.len() - rest.len() - 1;
        self.checkboxes.push(Checkbox {
            text,
            line,
            headings: self.headings.clone(),
            mark,
            mark_offset: closing_bracket - mark.len(),
            body: Vec::new(),
            parent,
            is_leaf: true,
            is_optional,
            indent,
        });
    }

    fn find_parent(&self, id: Option<&str>) -> Option<usize> {
        if let Some(&index) = self.enclosing.last() {
            return Some(index);
        }
        // The checkbox `3.2` is a child of `3.` even where it is not indented.
        let (parent_id, _) = id?.rsplit_once('.')?;
        self.index_by_id.get(parent_id).copied()
    }

    fn add_body_line(&mut self, line: Line<'a>, follows_blank_line: bool) {
        // Indentation counts only at the start of a paragraph, because wrapped lines are often not indented.
        if follows_blank_line && !line.is_blank() {
            self.close_checkboxes(indent_of(line.text));
        }
        if let Some(&owner) = self.enclosing.last() {
            self.checkboxes[owner].body.push(line);
        }
    }

    /// Leaves the checkboxes that a line with this indent is not nested in.
    fn close_checkboxes(&mut self, indent: usize) {
        let checkboxes = &self.checkboxes;
        self.enclosing.retain(|&index| checkboxes[index].indent < indent);
    }
}

fn indent_of(text: &str) -> usize {
    let white_space = text.chars().take_while(|c| c.is_whitespace());
    white_space.map(|c| if c == '\t' { TAB_WIDTH } else { 1 }).sum()
}

/// Returns the text between a checkbox's brackets and the text after them, or `None` if the line is no checkbox.
fn split_checkbox(line: Line<'_>) -> Option<(&str, &str)> {
    if line.kind != LineKind::Text {
        return None;
    }
    let (mark, rest) = list_item(line.text)?.strip_prefix('[')?.split_once(']')?;
    // A symbol such as `[-]` is a mark, but a letter, as in `[P] means parallel`, is not.
    let is_symbol = mark.chars().count() == 1 && !mark.starts_with(char::is_alphanumeric);
    let is_mark = is_standard_mark(mark) || is_symbol;
    let is_link = rest.starts_with(['(', '[', ':']);
    if !is_mark || is_link || rest.trim().is_empty() {
        return None;
    }
    Some((mark, rest))
}

pub(super) fn is_standard_mark(mark: &str) -> bool {
    matches!(mark.trim(), "" | "x" | "X")
}
