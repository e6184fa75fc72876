//! Says what would stop a run, by taking the steps that starting one takes.

use std::collections::BTreeMap;
use std::path::PathBuf;
use std::sync::Arc;
use std::time::Duration;

use super::{Caller, Project, Result, Service};
use crate::git::{Committer, Start};
use crate::job::{RunContext, RunInfo};
use crate::model::plan::{Instruction, Standing, Task};
use crate::model::{Cluster, Problem, ProblemKind, RepoSpec, RunOptions, Settings, Severity};
use crate::process::{Cancel, Process};
use crate::protocol::{AgentChoice, Health, HealthFinding, NoParams};
use crate::sandbox::Sandbox;
use crate::source::ReadRequest;
use crate::store::Store;
use crate::text::{count, list, short};
use crate::worktree::Pool;
use crate::{cluster, config};

const LOOKUP_TIMEOUT: Duration = Duration::from_secs(10);

#[derive(Default)]
struct Findings(Vec<HealthFinding>);

impl Findings {
    /// Adds a finding for one step, and returns the step's value if it succeeded. `describe` words a success.
    fn record<T>(&mut self, subject: &str, result: Result<T>, describe: impl FnOnce(&T) -> String) -> Option<T> {
        match result {
            Ok(value) => {
                let message = describe(&value);
                self.0.push(HealthFinding { subject: subject.into(), severity: None, message, hint: None });
                Some(value)
            }
            Err(problem) => {
                self.error(subject, problem);
                None
            }
        }
    }

    fn error(&mut self, subject: &str, problem: Problem) {
        let Problem { message, hint, .. } = problem;
        self.0.push(HealthFinding { subject: subject.into(), severity: Some(Severity::Error), message, hint });
    }

    fn warn(&mut self, subject: &str, messages: Vec<String>) {
        let severity = Some(Severity::Warning);
        for message in messages {
            self.0.push(HealthFinding { subject: subject.into(), severity, message, hint: None });
        }
    }
}

impl Service {
    pub fn doctor(&self, _: NoParams, _: &Caller) -> Result<Health> {
        let mut findings = Findings::default();
        self.examine(&mut findings);
        let ok = findings.0.iter().all(|finding| finding.severity != Some(Severity::Error));
        Ok(Health { ok, findings: findings.0 })
    }

    /// Takes each step in turn, and stops at a failure that the later steps depend on.
    fn examine(&self, findings: &mut Findings) {
        let describe_root = |project: &Project| project.repo.root().display().to_string();
        let Some(project) = findings.record("repository", self.project(), describe_root) else { return };
        let git = project.require_git().and_then(|()| project.require_branch_space());
        if findings.record("git", git, |_| "recent enough".into()).is_none() {
            return;
        }
        examine_journal(findings, &project);
        let tasks = findings.record("plan", self.open_tasks(&project), |tasks| count(tasks.len(), "open task"));
        let known_tasks = tasks.as_deref().unwrap_or_default();
        let start = examine_base(findings, &project, known_tasks);

        let settings = config::load(project.repo.root(), &project.plugins, &RunOptions::default());
        let describe_jobs = |settings: &Settings| format!("{} at once", count(settings.jobs, "agent"));
        let Some(settings) = findings.record("settings", settings, describe_jobs) else { return };
        examine_agents(findings, &project, &settings, tasks.as_deref());
        if let Some(cluster) = &settings.cluster {
            examine_cluster(findings, &project, cluster);
        }
        let other_repos = examine_other_repos(findings, &project, &settings);
        examine_commands(findings, &project, &settings);
        // In a cluster, checks run in the workers' environments.
        if let Some(start) = &start
            && settings.cluster.is_none()
        {
            examine_environment(findings, &project, run_info(start, &settings, other_repos, known_tasks));
        }
        findings.warn("checks", project.settings_warnings(&settings));
        let pool = pool_with_space(&project, &settings);
        if let Some(pool) = findings.record("worktrees", pool, |pool| pool.folder().display().to_string()) {
            examine_side_files(findings, &pool);
        }
    }

    fn open_tasks(&self, project: &Project) -> Result<Vec<Task>> {
        let sources = project.sources().locate(&self.folder()?, &[], Default::default(), None)?;
        let plan = project.sources().read(ReadRequest { sources: &sources, ..ReadRequest::default() })?;
        let mut tasks = project.mark_integrated_tasks_done(plan)?.require_valid()?.tasks;
        tasks.retain(|task| task.standing == Standing::Open);
        Ok(tasks)
    }
}

/// A damaged journal stops every run. One unreadable run stops no other, and so is only a warning.
fn examine_journal(findings: &mut Findings, project: &Project) {
    match unreadable_runs(project) {
        Ok(problems) => findings.warn("journal", problems.iter().map(Problem::with_hint).collect()),
        Err(problem) => findings.error("journal", problem),
    }
}

fn examine_side_files(findings: &mut Findings, pool: &Pool) {
    let describe = |path: &PathBuf| format!("{} is damaged, and will be rebuilt or set aside", path.display());
    match pool.damaged_side_files() {
        Ok(paths) => findings.warn("side files", paths.iter().map(describe).collect()),
        Err(error) => findings.error("side files", error.into()),
    }
}

fn unreadable_runs(project: &Project) -> Result<Vec<Problem>> {
    let Some(store) = Store::open(project.repo.common_dir())? else { return Ok(Vec::new()) };
    store.verify()?;
    Ok(store.runs()?.iter().filter_map(|run| store.replay(run).err()).map(Problem::from).collect())
}

/// Returns where a run would start, if there is such a commit.
fn examine_base(findings: &mut Findings, project: &Project, tasks: &[Task]) -> Option<Start> {
    let start = project.repo.start(None).map_err(Problem::from);
    let start = findings.record("base", start, |start| short(&start.commit).into())?;
    let committer = Committer::new(&project.repo, &start.commit).map_err(Problem::from);
    findings.record("commits", committer, |_| "can be made".into());
    findings.warn("checkout", project.checkout_warnings(&start, tasks).unwrap_or_default());
    Some(start)
}

/// Looks for the agents of the plan's tasks or, if the plan could not be read, for those of an ordinary task.
fn examine_agents(findings: &mut Findings, project: &Project, settings: &Settings, tasks: Option<&[Task]>) {
    let placeholder = [Task::new("any", Instruction::Prompt(String::new()))];
    let agents = project.supported_agents_for(settings, tasks.unwrap_or(&placeholder));
    findings.record("agents", agents, |agents| describe_agents(agents));
}

fn describe_agents(agents: &[AgentChoice]) -> String {
    if agents.is_empty() {
        return "none is needed".into();
    }
    list(agents.iter().map(|agent| format!("{} ({})", agent.name, agent.program)))
}

fn examine_cluster(findings: &mut Findings, project: &Project, settings: &Cluster) {
    let repo = &project.repo;
    findings.record("Temporal", cluster::probe(settings, repo.root()), |_| settings.temporal.clone());
    let refs = repo.address_of(&settings.remote).and_then(|remote| repo.remote_refs(&remote, "refs/laneway"));
    findings.record("cluster remote", refs.map_err(Problem::from), |_| "can be read".into());
}

fn examine_other_repos(findings: &mut Findings, project: &Project, settings: &Settings) -> BTreeMap<String, RepoSpec> {
    if settings.repos.is_empty() {
        return BTreeMap::new();
    }
    findings.record("other repositories", project.other_repos(settings), |repos| list(repos.keys())).unwrap_or_default()
}

/// Describes a run that would start now. Of the other repositories, it has only those that the tasks would change.
fn run_info(start: &Start, settings: &Settings, mut repos: BTreeMap<String, RepoSpec>, tasks: &[Task]) -> RunInfo {
    repos.retain(|name, _| tasks.iter().any(|task| task.brings_work() && task.repo.as_deref() == Some(name.as_str())));
    RunInfo {
        id: "doctor".into(),
        goal: None,
        base: start.commit.clone(),
        repos,
        plan_files: BTreeMap::new(),
        context: Arc::default(),
        settings: Arc::new(settings.clone()),
    }
}

/// Proves the sandbox, and inspects the user's environment for each repository, as a runner does before any agent starts.
fn examine_environment(findings: &mut Findings, project: &Project, run: RunInfo) {
    let context = match RunContext::new(&project.repo, &project.plugins, run) {
        Ok(context) => context,
        Err(problem) => {
            findings.error("environment", problem);
            return;
        }
    };
    if let Some(sandbox) = findings.record("sandbox", context.sandbox(), |sandbox| describe_sandbox(*sandbox)) {
        findings.warn("sandbox", Vec::from_iter(sandbox_warning(sandbox)));
    }
    for repo_context in context.all() {
        let subject = match repo_context.name {
            Some(name) => format!("environment of {name}"),
            None => "environment".to_owned(),
        };
        findings.record(&subject, repo_context.environment(), |_| "lets checks test a worktree".into());
    }
}

fn sandbox_warning(sandbox: Option<&Sandbox>) -> Option<String> {
    let Some(sandbox) = sandbox else { return Some("agents and checks can read and change all that you can".into()) };
    let exposed = sandbox.exposed_by_wider_grants();
    let paths = list(exposed.iter().map(|path| path.display()));
    (!exposed.is_empty()).then(|| format!("a grant of a wider folder also lays open {paths}"))
}

fn describe_sandbox(sandbox: Option<&Sandbox>) -> String {
    let Some(backend) = sandbox.map(Sandbox::backend) else { return "turned off in the settings".into() };
    let gaps = backend.gaps();
    if gaps.is_empty() {
        return format!("{backend}; it stops writing outside, reading credentials, signals and Unix sockets");
    }
    format!("{backend}; it stops writing outside and reading credentials, but not {}", gaps.join(", or "))
}

/// Looks for the program of each check, git filter and set-up command.
fn examine_commands(findings: &mut Findings, project: &Project, settings: &Settings) {
    let mut examine = |subject: &str, command: &str| {
        findings.record(subject, require_program(project, command), |_| command.to_owned());
    };
    // In a cluster, checks run on the workers.
    if settings.cluster.is_none() {
        for (name, check) in settings.all_checks() {
            examine(&format!("check {name}"), &check.run);
        }
    }
    for (name, command) in project.repo.required_filters().unwrap_or_default() {
        examine(&format!("filter {name}"), &command);
    }
    if let Some(setup) = &settings.worktree.setup {
        examine("set-up", setup);
    }
}

/// Asks the shell whether it can find the command's first word, where that word is a plain name.
fn require_program(project: &Project, command: &str) -> Result<()> {
    let Some(program) = command.split_whitespace().next() else { return Ok(()) };
    if !program.chars().all(|c| c.is_alphanumeric() || "-_.".contains(c)) {
        return Ok(());
    }
    let lookup = Process::shell(r#"command -v "$0""#, project.repo.root(), LOOKUP_TIMEOUT).args([program]);
    if lookup.run(&Cancel::NEVER, |_, _| {})?.exit.succeeded() {
        return Ok(());
    }
    Err(Problem::new(ProblemKind::Settings, format!("`{program}` is not on PATH"))
        .hint("install it, or correct the command"))
}

fn pool_with_space(project: &Project, settings: &Settings) -> Result<Pool> {
    let pool = Pool::open(&project.repo)?;
    pool.require_space(settings.worktree.min_free_mb).map_err(|error| Problem::new(ProblemKind::System, error))?;
    Ok(pool)
}
