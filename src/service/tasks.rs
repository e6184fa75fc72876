//! Lists a plan's tasks, without running any.

use super::{Caller, Result, Service};
use crate::protocol::{ListTasks, TaskList};
use crate::source::ReadRequest;

impl Service {
    pub fn list_tasks(&self, params: ListTasks, _: &Caller) -> Result<TaskList> {
        let project = self.project()?;
        let folder = self.folder()?;
        let reader = project.sources().with_buffers(&folder, params.buffers);
        let sources = reader.locate(&folder, &params.sources, params.unit, params.goal.as_ref())?;
        let plan = reader.read(ReadRequest { sources: &sources, ..ReadRequest::default() })?;
        let plan = project.mark_integrated_tasks_done(plan)?;
        Ok(TaskList {
            root: project.repo.root().display().to_string(),
            tasks: plan.tasks.into_iter().map(Into::into).collect(),
            diagnostics: plan.diagnostics,
        })
    }
}
