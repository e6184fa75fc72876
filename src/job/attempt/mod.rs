//! One assignment: prepare a worktree, run the agent, save what it wrote, and hold that against the gates.
//!
//! Progress is written down as it is made. Concluding works from that record and the saved ref alone, so an attempt
//! whose runner died is concluded in the same way as any other.

mod agent;
mod checkpoint;
mod gates;
mod inputs;
mod listener;
mod message;
mod plan;
mod prompt;
mod review;
mod scope;
mod start;

use std::collections::BTreeMap;
use std::path::PathBuf;

pub use checkpoint::Checkpoint;
use serde::{Deserialize, Serialize};
use start::Start;

use super::launch::Io;
use super::remote::Sending;
use super::{JobChannel, JobError, RepoContext, Result, task_folder, work_ref};
use crate::dirs;
use crate::git::TreeId;
use crate::model::{AttemptRequest, AttemptResult, Outcome, Rejection, Role, Work};
use crate::process::{Cancel, Exit, Log};
use crate::worktree::{Lease, Snapshot, Use, WorktreeError};

#[derive(Default, Serialize, Deserialize)]
#[serde(default)]
struct Progress {
    /// `Delivered` here means only that the agent finished.
    result: AttemptResult,
    worktree: PathBuf,
    /// What all worktrees share, as it was at the start.
    shared_state: BTreeMap<String, Option<String>>,
    /// What the worktree held when the agent came.
    start: Option<TreeId>,
    /// That differed from the base.
    continues: bool,
    conflicts: Vec<String>,
    /// Files whose earlier edits could not be carried past a recall.
    left_out: Vec<String>,
    regenerate: Vec<String>,
    /// The engine was told of this assignment's end before its work could be saved.
    unsaved: bool,
}

struct Attempt<'a> {
    jobs: RepoContext<'a>,
    request: &'a AttemptRequest,
    progress: Progress,
    /// The user's messages that go into the prompt.
    steers: Vec<String>,
    exhibits: inputs::Inputs,
}

impl RepoContext<'_> {
    pub fn attempt(&self, request: &AttemptRequest, cancel: &Cancel, channel: &JobChannel) -> AttemptResult {
        if let Some(cluster) = &self.settings.cluster {
            return self.attempt_remotely(cluster, request, Sending::Anew, cancel, channel);
        }
        let mut attempt = Attempt::new(*self, request);
        attempt.progress.shared_state = self.repo.shared_state();
        let performed = attempt.perform(cancel, channel);
        attempt.conclude(performed)
    }

    /// Concludes an attempt whose runner died. On a worker it may still be going.
    pub fn recover(&self, request: &AttemptRequest, cancel: &Cancel, channel: &JobChannel) -> AttemptResult {
        let was_here = Attempt::new(*self, request).file("json").exists();
        if let Some(cluster) = self.settings.cluster.as_ref().filter(|_| !was_here) {
            return self.attempt_remotely(cluster, request, Sending::Join, cancel, channel);
        }
        let mut attempt = Attempt::new(*self, request);
        let recovered = attempt.recover();
        attempt.conclude(recovered)
    }
}

impl<'a> Attempt<'a> {
    fn new(jobs: RepoContext<'a>, request: &'a AttemptRequest) -> Self {
        Self {
            jobs,
            request,
            progress: Progress::default(),
            steers: request.briefing.steers.clone(),
            exhibits: Default::default(),
        }
    }

    fn perform(&mut self, cancel: &Cancel, channel: &JobChannel) -> Result<()> {
        let (jobs, request) = (self.jobs, self.request);
        let earlier = self.earlier_work()?;
        let Some(Start { commit, carried }) = self.starting_point(earlier.as_ref())? else {
            self.progress.result.outcome = Outcome::Premature;
            return Ok(());
        };
        let mut lease = jobs.lease(Use::Agent, request.session.as_ref().map(|session| &*session.worktree))?;
        let mut provisioned = jobs.prepare(&mut lease, Use::Agent, &commit, &self.file("setup.log"), cancel)?;
        (self.progress.start, self.progress.worktree) = (Some(jobs.repo.tree_of(&commit)?), lease.path().into());
        if let Some(merge) = carried {
            lease.carry(&merge.tree)?;
            match jobs.with_setup(&self.file("setup.log"), cancel, |setup| lease.set_up(setup, &mut provisioned))? {
                // The earlier work has broken it, and only the agent can mend that.
                Err(error @ WorktreeError::Setup(_)) => self.warn(format!("with its earlier work in place, {error}")),
                result => result?,
            }
            let marked =
                earlier.iter().flat_map(|work| &work.unresolved).filter(|path| !merge.conflicts.contains(path));
            self.progress.conflicts =
                gates::with_markers(jobs.repo, &commit, &merge.tree, marked, gates::Markers::Any)?;
            self.progress.conflicts.extend(merge.conflicts);
            self.progress.continues = self.progress.start.replace(merge.tree.clone()) != Some(merge.tree);
        }
        self.exhibits = self.lay_out(cancel)?;
        self.remember()?;
        lease.admit(&self.reference(request.assignment.number), &commit, provisioned)?;

        let worked = self.glimpsing(&lease, &commit, channel, |attempt| attempt.work(&lease, cancel, channel));
        let recorded = worked.and_then(|outcome| {
            self.progress.result.outcome = outcome;
            self.remember()
        });
        if self.take_in(lease.save()?.unwrap_or_default()) {
            lease.review_setup(jobs.provisioning)?;
        }
        recorded
    }

    fn recover(&mut self) -> Result<()> {
        self.progress = dirs::load_json(&self.file("json"))?.unwrap_or_default();
        if self.progress.start.is_some() {
            self.take_in(
                self.jobs.pool.reclaim(&self.progress.worktree, &self.reference(self.request.assignment.number))?,
            );
        }
        Ok(())
    }

    /// Says whether the snapshot holds all of the work.
    fn take_in(&mut self, snapshot: Snapshot) -> bool {
        self.progress.result.warnings.extend(snapshot.findings);
        snapshot.kept.map(|cause| self.progress.result.outcome = Outcome::Unworkable { cause }).is_none()
    }

    fn work(&mut self, lease: &Lease, cancel: &Cancel, channel: &JobChannel) -> Result<Outcome> {
        let AttemptRequest { task, assignment, briefing, work, .. } = self.request;
        let mut logs =
            agent::Logs { readable: Log::create(&self.file("log"))?, raw: Log::create(&self.file("raw.log"))? };
        let stage = agent::Stage { lease, cancel, channel };
        let is_carried = task.uses_agent() || work.as_ref().is_some_and(Work::is_by_hand);
        let merged_by_itself = is_carried
            && self.progress.conflicts.is_empty()
            && briefing.setback.is_none()
            && briefing.steers.len() == briefing.steers_delivered;
        let outcome = match assignment.role {
            Role::Review | Role::Judge => self.review(&stage, &mut logs)?,
            Role::Plan => self.plan(&stage, &mut logs)?,
            Role::Resolve if merged_by_itself => Outcome::Completed,
            _ => self.run_agent(&stage, &mut logs)?,
        };
        if matches!(outcome, Outcome::Rejected { .. }) {
            self.jobs.require_space()?;
        }
        while let Some(command) = self.progress.regenerate.first().filter(|_| outcome == Outcome::Completed) {
            let process = self.jobs.shell(lease, command, self.jobs.worktree().setup_timeout)?;
            match self.jobs.launch(lease, process, cancel, Io::Log(&mut logs.readable))?.exit {
                Exit::Code(0) => _ = self.progress.regenerate.remove(0),
                Exit::Cancelled => return Err(JobError::Cancelled),
                exit => return Ok(failure(format!("`{command}`, which regenerates files after a conflict, {exit}"))),
            }
        }
        Ok(outcome)
    }

    fn conclude(mut self, performed: Result<()>) -> AttemptResult {
        for (name, now) in self.jobs.repo.shared_state() {
            if self.progress.shared_state.get(&name).is_some_and(|before| *before != now) {
                self.warn(format!("the repository's {name}, which all worktrees share, changed while this task ran"));
            }
        }
        let gated = self.apply_gates();
        if let Err(error) = performed.and(gated) {
            self.progress.result.outcome = match error {
                JobError::Cancelled => Outcome::Interrupted,
                JobError::Worktree(error @ WorktreeError::Setup(_)) => Outcome::Unworkable { cause: error.to_string() },
                JobError::Worktree(error @ WorktreeError::Unsaved { .. }) => {
                    self.progress.unsaved = true;
                    let cause = self.remember().err().map_or(error.to_string(), |also| format!("{error}; {also}"));
                    Outcome::Fault { cause }
                }
                error => Outcome::Fault { cause: error.to_string() },
            };
        }
        self.progress.result
    }

    fn saved_work(&self, number: u32, progress: &Progress) -> Result<Option<Work>> {
        let reference = self.reference(number);
        let Some(commit) = self.jobs.repo.resolve(&reference)? else { return Ok(None) };
        let base = self.jobs.repo.first_parent(&commit)?;
        Ok(Some(Work {
            unresolved: progress.conflicts.clone(),
            regenerate: progress.regenerate.clone(),
            ..Work::new(reference, commit, base)
        }))
    }

    fn warn(&mut self, message: String) {
        self.progress.result.warnings.push(message);
    }

    fn remember(&self) -> Result<()> {
        dirs::create_private(&task_folder(&self.jobs.folder(), &self.request.task.id))?;
        Ok(dirs::save_json(&self.file("json"), &self.progress)?)
    }

    fn reference(&self, number: u32) -> String {
        work_ref(self.jobs.run, &self.request.task.id, number)
    }

    fn file(&self, extension: &str) -> PathBuf {
        self.numbered_file(self.request.assignment.number, extension)
    }

    fn numbered_file(&self, number: u32, extension: &str) -> PathBuf {
        task_folder(&self.jobs.folder(), &self.request.task.id).join(format!("{number}.{extension}"))
    }
}

fn failure(cause: String) -> Outcome {
    Outcome::Rejected { setback: Rejection::Agent { cause } }
}
