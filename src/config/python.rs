//! Writes the set-up command that gives a Python project an environment of its own, with what its tests need.

use std::collections::BTreeSet;
use std::path::Path;

use toml::{Table, Value};

use crate::text;

const TEST_NAMES: [&str; 3] = ["test", "tests", "testing"];
const DEVELOPMENT_NAMES: [&str; 3] = ["dev", "develop", "development"];
/// Before Python 3.13 a new virtualenv does not hide itself from git.
const NEW_VIRTUALENV: &str = "python3 -m venv .venv && echo '*' > .venv/.gitignore";

pub fn is_virtualenv(folder: &Path) -> bool {
    folder.join("pyvenv.cfg").is_file()
}

/// Returns whether the project's files say what to install.
pub fn declares_dependencies(root: &Path) -> bool {
    is_package(root) || !requirement_files(root).is_empty() || !groups(&pyproject(root)).is_empty()
}

pub fn setup(root: &Path) -> String {
    let pyproject = pyproject(root);
    let extras = extras(root, &pyproject);
    let groups = groups(&pyproject);
    let activated = format!("{NEW_VIRTUALENV} && . .venv/bin/activate");
    if root.join("uv.lock").is_file() {
        format!("uv sync{}{}", options("--extra", &extras), options("--group", &groups))
    } else if root.join("poetry.lock").is_file() || table(&pyproject, "tool.poetry").is_some() {
        format!("{activated} && poetry install{}{}", options("--extras", &extras), options("--with", &groups))
    } else if root.join("pdm.lock").is_file() {
        format!("{activated} && pdm install{}{}", options("--group", &extras), options("--group", &groups))
    } else {
        pip_setup(root, &extras, &groups)
    }
}

fn pip_setup(root: &Path, extras: &[String], groups: &[String]) -> String {
    // Dependency groups need pip 25.1, which is newer than what most versions of Python bring.
    let upgrade = if groups.is_empty() { "" } else { " && .venv/bin/pip install 'pip>=25.1'" };
    let package = if !is_package(root) {
        String::new()
    } else if extras.is_empty() {
        " -e .".into()
    } else {
        format!(" -e '.[{}]'", extras.join(","))
    };
    let groups = options("--group", groups);
    let files = options("-r", &requirement_files(root));
    format!("{NEW_VIRTUALENV}{upgrade} && .venv/bin/pip install{package}{groups}{files} pytest")
}

/// Repeats `flag` for each value, with a space before each.
fn options(flag: &str, values: &[String]) -> String {
    values.iter().map(|value| format!(" {flag} {value}")).collect::<String>()
}

fn read(root: &Path, name: &str) -> String {
    text::read(&root.join(name)).unwrap_or_default()
}

fn pyproject(root: &Path) -> Table {
    toml::from_str(&read(root, "pyproject.toml")).unwrap_or_default()
}

fn table<'a>(document: &'a Table, path: &str) -> Option<&'a Table> {
    path.split('.').try_fold(document, |table, key| table.get(key)?.as_table())
}

fn is_package(root: &Path) -> bool {
    let pyproject = pyproject(root);
    root.join("setup.py").is_file()
        || pyproject.contains_key("project")
        || pyproject.contains_key("build-system")
        || table(&pyproject, "tool.poetry").is_some()
}

fn extras(root: &Path, pyproject: &Table) -> Vec<String> {
    let tables = ["project.optional-dependencies", "tool.poetry.extras"].map(|path| table(pyproject, path));
    let mut declared = dependency_lists(tables.into_iter().flatten());
    // A `setup.py` is not run to find out, so its extras are known only by their usual names.
    let key = text::regex(r#"(?m)(?:^|["'(,\s])(\w+)["']?\s*[:=]"#);
    for file in ["setup.py", "setup.cfg"] {
        if let Some((_, extras)) = read(root, file).split_once("extras_require") {
            declared.extend(key.captures_iter(extras).map(|found| (found[1].to_owned(), String::new())));
        }
    }
    lists_for_tests(declared)
}

fn groups(pyproject: &Table) -> Vec<String> {
    let tables = ["dependency-groups", "tool.poetry.group", "tool.pdm.dev-dependencies"];
    lists_for_tests(dependency_lists(tables.into_iter().filter_map(|path| table(pyproject, path))))
}

/// Returns each list of dependencies as its name and its text.
fn dependency_lists<'a>(tables: impl Iterator<Item = &'a Table>) -> Vec<(String, String)> {
    let describe = |(name, list): (&String, &Value)| (name.clone(), list.to_string());
    tables.flatten().map(describe).collect()
}

/// Chooses the lists that are named for tests, or else for development, or else the lists that hold pytest.
fn lists_for_tests(mut lists: Vec<(String, String)>) -> Vec<String> {
    // The names go on a command line, so a name that would need quoting is dropped.
    lists.retain(|(name, _)| name.chars().all(|c| c.is_ascii_alphanumeric() || "-_.".contains(c)));
    let names_where = |is_wanted: &dyn Fn(&str, &str) -> bool| {
        let wanted = lists.iter().filter(|(name, text)| is_wanted(name, text));
        let names: BTreeSet<String> = wanted.map(|(name, _)| name.clone()).collect();
        Vec::from_iter(names)
    };
    let choices = [
        names_where(&|name, _| TEST_NAMES.contains(&name)),
        names_where(&|name, _| DEVELOPMENT_NAMES.contains(&name)),
        names_where(&|_, text| text.contains("pytest")),
    ];
    choices.into_iter().find(|names| !names.is_empty()).unwrap_or_default()
}

fn requirement_files(root: &Path) -> Vec<String> {
    let existing = |names: &[&str]| {
        let mut files = Vec::new();
        for name in names {
            files.push(format!("requirements-{name}.txt"));
            files.push(format!("requirements_{name}.txt"));
            files.push(format!("{name}-requirements.txt"));
            files.push(format!("requirements/{name}.txt"));
            files.push(format!("{name}/requirements.txt"));
        }
        files.retain(|file| root.join(file).is_file());
        files
    };
    let mut files = existing(&TEST_NAMES);
    if files.is_empty() {
        files = existing(&DEVELOPMENT_NAMES);
    }
    if root.join("requirements.txt").is_file() {
        files.insert(0, "requirements.txt".into());
    }
    files
}
