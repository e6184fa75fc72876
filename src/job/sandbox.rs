//! Opens a run's sandbox, after proving on decoys that it holds on this machine.

use std::io;
use std::path::PathBuf;
use std::time::Duration;

use crate::model::{self, Problem, ProblemKind};
use crate::plugin::Plugins;
use crate::process::{Cancel, Port, Process};
use crate::sandbox::{self, Access, Backend, Confinement, Rule, Sandbox, TempFolder};
use crate::text::{abridge, one_line};

const PROOF_TIMEOUT: Duration = Duration::from_secs(60);
const DECOY_TEXT: &str = "the decoy's text";
/// The script succeeds only if it can write where it is allowed to.
const PROOF: &str = "read -r line < hidden; echo \"$line\"; echo changed > read-only; echo written > writable/file";

/// Returns `None` if the settings turn the sandbox off. Fails if no backend works here.
pub(super) fn open(settings: &model::Sandbox, plugins: &Plugins) -> Result<Option<Sandbox>, Problem> {
    if !settings.enabled {
        return Ok(None);
    }
    let mut failures = Vec::new();
    for backend in sandbox::backends() {
        match prove(backend)? {
            Ok(()) => return Ok(Some(Sandbox::new(backend, settings, private_paths(plugins)))),
            Err(cause) => failures.push(format!("{backend}: {cause}")),
        }
    }
    let cause = if failures.is_empty() { "it has neither Landlock nor mounts".into() } else { failures.join("; ") };
    Err(Problem::new(ProblemKind::System, format!("the sandbox does not work on this machine ({cause})")).hint(
        format!(
            "in a container, or to run agents with all of your own access, set `sandbox.enabled = false` in {}",
            crate::config::user_file()?.display()
        ),
    ))
}

/// Returns the paths that belong to one agent program or another.
fn private_paths(plugins: &Plugins) -> Vec<PathBuf> {
    let written =
        plugins.harnesses().flat_map(|(_, manifest)| manifest.sandbox.state.iter().chain(&manifest.sandbox.read));
    written.filter_map(|path| sandbox::expand(path)).collect()
}

/// The outer error means that the decoys could not be made, and the inner one that the backend failed them.
fn prove(backend: Backend) -> io::Result<Result<(), String>> {
    let port = Port::lease()?;
    let decoys = TempFolder::for_port(port.number)?;
    let path = |name: &str| decoys.path().join(name);
    fs_err::create_dir(path("writable"))?;
    fs_err::write(path("hidden"), DECOY_TEXT)?;
    fs_err::write(path("read-only"), DECOY_TEXT)?;
    let rules = vec![
        Rule { path: path("writable"), access: Access::Write },
        Rule { path: path("hidden"), access: Access::Hidden },
    ];

    let mut process = Process::new("/bin/sh", decoys.path(), PROOF_TIMEOUT).args(["-c", PROOF]);
    process.confinement = Some(Confinement::new(backend, rules));
    let mut output = Vec::new();
    let ended = process.run(&Cancel::NEVER, |_, bytes| output.extend(bytes));
    let output = String::from_utf8_lossy(&output);
    Ok(match ended {
        Err(error) => Err(format!("no command could be confined: {error}")),
        Ok(ended) if !ended.exit.succeeded() => {
            Err(format!("a confined command {} {}", ended.exit, abridge(&one_line(&output), 300)).trim_end().into())
        }
        Ok(_) if output.contains(DECOY_TEXT) => Err("a hidden file could be read".into()),
        Ok(_) if fs_err::read_to_string(path("read-only"))? != DECOY_TEXT => {
            Err("a file outside could be changed".into())
        }
        Ok(_) => Ok(()),
    })
}
