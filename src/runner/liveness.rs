//! Whether a run has a runner. The answer is a lock, which death releases.

use std::fs::{File, TryLockError};
use std::io::{self, Write};
use std::path::{Path, PathBuf};

use crate::dirs;

pub enum Liveness {
    Alive {
        pid: Option<u32>,
    },
    /// With the last runner's last words, if its journal could not take them.
    Gone {
        cause: Option<String>,
    },
}

/// Held for as long as a runner lives.
pub struct RunnerLock {
    _lock: dirs::Lock,
    last_words: PathBuf,
}

impl Liveness {
    pub fn of(common_dir: &Path, run: &str) -> io::Result<Self> {
        let (lock, last_words) = files(common_dir, run);
        match dirs::if_found(File::open(&lock))?.map(|file| dirs::Lock(file).0.try_lock_shared()) {
            Some(Err(TryLockError::WouldBlock)) => Ok(Self::Alive { pid: fs_err::read_to_string(lock)?.parse().ok() }),
            Some(Err(TryLockError::Error(error))) => Err(error),
            Some(Ok(())) | None => Ok(Self::Gone { cause: dirs::if_found(fs_err::read_to_string(last_words))? }),
        }
    }

    pub fn is_alive(&self) -> bool {
        matches!(self, Self::Alive { .. })
    }
}

impl RunnerLock {
    pub fn start(common_dir: &Path, run: &str) -> io::Result<Self> {
        let (lock, last_words) = files(common_dir, run);
        let mut lock = dirs::lock(&lock)?;
        lock.0.set_len(0)?;
        write!(lock.0, "{}", std::process::id())?;
        dirs::remove(&last_words)?;
        Ok(Self { _lock: lock, last_words })
    }

    pub fn leave_word(&self, cause: &str) -> io::Result<()> {
        dirs::replace(&self.last_words, cause)
    }
}

fn files(common_dir: &Path, run: &str) -> (PathBuf, PathBuf) {
    let folder = dirs::run(common_dir, run);
    (folder.join("runner.lock"), folder.join("last-words"))
}
