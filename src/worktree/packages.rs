//! Finds the imports that name a file's folder or module, but not the file.

use std::path::Path;

use regex::Regex;

use super::ignored::has_extension_among;

/// Returns whether a line of `referrer` loads `file` as a package, as `import pkg.coverage` loads an `__init__.py`.
pub(super) fn imports_package(referrer: &Path, lines: &[String], file: &Path) -> bool {
    let (Some(folder), Some(stem)) = (file.parent().and_then(Path::file_name), file.file_stem()) else { return false };
    let folder = regex::escape(&folder.to_string_lossy());
    let are_both =
        |extensions: &str| has_extension_among(referrer, extensions) && has_extension_among(file, extensions);
    let pattern = if are_both("py") && stem == "__init__" {
        format!(r"^(from|import)\s(.*\W)?{folder}\b")
    } else if are_both("astro cjs cts js jsx mjs mts svelte ts tsx vue") && stem == "index" {
        format!(r#"\b(from|import|require)\b.*/{folder}/?["']"#)
    } else if are_both("go") {
        format!(r#"^(import\s+)?([\w.]+\s+)?"[^"]*/{folder}"$"#)
    } else if are_both("rs") && referrer.parent().is_some_and(|parent| file.starts_with(parent)) {
        let module = if stem == "mod" { folder } else { regex::escape(&stem.to_string_lossy()) };
        format!(r"\bmod\s+{module};")
    } else {
        return false;
    };
    Regex::new(&pattern).is_ok_and(|import| lines.iter().any(|line| import.is_match(line)))
}
