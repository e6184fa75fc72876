//! How many runs of a check it takes to believe a pass or a failure.
//!
//! One pass settles a check that has never been seen to fail on this work. After a failure, a pass may be luck: a change
//! that fails four times in five passes the fifth. So it then takes four passes, and one more for each further failure.

/// What it takes after one failure.
const CONFIRMING_PASSES: u32 = 4;

#[derive(Debug, PartialEq)]
pub enum Decision {
    Pass,
    Fail,
    RunAgain,
}

/// The runs of one check on one tree.
pub struct Tally {
    /// The check's `retries` setting. With none, the first run settles it.
    retries: u32,
    /// Whether the check failed on an earlier form of this work, or on a batch that held it.
    failed_earlier: bool,
    runs: Vec<RunResult>,
}

#[derive(Clone, Copy, PartialEq)]
pub enum RunResult {
    Passed,
    Failed,
}

impl Tally {
    pub fn new(retries: u8, failed_earlier: bool) -> Self {
        Self { retries: retries.into(), failed_earlier, runs: Vec::new() }
    }

    pub fn record(&mut self, result: RunResult) {
        self.runs.push(result);
    }

    pub fn count(&self, result: RunResult) -> u32 {
        self.runs.iter().filter(|run| **run == result).count() as u32
    }

    pub fn decision(&self) -> Decision {
        let passes = self.count(RunResult::Passed);
        let failures = self.count(RunResult::Failed);
        let failures_seen = failures + u32::from(self.failed_earlier);
        let passes_needed =
            if failures_seen == 0 || self.retries == 0 { 1 } else { CONFIRMING_PASSES + failures_seen - 1 };
        // A suite that is flaky on any tree may well fail again while its passes are being counted.
        let failures_allowed = self.retries + u32::from(passes > 0 && self.retries > 0);
        if failures > failures_allowed {
            Decision::Fail
        } else if passes >= passes_needed {
            Decision::Pass
        } else {
            Decision::RunAgain
        }
    }

    /// A pass that follows a failure may owe itself to what the failed run left in a cache.
    pub fn needs_clean_state(&self) -> bool {
        self.runs.ends_with(&[RunResult::Failed, RunResult::Passed])
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const TRIALS: u32 = 100_000;

    /// Whether the check passes in the end, and whether it was seen to fail.
    fn settle(random: &mut fastrand::Rng, chance_of_failure: f64, failed_earlier: bool) -> (bool, bool) {
        let mut tally = Tally::new(1, failed_earlier);
        while tally.decision() == Decision::RunAgain {
            tally.record(if random.f64() < chance_of_failure { RunResult::Failed } else { RunResult::Passed });
        }
        (tally.decision() == Decision::Pass, tally.count(RunResult::Failed) > 0)
    }

    /// The change fails once, in a batch or alone, and then has three attempts whose repairs mend nothing.
    #[test]
    fn a_change_that_mostly_fails_lands_in_under_two_runs_in_a_hundred() {
        let mut random = fastrand::Rng::with_seed(1);
        let landed = (0..TRIALS).filter(|_| (0..3).any(|_| settle(&mut random, 0.8, true).0)).count();
        println!("landed in {landed} of {TRIALS} runs");
        assert!(landed * 50 < TRIALS as usize);
    }

    /// The task is checked before its review and again in the queue, where its batch may fail first.
    #[test]
    fn a_flaky_suite_costs_under_five_sound_tasks_in_a_hundred_an_attempt() {
        let mut random = fastrand::Rng::with_seed(2);
        let mut is_rejected = || {
            let (passed, was_flaky) = settle(&mut random, 0.1, false);
            let batch_failed = random.f64() < 0.1;
            !passed || ((was_flaky || batch_failed) && !settle(&mut random, 0.1, true).0)
        };
        let rejected = (0..TRIALS).filter(|_| is_rejected()).count();
        println!("{rejected} of {TRIALS} tasks were rejected");
        assert!(rejected * 20 < TRIALS as usize);
    }

    #[test]
    fn a_check_with_no_retries_is_settled_by_one_run() {
        for (result, decision) in [(RunResult::Passed, Decision::Pass), (RunResult::Failed, Decision::Fail)] {
            let mut tally = Tally::new(0, true);
            tally.record(result);
            assert_eq!(tally.decision(), decision);
        }
    }
}
