//! Hosts a run in a process that is no descendant of its client, since editors kill their whole tree on closing.
//!
//! The client starts a go-between, which starts the host and exits. The host reads a [`StartRequest`] from stdin, and
//! answers on stdout once the run is in the journal.

use std::io::{self, BufRead, BufReader, Write};
use std::process::Stdio;
use std::sync::Arc;

use super::client::encode;
use super::{Opened, Runner, StartRequest};
use crate::dirs;
use crate::git::Repo;
use crate::model::{Problem, ProblemKind};
use crate::plugin::Plugins;
use crate::process::{self, own_command};

pub const GO_BETWEEN: &str = "__detach";
pub const HOST: &str = "__host";

/// Returns `None` while another process has the run.
pub fn launch(repo: &Repo, request: &StartRequest) -> Result<Option<Opened>, Problem> {
    let folder = dirs::run(repo.common_dir(), request.run());
    dirs::create_private(&folder)?;
    let log = folder.join("runner.log");
    let mut command = own_command(GO_BETWEEN)?;
    command.current_dir(repo.root()).stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(dirs::append_to(&log)?);
    let mut go_between = command.spawn()?;
    let (stdin, stdout) = (go_between.stdin.take(), go_between.stdout.take());
    go_between.wait()?;
    let mut answer = String::new();
    if let (Some(mut stdin), Some(stdout)) = (stdin, stdout) {
        stdin.write_all(&encode(request)?)?;
        BufReader::new(stdout).read_line(&mut answer)?;
    }
    serde_json::from_str(&answer).map_err(|_| {
        Problem::new(ProblemKind::System, "the runner died as it started").hint(format!("see {}", log.display()))
    })?
}

pub fn go_between() -> io::Result<()> {
    own_command(HOST)?.spawn().map(drop)
}

pub fn host() -> Result<(), Problem> {
    process::become_daemon()?;
    let (runner, answer) = match open() {
        Ok(Some((runner, opened))) => (Some(runner), Ok(Some(opened))),
        Ok(None) => (None, Ok(None)),
        Err(problem) => (None, Err(problem)),
    };
    // The run goes on whether or not the client is still there to hear.
    let _ = io::stdout().write_all(&encode(&answer)?);
    runner.map(Runner::run).transpose().map(drop)
}

fn open() -> Result<Option<(Runner, Opened)>, Problem> {
    let mut line = String::new();
    io::stdin().read_line(&mut line)?;
    let request = serde_json::from_str(&line).map_err(io::Error::from)?;
    Runner::open(&Repo::discover(&std::env::current_dir()?)?, &Arc::new(Plugins::built_in()?), request)
}
