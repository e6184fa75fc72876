//! One request, from its turn to its reply and whatever follows that.

use std::sync::Arc;

use jsonrpc_core::{Error, ErrorCode};
use serde_json::{Map, Value};
use tokio::sync::{Semaphore, mpsc};
use tokio_util::sync::CancellationToken;

use super::dispatch::{Context, Methods};
use super::message::{error, notification};
use crate::process::{Cancel, Canceller};
use crate::protocol::Access;
use crate::service::{Caller, Notification, Sequel, Service};

const REQUEST_CANCELLED: i64 = -32800;

/// What every request of one connection shares.
pub struct Shared {
    pub methods: Methods,
    /// Reads beyond this many wait their turn, so that a flood of them cannot use up threads and files.
    pub readers: Semaphore,
    /// Makes waits answer with the present status.
    pub shutdown: CancellationToken,
    pub output: mpsc::Sender<Value>,
}

pub struct Request {
    pub shared: Arc<Shared>,
    pub service: Service,
    pub method: String,
    pub params: Map<String, Value>,
    pub access: Access,
    /// Fires when the last change before this request has taken effect.
    pub turn: CancellationToken,
    pub cancelled: CancellationToken,
}

impl Request {
    pub async fn serve(self) -> (Result<Value, Error>, Option<Sequel>) {
        let Self { shared, service, method, params, access, turn, cancelled } = self;
        turn.cancelled().await;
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
            let caller = Caller::until(cancel);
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

pub async fn run_sequel(sequel: Sequel, output: mpsc::Sender<Value>, stop: CancellationToken) {
    let mut send = move |news| {
        let message = match news {
            Notification::Event(event) => notification("run/event", event),
            Notification::Output(output) => notification("run/output", output),
        };
        // With the client gone, the server is on its way out.
        let _ = output.blocking_send(message);
    };
    let ended =
        until(stop.cancelled(), async |cancel| tokio::task::spawn_blocking(move || sequel(&cancel, &mut send)).await);
    if let Err(problem) = ended.await.and_then(|joined| Ok(joined?)).unwrap_or_else(|error| Err(error.into())) {
        tracing::warn!("a subscription ended: {problem}");
    }
}

/// Runs blocking work to its end, and cancels it when `stop` comes.
async fn until<T>(stop: impl Future<Output = ()>, work: impl AsyncFnOnce(Cancel) -> T) -> std::io::Result<T> {
    let (mut canceller, cancel) = Canceller::new()?;
    let mut work = std::pin::pin!(work(cancel));
    tokio::select! {
        done = &mut work => return Ok(done),
        () = stop => canceller.cancel(),
    }
    Ok(work.await)
}
