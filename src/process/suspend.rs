//! Passes Ctrl-Z on to commands. They run in sessions of their own, which the terminal's signal does not reach.

use std::collections::HashSet;
use std::io;

use rustix::process::{Signal, kill_process};
use signal_hook::consts::SIGTSTP;
use sysinfo::{Pid, ProcessRefreshKind, ProcessStatus, ProcessesToUpdate, System};

use super::tree::raw_pid;

/// Suspends every command and then this process. Returns once this process has been woken, and has woken them.
pub fn suspend_with_commands() -> io::Result<()> {
    let mut suspended = HashSet::new();
    let result =
        suspend_commands(&mut suspended).and_then(|()| signal_hook::low_level::emulate_default_handler(SIGTSTP));
    for pid in suspended {
        // The process may have been killed in the meantime.
        let _ = wake(pid.as_u32());
    }
    result
}

/// A command may start a process between the look and the signal, so this looks again until it finds no new one.
fn suspend_commands(suspended: &mut HashSet<Pid>) -> io::Result<()> {
    loop {
        let table = process_table(ProcessesToUpdate::All)?;
        let known = suspended.len();
        for &pid in table.processes().keys() {
            if is_below_a_supervisor(&table, pid) && suspended.insert(pid) {
                let _ = signal(pid.as_u32(), Signal::STOP);
            }
        }
        if suspended.len() == known {
            return Ok(());
        }
    }
}

/// The supervisors are this process's children. They stay awake, to end their commands if this process is killed.
fn is_below_a_supervisor(table: &System, pid: Pid) -> bool {
    let ancestors = std::iter::successors(Some(pid), |&pid| table.process(pid)?.parent());
    // The table is not read at one instant, so its parents could form a loop.
    ancestors.take(table.processes().len()).skip(2).any(|ancestor| ancestor.as_u32() == std::process::id())
}

pub fn is_suspended(pid: u32) -> bool {
    let pid = Pid::from_u32(pid);
    let Ok(table) = process_table(ProcessesToUpdate::Some(&[pid])) else { return false };
    table.process(pid).is_some_and(|process| process.status() == ProcessStatus::Stop)
}

pub fn wake(pid: u32) -> io::Result<()> {
    signal(pid, Signal::CONT)
}

fn signal(pid: u32, signal: Signal) -> io::Result<()> {
    let pid = raw_pid(pid).ok_or(io::ErrorKind::InvalidInput)?;
    Ok(kill_process(pid, signal)?)
}

fn process_table(processes: ProcessesToUpdate) -> io::Result<System> {
    let mut table = System::new().map_err(io::Error::other)?;
    table.refresh_processes_specifics(processes, true, ProcessRefreshKind::nothing().without_tasks());
    Ok(table)
}
