//! Finds out whether an agent's program is too old for its harness, before an attempt is spent on it.

use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::sync::LazyLock;
use std::time::Duration;
use std::{fmt, io, thread};

use regex::Regex;

use crate::dirs::{self, Durability};
use crate::model::{Agent, Problem, ProblemKind};
use crate::plugin::Plugins;
use crate::process::{Cancel, Channel, Exit, Process};
use crate::text::regex;

const TIMEOUT: Duration = Duration::from_secs(10);
const MAX_OUTPUT_BYTES: usize = 64 << 10;

/// A line that begins with a version, perhaps after the program's name. A number within a sentence does not match,
/// since it may be another program's version, or that of an update.
static VERSION_LINE: LazyLock<Regex> =
    LazyLock::new(|| regex(r"^(?:[A-Za-z][\w-]* )?(?:version )?v?([0-9]+(?:\.[0-9]+)+)"));

/// Fails if the program of one of these agents says that it is older than its harness supports.
///
/// This runs the programs, all at once, so nothing that only reads a plan may call it. A relative path is looked for in
/// `folder`. A program that is missing, or that gives no version, is let through.
pub fn require_supported_versions(plugins: &Plugins, agents: &[&Agent], folder: &Path) -> Result<(), Problem> {
    let mut requirements: Vec<Requirement> = Vec::new();
    for agent in agents {
        if let Some(requirement) = Requirement::of(agent, plugins, folder)
            && !requirements.contains(&requirement)
        {
            requirements.push(requirement);
        }
    }
    thread::scope(|scope| {
        let checks: Vec<_> = requirements.iter().map(|requirement| scope.spawn(move || requirement.check())).collect();
        for check in checks {
            check.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic))?;
        }
        Ok(())
    })
}

/// A program, and the oldest version of it that a harness supports.
#[derive(PartialEq)]
struct Requirement {
    harness: String,
    program: PathBuf,
    oldest: Version,
}

impl Requirement {
    fn of(agent: &Agent, plugins: &Plugins, folder: &Path) -> Option<Self> {
        let (_, manifest) = plugins.harness(&agent.harness)?;
        let oldest = Version::find_in(manifest.oldest_version.as_deref()?)?;
        let usual_name = manifest.program.as_deref()?;
        let program = agent.locate(plugins, &[folder]).ok()?;
        // Under another name, as with `npx` or `docker`, `--version` would say nothing of the agent.
        if program.file_name()?.to_str()? != usual_name {
            return None;
        }
        Some(Self { harness: agent.harness.clone(), program, oldest })
    }

    fn check(&self) -> Result<(), Problem> {
        let Self { harness, program, oldest } = self;
        let cache_file = cache_file_of(program).ok();
        if let Some(file) = &cache_file
            && let Ok(output) = fs_err::read_to_string(file)
            && self.unsupported_version_in(&output).is_none()
        {
            return Ok(());
        }
        let Some(output) = ask_version(program)? else { return Ok(()) };
        // A refusal is never cached, because a version manager's shim stays the same file after an upgrade.
        if let Some(found) = self.unsupported_version_in(&output) {
            let program = program.display();
            let cause = format!("{program} is version {found}, and the harness `{harness}` needs {oldest} or later");
            return Err(Problem::new(ProblemKind::Settings, cause).hint("upgrade it, or choose another agent"));
        }
        if let Some(file) = &cache_file
            && let Err(error) = write_cache(file, &output)
        {
            tracing::debug!("the version of {} was not cached: {error}", program.display());
        }
        Ok(())
    }

    fn unsupported_version_in(&self, output: &str) -> Option<Version> {
        Version::find_in(output).filter(|found| found.is_older_than(&self.oldest))
    }
}

/// Returns the version that the program prints, which is empty if it prints none. Returns `None` if the program fails.
fn ask_version(program: &Path) -> io::Result<Option<String>> {
    // A wrapper may ignore the option and start work, which must not happen in the user's checkout.
    let folder = tempfile::Builder::new().prefix("laneway-").tempdir()?;
    let mut stdout: Vec<u8> = Vec::new();
    let mut stderr: Vec<u8> = Vec::new();
    let process = Process::new(program, folder.path(), TIMEOUT).args(["--version"]);
    let ended = process.run(&Cancel::NEVER, |channel, bytes| {
        let output = if channel == Channel::Stdout { &mut stdout } else { &mut stderr };
        if output.len() < MAX_OUTPUT_BYTES {
            output.extend_from_slice(bytes);
        }
    })?;
    if ended.exit != Exit::Code(0) {
        return Ok(None);
    }
    // Only the version is kept, since the answer is cached and a wrapper may print anything.
    let found = Version::find_in(&String::from_utf8_lossy(&stdout))
        .or_else(|| Version::find_in(&String::from_utf8_lossy(&stderr)));
    Ok(Some(found.map(|version| version.to_string()).unwrap_or_default()))
}

/// Returns a path that changes whenever the program's file does.
fn cache_file_of(program: &Path) -> io::Result<PathBuf> {
    let resolved = fs_err::canonicalize(program)?;
    let file = fs_err::metadata(&resolved)?;
    // Package managers may give every release the same time of modification, so the time of change counts too.
    let stamp = format!("{} {} {} {}", file.len(), file.mtime(), file.ctime(), file.ctime_nsec());
    // One shim can serve several programs, so the path that leads to it counts too.
    let name = dirs::digest([program.as_os_str().as_bytes(), resolved.as_os_str().as_bytes(), stamp.as_bytes()]);
    Ok(dirs::version_cache()?.join(name))
}

fn write_cache(file: &Path, output: &str) -> io::Result<()> {
    dirs::create_private(&dirs::version_cache()?)?;
    dirs::replace_with(file, output.as_bytes(), Durability::Crash)
}

/// The numbers of a version, without any suffix such as `-beta.1`.
#[derive(Debug, PartialEq)]
struct Version(Vec<u64>);

impl Version {
    /// Returns the last version in the text, since a wrapper's own output comes before the program's.
    fn find_in(text: &str) -> Option<Self> {
        let found = text.lines().rev().find_map(|line| VERSION_LINE.captures(line.trim()))?;
        let numbers: Option<Vec<u64>> = found.get(1)?.as_str().split('.').map(|number| number.parse().ok()).collect();
        // Programs that are built from source call themselves 0.0.0.
        numbers.filter(|numbers| numbers.iter().any(|number| *number > 0)).map(Self)
    }

    fn is_older_than(&self, other: &Self) -> bool {
        let mut padded = self.0.clone();
        padded.resize(self.0.len().max(other.0.len()), 0);
        padded < other.0
    }
}

impl fmt::Display for Version {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        let numbers: Vec<String> = self.0.iter().map(u64::to_string).collect();
        f.write_str(&numbers.join("."))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_version_is_read_as_each_program_prints_it() {
        for (output, expected) in [
            ("2.1.361 (Claude Code)\n", Some("2.1.361")),
            ("codex-cli 0.182.0-alpha.3\n", Some("0.182.0")),
            ("Now using node v22.1.0\n1.12.0\nAn update to 1.13.0 is available\n", Some("1.12.0")),
            ("codex-cli 0.0.0\n", None),
            ("{\"cost\": 1.5}\n", None),
            ("99999999999999999999999.1\n", None),
            ("", None),
        ] {
            assert_eq!(Version::find_in(output).map(|version| version.to_string()).as_deref(), expected, "{output}");
        }
    }

    #[test]
    fn versions_are_compared_by_their_numbers() {
        assert!(Version(vec![0, 99, 0]).is_older_than(&Version(vec![0, 144, 0])));
        assert!(!Version(vec![2, 1]).is_older_than(&Version(vec![2, 1, 0])));
        assert!(!Version(vec![2, 1, 0]).is_older_than(&Version(vec![2, 1])));
    }
}
