//! `laneway worker`: carries out other machines' jobs. A worker needs no repository of its own.

use super::{Result, Service};
use crate::cluster;
use crate::protocol::WorkerArgs;

impl Service {
    /// Takes jobs until a signal comes. `ready` is called with the worker's name once it has connected.
    pub fn run_worker(&self, params: &WorkerArgs, ready: impl FnOnce(&str)) -> Result<()> {
        crate::process::raise_file_limit();
        cluster::work(params, self.built_in_plugins()?, ready)
    }
}
