//! Carries out the engine's effects, each on a thread of its own.

use std::collections::BTreeMap;
use std::io;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::Arc;

use tokio::sync::mpsc;

use super::Notices;
use crate::engine::{Effect, Input, JobId};
use crate::job::{AttemptResult, Halt, Handset, Jobs, Line, News, Outcome, Yard};
use crate::plan::TaskId;
use crate::process::{Cancel, Canceller};
use crate::protocol::{Output, Problem, ProblemKind};

/// An input for the engine, and the job that has ended with it, if one has.
type Report = (Option<JobId>, Input);

pub struct Crew {
    pub yard: Arc<Yard>,
    notices: Notices,
    /// One channel for news and results alike, so that a job's result comes after its news.
    reports: (mpsc::UnboundedSender<Report>, mpsc::UnboundedReceiver<Report>),
    running: BTreeMap<JobId, Option<Reins>>,
}

struct Reins {
    canceller: Canceller,
    handset: Handset,
}

impl Crew {
    pub fn new(yard: Yard, notices: Notices) -> Self {
        Self { yard: Arc::new(yard), notices, reports: mpsc::unbounded_channel(), running: BTreeMap::new() }
    }

    pub fn start(&mut self, effect: Effect) {
        tracing::debug!("{effect:?}");
        match effect {
            Effect::Attempt(request) => {
                let (task, repo) = (request.task.id.clone(), request.task.repo.clone());
                self.spawn(JobId::Attempt(task.clone()), repo, vec![task.clone()], move |jobs, cancel, line| {
                    Input::Attempted(task, Box::new(jobs.attempt(&request, cancel, line)))
                });
            }
            Effect::Recover(request) => {
                let (task, repo) = (request.task.id.clone(), request.task.repo.clone());
                self.spawn(JobId::Attempt(task.clone()), repo, vec![task.clone()], move |jobs, cancel, line| {
                    Input::Attempted(task, Box::new(jobs.recover(&request, cancel, line)))
                });
            }
            Effect::Merge(id, request) => {
                self.spawn(JobId::Merge(id), request.repo.clone(), Vec::new(), move |jobs, cancel, _| {
                    Input::Merged(id, jobs.merge(&request, cancel))
                })
            }
            Effect::Check(id, request) => {
                self.spawn(JobId::Check(id), request.repo.clone(), request.tasks(), move |jobs, cancel, line| {
                    Input::Checked(id, jobs.check(&request, cancel, line))
                })
            }
            Effect::Land(id, request) => {
                self.spawn(JobId::Land(id), request.repo.clone(), Vec::new(), move |jobs, _, _| {
                    Input::Landed(id, jobs.land(&request))
                })
            }
            Effect::Integrate(request) => self.spawn(JobId::Integrate, None, Vec::new(), move |jobs, cancel, _| {
                Input::Integrated(jobs.yard.integrate(&request, cancel))
            }),
            Effect::Cancel(id) => self.reins(&id, |reins| reins.canceller.cancel()),
            Effect::Steer(task, message) => self.reins(&JobId::Attempt(task), |reins| reins.handset.say(message)),
        }
    }

    /// The job may have ended already.
    fn reins(&mut self, id: &JobId, pull: impl FnOnce(&mut Reins)) {
        self.running.get_mut(id).and_then(Option::as_mut).map(pull);
    }

    /// `tasks` are those that the job's news is about.
    fn spawn(
        &mut self,
        id: JobId,
        repo: Option<String>,
        tasks: Vec<TaskId>,
        job: impl FnOnce(Jobs, &Cancel, &Line) -> Input + Send + 'static,
    ) {
        let (reins, ends) = match Canceller::new().and_then(|cancel| Ok((cancel, self.open_line(id.clone(), tasks)?))) {
            Ok(((canceller, cancel), (line, handset))) => (Some(Reins { canceller, handset }), Ok((cancel, line))),
            Err(error) => (None, Err(error.to_string())),
        };
        self.running.insert(id.clone(), reins);
        let (yard, reports) = (self.yard.clone(), self.reports.0.clone());
        tokio::task::spawn_blocking(move || {
            let work = || {
                ends.and_then(|(cancel, line)| {
                    Ok(job(yard.at(&repo).map_err(|problem| problem.message)?, &cancel, &line))
                })
            };
            let done =
                catch_unwind(AssertUnwindSafe(work)).unwrap_or_else(|_| Err("Laneway met a bug of its own".into()));
            let _ = reports.send((Some(id.clone()), done.unwrap_or_else(|cause| fault(id, cause))));
        });
    }

    fn open_line(&self, id: JobId, tasks: Vec<TaskId>) -> io::Result<(Line, Handset)> {
        let (run, notices, reports) = (self.yard.run.id.clone(), self.notices.clone(), self.reports.0.clone());
        // A runner that has left wants no news.
        Line::open(move |news| match news {
            News::Output { check, text } => {
                notices.show(Output { run: run.clone(), tasks: tasks.clone(), check, text, dropped: None })
            }
            News::Placed { queue, placement } => _ = reports.send((None, Input::Placed(id.clone(), queue, placement))),
            News::Glimpsed(_) => {}
            News::Used(usage) => _ = reports.send((None, Input::Used(tasks.concat(), usage))),
            News::Steered(count) => _ = reports.send((None, Input::Steered(tasks.concat(), count))),
        })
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
        self.cancellers().for_each(Canceller::kill);
    }

    /// Ends every job. Each saves its work, where a later runner finds it.
    pub async fn dismiss(&mut self) {
        self.cancellers().for_each(Canceller::cancel);
        while self.next().await.is_some() {}
    }

    fn cancellers(&mut self) -> impl Iterator<Item = &mut Canceller> {
        self.running.values_mut().flatten().map(|reins| &mut reins.canceller)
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
