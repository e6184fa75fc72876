//! Gives a run a runner, in this process or in a detached one.

use std::thread::{self, JoinHandle};

use super::{Project, Result};
use crate::model::{Problem, ProblemKind};
use crate::runner::{ExitReason, Opened, Runner, StartRequest, detach};

/// Where a runner lives.
#[derive(Clone, Copy, PartialEq)]
pub enum Hosting {
    /// The runner is a thread of this process, and takes over Ctrl-C.
    InProcess,
    Detached,
}

/// A command's handle on a run that it has started or resumed.
pub struct RunHandle {
    pub run: String,
    pub opened: Opened,
    /// The runner's thread, if the runner is in this process.
    pub(super) runner: Option<JoinHandle<Result<ExitReason>>>,
}

impl RunHandle {
    /// Waits for a runner in this process, and returns whether Ctrl-C ended it.
    pub fn join(self) -> Result<bool> {
        let Some(runner) = self.runner else { return Ok(false) };
        let Ok(exit_reason) = runner.join() else {
            return Err(Problem::new(ProblemKind::System, "Laneway met a bug of its own"));
        };
        Ok(exit_reason? == ExitReason::CtrlC)
    }
}

impl Project {
    /// Returns `None` while another process has the run.
    pub(super) fn start_runner(&self, request: &StartRequest, hosting: Hosting) -> Result<Option<RunHandle>> {
        let run = request.run().to_owned();
        match hosting {
            Hosting::Detached => {
                let Some(opened) = detach::launch(&self.repo, request)? else { return Ok(None) };
                Ok(Some(RunHandle { run, opened, runner: None }))
            }
            Hosting::InProcess => {
                let Some((runner, opened)) = Runner::open(&self.repo, &self.plugins, request.clone())? else {
                    return Ok(None);
                };
                Ok(Some(RunHandle { run, opened, runner: Some(thread::spawn(move || runner.run())) }))
            }
        }
    }
}
