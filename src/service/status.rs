//! How runs stand.

use jiff::Timestamp;

use super::{Caller, Result, Run, Service};
use crate::engine::{self, Integration, Life, Phase, Stage, State};
use crate::git::short_name;
use crate::protocol::{
    CheckStatus, NoParams, OfRun, QueueStage, QueuedBatch, RunList, RunState, RunSummary, Status, TaskState, TaskStatus,
};
use crate::runner::Presence;
use crate::store::{Replay, Store};

impl Service {
    pub fn status(&self, params: OfRun, _: &Caller) -> Result<Status> {
        self.run(params.run.as_deref())?.status()
    }

    pub fn list_runs(&self, _: NoParams, _: &Caller) -> Result<RunList> {
        let repo = self.project()?.repo;
        let Some(store) = Store::open(repo.common_dir())? else { return Ok(RunList { runs: Vec::new() }) };
        let summarise = |run: String| {
            let (Replay { state, started, .. }, presence) = observe(&store, repo.common_dir(), &run)?;
            Ok(RunSummary {
                run,
                state: standing(&state, &presence).0,
                started,
                branch: state.branch(),
                tasks: state.tasks.len(),
                landed: state.landed.len(),
                verified: state.verified(),
                integrated: state.is_integrated(),
            })
        };
        Ok(RunList { runs: store.runs()?.into_iter().map(summarise).collect::<Result<_>>()? })
    }
}

impl Run {
    pub(super) fn status(&self) -> Result<Status> {
        let (Replay { state, seq, .. }, presence) = observe(&self.store, self.common_dir(), &self.id)?;
        let (run_state, reason) = standing(&state, &presence);
        let tasks: Vec<TaskStatus> = state.tasks.iter().map(|task| task_status(task, &presence)).collect();
        Ok(Status {
            run: self.id.clone(),
            root: self.project.repo.root().display().to_string(),
            goal: state.spec.goal.clone(),
            queue: queue(&state),
            state: run_state,
            reason,
            waiting_until: state
                .next_rest_end(Timestamp::now())
                .filter(|_| presence.is_alive())
                .map(|until| format!("{until:.0}")),
            pid: if let Presence::Alive { pid } = presence { pid } else { None },
            branch: state.branch(),
            base_branch: state.spec.base_branch.as_deref().map(|branch| short_name(branch).into()),
            verified: state.verified(),
            integrated: state.is_integrated(),
            seq,
            usage: tasks.iter().filter_map(|task| task.usage).reduce(|total, usage| total + usage),
            tasks,
            base: state.spec.base,
            tip: state.tip,
            warnings: state.warnings,
        })
    }
}

/// The journal and the runner as they were at one moment. A run that ends in between must not look interrupted.
fn observe(store: &Store, common_dir: &std::path::Path, run: &str) -> Result<(Replay, Presence)> {
    loop {
        let (replay, presence) = (store.replay(run)?, Presence::of(common_dir, run)?);
        if presence.is_alive() || store.last_seq(run)? == replay.seq {
            return Ok((replay, presence));
        }
    }
}

fn standing(state: &State, presence: &Presence) -> (RunState, Option<String>) {
    match (&state.life, presence) {
        // Commands may have changed a run since it ended.
        (Life::Over { state: RunState::Failed, .. }, _) if state.is_complete() => (RunState::Completed, None),
        (Life::Over { state: RunState::Completed | RunState::Failed, reason: None }, _) if state.open() > 0 => {
            (RunState::Paused, Some("it has new work, which `laneway resume` starts".into()))
        }
        (Life::Over { state: end, reason: Some(reason) }, _)
            if reason.ends_with("needs an answer") && state.count(&[Phase::Asking]) == 0 =>
        {
            (*end, None)
        }
        (Life::Over { state: end, reason }, _) => match &state.integration {
            Integration::Failed(cause) => (*end, Some(cause.clone())),
            Integration::Idle | Integration::Running => (*end, reason.clone()),
        },
        (_, Presence::Gone { cause: Some(cause) }) => (RunState::Paused, Some(cause.clone())),
        (_, Presence::Gone { cause: None }) => (RunState::Interrupted, Some("its runner died".into())),
        (Life::Ending(ending), _) if ending.state == RunState::Paused => {
            (RunState::Paused, Some(ending.reason.clone()))
        }
        (Life::Ending(ending), _) => (RunState::Running, Some(ending.reason.clone())),
        (Life::Going, _) => {
            let rest = state.rests.values().chain(&state.queue.rest).find(|rest| rest.holds_at(Timestamp::now()));
            let until =
                |until: Option<Timestamp>| until.map(|until| format!("; waiting until {until:.0}")).unwrap_or_default();
            (RunState::Running, rest.map(|rest| format!("{}{}", rest.reason, until(rest.until))))
        }
    }
}

fn queue(state: &State) -> Vec<QueuedBatch> {
    let batches = state.queue.batches.iter().map(|batch| {
        let stage = match batch.stage {
            Stage::Merging => QueueStage::Merging,
            Stage::Checking => QueueStage::Checking,
            Stage::Passed => QueueStage::Passed,
            Stage::Failed => QueueStage::Failed,
            Stage::Landing => QueueStage::Landing,
        };
        QueuedBatch { tasks: state.ids(&batch.tasks), stage }
    });
    let waiting = QueuedBatch { tasks: state.ids(&state.unbatched().collect::<Vec<_>>()), stage: QueueStage::Waiting };
    batches.chain([waiting]).filter(|batch| !batch.tasks.is_empty()).collect()
}

fn task_status(engine::TaskState { task, phase, history, .. }: &engine::TaskState, presence: &Presence) -> TaskStatus {
    let state = match phase {
        Phase::Unready | Phase::Ready => TaskState::Pending,
        Phase::Working if presence.is_alive() => TaskState::Running,
        Phase::Working => TaskState::Interrupted,
        Phase::Checking | Phase::AwaitingReview | Phase::Reviewing => TaskState::Reviewing,
        Phase::Asking => TaskState::Asking,
        Phase::Queued => TaskState::Queued,
        Phase::Conflicted => TaskState::Conflicted,
        Phase::Waiting => TaskState::Waiting,
        Phase::Landed => TaskState::Landed,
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
        agent: history.agent.clone(),
        state,
        attempts: history.spent,
        commit: history.commit.clone(),
        reason: history.reason.clone(),
        question: history.question.clone().filter(|_| *phase == Phase::Asking),
        work: history.work.as_ref().map(|work| work.reference.clone()),
        message: Some(history.message.clone()).filter(|message| !message.is_empty()),
        usage: [history.usage, history.live_usage].into_iter().flatten().reduce(|earlier, live| earlier + live),
        checks: checks.collect(),
        findings: history.findings.clone(),
        warnings: history.warnings.iter().chain(&history.concerns).cloned().chain(flaky).collect(),
    }
}
