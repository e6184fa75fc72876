//! Says how one run stands, and lists all runs.

use jiff::Timestamp;

use super::{Caller, Result, Run, Service};
use crate::engine::{self, BatchStage, End, Phase, RemoteJob, RunPhase, State};
use crate::git::short_name;
use crate::model::plan::{self, Draft};
use crate::model::{self, Placement};
use crate::present;
use crate::protocol::*;
use crate::runner::Liveness;
use crate::store::{Replay, Standing, Store, Summary, time_spent};

impl Service {
    pub fn status(&self, params: OfRun, _: &Caller) -> Result<Status> {
        self.run(params.run.as_deref())?.status()
    }

    pub fn list_runs(&self, _: NoParams, _: &Caller) -> Result<RunList> {
        let project = self.project()?;
        let common_dir = project.repo.common_dir();
        let mut list = RunList { runs: Vec::new(), unreadable: Vec::new() };
        let Some(store) = Store::open(common_dir)? else { return Ok(list) };
        for run in store.runs()? {
            // The runner is looked for first, so that a run that ends in between does not look interrupted.
            let liveness = Liveness::of(common_dir, &run)?;
            match store.summary(&run) {
                Ok(mut summary) => {
                    if liveness.is_alive() {
                        let (timeline, _) = store.live_timeline(&run)?;
                        summary.time = time_spent(&timeline.spans);
                    }
                    list.runs.push(run_summary(run, summary, &liveness));
                }
                Err(error) if error.is_unreadable() => {
                    list.unreadable.push(UnreadableRun { run, reason: error.to_string() });
                }
                Err(error) => return Err(error.into()),
            }
        }
        Ok(list)
    }
}

fn run_summary(run: String, summary: Summary, liveness: &Liveness) -> RunSummary {
    let state = match (summary.standing, liveness) {
        (Standing::Over(state), _) => state,
        (_, Liveness::Gone { fault: None }) => RunState::Interrupted,
        (_, Liveness::Gone { fault: Some(_) }) | (Standing::Unfinished { is_pausing: true }, _) => RunState::Paused,
        (Standing::Unfinished { is_pausing: false }, _) => RunState::Running,
    };
    RunSummary {
        branch: model::branch_of(&run),
        run,
        state,
        started: summary.started,
        tasks: summary.tasks,
        landed: summary.landed,
        failed: summary.failed,
        attempts: summary.attempts,
        goal: summary.goal,
        time: summary.time,
        usage: summary.usage,
        verified: summary.verified,
        integrated: summary.integrated,
    }
}

impl Run {
    pub(super) fn status(&self) -> Result<Status> {
        let (Replay { state, seq, .. }, liveness) = self.observe()?;
        let now = Timestamp::now();
        let is_running = liveness.is_alive() && !state.is_over();
        let standing = standing(&state, &liveness, now);
        let offers = if is_running { state.offers_while_running() } else { state.offers_at_rest(&standing) };
        let mut status = Status {
            run: self.id.clone(),
            root: self.project.repo.root().display().to_string(),
            goal: state.spec.goal.clone(),
            queue: state.repos().flat_map(|repo| queued_batches(&state, repo)).collect(),
            state: standing.state,
            reason: standing.cause.as_ref().map(ToString::to_string),
            cause: standing.cause.as_ref().map(Cause::from),
            actions: present::actions(&self.id, &offers),
            waiting_until: None,
            pid: if let Liveness::Alive { pid } = liveness { pid } else { None },
            branch: state.branch(),
            base_branch: state.spec.base_branch.as_deref().map(|branch| short_name(branch).into()),
            verified: state.verified(),
            integrated: state.is_integrated(),
            seq,
            usage: state.total_usage(),
            tasks: Vec::new(),
            jobs: state
                .placements
                .iter()
                .map(|((job, queue), placement)| job_status(&state, job, queue, placement))
                .collect(),
            advisers: Vec::new(),
            suggestions: state.suggestions.iter().map(|(&id, draft)| suggestion(id, draft)).collect(),
            repos: state.queues.iter().filter_map(repo_status).collect(),
            requests: state.pull_requests.iter().cloned().collect(),
            base: state.spec.base.clone(),
            tip: state.home().tip.clone(),
            warnings: state.warnings.iter().map(ToString::to_string).chain(self.half_integrated(&state)).collect(),
        };
        for (at, entry) in state.tasks.iter().enumerate() {
            if entry.task.kind.is_advisory() {
                status.advisers.push(adviser(entry));
            } else {
                status.tasks.push(task_status(&state, at, &liveness));
            }
        }
        if is_running && liveness.suspended_pid().is_some() {
            let Problem { message, actions, .. } = present::runner_suspended(&self.id);
            status.state = RunState::Paused;
            status.reason = Some(message);
            status.cause = Some(CauseKind::RunnerSuspended.into());
            status.actions = actions;
        } else if is_running {
            describe_waiting(&mut status, &state, now);
        }
        Ok(status)
    }

    /// Returns the journal and the runner as they were at one moment, so that a run that ends in between does not
    /// look interrupted.
    fn observe(&self) -> Result<(Replay, Liveness)> {
        loop {
            let replay = self.store.replay(&self.id)?;
            let liveness = self.liveness()?;
            if liveness.is_alive() || self.store.last_seq(&self.id)? == replay.seq {
                return Ok((replay, liveness));
            }
        }
    }
}

fn standing(state: &State, liveness: &Liveness, now: Timestamp) -> End {
    match (&state.phase, liveness) {
        (RunPhase::Over(_), _) | (_, Liveness::Gone { fault: None }) => state.standing_at_rest(),
        (_, Liveness::Gone { fault: Some(message) }) => {
            End { state: RunState::Paused, cause: Some(model::Cause::Fault { message: message.clone() }) }
        }
        (RunPhase::ShuttingDown(shutdown), _) => {
            let state = if shutdown.state == RunState::Paused { RunState::Paused } else { RunState::Running };
            End { state, cause: Some(shutdown.cause.clone()) }
        }
        (RunPhase::Running, _) => {
            let backoff = state.backoffs().find(|backoff| backoff.holds_at(now));
            End { state: RunState::Running, cause: backoff.map(|backoff| backoff.cause.clone()) }
        }
    }
}

/// Adds what a live run waits for: the end of an outage, or a worker.
fn describe_waiting(status: &mut Status, state: &State, now: Timestamp) {
    status.waiting_until = state.next_backoff_end(now).map(|until| format!("{until:.0}"));
    if state.phase != RunPhase::Running {
        return;
    }
    if let Some(reason) = &mut status.reason {
        let backoff = state.backoffs().find(|backoff| backoff.holds_at(now));
        if let Some(until) = backoff.and_then(|backoff| backoff.until) {
            *reason += &format!("; waiting until {until:.0}");
        }
        return;
    }
    for placement in state.placements.values() {
        if let Placement::Waiting { reason } = placement {
            status.reason = Some(reason.clone());
            status.cause = Some(CauseKind::NoWorker.into());
            return;
        }
    }
}

/// The plan's own repository is no entry of `repos`, and nor is one that no task works in.
fn repo_status(queue: &engine::Queue) -> Option<RepoStatus> {
    let name = queue.repo.clone()?;
    if !queue.is_used {
        return None;
    }
    Some(RepoStatus { name, base: queue.base.clone(), tip: queue.tip.clone() })
}

fn queued_batches(state: &State, at: usize) -> Vec<QueuedBatch> {
    let repo = &state.queues[at].repo;
    let batches = state.queues[at].batches.iter().map(|batch| {
        let stage = match batch.stage {
            BatchStage::Merging => QueueStage::Merging,
            BatchStage::Checking => QueueStage::Checking,
            BatchStage::Merged | BatchStage::Passed { .. } => QueueStage::Passed,
            BatchStage::Failed { .. } => QueueStage::Failed,
            BatchStage::Landing { .. } => QueueStage::Landing,
        };
        QueuedBatch { repo: repo.clone(), tasks: state.ids(&batch.tasks), stage }
    });
    let waiting = QueuedBatch {
        repo: repo.clone(),
        tasks: state.ids(&state.unbatched(at).collect::<Vec<_>>()),
        stage: QueueStage::Waiting,
    };
    batches.chain([waiting]).filter(|batch| !batch.tasks.is_empty()).collect()
}

fn job_status(state: &State, job: &RemoteJob, queue: &str, placement: &Placement) -> JobStatus {
    let worker = if let Placement::Taken { worker } = placement { Some(worker.clone()) } else { None };
    let queue = queue.to_owned();
    match job {
        RemoteJob::Attempt(task) => JobStatus { tasks: vec![task.clone()], kind: SpanKind::Agent, queue, worker },
        RemoteJob::CheckRun(id) => {
            let tasks: Vec<String> =
                state.check_runs.get(id).map(|check_run| check_run.subject.tasks().into()).unwrap_or_default();
            JobStatus { tasks, kind: SpanKind::Check, queue, worker }
        }
    }
}

fn adviser(entry: &engine::TaskState) -> Adviser {
    Adviser {
        id: entry.task.id.clone(),
        done: entry.phase.is_final(),
        usage: entry.attempts.total_usage(),
        findings: entry.verdicts.findings.clone(),
    }
}

fn proposal(task: &plan::Task) -> SuggestedTask {
    let text = task.instruction.text().to_owned();
    let mut prompt = None;
    let mut commands = Vec::new();
    if task.uses_agent() {
        prompt = Some(text);
    } else {
        commands.push(text);
    }
    commands.extend(task.checks.iter().cloned());
    SuggestedTask { id: task.id.clone(), title: task.title.clone(), needs: task.needs.clone(), prompt, commands }
}

fn suggestion(id: u32, draft: &Draft) -> Suggestion {
    let add = plan::inline(draft.tasks.clone()).tasks.iter().map(proposal).collect();
    let supersede = draft.supersede.keys().cloned().collect();
    Suggestion { id, reason: draft.reason.clone(), add, supersede }
}

fn task_state(phase: &Phase, liveness: &Liveness) -> TaskState {
    match phase {
        Phase::Unready | Phase::Ready => TaskState::Pending,
        Phase::Working if liveness.is_alive() => TaskState::Running,
        Phase::Working => TaskState::Interrupted,
        Phase::Checking | Phase::AwaitingReview | Phase::Reviewing => TaskState::Reviewing,
        Phase::Asking { .. } => TaskState::Asking,
        Phase::Queued => TaskState::Queued,
        Phase::Conflicted => TaskState::Conflicted,
        Phase::Waiting { .. } => TaskState::Waiting,
        Phase::Unapproved => TaskState::Approval,
        Phase::Landed | Phase::Advised => TaskState::Landed,
        Phase::Failed { .. } => TaskState::Failed,
        Phase::Blocked { .. } => TaskState::Blocked,
        Phase::Skipped { .. } => TaskState::Skipped,
    }
}

fn task_status(run: &State, at: usize, liveness: &Liveness) -> TaskStatus {
    let entry = &run.tasks[at];
    let engine::TaskState { task, phase, attempts, output, verdicts, .. } = entry;
    let checks = verdicts.checks.iter().map(|result| CheckStatus {
        name: result.name.clone(),
        outcome: result.outcome,
        tests: result.tests.iter().cloned().collect(),
        log: result.failure.as_ref().map(|failure| failure.log.clone()),
    });
    let mut warnings: Vec<String> = entry.warnings.iter().chain(&entry.concerns()).map(ToString::to_string).collect();
    warnings.extend(verdicts.checks.iter().filter(|result| !result.flaky.is_empty()).map(ToString::to_string));
    TaskStatus {
        id: task.id.clone(),
        title: task.title.clone(),
        needs: task.needs.clone(),
        source: task.origin.as_ref().map(Into::into),
        repo: task.repo.clone(),
        superseded_by: task.superseded_by.clone(),
        worker: attempts.last_worker.clone(),
        read_only: task.is_read_only(),
        agent: attempts.last_agent.clone(),
        state: task_state(phase, liveness),
        attempts: attempts.spent,
        commit: entry.commits.work.clone(),
        reason: present::task_reason(entry),
        cause: entry.cause().as_ref().map(Cause::from),
        actions: present::actions(&run.spec.id, &run.offers_for(at)),
        question: if let Phase::Asking { question } = phase { Some(question.clone()) } else { None },
        proposal: (*phase == Phase::Unapproved).then(|| proposal(task)),
        work: output.work.as_ref().map(|work| work.reference.clone()),
        message: Some(output.message.clone()).filter(|message| !message.is_empty()),
        usage: attempts.total_usage(),
        checks: checks.collect(),
        findings: verdicts.findings.clone(),
        warnings,
    }
}
