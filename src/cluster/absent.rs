//! What a build without the `cluster` feature has in its place.

use std::os::fd::BorrowedFd;
use std::sync::Arc;

use super::{Ending, Handler, Job, Update};
use crate::protocol::{Problem, ProblemKind, Server, WorkerArgs};

pub enum Client {}

impl Client {
    pub fn connect(_: &Server) -> Result<Self, Problem> {
        Err(absent())
    }

    pub fn run(&self, _: Job, _: &[BorrowedFd], _: Option<BorrowedFd>, _: impl FnMut(Update)) -> Ending {
        match *self {}
    }
}

pub fn work(_: &WorkerArgs, _: Arc<Handler>, _: impl FnOnce(&str)) -> Result<(), Problem> {
    Err(absent())
}

fn absent() -> Problem {
    Problem::new(ProblemKind::Settings, "this Laneway was built without the `cluster` feature")
        .hint("build it with its default features, or with `--features cluster`")
}
