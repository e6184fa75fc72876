//! The workflows that come with Laneway. Each is read like any `tasks.toml`, from a path that is no file's.

use crate::plan::Source;

const PREFIX: &str = "workflow:";
const SHIPPED: [(&str, &str); 3] = [
    ("fix-bug", include_str!("fix-bug.toml")),
    ("build-feature", include_str!("build-feature.toml")),
    ("review-change", include_str!("review-change.toml")),
];

pub fn named(name: &str) -> Option<Source> {
    let path = format!("{PREFIX}{}", name.trim_start_matches(PREFIX));
    text(&path).map(|_| Source { format: "tasks-toml".into(), path, unit: Default::default(), goal: None })
}

pub fn text(path: &str) -> Option<&'static str> {
    SHIPPED.iter().find(|(name, _)| path.strip_prefix(PREFIX) == Some(name)).map(|(_, text)| *text)
}
