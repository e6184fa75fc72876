//! What would stop a run, or should be said at its start.

use std::collections::BTreeSet;

use super::{Project, Result};
use crate::config::{self};
use crate::git::{Start, version_problem};
use crate::model::plan::Task;
use crate::model::{Problem, ProblemKind, Settings, branch_ref};
use crate::protocol::AgentChoice;
use crate::text::list;
use crate::worktree::shares_cargo_target;

impl Project {
    /// The agents that these tasks may be given. It fails if one is not defined, or its program is missing.
    pub(super) fn agents_for<'a>(
        &self,
        settings: &Settings,
        tasks: impl IntoIterator<Item = &'a Task>,
    ) -> Result<Vec<AgentChoice>> {
        let (mut names, mut seen) = (Vec::new(), BTreeSet::new());
        for task in tasks.into_iter().filter(|task| task.uses_agent() && task.plan_error.is_none()) {
            if let Some(Err(problem)) = task.agent.as_ref().map(|own| settings.agent_named(own)) {
                let diagnostic = task.error("unknown-agent", format!("task `{}`: {problem}", task.id));
                return Err(Problem { hint: problem.hint, ..Problem::diagnosed(ProblemKind::Plan, vec![diagnostic]) });
            }
            let workers = settings.agents_for(task);
            if workers.is_empty() {
                return Err(self.no_agent());
            }
            names.extend(
                workers
                    .iter()
                    .chain(&settings.routing.escalate_to)
                    .chain(&settings.reviewer)
                    .chain(settings.planner.iter().filter(|_| settings.replan != crate::model::Replan::Off))
                    .filter(|&name| seen.insert(name)),
            );
        }
        let choice = |name: &String| {
            let agent = settings.agent_named(name)?;
            let program = match settings.cluster {
                Some(_) => agent.program_name(&self.plugins).unwrap_or_default().into(),
                None => agent.locate(&self.plugins, &[self.repo.root()])?.display().to_string(),
            };
            Ok(AgentChoice { name: name.clone(), harness: agent.harness.clone(), program, model: agent.model.clone() })
        };
        names.into_iter().map(choice).collect()
    }

    pub(super) fn no_agent(&self) -> Problem {
        let programs = list(self.plugins.harnesses().filter_map(|(_, manifest)| manifest.program.as_ref()));
        Problem::new(ProblemKind::Settings, format!("no agent program was found on PATH (looked for: {programs})"))
            .hint(format!("install one, or describe your own in an [agents.NAME] table of {}", config::FILE))
    }

    pub(super) fn require_git(&self) -> Result<()> {
        version_problem(self.repo.root())
            .map_or(Ok(()), |cause| Err(Problem::new(ProblemKind::System, cause).hint("install a newer git")))
    }

    pub(super) fn require_branch_space(&self) -> Result<()> {
        match self.repo.resolve(branch_ref("").trim_end_matches('/'))? {
            Some(_) => Err(Problem::new(
                ProblemKind::Repository,
                "git cannot have branches named laneway/… beside your branch `laneway`",
            )
            .hint("rename it, as with `git branch -m laneway try-laneway`")),
            None => Ok(()),
        }
    }

    /// Warnings that take no program to find.
    pub(super) fn settings_warnings(&self, settings: &Settings) -> Vec<String> {
        let mut warnings = Vec::new();
        for (name, _) in settings.repos.iter().filter(|(_, repo)| repo.checks.is_empty() && !repo.is(self.repo.root()))
        {
            warnings.push(format!(
                "the repository `{name}` has no checks; add a [repos.{name}.checks.NAME] table to {}",
                config::FILE
            ));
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

    /// Warnings that take git to find, which may run the repository's filters.
    pub(super) fn checkout_warnings(&self, start: &Start, tasks: &[Task]) -> Result<Vec<String>> {
        let mut warnings = Vec::new();
        let plans: BTreeSet<&String> = tasks.iter().filter_map(|task| Some(&task.origin.as_ref()?.path)).collect();
        // Where a filter is broken git cannot tell, and preparing a worktree will say why.
        let mut uncommitted = self.repo.uncommitted().unwrap_or_default();
        uncommitted.retain(|path| path != config::FILE && !plans.contains(path));
        if !uncommitted.is_empty() {
            warnings.push(format!("uncommitted changes are not part of the run's base: {}", list(uncommitted)));
        }
        let hooks = self.repo.hooks_path()?.filter(|path| path.is_relative());
        if let Some(hooks) = hooks.filter(|path| !self.repo.has_path(&start.commit, path).unwrap_or(false)) {
            warnings.push(format!(
                "core.hooksPath is {}, which is not committed, so no git hooks run in worktrees unless worktree.setup installs them",
                hooks.display()
            ));
        }
        Ok(warnings)
    }
}
