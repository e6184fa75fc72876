//! A model of everything outside the engine: git, agents, checks and their ways of going wrong.

use std::collections::{BTreeMap, BTreeSet};

use fastrand::Rng;

use crate::engine::{Effect, Input};
use crate::job::work_ref;
use crate::model::*;

/// How a task behaves, whatever the engine does.
#[derive(Clone, Debug, Default)]
pub struct Nature {
    /// This many of its agent's runs leave a bug.
    pub bugs: u32,
    /// Tasks that edit the same file conflict unless one was built on the other.
    pub file: Option<u8>,
    /// It fails the checks together with this task, unless one was built on the other.
    pub rival: Option<String>,
    pub mends_base: bool,
    /// Its agent may fail, or be turned down by its reviewer.
    pub erratic: bool,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Base {
    Green,
    RedWithReports,
    Red,
}

/// One task's change.
#[derive(Clone, Debug)]
pub struct Piece {
    pub task: String,
    /// Tells it from other versions of the same change.
    pub serial: usize,
    pub buggy: bool,
    pub built_on: BTreeMap<String, usize>,
}

pub struct World {
    pub random: Rng,
    pub natures: BTreeMap<String, Nature>,
    pub base: Base,
    /// The chance in 100 of each outage, flake and fault.
    pub trouble: u8,
    pub commits: BTreeMap<CommitId, Vec<Piece>>,
    pub branch: CommitId,
    pub passed: BTreeSet<CommitId>,
    pub saved: BTreeMap<String, Work>,
    /// Agent runs that came to a verdict, and so may cost an attempt.
    pub judged: BTreeMap<String, u32>,
    /// Tasks whose agent was recalled while at work.
    pub void: BTreeSet<String>,
}

impl World {
    pub fn tasks_in(&self, commit: &str) -> BTreeSet<String> {
        self.commits[commit].iter().map(|piece| piece.task.clone()).collect()
    }

    pub fn carry_out(&mut self, effect: Effect, cancelled: bool) -> Input {
        match effect {
            Effect::Attempt(request) | Effect::Recover(request) => {
                Input::Attempted(request.task.id.clone(), Box::new(self.attempt(&request, cancelled)))
            }
            Effect::Merge(id, request) => {
                Input::Merged(id, self.unless_halted(cancelled).map(|()| self.merge(&request)))
            }
            Effect::Check(id, request) => {
                Input::Checked(id, self.unless_halted(cancelled).map(|()| self.check(&request)))
            }
            Effect::Land(id, request) => Input::Landed(id, self.land(&request)),
            Effect::Integrate(request) => Input::Integrated(Ok(Integrated {
                into: "main".into(),
                commit: self.branch.clone(),
                others: Vec::new(),
                tasks: request.tasks.len(),
                notes: Vec::new(),
            })),
            Effect::Cancel(_) | Effect::Steer(..) => unreachable!("these are no jobs"),
        }
    }

    fn unlucky(&mut self) -> bool {
        self.random.u8(..100) < self.trouble
    }

    fn unless_halted(&mut self, cancelled: bool) -> Result<(), JobAbort> {
        if cancelled && self.random.bool() {
            Err(JobAbort::Cancelled)
        } else if self.unlucky() && self.unlucky() {
            Err(JobAbort::Fault("the disk is full".into()))
        } else {
            Ok(())
        }
    }

    fn commit(&mut self, pieces: Vec<Piece>) -> CommitId {
        let id = format!("c{}", self.commits.len());
        self.commits.insert(id.clone(), pieces);
        id
    }

    fn attempt(&mut self, request: &AttemptRequest, cancelled: bool) -> AttemptResult {
        let (id, assignment) = (&request.task.id, &request.assignment);
        assert_eq!(request.work.as_ref(), self.saved.get(id), "an attempt must be given the latest saved work");
        let nature = self.natures[id].clone();
        let is_void = self.void.remove(id);
        let Some(base) = self.base_of(request) else {
            return AttemptResult { outcome: Outcome::Premature, ..AttemptResult::default() };
        };
        let stumbles = nature.erratic && self.random.bool();
        let cause = self.random.choice([OutageCause::Login, OutageCause::Quota, OutageCause::Network]).unwrap();
        let reach = self.random.choice([Reach::Model, Reach::Program]).unwrap();
        let outcome = match self.unless_halted(cancelled) {
            Err(JobAbort::Cancelled) => Outcome::Interrupted,
            Err(JobAbort::Fault(cause)) => Outcome::Fault { cause },
            Ok(()) if self.unlucky() => {
                Outcome::Outage(Outage { cause, reach, message: "down".into(), resets_at: None })
            }
            Ok(()) if assignment.role == Role::Review => {
                let severity = if stumbles { Priority::P1 } else { Priority::P3 };
                Outcome::Reviewed { findings: vec![Finding { severity, message: "x".into(), path: None, line: None }] }
            }
            Ok(()) if self.unlucky() && self.random.bool() => Outcome::Asked { question: "Which?".into() },
            Ok(()) if stumbles => {
                let setbacks =
                    [Rejection::Agent { cause: "crashed".into() }, Rejection::Scope { paths: vec!["x".into()] }];
                Outcome::Rejected { setback: self.random.choice(setbacks).unwrap() }
            }
            Ok(()) => Outcome::Completed,
        };
        if assignment.role == Role::Review {
            return AttemptResult { outcome, ..AttemptResult::default() };
        }
        let judged = self.judged.entry(id.clone()).or_default();
        *judged += u32::from(assignment.role != Role::Resolve && !is_void && outcome.is_judged());
        let (buggy, serial) = (*judged <= nature.bugs, self.commits.len());
        let built_on = self.commits[&base].iter().map(|piece| (piece.task.clone(), piece.serial)).collect();
        let piece = Piece { task: id.clone(), serial, buggy, built_on };
        let commit = self.commit([self.commits[&base].clone(), vec![piece]].concat());
        let reference = work_ref("run", id, assignment.number);
        let work = Work::new(reference, commit, base);
        self.saved.insert(id.clone(), work.clone());
        AttemptResult { outcome, work: Some(work), ..AttemptResult::default() }
    }

    fn base_of(&mut self, request: &AttemptRequest) -> Option<CommitId> {
        let change = |work: &Work| Change { task: request.task.clone(), work: Some(work.clone()) };
        let onto = request.assignment.base.clone();
        let merged = self.merge(&MergeRequest {
            repo: None,
            onto: onto.clone(),
            changes: request.ahead.iter().map(change).collect(),
        });
        merged
            .into_iter()
            .try_fold(onto, |_, merged| if let Merged::Commit(commit) = merged { Some(commit) } else { None })
    }

    fn merge(&mut self, request: &MergeRequest) -> Vec<Merged> {
        let mut pieces = self.commits[&request.onto].clone();
        let mut merge = |change: &Change| {
            let piece = self.commits[&change.work.as_ref().unwrap().commit].last().unwrap().clone();
            let file = self.natures[&piece.task].file;
            let clashes =
                |other: &Piece| self.natures[&other.task].file == file && !piece.built_on.contains_key(&other.task);
            if let Some(file) = file.filter(|_| pieces.iter().any(clashes)) {
                return Merged::Conflict(vec![file.to_string()]);
            }
            pieces.push(piece);
            Merged::Commit(self.commit(pieces.clone()))
        };
        request.changes.iter().map(&mut merge).collect()
    }

    pub fn has_bug(&self, commit: &str) -> bool {
        let pieces = &self.commits[commit];
        let ignores = |one: &Piece, other: &Piece| !one.built_on.contains_key(&other.task);
        let clash = |one: &Piece, other: &Piece| {
            self.natures[&one.task].rival.as_ref() == Some(&other.task) && ignores(one, other) && ignores(other, one)
        };
        pieces.iter().any(|one| one.buggy || pieces.iter().any(|other| clash(one, other)))
    }

    fn outcome(&self, commit: &str, tolerant: bool) -> CheckOutcome {
        let mended = self.commits[commit].iter().any(|piece| self.natures[&piece.task].mends_base);
        match self.base {
            _ if self.has_bug(commit) => CheckOutcome::Failed,
            _ if mended => CheckOutcome::Passed,
            Base::Green => CheckOutcome::Passed,
            Base::RedWithReports if tolerant => CheckOutcome::Known,
            Base::RedWithReports | Base::Red => CheckOutcome::Failed,
        }
    }

    fn check(&mut self, request: &CheckRequest) -> Vec<CheckResult> {
        let (Revision::Commit(commit) | Revision::Work(Work { commit, .. })) = &request.revision;
        let (outage, flake) = (self.unlucky(), self.unlucky());
        let run = |check: &PlannedCheck| {
            let tolerant = request.purpose == Purpose::Base || !check.known.is_empty();
            let outcome = match self.outcome(commit, tolerant) {
                _ if outage || (flake && request.candidates.len() > 1) => CheckOutcome::Failed,
                CheckOutcome::Passed if flake => CheckOutcome::Flaky,
                outcome => outcome,
            };
            let blame = match &request.purpose {
                _ if request.candidates.len() > 1 => Blame::Undecided,
                Purpose::Work { parent } if outage || self.outcome(parent, tolerant) == CheckOutcome::Failed => {
                    Blame::Tip
                }
                Purpose::Work { .. } => Blame::Change,
                _ => Blame::Undecided,
            };
            let failure = Failure {
                command: "test".into(),
                cause: "failed".into(),
                excerpt: String::new(),
                log: String::new(),
                blame,
                kind: FailureKind::Check,
            };
            let tests = (outcome == CheckOutcome::Known).then(|| "old".to_owned()).into_iter().collect();
            CheckResult {
                tests,
                failure: (outcome == CheckOutcome::Failed).then_some(failure),
                ..CheckResult::new(&check.name, outcome)
            }
        };
        let results: Vec<CheckResult> = request.checks.iter().map(run).collect();
        if !results.iter().any(CheckResult::failed) {
            self.passed.insert(commit.clone());
        }
        results
    }

    pub fn land(&mut self, request: &LandRequest) -> Result<(), JobAbort> {
        if self.branch != request.to {
            assert_eq!(self.branch, request.from, "a result for another tip was used");
            self.unless_halted(false)?;
            assert!(self.passed.contains(&request.to), "the branch moved to a commit that did not pass");
            self.branch = request.to.clone();
        }
        Ok(())
    }
}
