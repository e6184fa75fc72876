//! One round: a commit is put in a worktree with no leftovers, and each check runs on it once.

use std::collections::{BTreeMap, BTreeSet};
use std::path::PathBuf;
use std::sync::{Arc, Mutex, PoisonError, RwLock};
use std::thread;

use super::renames::Renames;
use super::reports::Reports;
use super::run::Run;
use super::{Checker, SETUP};
use crate::dirs;
use crate::job::launch::{self, Io};
use crate::job::{JobError, JobEvent, Result};
use crate::model::{Blame, CheckOutcome, CheckResult, Failure, FailureKind, PlannedCheck};
use crate::process::{Channel, Exit, Lines, Log};
use crate::worktree::{Lease, Use, WorktreeError};

/// The locks that order checks across all of a run's check slots.
#[derive(Default)]
pub struct CheckLocks {
    machine: RwLock<()>,
    groups: Mutex<BTreeMap<String, Arc<Mutex<()>>>>,
}

/// A run that decides on blame has the machine to itself, so that no task is blamed for another check's load.
#[derive(Clone, Copy, PartialEq)]
pub enum Exclusivity {
    Shared,
    Alone,
}

/// Which tree a round is on.
#[derive(Clone, Copy, PartialEq)]
pub enum Tree {
    /// The work that is being judged. A `first` check that fails spares the others.
    Candidate,
    /// The work with its tests as the tip has them.
    OldTests,
    /// What the work is compared with, of which everything must be learnt.
    Tip,
}

pub enum Round<'r> {
    Ran(Vec<Run<'r>>),
    SetupFailed(Box<CheckResult>),
}

/// The worktree of one job, and how many rounds have run in it.
pub struct Workspace {
    pub lease: Lease,
    rounds: u32,
}

impl Workspace {
    pub fn new(lease: Lease) -> Self {
        Self { lease, rounds: 0 }
    }

    /// Makes the next round start as a new clone would, with no cache and nothing installed.
    pub fn renew(&mut self) -> Result<()> {
        Ok(self.lease.discard()?)
    }
}

impl<'r> Checker<'r> {
    /// A later check may need what a `first` one builds, so those run in every round that has a later one.
    pub(super) fn round(
        &self,
        workspace: &mut Workspace,
        commit: &str,
        tree: Tree,
        wanted: &[&'r PlannedCheck],
        exclusivity: Exclusivity,
    ) -> Result<Round<'r>> {
        workspace.rounds += 1;
        let log = self.log_path(tree, "set-up", workspace.rounds);
        match self.context.prepare(&mut workspace.lease, Use::Check, commit, &log, self.cancel) {
            Err(JobError::Worktree(WorktreeError::Setup(excerpt))) => return Ok(self.setup_failure(excerpt, log)),
            prepared => prepared?,
        };
        let later: Vec<&PlannedCheck> = wanted.iter().copied().filter(|check| !check.definition.first).collect();
        let first: Vec<&PlannedCheck> = if later.is_empty() {
            wanted.into()
        } else {
            self.request.checks.iter().filter(|check| check.definition.first).collect()
        };
        let workspace = &*workspace;
        let run_once = |check| self.run_once(workspace, commit, tree, check, exclusivity);
        let mut runs = self.side_by_side(&first, &run_once)?;
        if tree == Tree::Tip || runs.iter().all(|run| run.passed() || self.may_be_known(run)) {
            runs.extend(self.side_by_side(&later, &run_once)?);
        }
        Ok(Round::Ran(runs))
    }

    fn setup_failure(&self, excerpt: String, log: PathBuf) -> Round<'r> {
        let failure = Failure {
            command: self.context.worktree().setup.clone().unwrap_or("git checkout".into()),
            cause: "failed".into(),
            excerpt,
            log: log.display().to_string(),
            blame: Blame::Undecided,
            kind: FailureKind::Check,
        };
        Round::SetupFailed(Box::new(CheckResult {
            failure: Some(failure),
            ..CheckResult::new(SETUP, CheckOutcome::Failed)
        }))
    }

    fn side_by_side(
        &self,
        checks: &[&'r PlannedCheck],
        run_once: &(dyn Fn(&'r PlannedCheck) -> Result<Run<'r>> + Sync),
    ) -> Result<Vec<Run<'r>>> {
        // A group is one chain, so that none of its checks holds a thread while it waits for its turn.
        let mut chains: Vec<Vec<&PlannedCheck>> = Vec::new();
        for check in checks {
            let group = &check.definition.group;
            match chains.iter_mut().find(|chain| group.is_some() && chain[0].definition.group == *group) {
                Some(chain) => chain.push(check),
                None => chains.push(vec![check]),
            }
        }
        let threads = chains.len().min(self.context.settings.check_parallel);
        let chains = Mutex::new(chains.into_iter());
        let next_chain = || chains.lock().unwrap_or_else(PoisonError::into_inner).next();
        let work = || std::iter::from_fn(next_chain).flatten().map(run_once).collect::<Result<Vec<_>>>();
        thread::scope(|scope| {
            let threads: Vec<_> = (0..threads).map(|_| scope.spawn(work)).collect();
            let mut runs = Vec::new();
            for thread in threads {
                runs.extend(thread.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic))?);
            }
            Ok(runs)
        })
    }

    fn run_once(
        &self,
        workspace: &Workspace,
        commit: &str,
        tree: Tree,
        check: &'r PlannedCheck,
        exclusivity: Exclusivity,
    ) -> Result<Run<'r>> {
        let lease = &workspace.lease;
        let definition = &check.definition;
        let locks = &self.context.run_context.check_locks;
        let group_lock = definition.group.clone().map(|name| {
            let mut groups = locks.groups.lock().unwrap_or_else(PoisonError::into_inner);
            groups.entry(name).or_default().clone()
        });
        let _alone = (exclusivity == Exclusivity::Alone).then(|| locks.machine.write());
        let _shared = (exclusivity == Exclusivity::Shared).then(|| locks.machine.read());
        let _group_turn = group_lock.as_ref().map(|group| group.lock());

        // Python trusts bytecode whose source has the same size and second, as two candidates' files can.
        let mut process =
            self.context.shell(lease, &definition.run, definition.timeout)?.env_default("PYTHONDONTWRITEBYTECODE", "1");
        let mut needs = launch::writing(lease);
        let mut reports = None;
        if let Some(location) = &definition.reports {
            let expected = Reports::before_run(lease.path(), location, &self.context.steps(&definition.run, commit))?;
            process = expected.request_from(process);
            needs.write.extend(expected.file_outside_worktree());
            reports = Some(expected);
        }
        let mut log = Log::create(&self.log_path(tree, &check.name, workspace.rounds))?;
        let mut lines = <[Lines; 2]>::default();
        let show = |text: &str| self.channel.send(JobEvent::output(Some(&check.name), text));
        let mut on_output = |channel: Channel, bytes: &[u8]| {
            log.write(bytes);
            lines[channel as usize].push(bytes, show);
        };
        let exit = self.context.launch(lease, process, needs, self.cancel, Io::Output(&mut on_output))?.exit;
        lines.into_iter().for_each(|lines| lines.finish(show));
        if exit == Exit::Cancelled {
            return Err(JobError::Cancelled);
        }
        let modified = lease.modified_files()?;
        let output = log.tail();
        let evidence = reports.map(|reports| reports.after_run(&output, self.context.secrets));
        let renames = match self.request.purpose.tip() {
            Some(tip) if evidence.is_some() => Renames::new(&self.context.repo.renames(tip, commit)?),
            _ => Renames::default(),
        };
        let run = Run {
            check,
            baseline: self.baseline(check, commit)?,
            renames,
            exit,
            modified,
            evidence,
            output,
            log: log.path(),
        };
        self.save_reported_tests(&run, commit)?;
        Ok(run)
    }

    fn baseline(&self, check: &PlannedCheck, commit: &str) -> Result<BTreeSet<String>> {
        let Some(path) = &check.definition.baseline else { return Ok(BTreeSet::new()) };
        let bytes = self.context.repo.read_file(commit, path.trim_start_matches("./"))?.unwrap_or_default();
        let text = String::from_utf8_lossy(&bytes);
        let names = text.trim_start_matches('\u{feff}').lines().map(str::trim);
        Ok(names.filter(|name| !name.is_empty() && !name.starts_with('#')).map(String::from).collect())
    }

    fn log_path(&self, tree: Tree, name: &str, round: u32) -> PathBuf {
        let suffix = match tree {
            Tree::Candidate => "",
            Tree::OldTests => ".old-tests",
            Tree::Tip => ".tip",
        };
        let file = format!("{}.{round}{suffix}.log", dirs::escape(name));
        self.context.folder().join("checks").join(&self.request.label).join(file)
    }
}
