//! Reads a plan, and starts a run of it.

use std::sync::Arc;
use std::thread::{self, JoinHandle};

use super::restart::Restart;
use super::{Caller, Project, Result, Service, retry_while_locked};
use crate::engine::Command;
use crate::git::Start;
use crate::model::plan::{self, Graph, Instruction, Plan, Selection, Standing, Task, TaskKind};
use crate::model::{Diagnostic, Limits, Problem, ProblemKind, RunOptions, RunSpec, Settings, branch_of};
use crate::protocol::{ListTasks, Outline, StartRun, TaskList};
use crate::runner::{ExitReason, Opened, Runner, StartRequest, detach};
use crate::source::ReadRequest;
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
        let Plan { tasks, diagnostics, .. } = project
            .mark_integrated_tasks_done(reader.read(ReadRequest { sources: &sources, ..ReadRequest::default() })?)?;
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
        let project = self.project()?;
        let restart = params.restart.clone().map(|run| self.prepare_restart(&run, &mut params)).transpose()?;
        let start = project.repo.start(params.base.as_deref())?;
        let plan = match &restart {
            Some(restart) => restart.plan(&project, &start.commit)?,
            None => self.plan_to_run(&project, &mut params, &start.commit)?,
        };
        let options =
            RunOptions { plan_checks: plan.checks.clone(), plan_repos: plan.repos.clone(), ..params.options() };
        let written = config::written(project.repo.root(), &project.plugins, &options)?;
        let settings = config::complete(written.clone(), project.repo.root(), &project.plugins, &options)?;
        let Selection { mut tasks, held } = plan::select(&plan.tasks, &params.only, params.max_tasks)
            .map_err(|error| Problem::new(ProblemKind::Plan, error))?;
        if let Some(restart) = &restart
            && params.only.is_empty()
        {
            tasks = restart.select(&plan)?;
        }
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
            let hint = "pass --unverified to integrate it all the same";
            return Err(Problem::new(ProblemKind::Refused, crate::present::UNVERIFIED).hint(hint));
        }
        project.require_git()?;
        project.require_branch_space()?;
        outline.warnings.extend(project.checkout_warnings(&start, &tasks)?);

        // Held until the run is in the journal, so that two commands at once cannot both take the same tasks.
        let journal = dirs::journal(project.repo.common_dir());
        dirs::create_private(&journal)?;
        let _turn = dirs::lock(&journal.join("start.lock"))?;
        if !params.again && restart.is_none() {
            project.require_unclaimed(&tasks)?;
        }
        let mut attachments = project.attach(&self.folder()?, &params.attach)?;
        attachments.extend(restart.iter().flat_map(Restart::attachments));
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
        let request = StartRequest::Start {
            spec: Box::new(spec),
            first: outline.warnings.iter().cloned().map(Command::Warn).collect(),
        };
        Ok((outline, Some(retry_while_locked(request.run(), || project.host(&request, hosting))?)))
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
        if params.again { plan } else { project.mark_integrated_tasks_done(plan)? }.require_valid()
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
    /// Gives the run a runner. Returns `None` while another process has the run.
    pub(super) fn host(&self, request: &StartRequest, hosting: Hosting) -> Result<Option<Session>> {
        let session = |opened, runner| Session { run: request.run().into(), opened, runner };
        Ok(match hosting {
            Hosting::Detached => detach::launch(&self.repo, request)?.map(|opened| session(opened, None)),
            Hosting::Here => Runner::open(&self.repo, &self.plugins, request.clone())?
                .map(|(runner, opened)| session(opened, Some(thread::spawn(move || runner.run())))),
        })
    }
}
