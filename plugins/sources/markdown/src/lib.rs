//! Reads any Markdown checklist that the user names, and runs its tasks from top to bottom.

use laneway_markdown::checklist::{Checkbox, Checklist, Dialect};

pub struct PlainDialect;

impl Dialect for PlainDialect {
    const CONTEXT_FILES: &[&str] = &["spec.md", "design.md", "requirements.md", "STATUS.md"];

    /// A Markdown file with no checkboxes is accepted too, so that the user is told that it has none.
    fn recognises(path: &str, checkboxes: &[Checkbox]) -> bool {
        !checkboxes.is_empty() || path.to_lowercase().ends_with(".md")
    }
}

pub type Markdown = Checklist<PlainDialect>;
laneway_sdk::export_source!(Markdown);
