//! The rules of `docs/architecture.md` on what each module must not know.

use crate::support::*;

#[test]
fn no_module_knows_what_it_must_not() {
    let front_ends = ["crate::cli", "crate::rpc", "crate::service"];
    let internals = ["crate::engine", "crate::git", "crate::store", "crate::runner", "crate::job"];
    let outside_world =
        ["std::fs", "std::io", "fs_err", "tokio", "::now()", "crate::git", "crate::process", "crate::store"];
    let rules: [(&[&str], &[&str]); 6] = [
        (&["plan", "engine"], &outside_world),
        (&["job", "git", "process", "plugin", "config", "worktree", "source"], &["crate::engine", "crate::runner"]),
        (
            &["plan", "engine", "job", "runner", "store", "git", "process", "plugin", "config", "worktree", "source"],
            &front_ends,
        ),
        (&["cli", "rpc", "mcp", "ui"], &internals),
        (&["cluster"], &["crate::engine", "crate::job", "crate::git", "crate::service"]),
        (&["protocol"], &["crate::engine", "crate::job", "crate::plan", "crate::service", "crate::config"]),
    ];
    for (modules, forbidden) in rules {
        for file in modules
            .iter()
            .flat_map(|module| walkdir::WalkDir::new(in_source_tree("src").join(module)))
            .map(Result::unwrap)
        {
            let source = std::fs::read_to_string(file.path()).unwrap_or_default();
            let found = forbidden.iter().find(|name| source.contains(**name));
            assert_eq!(found, None, "{}", file.path().display());
        }
    }
}
