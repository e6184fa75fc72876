//! Carries out the engine's effects, each on a thread of its own.

use std::collections::BTreeMap;
use std::io;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::Arc;

use tokio::sync::mpsc;

use super::Notices;
use crate::engine::{Effect, Input, JobId};
use crate::job::{JobChannel, JobEvent, RepoContext, RunContext, SteerSender};
use crate::model::plan::{Task, TaskId};
use crate::model::{AttemptResult, IntegrateRequest, JobAbort, Outcome, Problem, ProblemKind};
use crate::process::{Cancel, Canceller};
use crate::protocol::Output;

/// A message from a job's thread.
struct Report {
    input: Input,
    /// The job, if this input is its result.
    finished: Option<JobId>,
}

pub struct Executor {
    pub run_context: Arc<RunContext>,
    notices: Notices,
    /// Progress and results share one channel, so that a job's result comes after its progress.
    report_sender: mpsc::UnboundedSender<Report>,
    reports: mpsc::UnboundedReceiver<Report>,
    /// A job has no handle if its pipes could not be made, and is then about to report that.
    running: BTreeMap<JobId, Option<JobHandle>>,
}

struct JobHandle {
    canceller: Canceller,
    steer_sender: SteerSender,
}

impl Executor {
    pub fn new(context: RunContext, notices: Notices) -> Self {
        let (report_sender, reports) = mpsc::unbounded_channel();
        Self { run_context: Arc::new(context), notices, report_sender, reports, running: BTreeMap::new() }
    }

    pub fn start(&mut self, effect: Effect) {
        tracing::debug!("{effect:?}");
        match effect {
            Effect::Attempt(request) => {
                let task = request.task.id.clone();
                let job = Job::of_task(&request.task);
                self.spawn(job, move |context, cancel, channel| {
                    Input::Attempted(task, Box::new(context.attempt(&request, cancel, channel)))
                });
            }
            Effect::Recover(request) => {
                let task = request.task.id.clone();
                let job = Job::of_task(&request.task);
                self.spawn(job, move |context, cancel, channel| {
                    Input::Attempted(task, Box::new(context.recover(&request, cancel, channel)))
                });
            }
            Effect::Merge(id, request) => {
                let job = Job::new(JobId::Merge(id), request.repo.clone());
                self.spawn(job, move |context, cancel, _| Input::Merged(id, context.merge(&request, cancel)));
            }
            Effect::Check(id, request) => {
                let job = Job { tasks: request.tasks(), ..Job::new(JobId::Check(id), request.repo.clone()) };
                self.spawn(job, move |context, cancel, channel| {
                    Input::Checked(id, context.check(&request, cancel, channel))
                });
            }
            Effect::Land(id, request) => {
                let job = Job::new(JobId::Land(id), request.repo.clone());
                self.spawn(job, move |context, _, _| Input::Landed(id, context.land(&request)));
            }
            Effect::FinalChecks(request) => {
                self.spawn(Job::new(JobId::FinalChecks, None), move |context, cancel, channel| {
                    Input::FinallyChecked(
                        with_included_runs(context.run_context, request)
                            .and_then(|request| context.run_context.final_checks(&request, cancel, channel)),
                    )
                });
            }
            Effect::Integrate(request, moves) => {
                self.spawn(Job::new(JobId::Integrate, None), move |context, _, _| {
                    Input::Integrated(
                        with_included_runs(context.run_context, request)
                            .and_then(|request| context.run_context.integrate(&request, &moves)),
                    )
                });
            }
            Effect::Cancel(id) => {
                if let Some(handle) = self.handle_of(&id) {
                    handle.canceller.cancel();
                }
            }
            Effect::Steer(task, message) => {
                if let Some(handle) = self.handle_of(&JobId::Attempt(task)) {
                    handle.steer_sender.say(message);
                }
            }
        }
    }

    /// Returns `None` if the job has ended already.
    fn handle_of(&mut self, id: &JobId) -> Option<&mut JobHandle> {
        self.running.get_mut(id)?.as_mut()
    }

    fn spawn(&mut self, job: Job, work: impl FnOnce(RepoContext, &Cancel, &JobChannel) -> Input + Send + 'static) {
        let connection = self.connect(&job);
        let context = self.run_context.clone();
        let report_sender = self.report_sender.clone();
        let Job { id, repo, .. } = job;
        let (handle, job_side) = match connection {
            Ok((handle, cancel, channel)) => (Some(handle), Ok((cancel, channel))),
            Err(error) => (None, Err(error.to_string())),
        };
        self.running.insert(id.clone(), handle);
        tokio::task::spawn_blocking(move || {
            let run_job = || -> Result<Input, String> {
                let (cancel, channel) = job_side?;
                let repo_context = context.at(&repo).map_err(|problem| problem.message)?;
                Ok(work(repo_context, &cancel, &channel))
            };
            let input = match catch_unwind(AssertUnwindSafe(run_job)) {
                Ok(Ok(input)) => input,
                Ok(Err(cause)) => fault(id.clone(), cause),
                Err(_) => fault(id.clone(), "Laneway met a bug of its own".into()),
            };
            let _ = report_sender.send(Report { input, finished: Some(id) });
        });
    }

    /// Returns the runner's handle on a job, and the job's own ends of it.
    fn connect(&self, job: &Job) -> io::Result<(JobHandle, Cancel, JobChannel)> {
        let run = self.run_context.run.id.clone();
        let notices = self.notices.clone();
        let report_sender = self.report_sender.clone();
        let Job { id, tasks, .. } = job.clone();
        let (channel, steer_sender) = JobChannel::open(move |event| {
            let input = match (event, &id) {
                (JobEvent::Output { check, text }, _) => {
                    return notices.show(Output { run: run.clone(), tasks: tasks.clone(), check, text, dropped: None });
                }
                (JobEvent::Placed { queue, placement }, _) => Input::Placed(id.clone(), queue, placement),
                (JobEvent::Used(usage), JobId::Attempt(task)) => Input::Used(task.clone(), usage),
                (JobEvent::Steered(count), JobId::Attempt(task)) => Input::Steered(task.clone(), count),
                (JobEvent::Checkpointed(_) | JobEvent::Used(_) | JobEvent::Steered(_), _) => return,
            };
            // Sending fails only once the runner has left.
            let _ = report_sender.send(Report { input, finished: None });
        })?;
        let (canceller, cancel) = Canceller::new()?;
        Ok((JobHandle { canceller, steer_sender }, cancel, channel))
    }

    /// Returns `None` once no job is left.
    pub async fn next(&mut self) -> Option<Input> {
        if self.running.is_empty() {
            return None;
        }
        let Report { input, finished } = self.reports.recv().await?;
        if let Some(id) = finished {
            self.running.remove(&id);
        }
        Some(input)
    }

    /// Ends every job's processes without a period of grace.
    pub fn kill_all(&mut self) {
        self.cancellers().for_each(Canceller::kill);
    }

    /// Ends every job. Each saves its work, where a later runner finds it.
    pub async fn cancel_all_and_wait(&mut self) {
        self.cancellers().for_each(Canceller::cancel);
        while self.next().await.is_some() {}
    }

    fn cancellers(&mut self) -> impl Iterator<Item = &mut Canceller> {
        self.running.values_mut().flatten().map(|handle| &mut handle.canceller)
    }
}

#[derive(Clone)]
struct Job {
    id: JobId,
    repo: Option<String>,
    /// The tasks that the job's output is about.
    tasks: Vec<TaskId>,
}

impl Job {
    fn new(id: JobId, repo: Option<String>) -> Self {
        Self { id, repo, tasks: Vec::new() }
    }

    fn of_task(task: &Task) -> Self {
        Self { id: JobId::Attempt(task.id.clone()), repo: task.repo.clone(), tasks: vec![task.id.clone()] }
    }
}

/// Returns the result of a job that could not run.
fn fault(id: JobId, cause: String) -> Input {
    match id {
        JobId::Attempt(task) => {
            Input::Attempted(task, Box::new(AttemptResult { outcome: Outcome::Fault { cause }, ..Default::default() }))
        }
        JobId::Merge(id) => Input::Merged(id, Err(JobAbort::Fault(cause))),
        JobId::Check(id) => Input::Checked(id, Err(JobAbort::Fault(cause))),
        JobId::Land(id) => Input::Landed(id, Err(JobAbort::Fault(cause))),
        JobId::FinalChecks => Input::FinallyChecked(Err(Problem::new(ProblemKind::System, cause))),
        JobId::Integrate => Input::Integrated(Err(Problem::new(ProblemKind::System, cause))),
    }
}

/// Completes the engine's request with the integrations and the landed tasks of the runs that this one includes.
fn with_included_runs(context: &RunContext, mut request: IntegrateRequest) -> Result<IntegrateRequest, Problem> {
    for branch in request.branches.iter_mut().filter(|branch| branch.is_inherited) {
        branch.integrated_tips = super::integrated_tips(context.home().repo.common_dir(), &branch.runs, &branch.repo)?;
    }
    if let Some(branch) = request.branches.iter().find(|branch| branch.is_inherited) {
        let included: Vec<String> = branch.runs.iter().filter(|run| **run != context.run.id).cloned().collect();
        request.included_tasks = super::landed_tasks(context.home().repo.common_dir(), &included)?;
    }
    Ok(request)
}
