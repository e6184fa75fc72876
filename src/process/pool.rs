//! A pool of idle supervisors, kept because starting one costs more than most git commands.

use std::io;
use std::net::Shutdown;
use std::os::fd::{AsFd, OwnedFd};
use std::os::unix::net::UnixStream;
use std::process::{Child, Stdio};
use std::sync::{Mutex, MutexGuard, PoisonError};
use std::time::Duration;

use super::{own_command, supervisor, wait_readable};

const MAX_IDLE: usize = 64;

/// Git sets these variables for its hooks. In a child process, they would aim git at the wrong repository.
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

/// This variable is hidden from commands, because an agent could use it to run commands on every worker.
pub const API_KEY_VARIABLE: &str = "TEMPORAL_API_KEY";

static IDLE: Mutex<Vec<SupervisorHandle>> = Mutex::new(Vec::new());

/// The user namespace of a supervisor. It needs its own to make a sandbox's mounts, and git must not run in that one,
/// where the user's other groups and root's files have no names.
#[derive(Clone, Copy, PartialEq)]
pub enum UserNamespace {
    Inherited,
    Own,
}

/// A running supervisor. Dropping the handle ends the supervisor and its command.
pub struct SupervisorHandle {
    pub socket: UnixStream,
    child: Child,
    namespace: UserNamespace,
}

impl SupervisorHandle {
    /// Takes an idle supervisor from the pool, or else starts one.
    pub fn acquire(namespace: UserNamespace) -> io::Result<Self> {
        while let Some(handle) = pop_idle(namespace) {
            if handle.is_alive() {
                return Ok(handle);
            }
        }
        Self::spawn(namespace)
    }

    /// Returns the supervisor to the pool, or ends it if the pool is full.
    pub fn release(self) {
        let mut idle = lock_idle();
        if idle.len() < MAX_IDLE {
            idle.push(self);
        }
    }

    fn spawn(namespace: UserNamespace) -> io::Result<Self> {
        let (socket, child_socket) = UnixStream::pair()?;
        let mut command = own_command(supervisor::SUBCOMMAND)?;
        if namespace == UserNamespace::Own {
            command.arg(supervisor::USER_NAMESPACE_OPTION);
        }
        for name in GIT_REPOSITORY_VARIABLES {
            command.env_remove(name);
        }
        command.env_remove(API_KEY_VARIABLE);
        command.current_dir("/").stdin(OwnedFd::from(child_socket)).stdout(Stdio::null()).stderr(Stdio::null());
        Ok(Self { socket, child: command.spawn()?, namespace })
    }

    /// An idle supervisor sends nothing, so a readable socket means that it has exited.
    fn is_alive(&self) -> bool {
        wait_readable([Some(self.socket.as_fd())], Some(Duration::ZERO)).is_ok_and(|[is_closed]| !is_closed)
    }
}

impl Drop for SupervisorHandle {
    fn drop(&mut self) {
        let _ = self.socket.shutdown(Shutdown::Both);
        let _ = self.child.wait();
    }
}

/// Ends the idle supervisors, which would otherwise outlive this process by a moment.
pub fn shut_down_supervisors() {
    let idle = std::mem::take(&mut *lock_idle());
    // Closing every socket before any handle is dropped lets the supervisors exit in parallel.
    for handle in &idle {
        let _ = handle.socket.shutdown(Shutdown::Both);
    }
}

/// Releases the pool's lock before returning, so that the caller does not hold it while it waits for a supervisor.
fn pop_idle(namespace: UserNamespace) -> Option<SupervisorHandle> {
    let mut idle = lock_idle();
    let at = idle.iter().rposition(|handle| handle.namespace == namespace)?;
    Some(idle.remove(at))
}

fn lock_idle() -> MutexGuard<'static, Vec<SupervisorHandle>> {
    IDLE.lock().unwrap_or_else(PoisonError::into_inner)
}
