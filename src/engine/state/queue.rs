//! What a run knows of one repository's merge queue.

use std::collections::{BTreeMap, BTreeSet, VecDeque};

use super::Backoff;
use crate::engine::{CheckRunId, Subject, TaskCommit};
use crate::model::{CheckResult, CommitId};

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Queue {
    /// The repository's name. The plan's own has none.
    pub repo: Option<String>,
    pub base: CommitId,
    /// The full ref of the branch that the run started from here, unless that was a bare commit.
    pub base_branch: Option<String>,
    pub tip: CommitId,
    /// The tip when the final checks last began. Work that lands after that is no part of the integration.
    pub tip_at_final_checks: Option<CommitId>,
    /// The tip that each successful integration delivered.
    pub integrated_tips: Vec<CommitId>,
    /// Whether any task has work to land here.
    pub is_used: bool,
    /// Each batch is built on the one before, and the first on the tip.
    pub batches: VecDeque<Batch>,
    /// The tasks of a failed batch, one of which is the culprit.
    pub suspects: BTreeSet<usize>,
    /// How each check fares on the tip, by name.
    pub health: BTreeMap<String, Health>,
    pub backoff: Option<Backoff>,
    /// Whether the last landing had no check of the project's to pass.
    pub tip_is_unchecked: bool,
    /// Whether the tip passed in a warm worktree and failed in a clean one, so that only clean ones can be believed.
    pub needs_clean_checks: bool,
}

impl Queue {
    pub fn landing(&self) -> Option<&Batch> {
        self.batches.front().filter(|batch| matches!(batch.stage, BatchStage::Landing { .. }))
    }

    pub fn tip_is_red(&self) -> bool {
        self.health.values().any(|health| *health == Health::Red)
    }
}

#[derive(Clone, Debug, PartialEq)]
pub struct Batch {
    pub id: CheckRunId,
    pub tasks: Vec<usize>,
    pub onto: CommitId,
    /// One commit for each task, once the batch is merged.
    pub commits: Vec<TaskCommit>,
    pub stage: BatchStage,
}

impl Batch {
    pub fn head(&self) -> &CommitId {
        self.commits.last().map_or(&self.onto, |last| &last.commit)
    }
}

#[derive(Clone, Debug, PartialEq)]
pub enum BatchStage {
    Merging,
    /// A batch stays at this stage only if there is no check to run.
    Merged,
    Checking,
    Passed {
        results: Vec<CheckResult>,
    },
    Failed {
        results: Vec<CheckResult>,
    },
    Landing {
        results: Vec<CheckResult>,
    },
}

impl BatchStage {
    /// Whether the batch has nothing left to prove, so that a stop or a crash need not undo it.
    pub fn is_cleared(&self) -> bool {
        matches!(self, Self::Merged | Self::Passed { .. } | Self::Landing { .. })
    }

    pub fn has_failed(&self) -> bool {
        matches!(self, Self::Failed { .. })
    }
}

/// How one check fares on the tip.
#[derive(Clone, Debug, PartialEq)]
pub enum Health {
    Green {
        at: CommitId,
    },
    /// These tests fail, and no others.
    Known(BTreeSet<String>),
    /// The check fails in a way that would hide any new failure.
    Red,
}

/// A run of the checks that is in flight.
#[derive(Clone, Debug, PartialEq)]
pub struct CheckRun {
    pub repo: usize,
    pub subject: Subject,
    pub commit: CommitId,
}
