//! Reads a plan, and starts a run of it.

use std::collections::BTreeMap;
use std::path::Path;
use std::sync::Arc;

use super::history::Rivals;
use super::restart::Restart;
use super::{Caller, Hosting, Project, Result, RunHandle, Service, retry_while_locked};
use crate::engine::Command;
use crate::git::Start;
use crate::model::plan::{self, Graph, Instruction, Plan, Selection, Standing, Task, TaskId, TaskKind};
use crate::model::{Diagnostic, Limits, Problem, ProblemKind, RepoSpec, RunOptions, RunSpec, Settings, branch_of};
use crate::protocol::{Outline, StartRun};
use crate::runner::StartRequest;
use crate::source::ReadRequest;
use crate::text::list;
use crate::{config, dirs, present};

/// An outline shows no more of the plan's diagnostics than this. `task/list` has them all.
const MAX_WARNINGS: usize = 50;

/// All that is read and chosen for a run before anything is written. A dry run goes no further than this.
struct PreparedRun {
    params: StartRun,
    restart: Option<Restart>,
    start: Start,
    plan: Plan,
    options: RunOptions,
    /// The settings as the file has them, without the options.
    written: Settings,
    settings: Settings,
    repos: BTreeMap<String, RepoSpec>,
    /// The plan's tasks that the run takes.
    tasks: Vec<Task>,
    /// Open tasks that are left out because they need an optional one.
    left_out: Vec<TaskId>,
    /// With `--until`, placeholders for the tasks that the run will give itself.
    future_tasks: Vec<Task>,
}

impl Service {
    pub fn start_run(&self, params: StartRun, _: &Caller) -> Result<Outline> {
        let (outline, _) = self.start(params, Hosting::Detached)?;
        Ok(outline)
    }

    /// Returns no handle for a dry run, or when no task is open.
    pub fn start(&self, params: StartRun, hosting: Hosting) -> Result<(Outline, Option<RunHandle>)> {
        let project = self.project()?;
        // A restart shares the attachments of the earlier run, which may be forgotten meanwhile.
        let _earlier_attachments = params.restart.as_ref().map(|_| project.protect_attachments()).transpose()?;
        let prepared = self.prepare_run(&project, params)?;
        let mut outline = prepared.outline(&project)?;
        if prepared.params.dry_run || (prepared.tasks.is_empty() && prepared.future_tasks.is_empty()) {
            return Ok((outline, None));
        }
        if prepared.options.integrate && !outline.verified && !prepared.options.unverified {
            let hint = "pass --unverified to integrate it all the same";
            return Err(Problem::new(ProblemKind::Refused, present::UNVERIFIED).hint(hint));
        }
        project.require_git()?;
        project.require_branch_space()?;
        project.supported_agents_for(&prepared.settings, prepared.tasks.iter().chain(&prepared.future_tasks))?;
        outline.warnings.extend(project.checkout_warnings(&prepared.start, &prepared.tasks)?);

        // The lock is kept until the run is in the journal, so that two commands at once cannot take the same tasks.
        let _start_lock = lock_start(&project)?;
        if !prepared.params.again {
            let rivals = if prepared.restart.is_some() { Rivals::Running } else { Rivals::All };
            project.require_unclaimed(&prepared.tasks, rivals)?;
        }
        let _attachments = project.protect_attachments()?;
        let spec = prepared.into_spec(&project, &self.folder()?)?;
        outline.run = Some(spec.id.clone());
        outline.branch = Some(branch_of(&spec.id));
        let warnings = outline.warnings.iter().cloned().map(Command::Warn).collect();
        let request = StartRequest::Start { spec: Box::new(spec), first: warnings };
        let handle = retry_while_locked(request.run(), || project.start_runner(&request, hosting))?;
        Ok((outline, Some(handle)))
    }

    fn prepare_run(&self, project: &Project, mut params: StartRun) -> Result<PreparedRun> {
        let restart = match params.restart.clone() {
            Some(earlier_run) => Some(self.prepare_restart(&earlier_run, &mut params)?),
            None => None,
        };
        let start = project.repo.start(params.base.as_deref())?;
        let plan = match &restart {
            Some(restart) => restart.plan(project, &start.commit)?,
            None => self.read_plan(project, &mut params, &start.commit)?,
        };
        let options =
            RunOptions { plan_checks: plan.checks.clone(), plan_repos: plan.repos.clone(), ..params.options() };
        let written = config::written(project.repo.root(), &project.plugins, &options)?;
        let settings = config::complete(written.clone(), project.repo.root(), &project.plugins, &options)?;

        let Selection { mut tasks, left_out } = match &restart {
            Some(restart) if params.only.is_empty() => restart.select(&plan, params.max_tasks),
            _ => plan::select(&plan.tasks, &params.only, params.max_tasks),
        }
        .map_err(|error| Problem::new(ProblemKind::Plan, error))?;
        let repos = project.other_repos(&settings)?;
        project.resolve_task_repos(&mut tasks, &settings, &repos)?;
        let future_tasks = future_tasks(&params, &settings)?;
        Ok(PreparedRun {
            params,
            restart,
            start,
            plan,
            options,
            written,
            settings,
            repos,
            tasks,
            left_out,
            future_tasks,
        })
    }

    /// Reads the plan from its sources. The inline tasks are moved out of `params` and into the plan.
    fn read_plan(&self, project: &Project, params: &mut StartRun, base: &str) -> Result<Plan> {
        let needs_no_file = params.sources.is_empty() && (params.tasks.is_some() || params.until.is_some());
        let sources = if needs_no_file {
            Vec::new()
        } else {
            project.sources().locate(&self.folder()?, &params.sources, params.unit, params.goal.as_ref())?
        };
        let extra = plan::inline(params.tasks.take().unwrap_or_default());
        let mut plan = project.sources().read(ReadRequest { sources: &sources, extra, base: Some(base) })?;
        if let Some(workflow) = &plan.workflow
            && params.goal.as_ref().is_none_or(|goal| goal.trim().is_empty())
        {
            return Err(Problem::new(ProblemKind::Plan, format!("{workflow} is a workflow, and needs a goal"))
                .hint("give one with --goal"));
        }
        if !params.again {
            plan = project.mark_integrated_tasks_done(plan)?;
        }
        plan.require_valid()
    }
}

impl PreparedRun {
    /// Describes the run to its user. Fails if an agent that the run needs cannot be found.
    fn outline(&self, project: &Project) -> Result<Outline> {
        let mut warnings = self.plan_warnings();
        warnings.extend(project.settings_warnings(&self.settings));
        let agents = match project.agents_for(&self.settings, self.tasks.iter().chain(&self.future_tasks)) {
            Ok(agents) => agents,
            // A plan can be looked over on a machine that could not run it.
            Err(problem) if self.params.dry_run && problem.kind == ProblemKind::Settings => {
                warnings.push(problem.with_hint());
                Vec::new()
            }
            Err(problem) => return Err(problem),
        };
        let graph = Graph::new(self.tasks.iter());
        Ok(Outline {
            run: None,
            branch: None,
            base: self.start.commit.clone(),
            order: ids_at(&self.tasks, graph.order()),
            critical_path: ids_at(&self.tasks, graph.critical_path()),
            jobs: self.settings.jobs,
            agents,
            checks: self.settings.all_checks().map(|(name, check)| (name, check.run.clone())).collect(),
            verified: is_verified(&self.settings, &self.tasks),
            warnings,
        })
    }

    fn plan_warnings(&self) -> Vec<String> {
        let is_selected = |id: &TaskId| self.tasks.iter().any(|task| task.id == *id);
        let relevant =
            self.plan.diagnostics.iter().filter(|diagnostic| diagnostic.task.as_ref().is_none_or(is_selected));
        let mut warnings: Vec<String> = relevant.take(MAX_WARNINGS).map(Diagnostic::to_string).collect();
        if !self.left_out.is_empty() {
            warnings.push(format!(
                "left out, since they need a task that is deferred or optional: {}; --only runs them with it",
                list(&self.left_out)
            ));
        }
        warnings
    }

    /// Pins the attachments, whose names are relative to `folder`, and gives the run its id.
    fn into_spec(self, project: &Project, folder: &Path) -> Result<RunSpec> {
        let Self { params, restart, start, plan, options, written, settings, repos, mut tasks, .. } = self;
        let mut attachments = project.pin_named_files(folder, &params.attach)?;
        if let Some(restart) = &restart {
            attachments.extend(restart.attachments());
        }
        project.pin_attachments(&mut tasks)?;
        for task in &mut tasks {
            task.attachments.extend(attachments.clone());
        }
        let context = Arc::new(project.sources().context(&tasks));
        Ok(RunSpec {
            goal: params.goal.or(params.until).or(plan.goal),
            context,
            tasks: tasks.into_iter().map(Arc::new).collect(),
            done: plan.tasks.into_iter().filter(|task| task.standing == Standing::Done).map(|task| task.id).collect(),
            repos,
            attachments,
            written,
            options,
            ..new_spec(start, settings)
        })
    }
}

pub fn new_run_id() -> String {
    format!("{}-{:04x}", jiff::Timestamp::now().strftime("%Y%m%d-%H%M%S"), fastrand::u16(..))
}

/// Returns the spec of a run that has no tasks yet.
pub fn new_spec(start: Start, settings: Settings) -> RunSpec {
    RunSpec {
        id: new_run_id(),
        base: start.commit,
        base_branch: start.branch,
        written: settings.clone(),
        settings: Arc::new(settings),
        ..RunSpec::default()
    }
}

pub fn ids_at(tasks: &[Task], positions: Vec<usize>) -> Vec<TaskId> {
    positions.into_iter().map(|at| tasks[at].id.clone()).collect()
}

fn lock_start(project: &Project) -> Result<dirs::Lock> {
    let folder = dirs::journal(project.repo.common_dir());
    dirs::create_private(&folder)?;
    Ok(dirs::lock(&folder.join("start.lock"))?)
}

/// Returns whether each repository that the tasks change has a check. If they change none, the plan's own decides.
fn is_verified(settings: &Settings, tasks: &[Task]) -> bool {
    let mut repos: Vec<Option<&String>> =
        tasks.iter().filter(|task| task.brings_work()).map(|task| task.repo.as_ref()).collect();
    if repos.is_empty() {
        repos.push(None);
    }
    repos.into_iter().all(|repo| !settings.checks_of(repo).is_empty())
}

/// Returns a placeholder for each kind of task that `--until` adds, so that a missing agent is found at the start.
fn future_tasks(params: &StartRun, settings: &Settings) -> Result<Vec<Task>> {
    let Some(goal) = &params.until else { return Ok(Vec::new()) };
    let is_unlimited = settings.max_rounds.is_none() && settings.budget.of_run() == Limits::default();
    if goal.trim().is_empty() || is_unlimited {
        return Err(Problem::new(ProblemKind::Settings, "--until needs a goal, and a budget or a limit on rounds")
            .hint("give --max-rounds, --budget-usd, --budget-tokens or --budget-time"));
    }
    let placeholder = |kind: TaskKind| Task { kind, ..Task::new("any", Instruction::Prompt(String::new())) };
    Ok(vec![placeholder(TaskKind::Round), placeholder(TaskKind::Work), placeholder(TaskKind::Judge)])
}
