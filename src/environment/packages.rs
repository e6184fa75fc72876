//! Decides which of the user's Python packages a worktree must not see, since a clean clone would not have them.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};
use std::sync::LazyLock;

use regex::Regex;

use super::declarations::{Declarations, Requirement, normalise};
use super::installs;
use crate::text::regex;

/// A new virtualenv may have these, whatever the project declares.
const INSTALLERS: [&str; 2] = ["pip", "setuptools"];

/// The part of a marker that ties a dependency to an extra.
static EXTRA: LazyLock<Regex> = LazyLock::new(|| regex(r#"extra\s*==\s*["']([^"']+)"#));

/// Every distribution in the user's environment.
#[derive(Debug)]
pub struct Packages {
    installed: Vec<Package>,
    /// The names of those that the checkout's projects need, directly or not.
    needed_by_checkout: BTreeSet<String>,
}

#[derive(Debug)]
struct Package {
    name: String,
    /// The package's `.dist-info` folder.
    metadata: PathBuf,
    origin: Origin,
    dependencies: Vec<Dependency>,
}

#[derive(Clone, Copy, Debug, PartialEq)]
enum Origin {
    /// One of the checkout's projects, imported from the checkout.
    EditableProject,
    /// A copy or another release of one of the checkout's projects.
    CopiedProject,
    ThirdParty,
}

#[derive(Debug)]
struct Dependency {
    requirement: Requirement,
    /// The extras that bring it in. With none, it is always needed.
    only_for_extras: Vec<String>,
}

impl Packages {
    /// `declared` is what the checkout at `root` declares.
    pub fn read(site_folders: &[PathBuf], root: &Path, declared: &Declarations) -> Self {
        let mut installed = Vec::new();
        for site in site_folders {
            for (name, metadata) in installs::metadata_folders(site) {
                let name = normalise(&name);
                let origin = match installs::local_source(&metadata) {
                    Some(source) if source.folder.starts_with(root) && source.is_editable => Origin::EditableProject,
                    Some(source) if source.folder.starts_with(root) => Origin::CopiedProject,
                    _ if declared.projects.contains(&name) => Origin::CopiedProject,
                    _ => Origin::ThirdParty,
                };
                let dependencies = dependencies_in(&metadata);
                installed.push(Package { name, metadata, origin, dependencies });
            }
        }
        let needed_by_checkout = needed_by(&installed, &declared.requirements);
        Self { installed, needed_by_checkout }
    }

    pub fn has_declared_dependencies(&self) -> bool {
        !self.needed_by_checkout.is_empty()
    }

    /// The installed copies of the checkout's projects, which Python would prefer to an editable install of a worktree.
    pub fn copied_projects(&self) -> BTreeSet<String> {
        let copies = self.installed.iter().filter(|package| package.origin == Origin::CopiedProject);
        copies.map(|package| package.name.clone()).collect()
    }

    /// The packages that only the checkout's dependencies brought in, and that a tree with `declared` does not need.
    pub fn dropped_by(&self, declared: &Declarations) -> BTreeSet<String> {
        let mut wanted = declared.requirements.clone();
        // The user installed the others by hand, as with a test runner, and those keep their own dependencies.
        for package in &self.installed {
            if !self.needed_by_checkout.contains(&package.name) {
                wanted.push(Requirement { name: package.name.clone(), extras: Vec::new() });
            }
        }
        let needed = needed_by(&self.installed, &wanted);
        self.needed_by_checkout.difference(&needed).cloned().collect()
    }

    /// The absolute paths of all that the named packages installed.
    pub fn files_of(&self, names: &BTreeSet<String>) -> BTreeSet<PathBuf> {
        let mut files = BTreeSet::new();
        for package in &self.installed {
            if !names.contains(&package.name) || INSTALLERS.contains(&package.name.as_str()) {
                continue;
            }
            let Some(site) = package.metadata.parent() else { continue };
            let record = crate::text::read(&package.metadata.join("RECORD")).unwrap_or_default();
            for line in record.lines() {
                // Each line has a path, which may hold commas, then a hash and a size.
                if let Some(path) = line.rsplitn(3, ',').nth(2) {
                    files.insert(site.join(path.trim_matches('"')));
                }
            }
            files.insert(package.metadata.clone());
        }
        files
    }
}

/// The third-party packages that these requirements lead to. What the checkout's projects needed when they were
/// installed is not followed, since their manifests say what they need now.
fn needed_by(installed: &[Package], requirements: &[Requirement]) -> BTreeSet<String> {
    let mut needed = BTreeSet::new();
    let mut followed: BTreeSet<(&String, &Vec<String>)> = BTreeSet::new();
    let mut pending: Vec<&Requirement> = requirements.iter().collect();
    while let Some(requirement) = pending.pop() {
        if !followed.insert((&requirement.name, &requirement.extras)) {
            continue;
        }
        for package in installed {
            if package.name != requirement.name || package.origin != Origin::ThirdParty {
                continue;
            }
            needed.insert(package.name.clone());
            for dependency in &package.dependencies {
                let extras = &dependency.only_for_extras;
                if extras.is_empty() || extras.iter().any(|extra| requirement.extras.contains(extra)) {
                    pending.push(&dependency.requirement);
                }
            }
        }
    }
    needed
}

fn dependencies_in(metadata: &Path) -> Vec<Dependency> {
    let text = crate::text::read(&metadata.join("METADATA")).unwrap_or_default();
    let mut dependencies = Vec::new();
    // The headers end at the first empty line.
    for header in text.lines().take_while(|line| !line.is_empty()) {
        if let Some(requirement) = header.strip_prefix("Requires-Dist:").and_then(Requirement::parse) {
            let only_for_extras = EXTRA.captures_iter(header).map(|found| normalise(&found[1])).collect();
            dependencies.push(Dependency { requirement, only_for_extras });
        }
    }
    dependencies
}

#[cfg(test)]
mod tests {
    use super::*;

    fn declaring(requirements: &[&str]) -> Declarations {
        Declarations {
            projects: BTreeSet::from(["shop".to_owned()]),
            requirements: requirements.iter().map(|text| Requirement::parse(text).unwrap()).collect(),
        }
    }

    #[test]
    fn a_dropped_dependency_takes_along_only_what_nothing_else_needs() {
        let site = tempfile::tempdir().unwrap();
        for (name, metadata) in [
            ("shop", "Requires-Dist: tax\n"),
            ("tax", "Requires-Dist: rates\nRequires-Dist: shared>=1\nRequires-Dist: vat; extra == 'eu'\n"),
            ("runner", "Requires-Dist: shared\nRequires-Dist: tax; extra == 'dev'\n"),
            ("rates", ""),
            ("shared", ""),
            ("vat", ""),
        ] {
            let folder = site.path().join(format!("{name}-1.dist-info"));
            std::fs::create_dir(&folder).unwrap();
            std::fs::write(folder.join("METADATA"), metadata).unwrap();
        }
        let packages = Packages::read(&[site.path().to_path_buf()], Path::new("/checkout"), &declaring(&["tax[eu]"]));
        let dropped = |requirements: &[&str]| Vec::from_iter(packages.dropped_by(&declaring(requirements))).join(" ");
        assert_eq!(dropped(&["tax[eu]"]), "");
        assert_eq!(dropped(&["tax"]), "vat");
        assert_eq!(dropped(&[]), "rates tax vat");
        assert_eq!(Vec::from_iter(packages.copied_projects()), ["shop"]);
    }
}
