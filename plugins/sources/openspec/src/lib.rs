//! An OpenSpec change's `tasks.md`, from top to bottom.

use laneway_markdown::checklist::{Checkbox, Checklist, Dialect};
use laneway_sdk::source::{context, parent};

pub struct Change;

impl Dialect for Change {
    const CONTEXT: &[&str] = &["proposal.md", "design.md"];

    fn recognises(path: &str, boxes: &[Checkbox]) -> bool {
        !boxes.is_empty()
            && (path.contains("openspec/changes/") || !context(parent(path), &[".openspec.yaml"]).is_empty())
    }
}

pub type OpenSpec = Checklist<Change>;
laneway_sdk::export_source!(OpenSpec);
