//! Reads and writes in folders where a command may have left links, FIFOs or folders that cannot be opened.

use std::fs::{File, Permissions};
use std::io::{self, Read, Write};
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};

use rustix::fs::{Mode, OFlags};

use crate::dirs;

/// The index of a repository with millions of files is smaller than this.
const MAX_BYTES: u64 = 1 << 30;

/// Returns the outermost link among `root` and the folders between it and a path inside it.
pub fn link_above(root: &Path, relative: &Path) -> Option<PathBuf> {
    let path = root.join(relative);
    let folders = path.ancestors().skip(1).take_while(|folder| folder.starts_with(root));
    folders.filter(|folder| folder.is_symlink()).last().map(Path::to_path_buf)
}

/// Returns `None` for anything but a regular file that is reached through no link.
pub fn read(root: &Path, relative: impl AsRef<Path>) -> Option<Vec<u8>> {
    let relative = relative.as_ref();
    if link_above(root, relative).is_some() {
        return None;
    }
    let flags = OFlags::RDONLY | OFlags::NOFOLLOW | OFlags::NONBLOCK | OFlags::CLOEXEC;
    let file = File::from(rustix::fs::open(root.join(relative), flags, Mode::empty()).ok()?);
    let found = file.metadata().ok()?;
    if !found.is_file() || found.len() > MAX_BYTES {
        return None;
    }
    let mut contents = Vec::new();
    file.take(MAX_BYTES).read_to_end(&mut contents).ok()?;
    Some(contents)
}

/// Puts a new file in place of whatever has its name, and does not sync it.
pub fn write(path: &Path, contents: impl AsRef<[u8]>) -> io::Result<()> {
    remove(path)?;
    fs_err::OpenOptions::new().write(true).create_new(true).open(path)?.write_all(contents.as_ref())
}

/// Works like [`dirs::remove`], and also removes folders that a command made read-only.
pub fn remove(path: &Path) -> io::Result<()> {
    dirs::remove(path).or_else(|_| {
        remove_special_files(path)?;
        dirs::remove(path)
    })
}

/// Leaves only regular files, and folders that can be opened, at and under a path.
pub fn remove_special_files(path: &Path) -> io::Result<()> {
    let mut unvisited = vec![path.to_path_buf()];
    while let Some(path) = unvisited.pop() {
        let Some(found) = dirs::if_found(fs_err::symlink_metadata(&path))? else { continue };
        if found.is_dir() {
            if found.permissions().mode() & 0o700 != 0o700 {
                fs_err::set_permissions(&path, Permissions::from_mode(0o700))?;
            }
            for entry in fs_err::read_dir(&path)? {
                unvisited.push(entry?.path());
            }
        } else if !found.is_file() {
            fs_err::remove_file(&path)?;
        }
    }
    Ok(())
}
