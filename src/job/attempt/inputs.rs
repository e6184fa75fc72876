//! Gathers what an agent may read outside its worktree: attachments, and other repositories as they stand in the run.

use std::fs::Permissions;
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};

use super::Attempt;
use crate::job::{PinnedAttachments, Result};
use crate::process::{Cancel, Process};
use crate::worktree::{Lease, Use};

const IMAGES: [&str; 5] = ["png", "jpg", "jpeg", "gif", "webp"];
/// The name that agents see for the plan's own repository, which has none in the settings.
const HOME: &str = "plan";

#[derive(Default)]
pub struct Inputs {
    /// The folder that holds `files`. It is made only if there are attachments.
    attachments_folder: Option<tempfile::TempDir>,
    pub files: Vec<PathBuf>,
    repos: Vec<(String, Lease)>,
}

impl Attempt<'_> {
    pub(super) fn gather_inputs(&self, cancel: &Cancel) -> Result<Inputs> {
        let mut inputs = Inputs::default();
        for attachment in &self.request.task.attachments {
            if let Some(blob) = &attachment.blob {
                let contents = PinnedAttachments::of(self.context.home).read(blob)?;
                inputs.add_attachment(Path::new(&attachment.path), &contents)?;
            }
        }
        for (repo, tip) in &self.request.references {
            let mut lease = self.context.run_context.at(repo)?.lease(Use::Reading, None)?;
            lease.check_out(tip, cancel)?;
            inputs.repos.push((repo.as_deref().unwrap_or(HOME).into(), lease));
        }
        Ok(inputs)
    }
}

impl Inputs {
    fn add_attachment(&mut self, path: &Path, contents: &[u8]) -> Result<()> {
        let folder = match self.attachments_folder.take() {
            Some(folder) => folder,
            None => tempfile::Builder::new().prefix("laneway-").permissions(Permissions::from_mode(0o700)).tempdir()?,
        };
        let name = path.file_name().unwrap_or_default().to_string_lossy();
        let mut copy = folder.path().join(&*name);
        // Attachments from different folders may have the same name.
        if copy.exists() {
            copy.set_file_name(format!("{}-{name}", self.files.len() + 1));
        }
        fs_err::write(&copy, contents)?;
        self.files.push(copy);
        self.attachments_folder = Some(folder);
        Ok(())
    }

    pub fn repos(&self) -> impl Iterator<Item = (&str, &Path)> {
        self.repos.iter().map(|(name, lease)| (name.as_str(), lease.path()))
    }

    pub fn folders(&self) -> Vec<String> {
        let mut folders = Vec::new();
        if let Some(folder) = &self.attachments_folder {
            folders.push(folder.path().display().to_string());
        }
        for (_, path) in self.repos() {
            folders.push(path.display().to_string());
        }
        folders
    }

    pub fn images(&self) -> Vec<String> {
        let is_image = |path: &&PathBuf| {
            path.extension().is_some_and(|kind| IMAGES.iter().any(|image| kind.eq_ignore_ascii_case(image)))
        };
        self.files.iter().filter(is_image).map(|path| path.display().to_string()).collect()
    }

    /// Names the inputs in environment variables, since a task's command reads no prompt.
    pub fn add_variables(&self, mut process: Process) -> Process {
        if let Some(folder) = &self.attachments_folder {
            process = process.env("LANEWAY_ATTACHMENTS", folder.path());
        }
        for (name, path) in self.repos() {
            let variable = format!("LANEWAY_REPO_{}", name.to_uppercase().replace('-', "_"));
            process = process.env(variable, path);
        }
        process
    }
}
