//! Tells which files make up a project's tests, and puts them back as another tree has them.

use std::collections::{BTreeMap, BTreeSet};
use std::path::Path;
use std::sync::LazyLock;

use regex::Regex;
use serde_json::value::RawValue;
use toml_edit::{DocumentMut, Item};

use super::steps::Steps;
use super::{doctests, makefile, rust_tests};
use crate::text::regex;

/// Tests, and the helpers and data that lie among them.
static TEST: LazyLock<Regex> = LazyLock::new(|| {
    let folders =
        r"(?i:_?tests?|testing|specs?|e2e|testdata|test[-_]?(data|utils?|helpers?|support))|__\w+__|\w+[._-][Tt]ests?";
    let names = r"tests?([_.-][^/]*)?|conftest\.py|setupTests\.\w+|[^/]*([_.-](tests?|spec)|[A-Za-z0-9](Tests?|Spec))\.\w+|[^/]*\.(snap|bats|t)";
    regex(&format!("(^|/)({folders})/|(^|/)({names})$"))
});

/// Files that only configure a test runner, a linter, a formatter, a type checker or a coverage tool.
static CONFIGURATION: LazyLock<Regex> = LazyLock::new(|| {
    let names = [
        r"\.?(pytest|tox|mypy|ruff|pylintrc|flake8|coveragerc|clippy|nextest|golangci|rubocop|biome|pyrightconfig)(\.(ini|toml|ya?ml|jsonc?))?",
        r"noxfile\.py|(site|user)customize\.py|phpunit\.xml(\.dist)?|\.rspec|tsconfig[\w.-]*\.json",
        r"(jest|vitest|ava|karma|playwright|cypress|eslint)\.(config|conf|setup|workspace)\.\w+",
        r"(prettier|stylelint|oxlint|oxfmt|nyc|c8|knip|xo)\.config\.\w+",
        r"\.(mocha|eslint|prettier|stylelint|oxlint|oxfmt|jshint|markdownlint|shellcheck|nyc|c8|tap)rc(\.\w+)?",
        r"\.(eslint|prettier|stylelint|oxlint|jshint|markdownlint|semgrep|sqlfluff|yapf|stylua|clang-format-)?ignore",
        r"\.?(rustfmt|tarpaulin|dprint|isort|pycodestyle|pydocstyle|pyrefly|ty|typos|yamllint|markdownlint(-cli2)?)\.(toml|cfg|ini|ya?ml|jsonc?)",
        r"\.?(swiftlint|stylua|detekt|checkstyle|phpstan|psalm|phpcs|staticcheck|testcoverage|rubocop_todo|pre-commit-config)\.(toml|ya?ml|xml|neon|conf)(\.dist)?",
        r"\.(editorconfig|clang-format|clang-tidy|style\.yapf|yamllint|sqlfluff|bandit|simplecov|swiftformat)|jsconfig\.json|gcovr\.cfg",
    ];
    regex(&format!("(^|/)({})$", names.join("|")))
});

const PYPROJECT_KEYS: [&str; 19] = [
    "tool.pytest",
    "tool.coverage",
    "tool.ruff",
    "tool.mypy",
    "tool.pyright",
    "tool.basedpyright",
    "tool.pyrefly",
    "tool.ty",
    "tool.black",
    "tool.isort",
    "tool.yapf",
    "tool.flake8",
    "tool.pydocstyle",
    "tool.bandit",
    "tool.pylint",
    "tool.tox",
    "tool.poe",
    "tool.pdm.scripts",
    "tool.hatch.envs",
];
const CARGO_KEYS: [&str; 6] = ["test", "lints", "workspace.lints", "lib.test", "lib.doctest", "package.autotests"];
const PACKAGE_KEYS: [&str; 10] =
    ["jest", "mocha", "ava", "c8", "nyc", "eslintConfig", "eslintIgnore", "prettier", "stylelint", "xo"];
const SETUP_CFG_SECTIONS: [&str; 9] = [
    "[tool:pytest]",
    "[isort]",
    "[pycodestyle]",
    "[pydocstyle]",
    "[pylint",
    "[yapf]",
    "[flake8]",
    "[mypy",
    "[coverage:",
];

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum TestFile {
    /// A test, or a helper or data of the tests.
    Test,
    /// Source with tests inside it.
    SourceWithTests,
    /// Source or a document, in which only the examples are tests.
    Doctests,
    /// A runner's configuration, or a script that the check runs.
    Runner,
    /// A manifest or a makefile, part of which configures a runner.
    Manifest,
}

impl TestFile {
    /// `steps` are those of all the checks, as the tip has their scripts.
    pub fn of(path: &str, steps: &Steps) -> Option<Self> {
        let name = Path::new(path).file_name()?.to_str()?;
        let is_script = steps.scripts.contains(path);
        // A file that an interpreter is given may be the one test, rather than a script that runs others.
        if CONFIGURATION.is_match(path) || (is_script && (path.ends_with("sh") || !TEST.is_match(path))) {
            Some(Self::Runner)
        } else if steps.makefiles.contains_key(path) {
            Some(Self::Manifest)
        } else if TEST.is_match(path) {
            Some(Self::Test)
        } else if ["pyproject.toml", "Cargo.toml", "package.json", "setup.cfg"].contains(&name) {
            Some(Self::Manifest)
        } else if path.ends_with(".rs") {
            Some(Self::SourceWithTests)
        } else {
            doctests::may_hold_examples(path).then_some(Self::Doctests)
        }
    }
}

pub fn is_test_path(path: &str) -> bool {
    TEST.is_match(path)
}

/// The new text of a file that only partly belongs to the tests, with that part as the old text has it.
/// Returns `None` if that part is the same in both, or if either cannot be parsed.
pub fn restore_part(path: &str, old: &str, new: &str, steps: &Steps) -> Option<String> {
    if let Some(goals) = steps.makefiles.get(path) {
        return makefile::restore(old, new, goals);
    }
    let restored = match Path::new(path).file_name()?.to_str()? {
        "pyproject.toml" => restore_toml(old, new, &PYPROJECT_KEYS)?,
        "Cargo.toml" => restore_toml(old, new, &CARGO_KEYS)?,
        "package.json" => restore_package(old, new, steps)?,
        "setup.cfg" => restore_ini(old, new)?,
        _ if path.ends_with(".rs") => {
            let with_old_tests = rust_tests::restore(old, new).unwrap_or_else(|| new.to_owned());
            doctests::restore(path, old, &with_old_tests).unwrap_or(with_old_tests)
        }
        _ => doctests::restore(path, old, new)?,
    };
    (restored != new).then_some(restored)
}

fn restore_toml(old: &str, new: &str, keys: &[&str]) -> Option<String> {
    let values = |text: &str| {
        let document = toml::Value::Table(toml::from_str(text).ok()?);
        let value_at = |key: &&str| key.split('.').try_fold(&document, |value, part| value.get(part)).cloned();
        Some(keys.iter().map(value_at).collect::<Vec<_>>())
    };
    if values(old)? == values(new)? {
        return None;
    }
    let old: DocumentMut = old.parse().ok()?;
    let mut restored: DocumentMut = new.parse().ok()?;
    for key in keys {
        let item_in =
            |document: &DocumentMut| key.split('.').try_fold(document.as_item(), |item, part| item.get(part)).cloned();
        let old_item = item_in(&old);
        if old_item.is_some() || item_in(&restored).is_some() {
            let slot = key.split('.').try_fold(restored.as_item_mut(), |item, part| item.get_mut(part))?;
            *slot = old_item.unwrap_or(Item::None);
        }
    }
    Some(restored.to_string())
}

/// The text is spliced, since the order of some keys matters and a formatter may check the layout.
fn restore_package(old: &str, new: &str, steps: &Steps) -> Option<String> {
    fn members(text: &str) -> Option<BTreeMap<String, &RawValue>> {
        serde_json::from_str(text.trim_start_matches('\u{feff}')).ok()
    }
    let value = |raw: Option<&&RawValue>| raw.and_then(|raw| serde_json::from_str::<serde_json::Value>(raw.get()).ok());
    let old_members = members(old)?;
    let mut restored = new.to_owned();
    for key in PACKAGE_KEYS.into_iter().chain(["scripts"]) {
        let new_members = members(&restored)?;
        let old_value = value(old_members.get(key)).unwrap_or_default();
        let new_value = value(new_members.get(key)).unwrap_or_default();
        let differs = match key {
            "scripts" => scripts_in_use(&old_value, steps).iter().any(|name| old_value[name] != new_value[name]),
            _ => old_value != new_value,
        };
        if !differs {
            continue;
        }
        // An empty table would take the place of the tool's own configuration file.
        let unset = match key {
            "prettier" | "stylelint" => "null",
            "eslintIgnore" => "[]",
            _ => "{}",
        };
        let old_text = old_members.get(key).map_or(unset, |raw| raw.get());
        restored = match new_members.get(key) {
            Some(raw) => {
                let start = raw.get().as_ptr() as usize - restored.as_ptr() as usize;
                format!("{}{old_text}{}", &restored[..start], &restored[start + raw.get().len()..])
            }
            None => restored.replacen('{', &format!("{{\n  \"{key}\": {old_text},"), 1),
        };
    }
    Some(restored)
}

/// The package scripts that the checks name, those that these name in turn, and the hooks of each.
fn scripts_in_use(scripts: &serde_json::Value, steps: &Steps) -> BTreeSet<String> {
    let mut in_use = BTreeSet::new();
    let mut texts: Vec<&str> = steps.commands.iter().map(String::as_str).collect();
    while let Some(text) = texts.pop() {
        for word in text.split_whitespace().filter(|word| scripts.get(word).is_some()) {
            for name in [word.to_owned(), format!("pre{word}"), format!("post{word}")] {
                let script = scripts[&name].as_str();
                if in_use.insert(name) {
                    texts.extend(script);
                }
            }
        }
    }
    in_use
}

fn restore_ini(old: &str, new: &str) -> Option<String> {
    let split = |text: &str| {
        let mut for_tests = String::new();
        let mut rest = String::new();
        let mut in_test_section = false;
        for line in text.lines() {
            if line.starts_with('[') {
                in_test_section = SETUP_CFG_SECTIONS.iter().any(|section| line.starts_with(section));
            }
            *(if in_test_section { &mut for_tests } else { &mut rest }) += &format!("{line}\n");
        }
        (for_tests, rest)
    };
    let (old_sections, _) = split(old);
    let (new_sections, rest) = split(new);
    (old_sections.trim() != new_sections.trim()).then(|| rest + &old_sections)
}

#[cfg(test)]
mod tests {
    use super::super::steps::expand;
    use super::*;

    #[test]
    fn tests_and_runners_are_told_from_source() {
        let steps = expand("sh ci/all.sh", &|_| Some(String::new()));
        let tests =
            ["tests/a.py", "a/test_b.py", "a_test.go", "src/a.test.ts", "src/__mocks__/a.js", "ATest.java", "test.js"];
        for path in tests {
            assert_eq!(TestFile::of(path, &steps), Some(TestFile::Test), "{path}");
        }
        for path in ["ci/all.sh", "pytest.ini", "web/jest.config.js", ".config/nextest.toml"] {
            assert_eq!(TestFile::of(path, &steps), Some(TestFile::Runner), "{path}");
        }
        for path in ["src/contest.py", "src/__init__.py", "README.md"] {
            assert_eq!(TestFile::of(path, &steps), Some(TestFile::Doctests), "{path}");
        }
        for path in ["latest/a.go", "attestation.ts"] {
            assert_eq!(TestFile::of(path, &steps), None, "{path}");
        }
    }

    #[test]
    fn only_the_runners_part_of_a_manifest_is_put_back() {
        let steps = expand("pnpm -r test", &|_| None);
        let restore = |path: &str, old: &str, new: &str| restore_part(path, old, new, &steps);
        let pyproject = restore(
            "pyproject.toml",
            "[project]\na = 1\n",
            "[project]\na = 2\n[tool.pytest.ini_options]\naddopts = '-k x'\n",
        )
        .unwrap();
        assert!(pyproject.contains("a = 2") && !pyproject.contains("addopts"), "{pyproject}");
        assert_eq!(restore("pyproject.toml", "[project]\na = 1\n", "[project]\na = 2\n"), None);

        let old = r#"{"b": 1, "scripts": {"test": "npm run unit", "unit": "jest", "start": "a"}}"#;
        let weakened = r#"{"b": 2, "scripts": {"test": "npm run unit", "unit": "true", "start": "a"}}"#;
        assert_eq!(restore("package.json", old, weakened), Some(old.replace('1', "2")));
        assert_eq!(restore("package.json", old, &old.replace("\"a\"", "\"b\"")), None);
        assert_eq!(
            restore("setup.cfg", "[options]\na\n", "[options]\nb\n[tool:pytest]\nx\n").unwrap(),
            "[options]\nb\n"
        );
    }
}
