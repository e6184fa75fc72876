//! The results of methods, and the notifications.

use std::collections::BTreeMap;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_with::skip_serializing_none;

use super::{
    Action, Arrival, CauseKind, CheckOutcome, CommitId, Diagnostic, Finding, Learning, PluginKind, QueueStage,
    RunState, Severity, SpanKind, SpanOutcome, TaskState, Usage,
};

/// Absent values are left out, since a `null` reaches Lua as something other than `nil`.
macro_rules! results {
    ($($item:item)*) => {$(
        #[skip_serializing_none]
        #[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
        #[serde(rename_all = "camelCase")]
        $item
    )*};
}

results! {
    pub struct Event {
        /// The version of this envelope.
        pub v: u32,
        /// Counts from 1, without gaps, across the run's whole life.
        pub seq: u64,
        /// RFC 3339.
        pub ts: String,
        pub run: String,
        #[serde(rename = "type")]
        pub kind: String,
        pub task: Option<String>,
        pub data: serde_json::Map<String, serde_json::Value>,
        /// The event in words, where a person would want to hear of it.
        pub summary: Option<String>,
    }

    /// Whole lines that an agent or a check has just printed, with no escape sequences.
    pub struct Output {
        pub run: String,
        /// The agent's task, or those that the check is judging: none, for the base.
        pub tasks: Vec<String>,
        pub check: Option<String>,
        pub text: String,
        /// How many pieces this client missed just before, by reading too slowly.
        pub dropped: Option<u64>,
    }

    /// A run has begun, has got or lost its runner, or was changed while it had none.
    pub struct Changed {
        pub run: String,
    }

    pub struct Nothing {}

    pub struct Timeline {
        pub run: String,
        /// RFC 3339.
        pub started: String,
        /// When its last job ended or, while it has a runner, now.
        pub ended: String,
        pub spans: Vec<Span>,
        /// The chain of tasks that ended last.
        pub critical_path: Vec<String>,
    }

    /// One job. Times count from the run's start.
    pub struct Span {
        pub kind: SpanKind,
        pub tasks: Vec<String>,
        pub label: String,
        pub start_ms: u64,
        pub end_ms: u64,
        /// Absent while it is going.
        pub outcome: Option<SpanOutcome>,
        /// It served a task of the critical path.
        pub critical: bool,
    }

    pub struct Events {
        pub events: Vec<Event>,
    }

    pub struct Subscription {
        /// Absent for `run/watch`.
        pub run: Option<String>,
        /// For `run/unsubscribe`.
        pub subscription: u64,
    }

    pub struct TaskList {
        /// The repository's folder, to which paths are relative.
        pub root: String,
        pub tasks: Vec<ListedTask>,
        pub diagnostics: Vec<Diagnostic>,
    }

    pub struct ListedTask {
        pub id: String,
        pub title: String,
        pub needs: Vec<String>,
        /// Those of `needs` that the plan does not state, but its order implies.
        #[serde(default, skip_serializing_if = "Vec::is_empty")]
        pub inferred_needs: Vec<String>,
        pub scope: Vec<String>,
        pub done: bool,
        /// It runs only when asked for by its id.
        #[serde(default, skip_serializing_if = "std::ops::Not::not")]
        pub optional: bool,
        pub repo: Option<String>,
        pub source: Option<TaskSource>,
    }

    pub struct TaskSource {
        pub format: String,
        pub path: String,
        pub line: Option<u32>,
    }

    /// What a run takes on.
    pub struct Outline {
        /// Absent for a dry run, and when no task is open.
        pub run: Option<String>,
        pub branch: Option<String>,
        pub base: CommitId,
        /// The order in which one agent would take the tasks.
        pub order: Vec<String>,
        pub critical_path: Vec<String>,
        pub jobs: usize,
        pub agents: Vec<AgentChoice>,
        /// Each check's command, by name.
        pub checks: BTreeMap<String, String>,
        pub verified: bool,
        pub warnings: Vec<String>,
    }

    pub struct AgentChoice {
        pub name: String,
        pub harness: String,
        pub program: String,
        pub model: Option<String>,
    }

    pub struct Status {
        pub run: String,
        /// The repository's folder, to which paths are relative.
        pub root: String,
        pub goal: Option<String>,
        pub state: RunState,
        /// Why it is not going on, or what it waits for.
        pub reason: Option<String>,
        /// The same, for programs.
        pub cause: Option<Cause>,
        /// What can be done about the run now, the most useful first.
        pub actions: Vec<Action>,
        /// When the outage that it waits out should end, in RFC 3339.
        pub waiting_until: Option<String>,
        /// Its runner's process, while it has one.
        pub pid: Option<u32>,
        pub branch: String,
        /// The commit that it started from.
        pub base: CommitId,
        pub base_branch: Option<String>,
        pub tip: CommitId,
        /// False when it has no checks.
        pub verified: bool,
        /// Whether the base branch has everything that has landed.
        pub integrated: bool,
        /// The `seq` of the last event that this status reflects.
        pub seq: u64,
        pub usage: Option<Usage>,
        pub tasks: Vec<TaskStatus>,
        /// The merge queue, front first.
        pub queue: Vec<QueuedBatch>,
        /// In a cluster, the jobs that a worker has, or that wait for one.
        #[serde(default, skip_serializing_if = "Vec::is_empty")]
        pub jobs: Vec<JobStatus>,
        /// The other repositories that its tasks work in. Each has a branch of the same name.
        #[serde(default, skip_serializing_if = "Vec::is_empty")]
        pub repos: Vec<RepoStatus>,
        /// Its planners, judges and final reviews, which are tasks with logs like any other, and land nothing.
        #[serde(default, skip_serializing_if = "Vec::is_empty")]
        pub advisers: Vec<Adviser>,
        /// A planner's changes that wait for a decision.
        #[serde(default, skip_serializing_if = "Vec::is_empty")]
        pub suggestions: Vec<Suggestion>,
        /// The addresses of its pull requests.
        #[serde(default, skip_serializing_if = "Vec::is_empty")]
        pub requests: Vec<String>,
        #[serde(default, skip_serializing_if = "Vec::is_empty")]
        pub warnings: Vec<String>,
    }

    /// Why a run or a task is stuck, waiting or failed. Each kind has only the members that apply to it.
    pub struct Cause {
        pub kind: CauseKind,
        /// The tasks that it lies with.
        #[serde(default, skip_serializing_if = "Vec::is_empty")]
        pub tasks: Vec<String>,
        /// The checks that failed.
        #[serde(default, skip_serializing_if = "Vec::is_empty")]
        pub checks: Vec<String>,
        /// The files that conflict, or that a gate turned down.
        #[serde(default, skip_serializing_if = "Vec::is_empty")]
        pub paths: Vec<String>,
        /// The agent that is unavailable.
        pub agent: Option<String>,
    }

    pub struct JobStatus {
        pub tasks: Vec<String>,
        pub kind: SpanKind,
        pub queue: String,
        /// Absent while it waits.
        pub worker: Option<String>,
    }

    pub struct RepoStatus {
        pub name: String,
        pub base: CommitId,
        pub tip: CommitId,
    }

    pub struct Adviser {
        pub id: String,
        pub done: bool,
        pub usage: Option<Usage>,
        /// What a judge found wanting.
        #[serde(default, skip_serializing_if = "Vec::is_empty")]
        pub findings: Vec<Finding>,
    }

    pub struct Suggestion {
        pub id: u32,
        pub reason: String,
        /// The new tasks, whole.
        pub add: Vec<SuggestedTask>,
        /// The tasks that give way to them.
        pub supersede: Vec<String>,
    }

    pub struct SuggestedTask {
        pub id: String,
        pub title: String,
        pub needs: Vec<String>,
        pub prompt: Option<String>,
        /// The shell commands that it would run: its own, and its checks.
        pub commands: Vec<String>,
    }

    pub struct Drafted {
        pub path: String,
        /// The open ones.
        pub tasks: Vec<ListedTask>,
        pub order: Vec<String>,
        pub critical_path: Vec<String>,
        /// The most tasks that their edges let run at once.
        pub parallelism: usize,
        /// Pairs of tasks that would run together but for their scopes.
        pub overlaps: Vec<Vec<String>>,
        /// After `refine`, how the file changed.
        pub diff: Option<String>,
        /// A copy of the file that was replaced.
        pub previous: Option<String>,
        pub usage: Option<Usage>,
    }

    pub struct Report {
        pub run: String,
        pub goal: Option<String>,
        pub state: RunState,
        pub reason: Option<String>,
        pub branch: String,
        pub verified: bool,
        pub usage: Option<Usage>,
        pub time: TimeSpent,
        /// The chain of tasks that ended last.
        pub critical_path: Vec<String>,
        pub tasks: Vec<TaskReport>,
        pub warnings: Vec<String>,
        /// The same, for people.
        pub markdown: String,
    }

    pub struct TaskReport {
        #[serde(flatten)]
        pub task: TaskStatus,
        /// Its agents and reviewers.
        pub agent_ms: u64,
        /// The check runs that it was part of.
        pub check_ms: u64,
        /// Paths outside its scope that were let through.
        pub scope_changes: Vec<String>,
        /// Every ref that holds work of its.
        pub refs: Vec<String>,
    }

    /// Jobs that ran side by side are added up.
    pub struct TimeSpent {
        pub wall_ms: u64,
        pub agent_ms: u64,
        pub review_ms: u64,
        pub check_ms: u64,
        /// No agent or check was at work: the run was paused, say, or waited out an outage.
        pub idle_ms: u64,
        /// Agents and reviewers of the tasks on the critical path.
        pub critical_agent_ms: u64,
    }

    pub struct QueuedBatch {
        pub repo: Option<String>,
        pub tasks: Vec<String>,
        pub stage: QueueStage,
    }

    pub struct TaskStatus {
        pub id: String,
        pub title: String,
        pub needs: Vec<String>,
        pub source: Option<TaskSource>,
        /// Where it works, and where `commit` and `work` are, unless that is the plan's repository.
        pub repo: Option<String>,
        /// The tasks that were done in its place.
        #[serde(default, skip_serializing_if = "Vec::is_empty")]
        pub superseded_by: Vec<String>,
        /// The last to work on it.
        pub agent: Option<String>,
        /// In a cluster, the last worker to have it.
        pub worker: Option<String>,
        /// Its result is its message.
        #[serde(default, skip_serializing_if = "std::ops::Not::not")]
        pub read_only: bool,
        pub state: TaskState,
        /// Attempts spent.
        pub attempts: u32,
        pub commit: Option<CommitId>,
        pub reason: Option<String>,
        /// Why it is stuck, waiting or failed, for programs.
        pub cause: Option<Cause>,
        /// What can be done about the task now, the most useful first.
        pub actions: Vec<Action>,
        /// What its agent asks, while it waits for an answer.
        pub question: Option<String>,
        /// What it would do, while it waits for approval.
        pub proposal: Option<SuggestedTask>,
        /// The ref that holds its latest work.
        pub work: Option<String>,
        /// Its agent's last message.
        pub message: Option<String>,
        pub usage: Option<Usage>,
        #[serde(default, skip_serializing_if = "Vec::is_empty")]
        pub checks: Vec<CheckStatus>,
        #[serde(default, skip_serializing_if = "Vec::is_empty")]
        pub findings: Vec<Finding>,
        #[serde(default, skip_serializing_if = "Vec::is_empty")]
        pub warnings: Vec<String>,
    }

    pub struct CheckStatus {
        pub name: String,
        pub outcome: CheckOutcome,
        /// The tests that failed, where a report names them.
        #[serde(default, skip_serializing_if = "Vec::is_empty")]
        pub tests: Vec<String>,
        pub log: Option<String>,
    }

    pub struct RunList {
        /// The latest comes first.
        pub runs: Vec<RunSummary>,
        /// The runs whose journal cannot be read. Nothing else takes them into account.
        #[serde(default, skip_serializing_if = "Vec::is_empty")]
        pub unreadable: Vec<UnreadableRun>,
    }

    pub struct UnreadableRun {
        pub run: String,
        pub reason: String,
    }

    pub struct RunSummary {
        pub run: String,
        pub state: RunState,
        pub started: String,
        pub branch: String,
        pub tasks: usize,
        pub landed: usize,
        pub failed: usize,
        /// Spent, by all of its tasks.
        pub attempts: u32,
        pub goal: Option<String>,
        pub time: TimeSpent,
        pub usage: Option<Usage>,
        pub verified: bool,
        pub integrated: bool,
    }

    pub struct Resumed {
        pub run: String,
        /// How many tasks were put back to work.
        pub tasks: usize,
    }

    pub struct Integration {
        pub run: String,
        pub into: String,
        pub commit: CommitId,
        /// The same for each other repository.
        #[serde(default, skip_serializing_if = "Vec::is_empty")]
        pub repos: Vec<Arrival>,
        /// With `pr`, the address of the request for each repository. No local branch has changed.
        #[serde(default, skip_serializing_if = "Vec::is_empty")]
        pub requests: Vec<String>,
        pub verified: bool,
        /// The tasks that the branch now has from this run.
        pub tasks: Vec<String>,
        /// Flaky checks, and findings of the final review below its threshold.
        #[serde(default, skip_serializing_if = "Vec::is_empty")]
        pub notes: Vec<String>,
    }

    pub struct TaskDiff {
        pub task: String,
        /// Bytes that are not UTF-8 are replaced.
        pub diff: String,
        #[serde(skip)]
        pub bytes: Vec<u8>,
        pub truncated: bool,
    }

    pub struct TaskLog {
        pub task: String,
        pub log: String,
    }

    pub struct TaskCheckout {
        pub task: String,
        pub path: String,
        /// Files that hold conflict markers.
        pub conflicts: Vec<String>,
    }

    pub struct Learnings {
        /// The oldest comes first.
        pub learnings: Vec<Learning>,
    }

    pub struct PluginList {
        pub plugins: Vec<ListedPlugin>,
    }

    pub struct ListedPlugin {
        pub name: String,
        pub kind: PluginKind,
        pub built_in: bool,
        pub sha256: String,
    }

    pub struct PluginPath {
        pub path: String,
    }

    pub struct Initialised {
        pub path: String,
        pub sources: Vec<String>,
        pub agent: Option<String>,
        pub checks: BTreeMap<String, String>,
    }

    pub struct Health {
        /// Whether a run could start.
        pub ok: bool,
        pub findings: Vec<HealthFinding>,
    }

    pub struct HealthFinding {
        pub subject: String,
        /// Absent where all is well.
        pub severity: Option<Severity>,
        pub message: String,
        pub hint: Option<String>,
    }

    pub struct Forgotten {
        pub runs: Vec<String>,
        /// What could not be removed, and why.
        pub kept: Vec<String>,
    }

    pub struct Collected {
        pub removed: Vec<String>,
        /// What was left alone, and why.
        pub kept: Vec<String>,
    }
}

impl Event {
    pub fn calls_for_a_person(&self) -> bool {
        matches!(self.kind.as_str(), "task.asked" | "approval.requested" | "suggestion.made")
    }
}
