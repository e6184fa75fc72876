//! How the events of one task change the state.

use std::sync::Arc;

use crate::engine::state::*;
use crate::engine::{RemoteJob, Retry, TaskEvent};
use crate::model::plan::{Graph, Task, TaskId, TaskKind};
use crate::model::{Assignment, AttemptResult, EarlierFailure, FailureKind, Note, Outcome, Rejection, Role};

impl State {
    pub(super) fn apply_to_task(&mut self, at: usize, event: &TaskEvent) {
        let entry = &mut self.tasks[at];
        match event {
            TaskEvent::Added { .. } => {}
            TaskEvent::Imported { work, paths } => {
                entry.output.work = Some(work.clone());
                entry.verdicts.accepted_paths = paths.clone();
                if matches!(entry.task.kind, TaskKind::Merge(_) | TaskKind::Revert) && work.unresolved.is_empty() {
                    entry.output.merging = Merging::Imported;
                }
                self.reconsider(at);
            }
            TaskEvent::ApprovalRequested {} => entry.conversation.approval = Approval::Asked,
            TaskEvent::Approved {} => {
                entry.conversation.approval = Approval::Given;
                self.reconsider(at);
            }

            TaskEvent::Started(assignment) | TaskEvent::ReviewStarted(assignment) => {
                self.start_assignment(at, assignment)
            }
            TaskEvent::Used(usage) => {
                if let Some(running) = &mut entry.attempts.running {
                    running.usage = Some(*usage);
                }
            }
            TaskEvent::Steered { text } => entry.conversation.steers.push(text.clone()),
            TaskEvent::SteerDelivered { .. } => entry.conversation.steers_delivered += 1,
            TaskEvent::AttemptFinished(result) => self.finish_assignment(at, result),
            TaskEvent::Asked { question } => {
                entry.conversation.questions += 1;
                self.enter(at, Phase::Asking { question: question.clone() });
            }
            TaskEvent::Answered { answer } => {
                if let Phase::Asking { question } = &entry.phase {
                    entry.conversation.answers.push((question.clone(), answer.clone()));
                }
                self.enter(at, Phase::Ready);
            }
            TaskEvent::ScopeAmended { paths } => entry.verdicts.amended_paths = paths.clone(),
            TaskEvent::Warning { note } => {
                if !entry.warnings.contains(note) {
                    entry.warnings.push(note.clone());
                }
            }

            TaskEvent::Checking {} => self.enter(at, Phase::Checking),
            TaskEvent::ReviewRequested {} => self.enter(at, Phase::AwaitingReview),
            TaskEvent::Queued {} => {
                entry.output.merging.resolve();
                self.enter(at, Phase::Queued);
            }
            TaskEvent::Rejected(rejection) => self.reject(at, rejection),
            TaskEvent::Rechecked {} => entry.verdicts.is_last_recheck = true,
            TaskEvent::Accepted { reason } => entry.accept(reason),
            TaskEvent::Conflicted { paths, batch } => {
                entry.output.merging = Merging::Conflicted { paths: paths.clone(), batch: *batch };
                self.enter(at, Phase::Conflicted);
            }
            TaskEvent::Released {} => {
                self.index.resolvers.insert(at);
                self.enter(at, Phase::Ready);
            }
            TaskEvent::Waiting { cause } => self.enter(at, Phase::Waiting { cause: cause.clone() }),

            TaskEvent::Recalled { .. } => {
                entry.recall();
                self.index.head_starts.remove(&at);
                self.index.claim_holders.remove(&at);
                self.index.resolvers.remove(&at);
                self.enter(at, Phase::Ready);
            }
            TaskEvent::CaughtUp {} => {
                entry.forget_stall();
                self.index.head_starts.remove(&at);
            }
            TaskEvent::Stalled { cause } => {
                entry.head_start = HeadStart::Stalled { cause: cause.clone() };
                self.enter(at, Phase::Ready);
            }

            TaskEvent::Arrived { commit } => {
                entry.commits.work = Some(commit.clone());
                self.enter(at, Phase::Queued);
            }
            TaskEvent::Landed { commit, mark } => {
                entry.commits.work = Some(commit.clone());
                entry.commits.mark = mark.clone();
                self.landed.push(at);
                self.enter(at, Phase::Landed);
            }
            TaskEvent::SentBack { checks } => self.send_back(at, checks),
            TaskEvent::Reopened { after, note } => {
                entry.start_afresh(note);
                self.remove_from_landed(at);
                self.add_needs(at, after);
                self.enter(at, Phase::Ready);
            }
            TaskEvent::Advised {} => {
                match entry.task.kind {
                    TaskKind::Judge => self.last_judgement = Some(Judgement { judge: at, landed: self.landed.len() }),
                    TaskKind::FinalReview => {}
                    _ => self.last_judgement = None,
                }
                self.enter(at, Phase::Advised);
            }
            TaskEvent::Superseded { by } => {
                Arc::make_mut(&mut entry.task).superseded_by = by.clone();
                self.add_needs(at, by);
                self.enter(at, Phase::Ready);
            }
            TaskEvent::Moved { to } => self.enter(at, Phase::Skipped { moved_to: Some(to.clone()) }),
            TaskEvent::Failed { cause } => {
                self.has_failure_since_resume = true;
                self.enter(at, Phase::Failed { cause: cause.clone() });
            }
            TaskEvent::Blocked { by } => self.enter(at, Phase::Blocked { by: by.clone() }),
            TaskEvent::Unblocked {} => self.enter(at, Phase::Ready),
            TaskEvent::Retried(retry) => {
                entry.retry(retry);
                self.has_failure_since_resume = false;
                self.enter(at, Phase::Ready);
            }
            TaskEvent::Skipped {} => self.enter(at, Phase::Skipped { moved_to: None }),
        }
    }

    pub(super) fn add_tasks(&mut self, tasks: Vec<Arc<Task>>) {
        for task in tasks {
            let repo = self.repo_named(&task.repo);
            self.queues[repo].is_used |= task.brings_work() && !task.kind.is_advisory();
            self.index.positions.insert(task.id.clone(), self.tasks.len());
            self.tasks.push(TaskState::new(task, repo));
        }
        self.rebuild_graph();
    }

    fn add_needs(&mut self, at: usize, needs: &[TaskId]) {
        Arc::make_mut(&mut self.tasks[at].task).needs.extend_from_slice(needs);
        self.rebuild_graph();
    }

    /// New dependents lengthen the paths of the tasks that they need, and so change the order of ready tasks.
    fn rebuild_graph(&mut self) {
        self.index.graph = Graph::new(self.tasks.iter().map(|entry| &*entry.task));
        for at in 0..self.tasks.len() {
            let needs = &self.index.graph.needs[at];
            self.tasks[at].unmet = needs.iter().filter(|&&need| !self.tasks[need].phase.is_met()).count();
            self.reconsider(at);
        }
    }

    /// Works out again whether a task that has not started may.
    fn reconsider(&mut self, at: usize) {
        if self.tasks[at].phase.is_pending() {
            self.enter(at, Phase::Ready);
        }
    }

    /// This is the one place where a task's phase changes, and with it every index that follows from the phase.
    fn enter(&mut self, at: usize, phase: Phase) {
        let phase = if phase == Phase::Ready { self.phase_when_free(at) } else { phase };
        let entry = &mut self.tasks[at];
        let index = &mut self.index;
        let before = std::mem::replace(&mut entry.phase, phase);
        let phase = &entry.phase;

        index.by_phase.entry(before.kind()).or_default().remove(&(entry.queue_order, at));
        index.last_queue_order += 1;
        // Of ready tasks, the one with the longest path ahead of it goes first. Any other phase is first in, first out.
        entry.queue_order =
            if *phase == Phase::Ready { u64::MAX - index.graph.rank[at] } else { index.last_queue_order };
        index.by_phase.entry(phase.kind()).or_default().insert((entry.queue_order, at));

        // A task that waits for a prerequisite must not hold what that prerequisite may need.
        let is_idle = phase.is_final() || (*phase == Phase::Unready && !index.head_starts.contains_key(&at));
        if is_idle {
            index.claim_holders.remove(&at);
        } else if !phase.is_pending() && !entry.claim.is_empty() {
            index.claim_holders.insert(at);
        }
        if is_idle || phase.kind() == PhaseKind::Waiting {
            index.resolvers.remove(&at);
        }
        if !phase.is_met() && (entry.commits.work.is_some() || !entry.commits.earlier.is_empty()) {
            index.half_landed.insert(at);
        } else {
            index.half_landed.remove(&at);
        }
        for queue in &mut self.queues {
            queue.suspects.remove(&at);
        }
        let is_met = phase.is_met();
        if is_met != before.is_met() {
            for next in self.index.graph.dependents[at].clone() {
                let dependent = &mut self.tasks[next];
                dependent.unmet = if is_met { dependent.unmet - 1 } else { dependent.unmet + 1 };
                self.reconsider(next);
            }
        }
    }

    /// The phase of a task for which nothing is being done.
    fn phase_when_free(&mut self, at: usize) -> Phase {
        let is_skipped = |id: &TaskId| self.task(id).is_some_and(|other| other.phase.kind() == PhaseKind::Skipped);
        let lacks_a_replacement = self.tasks[at].task.superseded_by.iter().any(is_skipped);
        let entry = &mut self.tasks[at];
        if entry.unmet > 0 {
            Phase::Unready
        } else if lacks_a_replacement {
            Phase::Skipped { moved_to: None }
        } else if entry.needs_no_agent() {
            Phase::Queued
        } else if entry.output.merging == Merging::Imported {
            entry.output.merging = Merging::Untried;
            Phase::Queued
        } else if entry.lacks_approval() {
            Phase::Unapproved
        } else {
            Phase::Ready
        }
    }

    fn start_assignment(&mut self, at: usize, assignment: &Assignment) {
        let attempts = &mut self.tasks[at].attempts;
        attempts.started = assignment.number;
        attempts.running = Some(Running { assignment: assignment.clone(), usage: None });
        if assignment.role != Role::Review {
            attempts.last_agent = assignment.agent.clone();
        }
        self.index.busy.insert(at);
        if !assignment.ahead.is_empty() {
            self.index.head_starts.insert(at, self.positions_of(&assignment.ahead));
        }
        self.enter(at, if assignment.role == Role::Review { Phase::Reviewing } else { Phase::Working });
    }

    fn finish_assignment(&mut self, at: usize, result: &AttemptResult) {
        self.index.busy.remove(&at);
        let job = RemoteJob::Attempt(self.id(at));
        self.placements.retain(|(placed, _), _| *placed != job);
        let entry = &mut self.tasks[at];
        let Some(Running { assignment, usage }) = entry.attempts.running.take() else { return };
        // After a crash, the journal may know of more usage than the attempt wrote down.
        let usage = usage.or(result.usage);
        self.spend = self.spend.plus(usage);
        entry.attempts.spend = entry.attempts.spend.plus(usage);
        entry.attempts.usage = entry.attempts.usage.into_iter().chain(usage).reduce(|earlier, more| earlier + more);
        // A resolution that merges cleanly starts no agent.
        let has_worked = result.used_tools || (result.outcome.is_answer() && assignment.role != Role::Resolve);
        if usage.is_none() && assignment.agent.is_some() && has_worked {
            entry.attempts.has_unreported_usage = true;
        }
        entry.count_attempt(assignment.role, result);
        entry.take_output(&assignment, result);
        if let (Some(agent), Some(usage)) = (&assignment.agent, usage) {
            self.record_priced_usage(agent, usage);
        }
        if assignment.role.spends_an_attempt() && result.outcome.is_judged() {
            self.has_pooled = false;
        }
        // Only a probe ends a backoff. Work that was under way when the outage began says nothing of its end.
        if let Some(agent) = &assignment.agent
            && assignment.probe
            && result.outcome.is_answer()
        {
            for key in self.backoff_keys(agent) {
                self.agent_backoffs.remove(&key);
            }
        }
        match self.tasks[at].phase {
            Phase::Working => self.enter(at, Phase::Ready),
            Phase::Reviewing => self.enter(at, Phase::AwaitingReview),
            _ => {}
        }
    }

    fn reject(&mut self, at: usize, rejection: &Rejection) {
        let entry = &mut self.tasks[at];
        let queue = &mut self.queues[entry.queue()];
        let work = entry.output.work.clone();
        if let Rejection::Checks { failures } = rejection {
            entry.verdicts.checks = failures.clone();
            queue.suspects.clear();
            for result in failures.iter().filter(|result| result.is(FailureKind::Check)) {
                let earlier = work.clone().map(|work| EarlierFailure { work, result: result.clone() });
                entry.verdicts.earlier_failures.extend(earlier);
            }
        }
        entry.verdicts.rejected = Some(Rejected { rejection: rejection.clone(), work, tip: queue.tip.clone() });
        self.enter(at, Phase::Ready);
    }

    /// The landed commits stay on the branch, so the repair starts from the tip with no earlier work.
    fn send_back(&mut self, at: usize, checks: &[String]) {
        let landed: Vec<_> =
            self.repos().filter_map(|repo| Some((repo, self.tasks[at].commit_in(repo)?.clone()))).collect();
        let entry = &mut self.tasks[at];
        let mut earlier = std::mem::take(&mut entry.commits).earlier;
        // Only the first time brings fresh attempts, so that repairs and final checks cannot take turns for ever.
        if earlier.is_empty() {
            entry.attempts.spent_before_retry = entry.attempts.spent;
        }
        earlier.extend(landed);
        entry.verdicts.is_last_recheck = false;
        entry.commits.earlier = earlier;
        entry.output.work = None;
        entry.output.merging = Merging::Untried;
        entry.verdicts.earlier_failures.clear();
        entry.verdicts.suspect_checks.extend(checks.iter().cloned());
        let queue = &mut self.queues[entry.repo];
        queue.needs_clean_checks = true;
        for name in checks {
            if let Some(health) = queue.health.get_mut(name) {
                *health = Health::Red;
            }
        }
        self.remove_from_landed(at);
        self.enter(at, Phase::Ready);
    }

    fn remove_from_landed(&mut self, at: usize) {
        if self.landed[..self.integrated].contains(&at) {
            self.integrated -= 1;
        }
        self.landed.retain(|&landed| landed != at);
    }
}

impl TaskState {
    fn count_attempt(&mut self, role: Role, result: &AttemptResult) {
        let attempts = &mut self.attempts;
        attempts.costly_outages = match &result.outcome {
            Outcome::Outage(outage) if result.used_tools && outage.resets_at.is_none() => attempts.costly_outages + 1,
            Outcome::Outage(_) => attempts.costly_outages,
            Outcome::Lost { .. } => attempts.costly_outages + 1,
            _ => 0,
        };
        if role.spends_an_attempt() && result.outcome.is_judged() {
            attempts.spent += 1;
        }
        match result.outcome {
            Outcome::Completed => attempts.failed_resolutions = 0,
            Outcome::Rejected { .. } | Outcome::Unchanged if role == Role::Resolve => attempts.failed_resolutions += 1,
            _ => {}
        }
    }

    fn take_output(&mut self, assignment: &Assignment, result: &AttemptResult) {
        self.verdicts.is_last_recheck = false;
        match &result.outcome {
            Outcome::Reviewed { findings } => self.verdicts.findings = findings.clone(),
            Outcome::Drafted { draft } => self.output.draft = Some(draft.clone()),
            Outcome::Completed => {
                self.verdicts.rejected = None;
                self.output.merging.resolve();
            }
            _ => {}
        }
        if assignment.role == Role::Review {
            return;
        }
        let output = &mut self.output;
        output.learnings.extend(result.learnings.iter().cloned());
        output.session = result.session.clone().or(output.session.take());
        output.tests_changed = result.tests_changed.clone().or(output.tests_changed.take());
        if let Some(work) = &result.work {
            // Carrying the user's work onto the tip does not make it an agent's.
            let is_only_carried = assignment.role == Role::Resolve;
            let author = output
                .work
                .as_ref()
                .map_or(work.author, |earlier| if is_only_carried { earlier.author } else { work.author });
            output.work = Some(crate::model::Work { author, ..work.clone() });
            output.begun_on = Some(assignment.base.clone());
            if self.head_start == HeadStart::Recalled && self.phase == Phase::Working {
                self.head_start = HeadStart::Forfeited;
            }
        }
        // What dependents need is the report on the work, not the one on a later merge.
        if result.outcome.is_judged() && assignment.role != Role::Resolve {
            output.message = result.message.clone();
            output.follow_ups.extend(result.follow_ups.iter().cloned());
            self.verdicts.concerns = result.concerns.iter().cloned().map(Note::from).collect();
        }
    }

    fn accept(&mut self, reason: &str) {
        let Some(rejected) = self.verdicts.rejected.take() else { return };
        match rejected.rejection {
            Rejection::Scope { paths } => self.verdicts.accepted_paths.extend(paths),
            Rejection::Additions { links, oversized, folders, paths } => {
                self.verdicts.accepted_paths.extend([links, oversized, folders, paths].concat());
            }
            Rejection::Checks { .. } => {
                self.output.tests_changed = Some(reason.into());
                self.verdicts.earlier_failures.clear();
            }
            _ => {}
        }
        self.verdicts.concerns.push(Note::Accepted { reason: reason.into() });
        // A repair that was cut short has passed no gate, so what lands is the work that was judged.
        self.output.work = rejected.work;
        self.output.merging = Merging::Untried;
    }

    fn retry(&mut self, retry: &Retry) {
        if let Some(task) = &retry.reworded {
            // An approval was for the task as the person had read it.
            let reads_differently = task.instruction != self.task.instruction || task.checks != self.task.checks;
            if reads_differently {
                self.conversation.revision += 1;
                self.conversation.approval = Approval::Unasked;
            }
            self.claim = task.claim();
            self.task = task.clone();
            self.output.session = None;
        }
        self.attempts.spent_before_retry = self.attempts.spent;
        self.attempts.failed_resolutions = 0;
        self.conversation.note = retry.note.clone();
        self.verdicts.is_last_recheck = false;
        self.forget_stall();
        if let Some(rejected) = &mut self.verdicts.rejected {
            rejected.work = None;
        }
        if retry.work.is_some() {
            self.output.work = retry.work.clone();
            self.verdicts.rejected = None;
            self.verdicts.earlier_failures.clear();
            // With nothing to tell an agent, the user's work needs one only if it conflicts with the tip.
            if retry.note.is_none() && retry.reworded.is_none() && !self.output.merging.needs_resolving() {
                self.output.merging = Merging::ByHand;
            }
        }
    }

    fn forget_stall(&mut self) {
        if matches!(self.head_start, HeadStart::Stalled { .. }) {
            self.head_start = HeadStart::Allowed;
        }
    }

    /// The verdicts so far were reached on code that has been withdrawn.
    fn recall(&mut self) {
        self.attempts.spent = 0;
        self.attempts.spent_before_retry = 0;
        self.attempts.failed_resolutions = 0;
        self.output.merging = Merging::Untried;
        let Verdicts { concerns, amended_paths, accepted_paths, .. } = std::mem::take(&mut self.verdicts);
        self.verdicts = Verdicts { concerns, amended_paths, accepted_paths, ..Verdicts::default() };
        self.head_start = HeadStart::Recalled;
    }

    /// Only what the task has cost stays, with the counters that name its refs and questions.
    fn start_afresh(&mut self, note: &str) {
        let Attempts { running, started, usage, has_unreported_usage, spend, .. } = std::mem::take(&mut self.attempts);
        let Conversation { revision, questions, .. } = self.conversation;
        self.attempts = Attempts { running, started, usage, has_unreported_usage, spend, ..Attempts::default() };
        self.conversation =
            Conversation { revision: revision + 1, questions, note: Some(note.into()), ..Conversation::default() };
        self.output = Output::default();
        self.verdicts = Verdicts::default();
        self.commits = Commits::default();
        self.head_start = HeadStart::default();
        self.warnings.clear();
    }
}
