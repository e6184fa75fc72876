//! Hosts a run in a process that is no descendant of its client, since editors kill their whole tree on closing.
//!
//! The client starts an intermediate process, which starts the host and exits, as in a double fork. The host reads a
//! [`StartRequest`] from stdin, and answers on stdout once the run is in the journal.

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

pub const INTERMEDIATE_SUBCOMMAND: &str = "__detach";
pub const HOST_SUBCOMMAND: &str = "__host";

/// Returns `None` while another process has the run.
pub fn launch(repo: &Repo, request: &StartRequest) -> Result<Option<Opened>, Problem> {
    let folder = dirs::run(repo.common_dir(), request.run());
    dirs::create_private(&folder)?;
    let log = folder.join("runner.log");
    let mut command = own_command(INTERMEDIATE_SUBCOMMAND)?;
    command.current_dir(repo.root()).stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(dirs::append_to(&log)?);
    let mut intermediate = command.spawn()?;
    // The host inherits these pipes. They are taken first, since waiting would close stdin.
    let stdin = intermediate.stdin.take();
    let stdout = intermediate.stdout.take();
    intermediate.wait()?;
    let mut answer = String::new();
    if let Some(mut stdin) = stdin
        && let Some(stdout) = stdout
    {
        stdin.write_all(&encode(request)?)?;
        BufReader::new(stdout).read_line(&mut answer)?;
    }
    serde_json::from_str(&answer).map_err(|_| {
        Problem::new(ProblemKind::System, "the runner died as it started").hint(format!("see {}", log.display()))
    })?
}

/// The entry point of the intermediate process.
pub fn intermediate_main() -> io::Result<()> {
    own_command(HOST_SUBCOMMAND)?.spawn().map(drop)
}

/// The entry point of the host.
pub fn host_main() -> Result<(), Problem> {
    process::become_daemon()?;
    let (runner, answer) = match open_runner() {
        Ok(Some((runner, opened))) => (Some(runner), Ok(Some(opened))),
        Ok(None) => (None, Ok(None)),
        Err(problem) => (None, Err(problem)),
    };
    // The run goes on whether or not the client is still there to read the answer.
    let _ = io::stdout().write_all(&encode(&answer)?);
    if let Some(runner) = runner {
        runner.run()?;
    }
    Ok(())
}

fn open_runner() -> Result<Option<(Runner, Opened)>, Problem> {
    let mut line = String::new();
    io::stdin().read_line(&mut line)?;
    let request = serde_json::from_str(&line).map_err(io::Error::from)?;
    let repo = Repo::discover(&std::env::current_dir()?)?;
    let plugins = Arc::new(Plugins::built_in()?);
    Runner::open(&repo, &plugins, request)
}
