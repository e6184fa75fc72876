//! Carries out the engine's effects, each on a thread of its own.

use std::collections::BTreeMap;
use std::panic::{AssertUnwindSafe, catch_unwind};

use tokio::sync::broadcast;
use tokio::task::JoinSet;

use super::link::Notice;
use crate::engine::{Effect, Input, JobId};
use crate::job::{AttemptRequest, AttemptResult, Halt, Jobs, Outcome};
use crate::process::{Cancel, Canceller};
use crate::protocol::{Problem, ProblemKind};
use crate::text::one_line;

const MAX_OUTPUT_BYTES: usize = 400;

pub struct Crew {
    pub jobs: Jobs,
    notices: broadcast::Sender<Notice>,
    threads: JoinSet<(JobId, Input)>,
    cancellers: BTreeMap<JobId, Canceller>,
}

impl Crew {
    pub fn new(jobs: Jobs, notices: broadcast::Sender<Notice>) -> Self {
        Self { jobs, notices, threads: JoinSet::new(), cancellers: BTreeMap::new() }
    }

    pub fn start(&mut self, effect: Effect) {
        let notices = self.notices.clone();
        let attempt_of = |request: &AttemptRequest| JobId::Attempt(request.task.id.clone());
        match effect {
            Effect::Attempt(request) => self.spawn(attempt_of(&request), move |jobs, cancel| {
                let observer = |line: &str| {
                    let text = one_line(&line[..line.floor_char_boundary(MAX_OUTPUT_BYTES)]);
                    // Nobody need be watching.
                    let _ = notices.send(Notice::Output { task: request.task.id.clone(), text });
                };
                Input::Attempted(request.task.id.clone(), Box::new(jobs.attempt(&request, cancel, &observer)))
            }),
            Effect::Recover(request) => self.spawn(attempt_of(&request), move |jobs, _| {
                Input::Attempted(request.task.id.clone(), Box::new(jobs.recover(&request)))
            }),
            Effect::Merge(id, request) => {
                self.spawn(JobId::Merge(id), move |jobs, cancel| Input::Merged(id, jobs.merge(&request, cancel)))
            }
            Effect::Check(id, request) => {
                self.spawn(JobId::Check(id), move |jobs, cancel| Input::Checked(id, jobs.check(&request, cancel)))
            }
            Effect::Land(id, request) => {
                self.spawn(JobId::Land(id), move |jobs, _| Input::Landed(id, jobs.land(&request)))
            }
            Effect::Integrate(request) => {
                self.spawn(JobId::Integrate, move |jobs, cancel| Input::Integrated(jobs.integrate(&request, cancel)))
            }
            Effect::Cancel(id) => self.cancellers.get_mut(&id).into_iter().for_each(Canceller::cancel),
        }
    }

    fn spawn(&mut self, id: JobId, job: impl FnOnce(&Jobs, &Cancel) -> Input + Send + 'static) {
        let jobs = self.jobs.clone();
        let cancel = Canceller::new().map(|(canceller, cancel)| {
            self.cancellers.insert(id.clone(), canceller);
            cancel
        });
        self.threads.spawn_blocking(move || {
            let done = cancel.map_err(|error| error.to_string()).and_then(|cancel| {
                catch_unwind(AssertUnwindSafe(|| job(&jobs, &cancel)))
                    .map_err(|_| "Laneway met a bug of its own".into())
            });
            (id.clone(), done.unwrap_or_else(|cause| fault(id, cause)))
        });
    }

    /// Nothing, once no job is left.
    pub async fn next(&mut self) -> Option<Input> {
        let (id, input) = self.threads.join_next().await?.ok()?;
        self.cancellers.remove(&id);
        Some(input)
    }

    pub fn hurry(&mut self) {
        self.cancellers.values_mut().for_each(Canceller::hurry);
    }

    /// Ends every job. Each saves its work, where a later runner finds it.
    pub async fn dismiss(&mut self) {
        self.cancellers.values_mut().for_each(Canceller::cancel);
        while self.next().await.is_some() {}
    }
}

fn fault(id: JobId, cause: String) -> Input {
    match id {
        JobId::Attempt(task) => {
            Input::Attempted(task, Box::new(AttemptResult { outcome: Outcome::Fault { cause }, ..Default::default() }))
        }
        JobId::Merge(id) => Input::Merged(id, Err(Halt::Fault(cause))),
        JobId::Check(id) => Input::Checked(id, Err(Halt::Fault(cause))),
        JobId::Land(id) => Input::Landed(id, Err(Halt::Fault(cause))),
        JobId::Integrate => Input::Integrated(Err(Problem::new(ProblemKind::System, cause))),
    }
}
