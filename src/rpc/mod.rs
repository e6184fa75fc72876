//! `laneway serve`: JSON-RPC on stdio, with the life cycle of a language server.

mod dispatch;
mod framing;
mod message;
mod request;
mod turn;

use std::collections::HashMap;
use std::sync::{Arc, Mutex, PoisonError};
use std::{io, thread};

pub use dispatch::{Context, Methods};
use framing::Frames;
pub use framing::{Frame, Framing, MAX_MESSAGE_BYTES};
use futures_util::future::{BoxFuture, FutureExt, join_all};
use jsonrpc_core::{Error, ErrorCode};
pub use message::drop_nulls;
use message::{Call, Incoming, error, reply};
pub use request::until;
use request::{Request, Shared};
use serde_json::{Map, Value, json};
use tokio::sync::{Semaphore, mpsc};
use tokio_util::sync::CancellationToken;
use tokio_util::task::TaskTracker;
use turn::Turn;

use crate::protocol::Access;
use crate::service::{Sequel, Service};

const NOT_INITIALIZED: i64 = -32002;
const MAX_BATCH: usize = 1000;
/// Messages that wait for a slow client. Past this, whatever makes them waits too.
pub const MAX_UNSENT: usize = 64;

/// A reply, unless the call was a notification, and the work that follows it.
type Answer = BoxFuture<'static, (Option<Value>, Option<Sequel>)>;

enum Stage {
    New,
    Serving(Service),
    ShutDown,
}

struct Server {
    /// For the working directory, unless `initialize` names another folder.
    default: Service,
    stage: Stage,
    shared: Arc<Shared>,
    last_change: Turn,
    /// By id, the token that cancels each request in flight.
    pending: Arc<Mutex<HashMap<String, CancellationToken>>>,
    requests: TaskTracker,
    replies: TaskTracker,
    sequels: TaskTracker,
    exit: Option<Parting>,
}

#[derive(Clone, Copy, PartialEq)]
pub enum Parting {
    Orderly,
    /// `exit` came with no `shutdown` before it.
    Abrupt,
}

pub fn serve(default: Service, framing: Framing) -> io::Result<Parting> {
    let (inbox, frames) = mpsc::channel(1);
    thread::spawn(move || {
        let mut input = Frames::new(io::stdin().lock(), framing);
        while input.read().ok().flatten().is_some_and(|frame| inbox.blocking_send(frame).is_ok()) {}
    });
    // The only writer of stdout. No child process or plugin is ever given it.
    let (output, mut outbox) = mpsc::channel::<Value>(MAX_UNSENT);
    let writer = thread::spawn(move || {
        while outbox
            .blocking_recv()
            .is_some_and(|message| framing.write(&mut io::stdout().lock(), &message.to_string()).is_ok())
        {}
    });
    let parting = runtime()?.block_on(converse(default, frames, output));
    writer.join().map_err(|_| io::Error::other("the writer of stdout failed"))?;
    Ok(parting)
}

/// With room for every method in flight to block a thread.
pub fn runtime() -> io::Result<tokio::runtime::Runtime> {
    crate::process::raise_file_limit();
    tokio::runtime::Builder::new_current_thread().enable_all().max_blocking_threads(4096).build()
}

/// Serves one client, whatever carries its messages.
pub async fn converse(default: Service, frames: mpsc::Receiver<Frame>, output: mpsc::Sender<Value>) -> Parting {
    Server::new(default, output).run(frames).await
}

impl Server {
    fn new(default: Service, output: mpsc::Sender<Value>) -> Self {
        let shared = Shared {
            methods: Methods::new(),
            readers: Semaphore::new(8),
            shutdown: CancellationToken::new(),
            subscriptions: Default::default(),
            output,
        };
        Self {
            default,
            stage: Stage::New,
            shared: Arc::new(shared),
            last_change: Turn::NOW,
            pending: Arc::default(),
            requests: TaskTracker::new(),
            replies: TaskTracker::new(),
            sequels: TaskTracker::new(),
            exit: None,
        }
    }

    async fn run(mut self, mut frames: mpsc::Receiver<Frame>) -> Parting {
        while self.exit.is_none()
            && let Some(frame) = frames.recv().await
        {
            self.receive(frame);
        }
        // Subscriptions outlast the replies, so that they send all that a wait has waited for.
        self.replies.close();
        self.replies.wait().await;
        self.shared.subscriptions.end_all();
        self.sequels.close();
        self.sequels.wait().await;
        self.exit.unwrap_or(Parting::Orderly)
    }

    fn receive(&mut self, frame: Frame) {
        let parsed = match frame {
            Frame::Message(bytes) => {
                serde_json::from_slice(&bytes).map_err(|cause| error(ErrorCode::ParseError, cause))
            }
            Frame::Broken(cause) => Err(error(ErrorCode::ParseError, cause)),
            Frame::TooLarge => Err(error(
                ErrorCode::InvalidRequest,
                format!("a message may have at most {} MiB", MAX_MESSAGE_BYTES >> 20),
            )),
        };
        let (answers, is_batch) = match parsed {
            Ok(Value::Array(batch)) if batch.len() > MAX_BATCH => {
                let refusal =
                    error(ErrorCode::InvalidRequest, format!("a batch may have at most {MAX_BATCH} messages"));
                (vec![at_once(Some(Value::Null), Err(refusal))], false)
            }
            Ok(Value::Array(batch)) if !batch.is_empty() => {
                (batch.into_iter().map(|message| self.answer(message)).collect(), true)
            }
            Ok(message) => (vec![self.answer(message)], false),
            Err(error) => (vec![at_once(Some(Value::Null), Err(error))], false),
        };
        let (output, sequels) = (self.shared.output.clone(), self.sequels.clone());
        self.replies.spawn(async move {
            let (replies, followers): (Vec<_>, Vec<_>) = join_all(answers).await.into_iter().unzip();
            let mut replies: Vec<Value> = replies.into_iter().flatten().collect();
            if let Some(message) =
                if is_batch && !replies.is_empty() { Some(Value::Array(replies)) } else { replies.pop() }
            {
                // With the client gone there is nobody to tell.
                let _ = output.send(message).await;
            }
            for sequel in followers.into_iter().flatten() {
                sequels.spawn(request::run_sequel(sequel, output.clone()));
            }
        });
    }

    fn answer(&mut self, message: Value) -> Answer {
        let Call { id, method, params } = match message::classify(message) {
            Incoming::Call(call) => call,
            Incoming::Response => return at_once(None, Ok(Value::Null)),
            Incoming::Invalid { id, error } => return at_once(Some(id), Err(error)),
        };
        let outcome = match (method.as_str(), &self.stage, params) {
            ("exit", stage, _) => {
                self.exit = Some(if matches!(stage, Stage::ShutDown) { Parting::Orderly } else { Parting::Abrupt });
                self.shared.shutdown.cancel();
                Ok(Value::Null)
            }
            ("initialize", Stage::New, params) => params.and_then(|params| self.initialize(&params)),
            (_, Stage::New, _) => Err(error(ErrorCode::ServerError(NOT_INITIALIZED), "send `initialize` first")),
            (_, Stage::ShutDown, _) => Err(error(ErrorCode::InvalidRequest, "the server has shut down")),
            ("initialize", ..) => Err(error(ErrorCode::InvalidRequest, "the server is initialized already")),
            ("shutdown", ..) => return self.shut_down(id),
            (_, _, Err(error)) => Err(error),
            ("$/cancelRequest", _, Ok(params)) => {
                let pending = self.pending.lock().unwrap_or_else(PoisonError::into_inner);
                params.get("id").and_then(|id| pending.get(&id.to_string())).inspect(|request| request.cancel());
                Ok(Value::Null)
            }
            (_, Stage::Serving(service), Ok(params)) => return self.enqueue(id, method, params, service.clone()),
        };
        at_once(id, outcome)
    }

    fn initialize(&mut self, params: &Map<String, Value>) -> Result<Value, Error> {
        let service = match params.get("rootUri") {
            None => self.default.clone(),
            Some(uri) => (uri.as_str().and_then(|uri| url::Url::parse(uri).ok()).filter(|uri| uri.scheme() == "file"))
                .and_then(|uri| uri.to_file_path().ok().map(Service::new))
                .ok_or_else(|| Error::invalid_params("`rootUri` must be a file: URI"))?,
        };
        self.stage = Stage::Serving(service);
        Ok(json!({"capabilities": {}, "serverInfo": {"name": "laneway", "version": env!("CARGO_PKG_VERSION")}}))
    }

    fn shut_down(&mut self, id: Option<Value>) -> Answer {
        self.stage = Stage::ShutDown;
        self.shared.shutdown.cancel();
        self.requests.close();
        let requests = self.requests.clone();
        async move {
            requests.wait().await;
            at_once(id, Ok(Value::Null)).await
        }
        .boxed()
    }

    fn enqueue(&mut self, id: Option<Value>, method: String, params: Map<String, Value>, service: Service) -> Answer {
        let (access, cancelled, turn) =
            (crate::protocol::access(&method), CancellationToken::new(), self.last_change.next());
        let baton = (access == Access::Changes).then(|| self.last_change.begin_change());
        let (pending, key) = (self.pending.clone(), json!(id).to_string());
        pending.lock().unwrap_or_else(PoisonError::into_inner).insert(key.clone(), cancelled.clone());
        let request = Request { shared: self.shared.clone(), service, method, params, access, turn, baton, cancelled };
        let served = async move {
            let (outcome, sequel) = request.serve().await;
            pending.lock().unwrap_or_else(PoisonError::into_inner).remove(&key);
            (id.map(|id| reply(id, outcome)), sequel)
        };
        self.requests.track_future(served).boxed()
    }
}

fn at_once(id: Option<Value>, outcome: Result<Value, Error>) -> Answer {
    std::future::ready((id.map(|id| reply(id, outcome)), None)).boxed()
}
