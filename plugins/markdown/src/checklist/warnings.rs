//! Warns about places where a checklist may not be read as its author meant.

use std::collections::HashSet;

use laneway_sdk::source::{Diagnostic, Plan, State};

use super::checkbox::{Checkbox, is_standard_mark};
use crate::{Line, LineKind};

pub(super) fn unclosed_fence(plan: &mut Plan, path: &str, lines: &[Line]) {
    let fences: Vec<&Line> =
        lines.iter().filter(|line| line.kind == LineKind::Code && line.looks_like_fence()).collect();
    if fences.len() % 2 == 1
        && let Some(last) = fences.last()
    {
        let message = "a code fence is not closed, so boxes after it may not be read";
        plan.diagnostics.push(Diagnostic::warning("unclosed-fence", message, path, Some(last.number)));
    }
}

/// Warns about each line that looks like an open checkbox but was not read as one.
pub(super) fn unread_checkboxes(plan: &mut Plan, path: &str, lines: &[Line], checkboxes: &[Checkbox]) {
    let checkbox_lines: HashSet<u32> = checkboxes.iter().map(|checkbox| checkbox.line.number).collect();
    for line in lines {
        let looks_like_checkbox = line.text.trim_start_matches(['>', '-', '*', '+', ' ', '\t']).starts_with("[ ]");
        if line.kind == LineKind::Text && looks_like_checkbox && !checkbox_lines.contains(&line.number) {
            let message = "this is not read as a task, which is written `- [ ] text`";
            plan.diagnostics.push(Diagnostic::warning("unread-box", message, path, Some(line.number)));
        }
    }
}

/// Warns about each parent whose mark disagrees with its children, because only the children's marks count.
pub(super) fn inconsistent_parents(plan: &mut Plan, path: &str, checkboxes: &[Checkbox]) {
    let mut parents_of_open: HashSet<usize> = HashSet::new();
    for checkbox in checkboxes {
        if checkbox.state() == State::Open
            && let Some(parent) = checkbox.parent
        {
            parents_of_open.insert(parent);
        }
    }

    for (index, checkbox) in checkboxes.iter().enumerate() {
        if checkbox.is_leaf {
            continue;
        }
        let has_open_child = parents_of_open.contains(&index);
        let message = match checkbox.state() {
            State::Open if !has_open_child => {
                "this box is open, but only the boxes under it are tasks, and none is open"
            }
            State::Done if has_open_child => "this box is ticked, but open boxes under it will run",
            _ => continue,
        };
        plan.diagnostics.push(Diagnostic::warning("parent-mark", message, path, Some(checkbox.line.number)));
    }
}

pub(super) fn unknown_marks(plan: &mut Plan, path: &str, leaves: &[&Checkbox]) {
    for leaf in leaves {
        if !is_standard_mark(leaf.mark) {
            let message = format!("the mark [{}] is read as not done", leaf.mark);
            plan.diagnostics.push(Diagnostic::warning("unknown-mark", message, path, Some(leaf.line.number)));
        }
    }
}
