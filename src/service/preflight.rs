//! Finds what would stop a run, and what the user should be warned of at its start.

use std::collections::BTreeSet;

use super::{Project, Result};
use crate::config;
use crate::git::{Start, version_problem};
use crate::job::require_supported_versions;
use crate::model::plan::Task;
use crate::model::{Problem, ProblemKind, Replan, Settings, branch_ref};
use crate::protocol::AgentChoice;
use crate::text::list;
use crate::worktree::shares_cargo_target;

impl Project {
    /// Returns the agents that these tasks may be given. Fails if one is not defined, or its program is missing.
    pub(super) fn agents_for<'a>(
        &self,
        settings: &Settings,
        tasks: impl IntoIterator<Item = &'a Task>,
    ) -> Result<Vec<AgentChoice>> {
        let planners: &[String] = if settings.replan == Replan::Off { &[] } else { &settings.planner };
        let mut names: Vec<&String> = Vec::new();
        for task in tasks {
            if !task.uses_agent() || task.plan_error.is_some() {
                continue;
            }
            if let Some(name) = &task.agent
                && let Err(problem) = settings.agent_named(name)
            {
                let diagnostic = task.error("unknown-agent", format!("task `{}`: {problem}", task.id));
                return Err(Problem { hint: problem.hint, ..Problem::diagnosed(ProblemKind::Plan, vec![diagnostic]) });
            }
            let first_choices = settings.agents_for(task);
            if first_choices.is_empty() {
                return Err(self.no_agent_found());
            }
            for name in
                first_choices.iter().chain(&settings.routing.escalate_to).chain(&settings.reviewer).chain(planners)
            {
                if !names.contains(&name) {
                    names.push(name);
                }
            }
        }
        names.into_iter().map(|name| self.locate_agent(settings, name)).collect()
    }

    /// Works like [`Self::agents_for`], and also runs each program to see that it is not too old.
    pub(super) fn supported_agents_for<'a>(
        &self,
        settings: &Settings,
        tasks: impl IntoIterator<Item = &'a Task>,
    ) -> Result<Vec<AgentChoice>> {
        let choices = self.agents_for(settings, tasks)?;
        // In a cluster, each worker checks its own programs.
        if settings.cluster.is_none() {
            let mut agents = Vec::new();
            for choice in &choices {
                agents.push(settings.agent_named(&choice.name)?);
            }
            require_supported_versions(&self.plugins, &agents, self.repo.root())?;
        }
        Ok(choices)
    }

    fn locate_agent(&self, settings: &Settings, name: &str) -> Result<AgentChoice> {
        let agent = settings.agent_named(name)?;
        // In a cluster, only the workers need to have the program.
        let program = if settings.cluster.is_some() {
            agent.program_name(&self.plugins).unwrap_or_default().to_owned()
        } else {
            agent.locate(&self.plugins, &[self.repo.root()])?.display().to_string()
        };
        Ok(AgentChoice { name: name.to_owned(), harness: agent.harness.clone(), program, model: agent.model.clone() })
    }

    fn no_agent_found(&self) -> Problem {
        let programs = list(self.plugins.harnesses().filter_map(|(_, manifest)| manifest.program.as_ref()));
        Problem::new(ProblemKind::Settings, format!("no agent program was found on PATH (looked for: {programs})"))
            .hint(format!("install one, or describe your own in an [agents.NAME] table of {}", config::FILE))
    }

    pub(super) fn require_git(&self) -> Result<()> {
        match version_problem(self.repo.root()) {
            Some(cause) => Err(Problem::new(ProblemKind::System, cause).hint("install a newer git")),
            None => Ok(()),
        }
    }

    /// Fails if a branch named `laneway` is in the way of the runs' branches.
    pub(super) fn require_branch_space(&self) -> Result<()> {
        if self.repo.resolve(branch_ref("").trim_end_matches('/'))?.is_none() {
            return Ok(());
        }
        let cause = "git cannot have branches named laneway/… beside your branch `laneway`";
        Err(Problem::new(ProblemKind::Repository, cause).hint("rename it, as with `git branch -m laneway try-laneway`"))
    }

    /// Returns the warnings that can be found without running any program.
    pub(super) fn settings_warnings(&self, settings: &Settings) -> Vec<String> {
        let mut warnings = Vec::new();
        for (name, repo) in &settings.repos {
            if repo.checks.is_empty() && !repo.is(self.repo.root()) {
                warnings.push(format!(
                    "the repository `{name}` has no checks; add a [repos.{name}.checks.NAME] table to {}",
                    config::FILE
                ));
            }
        }
        if settings.checks.is_empty() && settings.repos.is_empty() {
            warnings.push(format!(
                "there are no checks, so nothing that lands is verified; add a [checks.NAME] table to {}",
                config::FILE
            ));
        }
        for suite in config::suites(self.repo.root()) {
            if !settings.checks.values().any(|check| suite.seems_run_by(&check.run)) {
                warnings.push(format!("the project has a test suite (`{}`) that no check seems to run", suite.command));
            }
        }
        if settings.cluster.is_some() && !settings.worktree.copy.is_empty() {
            warnings.push(
                "the files of worktree.copy are not sent to workers; have worktree.setup fetch them there".into(),
            );
        }
        if shares_cargo_target() && self.repo.root().join("Cargo.toml").exists() {
            warnings.push(
                "CARGO_TARGET_DIR is set, and worktrees that shared it would run each other's code; each gets its own"
                    .into(),
            );
        }
        warnings
    }

    /// Returns the warnings that only git can find. Git may run the repository's filters to find them.
    pub(super) fn checkout_warnings(&self, start: &Start, tasks: &[Task]) -> Result<Vec<String>> {
        let mut warnings = Vec::new();
        let plans: BTreeSet<&String> = tasks.iter().filter_map(|task| Some(&task.origin.as_ref()?.path)).collect();
        // Where a filter is broken git cannot tell, and preparing a worktree will say why.
        let mut uncommitted = self.repo.uncommitted().unwrap_or_default();
        uncommitted.retain(|path| path != config::FILE && !plans.contains(path));
        if !uncommitted.is_empty() {
            warnings.push(format!("uncommitted changes are not part of the run's base: {}", list(uncommitted)));
        }
        if let Some(hooks) = self.repo.hooks_path()?
            && hooks.is_relative()
            && !self.repo.has_path(&start.commit, &hooks).unwrap_or(false)
        {
            warnings.push(format!(
                "core.hooksPath is {}, which is not committed, so no git hooks run in worktrees unless worktree.setup installs them",
                hooks.display()
            ));
        }
        Ok(warnings)
    }
}
