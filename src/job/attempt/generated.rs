//! Recognises the new folders that a package manager or a build has filled.
//!
//! Names such as `build` and `vendor` are also those of source folders, so they count only with further evidence.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use crate::git::{GitError, Repo};
use crate::model::Work;

/// Only tools make folders with these names.
const TOOL_FOLDERS: &[&str] = &[
    ".dart_tool",
    ".gradle",
    ".mypy_cache",
    ".next",
    ".nox",
    ".nuxt",
    ".parcel-cache",
    ".pnpm-store",
    ".pytest_cache",
    ".ruff_cache",
    ".stack-work",
    ".svelte-kit",
    ".terraform",
    ".tox",
    ".turbo",
    ".venv",
    ".zig-cache",
    "__pycache__",
    "__pypackages__",
    "bower_components",
    "dist-newstyle",
    "node_modules",
    "site-packages",
];
/// A tool leaves one of these paths at the top of a folder that it fills, whatever the folder's name.
const TOOL_MARKS: &[&str] = &[
    ".rustc_info.json",
    "CACHEDIR.TAG",
    "CMakeCache.txt",
    "composer/installed.json",
    "conda-meta",
    "meson-private",
    "project.assets.json",
    "pyvenv.cfg",
];
/// Each of these folders is filled by the tool whose manifest lies beside it.
const FOLDERS_BESIDE_MANIFESTS: &[(&str, &[&str])] = &[
    (".build", &["Package.swift"]),
    ("Pods", &["Podfile"]),
    ("_build", &["mix.exs", "dune-project", "rebar.config", "conf.py"]),
    ("deps", &["mix.exs"]),
    ("dist", &["package.json", "pyproject.toml", "setup.py"]),
    ("target", &["Cargo.toml", "pom.xml", "build.sbt"]),
    ("zig-out", &["build.zig"]),
];
const PYTHON_MANIFESTS: &[&str] = &["pyproject.toml", "setup.py"];
/// Each of these folders counts if it holds a path that begins with one of the entries.
const FOLDERS_WITH_MARKS: &[(&str, &[&str])] = &[
    ("build", &["intermediates", "static/js"]),
    ("coverage", &["lcov.info", "lcov-report", "coverage-final.json"]),
    ("target", &["debug", "release", "classes"]),
    ("vendor", &["modules.txt", "autoload.php", "bundle"]),
];
/// Each of these folders counts if it holds a file whose name ends like a compiler's or a packager's output.
const OUTPUT_FOLDERS: &[&str] = &["_build", "bin", "build", "dist", "obj", "out", "target"];
const OUTPUT_ENDINGS: &[&str] =
    &[".a", ".beam", ".class", ".css.map", ".js.map", ".min.js", ".o", ".pdb", ".pyc", ".rlib", ".so", ".whl"];
/// Tests keep samples of any kind of folder in these.
const FIXTURE_FOLDERS: &[&str] = &["__fixtures__", "fixture", "fixtures", "test-data", "test_data", "testdata"];
/// A project that tracks one of these has chosen to track other people's code, with whatever folders that has.
const THIRD_PARTY_FOLDERS: &[&str] = &["node_modules", "third-party", "third_party", "vendor"];

/// Returns the outermost folders that the base lacks, and that a tool has filled with some of `new_files`.
pub fn folders<'a>(
    repo: &Repo,
    work: &Work,
    new_files: impl Iterator<Item = &'a Path>,
) -> Result<Vec<PathBuf>, GitError> {
    let mut contents: BTreeMap<&Path, Vec<&Path>> = BTreeMap::new();
    for file in new_files {
        for folder in file.ancestors().skip(1).filter(|folder| folder.file_name().is_some()) {
            contents.entry(folder).or_default().extend(file.strip_prefix(folder).ok());
        }
    }
    let mut filled: Vec<PathBuf> = Vec::new();
    // The map's order puts each folder just before those inside it.
    for (folder, files) in contents {
        let is_inside_another = filled.last().is_some_and(|outer| folder.starts_with(outer));
        if !is_inside_another && !is_expected(repo, work, folder)? && is_filled_by_a_tool(repo, work, folder, &files)? {
            filled.push(folder.into());
        }
    }
    if !filled.is_empty() {
        // A project that tracks `packages/a/dist` also means to track `packages/b/dist`.
        let tracked = repo.folders_in(&work.base)?;
        let are_alike = |a: &Path, b: &Path| a.file_name() == b.file_name() && a.iter().count() == b.iter().count();
        filled.retain(|folder| !tracked.iter().any(|other| are_alike(folder, other)));
    }
    Ok(filled)
}

/// Returns whether the base has the folder, or the folder lies where anything may.
fn is_expected(repo: &Repo, work: &Work, folder: &Path) -> Result<bool, GitError> {
    for outer in folder.ancestors().skip(1) {
        let name = name_of(outer);
        let is_third_party = THIRD_PARTY_FOLDERS.contains(&name) && repo.has_path(&work.base, outer)?;
        if is_third_party || FIXTURE_FOLDERS.contains(&name) {
            return Ok(true);
        }
    }
    repo.has_path(&work.base, folder)
}

/// `files` are relative to the folder.
fn is_filled_by_a_tool(repo: &Repo, work: &Work, folder: &Path, files: &[&Path]) -> Result<bool, GitError> {
    let name = name_of(folder);
    let holds_path = |marks: &[&str]| files.iter().any(|file| marks.iter().any(|mark| file.starts_with(mark)));
    let holds_ending =
        |endings: &[&str]| files.iter().any(|file| endings.iter().any(|ending| name_of(file).ends_with(ending)));
    if TOOL_FOLDERS.contains(&name) || name.ends_with(".egg-info") || holds_path(TOOL_MARKS) {
        return Ok(true);
    }
    if is_installed_package_record(folder) && holds_path(&["RECORD", "INSTALLER"]) {
        return Ok(true);
    }
    let is_beside_packages = |file: &&Path| {
        file.iter().count() == 2
            && file.parent().is_some_and(is_installed_package_record)
            && ["RECORD", "INSTALLER"].contains(&name_of(file))
    };
    if files.iter().any(is_beside_packages) {
        return Ok(true);
    }
    // Among sources, `target` and `dist` are names of modules.
    let is_module = folder.parent().is_some_and(|parent| name_of(parent) == "src");
    let has_evidence_inside = holds_path(entries_for(name, FOLDERS_WITH_MARKS))
        || (OUTPUT_FOLDERS.contains(&name) && holds_ending(OUTPUT_ENDINGS))
        || (name == "dist" && holds_ending(&[".js", ".mjs", ".cjs"]))
        || (name == "vendor" && holds_ending(&[".cargo-checksum.json"]));
    if has_evidence_inside && !is_module {
        return Ok(true);
    }
    let is_like_setuptools_output = name == "build" && holds_path(&["lib"]);
    let manifests =
        if is_like_setuptools_output { PYTHON_MANIFESTS } else { entries_for(name, FOLDERS_BESIDE_MANIFESTS) };
    for manifest in manifests {
        if repo.has_path(&work.commit, &folder.with_file_name(manifest))? {
            return Ok(true);
        }
    }
    is_typescript_output(repo, work, folder)
}

/// Returns whether the `tsconfig.json` beside a folder names it as the compiler's `outDir`.
fn is_typescript_output(repo: &Repo, work: &Work, folder: &Path) -> Result<bool, GitError> {
    let config = repo.read_file(&work.commit, &folder.with_file_name("tsconfig.json").to_string_lossy())?;
    let config = config.unwrap_or_default();
    // The file may have comments, so it is not parsed as JSON.
    for line in String::from_utf8_lossy(&config).lines().filter(|line| !line.trim_start().starts_with("//")) {
        if let Some((_, rest)) = line.split_once("\"outDir\"")
            && let Some(value) = rest.split('"').nth(1)
        {
            return Ok(value.trim_start_matches("./").trim_end_matches('/') == name_of(folder));
        }
    }
    Ok(false)
}

/// A Python installer puts one such folder beside each package that it installs.
fn is_installed_package_record(folder: &Path) -> bool {
    name_of(folder).ends_with(".dist-info")
}

fn entries_for(name: &str, table: &[(&str, &'static [&'static str])]) -> &'static [&'static str] {
    table.iter().find(|(folder, _)| *folder == name).map(|(_, entries)| *entries).unwrap_or_default()
}

fn name_of(path: &Path) -> &str {
    path.file_name().and_then(|name| name.to_str()).unwrap_or_default()
}
