//! Reads a plan, and starts a run of it.

use std::collections::HashSet;
use std::sync::Arc;
use std::thread::{self, JoinHandle};

use super::{Caller, Project, Result, Service, retry_while_locked};
use crate::engine::Command;
use crate::git::Start;
use crate::model::plan::{self, Graph, Instruction, Plan, Selection, Standing, Task, TaskKind};
use crate::model::{Diagnostic, Limits, Problem, ProblemKind, RunSpec, Settings, branch_of};
use crate::protocol::{ListTasks, Outline, StartRun, TaskList};
use crate::runner::{ExitReason, Opened, Runner, StartRequest, detach};
use crate::source::ReadRequest;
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
    pub(super) runner: Option<JoinHandle<Result<ExitReason>>>,
}

impl Session {
    /// Waits for a runner that is hosted here, and says whether Ctrl-C ended it.
    pub fn join(self) -> Result<bool> {
        let Some(runner) = self.runner else { return Ok(false) };
        Ok(runner.join().map_err(|_| Problem::new(ProblemKind::System, "Laneway met a bug of its own"))??
            == ExitReason::CtrlC)
    }
}

impl Service {
    pub fn list_tasks(&self, params: ListTasks, _: &Caller) -> Result<TaskList> {
        let project = self.project()?;
        let folder = self.folder()?;
        let reader = project.sources().with_buffers(&folder, params.buffers);
        let sources = reader.locate(&folder, &params.sources, params.unit, params.goal.as_ref())?;
        let Plan { tasks, diagnostics, .. } =
            project.less_integrated(reader.read(ReadRequest { sources: &sources, ..ReadRequest::default() })?)?;
        Ok(TaskList {
            root: project.repo.root().display().to_string(),
            tasks: tasks.into_iter().map(Into::into).collect(),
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
        (options.plan_checks, options.plan_repos) = (plan.checks.clone(), plan.repos.clone());
        let written = config::written(project.repo.root(), &project.plugins, &options)?;
        let settings = config::complete(written.clone(), project.repo.root(), &project.plugins, &options)?;
        let Selection { mut tasks, held } = plan::select(&plan.tasks, &params.only, params.max_tasks)
            .map_err(|error| Problem::new(ProblemKind::Plan, error))?;
        let held = (!held.is_empty()).then(|| {
            format!(
                "left out, since they need a task that is deferred or optional: {}; --only runs them with it",
                list(held)
            )
        });

        let repos = project.sites(&settings)?;
        project.place(&mut tasks, &settings, &repos)?;
        let advisers = advisers_for(&params, &settings)?;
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
            checks: settings.all_checks().map(|(name, check)| (name, check.run.clone())).collect(),
            verified: is_verified(&settings, &tasks),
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
        match project.agents_for(&settings, tasks.iter().chain(&advisers)) {
            // A plan can be looked over on a machine that could not run it.
            Err(problem) if params.dry_run && problem.kind == ProblemKind::Settings => {
                outline.warnings.push(problem.with_hint())
            }
            agents => outline.agents = agents?,
        }
        if params.dry_run || (tasks.is_empty() && advisers.is_empty()) {
            return Ok((outline, None));
        }
        if options.integrate && !outline.verified && !options.unverified {
            return Err(super::integrate::unverified());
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
        let attachments = project.attach(&self.folder()?, &params.attach)?;
        project.pin(&mut tasks)?;
        tasks.iter_mut().for_each(|task| task.attachments.extend(attachments.clone()));
        let spec = RunSpec {
            goal: params.goal.or(params.until).or(plan.goal),
            context: Arc::new(project.sources().context(&tasks)),
            tasks: tasks.into_iter().map(Arc::new).collect(),
            done: plan.tasks.into_iter().filter(|task| task.standing == Standing::Done).map(|task| task.id).collect(),
            repos,
            attachments,
            written,
            options,
            ..new_spec(start, settings)
        };
        (outline.run, outline.branch) = (Some(spec.id.clone()), Some(branch_of(&spec.id)));
        let opening = StartRequest::Start {
            spec: Box::new(spec),
            first: outline.warnings.iter().cloned().map(Command::Warn).collect(),
        };
        Ok((outline, Some(retry_while_locked(opening.run(), || project.host(&opening, hosting))?)))
    }

    fn plan_to_run(&self, project: &Project, params: &mut StartRun, base: &str) -> Result<Plan> {
        let sources = match params.sources.is_empty() && (params.tasks.is_some() || params.until.is_some()) {
            true => Vec::new(),
            false => project.sources().locate(&self.folder()?, &params.sources, params.unit, params.goal.as_ref())?,
        };
        let extra = plan::inline(params.tasks.take().unwrap_or_default());
        let plan = project.sources().read(ReadRequest { sources: &sources, extra, base: Some(base) })?;
        if let Some(workflow) =
            plan.workflow.as_ref().filter(|_| params.goal.as_ref().is_none_or(|goal| goal.trim().is_empty()))
        {
            return Err(Problem::new(ProblemKind::Plan, format!("{workflow} is a workflow, and needs a goal"))
                .hint("give one with --goal"));
        }
        if params.again { plan } else { project.less_integrated(plan)? }.require_valid()
    }
}

pub fn run_id() -> String {
    format!("{}-{:04x}", jiff::Timestamp::now().strftime("%Y%m%d-%H%M%S"), fastrand::u16(..))
}

/// A run with no tasks yet.
pub fn new_spec(start: Start, settings: Settings) -> RunSpec {
    RunSpec {
        id: run_id(),
        base: start.commit,
        base_branch: start.branch,
        written: settings.clone(),
        settings: Arc::new(settings),
        ..RunSpec::default()
    }
}

fn is_verified(settings: &Settings, tasks: &[Task]) -> bool {
    let has_checks = |repo: Option<&String>| !settings.of_repo(repo).0.is_empty();
    let mut repos = tasks.iter().filter(|task| task.brings_work()).map(|task| task.repo.as_ref()).peekable();
    if repos.peek().is_some() { repos.all(has_checks) } else { has_checks(None) }
}

/// For `--until`, stand-ins for the tasks that the run will give itself, so that their agents are looked for now.
fn advisers_for(params: &StartRun, settings: &Settings) -> Result<Vec<Task>> {
    let Some(goal) = &params.until else { return Ok(Vec::new()) };
    if goal.trim().is_empty() || (settings.max_rounds.is_none() && settings.budget.of_run() == Limits::default()) {
        return Err(Problem::new(ProblemKind::Settings, "--until needs a goal, and a budget or a limit on rounds")
            .hint("give --max-rounds, --budget-usd, --budget-tokens or --budget-time"));
    }
    Ok([TaskKind::Round, TaskKind::Work, TaskKind::Judge]
        .map(|kind| Task { kind, ..Task::new("any", Instruction::Prompt(String::new())) })
        .into())
}

impl Project {
    /// A task whose format has no mark to write is done once a run has integrated it.
    pub(super) fn less_integrated(&self, mut plan: Plan) -> Result<Plan> {
        let key = |task: &Task| {
            task.origin
                .as_ref()
                .filter(|origin| origin.mark.is_none())
                .map(|origin| (origin.source.path.clone(), origin.id.clone(), origin.source.goal.clone()))
        };
        let has_unmarked = plan.tasks.iter().any(|task| key(task).is_some());
        let Some(store) = has_unmarked.then(|| Store::open(self.repo.common_dir())).transpose()?.flatten() else {
            return Ok(plan);
        };
        let (mut integrated, mut absorbed) = (HashSet::new(), HashSet::new());
        for run in store.runs()? {
            let state = store.replay(&run)?.state;
            let (brought_in, _) = state.claims();
            for held in brought_in.iter().map(|&at| &state.tasks[at]) {
                integrated.extend(key(&held.task));
                // From then on the mark of the whole speaks for its parts, so that removing it reopens them.
                absorbed.extend(held.task.superseded_by.iter().filter_map(|part| key(&state.task(part)?.task)));
            }
        }
        plan.tasks
            .iter_mut()
            .filter(|task| key(task).is_some_and(|key| integrated.contains(&key) && !absorbed.contains(&key)))
            .for_each(|task| task.standing = Standing::Done);
        Ok(plan)
    }

    /// Nothing while another process has the run.
    pub(super) fn host(&self, opening: &StartRequest, hosting: Hosting) -> Result<Option<Session>> {
        let session = |opened, runner| Session { run: opening.run().into(), opened, runner };
        Ok(match hosting {
            Hosting::Detached => detach::launch(&self.repo, opening)?.map(|opened| session(opened, None)),
            Hosting::Here => Runner::open(&self.repo, &self.plugins, opening.clone())?
                .map(|(runner, opened)| session(opened, Some(thread::spawn(move || runner.run())))),
        })
    }
}
