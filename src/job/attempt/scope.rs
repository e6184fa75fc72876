//! Checks a change against its task's scope.

use std::collections::{HashMap, HashSet};
use std::path::Path;

use crate::config;
use crate::git::FileChange;
use crate::job::{RepoContext, Result};
use crate::model::plan::{Scope, Task};
use crate::model::{AttemptRequest, Enforcement, Problem, ProblemKind, Work};

const PROTECTED_FOLDERS: [&str; 2] = [".laneway", ".forge"];
/// Each lock file is listed with its manifest.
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
    /// These paths belong with the files in scope, as a test or a lock file does, so the scope grows to hold them.
    pub amended: Vec<String>,
    /// These new logs in the root folder are kept out of the commit.
    pub stray_logs: Vec<String>,
    /// These paths land with a warning.
    pub tolerated: Vec<String>,
    /// These paths get the work rejected.
    pub refused: Vec<String>,
    /// These paths get the work rejected even when scopes are not enforced.
    pub protected: Vec<String>,
}

pub fn judge(
    context: RepoContext,
    request: &AttemptRequest,
    work: &Work,
    changes: &[(String, FileChange)],
) -> Result<Verdict> {
    let task = &request.task;
    let enforcement =
        if task.scope.is_empty() { Enforcement::Off } else { task.enforcement.unwrap_or(context.settings.enforcement) };
    let scope = Scope::new(&task.scope)
        .and_then(|scope| scope.matcher())
        .map_err(|error| Problem::new(ProblemKind::Plan, error))?;
    let mut own_files: Vec<&Path> = Vec::new();
    for path in changes.iter().map(|(path, _)| path).chain(&task.scope) {
        if scope.is_match(path) {
            own_files.push(Path::new(path));
        }
    }
    let own_stems: HashSet<&str> = own_files.iter().map(|path| stem(path)).collect();
    let is_in_scope = |path: &Path| scope.is_match(path);
    let mut folders = HashMap::new();
    let mut is_beside_own = |path: &Path| {
        *folders.entry(folder(path).to_owned()).or_insert_with(|| {
            let entries = context.repo.read_folder(&work.commit, &folder(path).to_string_lossy()).unwrap_or_default();
            entries.iter().any(|(name, is_folder)| !is_folder && scope.is_match(path.with_file_name(name)))
        })
    };

    let mut verdict = Verdict::default();
    for (name, change) in changes {
        if is_accepted(request, name) {
            continue;
        }
        let path = Path::new(name);
        let is_new = *change == FileChange::Added;
        let list = if is_protected(context, path) && !names_file(task, name) {
            &mut verdict.protected
        } else if enforcement == Enforcement::Off || scope.is_match(path) {
            continue;
        } else if is_new && !name.contains('/') && name.ends_with(".log") {
            &mut verdict.stray_logs
        } else if is_own_lock_file(path, &own_files, is_in_scope)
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

/// Returns whether the user has accepted a path, or a folder that holds it. An accepted folder ends in a slash.
pub fn is_accepted(request: &AttemptRequest, path: &str) -> bool {
    let covers =
        |accepted: &String| accepted == path || (accepted.ends_with('/') && path.starts_with(accepted.as_str()));
    request.accepted_paths.iter().any(covers)
}

/// Returns whether the task's scope means this very folder or something in it, rather than a folder around it.
pub fn names_folder(task: &Task, folder: &Path) -> bool {
    task.scope.iter().any(|pattern| Path::new(pattern.trim_start_matches("./")).starts_with(folder))
}

/// Returns whether `path` is the lock file of a manifest that is in scope.
fn is_own_lock_file(path: &Path, own_files: &[&Path], is_in_scope: impl Fn(&Path) -> bool) -> bool {
    let Some((_, manifest)) = LOCK_FILES.iter().find(|(lock_file, _)| path.ends_with(lock_file)) else { return false };
    // A workspace keeps one lock file, above its members' manifests.
    let is_member = |file: &&Path| file.ends_with(manifest) && file.starts_with(folder(path));
    is_in_scope(&path.with_file_name(manifest)) || own_files.iter().any(is_member)
}

/// The files that decide whether work is accepted must not be changed by that work in passing.
fn is_protected(context: RepoContext, path: &Path) -> bool {
    let mut baselines = context.checks().filter_map(|check| check.baseline.as_ref());
    let reviewers = context.settings.reviewer.iter().filter_map(|name| context.settings.agents.get(name));
    let mut reviewer_files = reviewers.flat_map(|agent| agent.command.iter().chain(&agent.program).chain(&agent.args));
    path == config::FILE
        || reviewer_files.any(|file| path == file.trim_start_matches("./"))
        || PROTECTED_FOLDERS.iter().any(|folder| path.starts_with(folder))
        || baselines.any(|baseline| path == baseline.trim_start_matches("./"))
}

/// Returns whether the task's scope means this very file, rather than covering it by a broad pattern.
pub fn names_file(task: &Task, path: &str) -> bool {
    for pattern in &task.scope {
        let pattern = pattern.trim_start_matches("./");
        if pattern == path {
            return true;
        }
        let is_in_protected_folder = PROTECTED_FOLDERS.iter().any(|folder| Path::new(pattern).starts_with(folder));
        if is_in_protected_folder
            && let Ok(matcher) = Scope::new(&[pattern]).and_then(|scope| scope.matcher())
            && matcher.is_match(path)
        {
            return true;
        }
    }
    false
}

/// Returns the name of what a test file tests: `limit` for `test_limit.py`, `limit.spec.ts` or `tests/limit.rs`.
fn tested_stem(path: &Path) -> Option<&str> {
    let name = path.file_name()?.to_str()?;
    let stem = stem(path);
    if let Some(tested) = stem.strip_prefix("test_") {
        return Some(tested);
    }
    for suffix in ["_test", "_tests", "_spec", "-test", "Test", "Tests"] {
        if let Some(tested) = stem.strip_suffix(suffix) {
            return Some(tested);
        }
    }
    let in_test_folder =
        folder(path).iter().any(|part| ["test", "tests", "__tests__", "spec"].iter().any(|known| part == *known));
    if in_test_folder || name.contains(".test.") || name.contains(".spec.") { Some(stem) } else { None }
}

fn stem(path: &Path) -> &str {
    path.file_prefix().and_then(|prefix| prefix.to_str()).unwrap_or_default()
}

fn folder(path: &Path) -> &Path {
    path.parent().unwrap_or(path)
}
