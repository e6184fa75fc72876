//! One job's trip to a worker: packs its order, follows it, and takes in its receipt.

use std::collections::{BTreeMap, BTreeSet};
use std::time::Duration;

use super::*;
use crate::cluster::{Ending, Job, Ticket, Update};
use crate::dirs;
use crate::job::{JobChannel, JobError, JobEvent, RepoContext, Result};
use crate::memory::Memory;
use crate::model::plan::Instruction;
use crate::model::{Outcome, Placement, Problem, ProblemKind};
use crate::process::{Cancel, wait_readable};
use crate::text::list;

const FETCH_PAUSE: Duration = Duration::from_secs(3);

pub struct Errand<'a> {
    pub jobs: RepoContext<'a>,
    pub settings: &'a crate::model::Cluster,
    pub id: String,
    pub order: String,
    pub queue: &'a str,
    pub cancel: &'a Cancel,
    pub channel: &'a JobChannel,
}

/// Why a job has no reply.
pub enum Silence {
    Lost(String),
    /// It was to be cancelled, and could not be told.
    Unreached,
}

impl Errand<'_> {
    /// The reply, or why there is none. With no request, it joins a job that an earlier runner sent.
    pub fn run(&self, request: Option<Request>) -> Result<Result<Reply, Silence>> {
        let (client, remote) =
            (self.jobs.run_context.connect(self.settings)?, self.jobs.run_context.home().remote(self.settings)?);
        let ticket = match request.map(|request| self.pack(request, &remote)).transpose() {
            Err(_) if self.cancel.is_cancelled() => return Ok(Err(Silence::Lost("it was never sent".into()))),
            packed => packed?,
        };
        let job = Job { id: &self.id, queue: self.queue, ticket, heartbeat_timeout: self.settings.heartbeat_timeout };
        // An activity takes no message, so one from the user ends it, and the next attempt starts with that.
        let (stops, mut heard) = (Vec::from_iter(self.cancel.fd().into_iter().chain([self.channel.fd()])), 0);
        let ending = client.run(job, &stops, self.cancel.kill_fd(), |update| self.relay(update, &mut heard));
        match ending {
            Ending::Failed(cause) => Err(fault(cause)),
            Ending::Done(receipt) => Ok(Ok(self
                .take_in(&remote, &receipt)?
                .ok_or_else(|| fault(format!("{receipt} is not on {remote}")))?)),
            // It may have been lost with only the word left to say.
            Ending::Lost(cause) => Ok(self.take_in(&remote, &receipt_ref(&self.order))?.ok_or(Silence::Lost(cause))),
            Ending::Unreached => Ok(Err(Silence::Unreached)),
        }
    }

    fn pack(&self, request: Request, home_remote: &str) -> Result<Ticket> {
        self.require_no_secret_in_commands(&request)?;
        let (jobs, context) = (self.jobs, self.jobs.run_context);
        let (mut commits, mut files) = (BTreeMap::<Option<String>, BTreeSet<CommitId>>::new(), Vec::new());
        let own = commits.entry(jobs.name.cloned()).or_default();
        match &request {
            Request::Check(check) => own.extend(check.commits().cloned()),
            Request::Attempt(attempt) => {
                own.extend(attempt.commits().cloned());
                attempt
                    .references
                    .iter()
                    .for_each(|(repo, tip)| _ = commits.entry(repo.clone()).or_default().insert(tip.clone()));
                for blob in attempt.task.attachments.iter().flat_map(|file| &file.blob) {
                    files.push((format!("attachments/{blob}"), jobs.home.read_blob(blob)?));
                }
            }
        }
        // The user's checkout has these, and the job's commits may not.
        let programs = jobs
            .settings
            .agents
            .values()
            .filter_map(|agent| agent.program_name(&context.plugins))
            .filter(|name| name.contains('/'));
        for path in programs.chain(jobs.settings.plugins.values().map(|pin| &*pin.path)).collect::<BTreeSet<_>>() {
            let inner = Some(path.trim_start_matches("./")).filter(|inner| is_inside(inner));
            files.extend(inner.and_then(|inner| {
                Some((format!("{FILES}/{inner}"), std::fs::read(context.own_files().join(inner)).ok()?))
            }));
        }
        let send = |repo: &Repo, remote: &str, files: &[_], commits: BTreeSet<CommitId>| {
            let parcel = parcel(repo, files, &commits.iter().map(String::as_str).collect::<Vec<_>>())?;
            repo.push_internal(remote, [format!("{parcel}:{}", self.order)], self.cancel).map(|()| parcel)
        };
        let (at_home, mut remotes) = (commits.remove(&None).unwrap_or_default(), BTreeMap::new());
        for (name, commits) in commits {
            let other = context.at(&name)?;
            let remote = other.remote(self.settings)?;
            send(other.repo, &remote, &[], commits)?;
            remotes.extend(name.zip(Some(remote)));
        }
        let order =
            Order { run: context.run.clone(), remotes, learnings: Memory::of(jobs.home.common_dir()).list()?, request };
        files.push((NOTE.into(), jobs.secrets.mask_bytes(&serde_json::to_vec(&order).map_err(std::io::Error::from)?)));
        let commit = send(jobs.home, home_remote, &files, at_home)?;
        Ok(Ticket { version: VERSION.into(), remote: home_remote.into(), order: self.order.clone(), commit })
    }

    /// Prose is masked on its way out. A command that was masked would do something else.
    fn require_no_secret_in_commands(&self, request: &Request) -> Result<()> {
        let own = match request {
            Request::Check(check) => serde_json::json!(check.checks),
            Request::Attempt(attempt) => serde_json::json!((
                &attempt.task.checks,
                Some(&attempt.task.instruction).filter(|instruction| matches!(instruction, Instruction::Run(_)))
            )),
        };
        let commands = serde_json::json!((self.jobs.settings, own)).to_string();
        let found = self.jobs.secrets.found_in(commands.as_bytes());
        if found.is_empty() {
            return Ok(());
        }
        let names = list(found.iter().map(|(_, name)| name));
        Err(fault(format!(
            "the settings or a command hold the value of {names}, and no secret is sent to a worker; \
             name the variable there, set it on the workers, and resume with --reload"
        )))
    }

    /// What is there to fetch is finished work, so a remote that is away is waited for.
    pub fn fetch(&self, repo: &Repo, remote: &str, theirs: &str, ours: &str) -> Result<Option<CommitId>> {
        loop {
            match repo.fetch_one(remote, theirs, ours, &self.cancel.only_if_killed()) {
                Err(error) if !self.cancel.is_cancelled() => {
                    let reason = self.jobs.secrets.mask(&format!("the job's result cannot be fetched: {error}"));
                    self.place(Placement::Waiting { reason });
                    wait_readable([self.cancel.fd()], Some(FETCH_PAUSE))?;
                }
                fetched => return Ok(fetched?),
            }
        }
    }

    fn relay(&self, update: Update, heard: &mut u64) {
        let progress = match update {
            Update::Waiting(reason) => return self.place(Placement::Waiting { reason }),
            Update::Progress(progress) => progress,
        };
        self.place(Placement::Taken { worker: progress.worker });
        self.channel.tell(JobEvent::Steered(progress.steered));
        progress.usage.into_iter().for_each(|usage| self.channel.tell(JobEvent::Used(usage)));
        for (number, check, text) in progress.output {
            if number > *heard {
                self.channel.tell(JobEvent::Output { check, text: self.jobs.secrets.mask(&text) });
                *heard = number;
            }
        }
    }

    fn place(&self, placement: Placement) {
        self.channel.tell(JobEvent::Placed { queue: self.queue.into(), placement });
    }

    fn take_in(&self, remote: &str, reference: &str) -> Result<Option<Reply>> {
        let (RepoContext { home, secrets, .. }, folder) = (self.jobs, self.jobs.folder());
        // It stays until `gc`: deleting a ref fails any fetch that is just then walking the refs.
        let pinned = order_ref(self.jobs.run, &format!("@taken/{:016x}", fastrand::u64(..)));
        let Some(parcel) = self.fetch(home, remote, reference, &pinned)? else { return Ok(None) };
        let Receipt { worker, folder: theirs, steered, mut reply } = read_note(home, &parcel)?;
        unpack(home, &parcel, LOGS, |path, bytes| {
            folder.join(path).parent().map_or(Ok(()), dirs::create_private)?;
            dirs::replace(&folder.join(path), secrets.mask_bytes(&bytes))
        })?;
        match &mut reply {
            Reply::Check(Ok(results)) => {
                for failure in results.iter_mut().flat_map(|result| &mut result.failure) {
                    let inner = std::path::Path::new(&failure.log)
                        .strip_prefix(&theirs)
                        .ok()
                        .filter(|inner| is_inside(&inner.to_string_lossy()));
                    failure.log = inner.map(|inner| folder.join(inner).display().to_string()).unwrap_or_default();
                }
            }
            Reply::Check(Err(JobAbort::Fault(cause))) => *cause = format!("on worker {worker}, {cause}"),
            Reply::Attempt(result) => {
                if let Outcome::Fault { cause } = &mut result.outcome {
                    *cause = format!("on worker {worker}, {cause}");
                }
                result.usage.into_iter().for_each(|usage| self.channel.tell(JobEvent::Used(usage)));
                self.channel.tell(JobEvent::Steered(steered));
            }
            Reply::Check(Err(JobAbort::Cancelled)) => {}
        }
        self.place(Placement::Taken { worker });
        Ok(Some(reply))
    }
}

pub fn fault(cause: String) -> JobError {
    Problem::new(ProblemKind::System, cause).into()
}
