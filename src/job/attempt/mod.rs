//! Carries out one assignment: prepares a worktree, runs the agent, saves what it wrote, and applies the gates to that.
//!
//! Progress is saved to disk as it is made. Concluding works from that file and the saved ref alone, so an attempt
//! whose runner died is concluded in the same way as any other.

mod additions;
mod agent;
mod checkpoint;
mod cost;
mod gates;
mod generated;
mod ignored;
mod inputs;
mod learnings;
mod listener;
mod mcp;
mod message;
mod plan;
mod program_paths;
mod prompt;
mod review;
mod scope;
mod start;

use std::path::PathBuf;

use agent::{AgentContext, Logs};
#[cfg(feature = "cluster")]
pub use checkpoint::Checkpoint;
use serde::{Deserialize, Serialize};
use start::Start;

use super::launch::Io;
use super::{JobChannel, JobError, RepoContext, Result, faulted_attempt, task_folder, work_ref};
use crate::dirs;
use crate::git::{Merge, TreeId};
use crate::model::{AttemptRequest, AttemptResult, Outcome, Rejection, Role, Work};
use crate::process::{Cancel, Exit, Log};
use crate::worktree::{Lease, ProvisionedFiles, Snapshot, Use, WorktreeError};

/// What an attempt has done so far, as saved in `<number>.json` in its task's folder.
#[derive(Default, Serialize, Deserialize)]
#[serde(default)]
struct AttemptProgress {
    /// Until the gates are applied, an outcome of `Completed` means only that the agent finished.
    result: AttemptResult,
    worktree: PathBuf,
    /// The tree that the worktree held when the agent started.
    start: Option<TreeId>,
    /// The worktree held an earlier attempt's work when the agent started.
    continues: bool,
    /// The files that were in conflict when the agent started.
    conflicts: Vec<String>,
    /// Files whose earlier edits could not be carried past a recall.
    left_out: Vec<String>,
    /// Commands that must still run, to regenerate files that were in conflict.
    regenerate: Vec<String>,
    /// The work may still be in the worktree alone, so the next assignment must save it and go on from it.
    unsaved: bool,
}

struct Attempt<'a> {
    context: RepoContext<'a>,
    request: &'a AttemptRequest,
    progress: AttemptProgress,
    /// The user's messages that go into the prompt.
    steers: Vec<String>,
    inputs: inputs::Inputs,
    ignored_choice: Option<ignored::IgnoredChoice>,
}

impl RepoContext<'_> {
    pub fn attempt(&self, request: &AttemptRequest, cancel: &Cancel, channel: &JobChannel) -> AttemptResult {
        let result = self.run_attempt(request, cancel, channel);
        self.keep_learnings(&request.task, &result);
        result
    }

    fn run_attempt(&self, request: &AttemptRequest, cancel: &Cancel, channel: &JobChannel) -> AttemptResult {
        if let Some(cluster) = &self.settings.cluster {
            return match self.run_context.remote_jobs() {
                Ok(remote_jobs) => remote_jobs.attempt(*self, cluster, request, cancel, channel),
                Err(problem) => faulted_attempt(&problem),
            };
        }
        let mut attempt = Attempt::new(*self, request);
        let performed = attempt.perform(cancel, channel);
        attempt.conclude(performed)
    }

    /// Concludes an attempt whose runner died. An attempt on a worker may still be running, and is waited for.
    pub fn recover(&self, request: &AttemptRequest, cancel: &Cancel, channel: &JobChannel) -> AttemptResult {
        let result = self.recover_attempt(request, cancel, channel);
        self.keep_learnings(&request.task, &result);
        result
    }

    fn recover_attempt(&self, request: &AttemptRequest, cancel: &Cancel, channel: &JobChannel) -> AttemptResult {
        let mut attempt = Attempt::new(*self, request);
        let ran_here = attempt.file("json").exists();
        if let Some(cluster) = &self.settings.cluster
            && !ran_here
        {
            return match self.run_context.remote_jobs() {
                Ok(remote_jobs) => remote_jobs.recover(*self, cluster, request, cancel, channel),
                Err(problem) => faulted_attempt(&problem),
            };
        }
        let recovered = attempt.recover();
        attempt.conclude(recovered)
    }
}

impl<'a> Attempt<'a> {
    fn new(context: RepoContext<'a>, request: &'a AttemptRequest) -> Self {
        Self {
            context,
            request,
            progress: AttemptProgress::default(),
            steers: request.briefing.steers.clone(),
            inputs: Default::default(),
            ignored_choice: None,
        }
    }

    fn perform(&mut self, cancel: &Cancel, channel: &JobChannel) -> Result<()> {
        let context = self.context;
        let request = self.request;
        let earlier = self.earlier_work()?;
        let Some(Start { commit, carried }) = self.starting_point(earlier.as_ref())? else {
            self.progress.result.outcome = Outcome::Premature;
            return Ok(());
        };
        // A session can be resumed only in the worktree where it began.
        let preferred = request.session.as_ref().map(|session| &*session.worktree);
        let mut lease = context.lease(Use::Agent, preferred)?;
        let mut provisioned = context.prepare(&mut lease, Use::Agent, &commit, &self.file("setup.log"), cancel)?;
        self.progress.start = Some(context.repo.tree_of(&commit)?);
        self.progress.worktree = lease.path().into();
        if let Some(merge) = carried {
            lease.carry(&merge.tree)?;
            self.set_up_again(&mut lease, &mut provisioned, cancel)?;
            lease.show_conflicts(&merge)?;
            self.record_carried_work(&commit, merge, earlier.as_ref())?;
        }
        self.inputs = self.gather_inputs(cancel)?;
        // Once the repository has moved, no progress can be saved. A worker's checkpoints stand in for unsaved work.
        self.progress.unsaved = context.run_context.checkpoint_interval.is_none();
        self.save_progress()?;
        lease.begin_work(&self.reference(request.assignment.number), &commit, provisioned, self.ignored_files())?;

        let worked = self.with_checkpoints(&lease, &commit, channel, |attempt| attempt.work(&lease, cancel, channel));
        if let Some(choice) = self.ignored_choice.take() {
            lease.choose_ignored_files(choice.chosen, choice.search);
        }
        // The outcome is recorded only now, since a power loss could leave finished work cut short in the worktree.
        let snapshot = lease.save()?.unwrap_or_default();
        self.progress.unsaved = false;
        let recorded = worked.map(|outcome| self.progress.result.outcome = outcome);
        let is_fully_saved = snapshot.kept.is_none();
        self.record_snapshot(snapshot);
        self.save_progress()?;
        if is_fully_saved {
            lease.review_setup(context.provisioning)?;
        }
        recorded
    }

    /// Earlier work may have changed the set-up's inputs. If it broke the set-up, only the agent can mend that.
    fn set_up_again(&mut self, lease: &mut Lease, provisioned: &mut ProvisionedFiles, cancel: &Cancel) -> Result<()> {
        let log = self.file("setup.log");
        let result = self.context.with_setup(&log, cancel, |setup| lease.set_up(setup, provisioned))?;
        match result {
            Err(error @ WorktreeError::Setup(_)) => self.warn(format!("with its earlier work in place, {error}")),
            result => result?,
        }
        Ok(())
    }

    /// Records the tree and the conflicts that the agent finds, once earlier work has been merged onto `base`.
    fn record_carried_work(&mut self, base: &str, merge: Merge, earlier: Option<&Work>) -> Result<()> {
        let unresolved = earlier.map(|work| work.unresolved.as_slice()).unwrap_or_default();
        let older_conflicts = unresolved.iter().filter(|path| !merge.conflicts.contains(path));
        self.progress.conflicts =
            gates::with_markers(self.context.repo, base, &merge.tree, older_conflicts, gates::Markers::Any)?;
        self.progress.conflicts.extend(merge.conflicts);
        self.progress.continues = self.progress.start.as_ref() != Some(&merge.tree);
        self.progress.start = Some(merge.tree);
        Ok(())
    }

    fn recover(&mut self) -> Result<()> {
        self.progress = dirs::load_json(&self.file("json"))?.unwrap_or_default();
        let reference = self.reference(self.request.assignment.number);
        // With the file of progress lost, the worktrees' own records still tell where the work is.
        let worktree = match self.progress.start {
            Some(_) => Some(self.progress.worktree.clone()),
            None => self.context.pool.holder_of(&reference)?,
        };
        if let Some(worktree) = worktree {
            let snapshot = self.context.pool.reclaim(&worktree, &reference)?;
            self.record_snapshot(snapshot);
            self.progress.unsaved = false;
            self.save_progress()?;
        }
        Ok(())
    }

    fn record_snapshot(&mut self, snapshot: Snapshot) {
        self.progress.result.warnings.extend(snapshot.findings);
        if let Some(cause) = snapshot.kept {
            self.progress.result.outcome = Outcome::Unworkable { cause };
        }
    }

    /// Does what the assignment's role asks for, in a worktree that is ready.
    fn work(&mut self, lease: &Lease, cancel: &Cancel, channel: &JobChannel) -> Result<Outcome> {
        let mut logs = Logs { readable: Log::create(&self.file("log"))?, raw: Log::create(&self.file("raw.log"))? };
        let agent_context = AgentContext { lease, cancel, channel };
        self.restore_undecided_files(lease)?;
        let outcome = match self.request.assignment.role {
            Role::Review | Role::Judge => self.review(&agent_context, &mut logs)?,
            Role::Plan => self.plan(&agent_context, &mut logs)?,
            Role::Resolve if self.is_resolved_without_agent() => Outcome::Completed,
            _ => self.run_agent(&agent_context, &mut logs)?,
        };
        if matches!(outcome, Outcome::Rejected { .. }) {
            self.context.require_space()?;
        }
        if outcome == Outcome::Completed {
            return self.regenerate(lease, cancel, &mut logs.readable);
        }
        Ok(outcome)
    }

    /// Returns whether the earlier work merged cleanly, and there is nothing new to tell an agent.
    fn is_resolved_without_agent(&self) -> bool {
        let AttemptRequest { task, briefing, work, .. } = self.request;
        let is_carried = task.uses_agent() || work.as_ref().is_some_and(Work::is_by_hand);
        is_carried
            && self.progress.conflicts.is_empty()
            && briefing.rejection.is_none()
            && briefing.steers.len() == briefing.steers_delivered
    }

    /// Runs the commands that regenerate conflicted files. A command that fails stays listed for the next attempt.
    fn regenerate(&mut self, lease: &Lease, cancel: &Cancel, log: &mut Log) -> Result<Outcome> {
        while let Some(command) = self.progress.regenerate.first() {
            let process = self.context.shell(lease, command, self.context.worktree().setup_timeout)?;
            let ended =
                self.context.launch(lease, process, super::launch::writing(lease), cancel, Io::Log(&mut *log))?;
            match ended.exit {
                Exit::Code(0) => {
                    self.progress.regenerate.remove(0);
                }
                Exit::Cancelled => return Err(JobError::Cancelled),
                exit => return Ok(failure(format!("`{command}`, which regenerates files after a conflict, {exit}"))),
            }
        }
        Ok(Outcome::Completed)
    }

    /// Applies the gates to whatever was saved, even after an error, and returns the attempt's result.
    fn conclude(mut self, performed: Result<()>) -> AttemptResult {
        let gated = self.apply_gates();
        if let Err(error) = performed.and(gated) {
            self.progress.result.outcome = self.outcome_of_error(error);
        }
        self.progress.result
    }

    fn outcome_of_error(&mut self, error: JobError) -> Outcome {
        match error {
            JobError::Cancelled => Outcome::Interrupted,
            JobError::Worktree(error @ WorktreeError::Setup(_)) => Outcome::Unworkable { cause: error.to_string() },
            JobError::Worktree(error @ WorktreeError::Unsaved { .. }) => {
                // The next attempt reads this flag, and tries again to save the work.
                self.progress.unsaved = true;
                let cause = match self.save_progress() {
                    Ok(()) => error.to_string(),
                    Err(also) => format!("{error}; {also}"),
                };
                Outcome::Fault { cause }
            }
            error => Outcome::Fault { cause: error.to_string() },
        }
    }

    fn saved_work(&self, number: u32, progress: &AttemptProgress) -> Result<Option<Work>> {
        let reference = self.reference(number);
        let Some(commit) = self.context.repo.resolve(&reference)? else { return Ok(None) };
        let base = self.context.repo.first_parent(&commit)?;
        Ok(Some(Work {
            unresolved: progress.conflicts.clone(),
            regenerate: progress.regenerate.clone(),
            ..Work::new(reference, commit, base)
        }))
    }

    fn warn(&mut self, message: String) {
        self.progress.result.warnings.push(message);
    }

    fn save_progress(&self) -> Result<()> {
        // If the repository has moved, its old folder must not be made again.
        fs_err::metadata(self.context.home.common_dir())?;
        dirs::create_private(&task_folder(&self.context.folder(), &self.request.task.id))?;
        Ok(dirs::save_json(&self.file("json"), &self.progress)?)
    }

    fn reference(&self, number: u32) -> String {
        work_ref(self.context.run, &self.request.task.id, number)
    }

    fn file(&self, extension: &str) -> PathBuf {
        self.numbered_file(self.request.assignment.number, extension)
    }

    fn numbered_file(&self, number: u32, extension: &str) -> PathBuf {
        task_folder(&self.context.folder(), &self.request.task.id).join(format!("{number}.{extension}"))
    }
}

fn failure(cause: String) -> Outcome {
    Outcome::Rejected { rejection: Rejection::Agent { cause } }
}
