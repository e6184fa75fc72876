//! Reads the `tasks.md` of an OpenSpec change, and runs its tasks from top to bottom.

use laneway_markdown::checklist::{Checkbox, Checklist, Dialect};
use laneway_sdk::source::{has_file, parent};

pub struct OpenSpecDialect;

impl Dialect for OpenSpecDialect {
    const CONTEXT_FILES: &[&str] = &["proposal.md", "design.md"];

    fn recognises(path: &str, checkboxes: &[Checkbox]) -> bool {
        if checkboxes.is_empty() {
            return false;
        }
        path.contains("openspec/changes/") || has_file(parent(path), &[".openspec.yaml"])
    }
}

pub type OpenSpec = Checklist<OpenSpecDialect>;
laneway_sdk::export_source!(OpenSpec);
