//! Reports what became of each task of a run, and where the run's time went.

mod markdown;

use std::collections::HashMap;

use super::{Caller, Result, Run, Service};
use crate::engine::State;
use crate::job::{RunContext, work_ref};
use crate::protocol::{OfRun, Report, Span, SpanKind, TaskReport};
use crate::secrets::Secrets;
use crate::store::time_spent;

#[derive(Clone, Copy, Default)]
struct TaskTime {
    agent_ms: u64,
    check_ms: u64,
}

impl Service {
    pub fn report(&self, params: OfRun, _: &Caller) -> Result<Report> {
        self.run(params.run.as_deref())?.report()
    }
}

impl Run {
    pub(super) fn report(&self) -> Result<Report> {
        let (timeline, state) = self.timeline()?;
        let status = self.status()?;
        let times = time_by_task(&timeline.spans);
        let mut refs = self.refs_by_folder(&state)?;
        let mut tasks = Vec::new();
        for task in status.tasks {
            let TaskTime { agent_ms, check_ms } = times.get(task.id.as_str()).copied().unwrap_or_default();
            let scope_changes =
                state.task(&task.id).map(|entry| entry.verdicts.amended_paths.clone()).unwrap_or_default();
            let task_refs = refs.remove(&work_ref(&self.id, &task.id, "")).unwrap_or_default();
            tasks.push(TaskReport { task, agent_ms, check_ms, scope_changes, refs: task_refs });
        }
        let context = self.context(&state).ok();
        let unknown = Secrets::default();
        let secrets = context.as_ref().map_or(&unknown, RunContext::secrets);
        // A goal whose secrets cannot be masked is left blank.
        let mask = |goal: String| if context.is_some() { secrets.mask(&goal) } else { String::new() };
        let mut report = Report {
            run: status.run,
            goal: status.goal.map(mask),
            state: status.state,
            reason: status.reason,
            branch: status.branch,
            verified: status.verified,
            usage: status.usage,
            time: time_spent(&timeline.spans),
            critical_path: timeline.critical_path,
            tasks,
            warnings: status.warnings,
            markdown: String::new(),
        };
        report.markdown = markdown::render(&report, secrets)?;
        Ok(report)
    }

    /// Groups the run's refs, in all its repositories, by their name up to the last `/`. Each task has one such folder.
    fn refs_by_folder(&self, state: &State) -> Result<HashMap<String, Vec<String>>> {
        let mut refs: HashMap<String, Vec<String>> = HashMap::new();
        for at in state.repos() {
            for name in self.repo(state, at)?.refs_in(&format!("refs/laneway/{}", self.id))? {
                let folder = name.trim_end_matches(|c: char| c != '/').to_owned();
                refs.entry(folder).or_default().push(name);
            }
        }
        Ok(refs)
    }
}

fn time_by_task(spans: &[Span]) -> HashMap<&str, TaskTime> {
    let mut times: HashMap<&str, TaskTime> = HashMap::new();
    for span in spans {
        for task in &span.tasks {
            let time = times.entry(task.as_str()).or_default();
            let total = if span.kind == SpanKind::Check { &mut time.check_ms } else { &mut time.agent_ms };
            *total += span.end_ms - span.start_ms;
        }
    }
    times
}
