//! Reads a plan, and starts a run of it.

use std::collections::HashSet;
use std::sync::Arc;
use std::thread::{self, JoinHandle};

use super::{Caller, Project, Result, Service, patiently};
use crate::engine::RunSpec;
use crate::job::branch_of;
use crate::plan::{self, Graph, Plan, Selection, Source, Standing, Task};
use crate::protocol::{Diagnostic, ListTasks, ListedTask, Outline, Problem, ProblemKind, StartRun, TaskList};
use crate::runner::{Departure, Opened, Opening, Runner, detach};
use crate::source::{self, Reading};
use crate::store::Store;
use crate::text::list;
use crate::{config, dirs};

/// `task/list` has the rest.
const MAX_WARNINGS: usize = 50;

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
        let folder = self.folder()?;
        let reader = project.sources().with_buffers(&folder, params.buffers);
        let sources = reader.locate(&folder, &params.sources, params.unit, params.goal.as_ref())?;
        let Plan { tasks, diagnostics, .. } =
            project.less_integrated(reader.read(Reading { sources: &sources, ..Reading::default() })?)?;
        let listed = |Task { id, title, needs, inferred_needs, scope, standing, repo, origin, .. }| {
            let source = origin.as_ref().map(Into::into);
            let (done, optional) = (standing == Standing::Done, standing == Standing::Optional);
            ListedTask { id, title, needs, inferred_needs, scope, done, optional, repo, source }
        };
        Ok(TaskList {
            root: project.repo.root().display().to_string(),
            tasks: tasks.into_iter().map(listed).collect(),
            diagnostics,
        })
    }

    pub fn start_run(&self, params: StartRun, _: &Caller) -> Result<Outline> {
        Ok(self.start(params, Hosting::Detached)?.0)
    }

    /// There is no session for a dry run, or when no task is open.
    pub fn start(&self, mut params: StartRun, hosting: Hosting) -> Result<(Outline, Option<Session>)> {
        let (project, mut options) = (self.project()?, params.options());
        let start = project.repo.start(params.base.as_deref())?;
        let plan = self.plan_to_run(&project, &mut params, &start.commit)?;
        options.plan_checks = plan.checks.clone();
        let written = config::written(project.repo.root(), &project.plugins, &options)?;
        let settings = config::complete(written.clone(), &project.plugins, &options)?;
        let Selection { tasks, held } = plan::select(&plan.tasks, &params.only, params.max_tasks)
            .map_err(|error| Problem::new(ProblemKind::Plan, error))?;
        let held = (!held.is_empty()).then(|| {
            format!(
                "left out, since they need a task that is deferred or optional: {}; --only runs them with it",
                list(held)
            )
        });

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
                .filter(|diagnostic| diagnostic.task.as_ref().is_none_or(|id| tasks.iter().any(|task| task.id == *id)))
                .take(MAX_WARNINGS)
                .map(Diagnostic::to_string)
                .chain(held)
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
            context: Arc::new(project.sources().context(&tasks)),
            tasks: tasks.into_iter().map(Arc::new).collect(),
            done: plan.tasks.into_iter().filter(|task| task.standing == Standing::Done).map(|task| task.id).collect(),
            settings: Arc::new(settings),
            written,
            options,
        };
        let opening = Opening::Start { spec: Box::new(spec), warnings: outline.warnings.clone() };
        Ok((outline, Some(patiently(opening.run(), || project.host(&opening, hosting))?)))
    }

    fn plan_to_run(&self, project: &Project, params: &mut StartRun, base: &str) -> Result<Plan> {
        let sources = match params.sources.is_empty() && params.tasks.is_some() {
            true => Vec::new(),
            false => project.sources().locate(&self.folder()?, &params.sources, params.unit, params.goal.as_ref())?,
        };
        let is_workflow =
            |source: &&Source| project.plugins.source(&source.format).is_some_and(|(_, manifest)| manifest.workflow);
        if let Some(workflow) = sources.iter().find(is_workflow).filter(|_| params.goal.is_none()) {
            return Err(Problem::new(ProblemKind::Plan, format!("{} is a workflow, and needs a goal", workflow.path))
                .hint("give one with --goal"));
        }
        let extra = source::inline(params.tasks.take().unwrap_or_default());
        let plan = project.sources().read(Reading { sources: &sources, extra, base: Some(base) })?;
        if params.again { plan } else { project.less_integrated(plan)? }.sound()
    }
}

impl Project {
    /// A task whose format has no mark to write is done once a run has integrated it.
    pub(super) fn less_integrated(&self, mut plan: Plan) -> Result<Plan> {
        let key = |task: &Task| {
            task.origin
                .as_ref()
                .filter(|origin| origin.mark.is_none())
                .map(|origin| (origin.source.path.clone(), origin.id.clone(), self.goal_of(&origin.source)))
        };
        let has_unmarked = plan.tasks.iter().any(|task| key(task).is_some());
        let Some(store) = has_unmarked.then(|| Store::open(self.repo.common_dir())).transpose()?.flatten() else {
            return Ok(plan);
        };
        let mut integrated = HashSet::new();
        for run in store.runs()? {
            let state = store.replay(&run)?.state;
            integrated.extend(state.landed.iter().take(state.integrated).filter_map(|&at| key(&state.tasks[at].task)));
        }
        plan.tasks
            .iter_mut()
            .filter(|task| key(task).is_some_and(|key| integrated.contains(&key)))
            .for_each(|task| task.standing = Standing::Done);
        Ok(plan)
    }

    /// A workflow's step is another task for each goal.
    pub(super) fn goal_of(&self, source: &Source) -> Option<String> {
        source
            .goal
            .clone()
            .filter(|_| self.plugins.source(&source.format).is_some_and(|(_, manifest)| manifest.workflow))
    }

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
