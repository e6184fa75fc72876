//! Keeps the bytes of attachments in private files beside the journal, where no push can publish them.

use std::io;
use std::path::PathBuf;

use crate::dirs;
use crate::git::{GitError, Repo};

/// Version 0.1 kept each attachment as a blob, under a ref in this folder that is named after the blob.
const OLD_REFS: &str = "refs/laneway/attachments";

/// The attachments that a repository's runs have pinned.
pub struct PinnedAttachments<'a> {
    repo: &'a Repo,
    folder: PathBuf,
}

impl<'a> PinnedAttachments<'a> {
    pub fn of(repo: &'a Repo) -> Self {
        Self { repo, folder: dirs::journal(repo.common_dir()).join("attachments") }
    }

    /// Keeps the bytes, and returns their id.
    pub fn pin(&self, bytes: &[u8]) -> io::Result<String> {
        let id = dirs::digest([bytes]);
        self.write(&id, bytes)?;
        Ok(id)
    }

    /// An id with no file is a blob's: one that version 0.1 pinned, or one that came to a worker with its job.
    pub fn read(&self, id: &str) -> Result<Vec<u8>, GitError> {
        match fs_err::read(self.folder.join(dirs::escape(id))) {
            Ok(bytes) => Ok(bytes),
            Err(error) => self.repo.read_blob(id).map_err(|_| GitError::Io(error)),
        }
    }

    /// Moves the attachments that are under refs into files, since `git push --mirror` publishes every ref.
    pub fn move_out_of_refs(&self) -> Result<(), GitError> {
        for reference in self.repo.refs_in(OLD_REFS)? {
            let Some(blob) = self.repo.resolve(&reference)? else { continue };
            self.write(&blob, &self.repo.read_blob(&blob)?)?;
            self.repo.delete_ref(&reference)?;
        }
        Ok(())
    }

    fn write(&self, id: &str, bytes: &[u8]) -> io::Result<()> {
        dirs::create_private(&self.folder)?;
        // Two commands may pin the same bytes at once.
        let _turn = dirs::lock(&self.folder.with_extension("lock"))?;
        dirs::replace(&self.folder.join(id), bytes)
    }
}
