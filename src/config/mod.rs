//! Works out a run's settings from the settings files, from what the project's files imply, and from the run's options.

mod detect;
mod files;
mod forge;
mod mcp;
mod prompts;
mod python;
mod repos;
mod sandbox;
mod validate;

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

pub use detect::suites;
pub use files::{DEMO_MARKER, user_file};
use files::{SettingsFile, SettingsFiles};
#[cfg(feature = "cluster")]
pub use mcp::McpEnvironments;
pub use python::{is_virtualenv, setup as python_setup};
#[cfg(feature = "cluster")]
pub use sandbox::on_worker as sandbox_on_worker;
use validate::SettingsError;

use crate::model::{Agent, Check, Pin, Problem, ProblemKind, RunOptions, Sandbox, Settings, Worktree};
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

/// Returns what the user's and the project's files and the plan say, before the run's other options are applied.
pub fn written(root: &Path, plugins: &Plugins, options: &RunOptions) -> Result<Settings, Problem> {
    plugins.require_loaded()?;
    let files = SettingsFiles::read(root)?;
    let mut settings = validate::parse(&files, plugins)?.without_mcp_values();

    // What is detected stands in for the project's file, so it too wins over the user's.
    let detected = if files.project.is_none() { implied(root) } else { Settings::default() };
    if detected.worktree.setup.is_some() {
        settings.worktree.setup = detected.worktree.setup;
    }
    let project_checks = files.project_value(&["checks"]).and_then(toml::Value::as_table);
    if project_checks.is_none_or(|checks| checks.is_empty()) {
        let mut plan_checks = BTreeMap::new();
        for (name, script) in &options.plan_checks {
            plan_checks.insert(name.clone(), forge::from_plan(name, script)?);
        }
        let forge_checks = forge::checks(root)?;
        let found = if plan_checks.is_empty() { forge_checks.unwrap_or(detected.checks) } else { plan_checks };
        settings.checks.extend(found);
    }
    settings.prompts = prompts::read(root)?;
    repos::complete(&mut settings, root, &options.plan_repos)?;
    Ok(settings)
}

/// Returns the `[sandbox]` settings as the files now give them. Mistakes in other tables are ignored.
pub fn sandbox_settings(root: &Path) -> Result<Sandbox, Problem> {
    SettingsFiles::read(root)?.sandbox()
}

/// Returns whether the project has checks in `.forge`.
pub fn has_forge_checks(root: &Path) -> Result<bool, Problem> {
    Ok(forge::checks(root)?.is_some())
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
    complete_agents(&mut settings, root, plugins, options)?;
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

fn complete_agents(
    settings: &mut Settings,
    root: &Path,
    plugins: &Plugins,
    options: &RunOptions,
) -> Result<(), Problem> {
    if let Some(agent) = &options.agent {
        settings.agent = vec![agent.clone()];
        settings.routing.s.clear();
        settings.routing.m.clear();
        settings.routing.l.clear();
    } else if settings.agent.is_empty() {
        settings.agent = default_agent(settings, &SettingsFiles::read(root)?, plugins)?.into_iter().collect();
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
    let pins_in = |file: Result<Option<SettingsFile>, Problem>| match file {
        Ok(Some(file)) => file.parse::<File>().map(|file| file.plugins).unwrap_or_default(),
        Ok(None) | Err(_) => BTreeMap::new(),
    };
    let mut pins = pins_in(SettingsFile::of_user());
    // A relative path in the user's file must not lead into the project.
    pins.retain(|_, pin| Path::new(&pin.path).is_absolute());
    pins.extend(pins_in(SettingsFile::of_project(root)));
    pins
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

/// Chooses the agent for settings that name none. An agent that has another role is passed over, and the
/// project's agents come before the user's.
fn default_agent(settings: &Settings, files: &SettingsFiles, plugins: &Plugins) -> Result<Option<String>, Problem> {
    let other_roles = [&settings.reviewer, &settings.planner, &settings.routing.escalate_to];
    let has_other_role = |name: &String| other_roles.iter().any(|role| role.contains(name));
    let mut candidates: Vec<&String> = settings.agents.keys().filter(|name| !has_other_role(name)).collect();
    let is_of_project = |name: &&String| files.project_value(&["agents", name.as_str()]).is_some();
    if candidates.iter().any(is_of_project) {
        candidates.retain(is_of_project);
    }
    match candidates[..] {
        [] => Ok(installed_harness(plugins).or(settings.planner.first().cloned())),
        [only] => Ok(Some(only.clone())),
        _ if !settings.routing.m.is_empty() => Ok(settings.routing.m.first().cloned()),
        [first, ..] => {
            let cause = "there are several agents, and `agent` does not say which to use";
            let problem = files.problem(&SettingsError::new(&["agents", first.as_str()], cause));
            Err(problem.hint(format!("add `agent = \"{first}\"` at the top of the file")))
        }
    }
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
