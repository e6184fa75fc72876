//! Lists the submodules of a commit, without looking at any working tree.

use std::path::{Component, Path, PathBuf};

use git2::ObjectType;

use super::{Repo, Result, if_found, settings, tree};
use crate::model::CommitId;

pub struct Gitlink {
    /// The submodule's name in `.gitmodules`, which is also the name of its git folder.
    pub name: String,
    pub path: PathBuf,
    pub commit: CommitId,
}

impl Repo {
    /// Leaves out a submodule whose name or path could lead out of its folder, as git does.
    pub fn gitlinks(&self, commit: &str) -> Result<Vec<Gitlink>> {
        let Some(text) = self.read_file(commit, ".gitmodules")? else { return Ok(Vec::new()) };
        let stays_inside = |path: &str| {
            !path.is_empty() && Path::new(path).components().all(|part| matches!(part, Component::Normal(_)))
        };
        let mut gitlinks = Vec::new();
        // Work may have broken the file, and only a task that gets a worktree can mend it.
        for setting in settings::parse(&text).unwrap_or_default() {
            let (Some(name), Some(path)) = (setting.subsection("submodule", "path"), &setting.value) else { continue };
            if !stays_inside(name) || !stays_inside(path) {
                continue;
            }
            let recorded = self.with_fetching(|repo| {
                let entry = if_found(tree(repo, commit)?.get_path(Path::new(path)))?;
                Ok(entry.filter(|entry| entry.kind() == Some(ObjectType::Commit)).map(|entry| entry.id().to_string()))
            })?;
            if let Some(commit) = recorded {
                gitlinks.push(Gitlink { name: name.into(), path: path.into(), commit });
            }
        }
        Ok(gitlinks)
    }
}
