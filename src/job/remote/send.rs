//! The runner's side: packs an order, has it carried out, and takes in what comes back.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::OnceLock;
use std::thread;

use super::*;
use crate::cluster::{Client, Ending, Job, Ticket, Update};
use crate::config;
use crate::dirs;
use crate::job::{
    Glimpse, JobError, Jobs, Line, News, Outcome, Placement, Purpose, Result, Revision, Role, Work, Yard, work_ref,
};
use crate::memory::Memory;
use crate::process::Cancel;
use crate::protocol::{Problem, ProblemKind};

/// A job that takes down every worker that it meets must not go round them for ever.
const MAX_LOSSES: usize = 5;

/// A run's way to its workers. It connects when it is first used.
#[derive(Default)]
pub struct Cluster(OnceLock<Client>);

#[derive(Clone, Copy, PartialEq)]
pub enum Sending {
    Anew,
    /// An earlier runner sent it.
    Join,
}

impl Yard {
    pub fn connect(&self, settings: &config::Cluster) -> Result<&Client, Problem> {
        match self.cluster.0.get() {
            Some(client) => Ok(client),
            None => {
                Client::connect(&settings.server(self.own_files())).map(|client| self.cluster.0.get_or_init(|| client))
            }
        }
    }

    /// Brings home the work that the remotes hold of this run, late work too, then removes all its refs there.
    pub fn clear_remotes(&self, settings: &config::Cluster) -> Result<Vec<String>, Problem> {
        let (mut cleared, folder) = (Vec::new(), refs_of(&self.run.id));
        for jobs in self.all() {
            let remote = jobs.remote(settings)?;
            let names = jobs.repo.remote_refs(&remote, &folder)?;
            if !names.is_empty() {
                jobs.repo
                    .fetch(&remote, &[format!("+{folder}/*:{folder}/*"), format!("^{}", order_ref(jobs.run, "*"))])?;
                names
                    .chunks(1000)
                    .try_for_each(|some| jobs.repo.send(&remote, some.iter().map(|name| format!(":{name}"))))?;
                cleared.push(format!("{folder}/ on {remote}"));
            }
        }
        Ok(cleared)
    }
}

impl Jobs<'_> {
    pub(in crate::job) fn attempt_remotely(
        &self,
        settings: &config::Cluster,
        request: &AttemptRequest,
        sending: Sending,
        cancel: &Cancel,
        line: &Line,
    ) -> AttemptResult {
        let (task, assignment) = (&request.task, &request.assignment);
        let (name, reference) = (
            format!("{}/{}", dirs::escape(&task.id), assignment.number),
            work_ref(self.run, &task.id, assignment.number),
        );
        let agent = assignment.agent.as_ref().and_then(|name| self.settings.agents.get(name));
        let queue = agent.and_then(|agent| agent.queue.as_ref()).unwrap_or(&settings.queue);
        let errand = Errand {
            jobs: *self,
            settings,
            id: format!("{}/{name}", self.run),
            order: order_ref(self.run, &name),
            queue,
            cancel,
            line,
        };
        let attempted = errand
            .run((sending == Sending::Anew).then(|| Request::Attempt(Box::new(request.clone()))))
            .and_then(|reply| match reply {
                Ok(Reply::Attempt(result)) => {
                    self.fetch_work(settings, &reference, &reference)?;
                    Ok(*result)
                }
                lost => {
                    let work = self
                        .last_glimpse(settings, &reference)?
                        .filter(|_| assignment.role != Role::Review && !task.is_read_only());
                    let outcome = match lost.err().filter(|_| !cancel.is_cancelled() && !line.has_message()) {
                        Some(cause) => Outcome::Lost { cause },
                        None => Outcome::Interrupted,
                    };
                    Ok(AttemptResult { outcome, work, ..AttemptResult::default() })
                }
            });
        attempted.unwrap_or_else(|error| AttemptResult {
            outcome: Outcome::Fault { cause: error.to_string() },
            ..AttemptResult::default()
        })
    }

    /// Pinned under a name of its own, since a worker that wakes may still move the snapshot.
    fn last_glimpse(&self, settings: &config::Cluster, reference: &str) -> Result<Option<Work>> {
        let pinned = format!("{reference}-lost");
        let Some(commit) = self.fetch_work(settings, &snapshot_ref(reference), &pinned)? else { return Ok(None) };
        let Glimpse { unresolved, regenerate } =
            serde_json::from_str(&self.repo.message_of(&commit)?).unwrap_or_default();
        Ok(Some(Work { unresolved, regenerate, ..Work::new(pinned, commit.clone(), self.repo.first_parent(&commit)?) }))
    }

    fn fetch_work(&self, settings: &config::Cluster, theirs: &str, ours: &str) -> Result<Option<CommitId>> {
        Ok(self.repo.fetch_one(&self.remote(settings)?, theirs, ours)?)
    }

    /// The checks of each queue go to a worker of that queue, side by side.
    pub(in crate::job) fn check_remotely(
        &self,
        settings: &config::Cluster,
        request: &CheckRequest,
        commit: &str,
        cancel: &Cancel,
        line: &Line,
    ) -> Result<Vec<CheckResult>> {
        let mut by_queue: BTreeMap<&str, CheckRequest> = BTreeMap::new();
        for check in &request.checks {
            let part =
                || CheckRequest { revision: Revision::Commit(commit.into()), checks: Vec::new(), ..request.clone() };
            by_queue
                .entry(check.definition.queue.as_ref().unwrap_or(&settings.queue))
                .or_insert_with(part)
                .checks
                .push(check.clone());
        }
        thread::scope(|scope| {
            let spawn = |(queue, part)| scope.spawn(move || self.check_on(settings, queue, part, commit, cancel, line));
            let parts: Vec<_> = by_queue.into_iter().map(spawn).collect();
            let results =
                parts.into_iter().map(|part| part.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic)));
            Ok(results.collect::<Result<Vec<_>>>()?.concat())
        })
    }

    fn check_on(
        &self,
        settings: &config::Cluster,
        queue: &str,
        request: CheckRequest,
        commit: &str,
        cancel: &Cancel,
        line: &Line,
    ) -> Result<Vec<CheckResult>> {
        // A new runner merges again, and so asks for the same check of another commit with the same tree.
        let purpose = match &request.purpose {
            Purpose::Single { parent } => self.repo.tree_of(parent)?,
            other => format!("{other:?}"),
        };
        let checks: Vec<_> =
            request.checks.iter().map(|check| (&check.name, &check.definition, &check.known)).collect();
        let essence = format!("{} {purpose} {checks:?} {:?}", self.repo.tree_of(commit)?, self.worktree());
        let (id, mut cause) = (format!("{}/@check/{}", self.run, dirs::digest([essence.as_bytes()])), String::new());
        for _ in 0..MAX_LOSSES {
            let order = order_ref(self.run, &format!("@check/{:016x}", fastrand::u64(..)));
            cause = match (Errand { jobs: *self, settings, id: id.clone(), order, queue, cancel, line })
                .run(Some(Request::Check(request.clone())))?
            {
                Ok(Reply::Check(Ok(results))) => return Ok(results),
                Ok(Reply::Check(Err(Halt::Fault(cause)))) => return Err(fault(cause)),
                _ if cancel.is_cancelled() => return Err(JobError::Cancelled),
                Ok(_) => "its worker left".into(),
                Err(cause) => cause,
            };
        }
        Err(fault(format!("a check was lost {MAX_LOSSES} times in a row: {cause}")))
    }

    /// As a worker must name it.
    fn remote(&self, settings: &config::Cluster) -> Result<String, Problem> {
        let named = self.name.map_or(Some(&settings.remote), |name| self.settings.repos.get(name)?.remote.as_ref());
        let address = self.repo.address_of(named.map_or("", String::as_str))?;
        if url::Url::parse(&address).is_ok_and(|url| {
            url.password().is_some() || (url.scheme().starts_with("http") && !url.username().is_empty())
        }) {
            return Err(Problem::new(
                ProblemKind::Settings,
                "the cluster's remote has a login in its address, which would pass through Temporal",
            )
            .hint("use SSH, or a git credential helper on each machine"));
        }
        Ok(address)
    }
}

/// One job's trip to a worker.
struct Errand<'a> {
    jobs: Jobs<'a>,
    settings: &'a config::Cluster,
    id: String,
    order: String,
    queue: &'a str,
    cancel: &'a Cancel,
    line: &'a Line,
}

impl Errand<'_> {
    /// The reply, or why there is none. With no request, it joins a job that an earlier runner sent.
    fn run(&self, request: Option<Request>) -> Result<Result<Reply, String>> {
        let (client, remote) = (self.jobs.yard.connect(self.settings)?, self.jobs.yard.home().remote(self.settings)?);
        let ticket = request.map(|request| self.pack(request, &remote)).transpose()?;
        let job = Job { id: &self.id, queue: self.queue, ticket, heartbeat_timeout: self.settings.heartbeat_timeout };
        // An activity takes no message, so one from the user ends it, and the next attempt starts with that.
        let (stops, mut heard) = (Vec::from_iter(self.cancel.fd().into_iter().chain([self.line.fd()])), 0);
        let ending = client.run(job, &stops, self.cancel.hurry_fd(), |update| self.relay(update, &mut heard));
        match ending {
            Ending::Failed(cause) => Err(fault(cause)),
            Ending::Done(receipt) => Ok(Ok(self
                .take_in(&remote, &receipt)?
                .ok_or_else(|| fault(format!("{receipt} is not on {remote}")))?)),
            // It may have been lost with only the word left to say.
            Ending::Lost(cause) => Ok(self.take_in(&remote, &receipt_ref(&self.order))?.ok_or(cause)),
        }
    }

    fn pack(&self, request: Request, home_remote: &str) -> Result<Ticket> {
        let (jobs, yard) = (self.jobs, self.jobs.yard);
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
            .filter_map(|agent| agent.program_name(&yard.plugins))
            .filter(|name| name.contains('/'));
        for path in programs.chain(jobs.settings.plugins.values().map(|pin| &*pin.path)).collect::<BTreeSet<_>>() {
            let inner = Some(path.trim_start_matches("./")).filter(|inner| is_inside(inner));
            files.extend(inner.and_then(|inner| {
                Some((format!("{FILES}/{inner}"), std::fs::read(yard.own_files().join(inner)).ok()?))
            }));
        }
        let send = |repo: &Repo, remote: &str, files: &[_], commits: BTreeSet<CommitId>| {
            let parcel = parcel(repo, files, &commits.iter().map(String::as_str).collect::<Vec<_>>())?;
            repo.send(remote, [format!("{parcel}:{}", self.order)])
        };
        let (at_home, mut remotes) = (commits.remove(&None).unwrap_or_default(), BTreeMap::new());
        for (name, commits) in commits {
            let other = yard.at(&name)?;
            let remote = other.remote(self.settings)?;
            send(other.repo, &remote, &[], commits)?;
            remotes.extend(name.zip(Some(remote)));
        }
        let order =
            Order { run: yard.run.clone(), remotes, learnings: Memory::of(jobs.home.common_dir()).list()?, request };
        files.push((NOTE.into(), jobs.secrets.mask_bytes(&serde_json::to_vec(&order).map_err(std::io::Error::from)?)));
        send(jobs.home, home_remote, &files, at_home)?;
        Ok(Ticket { version: VERSION.into(), remote: home_remote.into(), order: self.order.clone() })
    }

    fn relay(&self, update: Update, heard: &mut u64) {
        let progress = match update {
            Update::Waiting(reason) => return self.place(Placement::Waiting { reason }),
            Update::Progress(progress) => progress,
        };
        self.place(Placement::Taken { worker: progress.worker });
        self.line.tell(News::Steered(progress.steered));
        progress.usage.into_iter().for_each(|usage| self.line.tell(News::Used(usage)));
        for (number, check, text) in progress.output {
            if number > *heard {
                self.line.tell(News::Output { check, text: self.jobs.secrets.mask(&text) });
                *heard = number;
            }
        }
    }

    fn place(&self, placement: Placement) {
        self.line.tell(News::Placed { queue: self.queue.into(), placement });
    }

    fn take_in(&self, remote: &str, reference: &str) -> Result<Option<Reply>> {
        let (Jobs { home, secrets, .. }, folder) = (self.jobs, self.jobs.folder());
        let pinned = order_ref(self.jobs.run, &format!("@taken/{:016x}", fastrand::u64(..)));
        let Some(parcel) = home.fetch_one(remote, reference, &pinned)? else { return Ok(None) };
        let Receipt { worker, folder: theirs, steered, mut reply } = read_note(home, &parcel)?;
        unpack(home, &parcel, LOGS, |path, bytes| {
            folder.join(path).parent().map_or(Ok(()), dirs::create_private)?;
            dirs::replace(&folder.join(path), secrets.mask_bytes(&bytes))
        })?;
        home.delete_ref(&pinned)?;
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
            Reply::Check(Err(Halt::Fault(cause))) => *cause = format!("on worker {worker}, {cause}"),
            Reply::Attempt(result) => {
                if let Outcome::Fault { cause } = &mut result.outcome {
                    *cause = format!("on worker {worker}, {cause}");
                }
                result.usage.into_iter().for_each(|usage| self.line.tell(News::Used(usage)));
                self.line.tell(News::Steered(steered));
            }
            Reply::Check(Err(Halt::Cancelled)) => {}
        }
        self.place(Placement::Taken { worker });
        Ok(Some(reply))
    }
}

fn fault(cause: String) -> JobError {
    Problem::new(ProblemKind::System, cause).into()
}
