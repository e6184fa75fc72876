//! The process operations that differ between Linux and macOS.

use std::io;
use std::os::unix::process::CommandExt;
use std::process::Command;

/// Makes orphaned descendants this process's children. Returns `false` if the system cannot do that.
pub fn become_subreaper() -> bool {
    #[cfg(target_os = "linux")]
    return rustix::process::set_child_subreaper(Some(rustix::process::getpid())).is_ok();
    #[cfg(not(target_os = "linux"))]
    false
}

/// Returns a command that runs this program again. On Linux, that works even after an upgrade replaced the file.
pub fn own_command(subcommand: &str) -> io::Result<Command> {
    let program = if cfg!(target_os = "linux") { "/proc/self/exe".into() } else { std::env::current_exe()? };
    let mut command = Command::new(program);
    command.arg0("laneway").arg(subcommand);
    Ok(command)
}

/// Leaves the client's session, under a name that `ps` shows as Laneway's.
pub fn become_daemon() -> io::Result<()> {
    rustix::process::setsid()?;
    #[cfg(target_os = "linux")]
    rustix::thread::set_name(c"laneway")?;
    Ok(())
}

/// Raises the limit on open files. Each agent takes a dozen, and the usual soft limit is as low as 256.
pub fn raise_file_limit() {
    use rustix::process::{Resource, Rlimit, getrlimit, setrlimit};
    const WANTED: u64 = 10_240;
    let Rlimit { current, maximum } = getrlimit(Resource::Nofile);
    // A limit of `None` means unlimited.
    let allowed = WANTED.min(maximum.unwrap_or(WANTED));
    let raised = Rlimit { current: current.map(|current| current.max(allowed)), maximum };
    if let Err(error) = setrlimit(Resource::Nofile, raised) {
        tracing::debug!("the limit on open files stays as it is: {error}");
    }
}
