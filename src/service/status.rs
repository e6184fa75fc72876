//! How runs stand.

use jiff::Timestamp;

use super::{Caller, Result, Run, Service};
use crate::engine::{self, Life, Phase, RemoteJob, Stage, State};
use crate::git::short_name;
use crate::model::Placement;
use crate::model::plan::{self, Draft};
use crate::protocol::*;
use crate::runner::Liveness;
use crate::store::{Replay, Store};

impl Service {
    pub fn status(&self, params: OfRun, _: &Caller) -> Result<Status> {
        self.run(params.run.as_deref())?.status()
    }

    pub fn list_runs(&self, _: NoParams, _: &Caller) -> Result<RunList> {
        let project = self.project()?;
        let Some(store) = Store::open(project.repo.common_dir())? else { return Ok(RunList { runs: Vec::new() }) };
        let summarise = |id: String| {
            let run = Run { project: project.clone(), store: Store::create(project.repo.common_dir())?, id };
            let (timeline, _) = run.timeline()?;
            let Status { run, state, branch, goal, tasks, usage, verified, integrated, .. } = run.status()?;
            let count = |state| tasks.iter().filter(|task| task.state == state).count();
            Ok(RunSummary {
                run,
                state,
                started: timeline.started,
                branch,
                tasks: tasks.len(),
                landed: count(TaskState::Landed),
                failed: count(TaskState::Failed),
                attempts: tasks.iter().map(|task| task.attempts).sum(),
                goal,
                time: super::report::time_spent(&timeline.spans),
                usage,
                verified,
                integrated,
            })
        };
        Ok(RunList { runs: store.runs()?.into_iter().map(summarise).collect::<Result<_>>()? })
    }
}

impl Run {
    pub(super) fn status(&self) -> Result<Status> {
        let (Replay { state, seq, .. }, liveness) = observe(&self.store, self.common_dir(), &self.id)?;
        let (run_state, reason) = standing(&state, &liveness);
        let (advisers, tasks): (Vec<_>, Vec<_>) = state.tasks.iter().partition(|held| held.task.kind.is_advisory());
        let others = state.queues.iter().filter(|queue| queue.is_used);
        Ok(Status {
            run: self.id.clone(),
            root: self.project.repo.root().display().to_string(),
            goal: state.spec.goal.clone(),
            queue: state.repos().flat_map(|repo| queue(&state, repo)).collect(),
            state: run_state,
            reason,
            waiting_until: state
                .next_rest_end(Timestamp::now())
                .filter(|_| liveness.is_alive())
                .map(|until| format!("{until:.0}")),
            pid: if let Liveness::Alive { pid } = liveness { pid } else { None },
            branch: state.branch(),
            base_branch: state.spec.base_branch.as_deref().map(|branch| short_name(branch).into()),
            verified: state.verified(),
            integrated: state.is_integrated(),
            seq,
            usage: state.tasks.iter().filter_map(usage).reduce(|total, usage| total + usage),
            tasks: tasks.into_iter().map(|task| task_status(task, &liveness)).collect(),
            jobs: state.placements.iter().map(|placed| job_status(&state, placed)).collect(),
            advisers: advisers.into_iter().map(adviser).collect(),
            suggestions: state.suggestions.iter().map(suggestion).collect(),
            repos: others
                .filter_map(|queue| {
                    Some(RepoStatus { name: queue.repo.clone()?, base: queue.base.clone(), tip: queue.tip.clone() })
                })
                .collect(),
            requests: state.requests.iter().cloned().collect(),
            base: state.spec.base.clone(),
            tip: state.home().tip.clone(),
            warnings: state.warnings.iter().cloned().chain(self.half_integrated(&state)).collect(),
        })
    }
}

/// The journal and the runner as they were at one moment. A run that ends in between must not look interrupted.
fn observe(store: &Store, common_dir: &std::path::Path, run: &str) -> Result<(Replay, Liveness)> {
    loop {
        let (replay, liveness) = (store.replay(run)?, Liveness::of(common_dir, run)?);
        if liveness.is_alive() || store.last_seq(run)? == replay.seq {
            return Ok((replay, liveness));
        }
    }
}

fn standing(state: &State, liveness: &Liveness) -> (RunState, Option<String>) {
    match (&state.life, liveness) {
        // Commands may have changed a run since it ended.
        (Life::Over { state: RunState::Failed | RunState::Paused, .. }, _) if state.is_complete() => {
            (RunState::Completed, None)
        }
        (Life::Over { state: RunState::Completed | RunState::Failed, reason: None }, _) if state.open() > 0 => {
            (RunState::Paused, Some("it has new work, which `laneway resume` starts".into()))
        }
        (Life::Over { state: end, reason: Some(reason) }, _)
            if ["needs an answer", "needs approval", "needs a decision"].iter().any(|wait| reason.ends_with(wait))
                && state.count(&[Phase::Asking, Phase::Unapproved]) + state.suggestions.len() == 0 =>
        {
            (*end, None)
        }
        (Life::Over { state: end, reason }, _) => match &state.integration {
            engine::Integration::Failed(cause) => (*end, Some(cause.clone())),
            engine::Integration::Idle | engine::Integration::Running => (*end, reason.clone()),
        },
        (_, Liveness::Gone { cause: Some(cause) }) => (RunState::Paused, Some(cause.clone())),
        (_, Liveness::Gone { cause: None }) => (RunState::Interrupted, Some("its runner died".into())),
        (Life::Ending(ending), _) if ending.state == RunState::Paused => {
            (RunState::Paused, Some(ending.reason.clone()))
        }
        (Life::Ending(ending), _) => (RunState::Running, Some(ending.reason.clone())),
        (Life::Going, _) => {
            let rest = state.all_rests().find(|rest| rest.holds_at(Timestamp::now()));
            let until =
                |until: Option<Timestamp>| until.map(|until| format!("; waiting until {until:.0}")).unwrap_or_default();
            let unplaced = state.placements.values().find_map(|placement| {
                if let Placement::Waiting { reason } = placement { Some(reason.clone()) } else { None }
            });
            (RunState::Running, rest.map(|rest| format!("{}{}", rest.reason, until(rest.until))).or(unplaced))
        }
    }
}

fn queue(state: &State, at: usize) -> Vec<QueuedBatch> {
    let repo = &state.queues[at].repo;
    let batches = state.queues[at].batches.iter().map(|batch| {
        let stage = match batch.stage {
            Stage::Merging => QueueStage::Merging,
            Stage::Checking => QueueStage::Checking,
            Stage::Passed => QueueStage::Passed,
            Stage::Failed => QueueStage::Failed,
            Stage::Landing => QueueStage::Landing,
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

fn job_status(state: &State, ((job, queue), placement): (&(RemoteJob, String), &Placement)) -> JobStatus {
    let (kind, tasks) = match job {
        RemoteJob::Task(task) => (SpanKind::Agent, vec![task.clone()]),
        RemoteJob::Trial(id) => {
            (SpanKind::Check, state.trials.get(id).map(|trial| trial.subject.tasks().into()).unwrap_or_default())
        }
    };
    let worker = if let Placement::Taken { worker } = placement { Some(worker.clone()) } else { None };
    JobStatus { tasks, kind, queue: queue.clone(), worker }
}

fn usage(held: &engine::TaskState) -> Option<Usage> {
    [held.history.usage, held.history.live_usage].into_iter().flatten().reduce(|earlier, live| earlier + live)
}

fn adviser(held: &engine::TaskState) -> Adviser {
    Adviser {
        id: held.task.id.clone(),
        done: held.phase.is_final(),
        usage: usage(held),
        findings: held.history.findings.clone(),
    }
}

fn proposal(task: &plan::Task) -> SuggestedTask {
    let text = task.instruction.text().to_owned();
    let (prompt, run) = if task.uses_agent() { (Some(text), None) } else { (None, Some(text)) };
    let commands = run.into_iter().chain(task.checks.clone()).collect();
    SuggestedTask { id: task.id.clone(), title: task.title.clone(), needs: task.needs.clone(), prompt, commands }
}

fn suggestion((&id, draft): (&u32, &Draft)) -> Suggestion {
    let add = plan::inline(draft.tasks.clone()).tasks.iter().map(proposal).collect();
    let supersede = draft.supersede.keys().cloned().collect();
    Suggestion { id, reason: draft.reason.clone(), add, supersede }
}

fn task_status(held: &engine::TaskState, liveness: &Liveness) -> TaskStatus {
    let engine::TaskState { task, phase, history, .. } = held;
    let state = match phase {
        Phase::Unready | Phase::Ready => TaskState::Pending,
        Phase::Working if liveness.is_alive() => TaskState::Running,
        Phase::Working => TaskState::Interrupted,
        Phase::Checking | Phase::AwaitingReview | Phase::Reviewing => TaskState::Reviewing,
        Phase::Asking => TaskState::Asking,
        Phase::Queued => TaskState::Queued,
        Phase::Conflicted => TaskState::Conflicted,
        Phase::Waiting => TaskState::Waiting,
        Phase::Unapproved => TaskState::Approval,
        Phase::Landed | Phase::Advised => TaskState::Landed,
        Phase::Failed => TaskState::Failed,
        Phase::Blocked => TaskState::Blocked,
        Phase::Skipped => TaskState::Skipped,
    };
    let checks = history.checks.iter().map(|result| CheckStatus {
        name: result.name.clone(),
        outcome: result.outcome,
        tests: result.tests.iter().cloned().collect(),
        log: result.failure.as_ref().map(|failure| failure.log.clone()),
    });
    let flaky = history.checks.iter().filter(|result| !result.flaky.is_empty()).map(ToString::to_string);
    TaskStatus {
        id: task.id.clone(),
        title: task.title.clone(),
        needs: task.needs.clone(),
        source: task.origin.as_ref().map(Into::into),
        repo: task.repo.clone(),
        superseded_by: task.superseded_by.clone(),
        worker: history.worker.clone(),
        read_only: task.is_read_only(),
        agent: history.agent.clone(),
        state,
        attempts: history.spent,
        commit: history.commit.clone(),
        reason: history.reason.clone(),
        question: history.question.clone().filter(|_| *phase == Phase::Asking),
        proposal: (*phase == Phase::Unapproved).then(|| proposal(task)),
        work: history.work.as_ref().map(|work| work.reference.clone()),
        message: Some(history.message.clone()).filter(|message| !message.is_empty()),
        usage: usage(held),
        checks: checks.collect(),
        findings: history.findings.clone(),
        warnings: history.warnings.iter().cloned().chain(held.concerns()).chain(flaky).collect(),
    }
}
