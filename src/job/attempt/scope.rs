//! Holds a change against its task's scope.

use std::collections::{HashMap, HashSet};
use std::path::Path;

use crate::config;
use crate::git::FileChange;
use crate::job::{RepoContext, Result};
use crate::model::plan::{Scope, Task};
use crate::model::{AttemptRequest, Enforcement, Problem, ProblemKind, Work};

const PROTECTED_FOLDERS: [&str; 2] = [".laneway", ".forge"];
const LOCK_FILES: [(&str, &str); 13] = [
    ("Cargo.lock", "Cargo.toml"),
    ("package-lock.json", "package.json"),
    ("pnpm-lock.yaml", "package.json"),
    ("yarn.lock", "package.json"),
    ("bun.lock", "package.json"),
    ("bun.lockb", "package.json"),
    ("uv.lock", "pyproject.toml"),
    ("poetry.lock", "pyproject.toml"),
    ("Pipfile.lock", "Pipfile"),
    ("go.sum", "go.mod"),
    ("Gemfile.lock", "Gemfile"),
    ("composer.lock", "composer.json"),
    ("mix.lock", "mix.exs"),
];

/// The changed paths that lie outside the scope, by what becomes of them.
#[derive(Default)]
pub struct Verdict {
    pub amended: Vec<String>,
    /// Stray logs, which are kept out of the commit.
    pub litter: Vec<String>,
    pub tolerated: Vec<String>,
    pub refused: Vec<String>,
    /// Refused too, in every mode.
    pub protected: Vec<String>,
}

pub fn judge(
    jobs: RepoContext,
    request: &AttemptRequest,
    work: &Work,
    changes: &[(String, FileChange)],
) -> Result<Verdict> {
    let task = &request.task;
    let enforcement =
        if task.scope.is_empty() { Enforcement::Off } else { task.enforcement.unwrap_or(jobs.settings.enforcement) };
    let scope = Scope::new(&task.scope)
        .and_then(|scope| scope.matcher())
        .map_err(|error| Problem::new(ProblemKind::Plan, error))?;
    let own_files: Vec<&Path> = changes
        .iter()
        .map(|(path, _)| path)
        .chain(&task.scope)
        .filter(|path| scope.is_match(path))
        .map(Path::new)
        .collect();
    let own_stems: HashSet<&str> = own_files.iter().map(|path| stem(path)).collect();
    let is_own_lock = |path: &Path| {
        LOCK_FILES.iter().filter(|(lock, _)| path.ends_with(lock)).any(|(_, manifest)| {
            // A workspace keeps one lock file, above its members' manifests.
            let is_member = |file: &&Path| file.ends_with(manifest) && file.starts_with(folder(path));
            scope.is_match(path.with_file_name(manifest)) || own_files.iter().any(is_member)
        })
    };
    let mut folders = HashMap::new();
    let mut is_beside_own = |path: &Path| {
        *folders.entry(folder(path).to_owned()).or_insert_with(|| {
            let entries = jobs.repo.read_folder(&work.commit, &folder(path).to_string_lossy()).unwrap_or_default();
            entries.iter().any(|(name, is_folder)| !is_folder && scope.is_match(path.with_file_name(name)))
        })
    };

    let mut verdict = Verdict::default();
    for (name, change) in changes.iter().filter(|(path, _)| !request.accepted_paths.contains(path)) {
        let (path, is_new) = (Path::new(name), *change == FileChange::Added);
        let list = if is_protected(jobs, path) && !names(task, name) {
            &mut verdict.protected
        } else if enforcement == Enforcement::Off || scope.is_match(path) {
            continue;
        } else if is_new && !name.contains('/') && name.ends_with(".log") {
            &mut verdict.litter
        } else if is_own_lock(path)
            || (*change != FileChange::Deleted && tested_stem(path).is_some_and(|tested| own_stems.contains(tested)))
            || (is_new && is_beside_own(path))
        {
            &mut verdict.amended
        } else if enforcement == Enforcement::Warn {
            &mut verdict.tolerated
        } else {
            &mut verdict.refused
        };
        list.push(name.clone());
    }
    Ok(verdict)
}

/// What decides whether work is accepted must not be changed by that work in passing.
fn is_protected(jobs: RepoContext, path: &Path) -> bool {
    let mut baselines = jobs.checks().filter_map(|check| check.baseline.as_ref());
    let reviewers = jobs.settings.reviewer.iter().filter_map(|name| jobs.settings.agents.get(name));
    let mut reviewer_files = reviewers.flat_map(|agent| agent.command.iter().chain(&agent.program).chain(&agent.args));
    path == config::FILE
        || reviewer_files.any(|file| path == file.trim_start_matches("./"))
        || PROTECTED_FOLDERS.iter().any(|folder| path.starts_with(folder))
        || baselines.any(|baseline| path == baseline.trim_start_matches("./"))
}

/// Whether the scope means this very file, rather than covering it by a broad pattern.
pub fn names(task: &Task, path: &str) -> bool {
    task.scope.iter().map(|pattern| pattern.trim_start_matches("./")).any(|pattern| {
        let aims_at_folder = PROTECTED_FOLDERS.iter().any(|folder| Path::new(pattern).starts_with(folder));
        let covers =
            || Scope::new(&[pattern]).and_then(|scope| scope.matcher()).is_ok_and(|scope| scope.is_match(path));
        pattern == path || (aims_at_folder && covers())
    })
}

/// For a test file, the name of what it tests: `limit` for `test_limit.py`, `limit.spec.ts` or `tests/limit.rs`.
fn tested_stem(path: &Path) -> Option<&str> {
    let (name, stem) = (path.file_name()?.to_str()?, stem(path));
    let by_affix = stem.strip_prefix("test_").or_else(|| {
        ["_test", "_tests", "_spec", "-test", "Test", "Tests"].iter().find_map(|suffix| stem.strip_suffix(suffix))
    });
    let in_test_folder =
        folder(path).iter().any(|part| ["test", "tests", "__tests__", "spec"].iter().any(|known| part == *known));
    by_affix.or((in_test_folder || name.contains(".test.") || name.contains(".spec.")).then_some(stem))
}

fn stem(path: &Path) -> &str {
    path.file_prefix().and_then(|prefix| prefix.to_str()).unwrap_or_default()
}

fn folder(path: &Path) -> &Path {
    path.parent().unwrap_or(path)
}
