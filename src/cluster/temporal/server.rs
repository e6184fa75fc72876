//! The Temporal server's address, and the rule that plain text goes only to loopback.

use std::net::IpAddr;
use std::path::Path;

use url::Url;

use crate::model::{Cluster, Problem, ProblemKind};
use crate::protocol::Server;

impl Server {
    /// Returns the server that a project's settings name. Its certificate files are relative to `root`.
    pub fn of(cluster: &Cluster, root: &Path) -> Self {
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

    pub(super) fn uses_tls(&self) -> bool {
        self.tls || self.ca_file.is_some() || self.cert_file.is_some()
    }

    /// Refuses plain text beyond loopback, since whoever can read or forge it can run commands on the workers.
    pub(super) fn url(&self) -> Result<Url, Problem> {
        let invalid = |cause: &str| {
            Problem::new(ProblemKind::Settings, format!("the Temporal address `{}` {cause}", self.temporal))
        };
        let scheme = if self.uses_tls() { "https" } else { "http" };
        let url = match Url::parse(&format!("{scheme}://{}", self.temporal)) {
            Ok(url) if url.path() == "/" && url.username().is_empty() => url,
            _ => return Err(invalid("must be HOST:PORT")),
        };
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

pub fn is_loopback(url: &Url) -> bool {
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
