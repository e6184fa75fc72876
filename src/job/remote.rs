//! The interface through which attempts and checks go to other machines. The `cluster` module implements it.

use super::{JobChannel, RepoContext, Result, RunContext};
use crate::model::{AttemptRequest, AttemptResult, CheckRequest, CheckResult, Cluster, Outcome, Problem};
use crate::process::Cancel;

/// Carries out a run's attempts and checks on the workers of a cluster.
pub trait RemoteJobs: Send + Sync {
    /// Connects, and fails if anything would keep the run's jobs from reaching a worker.
    fn require_ready(&self, context: &RunContext, settings: &Cluster) -> Result<(), Problem>;

    /// Sends an attempt to a worker, and waits for its result.
    fn attempt(
        &self,
        context: RepoContext,
        settings: &Cluster,
        request: &AttemptRequest,
        cancel: &Cancel,
        channel: &JobChannel,
    ) -> AttemptResult;

    /// Waits for the result of an attempt that an earlier runner sent.
    fn recover(
        &self,
        context: RepoContext,
        settings: &Cluster,
        request: &AttemptRequest,
        cancel: &Cancel,
        channel: &JobChannel,
    ) -> AttemptResult;

    /// Has workers run the request's checks on `commit`.
    fn check(
        &self,
        context: RepoContext,
        settings: &Cluster,
        request: &CheckRequest,
        commit: &str,
        cancel: &Cancel,
        channel: &JobChannel,
    ) -> Result<Vec<CheckResult>>;
}

impl RepoContext<'_> {
    pub(super) fn check_remotely(
        &self,
        cluster: &Cluster,
        request: &CheckRequest,
        commit: &str,
        cancel: &Cancel,
        channel: &JobChannel,
    ) -> Result<Vec<CheckResult>> {
        self.run_context.remote_jobs()?.check(*self, cluster, request, commit, cancel, channel)
    }
}

/// Returns the result of an attempt that `problem` kept from being sent.
pub fn faulted_attempt(problem: &Problem) -> AttemptResult {
    AttemptResult { outcome: Outcome::Fault { cause: problem.with_hint() }, ..AttemptResult::default() }
}
