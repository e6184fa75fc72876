//! `laneway worker`: carries out other machines' jobs. It needs no repository of its own.

use std::sync::Arc;

use super::{Result, Service};
use crate::cluster::{self, Reporter, Ticket};
use crate::job::Worker;
use crate::process::Cancel;
use crate::protocol::WorkerArgs;
use crate::secrets::Secrets;

impl Service {
    /// Until a signal comes. `ready` is told the worker's name.
    pub fn work(&self, params: &WorkerArgs, ready: impl FnOnce(&str)) -> Result<()> {
        crate::process::raise_file_limit();
        let (workshop, secrets) = (Worker::new(self.built_in()?), Secrets::gather(std::iter::empty::<&str>()));
        let handler = move |ticket: &Ticket, cancel: &Cancel, reporter: Reporter| {
            workshop.carry_out(ticket, cancel, reporter).map_err(|problem| secrets.mask(&problem.with_hint()))
        };
        cluster::work(params, Arc::new(handler), ready)
    }
}
