//! Ties tasks to what they name outside the plan: repositories, and attached files.

use std::collections::{BTreeMap, HashMap};
use std::path::Path;

use super::{Project, Result};
use crate::config::{self};
use crate::git::Repo;
use crate::model::plan::{Attachment, Task};
use crate::model::{Problem, ProblemKind, RepoSpec, Settings};

const MAX_ATTACHMENT_BYTES: u64 = 32 << 20;

impl Project {
    /// The other repositories as they now stand. A name for this very repository is left out.
    pub(super) fn sites(&self, settings: &Settings) -> Result<BTreeMap<String, RepoSpec>> {
        let (mut sites, mut names) = (BTreeMap::new(), HashMap::new());
        for (name, other) in &settings.repos {
            let within = |problem: Problem| problem.within(&format!("[repos.{name}]: "));
            let repo = Repo::at(&self.repo.root().join(&other.path)).map_err(|error| within(error.into()))?;
            if repo.root() == self.repo.root() {
                continue;
            }
            let is_home = repo.common_dir() == self.repo.common_dir();
            if let Some(twin) =
                names.insert(repo.common_dir().to_owned(), name.as_str()).or(is_home.then_some("the plan's"))
            {
                return Err(within(Problem::new(
                    ProblemKind::Settings,
                    format!("it is the same repository as {twin}"),
                )));
            }
            let start = repo.start(other.base.as_deref()).map_err(|error| within(error.into()))?;
            sites.insert(
                name.clone(),
                RepoSpec { path: other.path.clone().into(), base: start.commit, base_branch: start.branch },
            );
        }
        Ok(sites)
    }

    /// Afterwards a task has a `repo` only if that is one of `sites`.
    pub(super) fn place(
        &self,
        tasks: &mut [Task],
        settings: &Settings,
        sites: &BTreeMap<String, RepoSpec>,
    ) -> Result<()> {
        let is_home = |name: &String| settings.repos.get(name).is_some_and(|repo| repo.is(self.repo.root()));
        for task in tasks {
            if let Some(name) = task
                .repo
                .take_if(|name| !sites.contains_key(name))
                .filter(|name| !is_home(name) && task.plan_error.is_none())
            {
                let error = task.error(
                    "unknown-repository",
                    format!("task `{}` names the repository `{name}`, which the run does not have", task.id),
                );
                let hint = format!("describe it in a [repos.{name}] table of {}, before the run starts", config::FILE);
                return Err(Problem::diagnosed(ProblemKind::Plan, vec![error]).hint(hint));
            }
        }
        Ok(())
    }

    /// Keeps each file's bytes in the repository, since it may be ignored, or gone by the time that an agent needs it.
    pub(super) fn pin(&self, tasks: &mut [Task]) -> Result<()> {
        let mut blobs = HashMap::new();
        for task in tasks {
            for Attachment { path, blob } in task.attachments.iter_mut().filter(|file| file.blob.is_none()) {
                if !blobs.contains_key(path) {
                    let found = self.sources().attachment(task.origin.as_ref(), path);
                    let pinned = found.and_then(|found| self.pin_file(&found));
                    blobs.insert(
                        path.clone(),
                        pinned.map_err(|problem| problem.within(&format!("task `{}`: ", task.id)))?,
                    );
                }
                *blob = blobs.get(path).cloned();
            }
        }
        Ok(())
    }

    /// Files that the user named, relative to `folder`.
    pub(super) fn attach(&self, folder: &Path, names: &[String]) -> Result<Vec<Attachment>> {
        let attach = |name: &String| {
            let (whole, blob) = (folder.join(name), Some(self.pin_file(&folder.join(name))?));
            Ok(Attachment { path: whole.strip_prefix(self.repo.root()).unwrap_or(&whole).display().to_string(), blob })
        };
        names.iter().map(attach).collect()
    }

    fn pin_file(&self, path: &Path) -> Result<String> {
        let refuse = |cause: &dyn ToString| {
            Problem::new(ProblemKind::Plan, format!("cannot attach {}: {}", path.display(), cause.to_string()))
        };
        let found = std::fs::metadata(path).map_err(|error| refuse(&error))?;
        if !found.is_file() || found.len() > MAX_ATTACHMENT_BYTES {
            return Err(refuse(&format!("it is not a file of at most {} MiB", MAX_ATTACHMENT_BYTES >> 20)));
        }
        let blob = self.repo.write_blob(&std::fs::read(path).map_err(|error| refuse(&error))?)?;
        self.repo.ensure_ref(&format!("refs/laneway/attachments/{blob}"), &blob)?;
        Ok(blob)
    }
}
