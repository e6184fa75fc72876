//! Collects the text of each section that belongs to no checkbox, for the prompts of that section's tasks.

use std::collections::{HashMap, HashSet};

use laneway_sdk::source::{Diagnostic, Plan};

use super::Checkbox;
use crate::{Line, LineKind};

/// The prose is limited because every task of its section gets a copy.
const MAX_PROSE_BYTES: usize = 3000;

/// Returns the prose under each heading that has checkboxes, keyed by the heading's line number.
pub(super) fn by_heading(plan: &mut Plan, path: &str, lines: &[Line], checkboxes: &[Checkbox]) -> HashMap<u32, String> {
    let mut prose: HashMap<u32, String> = HashMap::new();
    let mut checkbox_lines: HashSet<u32> = HashSet::new();
    for checkbox in checkboxes {
        prose.insert(checkbox.heading_line(), String::new());
        checkbox_lines.insert(checkbox.line.number);
        checkbox_lines.extend(checkbox.body.iter().map(|line| line.number));
    }

    let mut heading_line = 0;
    let mut is_truncated = false;
    for line in lines {
        if line.is_heading() {
            heading_line = line.number;
            is_truncated = false;
            continue;
        }
        if is_truncated || line.kind == LineKind::Hidden || checkbox_lines.contains(&line.number) {
            continue;
        }
        let Some(text) = prose.get_mut(&heading_line) else { continue };

        let is_extra_blank_line = line.is_blank() && text.ends_with("\n\n");
        if !line.is_blank() && text.len() + line.text.len() >= MAX_PROSE_BYTES {
            is_truncated = true;
            text.push_str(&format!("[The rest is in {path}, from line {}.]", line.number));
            let message = "the section's text is long, so from here on its tasks' prompts only point to it";
            plan.diagnostics.push(Diagnostic::warning("long-section", message, path, Some(line.number)));
        } else if !is_extra_blank_line {
            text.push_str(line.text);
            text.push('\n');
        }
    }
    prose
}
