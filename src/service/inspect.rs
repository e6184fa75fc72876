//! Shows one task's change and its logs.

use std::fmt::Write;
use std::path::Path;

use super::{Caller, Result, Service, task_in};
use crate::engine::HOME;
use crate::git::{Binaries, Patch, Repo};
use crate::job::task_folder;
use crate::model::CommitId;
use crate::protocol::{Event, OfTask, TaskDiff, TaskLog};
use crate::{dirs, present, text};

const MAX_DIFF_BYTES: usize = 32 << 20;

impl Service {
    /// Shows the task's commit once it has landed, and before that its latest saved work.
    pub fn diff(&self, params: OfTask, _: &Caller) -> Result<TaskDiff> {
        let run = self.run(params.run.as_deref())?;
        let state = run.state()?;
        let entry = task_in(&state, &params.task)?;
        let landed = &entry.commits.work;
        let is_in_own_repo = landed.is_none() || entry.commit_in(entry.repo).is_some();
        let repo_at = if is_in_own_repo { entry.repo } else { HOME };
        let repo = run.repo(&state, repo_at)?;
        let mut patch = match (landed, &entry.output.work) {
            (Some(_), _) => landed_patch(&repo, &entry.all_commits_in(repo_at))?,
            (None, Some(work)) => repo.patch(&work.base, &work.commit, Binaries::Whole, MAX_DIFF_BYTES)?,
            (None, None) => Default::default(),
        };
        patch.bytes = run.context(&state)?.secrets().mask_bytes(&patch.bytes);
        Ok(TaskDiff { task: params.task, diff: patch.text(), truncated: patch.truncated, bytes: patch.bytes })
    }

    pub fn log(&self, params: OfTask, _: &Caller) -> Result<TaskLog> {
        let run = self.run(params.run.as_deref())?;
        let state = run.state()?;
        let entry = task_in(&state, &params.task)?;
        let folder = task_folder(&dirs::run(run.common_dir(), &run.id), &params.task);
        let mut log = String::new();
        for event in run.store.events_of(&run.id, &params.task)? {
            append_logs_of(&mut log, &event, &folder)?;
        }
        if let Some(reason) = present::task_reason(entry) {
            append_section(&mut log, &reason, None)?;
        }
        Ok(TaskLog { task: params.task, log: text::printable(&log) })
    }
}

/// A task that was sent back by the final checks has a commit for each repair too.
fn landed_patch(repo: &Repo, commits: &[&CommitId]) -> Result<Patch> {
    let mut whole = Patch::default();
    for commit in commits {
        let room = MAX_DIFF_BYTES.saturating_sub(whole.bytes.len());
        let patch = repo.patch(&repo.first_parent(commit)?, commit, Binaries::Whole, room)?;
        whole.bytes.extend(patch.bytes);
        whole.truncated |= patch.truncated;
    }
    Ok(whole)
}

/// Appends a section for each log that an event points to. `folder` is the task's folder.
fn append_logs_of(log: &mut String, event: &Event, folder: &Path) -> Result<()> {
    let heading = event.summary.as_deref().unwrap_or_default();
    match event.kind.as_str() {
        "task.started" | "review.started" => {
            let Some(number) = event.data.get("number") else { return Ok(()) };
            let setup_log = folder.join(format!("{number}.setup.log"));
            if setup_log.exists() {
                append_section(log, "worktree set-up", Some(&setup_log))?;
            }
            append_section(log, heading, Some(&folder.join(format!("{number}.log"))))?;
        }
        "task.rejected" => {
            let Some(failures) = event.data.get("failures") else { return append_section(log, heading, None) };
            for check in failures.as_array().into_iter().flatten() {
                if let Some(path) = check["failure"]["log"].as_str() {
                    append_section(log, heading, Some(Path::new(path)))?;
                }
            }
        }
        _ => {}
    }
    Ok(())
}

/// Appends a heading and, if the file exists, its text.
fn append_section(log: &mut String, heading: &str, file: Option<&Path>) -> Result<()> {
    let bytes = match file {
        Some(file) => dirs::if_found(fs_err::read(file))?.unwrap_or_default(),
        None => Vec::new(),
    };
    let _ = writeln!(log, "== {heading}\n{}", String::from_utf8_lossy(&bytes).trim_end());
    Ok(())
}
