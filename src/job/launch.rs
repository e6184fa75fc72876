//! The one way to start a command in a worktree. Agents, checks, the set-up and regeneration all come through here.

use std::collections::VecDeque;
use std::ffi::OsString;
use std::path::Path;
use std::time::Duration;

use super::{RepoContext, Result};
use crate::process::{Cancel, Channel, Ended, Exit, IoHandler, Log, Port, Process};
use crate::sandbox::{Confinement, Needs, Sandbox, TempFolder};
use crate::worktree::{Lease, SetupRun};

/// So much of the end of a failed command's output is searched for a denial by the sandbox.
const SEARCHED_BYTES: usize = 64 << 10;

/// Where a command's input comes from, and where its output goes.
pub enum Io<'a> {
    Log(&'a mut Log),
    Output(&'a mut dyn FnMut(Channel, &[u8])),
    Interactive(&'a mut dyn IoHandler),
}

/// Returns the needs of a command that may change its worktree.
pub(super) fn writing(lease: &Lease) -> Needs {
    Needs { write: vec![lease.path().into()], ..Needs::default() }
}

impl RepoContext<'_> {
    /// Gives the process the run's variables, a port, an environment that leads to the worktree, its sandbox and a
    /// supervisor.
    pub(super) fn launch(
        &self,
        lease: &Lease,
        mut process: Process,
        needs: Needs,
        cancel: &Cancel,
        io: Io,
    ) -> Result<Ended> {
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
        let temp = TempFolder::for_port(port.number)?;
        if let Some(sandbox) = self.run_context.sandbox()? {
            process.confinement = Some(self.confine(sandbox, lease, &process, needs, temp.path())?);
        }
        match io {
            Io::Log(log) => self.run_and_explain(process, cancel, &mut |_, bytes| log.write(bytes)),
            Io::Output(on_output) => self.run_and_explain(process, cancel, on_output),
            Io::Interactive(handler) => Ok(process.run_with(cancel, handler)?),
        }
    }

    fn confine(
        &self,
        sandbox: &Sandbox,
        lease: &Lease,
        process: &Process,
        mut needs: Needs,
        temp: &Path,
    ) -> Result<Confinement> {
        needs.write.extend(lease.writable_companions()?);
        needs.read.extend([lease.path(), self.repo.root(), self.repo.common_dir()].map(Into::into));
        needs.read.push(self.run_context.own_files().into());
        needs.named.extend(process.environment.iter().map(|(_, value)| value.clone()));
        needs.named.extend(process.arguments.iter().chain([&process.program]).cloned());
        // An agent program starts its MCP servers through this program.
        needs.named.extend(std::env::current_exe().map(OsString::from));
        Ok(sandbox.confine(&needs, lease.path(), &lease.caches(), temp)?)
    }

    /// If the command fails, and the sandbox seems to be the cause, a last line of output says what to grant.
    fn run_and_explain(
        &self,
        process: Process,
        cancel: &Cancel,
        on_output: &mut dyn FnMut(Channel, &[u8]),
    ) -> Result<Ended> {
        let confinement = process.confinement.clone();
        let mut tail = VecDeque::<u8>::new();
        let ended = process.run(cancel, |channel, bytes| {
            tail.extend(bytes);
            tail.drain(..tail.len().saturating_sub(SEARCHED_BYTES));
            on_output(channel, bytes);
        })?;
        if matches!(ended.exit, Exit::Code(code) if code != 0)
            && let (Some(sandbox), Some(confinement)) = (self.run_context.sandbox()?, confinement)
        {
            let output = String::from_utf8_lossy(tail.make_contiguous());
            if let Some(denial) = sandbox.explain(&confinement, &output, &[self.repo.root(), self.repo.common_dir()]) {
                let line = format!("\nlaneway: {}\n", denial.describe(&crate::config::user_file()?));
                on_output(Channel::Stderr, line.as_bytes());
            }
        }
        Ok(ended)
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
            let ended = process.and_then(|process| self.launch(lease, process, writing(lease), cancel, Io::Log(log)));
            ended.map(|ended| ended.exit).map_err(std::io::Error::other)
        };
        let environment = self.environment()?;
        Ok(action(&SetupRun { provisioning: self.provisioning, environment, log, cancel, launch: &launch }))
    }
}
