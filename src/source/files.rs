//! What a source plugin may see.

use std::path::{Component, Path, PathBuf};

use crate::git::{Repo, TreeId};
use crate::plugin::Files;
use crate::text;

/// The user's files as they stand.
pub struct Checkout {
    pub repo: Repo,
    /// The source itself, which may be ignored or lie outside the repository.
    pub source: PathBuf,
    pub buffers: super::Buffers,
}

/// The files of a commit.
pub struct Tree {
    pub repo: Repo,
    pub tree: TreeId,
}

impl Repo {
    /// Whether a path with no links in it is one of the project's own files.
    pub(super) fn shows(&self, real: &Path) -> bool {
        real.strip_prefix(self.root()).is_ok_and(|inner| {
            inner.as_os_str().is_empty() || (is_plain(inner) && self.ignores(inner).is_ok_and(|ignored| !ignored))
        })
    }
}

/// Only names, and none of them `.git`.
fn is_plain(path: &Path) -> bool {
    path.components().all(|part| matches!(part, Component::Normal(name) if !name.eq_ignore_ascii_case(".git")))
}

impl Checkout {
    pub fn resolve(&self, path: &str) -> Result<PathBuf, String> {
        // Naming the whole repository lays none of its ignored files open.
        let in_source = |path: &Path| {
            !self.repo.root().starts_with(&self.source) && path.strip_prefix(&self.source).is_ok_and(is_plain)
        };
        let denied =
            || format!("`{path}` is ignored or outside the repository, so it is read only when named as the source");
        let asked = self.repo.root().join(path);
        if !is_plain(path.as_ref()) && !in_source(&asked) {
            return Err(denied());
        }
        let real = super::real_path(&asked);
        if !self.buffers.contains_key(&real) {
            real.metadata().map_err(|error| error.to_string())?;
        }
        if in_source(&real) || self.repo.shows(&real) { Ok(real) } else { Err(denied()) }
    }
}

impl Checkout {
    /// The file need not exist yet.
    pub fn resolve_for_writing(&self, path: &str) -> Result<PathBuf, String> {
        match path.rsplit_once('/').filter(|_| self.repo.root().join(path).symlink_metadata().is_err()) {
            Some((folder, name)) => Ok(self.resolve(folder)?.join(name)),
            None => self.resolve(path),
        }
    }
}

impl Files for Checkout {
    fn entries(&self, folder: &str) -> Result<Vec<(String, bool)>, String> {
        let entries = std::fs::read_dir(self.resolve(folder)?).map_err(|error| error.to_string())?;
        let visible = |name: String| {
            let real = self.resolve(Path::new(folder).join(&name).to_str()?).ok()?;
            Some((name, real.is_dir()))
        };
        Ok(entries.flatten().filter_map(|entry| visible(entry.file_name().into_string().ok()?)).collect())
    }

    fn read(&self, path: &str) -> Result<String, String> {
        if let Some(text) = super::workflows::text(path) {
            return Ok(text.into());
        }
        let real = self.resolve(path)?;
        self.buffers.get(&real).cloned().map_or_else(|| text::read(&real).map_err(|error| error.to_string()), Ok)
    }
}

impl Files for Tree {
    fn entries(&self, folder: &str) -> Result<Vec<(String, bool)>, String> {
        self.repo.read_folder(&self.tree, folder).map_err(|error| error.to_string())
    }

    fn read(&self, path: &str) -> Result<String, String> {
        let bytes = self.repo.read_file(&self.tree, path).map_err(|error| error.to_string())?;
        text::decode(bytes.ok_or("there is no such file")?).map_err(|error| error.to_string())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_source_sees_only_the_projects_own_files() {
        let scratch = tempfile::tempdir().unwrap();
        let root = scratch.path().canonicalize().unwrap().join("project");
        git2::Repository::init(&root).unwrap();
        for (path, text) in
            [("../secret", "x"), (".gitignore", ".env\nplan.toml"), (".env", "x"), ("plan.toml", "x"), ("a.md", "x")]
        {
            std::fs::write(root.join(path), text).unwrap();
        }
        std::os::unix::fs::symlink("../secret", root.join("out")).unwrap();
        std::os::unix::fs::symlink(".env", root.join("sly")).unwrap();
        let files = Checkout {
            repo: Repo::discover(&root).unwrap(),
            source: root.join("plan.toml"),
            buffers: Default::default(),
        };

        let absolute = root.join("a.md");
        for path in ["../secret", "out", "sly", ".env", ".git/config", "a.md/../.env", absolute.to_str().unwrap()] {
            assert!(files.read(path).is_err(), "{path}");
        }
        let mut names: Vec<_> = files.entries("").unwrap().into_iter().map(|(name, _)| name).collect();
        names.sort();
        assert_eq!(names, [".gitignore", "a.md", "plan.toml"]);
    }
}
