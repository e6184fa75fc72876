//! One job on a worker, as the runner sees it: pushes its request, follows it, and fetches its response.

use std::collections::{BTreeMap, BTreeSet};
use std::io;
use std::path::Path;
use std::sync::Arc;
use std::time::{Duration, Instant};

use super::dispatch::Dispatch;
use super::masking::masked_attachment;
use super::one_time_pad::{self, Encrypted};
use super::payload::{
    self, FILES_FOLDER, JobRequest, JobResponse, LOGS_FOLDER, MCP_FILE, MESSAGE_FILE, PayloadFile, Reply, Request,
    VERSION, is_safe_path, job_ref, response_ref,
};
use super::refusals::Refusals;
use super::remotes::remote_address;
use super::temporal::{Client, Job, JobEnd, Ticket, Update};
use crate::config::McpEnvironments;
use crate::dirs;
use crate::git::Repo;
use crate::job::{JobError, JobEvent, PinnedAttachments, Result, RunInfo, work_ref};
use crate::memory::Memory;
use crate::model::plan::Instruction;
use crate::model::{CheckResult, CommitId, JobAbort, Outcome, Placement, Problem, ProblemKind, Settings};
use crate::process::wait_readable;
use crate::text::list;
use crate::worktree::IgnoredFiles;

const FETCH_RETRY_DELAY: Duration = Duration::from_secs(3);

pub struct RemoteJob<'a> {
    pub dispatch: Dispatch<'a>,
    /// The id of the Temporal activity.
    pub id: String,
    pub request_ref: String,
    pub queue: String,
    /// The agent that the job runs, if it runs one.
    pub agent: Option<String>,
}

/// Why a job has no reply.
pub enum NoReply {
    Lost(String),
    /// The job's cancellation did not reach the server.
    CancelFailed,
}

impl RemoteJob<'_> {
    /// Sends `request` and waits for the reply. With no request, this joins the job that an earlier runner sent.
    pub fn run(&self, request: Option<Request>) -> Result<Result<Reply, NoReply>> {
        let Dispatch { connection, context, settings, cancel, .. } = self.dispatch;
        let client = connection.client(context.run_context, settings)?;
        let remote = remote_address(context.run_context.home(), settings)?;
        let mut ticket = None;
        if let Some(request) = request {
            match self.push_request(request, &remote) {
                Ok(pushed) => ticket = Some(pushed),
                Err(_) if cancel.is_cancelled() => return Ok(Err(NoReply::Lost("it was never sent".into()))),
                Err(error) => return Err(error),
            }
        }
        match self.offer(client, ticket)? {
            JobEnd::Failed(cause) => Err(fault(cause)),
            JobEnd::Done(reference) => match self.fetch_response(&remote, &reference)? {
                Some(reply) => Ok(Ok(reply)),
                None => Err(fault(format!("{reference} is not on {remote}"))),
            },
            JobEnd::Lost(cause) => {
                // The worker may have pushed its response just before it was lost.
                let reply = self.fetch_response(&remote, &response_ref(&self.request_ref))?;
                Ok(reply.ok_or(NoReply::Lost(cause)))
            }
            JobEnd::Refused(cause) => Ok(Err(NoReply::Lost(cause))),
            JobEnd::CancelFailed => Ok(Err(NoReply::CancelFailed)),
        }
    }

    /// Offers the job until a worker accepts it, and follows it to its end.
    ///
    /// A refusal is the end only if the job is no longer wanted, or was joined and so has no ticket to offer again.
    fn offer(&self, client: &Client, ticket: Option<Ticket>) -> Result<JobEnd> {
        let Dispatch { context, settings, cancel, channel, .. } = self.dispatch;
        // An activity takes no message, so one from the user cancels it, and the next attempt starts with that.
        let mut cancel_fds = Vec::from_iter(cancel.fd());
        cancel_fds.push(channel.fd());
        let mut refusals = Refusals::default();
        loop {
            let heartbeat_timeout = settings.heartbeat_timeout;
            let job = Job { id: &self.id, queue: &self.queue, ticket: ticket.clone(), heartbeat_timeout };
            let mut last_output = 0;
            let relay = |update| self.relay(update, &refusals, &mut last_output);
            let cause = match client.run(job, &cancel_fds, cancel.kill_fd(), relay) {
                JobEnd::Refused(cause) if ticket.is_some() => context.secrets.mask(&cause),
                end => return Ok(end),
            };
            refusals.add(cause.clone());
            self.report_placement(Placement::Waiting { reason: refusals.reason() });
            // Temporal cannot pass a worker over, so the job may come to the same one until another is free.
            let interruptions = wait_readable([cancel.fd(), Some(channel.fd())], Some(refusals.delay()))?;
            if interruptions.contains(&true) {
                return Ok(JobEnd::Refused(cause));
            }
        }
    }

    /// Pushes a payload commit to the remote of each repository that the job needs.
    fn push_request(&self, mut request: Request, home_remote: &str) -> Result<Ticket> {
        let Dispatch { context, settings, .. } = self.dispatch;
        let public_settings = Arc::new(context.settings.clone().without_mcp_values());
        self.require_no_secret_in_commands(&public_settings, &request)?;
        self.mask_work(&mut request)?;
        let mut files = self.mask_attachments(&mut request)?;
        files.extend(self.programs_and_plugins()?);
        let mut key = Vec::new();
        if let Some(encrypted) = self.encrypted_mcp_environments(&request)? {
            files.push((MCP_FILE.into(), encrypted.ciphertext));
            key = encrypted.key;
        }

        let earlier_refs = self.earlier_refs(&request)?;
        let mut commits = self.commits_by_repo(&request);
        commits.entry(context.name.cloned()).or_default().extend(earlier_refs.values().cloned());
        let home_commits = commits.remove(&None).unwrap_or_default();
        let mut remotes = BTreeMap::new();
        for (name, other_commits) in commits {
            let other = context.run_context.at(&name)?;
            let remote = remote_address(other, settings)?;
            self.push_payload(other.repo, &remote, &[], &other_commits)?;
            if let Some(name) = name {
                remotes.insert(name, remote);
            }
        }

        let learnings = Memory::of(context.home.common_dir()).list()?;
        let run = RunInfo { settings: public_settings, ..context.run_context.run.clone() };
        let message = JobRequest { run, remotes, learnings, earlier_refs, request };
        let json = serde_json::to_vec(&message).map_err(io::Error::from)?;
        files.push((MESSAGE_FILE.into(), context.secrets.mask_bytes(&json)));
        let commit = self.push_payload(context.home, home_remote, &files, &home_commits)?;
        Ok(Ticket {
            version: VERSION.into(),
            remote: home_remote.into(),
            request_ref: self.request_ref.clone(),
            commit,
            key,
        })
    }

    fn push_payload(
        &self,
        repo: &Repo,
        remote: &str,
        files: &[PayloadFile],
        commits: &BTreeSet<CommitId>,
    ) -> Result<CommitId> {
        let parents: Vec<&str> = commits.iter().map(String::as_str).collect();
        let commit = payload::commit(repo, files, &parents)?;
        repo.push_internal(remote, [format!("{commit}:{}", self.request_ref)], self.dispatch.cancel)?;
        Ok(commit)
    }

    /// Returns the commits that the job needs, by the name of their repository.
    fn commits_by_repo(&self, request: &Request) -> BTreeMap<Option<String>, BTreeSet<CommitId>> {
        let mut commits: BTreeMap<Option<String>, BTreeSet<CommitId>> = BTreeMap::new();
        let own = commits.entry(self.dispatch.context.name.cloned()).or_default();
        match request {
            Request::Check(check) => own.extend(check.commits().cloned()),
            Request::Attempt(attempt) => {
                own.extend(attempt.commits().cloned());
                for (repo, tip) in &attempt.references {
                    commits.entry(repo.clone()).or_default().insert(tip.clone());
                }
            }
        }
        commits
    }

    /// Returns masked copies of the task's last saved work, and of the ignored files beside it, by their refs. The work
    /// tells a worker that any ignored files which it has from an older attempt are out of date.
    fn earlier_refs(&self, request: &Request) -> Result<BTreeMap<String, CommitId>> {
        let context = self.dispatch.context;
        let mut found = BTreeMap::new();
        let Request::Attempt(attempt) = request else { return Ok(found) };
        for number in (1..attempt.assignment.number).rev() {
            let reference = work_ref(context.run, &attempt.task.id, number);
            for name in [IgnoredFiles::undecided_ref(&reference), reference] {
                if let Some(saved) = context.repo.resolve(&name)? {
                    found.insert(name, context.without_secrets(&attempt.task, &saved)?);
                }
            }
            if !found.is_empty() {
                break;
            }
        }
        Ok(found)
    }

    /// Points the request at masked copies of earlier work that holds a secret, such as the user's own edits.
    fn mask_work(&self, request: &mut Request) -> Result<()> {
        let Request::Attempt(attempt) = request else { return Ok(()) };
        let task = attempt.task.clone();
        for work in attempt.work.iter_mut().chain(attempt.briefing.rejected.iter_mut()) {
            work.commit = self.dispatch.context.without_secrets(&task, &work.commit)?;
        }
        Ok(())
    }

    /// Returns a masked copy of each attachment as a file of the payload, and points the request at that file's blob.
    fn mask_attachments(&self, request: &mut Request) -> Result<Vec<PayloadFile>> {
        let context = self.dispatch.context;
        let Request::Attempt(attempt) = request else { return Ok(Vec::new()) };
        let mut files = BTreeMap::new();
        for attachment in &mut Arc::make_mut(&mut attempt.task).attachments {
            let Some(id) = &attachment.blob else { continue };
            let pinned = PinnedAttachments::of(context.home).read(id)?;
            let masked = masked_attachment(context, &attachment.path, &pinned)?;
            let blob = context.home.write_blob(&masked)?;
            files.insert(format!("attachments/{blob}"), masked);
            attachment.blob = Some(blob);
        }
        Ok(files.into_iter().collect())
    }

    /// Returns the variables of the MCP servers of the job's own agent, if it has any.
    fn encrypted_mcp_environments(&self, request: &Request) -> Result<Option<Encrypted>> {
        let Request::Attempt(attempt) = request else { return Ok(None) };
        let Some(agent) = &attempt.assignment.agent else { return Ok(None) };
        let mut environments = McpEnvironments::new();
        for (name, server) in &self.dispatch.context.settings.agent_named(agent)?.mcp {
            // A missing value is the runner's to report. References to variables are left for the worker to expand.
            if !server.environment(name)?.is_empty() {
                environments.insert(name.clone(), server.env.clone());
            }
        }
        if environments.is_empty() {
            return Ok(None);
        }
        let json = serde_json::to_vec(&environments).map_err(io::Error::from)?;
        Ok(Some(one_time_pad::encrypt(&json)?))
    }

    /// Reads the project's own agent programs and plugins from the user's checkout, since commits may lack them.
    fn programs_and_plugins(&self) -> Result<Vec<PayloadFile>> {
        let context = self.dispatch.context;
        let mut paths: BTreeSet<&str> = BTreeSet::new();
        for agent in context.settings.agents.values() {
            if let Some(program) = agent.program_name(&context.run_context.plugins)
                && program.contains('/')
            {
                paths.insert(program);
            }
        }
        paths.extend(context.settings.plugins.values().map(|pin| &*pin.path));
        let mut files = Vec::new();
        for path in paths {
            let relative = path.trim_start_matches("./");
            if is_safe_path(relative)
                && let Ok(bytes) = std::fs::read(context.run_context.own_files().join(relative))
            {
                self.require_no_secret_in_program(relative, &bytes)?;
                files.push((format!("{FILES_FOLDER}/{relative}"), bytes));
            }
        }
        Ok(files)
    }

    /// A masked program would do something else. A value that the run's base holds already is no leak.
    fn require_no_secret_in_program(&self, path: &str, bytes: &[u8]) -> Result<()> {
        let home = self.dispatch.context.run_context.home();
        for (value, name) in home.secrets.found_in(bytes) {
            if !home.repo.contains_text(home.base(), value.as_str())? {
                return Err(fault(format!(
                    "{path} holds the value of {name}, and no secret is sent to a worker; \
                     name the variable there, set it on the workers, and resume"
                )));
            }
        }
        Ok(())
    }

    /// Secrets in prose are masked on the way out, but a masked command would do something else.
    fn require_no_secret_in_commands(&self, settings: &Settings, request: &Request) -> Result<()> {
        let context = self.dispatch.context;
        let own_commands = match request {
            Request::Check(check) => serde_json::json!(check.checks),
            Request::Attempt(attempt) => {
                let instruction = &attempt.task.instruction;
                let command = if matches!(instruction, Instruction::Run(_)) { Some(instruction) } else { None };
                serde_json::json!((&attempt.task.checks, command))
            }
        };
        let commands = serde_json::json!((settings, own_commands)).to_string();
        let found = context.secrets.found_in(commands.as_bytes());
        if found.is_empty() {
            return Ok(());
        }
        let names = list(found.iter().map(|(_, name)| name));
        Err(fault(format!(
            "the settings or a command hold the value of {names}, and no secret is sent to a worker; \
             name the variable there, set it on the workers, and resume with --reload"
        )))
    }

    /// Fetches the ref `theirs` as `ours`. The ref holds finished work, so a remote that is down is waited for.
    pub fn fetch_with_retries(&self, repo: &Repo, remote: &str, theirs: &str, ours: &str) -> Result<Option<CommitId>> {
        let Dispatch { context, cancel, .. } = self.dispatch;
        loop {
            match repo.fetch_one(remote, theirs, ours, &cancel.only_if_killed()) {
                Err(error) if !cancel.is_cancelled() => {
                    let reason = context.secrets.mask(&format!("the job's result cannot be fetched: {error}"));
                    self.report_placement(Placement::Waiting { reason });
                    wait_readable([cancel.fd()], Some(FETCH_RETRY_DELAY))?;
                }
                fetched => return Ok(fetched?),
            }
        }
    }

    /// Passes an update on to the runner. Heartbeats repeat output, so pieces up to `last_output` are skipped.
    fn relay(&self, update: Update, refusals: &Refusals, last_output: &mut u64) {
        let Dispatch { context, channel, .. } = self.dispatch;
        let heartbeat = match update {
            Update::Waiting(reason) => return self.report_placement(Placement::Waiting { reason }),
            // A worker that keeps refusing the job must not hide the reason by seeming to have taken it.
            Update::Heartbeat(heartbeat) if heartbeat.is_preparing && !refusals.is_empty() => return,
            Update::Heartbeat(heartbeat) => heartbeat,
        };
        self.report_placement(Placement::Taken { worker: heartbeat.worker });
        channel.send(JobEvent::Steered(heartbeat.steered));
        if let Some(usage) = heartbeat.usage {
            channel.send(JobEvent::Used(usage));
        }
        for (number, check, text) in heartbeat.output {
            if number > *last_output {
                channel.send(JobEvent::Output { check, text: context.secrets.mask(&text) });
                *last_output = number;
            }
        }
    }

    fn report_placement(&self, placement: Placement) {
        if let Placement::Taken { worker } = &placement {
            self.dispatch.connection.logins.record_busy(&self.queue, worker, Instant::now());
        }
        self.dispatch.channel.send(JobEvent::Placed { queue: self.queue.clone(), placement });
    }

    /// Fetches a response and saves its logs. Returns `None` if the remote has no such ref.
    fn fetch_response(&self, remote: &str, reference: &str) -> Result<Option<Reply>> {
        let Dispatch { context, channel, .. } = self.dispatch;
        // This ref stays until `gc`, because deleting a ref fails any fetch that is just then walking the refs.
        let local_ref = job_ref(context.run, &format!("@taken/{:016x}", fastrand::u64(..)));
        let Some(commit) = self.fetch_with_retries(context.home, remote, reference, &local_ref)? else {
            return Ok(None);
        };
        let JobResponse { worker, run_folder, steered, mut reply } = payload::read_message(context.home, &commit)?;
        self.save_logs(&commit)?;
        match &mut reply {
            Reply::Check(Ok(results)) => relocate_logs(results, &run_folder, &context.folder()),
            Reply::Check(Err(JobAbort::Fault(cause))) => *cause = format!("on worker {worker}, {cause}"),
            Reply::Check(Err(JobAbort::Cancelled)) => {}
            Reply::Attempt { result, .. } => {
                if let Outcome::Fault { cause } = &mut result.outcome {
                    *cause = format!("on worker {worker}, {cause}");
                }
                if let Some(agent) = &self.agent {
                    self.dispatch.connection.logins.judge(&self.queue, &worker, agent, result, Instant::now());
                }
                if let Some(usage) = result.usage {
                    channel.send(JobEvent::Used(usage));
                }
                channel.send(JobEvent::Steered(steered));
            }
        }
        self.report_placement(Placement::Taken { worker });
        Ok(Some(reply))
    }

    fn save_logs(&self, response: &str) -> Result<()> {
        let context = self.dispatch.context;
        let run_folder = context.folder();
        payload::unpack(context.home, response, LOGS_FOLDER, |relative, bytes| {
            let path = run_folder.join(relative);
            if let Some(parent) = path.parent() {
                dirs::create_private(parent)?;
            }
            dirs::replace(&path, context.secrets.mask_bytes(&bytes))
        })?;
        Ok(())
    }
}

/// Points each failure at the runner's copy of its log. A path outside the worker's folder is dropped.
fn relocate_logs(results: &mut [CheckResult], worker_folder: &Path, own_folder: &Path) {
    for result in results {
        let Some(failure) = &mut result.failure else { continue };
        failure.log = match Path::new(&failure.log).strip_prefix(worker_folder) {
            Ok(relative) if is_safe_path(&relative.to_string_lossy()) => {
                own_folder.join(relative).display().to_string()
            }
            _ => String::new(),
        };
    }
}

pub fn fault(cause: String) -> JobError {
    Problem::new(ProblemKind::System, cause).into()
}
