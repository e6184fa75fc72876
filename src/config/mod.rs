//! Settings: `laneway.toml`, what the project's files imply, and what a run was asked for.

mod detect;
mod forge;
mod prompts;
mod python;
mod repos;
mod validate;

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use crate::model::{Agent, Check, Diagnostic, Pin, Problem, ProblemKind, RunOptions, Settings, Worktree};
pub use detect::suites;
pub use python::setup as python_setup;

use crate::dirs;
use crate::plugin::Plugins;

pub const FILE: &str = "laneway.toml";

/// The settings that a run in this checkout would have.
pub fn load(root: &Path, plugins: &Plugins, options: &RunOptions) -> Result<Settings, Problem> {
    complete(written(root, plugins, options)?, root, plugins, options)
}

/// As [`load`], but an option gives way where the user has since edited the key that it overrode.
pub fn reload(root: &Path, plugins: &Plugins, options: &RunOptions, before: &Settings) -> Result<Settings, Problem> {
    let now = written(root, plugins, options)?;
    let options = RunOptions {
        jobs: options.jobs.filter(|_| now.jobs == before.jobs),
        agent: options.agent.clone().filter(|_| now.agent == before.agent),
        model: options.model.clone().filter(|_| now.agents == before.agents),
        checks: if now.checks == before.checks { options.checks.clone() } else { Vec::new() },
        budget: if now.budget.of_run() == before.budget.of_run() { options.budget } else { Default::default() },
        ..options.clone()
    };
    complete(now, root, plugins, &options)
}

/// What the project's files and its plan say, before any other option.
pub fn written(root: &Path, plugins: &Plugins, options: &RunOptions) -> Result<Settings, Problem> {
    plugins.require_loaded()?;
    let text = dirs::if_found(crate::text::read(&root.join(FILE))).map_err(|error| invalid(error, None))?;
    let mut settings = match &text {
        Some(text) => validate::parse(text, plugins)?,
        None => implied(root),
    };
    if settings.checks.is_empty() || text.is_none() {
        let planned =
            options.plan_checks.iter().map(|(name, script)| Ok((name.clone(), forge::from_plan(name, script)?)));
        let planned = Some(planned.collect::<Result<BTreeMap<_, _>, Problem>>()?).filter(|checks| !checks.is_empty());
        settings.checks = planned.or(forge::checks(root)?).unwrap_or(settings.checks);
    }
    settings.prompts = prompts::read(root)?;
    repos::complete(&mut settings, root, &options.plan_repos)?;
    Ok(settings)
}

pub fn complete(
    mut settings: Settings,
    root: &Path,
    plugins: &Plugins,
    options: &RunOptions,
) -> Result<Settings, Problem> {
    if !options.checks.is_empty() {
        let name = |number| if options.checks.len() == 1 { "check".into() } else { format!("check{number}") };
        settings.checks = (1..).map(name).zip(options.checks.iter().map(Check::running)).collect();
    }
    imply_python_setup(&mut settings.worktree, &settings.checks, root);
    for repo in settings.repos.values_mut() {
        imply_python_setup(&mut repo.worktree, &repo.checks, &root.join(&repo.path));
    }
    settings.jobs = options.jobs.unwrap_or(settings.jobs);
    settings.max_rounds = options.max_rounds.or(settings.max_rounds);
    settings.budget = settings.budget.with(options.budget);
    if let Some(agent) = &options.agent {
        settings.agent = vec![agent.clone()];
        (settings.routing.s, settings.routing.m, settings.routing.l) = Default::default();
    } else if settings.agent.is_empty() {
        settings.agent = default_agent(&settings, plugins)?.into_iter().collect();
    }
    // An agent that has no table of its own is a harness with its defaults.
    for (plugin, _) in plugins.harnesses().filter(|(_, manifest)| manifest.program.is_some()) {
        let harness = plugin.manifest.name.clone();
        settings.agents.entry(harness.clone()).or_insert(Agent { harness, ..Agent::default() });
    }
    if let Some(first) = settings.agent.first().and_then(|name| settings.agents.get_mut(name)) {
        first.model = options.model.clone().or(first.model.take());
    }
    settings.validate(plugins)?;
    Ok(settings)
}

/// These tools keep one environment for each folder, so in a new worktree theirs would lack what the tests need.
fn imply_python_setup(worktree: &mut Worktree, checks: &BTreeMap<String, Check>, root: &Path) {
    let tools = [("uv run", "uv.lock"), ("poetry run", "poetry.lock"), ("pdm run", "pdm.lock")];
    let is_used = |(command, lock_file): &(&str, &str)| {
        root.join(lock_file).is_file() && checks.values().any(|check| check.run.contains(command))
    };
    if worktree.setup.is_none() && tools.iter().any(is_used) {
        worktree.setup = Some(python::setup(root));
    }
}

/// The plugins that the settings pin. They are needed to read the rest, so any error is left for that to report.
pub fn pins(root: &Path) -> BTreeMap<String, Pin> {
    #[derive(serde::Deserialize)]
    struct File {
        plugins: BTreeMap<String, Pin>,
    }
    let text = crate::text::read(&root.join(FILE)).unwrap_or_default();
    toml::from_str::<File>(&text).map(|file| file.plugins).unwrap_or_default()
}

/// What a project gets without a settings file.
pub fn implied(root: &Path) -> Settings {
    let mut settings = Settings::default();
    let suites = suites(root);
    let setups: Vec<&str> = suites.iter().filter_map(|suite| suite.setup.as_deref()).collect();
    settings.worktree.setup = (!setups.is_empty()).then(|| setups.join(" && "));
    settings.checks = suites.into_iter().map(|suite| (suite.name.into(), Check::running(suite.command))).collect();
    settings
}

pub fn installed_harness(plugins: &Plugins) -> Option<String> {
    let is_installed = |program: &String| which::which(program).is_ok();
    let found = plugins
        .harnesses()
        .filter(|(plugin, _)| plugin.is_built_in())
        .find(|(_, manifest)| manifest.program.as_ref().is_some_and(is_installed));
    found.map(|(plugin, _)| plugin.manifest.name.clone())
}

fn default_agent(settings: &Settings, plugins: &Plugins) -> Result<Option<String>, Problem> {
    let workers: Vec<&String> = settings
        .agents
        .keys()
        .filter(|name| {
            ![&settings.reviewer, &settings.planner, &settings.routing.escalate_to]
                .iter()
                .any(|role| role.contains(name))
        })
        .collect();
    match workers[..] {
        [] => Ok(installed_harness(plugins).or(settings.planner.first().cloned())),
        [only] => Ok(Some(only.clone())),
        _ if !settings.routing.m.is_empty() => Ok(settings.routing.m.first().cloned()),
        [first, ..] => Err(invalid("there are several agents, and `agent` does not say which to use", None)
            .hint(format!("add `agent = \"{first}\"` at the top of the file"))),
    }
}

fn invalid(cause: impl ToString, line: Option<u32>) -> Problem {
    Problem::diagnosed(
        ProblemKind::Settings,
        vec![Diagnostic::error("invalid-settings", cause.to_string()).at(Some(FILE.into()), line)],
    )
}

impl Settings {
    /// The top-level keys whose values differ.
    pub fn differences(&self, other: &Self) -> Vec<String> {
        let keys = |settings| {
            serde_json::to_value(settings).ok().and_then(|value| value.as_object().cloned()).unwrap_or_default()
        };
        let theirs = keys(other);
        keys(self).into_iter().filter(|(key, value)| theirs.get(key) != Some(value)).map(|(key, _)| key).collect()
    }

    pub fn agent_named(&self, name: &str) -> Result<&Agent, Problem> {
        self.agents.get(name).ok_or_else(|| {
            Problem::new(ProblemKind::Settings, format!("there is no agent `{name}`"))
                .hint(format!("the agents are: {}", crate::text::list(self.agents.keys())))
        })
    }
}

impl Agent {
    /// The program as the settings name it.
    pub fn program_name<'a>(&'a self, plugins: &'a Plugins) -> Option<&'a str> {
        let usual = || plugins.harness(&self.harness)?.1.program.as_ref();
        self.program.as_ref().or(self.command.first()).or_else(usual).map(String::as_str)
    }

    /// A relative path is tried in each of `folders`, and a bare name on `PATH`.
    pub fn locate(&self, plugins: &Plugins, folders: &[&Path]) -> Result<PathBuf, Problem> {
        let name = self.program_name(plugins).unwrap_or_default();
        let found = folders.iter().find_map(|folder| which::which_in(name, std::env::var_os("PATH"), folder).ok());
        found.ok_or_else(|| {
            Problem::new(
                ProblemKind::Settings,
                format!("the agent program `{name}` was not found, or is not executable"),
            )
            .hint(format!("install it, or correct `program` or `command` in {FILE}"))
        })
    }
}
