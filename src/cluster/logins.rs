//! Keeps an agent that is logged out on one worker from stopping the others. A login belongs to a machine.

use std::collections::HashMap;
use std::sync::{Mutex, MutexGuard, PoisonError};
use std::time::{Duration, Instant};

use crate::model::{AttemptResult, Outage, OutageCause, Outcome, Problem, ProblemKind};

/// For this long after a failed login, a worker leaves the agent's jobs to others. Only another try shows a new login.
const REFUSAL_PERIOD: Duration = Duration::from_secs(30);

/// A worker's record of the logins that have failed on it.
#[derive(Default)]
pub struct OwnLogins {
    /// The time and the message of the latest failure, by run and agent.
    failures: Mutex<HashMap<(String, String), (Instant, String)>>,
}

impl OwnLogins {
    pub fn record(&self, run: &str, agent: &str, outcome: &Outcome) {
        if let Outcome::Outage(Outage { cause: OutageCause::Login, message, .. }) = outcome {
            lock(&self.failures).insert((run.to_owned(), agent.to_owned()), (Instant::now(), message.clone()));
        }
    }

    pub fn require_no_recent_failure(&self, run: &str, agent: &str) -> Result<(), Problem> {
        let mut failures = lock(&self.failures);
        failures.retain(|_, (failed_at, _)| failed_at.elapsed() < REFUSAL_PERIOD);
        let Some((_, message)) = failures.get(&(run.to_owned(), agent.to_owned())) else { return Ok(()) };
        Err(Problem::new(ProblemKind::System, format!("the agent `{agent}` is logged out: {message}")))
    }
}

/// A runner's record of its workers, from which it tells whether another could do a job.
#[derive(Default)]
pub struct WorkerLogins {
    /// When each worker last had a job, by queue and worker.
    last_busy: Mutex<HashMap<(String, String), Instant>>,
    /// When each login first failed, by agent and worker.
    logged_out_since: Mutex<HashMap<(String, String), Instant>>,
}

impl WorkerLogins {
    pub fn record_busy(&self, queue: &str, worker: &str, now: Instant) {
        lock(&self.last_busy).insert((queue.to_owned(), worker.to_owned()), now);
    }

    /// Turns a failed login into an interruption, so that the job is sent again. It stays an outage only once other
    /// workers have had time to take the job, and none that may be logged in is busy.
    pub fn judge(&self, queue: &str, worker: &str, agent: &str, result: &mut AttemptResult, now: Instant) {
        let key = |worker: &str| (agent.to_owned(), worker.to_owned());
        let mut logged_out_since = lock(&self.logged_out_since);
        if result.outcome.is_answer() {
            logged_out_since.remove(&key(worker));
        }
        let Outcome::Outage(Outage { cause: OutageCause::Login, message, .. }) = &mut result.outcome else { return };
        *message = format!("on worker {worker}, {message}");
        if !logged_out_since.contains_key(&key(worker)) {
            result.warnings.push(format!("the job is left to other workers, since a login failed {message}"));
        }
        let first_failure = *logged_out_since.entry(key(worker)).or_insert(now);

        let is_recent = |time: Instant| now.duration_since(time) < REFUSAL_PERIOD;
        let is_another_busy = lock(&self.last_busy).iter().any(|((its_queue, other), busy_at)| {
            its_queue == queue && is_recent(*busy_at) && !logged_out_since.contains_key(&key(other))
        });
        if is_recent(first_failure) || is_another_busy {
            result.outcome = Outcome::Interrupted;
        }
    }
}

fn lock<T>(shared: &Mutex<T>) -> MutexGuard<'_, T> {
    shared.lock().unwrap_or_else(PoisonError::into_inner)
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::model::Reach;

    fn is_outage(logins: &WorkerLogins, worker: &str, now: Instant) -> bool {
        let outage =
            Outage { cause: OutageCause::Login, reach: Reach::Program, message: String::new(), resets_at: None };
        let mut result = AttemptResult { outcome: Outcome::Outage(outage), ..AttemptResult::default() };
        logins.record_busy("queue", worker, now);
        logins.judge("queue", worker, "agent", &mut result, now);
        result.outcome != Outcome::Interrupted
    }

    #[test]
    fn a_failed_login_is_an_outage_only_when_no_other_worker_may_do_the_job() {
        let logins = WorkerLogins::default();
        let start = Instant::now();
        let later = start + REFUSAL_PERIOD;
        assert!(!is_outage(&logins, "one", start));
        logins.record_busy("queue", "two", later);
        assert!(!is_outage(&logins, "one", later));
        assert!(!is_outage(&logins, "two", later));
        assert!(is_outage(&logins, "one", later));
    }
}
