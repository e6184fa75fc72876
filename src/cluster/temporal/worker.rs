//! Takes tickets from a Temporal task queue, and keeps up each one's heartbeat.

use std::sync::{Arc, Mutex, PoisonError};
use std::time::Duration;

use temporalio_common::error::ApplicationFailure;
use temporalio_macros::activities;
use temporalio_sdk::activities::{ActivityContext, ActivityError};
use temporalio_sdk::runtime::PollerBehavior;
use temporalio_sdk::runtime::worker_tuner::{FixedSizeSlotSupplier, TunerHolder};
use temporalio_sdk::{Runtime, Worker, WorkerOptions};
use tokio::signal::unix::{SignalKind, signal};

use super::client::{Client, runtime};
use super::{Handler, Heartbeat, Ticket, UNFINISHED, WorkerFailure};
use crate::model::{Problem, ProblemKind};
use crate::process::Canceller;
use crate::protocol::WorkerArgs;

/// Heartbeats are frequent, since a cancellation arrives only in answer to a heartbeat.
const HEARTBEAT_INTERVAL: Duration = Duration::from_millis(500);

pub struct Activities {
    name: String,
    handler: Arc<Handler>,
}

#[activities]
impl Activities {
    #[activity(name = "laneway.job")]
    pub async fn carry_out(self: Arc<Self>, context: ActivityContext, ticket: Ticket) -> Result<String, ActivityError> {
        let (mut canceller, cancel) = Canceller::new()?;
        let mut is_cancelled = false;
        let first_heartbeat = Heartbeat { worker: self.name.clone(), is_preparing: true, ..Heartbeat::default() };
        let heartbeat = Arc::new(Mutex::new(first_heartbeat));
        let handler = self.handler.clone();
        let job_heartbeat = heartbeat.clone();
        let mut job = tokio::task::spawn_blocking(move || handler(&ticket, &cancel, job_heartbeat));
        let mut beats = tokio::time::interval(HEARTBEAT_INTERVAL);
        beats.set_missed_tick_behavior(tokio::time::MissedTickBehavior::Delay);
        loop {
            tokio::select! {
                // A job that was cancelled still ends with a result, which holds its work.
                done = &mut job => {
                    let ended = done.unwrap_or_else(|error| Err(WorkerFailure::Unfinished(error.to_string())));
                    return ended.map_err(|failure| activity_error(&self.name, failure));
                }
                () = context.cancelled(), if !is_cancelled => {
                    canceller.cancel();
                    is_cancelled = true;
                }
                _ = beats.tick() => {
                    let latest = heartbeat.lock().unwrap_or_else(PoisonError::into_inner).clone();
                    if let Err(error) = context.record_heartbeat(latest).await {
                        return Err(activity_error(&self.name, WorkerFailure::Unfinished(error.to_string())));
                    }
                }
            }
        }
    }
}

fn activity_error(worker: &str, failure: WorkerFailure) -> ActivityError {
    let on_worker = |cause: String| std::io::Error::other(format!("on worker {worker}, {cause}"));
    ActivityError::application(match failure {
        WorkerFailure::Refused(cause) => ApplicationFailure::new(on_worker(cause)),
        WorkerFailure::Unfinished(cause) => {
            ApplicationFailure::builder(on_worker(cause)).type_name(UNFINISHED.to_owned()).build()
        }
    })
}

/// Gives tickets to `handler` until a signal comes. `ready` is called with the worker's name once it has connected.
pub fn serve(args: &WorkerArgs, handler: Arc<Handler>, ready: impl FnOnce(&str)) -> Result<(), Problem> {
    let failed =
        |cause: &dyn ToString| Problem::new(ProblemKind::System, cause.to_string()).within("the worker failed: ");
    let Client(client) = Client::connect(&args.server)?;
    let name = args.name.clone().unwrap_or_else(default_name);
    let slots = |count| FixedSizeSlotSupplier::new(count);
    let tuner = TunerHolder::builder()
        .activity_task_slot_supplier(slots(args.jobs.get()))
        .workflow_task_slot_supplier(slots(2))
        .local_activity_task_slot_supplier(slots(1))
        .nexus_task_slot_supplier(slots(1));
    let options = WorkerOptions::new(&args.queue)
        .register_activities(Activities { name: name.clone(), handler })
        .client_identity_override(name.clone())
        .tuner(tuner.build())
        // Each open poll of a frozen worker swallows a job for a whole heartbeat timeout.
        .activity_task_poller_behavior(PollerBehavior::SimpleMaximum(1))
        .max_heartbeat_throttle_interval(HEARTBEAT_INTERVAL)
        .graceful_shutdown_period(Duration::ZERO);
    runtime()?.block_on(async {
        let core = Runtime::from_current_tokio(Default::default()).map_err(|error| failed(&error))?;
        let mut worker = Worker::new(&core, client, options.build()).map_err(|error| failed(&error))?;
        let mut interrupt = signal(SignalKind::interrupt())?;
        let mut terminate = signal(SignalKind::terminate())?;
        let shut_down = worker.shutdown_handle();
        let stopped_twice = async {
            let mut signalled = async || tokio::select! { _ = interrupt.recv() => {}, _ = terminate.recv() => {} };
            signalled().await;
            shut_down();
            signalled().await;
        };
        ready(&name);
        tokio::select! {
            ended = worker.run() => ended.map_err(|error| failed(&error)),
            () = stopped_twice => Err(failed(&"it was told twice to stop, and did not wait to push its work")),
        }
    })
}

fn default_name() -> String {
    format!("{}-{}", rustix::system::uname().nodename().to_string_lossy(), std::process::id())
}
