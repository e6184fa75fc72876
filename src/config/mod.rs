//! Works out a run's settings from `laneway.toml`, from what the project's files imply, and from the run's options.

mod detect;
mod forge;
mod mcp;
mod prompts;
mod python;
mod repos;
mod validate;

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

pub use detect::suites;
#[cfg(feature = "cluster")]
pub use mcp::McpEnvironments;
pub use python::{is_virtualenv, setup as python_setup};

use crate::dirs;
use crate::model::{Agent, Check, Diagnostic, Pin, Problem, ProblemKind, RunOptions, Settings, Worktree};
use crate::plugin::Plugins;

pub const FILE: &str = "laneway.toml";

/// Returns the settings that a run in this checkout would have.
pub fn load(root: &Path, plugins: &Plugins, options: &RunOptions) -> Result<Settings, Problem> {
    complete(written(root, plugins, options)?, root, plugins, options)
}

/// Works like [`load`], but an option gives way where the user has since edited the key that it overrode.
pub fn reload(root: &Path, plugins: &Plugins, options: &RunOptions, before: &Settings) -> Result<Settings, Problem> {
    let now = written(root, plugins, options)?;
    let mut options = options.clone();
    if now.jobs != before.jobs {
        options.jobs = None;
    }
    if now.agent != before.agent {
        options.agent = None;
    }
    if now.agents != before.clone().without_mcp_values().agents {
        options.model = None;
    }
    if now.checks != before.checks {
        options.checks.clear();
    }
    if now.budget.of_run() != before.budget.of_run() {
        options.budget = Default::default();
    }
    complete(now, root, plugins, &options)
}

/// Returns what the project's files and its plan say, before the run's other options are applied.
pub fn written(root: &Path, plugins: &Plugins, options: &RunOptions) -> Result<Settings, Problem> {
    plugins.require_loaded()?;
    let text = dirs::if_found(crate::text::read(&root.join(FILE))).map_err(|error| invalid(error, None))?;
    let mut settings = match &text {
        Some(text) => validate::parse(text, plugins)?.without_mcp_values(),
        None => implied(root),
    };
    if settings.checks.is_empty() || text.is_none() {
        let mut plan_checks = BTreeMap::new();
        for (name, script) in &options.plan_checks {
            plan_checks.insert(name.clone(), forge::from_plan(name, script)?);
        }
        let forge_checks = forge::checks(root)?;
        if !plan_checks.is_empty() {
            settings.checks = plan_checks;
        } else if let Some(checks) = forge_checks {
            settings.checks = checks;
        }
    }
    settings.prompts = prompts::read(root)?;
    repos::complete(&mut settings, root, &options.plan_repos)?;
    Ok(settings)
}

/// Applies a run's options to the [`written`] settings, fills in the defaults, and validates the result.
pub fn complete(
    mut settings: Settings,
    root: &Path,
    plugins: &Plugins,
    options: &RunOptions,
) -> Result<Settings, Problem> {
    if !options.checks.is_empty() {
        settings.checks = checks_from_commands(&options.checks);
    }
    imply_python_setup(&mut settings.worktree, &settings.checks, root);
    for repo in settings.repos.values_mut() {
        imply_python_setup(&mut repo.worktree, &repo.checks, &root.join(&repo.path));
    }
    settings.jobs = options.jobs.unwrap_or(settings.jobs);
    settings.max_rounds = options.max_rounds.or(settings.max_rounds);
    settings.budget = settings.budget.with(options.budget, crate::model::Limits::default());
    complete_agents(&mut settings, plugins, options)?;
    settings.validate(plugins)?;
    Ok(settings)
}

fn checks_from_commands(commands: &[String]) -> BTreeMap<String, Check> {
    let mut checks = BTreeMap::new();
    for (index, command) in commands.iter().enumerate() {
        let name = if commands.len() == 1 { "check".to_owned() } else { format!("check{}", index + 1) };
        checks.insert(name, Check::running(command));
    }
    checks
}

fn complete_agents(settings: &mut Settings, plugins: &Plugins, options: &RunOptions) -> Result<(), Problem> {
    if let Some(agent) = &options.agent {
        settings.agent = vec![agent.clone()];
        settings.routing.s.clear();
        settings.routing.m.clear();
        settings.routing.l.clear();
    } else if settings.agent.is_empty() {
        settings.agent = default_agent(settings, plugins)?.into_iter().collect();
    }
    // An agent that has no table of its own is a harness with its defaults.
    for (plugin, _) in plugins.harnesses().filter(|(_, manifest)| manifest.program.is_some()) {
        let harness = plugin.manifest.name.clone();
        settings.agents.entry(harness.clone()).or_insert(Agent { harness, ..Agent::default() });
    }
    if let Some(model) = &options.model
        && let Some(name) = settings.agent.first()
        && let Some(agent) = settings.agents.get_mut(name)
    {
        agent.model = Some(model.clone());
    }
    Ok(())
}

/// Adds a set-up for uv, Poetry and PDM, whose environment in a new worktree would lack what the tests need.
fn imply_python_setup(worktree: &mut Worktree, checks: &BTreeMap<String, Check>, root: &Path) {
    let tools = [("uv run", "uv.lock"), ("poetry run", "poetry.lock"), ("pdm run", "pdm.lock")];
    let is_used = |(command, lock_file): &(&str, &str)| {
        root.join(lock_file).is_file() && checks.values().any(|check| check.run.contains(command))
    };
    if worktree.setup.is_none() && tools.iter().any(is_used) {
        worktree.setup = Some(python::setup(root));
    }
}

/// Returns the pinned plugins, which are needed to read the other settings. Errors are left for [`load`] to report.
pub fn pins(root: &Path) -> BTreeMap<String, Pin> {
    #[derive(serde::Deserialize)]
    struct File {
        plugins: BTreeMap<String, Pin>,
    }
    let text = crate::text::read(&root.join(FILE)).unwrap_or_default();
    toml::from_str::<File>(&text).map(|file| file.plugins).unwrap_or_default()
}

/// Returns the settings that a project gets without a settings file.
pub fn implied(root: &Path) -> Settings {
    let mut settings = Settings::default();
    let suites = suites(root);
    let setups: Vec<&str> = suites.iter().filter_map(|suite| suite.setup.as_deref()).collect();
    if !setups.is_empty() {
        settings.worktree.setup = Some(setups.join(" && "));
    }
    settings.checks = suites.into_iter().map(|suite| (suite.name.into(), Check::running(suite.command))).collect();
    settings
}

/// Returns the first built-in harness whose program is on `PATH`.
pub fn installed_harness(plugins: &Plugins) -> Option<String> {
    for (plugin, manifest) in plugins.harnesses() {
        if plugin.is_built_in()
            && let Some(program) = &manifest.program
            && which::which(program).is_ok()
        {
            return Some(plugin.manifest.name.clone());
        }
    }
    None
}

/// Chooses the agent for settings that name none. An agent that has another role is passed over.
fn default_agent(settings: &Settings, plugins: &Plugins) -> Result<Option<String>, Problem> {
    let other_roles = [&settings.reviewer, &settings.planner, &settings.routing.escalate_to];
    let has_other_role = |name: &String| other_roles.iter().any(|role| role.contains(name));
    let candidates: Vec<&String> = settings.agents.keys().filter(|name| !has_other_role(name)).collect();
    match candidates[..] {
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
    pub fn agent_named(&self, name: &str) -> Result<&Agent, Problem> {
        self.agents.get(name).ok_or_else(|| {
            Problem::new(ProblemKind::Settings, format!("there is no agent `{name}`"))
                .hint(format!("the agents are: {}", crate::text::list(self.agents.keys())))
        })
    }
}

impl Agent {
    /// Returns the program as the settings name it, or else the harness's usual one.
    pub fn program_name<'a>(&'a self, plugins: &'a Plugins) -> Option<&'a str> {
        if let Some(program) = self.program.as_ref().or(self.command.first()) {
            return Some(program.as_str());
        }
        let (_, manifest) = plugins.harness(&self.harness)?;
        manifest.program.as_deref()
    }

    /// Finds the agent's program. A relative path is tried in each of `folders`, and a bare name on `PATH`.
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
