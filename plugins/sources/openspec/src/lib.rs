//! Reads the `tasks.md` of an OpenSpec change, and runs its tasks from top to bottom.

use laneway_markdown::checklist::{Checkbox, Checklist, Dialect};
use laneway_sdk::source::files::EntryKind;
use laneway_sdk::source::{find_files, has_file, join, names_in, parent};

/// Capabilities can be grouped in folders. The depth is bounded, since a link could make a cycle.
const MAX_DEPTH: usize = 4;

pub struct OpenSpecDialect;

impl Dialect for OpenSpecDialect {
    const CONTEXT_FILES: &[&str] = &["proposal.md", "design.md"];

    fn recognises(path: &str, checkboxes: &[Checkbox]) -> bool {
        if checkboxes.is_empty() {
            return false;
        }
        path.contains("openspec/changes/") || has_file(parent(path), &[".openspec.yaml"])
    }

    /// The change's own specifications come first, and then the project's present ones for the same capabilities.
    fn more_context(folder: &str) -> Vec<String> {
        let changed_specs = join(folder, "specs");
        let present_specs = join(parent(parent(folder)), "specs");
        let capabilities = folders_within(&changed_specs, MAX_DEPTH);
        let mut paths = find_files(&changed_specs, &["spec.md"]);
        for specs in [&changed_specs, &present_specs] {
            for capability in &capabilities {
                paths.extend(find_files(&join(specs, capability), &["spec.md"]));
            }
        }
        paths
    }
}

/// Lists the folders within `folder`, to this depth, as paths from it.
fn folders_within(folder: &str, depth: usize) -> Vec<String> {
    if depth == 0 {
        return Vec::new();
    }
    let mut paths = Vec::new();
    for name in names_in(folder, EntryKind::Folder) {
        paths.push(name.clone());
        paths.extend(folders_within(&join(folder, &name), depth - 1).iter().map(|inner| join(&name, inner)));
    }
    paths
}

pub type OpenSpec = Checklist<OpenSpecDialect>;
laneway_sdk::export_source!(OpenSpec);
