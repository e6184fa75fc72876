//! What a run knows. Only [`State::apply`] changes it.

use std::collections::{BTreeMap, BTreeSet, HashMap, VecDeque};
use std::sync::Arc;

use jiff::Timestamp;

use super::budget::Spend;
use super::event::{CheckRunId, Ending, RemoteJob, Subject, TaskCommit};
use crate::model::plan::{Draft, Graph, Scope, Task, TaskId};
use crate::model::{
    Assignment, CheckResult, CommitId, Finding, Placement, Rejection, RunSpec, RunState, Session, Settings, Usage,
    Work, branch_of,
};

/// The place among the queues of the repository that holds the plan.
pub const HOME: usize = 0;

#[derive(Clone, Debug, PartialEq)]
pub struct State {
    pub spec: RunSpec,
    pub settings: Arc<Settings>,
    pub life: Life,
    pub tasks: Vec<TaskState>,
    /// Positions of tasks, in the order that they landed.
    pub landed: Vec<usize>,
    /// How many of `landed` the base branch has.
    pub integrated: usize,
    pub integration: Integration,
    pub warnings: Vec<String>,
    pub rests: BTreeMap<String, Rest>,
    /// One for each repository.
    pub queues: Vec<Queue>,
    /// Check runs in flight.
    pub trials: BTreeMap<CheckRunId, Trial>,
    pub(super) last_trial: CheckRunId,
    /// The waiting tasks have had their try together.
    pub(super) pooled: bool,
    /// Those that wait for a decision.
    pub suggestions: BTreeMap<u32, Draft>,
    pub(super) last_suggestion: u32,
    /// The last judge to give a verdict, and how many tasks had landed then.
    pub(super) judged: Option<(usize, usize)>,
    /// While there are any, no other task starts.
    pub(super) focus: BTreeSet<usize>,
    /// In a cluster, each job in flight on each of its queues.
    pub placements: BTreeMap<(RemoteJob, String), Placement>,
    /// The addresses of its pull requests.
    pub requests: BTreeSet<String>,
    /// Less what is in flight.
    pub(super) spend: Spend,
    /// When time was last counted.
    pub(super) clock: Option<Timestamp>,
    pub(super) positions: HashMap<TaskId, usize>,
    pub(super) graph: Graph,
    /// The tasks in each phase, in the order that they are served.
    pub(super) lines: BTreeMap<Phase, BTreeSet<(u64, usize)>>,
    pub(super) next_ticket: u64,
    /// Tasks with an assignment in flight.
    pub(super) busy: BTreeSet<usize>,
    /// Tasks that hold their scope.
    pub(super) holders: BTreeSet<usize>,
    /// Tasks that have the turn to resolve their conflict.
    pub(super) resolvers: BTreeSet<usize>,
    /// Each task with a head start, and the tasks that it builds on, until all of those have landed.
    pub(super) ahead: BTreeMap<usize, Vec<usize>>,
    pub(super) failed_since_resume: bool,
}

#[derive(Clone, Debug, PartialEq)]
pub enum Life {
    Going,
    Ending(Ending),
    Over { state: RunState, reason: Option<String> },
}

/// For a run that was asked to integrate itself.
#[derive(Clone, Debug, PartialEq)]
pub enum Integration {
    Idle,
    Running,
    Failed(String),
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, strum::Display)]
#[strum(serialize_all = "lowercase")]
pub enum Phase {
    /// A prerequisite has yet to land.
    #[default]
    Unready,
    /// It would be ready, but for a person's approval.
    Unapproved,
    Ready,
    Working,
    /// Waits for the user's answer, and holds no slot.
    Asking,
    /// Its own tree is checked, ahead of review.
    Checking,
    AwaitingReview,
    Reviewing,
    Queued,
    Conflicted,
    /// Waits, unblamed, for a green tip.
    Waiting,
    Landed,
    Failed,
    Blocked,
    Skipped,
    /// A planner or a judge has had its say.
    Advised,
}

impl Phase {
    pub fn is_final(self) -> bool {
        matches!(self, Self::Landed | Self::Failed | Self::Blocked | Self::Skipped | Self::Advised)
    }

    /// Whether it has yet to be given a slot, and could be.
    pub(super) fn is_idle(self) -> bool {
        self <= Self::Ready
    }

    /// Whether dependents may start.
    pub fn is_met(self) -> bool {
        matches!(self, Self::Landed | Self::Skipped | Self::Advised)
    }
}

#[derive(Clone, Debug, PartialEq)]
pub struct TaskState {
    pub task: Arc<Task>,
    pub phase: Phase,
    pub history: History,
    pub(super) scope: Scope,
    pub(super) unmet: usize,
    pub(super) ticket: u64,
    /// The place of the queue for its work.
    pub repo: usize,
}

impl TaskState {
    /// It has no work to land, or has landed that in another repository.
    pub fn lands_only_its_mark(&self) -> bool {
        self.task.is_read_only() || self.needs_no_agent()
    }

    pub fn concerns(&self) -> Vec<String> {
        let changed_tests = self.history.checks.iter().flat_map(|result| &result.changed_tests);
        let own = changed_tests.filter(|changed| changed.task == self.task.id).map(ToString::to_string);
        self.history.concerns.iter().cloned().chain(own).collect()
    }

    pub(super) fn needs_no_agent(&self) -> bool {
        self.history.commit.is_some() || !self.task.superseded_by.is_empty()
    }

    pub(super) fn lacks_approval(&self) -> bool {
        self.task.approval && self.history.approval != Approval::Given
    }

    /// What it has landed in the repository at this place.
    pub fn commit_in(&self, repo: usize) -> Option<&CommitId> {
        match (&self.history.mark, self.phase) {
            (Some(mark), _) if repo == HOME => Some(mark),
            (None, Phase::Landed) => self.history.commit.as_ref().filter(|_| repo == HOME),
            _ => self.history.commit.as_ref().filter(|_| repo == self.repo),
        }
    }

    /// Marks land where the plan is.
    pub(super) fn queue(&self) -> usize {
        if self.lands_only_its_mark() { HOME } else { self.repo }
    }
}

/// What has become of a task so far.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct History {
    pub assignment: Option<Assignment>,
    pub assignments: u32,
    /// The last to work on it.
    pub agent: Option<String>,
    /// The last worker to have it.
    pub worker: Option<String>,
    pub spent: u32,
    /// Attempts spent before the last `retry`, which no longer count against the limit.
    pub forgiven: u32,
    pub failed_resolutions: u32,
    /// Outages in a row that came after its agent had begun to work, and named no time for their end.
    pub costly_outages: u32,
    pub work: Option<Work>,
    pub session: Option<Session>,
    pub message: String,
    pub note: Option<String>,
    pub setback: Option<Rejection>,
    /// The work that met that setback, until a `retry` gives it another chance.
    pub rejected: Option<Work>,
    pub conflict: Option<Conflict>,
    pub accepted_paths: Vec<String>,
    /// In the repository of its work.
    pub commit: Option<CommitId>,
    /// In the plan's repository, where that is another.
    pub mark: Option<CommitId>,
    /// Why it is failed, blocked or waiting.
    pub reason: Option<String>,
    pub checks: Vec<CheckResult>,
    pub findings: Vec<Finding>,
    pub concerns: Vec<String>,
    pub warnings: Vec<String>,
    pub usage: Option<Usage>,
    /// Of the assignment in flight.
    pub live_usage: Option<Usage>,
    pub(super) spend: Spend,
    pub steers: Vec<String>,
    pub steers_delivered: usize,
    pub question: Option<String>,
    pub answers: Vec<(String, String)>,
    pub learnings: Vec<String>,
    /// The tip when it was last turned down.
    pub rejected_on: Option<CommitId>,
    /// Its work is being checked again unchanged, for the last time.
    pub reprieved: bool,
    /// The tip when `work` was begun.
    pub work_tip: Option<CommitId>,
    pub approval: Approval,
    pub amended: Vec<String>,
    pub follow_ups: Vec<String>,
    /// It has work from outside the run that has yet to try the queue.
    pub is_grafted: bool,
    /// What a planner came up with.
    pub draft: Option<Draft>,
    pub head_start: HeadStart,
    /// Why it fails, should the work that it had a head start on land.
    pub held_failure: Option<String>,
    pub tests_reason: Option<String>,
    pub earlier_failures: Vec<crate::model::EarlierFailure>,
    pub failed_checks: BTreeSet<String>,
}

#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub enum Approval {
    #[default]
    Unasked,
    Asked,
    Given,
}

/// A task that was recalled waits for its prerequisites from then on.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub enum HeadStart {
    #[default]
    Allowed,
    /// Its work has yet to be carried off the code that was withdrawn.
    Recalled,
    Over,
}

impl History {
    pub fn has_open_conflict(&self) -> bool {
        self.conflict.as_ref().is_some_and(|conflict| !conflict.resolved)
    }
}

#[derive(Clone, Debug, PartialEq)]
pub struct Conflict {
    pub paths: Vec<String>,
    /// The batch that it did not fit.
    pub batch: CheckRunId,
    pub resolved: bool,
}

/// A back-off after outages.
#[derive(Clone, Debug, PartialEq)]
pub struct Rest {
    pub until: Option<Timestamp>,
    pub reason: String,
    pub strikes: u32,
}

impl Rest {
    pub fn holds_at(&self, now: Timestamp) -> bool {
        self.until.is_none_or(|until| now < until)
    }
}

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Queue {
    /// None for the plan's own.
    pub repo: Option<String>,
    pub base: CommitId,
    /// The full ref of the branch that the run started from here, unless that was a bare commit.
    pub base_branch: Option<String>,
    pub tip: CommitId,
    /// Whether any task has work to land here.
    pub is_used: bool,
    /// Each is built on the one before, and the first on the tip.
    pub batches: VecDeque<Batch>,
    /// Tasks of a red batch, one of which is the culprit.
    pub suspects: BTreeSet<usize>,
    pub health: BTreeMap<String, Health>,
    pub rest: Option<Rest>,
    /// The last landing had no check of the project's to pass.
    pub tip_unchecked: bool,
}

impl Queue {
    pub(super) fn landing(&self) -> Option<&Batch> {
        self.batches.front().filter(|batch| batch.stage == Stage::Landing)
    }
}

#[derive(Clone, Debug, PartialEq)]
pub struct Trial {
    pub repo: usize,
    pub subject: Subject,
    pub commit: CommitId,
}

#[derive(Clone, Debug, PartialEq)]
pub struct Batch {
    pub id: CheckRunId,
    pub tasks: Vec<usize>,
    pub onto: CommitId,
    pub commits: Vec<TaskCommit>,
    pub stage: Stage,
    pub results: Vec<CheckResult>,
}

impl Batch {
    pub fn head(&self) -> &CommitId {
        self.commits.last().map_or(&self.onto, |last| &last.commit)
    }
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Stage {
    Merging,
    Checking,
    Passed,
    Failed,
    Landing,
}

/// How one check fares on the tip.
#[derive(Clone, Debug, PartialEq)]
pub enum Health {
    Green {
        at: CommitId,
    },
    /// These tests fail, and no others.
    Known(BTreeSet<String>),
    /// It fails in a way that hides any new failure.
    Red,
}

impl State {
    pub fn branch(&self) -> String {
        branch_of(&self.spec.id)
    }

    /// A repository that gets only marks needs no checks.
    pub fn verified(&self) -> bool {
        let is_checked =
            |queue: &Queue| !self.settings.of_repo(queue.repo.as_ref()).0.is_empty() && !queue.tip_unchecked;
        let mut used = self.queues.iter().filter(|queue| queue.is_used).peekable();
        if used.peek().is_some() { used.all(is_checked) } else { is_checked(self.home()) }
    }

    pub fn home(&self) -> &Queue {
        &self.queues[HOME]
    }

    pub fn repos(&self) -> std::ops::Range<usize> {
        0..self.queues.len()
    }

    pub fn repo_named(&self, name: &Option<String>) -> usize {
        self.queues.iter().position(|queue| queue.repo == *name).unwrap_or(HOME)
    }

    /// With the place of its queue.
    pub(super) fn batch(&self, id: CheckRunId) -> Option<(usize, &Batch)> {
        self.batches().find(|(_, batch)| batch.id == id)
    }

    pub(super) fn batches(&self) -> impl Iterator<Item = (usize, &Batch)> {
        self.queues.iter().enumerate().flat_map(|(repo, queue)| queue.batches.iter().map(move |batch| (repo, batch)))
    }

    /// Whether a branch holds the task's work, or is about to.
    pub fn is_past_recall(&self, at: usize) -> bool {
        self.tasks[at].history.commit.is_some()
            || self.queues.iter().filter_map(Queue::landing).any(|batch| batch.tasks.contains(&at))
    }

    pub fn position(&self, id: &str) -> Option<usize> {
        self.positions.get(id).copied()
    }

    pub fn task(&self, id: &str) -> Option<&TaskState> {
        self.position(id).map(|at| &self.tasks[at])
    }

    pub fn line(&self, phase: Phase) -> impl Iterator<Item = usize> + '_ {
        self.lines.get(&phase).into_iter().flatten().map(|&(_, at)| at)
    }

    /// Queued tasks that no batch has taken. Batches hold the front of the line.
    pub fn unbatched(&self, repo: usize) -> impl Iterator<Item = usize> + '_ {
        let batched = self.queues[repo].batches.iter().map(|batch| batch.tasks.len()).sum();
        self.line(Phase::Queued).filter(move |&at| self.tasks[at].queue() == repo).skip(batched)
    }

    pub fn count(&self, phases: &[Phase]) -> usize {
        phases.iter().filter_map(|phase| self.lines.get(phase)).map(BTreeSet::len).sum()
    }

    /// Tasks that may still land without anyone's help.
    pub fn open(&self) -> usize {
        self.tasks.len() - self.count(&[Phase::Landed, Phase::Failed, Phase::Blocked, Phase::Skipped, Phase::Advised])
    }

    pub fn is_complete(&self) -> bool {
        self.count(&[Phase::Landed, Phase::Skipped, Phase::Advised]) == self.tasks.len() && self.has_met_its_goal()
    }

    /// The landed tasks that are integrated, and those that are not yet. A run that only reads, such as a review, has
    /// neither, and so can be repeated.
    pub fn claims(&self) -> (&[usize], &[usize]) {
        let only_reads = self.tasks.iter().all(|held| held.task.is_read_only());
        if only_reads { (&[], &[]) } else { self.landed.split_at(self.integrated.min(self.landed.len())) }
    }

    pub fn needs_a_decision(&self) -> bool {
        self.count(&[Phase::Asking, Phase::Unapproved, Phase::Failed]) + self.suggestions.len() > 0
    }

    pub fn is_integrated(&self) -> bool {
        self.integrated > 0 && self.integrated == self.landed.len()
    }

    pub fn is_landing(&self) -> bool {
        self.queues.iter().any(|queue| queue.landing().is_some())
    }

    /// Whether a runner was cut off with work to save or a landing to finish.
    pub fn has_loose_ends(&self) -> bool {
        !matches!(self.life, Life::Over { .. }) || !self.busy.is_empty() || self.is_landing()
    }

    pub fn next_wake(&self, now: Timestamp) -> Option<Timestamp> {
        self.next_rest_end(now).into_iter().chain(self.next_budget_alarm()).min()
    }

    pub fn all_rests(&self) -> impl Iterator<Item = &Rest> {
        self.rests.values().chain(self.queues.iter().filter_map(|queue| queue.rest.as_ref()))
    }

    pub fn next_rest_end(&self, now: Timestamp) -> Option<Timestamp> {
        self.all_rests().filter_map(|rest| rest.until).filter(|&until| until > now).min()
    }

    pub(super) fn id(&self, at: usize) -> TaskId {
        self.tasks[at].task.id.clone()
    }

    pub fn ids(&self, positions: &[usize]) -> Vec<TaskId> {
        positions.iter().map(|&at| self.id(at)).collect()
    }
}
