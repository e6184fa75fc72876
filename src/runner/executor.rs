//! Carries out the engine's effects, each on a thread of its own.

use std::collections::BTreeMap;
use std::io;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::Arc;

use tokio::sync::mpsc;

use super::Notices;
use crate::engine::{Effect, Input, JobId};
use crate::job::{JobChannel, JobEvent, RepoContext, RunContext, SteerSender};
use crate::model::plan::TaskId;
use crate::model::{AttemptResult, JobAbort, Outcome, Problem, ProblemKind};
use crate::process::{Cancel, Canceller};
use crate::protocol::Output;

/// An input for the engine, and the job that has ended with it, if one has.
type Report = (Option<JobId>, Input);

pub struct Executor {
    pub run_context: Arc<RunContext>,
    notices: Notices,
    /// One channel for news and results alike, so that a job's result comes after its news.
    reports: (mpsc::UnboundedSender<Report>, mpsc::UnboundedReceiver<Report>),
    running: BTreeMap<JobId, Option<JobHandle>>,
}

struct JobHandle {
    canceller: Canceller,
    handset: SteerSender,
}

impl Executor {
    pub fn new(context: RunContext, notices: Notices) -> Self {
        Self { run_context: Arc::new(context), notices, reports: mpsc::unbounded_channel(), running: BTreeMap::new() }
    }

    pub fn start(&mut self, effect: Effect) {
        tracing::debug!("{effect:?}");
        match effect {
            Effect::Attempt(request) => {
                let (task, repo) = (request.task.id.clone(), request.task.repo.clone());
                self.spawn(JobId::Attempt(task.clone()), repo, vec![task.clone()], move |jobs, cancel, channel| {
                    Input::Attempted(task, Box::new(jobs.attempt(&request, cancel, channel)))
                });
            }
            Effect::Recover(request) => {
                let (task, repo) = (request.task.id.clone(), request.task.repo.clone());
                self.spawn(JobId::Attempt(task.clone()), repo, vec![task.clone()], move |jobs, cancel, channel| {
                    Input::Attempted(task, Box::new(jobs.recover(&request, cancel, channel)))
                });
            }
            Effect::Merge(id, request) => {
                self.spawn(JobId::Merge(id), request.repo.clone(), Vec::new(), move |jobs, cancel, _| {
                    Input::Merged(id, jobs.merge(&request, cancel))
                })
            }
            Effect::Check(id, request) => {
                self.spawn(JobId::Check(id), request.repo.clone(), request.tasks(), move |jobs, cancel, channel| {
                    Input::Checked(id, jobs.check(&request, cancel, channel))
                })
            }
            Effect::Land(id, request) => {
                self.spawn(JobId::Land(id), request.repo.clone(), Vec::new(), move |jobs, _, _| {
                    Input::Landed(id, jobs.land(&request))
                })
            }
            Effect::Integrate(request) => self.spawn(JobId::Integrate, None, Vec::new(), move |jobs, cancel, _| {
                Input::Integrated(jobs.run_context.integrate(&request, cancel))
            }),
            Effect::Cancel(id) => self.reins(&id, |reins| reins.canceller.cancel()),
            Effect::Steer(task, message) => self.reins(&JobId::Attempt(task), |reins| reins.handset.say(message)),
        }
    }

    /// The job may have ended already.
    fn reins(&mut self, id: &JobId, pull: impl FnOnce(&mut JobHandle)) {
        self.running.get_mut(id).and_then(Option::as_mut).map(pull);
    }

    /// `tasks` are those that the job's news is about.
    fn spawn(
        &mut self,
        id: JobId,
        repo: Option<String>,
        tasks: Vec<TaskId>,
        job: impl FnOnce(RepoContext, &Cancel, &JobChannel) -> Input + Send + 'static,
    ) {
        let (reins, ends) = match Canceller::new().and_then(|cancel| Ok((cancel, self.open_line(id.clone(), tasks)?))) {
            Ok(((canceller, cancel), (channel, handset))) => {
                (Some(JobHandle { canceller, handset }), Ok((cancel, channel)))
            }
            Err(error) => (None, Err(error.to_string())),
        };
        self.running.insert(id.clone(), reins);
        let (context, reports) = (self.run_context.clone(), self.reports.0.clone());
        tokio::task::spawn_blocking(move || {
            let work = || {
                ends.and_then(|(cancel, channel)| {
                    Ok(job(context.at(&repo).map_err(|problem| problem.message)?, &cancel, &channel))
                })
            };
            let done =
                catch_unwind(AssertUnwindSafe(work)).unwrap_or_else(|_| Err("Laneway met a bug of its own".into()));
            let _ = reports.send((Some(id.clone()), done.unwrap_or_else(|cause| fault(id, cause))));
        });
    }

    fn open_line(&self, id: JobId, tasks: Vec<TaskId>) -> io::Result<(JobChannel, SteerSender)> {
        let (run, notices, reports) = (self.run_context.run.id.clone(), self.notices.clone(), self.reports.0.clone());
        // A runner that has left wants no news.
        JobChannel::open(move |news| match news {
            JobEvent::Output { check, text } => {
                notices.show(Output { run: run.clone(), tasks: tasks.clone(), check, text, dropped: None })
            }
            JobEvent::Placed { queue, placement } => {
                _ = reports.send((None, Input::Placed(id.clone(), queue, placement)))
            }
            JobEvent::Checkpointed(_) => {}
            JobEvent::Used(usage) => _ = reports.send((None, Input::Used(tasks.concat(), usage))),
            JobEvent::Steered(count) => _ = reports.send((None, Input::Steered(tasks.concat(), count))),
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
        JobId::Merge(id) => Input::Merged(id, Err(JobAbort::Fault(cause))),
        JobId::Check(id) => Input::Checked(id, Err(JobAbort::Fault(cause))),
        JobId::Land(id) => Input::Landed(id, Err(JobAbort::Fault(cause))),
        JobId::Integrate => Input::Integrated(Err(Problem::new(ProblemKind::System, cause))),
    }
}
