//! Hands a ticket to a worker as a standalone Temporal activity, and follows it. Nothing here knows what a job is.

mod client;
mod server;
mod worker;

use std::path::Path;
use std::sync::{Arc, Mutex};
use std::time::Duration;

pub use client::Client;
use serde::{Deserialize, Serialize};
pub use server::is_loopback;
pub use worker::serve;

use crate::model::{Cluster, Problem, Usage};
use crate::process::Cancel;
use crate::protocol::Server;

/// Says where in git a job's request is. Temporal sees no more of the request than this.
#[derive(Clone, Serialize, Deserialize)]
pub struct Ticket {
    pub version: String,
    pub remote: String,
    #[serde(rename = "order")]
    pub request_ref: String,
    /// The commit that `request_ref` must point to, so that the right to push is not the right to run commands.
    pub commit: String,
    /// The key to the part of the request that is encrypted. It is empty if no part is.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub key: Vec<u8>,
}

/// An activity to start or to join.
pub struct Job<'a> {
    /// A job of this id that is still running is joined rather than started again.
    pub id: &'a str,
    pub queue: &'a str,
    /// Without a ticket, the job is only joined.
    pub ticket: Option<Ticket>,
    pub heartbeat_timeout: Duration,
}

/// A running job's state. Each heartbeat holds the latest of everything, since most are never read.
#[derive(Clone, Default, Serialize, Deserialize)]
pub struct Heartbeat {
    pub worker: String,
    pub usage: Option<Usage>,
    pub steered: usize,
    /// The worker is still finding out whether it can do the job.
    #[serde(default)]
    pub is_preparing: bool,
    /// The last pieces of output, each as its number, the check that printed it, and its text.
    pub output: Vec<(u64, Option<String>, String)>,
}

/// An update on a job that has not ended yet.
pub enum Update {
    Heartbeat(Heartbeat),
    /// No worker has the job, for this reason.
    Waiting(String),
}

pub enum JobEnd {
    /// The job finished, and its response is under this ref.
    Done(String),
    /// The job was cancelled or given up, and may still be running somewhere.
    Lost(String),
    /// A worker could not do the job, and did not begin it. Another may be able to.
    Refused(String),
    /// The job's cancellation did not reach the server.
    CancelFailed,
    /// The job failed in a way that trying again would not mend.
    Failed(String),
}

/// Why a worker has no response to a ticket.
pub enum WorkerFailure {
    /// The job was not begun, so it can be offered again as it is.
    Refused(String),
    /// The job was begun, and may have left work behind.
    Unfinished(String),
}

/// This is the type of the activity's failure for an unfinished job. Any other counts as a refusal, since that is how a
/// worker of another version fails, whatever version it is.
const UNFINISHED: &str = "laneway.unfinished";

/// Carries out one ticket on a worker, and returns the ref of its response.
pub type Handler = dyn Fn(&Ticket, &Cancel, SharedHeartbeat) -> Result<String, WorkerFailure> + Send + Sync;

/// A job writes its state here, and the worker sends a copy with each heartbeat.
pub type SharedHeartbeat = Arc<Mutex<Heartbeat>>;

/// Fails unless the Temporal server can be reached. Certificate files are relative to `root`.
pub fn probe(settings: &Cluster, root: &Path) -> Result<(), Problem> {
    Client::connect(&Server::of(settings, root))?;
    Ok(())
}
