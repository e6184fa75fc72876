//! The rules of `docs/architecture.md` on what each module must not know, checked by parsing the source.
//!
//! Code under `#[cfg(test)]` is exempt, since a test may read a seed from the environment or print a failure.

use std::collections::{BTreeMap, BTreeSet};

use proc_macro2::{TokenStream, TokenTree};
use syn::visit::{self, Visit};
use syn::{Attribute, Item, ItemMod, ItemUse, Macro, Meta, UseTree};

use crate::support::in_source_tree;

struct Rule {
    modules: &'static [&'static str],
    /// The only other modules of the crate that these may use. With `None`, only `must_not_know` limits them.
    may_only_use: Option<&'static [&'static str]>,
    /// Groups of paths. Each also forbids everything inside it.
    must_not_know: &'static [&'static [&'static str]],
}

const IO: &[&str] = &[
    "std::env",
    "std::fs",
    "std::io::stderr",
    "std::io::stdin",
    "std::io::stdout",
    "std::net",
    "std::os",
    "std::process",
    "std::thread",
    "print",
    "println",
    "eprint",
    "eprintln",
    "fs_err",
    "git2",
    "rusqlite",
    "rustix",
    "tempfile",
    "tokio",
    "tracing",
    "walkdir",
    "wasmtime",
    "which",
];
const CLOCKS: &[&str] = &["Timestamp::now", "Zoned::now", "Instant", "SystemTime"];
const FRONT_ENDS: &[&str] = &["crate::cli", "crate::mcp", "crate::rpc", "crate::ui"];
const TERMINAL: &[&str] = &["clap", "clap_complete", "console", "indicatif", "print", "println", "eprint", "eprintln"];
const FRAMING: &[&str] = &["axum", "jsonrpc_core", "rmcp"];
const GIT: &[&str] = &["crate::git", "git2"];
const JOURNAL: &[&str] = &["crate::store", "rusqlite"];
const PROCESSES: &[&str] = &["crate::process", "std::process"];
const ENGINE: &[&str] = &["crate::engine"];
const JOBS: &[&str] = &["crate::job"];
const RUNNER: &[&str] = &["crate::runner"];
const SERVICE: &[&str] = &["crate::service"];

const RULES: &[Rule] = &[
    Rule { modules: &["model"], may_only_use: Some(&[]), must_not_know: &[IO, CLOCKS] },
    Rule { modules: &["engine"], may_only_use: Some(&["model"]), must_not_know: &[IO, CLOCKS] },
    Rule { modules: &["present"], may_only_use: Some(&["model", "engine", "protocol", "text"]), must_not_know: &[IO] },
    Rule {
        modules: &["protocol"],
        may_only_use: None,
        must_not_know: &[ENGINE, GIT, JOURNAL, PROCESSES, JOBS, RUNNER, SERVICE, FRONT_ENDS],
    },
    Rule {
        modules: &["store"],
        may_only_use: None,
        must_not_know: &[GIT, PROCESSES, JOBS, RUNNER, SERVICE, FRONT_ENDS],
    },
    Rule { modules: &["runner"], may_only_use: None, must_not_know: &[SERVICE, FRONT_ENDS] },
    Rule {
        modules: &["job", "git", "process", "sandbox", "plugin", "cluster", "worktree", "environment"],
        may_only_use: None,
        must_not_know: &[ENGINE, JOURNAL, RUNNER, SERVICE, FRONT_ENDS],
    },
    Rule {
        modules: &["config", "source", "memory", "secrets", "dirs", "text"],
        may_only_use: None,
        must_not_know: &[ENGINE, JOURNAL, JOBS, RUNNER, SERVICE, FRONT_ENDS],
    },
    Rule { modules: &["service"], may_only_use: None, must_not_know: &[FRONT_ENDS, TERMINAL, FRAMING] },
    Rule {
        modules: &["rpc", "cli", "mcp", "ui"],
        may_only_use: None,
        must_not_know: &[ENGINE, GIT, JOURNAL, JOBS, RUNNER],
    },
];

#[test]
fn no_module_knows_what_it_must_not() {
    let mut violations = Vec::new();
    for file in source_files() {
        violations.extend(file.violations().iter().map(|path| format!("{} uses {path}", file.name)));
    }
    assert!(violations.is_empty(), "\n{}", violations.join("\n"));
}

#[test]
fn every_module_has_a_rule() {
    let files = source_files();
    let modules: BTreeSet<&str> = files.iter().filter_map(SourceFile::top_module).collect();
    let with_rule: BTreeSet<&str> = RULES.iter().flat_map(|rule| rule.modules.iter().copied()).collect();
    assert_eq!(modules, with_rule);
}

#[test]
fn modules_form_no_cycle() {
    let files = source_files();
    let mut uses: BTreeMap<&str, BTreeSet<&str>> = BTreeMap::new();
    for file in &files {
        let Some(module) = file.top_module() else { continue };
        uses.entry(module).or_default().extend(file.paths.iter().filter_map(|path| file.other_module_in(path)));
    }
    // A module that uses none of the remaining ones is in no cycle.
    loop {
        let remaining: BTreeSet<&str> = uses.keys().copied().collect();
        uses.retain(|_, used| !used.is_disjoint(&remaining));
        if uses.len() == remaining.len() {
            break;
        }
    }
    assert!(uses.is_empty(), "these modules are in a cycle, or use one that is: {uses:#?}");
}

#[test]
fn the_parser_sees_every_way_to_name_a_path() {
    let cases: &[(&str, &[&str])] = &[
        ("use crate::{git, store};", &["crate::git", "crate::store"]),
        ("use crate::{model::Work, git::{self as vcs, Repo}};", &["crate::git", "crate::git::Repo"]),
        ("use crate::git::*;", &["crate::git::*"]),
        ("use std::*;", &["std::*"]),
        ("use super::super::git::Repo;", &["crate::git::Repo"]),
        ("mod inner { use super::super::super::git; }", &["crate::git"]),
        ("fn f() { use std::fs; }", &["std::fs"]),
        ("fn f() { ::std::fs::read(path); }", &["std::fs::read"]),
        ("struct S(Vec<crate::git::Repo>);", &["crate::git::Repo"]),
        ("fn f() { vec![Some(crate::text::list(names))]; }", &["crate::text::list"]),
        ("fn f() { println!(); }", &["println"]),
        ("use jiff::Timestamp as Time; fn f() { Time::now(); }", &["jiff::Timestamp::now"]),
        ("use super::*; fn f() { Timestamp::now(); }", &["Timestamp::now"]),
        ("use super::State; use crate::model::*; use crate::engine::Event;", &[]),
        ("/// Not `crate::git`.\nfn f(tokio: u8) -> &'static str { \"std::fs\" }", &[]),
        ("#[cfg(test)] mod tests { use std::fs; }", &[]),
    ];
    for (source, expected) in cases {
        let file = SourceFile::parse("src/engine/queue.rs", &["engine".into(), "queue".into()], source);
        assert_eq!(file.violations(), *expected, "{source}");
    }
}

/// The segments of a path, such as `["crate", "git", "Repo"]`.
type Segments = Vec<String>;

struct SourceFile {
    name: String,
    /// The file's module, without the leading `crate`.
    module: Segments,
    /// Every path that the file names, with `self`, `super` and renames resolved.
    paths: BTreeSet<Segments>,
    /// The modules that the file declares, and that have files of their own.
    submodules: Vec<Segments>,
}

/// Parses the file of each module, starting from `main.rs`.
fn source_files() -> Vec<SourceFile> {
    let mut files = Vec::new();
    let mut to_read: Vec<Segments> = vec![Vec::new()];
    while let Some(module) = to_read.pop() {
        let stem = if module.is_empty() { "main".to_owned() } else { module.join("/") };
        let mut name = format!("src/{stem}.rs");
        if !in_source_tree(&name).exists() {
            name = format!("src/{stem}/mod.rs");
        }
        let source = std::fs::read_to_string(in_source_tree(&name)).unwrap_or_else(|error| panic!("{name}: {error}"));
        let file = SourceFile::parse(&name, &module, &source);
        to_read.extend(file.submodules.iter().cloned());
        files.push(file);
    }
    files
}

impl SourceFile {
    fn parse(name: &str, module: &[String], source: &str) -> Self {
        let syntax = syn::parse_file(source).unwrap_or_else(|error| panic!("{name}: {error}"));
        let mut collector = PathCollector { module: module.to_vec(), ..PathCollector::default() };
        collector.visit_file(&syntax);
        let mut paths = BTreeSet::new();
        for path in &collector.paths {
            match collector.renames.get(&path[0]) {
                Some(original) => paths.insert([&original[..], &path[1..]].concat()),
                None => paths.insert(path.clone()),
            };
        }
        Self { name: name.into(), module: module.to_vec(), paths, submodules: collector.submodules }
    }

    /// `main.rs` is in no module.
    fn top_module(&self) -> Option<&str> {
        self.module.first().map(String::as_str)
    }

    /// Returns the top-level module that a path leads into, unless that is this file's own.
    fn other_module_in<'p>(&self, path: &'p [String]) -> Option<&'p str> {
        match path {
            [root, module, ..] if root == "crate" && self.module.first() != Some(module) => Some(module.as_str()),
            _ => None,
        }
    }

    /// Returns the paths that the rule of this file's module forbids.
    fn violations(&self) -> Vec<String> {
        let Some(module) = self.top_module() else { return Vec::new() };
        let Some(rule) = RULES.iter().find(|rule| rule.modules.contains(&module)) else { return Vec::new() };
        self.paths.iter().filter(|path| self.breaks(rule, path)).map(|path| path.join("::")).collect()
    }

    fn breaks(&self, rule: &Rule, path: &[String]) -> bool {
        if let Some(allowed) = rule.may_only_use
            && let Some(other) = self.other_module_in(path)
            && !allowed.contains(&other)
        {
            return true;
        }
        let mut forbidden_paths = rule.must_not_know.iter().flat_map(|group| group.iter().copied());
        forbidden_paths.any(|forbidden| passes_through(path, forbidden))
    }
}

/// Returns whether the segments of `forbidden` occur anywhere in `path`, or a glob import brings them into scope.
fn passes_through(path: &[String], forbidden: &str) -> bool {
    let forbidden: Vec<&str> = forbidden.split("::").collect();
    path.windows(forbidden.len()).any(|window| {
        window[0] != "*" && window.iter().zip(&forbidden).all(|(segment, wanted)| segment == wanted || segment == "*")
    })
}

#[derive(Default)]
struct PathCollector {
    /// The module that is being visited, which may be an inline one.
    module: Segments,
    paths: Vec<Segments>,
    /// The path that each `use … as NAME` stands for, by that name.
    renames: BTreeMap<String, Segments>,
    submodules: Vec<Segments>,
}

impl PathCollector {
    /// Makes a path that starts with `self` or `super` start with `crate`.
    fn resolve(&self, path: &[String]) -> Segments {
        let mut resolved = Vec::new();
        if path[0] == "self" || path[0] == "super" {
            resolved.push("crate".to_owned());
            resolved.extend(self.module.iter().cloned());
        }
        for segment in path {
            if segment == "super" {
                resolved.pop();
            } else if segment != "self" {
                resolved.push(segment.clone());
            }
        }
        resolved
    }

    /// A path of one segment is left out, since it names something local or something that a `use` has named.
    fn add_if_qualified(&mut self, path: &[String]) {
        if path.len() > 1 {
            self.paths.push(self.resolve(path));
        }
    }

    fn add_use_tree(&mut self, prefix: &[String], tree: &UseTree) {
        let extended = |segment: String| -> Segments { prefix.iter().cloned().chain([segment]).collect() };
        match tree {
            UseTree::Path(path) => self.add_use_tree(&extended(path.ident.to_string()), &path.tree),
            UseTree::Name(name) => self.paths.push(self.resolve(&extended(name.ident.to_string()))),
            UseTree::Glob(_) => self.paths.push(self.resolve(&extended("*".to_owned()))),
            UseTree::Rename(rename) => {
                let path = self.resolve(&extended(rename.ident.to_string()));
                self.renames.insert(rename.rename.to_string(), path.clone());
                self.paths.push(path);
            }
            UseTree::Group(group) => {
                for item in &group.items {
                    self.add_use_tree(prefix, item);
                }
            }
        }
    }

    /// The arguments of macros and attributes are not parsed, so this looks for names that are joined by `::`.
    fn add_tokens(&mut self, tokens: TokenStream) {
        let mut path: Segments = Vec::new();
        let mut colons = 0;
        for token in tokens {
            if matches!(&token, TokenTree::Punct(punct) if punct.as_char() == ':') {
                colons += 1;
                continue;
            }
            let continues_path = colons == 2 && matches!(token, TokenTree::Ident(_));
            if !continues_path {
                self.add_if_qualified(&path);
                path.clear();
            }
            colons = 0;
            match token {
                TokenTree::Ident(ident) => path.push(ident.to_string()),
                TokenTree::Group(group) => self.add_tokens(group.stream()),
                TokenTree::Punct(_) | TokenTree::Literal(_) => {}
            }
        }
        self.add_if_qualified(&path);
    }
}

impl<'ast> Visit<'ast> for PathCollector {
    fn visit_item(&mut self, item: &'ast Item) {
        let attributes: &[Attribute] = match item {
            Item::Fn(function) => &function.attrs,
            Item::Impl(block) => &block.attrs,
            Item::Mod(module) => &module.attrs,
            Item::Use(import) => &import.attrs,
            _ => &[],
        };
        if !attributes.iter().any(is_cfg_test) {
            visit::visit_item(self, item);
        }
    }

    fn visit_item_mod(&mut self, module: &'ast ItemMod) {
        self.module.push(module.ident.to_string());
        if module.content.is_none() {
            self.submodules.push(self.module.clone());
        }
        visit::visit_item_mod(self, module);
        self.module.pop();
    }

    fn visit_item_use(&mut self, import: &'ast ItemUse) {
        self.add_use_tree(&[], &import.tree);
    }

    fn visit_path(&mut self, path: &'ast syn::Path) {
        self.add_if_qualified(&segments_of(path));
        visit::visit_path(self, path);
    }

    fn visit_macro(&mut self, call: &'ast Macro) {
        // The standard macros need no `use`, so even a path of one segment counts.
        self.paths.push(self.resolve(&segments_of(&call.path)));
        self.add_tokens(call.tokens.clone());
    }

    fn visit_token_stream(&mut self, tokens: &'ast TokenStream) {
        self.add_tokens(tokens.clone());
    }
}

fn segments_of(path: &syn::Path) -> Segments {
    path.segments.iter().map(|segment| segment.ident.to_string()).collect()
}

fn is_cfg_test(attribute: &Attribute) -> bool {
    let Meta::List(list) = &attribute.meta else { return false };
    list.path.is_ident("cfg") && list.tokens.to_string() == "test"
}
