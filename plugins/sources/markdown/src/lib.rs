//! Any Markdown checklist that the user names, from top to bottom.

use laneway_markdown::checklist::{Checkbox, Checklist, Dialect};

pub struct Plain;

impl Dialect for Plain {
    const CONTEXT: &[&str] = &["spec.md", "design.md", "requirements.md", "STATUS.md"];

    /// It takes Markdown with no boxes too, so that the user is told that it has none.
    fn recognises(path: &str, boxes: &[Checkbox]) -> bool {
        !boxes.is_empty() || path.to_lowercase().ends_with(".md")
    }
}

pub type Markdown = Checklist<Plain>;
laneway_sdk::export_source!(Markdown);
