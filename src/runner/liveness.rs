//! Whether a run has a runner. The answer is a lock, which death releases.

use std::fs::{File, TryLockError};
use std::io::{self, Write};
use std::path::{Path, PathBuf};

use crate::dirs;

pub enum Liveness {
    Alive {
        pid: Option<u32>,
    },
    Gone {
        /// The fault that ended the last runner, if its journal could not take it.
        fault: Option<String>,
    },
}

/// A runner holds this for as long as it lives.
pub struct RunnerLock {
    _lock: dirs::Lock,
    fault_file: PathBuf,
}

impl Liveness {
    pub fn of(common_dir: &Path, run: &str) -> io::Result<Self> {
        let lock_file = lock_file(common_dir, run);
        match dirs::if_found(File::open(&lock_file))?.map(|file| dirs::Lock(file).0.try_lock_shared()) {
            Some(Err(TryLockError::WouldBlock)) => {
                Ok(Self::Alive { pid: fs_err::read_to_string(lock_file)?.parse().ok() })
            }
            Some(Err(TryLockError::Error(error))) => Err(error),
            Some(Ok(())) | None => {
                let fault = dirs::if_found(fs_err::read(fault_file(common_dir, run)))?;
                Ok(Self::Gone { fault: fault.map(|bytes| String::from_utf8_lossy(&bytes).into_owned()) })
            }
        }
    }

    /// Returns the runner's process if that is suspended, as by Ctrl-Z.
    pub fn suspended_pid(&self) -> Option<u32> {
        match *self {
            Self::Alive { pid: Some(pid) } if crate::process::is_suspended(pid) => Some(pid),
            _ => None,
        }
    }

    pub fn is_alive(&self) -> bool {
        matches!(self, Self::Alive { .. })
    }
}

impl RunnerLock {
    pub fn acquire(common_dir: &Path, run: &str) -> io::Result<Self> {
        let mut lock = dirs::lock(&lock_file(common_dir, run))?;
        lock.0.set_len(0)?;
        write!(lock.0, "{}", std::process::id())?;
        let fault_file = fault_file(common_dir, run);
        dirs::remove(&fault_file)?;
        Ok(Self { _lock: lock, fault_file })
    }

    pub fn record_fault(&self, message: &str) -> io::Result<()> {
        dirs::replace(&self.fault_file, message)
    }
}

fn lock_file(common_dir: &Path, run: &str) -> PathBuf {
    dirs::run(common_dir, run).join("runner.lock")
}

fn fault_file(common_dir: &Path, run: &str) -> PathBuf {
    dirs::run(common_dir, run).join("last-words")
}
