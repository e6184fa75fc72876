//! The runner's side: turns attempts and checks into remote jobs, and makes up for the jobs that are lost.

use std::collections::BTreeMap;
use std::sync::{Arc, OnceLock};
use std::thread;

use super::logins::WorkerLogins;
use super::payload::{Reply, Request, checkpoint_ref, job_ref};
use super::remote_job::{NoReply, RemoteJob, fault};
use super::remotes::{remote_address, require_portable};
use super::temporal::Client;
use crate::dirs;
use crate::job::{Checkpoint, JobChannel, JobError, RemoteJobs, RepoContext, Result, RunContext, work_ref};
use crate::model::plan::Task;
use crate::model::{
    AttemptRequest, AttemptResult, CheckRequest, CheckResult, Cluster, JobAbort, Outcome, Problem, Rejection, Revision,
    Role, Work,
};
use crate::process::Cancel;
use crate::protocol::Server;
use crate::worktree::refs_beside;

/// A check that takes down every worker that runs it must not be sent out for ever.
const MAX_LOSSES: usize = 5;
const CANCEL_FAILED: &str =
    "its job could not be cancelled, since the Temporal server was away, and may go on to its end on a worker";

/// A run's connection to the Temporal server, which is made on first use, and what it has learnt of the workers.
#[derive(Default)]
pub struct Connection {
    client: OnceLock<Client>,
    pub(super) logins: WorkerLogins,
}

/// What the remote jobs of one attempt or one check request share.
#[derive(Clone, Copy)]
pub struct Dispatch<'a> {
    pub connection: &'a Connection,
    pub context: RepoContext<'a>,
    pub settings: &'a Cluster,
    pub cancel: &'a Cancel,
    pub channel: &'a JobChannel,
}

enum Mode {
    Send,
    /// An earlier runner sent the job, so this one only waits for it.
    Join,
}

pub fn remote_jobs() -> Arc<dyn RemoteJobs> {
    Arc::new(Connection::default())
}

impl Connection {
    pub fn client(&self, context: &RunContext, settings: &Cluster) -> Result<&Client, Problem> {
        if let Some(client) = self.client.get() {
            return Ok(client);
        }
        let client = Client::connect(&Server::of(settings, context.own_files()))?;
        Ok(self.client.get_or_init(|| client))
    }
}

impl RemoteJobs for Connection {
    fn require_ready(&self, context: &RunContext, settings: &Cluster) -> Result<(), Problem> {
        for repo_context in context.all() {
            remote_address(repo_context, settings)?;
            require_portable(repo_context)?;
        }
        self.client(context, settings)?;
        Ok(())
    }

    fn attempt(
        &self,
        context: RepoContext,
        settings: &Cluster,
        request: &AttemptRequest,
        cancel: &Cancel,
        channel: &JobChannel,
    ) -> AttemptResult {
        Dispatch { connection: self, context, settings, cancel, channel }.attempt(request, Mode::Send)
    }

    fn recover(
        &self,
        context: RepoContext,
        settings: &Cluster,
        request: &AttemptRequest,
        cancel: &Cancel,
        channel: &JobChannel,
    ) -> AttemptResult {
        Dispatch { connection: self, context, settings, cancel, channel }.attempt(request, Mode::Join)
    }

    fn check(
        &self,
        context: RepoContext,
        settings: &Cluster,
        request: &CheckRequest,
        commit: &str,
        cancel: &Cancel,
        channel: &JobChannel,
    ) -> Result<Vec<CheckResult>> {
        Dispatch { connection: self, context, settings, cancel, channel }.check(request, commit)
    }
}

impl<'a> Dispatch<'a> {
    fn attempt(&self, request: &AttemptRequest, mode: Mode) -> AttemptResult {
        let job = self.job_for_attempt(request);
        let reference = work_ref(self.context.run, &request.task.id, request.assignment.number);
        let to_send = match mode {
            Mode::Send => Some(Request::Attempt(Box::new(request.clone()))),
            Mode::Join => None,
        };
        let mut warnings = Vec::new();
        let outcome = match job.run(to_send) {
            Ok(Ok(Reply::Attempt { result, pushed_refs })) => {
                match self.fetch_work(&job, &reference, &pushed_refs, &request.task, *result) {
                    Ok(result) => return self.blame_worker_for_fault(&job, &reference, request, result),
                    Err(error) => Outcome::Fault { cause: error.to_string() },
                }
            }
            Ok(Err(NoReply::Lost(cause))) if !self.cancel.is_cancelled() && !self.channel.has_message() => {
                Outcome::Lost { cause }
            }
            Ok(Err(NoReply::CancelFailed)) => {
                warnings.push(CANCEL_FAILED.to_owned());
                Outcome::Interrupted
            }
            Ok(_) => Outcome::Interrupted,
            Err(error) => Outcome::Fault { cause: error.to_string() },
        };
        let work = self.last_checkpoint(&job, &reference, request, &outcome);
        AttemptResult { outcome, work, warnings, ..AttemptResult::default() }
    }

    /// A fault on one worker, such as a disk that has filled up, counts as a lost job, so that another worker goes on.
    fn blame_worker_for_fault(
        &self,
        job: &RemoteJob,
        reference: &str,
        request: &AttemptRequest,
        mut result: AttemptResult,
    ) -> AttemptResult {
        let Outcome::Fault { cause } = result.outcome.clone() else { return result };
        // The cause may name a worktree that was kept.
        result.warnings.push(cause.clone());
        result.outcome = Outcome::Lost { cause };
        if result.work.is_none() {
            result.work = self.last_checkpoint(job, reference, request, &result.outcome);
        }
        result
    }

    /// Returns all that is left of the work of an attempt whose worker sent none.
    fn last_checkpoint(
        &self,
        job: &RemoteJob,
        reference: &str,
        request: &AttemptRequest,
        outcome: &Outcome,
    ) -> Option<Work> {
        let checkpoint = self.fetch_checkpoint(job, reference, outcome).ok().flatten();
        let is_read_only = request.assignment.role == Role::Review || request.task.is_read_only();
        if is_read_only { None } else { checkpoint }
    }

    /// The job's id depends only on the assignment, so that a later runner can join it.
    fn job_for_attempt(&self, request: &AttemptRequest) -> RemoteJob<'a> {
        let run = self.context.run;
        let name = format!("{}/{}", dirs::escape(&request.task.id), request.assignment.number);
        let agents = &self.context.settings.agents;
        let agent = request.assignment.agent.as_ref().and_then(|name| agents.get(name));
        let queue = agent.and_then(|agent| agent.queue.as_ref()).unwrap_or(&self.settings.queue);
        RemoteJob {
            dispatch: *self,
            id: format!("{run}/{name}"),
            request_ref: job_ref(run, &name),
            queue: queue.clone(),
            agent: request.assignment.agent.clone(),
        }
    }

    /// Fetches an attempt's work, and checks it for secrets that only the runner knows, as from `worktree.copy`.
    fn fetch_work(
        &self,
        job: &RemoteJob,
        reference: &str,
        pushed_refs: &[String],
        task: &Task,
        mut result: AttemptResult,
    ) -> Result<AttemptResult> {
        let repo = self.context.repo;
        let remote = remote_address(self.context, self.settings)?;
        job.fetch_with_retries(repo, &remote, reference, reference)?;
        for beside in refs_beside(reference).iter().filter(|beside| pushed_refs.contains(*beside)) {
            job.fetch_with_retries(repo, &remote, beside, beside)?;
        }
        if result.outcome == Outcome::Completed
            && let Some(work) = &result.work
        {
            let mut changes = repo.changes(&work.base, &work.commit)?;
            changes.retain(|(path, _)| !work.omitted.contains(path));
            let places = self.context.secrets_in_work_of(task, work, &changes)?;
            if !places.is_empty() {
                result.outcome = Outcome::Rejected { rejection: Rejection::Secrets { places } };
            }
        }
        result.message = self.context.secrets.mask(&result.message);
        Ok(result)
    }

    /// Fetches the last checkpoint to a ref of its own, since a worker that wakes up may still push another.
    fn fetch_checkpoint(&self, job: &RemoteJob, reference: &str, outcome: &Outcome) -> Result<Option<Work>> {
        let repo = self.context.repo;
        let remote = remote_address(self.context, self.settings)?;
        let remote_ref = checkpoint_ref(reference);
        let local_ref = format!("{reference}-lost");
        let fetched = if matches!(outcome, Outcome::Fault { .. }) {
            // The fault may be a remote that will never answer, so there are no retries.
            repo.fetch_one(&remote, &remote_ref, &local_ref, &self.cancel.only_if_killed())?
        } else {
            job.fetch_with_retries(repo, &remote, &remote_ref, &local_ref)?
        };
        let Some(commit) = fetched else { return Ok(None) };
        let Checkpoint { unresolved, regenerate } =
            serde_json::from_str(&repo.message_of(&commit)?).unwrap_or_default();
        let base = repo.first_parent(&commit)?;
        Ok(Some(Work { unresolved, regenerate, ..Work::new(local_ref, commit, base) }))
    }

    /// Sends each queue's checks to a worker of that queue, all at the same time.
    fn check(&self, request: &CheckRequest, commit: &str) -> Result<Vec<CheckResult>> {
        let mut by_queue: BTreeMap<&str, CheckRequest> = BTreeMap::new();
        for check in &request.checks {
            let queue = check.definition.queue.as_deref().unwrap_or(self.settings.queue.as_str());
            let part = by_queue.entry(queue).or_insert_with(|| CheckRequest {
                revision: Revision::Commit(commit.into()),
                checks: Vec::new(),
                ..request.clone()
            });
            part.checks.push(check.clone());
        }
        thread::scope(|scope| {
            let mut threads = Vec::new();
            for (queue, part) in by_queue {
                threads.push(scope.spawn(move || self.check_on_queue(queue, &part, commit)));
            }
            let mut results = Vec::new();
            for thread in threads {
                match thread.join() {
                    Ok(part) => results.extend(part?),
                    Err(panic) => std::panic::resume_unwind(panic),
                }
            }
            Ok(results)
        })
    }

    /// Runs checks on one queue, and sends them again when their worker is lost or meets a fault.
    fn check_on_queue(&self, queue: &str, request: &CheckRequest, commit: &str) -> Result<Vec<CheckResult>> {
        let id = self.check_id(request, commit)?;
        let mut last_cause = String::new();
        for _ in 0..MAX_LOSSES {
            let request_ref = job_ref(self.context.run, &format!("@check/{:016x}", fastrand::u64(..)));
            let job = RemoteJob { dispatch: *self, id: id.clone(), request_ref, queue: queue.to_owned(), agent: None };
            last_cause = match job.run(Some(Request::Check(Box::new(request.clone()))))? {
                Ok(Reply::Check(Ok(results))) => return Ok(results),
                _ if self.cancel.is_cancelled() => return Err(JobError::Cancelled),
                Err(NoReply::Lost(cause)) | Ok(Reply::Check(Err(JobAbort::Fault(cause)))) => cause,
                _ => "its worker left".into(),
            };
        }
        Err(fault(format!("a check was lost {MAX_LOSSES} times in a row: {last_cause}")))
    }

    /// The id depends on trees rather than commits: a new runner merges again, and must still join the same job.
    fn check_id(&self, request: &CheckRequest, commit: &str) -> Result<String> {
        let repo = self.context.repo;
        let tip = request.purpose.tip().map(|tip| repo.tree_of(tip)).transpose()?;
        let mut candidates = Vec::new();
        for candidate in &request.candidates {
            candidates.push((&candidate.task, &candidate.reason, &candidate.earlier_failures));
        }
        let mut checks = Vec::new();
        for check in &request.checks {
            checks.push((&check.name, &check.definition, &check.known, check.failed_earlier));
        }
        let tree = repo.tree_of(commit)?;
        let worktree = self.context.worktree();
        let key = format!("{tree} {tip:?} {candidates:?} {} {checks:?} {worktree:?}", request.clean);
        Ok(format!("{}/@check/{}", self.context.run, dirs::digest([key.as_bytes()])))
    }
}
