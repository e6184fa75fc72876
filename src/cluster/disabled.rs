//! Stands in for the cluster in a build without the `cluster` feature: every call fails, and says why.

use std::path::Path;
use std::sync::Arc;

use crate::job::{JobChannel, RemoteJobs, RepoContext, Result, RunContext};
use crate::model::{AttemptRequest, AttemptResult, CheckRequest, CheckResult, Cluster, Problem, ProblemKind};
use crate::plugin::Plugins;
use crate::process::Cancel;
use crate::protocol::WorkerArgs;

struct Disabled;

pub fn remote_jobs() -> Arc<dyn RemoteJobs> {
    Arc::new(Disabled)
}

impl RemoteJobs for Disabled {
    fn require_ready(&self, _: &RunContext, _: &Cluster) -> Result<(), Problem> {
        Err(not_built())
    }

    fn attempt(&self, _: RepoContext, _: &Cluster, _: &AttemptRequest, _: &Cancel, _: &JobChannel) -> AttemptResult {
        crate::job::faulted_attempt(&not_built())
    }

    fn recover(&self, _: RepoContext, _: &Cluster, _: &AttemptRequest, _: &Cancel, _: &JobChannel) -> AttemptResult {
        crate::job::faulted_attempt(&not_built())
    }

    fn check(
        &self,
        _: RepoContext,
        _: &Cluster,
        _: &CheckRequest,
        _: &str,
        _: &Cancel,
        _: &JobChannel,
    ) -> Result<Vec<CheckResult>> {
        Err(not_built().into())
    }
}

pub fn clear_remotes(_: &RunContext, _: &Cluster) -> Result<Vec<String>, Problem> {
    Err(not_built())
}

pub fn probe(_: &Cluster, _: &Path) -> Result<(), Problem> {
    Err(not_built())
}

pub fn work(_: &WorkerArgs, _: Arc<Plugins>, _: impl FnOnce(&str)) -> Result<(), Problem> {
    Err(not_built())
}

fn not_built() -> Problem {
    Problem::new(ProblemKind::Settings, "this Laneway was built without the `cluster` feature")
        .hint("build it with its default features, or with `--features cluster`")
}
