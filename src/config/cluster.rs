//! The keys of `[cluster]`.

use std::path::Path;
use std::time::Duration;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::protocol::{Server, USUAL_QUEUE};

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
#[schemars(extend("required" = ["temporal", "remote"]))]
pub struct Cluster {
    /// The Temporal server, as HOST:PORT.
    pub temporal: String,
    /// The git remote through which code travels.
    pub remote: String,
    pub namespace: String,
    /// For agents and checks that name none.
    pub queue: String,
    /// A worker that is silent for this long is lost.
    #[serde(with = "humantime_serde")]
    #[schemars(with = "String")]
    pub heartbeat_timeout: Duration,
    #[serde(with = "humantime_serde")]
    #[schemars(with = "String")]
    pub snapshot_interval: Duration,
    pub tls: bool,
    pub ca_file: Option<String>,
    pub cert_file: Option<String>,
    pub key_file: Option<String>,
    /// Allow plain text to a server that is not on loopback.
    pub insecure: bool,
}

impl Default for Cluster {
    fn default() -> Self {
        Self {
            temporal: String::new(),
            remote: String::new(),
            namespace: "default".into(),
            queue: USUAL_QUEUE.into(),
            heartbeat_timeout: Duration::from_secs(30),
            snapshot_interval: Duration::from_secs(60),
            tls: false,
            ca_file: None,
            cert_file: None,
            key_file: None,
            insecure: false,
        }
    }
}

impl Cluster {
    /// With its files found from `root`.
    pub fn server(&self, root: &Path) -> Server {
        let Self { temporal, namespace, tls, ca_file, cert_file, key_file, insecure, .. } = self.clone();
        let [ca_file, cert_file, key_file] =
            [ca_file, cert_file, key_file].map(|file| Some(root.join(file?).display().to_string()));
        Server { temporal, namespace, tls, ca_file, cert_file, key_file, insecure }
    }

    /// The key that is wrong, and how.
    pub(super) fn flaw(&self) -> Option<(&'static str, &'static str)> {
        let flaws = [
            (self.temporal.is_empty(), "temporal", "must be the server's address, such as \"127.0.0.1:7233\""),
            (self.remote.is_empty(), "remote", "must be a git remote that the workers can reach too"),
            (self.heartbeat_timeout < Duration::from_secs(1), "heartbeat_timeout", "must be a second or more"),
            (self.snapshot_interval.is_zero(), "snapshot_interval", "must be above zero"),
        ];
        flaws.into_iter().find(|(is_wrong, ..)| *is_wrong).map(|(_, key, cause)| (key, cause))
    }
}
