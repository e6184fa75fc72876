//! The workflows that come with Laneway. Each is read like a `tasks.toml`, from the virtual path `workflow:NAME`.

use crate::model::plan::Source;

const PREFIX: &str = "workflow:";
const BUILT_IN: [(&str, &str); 3] = [
    ("fix-bug", include_str!("fix-bug.toml")),
    ("build-feature", include_str!("build-feature.toml")),
    ("review-change", include_str!("review-change.toml")),
];

pub fn named(name: &str) -> Option<Source> {
    let path = format!("{PREFIX}{}", name.trim_start_matches(PREFIX));
    // Only a name that has a text is a workflow's.
    text(&path)?;
    Some(Source { format: "tasks-toml".into(), path, unit: Default::default(), goal: None })
}

pub fn text(path: &str) -> Option<&'static str> {
    let wanted = path.strip_prefix(PREFIX)?;
    BUILT_IN.iter().find(|(name, _)| *name == wanted).map(|(_, text)| *text)
}
