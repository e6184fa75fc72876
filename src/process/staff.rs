//! The keepers of this process. Starting one costs more than most git commands, so a free one waits for the next.

use std::io;
use std::net::Shutdown;
use std::os::fd::{AsFd, OwnedFd};
use std::os::unix::net::UnixStream;
use std::process::{Child, Stdio};
use std::sync::{Mutex, MutexGuard, PoisonError};
use std::time::Duration;

use super::{keeper, own_command, wait_readable};

const MAX_FREE: usize = 64;

/// Set by git for its hooks. In a child, they would aim git at the wrong repository.
const GIT_REPOSITORY_VARIABLES: [&str; 13] = [
    "GIT_ALTERNATE_OBJECT_DIRECTORIES",
    "GIT_COMMON_DIR",
    "GIT_CONFIG",
    "GIT_DIR",
    "GIT_GRAFT_FILE",
    "GIT_IMPLICIT_WORK_TREE",
    "GIT_INDEX_FILE",
    "GIT_NO_REPLACE_OBJECTS",
    "GIT_OBJECT_DIRECTORY",
    "GIT_PREFIX",
    "GIT_REPLACE_REF_BASE",
    "GIT_SHALLOW_FILE",
    "GIT_WORK_TREE",
];

/// With it, an agent could run commands on every worker.
pub const API_KEY_VARIABLE: &str = "TEMPORAL_API_KEY";

static FREE: Mutex<Vec<Hire>> = Mutex::new(Vec::new());

/// Dropping it ends the keeper, and whatever that keeps.
pub struct Hire {
    pub socket: UnixStream,
    keeper: Child,
}

impl Hire {
    pub fn new() -> io::Result<Self> {
        let is_alive =
            |hire: &Self| wait_readable([Some(hire.socket.as_fd())], Some(Duration::ZERO)).is_ok_and(|[gone]| !gone);
        if let Some(hire) = std::iter::from_fn(|| free().pop()).find(is_alive) {
            return Ok(hire);
        }
        let ((socket, theirs), mut command) = (UnixStream::pair()?, own_command(keeper::SUBCOMMAND)?);
        for name in GIT_REPOSITORY_VARIABLES {
            command.env_remove(name);
        }
        command.env_remove(API_KEY_VARIABLE);
        command.current_dir("/").stdin(OwnedFd::from(theirs)).stdout(Stdio::null()).stderr(Stdio::null());
        Ok(Self { socket, keeper: command.spawn()? })
    }

    pub fn release(self) {
        let mut free = free();
        if free.len() < MAX_FREE {
            free.push(self);
        }
    }
}

impl Drop for Hire {
    fn drop(&mut self) {
        let _ = (self.socket.shutdown(Shutdown::Both), self.keeper.wait());
    }
}

/// They would leave by themselves, a moment after this process.
pub fn dismiss_keepers() {
    let free = std::mem::take(&mut *free());
    free.iter().for_each(|hire| _ = hire.socket.shutdown(Shutdown::Both));
}

fn free() -> MutexGuard<'static, Vec<Hire>> {
    FREE.lock().unwrap_or_else(PoisonError::into_inner)
}
