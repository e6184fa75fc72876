//! Attempts and checks on another machine. The request and the code go out as a commit, and the result comes back as one.

mod errand;
mod receive;
mod send;

use std::collections::BTreeMap;
use std::path::PathBuf;

pub use receive::Worker;
pub use send::{Cluster, Sending};
use serde::{Deserialize, Serialize};

use super::RunInfo;
use crate::git::{Edit, GitError, Repo};
use crate::model::{AttemptRequest, AttemptResult, CheckRequest, CheckResult, CommitId, JobAbort, Learning};

const VERSION: &str = env!("CARGO_PKG_VERSION");
/// The JSON in a parcel. Beside it, an order has the project's own `files`, and a receipt has `logs`.
const NOTE: &str = "note.json";
const FILES: &str = "files";
const LOGS: &str = "logs";

#[derive(Serialize, Deserialize)]
struct Order {
    run: RunInfo,
    /// Those of the other repositories that the job needs. Each has the commits under the order's own ref.
    remotes: BTreeMap<String, String>,
    learnings: Vec<Learning>,
    request: Request,
}

#[derive(Clone, Serialize, Deserialize)]
enum Request {
    Attempt(Box<AttemptRequest>),
    Check(Box<CheckRequest>),
}

#[derive(Serialize, Deserialize)]
struct Receipt {
    worker: String,
    /// Where the run's logs were on the worker.
    folder: PathBuf,
    steered: usize,
    reply: Reply,
}

#[derive(Serialize, Deserialize)]
enum Reply {
    Attempt(Box<AttemptResult>),
    Check(Result<Vec<CheckResult>, JobAbort>),
}

/// Holds every ref of a run, here and on the remote.
fn refs_of(run: &str) -> String {
    format!("refs/laneway/{run}")
}

/// No task's id is escaped to this.
fn order_ref(run: &str, job: &str) -> String {
    format!("{}/@jobs/{job}", refs_of(run))
}

fn receipt_ref(order: &str) -> String {
    format!("{order}.done")
}

fn snapshot_ref(work: &str) -> String {
    format!("{work}-snapshot")
}

/// A commit that holds these files, and keeps these commits with it.
fn parcel(repo: &Repo, files: &[(String, Vec<u8>)], commits: &[&str]) -> Result<CommitId, GitError> {
    let tree = repo.edit_tree(&repo.empty_tree()?, files.iter().map(|(path, bytes)| Edit::Write(path, bytes)))?;
    repo.commit_internal(&tree, commits, "A job of Laneway's")
}

fn read_note<T: serde::de::DeserializeOwned>(repo: &Repo, parcel: &str) -> Result<T, GitError> {
    Ok(serde_json::from_slice(&repo.read_file(parcel, NOTE)?.unwrap_or_default()).map_err(std::io::Error::from)?)
}

/// Gives `write` each file in one folder of a parcel.
fn unpack(
    repo: &Repo,
    parcel: &str,
    folder: &str,
    mut write: impl FnMut(&str, Vec<u8>) -> std::io::Result<()>,
) -> Result<(), GitError> {
    for (path, _) in repo.changes(&repo.empty_tree()?, parcel)? {
        if let Some(inner) =
            path.strip_prefix(folder).and_then(|rest| rest.strip_prefix('/')).filter(|inner| is_inside(inner))
        {
            write(inner, repo.read_file(parcel, &path)?.unwrap_or_default())?;
        }
    }
    Ok(())
}

fn is_inside(path: &str) -> bool {
    path.split('/').all(|part| !matches!(part, "" | ".." | ".git"))
}
