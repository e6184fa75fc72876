//! Serves one request: waits for earlier changes, runs the method, and handles cancellation.

use std::sync::Arc;

use jsonrpc_core::{Error, ErrorCode};
use serde_json::{Map, Value};
use tokio::sync::{Semaphore, mpsc};
use tokio_util::sync::CancellationToken;

use super::dispatch::{Context, Methods};
use super::message::{error, error_from_problem, notification};
use super::order::{OrderBarrier, OrderGuard, PriorOutcome};
use crate::process::{Cancel, Canceller};
use crate::protocol::{Access, Problem, ProblemKind};
use crate::service::{Caller, Notification, Service, SubscriptionTask, Subscriptions};

const REQUEST_CANCELLED: i64 = -32800;

/// The state that all requests of one connection share.
pub struct Shared {
    pub methods: Methods,
    /// Limits concurrent reads, so that a flood of them cannot use up threads and files.
    pub readers: Semaphore,
    /// Cancelling this token makes waiting requests answer with the current status.
    pub shutdown: CancellationToken,
    pub subscriptions: Subscriptions,
    pub output: mpsc::Sender<Value>,
}

pub struct Request {
    pub shared: Arc<Shared>,
    pub service: Service,
    pub method: String,
    pub params: Map<String, Value>,
    pub access: Access,
    pub barrier: OrderBarrier,
    /// Only a request that makes a change holds a guard.
    pub guard: Option<OrderGuard>,
    pub cancelled: CancellationToken,
}

impl Request {
    pub async fn serve(mut self) -> (Result<Value, Error>, Option<SubscriptionTask>) {
        let guard = self.guard.take();
        let is_start = self.method == "run/start";
        let barrier = std::mem::replace(&mut self.barrier, OrderBarrier::OPEN);
        let prior = barrier.wait().await;
        let (outcome, subscription) = if prior == PriorOutcome::StartRefused && self.targets_latest_run() {
            let problem =
                Problem::new(ProblemKind::NotFound, "there is no run: the `run/start` before this was refused");
            (Err(error_from_problem(problem)), None)
        } else {
            self.execute().await
        };
        if let Some(guard) = guard {
            let for_later_requests = if !is_start {
                prior
            } else if outcome.is_ok() {
                PriorOutcome::Ordinary
            } else {
                PriorOutcome::StartRefused
            };
            guard.release(for_later_requests);
        }
        (outcome, subscription)
    }

    fn targets_latest_run(&self) -> bool {
        let Some(("run" | "task", verb)) = self.method.split_once('/') else { return false };
        let takes_a_run = !matches!(verb, "start" | "list" | "watch" | "unsubscribe");
        takes_a_run && !self.params.contains_key("run")
    }

    async fn execute(self) -> (Result<Value, Error>, Option<SubscriptionTask>) {
        let Self { shared, service, method, params, access, cancelled, .. } = self;
        tracing::debug!("serving {method}");
        let _permit = if access == Access::Reads { shared.readers.acquire().await.ok() } else { None };
        let was_cancelled = || error(ErrorCode::ServerError(REQUEST_CANCELLED), "the request was cancelled");
        if cancelled.is_cancelled() {
            return (Err(was_cancelled()), None);
        }
        let stop = async {
            tokio::select! {
                () = cancelled.cancelled() => {}
                () = shared.shutdown.cancelled(), if access == Access::Waits => {}
            }
        };
        let served = run_until(stop, async |cancel| {
            let caller = Caller::new(cancel, shared.subscriptions.clone());
            let context = Context { service, caller: caller.clone() };
            let outcome = shared.methods.call(method, params, context).await;
            (outcome, caller.take_subscription_task())
        });
        match served.await {
            // A change that has taken effect is reported as a success, even if it was cancelled.
            Ok((outcome, _)) if cancelled.is_cancelled() && (access == Access::Waits || outcome.is_err()) => {
                (Err(was_cancelled()), None)
            }
            Ok(served) => served,
            Err(cause) => (Err(error(ErrorCode::InternalError, cause)), None),
        }
    }
}

/// Sends a subscription's notifications to the client until the subscription ends.
pub async fn run_subscription(subscription: SubscriptionTask, output: mpsc::Sender<Value>) {
    let mut send = move |item| {
        let message = match item {
            Notification::Event(event) => notification("run/event", event),
            Notification::Output(output) => notification("run/output", output),
            Notification::Changed(run) => notification("run/changed", run),
        };
        // Sending fails only if the client is gone, and then the server is about to exit.
        let _ = output.blocking_send(message);
    };
    let ended = tokio::task::spawn_blocking(move || subscription(&mut send)).await;
    let outcome = ended.unwrap_or_else(|panic| Err(Problem::new(ProblemKind::System, panic)));
    if let Err(problem) = outcome {
        tracing::warn!("a subscription ended: {problem}");
    }
}

/// Runs `work`, and cancels it when `stop` completes. Cancelled work is still awaited to its end.
pub async fn run_until<T>(stop: impl Future<Output = ()>, work: impl AsyncFnOnce(Cancel) -> T) -> std::io::Result<T> {
    let (mut canceller, cancel) = Canceller::new()?;
    let mut work = std::pin::pin!(work(cancel));
    tokio::select! {
        done = &mut work => return Ok(done),
        () = stop => canceller.cancel(),
    }
    Ok(work.await)
}
