//! `laneway serve`: JSON-RPC on stdio, with the life cycle of a language server.

mod dispatch;
mod framing;
mod message;
mod order;
mod request;

use std::collections::HashMap;
use std::path::PathBuf;
use std::sync::{Arc, Mutex, PoisonError};
use std::{io, thread};

pub use dispatch::{Context, Methods};
use framing::FrameReader;
pub use framing::{Frame, Framing, MAX_MESSAGE_BYTES};
use futures_util::future::{BoxFuture, FutureExt, join_all};
use jsonrpc_core::{Error, ErrorCode};
pub use message::drop_nulls;
use message::{Call, Incoming, error, reply};
use order::OrderBarrier;
pub use request::run_until;
use request::{Request, Shared};
use serde_json::{Map, Value, json};
use tokio::sync::{Semaphore, mpsc};
use tokio_util::sync::CancellationToken;
use tokio_util::task::TaskTracker;

use crate::protocol::Access;
use crate::service::{Service, SubscriptionTask};

const NOT_INITIALIZED: i64 = -32002;
const MAX_BATCH: usize = 1000;
const MAX_CONCURRENT_READS: usize = 8;
/// This many messages may queue for a slow client. Past that, their senders wait.
pub const MAX_UNSENT: usize = 64;

/// Yields the reply, unless the call was a notification, and any work that follows the reply.
type Answer = BoxFuture<'static, (Option<Value>, Option<SubscriptionTask>)>;

enum Lifecycle {
    New,
    Serving(Service),
    ShutDown,
}

struct Server {
    /// The service for the working directory, which is used unless `initialize` names another folder.
    default: Service,
    lifecycle: Lifecycle,
    shared: Arc<Shared>,
    barrier: OrderBarrier,
    /// The token that cancels each request in flight, by the request's id.
    pending: Arc<Mutex<HashMap<String, CancellationToken>>>,
    requests: TaskTracker,
    replies: TaskTracker,
    subscription_tasks: TaskTracker,
    exit: Option<ExitKind>,
}

#[derive(Clone, Copy, PartialEq)]
pub enum ExitKind {
    Orderly,
    /// The client sent `exit` with no `shutdown` before it.
    Abrupt,
}

pub fn serve(default: Service, framing: Framing) -> io::Result<ExitKind> {
    let (inbox, frames) = mpsc::channel(1);
    thread::spawn(move || read_stdin(framing, inbox));
    let (output, outbox) = mpsc::channel(MAX_UNSENT);
    let writer = thread::spawn(move || write_stdout(framing, outbox));
    let exit = runtime()?.block_on(serve_connection(default, frames, output));
    writer.join().map_err(|_| io::Error::other("the writer of stdout failed"))?;
    Ok(exit)
}

fn read_stdin(framing: Framing, inbox: mpsc::Sender<Frame>) {
    let mut input = FrameReader::new(io::stdin().lock(), framing);
    while let Ok(Some(frame)) = input.read() {
        if inbox.blocking_send(frame).is_err() {
            break;
        }
    }
}

/// Nothing else writes to stdout, and no child process or plugin is ever given it.
fn write_stdout(framing: Framing, mut outbox: mpsc::Receiver<Value>) {
    while let Some(message) = outbox.blocking_recv() {
        if framing.write(&mut io::stdout().lock(), &message.to_string()).is_err() {
            break;
        }
    }
}

/// Builds a runtime with enough threads for every method in flight to block one.
pub fn runtime() -> io::Result<tokio::runtime::Runtime> {
    crate::process::raise_file_limit();
    tokio::runtime::Builder::new_current_thread().enable_all().max_blocking_threads(4096).build()
}

/// Serves one client, whatever carries its messages.
pub async fn serve_connection(
    default: Service,
    frames: mpsc::Receiver<Frame>,
    output: mpsc::Sender<Value>,
) -> ExitKind {
    Server::new(default, output).run(frames).await
}

impl Server {
    fn new(default: Service, output: mpsc::Sender<Value>) -> Self {
        let shared = Shared {
            methods: Methods::new(),
            readers: Semaphore::new(MAX_CONCURRENT_READS),
            shutdown: CancellationToken::new(),
            subscriptions: Default::default(),
            output,
        };
        Self {
            default,
            lifecycle: Lifecycle::New,
            shared: Arc::new(shared),
            barrier: OrderBarrier::OPEN,
            pending: Arc::default(),
            requests: TaskTracker::new(),
            replies: TaskTracker::new(),
            subscription_tasks: TaskTracker::new(),
            exit: None,
        }
    }

    async fn run(mut self, mut frames: mpsc::Receiver<Frame>) -> ExitKind {
        while self.exit.is_none()
            && let Some(frame) = frames.recv().await
        {
            self.receive(frame);
        }
        // Subscriptions outlive the replies, so that they send all that a wait has waited for.
        self.replies.close();
        self.replies.wait().await;
        self.shared.subscriptions.end_all();
        self.subscription_tasks.close();
        self.subscription_tasks.wait().await;
        self.exit.unwrap_or(ExitKind::Orderly)
    }

    fn receive(&mut self, frame: Frame) {
        let mut is_batch = false;
        let answers: Vec<Answer> = match parse(frame) {
            Ok(Value::Array(batch)) if !batch.is_empty() => {
                is_batch = true;
                batch.into_iter().map(|message| self.answer(message)).collect()
            }
            Ok(message) => vec![self.answer(message)],
            Err(error) => vec![ready_answer(Some(Value::Null), Err(error))],
        };
        self.spawn_reply(answers, is_batch);
    }

    /// Sends one message once all the answers are ready, and then starts the work that follows them.
    fn spawn_reply(&self, answers: Vec<Answer>, is_batch: bool) {
        let output = self.shared.output.clone();
        let tracker = self.subscription_tasks.clone();
        self.replies.spawn(async move {
            let mut replies: Vec<Value> = Vec::new();
            let mut subscriptions: Vec<SubscriptionTask> = Vec::new();
            for (reply, subscription) in join_all(answers).await {
                replies.extend(reply);
                subscriptions.extend(subscription);
            }
            let message = if is_batch && !replies.is_empty() { Some(Value::Array(replies)) } else { replies.pop() };
            if let Some(message) = message {
                // Sending fails only if the client is gone, and then there is nobody to tell.
                let _ = output.send(message).await;
            }
            for subscription in subscriptions {
                tracker.spawn(request::run_subscription(subscription, output.clone()));
            }
        });
    }

    fn answer(&mut self, message: Value) -> Answer {
        let Call { id, method, params } = match message::classify(message) {
            Incoming::Call(call) => call,
            Incoming::Response => return ready_answer(None, Ok(Value::Null)),
            Incoming::Invalid { id, error } => return ready_answer(Some(id), Err(error)),
        };
        let outcome = match (method.as_str(), &self.lifecycle, params) {
            ("exit", lifecycle, _) => {
                let has_shut_down = matches!(lifecycle, Lifecycle::ShutDown);
                self.exit = Some(if has_shut_down { ExitKind::Orderly } else { ExitKind::Abrupt });
                self.shared.shutdown.cancel();
                Ok(Value::Null)
            }
            ("initialize", Lifecycle::New, params) => params.and_then(|params| self.initialize(&params)),
            (_, Lifecycle::New, _) => Err(error(ErrorCode::ServerError(NOT_INITIALIZED), "send `initialize` first")),
            (_, Lifecycle::ShutDown, _) => Err(error(ErrorCode::InvalidRequest, "the server has shut down")),
            ("initialize", ..) => Err(error(ErrorCode::InvalidRequest, "the server is initialized already")),
            ("shutdown", ..) => return self.shut_down(id),
            (_, _, Err(error)) => Err(error),
            ("$/cancelRequest", _, Ok(params)) => {
                self.cancel_request(&params);
                Ok(Value::Null)
            }
            (_, Lifecycle::Serving(service), Ok(params)) => return self.enqueue(id, method, params, service.clone()),
        };
        ready_answer(id, outcome)
    }

    fn initialize(&mut self, params: &Map<String, Value>) -> Result<Value, Error> {
        let service = match params.get("rootUri") {
            None => self.default.clone(),
            Some(uri) => {
                let folder = file_path(uri).ok_or_else(|| Error::invalid_params("`rootUri` must be a file: URI"))?;
                Service::new(folder)
            }
        };
        self.lifecycle = Lifecycle::Serving(service);
        Ok(json!({"capabilities": {}, "serverInfo": {"name": "laneway", "version": env!("CARGO_PKG_VERSION")}}))
    }

    fn cancel_request(&self, params: &Map<String, Value>) {
        let Some(id) = params.get("id") else { return };
        let pending = self.pending.lock().unwrap_or_else(PoisonError::into_inner);
        if let Some(token) = pending.get(&id.to_string()) {
            token.cancel();
        }
    }

    /// Answers once every request in flight has finished.
    fn shut_down(&mut self, id: Option<Value>) -> Answer {
        self.lifecycle = Lifecycle::ShutDown;
        self.shared.shutdown.cancel();
        self.requests.close();
        let requests = self.requests.clone();
        async move {
            requests.wait().await;
            ready_answer(id, Ok(Value::Null)).await
        }
        .boxed()
    }

    fn enqueue(&mut self, id: Option<Value>, method: String, params: Map<String, Value>, service: Service) -> Answer {
        let access = crate::protocol::access(&method);
        let barrier = self.barrier.for_new_request();
        let guard = if access == Access::Changes { Some(self.barrier.begin_change()) } else { None };
        let cancelled = CancellationToken::new();
        let pending = self.pending.clone();
        let key = json!(id).to_string();
        pending.lock().unwrap_or_else(PoisonError::into_inner).insert(key.clone(), cancelled.clone());
        let request =
            Request { shared: self.shared.clone(), service, method, params, access, barrier, guard, cancelled };
        let served = async move {
            let (outcome, subscription) = request.serve().await;
            pending.lock().unwrap_or_else(PoisonError::into_inner).remove(&key);
            (id.map(|id| reply(id, outcome)), subscription)
        };
        self.requests.track_future(served).boxed()
    }
}

/// Parses a frame as JSON, and refuses a message or a batch that is too large.
fn parse(frame: Frame) -> Result<Value, Error> {
    let bytes = match frame {
        Frame::Message(bytes) => bytes,
        Frame::Broken(cause) => return Err(error(ErrorCode::ParseError, cause)),
        Frame::TooLarge => {
            let cause = format!("a message may have at most {} MiB", MAX_MESSAGE_BYTES >> 20);
            return Err(error(ErrorCode::InvalidRequest, cause));
        }
    };
    let message: Value = serde_json::from_slice(&bytes).map_err(|cause| error(ErrorCode::ParseError, cause))?;
    if message.as_array().is_some_and(|batch| batch.len() > MAX_BATCH) {
        return Err(error(ErrorCode::InvalidRequest, format!("a batch may have at most {MAX_BATCH} messages")));
    }
    Ok(message)
}

/// Returns `None` unless the value is a `file:` URI.
fn file_path(uri: &Value) -> Option<PathBuf> {
    let uri = url::Url::parse(uri.as_str()?).ok()?;
    if uri.scheme() != "file" {
        return None;
    }
    uri.to_file_path().ok()
}

fn ready_answer(id: Option<Value>, outcome: Result<Value, Error>) -> Answer {
    std::future::ready((id.map(|id| reply(id, outcome)), None)).boxed()
}
