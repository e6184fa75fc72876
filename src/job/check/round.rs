//! The order in which one commit's checks run.

use std::collections::BTreeMap;
use std::path::PathBuf;
use std::sync::{Arc, Mutex, PoisonError, RwLock};
use std::thread;

use super::lane::{Lane, Run};
use super::reports::Reports;
use crate::dirs;
use crate::git::paths;
use crate::job::{JobError, Jobs, Line, News, Purpose, Result};
use crate::process::{Cancel, Exit, Lines, Log, Port, Process};
use crate::worktree::Lease;

/// Who waits for whom, across all of a run's check slots.
#[derive(Default)]
pub struct Turns {
    machine: RwLock<()>,
    groups: Mutex<BTreeMap<String, Arc<Mutex<()>>>>,
}

/// A run that decides on blame has the machine to itself, so that no task is blamed for another check's load.
#[derive(Clone, Copy, PartialEq)]
pub enum Company {
    Others,
    Alone,
}

pub struct Round<'a> {
    pub jobs: Jobs<'a>,
    pub lease: &'a Lease,
    pub commit: &'a str,
    pub logs: PathBuf,
    pub purpose: &'a Purpose,
    pub company: Company,
    pub cancel: &'a Cancel,
    pub line: &'a Line,
}

impl Round<'_> {
    /// The `first` checks and their reruns; then, unless one of them failed, the others and theirs.
    pub fn run(&self, lanes: &mut [Lane]) -> Result<()> {
        let (first, others): (Vec<_>, Vec<_>) = lanes.iter_mut().partition(|lane| lane.check.definition.first);
        for mut phase in [first, others] {
            self.run_side_by_side(&mut phase)?;
            for lane in &mut phase {
                while *self.purpose != Purpose::Batch && lane.deserves_rerun() {
                    self.run_once(lane, Company::Alone)?;
                }
                if *self.purpose == Purpose::Base {
                    lane.adopt_failures();
                }
            }
            // Of the base, everything must be learnt.
            if *self.purpose != Purpose::Base && phase.iter().any(|lane| lane.result.failed()) {
                break;
            }
        }
        Ok(())
    }

    fn run_side_by_side(&self, lanes: &mut [&mut Lane]) -> Result<()> {
        // A group is one chain, so that none of its checks holds a place while it waits for its turn.
        let mut chains: Vec<Vec<&mut Lane>> = Vec::new();
        for lane in lanes {
            let group = &lane.check.definition.group;
            match chains.iter_mut().find(|chain| group.is_some() && chain[0].check.definition.group == *group) {
                Some(chain) => chain.push(lane),
                None => chains.push(vec![lane]),
            }
        }
        let workers = chains.len().min(self.jobs.settings.check_parallel);
        let chains = Mutex::new(chains.into_iter());
        let next = || chains.lock().unwrap_or_else(PoisonError::into_inner).next();
        let work = || std::iter::from_fn(next).flatten().try_for_each(|lane| self.run_once(lane, self.company));
        thread::scope(|scope| {
            let workers: Vec<_> = (0..workers).map(|_| scope.spawn(work)).collect();
            workers
                .into_iter()
                .try_for_each(|worker| worker.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic)))
        })
    }

    fn run_once(&self, lane: &mut Lane, company: Company) -> Result<()> {
        let (turns, definition) = (&self.jobs.yard.turns, &lane.check.definition);
        let group = definition
            .group
            .clone()
            .map(|name| turns.groups.lock().unwrap_or_else(PoisonError::into_inner).entry(name).or_default().clone());
        let _alone = (company == Company::Alone).then(|| turns.machine.write());
        let _among_others = (company == Company::Others).then(|| turns.machine.read());
        let _turn = group.as_ref().map(|group| group.lock());

        let mut log =
            Log::create(&self.logs.join(format!("{}.{}.log", dirs::escape(&lane.check.name), lane.runs + 1)))?;
        let reports = definition.reports.as_ref().map(|path| Reports::before_run(self.lease.path().join(path)));
        let port = Port::lease()?;
        let process = self
            .jobs
            .in_run(self.lease.host(Process::shell(&definition.run, self.lease.path(), definition.timeout)), &port);
        // Python trusts bytecode whose source has the same size and second, as two candidates' files can.
        let process = process.env_default("PYTHONDONTWRITEBYTECODE", "1");
        let mut lines = <[Lines; 2]>::default();
        let show = |text: &str| self.line.tell(News::output(Some(&lane.check.name), text));
        let ended = process.run(self.cancel, |channel, bytes| {
            log.write(bytes);
            lines[channel as usize].push(bytes, show);
        });
        lines.into_iter().for_each(|lines| lines.finish(show));
        let exit = ended?.exit;
        if exit == Exit::Cancelled {
            return Err(JobError::Cancelled);
        }
        let diff = self.lease.git(&[
            "diff",
            "--name-only",
            "-z",
            "--no-renames",
            "--ignore-submodules=untracked",
            self.commit,
            "--",
        ]);
        let modified = paths(&diff.run()?);
        let evidence = reports.filter(|_| !exit.succeeded()).map(|reports| reports.after_run(self.jobs.secrets));
        lane.record(Run { exit, modified, evidence, output: log.tail(), log: log.path() });
        Ok(())
    }
}
