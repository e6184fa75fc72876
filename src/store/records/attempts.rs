//! The records of what an agent was given to do, and of what came of it.

use std::path::PathBuf;

use jiff::Timestamp;
use schemars::JsonSchema;

use super::checks::CheckResult;
use super::convert::{Record, default_from_model, record};
use super::plan::Draft;
use crate::model::plan::TaskId;
use crate::model::{self, CommitId, Finding, Usage};

record! {
    /// One run of an agent, or of a task's command.
    #[derive(JsonSchema)]
    pub struct Assignment for model::Assignment {
        /// Counts every assignment of the task, and names its ref and its log.
        number: u32,
        /// Counts only the assignments that use up an attempt.
        attempt: u32,
        role: Role,
        #[serde(default, skip_serializing_if = "Option::is_none")]
        agent: Option<String>,
        /// The effort to use in place of the agent's own.
        #[serde(default, skip_serializing_if = "Option::is_none")]
        effort: Option<String>,
        /// Whether this is the first assignment to try an agent after an outage.
        #[serde(default, skip_serializing_if = "std::ops::Not::not")]
        probe: bool,
        base: CommitId,
        /// With a head start, the queued tasks whose work the agent finds on top of `base`.
        #[serde(default, skip_serializing_if = "Vec::is_empty")]
        ahead: Vec<TaskId>,
    }

    #[derive(JsonSchema)]
    #[serde(rename_all = "lowercase")]
    pub enum Role for model::Role {
        Implement,
        Repair,
        Resolve,
        Review,
        Plan,
        Judge,
    }

    #[derive(JsonSchema)]
    #[serde(default)]
    pub struct AttemptResult for model::AttemptResult {
        outcome: Outcome,
        #[serde(skip_serializing_if = "Option::is_none")]
        work: Option<Work>,
        #[serde(skip_serializing_if = "String::is_empty")]
        message: String,
        #[serde(skip_serializing_if = "Option::is_none")]
        session: Option<Session>,
        #[serde(skip_serializing_if = "Option::is_none")]
        usage: Option<Usage>,
        #[serde(skip_serializing_if = "std::ops::Not::not")]
        used_tools: bool,
        /// Paths outside the scope that were let through as part of the job.
        #[serde(skip_serializing_if = "Vec::is_empty")]
        amended: Vec<String>,
        /// What a reviewer should look at, such as tests that were removed.
        #[serde(skip_serializing_if = "Vec::is_empty")]
        concerns: Vec<String>,
        #[serde(skip_serializing_if = "Vec::is_empty")]
        warnings: Vec<String>,
        #[serde(skip_serializing_if = "Vec::is_empty")]
        learnings: Vec<String>,
        /// Work that the agent saw a need for, and left.
        #[serde(rename = "followUps", skip_serializing_if = "Vec::is_empty")]
        follow_ups: Vec<String>,
        /// The agent's reason for changing existing tests.
        #[serde(rename = "testsChanged", skip_serializing_if = "Option::is_none")]
        tests_changed: Option<String>,
    }

    /// What an attempt left in its worktree. The task's change is `commit` minus `base`, less `omitted`.
    #[derive(JsonSchema)]
    pub struct Work for model::Work {
        #[serde(rename = "ref")]
        reference: String,
        commit: CommitId,
        base: CommitId,
        #[serde(default, skip_serializing_if = "Author::is_agent")]
        author: Author,
        /// Paths that are saved but never land.
        #[serde(default, skip_serializing_if = "Vec::is_empty")]
        omitted: Vec<String>,
        /// Paths that may still hold conflict markers.
        #[serde(default, skip_serializing_if = "Vec::is_empty")]
        unresolved: Vec<String>,
        /// Commands that have yet to write anew the files whose conflicts were set aside.
        #[serde(default, skip_serializing_if = "Vec::is_empty")]
        regenerate: Vec<String>,
    }

    #[derive(JsonSchema)]
    #[serde(rename_all = "camelCase")]
    pub enum Author for model::Author {
        /// An agent, a task's command, or Laneway itself. This is the default.
        Agent,
        /// The user, in the worktree that `checkout` gave them.
        User,
    }

    /// An agent's conversation. It remembers absolute paths, so it goes on only in the same worktree.
    #[derive(JsonSchema)]
    pub struct Session for model::Session {
        agent: String,
        id: String,
        worktree: PathBuf,
        #[serde(default, skip_serializing_if = "Option::is_none")]
        usage: Option<Usage>,
    }

    #[derive(JsonSchema)]
    #[serde(tag = "kind", rename_all = "camelCase")]
    pub enum Outcome for model::Outcome {
        /// The work passed the gates that need no check.
        #[serde(rename = "delivered")]
        Completed,
        Rejected {
            #[serde(rename = "setback")]
            rejection: Rejection,
        },
        /// A repair left rejected work as it was.
        Unchanged,
        Reviewed { findings: Vec<Finding> },
        Drafted { draft: Draft },
        Asked { question: String },
        Outage(outage: Outage),
        /// The program stopped itself at what was left of the budget.
        OverBudget,
        /// The attempt's worker is gone. Its work, if it has any, is the last snapshot.
        Lost { cause: String },
        /// The prerequisites that the task was to get a head start on conflict with the tip, or with each other.
        Premature,
        Interrupted,
        /// The task cannot go on, and no agent could mend that: its set-up failed, say.
        Unworkable { cause: String },
        /// Nothing can go on: the disk is full, say.
        Fault { cause: String },
    }

    #[derive(JsonSchema)]
    #[serde(rename_all = "camelCase")]
    pub struct Outage for model::Outage {
        cause: OutageCause,
        reach: Reach,
        message: String,
        #[serde(default, skip_serializing_if = "Option::is_none")]
        #[schemars(with = "Option<String>")]
        resets_at: Option<Timestamp>,
    }

    #[derive(JsonSchema)]
    #[serde(rename_all = "camelCase")]
    pub enum OutageCause for model::OutageCause {
        Login,
        Quota,
        RateLimit,
        Overload,
        Network,
    }

    /// What is out of service.
    #[derive(JsonSchema)]
    #[serde(rename_all = "camelCase")]
    pub enum Reach for model::Reach {
        Model,
        Program,
    }

    /// Why work goes back to its agent.
    #[derive(JsonSchema)]
    #[serde(tag = "gate", rename_all = "camelCase")]
    #[schemars(rename = "Setback")]
    pub enum Rejection for model::Rejection {
        Agent { cause: String },
        NoChange,
        Scope { paths: Vec<String> },
        Markers { paths: Vec<String> },
        /// Each place is given as `PATH (VARIABLE)`.
        Secrets { places: Vec<String> },
        /// The work adds outward links, oversized files or generated folders. `paths` lie outside its scope.
        Additions { links: Vec<String>, oversized: Vec<String>, folders: Vec<String>, paths: Vec<String> },
        Checks { failures: Vec<CheckResult> },
        Review { findings: Vec<Finding> },
        Draft { problems: Vec<String> },
        /// The reviewer gave no verdict.
        Unreviewed { cause: String },
    }
}

default_from_model!(AttemptResult, Author);

impl Author {
    fn is_agent(&self) -> bool {
        matches!(self, Self::Agent)
    }
}
