//! The runner's side: starts an activity or joins it, and follows it through outages of the server.

use std::future::pending;
use std::os::fd::BorrowedFd;
use std::sync::LazyLock;
use std::time::Duration;

use temporalio_client::errors::{ActivityResultError, StartActivityError};
use temporalio_client::tonic::{Code, Status};
use temporalio_client::{
    ActivityDescribeOptions, ActivityIdConflictPolicy, ActivityStartOptions, ClientOptions, ClientTlsOptions,
    Connection, ConnectionOptions, RetryPolicy, TlsOptions,
};
use temporalio_common::error::IncomingError;
use tokio::net::unix::pipe;
use tokio::runtime::{Builder, Runtime};
use tokio::time::{Instant, sleep, timeout};

use super::worker::Activities;
use super::{Ending, Job, Progress, Update};
use crate::model::{Problem, ProblemKind};
use crate::process::API_KEY_VARIABLE;
use crate::protocol::Server;

const CALL_TIMEOUT: Duration = Duration::from_secs(10);
/// Temporal has no way to push a heartbeat to a client.
const LOOK_EVERY: Duration = Duration::from_secs(1);
/// A job that no worker has taken by then is worth a word.
const PATIENCE: Duration = Duration::from_secs(5);
/// Temporal needs a limit. The job's own timeouts are those that count.
const LONGEST_JOB: Duration = Duration::from_secs(30 * 24 * 3600);

pub struct Client(pub(super) temporalio_client::Client);

pub(super) fn runtime() -> Result<&'static Runtime, Problem> {
    static RUNTIME: LazyLock<std::io::Result<Runtime>> =
        LazyLock::new(|| Builder::new_multi_thread().worker_threads(1).max_blocking_threads(4096).enable_all().build());
    RUNTIME.as_ref().map_err(|error| Problem::new(ProblemKind::System, error))
}

impl Client {
    pub fn connect(server: &Server) -> Result<Self, Problem> {
        let read = |path: &Option<String>| path.as_ref().map(fs_err::read).transpose();
        let identity = read(&server.cert_file)?.zip(read(&server.key_file)?);
        let identity =
            identity.map(|(cert, key)| ClientTlsOptions::builder().client_cert(cert).client_private_key(key).build());
        let tls = TlsOptions::builder()
            .maybe_server_root_ca_cert(read(&server.ca_file)?)
            .maybe_client_tls_options(identity)
            .build();
        let options = ConnectionOptions::new(server.url()?)
            .identity("laneway".to_owned())
            .maybe_tls_options(server.uses_tls().then_some(tls))
            .maybe_api_key(std::env::var(API_KEY_VARIABLE).ok().filter(|key| !key.is_empty()))
            .build();
        let unreachable = |cause: &dyn ToString| {
            Problem::new(
                ProblemKind::System,
                format!("cannot connect to Temporal at {}: {}", server.temporal, cause.to_string()),
            )
            .hint(format!("check the address, the TLS settings and {API_KEY_VARIABLE}"))
        };
        runtime()?.block_on(async {
            let connected = timeout(CALL_TIMEOUT, Connection::connect(options))
                .await
                .map_err(|_| unreachable(&"it does not answer"))?;
            let connection = connected.map_err(|error| unreachable(&error))?;
            temporalio_client::Client::new(connection, ClientOptions::new(&server.namespace).build())
                .map(Self)
                .map_err(|error| unreachable(&error))
        })
    }

    /// Once one of `stops` can be read, the job is cancelled. Once `hurry` can, it is no longer waited for.
    pub fn run(&self, job: Job, stops: &[BorrowedFd], hurry: Option<BorrowedFd>, hear: impl FnMut(Update)) -> Ending {
        let followed = async {
            tokio::select! {
                ending = self.outcome(&job) => ending,
                ending = self.watch(&job, hear) => ending,
                ending = self.cancel_on(&job, stops) => ending,
                () = any_readable(hurry.as_slice()) => Ending::Lost("it was not waited for".into()),
            }
        };
        runtime().map_or_else(|problem| Ending::Failed(problem.message), |runtime| runtime.block_on(followed))
    }

    async fn outcome(&self, job: &Job<'_>) -> Ending {
        let mut handle = self.0.get_activity_handle(Activities::carry_out, job.id, None);
        while let Some(ticket) = job.ticket.clone() {
            // The engine decides what runs again, and from which work.
            let options = ActivityStartOptions::with_start_to_close_timeout(job.queue, job.id, LONGEST_JOB)
                .heartbeat_timeout(job.heartbeat_timeout)
                .retry_policy(RetryPolicy::builder().maximum_attempts(1).build())
                .id_conflict_policy(ActivityIdConflictPolicy::UseExisting);
            match self.0.start_activity(Activities::carry_out, ticket, options.build()).await {
                Ok(started) => {
                    handle = started;
                    break;
                }
                Err(StartActivityError::Rpc(status)) if may_pass(&status) => sleep(LOOK_EVERY).await,
                Err(error) => return Ending::Failed(format!("Temporal refused the job: {error}")),
            }
        }
        loop {
            return match handle.result().await {
                Ok(reference) => Ending::Done(reference),
                Err(ActivityResultError::Rpc(status)) if may_pass(&status) => {
                    sleep(LOOK_EVERY).await;
                    continue;
                }
                Err(ActivityResultError::ActivityFailed(IncomingError::Application(failure))) => {
                    Ending::Failed(failure.to_string())
                }
                Err(
                    ActivityResultError::ActivityFailed(IncomingError::Timeout(_)) | ActivityResultError::TimedOut(_),
                ) => Ending::Lost("its worker fell silent".into()),
                Err(error @ (ActivityResultError::Rpc(_) | ActivityResultError::PayloadConversion(_))) => {
                    Ending::Failed(error.to_string())
                }
                Err(error) => Ending::Lost(error.to_string().to_lowercase()),
            };
        }
    }

    /// Goes on for as long as it is let.
    async fn watch(&self, job: &Job<'_>, mut hear: impl FnMut(Update)) -> Ending {
        let (handle, began) = (self.0.get_activity_handle(Activities::carry_out, job.id, None), Instant::now());
        sleep(LOOK_EVERY / 4).await;
        loop {
            let options = ActivityDescribeOptions::builder().include_heartbeat_details(true).build();
            let trouble = match timeout(PATIENCE, handle.describe(options)).await {
                Ok(Ok(description)) => match description.heartbeat_details::<Progress>().await {
                    Ok(Some(progress)) => {
                        hear(Update::Progress(progress));
                        None
                    }
                    _ => Some(format!("no worker is free on the queue `{}`; `laneway worker` starts one", job.queue)),
                },
                _ => Some("the Temporal server cannot be reached".into()),
            };
            trouble.filter(|_| began.elapsed() > PATIENCE).map(Update::Waiting).into_iter().for_each(&mut hear);
            sleep(LOOK_EVERY).await;
        }
    }

    /// Ends only if the cancellation does not get through.
    async fn cancel_on(&self, job: &Job<'_>, stops: &[BorrowedFd<'_>]) -> Ending {
        any_readable(stops).await;
        let handle = self.0.get_activity_handle(Activities::carry_out, job.id, None);
        let ask = async {
            while handle.cancel(Default::default()).await.is_err() {
                sleep(LOOK_EVERY / 4).await;
            }
        };
        match timeout(CALL_TIMEOUT, ask).await {
            Ok(()) => pending().await,
            Err(_) => Ending::Unreached,
        }
    }
}

fn may_pass(status: &Status) -> bool {
    !matches!(
        status.code(),
        Code::Unauthenticated | Code::PermissionDenied | Code::InvalidArgument | Code::NotFound | Code::Unimplemented
    )
}

async fn any_readable(fds: &[BorrowedFd<'_>]) {
    // A copy of each, since several jobs may wait on one.
    let watched: Vec<_> = fds
        .iter()
        .filter_map(|fd| pipe::Receiver::from_owned_fd_unchecked(fd.try_clone_to_owned().ok()?).ok())
        .collect();
    if watched.is_empty() {
        return pending().await;
    }
    let _ = futures_util::future::select_all(watched.iter().map(|fd| Box::pin(fd.readable()))).await;
}
