//! What a job tells the engine.

use std::collections::BTreeSet;

use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use super::{Session, Work};
use crate::model::plan::{Draft, TaskId};
use crate::model::{CheckOutcome, CommitId, Finding, Usage};

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct AttemptResult {
    pub outcome: Outcome,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub work: Option<Work>,
    #[serde(skip_serializing_if = "String::is_empty")]
    pub message: String,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub session: Option<Session>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub usage: Option<Usage>,
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub used_tools: bool,
    /// Paths outside the scope that were let through as part of the job.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub amended: Vec<String>,
    /// What a reviewer should look at, such as tests that were removed.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub concerns: Vec<String>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub warnings: Vec<String>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub learnings: Vec<String>,
    /// Work that the agent saw a need for, and left.
    #[serde(skip_serializing_if = "Vec::is_empty", rename = "followUps")]
    pub follow_ups: Vec<String>,
    /// The agent's reason for changing existing tests.
    #[serde(skip_serializing_if = "Option::is_none", rename = "testsChanged")]
    pub tests_changed: Option<String>,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(tag = "kind", rename_all = "camelCase")]
pub enum Outcome {
    /// The work passed the gates that need no check.
    #[serde(rename = "delivered")]
    Completed,
    Rejected {
        #[serde(rename = "setback")]
        rejection: Rejection,
    },
    /// A repair left rejected work as it was.
    Unchanged,
    Reviewed {
        findings: Vec<Finding>,
    },
    Drafted {
        draft: Draft,
    },
    Asked {
        question: String,
    },
    Outage(Outage),
    /// The agent stopped itself when it had spent what was left of the budget.
    OverBudget,
    /// The attempt's worker is gone. The work, if there is any, is the last checkpoint.
    Lost {
        cause: String,
    },
    /// The prerequisites that the attempt was to get a head start on conflict with the tip, or with each other.
    Premature,
    #[default]
    Interrupted,
    /// The task cannot go on, and no agent could mend that: its set-up failed, say.
    Unworkable {
        cause: String,
    },
    /// Nothing can go on: the disk is full, say.
    Fault {
        cause: String,
    },
}

impl Outcome {
    /// Whether the gates judged the work.
    pub fn is_judged(&self) -> bool {
        matches!(self, Self::Completed | Self::Rejected { .. } | Self::Unchanged)
    }

    /// Whether the agent finished its turn, rather than being cut short.
    pub fn is_answer(&self) -> bool {
        self.is_judged() || matches!(self, Self::Reviewed { .. } | Self::Drafted { .. } | Self::Asked { .. })
    }
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Outage {
    pub cause: OutageCause,
    pub reach: Reach,
    pub message: String,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub resets_at: Option<Timestamp>,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub enum OutageCause {
    Login,
    Quota,
    RateLimit,
    Overload,
    Network,
}

/// What is out of service.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub enum Reach {
    Model,
    Program,
}

/// Why work goes back to its agent.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(tag = "gate", rename_all = "camelCase")]
pub enum Rejection {
    Agent {
        cause: String,
    },
    NoChange,
    Scope {
        paths: Vec<String>,
    },
    Markers {
        paths: Vec<String>,
    },
    /// The work holds secrets. Each place is written as `PATH (VARIABLE)`.
    Secrets {
        places: Vec<String>,
    },
    /// The work adds what does not belong in a repository.
    Additions {
        /// These links lead out of the repository.
        links: Vec<String>,
        /// These files are too large for a forge.
        oversized: Vec<String>,
        /// These folders hold dependencies or build output. Each ends in a slash.
        folders: Vec<String>,
        /// The work also changed these paths outside its scope.
        paths: Vec<String>,
    },
    Checks {
        failures: Vec<CheckResult>,
    },
    Review {
        findings: Vec<Finding>,
    },
    Draft {
        problems: Vec<String>,
    },
    /// The reviewer gave no verdict.
    Unreviewed {
        cause: String,
    },
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub enum Merged {
    Commit(CommitId),
    Conflict(Vec<String>),
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct CheckResult {
    pub name: String,
    pub outcome: CheckOutcome,
    /// The task whose own check this is.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub owner: Option<TaskId>,
    /// Tests that failed: the new ones, or with a `known` outcome the tolerated ones.
    #[serde(default, skip_serializing_if = "BTreeSet::is_empty")]
    pub tests: BTreeSet<String>,
    /// With a `known` outcome, the other tests that failed once and passed on a rerun.
    #[serde(default, skip_serializing_if = "BTreeSet::is_empty")]
    pub flaky: BTreeSet<String>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub failure: Option<Failure>,
    #[serde(default, skip_serializing_if = "Vec::is_empty", rename = "changedTests")]
    pub changed_tests: Vec<ChangedTests>,
}

/// Changes to the tests without which a check fails or that leave fewer tests, and any reason given for them.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct ChangedTests {
    pub task: TaskId,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub reason: Option<String>,
    pub files: Vec<String>,
    /// The old tests that fail, where the runner names them.
    pub tests: BTreeSet<String>,
    /// The old tests that no longer run.
    #[serde(default, skip_serializing_if = "BTreeSet::is_empty")]
    pub removed: BTreeSet<String>,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub enum FailureKind {
    /// The check itself fails.
    #[default]
    Check,
    /// The check passes only with changes to the tests, for which no reason was given.
    ChangedTests,
    /// A repair removed or skipped the test that had failed, or altered how the check runs.
    Evasion,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Failure {
    pub command: String,
    /// These words complete the sentence "check `x` …".
    pub cause: String,
    pub excerpt: String,
    pub log: String,
    pub blame: Blame,
    #[serde(default)]
    pub kind: FailureKind,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub enum Blame {
    Undecided,
    Change,
    /// The check fails without the change too.
    Tip,
    /// The command cannot start.
    Settings,
}

impl CheckResult {
    pub fn new(name: &str, outcome: CheckOutcome) -> Self {
        Self {
            name: name.into(),
            outcome,
            owner: None,
            tests: BTreeSet::new(),
            flaky: BTreeSet::new(),
            failure: None,
            changed_tests: Vec::new(),
        }
    }

    pub fn is_flaky(&self) -> bool {
        self.outcome == CheckOutcome::Flaky || !self.flaky.is_empty()
    }

    pub fn failed(&self) -> bool {
        self.outcome == CheckOutcome::Failed
    }

    pub fn is(&self, kind: FailureKind) -> bool {
        self.failure.as_ref().is_some_and(|failure| failure.kind == kind)
    }

    pub fn blaming(mut self, blame: Blame) -> Self {
        if let Some(failure) = &mut self.failure {
            failure.blame = blame;
        }
        self
    }

    pub fn blames(&self, blame: Blame) -> bool {
        self.failure.as_ref().is_some_and(|failure| failure.blame == blame)
    }
}

/// Why a job has no result.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub enum JobAbort {
    Cancelled,
    Fault(String),
}

/// Whether a cluster's worker has taken a job yet.
#[derive(Clone, Debug, PartialEq)]
pub enum Placement {
    Waiting { reason: String },
    Taken { worker: String },
}
