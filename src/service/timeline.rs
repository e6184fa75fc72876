//! Where a run's time went.

use std::collections::{HashMap, HashSet};

use jiff::Timestamp;

use super::{Caller, Result, Run, Service};
use crate::engine::{Event, JobId, RunEvent, State, TaskEvent};
use crate::model::{CheckResult, Outcome, Role};
use crate::protocol::{OfRun, Span, SpanKind, SpanOutcome, Timeline};
use crate::runner::Liveness;

impl Service {
    pub fn timeline(&self, params: OfRun, _: &Caller) -> Result<Timeline> {
        Ok(self.run(params.run.as_deref())?.timeline()?.0)
    }
}

impl Run {
    pub(super) fn timeline(&self) -> Result<(Timeline, State)> {
        let mut chart = Chart::default();
        let state =
            self.store.replay_with(&self.id, |ts, event| chart.note(ts.parse().unwrap_or_default(), event))?.state;
        if Liveness::of(self.common_dir(), &self.id)?.is_alive() {
            chart.last = Timestamp::now();
            let now = chart.elapsed();
            chart.open.values().for_each(|&at| chart.spans[at].end_ms = now);
        } else {
            chart.interrupt_all();
        }
        let critical_path = chart.critical_path(&state);
        let critical: HashSet<&String> = critical_path.iter().collect();
        chart.spans.iter_mut().for_each(|span| span.critical = span.tasks.iter().any(|task| critical.contains(task)));
        let [started, ended] = [chart.first.unwrap_or_default(), chart.last].map(|time| format!("{time:.3}"));
        Ok((Timeline { run: self.id.clone(), started, ended, spans: chart.spans, critical_path }, state))
    }
}

#[derive(Default)]
struct Chart {
    first: Option<Timestamp>,
    /// When a span last began or ended. Commands that came after the work do not lengthen the run.
    last: Timestamp,
    spans: Vec<Span>,
    open: HashMap<JobId, usize>,
}

impl Chart {
    fn note(&mut self, time: Timestamp, event: &Event) {
        if self.first.is_none() {
            (self.first, self.last) = (Some(time), time);
        }
        match event {
            Event::Task(task, TaskEvent::Started(assignment) | TaskEvent::ReviewStarted(assignment)) => {
                let kind = if assignment.role == Role::Review { SpanKind::Review } else { SpanKind::Agent };
                self.begin(time, JobId::Attempt(task.clone()), kind, vec![task.clone()], assignment.role.to_string());
            }
            Event::Task(task, TaskEvent::AttemptFinished(result)) => {
                self.end(time, &JobId::Attempt(task.clone()), outcome_of(&result.outcome));
            }
            Event::Run(RunEvent::CheckStarted { trial, subject, .. }) => {
                let label = if subject.tasks().is_empty() { "check of the base" } else { "check" };
                self.begin(time, JobId::Check(*trial), SpanKind::Check, subject.tasks().into(), label.into());
            }
            Event::Run(RunEvent::CheckFinished { trial, results }) => {
                let outcome = match results {
                    None => SpanOutcome::Interrupted,
                    Some(results) if results.iter().any(CheckResult::failed) => SpanOutcome::Failed,
                    Some(_) => SpanOutcome::Ok,
                };
                self.end(time, &JobId::Check(*trial), outcome);
            }
            Event::Run(RunEvent::Resumed { .. }) => self.interrupt_all(),
            _ => {}
        }
    }

    fn begin(&mut self, time: Timestamp, job: JobId, kind: SpanKind, tasks: Vec<String>, label: String) {
        self.last = time;
        self.open.insert(job, self.spans.len());
        let now = self.elapsed();
        self.spans.push(Span { kind, tasks, label, start_ms: now, end_ms: now, outcome: None, critical: false });
    }

    fn end(&mut self, time: Timestamp, job: &JobId, outcome: SpanOutcome) {
        if let Some(at) = self.open.remove(job) {
            self.last = time;
            (self.spans[at].end_ms, self.spans[at].outcome) =
                (self.elapsed().max(self.spans[at].start_ms), Some(outcome));
        }
    }

    /// When a runner died is not known, so its jobs end with the last thing that it wrote down.
    fn interrupt_all(&mut self) {
        for job in self.open.keys().cloned().collect::<Vec<_>>() {
            self.end(self.last, &job, SpanOutcome::Interrupted);
        }
    }

    fn elapsed(&self) -> u64 {
        self.last.duration_since(self.first.unwrap_or(self.last)).as_millis().try_into().unwrap_or(0)
    }

    /// From the task whose agent ended last, back through the prerequisite that ended last.
    fn critical_path(&self, state: &State) -> Vec<String> {
        let work = self.spans.iter().filter(|span| span.kind != SpanKind::Check);
        let ends: HashMap<&String, (u64, usize)> =
            work.zip(0..).filter_map(|(span, order)| Some((span.tasks.first()?, (span.end_ms, order)))).collect();
        let last = ends.keys().copied().max_by_key(|task| ends[task]);
        let before = |task: &&String| {
            state.task(task)?.task.needs.iter().filter(|need| ends.contains_key(need)).max_by_key(|need| ends[need])
        };
        let mut path: Vec<String> = std::iter::successors(last, before).cloned().collect();
        path.reverse();
        path
    }
}

fn outcome_of(outcome: &Outcome) -> SpanOutcome {
    match outcome {
        Outcome::Rejected { .. } | Outcome::Unchanged | Outcome::Unworkable { .. } => SpanOutcome::Failed,
        outcome if outcome.is_answer() => SpanOutcome::Ok,
        _ => SpanOutcome::Interrupted,
    }
}
