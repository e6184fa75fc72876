//! The records of what checks found.

use std::collections::BTreeSet;

use schemars::JsonSchema;

use super::convert::{Record, default_from_model, record};
use crate::model::plan::TaskId;
use crate::model::{self, CheckOutcome};

record! {
    #[derive(JsonSchema)]
    #[serde(rename_all = "camelCase")]
    pub struct CheckResult for model::CheckResult {
        name: String,
        outcome: CheckOutcome,
        /// The task whose own check this is.
        #[serde(default, skip_serializing_if = "Option::is_none")]
        owner: Option<TaskId>,
        /// Tests that failed: the new ones, or with a `known` outcome the tolerated ones.
        #[serde(default, skip_serializing_if = "BTreeSet::is_empty")]
        tests: BTreeSet<String>,
        /// With a `known` outcome, the other tests that failed once and passed on a rerun.
        #[serde(default, skip_serializing_if = "BTreeSet::is_empty")]
        flaky: BTreeSet<String>,
        #[serde(default, skip_serializing_if = "Option::is_none")]
        failure: Option<Failure>,
        #[serde(default, skip_serializing_if = "Vec::is_empty")]
        changed_tests: Vec<ChangedTests>,
    }

    /// Changes to the tests without which a check fails or that leave fewer tests, and any reason given for them.
    #[derive(JsonSchema)]
    pub struct ChangedTests for model::ChangedTests {
        task: TaskId,
        #[serde(default, skip_serializing_if = "Option::is_none")]
        reason: Option<String>,
        files: Vec<String>,
        /// The old tests that fail, where the runner names them.
        tests: BTreeSet<String>,
        /// The old tests that no longer run.
        #[serde(default, skip_serializing_if = "BTreeSet::is_empty")]
        removed: BTreeSet<String>,
    }

    #[derive(JsonSchema)]
    pub struct Failure for model::Failure {
        command: String,
        /// Completes "check `x` …".
        cause: String,
        excerpt: String,
        log: String,
        blame: Blame,
        #[serde(default)]
        kind: FailureKind,
    }

    #[derive(JsonSchema)]
    #[serde(rename_all = "camelCase")]
    pub enum FailureKind for model::FailureKind {
        /// The check itself fails.
        Check,
        /// The check passes only with changes to the tests, for which no reason was given.
        ChangedTests,
        /// A repair removed or skipped the test that had failed, or altered how the check runs.
        Evasion,
    }

    #[derive(JsonSchema)]
    #[serde(rename_all = "camelCase")]
    pub enum Blame for model::Blame {
        Undecided,
        Change,
        /// The check fails without the change too.
        Tip,
        /// The command cannot start.
        Settings,
    }
}

default_from_model!(FailureKind);
