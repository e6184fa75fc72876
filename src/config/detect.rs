//! Detects the test suites that a project's files imply. Nothing is run to find out.

use std::path::Path;

use serde_json::Value;

use super::python;

const PYTEST_FILES: [&str; 5] = ["conftest.py", "pytest.ini", ".pytest.ini", "pytest.toml", ".pytest.toml"];
/// Folders that hold other projects' code, or copies of this one's.
const FOREIGN_FOLDERS: [&str; 7] =
    ["build", "dist", "node_modules", "site-packages", "target", "third_party", "vendor"];
/// How many folders down Python tests are looked for.
const MAX_TEST_DEPTH: usize = 5;

pub struct Suite {
    pub name: &'static str,
    pub command: String,
    pub setup: Option<String>,
    /// A check whose command has none of these words does not seem to run the suite.
    pub tools: &'static [&'static str],
}

pub fn suites(root: &Path) -> Vec<Suite> {
    let has = |name: &str| root.join(name).is_file();
    let read = |name: &str| crate::text::read(&root.join(name)).unwrap_or_default();
    let suite = |name, command: &str, tools| Suite { name, command: command.into(), setup: None, tools };
    let has_recipe = |names: &[&str]| names.iter().any(|name| read(name).lines().any(starts_test_recipe));

    let mut suites = Vec::new();
    if has("Cargo.toml") {
        suites.push(suite("cargo", "cargo test --workspace", &["cargo"]));
    }
    suites.extend(node_suite(root, &read("package.json")));
    if uses_pytest(root) {
        let command = if has("uv.lock") { "uv run pytest" } else { "python3 -m pytest" };
        let setup = if python::declares_dependencies(root) { Some(python::setup(root)) } else { None };
        suites.push(Suite { setup, ..suite("pytest", command, &["pytest", "unittest", "tox", "nox", "python"]) });
    }
    if has("go.mod") {
        suites.push(suite("go", "go test ./...", &["go test", "gotestsum"]));
    }
    // A `test` recipe mostly wraps one of the above, and would run it twice.
    if suites.is_empty() && has_recipe(&["justfile", "Justfile", ".justfile"]) {
        suites.push(suite("just", "just test", &["just"]));
    }
    if suites.is_empty() && has_recipe(&["GNUmakefile", "Makefile", "makefile"]) {
        suites.push(suite("make", "make test", &["make"]));
    }
    suites
}

fn starts_test_recipe(line: &str) -> bool {
    let Some((name, rest)) = line.split_once(':') else { return false };
    // `test := ...` sets a variable.
    name.trim_end() == "test" && !rest.starts_with('=')
}

fn uses_pytest(root: &Path) -> bool {
    let mentions_pytest = |name: &&str| crate::text::read(&root.join(name)).unwrap_or_default().contains("pytest");
    PYTEST_FILES.iter().any(|name| root.join(name).is_file())
        || ["pyproject.toml", "setup.cfg", "tox.ini"].iter().any(mentions_pytest)
        || [".", "tests", "test"].iter().any(|folder| has_python_tests(&root.join(folder)))
        // In a project of another language, a Python test that lies deeper is likely to be someone else's.
        || (python::declares_dependencies(root) && has_nested_python_tests(root, MAX_TEST_DEPTH))
}

/// Finds tests that lie inside a package, as `toolz/tests/test_utils.py` does.
fn has_nested_python_tests(folder: &Path, depth: usize) -> bool {
    if has_python_tests(folder) {
        return true;
    }
    let Ok(entries) = std::fs::read_dir(folder) else { return false };
    let is_searched = |entry: &std::fs::DirEntry| {
        let name = entry.file_name().to_string_lossy().into_owned();
        let is_foreign =
            name.starts_with('.') || FOREIGN_FOLDERS.contains(&name.as_str()) || super::is_virtualenv(&entry.path());
        !is_foreign && entry.file_type().is_ok_and(|kind| kind.is_dir())
    };
    depth > 0 && entries.flatten().filter(is_searched).any(|entry| has_nested_python_tests(&entry.path(), depth - 1))
}

fn node_suite(root: &Path, manifest: &str) -> Option<Suite> {
    let package: Value = serde_json::from_str(manifest.trim_start_matches('\u{feff}')).ok()?;
    let script = package["scripts"]["test"].as_str()?;
    // `npm init` writes a test script that only fails.
    if script.contains("no test specified") {
        return None;
    }
    let managers = [
        ("pnpm-lock.yaml", "pnpm", "pnpm install --frozen-lockfile"),
        ("yarn.lock", "yarn", "yarn install --frozen-lockfile"),
        ("bun.lock", "bun", "bun install --frozen-lockfile"),
        ("bun.lockb", "bun", "bun install --frozen-lockfile"),
        ("package-lock.json", "npm", "npm ci"),
    ];
    let locked = managers.into_iter().find(|(lock, ..)| root.join(lock).is_file());
    let (_, name, install) = locked.unwrap_or(("", "npm", "npm install --no-package-lock"));
    let needs_packages = ["dependencies", "devDependencies", "workspaces"].iter().any(|key| package.get(key).is_some());
    let needs_install = needs_packages || root.join("pnpm-workspace.yaml").is_file();
    Some(Suite {
        name,
        // `bun test` is Bun's own runner, not the script.
        command: if name == "bun" { "bun run test".into() } else { format!("{name} test") },
        setup: if needs_install { Some(install.into()) } else { None },
        tools: &["npm", "yarn", "bun", "node", "npx", "jest", "vitest", "mocha"],
    })
}

fn has_python_tests(folder: &Path) -> bool {
    let is_test = |name: &str| name.ends_with("_test.py") || (name.starts_with("test_") && name.ends_with(".py"));
    let Ok(entries) = std::fs::read_dir(folder) else { return false };
    entries.flatten().any(|entry| is_test(&entry.file_name().to_string_lossy()))
}

impl Suite {
    /// A script or a task runner may run anything, so it gets the benefit of the doubt.
    pub fn seems_run_by(&self, command: &str) -> bool {
        self.tools.iter().chain(&["make", "just", "./", ".sh"]).any(|word| command.contains(word))
    }
}
