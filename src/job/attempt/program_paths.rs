//! Works out what an agent's program needs in the sandbox, and notices when it changes its own settings.

use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};

use crate::dirs;
use crate::model::{Agent, Problem, ProblemKind};
use crate::plugin::{Plugins, ProgramPaths, ProviderPaths};
use crate::sandbox::{Needs, Sandbox, expand};
use crate::text::list;

/// An agent gets the paths of its harness, and those of any other harness whose program its command names.
pub fn needs_of(agent: &Agent, plugins: &Plugins) -> Needs {
    let words = agent.program.iter().chain(&agent.command);
    let names: Vec<&str> = words.filter_map(|word| program_name(word)).collect();
    let mut needs = Needs::default();
    for (plugin, manifest) in plugins.harnesses() {
        let mut programs = manifest.program.iter().chain(&manifest.sandbox.other_programs);
        if plugin.manifest.name == agent.harness || programs.any(|program| names.contains(&program.as_str())) {
            add_paths(&mut needs, &manifest.sandbox, agent);
        }
    }
    needs
}

/// Returns `tool` for a path to it, and for a package such as `@scope/tool@1.0`.
fn program_name(word: &str) -> Option<&str> {
    Path::new(word).file_name()?.to_str()?.split('@').next()
}

fn add_paths(needs: &mut Needs, paths: &ProgramPaths, agent: &Agent) {
    let expand_all = |paths: &[String]| paths.iter().filter_map(|path| expand(path)).collect::<Vec<_>>();
    let settings = expand_all(&paths.settings);
    let mut texts: Vec<String> = settings.iter().filter_map(|file| crate::text::read(file).ok()).collect();
    texts.extend(agent.model.iter().chain(&agent.command).chain(&agent.args).cloned());
    for provider in paths.providers.iter().filter(|provider| is_chosen(provider, &texts)) {
        needs.read.extend(expand_all(&provider.read));
        needs.write.extend(expand_all(&provider.write));
        needs.variables.extend(provider.env.iter().cloned());
    }
    needs.write.extend(expand_all(&paths.state));
    needs.read.extend(expand_all(&paths.read));
    needs.protect.extend(settings);
}

fn is_chosen(provider: &ProviderPaths, texts: &[String]) -> bool {
    let is_set = |name: &str| std::env::var(name).is_ok_and(|value| !matches!(value.as_str(), "" | "0" | "false"));
    provider.chosen_by.iter().any(|word| is_set(word) || texts.iter().any(|text| text.contains(word)))
}

/// The settings of an agent's program that the sandbox cannot make read-only, as they were before the program ran.
pub struct WatchedSettings(Vec<(PathBuf, String)>);

impl WatchedSettings {
    pub fn before_run(sandbox: Option<&Sandbox>, needs: &Needs) -> Self {
        let Some(sandbox) = sandbox else { return Self(Vec::new()) };
        let is_protected =
            |path: &PathBuf| sandbox.backend().can_restrict_within_writable() && path.exists() && !path.is_symlink();
        let unprotected = needs.protect.iter().filter(|path| !is_protected(path));
        Self(unprotected.map(|path| (path.clone(), digest_of(path))).collect())
    }

    /// The program would later run a hook from these files outside the sandbox, so a person must see a change.
    pub fn require_unchanged(&self) -> Result<(), Problem> {
        let changed: Vec<_> =
            self.0.iter().filter(|(path, before)| digest_of(path) != *before).map(|(path, _)| path.display()).collect();
        if changed.is_empty() {
            return Ok(());
        }
        let cause =
            format!("{} changed while an agent ran, and can name commands to run outside the sandbox", list(changed));
        Err(Problem::new(ProblemKind::System, cause).hint("look at the change before you go on"))
    }
}

/// An empty folder has the same digest as a missing one.
fn digest_of(path: &Path) -> String {
    let entries = walkdir::WalkDir::new(path).sort_by_file_name().into_iter().flatten();
    let mut parts = Vec::new();
    for entry in entries.filter(|entry| !entry.file_type().is_dir()) {
        let contents =
            if entry.path().is_file() { std::fs::read(entry.path()).unwrap_or_default() } else { Vec::new() };
        parts.push(dirs::digest([entry.path().as_os_str().as_bytes(), &contents]));
    }
    parts.concat()
}
