//! What an agent may read outside its worktree: attachments, and other repositories as they stand in the run.

use std::path::{Path, PathBuf};

use super::Attempt;
use crate::job::Result;
use crate::process::{Cancel, Process};
use crate::worktree::{Lease, Use};

const IMAGES: [&str; 5] = ["png", "jpg", "jpeg", "gif", "webp"];
/// What the plan's own repository is called, where a name is needed.
const HOME: &str = "plan";

#[derive(Default)]
pub struct Inputs {
    shelf: Option<tempfile::TempDir>,
    pub files: Vec<PathBuf>,
    repos: Vec<(String, Lease)>,
}

impl Attempt<'_> {
    pub(super) fn lay_out(&self, cancel: &Cancel) -> Result<Inputs> {
        let mut exhibits = Inputs::default();
        let pinned =
            self.request.task.attachments.iter().filter_map(|file| Some((Path::new(&file.path), file.blob.as_ref()?)));
        for ((path, blob), number) in pinned.zip(1..) {
            let shelf =
                exhibits.shelf.take().map_or_else(|| tempfile::Builder::new().prefix("laneway-").tempdir(), Ok)?;
            let name = path.file_name().unwrap_or_default().to_string_lossy();
            let mut copy = shelf.path().join(&*name);
            if copy.exists() {
                copy.set_file_name(format!("{number}-{name}"));
            }
            fs_err::write(&copy, self.jobs.home.read_blob(blob)?)?;
            exhibits.files.push(copy);
            exhibits.shelf = Some(shelf);
        }
        for (repo, tip) in &self.request.references {
            let mut lease = self.jobs.run_context.at(repo)?.lease(Use::Reading, None)?;
            lease.check_out(tip, cancel)?;
            exhibits.repos.push((repo.as_deref().unwrap_or(HOME).into(), lease));
        }
        Ok(exhibits)
    }
}

impl Inputs {
    pub fn repos(&self) -> impl Iterator<Item = (&str, &Path)> {
        self.repos.iter().map(|(name, lease)| (name.as_str(), lease.path()))
    }

    pub fn folders(&self) -> Vec<String> {
        let folders = self.shelf.iter().map(|shelf| shelf.path()).chain(self.repos().map(|(_, path)| path));
        folders.map(|folder| folder.display().to_string()).collect()
    }

    pub fn images(&self) -> Vec<String> {
        let is_image = |path: &&PathBuf| {
            path.extension().is_some_and(|kind| IMAGES.iter().any(|image| kind.eq_ignore_ascii_case(image)))
        };
        self.files.iter().filter(is_image).map(|path| path.display().to_string()).collect()
    }

    /// For a command, which reads no prompt.
    pub fn announce(&self, process: Process) -> Process {
        let shelf = self.shelf.iter().map(|shelf| ("LANEWAY_ATTACHMENTS".to_owned(), shelf.path()));
        let repos =
            self.repos().map(|(name, path)| (format!("LANEWAY_REPO_{}", name.to_uppercase().replace('-', "_")), path));
        shelf.chain(repos).fold(process, |process, (name, path)| process.env(name, path))
    }
}
