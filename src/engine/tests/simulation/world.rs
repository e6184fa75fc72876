//! A model of git and of the checks, with their ways of going wrong. `agents` adds the agents.

use std::collections::{BTreeMap, BTreeSet};
use std::rc::Rc;
use std::sync::Arc;

use fastrand::Rng;

use crate::engine::tests::harness::failed_check;
use crate::engine::{Effect, Input};
use crate::model::plan::{self, Changes, Task, TaskId, TaskKind};
use crate::model::*;

/// How a task behaves, whatever the engine does.
#[derive(Clone, Debug, Default)]
pub struct Nature {
    /// This many of its agent's runs leave a bug.
    pub bugs: u32,
    /// The run after those leaves a bug that shows only in a clean worktree.
    pub hides_a_bug: bool,
    /// Tasks that edit the same file conflict, unless one was built on the other.
    pub file: Option<u8>,
    /// The task fails the checks together with this one, unless one was built on the other.
    pub rival: Option<TaskId>,
    pub mends_base: bool,
    /// The task's agent may fail, or be turned down by its reviewer.
    pub is_erratic: bool,
}

/// How the checks fare before any task has landed.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Base {
    Green,
    /// The check names the tests that fail, so those can be tolerated.
    RedWithReports,
    Red,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Bug {
    Plain,
    /// Only a clean worktree shows it.
    Hidden,
}

/// One version of a task's change. A commit is the list of the patches in its history.
#[derive(Clone, Debug, Default)]
pub struct Patch {
    pub task: TaskId,
    /// The serial stays the same when the patch is merged onto another commit.
    pub serial: usize,
    /// The serials of the patches that were in the worktree when this one was written.
    pub built_on: BTreeSet<usize>,
    pub nature: Nature,
    pub bug: Option<Bug>,
    is_done_mark: bool,
    /// The commit that added the patch to this history.
    commit: CommitId,
    /// The user's commit that the patch merges.
    merges: Option<CommitId>,
}

/// A commit that the user has made on their own branch since the run began.
#[derive(Clone, Debug)]
struct UserCommit {
    id: CommitId,
    fit: Fit,
}

/// How the user's commit goes with the run's work.
#[derive(Clone, Copy, Debug, PartialEq)]
enum Fit {
    Clean,
    Conflicts,
    FailsChecks,
}

pub struct World {
    pub random: Rng,
    pub base: Base,
    /// The chance in 100 of each outage, flake and fault.
    pub trouble: u8,
    /// The run's branch in each repository.
    pub branches: BTreeMap<Option<String>, CommitId>,
    /// How often each task's agent has come to a verdict.
    pub verdicts: BTreeMap<TaskId, u32>,
    natures: BTreeMap<TaskId, Nature>,
    commits: BTreeMap<CommitId, Vec<Rc<Patch>>>,
    /// The commits that have passed the queue's checks.
    passed: BTreeSet<CommitId>,
    /// The moves of the user's branches that have last passed the final checks.
    verified_moves: Vec<BranchMove>,
    user_commit: Option<UserCommit>,
    finds_hidden_bugs: bool,
}

impl World {
    pub fn new(seed: u64) -> Self {
        Self {
            random: Rng::with_seed(seed),
            base: Base::Green,
            trouble: 0,
            branches: BTreeMap::new(),
            verdicts: BTreeMap::new(),
            natures: BTreeMap::new(),
            commits: BTreeMap::from([("base".to_owned(), Vec::new())]),
            passed: BTreeSet::new(),
            verified_moves: Vec::new(),
            user_commit: None,
            finds_hidden_bugs: true,
        }
    }

    pub fn chance(&mut self, in_100: u8) -> bool {
        self.random.u8(..100) < in_100
    }

    pub fn pick<T, const N: usize>(&mut self, choices: [T; N]) -> T {
        self.random.choice(choices).unwrap()
    }

    pub fn is_unlucky(&mut self) -> bool {
        self.chance(self.trouble)
    }

    /// Returns the id for a new task of this nature.
    pub fn register(&mut self, nature: Nature) -> TaskId {
        let id = format!("t{}", self.natures.len());
        self.natures.insert(id.clone(), nature);
        id
    }

    /// The tasks that a run gives itself have no faults.
    pub fn nature(&self, task: &str) -> Nature {
        self.natures.get(task).cloned().unwrap_or_default()
    }

    pub fn may_deserve_blame(&self, task: &str) -> bool {
        let nature = self.nature(task);
        let is_a_rival = self.natures.values().any(|other| other.rival.as_deref() == Some(task));
        nature.bugs > 0 || nature.hides_a_bug || nature.is_erratic || nature.rival.is_some() || is_a_rival
    }

    /// The user has corrected the checks, so that no branch is red any more.
    pub fn mend_checks(&mut self) {
        self.base = Base::Green;
        self.finds_hidden_bugs = false;
    }

    pub fn carry_out(&mut self, effect: Effect, is_cancelled: bool) -> Input {
        match effect {
            Effect::Attempt(request) | Effect::Recover(request) => {
                Input::Attempted(request.task.id.clone(), Box::new(self.attempt(&request, is_cancelled)))
            }
            Effect::Merge(id, request) => {
                Input::Merged(id, self.may_abort(is_cancelled).map(|()| self.merge(&request)))
            }
            Effect::Check(id, request) => {
                Input::Checked(id, self.may_abort(is_cancelled).map(|()| self.check(&request)))
            }
            Effect::Land(id, request) => Input::Landed(id, self.land(&request)),
            Effect::FinalChecks(request) => {
                Input::FinallyChecked(self.may_have_a_problem(is_cancelled).map(|()| self.final_checks(&request)))
            }
            Effect::Integrate(request, moves) => {
                Input::Integrated(self.may_have_a_problem(false).map(|()| self.integrate(&request, &moves)))
            }
            Effect::Cancel(_) | Effect::Steer(..) => unreachable!("these effects start no job"),
        }
    }

    /// A job that is cancelled may have finished already.
    pub fn may_abort(&mut self, is_cancelled: bool) -> Result<(), JobAbort> {
        if is_cancelled && self.chance(50) {
            Err(JobAbort::Cancelled)
        } else if self.is_unlucky() && self.is_unlucky() {
            Err(JobAbort::Fault("the disk is full".into()))
        } else {
            Ok(())
        }
    }

    fn may_have_a_problem(&mut self, is_cancelled: bool) -> Result<(), Problem> {
        self.may_abort(is_cancelled).map_err(|abort| Problem::new(ProblemKind::System, format!("{abort:?}")))
    }

    fn home_tip(&self) -> &CommitId {
        &self.branches[&None::<String>]
    }

    pub fn history(&self, commit: &str) -> &[Rc<Patch>] {
        &self.commits[commit]
    }

    /// Returns a harmless patch that was written on top of `parent`. It must be committed before the next is made.
    pub fn new_patch(&self, task: &str, parent: &str) -> Patch {
        let built_on = self.history(parent).iter().map(|patch| patch.serial).collect();
        Patch { task: task.into(), serial: self.commits.len(), built_on, ..Patch::default() }
    }

    fn commit(&mut self, parent: &str, patch: Patch) -> CommitId {
        let id = format!("c{}", self.commits.len());
        let mut history = self.history(parent).to_vec();
        history.push(Rc::new(Patch { commit: id.clone(), ..patch }));
        self.commits.insert(id.clone(), history);
        id
    }

    pub fn save(&mut self, parent: &str, patch: Patch) -> Work {
        let commit = self.commit(parent, patch);
        Work::new(format!("refs/work/{commit}"), commit, parent.into())
    }

    /// Returns the commit that has the work on top of `onto`, or the files in which the two conflict.
    pub fn apply(&mut self, onto: &str, work: &Work, kind: &TaskKind) -> Merged {
        let mut patch = Patch::clone(self.history(&work.commit).last().unwrap());
        if let Some(file) = patch.nature.file {
            let mut unseen = self.history(onto).iter().filter(|other| !patch.built_on.contains(&other.serial));
            if unseen.any(|other| other.nature.file == Some(file)) {
                return Merged::Conflict(vec![file.to_string()]);
            }
        }
        if let TaskKind::Merge(commit) = kind {
            patch.merges = Some(commit.clone());
        }
        Merged::Commit(self.commit(onto, patch))
    }

    fn merge(&mut self, request: &MergeRequest) -> Vec<Merged> {
        let mut head = request.onto.clone();
        let mut merges = Vec::new();
        for change in &request.changes {
            let merged = match &change.work {
                Some(work) => self.apply(&head, work, &change.task.kind),
                None => {
                    let mark = Patch { is_done_mark: true, ..self.new_patch(&change.task.id, &head) };
                    Merged::Commit(self.commit(&head, mark))
                }
            };
            if let Merged::Commit(commit) = &merged {
                head = commit.clone();
            }
            merges.push(merged);
        }
        merges
    }

    pub fn has_bug(&self, commit: &str) -> bool {
        let history = self.history(commit);
        let are_at_odds = |one: &Patch, other: &Patch| {
            one.nature.rival.as_ref() == Some(&other.task)
                && !other.is_done_mark
                && !one.built_on.contains(&other.serial)
                && !other.built_on.contains(&one.serial)
        };
        history.iter().any(|one| one.bug == Some(Bug::Plain) || history.iter().any(|other| are_at_odds(one, other)))
    }

    /// Returns the first commit with a hidden bug that no later patch of the same task has replaced.
    fn first_hidden_bug(&self, commit: &str) -> Option<CommitId> {
        if !self.finds_hidden_bugs {
            return None;
        }
        let history = self.history(commit);
        for (index, patch) in history.iter().enumerate() {
            if patch.bug == Some(Bug::Hidden) && history[index + 1..].iter().all(|later| later.task != patch.task) {
                return Some(patch.commit.clone());
            }
        }
        None
    }

    /// Returns how the check fares in a warm worktree, when nothing but the code has a say.
    fn warm_outcome(&self, commit: &str, tolerates_known_failures: bool) -> CheckOutcome {
        if self.has_bug(commit) {
            CheckOutcome::Failed
        } else if self.base == Base::Green || self.history(commit).iter().any(|patch| patch.nature.mends_base) {
            CheckOutcome::Passed
        } else if self.base == Base::RedWithReports && tolerates_known_failures {
            CheckOutcome::Known
        } else {
            CheckOutcome::Failed
        }
    }

    fn outcome(&self, commit: &str, request: &CheckRequest) -> CheckOutcome {
        if request.clean && self.first_hidden_bug(commit).is_some() {
            return CheckOutcome::Failed;
        }
        self.warm_outcome(commit, request.purpose == Purpose::Base || !request.checks[0].known.is_empty())
    }

    /// Each repository has one check, named `test`.
    fn check(&mut self, request: &CheckRequest) -> Vec<CheckResult> {
        let (Revision::Commit(commit) | Revision::Work(Work { commit, .. })) = &request.revision;
        let is_outage = self.is_unlucky();
        let is_flaky = self.is_unlucky();
        // Only a single candidate's failure is run again, so a flake fails a larger batch.
        if is_outage || (is_flaky && request.candidates.len() > 1) {
            return vec![failed_check(if request.candidates.len() == 1 { Blame::Tip } else { Blame::Undecided })];
        }
        let result = match self.outcome(commit, request) {
            CheckOutcome::Failed => return vec![failed_check(self.blame(commit, request))],
            CheckOutcome::Known => {
                CheckResult { tests: ["old".to_owned()].into(), ..CheckResult::new("test", CheckOutcome::Known) }
            }
            _ if is_flaky => CheckResult::new("test", CheckOutcome::Flaky),
            outcome => CheckResult::new("test", outcome),
        };
        self.passed.insert(commit.clone());
        vec![result]
    }

    fn blame(&self, commit: &str, request: &CheckRequest) -> Blame {
        let Purpose::Work { parent } = &request.purpose else { return Blame::Undecided };
        let [candidate] = request.candidates.as_slice() else { return Blame::Undecided };
        let is_a_repair = candidate.broke_the_tip && !self.history(commit).last().unwrap().is_done_mark;
        if self.outcome(parent, request) == CheckOutcome::Failed && !is_a_repair { Blame::Tip } else { Blame::Change }
    }

    pub fn land(&mut self, request: &LandRequest) -> Result<(), JobAbort> {
        if self.branches[&request.repo] != request.to {
            assert_eq!(self.branches[&request.repo], request.from, "a result for another tip was used");
            assert!(self.passed.contains(&request.to), "the branch moves to a commit that did not pass");
            self.may_abort(false)?;
            self.branches.insert(request.repo.clone(), request.to.clone());
        }
        Ok(())
    }

    pub fn commit_on_users_branch(&mut self) {
        let fit = self.pick([Fit::Clean, Fit::Conflicts, Fit::FailsChecks]);
        self.user_commit = Some(UserCommit { id: format!("user-{}", self.random.u32(..)), fit });
    }

    fn unmerged_user_commit(&self) -> Option<UserCommit> {
        let commit = self.user_commit.clone()?;
        let tip = self.home_tip();
        let is_merged = self.history(tip).iter().any(|patch| patch.merges.as_ref() == Some(&commit.id));
        if is_merged { None } else { Some(commit) }
    }

    /// Returns the task that brings the user's commit into the run, if the run lacks one.
    pub fn sync_change(&mut self, id: &str, base: &str) -> Option<ImportedChange> {
        let commit = self.unmerged_user_commit()?;
        let mut patch = self.new_patch(id, base);
        match commit.fit {
            Fit::Clean => {}
            Fit::Conflicts => patch.nature.file = Some(0),
            Fit::FailsChecks => patch.bug = Some(Bug::Plain),
        }
        let task = Task { kind: TaskKind::Merge(commit.id), changes: Changes::Allowed, ..plan::task(id, &[]) };
        Some(ImportedChange { task: Arc::new(task), work: self.save(base, patch), paths: Vec::new() })
    }

    fn final_checks(&mut self, request: &IntegrateRequest) -> FinalChecks {
        let mut moves = Vec::new();
        for branch in &request.branches {
            assert_eq!(branch.tip, self.branches[&branch.repo], "the final checks are not of the run's branch");
            if let Some(failure) = self.final_failure(branch) {
                return failure;
            }
            moves.push(BranchMove {
                repo: branch.repo.clone(),
                branch: "refs/heads/main".into(),
                from: branch.base.clone(),
                to: branch.tip.clone(),
                results: vec![CheckResult::new("test", CheckOutcome::Passed)],
            });
        }
        self.verified_moves = moves.clone();
        FinalChecks::Passed(moves)
    }

    fn final_failure(&mut self, branch: &RepoBranch) -> Option<FinalChecks> {
        let culprit = if branch.tip == branch.base {
            return None;
        } else if self.warm_outcome(&branch.tip, true) == CheckOutcome::Failed {
            Culprit::Branch { is_merged: false }
        } else if let Some(commit) = self.first_hidden_bug(&branch.tip) {
            Culprit::Commit(commit)
        } else if branch.repo.is_some() {
            return None;
        } else {
            match self.unmerged_user_commit()?.fit {
                Fit::Clean => return None,
                Fit::Conflicts => {
                    return Some(FinalChecks::Conflict { repo: None, branch: "main".into(), paths: vec!["0".into()] });
                }
                Fit::FailsChecks => Culprit::Merge(self.sync_change(&branch.sync_id, &branch.base)?),
            }
        };
        Some(FinalChecks::Failed { repo: branch.repo.clone(), failures: vec![failed_check(Blame::Undecided)], culprit })
    }

    fn integrate(&mut self, request: &IntegrateRequest, moves: &[BranchMove]) -> Integrated {
        assert_eq!(moves, self.verified_moves.as_slice(), "the user's branch moves without the final checks");
        for branch_move in moves {
            assert_eq!(branch_move.to, self.branches[&branch_move.repo], "work has landed since the final checks");
        }
        self.user_commit = None;
        Integrated {
            into: "main".into(),
            commit: self.home_tip().clone(),
            others: Vec::new(),
            tasks: request.tasks.len(),
            notes: Vec::new(),
        }
    }
}
