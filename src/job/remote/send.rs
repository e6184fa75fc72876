//! The runner's side: has attempts and checks carried out elsewhere, and makes up for those that are lost.

use std::collections::BTreeMap;
use std::sync::OnceLock;
use std::thread;

use super::errand::{Errand, Silence, fault};
use super::*;
use crate::cluster::{Client, is_loopback};
use crate::dirs;
use crate::job::{Checkpoint, JobChannel, JobError, RepoContext, Result, RunContext, work_ref};
use crate::model::{Outcome, Problem, ProblemKind, Rejection, Revision, Role, Work};
use crate::process::Cancel;

/// A job that takes down every worker that it meets must not go round them for ever.
const MAX_LOSSES: usize = 5;
const UNREACHED: &str =
    "its job could not be cancelled, since the Temporal server was away, and may go on to its end on a worker";

/// A run's way to its workers. It connects when it is first used.
#[derive(Default)]
pub struct Cluster(OnceLock<Client>);

#[derive(Clone, Copy, PartialEq)]
pub enum Sending {
    Anew,
    /// An earlier runner sent it.
    Join,
}

impl RunContext {
    /// All that would keep this run's jobs from travelling.
    pub fn require_cluster(&self, settings: &crate::model::Cluster) -> Result<(), Problem> {
        for jobs in self.all() {
            jobs.remote(settings)?;
            let base = jobs.name.map_or(&self.run.base, |name| &self.run.repos[name].base);
            if let Some(cause) = jobs.repo.why_not_portable(base)? {
                let cause = format!("{} {cause}, so workers could not be given all of it", jobs.repo.root().display());
                return Err(Problem::new(ProblemKind::Repository, cause)
                    .hint("run it without [cluster], or from a full clone without LFS"));
            }
        }
        self.connect(settings).map(drop)
    }

    pub(super) fn connect(&self, settings: &crate::model::Cluster) -> Result<&Client, Problem> {
        match self.cluster.0.get() {
            Some(client) => Ok(client),
            None => Client::connect(&crate::protocol::Server::of(settings, self.own_files()))
                .map(|client| self.cluster.0.get_or_init(|| client)),
        }
    }

    /// Brings home the work that the remotes hold of this run, late work too, then removes all its refs there.
    pub fn clear_remotes(&self, settings: &crate::model::Cluster) -> Result<Vec<String>, Problem> {
        let (mut cleared, folder) = (Vec::new(), refs_of(&self.run.id));
        for jobs in self.all() {
            let remote = jobs.remote(settings)?;
            for receipt in jobs.repo.refs_in(&order_ref(jobs.run, "@taken"))? {
                jobs.repo.delete_ref(&receipt)?;
            }
            let names = jobs.repo.remote_refs(&remote, &folder)?;
            if !names.is_empty() {
                jobs.repo.fetch(
                    &remote,
                    &[format!("+{folder}/*:{folder}/*"), format!("^{}", order_ref(jobs.run, "*"))],
                    &Cancel::NEVER,
                )?;
                names.chunks(1000).try_for_each(|some| {
                    jobs.repo.push_internal(&remote, some.iter().map(|name| format!(":{name}")), &Cancel::NEVER)
                })?;
                cleared.push(format!("{folder}/ on {remote}"));
            }
        }
        Ok(cleared)
    }
}

impl RepoContext<'_> {
    pub(in crate::job) fn attempt_remotely(
        &self,
        settings: &crate::model::Cluster,
        request: &AttemptRequest,
        sending: Sending,
        cancel: &Cancel,
        channel: &JobChannel,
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
            channel,
        };
        let fetch = |theirs: &str, ours: &str| errand.fetch(self.repo, &self.remote(settings)?, theirs, ours);
        let (outcome, warning) = match errand
            .run((sending == Sending::Anew).then(|| Request::Attempt(Box::new(request.clone()))))
        {
            Ok(Ok(Reply::Attempt(result))) => match fetch(&reference, &reference).and_then(|_| self.screen(*result)) {
                Ok(result) => return result,
                Err(error) => (Outcome::Fault { cause: error.to_string() }, None),
            },
            Ok(Err(Silence::Lost(cause))) if !cancel.is_cancelled() && !channel.has_message() => {
                (Outcome::Lost { cause }, None)
            }
            Ok(Err(Silence::Unreached)) => (Outcome::Interrupted, Some(UNREACHED.into())),
            Ok(_) => (Outcome::Interrupted, None),
            Err(error) => (Outcome::Fault { cause: error.to_string() }, None),
        };
        let is_worth_keeping = assignment.role != Role::Review && !task.is_read_only();
        // Behind a fault may lie a remote that will never answer.
        let is_fault = matches!(outcome, Outcome::Fault { .. });
        let once = |theirs: &str, ours: &str| {
            Ok(self.repo.fetch_one(&self.remote(settings)?, theirs, ours, &cancel.only_if_killed())?)
        };
        let glimpse = self.last_glimpse(&reference, if is_fault { &once } else { &fetch });
        let work = glimpse.ok().flatten().filter(|_| is_worth_keeping);
        AttemptResult { outcome, work, warnings: Vec::from_iter(warning), ..AttemptResult::default() }
    }

    /// The runner knows secrets that the worker does not, such as those in the files of `worktree.copy`.
    fn screen(&self, mut result: AttemptResult) -> Result<AttemptResult> {
        if let Some(work) = result.work.as_ref().filter(|_| result.outcome == Outcome::Completed) {
            let mut changes = self.repo.changes(&work.base, &work.commit)?;
            changes.retain(|(path, _)| !work.omitted.contains(path));
            let places = self.secrets_in(work, &changes)?;
            if !places.is_empty() {
                result.outcome = Outcome::Rejected { setback: Rejection::Secrets { places } };
            }
        }
        result.message = self.secrets.mask(&result.message);
        Ok(result)
    }

    /// Pinned under a name of its own, since a worker that wakes may still move the snapshot.
    fn last_glimpse(
        &self,
        reference: &str,
        fetch: &dyn Fn(&str, &str) -> Result<Option<CommitId>>,
    ) -> Result<Option<Work>> {
        let pinned = format!("{reference}-lost");
        let Some(commit) = fetch(&snapshot_ref(reference), &pinned)? else { return Ok(None) };
        let Checkpoint { unresolved, regenerate } =
            serde_json::from_str(&self.repo.message_of(&commit)?).unwrap_or_default();
        Ok(Some(Work { unresolved, regenerate, ..Work::new(pinned, commit.clone(), self.repo.first_parent(&commit)?) }))
    }

    /// The checks of each queue go to a worker of that queue, side by side.
    pub(in crate::job) fn check_remotely(
        &self,
        settings: &crate::model::Cluster,
        request: &CheckRequest,
        commit: &str,
        cancel: &Cancel,
        channel: &JobChannel,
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
            let spawn =
                |(queue, part)| scope.spawn(move || self.check_on(settings, queue, part, commit, cancel, channel));
            let parts: Vec<_> = by_queue.into_iter().map(spawn).collect();
            let results =
                parts.into_iter().map(|part| part.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic)));
            Ok(results.collect::<Result<Vec<_>>>()?.concat())
        })
    }

    fn check_on(
        &self,
        settings: &crate::model::Cluster,
        queue: &str,
        request: CheckRequest,
        commit: &str,
        cancel: &Cancel,
        channel: &JobChannel,
    ) -> Result<Vec<CheckResult>> {
        // A new runner merges again, and so asks for the same check of another commit with the same tree.
        let tip = request.purpose.tip().map(|tip| self.repo.tree_of(tip)).transpose()?;
        let candidates: Vec<_> =
            request.candidates.iter().map(|task| (&task.task, &task.reason, &task.earlier_failures)).collect();
        let purpose = format!("{tip:?} {candidates:?} {}", request.clean);
        let checks: Vec<_> = request
            .checks
            .iter()
            .map(|check| (&check.name, &check.definition, &check.known, check.failed_earlier))
            .collect();
        let essence = format!("{} {purpose} {checks:?} {:?}", self.repo.tree_of(commit)?, self.worktree());
        let (id, mut cause) = (format!("{}/@check/{}", self.run, dirs::digest([essence.as_bytes()])), String::new());
        for _ in 0..MAX_LOSSES {
            let order = order_ref(self.run, &format!("@check/{:016x}", fastrand::u64(..)));
            cause = match (Errand { jobs: *self, settings, id: id.clone(), order, queue, cancel, channel })
                .run(Some(Request::Check(Box::new(request.clone()))))?
            {
                Ok(Reply::Check(Ok(results))) => return Ok(results),
                Ok(Reply::Check(Err(JobAbort::Fault(cause)))) => return Err(fault(cause)),
                _ if cancel.is_cancelled() => return Err(JobError::Cancelled),
                Err(Silence::Lost(cause)) => cause,
                _ => "its worker left".into(),
            };
        }
        Err(fault(format!("a check was lost {MAX_LOSSES} times in a row: {cause}")))
    }

    /// As a worker must name it.
    pub(super) fn remote(&self, settings: &crate::model::Cluster) -> Result<String, Problem> {
        let named = self.name.map_or(Some(&settings.remote), |name| self.settings.repos.get(name)?.remote.as_ref());
        let address = self.repo.address_of(named.map_or("", String::as_str))?;
        let Ok(url) = url::Url::parse(&address) else { return Ok(address) };
        let refuse =
            |cause, hint| Err(Problem::new(ProblemKind::Settings, format!("the cluster's remote {cause}")).hint(hint));
        if url.password().is_some() || (url.scheme().starts_with("http") && !url.username().is_empty()) {
            return refuse(
                "has a login in its address, which would pass through Temporal",
                "use SSH, or a git credential helper on each machine",
            );
        }
        if matches!(url.scheme(), "http" | "git" | "ftp") && !settings.insecure && !is_loopback(&url) {
            return refuse(
                "is not on loopback, so plain text to it is refused",
                "use SSH or HTTPS; on a network that you trust, `insecure = true` allows it",
            );
        }
        Ok(address)
    }
}
