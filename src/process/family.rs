//! Finds the processes that a command gave rise to, wherever they have moved.

use std::collections::{HashMap, HashSet};
use std::io::{self, Write};
use std::os::unix::ffi::OsStrExt;
use std::path::Path;
use std::time::{Duration, Instant};

use rustix::process::{Signal, kill_process};
use serde::{Deserialize, Serialize};
use sysinfo::{Pid, ProcessRefreshKind, ProcessStatus, ProcessesToUpdate, System, UpdateKind};

use crate::dirs;

/// Inherited by every descendant, so that it finds those whose parents are gone.
pub const MARK: &str = "LANEWAY_PROCESS";
/// Between TERM and KILL.
pub const GRACE: Duration = Duration::from_millis(1500);
/// How long a process may take to die of KILL.
const PATIENCE: Duration = Duration::from_secs(10);

/// The start time tells a process from a later one with the same pid.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Identity {
    pid: u32,
    started: u64,
}

impl Identity {
    pub fn of(pid: u32) -> Option<Self> {
        let (mut table, wanted) = (System::new().ok()?, [Pid::from_u32(pid)]);
        table.refresh_processes_specifics(
            ProcessesToUpdate::Some(&wanted),
            true,
            ProcessRefreshKind::nothing().without_tasks(),
        );
        table.process(wanted[0]).map(Self::from)
    }

    pub fn enrol(self, roll: &Path) -> io::Result<()> {
        dirs::append_to(roll)?.write_all(format!("{}\n", serde_json::to_string(&self)?).as_bytes())
    }
}

impl From<&sysinfo::Process> for Identity {
    fn from(process: &sysinfo::Process) -> Self {
        Self { pid: process.pid().as_u32(), started: process.start_time() }
    }
}

/// A mark of its own for one command, which begins like that of all others on the same roll.
pub fn new_mark(roll: Option<&Path>) -> String {
    format!("{}{:016x}", roll.map(mark_prefix).unwrap_or_default(), fastrand::u64(..))
}

fn mark_prefix(roll: &Path) -> String {
    dirs::digest([roll.as_os_str().as_bytes()]) + "-"
}

pub struct Family {
    known: HashSet<Identity>,
    variable: String,
}

impl Family {
    /// These processes, those whose mark begins with `mark`, and all their descendants.
    pub fn new(roots: impl IntoIterator<Item = Identity>, mark: &str) -> Self {
        Self { known: roots.into_iter().collect(), variable: format!("{MARK}={mark}") }
    }

    /// TERM, a grace that `wait` may cut short by returning false, then KILL. Gives the names of those it found.
    pub fn end(mut self, mut wait: impl FnMut(Duration) -> bool) -> io::Result<Vec<String>> {
        let began = Instant::now();
        let found = self.signal(Some(Signal::TERM))?;
        let (mut alive, mut patient) = (found.clone(), true);
        while !alive.is_empty() {
            if began.elapsed() > PATIENCE {
                return Err(io::Error::other(format!("cannot end these processes: {}", alive.join(", "))));
            }
            patient &= wait(Duration::from_millis(20)) && began.elapsed() < GRACE;
            alive = self.signal((!patient).then_some(Signal::KILL))?;
        }
        Ok(found)
    }

    pub fn end_patiently(self) -> io::Result<Vec<String>> {
        self.end(|pause| {
            std::thread::sleep(pause);
            true
        })
    }

    fn signal(&mut self, signal: Option<Signal>) -> io::Result<Vec<String>> {
        let mut table = System::new().map_err(io::Error::other)?;
        let detail = ProcessRefreshKind::nothing().without_tasks().with_environ(UpdateKind::Always);
        table.refresh_processes_specifics(ProcessesToUpdate::All, true, detail);
        let mut children: HashMap<Option<Pid>, Vec<_>> = HashMap::new();
        table.processes().values().for_each(|process| children.entry(process.parent()).or_default().push(process));
        let is_marked = |process: &sysinfo::Process| {
            process.environ().iter().any(|variable| variable.as_bytes().starts_with(self.variable.as_bytes()))
        };
        let is_root = |process: &&sysinfo::Process| self.known.contains(&(*process).into()) || is_marked(process);
        let mut frontier: Vec<_> = table.processes().values().filter(is_root).collect();
        let (mut seen, mut alive) = (HashSet::new(), Vec::new());
        while let Some(process) = frontier.pop() {
            if !seen.insert(process.pid()) {
                continue;
            }
            self.known.insert(process.into());
            frontier.extend(children.get(&Some(process.pid())).into_iter().flatten());
            if process.pid().as_u32() == std::process::id() || process.status() == ProcessStatus::Zombie {
                continue;
            }
            if let (Some(signal), Some(pid)) = (signal, rustix::process::Pid::from_raw(process.pid().as_u32() as i32)) {
                // It may have exited since the table was read. If it is beyond our reach, the next round finds it.
                let _ = kill_process(pid, signal);
            }
            alive.push(format!("{} ({})", process.name().to_string_lossy(), process.pid()));
        }
        Ok(alive)
    }
}

/// The backstop for when keepers died with their runner: ends whatever still occupies a worktree.
pub fn evict(roll: &Path) -> io::Result<Vec<String>> {
    let lines = dirs::if_found(fs_err::read_to_string(roll))?.unwrap_or_default();
    let roots = lines.lines().filter_map(|line| serde_json::from_str(line).ok());
    Family::new(roots, &mark_prefix(roll)).end_patiently()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_reused_pid_is_never_signalled() {
        let folder = tempfile::tempdir().unwrap();
        let roll = folder.path().join("roll");
        let mut child = std::process::Command::new("sleep").arg("60").spawn().unwrap();
        let identity = Identity::of(child.id()).unwrap();

        Identity { started: identity.started - 100, ..identity }.enrol(&roll).unwrap();
        assert!(evict(&roll).unwrap().is_empty());
        assert!(child.try_wait().unwrap().is_none());

        identity.enrol(&roll).unwrap();
        assert_eq!(evict(&roll).unwrap().len(), 1);
        assert!(!child.wait().unwrap().success());
    }
}
