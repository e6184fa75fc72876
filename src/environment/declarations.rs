//! Reads which Python projects a tree holds, and which distributions they ask for. Nothing is run to find out.

use std::collections::BTreeSet;
use std::sync::LazyLock;

use regex::Regex;
use toml::Value;

use crate::git::{Git, GitError, Repo, paths};
use crate::text::regex;

const MANIFESTS: [&str; 8] = [
    ":(glob)**/pyproject.toml",
    ":(glob)**/setup.py",
    ":(glob)**/setup.cfg",
    ":(glob)**/Pipfile",
    ":(glob)**/*requirements*.txt",
    ":(glob)**/*requirements*.in",
    ":(glob)**/requirements/*.txt",
    ":(glob)**/requirements/*.in",
];

/// Where a `pyproject.toml` or a `Pipfile` lists dependencies.
const DEPENDENCY_KEYS: [&str; 11] = [
    "project.dependencies",
    "project.optional-dependencies",
    "dependency-groups",
    "tool.hatch.envs",
    "tool.pdm.dev-dependencies",
    "tool.poetry.dependencies",
    "tool.poetry.dev-dependencies",
    "tool.poetry.group",
    "tool.uv.dev-dependencies",
    "packages",
    "dev-packages",
];
const NAME_KEYS: [&str; 2] = ["project.name", "tool.poetry.name"];

/// A name and its extras, followed by nothing, a version, a marker, an address or a comment.
static REQUIREMENT: LazyLock<Regex> =
    LazyLock::new(|| regex(r"(?:^\s*|#egg=)([A-Za-z0-9][\w.-]*)\s*(?:\[([^\]]*)\])?\s*(?:$|[<>=!~;@(#\\])"));

/// A request for a distribution, as in `requests[socks]>=2`. The names are normalised.
#[derive(Clone, Debug)]
pub struct Requirement {
    pub name: String,
    pub extras: Vec<String>,
}

impl Requirement {
    pub fn parse(text: &str) -> Option<Self> {
        let found = REQUIREMENT.captures(text)?;
        let extras = match found.get(2) {
            Some(list) => list.as_str().split(',').map(normalise).collect(),
            None => Vec::new(),
        };
        Some(Self { name: normalise(&found[1]), extras })
    }
}

/// Python takes `Foo.Bar`, `foo_bar` and `foo-bar` for one name.
pub fn normalise(name: &str) -> String {
    name.trim().to_lowercase().replace(['_', '.'], "-")
}

#[derive(Default)]
pub struct Declarations {
    pub projects: BTreeSet<String>,
    /// The projects' requirements, including those of every extra and group.
    pub requirements: Vec<Requirement>,
}

impl Declarations {
    /// Reads the manifests in an index. `git` makes a command for the checkout or worktree that has that index.
    pub fn read(repo: &Repo, git: &dyn Fn(&[&str]) -> Git) -> Result<Self, GitError> {
        let mut declarations = Self::default();
        let listing = git(&["ls-files", "-z", "--stage", "--"]).args(MANIFESTS).run()?;
        for entry in paths(&listing) {
            let entry = entry.to_string_lossy();
            let Some((mode_blob_and_stage, path)) = entry.split_once('\t') else { continue };
            let Some(blob) = mode_blob_and_stage.split(' ').nth(1) else { continue };
            // A partial clone lacks the files outside its sparse checkout.
            let Ok(bytes) = repo.read_blob(blob) else { continue };
            let text = String::from_utf8_lossy(&bytes);
            declarations.add_manifest(path, text.trim_start_matches('\u{feff}'));
        }
        Ok(declarations)
    }

    fn add_manifest(&mut self, path: &str, text: &str) {
        if path.ends_with(".txt") || path.ends_with(".in") {
            self.requirements.extend(text.lines().filter_map(Requirement::parse));
        } else if path.ends_with("setup.cfg") {
            self.add_setup_cfg(text);
        } else if !path.ends_with(".py")
            && let Ok(table) = toml::from_str::<toml::Table>(text)
        {
            self.add_toml(&Value::Table(table));
        } else {
            // In a `setup.py`, or a manifest that does not parse, any string may be a requirement.
            self.requirements.extend(text.split(['"', '\'', '\n']).filter_map(Requirement::parse));
        }
    }

    fn add_setup_cfg(&mut self, text: &str) {
        let mut in_options = false;
        for line in text.lines() {
            if line.starts_with('[') {
                in_options = line.starts_with("[options");
            } else if in_options && line.starts_with([' ', '\t']) {
                self.requirements.extend(Requirement::parse(line));
            } else if in_options && let Some((_, value)) = line.split_once('=') {
                self.requirements.extend(value.split(';').filter_map(Requirement::parse));
            }
        }
    }

    fn add_toml(&mut self, document: &Value) {
        for key in NAME_KEYS {
            self.projects.extend(value_at(document, key).and_then(Value::as_str).map(normalise));
        }
        for key in DEPENDENCY_KEYS {
            if let Some(list) = value_at(document, key) {
                self.add_toml_list(list);
            }
        }
    }

    /// Poetry and Pipenv name a dependency in a key, and the other tools in a string.
    fn add_toml_list(&mut self, list: &Value) {
        if let Some(text) = list.as_str() {
            self.requirements.extend(Requirement::parse(text));
        } else if let Some(items) = list.as_array() {
            for item in items {
                self.add_toml_list(item);
            }
        } else if let Some(table) = list.as_table() {
            for (key, value) in table {
                self.requirements.extend(Requirement::parse(key));
                self.add_toml_list(value);
            }
        }
    }
}

fn value_at<'a>(document: &'a Value, key: &str) -> Option<&'a Value> {
    key.split('.').try_fold(document, |value, part| value.get(part))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_kind_of_manifest_declares_its_dependencies_and_not_its_tools() {
        for (path, text) in [
            ("pyproject.toml", "[project]\ndependencies = ['Tax_Rates>=1']\n[tool.pytest]\n"),
            ("pyproject.toml", "[tool.poetry.dependencies]\ntax-rates = '^1'\n"),
            ("setup.cfg", "[options]\ninstall_requires =\n  tax.rates\n[aliases]\ntest = pytest\n"),
            ("setup.py", "import pytest\nsetup(install_requires=['tax-rates[eu] ; os_name == \"posix\"'])\n"),
            ("requirements.txt", "# pytest\ntax-rates==1 \\\n  --hash=sha256:0\n"),
        ] {
            let mut declarations = Declarations::default();
            declarations.add_manifest(path, text);
            let declares = |name: &str| declarations.requirements.iter().any(|found| found.name == name);
            assert!(declares("tax-rates") && !declares("pytest"), "{text}");
        }
    }
}
