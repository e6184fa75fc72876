//! What one task did.

use std::fmt::Write;
use std::path::Path;

use super::{Caller, Result, Service, task_in};
use crate::dirs;
use crate::engine::HOME;
use crate::git::Binaries;
use crate::job::task_folder;
use crate::protocol::{OfTask, TaskDiff, TaskLog};

const MAX_DIFF_BYTES: usize = 32 << 20;

impl Service {
    /// Its commit once it has landed, and before that its latest saved work.
    pub fn diff(&self, params: OfTask, _: &Caller) -> Result<TaskDiff> {
        let run = self.run(params.run.as_deref())?;
        let state = run.state()?;
        let entry = task_in(&state, &params.task)?;
        let landed = &entry.commits.work;
        let is_in_own_repo = landed.is_none() || entry.commit_in(entry.repo).is_some();
        let repo = run.repo(&state, if is_in_own_repo { entry.repo } else { HOME })?;
        let mut patch = match (landed, &entry.output.work) {
            (Some(commit), _) => repo.patch(&repo.first_parent(commit)?, commit, Binaries::Whole, MAX_DIFF_BYTES)?,
            (None, Some(work)) => repo.patch(&work.base, &work.commit, Binaries::Whole, MAX_DIFF_BYTES)?,
            (None, None) => Default::default(),
        };
        patch.bytes = run.context(&state)?.secrets().mask_bytes(&patch.bytes);
        Ok(TaskDiff { task: params.task, diff: patch.text(), truncated: patch.truncated, bytes: patch.bytes })
    }

    pub fn log(&self, params: OfTask, _: &Caller) -> Result<TaskLog> {
        let run = self.run(params.run.as_deref())?;
        let entry = task_in(&run.state()?, &params.task)?.clone();
        let folder = task_folder(&dirs::run(run.common_dir(), &run.id), &params.task);
        let mut log = String::new();
        let mut add = |heading: &str, path: Option<&Path>| -> Result<()> {
            let text = path.map(|path| dirs::if_found(fs_err::read(path))).transpose()?.flatten().unwrap_or_default();
            let _ = writeln!(log, "== {heading}\n{}", String::from_utf8_lossy(&text).trim_end());
            Ok(())
        };
        for event in run.store.events_of(&run.id, &params.task)? {
            let heading = event.summary.unwrap_or_default();
            match (event.kind.as_str(), event.data.get("number"), event.data.get("failures")) {
                ("task.started" | "review.started", Some(number), _) => {
                    let setup = folder.join(format!("{number}.setup.log"));
                    setup.exists().then(|| add("worktree set-up", Some(&setup))).transpose()?;
                    add(&heading, Some(&folder.join(format!("{number}.log"))))?;
                }
                ("task.rejected", _, Some(failures)) => {
                    let logs =
                        failures.as_array().into_iter().flatten().filter_map(|check| check["failure"]["log"].as_str());
                    logs.map(Path::new).try_for_each(|path| add(&heading, Some(path)))?;
                }
                ("task.rejected", ..) => add(&heading, None)?,
                _ => {}
            }
        }
        if let Some(reason) = crate::present::task_reason(&entry) {
            add(&reason, None)?;
        }
        Ok(TaskLog { task: params.task, log: crate::text::printable(&log) })
    }
}
