//! Runs attempts and checks on other machines. Git carries the code and the results, and Temporal hands out the jobs.
//!
//! | File | Job |
//! | --- | --- |
//! | `dispatch` | Turns the runner's attempts and checks into remote jobs, and makes up for lost ones. |
//! | `remote_job` | Sends one job, follows it, and fetches its response. |
//! | `worker` | Carries out one job on a worker. |
//! | `refusals` | Remembers why workers have refused a job. |
//! | `logins` | Leaves the jobs of an agent that is logged out on one worker to the others. |
//! | `checkpoint_pusher` | Pushes a running attempt's checkpoints from a worker. |
//! | `masking` | Takes secrets out of attachments before they are pushed. |
//! | `one_time_pad` | Encrypts the variables of MCP servers on their way to a worker. |
//! | `payload` | Defines the commits and refs in which requests and responses travel. |
//! | `remotes` | Finds each repository's git remote, and clears it after a run. |
//! | `temporal` | Talks to the Temporal server, and knows nothing of what a job is. |
//! | `disabled` | Stands in for all of those in a build without the `cluster` feature. |

#[cfg(feature = "cluster")]
mod checkpoint_pusher;
#[cfg(not(feature = "cluster"))]
mod disabled;
#[cfg(feature = "cluster")]
mod dispatch;
#[cfg(feature = "cluster")]
mod logins;
#[cfg(feature = "cluster")]
mod masking;
#[cfg(feature = "cluster")]
mod one_time_pad;
#[cfg(feature = "cluster")]
mod payload;
#[cfg(feature = "cluster")]
mod refusals;
#[cfg(feature = "cluster")]
mod remote_job;
#[cfg(feature = "cluster")]
mod remotes;
#[cfg(feature = "cluster")]
mod temporal;
#[cfg(feature = "cluster")]
mod worker;

#[cfg(not(feature = "cluster"))]
use disabled::remote_jobs;
#[cfg(not(feature = "cluster"))]
pub use disabled::{clear_remotes, probe, work};
#[cfg(feature = "cluster")]
use dispatch::remote_jobs;
#[cfg(feature = "cluster")]
pub use {remotes::clear_remotes, temporal::probe, worker::work};

use crate::job::RunContext;
use crate::model::{Cluster, Problem};

/// Makes the run's attempts and checks go to workers, if its settings have a cluster. Nothing connects yet.
pub fn attach(context: RunContext) -> RunContext {
    if context.run.settings.cluster.is_some() { context.with_remote_jobs(remote_jobs()) } else { context }
}

/// Fails if anything would keep the run's jobs from reaching a worker. `context` must have come through [`attach`].
pub fn require(context: &RunContext, settings: &Cluster) -> Result<(), Problem> {
    context.remote_jobs()?.require_ready(context, settings)
}
