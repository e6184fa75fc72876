//! Says what would stop a run, by taking the steps that starting one takes.

use super::{Caller, Project, Result, Service};
use crate::config::{self};
use crate::git::Committer;
use crate::model::plan::Plan;
use crate::model::{Problem, ProblemKind, RunOptions, Settings, Severity};
use crate::protocol::{Health, HealthFinding, NoParams};
use crate::text::{count, list, short};
use crate::worktree::Pool;

#[derive(Default)]
struct Findings(Vec<HealthFinding>);

impl Findings {
    fn note<T>(&mut self, subject: &str, result: Result<T>, describe: impl FnOnce(&T) -> String) -> Option<T> {
        let (severity, message, hint) = match &result {
            Ok(found) => (None, describe(found), None),
            Err(problem) => (Some(Severity::Error), problem.message.clone(), problem.hint.clone()),
        };
        self.0.push(HealthFinding { subject: subject.into(), severity, message, hint });
        result.ok()
    }

    fn warn(&mut self, subject: &str, messages: Vec<String>) {
        let warning =
            |message| HealthFinding { subject: subject.into(), severity: Some(Severity::Warning), message, hint: None };
        self.0.extend(messages.into_iter().map(warning));
    }
}

impl Service {
    pub fn doctor(&self, _: NoParams, _: &Caller) -> Result<Health> {
        let mut findings = Findings::default();
        self.examine(&mut findings);
        Ok(Health {
            ok: findings.0.iter().all(|finding| finding.severity != Some(Severity::Error)),
            findings: findings.0,
        })
    }

    /// Stops where what follows depends on a step that failed.
    fn examine(&self, findings: &mut Findings) -> Option<()> {
        let project =
            findings.note("repository", self.project(), |project| project.repo.root().display().to_string())?;
        let repo = &project.repo;
        findings.note("git", project.require_git().and_then(|()| project.require_branch_space()), |()| {
            "recent enough".into()
        })?;
        let tasks = findings
            .note("plan", self.open_plan(&project), |plan| count(plan.tasks.len(), "open task"))
            .map(|plan| plan.tasks);
        if let Some(start) =
            findings.note("base", repo.start(None).map_err(Problem::from), |start| short(&start.commit).into())
        {
            findings
                .note("commits", Committer::new(repo, &start.commit).map_err(Problem::from), |_| "can be made".into());
            findings.warn(
                "checkout",
                project.checkout_warnings(&start, tasks.as_deref().unwrap_or_default()).unwrap_or_default(),
            );
        }
        let settings = config::load(repo.root(), &project.plugins, &RunOptions::default());
        let settings =
            findings.note("settings", settings, |settings| format!("{} at once", count(settings.jobs, "agent")))?;
        let any_task = [crate::model::plan::Task::new("any", crate::model::plan::Instruction::Prompt(String::new()))];
        findings.note("agents", project.agents_for(&settings, tasks.as_deref().unwrap_or(&any_task)), |agents| {
            match &agents[..] {
                [] => "none is needed".into(),
                agents => list(agents.iter().map(|agent| format!("{} ({})", agent.name, agent.program))),
            }
        });
        if let Some(cluster) = &settings.cluster {
            findings.note("Temporal", crate::cluster::probe(cluster, repo.root()), |_| cluster.temporal.clone());
            let reached = repo.address_of(&cluster.remote).and_then(|remote| repo.remote_refs(&remote, "refs/laneway"));
            findings.note("cluster remote", reached.map_err(Problem::from), |_| "can be read".into());
        }
        if !settings.repos.is_empty() {
            findings.note("other repositories", project.sites(&settings), |sites| list(sites.keys()));
        }
        for (name, check) in settings.all_checks().filter(|_| settings.cluster.is_none()) {
            findings.note(&format!("check {name}"), require_program(&project, &check.run), |()| check.run.clone());
        }
        let filters = repo
            .required_filters()
            .unwrap_or_default()
            .into_iter()
            .map(|(name, command)| (format!("filter {name}"), command));
        for (subject, command) in filters.chain(settings.worktree.setup.clone().map(|setup| ("set-up".into(), setup))) {
            findings.note(&subject, require_program(&project, &command), |()| command.clone());
        }
        findings.warn("checks", project.settings_warnings(&settings));
        findings
            .note("worktrees", pool_with_space(&project, &settings), |pool| pool.folder().display().to_string())
            .map(drop)
    }

    fn open_plan(&self, project: &Project) -> Result<Plan> {
        let sources = project.sources().locate(&self.folder()?, &[], Default::default(), None)?;
        let mut plan = project
            .mark_integrated_tasks_done(
                project.sources().read(crate::source::ReadRequest { sources: &sources, ..Default::default() })?,
            )?
            .require_valid()?;
        plan.tasks.retain(|task| task.standing == crate::model::plan::Standing::Open);
        Ok(plan)
    }
}

/// Asks the shell about the command's first word, where that is a plain name.
fn require_program(project: &Project, command: &str) -> Result<()> {
    use crate::process::{Cancel, Process};
    let is_name = |word: &&str| word.chars().all(|c| c.is_alphanumeric() || "-_.".contains(c));
    let Some(program) = command.split_whitespace().next().filter(is_name) else { return Ok(()) };
    let lookup =
        Process::shell(r#"command -v "$0""#, project.repo.root(), std::time::Duration::from_secs(10)).args([program]);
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
