//! Reads a plan, and starts a run of it.

use std::sync::Arc;
use std::thread::{self, JoinHandle};

use super::{Caller, Project, Result, Service, patiently};
use crate::engine::RunSpec;
use crate::job::branch_of;
use crate::plan::{self, Graph, Plan, Task};
use crate::protocol::{
    Diagnostic, ListTasks, ListedTask, Outline, Problem, ProblemKind, StartRun, TaskList, TaskSource,
};
use crate::runner::{Departure, Opened, Opening, Runner, detach};
use crate::{config, dirs, source};

#[derive(Clone, Copy, PartialEq)]
pub enum Hosting {
    /// On a thread of this process, which takes over Ctrl-C.
    Here,
    Detached,
}

/// A run that is going, from the side of the command that set it going.
pub struct Session {
    pub run: String,
    pub opened: Opened,
    pub(super) runner: Option<JoinHandle<Result<Departure>>>,
}

impl Session {
    /// Waits for a runner that is hosted here, and says whether Ctrl-C ended it.
    pub fn join(self) -> Result<bool> {
        let Some(runner) = self.runner else { return Ok(false) };
        Ok(runner.join().map_err(|_| Problem::new(ProblemKind::System, "Laneway met a bug of its own"))??
            == Departure::CtrlC)
    }
}

impl Service {
    pub fn list_tasks(&self, params: ListTasks, _: &Caller) -> Result<TaskList> {
        let project = self.project()?;
        let sources = project.sources().locate(&self.folder()?, &params.sources)?;
        let Plan { tasks, diagnostics, .. } = project.sources().read(&sources, Plan::default(), None)?;
        let list = |Task { id, title, needs, scope, done, origin, .. }| {
            let source =
                origin.map(|origin| TaskSource { format: origin.source.format, path: origin.path, line: origin.line });
            ListedTask { id, title, needs, scope, done, source }
        };
        Ok(TaskList { tasks: tasks.into_iter().map(list).collect(), diagnostics })
    }

    pub fn start_run(&self, params: StartRun, _: &Caller) -> Result<Outline> {
        Ok(self.start(params, Hosting::Detached)?.0)
    }

    /// There is no session for a dry run, or when no task is open.
    pub fn start(&self, mut params: StartRun, hosting: Hosting) -> Result<(Outline, Option<Session>)> {
        let (project, options) = (self.project()?, params.options());
        let start = project.repo.start(params.base.as_deref())?;
        let written = config::written(project.repo.root(), &project.plugins)?;
        let settings = config::complete(written.clone(), &project.plugins, &options)?;
        let plan = self.plan(&project, &mut params, &start.commit)?;
        let tasks = plan::select(&plan.tasks, &params.only, params.max_tasks)
            .map_err(|error| Problem::new(ProblemKind::Plan, error))?;

        let graph = Graph::new(tasks.iter());
        let ids = |positions: Vec<usize>| positions.into_iter().map(|at| tasks[at].id.clone()).collect();
        let mut outline = Outline {
            run: None,
            branch: None,
            base: start.commit.clone(),
            order: ids(graph.order()),
            critical_path: ids(graph.critical_path()),
            jobs: settings.jobs,
            agents: Vec::new(),
            checks: settings.checks.iter().map(|(name, check)| (name.clone(), check.run.clone())).collect(),
            verified: !settings.checks.is_empty(),
            warnings: plan
                .diagnostics
                .iter()
                .map(Diagnostic::to_string)
                .chain(project.settings_warnings(&settings))
                .collect(),
        };
        match project.agents_for(&settings, &tasks) {
            // A plan can be looked over on a machine that could not run it.
            Err(problem) if params.dry_run && problem.kind == ProblemKind::Settings => {
                outline.warnings.push(problem.with_hint())
            }
            agents => outline.agents = agents?,
        }
        if params.dry_run || tasks.is_empty() {
            return Ok((outline, None));
        }
        if options.integrate && !outline.verified && !options.unverified {
            return Err(super::control::unverified());
        }
        project.require_git()?;
        project.require_branch_space()?;
        outline.warnings.extend(project.checkout_warnings(&start, &tasks)?);

        // Held until the run is in the journal, so that two commands at once cannot both take the same tasks.
        let journal = dirs::journal(project.repo.common_dir());
        dirs::create_private(&journal)?;
        let _turn = dirs::lock(&journal.join("start.lock"))?;
        if !params.again {
            project.require_unclaimed(&tasks)?;
        }
        let id = format!("{}-{:04x}", jiff::Timestamp::now().strftime("%Y%m%d-%H%M%S"), fastrand::u16(..));
        (outline.run, outline.branch) = (Some(id.clone()), Some(branch_of(&id)));
        let spec = RunSpec {
            id,
            base: start.commit,
            base_branch: start.branch,
            goal: params.goal.or(plan.goal),
            tasks: tasks.into_iter().map(Arc::new).collect(),
            done: plan.tasks.into_iter().filter(|task| task.done).map(|task| task.id).collect(),
            settings: Arc::new(settings),
            written,
            options,
        };
        let opening = Opening::Start { spec: Box::new(spec), warnings: outline.warnings.clone() };
        Ok((outline, Some(patiently(opening.run(), || project.host(&opening, hosting))?)))
    }

    fn plan(&self, project: &Project, params: &mut StartRun, base: &str) -> Result<Plan> {
        let only_inline = params.sources.is_empty() && params.tasks.is_some();
        let sources =
            if only_inline { Vec::new() } else { project.sources().locate(&self.folder()?, &params.sources)? };
        project.sources().read(&sources, source::inline(params.tasks.take().unwrap_or_default()), Some(base))?.sound()
    }
}

impl Project {
    /// Nothing while another process has the run.
    pub(super) fn host(&self, opening: &Opening, hosting: Hosting) -> Result<Option<Session>> {
        let session = |opened, runner| Session { run: opening.run().into(), opened, runner };
        Ok(match hosting {
            Hosting::Detached => detach::launch(&self.repo, opening)?.map(|opened| session(opened, None)),
            Hosting::Here => Runner::open(&self.repo, &self.plugins, opening.clone())?
                .map(|(runner, opened)| session(opened, Some(thread::spawn(move || runner.run())))),
        })
    }
}
