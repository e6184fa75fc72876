//! Finds out, before a job begins, whether this machine lacks something that the job needs.

use std::path::Path;

use super::{RepoContext, Result, require_supported_versions};
use crate::model::{Problem, ProblemKind};

impl RepoContext<'_> {
    /// Fails if this machine has no room for a worktree, or no environment and sandbox in which to run commands there.
    pub fn require_able_to_run_commands(&self) -> Result<()> {
        self.require_space()?;
        self.environment()?;
        self.run_context.sandbox()?;
        Ok(())
    }

    /// Fails if this machine lacks the agent's harness or its program, or if the program is too old.
    pub fn require_agent_installed(&self, name: &str) -> Result<(), Problem> {
        let agent = self.settings.agent_named(name)?;
        let plugins = &self.run_context.plugins;
        if plugins.harness(&agent.harness).is_none() {
            let cause = format!("the harness `{}` is not installed", agent.harness);
            return Err(Problem::new(ProblemKind::Settings, cause));
        }
        // A relative path may lead to a program that only the worktree has.
        let program = agent.program_name(plugins).unwrap_or_default();
        let is_relative_path = program.contains('/') && Path::new(program).is_relative();
        if !is_relative_path {
            agent.locate(plugins, &[self.run_context.own_files()])?;
            require_supported_versions(plugins, &[agent], self.run_context.own_files())?;
        }
        Ok(())
    }
}
