//! Finds and ends the processes that a command started, even those that left its process group.

use std::collections::{HashMap, HashSet};
use std::io::{self, Write};
use std::os::unix::ffi::OsStrExt;
use std::path::Path;
use std::time::{Duration, Instant};

use nix::unistd::{getpgid, getsid};
use rustix::process::{Signal, kill_process};
use serde::{Deserialize, Serialize};
use sysinfo::{Pid, ProcessRefreshKind, ProcessStatus, ProcessesToUpdate, System, UpdateKind};

use crate::dirs;

/// Every descendant inherits this variable, which identifies it even after its parent is gone.
pub const TAG_VARIABLE: &str = "LANEWAY_PROCESS";
/// The time between SIGTERM and SIGKILL.
const GRACE_PERIOD: Duration = Duration::from_millis(1500);
/// Ending a tree fails if a process is still alive this long after SIGTERM.
const END_TIMEOUT: Duration = Duration::from_secs(10);
const POLL_INTERVAL: Duration = Duration::from_millis(20);

/// A pid with its start time, which tells the process from a later one with the same pid.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct ProcessId {
    pid: u32,
    started: u64,
}

impl ProcessId {
    pub fn of(pid: u32) -> Option<Self> {
        let mut table = System::new().ok()?;
        let pid = Pid::from_u32(pid);
        let detail = ProcessRefreshKind::nothing().without_tasks();
        table.refresh_processes_specifics(ProcessesToUpdate::Some(&[pid]), true, detail);
        table.process(pid).map(Self::from)
    }

    pub fn append_to(self, pid_file: &Path) -> io::Result<()> {
        let line = format!("{}\n", serde_json::to_string(&self)?);
        dirs::append_to(pid_file)?.write_all(line.as_bytes())
    }
}

impl From<&sysinfo::Process> for ProcessId {
    fn from(process: &sysinfo::Process) -> Self {
        Self { pid: process.pid().as_u32(), started: process.start_time() }
    }
}

/// Returns a unique value of [`TAG_VARIABLE`] for one command. Commands that share a pid file share a prefix.
pub fn new_tag(pid_file: Option<&Path>) -> String {
    let prefix = pid_file.map(tag_prefix).unwrap_or_default();
    format!("{prefix}{:016x}", fastrand::u64(..))
}

fn tag_prefix(pid_file: &Path) -> String {
    dirs::digest([pid_file.as_os_str().as_bytes()]) + "-"
}

pub struct ProcessTree {
    /// The processes seen in the tree so far, which stay in it when their parents die.
    known: HashSet<ProcessId>,
    /// The start of the `NAME=value` entry in a tagged process's environment.
    tag_entry: String,
    /// The command's process group. Without a subreaper, nothing else leads to an orphan that has lost its tag.
    group: Option<u32>,
}

impl ProcessTree {
    /// The tree holds `roots`, the processes whose tag begins with `tag`, and all their descendants.
    pub fn new(roots: impl IntoIterator<Item = ProcessId>, tag: &str) -> Self {
        Self { known: roots.into_iter().collect(), tag_entry: format!("{TAG_VARIABLE}={tag}"), group: None }
    }

    /// Adds the processes of a group in this process's own session.
    pub fn with_group(self, group: u32) -> Self {
        Self { group: Some(group), ..self }
    }

    /// Sends SIGTERM, and SIGKILL after a grace period. Returns the names of the processes that were alive.
    pub fn end(self) -> io::Result<Vec<String>> {
        self.end_with(|pause| {
            std::thread::sleep(pause);
            true
        })
    }

    /// Works like [`Self::end`], but pauses by calling `wait`, which returns `false` to cut the grace period short.
    pub fn end_with(mut self, mut wait: impl FnMut(Duration) -> bool) -> io::Result<Vec<String>> {
        let began = Instant::now();
        let found = self.signal(Some(Signal::TERM))?;
        let mut alive = found.clone();
        let mut signal = None;
        while !alive.is_empty() {
            if began.elapsed() > END_TIMEOUT {
                return Err(io::Error::other(format!("cannot end these processes: {}", alive.join(", "))));
            }
            let may_wait_longer = wait(POLL_INTERVAL);
            if !may_wait_longer || began.elapsed() >= GRACE_PERIOD {
                signal = Some(Signal::KILL);
            }
            alive = self.signal(signal)?;
        }
        Ok(found)
    }

    /// Sends the signal, if there is one, to each live process in the tree. Returns the names of those processes.
    fn signal(&mut self, signal: Option<Signal>) -> io::Result<Vec<String>> {
        let mut table = System::new().map_err(io::Error::other)?;
        let detail = ProcessRefreshKind::nothing().without_tasks().with_environ(UpdateKind::Always);
        table.refresh_processes_specifics(ProcessesToUpdate::All, true, detail);

        let mut alive = Vec::new();
        for process in self.members(&table) {
            self.known.insert(ProcessId::from(process));
            let pid = process.pid().as_u32();
            if pid == std::process::id() || process.status() == ProcessStatus::Zombie {
                continue;
            }
            if let Some(signal) = signal
                && let Some(pid) = raw_pid(pid)
            {
                // The process may have exited since the table was read. If it lives on, the next round finds it.
                let _ = kill_process(pid, signal);
            }
            alive.push(format!("{} ({})", process.name().to_string_lossy(), process.pid()));
        }
        Ok(alive)
    }

    /// Returns the processes in `table` that belong to this tree.
    fn members<'t>(&self, table: &'t System) -> Vec<&'t sysinfo::Process> {
        let mut children: HashMap<Option<Pid>, Vec<&sysinfo::Process>> = HashMap::new();
        let mut frontier = Vec::new();
        for process in table.processes().values() {
            children.entry(process.parent()).or_default().push(process);
            if self.known.contains(&ProcessId::from(process)) || self.is_tagged(process) || self.is_in_group(process) {
                frontier.push(process);
            }
        }

        let mut seen = HashSet::new();
        let mut members = Vec::new();
        while let Some(process) = frontier.pop() {
            if !seen.insert(process.pid()) {
                continue;
            }
            members.push(process);
            if let Some(its_children) = children.get(&Some(process.pid())) {
                frontier.extend_from_slice(its_children);
            }
        }
        members
    }

    /// The session must match too, since the id of a group that has emptied may be given to another.
    ///
    /// In a container, a group or session whose leader is outside has the id 0. `nix` allows that, unlike `rustix`.
    fn is_in_group(&self, process: &sysinfo::Process) -> bool {
        let Some(group) = self.group else { return false };
        let pid = Some(nix::unistd::Pid::from_raw(process.pid().as_u32().cast_signed()));
        getpgid(pid).is_ok_and(|its_group| its_group.as_raw().cast_unsigned() == group) && getsid(pid) == getsid(None)
    }

    fn is_tagged(&self, process: &sysinfo::Process) -> bool {
        process.environ().iter().any(|variable| variable.as_bytes().starts_with(self.tag_entry.as_bytes()))
    }
}

pub(super) fn raw_pid(pid: u32) -> Option<rustix::process::Pid> {
    rustix::process::Pid::from_raw(i32::try_from(pid).ok()?)
}

/// Ends the processes in a pid file, and those whose tag was made from that file. This is the fallback for when
/// supervisors died with their runner. Returns the names of the processes.
pub fn end_leftovers(pid_file: &Path) -> io::Result<Vec<String>> {
    let bytes = dirs::if_found(fs_err::read(pid_file))?.unwrap_or_default();
    let roots = bytes.split(|&byte| byte == b'\n').filter_map(|line| serde_json::from_slice(line).ok());
    ProcessTree::new(roots, &tag_prefix(pid_file)).end()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_orphan_with_no_tag_is_found_by_its_process_group() {
        use std::os::unix::process::CommandExt;
        let mut shell = std::process::Command::new("sh");
        let mut parent = shell.args(["-c", "sleep 60 &"]).process_group(0).spawn().unwrap();
        parent.wait().unwrap();

        assert!(ProcessTree::new([], "no-such-tag").end().unwrap().is_empty());
        assert_eq!(ProcessTree::new([], "no-such-tag").with_group(parent.id()).end().unwrap().len(), 1);
    }

    #[test]
    fn a_reused_pid_is_never_signalled() {
        let folder = tempfile::tempdir().unwrap();
        let pid_file = folder.path().join("pids");
        let mut child = std::process::Command::new("sleep").arg("60").spawn().unwrap();
        let id = ProcessId::of(child.id()).unwrap();

        ProcessId { started: id.started - 100, ..id }.append_to(&pid_file).unwrap();
        assert!(end_leftovers(&pid_file).unwrap().is_empty());
        assert!(child.try_wait().unwrap().is_none());

        id.append_to(&pid_file).unwrap();
        assert_eq!(end_leftovers(&pid_file).unwrap().len(), 1);
        assert!(!child.wait().unwrap().success());
    }
}
