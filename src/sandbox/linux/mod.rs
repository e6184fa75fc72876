//! Enforces a confinement on Linux.
//!
//! A mount namespace, a Landlock domain and capabilities each belong to one thread. So a new thread takes them on,
//! starts the command, which inherits them, and ends. The supervisor's other threads stay free.

mod landlock;
mod mounts;

use std::ffi::OsStr;
use std::io;
use std::process::{Child, Command};

use nix::sched::{CloneFlags, unshare};
use rustix::process::{getegid, geteuid};
use rustix::thread::{CapabilitySet, CapabilitySets, capabilities, set_capabilities, set_no_new_privs};

use super::{Backend, Confinement};

/// Limits the backends, so that tests can stand in for an older machine.
const LIMIT_VARIABLE: &str = "LANEWAY_SANDBOX_LIMIT";
/// Earlier versions forbid every rename between folders, which breaks most builds.
const OLDEST_ABI: u8 = 2;

/// Root keeps these, without which it could not unpack an archive or start a server as another user.
const KEPT_CAPABILITIES: CapabilitySet = CapabilitySet::CHOWN
    .union(CapabilitySet::DAC_OVERRIDE)
    .union(CapabilitySet::FOWNER)
    .union(CapabilitySet::FSETID)
    .union(CapabilitySet::NET_BIND_SERVICE)
    .union(CapabilitySet::SETGID)
    .union(CapabilitySet::SETUID);

/// Returns the backends to try, strongest first. Only a trial can tell whether mounts are allowed.
pub fn backends() -> Vec<Backend> {
    let limit = std::env::var(LIMIT_VARIABLE).unwrap_or_default();
    let newest_abi = limit.strip_prefix("landlock-").and_then(|abi| abi.parse().ok()).unwrap_or(u8::MAX);
    let abi = landlock::kernel_abi().min(newest_abi);
    let has_landlock = abi >= OLDEST_ABI && limit != "mounts" && limit != "none";
    let may_try_mounts = !limit.starts_with("landlock") && limit != "none";
    match (has_landlock, may_try_mounts) {
        (true, true) => vec![Backend::LandlockAndMounts { abi }, Backend::Landlock { abi }],
        (true, false) => vec![Backend::Landlock { abi }],
        (false, true) => vec![Backend::Mounts],
        (false, false) => Vec::new(),
    }
}

pub(super) fn may_mount() -> bool {
    capabilities(None).is_ok_and(|held| held.effective.contains(CapabilitySet::SYS_ADMIN))
}

/// Lets this process make mounts, and leaves its user and group as they are. It must have only one thread.
pub fn enter_user_namespace() -> io::Result<()> {
    let (user, group) = (geteuid().as_raw(), getegid().as_raw());
    unshare(CloneFlags::CLONE_NEWUSER)?;
    fs_err::write("/proc/self/setgroups", "deny")?;
    fs_err::write("/proc/self/uid_map", format!("{user} {user} 1"))?;
    fs_err::write("/proc/self/gid_map", format!("{group} {group} 1"))
}

pub(super) fn command(_: &Confinement, program: &OsStr) -> Command {
    Command::new(program)
}

pub(super) fn spawn(confinement: &Confinement, mut command: Command) -> io::Result<Child> {
    let confine_and_spawn = || {
        confine_this_thread(confinement).map_err(|error| io::Error::other(format!("the sandbox failed: {error}")))?;
        command.spawn()
    };
    let joined = std::thread::scope(|scope| scope.spawn(confine_and_spawn).join());
    joined.unwrap_or_else(|panic| std::panic::resume_unwind(panic))
}

fn confine_this_thread(confinement: &Confinement) -> io::Result<()> {
    if confinement.backend.has_mounts() {
        mounts::apply(confinement)?;
    }
    if let Some(abi) = confinement.backend.landlock_abi() {
        landlock::apply(confinement, abi).map_err(io::Error::other)?;
    }
    // Without this, a command that runs as root would get every capability back.
    set_no_new_privs(true)?;
    let kept = capabilities(None)?.permitted & KEPT_CAPABILITIES;
    Ok(set_capabilities(
        None,
        CapabilitySets { effective: kept, permitted: kept, inheritable: CapabilitySet::empty() },
    )?)
}
