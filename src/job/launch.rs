//! The one way to start a command in a worktree. Agents, checks, the set-up and regeneration all come through here.

use std::path::Path;
use std::time::Duration;

use super::{RepoContext, Result};
use crate::process::{Cancel, Channel, Ended, IoHandler, Log, Port, Process};
use crate::worktree::{Lease, SetupRun};

/// Where a command's input comes from, and where its output goes.
pub enum Io<'a> {
    Log(&'a mut Log),
    Output(&'a mut dyn FnMut(Channel, &[u8])),
    Interactive(&'a mut dyn IoHandler),
}

impl RepoContext<'_> {
    /// Gives the process the run's variables, a port, an environment that leads to the worktree, and a supervisor.
    pub(super) fn launch(&self, lease: &Lease, mut process: Process, cancel: &Cancel, io: Io) -> Result<Ended> {
        let port = Port::lease()?;
        let own_variables = std::mem::take(&mut process.environment);
        process.environment = self.environment()?.variables(lease.path(), lease.own_virtualenv().as_deref());
        process.environment.extend(own_variables);
        self.watch_secrets_in(lease.path());
        process.secrets = Some(self.secrets.clone());
        process = lease.host(process).env("PWD", lease.path());
        process = process.env("LANEWAY_RUN", self.run).env("LANEWAY_PORT", port.number.to_string());
        if let Some(goal) = &self.run_context.run.goal {
            process = process.env("LANEWAY_GOAL", goal);
        }
        Ok(match io {
            Io::Log(log) => process.run_logged(cancel, log)?,
            Io::Output(on_output) => process.run(cancel, on_output)?,
            Io::Interactive(handler) => process.run_with(cancel, handler)?,
        })
    }

    /// A command from the settings. Where it names the checkout's tracked files, it gets the worktree's.
    pub(super) fn shell(&self, lease: &Lease, command: &str, timeout: Duration) -> Result<Process> {
        let command = self.environment()?.redirect_command(command, lease.path());
        Ok(Process::shell(&command, lease.path(), timeout))
    }

    /// Calls `action` with what a worktree needs in order to set itself up.
    pub(super) fn with_setup<T>(&self, log: &Path, cancel: &Cancel, action: impl FnOnce(&SetupRun) -> T) -> Result<T> {
        let launch = |lease: &Lease, command: &str, log: &mut Log| {
            let process = self.shell(lease, command, self.worktree().setup_timeout);
            let ended = process.and_then(|process| self.launch(lease, process, cancel, Io::Log(log)));
            ended.map(|ended| ended.exit).map_err(std::io::Error::other)
        };
        let environment = self.environment()?;
        Ok(action(&SetupRun { provisioning: self.provisioning, environment, log, cancel, launch: &launch }))
    }
}
