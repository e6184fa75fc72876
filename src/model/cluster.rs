//! The keys of `[cluster]`.

use std::time::Duration;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

pub const DEFAULT_QUEUE: &str = "laneway";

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
            queue: DEFAULT_QUEUE.into(),
            heartbeat_timeout: Duration::from_secs(30),
            snapshot_interval: Duration::from_mins(1),
            tls: false,
            ca_file: None,
            cert_file: None,
            key_file: None,
            insecure: false,
        }
    }
}
