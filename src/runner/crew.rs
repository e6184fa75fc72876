//! Carries out the engine's effects, each on a thread of its own.

use std::collections::BTreeMap;
use std::io;
use std::panic::{AssertUnwindSafe, catch_unwind};

use tokio::sync::{broadcast, mpsc};

use super::link::Notice;
use crate::engine::{Effect, Input, JobId};
use crate::job::{AttemptRequest, AttemptResult, Halt, Handset, Jobs, Line, News, Outcome};
use crate::process::{Cancel, Canceller};
use crate::protocol::{Problem, ProblemKind};
use crate::text::one_line;

const MAX_OUTPUT_BYTES: usize = 400;

/// An input for the engine, and the job that has ended with it, if one has.
type Report = (Option<JobId>, Input);

pub struct Crew {
    pub jobs: Jobs,
    notices: broadcast::Sender<Notice>,
    /// One channel for news and results alike, so that a job's result comes after its news.
    reports: (mpsc::UnboundedSender<Report>, mpsc::UnboundedReceiver<Report>),
    running: BTreeMap<JobId, Reins>,
}

struct Reins {
    canceller: Option<Canceller>,
    handset: Option<Handset>,
}

impl Crew {
    pub fn new(jobs: Jobs, notices: broadcast::Sender<Notice>) -> Self {
        Self { jobs, notices, reports: mpsc::unbounded_channel(), running: BTreeMap::new() }
    }

    pub fn start(&mut self, effect: Effect) {
        tracing::debug!("{effect:?}");
        match effect {
            Effect::Attempt(request) => self.attempt(request),
            Effect::Recover(request) => self.spawn(JobId::Attempt(request.task.id.clone()), None, move |jobs, _| {
                Ok(Input::Attempted(request.task.id.clone(), Box::new(jobs.recover(&request))))
            }),
            Effect::Merge(id, request) => self
                .spawn(JobId::Merge(id), None, move |jobs, cancel| Ok(Input::Merged(id, jobs.merge(&request, cancel)))),
            Effect::Check(id, request) => self.spawn(JobId::Check(id), None, move |jobs, cancel| {
                Ok(Input::Checked(id, jobs.check(&request, cancel)))
            }),
            Effect::Land(id, request) => {
                self.spawn(JobId::Land(id), None, move |jobs, _| Ok(Input::Landed(id, jobs.land(&request))))
            }
            Effect::Integrate(request) => self.spawn(JobId::Integrate, None, move |jobs, cancel| {
                Ok(Input::Integrated(jobs.integrate(&request, cancel)))
            }),
            Effect::Cancel(id) => self
                .running
                .get_mut(&id)
                .and_then(|reins| reins.canceller.as_mut())
                .into_iter()
                .for_each(Canceller::cancel),
            Effect::Steer(task, message) => {
                if let Some(handset) = self.running.get(&JobId::Attempt(task)).and_then(|reins| reins.handset.as_ref())
                {
                    handset.say(message);
                }
            }
        }
    }

    fn attempt(&mut self, request: Box<AttemptRequest>) {
        let (task, notices, reports) = (request.task.id.clone(), self.notices.clone(), self.reports.0.clone());
        // Nobody need be watching, and a runner that has left wants no news.
        let opened = Line::open(move |news| match news {
            News::Output(line) => {
                _ = notices.send(Notice::Output {
                    task: task.clone(),
                    text: one_line(&line[..line.floor_char_boundary(MAX_OUTPUT_BYTES)]),
                })
            }
            News::Used(usage) => _ = reports.send((None, Input::Used(task.clone(), usage))),
            News::Steered(count) => _ = reports.send((None, Input::Steered(task.clone(), count))),
        });
        let (line, handset) = match opened {
            Ok((line, handset)) => (Ok(line), Some(handset)),
            Err(error) => (Err(error), None),
        };
        self.spawn(JobId::Attempt(request.task.id.clone()), handset, move |jobs, cancel| {
            Ok(Input::Attempted(request.task.id.clone(), Box::new(jobs.attempt(&request, cancel, &line?))))
        });
    }

    fn spawn(
        &mut self,
        id: JobId,
        handset: Option<Handset>,
        job: impl FnOnce(&Jobs, &Cancel) -> io::Result<Input> + Send + 'static,
    ) {
        let (jobs, reports) = (self.jobs.clone(), self.reports.0.clone());
        let (canceller, cancel) = match Canceller::new() {
            Ok((canceller, cancel)) => (Some(canceller), Ok(cancel)),
            Err(error) => (None, Err(error)),
        };
        self.running.insert(id.clone(), Reins { canceller, handset });
        tokio::task::spawn_blocking(move || {
            let done = catch_unwind(AssertUnwindSafe(|| job(&jobs, &cancel?)))
                .unwrap_or_else(|_| Err(io::Error::other("Laneway met a bug of its own")));
            let _ = reports.send((Some(id.clone()), done.unwrap_or_else(|cause| fault(id, cause.to_string()))));
        });
    }

    /// Nothing, once no job is left.
    pub async fn next(&mut self) -> Option<Input> {
        if self.running.is_empty() {
            return None;
        }
        let (ended, input) = self.reports.1.recv().await?;
        ended.and_then(|id| self.running.remove(&id));
        Some(input)
    }

    pub fn hurry(&mut self) {
        self.cancellers().for_each(Canceller::hurry);
    }

    /// Ends every job. Each saves its work, where a later runner finds it.
    pub async fn dismiss(&mut self) {
        self.cancellers().for_each(Canceller::cancel);
        while self.next().await.is_some() {}
    }

    fn cancellers(&mut self) -> impl Iterator<Item = &mut Canceller> {
        self.running.values_mut().filter_map(|reins| reins.canceller.as_mut())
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
