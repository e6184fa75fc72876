//! Makes private git folders. One borrows a repository's objects and has copies of its refs, index and config, so that
//! nothing that a command does with git reaches the repository.
//!
//! Commands write such a folder freely. The `git` program therefore never sees one outside the sandbox, since it would
//! run what the config names. libgit2 runs no programs.

mod config;
mod customisation;
mod import;
mod reflog;

use std::collections::BTreeMap;
use std::ffi::OsStr;
use std::io;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};

pub use customisation::Customisation;
use git2::{Oid, Repository};
pub use import::Head;

use super::{Repo, Result, settings, untrusted};
use crate::dirs;

/// The stash and Laneway's own refs are not among these.
const COPIED_REFS: [&str; 5] = ["refs/heads/*", "refs/notes/*", "refs/remotes/*", "refs/replace/*", "refs/tags/*"];
const EMPTY_FOLDERS: [&str; 6] = ["hooks", "info", "objects/info", "objects/pack", "refs/heads", "refs/tags"];

pub struct PrivateFolder {
    path: PathBuf,
}

impl PrivateFolder {
    pub fn at(path: PathBuf) -> Self {
        Self { path }
    }

    /// Makes the folder, which must not exist, for the working tree of `real`. Its HEAD is detached, and its refs are
    /// files even if the repository uses reftable. Nothing is synced.
    pub fn create(&self, real: &Repo) -> Result<()> {
        for name in EMPTY_FOLDERS {
            fs_err::create_dir_all(self.path.join(name))?;
        }
        self.borrow_objects(real)?;
        self.reset_head(&real.start(None)?.commit)?;
        fs_err::write(self.path.join("config"), settings::render(&config::for_private_folder(real, &self.path)?))?;
        real.with(|repo| self.copy_refs(repo))?;
        let files = [
            (real.common_dir(), "info/attributes"),
            (real.common_dir(), "info/exclude"),
            (real.common_dir(), "shallow"),
            (real.git_dir(), "info/sparse-checkout"),
        ];
        for (folder, name) in files {
            if let Some(contents) = dirs::if_found(fs_err::read(folder.join(name)))? {
                fs_err::write(self.path.join(name), contents)?;
            }
        }
        Ok(self.copy_index(&real.git_dir().join("index"))?)
    }

    /// Detaches HEAD at a commit, and forgets where it has been.
    pub fn reset_head(&self, commit: &str) -> io::Result<()> {
        untrusted::remove(&self.path.join("logs"))?;
        untrusted::write(&self.path.join("HEAD"), format!("{commit}\n"))
    }

    /// A hard link would let a command rewrite the original. The copy keeps the time by which git knows which files it
    /// must read again.
    pub fn copy_index(&self, original: &Path) -> io::Result<()> {
        let index = self.path.join("index");
        untrusted::remove(&index)?;
        let Some(found) = dirs::if_found(fs_err::metadata(original))? else { return Ok(()) };
        fs_err::copy(original, &index)?;
        fs_err::File::open(&index)?.file().set_modified(found.modified()?)
    }

    /// Returns whether a command has fetched anything, or made a branch or a tag.
    pub fn has_new_refs(&self) -> bool {
        let has_entries =
            |name: &str| std::fs::read_dir(self.path.join(name)).is_ok_and(|mut entries| entries.next().is_some());
        self.path.join("FETCH_HEAD").exists() || has_entries("refs/heads") || has_entries("refs/tags")
    }

    fn borrow_objects(&self, real: &Repo) -> io::Result<()> {
        let objects = real.common_dir().join("objects");
        fs_err::write(self.path.join("objects/info/alternates"), [objects.as_os_str().as_bytes(), b"\n"].concat())
    }

    fn copy_refs(&self, real: &Repository) -> Result<()> {
        let mut targets: BTreeMap<Vec<u8>, Oid> = BTreeMap::new();
        for pattern in COPIED_REFS {
            for reference in real.references_glob(pattern)? {
                let reference = reference?;
                if let Some(target) = reference.target() {
                    targets.insert(reference.name_bytes().to_vec(), target);
                } else if let Some(target) = reference.symbolic_target_bytes() {
                    // A symbolic ref, such as `origin/HEAD`, cannot be packed.
                    let file = self.path.join(OsStr::from_bytes(reference.name_bytes()));
                    file.parent().map_or(Ok(()), fs_err::create_dir_all)?;
                    fs_err::write(file, [b"ref: ".as_slice(), target, b"\n"].concat())?;
                }
            }
        }
        let mut packed = b"# pack-refs with: sorted \n".to_vec();
        for (name, target) in targets {
            packed.extend_from_slice(format!("{target} ").as_bytes());
            packed.extend_from_slice(&name);
            packed.push(b'\n');
        }
        Ok(fs_err::write(self.path.join("packed-refs"), packed)?)
    }
}
