//! Gives a source plugin a restricted view of the checkout or of a commit.

use std::path::{Component, Path, PathBuf};

use crate::git::{Repo, TreeId};
use crate::plugin::Files;
use crate::text;

/// The user's files as they are now, without ignored ones and without `.git`.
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
    /// Returns whether a path, which must have no links in it, lies in the repository and is not ignored.
    pub(super) fn is_project_file(&self, real: &Path) -> bool {
        let Ok(relative) = real.strip_prefix(self.root()) else { return false };
        let is_root = relative.as_os_str().is_empty();
        is_root || (is_plain(relative) && self.ignores(relative).is_ok_and(|ignored| !ignored))
    }
}

/// Returns whether a path is relative, and has no `..` or `.git` in it.
fn is_plain(path: &Path) -> bool {
    path.components().all(|part| matches!(part, Component::Normal(name) if !name.eq_ignore_ascii_case(".git")))
}

impl Checkout {
    /// Returns the real path of a file, or fails if a plugin may not see that file.
    pub fn resolve(&self, path: &str) -> Result<PathBuf, String> {
        let denied =
            || format!("`{path}` is ignored or outside the repository, so it is read only when named as the source");
        let asked = self.repo.root().join(path);
        if !is_plain(path.as_ref()) && !self.is_in_source(&asked) {
            return Err(denied());
        }
        let real = super::real_path(&asked);
        if !self.buffers.contains_key(&real) {
            real.metadata().map_err(|error| error.to_string())?;
        }
        if self.is_in_source(&real) || self.repo.is_project_file(&real) { Ok(real) } else { Err(denied()) }
    }

    /// Works like [`Self::resolve`], but the file need not exist yet.
    pub fn resolve_for_writing(&self, path: &str) -> Result<PathBuf, String> {
        let is_new = self.repo.root().join(path).symlink_metadata().is_err();
        if is_new && let Some((folder, name)) = path.rsplit_once('/') {
            return Ok(self.resolve(folder)?.join(name));
        }
        self.resolve(path)
    }

    fn is_in_source(&self, path: &Path) -> bool {
        // Naming the whole repository as the source must not expose its ignored files.
        let source_holds_repo = self.repo.root().starts_with(&self.source);
        !source_holds_repo && path.strip_prefix(&self.source).is_ok_and(is_plain)
    }
}

impl Files for Checkout {
    fn entries(&self, folder: &str) -> Result<Vec<(String, bool)>, String> {
        let entries = std::fs::read_dir(self.resolve(folder)?).map_err(|error| error.to_string())?;
        let mut visible = Vec::new();
        for entry in entries.flatten() {
            let Ok(name) = entry.file_name().into_string() else { continue };
            let path = Path::new(folder).join(&name);
            if let Ok(real) = self.resolve(&path.to_string_lossy()) {
                visible.push((name, real.is_dir()));
            }
        }
        Ok(visible)
    }

    fn read(&self, path: &str) -> Result<String, String> {
        if let Some(text) = super::workflows::text(path) {
            return Ok(text.into());
        }
        let real = self.resolve(path)?;
        match self.buffers.get(&real) {
            Some(unsaved) => Ok(unsaved.clone()),
            None => text::read(&real).map_err(|error| error.to_string()),
        }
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
        std::os::unix::fs::symlink(".env", root.join("alias")).unwrap();
        let files = Checkout {
            repo: Repo::discover(&root).unwrap(),
            source: root.join("plan.toml"),
            buffers: Default::default(),
        };

        let absolute = root.join("a.md");
        for path in ["../secret", "out", "alias", ".env", ".git/config", "a.md/../.env", absolute.to_str().unwrap()] {
            assert!(files.read(path).is_err(), "{path}");
        }
        let mut names: Vec<_> = files.entries("").unwrap().into_iter().map(|(name, _)| name).collect();
        names.sort();
        assert_eq!(names, [".gitignore", "a.md", "plan.toml"]);
    }
}
