//! One request, from its turn to its reply and whatever follows that.

use std::sync::Arc;

use jsonrpc_core::{Error, ErrorCode};
use serde_json::{Map, Value};
use tokio::sync::{Semaphore, mpsc};
use tokio_util::sync::CancellationToken;

use super::dispatch::{Context, Methods};
use super::message::{error, notification, refusal};
use super::turn::{Aftermath, Baton, Turn};
use crate::process::{Cancel, Canceller};
use crate::protocol::{Access, Problem, ProblemKind};
use crate::service::{Caller, Notification, Sequel, Service, Subscriptions};

const REQUEST_CANCELLED: i64 = -32800;

/// What every request of one connection shares.
pub struct Shared {
    pub methods: Methods,
    /// Reads beyond this many wait their turn, so that a flood of them cannot use up threads and files.
    pub readers: Semaphore,
    /// Makes waits answer with the present status.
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
    pub turn: Turn,
    pub baton: Option<Baton>,
    pub cancelled: CancellationToken,
}

impl Request {
    pub async fn serve(mut self) -> (Result<Value, Error>, Option<Sequel>) {
        let (baton, starts) = (self.baton.take(), self.method == "run/start");
        let before = std::mem::replace(&mut self.turn, Turn::NOW).come().await;
        let served = if before == Aftermath::StartRefused && self.means_latest_run() {
            let problem =
                Problem::new(ProblemKind::NotFound, "there is no run: the `run/start` before this was refused");
            (Err(refusal(problem)), None)
        } else {
            self.perform().await
        };
        let after = match &served.0 {
            Err(_) if starts => Aftermath::StartRefused,
            Ok(_) if starts => Aftermath::Ordinary,
            _ => before,
        };
        baton.into_iter().for_each(|baton| baton.pass(after));
        served
    }

    fn means_latest_run(&self) -> bool {
        let is_about_a_run = matches!(self.method.split_once('/'), Some(("run" | "task", verb)) if !matches!(verb, "start" | "list" | "watch" | "unsubscribe"));
        is_about_a_run && !self.params.contains_key("run")
    }

    async fn perform(self) -> (Result<Value, Error>, Option<Sequel>) {
        let Self { shared, service, method, params, access, cancelled, .. } = self;
        tracing::debug!("serving {method}");
        let _place = if access == Access::Reads { shared.readers.acquire().await.ok() } else { None };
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
        let served = until(stop, async |cancel| {
            let caller = Caller::new(cancel, shared.subscriptions.clone());
            (
                shared.methods.call(method, params, Context { service, caller: caller.clone() }).await,
                caller.take_sequel(),
            )
        });
        match served.await {
            // A change that has taken effect is reported as that, cancelled or not.
            Ok((outcome, _)) if cancelled.is_cancelled() && (access == Access::Waits || outcome.is_err()) => {
                (Err(was_cancelled()), None)
            }
            Ok(served) => served,
            Err(cause) => (Err(error(ErrorCode::InternalError, cause)), None),
        }
    }
}

pub async fn run_sequel(sequel: Sequel, output: mpsc::Sender<Value>) {
    let mut send = move |news| {
        let message = match news {
            Notification::Event(event) => notification("run/event", event),
            Notification::Output(output) => notification("run/output", output),
            Notification::Changed(run) => notification("run/changed", run),
        };
        // With the client gone, the server is on its way out.
        let _ = output.blocking_send(message);
    };
    let ended = tokio::task::spawn_blocking(move || sequel(&mut send)).await;
    if let Err(problem) = ended.unwrap_or_else(|panic| Err(Problem::new(ProblemKind::System, panic))) {
        tracing::warn!("a subscription ended: {problem}");
    }
}

/// Runs blocking work to its end, and cancels it when `stop` comes.
pub async fn until<T>(stop: impl Future<Output = ()>, work: impl AsyncFnOnce(Cancel) -> T) -> std::io::Result<T> {
    let (mut canceller, cancel) = Canceller::new()?;
    let mut work = std::pin::pin!(work(cancel));
    tokio::select! {
        done = &mut work => return Ok(done),
        () = stop => canceller.cancel(),
    }
    Ok(work.await)
}
