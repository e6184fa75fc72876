//! Names the folders where Laneway keeps its files, and creates, locks and replaces files in them.

use std::io::{self, Write};
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::{DirBuilderExt, MetadataExt, PermissionsExt};
use std::path::{Path, PathBuf};

use etcetera::BaseStrategy;
use fs_err::os::unix::fs::OpenOptionsExt;
use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, utf8_percent_encode};
use sha2::{Digest, Sha256};

const DIGEST_BYTES: usize = 10;
/// The folder in the user's home that holds the pools, unless the state folder is visible.
const VISIBLE_POOLS: &str = "laneway-worktrees";

/// Returns the folder for all that a repository's runs store.
pub fn journal(common_dir: &Path) -> PathBuf {
    common_dir.join("laneway")
}

/// Returns the folder for one run's logs and files.
pub fn run(common_dir: &Path, run: &str) -> PathBuf {
    journal(common_dir).join("runs").join(run)
}

/// Returns the folder for a repository's worktrees. That folder is outside the checkout, whose `node_modules` or Cargo
/// workspace would leak into them.
pub fn pool(common_dir: &Path) -> io::Result<PathBuf> {
    let state_folder = state_folder()?;
    // Tools skip files that have a hidden folder in their path, so a check there could pass without testing anything.
    let is_hidden = state_folder.iter().any(|name| name.as_bytes().starts_with(b"."));
    let parent =
        if is_hidden { etcetera::home_dir().map_err(io::Error::other)?.join(VISIBLE_POOLS) } else { state_folder };
    Ok(parent.join(digest([common_dir.as_os_str().as_bytes()])))
}

/// Returns whether a folder is named as [`pool`] names one, under any state folder.
pub fn is_pool(folder: &Path) -> bool {
    let name = folder.file_name().unwrap_or_default().as_bytes();
    let is_digest = name.len() == 2 * DIGEST_BYTES && name.iter().all(u8::is_ascii_hexdigit);
    is_digest && folder.parent().is_some_and(|parent| parent.ends_with("laneway") || parent.ends_with(VISIBLE_POOLS))
}

/// Returns the folder for a worker's clone of one remote.
pub fn clone_of(remote: &str) -> io::Result<PathBuf> {
    Ok(state_folder()?.join("clones").join(digest([remote.as_bytes()])))
}

fn state_folder() -> io::Result<PathBuf> {
    let base = etcetera::choose_base_strategy().map_err(io::Error::other)?;
    Ok(base.state_dir().unwrap_or_else(|| base.data_dir()).join("laneway"))
}

pub fn plugin_cache() -> io::Result<PathBuf> {
    let base = etcetera::choose_base_strategy().map_err(io::Error::other)?;
    Ok(base.cache_dir().join("laneway/plugins"))
}

/// Returns the folder for the versions that agents' programs have reported.
pub fn version_cache() -> io::Result<PathBuf> {
    let base = etcetera::choose_base_strategy().map_err(io::Error::other)?;
    Ok(base.cache_dir().join("laneway/versions"))
}

/// Returns the folder for sockets and port leases. The path is short, as a socket's must be, and does not depend on a
/// client's environment.
pub fn sockets() -> io::Result<PathBuf> {
    let user = rustix::process::geteuid().as_raw();
    let path = PathBuf::from(format!("/tmp/laneway-{user}"));
    create_private(&path)?;
    let found = fs_err::symlink_metadata(&path)?;
    if !found.is_dir() || found.uid() != user || found.mode() & 0o077 != 0 {
        return Err(io::Error::other(format!("{} must be a folder that only you can open", path.display())));
    }
    Ok(path)
}

/// Creates a folder and any missing parents, which only the user can open. They are on disk when this returns.
pub fn create_private(folder: &Path) -> io::Result<()> {
    let missing: Vec<&Path> = folder.ancestors().take_while(|ancestor| !ancestor.exists()).collect();
    std::fs::DirBuilder::new()
        .recursive(true)
        .mode(0o700)
        .create(folder)
        .map_err(|error| io::Error::new(error.kind(), format!("cannot create {}: {error}", folder.display())))?;
    missing.into_iter().try_for_each(sync_parent)
}

/// Writes a file's contents, or a folder's list of names, to disk.
pub fn sync(path: &Path) -> io::Result<()> {
    sync_file(&fs_err::File::open(path)?)
}

fn sync_parent(path: &Path) -> io::Result<()> {
    path.parent().filter(|parent| !parent.as_os_str().is_empty()).map_or(Ok(()), sync)
}

/// On macOS, `File::sync_all` would also empty the drive's cache, which is too slow to do for every file.
fn sync_file(file: &fs_err::File) -> io::Result<()> {
    use rustix::io::Errno;
    let synced = if cfg!(target_os = "macos") {
        rustix::io::retry_on_intr(|| rustix::fs::fsync(file.file())).map_err(io::Error::from)
    } else {
        file.file().sync_all()
    };
    match synced {
        // Some network file systems cannot sync a folder.
        Err(error) if !matches!(Errno::from_io_error(&error), Some(Errno::INVAL | Errno::NOTSUP)) => {
            Err(io::Error::new(error.kind(), format!("cannot write {} to disk: {error}", file.path().display())))
        }
        _ => Ok(()),
    }
}

pub fn create_file(path: &Path) -> io::Result<fs_err::File> {
    fs_err::OpenOptions::new().create(true).write(true).truncate(true).mode(0o600).open(path)
}

pub fn append_to(path: &Path) -> io::Result<std::fs::File> {
    Ok(fs_err::OpenOptions::new().create(true).append(true).mode(0o600).open(path)?.into())
}

/// An `flock`. Child processes do not inherit the lock past `exec`, so the holder's death releases it.
pub struct Lock(pub std::fs::File);

impl Drop for Lock {
    /// Unlocks explicitly, because closing is not enough while another thread's child, between fork and exec, has a
    /// copy of the descriptor.
    fn drop(&mut self) {
        let _ = self.0.unlock();
    }
}

/// Returns `None` if the lock is already held.
pub fn try_lock(path: &Path) -> io::Result<Option<Lock>> {
    let file = append_to(path)?;
    match file.try_lock() {
        Ok(()) => Ok(Some(Lock(file))),
        Err(std::fs::TryLockError::WouldBlock) => Ok(None),
        Err(std::fs::TryLockError::Error(error)) => Err(error),
    }
}

pub fn lock(path: &Path) -> io::Result<Lock> {
    let file = append_to(path)?;
    file.lock()?;
    Ok(Lock(file))
}

/// What a file must survive.
#[derive(Clone, Copy, PartialEq)]
pub enum Durability {
    /// The file may be empty after a power loss, so its reader must be able to rebuild it.
    Crash,
    PowerLoss,
}

/// Replaces a file in one step, so that a crash or a power loss leaves the old text or the new.
pub fn replace(path: &Path, contents: impl AsRef<[u8]>) -> io::Result<()> {
    replace_with(path, contents.as_ref(), Durability::PowerLoss)
}

pub fn replace_with(path: &Path, contents: &[u8], durability: Durability) -> io::Result<()> {
    let temporary = path.with_added_extension("laneway-draft");
    let mut file = create_file(&temporary)?;
    file.write_all(contents)?;
    if let Ok(old) = fs_err::metadata(path) {
        fs_err::set_permissions(&temporary, old.permissions())?;
    }
    if durability == Durability::Crash {
        return fs_err::rename(temporary, path);
    }
    sync_file(&file)?;
    fs_err::rename(temporary, path)?;
    sync_parent(path)
}

pub fn save_json(path: &Path, value: &impl serde::Serialize) -> io::Result<()> {
    replace(path, serde_json::to_vec(value)?)
}

/// What was found in a side file, which is any file but the journal in which Laneway keeps its state.
pub enum SideFile<T> {
    Missing,
    /// The file is empty, or does not hold what Laneway wrote.
    Damaged,
    Intact(T),
}

impl<T> SideFile<T> {
    pub fn intact(self) -> Option<T> {
        match self {
            Self::Intact(value) => Some(value),
            Self::Missing | Self::Damaged => None,
        }
    }
}

pub fn read_json<T: serde::de::DeserializeOwned>(path: &Path) -> io::Result<SideFile<T>> {
    let Some(bytes) = if_found(fs_err::read(path))? else { return Ok(SideFile::Missing) };
    Ok(serde_json::from_slice(&bytes).map_or(SideFile::Damaged, SideFile::Intact))
}

/// Reads a side file that nobody else is writing. A damaged one is set aside, and counts as missing.
pub fn load_json<T: serde::de::DeserializeOwned>(path: &Path) -> io::Result<Option<T>> {
    let found = read_json(path)?;
    if matches!(found, SideFile::Damaged) {
        set_aside(path)?;
    }
    Ok(found.intact())
}

/// Renames a damaged file, so that nothing reads it again but a person still can.
pub fn set_aside(path: &Path) -> io::Result<()> {
    let new_path = path.with_added_extension("damaged");
    tracing::warn!("a damaged file was set aside as {}", new_path.display());
    fs_err::rename(path, new_path)
}

/// Removes a file, a link or a folder, if it is there. Links are not followed.
pub fn remove(path: &Path) -> io::Result<()> {
    match if_found(fs_err::symlink_metadata(path))? {
        Some(found) if found.is_dir() => fs_err::remove_dir_all(path).or_else(|_| {
            unlock_folders(path);
            fs_err::remove_dir_all(path)
        }),
        Some(_) => fs_err::remove_file(path),
        None => Ok(()),
    }
}

/// Makes every folder under `path` writable. Go's module cache, for one, has folders that are not.
fn unlock_folders(path: &Path) {
    for entry in walkdir::WalkDir::new(path).into_iter().flatten().filter(|entry| entry.file_type().is_dir()) {
        if let Err(error) = fs_err::set_permissions(entry.path(), std::fs::Permissions::from_mode(0o700)) {
            tracing::debug!("{error}");
        }
    }
}

/// Turns the error for a missing file into `None`.
pub fn if_found<T>(result: io::Result<T>) -> io::Result<Option<T>> {
    match result {
        Err(error) if matches!(error.kind(), io::ErrorKind::NotFound | io::ErrorKind::NotADirectory) => Ok(None),
        other => other.map(Some),
    }
}

/// Escapes a name for use as one component of a path or a ref.
pub fn escape(name: &str) -> String {
    const UNSAFE: &AsciiSet = &NON_ALPHANUMERIC.remove(b'-').remove(b'_').remove(b'.');
    let escaped = utf8_percent_encode(name, UNSAFE).to_string();
    let dots_are_safe =
        !(name.starts_with('.') || name.ends_with('.') || name.ends_with(".lock") || name.contains(".."));
    if dots_are_safe { escaped } else { escaped.replace('.', "%2E") }
}

/// Returns a short hash of the parts. Each part's length is hashed too, so that moving a boundary changes the hash.
pub fn digest<'a>(parts: impl IntoIterator<Item = &'a [u8]>) -> String {
    let mut hash = Sha256::new();
    for part in parts {
        hash.update(part.len().to_le_bytes());
        hash.update(part);
    }
    hash.finalize()[..DIGEST_BYTES].iter().map(|byte| format!("{byte:02x}")).collect()
}
