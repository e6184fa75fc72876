//! The worker's side: fetches a job's request, carries it out as a runner would, and pushes the response.

use std::collections::BTreeSet;
use std::io;
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::time::Duration;

use tempfile::TempDir;

use super::checkpoint_pusher::CheckpointPusher;
use super::logins::OwnLogins;
use super::one_time_pad;
use super::payload::{
    self, FILES_FOLDER, JobRequest, JobResponse, LOGS_FOLDER, MCP_FILE, MESSAGE_FILE, PayloadFile, Reply, Request,
    VERSION, checkpoint_ref, job_ref, response_ref,
};
use super::temporal::{self, Heartbeat, SharedHeartbeat, Ticket, WorkerFailure};
use crate::config::{self, McpEnvironments};
use crate::dirs;
use crate::git::{Git, GitError, Repo};
use crate::job::{CheckLocks, JobChannel, JobEvent, RepoContext, Result, RunContext, RunInfo, task_folder, work_ref};
use crate::memory::Memory;
use crate::model::plan::Task;
use crate::model::{AttemptRequest, AttemptResult, CheckRequest, CommitId, Problem, ProblemKind};
use crate::plugin::Plugins;
use crate::process::Cancel;
use crate::protocol::WorkerArgs;
use crate::secrets::Secrets;
use crate::text::abridge;
use crate::worktree::refs_beside;

const MAX_LIVE_PIECES: usize = 16;
const MAX_LIVE_PIECE_BYTES: usize = 2000;
/// A push carries finished work, so a remote that is down for a moment is worth the wait.
const PUSH_RETRY_SECONDS: [u64; 4] = [1, 4, 15, 40];

/// What all the jobs of one worker share.
struct Worker {
    plugins: Arc<Plugins>,
    check_locks: Arc<CheckLocks>,
    /// The remotes to which a push has failed for good. The worker takes no job for one until a push works again.
    failed_remotes: Mutex<BTreeSet<String>>,
    logins: OwnLogins,
}

/// A job that this worker has found that it can do.
struct Accepted {
    context: RunContext,
    request: Request,
    /// The remote of the repository in which the job works.
    remote: String,
    /// The project's programs and plugins are removed when this is dropped.
    _own_files: TempDir,
}

/// A job that has been carried out, and whose response is yet to be pushed.
struct Finished {
    reply: Reply,
    logs: Vec<PathBuf>,
}

/// Takes jobs until a signal comes. `ready` is called with the worker's name once it has connected.
pub fn work(args: &WorkerArgs, plugins: Arc<Plugins>, ready: impl FnOnce(&str)) -> Result<(), Problem> {
    let worker =
        Worker { plugins, check_locks: Arc::default(), failed_remotes: Mutex::default(), logins: OwnLogins::default() };
    let handler =
        move |ticket: &Ticket, cancel: &Cancel, heartbeat: SharedHeartbeat| worker.handle(ticket, cancel, &heartbeat);
    temporal::serve(args, Arc::new(handler), ready)
}

impl Worker {
    /// Carries out one job or refuses it, and returns the ref of its response.
    fn handle(&self, ticket: &Ticket, cancel: &Cancel, heartbeat: &SharedHeartbeat) -> Result<String, WorkerFailure> {
        let job = self.accept(ticket).map_err(|problem| {
            let cause = Secrets::gather(std::iter::empty::<&str>()).mask(&problem.with_hint());
            tracing::warn!("a job was refused: {cause}");
            WorkerFailure::Refused(cause)
        })?;
        lock(heartbeat).is_preparing = false;
        self.carry_out(&job, ticket, cancel, heartbeat)
            .map_err(|problem| WorkerFailure::Unfinished(job.context.secrets().mask(&problem.with_hint())))
    }

    /// Fetches a job, and fails if this worker cannot do it. Nothing of the job is begun.
    fn accept(&self, ticket: &Ticket) -> Result<Accepted, Problem> {
        let home = fetch_request(ticket)?;
        let JobRequest { mut run, remotes, learnings, earlier_refs, request } =
            payload::read_message(&home, &ticket.commit)?;
        run.repos.retain(|name, _| remotes.contains_key(name));
        for (name, spec) in &mut run.repos {
            let (clone, _) = fetch_into_clone(&remotes[name], &ticket.request_ref)?;
            spec.path = clone.root().into();
        }
        let own_files = tempfile::Builder::new().prefix("laneway-").tempdir()?;
        payload::unpack(&home, &ticket.commit, FILES_FOLDER, |path, bytes| {
            write_program(&own_files.path().join(path), &bytes)
        })?;
        let (repo, agent) = match &request {
            Request::Check(check) => (&check.repo, None),
            Request::Attempt(attempt) => (&attempt.task.repo, attempt.assignment.agent.as_deref()),
        };
        if let Some(agent) = agent {
            Arc::make_mut(&mut run.settings).fill_mcp_values(agent, &decrypt_mcp_environments(&home, ticket)?);
        }
        let context = self.context_for(&home, run, own_files.path())?;
        let remote = repo.as_ref().and_then(|name| remotes.get(name)).unwrap_or(&ticket.remote).clone();

        let repo_context = context.at(repo)?;
        repo_context.require_able_to_run_commands()?;
        if let Some(agent) = agent {
            repo_context.require_agent_installed(agent)?;
            self.logins.require_no_recent_failure(repo_context.run, agent)?;
        }
        self.require_able_to_push(context.home(), &ticket.remote)?;
        self.require_able_to_push(repo_context, &remote)?;
        for (reference, commit) in &earlier_refs {
            repo_context.repo.ensure_ref(reference, commit)?;
        }
        Memory::of(home.common_dir()).update(|kept| *kept = learnings)?;
        Ok(Accepted { context, request, remote, _own_files: own_files })
    }

    /// Only a real push shows whether a remote takes one, so the test is made only after a push has failed.
    fn require_able_to_push(&self, context: RepoContext, remote: &str) -> Result<(), GitError> {
        if !lock(&self.failed_remotes).contains(remote) {
            return Ok(());
        }
        let commit = payload::commit(context.repo, &[], &[])?;
        let reference = job_ref(context.run, &format!("@probe/{}", fastrand::u64(..)));
        context.repo.push_internal(remote, [format!("{commit}:{reference}")], &Cancel::NEVER)?;
        lock(&self.failed_remotes).remove(remote);
        Ok(())
    }

    /// Carries out a job, and returns the ref of its response. The worker keeps no logs.
    fn carry_out(
        &self,
        job: &Accepted,
        ticket: &Ticket,
        cancel: &Cancel,
        heartbeat: &SharedHeartbeat,
    ) -> Result<String, Problem> {
        let Finished { reply, logs } = match &job.request {
            Request::Check(check) => run_check(job.context.at(&check.repo)?, check, cancel, heartbeat)?,
            Request::Attempt(attempt) => {
                self.run_attempt(job.context.at(&attempt.task.repo)?, &job.remote, attempt, cancel, heartbeat)?
            }
        };
        let home = job.context.home();
        let commit = commit_response(home, reply, &logs, heartbeat)?;
        let reference = response_ref(&ticket.request_ref);
        self.push(home.repo, &ticket.remote, &[format!("{commit}:{reference}")])?;
        for path in &logs {
            dirs::remove(path)?;
        }
        Ok(reference)
    }

    /// Runs an attempt, and pushes its checkpoints and then its work to `remote`.
    fn run_attempt(
        &self,
        context: RepoContext,
        remote: &str,
        request: &AttemptRequest,
        cancel: &Cancel,
        heartbeat: &SharedHeartbeat,
    ) -> Result<Finished> {
        let number = request.assignment.number;
        let reference = work_ref(context.run, &request.task.id, number);
        let pusher = CheckpointPusher { context, task: &request.task, remote, destination: checkpoint_ref(&reference) };
        let mut result = pusher.run_beside(|checkpoints| -> io::Result<AttemptResult> {
            // Sending fails only once the attempt is over.
            let on_checkpoint = move |commit: CommitId| drop(checkpoints.send(commit));
            let (channel, _steer_sender) = JobChannel::open(event_handler(context, heartbeat.clone(), on_checkpoint))?;
            Ok(context.attempt(request, cancel, &channel))
        })??;
        if let Some(agent) = &request.assignment.agent {
            self.logins.record(context.run, agent, &result.outcome);
        }
        let pushed_refs = self.push_work(context, remote, &request.task, &reference, &mut result)?;
        let mut logs = files_in(&task_folder(&context.folder(), &request.task.id));
        logs.retain(|path| is_log_of_assignment(path, number));
        Ok(Finished { reply: Reply::Attempt { result: Box::new(result), pushed_refs }, logs })
    }

    /// Pushes masked copies of the work under `reference` and of the refs beside it. Returns the refs that it pushed.
    fn push_work(
        &self,
        context: RepoContext,
        remote: &str,
        task: &Task,
        reference: &str,
        result: &mut AttemptResult,
    ) -> Result<Vec<String>> {
        let mut pushed_refs = Vec::new();
        let mut refspecs = Vec::new();
        for name in std::iter::once(reference.to_owned()).chain(refs_beside(reference)) {
            let Some(saved) = context.repo.resolve(&name)? else { continue };
            // An attempt that met a fault may not have come to mask its work.
            let masked = context.without_secrets(task, &saved)?;
            refspecs.push(format!("{masked}:{name}"));
            pushed_refs.push(name);
            if let Some(work) = &mut result.work
                && work.commit == saved
            {
                work.commit = masked;
            }
        }
        if !refspecs.is_empty() {
            self.push(context.repo, remote, &refspecs).map_err(|error| {
                let place = format!("the work is kept as {reference} in {}", context.repo.root().display());
                Problem::from(error).hint(place)
            })?;
        }
        Ok(pushed_refs)
    }

    fn push(&self, repo: &Repo, remote: &str, refspecs: &[String]) -> Result<(), GitError> {
        let pushed = push_with_retries(repo, remote, refspecs);
        if pushed.is_err() {
            lock(&self.failed_remotes).insert(remote.to_owned());
        }
        pushed
    }

    fn context_for(&self, home: &Repo, mut run: RunInfo, own_files: &Path) -> Result<RunContext, Problem> {
        let settings = Arc::make_mut(&mut run.settings);
        settings.sandbox = config::sandbox_on_worker(&settings.sandbox)?;
        // With no cluster in the settings, the job runs here instead of being sent on.
        let cluster = settings.cluster.take();
        let mut context = RunContext::with_own_files(home, &self.plugins, run, own_files.into())?;
        context.check_locks = self.check_locks.clone();
        context.checkpoint_interval = cluster.map(|cluster| cluster.snapshot_interval);
        Ok(context)
    }
}

/// Fetches the ticket's payload commit, and returns this worker's clone of the plan's repository.
fn fetch_request(ticket: &Ticket) -> Result<Repo, Problem> {
    if ticket.version != VERSION {
        let cause = format!("Laneway is {VERSION}, and the runner's is {}", ticket.version);
        return Err(Problem::new(ProblemKind::Settings, cause).hint("install the same version on both"));
    }
    let (home, commit) = fetch_into_clone(&ticket.remote, &ticket.request_ref)?;
    if commit != ticket.commit {
        let cause = format!("{} was changed after it was sent", ticket.request_ref);
        return Err(Problem::new(ProblemKind::Repository, cause));
    }
    Ok(home)
}

fn decrypt_mcp_environments(home: &Repo, ticket: &Ticket) -> Result<McpEnvironments, Problem> {
    let Some(ciphertext) = home.read_file(&ticket.commit, MCP_FILE)? else { return Ok(McpEnvironments::new()) };
    serde_json::from_slice(&one_time_pad::decrypt(&ciphertext, &ticket.key))
        .map_err(|_| Problem::new(ProblemKind::System, "the job's key does not fit the variables of its MCP servers"))
}

fn run_check(
    context: RepoContext,
    request: &CheckRequest,
    cancel: &Cancel,
    heartbeat: &SharedHeartbeat,
) -> Result<Finished> {
    // Two jobs with one label may meet on a worker, such as one that was given up and its successor.
    let label = format!("{}-{:04x}", request.label, fastrand::u16(..));
    let (channel, _steer_sender) = JobChannel::open(event_handler(context, heartbeat.clone(), |_| {}))?;
    let results = context.check(&CheckRequest { label: label.clone(), ..request.clone() }, cancel, &channel);
    let logs = files_in(&context.folder().join("checks").join(label));
    Ok(Finished { reply: Reply::Check(results), logs })
}

fn is_log_of_assignment(path: &Path, number: u32) -> bool {
    path.file_prefix().is_some_and(|prefix| *prefix == *number.to_string())
        && path.extension().is_some_and(|extension| extension == "log")
}

fn files_in(folder: &Path) -> Vec<PathBuf> {
    let Ok(entries) = std::fs::read_dir(folder) else { return Vec::new() };
    entries.flatten().map(|entry| entry.path()).collect()
}

/// Makes a payload commit of the reply and the logs.
fn commit_response(
    home: RepoContext,
    reply: Reply,
    logs: &[PathBuf],
    heartbeat: &SharedHeartbeat,
) -> Result<CommitId, Problem> {
    let run_folder = home.folder();
    let mut files: Vec<PayloadFile> = Vec::new();
    for path in logs {
        if let Ok(relative) = path.strip_prefix(&run_folder)
            && let Ok(bytes) = std::fs::read(path)
        {
            files.push((format!("{LOGS_FOLDER}/{}", relative.display()), home.secrets.mask_bytes(&bytes)));
        }
    }
    let Heartbeat { worker, steered, .. } = lock(heartbeat).clone();
    let response = JobResponse { worker, run_folder, steered, reply };
    let json = serde_json::to_vec(&response).map_err(io::Error::from)?;
    files.push((MESSAGE_FILE.into(), home.secrets.mask_bytes(&json)));
    Ok(payload::commit(home.repo, &files, &[])?)
}

/// Returns a listener that puts a job's events into its heartbeat, and gives its checkpoints to `on_checkpoint`.
fn event_handler<F: Fn(CommitId) + Send + Sync>(
    context: RepoContext,
    heartbeat: SharedHeartbeat,
    on_checkpoint: F,
) -> impl Fn(JobEvent) + Send + Sync + use<F> {
    // Only the runner can mask the secrets in its copied files, and output would reach it through Temporal.
    let may_hold_secrets = !context.worktree().copy.is_empty();
    move |event| match event {
        JobEvent::Checkpointed(commit) => on_checkpoint(commit),
        JobEvent::Used(usage) => lock(&heartbeat).usage = Some(usage),
        JobEvent::Steered(count) => lock(&heartbeat).steered = count,
        JobEvent::Output { .. } if may_hold_secrets => {}
        JobEvent::Output { check, text } => {
            let output = &mut lock(&heartbeat).output;
            let number = output.last().map_or(1, |(last_number, ..)| last_number + 1);
            output.push((number, check, abridge(&text, MAX_LIVE_PIECE_BYTES).into()));
            let excess = output.len().saturating_sub(MAX_LIVE_PIECES);
            output.drain(..excess);
        }
        JobEvent::Placed { .. } => {}
    }
}

/// Fetches a ref into this worker's clone of `remote`, which is made on first use. Returns the clone and the commit.
fn fetch_into_clone(remote: &str, reference: &str) -> Result<(Repo, CommitId), Problem> {
    let folder = dirs::clone_of(remote)?;
    dirs::create_private(&folder)?;
    let init_lock = dirs::lock(&folder.with_extension("lock"))?;
    if Repo::at(&folder).is_err() {
        // The length of a remote's ids says which hash it uses.
        let listing = Git::new(&folder, &["ls-remote", "--", remote, reference]).text()?;
        let format = if listing.find('\t') == Some(64) { "--object-format=sha256" } else { "--object-format=sha1" };
        Git::new(&folder, &["init", "--quiet", format]).run()?;
    }
    drop(init_lock);
    let repo = Repo::at(&folder)?;
    match repo.fetch_one(remote, reference, reference, &Cancel::NEVER)? {
        Some(commit) => Ok((repo, commit)),
        None => Err(Problem::new(ProblemKind::Repository, format!("{reference} is not on {remote}"))),
    }
}

fn push_with_retries(repo: &Repo, remote: &str, refspecs: &[String]) -> Result<(), GitError> {
    for seconds in PUSH_RETRY_SECONDS {
        match repo.push_internal(remote, refspecs, &Cancel::NEVER) {
            Ok(()) => return Ok(()),
            Err(error) => tracing::warn!("trying again in {seconds} s: {error}"),
        }
        std::thread::sleep(Duration::from_secs(seconds));
    }
    repo.push_internal(remote, refspecs, &Cancel::NEVER)
}

fn write_program(path: &Path, bytes: &[u8]) -> io::Result<()> {
    if let Some(parent) = path.parent() {
        dirs::create_private(parent)?;
    }
    fs_err::write(path, bytes)?;
    fs_err::set_permissions(path, PermissionsExt::from_mode(0o700))
}

fn lock<T>(shared: &Mutex<T>) -> MutexGuard<'_, T> {
    shared.lock().unwrap_or_else(PoisonError::into_inner)
}
