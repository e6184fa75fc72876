//! Starts over: a new run of an earlier run's tasks, as the plan now has them. The earlier run keeps all its work.

use std::collections::{BTreeSet, HashSet};

use super::{Project, Result, Service};
use crate::engine::{Refusal, State};
use crate::model::plan::{self, Attachment, Plan, SelectError, Selection, Source, Standing, Task, TaskKind};
use crate::model::{Problem, ProblemKind};
use crate::present;
use crate::protocol::StartRun;
use crate::source::ReadRequest;

pub(super) struct Restart {
    earlier: State,
}

impl Service {
    /// Fills in the earlier run's options, where `params` gives none of its own.
    pub(super) fn prepare_restart(&self, run: &str, params: &mut StartRun) -> Result<Restart> {
        if !params.sources.is_empty() || params.tasks.is_some() {
            return Err(Problem::new(ProblemKind::Refused, "a restart takes its tasks from the earlier run")
                .hint("leave out the sources and the tasks"));
        }
        let run = self.run_to_change(Some(run))?;
        let earlier = run.state()?;
        if run.liveness()?.is_alive() && !earlier.is_over() {
            return Err(present::refusal(&earlier, &Refusal::Running, &earlier.offers_while_running()));
        }
        let spec = &earlier.spec;
        let options = spec.options.clone();
        params.base = params.base.take().or(spec.base_branch.clone()).or(Some(spec.base.clone()));
        params.goal = params.goal.take().or(spec.goal.clone());
        params.jobs = params.jobs.or(options.jobs);
        params.agent = params.agent.take().or(options.agent);
        params.model = params.model.take().or(options.model);
        params.until = params.until.take().or(options.until);
        params.max_rounds = params.max_rounds.or(options.max_rounds);
        params.budget = params.budget.or(options.budget);
        params.integrate |= options.integrate;
        params.unverified |= options.unverified;
        if params.checks.is_empty() {
            params.checks = options.checks;
        }
        Ok(Restart { earlier })
    }
}

impl Restart {
    pub fn plan(&self, project: &Project, base: &str) -> Result<Plan> {
        let origins = self.tasks().filter_map(|task| task.origin.as_ref());
        let sources: BTreeSet<Source> = origins.map(|origin| origin.source.clone()).collect();
        let sources = Vec::from_iter(sources);
        let extra = Plan { tasks: self.inline_tasks(), ..Plan::default() };
        let plan = project.sources().read(ReadRequest { sources: &sources, extra, base: Some(base) })?;
        project.mark_integrated_tasks_done(plan)?.require_valid()
    }

    /// Returns the earlier run's tasks that are still open, with their open prerequisites.
    pub fn select(&self, plan: &Plan, max_tasks: Option<usize>) -> std::result::Result<Selection, SelectError> {
        let earlier_ids: HashSet<&String> = self.tasks().map(|task| &task.id).collect();
        let is_wanted = |task: &&Task| task.standing != Standing::Done && earlier_ids.contains(&task.id);
        let ids: Vec<String> = plan.tasks.iter().filter(is_wanted).map(|task| task.id.clone()).collect();
        if ids.is_empty() {
            return Ok(Selection { tasks: Vec::new(), left_out: Vec::new() });
        }
        plan::select(&plan.tasks, &ids, max_tasks)
    }

    pub fn attachments(&self) -> Vec<Attachment> {
        self.earlier.spec.attachments.clone()
    }

    fn tasks(&self) -> impl Iterator<Item = &Task> {
        self.earlier.spec.tasks.iter().map(|task| &**task).filter(|task| task.kind == TaskKind::Work)
    }

    /// An inline task has no file to be read from, so it is taken as the earlier run pinned it.
    fn inline_tasks(&self) -> Vec<Task> {
        let (integrated, _) = self.earlier.claims();
        let integrated: HashSet<String> = self.earlier.ids(integrated).into_iter().collect();
        let mut tasks: Vec<Task> = self.tasks().filter(|task| task.origin.is_none()).cloned().collect();
        for task in &mut tasks {
            task.needs.retain(|need| !self.earlier.spec.done.contains(need));
            task.attachments.retain(|attachment| !self.earlier.spec.attachments.contains(attachment));
            if integrated.contains(&task.id) {
                task.standing = Standing::Done;
            }
        }
        tasks
    }
}
