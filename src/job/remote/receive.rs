//! The worker's side: unpacks an order, carries it out as a runner would, and pushes what came of it.

use std::os::unix::fs::PermissionsExt;
use std::path::Path;
use std::sync::{Arc, Mutex, PoisonError};
use std::time::Duration;

use super::*;
use crate::cluster::{Progress, Reporter, Ticket};
use crate::dirs;
use crate::git::Git;
use crate::job::check::CheckLocks;
use crate::job::{JobChannel, JobEvent, RepoContext, Result, RunContext, task_folder, work_ref};
use crate::memory::Memory;
use crate::model::{Problem, ProblemKind};
use crate::plugin::Plugins;
use crate::process::Cancel;
use crate::text::abridge;

const MAX_LIVE_PIECES: usize = 16;
const MAX_LIVE_PIECE_BYTES: usize = 2000;
/// The work is done, so a remote that is down for a moment is worth the wait.
const PUSH_PAUSES: [u64; 4] = [1, 4, 15, 40];

/// What all the jobs of one worker share.
pub struct Worker {
    plugins: Arc<Plugins>,
    check_locks: Arc<CheckLocks>,
}

impl Worker {
    pub fn new(plugins: Arc<Plugins>) -> Self {
        Self { plugins, check_locks: Arc::default() }
    }

    /// Gives the ref of the receipt.
    pub fn carry_out(&self, ticket: &Ticket, cancel: &Cancel, reporter: Reporter) -> Result<String, Problem> {
        if ticket.version != VERSION {
            let cause = format!("Laneway is {VERSION}, and the runner's is {}", ticket.version);
            return Err(Problem::new(ProblemKind::Settings, cause).hint("install the same version on both"));
        }
        let (home, parcel) = clone_with(&ticket.remote, &ticket.order)?;
        if parcel != ticket.commit {
            return Err(Problem::new(
                ProblemKind::Repository,
                format!("{} was changed after it was sent", ticket.order),
            ));
        }
        let Order { mut run, remotes, learnings, request } = read_note(&home, &parcel)?;
        run.repos.retain(|name, _| remotes.contains_key(name));
        for (name, site) in &mut run.repos {
            site.path = clone_with(&remotes[name], &ticket.order)?.0.root().into();
        }
        let interval = Arc::make_mut(&mut run.settings).cluster.take().map(|cluster| cluster.snapshot_interval);
        let own_files = tempfile::Builder::new().prefix("laneway-").tempdir()?;
        unpack(&home, &parcel, FILES, |path, bytes| write_program(&own_files.path().join(path), &bytes))?;
        let mut context = RunContext::with_own_files(&home, &self.plugins, run, own_files.path().into())?;
        (context.check_locks, context.checkpoint_interval) = (self.check_locks.clone(), interval);
        Memory::of(home.common_dir()).update(|kept| *kept = learnings)?;

        let repo = match &request {
            Request::Attempt(attempt) => &attempt.task.repo,
            Request::Check(check) => &check.repo,
        };
        let remote = repo.as_ref().and_then(|name| remotes.get(name)).unwrap_or(&ticket.remote);
        let (jobs, folder) = (context.at(repo)?, context.home().folder());
        let (reply, logs) = perform(jobs, remote, &request, cancel, &reporter)?;
        let Progress { worker, steered, .. } = lock(&reporter).clone();
        let note = serde_json::to_vec(&Receipt { worker, folder: folder.clone(), steered, reply })
            .map_err(std::io::Error::from)?;
        let read = |path: &PathBuf| {
            Some((format!("{LOGS}/{}", path.strip_prefix(&folder).ok()?.display()), std::fs::read(path).ok()?))
        };
        let files: Vec<_> = logs.iter().filter_map(read).chain([(NOTE.into(), note)]).collect();
        push(&home, &ticket.remote, &format!("{}:{}", super::parcel(&home, &files, &[])?, receipt_ref(&ticket.order)))?;
        logs.iter().try_for_each(|path| dirs::remove(path))?;
        Ok(receipt_ref(&ticket.order))
    }
}

/// Gives the reply, and the paths of the job's logs.
fn perform(
    jobs: RepoContext,
    remote: &str,
    request: &Request,
    cancel: &Cancel,
    reporter: &Reporter,
) -> Result<(Reply, Vec<PathBuf>)> {
    let files_in =
        |folder: PathBuf| std::fs::read_dir(folder).into_iter().flatten().flatten().map(|entry| entry.path());
    match request {
        Request::Check(request) => {
            // Two jobs of one trial, or one that was given up and its successor, may meet on a worker.
            let label = format!("{}-{:04x}", request.label, fastrand::u16(..));
            let (channel, _steer_sender) = JobChannel::open(report_to(jobs, reporter.clone(), |_| {}))?;
            let results = jobs.check(&CheckRequest { label: label.clone(), ..*request.clone() }, cancel, &channel);
            let logs = files_in(jobs.folder().join("checks").join(label));
            Ok((Reply::Check(results), logs.collect()))
        }
        Request::Attempt(request) => {
            let (task, number) = (&request.task.id, request.assignment.number);
            let reference = work_ref(jobs.run, task, number);
            let (repo, to, snapshot) = (jobs.repo.clone(), remote.to_owned(), snapshot_ref(&reference));
            let (channel, _steer_sender) = JobChannel::open(report_to(jobs, reporter.clone(), move |commit| {
                if let Err(error) = repo.push_internal(&to, [format!("+{commit}:{snapshot}")], &Cancel::NEVER) {
                    tracing::warn!("a snapshot was not pushed: {error}");
                }
            }))?;
            let result = jobs.attempt(request, cancel, &channel);
            if jobs.repo.resolve(&reference)?.is_some() {
                push(jobs.repo, remote, &format!("{reference}:{reference}"))?;
            }
            let is_its_log = |path: &PathBuf| {
                path.file_prefix().is_some_and(|prefix| *prefix == *number.to_string())
                    && path.extension().is_some_and(|kind| kind == "log")
            };
            Ok((
                Reply::Attempt(Box::new(result)),
                files_in(task_folder(&jobs.folder(), task)).filter(is_its_log).collect(),
            ))
        }
    }
}

fn report_to<F: Fn(CommitId) + Send + Sync>(
    jobs: RepoContext,
    reporter: Reporter,
    glimpsed: F,
) -> impl Fn(JobEvent) + Send + Sync + use<F> {
    // Only the runner can mask the secrets in its copied files, and output would reach it through Temporal.
    let may_hold_secrets = !jobs.worktree().copy.is_empty();
    move |news| match news {
        JobEvent::Checkpointed(commit) => glimpsed(commit),
        JobEvent::Used(usage) => lock(&reporter).usage = Some(usage),
        JobEvent::Steered(count) => lock(&reporter).steered = count,
        JobEvent::Output { .. } if may_hold_secrets => {}
        JobEvent::Output { check, text } => {
            let output = &mut lock(&reporter).output;
            output.push((
                output.last().map_or(1, |last| last.0 + 1),
                check,
                abridge(&text, MAX_LIVE_PIECE_BYTES).into(),
            ));
            output.drain(..output.len().saturating_sub(MAX_LIVE_PIECES));
        }
        JobEvent::Placed { .. } => {}
    }
}

/// This worker's repository for a remote, and the order's commit in it.
fn clone_with(remote: &str, order: &str) -> Result<(Repo, CommitId), Problem> {
    let folder = dirs::clone_of(remote)?;
    dirs::create_private(&folder)?;
    let turn = dirs::lock(&folder.with_extension("lock"))?;
    if Repo::at(&folder).is_err() {
        // A remote's ids say which hash it uses.
        let listed = Git::new(&folder, &["ls-remote", "--", remote, order]).text()?;
        let format = if listed.find('\t') == Some(64) { "--object-format=sha256" } else { "--object-format=sha1" };
        Git::new(&folder, &["init", "--quiet", format]).run()?;
    }
    drop(turn);
    let repo = Repo::at(&folder)?;
    let parcel = repo.fetch_one(remote, order, order, &Cancel::NEVER)?;
    Ok((repo, parcel.ok_or_else(|| Problem::new(ProblemKind::Repository, format!("{order} is not on {remote}")))?))
}

fn push(repo: &Repo, remote: &str, refspec: &str) -> Result<(), GitError> {
    for pause in PUSH_PAUSES {
        match repo.push_internal(remote, [refspec], &Cancel::NEVER) {
            Ok(()) => return Ok(()),
            Err(error) => tracing::warn!("trying again in {pause} s: {error}"),
        }
        std::thread::sleep(Duration::from_secs(pause));
    }
    repo.push_internal(remote, [refspec], &Cancel::NEVER)
}

fn write_program(path: &Path, bytes: &[u8]) -> std::io::Result<()> {
    path.parent().map_or(Ok(()), dirs::create_private)?;
    fs_err::write(path, bytes)?;
    fs_err::set_permissions(path, PermissionsExt::from_mode(0o700))
}

fn lock(reporter: &Mutex<Progress>) -> std::sync::MutexGuard<'_, Progress> {
    reporter.lock().unwrap_or_else(PoisonError::into_inner)
}
