//! Starts a Temporal activity or joins it, and follows it through outages of the server.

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
use super::{Heartbeat, Job, JobEnd, UNFINISHED, Update};
use crate::model::{Problem, ProblemKind};
use crate::process::API_KEY_VARIABLE;
use crate::protocol::Server;

const CALL_TIMEOUT: Duration = Duration::from_secs(10);
/// Temporal has no way to push a heartbeat to a client, so the client polls.
const POLL_INTERVAL: Duration = Duration::from_secs(1);
/// A job may wait this long for a worker before the user is told.
const QUIET_WAIT: Duration = Duration::from_secs(5);
/// Temporal needs a limit, but only the job's own timeouts should ever end it.
const MAX_JOB_DURATION: Duration = Duration::from_secs(30 * 24 * 3600);

pub struct Client(pub(super) temporalio_client::Client);

pub(super) fn runtime() -> Result<&'static Runtime, Problem> {
    static RUNTIME: LazyLock<std::io::Result<Runtime>> =
        LazyLock::new(|| Builder::new_multi_thread().worker_threads(1).max_blocking_threads(4096).enable_all().build());
    RUNTIME.as_ref().map_err(|error| Problem::new(ProblemKind::System, error))
}

impl Client {
    pub fn connect(server: &Server) -> Result<Self, Problem> {
        let tls = tls_options(server)?;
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

    /// Runs a job to its end. Any of `cancel_fds` becoming readable cancels the job, and `kill_fd` ends the wait.
    pub fn run(
        &self,
        job: Job,
        cancel_fds: &[BorrowedFd],
        kill_fd: Option<BorrowedFd>,
        on_update: impl FnMut(Update),
    ) -> JobEnd {
        let followed = async {
            tokio::select! {
                end = self.start_and_wait(&job) => end,
                end = self.watch(&job, on_update) => end,
                end = self.cancel_on(&job, cancel_fds) => end,
                () = any_readable(kill_fd.as_slice()) => JobEnd::Lost("it was not waited for".into()),
            }
        };
        match runtime() {
            Ok(runtime) => runtime.block_on(followed),
            Err(problem) => JobEnd::Failed(problem.message),
        }
    }

    /// Starts the job if it has a ticket, and waits for its result.
    async fn start_and_wait(&self, job: &Job<'_>) -> JobEnd {
        let mut handle = self.0.get_activity_handle(Activities::carry_out, job.id, None);
        while let Some(ticket) = job.ticket.clone() {
            // Temporal must not retry, since the engine decides what runs again, and from which work.
            let options = ActivityStartOptions::with_start_to_close_timeout(job.queue, job.id, MAX_JOB_DURATION)
                .heartbeat_timeout(job.heartbeat_timeout)
                .retry_policy(RetryPolicy::builder().maximum_attempts(1).build())
                .id_conflict_policy(ActivityIdConflictPolicy::UseExisting);
            match self.0.start_activity(Activities::carry_out, ticket, options.build()).await {
                Ok(started) => {
                    handle = started;
                    break;
                }
                Err(StartActivityError::Rpc(status)) if is_transient(&status) => sleep(POLL_INTERVAL).await,
                Err(error) => return JobEnd::Failed(format!("Temporal refused the job: {error}")),
            }
        }
        loop {
            return match handle.result().await {
                Ok(reference) => JobEnd::Done(reference),
                Err(ActivityResultError::Rpc(status)) if is_transient(&status) => {
                    sleep(POLL_INTERVAL).await;
                    continue;
                }
                Err(ActivityResultError::ActivityFailed(IncomingError::Application(failure))) => {
                    if failure.type_name() == Some(UNFINISHED) {
                        JobEnd::Lost(failure.to_string())
                    } else {
                        JobEnd::Refused(failure.to_string())
                    }
                }
                Err(
                    ActivityResultError::ActivityFailed(IncomingError::Timeout(_)) | ActivityResultError::TimedOut(_),
                ) => JobEnd::Lost("its worker fell silent".into()),
                Err(error @ (ActivityResultError::Rpc(_) | ActivityResultError::PayloadConversion(_))) => {
                    JobEnd::Failed(error.to_string())
                }
                Err(error) => JobEnd::Lost(error.to_string().to_lowercase()),
            };
        }
    }

    /// Polls the job's heartbeat, and never returns.
    async fn watch(&self, job: &Job<'_>, mut on_update: impl FnMut(Update)) -> JobEnd {
        let handle = self.0.get_activity_handle(Activities::carry_out, job.id, None);
        let began = Instant::now();
        sleep(POLL_INTERVAL / 4).await;
        loop {
            let options = ActivityDescribeOptions::builder().include_heartbeat_details(true).build();
            let reason_for_wait = match timeout(QUIET_WAIT, handle.describe(options)).await {
                Ok(Ok(description)) => match description.heartbeat_details::<Heartbeat>().await {
                    Ok(Some(heartbeat)) => {
                        on_update(Update::Heartbeat(heartbeat));
                        None
                    }
                    _ => Some(format!("no worker is free on the queue `{}`; `laneway worker` starts one", job.queue)),
                },
                _ => Some("the Temporal server cannot be reached".into()),
            };
            if let Some(reason) = reason_for_wait
                && began.elapsed() > QUIET_WAIT
            {
                on_update(Update::Waiting(reason));
            }
            sleep(POLL_INTERVAL).await;
        }
    }

    /// Cancels the job once one of `cancel_fds` is readable. Returns only if the cancellation does not get through.
    async fn cancel_on(&self, job: &Job<'_>, cancel_fds: &[BorrowedFd<'_>]) -> JobEnd {
        any_readable(cancel_fds).await;
        let handle = self.0.get_activity_handle(Activities::carry_out, job.id, None);
        let ask = async {
            while handle.cancel(Default::default()).await.is_err() {
                sleep(POLL_INTERVAL / 4).await;
            }
        };
        match timeout(CALL_TIMEOUT, ask).await {
            Ok(()) => pending().await,
            Err(_) => JobEnd::CancelFailed,
        }
    }
}

fn tls_options(server: &Server) -> Result<TlsOptions, Problem> {
    let read = |path: &Option<String>| path.as_ref().map(fs_err::read).transpose();
    let cert = read(&server.cert_file)?;
    let key = read(&server.key_file)?;
    let identity =
        cert.zip(key).map(|(cert, key)| ClientTlsOptions::builder().client_cert(cert).client_private_key(key).build());
    let authority = read(&server.ca_file)?;
    Ok(TlsOptions::builder().maybe_server_root_ca_cert(authority).maybe_client_tls_options(identity).build())
}

fn is_transient(status: &Status) -> bool {
    !matches!(
        status.code(),
        Code::Unauthenticated | Code::PermissionDenied | Code::InvalidArgument | Code::NotFound | Code::Unimplemented
    )
}

async fn any_readable(fds: &[BorrowedFd<'_>]) {
    let mut watched = Vec::new();
    for fd in fds {
        // Each descriptor is duplicated, since several jobs may wait on one.
        if let Ok(copy) = fd.try_clone_to_owned()
            && let Ok(receiver) = pipe::Receiver::from_owned_fd_unchecked(copy)
        {
            watched.push(receiver);
        }
    }
    if watched.is_empty() {
        return pending().await;
    }
    let _ = futures_util::future::select_all(watched.iter().map(|fd| Box::pin(fd.readable()))).await;
}
