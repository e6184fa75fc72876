//! Temporal: hands a ticket to a worker as a standalone activity, and follows it. It knows nothing of what a job is.
#![cfg_attr(not(feature = "cluster"), allow(dead_code))]

#[cfg(not(feature = "cluster"))]
mod absent;
#[cfg(feature = "cluster")]
mod client;
#[cfg(feature = "cluster")]
mod worker;

use std::net::IpAddr;
use std::time::Duration;

#[cfg(not(feature = "cluster"))]
pub use absent::{Client, work};
#[cfg(feature = "cluster")]
pub use client::Client;
use serde::{Deserialize, Serialize};
#[cfg(feature = "cluster")]
pub use worker::work;

use crate::model::{Problem, ProblemKind, Usage};
use crate::process::Cancel;
use crate::protocol::Server;

/// All that Temporal sees of a job: where in git to find it.
#[derive(Clone, Serialize, Deserialize)]
pub struct Ticket {
    pub version: String,
    pub remote: String,
    pub order: String,
    /// What `order` must point to, so that the right to push is not the right to run commands.
    pub commit: String,
}

pub struct Job<'a> {
    /// A job of this id that is still going is joined rather than started again.
    pub id: &'a str,
    pub queue: &'a str,
    /// With none, the job is only joined.
    pub ticket: Option<Ticket>,
    pub heartbeat_timeout: Duration,
}

/// What a heartbeat carries. Each holds the latest of everything, since most are never read.
#[derive(Clone, Default, Serialize, Deserialize)]
pub struct Progress {
    pub worker: String,
    pub usage: Option<Usage>,
    pub steered: usize,
    /// The last pieces of output, each with its number and the check that printed it.
    pub output: Vec<(u64, Option<String>, String)>,
}

pub enum Update {
    Progress(Progress),
    /// Why no worker has the job.
    Waiting(String),
}

pub enum Ending {
    /// With the ref of its result.
    Done(String),
    /// It was cancelled or given up, and may yet be going somewhere.
    Lost(String),
    /// Its cancellation did not get through.
    Unreached,
    /// Trying again would not help.
    Failed(String),
}

/// Carries out one ticket on a worker, and gives the ref of its result.
pub type Handler = dyn Fn(&Ticket, &Cancel, Reporter) -> Result<String, String> + Send + Sync;
pub type Reporter = std::sync::Arc<std::sync::Mutex<Progress>>;

impl Server {
    /// The server that a project's settings name. Its certificate files are relative to `root`.
    pub fn of(cluster: &crate::model::Cluster, root: &std::path::Path) -> Self {
        let locate = |file: &Option<String>| file.as_ref().map(|file| root.join(file).display().to_string());
        Self {
            temporal: cluster.temporal.clone(),
            namespace: cluster.namespace.clone(),
            tls: cluster.tls,
            ca_file: locate(&cluster.ca_file),
            cert_file: locate(&cluster.cert_file),
            key_file: locate(&cluster.key_file),
            insecure: cluster.insecure,
        }
    }

    fn uses_tls(&self) -> bool {
        self.tls || self.ca_file.is_some() || self.cert_file.is_some()
    }

    /// Whoever can read or forge plain text can run commands on the workers.
    fn url(&self) -> Result<url::Url, Problem> {
        let invalid = |cause: &str| {
            Problem::new(ProblemKind::Settings, format!("the Temporal address `{}` {cause}", self.temporal))
        };
        let scheme = if self.uses_tls() { "https" } else { "http" };
        let url = url::Url::parse(&format!("{scheme}://{}", self.temporal)).ok();
        let url = url
            .filter(|url| url.path() == "/" && url.username().is_empty())
            .ok_or_else(|| invalid("must be HOST:PORT"))?;
        if !(self.uses_tls() || self.insecure || is_loopback(&url)) {
            return Err(invalid("is not on loopback, so plain text to it is refused").hint(
                "turn on TLS with `tls = true` or --tls; on a network that you trust, `insecure = true` or --insecure allows it",
            ));
        }
        if self.cert_file.is_some() != self.key_file.is_some() {
            return Err(Problem::new(
                ProblemKind::Settings,
                "a client certificate needs both its cert_file and its key_file",
            ));
        }
        Ok(url)
    }
}

pub fn is_loopback(url: &url::Url) -> bool {
    let host = url.host_str().unwrap_or_default().trim_matches(['[', ']']);
    host == "localhost" || host.parse().is_ok_and(|ip: IpAddr| ip.is_loopback())
}

#[test]
fn plain_text_is_only_for_loopback_unless_asked() {
    let server = |address: &str| Server { temporal: address.into(), ..Server::default() };
    for address in ["127.0.0.1:7233", "[::1]:7233", "localhost:7233"] {
        assert_eq!(server(address).url().unwrap().scheme(), "http");
    }
    for address in
        ["10.0.0.1:7233", "localhost.example.com:7233", "127.0.0.1:1@example.com:7233", "http://127.0.0.1:7233"]
    {
        assert!(server(address).url().is_err(), "{address}");
    }
    assert_eq!(Server { tls: true, ..server("10.0.0.1:7233") }.url().unwrap().scheme(), "https");
    assert!(Server { insecure: true, ..server("10.0.0.1:7233") }.url().is_ok());
}
