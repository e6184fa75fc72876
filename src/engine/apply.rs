//! How each event changes the state. Deciding and replaying both come through here.

use std::collections::{BTreeMap, BTreeSet, HashMap};
use std::sync::Arc;

use super::event::{CheckRunId, Event, RemoteJob, Retry, RunEvent, Subject, TaskEvent};
use super::state::{
    Approval, Batch, Conflict, HeadStart, Health, History, Integration, Life, Phase, Queue, Rest, Stage, State,
    TaskState, Trial,
};
use crate::model::plan::{Graph, Task, TaskId, TaskKind};
use crate::model::{
    AttemptResult, CheckOutcome, CheckResult, CommitId, Outcome, Placement, Rejection, Role, RunSpec, Settings,
};

impl State {
    pub fn new(spec: RunSpec) -> Self {
        let queue = |repo: Option<&String>, base: &CommitId, base_branch: &Option<String>| Queue {
            repo: repo.cloned(),
            base: base.clone(),
            base_branch: base_branch.clone(),
            tip: base.clone(),
            ..Queue::default()
        };
        let others = spec.repos.iter().map(|(name, site)| queue(Some(name), &site.base, &site.base_branch));
        let mut state = Self {
            settings: spec.settings.clone(),
            life: Life::Going,
            tasks: Vec::new(),
            landed: Vec::new(),
            integrated: 0,
            integration: Integration::Idle,
            warnings: Vec::new(),
            rests: BTreeMap::new(),
            queues: [queue(None, &spec.base, &spec.base_branch)].into_iter().chain(others).collect(),
            trials: BTreeMap::new(),
            last_trial: 0,
            pooled: false,
            suggestions: BTreeMap::new(),
            last_suggestion: 0,
            judged: None,
            focus: BTreeSet::new(),
            placements: BTreeMap::new(),
            requests: BTreeSet::new(),
            spend: Default::default(),
            clock: None,
            positions: HashMap::new(),
            graph: Graph::default(),
            lines: BTreeMap::new(),
            next_ticket: 0,
            busy: BTreeSet::new(),
            holders: BTreeSet::new(),
            resolvers: BTreeSet::new(),
            ahead: BTreeMap::new(),
            failed_since_resume: false,
            spec,
        };
        state.add_tasks(state.spec.tasks.clone());
        state
    }

    /// The state after a run's first event, or nothing if that is not the start of a run.
    pub fn from_first(event: Event) -> Option<Self> {
        let Event::Run(RunEvent::Started { pinned, .. }) = event else { return None };
        Some(Self::new(*pinned))
    }

    pub fn apply(&mut self, event: &Event) {
        match event {
            Event::Run(event) => self.apply_to_run(event),
            Event::Task(_, TaskEvent::Added { pinned }) => self.add_tasks(vec![pinned.clone()]),
            Event::Task(id, event) => {
                if let Some(at) = self.position(id) {
                    self.apply_to_task(at, event);
                }
            }
        }
    }

    fn apply_to_run(&mut self, event: &RunEvent) {
        match event {
            RunEvent::Started { .. } | RunEvent::BaseRed { .. } => {}
            RunEvent::Resumed { .. } => {
                (self.integration, self.clock) = (Integration::Idle, None);
                self.trials.clear();
                self.placements.clear();
                let sure = |batch: &&Batch| matches!(batch.stage, Stage::Passed | Stage::Landing);
                for queue in &mut self.queues {
                    queue.batches.truncate(queue.batches.iter().take_while(sure).count());
                }
                self.go_on();
            }
            RunEvent::Continued {} => self.go_on(),
            RunEvent::Ending(ending) => self.life = Life::Ending(ending.clone()),
            RunEvent::Finished { state, reason, .. } => {
                self.life = Life::Over { state: *state, reason: reason.clone() }
            }
            RunEvent::Reconfigured { pinned, .. } => self.reconfigure(pinned),
            RunEvent::Clocked { at } => self.count_time(*at),
            RunEvent::QueueRecovered { repo } => self.queue_mut(repo).rest = None,
            RunEvent::Warning { message } | RunEvent::BudgetWarning { message } => self.warnings.push(message.clone()),
            RunEvent::IntegrationStarted {} => self.integration = Integration::Running,
            RunEvent::IntegrationFailed { reason } => self.integration = Integration::Failed(reason.clone()),
            RunEvent::Integrated(done) => {
                (self.integrated, self.integration) = (done.tasks, Integration::Idle);
                self.warnings.extend(done.notes.iter().cloned());
            }
            RunEvent::AgentResting { agent, reach, until, reason, .. } => {
                let key = self.rest_key(agent, *reach);
                let strikes = self.rests.get(&key).map_or(0, |rest| rest.strikes) + 1;
                self.rests.insert(key, Rest { until: *until, reason: reason.clone(), strikes });
            }
            RunEvent::QueueResting { repo, until, reason } => {
                let rest = &mut self.queue_mut(repo).rest;
                let strikes = rest.as_ref().map_or(0, |rest| rest.strikes) + 1;
                *rest = Some(Rest { until: Some(*until), reason: reason.clone(), strikes });
            }
            RunEvent::CheckStarted { trial, repo, subject, commit } => {
                self.last_trial = self.last_trial.max(*trial);
                self.trials.insert(
                    *trial,
                    Trial { repo: self.repo_named(repo), subject: subject.clone(), commit: commit.clone() },
                );
                if let Some(batch) = self.batch_mut(*trial) {
                    batch.stage = Stage::Checking;
                }
            }
            RunEvent::CheckFinished { trial, results } => self.finish_trial(*trial, results.as_deref()),
            RunEvent::BatchFormed { batch, repo, tasks, onto } => {
                let tasks = self.positions_of(tasks);
                self.last_trial = *batch;
                self.queue_mut(repo).batches.push_back(Batch {
                    id: *batch,
                    tasks,
                    onto: onto.clone(),
                    commits: Vec::new(),
                    stage: Stage::Merging,
                    results: Vec::new(),
                });
            }
            RunEvent::BatchMerged { batch, commits } => {
                let tasks = commits.iter().filter_map(|merged| self.position(&merged.task)).collect();
                if let Some(batch) = self.batch_mut(*batch) {
                    // A `check.started` in the same decision follows whenever there is anything to check.
                    (batch.tasks, batch.commits, batch.stage) = (tasks, commits.clone(), Stage::Passed);
                }
            }
            RunEvent::BatchDropped { batch } => {
                if let Some((repo, _)) = self.batch(*batch) {
                    self.queues[repo].batches.retain(|kept| kept.id < *batch);
                }
            }
            RunEvent::BatchSplit { suspects } => {
                let suspects: BTreeSet<usize> = self.positions_of(suspects);
                if let Some(repo) = suspects.first().map(|&at| self.tasks[at].queue()) {
                    self.queues[repo].suspects = suspects;
                }
            }
            RunEvent::BatchLanding { batch } => {
                if let Some(batch) = self.batch_mut(*batch) {
                    batch.stage = Stage::Landing;
                }
            }
            RunEvent::BatchLanded { batch, commit } => self.move_tip(*batch, commit),
            RunEvent::QueuePooled {} => self.pooled = true,
            RunEvent::Suggested { suggestion, draft } => {
                self.last_suggestion = *suggestion;
                self.suggestions.insert(*suggestion, draft.clone());
            }
            RunEvent::SuggestionDecided { suggestion, .. } => _ = self.suggestions.remove(suggestion),
            RunEvent::Focused { tasks } => self.focus = self.positions_of(tasks),
            RunEvent::JobPlaced { job, queue, worker } => {
                if let Some(at) = if let RemoteJob::Task(task) = job { self.position(task) } else { None } {
                    self.tasks[at].history.worker = Some(worker.clone());
                }
                self.placements.insert((job.clone(), queue.clone()), Placement::Taken { worker: worker.clone() });
            }
            RunEvent::JobWaiting { job, queue, reason } => {
                self.placements.insert((job.clone(), queue.clone()), Placement::Waiting { reason: reason.clone() });
            }
            RunEvent::Delivered { url } => _ = self.requests.insert(url.clone()),
        }
    }

    fn apply_to_task(&mut self, at: usize, event: &TaskEvent) {
        let queue = self.tasks[at].queue();
        let history = &mut self.tasks[at].history;
        let phase =
            match event {
                TaskEvent::Added { .. } => return,
                TaskEvent::ScopeAmended { paths } => return history.amended = paths.clone(),
                TaskEvent::ApprovalRequested {} => return history.approval = Approval::Asked,
                TaskEvent::Approved {} => {
                    history.approval = Approval::Given;
                    return self.reconsider(at);
                }
                TaskEvent::Advised {} => {
                    self.judged = (self.tasks[at].task.kind == TaskKind::Judge).then_some((at, self.landed.len()));
                    Phase::Advised
                }
                TaskEvent::Seeded { work, pinned } => {
                    (history.work, history.accepted_paths) = (Some(work.clone()), pinned.clone());
                    self.tasks[at].history.is_grafted =
                        self.tasks[at].task.kind != TaskKind::Work && work.unresolved.is_empty();
                    return self.reconsider(at);
                }
                TaskEvent::Superseded { by } => {
                    Arc::make_mut(&mut self.tasks[at].task).superseded_by = by.clone();
                    self.add_needs(at, by);
                    Phase::Ready
                }
                TaskEvent::Reopened { after, note } => {
                    let History { assignments, usage, spend, .. } = std::mem::take(history);
                    *history = History { assignments, usage, spend, note: Some(note.clone()), ..History::default() };
                    self.integrated -= usize::from(self.landed[..self.integrated].contains(&at));
                    self.landed.retain(|&landed| landed != at);
                    self.add_needs(at, after);
                    Phase::Ready
                }
                TaskEvent::Moved { to } => {
                    self.enter(at, Phase::Skipped);
                    return self.tasks[at].history.reason = Some(format!("moved to run {to}"));
                }
                TaskEvent::Arrived { commit } => {
                    history.commit = Some(commit.clone());
                    Phase::Queued
                }
                TaskEvent::Warning { message } if history.warnings.contains(message) => return,
                TaskEvent::Warning { message } => return history.warnings.push(message.clone()),
                TaskEvent::AttemptFinished(result) => return self.finish_assignment(at, result),
                TaskEvent::Started(assignment) | TaskEvent::ReviewStarted(assignment) => {
                    (history.assignments, history.assignment) = (assignment.number, Some(assignment.clone()));
                    if assignment.role != Role::Review {
                        history.agent = assignment.agent.clone();
                    }
                    self.busy.insert(at);
                    if !assignment.ahead.is_empty() {
                        self.ahead.insert(at, self.positions_of(&assignment.ahead));
                    }
                    if assignment.role == Role::Review { Phase::Reviewing } else { Phase::Working }
                }
                TaskEvent::Used(usage) => return history.live_usage = Some(*usage),
                TaskEvent::Steered { text } => return history.steers.push(text.clone()),
                TaskEvent::SteerDelivered { .. } => return history.steers_delivered += 1,
                TaskEvent::Reprieved {} => return history.reprieved = true,
                TaskEvent::CaughtUp {} => {
                    history.held_failure = None;
                    self.ahead.remove(&at);
                    return;
                }
                TaskEvent::Stalled { reason } => {
                    history.held_failure = Some(reason.clone());
                    Phase::Ready
                }
                TaskEvent::Recalled { .. } => {
                    history.forget_verdicts();
                    self.ahead.remove(&at);
                    self.holders.remove(&at);
                    self.resolvers.remove(&at);
                    Phase::Ready
                }
                TaskEvent::Asked { question } => {
                    (history.question, history.reason) = (Some(question.clone()), Some(question.clone()));
                    Phase::Asking
                }
                TaskEvent::Answered { answer } => {
                    history.answers.extend(history.question.take().map(|question| (question, answer.clone())));
                    Phase::Ready
                }
                TaskEvent::Checking {} => Phase::Checking,
                TaskEvent::ReviewRequested {} => Phase::AwaitingReview,
                TaskEvent::Queued {} => {
                    history.conflict.iter_mut().for_each(|conflict| conflict.resolved = true);
                    Phase::Queued
                }
                TaskEvent::Rejected(setback) => {
                    if let Rejection::Checks { failures } = setback {
                        history.checks = failures.clone();
                        if let Some(work) = &history.work {
                            let own = failures.iter().filter(|result| result.is(crate::model::FailureKind::Check));
                            history.earlier_failures.extend(own.map(|result| crate::model::EarlierFailure {
                                work: work.clone(),
                                result: result.clone(),
                            }));
                        }
                        self.queues[queue].suspects.clear();
                    }
                    (history.setback, history.rejected) = (Some(setback.clone()), history.work.clone());
                    history.rejected_on = Some(self.queues[queue].tip.clone());
                    Phase::Ready
                }
                TaskEvent::Conflicted { paths, batch } => {
                    history.conflict = Some(Conflict { paths: paths.clone(), batch: *batch, resolved: false });
                    Phase::Conflicted
                }
                TaskEvent::Released {} => {
                    self.resolvers.insert(at);
                    Phase::Ready
                }
                TaskEvent::Waiting { reason } => {
                    history.reason = Some(reason.clone());
                    Phase::Waiting
                }
                TaskEvent::Landed { commit, mark } => {
                    (history.commit, history.mark) = (Some(commit.clone()), mark.clone());
                    self.landed.push(at);
                    Phase::Landed
                }
                TaskEvent::Failed { reason } => {
                    history.reason = Some(reason.clone());
                    self.failed_since_resume = true;
                    Phase::Failed
                }
                TaskEvent::Blocked { by } => {
                    history.reason = Some(format!("it needs `{by}`, which did not land"));
                    Phase::Blocked
                }
                TaskEvent::Unblocked {} => Phase::Ready,
                TaskEvent::Retried(retry) => {
                    self.retry(at, retry);
                    Phase::Ready
                }
                TaskEvent::Skipped {} => Phase::Skipped,
                TaskEvent::Accepted { reason } => {
                    let was_for_tests = matches!(history.setback, Some(Rejection::Checks { .. }));
                    if let Some(Rejection::Scope { paths }) = history.setback.take() {
                        history.accepted_paths.extend(paths);
                    }
                    if was_for_tests {
                        history.tests_reason = Some(reason.clone());
                        history.earlier_failures.clear();
                    }
                    history.concerns.push(format!("accepted by the user: {reason}"));
                    // A repair that was cut short has passed no gate, so what lands is the work that was judged.
                    (history.work, history.conflict) = (history.rejected.take(), None);
                    return;
                }
            };
        self.enter(at, phase);
    }

    fn add_tasks(&mut self, tasks: Vec<Arc<Task>>) {
        for task in tasks {
            self.positions.insert(task.id.clone(), self.tasks.len());
            let (scope, repo, history) = (task.claim(), self.repo_named(&task.repo), History::default());
            self.queues[repo].is_used |= task.brings_work();
            self.tasks.push(TaskState { task, phase: Phase::Unready, history, scope, unmet: 0, ticket: 0, repo });
        }
        self.relink();
    }

    fn add_needs(&mut self, at: usize, needs: &[TaskId]) {
        Arc::make_mut(&mut self.tasks[at].task).needs.extend_from_slice(needs);
        self.relink();
    }

    /// New dependents lengthen the paths of the tasks that they need.
    fn relink(&mut self) {
        self.graph = Graph::new(self.tasks.iter().map(|state| &*state.task));
        for at in 0..self.tasks.len() {
            self.tasks[at].unmet =
                self.graph.needs[at].iter().filter(|&&need| !self.tasks[need].phase.is_met()).count();
            self.reconsider(at);
        }
    }

    fn reconsider(&mut self, at: usize) {
        if self.tasks[at].phase.is_idle() {
            self.enter(at, Phase::Ready);
        }
    }

    /// The one place where a phase changes, with every index that follows from it.
    fn enter(&mut self, at: usize, phase: Phase) {
        let is_skipped = |id: &TaskId| self.task(id).is_some_and(|heir| heir.phase == Phase::Skipped);
        let lacks_an_heir = self.tasks[at].task.superseded_by.iter().any(is_skipped);
        let state = &mut self.tasks[at];
        let phase = match phase {
            Phase::Ready if state.unmet > 0 => Phase::Unready,
            Phase::Ready if lacks_an_heir => Phase::Skipped,
            Phase::Ready if state.needs_no_agent() || std::mem::take(&mut state.history.is_grafted) => Phase::Queued,
            Phase::Ready if state.lacks_approval() => Phase::Unapproved,
            phase => phase,
        };
        let before = std::mem::replace(&mut state.phase, phase);
        self.lines.entry(before).or_default().remove(&(state.ticket, at));
        self.next_ticket += 1;
        state.ticket = if phase == Phase::Ready { u64::MAX - self.graph.rank[at] } else { self.next_ticket };
        self.lines.entry(phase).or_default().insert((state.ticket, at));

        if !matches!(phase, Phase::Asking | Phase::Waiting | Phase::Failed | Phase::Blocked) {
            state.history.reason = None;
        }
        if phase.is_final() {
            self.holders.remove(&at);
        } else if phase > Phase::Ready && !state.scope.is_empty() {
            self.holders.insert(at);
        }
        if phase.is_final() || phase == Phase::Waiting {
            self.resolvers.remove(&at);
        }
        self.queues.iter_mut().for_each(|queue| _ = queue.suspects.remove(&at));
        if phase.is_met() != before.is_met() {
            for next in self.graph.dependents[at].clone() {
                let dependent = &mut self.tasks[next];
                dependent.unmet = if phase.is_met() { dependent.unmet - 1 } else { dependent.unmet + 1 };
                self.reconsider(next);
            }
        }
    }

    fn finish_assignment(&mut self, at: usize, result: &AttemptResult) {
        self.busy.remove(&at);
        self.placements.retain(|(job, _), _| !matches!(job, RemoteJob::Task(task) if *task == self.tasks[at].task.id));
        let TaskState { history, phase, .. } = &mut self.tasks[at];
        let Some(assignment) = history.assignment.take() else { return };
        // After a crash, the journal may know of more than the attempt wrote down.
        let used = history.live_usage.take().or(result.usage);
        history.usage = history.usage.into_iter().chain(used).reduce(|earlier, more| earlier + more);
        (history.spend, self.spend, history.reprieved) = (history.spend.plus(used), self.spend.plus(used), false);
        let judged = result.outcome.is_judged();
        history.costly_outages = match &result.outcome {
            Outcome::Outage(outage) => {
                history.costly_outages + u32::from(result.used_tools && outage.resets_at.is_none())
            }
            Outcome::Lost { .. } => history.costly_outages + 1,
            _ => 0,
        };
        match (assignment.role, &result.outcome) {
            (_, Outcome::Reviewed { findings }) => history.findings = findings.clone(),
            (_, Outcome::Drafted { draft }) => history.draft = Some(draft.clone()),
            (role, _) if role.spends_an_attempt() && judged => {
                (history.spent, self.pooled) = (history.spent + 1, false)
            }
            (Role::Resolve, Outcome::Rejected { .. } | Outcome::Unchanged) => history.failed_resolutions += 1,
            _ => {}
        }
        if assignment.role != Role::Review {
            history.learnings.extend(result.learnings.iter().cloned());
            if let Some(work) = &result.work {
                (history.work, history.work_tip) = (Some(work.clone()), Some(assignment.base.clone()));
                if (history.head_start, *phase) == (HeadStart::Recalled, Phase::Working) {
                    history.head_start = HeadStart::Over;
                }
            }
            history.tests_reason = result.tests_changed.clone().or(history.tests_reason.take());
            history.session = result.session.clone().or(history.session.take());
            // What dependents need is the report on the work, not on a later merge.
            if judged && assignment.role != Role::Resolve {
                (history.message, history.concerns) = (result.message.clone(), result.concerns.clone());
                history.follow_ups.extend(result.follow_ups.iter().cloned());
            }
        }
        if result.outcome == Outcome::Completed {
            (history.setback, history.failed_resolutions) = (None, 0);
            history.conflict.iter_mut().for_each(|conflict| conflict.resolved = true);
        }
        let (phase, answered) = (*phase, result.outcome.is_answer());
        // Only a probe ends a rest. Work that was under way when the outage began says nothing of its end.
        if let (true, Some(agent)) = (answered && assignment.probe, &assignment.agent) {
            self.rest_keys(agent).iter().for_each(|key| _ = self.rests.remove(key));
        }
        match phase {
            Phase::Working => self.enter(at, Phase::Ready),
            Phase::Reviewing => self.enter(at, Phase::AwaitingReview),
            _ => {}
        }
    }

    fn retry(&mut self, at: usize, retry: &Retry) {
        let state = &mut self.tasks[at];
        if let Some(task) = &retry.pinned {
            (state.task, state.scope) = (task.clone(), task.claim());
            state.history.session = None;
        }
        let history = &mut state.history;
        (history.forgiven, history.failed_resolutions, history.held_failure) = (history.spent, 0, None);
        (history.note, history.rejected, history.reprieved) = (retry.note.clone(), None, false);
        if retry.work.is_some() {
            (history.work, history.setback) = (retry.work.clone(), None);
            // With nothing to tell an agent, the user's work needs one only if it conflicts with the tip.
            if retry.note.is_none() && retry.pinned.is_none() && !history.has_open_conflict() {
                history.conflict = Some(Conflict { paths: Vec::new(), batch: 0, resolved: false });
            }
        }
        self.failed_since_resume = false;
    }

    fn count_time(&mut self, now: jiff::Timestamp) {
        let passed =
            self.clock.replace(now).and_then(|before| now.duration_since(before).try_into().ok()).unwrap_or_default();
        self.spend.time += passed;
        self.busy.iter().for_each(|&at| self.tasks[at].history.spend.time += passed);
    }

    fn go_on(&mut self) {
        self.life = Life::Going;
        self.failed_since_resume = false;
        self.rests.clear();
        self.tasks.iter_mut().for_each(|task| task.history.costly_outages = 0);
        (self.pooled, self.focus) = (false, BTreeSet::new());
        for queue in &mut self.queues {
            queue.rest = None;
            queue.health.retain(|_, health| *health != Health::Red);
        }
    }

    fn reconfigure(&mut self, settings: &Arc<Settings>) {
        for queue in &mut self.queues {
            let [old, new] = [&self.settings, settings].map(|settings| settings.of_repo(queue.repo.as_ref()));
            queue.health.retain(|name, _| old.1 == new.1 && old.0.get(name) == new.0.get(name));
        }
        self.clock = self.clock.filter(|_| self.settings.budget.time.or(self.settings.budget.task.time).is_some());
        self.settings = settings.clone();
    }

    pub(super) fn positions_of<T: FromIterator<usize>>(&self, ids: &[TaskId]) -> T {
        ids.iter().filter_map(|id| self.position(id)).collect()
    }

    fn queue_mut(&mut self, repo: &Option<String>) -> &mut Queue {
        let repo = self.repo_named(repo);
        &mut self.queues[repo]
    }

    fn batch_mut(&mut self, id: CheckRunId) -> Option<&mut Batch> {
        self.queues.iter_mut().flat_map(|queue| &mut queue.batches).find(|batch| batch.id == id)
    }

    fn finish_trial(&mut self, id: CheckRunId, results: Option<&[CheckResult]>) {
        self.placements.retain(|(job, _), _| *job != RemoteJob::Trial(id));
        let (Some(trial), Some(results)) = (self.trials.remove(&id), results) else { return };
        for at in self.positions_of::<Vec<_>>(trial.subject.tasks()) {
            let seen = results
                .iter()
                .filter(|result| (result.failed() && !result.blames(crate::model::Blame::Tip)) || result.is_flaky());
            self.tasks[at].history.failed_checks.extend(seen.map(|result| result.name.clone()));
        }
        match trial.subject {
            Subject::Base => {
                let queue = &mut self.queues[trial.repo];
                let (checks, _) = self.settings.of_repo(queue.repo.as_ref());
                for result in results.iter().filter(|result| checks.contains_key(&result.name)) {
                    let health = health_after(result, &trial.commit).unwrap_or(Health::Red);
                    queue.health.entry(result.name.clone()).or_insert(health);
                }
            }
            Subject::Batch { .. } => {
                if let Some(batch) = self.batch_mut(id) {
                    batch.stage = if results.iter().any(CheckResult::failed) { Stage::Failed } else { Stage::Passed };
                    batch.results = results.to_vec();
                }
            }
            Subject::Preview { task } => {
                if let Some(at) = self.position(&task) {
                    self.tasks[at].history.checks = results.to_vec();
                }
            }
        }
    }

    fn move_tip(&mut self, id: CheckRunId, commit: &CommitId) {
        let Some((repo, _)) = self.batch(id) else { return };
        let queue = &mut self.queues[repo];
        let Some(batch) = queue.batches.pop_front() else { return };
        (queue.tip, queue.rest, self.pooled) = (commit.clone(), None, false);
        queue.tip_unchecked = batch.results.iter().all(|result| result.owner.is_some());
        for result in batch.results.iter().filter(|result| result.owner.is_none()) {
            if let Some(health) = health_after(result, commit) {
                queue.health.insert(result.name.clone(), health);
            }
        }
        for at in batch.tasks {
            let TaskState { task, history, .. } = &mut self.tasks[at];
            let concerns_it = |result: &&CheckResult| result.owner.as_ref().is_none_or(|owner| *owner == task.id);
            // The checks that count for it are those that its work passed, not its mark.
            if history.commit.is_none() {
                history.checks = batch.results.iter().filter(concerns_it).cloned().collect();
            }
        }
    }
}

impl History {
    /// They were reached on code that has been withdrawn.
    fn forget_verdicts(&mut self) {
        (self.spent, self.forgiven, self.failed_resolutions, self.reprieved) = (0, 0, 0, false);
        (self.setback, self.rejected, self.conflict, self.held_failure) = (None, None, None, None);
        (self.checks, self.findings, self.question) = Default::default();
        self.head_start = HeadStart::Recalled;
    }
}

fn health_after(result: &CheckResult, commit: &CommitId) -> Option<Health> {
    match result.outcome {
        CheckOutcome::Passed | CheckOutcome::Cached | CheckOutcome::Flaky => Some(Health::Green { at: commit.clone() }),
        CheckOutcome::Known => Some(Health::Known(result.tests.clone())),
        CheckOutcome::Failed | CheckOutcome::Skipped => None,
    }
}
