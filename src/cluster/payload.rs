//! Payload commits, in which a job's request goes to a worker and its response comes back, and the refs that name them.

use std::collections::BTreeMap;
use std::io;
use std::path::PathBuf;

use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

use crate::git::{Edit, GitError, Repo};
use crate::job::RunInfo;
use crate::model::{AttemptRequest, AttemptResult, CheckRequest, CheckResult, CommitId, JobAbort, Learning};

/// A runner and its workers must be of one version, since these types are not versioned.
pub const VERSION: &str = env!("CARGO_PKG_VERSION");
/// The file that holds the [`JobRequest`] or the [`JobResponse`].
pub const MESSAGE_FILE: &str = "note.json";
/// The file of a request that holds the variables of its agent's MCP servers, encrypted with the ticket's key.
pub const MCP_FILE: &str = "mcp-env";
/// The folder of a request that holds the project's own agent programs and plugins.
pub const FILES_FOLDER: &str = "files";
/// The folder of a response that holds the job's logs.
pub const LOGS_FOLDER: &str = "logs";

/// The path and the contents of a file in a payload commit.
pub type PayloadFile = (String, Vec<u8>);

#[derive(Serialize, Deserialize)]
pub struct JobRequest {
    pub run: RunInfo,
    /// The remote of each other repository that the job needs. Each has its commits under the request's ref.
    pub remotes: BTreeMap<String, String>,
    pub learnings: Vec<Learning>,
    /// The refs of the task's last saved work, from which a worker gives the agent its ignored files back.
    #[serde(default)]
    pub earlier_refs: BTreeMap<String, CommitId>,
    pub request: Request,
}

#[derive(Clone, Serialize, Deserialize)]
pub enum Request {
    Attempt(Box<AttemptRequest>),
    Check(Box<CheckRequest>),
}

#[derive(Serialize, Deserialize)]
pub struct JobResponse {
    pub worker: String,
    /// The folder of the run's logs on the worker.
    #[serde(rename = "folder")]
    pub run_folder: PathBuf,
    /// How many of the user's messages the agent has had.
    pub steered: usize,
    pub reply: Reply,
}

#[derive(Serialize, Deserialize)]
pub enum Reply {
    Attempt {
        result: Box<AttemptResult>,
        /// The refs that the worker has pushed for the attempt: that of its work, and any beside it.
        pushed_refs: Vec<String>,
    },
    Check(Result<Vec<CheckResult>, JobAbort>),
}

/// Returns the prefix of every ref of a run, both here and on the remote.
pub fn run_refs(run: &str) -> String {
    format!("refs/laneway/{run}")
}

/// Returns a ref under `@jobs`, which clashes with no task's because no id is escaped to that name.
pub fn job_ref(run: &str, job: &str) -> String {
    format!("{}/@jobs/{job}", run_refs(run))
}

pub fn response_ref(request_ref: &str) -> String {
    format!("{request_ref}.done")
}

/// Returns the ref to which a worker pushes the checkpoints of an attempt.
pub fn checkpoint_ref(work_ref: &str) -> String {
    format!("{work_ref}-snapshot")
}

/// Makes a payload commit of `files`. Pushing it also sends `parents`, which is how code travels.
pub fn commit(repo: &Repo, files: &[PayloadFile], parents: &[&str]) -> Result<CommitId, GitError> {
    let edits = files.iter().map(|(path, bytes)| Edit::Write(path, bytes));
    let tree = repo.edit_tree(&repo.empty_tree()?, edits)?;
    repo.commit_internal(&tree, parents, "A job of Laneway's")
}

pub fn read_message<T: DeserializeOwned>(repo: &Repo, payload: &str) -> Result<T, GitError> {
    let json = repo.read_file(payload, MESSAGE_FILE)?.unwrap_or_default();
    Ok(serde_json::from_slice(&json).map_err(io::Error::from)?)
}

/// Calls `write` with each file in one folder of a payload commit, and its path within that folder.
pub fn unpack(
    repo: &Repo,
    payload: &str,
    folder: &str,
    mut write: impl FnMut(&str, Vec<u8>) -> io::Result<()>,
) -> Result<(), GitError> {
    let prefix = format!("{folder}/");
    for (path, _) in repo.changes(&repo.empty_tree()?, payload)? {
        if let Some(relative) = path.strip_prefix(&prefix)
            && is_safe_path(relative)
        {
            write(relative, repo.read_file(payload, &path)?.unwrap_or_default())?;
        }
    }
    Ok(())
}

/// Returns whether a path stays inside the folder that it is joined to, and out of `.git`.
pub fn is_safe_path(path: &str) -> bool {
    path.split('/').all(|part| !matches!(part, "" | ".." | ".git"))
}
