//! Keeps the bytes of attachments in private files beside the journal, where no push can publish them.

use std::collections::HashSet;
use std::fs::TryLockError;
use std::io;
use std::path::PathBuf;

use fs_err::os::unix::fs::OpenOptionsExt;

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

    /// Keeps every attachment from being removed. A command holds this until the journal names those that it pins.
    pub fn protect(&self) -> io::Result<dirs::Lock> {
        let file = self.protection_file()?;
        file.lock_shared()?;
        Ok(dirs::Lock(file))
    }

    /// Returns the lock for [`Self::remove_all_but`], or `None` while a command protects the attachments.
    pub fn lock_for_removal(&self) -> io::Result<Option<dirs::Lock>> {
        let file = self.protection_file()?;
        match file.try_lock() {
            Ok(()) => Ok(Some(dirs::Lock(file))),
            Err(TryLockError::WouldBlock) => Ok(None),
            Err(TryLockError::Error(error)) => Err(error),
        }
    }

    pub fn is_empty(&self) -> io::Result<bool> {
        Ok(dirs::if_found(fs_err::read_dir(&self.folder))?.is_none_or(|mut entries| entries.next().is_none()))
    }

    /// `ids` must have been read from the journal after the lock was taken.
    pub fn remove_all_but(&self, ids: &HashSet<String>, _lock: &dirs::Lock) -> io::Result<()> {
        for entry in fs_err::read_dir(&self.folder)? {
            let entry = entry?;
            if !ids.contains(&*entry.file_name().to_string_lossy()) {
                dirs::remove(&entry.path())?;
            }
        }
        Ok(())
    }

    fn protection_file(&self) -> io::Result<std::fs::File> {
        let journal = dirs::journal(self.repo.common_dir());
        dirs::create_private(&journal)?;
        // NFS grants a shared lock only on a file that is open for reading.
        let path = journal.join("pinning.lock");
        Ok(fs_err::OpenOptions::new().create(true).read(true).append(true).mode(0o600).open(path)?.into())
    }

    fn write(&self, id: &str, bytes: &[u8]) -> io::Result<()> {
        dirs::create_private(&self.folder)?;
        // Two commands may pin the same bytes at once.
        let _turn = dirs::lock(&self.folder.with_extension("lock"))?;
        dirs::replace(&self.folder.join(id), bytes)
    }
}
