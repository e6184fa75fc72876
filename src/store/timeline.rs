//! Turns a run's events into spans of time, one for each job.

use std::collections::{HashMap, HashSet};

use jiff::Timestamp;

use super::{Replay, Result, Store};
use crate::engine::{Event, JobId, RunEvent, State, TaskEvent};
use crate::model::plan::{TaskId, TaskKind};
use crate::model::{Cause, CheckResult, Outcome, Role};
use crate::protocol::{Span, SpanKind, SpanOutcome, TimeSpent, Timeline};

impl Store {
    /// Returns the timeline of a run that has no runner. Its unfinished jobs were interrupted.
    pub fn timeline(&self, run: &str) -> Result<(Timeline, State)> {
        let (timeline, replay) = self.replay_timeline(run, None)?;
        Ok((timeline, replay.state))
    }

    /// Returns the timeline of a run whose runner is alive. Its unfinished jobs last until now.
    pub fn live_timeline(&self, run: &str) -> Result<(Timeline, State)> {
        let (timeline, replay) = self.replay_timeline(run, Some(Timestamp::now()))?;
        Ok((timeline, replay.state))
    }

    /// `alive_at` is the present time, if the run has a runner.
    pub(super) fn replay_timeline(&self, run: &str, alive_at: Option<Timestamp>) -> Result<(Timeline, Replay)> {
        let mut chart = Chart::default();
        let replay = self.replay_with(run, |ts, event| chart.add_event(ts.parse().unwrap_or_default(), event))?;
        match alive_at {
            Some(now) => chart.extend_open_spans(now),
            None => chart.interrupt_open_spans(),
        }
        Ok((chart.into_timeline(run, &replay.state), replay))
    }
}

/// Adds up spans, which must be in the order that they began.
pub fn time_spent(spans: &[Span]) -> TimeSpent {
    let mut time = TimeSpent { wall_ms: 0, agent_ms: 0, review_ms: 0, check_ms: 0, idle_ms: 0, critical_agent_ms: 0 };
    for span in spans {
        time.idle_ms += span.start_ms.saturating_sub(time.wall_ms);
        time.wall_ms = time.wall_ms.max(span.end_ms);
        let length = span.end_ms.saturating_sub(span.start_ms);
        match span.kind {
            SpanKind::Agent => time.agent_ms += length,
            SpanKind::Review => time.review_ms += length,
            SpanKind::Check => time.check_ms += length,
        }
        if span.critical && span.kind != SpanKind::Check {
            time.critical_agent_ms += length;
        }
    }
    time
}

/// A timeline in the making.
#[derive(Default)]
struct Chart {
    first: Option<Timestamp>,
    /// When a span last began or ended. Commands that start no job do not lengthen the run.
    last: Timestamp,
    spans: Vec<Span>,
    /// The position in `spans` of each job that has not ended.
    open: HashMap<JobId, usize>,
    /// Whether the run has ended and has not been resumed since.
    is_over: bool,
}

impl Chart {
    fn add_event(&mut self, time: Timestamp, event: &Event) {
        if self.first.is_none() {
            self.first = Some(time);
            self.last = time;
        }
        match event {
            Event::Task(task, TaskEvent::Started(assignment) | TaskEvent::ReviewStarted(assignment)) => {
                let kind = if assignment.role == Role::Review { SpanKind::Review } else { SpanKind::Agent };
                self.begin(time, JobId::Attempt(task.clone()), kind, vec![task.clone()], assignment.role.to_string());
            }
            Event::Task(task, TaskEvent::AttemptFinished(result)) => {
                self.end(time, &JobId::Attempt(task.clone()), attempt_outcome(&result.outcome));
            }
            Event::Task(..) => {}
            Event::Run(event) => self.add_run_event(time, event),
        }
    }

    fn add_run_event(&mut self, time: Timestamp, event: &RunEvent) {
        match event {
            RunEvent::CheckStarted { id, subject, .. } => {
                let label = if subject.tasks().is_empty() { "check of the base" } else { "check" };
                self.begin(time, JobId::Check(*id), SpanKind::Check, subject.tasks().into(), label.into());
            }
            RunEvent::CheckFinished { id, results } => {
                let outcome = match results {
                    None => SpanOutcome::Interrupted,
                    Some(results) if results.iter().any(CheckResult::failed) => SpanOutcome::Failed,
                    Some(_) => SpanOutcome::Ok,
                };
                self.end(time, &JobId::Check(*id), outcome);
            }
            RunEvent::Finished { .. } => self.is_over = true,
            // An `integrate` on the next morning must not add the night to the run's time.
            RunEvent::FinalChecksStarted {} if !self.is_over => {
                self.begin(time, JobId::FinalChecks, SpanKind::Check, Vec::new(), "final checks".into());
            }
            RunEvent::FinalChecksPassed { .. } => self.end(time, &JobId::FinalChecks, SpanOutcome::Ok),
            RunEvent::IntegrationPostponed { .. } => self.end(time, &JobId::FinalChecks, SpanOutcome::Failed),
            RunEvent::IntegrationFailed { cause } => {
                let outcome = match cause {
                    Cause::FinalChecks { .. } | Cause::BranchConflict { .. } => SpanOutcome::Failed,
                    _ => SpanOutcome::Interrupted,
                };
                self.end(time, &JobId::FinalChecks, outcome);
            }
            RunEvent::Resumed { .. } => {
                self.is_over = false;
                self.interrupt_open_spans();
            }
            _ => {}
        }
    }

    fn begin(&mut self, time: Timestamp, job: JobId, kind: SpanKind, tasks: Vec<TaskId>, label: String) {
        self.last = time;
        self.open.insert(job, self.spans.len());
        let now = self.elapsed_ms();
        self.spans.push(Span { kind, tasks, label, start_ms: now, end_ms: now, outcome: None, critical: false });
    }

    fn end(&mut self, time: Timestamp, job: &JobId, outcome: SpanOutcome) {
        let Some(at) = self.open.remove(job) else { return };
        self.last = time;
        let now = self.elapsed_ms();
        let span = &mut self.spans[at];
        span.end_ms = now.max(span.start_ms);
        span.outcome = Some(outcome);
    }

    /// When a runner died is not known, so its jobs end at the last time that any job began or ended.
    fn interrupt_open_spans(&mut self) {
        let jobs: Vec<JobId> = self.open.keys().cloned().collect();
        for job in jobs {
            self.end(self.last, &job, SpanOutcome::Interrupted);
        }
    }

    fn extend_open_spans(&mut self, now: Timestamp) {
        self.last = self.last.max(now);
        let end_ms = self.elapsed_ms();
        for &at in self.open.values() {
            let span = &mut self.spans[at];
            span.end_ms = end_ms.max(span.start_ms);
        }
    }

    fn elapsed_ms(&self) -> u64 {
        self.last.duration_since(self.first.unwrap_or(self.last)).as_millis().try_into().unwrap_or(0)
    }

    fn into_timeline(mut self, run: &str, state: &State) -> Timeline {
        let critical_path = self.critical_path(state);
        let critical: HashSet<&TaskId> = critical_path.iter().collect();
        for span in &mut self.spans {
            span.critical = span.tasks.iter().any(|task| critical.contains(task));
        }
        Timeline {
            run: run.into(),
            started: format!("{:.3}", self.first.unwrap_or_default()),
            ended: format!("{:.3}", self.last),
            spans: self.spans,
            critical_path,
        }
    }

    /// The path leads from the task whose agent ended last, back through the prerequisite that ended last.
    fn critical_path(&self, state: &State) -> Vec<TaskId> {
        // Each task has the end of its last span, and that span's position to break ties.
        let mut ends: HashMap<&TaskId, (u64, usize)> = HashMap::new();
        for (position, span) in self.spans.iter().enumerate() {
            let Some(task) = span.tasks.first() else { continue };
            // A final review ends last and needs no task, so it would be the whole path.
            let is_final_review = state.task(task).is_some_and(|entry| entry.task.kind == TaskKind::FinalReview);
            if span.kind != SpanKind::Check && !is_final_review {
                ends.insert(task, (span.end_ms, position));
            }
        }
        let mut path = Vec::new();
        let mut next = ends.keys().copied().max_by_key(|task| ends[task]);
        while let Some(task) = next {
            path.push(task.clone());
            ends.remove(task);
            let needs = state.task(task).into_iter().flat_map(|entry| &entry.task.needs);
            next = needs.filter(|need| ends.contains_key(need)).max_by_key(|need| ends[need]);
        }
        path.reverse();
        path
    }
}

fn attempt_outcome(outcome: &Outcome) -> SpanOutcome {
    match outcome {
        Outcome::Rejected { .. } | Outcome::Unchanged | Outcome::Unworkable { .. } => SpanOutcome::Failed,
        outcome if outcome.is_answer() => SpanOutcome::Ok,
        _ => SpanOutcome::Interrupted,
    }
}
