//! Recognises what package managers, builds and test runners wrote in ignored folders.
//!
//! Source folders have names such as `build`, `coverage` and `vendor` too, so those names need further evidence.

use std::collections::HashMap;
use std::path::{Path, PathBuf};
use std::sync::LazyLock;

use regex::Regex;

use super::Lease;
use super::ignored::{has_extension_among, has_source_extension, is_hidden, read_small_text};
use super::leftovers::CACHE_TAG;
use crate::environment::is_virtualenv;
use crate::text::regex;

/// A folder in [`OUTPUT_FOLDERS`] with more entries than this is not searched, so its size costs no time.
const MAX_ENTRIES: usize = 1000;
/// Only a minifier writes a longer line of code.
const MAX_LINE_BYTES: usize = 2000;

/// Only tools make folders with these names.
const TOOL_FOLDERS: &str = "Pods __pycache__ __pypackages__ bower_components htmlcov node_modules playwright-report \
    site-packages";
/// A tool leaves one of these at the top of a folder that it fills, whatever the folder's name.
const TOOL_MARKS: [&str; 5] = [CACHE_TAG, ".git", ".cargo-checksum.json", ".rustc_info.json", "CMakeCache.txt"];
/// Tools often fill folders with these names.
const OUTPUT_FOLDERS: &str = "_build _site build coverage dist obj out target test-results vendor";
/// A tool has filled one of the [`OUTPUT_FOLDERS`] if a path within it matches this.
const OUTPUT_MARKS: &str = concat!(
    r"^(modules\.txt|autoload\.php|bundle/ruby|[^/]+\.dist-info",
    r"|lcov\.info|lcov-report|coverage-final\.json|prettify\.js|\.resultset\.json",
    r"|bdist\.\w+-.*|build\.ninja|doctrees|maven-status|classes/(java|kotlin)|project\.assets\.json)$",
);
/// This output folder holds copies of other people's source, which no build in the project makes.
const VENDOR: &str = "vendor";
const MANIFESTS: &str = "CMakeLists.txt Cargo.toml Gemfile Makefile build.gradle build.gradle.kts composer.json go.mod \
    mix.exs package.json pom.xml pyproject.toml setup.py";
const PYTHON_MANIFESTS: [&str; 2] = ["pyproject.toml", "setup.py"];
const WEB_BUILD_SETTINGS: [&str; 4] = ["package.json", "tsconfig.json", "tsconfig.build.json", "Makefile"];
/// Reports and a program's own output have these among the source extensions.
const DATA_EXTENSIONS: &str = "csv html ini json md rst svg toml xml yaml yml";
/// Compilers and bundlers for the web write these among the source extensions.
const WEB_EXTENSIONS: &str = "cjs css js mjs";

/// Finds the folders that a tool has filled. Many ignored files may share a folder, so each answer is remembered.
pub(super) struct FilledFolders<'a> {
    lease: &'a Lease,
    known: HashMap<PathBuf, bool>,
}

impl<'a> FilledFolders<'a> {
    pub(super) fn of(lease: &'a Lease) -> Self {
        Self { lease, known: HashMap::new() }
    }

    pub(super) fn contains(&mut self, folder: &Path) -> bool {
        *self.known.entry(folder.into()).or_insert_with(|| self.lease.is_filled_by_a_tool(folder))
    }
}

impl Lease {
    /// Returns the folder around a file that has the name and the place of output, such as `dist` beside a manifest.
    pub fn usual_output_folder<'p>(&self, file: &'p Path) -> Option<&'p Path> {
        let is_project_root = |folder: &Path| {
            folder.as_os_str().is_empty()
                || MANIFESTS.split_whitespace().any(|name| self.path.join(folder).join(name).exists())
        };
        let named = file.ancestors().skip(1).filter(|folder| is_named_among(folder, OUTPUT_FOLDERS));
        named.filter(|folder| folder.parent().is_some_and(is_project_root)).last()
    }

    /// Returns whether a file lies in a usual output folder, and its text or the settings say that it is built.
    pub(super) fn is_build_product(&self, file: &Path) -> bool {
        let Some(folder) = self.usual_build_folder(file) else { return false };
        (is_web_code(file) && self.is_written_by_web_build(folder)) || self.reads_as_generated(file)
    }

    /// Returns whether a file is of the kind that bundlers write, and lies where they write.
    pub(super) fn is_likely_bundle(&self, file: &Path) -> bool {
        is_web_code(file) && self.usual_build_folder(file).is_some()
    }

    /// Returns whether a file in a folder with the name of output has a second sign of being output. `origins` are the
    /// files from which it may have been compiled.
    pub(super) fn has_sign_of_output(&self, file: &Path, origins: &[PathBuf]) -> bool {
        let is_compiled_from = |origin: &PathBuf| {
            let source_folder = origin.ancestors().find(|folder| folder.ends_with("src"));
            origin.file_prefix() == file.file_prefix()
                && has_extension_among(origin, "cts jsx less mts sass scss ts tsx")
                && source_folder.is_none_or(|folder| !file.starts_with(folder))
        };
        !is_code(file)
            || self.is_build_product(file)
            || (is_web_code(file) && origins.iter().any(is_compiled_from))
            || (!file.iter().any(|name| name == VENDOR) && self.reads_as_generated(file))
    }

    fn usual_build_folder<'p>(&self, file: &'p Path) -> Option<&'p Path> {
        self.usual_output_folder(file).filter(|folder| !folder.ends_with(VENDOR))
    }

    fn is_filled_by_a_tool(&self, folder: &Path) -> bool {
        let Some(name) = folder.file_name() else { return false };
        let path = self.path.join(folder);
        let is_setuptools_output = || {
            name == "build"
                && path.join("lib").is_dir()
                && PYTHON_MANIFESTS.iter().any(|manifest| path.with_file_name(manifest).exists())
        };
        is_hidden(folder)
            || is_named_among(folder, TOOL_FOLDERS)
            || has_extension_among(folder, "egg-info")
            || is_virtualenv(&path)
            || TOOL_MARKS.iter().any(|mark| path.join(mark).exists())
            || is_setuptools_output()
            || (is_named_among(folder, OUTPUT_FOLDERS) && is_marked_or_large(&path))
    }

    /// Returns whether the settings beside a folder have a compiler or a bundler write into it.
    fn is_written_by_web_build(&self, folder: &Path) -> bool {
        static DESTINATION: LazyLock<Regex> = LazyLock::new(|| {
            regex(
                r#"(?i)(?:out-?dir|outfile|\s-[od]|"(?:main|module|types|exports|import|default)")["':=\s./]+([\w-]+)"#,
            )
        });
        let read = |name: &str| read_small_text(&self.path.join(folder).with_file_name(name)).unwrap_or_default();
        let names_folder =
            |name: &&str| DESTINATION.captures_iter(&read(name)).any(|found| folder.ends_with(&found[1]));
        // Bundlers write into `dist` unless they are told otherwise.
        (folder.ends_with("dist") && read("package.json").contains("\"build"))
            || WEB_BUILD_SETTINGS.iter().any(names_folder)
    }

    fn reads_as_generated(&self, file: &Path) -> bool {
        static NOTICE: LazyLock<Regex> =
            LazyLock::new(|| regex(r"(?i)do not edit|@generated|auto-?generated|automatically generated"));
        let text = read_small_text(&self.path.join(file)).unwrap_or_default();
        let is_bundled = |line: &str| line.len() > MAX_LINE_BYTES || line.contains("# sourceMappingURL=");
        text.lines().take(5).any(|line| NOTICE.is_match(line)) || (is_web_code(file) && text.lines().any(is_bundled))
    }
}

/// Returns whether one of the path's folders has a name that tools often use for their output.
pub fn is_in_build_folder(path: &Path) -> bool {
    path.ancestors().skip(1).any(|folder| is_named_among(folder, OUTPUT_FOLDERS))
}

pub(super) fn is_code(path: &Path) -> bool {
    has_source_extension(path) && !has_extension_among(path, DATA_EXTENSIONS)
}

fn is_web_code(path: &Path) -> bool {
    let is_declaration = has_extension_among(path, "cts mts ts") && has_extension_among(&path.with_extension(""), "d");
    is_declaration || has_extension_among(path, WEB_EXTENSIONS)
}

fn is_marked_or_large(folder: &Path) -> bool {
    static MARK: LazyLock<Regex> = LazyLock::new(|| regex(OUTPUT_MARKS));
    let is_mark = |path: &Path| path.strip_prefix(folder).is_ok_and(|inner| MARK.is_match(&inner.to_string_lossy()));
    let entries = walkdir::WalkDir::new(folder).follow_root_links(false).into_iter().flatten();
    entries.enumerate().any(|(count, entry)| count > MAX_ENTRIES || is_mark(entry.path()))
}

fn is_named_among(path: &Path, names: &str) -> bool {
    path.file_name().is_some_and(|name| names.split_whitespace().any(|known| name == known))
}
